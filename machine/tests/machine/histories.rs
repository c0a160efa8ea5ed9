//! A finding tells the history of what is at fault, and its timeline keeps that.

use txbarrier_machine::Rule::*;
use txbarrier_machine::{Event, EventKind, Finding, Options, Report};

use crate::program::*;

fn with_timelines(program: &Program) -> Report {
    let mut options = Options::default();
    options.timeline = true;
    program.check_with(&options)
}

fn sentence(event: &Event) -> String {
    format!("{} {}", event.subject.as_ref().unwrap(), event.action)
}

fn trace(finding: &Finding) -> Vec<String> {
    finding.trace.iter().map(sentence).collect()
}

#[test]
fn a_crowd_is_one_step_and_the_numbers_are_a_clue() {
    let program = Program::new(256).with_barrier(288);
    let report = with_timelines(&program.all(&[&arrive("b"), &wait("b", 0)]));
    let finding = &report.findings[0];
    assert_eq!(
        trace(finding),
        [
            "thread 0 initialises the barrier with a count of 288",
            "threads 0-255 each arrive",
            "threads 0-255 wait on phase 0 of `b`, which lacks 32 arrivals"
        ]
    );
    assert_eq!(finding.trace[1].barrier.as_ref().unwrap().pending, 32);
    assert_eq!(
        finding.clues[0].label,
        "`b` expects 288 arrivals in each phase, and only 256 threads arrive"
    );
    let timeline = finding.timeline.as_ref().unwrap();
    assert_eq!(timeline.lanes, ["warps 0-7"]);
    assert!(timeline.steps.len() < 10 && timeline.steps.iter().all(|it| it.omitted_before == 0));
}

#[test]
fn a_long_run_keeps_the_cause_and_shows_its_gap() {
    let program = Program::new(1).with_barrier(1).all(&[
        &arrive_expecting("b", 32),
        &bulk_load("s", "g", 16, "b"),
        &repeat(5_000, &["fence.acq_rel.cta;"]),
        &wait("b", 0),
    ]);
    let report = with_timelines(&program);
    let timeline = report.findings[0].timeline.as_ref().unwrap();
    let steps = &timeline.steps;
    let announces = |event: &Event| event.action == "expects 32 bytes and arrives";
    assert!(steps.iter().any(|it| it.is_cause && announces(&it.event)));
    let omitted = steps.iter().map(|it| it.omitted_before).sum::<u64>();
    assert!(steps.len() < 80 && (5_000..5_020).contains(&(omitted + steps.len() as u64)));
    assert_eq!(steps[timeline.opening].event.fault, Some(MissingBytes));
}

#[test]
fn a_race_marks_both_accesses_and_gives_no_value_for_many() {
    let own_word = "mov.u32 %x, s; mad.lo.u32 %x, %t, 4, %x; st.shared.u32 [%x], %t;";
    let program = Program::new(64).threads(0..32, &[own_word]);
    let report = with_timelines(&program.thread(40, &[&write("s+12", 7)]));
    let steps = &report.findings[0].timeline.as_ref().unwrap().steps;
    let marked = steps.iter().filter(|it| it.event.fault == Some(Unordered));
    assert_eq!(
        Vec::from_iter(marked.map(|it| sentence(&it.event))),
        [
            "threads 0-31 write within bytes 0-127 of `s`",
            "thread 40 writes `s`+12"
        ]
    );
}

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
fn a_field_behind_an_mbarrier_is_part_of_its_init() {
    let setup = [".loc 1 5 1", &write("t+8", 1), &init("t", 3), ".loc 1 6 1"];
    let program = Program::new(2).thread(0, &setup);
    let report = with_timelines(&program.all(&[SYNC, &arrive("t"), &wait("t", 0)]));
    let steps = &report.findings[0].timeline.as_ref().unwrap().steps;
    assert!(steps.iter().all(|it| it.event.kind != EventKind::Write));
    assert!(steps.iter().all(|it| it.omitted_before == 0));
}

#[test]
fn a_copy_that_races_with_its_own_earlier_lap_tells_both_issues() {
    let lap = "cp.async.ca.shared.global [s], [%out], 4; cp.async.commit_group; bar.warp.sync 1;";
    let report = Program::new(1).all(&[&repeat(2, &[lap])]).check();
    let steps = report.findings[0].trace.iter();
    assert_eq!(steps.filter(|it| it.kind == EventKind::Issue).count(), 2);
}

#[test]
fn an_init_that_is_not_published_tells_what_was_meant_to() {
    let program = Program::new(33).thread(0, &[&init("b", 33)]);
    let too_narrow = program.warp(0, &["bar.warp.sync 0xffffffff;"]);
    let report = too_narrow.all(&[&arrive("b")]).check();
    let unordered = report.findings.iter().find(|it| it.sites.len() == 2);
    let mut steps = unordered.unwrap().trace.iter();
    assert!(steps.any(|it| it.kind == EventKind::Sync));
}

#[test]
fn an_exit_before_a_copy_is_done_tells_the_wait_that_fell_short() {
    let report = Program::new(1).zeroed().all(&[
        &bulk_store("s", 16),
        "cp.async.bulk.wait_group 1;",
        &repeat(6, &["fence.acq_rel.cta;"]),
    ]);
    let trace = trace(&report.check().findings[0]);
    let wait = "thread 0 waits for its bulk groups, but for the last 1";
    assert!(trace.iter().any(|it| it == wait), "{trace:?}");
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
fn bytes_that_a_thread_completes_are_not_put_down_to_copies() {
    let program = Program::new(1).with_barrier(1).all(&[
        &arrive_expecting("b", 8),
        "mbarrier.complete_tx.relaxed.cta.shared.b64 [b], 4;",
        &wait("b", 0),
    ]);
    assert_eq!(
        program.check().findings[0].clues[0].label,
        "`b` is told to expect 8 bytes, and gets 4"
    );
}
