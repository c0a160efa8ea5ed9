//! A generated program, and the kernel that runs several side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use txbarrier_machine::{
    Argument, Dim3, Exploration, Launch, Module, Options, RemarkKind, Report, Residence,
};

/// Adds a formatted line to a program.
macro_rules! emit {
    ($program:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $program.push(line)
    }};
}
pub(super) use emit;

/// The shared memory that every program can use.
const VARIABLES: &str = "\
.shared .align 128 .b8 arena[4096];
.shared .align 1024 .b8 tiles[45056];
.shared .align 8 .b64 object;
.shared .align 16 .b16 halves[16];
.shared .align 16 .b32 tile[16];
.shared .align 16 .b64 doubles[16];
";

/// `%data` is the program's own part of the buffer, `%rank` its block's index in the cluster, and
/// `%me` the thread's.
const REGISTERS: &str = "\
.reg .pred %p, %q;
.reg .b32 %program, %thread, %rank, %me, %a, %b, %c, %d, %word<4>;
.reg .b32 %sum<8>;
.reg .b64 %data, %mine, %wide, %token<2>;
.reg .b128 %quad<2>;
";

/// The threads that run one program.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: u32,
    pub block: u32,
}

impl Shape {
    pub fn threads(self) -> u32 {
        self.blocks * self.block
    }
}

/// PTX statements for one cluster, and the bytes with which its buffer starts.
pub struct Program {
    pub shape: Shape,
    /// These two are the same throughout a family, since a batch is one kernel.
    pub target: &'static str,
    pub max_registers: Option<u32>,
    lines: Vec<String>,
    data: Vec<u8>,
    /// The offset of each allocation, and how many lines came before it.
    allocations: Vec<(usize, usize)>,
    /// The words that hold approximate results, by their offsets.
    tolerances: BTreeMap<usize, Tolerance>,
    /// The words in which any NaN will do, each with the bits of its format's infinity.
    open_nans: BTreeMap<usize, u64>,
}

/// How far apart two doubles may be: the larger of these bounds.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Program {
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            target: "sm_90",
            max_registers: None,
            lines: Vec::new(),
            data: Vec::new(),
            allocations: Vec::new(),
            tolerances: BTreeMap::new(),
            open_nans: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, line: String) {
        self.lines.push(line);
    }

    /// Puts bytes in the buffer, and gives their offset. It is aligned for any access to them.
    pub fn allocate(&mut self, bytes: &[u8]) -> usize {
        let align = bytes.len().next_power_of_two().clamp(8, 32);
        let offset = self.data.len().next_multiple_of(align);
        self.data.resize(offset, 0);
        self.data.extend(bytes);
        self.data.resize(self.data.len().next_multiple_of(8), 0);
        self.allocations.push((offset, self.lines.len()));
        offset
    }

    /// The address of a new 64-bit word.
    pub fn word(&mut self, value: u64) -> String {
        format!("[%data+{}]", self.allocate(&value.to_le_bytes()))
    }

    /// The address of a new float, which may become a NaN whose bits PTX leaves open.
    pub fn word_for_any_nan(&mut self, value: u64, infinity: u64) -> String {
        let offset = self.allocate(&value.to_le_bytes());
        self.open_nans.insert(offset, infinity);
        format!("[%data+{offset}]")
    }

    /// The address of a new double, on which a GPU and the machine need not quite agree.
    pub fn approximate_word(&mut self, tolerance: Tolerance) -> String {
        format!("[%data+{}]", self.approximate_words(1, tolerance))
    }

    /// The offset of a new array of such doubles.
    pub fn approximate_words(&mut self, count: u32, tolerance: Tolerance) -> usize {
        let len = 8 * count as usize;
        let offset = self.allocate(&vec![0; len]);
        (self.tolerances).extend((offset..offset + len).step_by(8).map(|it| (it, tolerance)));
        offset
    }

    /// Whether these two values of the word at `offset` count as the same.
    pub fn agree(&self, offset: usize, words: [[u8; 8]; 2]) -> bool {
        let [x, y] = words.map(f64::from_le_bytes);
        let is_near = |it: &Tolerance| {
            x.is_finite() && (x - y).abs() <= it.absolute.max(it.relative * x.abs())
                || x.is_nan() && y.is_nan()
        };
        let are_nans = |&infinity: &u64| {
            let magnitude = infinity.next_power_of_two() - 1;
            (words.iter()).all(|&it| u64::from_le_bytes(it) & magnitude > infinity)
        };
        words[0] == words[1]
            || self.tolerances.get(&offset).is_some_and(is_near)
            || self.open_nans.get(&offset).is_some_and(are_nans)
    }

    /// The address of the running thread's own element of a new array.
    pub fn word_each(&mut self, value: impl FnMut(u32) -> u32) -> String {
        let values = (0..self.shape.threads()).map(value);
        let bytes: Vec<u8> = values.flat_map(u32::to_le_bytes).collect();
        format!("[%mine+{}]", self.allocate(&bytes))
    }

    /// Makes each thread's value of a 32-bit register a part of the outcome.
    pub fn observe(&mut self, register: &str) {
        let place = self.word_each(|_| u32::MAX);
        emit!(self, "st.global.b32 {place}, {register};");
    }

    /// Makes `%p` a part of the outcome.
    pub fn observe_predicate(&mut self) {
        emit!(self, "selp.b32 %d, 1, 0, %p;");
        self.observe("%d");
    }

    /// Adds statements that only the threads whose `%me` is in `threads` execute.
    pub fn only(&mut self, threads: Range<u32>, statements: impl FnOnce(&mut Self)) {
        let (label, start, len) = (self.lines.len(), threads.start, threads.len());
        emit!(
            self,
            "sub.u32 %d, %me, {start}; setp.ge.u32 %q, %d, {len}; @%q bra skip{label};"
        );
        statements(self);
        emit!(self, "skip{label}:");
    }

    /// Repeats an instruction until it sets `%p`.
    pub fn poll(&mut self, instruction: &str) {
        let label = self.lines.len();
        emit!(self, "poll{label}: {instruction} @!%p bra poll{label};");
    }

    /// The statements around the use of a byte of the buffer.
    pub fn line_for(&self, offset: usize) -> String {
        let holder = self.allocations.iter().rfind(|(start, _)| *start <= offset);
        let line = holder.map_or(0, |&(_, line)| line);
        self.lines[line.saturating_sub(2)..self.lines.len().min(line + 1)].join(" ")
    }

    pub fn explore(&self, exploration: Exploration) -> Result<Report> {
        let alone = Batch(std::slice::from_ref(self));
        let mut options = Options::default();
        options.exploration = exploration;
        options.outcomes = true;
        let module = Module::parse(&alone.ptx())?;
        Ok(txbarrier_machine::check(
            &module,
            &alone.launch(),
            &options,
        )?)
    }

    /// What the machine can leave in the buffer. Fails unless the program is well defined.
    pub fn outcomes(&self, exploration: Exploration) -> Result<BTreeSet<Vec<u8>>> {
        let wants_all = matches!(exploration, Exploration::Exhaustive);
        let report = self.explore(exploration)?;
        if let Some(finding) = report.findings.first() {
            bail!("the machine finds {}: {}", finding.rule, finding.message);
        }
        if let Some(obstacle) = report.obstacle {
            bail!("the machine has no verdict: {}", obstacle.message);
        }
        ensure!(
            (report.assumptions.iter()).all(|it| it.kind != RemarkKind::UnknownBranch),
            "the machine branches on a value that it does not know"
        );
        ensure!(
            report.exhaustive || !wants_all,
            "the machine left out some schedules"
        );
        Ok(report.outcomes.into_iter().flatten().collect())
    }

    /// Whether the machine knows every byte that this leaves. It says so if it branches on one
    /// that it does not know.
    pub fn leaves_only_known_bytes(mut self) -> bool {
        for offset in (0..self.data.len()).step_by(8) {
            emit!(
                self,
                "ld.global.b64 %wide, [%data+{offset}]; setp.eq.b64 %p, %wide, 0;"
            );
            emit!(self, "@%p bra known{offset}; mov.b32 %a, 0; known{offset}:");
        }
        self.outcomes(Exploration::Exhaustive).is_ok()
    }
}

