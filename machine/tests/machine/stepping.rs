//! Schedules that are chosen by hand.

use txbarrier_machine::{
    Agent, Choice, Exploration, Module, Options, Position, Rule, step_through,
};

use crate::program::*;

fn thread(thread: u32) -> Vec<Agent> {
    vec![Agent::Thread { block: 0, thread }]
}

fn after(program: &Program, choices: &[Choice]) -> Position {
    let module = Module::parse(&program.ptx()).unwrap();
    step_through(&module, &program.launch, &Options::default(), choices).unwrap()
}

fn rows(position: &Position) -> Vec<String> {
    let parties = position.parties.iter();
    Vec::from_iter(parties.map(|it| format!("{} {}", it.subject, it.action)))
}

fn faults(position: &Position) -> Vec<Rule> {
    position.findings.iter().map(|it| it.rule).collect()
}

#[test]
fn a_phase_ends_when_its_copy_is_let_land() {
    let (announce, copy) = (arrive_expecting("b", 16), bulk_load("s", "g", 16, "b"));
    let steps = [&init("b", 1), PROXY_FENCE, &announce, &copy, &wait("b", 0)];
    let program = Program::new(1).all(&steps);
    let counts = |position: &Position| {
        let barrier = &position.barriers[0];
        (barrier.phase, barrier.pending, barrier.tx_count)
    };
    let mut choices = vec![Choice::Step(thread(0))];
    assert_eq!(counts(&after(&program, &choices)), (0, 1, 0));

    choices.push(Choice::Run(thread(0)));
    let waiting = after(&program, &choices);
    assert_eq!(counts(&waiting), (0, 0, 16));
    assert_eq!(rows(&waiting)[0], "thread 0 waits on `b`");
    let [waiter, copy] = &waiting.parties[..] else {
        panic!("{waiting:?}");
    };
    assert!(!waiter.can_move && copy.can_move);
    assert_eq!(copy.action, "completes 16 bytes, which ends phase 0");

    choices.push(Choice::Step(copy.agents.clone()));
    assert_eq!(counts(&after(&program, &choices)), (1, 1, 0));
    choices.push(Choice::Run(thread(0)));
    let end = after(&program, &choices);
    assert!(end.is_over && end.findings.is_empty());
}

#[test]
fn the_order_decides_the_fault_and_its_schedule_repeats_it() {
    let program = Program::new(2)
        .thread(0, &["st.relaxed.gpu.global.u32 [g], 9;"])
        .thread(1, &["ld.relaxed.gpu.global.u32 %v, [g];", &assert_value(9)]);
    let in_order = |order: [u32; 2]| after(&program, &order.map(|it| Choice::Step(thread(it))));
    let (good, bad) = (in_order([0, 1]), in_order([1, 0]));
    assert!(good.is_over && good.findings.is_empty());
    assert_eq!(faults(&bad), [Rule::Trap]);

    let mut options = Options::default();
    options.exploration = Exploration::Replay(bad.findings[0].schedule.clone());
    let replayed = program.check_with(&options);
    assert_eq!(rules(&replayed), [Rule::Trap]);
    assert!(replayed.notes.is_empty(), "{:?}", replayed.notes);
}

#[test]
fn a_race_appears_at_its_second_access() {
    let program = Program::new(2)
        .thread(0, &[&write("s", 1)])
        .thread(1, &[&write("s", 2)]);
    let choices = [1, 0].map(|it| Choice::Step(thread(it)));
    assert_eq!(faults(&after(&program, &choices[..1])), []);
    assert_eq!(faults(&after(&program, &choices)), rules(&program.check()));
}

#[test]
fn lanes_that_stand_alike_are_one_party() {
    let program = Program::new(64).with_barrier(65);
    let program = program.all(&[&arrive("b"), &wait("b", 0)]);
    let start = rows(&after(&program, &[]));
    assert_eq!(
        start[1..],
        [
            "threads 1-31 wait for other lanes",
            "threads 32-63 arrive and wait"
        ]
    );
    let mut choices = Vec::new();
    while !rows(&after(&program, &choices))[0].ends_with("each arrive") {
        let parties = after(&program, &choices).parties;
        let ready = parties.into_iter().find(|it| it.can_move).unwrap();
        choices.push(Choice::Step(ready.agents));
    }
    choices.push(Choice::Step(thread(5)));
    let position = after(&program, &choices);
    let expected = [
        "threads 0-4, 6-31 each arrive",
        "thread 5 waits on `b`",
        "threads 32-63 each arrive",
    ];
    assert_eq!(rows(&position), expected);
    assert!(position.barriers.iter().any(|it| it.pending == 64));

    choices.push(Choice::Finish);
    let end = after(&program, &choices);
    assert!(end.is_over && end.parties.iter().all(|it| !it.can_move));
    assert_eq!(faults(&end), rules(&program.check()));
}

#[test]
fn a_dependent_launch_is_refused() {
    let program = Program::new(1).after("");
    let module = Module::parse(&program.ptx()).unwrap();
    let error = step_through(&module, &program.launch, &Options::default(), &[]).unwrap_err();
    assert!(error.to_string().contains("dependent launch"));
}
