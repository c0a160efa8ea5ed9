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
fn a_commit_or_a_wait_that_only_another_thread_makes_is_told() {
    let copy = "cp.async.ca.shared.global [s], [%out], 4;";
    let (commit, wait) = ("cp.async.commit_group;", "cp.async.wait_group 0;");
    for (committer, waiter, told) in [
        (1, 0, "thread 1 commits a `cp.async` group"),
        (0, 1, "thread 1 waits for its `cp.async` groups"),
    ] {
        let program = Program::new(2)
            .thread(0, &[copy])
            .thread(committer, &[commit]);
        let program = program.thread(waiter, &[wait]).all(&[SYNC]);
        let trace = trace(&program.thread(1, &[&read("s")]).check().findings[0]);
        assert!(trace.iter().any(|it| it == told), "{trace:?}");
    }
}

#[test]
fn a_barrier_that_has_no_init_is_told_with_its_neighbour() {
    let report = Program::new(1)
        .all(&[&init("t", 1), &arrive("t+8")])
        .check();
    assert_eq!(report.findings[0].trace[0].kind, EventKind::Init);
}

#[test]
fn a_wait_on_another_barrier_is_in_the_history() {
    let program = Program::new(1).all(&[&init("c", 1)]).with_barrier(1);
    let program = program.all(&[&at(7, &wait("c", 1)), &at(8, &wait("b", 0))]);
    assert_eq!(
        trace(&program.check().findings[0])[1],
        "thread 0 passes, as the barrier is fresh and the parity is 1"
    );
}

#[test]
fn repeated_arrivals_of_a_crowd_are_not_hidden() {
    let program = Program::new(32).with_barrier(65);
    let program = program.all(&[&at(7, &repeat(2, &[&arrive("b")])), &at(8, &wait("b", 0))]);
    let trace = trace(&program.check().findings[0]);
    let count = |text| trace.iter().filter(|it| *it == text).count();
    let [once, again] = [
        "threads 0-31 each arrive",
        "threads 0-31 arrive, some more than once",
    ]
    .map(count);
    assert_eq!(once + 2 * again, 2, "{trace:?}");
}

/// A wait in a helper, at line 2, that calls a primitive, at line 1. Only the first lap names the call.
fn helper(call: Option<u32>, barrier: &str, parity: u32) -> String {
    let outer =
        call.map(|it| format!(".loc 1 {it} 1\n.loc 1 2 1, function_name f, inlined_at 1 {it} 1\n"));
    let inner = ".loc 1 1 1, function_name g, inlined_at 1 2 1\n";
    outer.unwrap_or_default() + inner + &wait(barrier, parity)
}

/// The line of the first site, and the others that it may be.
fn lines(program: &Program) -> Vec<u32> {
    let report = program.check();
    let place = &report.findings[0].sites[0].place;
    let lines = place.source().into_iter().chain(&place.rivals);
    lines.map(|it| it.line).collect()
}

#[test]
fn a_wait_in_a_helper_stands_at_its_call() {
    let program = Program::new(1).with_barrier(1);
    assert_eq!(lines(&program.all(&[&helper(Some(10), "b", 0)])), [10]);
}

#[test]
fn an_unrolled_lap_is_not_put_down_to_another_role() {
    let program = Program::new(2).with_barrier(1);
    let program = program.thread(0, &[&helper(Some(10), "b", 1), "bra LATER;"]);
    let program = program.all(&[
        &helper(Some(20), "b", 1),
        "ret; LATER:",
        &helper(None, "b", 0),
    ]);
    assert_eq!(lines(&program), [10]);
}

#[test]
fn calls_that_the_ptx_does_not_tell_apart_are_all_named() {
    let first = [helper(Some(10), "b", 1), helper(Some(20), "b", 1)].join("\n");
    let program = Program::new(1).with_barrier(1);
    assert_eq!(
        lines(&program.all(&[&first, &helper(None, "b", 0)])),
        [20, 10]
    );
}

#[test]
fn a_history_keeps_each_threads_own_order() {
    let (release, refill) = (arrive("b"), write("s", 1));
    let late = until("ld.relaxed.cta.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0;");
    let program = Program::new(96)
        .zeroed()
        .with_barrier(33)
        .threads(32..33, &[&late])
        .threads(0..33, &[".loc 1 7 1", &release, ".loc 1 8 1"])
        .threads(
            0..32,
            &[
                &read("s"),
                ".loc 1 9 1",
                "st.relaxed.cta.global.u32 [flag], 1;",
            ],
        )
        .thread(64, &[&wait("b", 0), &refill]);
    let told = trace(&program.breaks(&[Unordered]).findings[0]);
    let position = |words| told.iter().position(|it| it.contains(words)).unwrap();
    assert!(position("each arrive") < position(" read "), "{told:#?}");
}

