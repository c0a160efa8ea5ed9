//! Loops that wait: endless, bounded and timed.

use txbarrier_machine::Rule::*;

use crate::program::*;

const POLL: &str = "ld.acquire.gpu.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0;";
const TEST: &str = "mbarrier.test_wait.parity.shared.b64 %p, [b], 0; selp.u32 %v, 1, 0, %p;";
const SET: &str = "st.release.gpu.global.u32 [flag], 1;";

fn at_most(tries: u32, poll: &str) -> String {
    "mov.u32 %i, 0;".to_owned()
        + &until(&format!(
            "{poll} add.u32 %i, %i, 1; setp.ge.or.u32 %p, %i, {tries}, %p;"
        ))
}

fn within(nanoseconds: u64, poll: &str) -> String {
    let is_late = format!(
        "mov.u64 %w, %globaltimer; sub.u64 %w, %w, %z; setp.ge.or.u64 %p, %w, {nanoseconds}, %p;"
    );
    "mov.u64 %z, %globaltimer;".to_owned() + &until(&format!("{poll} {is_late}"))
}

/// Each kind of poll, with what satisfies it.
fn polls() -> [(&'static str, String); 2] {
    [(POLL, SET.to_owned()), (TEST, arrive("b"))]
}

#[test]
fn backoff_does_not_hide_a_deadlock() {
    let backoff = "add.u32 %i, %i, 1; min.u32 %i, %i, 20; shl.b32 %x, 1, %i; nanosleep.u32 %x; mov.u64 %w, %clock64;";
    for ((poll, satisfy), rule) in polls().into_iter().zip([EndlessPoll, MissingArrivals]) {
        let program = Program::new(2)
            .with_barrier(1)
            .thread(0, &[&until(&format!("{poll} {backoff}"))]);
        program.breaks(&[rule]);
        program.thread(1, &[&satisfy]).is_correct();
    }
}

#[test]
fn a_loop_that_counts_its_tries_for_ever_is_a_deadlock() {
    Program::new(64)
        .all(&[&until(&format!("{POLL} add.u64 %w, %w, 1;"))])
        .breaks(&[EndlessPoll]);
}

#[test]
fn a_wait_that_gives_up_is_no_deadlock() {
    for (poll, _) in polls() {
        for wait in [
            at_most(3, poll),
            at_most(40, poll),
            at_most(100_000, poll),
            within(0, poll),
            within(1_000_000, poll),
            within(10_000_000_000, poll),
        ] {
            Program::new(2)
                .with_barrier(1)
                .all(&[&wait, &assert_value(0)])
                .is_correct();
        }
    }
}

#[test]
fn a_short_wait_can_time_out_and_a_watchdog_cannot() {
    for (poll, satisfy) in polls() {
        let program = |wait: String| {
            Program::new(2)
                .with_barrier(1)
                .thread(0, &[&satisfy])
                .thread(1, &[&wait, &assert_value(1)])
        };
        program(at_most(2, poll)).breaks(&[Trap]);
        program(at_most(40, poll)).breaks(&[Trap]);
        program(within(1_000_000, poll)).breaks(&[Trap]);
        program(at_most(100_000, poll)).is_correct();
        program(within(1_000_000_000, poll)).is_correct();
    }
}

#[test]
fn work_that_looks_at_a_stop_flag_can_end_before_the_flag_is_set() {
    let spin =
        "{ mov.u32 %y, 0; WORK: add.u32 %y, %y, 1; setp.lt.u32 %q, %y, 5000; @%q bra WORK; }";
    let scan = "mul.wide.u32 %w, %i, 4; mov.u64 %z, s; add.u64 %w, %w, %z; ld.shared.u32 %y, [%w];";
    for (rounds, work) in [(16, spin), (200, scan)] {
        Program::new(2)
            .all(&[&at_most(rounds, &format!("{POLL} {work}"))])
            .all(&[
                "add.u32 %x, %t, 7; setp.eq.u32 %p, %v, 0; @%p st.global.u32 [g], %x;",
                SET,
            ])
            .breaks(&[Unordered]);
    }
}

#[test]
fn every_place_that_a_waiting_loop_reads_can_race() {
    for (guard, index) in [
        ("setp.eq.u32 %q, 0, 0;", "and.b32 %x, %i, 31;"),
        (
            "setp.eq.u32 %q, 0, 0;",
            "shr.u32 %x, %i, 4; and.b32 %x, %x, 31;",
        ),
        (
            "and.b32 %x, %i, 15; setp.eq.u32 %q, %x, 15;",
            "mov.u32 %x, 20;",
        ),
    ] {
        let address = "mul.wide.u32 %w, %x, 4; mov.u64 %z, g; add.u64 %w, %w, %z;";
        let round =
            format!("{guard} {index} {address} @%q ld.global.u32 %y, [%w]; add.u32 %i, %i, 1;");
        let program = |offset| {
            Program::new(2)
                .thread(
                    0,
                    &[
                        &until(&format!("{round} {POLL}")),
                        "st.global.u32 [%out], %y;",
                    ],
                )
                .thread(1, &[&format!("st.global.u32 [g+{offset}], 9;"), SET])
        };
        program(80).breaks(&[Unordered]);
        program(160).is_correct();
    }
}

#[test]
fn whether_a_wait_had_to_try_again_is_explored() {
    for (poll, satisfy) in polls() {
        let counting = until(&format!("{poll} add.u32 %i, %i, 1;"));
        Program::new(2)
            .with_barrier(1)
            .thread(0, &[&satisfy])
            .thread(1, &[&counting, "mov.u32 %v, %i;", &assert_value(1)])
            .breaks(&[Trap]);
    }
}

#[test]
fn a_spin_lock_excludes() {
    for take in [
        "atom.acquire.cta.shared.exch.b32 %v, [t], 1;",
        "atom.acquire.cta.shared.cas.b32 %v, [t], 0, 1;",
    ] {
        let lock = until(&format!("{take} setp.eq.u32 %p, %v, 0;"));
        let critical = Program::new(3).zeroed().all(&[
            &lock,
            &read("s"),
            "add.u32 %v, %v, 1; st.shared.u32 [s], %v;",
        ]);
        critical.breaks(&[EndlessPoll]);
        critical
            .all(&[
                "st.release.cta.shared.u32 [t], 0;",
                SYNC,
                &read_expecting("s", 3),
            ])
            .is_correct();
    }
}

#[test]
fn a_loop_on_two_words_wakes_for_either() {
    let either = until(&format!(
        "{POLL} ld.acquire.cta.shared.u32 %x, [t]; setp.ne.or.u32 %p, %x, 0, %p;"
    ));
    let program = Program::new(2).zeroed().thread(0, &[&either]);
    program.breaks(&[EndlessPoll]);
    for set in [SET, "st.release.cta.shared.u32 [t], 1;"] {
        program.clone().thread(1, &[set]).is_correct();
    }
}

#[test]
fn lanes_that_poll_together_end_in_a_verdict() {
    let program = Program::new(3).threads(
        0..2,
        &[&until(&format!("{POLL} vote.sync.all.pred %p, %p, 3;"))],
    );
    program.breaks(&[EndlessPoll]);
    program.thread(2, &[SET]).is_correct();
}

#[test]
fn polling_the_stack_is_a_deadlock_unless_the_loop_gives_up() {
    let poll =
        "cvta.local.u64 %token, word; ld.acquire.cta.u32 %v, [%token]; setp.ne.u32 %p, %v, 0;";
    let program =
        |wait: String| Program::new(2).all(&[".local .u32 word; st.local.u32 [word], 0;", &wait]);
    program(until(poll)).breaks(&[EndlessPoll]);
    program(until(&format!("{poll} mov.u64 %w, %globaltimer;"))).breaks(&[EndlessPoll]);
    program(at_most(100_000, poll)).is_correct();
    program(within(10_000_000_000, poll)).is_correct();
}

#[test]
fn spinning_on_an_ordinary_load_is_a_race() {
    Program::new(2)
        .thread(0, &[&until(&(read("s") + "setp.ne.u32 %p, %v, 0;"))])
        .thread(1, &[&write("s", 1)])
        .breaks(&[Unordered]);
}

#[test]
fn a_waiter_that_the_next_phase_does_not_need_is_lapped() {
    // Thread 1 drops out in phase 0, and yet waits for it.
    let program = |threads, wait: &str| {
        Program::new(threads)
            .with_barrier(threads)
            .thread(
                1,
                &["mbarrier.arrive_drop.shared.b64 %token, [b];", wait, "ret;"],
            )
            .all(&[&repeat(2, &[&arrive("b"), &wait_token("b")])])
    };
    for threads in [2, 256] {
        program(threads, "").is_correct();
        program(threads, &wait_token("b")).breaks(&[LappedWaiter]);
        let report = program(threads, &wait("b", 0)).breaks(&[MissingArrivals]);
        assert!(
            report.findings[0]
                .notes
                .iter()
                .any(|it| it.contains("lapped"))
        );
    }
}

#[test]
fn a_bounded_wait_can_give_up_before_a_second_wait_for_the_same() {
    for (poll, satisfy) in polls() {
        for tries in [3, 40] {
            let waits = [&at_most(tries, poll), "mov.u32 %y, %v;", &until(poll)];
            Program::new(2)
                .with_barrier(1)
                .thread(0, &waits)
                .thread(0, &["mov.u32 %v, %y;", &assert_value(1)])
                .thread(1, &[&satisfy])
                .breaks(&[Trap]);
        }
    }
}

#[test]
fn a_first_try_that_acquires_does_not_speak_for_the_loop_after_it() {
    let relaxed = until("mbarrier.test_wait.parity.relaxed.cta.shared.b64 %p, [b], 0;");
    Program::new(2)
        .with_barrier(1)
        .thread(0, &[TEST, "@%p bra OVER;", &relaxed, "OVER:", &read("s")])
        .thread(1, &[&write("s", 1), &arrive("b")])
        .breaks(&[Unordered]);
}

#[test]
fn lanes_that_poll_by_vote_are_not_stuck_at_the_vote() {
    let vote = until(&format!("{POLL} vote.sync.all.pred %p, %p, 3;"));
    let program = Program::new(3).threads(0..2, &[&vote]);
    program.breaks(&[EndlessPoll]);
    program.all(&[SYNC]).breaks(&[EndlessPoll, NamedDeadlock]);
}

#[test]
fn every_endless_loop_that_a_schedule_can_end_in_is_judged() {
    let vote = until(&format!(
        "{POLL} not.pred %p, %p; vote.sync.all.pred %p, %p, 3;"
    ));
    for exits in ["@%p exit;", "@!%p exit;"] {
        Program::new(3)
            .thread(0, &[SET])
            .threads(0..2, &[&vote])
            .thread(2, &[POLL, exits, SYNC])
            .breaks(&[EndlessPoll, NamedDeadlock]);
    }
}

#[test]
fn a_poll_that_never_succeeds_can_still_race() {
    let first = "atom.relaxed.gpu.global.or.b64 %z, [flag], 0; setp.eq.u64 %p, %z, 9; @%p trap;";
    let wait = until("ld.relaxed.gpu.global.u64 %w, [flag]; setp.eq.u64 %p, %w, 9;");
    Program::new(2)
        .thread(0, &[first, &wait])
        .thread(1, &["red.relaxed.gpu.global.add.u32 [flag], 1;"])
        .breaks(&[MixedSizes, EndlessPoll]);
}

/// Polls `flag`, once before the loop too as compilers do, and runs `expire` after `%y` tries.
fn peeled_watchdog(expire: &str) -> String {
    let poll = "ld.acquire.gpu.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0;";
    let count = format!("add.u32 %i, %i, 1; setp.gt.u32 %q, %i, %y; {expire}");
    format!("{poll} @%p bra OVER; {} OVER:", until(&(count + poll)))
}

#[test]
fn a_watchdog_in_every_thread_traps() {
    (Program::new(128).all(&["mov.u32 %y, 1000000;", &peeled_watchdog("@%q trap;")]))
        .breaks(&[Trap]);
}

#[test]
fn the_least_patient_thread_of_a_loop_gives_up_first() {
    let patience = "setp.eq.u32 %p, %t, 0; selp.u32 %y, 100000, 100, %p;";
    let expire =
        "setp.eq.and.u32 %p, %t, 0, %q; @%p trap; @%q st.relaxed.gpu.global.u32 [flag], 1;";
    (Program::new(2).all(&[patience, &peeled_watchdog(expire)])).is_correct();
}

#[test]
fn a_proof_names_the_clock_that_a_kernel_reads() {
    let report = Program::new(1).all(&["mov.u64 %w, %clock64;"]).is_correct();
    let kinds: Vec<_> = report.assumptions.iter().map(|it| it.kind).collect();
    assert!(kinds.contains(&txbarrier_machine::RemarkKind::Clock));
}
