//! Writes small kernels in PTX, a few instructions for each role.
//!
//! A kernel has the mbarriers `b` and `c`, the shared arrays `s` and `t`, the global array `g`
//! (whose words start 1, 2, 3, 4, 5, 6, 7, 8), the global word `flag`, and one buffer argument.
//! `%v` holds the last value read, `%t` the thread's index in the grid, and `%out` the buffer.

use std::ops::Range;

use txbarrier_machine::{Argument, Dim3, Launch, Module, Options, Report, Residence, Rule, check};

pub const SYNC: &str = "barrier.sync 0;";
pub const CLUSTER_SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
pub const PROXY_FENCE: &str = "fence.proxy.async;";

const RUNTIME: &str = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments); \
    .extern .func (.param .b64 block) malloc(.param .b64 size); .extern .func free(.param .b64 block);";

#[derive(Clone, Debug)]
pub struct Program {
    pub launch: Launch,
    target: &'static str,
    functions: String,
    body: String,
}

impl Program {
    pub fn new(threads: u32) -> Self {
        let mut launch = Launch::default();
        launch.block = Dim3::linear(threads);
        launch.arguments = vec![Argument::Buffer {
            len: 64,
            contents: Vec::new(),
            residence: Residence::Device,
        }];
        Self {
            launch,
            target: "sm_90a",
            functions: String::new(),
            body: String::new(),
        }
    }

    pub fn on_blackwell(mut self) -> Self {
        self.target = "sm_100a";
        self
    }

    /// Launches it as the dependent of a kernel with the same argument, in `%out`.
    pub fn after(mut self, body: &str) -> Self {
        self.functions += &format!(
            ".visible .entry before(.param .u64 out) {{ .reg .u32 %v; .reg .u64 %out; ld.param.u64 %out, [out]; {body} ret; }}"
        );
        (self.launch.kernel, self.launch.after) = (Some("main".into()), Some("before".into()));
        self
    }

    pub fn blocks(mut self, blocks: u32) -> Self {
        self.launch.grid = Dim3::linear(blocks);
        self
    }

    pub fn cluster(mut self, blocks: u32) -> Self {
        self.launch.cluster = Some(Dim3::linear(blocks));
        self.blocks(blocks)
    }

    /// Thread 0 initialises `b`, and the block synchronises.
    pub fn with_barrier(self, count: u32) -> Self {
        self.thread(0, &[&init("b", count)]).all(&[SYNC])
    }

    /// Thread 0 zeroes the first 32 bytes of `s` and of `t`, and the block synchronises.
    pub fn zeroed(self) -> Self {
        let zero = |at| format!("st.shared.v4.u32 [{at}], {{0, 0, 0, 0}};");
        let zeros = ["s", "s+16", "t", "t+16"].map(zero).concat();
        self.thread(0, &[&zeros, PROXY_FENCE]).all(&[SYNC])
    }

    /// Adds a function with no parameters, which `call NAME;` calls.
    pub fn function(mut self, name: &str, body: &str) -> Self {
        self.functions += &format!(".func {name}() {{ {body} ret; }}");
        self
    }

    pub fn all(mut self, steps: &[&str]) -> Self {
        self.body += &(steps.join("\n") + "\n");
        self
    }

    pub fn threads(self, Range { start, end }: Range<u32>, steps: &[&str]) -> Self {
        let skip = format!("SKIP{}", self.body.len());
        let test = format!(
            "sub.u32 %x, %t, {start}; setp.ge.u32 %p, %x, {}; @%p bra {skip};",
            end - start
        );
        self.all(&[&test]).all(steps).all(&[&format!("{skip}:")])
    }

    pub fn thread(self, thread: u32, steps: &[&str]) -> Self {
        self.threads(thread..thread + 1, steps)
    }

    pub fn warp(self, warp: u32, steps: &[&str]) -> Self {
        self.threads(32 * warp..32 * (warp + 1), steps)
    }

    pub fn ptx(&self) -> String {
        format!(
            ".version 8.6
.target {}
.address_size 64 {RUNTIME}
.global .align 16 .u32 g[64] = {{1, 2, 3, 4, 5, 6, 7, 8}};
.global .align 8 .u64 flag;
.shared .align 8 .u64 b;
.shared .align 8 .u64 c;
.shared .align 1024 .u32 s[1024];
.shared .align 16 .u32 t[64]; {}
.visible .entry main(.param .u64 out) {{
.reg .pred %p, %q;
.reg .u32 %t, %v, %x, %y, %i;
.reg .u64 %out, %token, %w, %z;
ld.param.u64 %out, [out];
mov.u32 %t, %tid.x; mov.u32 %x, %ctaid.x; mov.u32 %y, %ntid.x; mad.lo.u32 %t, %x, %y, %t;
{}ret;
}}
.file 1 \"main.cu\"",
            self.target, self.functions, self.body
        )
    }

