//! Strong reads that miss a write. Each program traps on the outcome that it is about.

use txbarrier_machine::Rule::*;
use txbarrier_machine::{EventKind, Exploration, Options, RemarkKind, Report};

use crate::program::*;

pub const SECOND_TRAPS: &str =
    "atom.relaxed.gpu.global.add.u32 %x, [g+64], 1; setp.eq.u32 %p, %x, 1; @%p trap;";

pub fn store(order: &str, address: &str, value: u32) -> String {
    format!("st.{order}.gpu.global.u32 [{address}], {value};")
}

pub fn load(order: &str, address: &str) -> String {
    format!("ld.{order}.gpu.global.u32 %v, [{address}];")
}

pub fn await_flag(order: &str) -> String {
    until(&(load(order, "flag") + "setp.ne.u32 %p, %v, 0;"))
}

/// Block 0 writes 9 over the 1 in `g` and raises a flag. Block 1 waits for that, and expects the 9.
fn message(publish: &str, receive: &str) -> Program {
    Program::new(1)
        .blocks(2)
        .thread(0, &[&store("relaxed", "g", 9), publish])
        .thread(1, &[receive, &load("relaxed", "g"), &assert_value(9)])
}

fn relaxed_message() -> Program {
    message(&store("relaxed", "flag", 1), &await_flag("relaxed"))
}

/// Two threads each take a step and then look for the other's, which leaves 1 in `%v` if it is seen.
pub fn buffering(program: Program, sides: [[&str; 3]; 2]) -> Program {
    let tally = format!("{{ setp.ne.u32 %p, %v, 0; @%p bra SEEN; {SECOND_TRAPS} SEEN: }}");
    (program.thread(0, &sides[0]).thread(1, &sides[1])).all(&[&tally])
}

fn assumes(report: &Report, kind: RemarkKind) -> bool {
    report.assumptions.iter().any(|it| it.kind == kind)
}

#[test]
fn a_message_needs_both_a_release_and_an_acquire() {
    for (release, acquire) in [
        ("relaxed", "relaxed"),
        ("release", "relaxed"),
        ("relaxed", "acquire"),
    ] {
        message(&store(release, "flag", 1), &await_flag(acquire)).breaks(&[Trap]);
    }
    message(&store("release", "flag", 1), &await_flag("acquire")).is_correct();
}

#[test]
fn a_fence_must_reach_the_other_thread() {
    let fenced = |first, second| {
        message(
            &format!("fence.acq_rel.{first}; {}", store("relaxed", "flag", 1)),
            &format!("{} fence.acq_rel.{second};", await_flag("relaxed")),
        )
    };
    fenced("gpu", "gpu").is_correct();
    fenced("cta", "gpu").breaks(&[Trap]);
    fenced("gpu", "cta").breaks(&[Trap]);
}

#[test]
fn only_a_wide_enough_fence_sc_forbids_store_buffering() {
    let program = |fence| {
        let [x, y] = ["g+32", "g+48"];
        let stores = [x, y].map(|it| store("release", it, 1));
        let loads = [y, x].map(|it| load("acquire", it));
        let sides = [0, 1].map(|it| [&stores[it][..], fence, &loads[it]]);
        buffering(Program::new(1).blocks(2), sides)
    };
    for fence in ["", "fence.acq_rel.gpu;", "fence.sc.cta;"] {
        program(fence).breaks(&[Trap]);
    }
    program("fence.sc.gpu;").is_correct();
}

#[test]
fn reads_of_one_word_never_go_back() {
    let read = load("relaxed", "g");
    Program::new(2)
        .thread(0, &[&store("relaxed", "g", 2), &store("relaxed", "g", 3)])
        .thread(0, &[&store("relaxed", "flag", 1)])
        .thread(
            1,
            &[&await_flag("relaxed"), &read, "mov.u32 %y, %v;", &read],
        )
        .thread(1, &["setp.lt.u32 %p, %v, %y; @%p trap;"])
        .is_correct();
}

#[test]
fn a_poll_sees_the_newest_write_in_the_end() {
    for step in ["", "add.u32 %i, %i, 1;", "nanosleep.u32 100;"] {
        let poll = format!("{} {step} setp.eq.u32 %p, %v, 9;", load("relaxed", "g"));
        let receive = await_flag("relaxed") + &until(&poll);
        message(&store("relaxed", "flag", 1), &receive).is_correct();
    }
}

