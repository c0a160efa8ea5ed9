//! Memory that nothing wrote, and how it is told from padding.

use txbarrier_machine::RemarkKind;
use txbarrier_machine::Rule::*;

use crate::program::*;

fn alone(steps: &str) -> Program {
    Program::new(1).all(&[steps])
}

#[test]
fn it_must_decide_nothing() {
    let unwritten = |then: &str| alone(&(read("s") + then));
    unwritten("").is_correct();
    unwritten("st.shared.u32 [t], %v;").is_correct();
    for decision in [
        "setp.eq.u32 %p, %v, 7; @%p ret;",
        "mov.u32 %x, t; add.u32 %x, %x, %v; ld.shared.u32 %v, [%x];",
        "add.u32 %v, %v, 1; mbarrier.init.shared.b64 [b], %v;",
        "atom.shared.cas.b32 %x, [t], 0, 1;",
        "atom.shared.cas.b32 %x, [t], %v, 1;",
        "atom.global.cas.b32 %x, [g], %v, 1;",
    ] {
        unwritten(decision).breaks(&[Unwritten]);
    }
}

#[test]
fn arithmetic_does_not_hide_it_from_global_memory() {
    let stored = |steps: &str| alone(&format!("{} {steps} st.global.u32 [g], %v;", read("s")));
    for steps in [
        "",
        "mad.lo.u32 %v, %v, 4, 1;",
        "and.b32 %v, %v, 255;",
        "or.b32 %v, %v, 1;",
        "mad.lo.u32 %v, %t, 7, %v;",
        "dp4a.u32.u32 %v, %v, 5, 0;",
    ] {
        stored(steps).breaks(&[Unwritten]);
    }
    for steps in ["and.b32 %v, %v, 0;", "mul.lo.u32 %v, %v, 0;"] {
        stored(steps).is_correct();
    }
}

#[test]
fn padding_follows_a_member_and_is_named() {
    let copy = "ld.shared.v2.u32 {%v, %x}, [s]; st.global.v2.u32 [g], {%v, %x};";
    let bulk = format!(
        "{PROXY_FENCE} {} cp.async.bulk.wait_group 0;",
        bulk_store("s", 16)
    );
    let apart = "ld.shared.v2.u32 {%v, %x}, [s]; st.global.u32 [g], %v; st.global.u32 [g+4], %x;";
    let backwards = "ld.shared.u32 %v, [s]; ld.shared.u32 %x, [s+4]; st.global.u32 [g+4], %x; st.global.u32 [g], %v;";
    for copy in [copy, &bulk, apart, backwards] {
        let report = alone(&(write("s", 1) + copy)).is_correct();
        assert!(
            report
                .assumptions
                .iter()
                .any(|it| it.kind == RemarkKind::Padding)
        );
        alone(&(write("s+4", 1) + copy)).breaks(&[Unwritten]);
    }
}

#[test]
fn a_whole_word_of_padding_follows_a_member_too() {
    let copy = |at| {
        alone(&format!(
            "st.global.u32 [g], 1; ld.shared.u64 %w, [s]; st.global.u64 [g+{at}], %w;"
        ))
    };
    copy(8).is_correct();
    copy(32).breaks(&[Unwritten]);
}

#[test]
fn written_bits_can_settle_a_comparison() {
    let top_byte_is_set = |test: &str| {
        alone(&format!(
            "st.shared.u8 [s+3], 0x81; {} setp.{test}; @%p ret;",
            read("s")
        ))
    };
    for test in [
        "lt.s32 %p, %v, 0",
        "ge.u32 %p, %v, 0x81000000",
        "eq.u32 %p, %v, 7",
    ] {
        top_byte_is_set(test).is_correct();
    }
    for test in [
        "gt.u32 %p, %v, 0x81000000",
        "eq.u32 %p, %v, 0x81000007",
        "lt.s32 %p, %v, 0x81ffffff",
    ] {
        top_byte_is_set(test).breaks(&[Unwritten]);
    }
}

#[test]
fn what_is_computed_is_no_padding() {
    for steps in ["add.f32 %v, %v, 0f3f800000;", "mul.f32 %v, %v, 0f40000000;"] {
        let store = "st.global.u32 [g], 1; st.global.u32 [g+4], %v;";
        alone(&(read("s") + steps + store)).breaks(&[Unwritten]);
    }
}

#[test]
fn neither_a_cas_loop_nor_an_unknown_number_clears_the_mark() {
    let increment = until(
        "add.u32 %x, %v, 1; atom.shared.cas.b32 %y, [s], %v, %x; setp.eq.u32 %p, %y, %v; mov.u32 %v, %y;",
    );
    let unknown = "div.u32 %x, 1, 0; add.f32 %v, %v, %x;";
    for steps in [&increment, unknown] {
        let steps = format!("{} {steps} st.global.u32 [g], %v;", read("s"));
        alone(&(write("s", 1) + &steps)).is_correct();
        alone(&steps).breaks(&[Unwritten]);
    }
}

#[test]
fn a_last_element_that_no_thread_wrote_is_no_padding() {
    let own = "mov.u32 %x, s; mad.lo.u32 %x, %t, 4, %x; ld.shared.u32 %v, [%x];
               mad.wide.u32 %w, %t, 4, %out; st.global.u32 [%w], %v;";
    Program::new(2)
        .thread(0, &[&write("s", 1)])
        .all(&[SYNC, own])
        .breaks(&[Unwritten]);
}

#[test]
fn the_halves_of_a_pair_are_apart() {
    let squared = |at| {
        alone(&format!(
            "st.shared.u16 [{at}], 0; {} mul.f16x2 %v, %v, %v; st.global.u16 [g], %v;",
            read("s")
        ))
    };
    squared("s").is_correct();
    squared("s+2").breaks(&[Unwritten]);
}

#[test]
fn a_byte_is_updated_through_its_word_whatever_the_rest_holds() {
    let increment = "ld.relaxed.cta.shared.u32 %v, [s];".to_owned()
        + &until(
            "add.u32 %x, %v, 1; bfi.b32 %x, %x, %v, 0, 8; atom.shared.cas.b32 %y, [s], %v, %x;
             setp.eq.u32 %p, %y, %v; mov.u32 %v, %y;",
        );
    let program = |first: &str| {
        Program::new(2).thread(0, &[first]).all(&[
            SYNC,
            &increment,
            SYNC,
            "ld.shared.u8 %v, [s];",
            &assert_value(2),
        ])
    };
    program("st.shared.u8 [s], 0;").is_correct();
    program("").breaks(&[Unwritten]);
}

#[test]
fn a_lane_that_takes_no_part_in_a_shuffle_gives_such_a_value() {
    let sum = |guard: &str| {
        let shuffle =
            "shfl.sync.down.b32 %x, %t, 4, 31, 0x3f; add.u32 %y, %t, 4; setp.lt.u32 %q, %y, 6;";
        let add = format!("mov.u32 %v, %t; {guard} add.u32 %v, %v, %x;");
        Program::new(6)
            .all(&[shuffle, &add])
            .thread(2, &["st.global.u32 [g], %v;"])
    };
    sum("@%q").is_correct();
    let report = sum("").breaks(&[Unwritten]);
    assert!(report.findings[0].message.contains("shuffle"));
}

#[test]
fn a_bulk_reduction_has_no_padding() {
    let reduce = "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [g], [s], 16;";
    let wait = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    Program::new(1)
        .all(&[&write("s", 1), PROXY_FENCE, reduce, wait])
        .breaks(&[Unwritten]);
}
