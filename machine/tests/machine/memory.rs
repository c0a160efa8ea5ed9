//! Happens-before: orders, scopes and fences.

use txbarrier_machine::Rule::{self, *};

use crate::program::*;

/// Block 0 writes a word of `g` and sets the flag. Block 1 polls the flag and reads the word.
fn message(publish: &str, poll: &str, then: &str) -> Program {
    Program::new(1)
        .blocks(2)
        .thread(0, &["st.global.u32 [g], 7;", publish])
        .thread(
            1,
            &[
                &until(&format!("{poll} setp.ne.u32 %p, %v, 0;")),
                then,
                "ld.global.u32 %v, [g];",
                &assert_value(7),
            ],
        )
}

#[test]
fn a_message_needs_a_release_and_an_acquire_of_enough_scope() {
    let store = |order| format!("st.{order}.global.u32 [flag], 1;");
    let load = |order| format!("ld.{order}.global.u32 %v, [flag];");
    let fenced = |fence| format!("fence.{fence}; {}", store("relaxed.gpu"));
    let cases: [(String, String, &str, &[Rule]); 9] = [
        (store("release.gpu"), load("acquire.gpu"), "", &[]),
        (store("relaxed.gpu"), load("acquire.gpu"), "", &[Unordered]),
        (store("release.gpu"), load("relaxed.gpu"), "", &[Unordered]),
        (
            store("release.cta"),
            load("acquire.gpu"),
            "",
            &[NarrowScope],
        ),
        (
            store("release.gpu"),
            load("acquire.cluster"),
            "",
            &[NarrowScope],
        ),
        (
            fenced("acq_rel.gpu"),
            load("relaxed.gpu"),
            "fence.acq_rel.gpu;",
            &[],
        ),
        (fenced("sc.gpu"), load("volatile"), "membar.gl;", &[]),
        (
            fenced("acq_rel.cta"),
            load("relaxed.gpu"),
            "fence.acq_rel.gpu;",
            &[NarrowScope],
        ),
        (
            fenced("acquire.gpu"),
            load("relaxed.gpu"),
            "fence.acq_rel.gpu;",
            &[Unordered],
        ),
    ];
    for (publish, poll, then, expected) in cases {
        assert!(
            message(&publish, &poll, then).breaks(expected).exhaustive,
            "{publish} {poll}"
        );
    }
}

#[test]
fn an_update_continues_a_release_sequence_and_a_store_ends_it() {
    let program = |relay: &str| {
        let await_flag = |order, value| {
            until(&format!(
                "ld.{order}.gpu.global.u32 %v, [flag]; setp.eq.u32 %p, %v, {value};"
            ))
        };
        Program::new(3)
            .thread(0, &[&write("s", 7), "st.release.gpu.global.u32 [flag], 1;"])
            .thread(1, &[&await_flag("relaxed", 1), relay])
            .thread(
                2,
                &[
                    &await_flag("relaxed", 2),
                    &await_flag("acquire", 2),
                    &read("s"),
                ],
            )
    };
    program("red.relaxed.gpu.global.add.u32 [flag], 1;").is_correct();
    program("st.relaxed.gpu.global.u32 [flag], 2;").breaks(&[Unordered]);
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let program = |second| {
        Program::new(2)
            .thread(0, &["st.shared.u16 [s], 1;"])
            .thread(1, &[second])
    };
    program("st.shared.u8 [s+2], 1;").is_correct();
    program("st.shared.u8 [s+1], 1;").breaks(&[Unordered]);
    program("ld.shared.u64 %w, [s];").breaks(&[Unordered]);
}

#[test]
fn a_write_races_with_any_one_of_many_readers() {
    let program = |readers| {
        Program::new(96)
            .threads(0..readers, &[&read("s")])
            .threads(0..64, &["bar.sync 1, 64;"])
            .thread(0, &[&write("s", 1)])
    };
    program(64).is_correct();
    program(65).breaks(&[Unordered]);
}