#[test]
fn a_first_try_that_is_stale_can_leave_a_trace() {
    let first = load("relaxed", "g") + "setp.eq.u32 %p, %v, 9; mov.u32 %y, 0; @%p bra DONE;";
    let wait = until(&(load("relaxed", "g") + "setp.eq.u32 %p, %v, 9;"));
    let program = |mark| {
        let receive = format!(
            "{} {first} {mark} {wait} DONE: setp.ne.u32 %p, %y, 0; @%p trap;",
            await_flag("relaxed")
        );
        message(&store("relaxed", "flag", 1), &receive)
    };
    program("").is_correct();
    program("mov.u32 %y, 1;").breaks(&[Trap]);
}

#[test]
fn a_later_write_can_lose_to_one_that_nothing_orders_first() {
    let program = |release, acquire| {
        Program::new(2)
            .thread(0, &[&store("relaxed", "g", 8), &store(release, "flag", 1)])
            .thread(1, &[&await_flag(acquire), &store("relaxed", "g", 9)])
            .all(&[SYNC, &load("relaxed", "g"), &assert_value(9)])
    };
    program("relaxed", "relaxed").breaks(&[Trap]);
    program("release", "acquire").is_correct();
}

#[test]
fn a_loop_of_updates_sees_a_store_in_the_end() {
    for update in [
        "add.u32 %v, [g], 0",
        "exch.b32 %v, [g], 1",
        "xor.b32 %v, [g], 2",
    ] {
        let poll = format!("atom.relaxed.gpu.global.{update}; setp.ge.u32 %p, %v, 9;");
        Program::new(2)
            .thread(
                0,
                &[&store("relaxed", "g", 9), &store("relaxed", "flag", 1)],
            )
            .thread(1, &[&await_flag("relaxed"), &until(&poll)])
            .is_correct();
    }
}

#[test]
fn a_test_can_miss_the_end_of_a_phase_that_nothing_orders_first() {
    let test =
        |it| format!("mbarrier.test_wait.parity.shared.b64 %p, [{it}], 0; selp.u32 %v, 1, 0, %p;");
    let barriers = || Program::new(2).thread(0, &[&init("c", 1)]).with_barrier(1);
    let told = |release, acquire| {
        barriers()
            .thread(0, &[&arrive("b"), &store(release, "flag", 1)])
            .thread(1, &[&await_flag(acquire), &test("b"), &assert_value(1)])
    };
    let report = told("relaxed", "relaxed").breaks(&[Trap]);
    assert!((report.findings[0].trace.iter()).any(|it| it.kind == EventKind::Stale));
    told("release", "acquire").is_correct();

    let crossed = |fence| {
        let ([b, c], [on_b, on_c]) = (["b", "c"].map(arrive), ["b", "c"].map(test));
        buffering(barriers(), [[&b, fence, &on_c], [&c, fence, &on_b]])
    };
    crossed("").breaks(&[Trap]);
    crossed("fence.sc.cta;").is_correct();
}

#[test]
fn a_finding_names_the_write_that_was_read_and_the_one_that_was_missed() {
    let report = Program::new(1)
        .blocks(2)
        .thread(0, &[&store("relaxed", "g", 8), &store("relaxed", "g", 9)])
        .thread(0, &[&store("relaxed", "flag", 1)])
        .thread(1, &[&await_flag("relaxed"), &load("relaxed", "g")])
        .thread(1, &["setp.eq.u32 %p, %v, 8; @%p trap;"])
        .breaks(&[Trap]);
    let [read, missed, source] = &report.findings[0].clues[..] else {
        panic!("{:#?}", report.findings[0].clues);
    };
    assert!(read.label.contains("the 8 that") && read.label.contains("not the 9"));
    assert_eq!(missed.place.ptx_line, source.place.ptx_line + 1);
}

#[test]
fn a_timeline_marks_the_write_that_was_missed() {
    let mut options = Options::default();
    options.timeline = true;
    let report = relaxed_message().check_with(&options);
    let steps = &report.findings[0].timeline.as_ref().unwrap().steps;
    let missed = Vec::from_iter(steps.iter().filter(|it| it.is_missed));
    assert!(
        matches!(missed[..], [it] if it.event.action.contains("`g` = 9")),
        "{missed:#?}"
    );
    assert!(steps.iter().any(|it| it.event.kind == EventKind::Stale));
}

#[test]
fn a_fault_that_needs_no_stale_value_is_told_without_one() {
    let report = relaxed_message().thread(1, &["trap;"]).breaks(&[Trap]);
    let is_stale =
        |it: &txbarrier_machine::Finding| it.trace.iter().any(|it| it.kind == EventKind::Stale);
    assert_eq!(
        Vec::from_iter(report.findings.iter().map(is_stale)),
        [false, true]
    );
}

