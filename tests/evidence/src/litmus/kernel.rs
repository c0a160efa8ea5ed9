//! A program as a kernel, which runs one instance of it or many.

use std::fmt::Write;

use txbarrier_machine::{Argument, Dim3, Launch, Residence};

use super::program::{Instruction, Operation, Outcome, Program, SKIPPED, Thread};

/// Each word has a sector of the GPU's caches to itself.
const CELL_BYTES: u32 = 32;
/// Its powers scatter the instances of each word, so that the words of one instance lie far apart.
const SCATTER: u32 = 40_503;

/// Its arguments are the cells, the outcomes, and the number of the launch.
pub struct Kernel<'a> {
    program: &'a Program,
    /// The neighbouring threads that play the same part, each in an instance of its own.
    lanes: u32,
    /// A power of two, and a multiple of `lanes`.
    instances: u32,
}

impl<'a> Kernel<'a> {
    pub fn single(program: &'a Program) -> Self {
        Self::many(program, 1)
    }

    pub fn many(program: &'a Program, instances: u32) -> Self {
        Self {
            program,
            lanes: instances.min(128),
            instances,
        }
    }

    /// Those of one instance, in whole clusters.
    fn blocks(&self) -> u32 {
        let last = self.program.threads.iter().map(|it| it.block).max();
        (last.unwrap_or(0) + 1).next_multiple_of(self.program.blocks_in_cluster) as u32
    }

    /// A thread's place among those of its block.
    fn seat(&self, thread: usize) -> u32 {
        let (earlier, own) = self.program.threads.split_at(thread);
        earlier.iter().filter(|it| it.block == own[0].block).count() as u32
    }

    /// How many an outcome has.
    pub fn values(&self) -> usize {
        self.program.registers().len() + self.program.words().len()
    }

    /// The words, and then a count of the threads that have finished.
    fn cells(&self) -> Vec<String> {
        let words = self.program.words().into_iter().map(String::from);
        words.chain(["finished".to_owned()]).collect()
    }

    pub fn launch(&self) -> Launch {
        let seats = (0..self.program.threads.len()).map(|it| self.seat(it) + 1);
        let cluster = self.program.blocks_in_cluster as u32;
        let mut launch = Launch::default();
        launch.kernel = Some("main".to_owned());
        launch.grid = Dim3::linear(self.blocks() * self.instances / self.lanes);
        launch.block = Dim3::linear(seats.max().unwrap_or(1) * self.lanes);
        launch.cluster = (cluster > 1).then_some(Dim3::linear(cluster));
        let buffer = |bytes: usize| Argument::Buffer {
            len: bytes as u64 * u64::from(self.instances),
            contents: Vec::new(),
            residence: Residence::Device,
        };
        launch.arguments = vec![
            buffer(self.cells().len() * CELL_BYTES as usize),
            buffer(self.values() * size_of::<u32>()),
            Argument::Value(vec![0; size_of::<u32>()]),
        ];
        launch
    }

    /// That of a single instance, from the final buffers.
    pub fn outcome(&self, buffers: &[Vec<u8>]) -> Outcome {
        let [cells, outcomes] = [0, 1].map(|it| buffers[it].as_chunks().0.iter());
        let registers = outcomes.take(self.program.registers().len());
        let words = cells.step_by(CELL_BYTES as usize / size_of::<u32>());
        let values = registers.chain(words).take(self.values());
        values.copied().map(u32::from_le_bytes).collect()
    }

    pub fn ptx(&self) -> String {
        let mut ptx = String::new();
        self.write(&mut ptx).expect("a string takes any text");
        ptx
    }

    fn write(&self, ptx: &mut String) -> std::fmt::Result {
        let (lanes, blocks, instances) = (self.lanes, self.blocks(), self.instances);
        let outcome_bytes = self.values() * size_of::<u32>();
        writeln!(
            ptx,
            ".version 8.7\n.target sm_90\n.address_size 64\n\
             .visible .entry main(.param .u64 cells, .param .u64 outcomes, .param .u32 launch)\n{{\n\
             .reg .pred %p, %done;\n\
             .reg .b32 %r<32>, %t, %block, %seat, %lane, %instance, %odd, %m, %owner_m;\n\
             .reg .b64 %cells, %results;\n\
             ld.param.u64 %cells, [cells]; cvta.to.global.u64 %cells, %cells;\n\
             ld.param.u64 %results, [outcomes]; cvta.to.global.u64 %results, %results;\n\
             ld.param.u32 %odd, [launch]; mad.lo.u32 %odd, %odd, 2, 1;\n\
             mov.u32 %t, %tid.x; div.u32 %seat, %t, {lanes}; rem.u32 %lane, %t, {lanes};\n\
             mov.u32 %t, %ctaid.x; rem.u32 %block, %t, {blocks}; div.u32 %t, %t, {blocks};\n\
             mad.lo.u32 %instance, %t, {lanes}, %lane;\n\
             mad.wide.u32 %results, %instance, {outcome_bytes}, %results;"
        )?;
        for (start, cell) in (0..).step_by(instances as usize).zip(self.cells()) {
            writeln!(
                ptx,
                ".reg .b64 %{cell}; mul.lo.u32 %t, %instance, %odd; rem.u32 %t, %t, {instances}; \
                 add.u32 %t, %t, {start}; mad.wide.u32 %{cell}, %t, {CELL_BYTES}, %cells; \
                 mul.lo.u32 %odd, %odd, {SCATTER};"
            )?;
        }
        if let Some(owner) = self.program.mbarrier_block() {
            let (bytes, arrivals) = (8 * lanes, self.program.arrivals());
            let rank = owner % self.program.blocks_in_cluster;
            writeln!(
                ptx,
                ".shared .align 8 .b8 m[{bytes}]; mov.u32 %m, m; mad.lo.u32 %m, %lane, 8, %m;\n\
                 mapa.shared::cluster.u32 %owner_m, %m, {rank};\n\
                 setp.eq.u32 %p, %seat, 0; @%p mbarrier.init.shared.b64 [%m], {arrivals};\n\
                 barrier.cluster.arrive; barrier.cluster.wait;"
            )?;
        }
        for (index, thread) in self.program.threads.iter().enumerate() {
            let (block, seat) = (thread.block, self.seat(index));
            writeln!(
                ptx,
                "setp.eq.u32 %p, %block, {block}; setp.eq.and.u32 %p, %seat, {seat}, %p; \
                 @%p bra thread{index};"
            )?;
        }
        writeln!(ptx, "ret;")?;
        for (index, thread) in self.program.threads.iter().enumerate() {
            writeln!(ptx, "thread{index}:")?;
            self.write_thread(ptx, thread)?;
        }
        writeln!(ptx, "}}")
    }

