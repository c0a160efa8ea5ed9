//! The cause comes first, and the findings that follow from it say so.

use txbarrier_machine::EventKind;
use txbarrier_machine::Rule::*;

use crate::program::*;

#[test]
fn one_mistake_is_one_family_and_unrelated_races_are_not() {
    let lap = [
        &arrive_expecting("b", 16),
        &bulk_load("s", "g", 16, "b"),
        &wait("b", 0),
        &read("s"),
        PROXY_FENCE,
    ];
    let report = Program::new(1)
        .with_barrier(1)
        .all(&[&repeat(2, &lap)])
        .check();
    let families = report.by_cause();
    assert!(families.len() == 1 && families[0].len() > 1);
    assert!(
        families[0][0].clues[0]
            .label
            .contains("parity 0 in two laps")
    );
    assert!(
        families[0][0]
            .trace
            .iter()
            .any(|it| it.kind == EventKind::Init)
    );

    let store = |at| format!("st.shared.u32 [{at}], %t;");
    let report = Program::new(2).all(&[&store("s"), &store("t")]).check();
    assert_eq!(report.by_cause().len(), 2);
}

#[test]
fn threads_that_never_arrive_come_before_the_race_that_they_cause() {
    let lap = [&write("s", 1)[..], &arrive("b"), &wait("b", 0)];
    let reader = [&wait("b", 1)[..], &read("s"), &wait("b", 0)];
    let program = Program::new(2).with_barrier(2).thread(0, &lap);
    let report = program.thread(1, &reader).check();
    let first = report.by_cause()[0][0];
    assert_eq!(first.rule, MissingArrivals);
    assert!(first.clues[0].label.ends_with("only 1 thread arrives"));
}

#[test]
fn an_arrival_that_nobody_awaits_follows_from_the_race_beside_it() {
    let program = Program::new(2).with_barrier(1).zeroed();
    let program = program.thread(0, &[&arrive("b"), &write("s", 1), &arrive("b")]);
    let report = program.thread(1, &[&read("s")]).check();
    assert_eq!(rules(&report), [UnobservedPhase, Unordered]);
    assert_eq!(report.by_cause().len(), 1);
}

#[test]
fn a_barrier_that_nobody_else_can_reach_is_the_cause() {
    let cause = |barrier: &str, then: &str| {
        let report = Program::new(64)
            .with_barrier(32)
            .warp(0, &[&wait("b", 0), then])
            .warp(1, &[barrier, &arrive("b")])
            .check();
        let mut causes = report.findings.iter().filter(|it| it.cause.is_none());
        causes.next().unwrap().rule
    };
    assert_eq!(cause("bar.sync 1, 64;", "exit;"), NamedDeadlock);
    assert_eq!(cause("bar.sync 0;", "exit;"), AlignedDivergence);
    assert_eq!(cause("barrier.sync 0;", "exit;"), MissingArrivals);
    assert_eq!(cause("bar.sync 1, 64;", "bar.sync 1, 64;"), MissingArrivals);
}