#[test]
fn a_schedule_with_a_stale_value_replays() {
    let program = relaxed_message();
    let found = program.breaks(&[Trap]).findings.remove(0);
    let mut options = Options::default();
    options.exploration = Exploration::Replay(found.schedule.to_string().parse().unwrap());
    let replayed = program.check_with(&options);
    assert_eq!((replayed.schedules, rules(&replayed)), (1, vec![Trap]));
}

#[test]
fn a_launch_that_is_only_sampled_meets_stale_values_too() {
    let ticket = "atom.relaxed.gpu.global.add.u32 %x, [g+64], 1;";
    let keep = "mul.wide.u32 %w, %t, 4; add.u64 %w, %w, %out; st.global.u32 [%w], %x;";
    let program = relaxed_message().all(&[ticket, keep]).blocks(16);
    assert!(!program.breaks(&[Trap]).exhaustive);
}

#[test]
fn a_proof_names_load_buffering_only_where_it_could_matter() {
    let is_assumed = |release, acquire| {
        let program = Program::new(2)
            .thread(0, &[&store(release, "flag", 1)])
            .thread(1, &[&await_flag(acquire)]);
        assumes(&program.is_correct(), RemarkKind::LoadBuffering)
    };
    assert!(is_assumed("release", "relaxed") && is_assumed("relaxed", "acquire"));
    assert!(!is_assumed("release", "acquire"));
}

#[test]
fn loops_that_write_the_same_for_ever_are_searched_whole() {
    let raise = |own, other| {
        until(&(store("relaxed", own, 1) + &load("relaxed", other) + "setp.eq.u32 %p, %v, 7;"))
    };
    let fenced =
        "atom.release.gpu.global.add.u32 %v, [flag], 0; setp.ne.u32 %p, %v, 0; fence.acq_rel.gpu;";
    for [first, second] in [
        [raise("g", "flag"), raise("flag", "g")],
        [load("relaxed", "flag"), until(fenced)],
    ] {
        let report = Program::new(1)
            .blocks(2)
            .thread(0, &[&first])
            .thread(1, &[&second])
            .breaks(&[EndlessPoll]);
        assert!(report.exhaustive);
    }
}

#[test]
fn each_scalar_of_a_vector_can_be_stale_but_no_vector_is_torn() {
    let read = |write: &str, traps_on: &str| {
        Program::new(2)
            .thread(0, &[write, &store("relaxed", "flag", 1)])
            .thread(
                1,
                &[
                    &await_flag("relaxed"),
                    "ld.volatile.global.v2.u32 {%v, %y}, [g];",
                ],
            )
            .thread(
                1,
                &[&format!(
                    "mad.lo.u32 %v, %v, 10, %y; setp.eq.u32 %p, %v, {traps_on}; @%p trap;"
                )],
            )
    };
    let (first, second) = (store("relaxed", "g", 8), store("relaxed", "g+4", 9));
    let (both, vector) = (
        first.clone() + &second,
        "st.volatile.global.v2.u32 [g], {8, 9};",
    );
    for (write, seen) in [
        (&first[..], "12"),
        (&second, "12"),
        (&both, "82"),
        (&both, "19"),
        (vector, "12"),
    ] {
        read(write, seen).breaks(&[Trap]);
    }
    read(vector, "82").is_correct();
    read(vector, "19").is_correct();
}

#[test]
fn a_sample_finds_the_narrow_fence_of_a_large_reduction() {
    let program = |scope| {
        let ticket = format!("fence.sc.{scope}; atom.global.add.u32 %v, [flag], 1;");
        let leader = format!("mov.u32 %x, %tid.x; setp.ne.u32 %p, %x, 0; @%p exit; {ticket}");
        Program::new(64)
            .blocks(8)
            .all(&["red.global.add.u32 [g+64], 1;", SYNC, &leader])
            .all(&[
                "setp.ne.u32 %p, %v, 7; @%p exit; fence.sc.gpu;",
                &load("relaxed", "g+64"),
                &assert_value(512),
            ])
    };
    program("cta").breaks(&[Trap]);
    program("gpu").breaks(&[]);
}

