//! Generated programs that use only the safe handles. They may deadlock, and nothing worse.

use std::collections::BTreeSet;

use fastrand::Rng;
use txbarrier_machine::Kind;

use crate::cases::{Cases, TARGETS};

const PROGRAMS: u64 = 48;

/// What all programs share. The completion function makes plain accesses, so that it would race
/// with a run of itself that was not ordered.
const PRELUDE: &str = "
#![allow(unused_mut, unused_variables)]
use txbarrier::*;

#[derive(Default)]
struct Count(u32);

impl CompletionFunction for Count {
    fn complete(&mut self) {
        self.0 += 1;
    }
}

static OF_TWO: DeviceBarrier<Count> = Barrier::with_completion(2, Count(0));
static OF_THREE: DeviceBarrier<Count> = Barrier::with_completion(3, Count(0));

shared! {
    static PLAIN: BlockBarrier;
    static COUNTING: BlockBarrier<Count>;
    static TEAM: Team<u32, 3>;
}
";

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Arrive,
    Wait,
    Test,
    Poll,
    Sync,
    Share,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    FallOff,
    EarlyReturn,
    Forget,
}

/// What one thread does with its handle.
struct Script {
    calls: Vec<Call>,
    exit: Exit,
}

impl Script {
    fn generate(rng: &mut Rng, calls: &[Call]) -> Self {
        let length = rng.usize(0..=3);
        Self {
            calls: (0..length).map(|_| *rng.choice(calls).unwrap()).collect(),
            exit: rng
                .choice([Exit::FallOff, Exit::EarlyReturn, Exit::Forget])
                .unwrap(),
        }
    }

    /// How many phases the thread arrives in, a drop aside, and how many it must see end.
    fn phases(&self) -> (usize, usize) {
        let (mut arrived, mut awaited) = (0, 0);
        for call in &self.calls {
            (arrived, awaited) = match call {
                Call::Arrive => (arrived + 1, arrived),
                Call::Wait | Call::Poll => (arrived, arrived),
                Call::Test => (arrived, awaited),
                Call::Sync | Call::Share => (arrived + 1, arrived + 1),
            };
        }
        match self.exit {
            Exit::Forget => (arrived, awaited),
            Exit::FallOff | Exit::EarlyReturn => (arrived, arrived),
        }
    }
}

struct Program {
    constructor: &'static str,
    scripts: Vec<Script>,
}

impl Program {
    fn generate(seed: u64) -> Self {
        use Call::{Arrive, Poll, Share, Sync, Test, Wait};
        let mut rng = Rng::with_seed(seed);
        let threads = rng.usize(2..=3);
        let any = [Arrive, Arrive, Wait, Test, Poll, Sync].as_slice();
        let (constructor, calls) = match (seed % 4, threads) {
            (0, _) => ("Team::join(&TEAM)", [Share].as_slice()),
            (1, _) => ("Participant::join(&PLAIN)", any),
            (2, _) => ("Participant::join(&COUNTING)", any),
            (_, 2) => ("Participant::new(&OF_TWO)", any),
            _ => ("Participant::new(&OF_THREE)", any),
        };
        let scripts = (0..threads).map(|_| Script::generate(&mut rng, calls));
        Self {
            constructor,
            scripts: scripts.collect(),
        }
    }

    /// Whether some thread waits for a phase that a forgotten handle never arrives in.
    fn deadlocks(&self) -> bool {
        let forgetful = self
            .scripts
            .iter()
            .filter(|script| script.exit == Exit::Forget);
        let phases_that_end = forgetful.map(|script| script.phases().0).min();
        let awaited = self.scripts.iter().map(|script| script.phases().1).max();
        phases_that_end.is_some() && awaited > phases_that_end
    }

    fn statement(&self, call: Call, position: usize) -> String {
        match call {
            Call::Arrive => "me.arrive();".into(),
            Call::Wait => "me.wait();".into(),
            Call::Test => "let _ = me.test();".into(),
            Call::Poll => "while !me.test() {}".into(),
            Call::Sync => "me.sync();".into(),
            Call::Share => {
                let sharers = self
                    .scripts
                    .iter()
                    .filter(|other| other.calls.len() > position);
                let value = position + 1;
                let total = sharers.count() * value;
                format!("assert_eq!(me.share({value}).iter().sum::<u32>(), {total});")
            }
        }
    }

    fn source(&self) -> String {
        let mut source = format!("let mut me = unsafe {{ {} }};\n", self.constructor);
        for (thread, script) in self.scripts.iter().enumerate() {
            let calls = script.calls.iter().enumerate();
            let calls: String = calls.map(|(at, &call)| self.statement(call, at)).collect();
            let exit = match script.exit {
                Exit::FallOff => "",
                Exit::EarlyReturn => "return;",
                Exit::Forget => "return core::mem::forget(me);",
            };
            source += &format!("if thread::index() == {thread} {{ {calls} {exit} }}\n");
        }
        source
    }
}

#[test]
fn a_safe_program_deadlocks_if_a_needed_handle_is_forgotten_and_is_otherwise_faultless() {
    let programs: Vec<_> = (0..PROGRAMS).map(Program::generate).collect();
    let outcomes: BTreeSet<_> = programs.iter().map(Program::deadlocks).collect();
    assert_eq!(outcomes.len(), 2, "the seeds must give both outcomes");

    let arms = programs.iter().enumerate();
    let arms: String = arms
        .map(|(case, program)| format!("{case} => {{ {} }}\n", program.source()))
        .collect();
    let source =
        format!("{PRELUDE} fn main(case: u32) {{ match case {{ {arms} _ => panic!() }} }}");
    for target in TARGETS {
        let cases = Cases::compile(&format!("//@ arg: u32:0{source}"), target);
        for (case, program) in (0..).zip(&programs) {
            let findings = cases.explore(case, program.scripts.len() as u32).findings;
            let kinds: BTreeSet<_> = findings.iter().map(|finding| finding.kind()).collect();
            let expected = program.deadlocks().then_some(Kind::Deadlock);
            assert!(
                kinds.into_iter().eq(expected),
                "on {target}:\n{}\n{findings:#?}",
                program.source()
            );
        }
    }
}
