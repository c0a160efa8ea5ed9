//! The `tcgen05` instructions. The book has a twin for each rule, and these are the cases between.

use txbarrier_machine::Rule;

use crate::program::*;

const BEFORE: &str = "tcgen05.fence::before_thread_sync;";
const AFTER: &str = "tcgen05.fence::after_thread_sync;";
const COMMIT: &str = "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [b];";
const COPY: &str = "tcgen05.cp.cta_group::1.128x256b [0], %z;";
const NARROW_COPY: &str = "tcgen05.cp.cta_group::1.4x256b [0], %z;";
const SHIFT: &str = "tcgen05.shift.cta_group::1.down [0];";
const STORE: &str = "tcgen05.st.sync.aligned.32x32b.x1.b32 [0], {%t};";
const LOAD: &str = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%v}, [0];";
const WAIT_STORE: &str = "tcgen05.wait::st.sync.aligned;";
const WAIT_LOAD: &str = "tcgen05.wait::ld.sync.aligned;";

/// Multiplies `s` by itself into `columns` sums, from a column on.
fn product(first: u32, columns: u32) -> String {
    let form = 2 << 4 | (columns / 8) << 17 | 8 << 24;
    format!("tcgen05.mma.cta_group::1.kind::i8 [{first}], %z, %z, {form}, 0;")
}

/// Runs `middle` on 64 columns, with bytes of 1 in `s` and its descriptor in `%z`.
fn with_columns(threads: u32, middle: impl FnOnce(Program) -> Program) -> Program {
    let fill = repeat(
        256,
        &["mov.u32 %x, s; mad.lo.u32 %x, %i, 16, %x; st.shared.v4.u32 [%x], {%v, %v, %v, %v};"],
    );
    let describe = "mov.u64 %z, s; shr.u64 %z, %z, 4; or.b64 %z, %z, 0x401000080000;";
    let start = Program::new(threads)
        .on_blackwell()
        .thread(0, &["mov.u32 %v, 0x01010101;", &fill, PROXY_FENCE])
        .with_barrier(1)
        .warp(
            0,
            &["tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [t], 64;"],
        )
        .all(&[describe, SYNC]);
    middle(start)
        .all(&[BEFORE, SYNC, AFTER])
        .warp(0, &["tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 64;"])
}

fn committed(operations: &[&str]) -> Program {
    with_columns(32, |it| {
        it.thread(0, operations).thread(0, &[COMMIT, &wait("b", 0)])
    })
}

#[test]
fn only_the_manuals_pairs_are_pipelined() {
    let [narrow, wide, beside] = [(0, 16), (0, 32), (16, 32)].map(|it| product(it.0, it.1));
    let (narrow, wide, beside) = (narrow.as_str(), wide.as_str(), beside.as_str());
    for pair in [
        [narrow, narrow],
        [COPY, narrow],
        [SHIFT, narrow],
        [narrow, SHIFT],
        [SHIFT, NARROW_COPY],
        [narrow, beside],
    ] {
        committed(&pair).is_correct();
    }
    for pair in [[narrow, wide], [narrow, COPY], [SHIFT, COPY], [COPY, COPY]] {
        committed(&pair).breaks(&[Rule::TmemOrder]);
    }
}

#[test]
fn a_pipeline_crosses_threads_by_its_fences() {
    let program = |before: &str, after: &str| {
        with_columns(32, |it| {
            let second = [after, &product(0, 16), COMMIT, &wait("b", 0)];
            let first = it.thread(0, &[COPY, before]).all(&[SYNC]);
            first.thread(1, &second)
        })
    };
    program(BEFORE, AFTER).is_correct();
    let relaxed = [
        "mbarrier.arrive.relaxed.cta.shared.b64 _, [c];",
        &until("mbarrier.try_wait.parity.relaxed.cta.shared.b64 %p, [c], 0;"),
    ];
    with_columns(32, |it| {
        let start = it.thread(0, &[&init("c", 1)]).all(&[SYNC]);
        let second = [relaxed[1], AFTER, &product(0, 16), COMMIT, &wait("b", 0)];
        start
            .thread(0, &[COPY, BEFORE, relaxed[0]])
            .thread(1, &second)
    })
    .is_correct();
    program("", AFTER).breaks(&[Rule::TmemFence]);
    program(BEFORE, "").breaks(&[Rule::TmemFence]);
}

