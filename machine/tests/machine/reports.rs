//! What a finding says, and that its schedule repeats it.

use txbarrier_machine::Rule::*;
use txbarrier_machine::{Agent, Exploration, Module, Options, check};

use crate::program::*;

fn options(exploration: Exploration) -> Options {
    let mut options = Options::default();
    options.exploration = exploration;
    options
}

fn wrong_parity() -> Program {
    let tile = [
        arrive_expecting("b", 16),
        bulk_load("s", "g", 16, "b"),
        wait("b", 0),
        read("s"),
        PROXY_FENCE.to_owned(),
    ]
    .join("\n");
    Program::new(1).with_barrier(1).all(&[&tile, &tile])
}

#[test]
fn a_schedule_repeats_its_finding() {
    let program = wrong_parity();
    for exploration in [
        Exploration::Auto,
        Exploration::Unreduced,
        Exploration::Sample {
            seed: 3,
            schedules: 8,
        },
    ] {
        let report = program.check_with(&options(exploration));
        assert_eq!(rules(&report), [CopyInFlight, MissingArrivals]);
        for finding in report.findings {
            let word = finding.schedule.to_string();
            let replayed = program.check_with(&options(Exploration::Replay(word.parse().unwrap())));
            let again = replayed
                .findings
                .iter()
                .find(|it| it.message == finding.message)
                .expect(&word);
            assert_eq!(
                (&again.sites, &again.trace),
                (&finding.sites, &finding.trace)
            );
            let last = finding.trace.last().expect(&word);
            assert_eq!(last.fault, Some(finding.rule));
            assert!(!replayed.exhaustive);
        }
    }
}

#[test]
fn a_schedule_of_another_program_is_refused() {
    let ticket = "atom.shared.add.u32 %v, [s], 1; setp.ne.u32 %p, %v, %t; @%p trap;";
    let mut other = Program::new(2).zeroed().all(&[ticket]).breaks(&[Trap]);
    let program = Program::new(1);
    let replay = options(Exploration::Replay(other.findings.remove(0).schedule));
    let error = check(
        &Module::parse(&program.ptx()).unwrap(),
        &program.launch,
        &replay,
    )
    .unwrap_err();
    assert!(error.to_string().contains("does not fit"));
}

#[test]
fn a_deadlock_says_who_waits_where_and_what_is_missing() {
    let program = Program::new(64)
        .with_barrier(3)
        .thread(
            0,
            &[&arrive_expecting("b", 48), &bulk_load("s", "g", 16, "b")],
        )
        .threads(1..40, &[&wait("b", 0)]);
    let finding = program.breaks(&[MissingArrivals]).findings.remove(0);
    assert_eq!(
        finding.message,
        "threads 1-39 of block 0 wait for ever on phase 0 of `b`, which lacks 2 arrivals and 32 bytes"
    );
    assert_eq!(
        finding.notes,
        [
            "phase 0 of `b` has had 1 of its 3 arrivals; 48 bytes were announced, and 16 landed",
            "threads 0, 40-63 of block 0 have exited"
        ]
    );
    let line = finding.sites[0].place.ptx_line as usize;
    assert!(
        program
            .ptx()
            .lines()
            .nth(line - 1)
            .unwrap()
            .contains("try_wait")
    );
}

#[test]
fn a_contested_race_hides_no_hang_and_can_be_allowed() {
    let program = Program::new(1).with_barrier(1).all(&[
        &read("s"),
        &arrive_expecting("b", 32),
        &bulk_load("s", "g", 16, "b"),
        &wait("b", 0),
    ]);
    program.breaks(&[ReadThenBulk, MissingBytes]);
    let mut options = Options::default();
    options.allow = vec![ReadThenBulk];
    assert_eq!(rules(&program.check_with(&options)), [MissingBytes]);
}

#[test]
fn allowing_a_fault_that_stops_a_thread_gives_no_verdict() {
    let mut options = Options::default();
    options.allow = vec![Uninitialized];
    let report = Program::new(1).all(&[&arrive("b")]).check_with(&options);
    assert!(report.findings.is_empty() && report.obstacle.is_some());
}