/// Programs of one shape, as a kernel in which each cluster runs one of them.
pub struct Batch<'a>(pub &'a [Program]);

impl Batch<'_> {
    /// The bytes of the buffer that each program has.
    fn stride(&self) -> usize {
        let longest = self.0.iter().map(|program| program.data.len()).max();
        longest.unwrap_or(0).next_multiple_of(32)
    }

    pub fn part<'a>(&self, buffer: &'a [u8], index: usize) -> &'a [u8] {
        &buffer[index * self.stride()..][..self.0[index].data.len()]
    }

    pub fn ptx(&self) -> String {
        let (Shape { blocks, block }, stride) = (self.0[0].shape, self.stride());
        let (target, bound) = (self.0[0].target, self.0[0].max_registers);
        let bound = bound.map_or(String::new(), |it| format!(".maxnreg {it}"));
        let mut ptx = format!(
            ".version 8.7\n.target {target}\n.address_size 64\n{VARIABLES}\
             .visible .entry main(.param .u64 buffer) {bound}\n{{\n{REGISTERS}\
             mov.u32 %thread, %tid.x; mov.u32 %a, %ctaid.x;\n\
             div.u32 %program, %a, {blocks}; rem.u32 %rank, %a, {blocks};\n\
             mad.lo.u32 %me, %rank, {block}, %thread;\n\
             ld.param.u64 %data, [buffer]; cvta.to.global.u64 %data, %data;\n\
             mad.wide.u32 %data, %program, {stride}, %data; mad.wide.u32 %mine, %me, 4, %data;\n"
        );
        for (index, program) in self.0.iter().enumerate() {
            let body = program.lines.join("\n");
            ptx += &format!("setp.ne.u32 %p, %program, {index}; @%p bra after{index};\n");
            ptx += &format!("{{\n{body}\nret;\n}}\nafter{index}:\n");
        }
        ptx + "ret;\n}\n"
    }

    pub fn launch(&self) -> Launch {
        let (Shape { blocks, block }, stride) = (self.0[0].shape, self.stride());
        let mut contents = vec![0; stride * self.0.len()];
        for (part, program) in contents.chunks_mut(stride).zip(self.0) {
            part[..program.data.len()].copy_from_slice(&program.data);
        }
        let mut launch = Launch::default();
        launch.kernel = Some("main".to_owned());
        launch.grid = Dim3::linear(blocks * self.0.len() as u32);
        launch.block = Dim3::linear(block);
        launch.cluster = (blocks > 1).then_some(Dim3::linear(blocks));
        launch.arguments = vec![Argument::Buffer {
            len: contents.len() as u64,
            contents,
            residence: Residence::Device,
        }];
        launch
    }
}
