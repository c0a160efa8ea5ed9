//! A launch: what the driver would refuse, the run on the machine, and what the program sees of it.

use txbarrier_machine::{
    Argument, Dim3, Exploration, Kind, Launch, LaunchFile, Options, Report, Rule, Trail,
};

use super::error::{Answer, Code, Failure};
use super::kernels::Function;
use super::{Context, Words, int_at, stopped, word_at};
use crate::diagnostic::Diagnostic;
use crate::files::{digest, write_atomically};
use crate::report::{CheckReport, Launched, abbreviated};
use crate::run::explain::Subject;

const MAX_GRID: Dim3 = Dim3 {
    x: i32::MAX as u32,
    y: 65_535,
    z: 65_535,
};
const MAX_BLOCK: Dim3 = Dim3 {
    x: 1024,
    y: 1024,
    z: 64,
};
/// A launch that is repeated with the same arguments and memory, as in a timing loop, is explored
/// this often. After that it gets one schedule each time.
const EXPLORED_REPEATS: u32 = 2;

/// What a `cudaLaunchConfig_t` asks for.
pub struct Configuration {
    pub launch: Launch,
    stream: u64,
    /// The events that the launch records.
    events: Vec<u64>,
    /// Whether it may start before the launch before it in its stream has ended.
    is_dependent: bool,
}

impl Configuration {
    fn new(grid: Dim3, block: Dim3, shared_bytes: u64, stream: u64) -> Self {
        let mut launch = Launch::default();
        (launch.grid, launch.block) = (grid, block);
        launch.shared_bytes = shared_bytes.try_into().unwrap_or(u32::MAX);
        Self {
            launch,
            stream,
            events: Vec::new(),
            is_dependent: false,
        }
    }
}

/// A `dim3` that is passed by value takes two words.
fn dim3(xy: u64, z: u64) -> Dim3 {
    Dim3 {
        x: xy as u32,
        y: (xy >> 32) as u32,
        z: z as u32,
    }
}

fn dim3_at(bytes: &[u8], offset: usize) -> Dim3 {
    dim3(word_at(bytes, offset), int_at(bytes, offset + 8).into())
}

fn axes(Dim3 { x, y, z }: Dim3) -> [u32; 3] {
    [x, y, z]
}