#[test]
fn a_commit_tracks_only_its_own_threads_earlier_products() {
    let read = [&*wait("b", 0), AFTER, LOAD, WAIT_LOAD, &assert_value(32)];
    let program = |first: &[&str], second: &[&str]| {
        with_columns(32, |it| {
            (it.thread(0, first).all(&[SYNC]).thread(1, second)).all(&read)
        })
    };
    let multiply = &*product(0, 16);
    program(&[multiply, COMMIT], &[]).is_correct();
    program(&[COMMIT, multiply], &[]).breaks(&[Rule::TmemRace]);
    program(&[multiply], &[COMMIT]).breaks(&[Rule::TmemRace]);
}

#[test]
fn each_wait_is_for_its_own_kind() {
    let program = |wait| with_columns(32, |it| it.all(&[STORE, wait, LOAD, WAIT_LOAD, WAIT_STORE]));
    program(WAIT_STORE).is_correct();
    program(WAIT_LOAD).breaks(&[Rule::TmemRace]);
}

#[test]
fn to_free_is_to_write() {
    with_columns(32, |it| it.all(&[STORE])).breaks(&[Rule::TmemWait]);
    with_columns(32, |it| it.thread(0, &[&product(0, 16)])).breaks(&[Rule::TmemRace]);
}

#[test]
fn what_nothing_stored_is_unwritten() {
    let steps = [LOAD, WAIT_LOAD, &assert_value(0)];
    with_columns(32, |it| it.all(&steps)).breaks(&[Rule::Unwritten]);
}

#[test]
fn a_load_takes_a_whole_warp_and_its_own_lanes() {
    let half = with_columns(32, |it| it.threads(0..16, &[LOAD]));
    assert!(rules(&half.check()).contains(&Rule::Collective));
    let foreign = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%v}, [0x200000];";
    with_columns(32, |it| it.all(&[foreign])).breaks(&[Rule::TmemAddress]);
}

#[test]
fn allocations_do_not_grow_and_are_freed_whole() {
    let allocate =
        |it| format!("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [t], {it};");
    let free = |at, it| format!("tcgen05.dealloc.cta_group::1.sync.aligned.b32 {at}, {it};");
    let program = |steps: &[&str]| with_columns(32, |it| it.all(steps));
    program(&[&allocate(32), &read_expecting("t", 64), &free(64, 32)]).is_correct();
    program(&[&allocate(128), &free(64, 128)]).breaks(&[Rule::TmemAllocation]);
    program(&[&free(0, 32)]).breaks(&[Rule::TmemAllocation]);
    program(&[&allocate(32)]).breaks(&[Rule::TmemLeak]);
}

#[test]
fn a_pair_hangs_if_one_block_frees_before_a_barrier_and_the_other_after() {
    let free = "tcgen05.dealloc.cta_group::2.sync.aligned.b32 0, 32;";
    let allocate = "tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [t], 32;";
    let start = || {
        let pair = Program::new(32).on_blackwell().cluster(2);
        pair.all(&[CLUSTER_SYNC, allocate, CLUSTER_SYNC])
    };
    start().all(&[free]).is_correct();
    let crossed = start()
        .warp(0, &[free])
        .all(&[CLUSTER_SYNC])
        .warp(1, &[free]);
    assert!(rules(&crossed.check()).contains(&Rule::TmemDeadlock));
}

#[test]
fn a_product_is_not_pipelined_with_one_that_has_its_sums_as_a_factor() {
    let (first, second) = (&*product(0, 16), &*product(16, 16));
    let from_first = &*second.replacen("%z", "[0]", 1);
    committed(&[first, second, from_first]).breaks(&[Rule::TmemOrder]);
}

#[test]
fn a_hang_points_at_a_commit_that_is_never_made() {
    let program = with_columns(32, |it| {
        it.thread(
            0,
            &[
                "setp.eq.u32 %q, %t, 1; @%q",
                COMMIT,
                "mov.u32 %v, 0;",
                &wait("b", 0),
            ],
        )
    });
    let report = program.check();
    assert!((report.findings[0].clues.iter()).any(|it| it.label.contains("false every time")));
}

#[test]
fn a_use_after_the_free_tells_of_the_free() {
    let report = with_columns(32, |it| it)
        .all(&[LOAD])
        .breaks(&[Rule::TmemAddress]);
    assert!((report.findings[0].trace.iter()).any(|it| it.action.contains("free")));
}