    fn write_thread(&self, ptx: &mut String, thread: &Thread) -> std::fmt::Result {
        let registers = self.program.registers();
        let row = |register| registers.iter().take_while(|&&it| it != register).count();
        let is_remote = self.program.mbarrier_block() != Some(thread.block);
        for it in &thread.code {
            let mut guard = "";
            if let Some((register, value)) = it.guard {
                write!(ptx, "    setp.eq.u32 %p, %r{}, {value}; ", row(register))?;
                if let Some(result) = it.result {
                    write!(ptx, "mov.u32 %r{}, {SKIPPED:#x};", row(result))?;
                }
                writeln!(ptx)?;
                guard = "@%p ";
            }
            for statement in statements(it, row, is_remote) {
                writeln!(ptx, "    {guard}{statement};")?;
            }
        }
        for row in thread.code.iter().filter_map(|it| it.result).map(row) {
            let offset = row * size_of::<u32>();
            writeln!(ptx, "    st.global.u32 [%results+{offset}], %r{row};")?;
        }
        if self.instances > 1 {
            self.write_final_words(ptx)?;
        }
        if self.program.arrivals() > 0 && self.program.blocks_in_cluster > 1 {
            // The mbarrier's block must outlive the arrivals of others.
            writeln!(ptx, "    barrier.cluster.arrive; barrier.cluster.wait;")?;
        }
        writeln!(ptx, "    ret;")
    }

    /// The last thread of an instance to finish copies its words to its outcome.
    fn write_final_words(&self, ptx: &mut String) -> std::fmt::Result {
        let others = self.program.threads.len() - 1;
        writeln!(
            ptx,
            "    atom.acq_rel.gpu.global.add.u32 %t, [%finished], 1; setp.eq.u32 %p, %t, {others};"
        )?;
        for (row, word) in (self.program.registers().len()..).zip(self.program.words()) {
            let offset = row * size_of::<u32>();
            writeln!(
                ptx,
                "    @%p ld.global.u32 %t, [%{word}]; @%p st.global.u32 [%results+{offset}], %t;"
            )?;
        }
        Ok(())
    }
}

fn statements(it: &Instruction, row: impl Fn(u8) -> usize, is_remote: bool) -> Vec<String> {
    let how = it.qualifiers();
    let to = it
        .result
        .map_or(String::new(), |it| format!("%r{}", row(it)));
    let at = it.location.map_or(String::new(), |it| format!("[%{it}]"));
    vec![match it.operation {
        Operation::Load => format!("ld{how}.global.u32 {to}, {at}"),
        Operation::Store(value) => format!("st{how}.global.u32 {at}, {value}"),
        Operation::StoreRegister(from) => format!("st{how}.global.u32 {at}, %r{}", row(from)),
        Operation::Exchange(value) => format!("atom{how}.global.exch.b32 {to}, {at}, {value}"),
        Operation::Add(value) => format!("atom{how}.global.add.u32 {to}, {at}, {value}"),
        Operation::CompareAndSwap(old, new) => {
            format!("atom{how}.global.cas.b32 {to}, {at}, {old}, {new}")
        }
        Operation::Reduce(value) => format!("red{how}.global.add.u32 {at}, {value}"),
        Operation::Fence => format!("fence{how}"),
        // Not `bar.sync`, which is aligned: each thread has an instruction of its own.
        Operation::Sync => "barrier.sync 0".to_owned(),
        Operation::Arrive if is_remote => {
            format!("mbarrier.arrive{how}.shared::cluster.b64 _, [%owner_m]")
        }
        Operation::Arrive => format!("mbarrier.arrive{how}.shared.b64 _, {at}"),
        Operation::Test => {
            return vec![
                format!("mbarrier.test_wait.parity{how}.shared.b64 %done, {at}, 0"),
                format!("selp.u32 {to}, 1, 0, %done"),
            ];
        }
    }]
}