impl Context<'_> {
    pub(super) fn push_configuration(&mut self, words: Words) -> Answer {
        self.thread().configurations.push(words);
        Ok(())
    }

    pub(super) fn pop_configuration(
        &mut self,
        [grid_out, block_out, shared_out, stream_out, ..]: Words,
    ) -> Answer {
        let pushed = self.thread().configurations.pop();
        let [grid, grid_z, block, block_z, shared_bytes, stream, ..] =
            pushed.ok_or(Code::MissingConfiguration)?;
        self.put(
            grid_out,
            axes(dim3(grid, grid_z)).map(u32::to_le_bytes).concat(),
        )?;
        self.put(
            block_out,
            axes(dim3(block, block_z)).map(u32::to_le_bytes).concat(),
        )?;
        self.put_word(shared_out, shared_bytes)?;
        self.put_word(stream_out, stream)
    }

    pub(super) fn launch_kernel(&mut self, words: Words, is_cooperative: bool) -> Answer {
        let [
            host,
            grid,
            grid_z,
            block,
            block_z,
            arguments,
            shared_bytes,
            stream,
            ..,
        ] = words;
        let (grid, block) = (dim3(grid, grid_z), dim3(block, block_z));
        let mut configuration = Configuration::new(grid, block, shared_bytes, stream);
        configuration.launch.cooperative = is_cooperative;
        self.launch(host, configuration, arguments)
    }

    pub(super) fn launch_with_attributes(
        &mut self,
        [configuration, host, arguments, ..]: Words,
    ) -> Answer {
        let configuration = self.configuration(configuration)?;
        self.launch(host, configuration, arguments)
    }

    pub(super) fn configuration(&mut self, pointer: u64) -> Answer<Configuration> {
        const ATTRIBUTE_BYTES: u64 = 72;
        const COOPERATIVE: u32 = 2;
        const CLUSTER_DIMENSION: u32 = 4;
        const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
        const PROGRAMMATIC_EVENT: u32 = 7;
        const LAUNCH_COMPLETION_EVENT: u32 = 12;

        let fields = self.get(pointer, 56)?;
        let (grid, block) = (dim3_at(&fields, 0), dim3_at(&fields, 12));
        let mut configuration =
            Configuration::new(grid, block, word_at(&fields, 24), word_at(&fields, 32));
        for index in 0..u64::from(int_at(&fields, 48)) {
            let attribute = self.get(
                word_at(&fields, 40) + index * ATTRIBUTE_BYTES,
                ATTRIBUTE_BYTES,
            )?;
            match int_at(&attribute, 0) {
                COOPERATIVE => configuration.launch.cooperative = int_at(&attribute, 8) != 0,
                CLUSTER_DIMENSION => {
                    configuration.launch.cluster =
                        Some(dim3_at(&attribute, 8)).filter(|&it| axes(it) != [0; 3]);
                }
                PROGRAMMATIC_STREAM_SERIALIZATION => {
                    configuration.is_dependent = int_at(&attribute, 8) != 0
                }
                PROGRAMMATIC_EVENT | LAUNCH_COMPLETION_EVENT => {
                    configuration.events.push(word_at(&attribute, 8))
                }
                // These state a preference, and a card may ignore them too.
                0 | 1 | 3 | 5 | 8..=11 | 14 | 16 => {}
                id => {
                    let why = format!(
                        "a launch has attribute {id}, which `txbarrier run` does not cover"
                    );
                    return Err(Diagnostic::new(why).help("launch without it").into());
                }
            }
        }
        Ok(configuration)
    }

    fn launch(&mut self, host: u64, configuration: Configuration, arguments: u64) -> Answer {
        let Configuration {
            mut launch,
            stream,
            events,
            is_dependent,
        } = configuration;
        self.streams.find(stream)?;
        let function = self.function(host)?;
        let kernel = function.kernel();
        launch.kernel = Some(kernel.symbol().to_owned());
        launch.cluster = launch.cluster.or(function.required_cluster());
        if let Some((code, why)) = refusal(&function, &launch) {
            let (name, error) = (abbreviated(&kernel.name()), code.name());
            self.warn(Diagnostic::new(format!(
                "a launch of `{name}` fails with {error}: {why}"
            )));
            return Err(Failure::Explained(code));
        }
        for (index, size) in (0..).zip(kernel.parameter_sizes()) {
            let pointer = word_at(&self.get(arguments + 8 * index, 8)?, 0);
            launch
                .arguments
                .push(Argument::Value(self.get(pointer, size as u64)?));
        }

        self.send_mirrors()?;
        let overlapped = self.streams.enqueue(stream).filter(|_| is_dependent);
        if self.streams.has_rival(stream) {
            self.warn(
                Diagnostic::new("launches in different streams are run one after another")
                    .note("a race between two of them, for want of an event, is not found"),
            );
        }
        let (report, trail) = self.explore(&function, &launch, overlapped.as_ref())?;
        self.streams.leave_trail(stream, trail);
        self.process.print(&report.output)?;
        if report.completed {
            self.fetch_mirrors()?;
        } else {
            // As on a card, the launch itself succeeds, and the next call fails.
            self.sticky_error = Some(trap(&report).ok_or(Failure::Ended)?);
        }
        events
            .into_iter()
            .try_for_each(|it| self.streams.record(it, None))
    }

    /// Runs a launch on the machine, and adds it to the report.
    fn explore(
        &mut self,
        function: &Function,
        launch: &Launch,
        overlapped: Option<&Trail>,
    ) -> Answer<(Report, Trail)> {
        if let Some(reason) = self.session.watcher.reason_to_stop() {
            return Err(stopped(&reason).into());
        }
        let (loaded, name) = (&function.loaded, function.kernel().name());
        let options = self.options_for(function, launch);
        let number = self.session.report().start_launch();
        let file = self
            .session
            .save
            .map(|it| it.join(format!("{number}.launch")));
        if let Some(path) = &file {
            let captured =
                LaunchFile::capture(&self.device, loaded.id, &loaded.ptx, launch, &options)
                    .overlapping(overlapped);
            write_atomically(path, captured.to_json())
                .map_err(|error| Diagnostic::new(format!("{error:#}")))?;
        }
        let launched = Launched::of(name, launch);
        let explored = self
            .device
            .launch_in_stream(loaded.id, launch, &options, overlapped);
        // That clears the line of progress.
        drop(options);
        let (explored, trail) = explored.map_err(|error| {
            Diagnostic::new(error.to_string())
                .note(format!("launch {number}: {}", launched.brief()))
        })?;
        let mut checked = CheckReport::new(launched);
        checked.add_exploration(
            &Subject::Ptx {
                path: &loaded.path,
                text: &loaded.ptx,
            },
            &explored,
        );
        let mut report = self.session.report();
        report.add_launch(number, checked, file.as_deref());
        if !explored.completed && trap(&explored).is_none() {
            report.stop_at(number);
        }
        Ok((explored, trail))
    }

    fn options_for(&mut self, function: &Function, launch: &Launch) -> Options {
        let mut options = self.session.options.clone();
        self.session.watcher.watch(&mut options);
        if options.only_blocks.is_some() && !self.repeats.is_empty() {
            options.allow.push(Rule::Unwritten);
            self.warn(
                Diagnostic::new(
                    "with `--only-blocks`, later launches lack the other blocks' results",
                )
                .note("so ub.unwritten is allowed in them, and what they compute may be wrong"),
            );
        }
        let (module, memory) = (function.loaded.id, self.device.fingerprint());
        let repeats = self
            .repeats
            .entry(digest([format!("{module:?} {memory} {launch:?}")]))
            .or_default();
        *repeats += 1;
        if *repeats > EXPLORED_REPEATS {
            let seed = u64::from(*repeats);
            options.exploration = Exploration::Sample { seed, schedules: 1 };
        }
        options
    }
}