    pub fn check_with(&self, options: &Options) -> Report {
        let ptx = self.ptx();
        let module = Module::parse(&ptx).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
        check(&module, &self.launch, options).unwrap()
    }

    pub fn check(&self) -> Report {
        self.check_with(&Options::default())
    }

    /// Asserts that the program breaks these rules and no others.
    #[track_caller]
    pub fn breaks(&self, expected: &[Rule]) -> Report {
        let report = self.check();
        assert_eq!(report.obstacle, None);
        let mut expected = expected.to_vec();
        expected.sort();
        assert_eq!(
            rules(&report),
            expected,
            "{:#?}",
            report
                .findings
                .iter()
                .map(|it| &it.message)
                .collect::<Vec<_>>()
        );
        report
    }

    /// Asserts that no schedule breaks a rule.
    #[track_caller]
    pub fn is_correct(&self) -> Report {
        let report = self.breaks(&[]);
        assert!(report.exhaustive, "only sampled");
        report
    }
}

/// The rules that a report names, sorted.
pub fn rules(report: &Report) -> Vec<Rule> {
    let mut rules: Vec<_> = report.findings.iter().map(|it| it.rule).collect();
    rules.sort();
    rules.dedup();
    rules
}

pub fn init(barrier: &str, count: u32) -> String {
    format!("mbarrier.init.shared.b64 [{barrier}], {count};")
}

pub fn invalidate(barrier: &str) -> String {
    format!("mbarrier.inval.shared.b64 [{barrier}];")
}

pub fn arrive(barrier: &str) -> String {
    format!("mbarrier.arrive.shared.b64 %token, [{barrier}];")
}

pub fn expect(barrier: &str, bytes: u32) -> String {
    format!("mbarrier.expect_tx.shared.b64 [{barrier}], {bytes};")
}

pub fn arrive_expecting(barrier: &str, bytes: u32) -> String {
    format!("mbarrier.arrive.expect_tx.shared.b64 %token, [{barrier}], {bytes};")
}

pub fn wait(barrier: &str, parity: u32) -> String {
    until(&format!(
        "mbarrier.try_wait.parity.shared.b64 %p, [{barrier}], {parity};"
    ))
}

pub fn wait_token(barrier: &str) -> String {
    until(&format!(
        "mbarrier.test_wait.shared.b64 %p, [{barrier}], %token;"
    ))
}

/// Repeats `steps` until they set `%p`.
pub fn until(steps: &str) -> String {
    format!("{{ AGAIN: {steps} @!%p bra AGAIN; }}")
}

/// Repeats `steps`, counting from 0 in `%i`.
pub fn repeat(times: u32, steps: &[&str]) -> String {
    format!(
        "{{ mov.u32 %i, 0; TURN: {} add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {times}; @%p bra TURN; }}",
        steps.join(" ")
    )
}

pub fn bulk_load(to: &str, from: &str, bytes: u32, barrier: &str) -> String {
    format!(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{to}], [{from}], {bytes}, [{barrier}];"
    )
}

pub fn bulk_store(from: &str, bytes: u32) -> String {
    format!(
        "cp.async.bulk.global.shared::cta.bulk_group [g], [{from}], {bytes}; cp.async.bulk.commit_group;"
    )
}

pub fn write(address: &str, value: u32) -> String {
    format!("st.shared.u32 [{address}], {value};")
}

pub fn read(address: &str) -> String {
    format!("ld.shared.u32 %v, [{address}];")
}

/// Traps unless `%v` is `value`.
pub fn assert_value(value: u32) -> String {
    format!("setp.ne.u32 %p, %v, {value}; @%p trap;")
}

pub fn read_expecting(address: &str, value: u32) -> String {
    read(address) + &assert_value(value)
}

/// Puts the address of a variable of the block with this rank in `%y`.
pub fn remote(variable: &str, rank: u32) -> String {
    format!("mov.u32 %y, {variable}; mapa.shared::cluster.u32 %y, %y, {rank};")
}

/// Whether the report says that an unknown value decided a branch.
pub fn takes_a_side(report: &Report) -> bool {
    (report.assumptions.iter()).any(|it| it.kind == txbarrier_machine::RemarkKind::UnknownBranch)
}

/// Puts a step on a line of the source.
pub fn at(line: u32, step: &str) -> String {
    format!("\n.loc 1 {line} 1\n{step}\n")
}