#[test]
fn a_timeline_has_a_lane_for_a_copy_and_the_barriers_counts() {
    let mut options = Options::default();
    options.timeline = true;
    let program = Program::new(1).with_barrier(1).all(&[
        &arrive_expecting("b", 16),
        &bulk_load("s", "g", 16, "b"),
        &wait("b", 0),
    ]);
    let timeline = program.check_with(&options).timeline;
    let counts = |action: &str| {
        let event = timeline.iter().find(|it| it.action == action).unwrap();
        let barrier = event.barrier.as_ref().unwrap();
        (
            event.agent,
            barrier.phase,
            barrier.pending,
            barrier.tx_count,
        )
    };
    assert_eq!(
        counts("expects 16 bytes and arrives"),
        (
            Agent::Thread {
                block: 0,
                thread: 0
            },
            0,
            0,
            16
        )
    );
    assert_eq!(
        counts("completes 16 bytes, which ends phase 0"),
        (Agent::Copy(0), 1, 1, 0)
    );
}

#[test]
fn too_many_schedules_are_reported_as_a_sample() {
    let report = Program::new(64)
        .zeroed()
        .all(&["atom.shared.add.u32 %v, [s], 1; setp.gt.u32 %p, %v, 63; @%p trap;"])
        .breaks(&[]);
    assert!(!report.exhaustive && report.schedules > 1);
}

#[test]
fn an_allowed_reinitialisation_starts_the_barrier_afresh() {
    let program = Program::new(1).all(&[&init("b", 2), &init("b", 1), &arrive("b"), &wait("b", 0)]);
    program.breaks(&[Reinitialized]);
    let mut options = Options::default();
    options.allow = vec![Reinitialized];
    let report = program.check_with(&options);
    assert_eq!((rules(&report), report.obstacle), (Vec::new(), None));
}

#[test]
fn allowed_findings_are_counted_as_they_would_be_shown() {
    let store = write("s", 1) + &write("s+4", 1);
    let program = Program::new(2)
        .thread(0, &[".loc 1 5 0", &store])
        .thread(1, &[".loc 1 6 0", &read("s"), &read("s+4")]);
    assert_eq!(program.check().findings.len(), 1);
    let mut options = Options::default();
    options.allow = vec![Unordered];
    let assumptions = program.check_with(&options).assumptions;
    assert!(assumptions[0].message.contains("and 1 finding of it"));
}

#[test]
fn a_hang_points_at_the_arrival_whose_condition_never_held() {
    let guarded = "setp.eq.u32 %q, %t, 2; @%q mbarrier.arrive.shared.b64 _, [b];";
    let program = Program::new(2)
        .with_barrier(1)
        .thread(0, &[&wait("b", 0)])
        .thread(1, &[guarded, &write("s", 1)]);
    let report = program.breaks(&[MissingArrivals]);
    assert!(
        report.findings[0].clues[0]
            .label
            .contains("has been false every time")
    );
}

#[test]
fn a_history_has_the_wait_that_left_a_group_out() {
    let wait = "cp.async.bulk.wait_group.read 1;";
    let many_steps = ["bar.warp.sync 1;"; 8].join("\n");
    let program = Program::new(1)
        .zeroed()
        .all(&[&bulk_store("s", 16), &many_steps]);
    let program = program.all(&[wait, &many_steps, &write("s", 1)]);
    let trace = &program.breaks(&[CopyInFlight]).findings[0].trace;
    assert!(
        trace
            .iter()
            .any(|it| it.action.contains("but for the last 1"))
    );
}

#[test]
fn a_history_has_the_proxy_fence_that_only_another_thread_makes() {
    let store = [&*bulk_store("s", 16), "cp.async.bulk.wait_group 0;"];
    let program = Program::new(3)
        .zeroed()
        .thread(1, &[&write("s", 1)])
        .thread(2, &[PROXY_FENCE]);
    let report = program
        .all(&[SYNC])
        .thread(0, &store)
        .breaks(&[MissingProxyFence]);
    let is_third = |it: &Agent| matches!(it, Agent::Thread { thread: 2, .. });
    assert!(
        (report.findings[0].trace.iter())
            .any(|it| is_third(&it.agent) && it.action.contains("proxy"))
    );
}

#[test]
fn a_copy_that_outlives_its_block_is_told_with_the_commit_that_missed_it() {
    let store = "cp.async.bulk.global.shared::cta.bulk_group [g], [s], 16;";
    let steps = [
        store,
        "cp.async.commit_group;",
        "cp.async.bulk.wait_group 0;",
    ];
    let report = Program::new(1).zeroed().all(&steps).breaks(&[ExitedBlock]);
    assert!((report.findings[0].trace.iter()).any(|it| it.action.contains("commit")));
    let report = Program::new(1)
        .zeroed()
        .all(&[steps[0], steps[2]])
        .breaks(&[ExitedBlock]);
    assert!(
        report.findings[0].clues[0]
            .label
            .contains("has not committed")
    );
}