/// The error that a card gives for a kernel that trapped.
fn trap(report: &Report) -> Option<Code> {
    let trap = report.findings.iter().find(|it| it.kind() == Kind::Trap)?;
    Some(
        trap.assertion
            .as_ref()
            .map_or(Code::LaunchFailure, |_| Code::Assert),
    )
}

/// The driver's error for a launch, and the reason that it does not give.
fn refusal(function: &Function, launch: &Launch) -> Option<(Code, String)> {
    let (kernel, grid, block) = (function.kernel(), launch.grid, launch.block);
    let cluster = launch.cluster.unwrap_or_default();
    let each = |a, b, holds: fn(u32, u32) -> bool| {
        std::iter::zip(axes(a), axes(b)).all(|(a, b)| holds(a, b))
    };
    let is_within = |size, most| (1..=most).contains(&size);
    let (threads, shared_bytes) = (kernel.max_threads(), function.most_dynamic_shared_bytes());
    let (occupancy, cluster_blocks) = (function.occupancy(launch), function.most_cluster_blocks());

    Some(if !each(grid, MAX_GRID, is_within) {
        (
            Code::InvalidValue,
            format!("a grid is from 1 to {MAX_GRID}, not {grid}"),
        )
    } else if !each(block, MAX_BLOCK, is_within) {
        (
            Code::InvalidValue,
            format!("a block is from 1 to {MAX_BLOCK}, not {block}"),
        )
    } else if block.count() > threads {
        (
            Code::InvalidValue,
            format!(
                "it takes at most {threads} threads in a block, not {}",
                block.count()
            ),
        )
    } else if let Some(required) = kernel.required_block().filter(|&it| it != block) {
        (
            Code::InvalidValue,
            format!("it requires a block of {required}, not {block}"),
        )
    } else if u64::from(launch.shared_bytes) > shared_bytes {
        let why = format!(
            "it may have {shared_bytes} bytes of dynamic shared memory, not {}; \
             cudaFuncAttributeMaxDynamicSharedMemorySize raises that",
            launch.shared_bytes
        );
        (Code::InvalidValue, why)
    } else if let Some(required) = function.required_cluster().filter(|&it| it != cluster) {
        (
            Code::InvalidClusterSize,
            format!("it requires a cluster of {required}, not {cluster}"),
        )
    } else if cluster.count() > cluster_blocks {
        (
            Code::InvalidClusterSize,
            format!(
                "a cluster holds at most {cluster_blocks} blocks, not {}",
                cluster.count()
            ),
        )
    } else if !each(grid, cluster, u32::is_multiple_of) {
        (
            Code::InvalidClusterSize,
            format!("a grid of {grid} is not a whole number of clusters of {cluster}"),
        )
    } else if occupancy.blocks_per_sm == 0 {
        (
            Code::LaunchOutOfResources,
            format!("a block of {block} has too many registers"),
        )
    } else if launch.cooperative && grid.count() / cluster.count() > occupancy.clusters.into() {
        let fitting = u64::from(occupancy.clusters) * cluster.count();
        (
            Code::CooperativeLaunchTooLarge,
            format!("the card holds {fitting} such blocks, not {}", grid.count()),
        )
    } else {
        return None;
    })
}