#[test]
fn a_history_has_every_arrival_of_its_phase_however_many_steps_they_take() {
    // Each waits for its turn, so the arrivals are far apart in the log.
    let turn = until("ld.acquire.cta.global.u32 %v, [flag]; setp.eq.u32 %p, %v, %t;");
    let pass_on = "red.release.cta.global.add.u32 [flag], 1;";
    let program = Program::new(64).with_barrier(65);
    let report = program
        .all(&[&turn, &arrive("b"), pass_on, &wait("b", 0)])
        .check();
    let told = trace(&report.findings[0]);
    assert!(
        told.contains(&"threads 0-63 each arrive".to_owned()),
        "{told:#?}"
    );
}

#[test]
fn a_wait_that_can_be_lapped_is_told_in_its_place() {
    let lap = arrive("b") + &wait_token("b");
    let program = Program::new(2).with_barrier(2).thread(1, &[&lap]);
    let report = program
        .thread(0, &[&lap, &arrive("b"), &arrive("b")])
        .check();
    let lapped = report
        .findings
        .iter()
        .find(|it| it.message.contains("before it looks"));
    let told = trace(lapped.unwrap());
    assert_eq!(
        told.last().unwrap(),
        "thread 0 ends phase 1 without it",
        "{told:#?}"
    );
}

#[test]
fn a_hang_tells_of_the_arrival_that_went_to_another_barrier() {
    let program = Program::new(2)
        .thread(0, &[".loc 1 2 1", &init("c", 1), ".loc 1 3 1"])
        .with_barrier(1);
    let program = program.thread(0, &[".loc 1 7 1", &arrive("c")]);
    let report = program.thread(1, &[".loc 1 8 1", &wait("b", 0)]).check();
    let told = trace(&report.findings[0]);
    assert!(
        told.contains(&"thread 0 arrives, which ends phase 0".to_owned()),
        "{told:#?}"
    );
}

#[test]
fn a_race_of_two_copies_tells_of_the_wait_that_was_to_part_them() {
    let load = bulk_load("s", "g", 16, "b");
    let refill: [&str; 6] = [
        &arrive_expecting("b", 32),
        &load,
        ".loc 1 5 1",
        &wait("t", 0),
        ".loc 1 6 1",
        &load,
    ];
    let program = Program::new(2)
        .thread(0, &[&init("c", 1), &init("t", 1)])
        .with_barrier(1);
    let program = program.thread(
        1,
        &[".loc 1 8 1", &wait("c", 1), ".loc 1 9 1", &arrive("t")],
    );
    let report = program.thread(0, &refill).breaks(&[CopyInFlight]);
    let told = trace(&report.findings[0]);
    assert!(
        told.iter().any(|it| it.starts_with("thread 1 passes")),
        "{told:#?}"
    );
}

#[test]
fn a_copy_of_what_was_computed_from_unwritten_memory_says_so() {
    let (keep, end) = ("st.shared.u32 [s], %v;", "cp.async.bulk.wait_group 0;");
    let steps = [&read("t"), keep, PROXY_FENCE, &bulk_store("s", 16), end];
    let report = Program::new(1).all(&steps).breaks(&[Unwritten]);
    assert!(report.findings[0].message.contains("computed from"));
}

#[test]
fn an_early_arrival_tells_what_let_its_thread_through() {
    let program = Program::new(33).thread(0, &[&init("c", 1)]).with_barrier(1);
    let program = program.thread(
        0,
        &[
            &at(5, &arrive("b")),
            &at(6, &wait("c", 0)),
            &at(7, &arrive("b")),
        ],
    );
    let report = program.thread(32, &[&at(9, &arrive("c"))]).check();
    let told = trace(&report.findings[0]);
    assert!(
        told.iter().any(|it| it.starts_with("thread 32 arrives")),
        "{told:#?}"
    );
}

#[test]
fn two_wrappers_on_one_line_stand_at_that_line() {
    let call = |line, name, step: &str| {
        format!(".loc 1 10 1\n.loc 1 {line} 1, function_name {name}, inlined_at 1 10 1\n{step}")
    };
    let program = Program::new(1).with_barrier(2);
    assert_eq!(
        lines(&program.all(&[&call(1, "f", &arrive("b")), &call(2, "g", &wait("b", 0))])),
        [10]
    );
}

#[test]
fn a_lane_that_passes_with_its_warp_is_not_said_to_see_a_phase_end() {
    let seen = until("ld.acquire.cta.shared.u32 %v, [s]; setp.eq.u32 %p, %v, %y;");
    let after = |count: u32| format!("mov.u32 %y, {count}; {seen}");
    let tell = |count: u32| format!("st.release.cta.shared.u32 [s], {count};");
    let program = (Program::new(33).zeroed().with_barrier(1))
        .thread(32, &[&arrive("b"), &after(1), &arrive("b"), &tell(2)])
        .thread(1, &[&after(2)])
        .threads(0..2, &[&wait("b", 0)])
        .thread(0, &[&tell(1)]);
    let report = with_timelines(&program);
    assert_eq!(rules(&report), [LappedLane]);
    let told = Vec::from_iter(report.timeline.iter().map(sentence));
    let late = "thread 1 comes a phase too late, and passes only with the warp";
    assert!(told.iter().any(|it| it == late), "{told:#?}");
}
