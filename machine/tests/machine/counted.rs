//! Waits that behave differently as their tries go by.

use txbarrier_machine::RemarkKind;
use txbarrier_machine::Rule::*;

use crate::program::*;

const SET: &str = "st.release.gpu.global.u32 [flag], 1;";

/// Polls `flag`, with `each` after every try that fails.
fn wait_doing(each: &str) -> String {
    format!(
        "{{ mov.u32 %i, 0; AGAIN: ld.acquire.gpu.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0; @%p bra OUT;
            {each} bra AGAIN; OUT: }}"
    )
}

fn program(wait: &str, then: &str) -> Program {
    Program::new(2)
        .thread(0, &[wait, then])
        .thread(1, &["st.global.u32 [g], 7;", SET])
}

#[test]
fn a_count_that_is_used_afterwards_is_followed() {
    for count in [
        "add.u32 %i, %i, 1;",
        "add.u32 %i, %i, 1; and.b32 %i, %i, 3;",
        "add.u32 %i, %i, 1; min.u32 %i, %i, 3;",
    ] {
        program(&wait_doing(count), "setp.eq.u32 %p, %i, 3; @%p trap;").breaks(&[Trap]);
    }
}

#[test]
fn so_is_an_access_that_only_a_later_try_makes() {
    for (last, reading) in [(4, 3), (4, 4), (2, 2)] {
        let each = format!(
            "add.u32 %i, %i, 1; min.u32 %i, %i, {last}; setp.eq.u32 %q, %i, {reading}; @%q ld.global.u32 %x, [g];"
        );
        program(&wait_doing(&each), "").breaks(&[Unordered]);
    }
}

#[test]
fn backoff_is_not_followed_but_is_named() {
    let is_named = |each| {
        let report = program(&wait_doing(each), "").is_correct();
        report
            .assumptions
            .iter()
            .any(|it| it.kind == RemarkKind::CountedLoop)
    };
    assert!(is_named(
        "nanosleep.u32 %i; mad.lo.u32 %i, %i, 2, 1; min.u32 %i, %i, 256;"
    ));
    assert!(!is_named("nanosleep.u32 20;"));
}

fn give_up_after(tries: u32, then: &str) -> String {
    wait_doing(&format!(
        "add.u32 %i, %i, 1; setp.lt.u32 %q, %i, {tries}; @%q bra AGAIN; {then} bra OUT;"
    ))
}

#[test]
fn a_long_computation_after_a_timeout_is_no_part_of_the_wait() {
    program(&give_up_after(3, &(repeat(30_000, &[]) + "trap;")), "").breaks(&[Trap]);
}

#[test]
fn the_least_patient_waiter_gives_up_first() {
    for watchdog in 0..2 {
        Program::new(2)
            .thread(watchdog, &[&give_up_after(100_000, "trap;")])
            .thread(1 - watchdog, &[&give_up_after(100, SET)])
            .is_correct();
    }
}

#[test]
fn a_write_can_come_between_any_two_reads_of_a_later_round() {
    let look = |register| format!("ld.acquire.gpu.global.u32 {register}, [flag];");
    let wait = format!(
        "{{ mov.u32 %i, 0; AGAIN: {} {} {} setp.ne.u32 %p, %v, 0; @%p bra OUT; mov.u32 %i, 1; bra AGAIN; OUT: }}",
        look("%x"),
        look("%y"),
        look("%v")
    );
    for zeros in [1, 2] {
        let then = format!(
            "add.u32 %x, %x, %y; mad.lo.u32 %x, %i, 4, %x; setp.eq.u32 %p, %x, {}; @%p trap;",
            6 - zeros
        );
        program(&wait, &then).breaks(&[Trap]);
    }
}

/// Thread 1 writes 1 and then 2 over a zero, and sets `flag`. Thread 0 waits for that, with no order.
fn after_a_relaxed_flag(steps: &str) -> Program {
    let store = |to, value| format!("st.relaxed.gpu.global.u32 [{to}], {value};");
    let wait = until("ld.relaxed.gpu.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0;");
    Program::new(2).thread(0, &[&wait, steps]).thread(
        1,
        &[&store("g+32", 1), &store("g+32", 2), &store("flag", 1)],
    )
}

const LOOK: &str = "ld.relaxed.gpu.global.u32 %v, [g+32]; setp.ne.u32 %p, %v, 0;";

#[test]
fn a_stale_first_try_matters_if_any_later_value_tells() {
    let retry = until(LOOK) + "setp.eq.u32 %p, %v, 1; @%p trap;";
    after_a_relaxed_flag(&format!("{{ {LOOK} @%p bra OVER; {retry} OVER: }}")).breaks(&[Trap]);
}

#[test]
fn a_second_read_can_be_stale_though_a_wait_follows() {
    let twice = format!("{LOOK} {LOOK} mov.u32 %x, %v;");
    let steps = twice + &until(LOOK) + "setp.eq.u32 %p, %x, 0; @%p trap;";
    after_a_relaxed_flag(&steps).breaks(&[Trap]);
}

#[test]
fn a_wait_for_a_phase_can_end_on_any_count_that_saturates_or_wraps() {
    for bound in ["min.u32 %i, %i, 6;", "and.b32 %i, %i, 7;"] {
        let test = "mbarrier.test_wait.parity.shared.b64 %p, [b], 0;";
        let wait = format!(
            "{{ mov.u32 %i, 0; AGAIN: {test} @%p bra OUT; add.u32 %i, %i, 1; {bound} bra AGAIN; OUT: }}"
        );
        for count in 1..=6 {
            let then = format!("setp.eq.u32 %p, %i, {count}; @%p trap;");
            let program = Program::new(2).with_barrier(1).thread(0, &[&arrive("b")]);
            program.thread(1, &[&wait, &then]).breaks(&[Trap]);
        }
    }
}