#[test]
fn a_proof_says_if_it_rests_on_the_order_in_which_fences_ran() {
    let assumes_it = |reader| {
        let report = Program::new(2)
            .blocks(2)
            .thread(
                2,
                &[
                    &store("relaxed", "g", 9),
                    "fence.sc.gpu;",
                    &store("relaxed", "flag", 1),
                ],
            )
            .thread(0, &[&await_flag("relaxed")])
            .threads(0..2, &["shfl.sync.idx.b32 %v, %v, 0, 31, 3;"])
            .thread(
                reader,
                &["fence.sc.gpu;", &load("relaxed", "g"), &assert_value(9)],
            )
            .is_correct();
        assumes(&report, RemarkKind::FenceOrder)
    };
    assert!(assumes_it(1) && !assumes_it(0));
}

#[test]
fn a_read_can_miss_the_write_of_a_lane_whose_exit_it_has_waited_for() {
    let look = "ld.relaxed.cta.global.u32 %v, [flag]; setp.eq.u32 %p, %v, 0; @%p trap;";
    for meeting in ["barrier.sync 2, 32;", "bar.warp.sync 3;"] {
        Program::new(2)
            .thread(0, &["st.release.cta.global.u32 [flag], 1;"])
            .thread(1, &[meeting, look])
            .breaks(&[Trap]);
    }
}

#[test]
fn a_read_can_miss_a_write_that_commutes_with_the_step_before_it() {
    // The trap needs the reader to miss the store to `g`, and that store to come before its own.
    let seen = |word| load("relaxed", word) + "setp.eq.u32 %p, %v, 9; @%p ret;";
    for [reader, writer] in [[0, 1], [1, 0]] {
        let fenced = |fence| {
            Program::new(1)
                .blocks(2)
                .thread(reader, &[&store("relaxed", "g+4", 9), fence, &seen("g")])
                .thread(
                    writer,
                    &[&store("relaxed", "g", 9), "fence.sc.gpu;", &seen("g+4")],
                )
                .all(&[SECOND_TRAPS])
        };
        fenced("").breaks(&[Trap]);
        fenced("fence.sc.gpu;").is_correct();
    }
}

#[test]
fn a_stale_part_of_a_word_synchronises_as_it_did_when_it_was_new() {
    let publish = "st.global.u32 [g], 9; red.release.gpu.global.max.u32 [flag], 2;
                   st.release.gpu.global.u16 [flag], 1;";
    let receive = until("ld.acquire.gpu.global.u16 %v, [flag]; setp.ne.u32 %p, %v, 0;");
    Program::new(1)
        .blocks(2)
        .thread(0, &[publish])
        .thread(
            1,
            &[
                "ld.acquire.gpu.global.u16 %v, [flag];",
                &receive,
                "ld.global.u32 %v, [g];",
            ],
        )
        .breaks(&[Subword]);
}

#[test]
fn a_thread_that_has_missed_a_write_is_told_from_one_that_has_read_it() {
    // Both kinds of schedule come to the reader's store with the same registers and the same past.
    let flagged = |release, acquire| {
        let writer = [
            &store("relaxed", "g", 9)[..],
            &store(release, "flag", 1),
            &load("relaxed", "g+4"),
        ];
        Program::new(1).blocks(2).thread(0, &writer).thread(
            1,
            &[
                &load("relaxed", "g"),
                &await_flag(acquire),
                &store("relaxed", "g+4", 0),
                &load("relaxed", "g"),
                &assert_value(9),
            ],
        )
    };
    flagged("relaxed", "relaxed").breaks(&[Trap]);
    flagged("release", "acquire").is_correct();
}

#[test]
fn a_vector_can_miss_a_write_that_is_made_while_its_thread_stands_at_it() {
    let reader = "ld.relaxed.gpu.global.v2.u32 {%x, %y}, [g];
                  setp.eq.u32 %p, %y, 9; setp.ne.and.u32 %p, %x, 9, %p; @%p trap;";
    let writer = [&store("relaxed", "g", 9)[..], &store("relaxed", "g+4", 9)];
    let program = Program::new(1).blocks(2).thread(0, &[reader]);
    program.thread(1, &writer).breaks(&[Trap]);
}

#[test]
fn a_store_can_come_before_one_scalar_of_a_vector_and_after_another() {
    let vector = "st.relaxed.gpu.global.v2.u32 [g], {9, 9};";
    let exchange = "atom.relaxed.gpu.global.exch.b32 %v, [g+4], 0;";
    let first = "atom.relaxed.gpu.global.add.u32 %v, [g], 1; setp.ne.u32 %p, %v, 9; @%p ret;";
    let program = Program::new(1).blocks(2).thread(1, &[vector]);
    program
        .thread(0, &[first, exchange, &assert_value(9)])
        .breaks(&[Trap]);
}