#[test]
fn counting_by_a_whole_block_takes_one_schedule() {
    let report = Program::new(128)
        .zeroed()
        .all(&[
            "atom.shared.add.u32 %v, [s], 1;",
            SYNC,
            &read_expecting("s", 128),
        ])
        .is_correct();
    assert_eq!(report.schedules, 1);
}

#[test]
fn a_lost_update_is_found() {
    let increment =
        "ld.relaxed.cta.shared.u32 %v, [s]; add.u32 %v, %v, 1; st.relaxed.cta.shared.u32 [s], %v;";
    Program::new(2)
        .zeroed()
        .all(&[increment, SYNC, &read_expecting("s", 2)])
        .breaks(&[Trap]);
}

#[test]
fn an_access_stays_inside_its_object_and_aligned() {
    for (access, rule) in [
        ("ld.shared.u32 %v, [t+256];", OutOfBounds),
        ("st.global.u32 [%out+64], 1;", OutOfBounds),
        ("mov.u64 %w, 0; ld.u32 %v, [%w];", OutOfBounds),
        ("ld.shared.u64 %w, [t+4];", Misaligned),
        ("mbarrier.init.b64 [%out], 1;", BarrierAddress),
    ] {
        Program::new(1).all(&[access]).breaks(&[rule]);
    }
}

#[test]
fn an_unknown_value_matters_only_where_it_decides_something() {
    let unknown = "mov.u32 %v, %smid;";
    let stored = Program::new(1).all(&[unknown, "st.shared.u32 [s], %v;", &read("s")]);
    assert!(
        stored
            .is_correct()
            .uncomputed
            .iter()
            .any(|it| it == "%smid")
    );
    assert!(!takes_a_side(&stored.is_correct()));
    assert!(takes_a_side(
        &stored.clone().all(&[&assert_value(1)]).is_correct()
    ));
    let report = stored.all(&["st.shared.u32 [%v], 0;"]).check();
    assert!((report.obstacle.unwrap().message).starts_with("an address depends on"));
    assert!(report.findings.is_empty() && !report.exhaustive);
}

#[test]
fn a_loop_on_an_unknown_value_ends_and_its_warp_stays_together() {
    let test = "bar.sync 0; mov.u32 %v, %smid; setp.lt.u32 %p, %v, %t;";
    for shape in [
        "L: TEST @%p bra L;",
        "L: TEST @!%p add.u32 %i, %i, 1; @!%p bra L;",
        "L: TEST @%p bra END; bra L; END:",
        "L: TEST @!%p ret; bra L;",
        "L: TEST @%p bra L; TEST @!%p bra L;",
        "TEST @%p bra END; trap; END:",
    ] {
        let program = Program::new(32).all(&[&shape.replace("TEST", test)]);
        assert!(takes_a_side(&program.is_correct()), "{shape}");
    }
}

#[test]
fn some_forms_take_a_generic_address_only_in_global_memory() {
    for form in [
        "red.add.v2.f32 [%w], {%x, %y};",
        "atom.add.v2.f32 {%x, %y}, [%w], {%x, %y};",
        "ld.mmio.relaxed.sys.u32 %v, [%w];",
        "st.v4.b64 [%w], {%w, %w, %w, %w};",
        "fence.proxy.tensormap::generic.acquire.gpu [%w], 128;",
    ] {
        let through = |pointer| Program::new(1).on_blackwell().all(&[pointer, form]);
        through("cvta.global.u64 %w, %out;").is_correct();
        let report = through("cvta.shared.u64 %w, s;").breaks(&[OutOfBounds]);
        assert!(report.findings[0].message.contains("only global memory"));
    }
}

#[test]
fn a_vector_of_updates_is_aligned_as_a_whole() {
    let at =
        |place| Program::new(1).all(&[&format!("red.global.add.v2.f32 [{place}], {{%x, %y}};")]);
    at("g+8").is_correct();
    at("g+4").breaks(&[Misaligned]);
}