#[test]
fn a_history_has_the_wait_that_only_another_warp_makes() {
    let own_lanes = "and.b32 %x, %t, 32; shl.b32 %x, %x, 16;";
    let store = STORE.replace("[0]", "[%x]");
    let program = with_columns(64, |it| it.all(&[own_lanes, &store]).warp(0, &[WAIT_STORE]));
    let report = program.breaks(&[Rule::TmemWait]);
    assert!(
        (report.findings[0].trace.iter()).any(|it| it.action.contains("stores to tensor memory"))
    );
}

#[test]
fn a_commit_covers_no_more_of_another_thread_than_it_is_pipelined_after() {
    let (x, y) = (&*product(0, 16), &*product(16, 16));
    let program = |first: &[&str]| {
        with_columns(32, |it| {
            let start = it.thread(0, first).all(&[BEFORE, SYNC, AFTER]);
            start.thread(1, &[y, COMMIT, &wait("b", 0)])
        })
    };
    program(&[y, y, y]).is_correct();
    assert!(rules(&program(&[x, y]).check()).contains(&Rule::TmemRace));
    assert!(rules(&program(&[y, x]).check()).contains(&Rule::TmemRace));
}

#[test]
fn a_commit_passes_on_a_copy_that_its_thread_has_seen_land_and_not_its_own_writes() {
    let load = [
        init("c", 1),
        arrive_expecting("c", 16),
        bulk_load("t+16", "g", 16, "c"),
        wait("c", 0),
    ];
    let store = "st.global.u32 [g], 0;";
    let program = |first: &str| {
        with_columns(32, |it| {
            it.thread(0, &[first, COMMIT])
                .thread(1, &[&wait("b", 0), store])
        })
    };
    program(&load.concat()).is_correct();
    program("st.global.u32 [g], 1;").breaks(&[Rule::Unordered]);
}

#[test]
fn a_block_may_not_exit_under_another_ones_commit() {
    let commit = |barrier| {
        let multicast = format!(".multicast::cluster.b64 [{barrier}], 2;");
        COMMIT.replace(".b64 [b];", &multicast)
    };
    let (spare, last, product) = (commit("c"), commit("b"), product(0, 16));
    let program = |awaited: &[&str]| {
        with_columns(32, |it| {
            it.cluster(2)
                .thread(32, &[&init("b", 1), &init("c", 1)])
                .all(&[CLUSTER_SYNC])
                .thread(0, &[&product, &spare, &last, COMMIT, &wait("b", 0)])
                .thread(32, awaited)
        })
    };
    program(&[&wait("b", 0), &wait("c", 0)]).is_correct();
    program(&[&wait("b", 0)]).breaks(&[Rule::LateCommit]);
    program(&[]).breaks(&[Rule::ExitedBlock]);
}

#[test]
fn only_an_odd_block_may_number_its_lanes_from_128() {
    let store = "tcgen05.st.sync.aligned.32x32b.x1.b32 [0x800000], {%t};";
    let allocate = "tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [t], 32;";
    let free = "tcgen05.dealloc.cta_group::2.sync.aligned.b32 0, 32;";
    for (block, rule) in [(0, Rule::TmemAddress), (1, Rule::TmemQuarter)] {
        let pair = Program::new(32).on_blackwell().cluster(2);
        pair.all(&[CLUSTER_SYNC, allocate, CLUSTER_SYNC])
            .warp(block, &[store, WAIT_STORE])
            .all(&[BEFORE, CLUSTER_SYNC, AFTER, free])
            .breaks(&[rule]);
    }
}

#[test]
fn a_relaxed_barrier_needs_only_the_fences() {
    let relaxed = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
    let program = |before: &str, after: &str| {
        with_columns(160, |it| {
            it.warp(0, &[STORE, WAIT_STORE, before])
                .all(&[relaxed])
                .warp(4, &[after, LOAD, WAIT_LOAD])
        })
    };
    program(BEFORE, AFTER).is_correct();
    program("", "").breaks(&[Rule::TmemFence]);
}

#[test]
fn a_commit_covers_the_copies_that_its_product_uses_in_either_order() {
    let [low, high] = [0, 8].map(|it| COPY.replace("[0]", &format!("[{it}]")));
    let (sums, factor) = (&*low, &*COPY.replace("[0]", "[32]"));
    let from_factor = product(0, 16).replacen("%z", "[32]", 1);
    for copies in [
        [sums, &high, factor],
        [factor, &high, sums],
        [&high, factor, sums],
    ] {
        with_columns(32, |it| {
            let start = it.thread(0, &copies).all(&[BEFORE, SYNC, AFTER]);
            start.thread(1, &[&from_factor, COMMIT, &wait("b", 0)])
        })
        .is_correct();
    }
}
