//! Asynchronous copies, and the counts that they signal.

use txbarrier_machine::Rule::*;
use txbarrier_machine::{Argument, Options, TensorMap};

use crate::program::*;

const COPY_0: &str = "cp.async.ca.shared.global [s], [g], 4;";
const COPY_1: &str = "cp.async.ca.shared.global [s+4], [g+4], 4;";
const COMMIT: &str = "cp.async.commit_group;";

#[test]
fn a_group_wait_covers_all_but_the_latest_groups() {
    let program = Program::new(1).all(&[COPY_0, COMMIT, COPY_1, COMMIT, "cp.async.wait_group 1;"]);
    program.clone().all(&[&read_expecting("s", 1)]).is_correct();
    program.all(&[&read("s+4")]).breaks(&[CopyInFlight]);
    Program::new(1)
        .all(&[COPY_0, "cp.async.wait_group 0;", &read("s")])
        .breaks(&[CopyInFlight]);
}

#[test]
fn a_block_barrier_does_not_finish_a_copy() {
    let program = |wait| {
        Program::new(2)
            .thread(0, &[COPY_0, wait])
            .all(&[SYNC, &read("s")])
    };
    program("cp.async.wait_all;").is_correct();
    program("").breaks(&[CopyInFlight]);
}

#[test]
fn cp_async_holds_a_phase_only_if_it_is_tracked_before_the_arrival() {
    let track = "cp.async.mbarrier.arrive.shared.b64 [b];";
    let program = |count, steps: &[&str]| {
        Program::new(2)
            .with_barrier(count)
            .thread(0, &[COPY_0])
            .thread(0, steps)
            .thread(1, &[&wait("b", 0), &read("s")])
    };
    program(1, &[track, &arrive("b")]).is_correct();
    program(1, &["cp.async.mbarrier.arrive.noinc.shared.b64 [b];"]).is_correct();
    program(1, &[&arrive("b"), track]).breaks(&[CopyInFlight]);
}

#[test]
fn a_copy_does_not_publish_its_issuers_writes() {
    Program::new(2)
        .with_barrier(1)
        .thread(
            0,
            &[
                &arrive_expecting("b", 16),
                &write("t", 7),
                &bulk_load("s", "g", 16, "b"),
            ],
        )
        .thread(1, &[&wait("b", 0), &read("t")])
        .breaks(&[Unordered]);
}

#[test]
fn too_few_bytes_release_early_or_hang() {
    let loads = [
        bulk_load("s", "g", 16, "b"),
        bulk_load("s+16", "g", 16, "b"),
    ]
    .concat();
    Program::new(1)
        .with_barrier(1)
        .all(&[
            &loads,
            &arrive_expecting("b", 16),
            &wait("b", 0),
            &read("s"),
            &read("s+16"),
        ])
        .breaks(&[CopyInFlight, StrayBytes, MissingBytes]);
}

#[test]
fn the_range_of_the_transaction_count_holds_in_every_order() {
    let half = 1 << 19;
    let program = Program::new(2).with_barrier(2).all(&[
        &expect("b", half),
        &format!("mbarrier.complete_tx.shared.b64 [b], {half};"),
    ]);
    program.breaks(&[TxRange]);
}

#[test]
fn waiting_for_a_stores_reads_frees_its_source_alone() {
    let program = |then: &str| {
        Program::new(1).zeroed().all(&[
            &bulk_store("s", 16),
            "cp.async.bulk.wait_group.read 0;",
            then,
        ])
    };
    program(&write("s", 1)).is_correct();
    program("ld.global.u32 %v, [g];").breaks(&[CopyInFlight]);
    Program::new(1)
        .zeroed()
        .all(&[&bulk_store("s", 16)])
        .breaks(&[ExitedBlock]);
}

#[test]
fn a_proxy_fence_covers_the_space_that_it_names() {
    let program = |space| {
        Program::new(1).zeroed().all(&[
            &write("s", 1),
            &format!("fence.proxy.async.{space};"),
            &bulk_store("s", 16),
            "cp.async.bulk.wait_group 0;",
        ])
    };
    program("shared::cta").is_correct();
    program("global").breaks(&[MissingProxyFence]);
}

#[test]
fn reusing_a_multicast_buffer_at_block_scope_is_contested() {
    let multicast = "{ .reg .b16 %m; mov.b16 %m, 2; cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [s], [g], 16, [b], %m; }";
    let program = |scope| {
        Program::new(1)
            .cluster(2)
            .all(&[&init("b", 1), CLUSTER_SYNC])
            .thread(
                0,
                &[
                    &until(&format!(
                        "mbarrier.try_wait.parity.acquire.{scope}.shared.b64 %p, [b], 0;"
                    )),
                    multicast,
                ],
            )
            .thread(
                1,
                &[
                    &read("s"),
                    PROXY_FENCE,
                    &arrive_expecting("b", 16),
                    &remote("b", 0),
                ],
            )
            .thread(
                1,
                &[
                    &format!("mbarrier.arrive.release.{scope}.shared::cluster.b64 _, [%y];"),
                    &wait("b", 0),
                    &read_expecting("s", 1),
                ],
            )
    };
    program("cluster").is_correct();
    assert!(
        program("cta").breaks(&[ScopeReuse]).findings[0]
            .rule
            .is_contested()
    );
}

#[test]
fn an_init_reaches_another_block_through_its_own_fence() {
    let program = |fence| {
        Program::new(1)
            .cluster(2)
            .all(&[
                &init("b", 1),
                fence,
                "barrier.cluster.arrive.relaxed; barrier.cluster.wait;",
            ])
            .thread(0, &[&wait("b", 0)])
            .thread(
                1,
                &[
                    &remote("b", 0),
                    "mbarrier.arrive.shared::cluster.b64 _, [%y];",
                ],
            )
    };
    program("fence.mbarrier_init.release.cluster;").is_correct();
    program("").breaks(&[UnfencedInit]);
}

/// One thread, and an 8 by 3 tensor of words with a box of 4 by 2.
fn with_tensor() -> Program {
    let mut program = Program::new(1).with_barrier(1);
    program.launch.arguments = vec![Argument::TensorMap(TensorMap {
        element_bytes: 4,
        dims: vec![8, 3],
        box_dims: vec![4, 2],
    })];
    program
}

fn store_box(x: i32, y: i32) -> String {
    format!(
        "cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%out, {{{x}, {y}}}], [s]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    )
}

fn load_box(x: i32, y: i32) -> String {
    let load = format!(
        "cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [s+128], [%out, {{{x}, {y}}}], [b];"
    );
    arrive_expecting("b", 32) + &load + &wait("b", 0)
}

#[test]
fn a_box_at_the_edge_counts_whole_and_is_filled_with_zeros() {
    // The box's first row is the tensor's last, and its second lies outside.
    let program = with_tensor()
        .zeroed()
        .all(&[
            &write("s", 9),
            &write("s+16", 5),
            &write("s+144", 5),
            PROXY_FENCE,
            &store_box(4, 2),
        ])
        .all(&[
            &load_box(4, 2),
            &read_expecting("s+128", 9),
            &read_expecting("s+144", 0),
        ]);
    program.is_correct();

    let mut options = Options::default();
    options.outcomes = true;
    let mut tensor = vec![0; 96];
    tensor[4 * (2 * 8 + 4)] = 9;
    assert_eq!(
        Vec::from_iter(program.check_with(&options).outcomes),
        [[tensor]]
    );
}

#[test]
fn a_corner_is_aligned_and_negative_only_in_a_load() {
    with_tensor().all(&[&load_box(-4, -1)]).is_correct();
    for copy in [
        load_box(2, 0),
        store_box(2, 0),
        store_box(-4, 0),
        store_box(0, -1),
    ] {
        with_tensor().all(&[&copy]).breaks(&[CopyOperands]);
    }
}

#[test]
fn an_asynchronous_store_releases_what_came_before_it_to_the_cluster() {
    let program = |scope: &str| {
        let to_block_1 = remote("b", 1) + "mov.u32 %v, %y;" + &remote("s", 1);
        let store = "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%y], 1, [%v];";
        let wait = format!("mbarrier.try_wait.parity.acquire.{scope}.shared.b64 %p, [b], 0;");
        let receive = arrive_expecting("b", 4) + &until(&wait);
        (Program::new(1).blocks(2).cluster(2))
            .all(&[&init("b", 1), CLUSTER_SYNC])
            .thread(0, &["st.global.u32 [g], 9;", &to_block_1, store])
            .thread(1, &[&receive, &read("s"), "ld.global.u32 %v, [g];"])
            .all(&[CLUSTER_SYNC])
    };
    program("cluster").is_correct();
    program("cta").breaks(&[NarrowScope]);
}

#[test]
fn the_fence_for_reads_covers_only_the_threads_own_reads() {
    let fence = "fence.proxy.async::generic.release.sync_restrict::shared::cluster::read.cluster;";
    let refill = [
        arrive_expecting("b", 16),
        bulk_load("s", "g", 16, "b"),
        wait("b", 0),
    ]
    .concat();
    let program = |first: &[&str], second: &[&str]| {
        let start = Program::new(2).zeroed().with_barrier(1);
        start.thread(0, first).all(&[SYNC]).thread(1, second)
    };
    program(&[&read("s"), fence], &[&refill]).is_correct();
    program(&[&read("s")], &[fence, &refill]).breaks(&[ReadThenBulk]);
    program(&[&write("s", 1), fence], &[&refill]).breaks(&[MissingProxyFence]);
}

#[test]
fn a_bulk_reduction_may_stay_in_its_block_and_a_copy_may_not() {
    let program = |instruction: &str, operation: &str| {
        let copy = format!(
            "{instruction}.shared::cluster.shared::cta.mbarrier::complete_tx::bytes{operation} [t], [s], 16, [b];"
        );
        let fill = "st.shared.v4.u32 [t], {5, 5, 5, 5}; st.shared.v4.u32 [s], {7, 7, 7, 7};";
        let start = Program::new(1).with_barrier(1);
        start
            .all(&[fill, PROXY_FENCE, &arrive_expecting("b", 16), &copy])
            .all(&[&wait("b", 0), &read_expecting("t", 12)])
    };
    program("cp.reduce.async.bulk", ".add.s32").is_correct();
    program("cp.async.bulk", "").breaks(&[CopyOperands]);
}

#[test]
fn bulk_reductions_are_atomic_within_their_scope() {
    let program = |scope: &str| {
        let reduce = format!(
            "cp.reduce.async.bulk{scope}.global.shared::cta.bulk_group.add.noftz.f32 [%out], [s], 16;"
        );
        let end = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
        let zero = "st.shared.v4.u32 [s], {0, 0, 0, 0};";
        Program::new(1)
            .blocks(2)
            .all(&[zero, PROXY_FENCE, &reduce, end])
    };
    for scope in ["", ".relaxed.sys", ".relaxed.gpu"] {
        program(scope).is_correct();
    }
    program(".relaxed.cta").breaks(&[NarrowScope]);
}

#[test]
fn ignored_bytes_are_not_read_and_land_unwritten() {
    let program = |ignored: &str, then: &str| {
        let copy = format!(
            "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [s], [%out], 32, {ignored}, [b];"
        );
        let mut program = Program::new(1).with_barrier(1);
        program.launch.arguments = vec![txbarrier_machine::Argument::Buffer {
            len: 24,
            contents: vec![1; 24],
            residence: txbarrier_machine::Residence::Device,
        }];
        program.all(&[&arrive_expecting("b", 32), &copy, &wait("b", 0), then])
    };
    let is_copied = |at| read_expecting(at, 0x0101_0101);
    program("4, 8", &(is_copied("s+4") + &is_copied("s+20"))).is_correct();
    program("4, 7", "").breaks(&[OutOfBounds]);
    program("16, 8", "").breaks(&[CopyOperands]);
    for at in ["s", "s+24"] {
        assert!(rules(&program("4, 8", &is_copied(at)).check()).contains(&Unwritten));
    }
}

#[test]
fn a_masked_store_moves_only_its_bytes() {
    let program = |mask: &str| {
        let store =
            format!("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [g], [s], 32, {mask};");
        let end = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
        let holds = |at, value| format!("ld.global.u32 %v, [g+{at}];") + &assert_value(value);
        (Program::new(2).on_blackwell().zeroed())
            .thread(
                0,
                &[&store, end, &holds(4, 0), &holds(20, 0), &holds(24, 7)],
            )
            .thread(1, &["st.global.u32 [g+16], 9;"])
    };
    program("0x00f0").is_correct();
    program("0x00f8").breaks(&[CopyInFlight]);
}

#[test]
fn the_acquiring_half_of_a_proxy_fence_fences_nothing() {
    let acquire = "fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;";
    let program = |release: &str| {
        let signal = "mbarrier.arrive.relaxed.cluster.shared.b64 _, [b];";
        let wait = until("mbarrier.try_wait.parity.relaxed.cluster.shared.b64 %p, [b], 0;");
        let fill = "st.shared.v4.u32 [s], {1, 2, 3, 4};";
        (Program::new(2)
            .with_barrier(1)
            .thread(0, &[fill, release, signal]))
        .thread(
            1,
            &[
                &wait,
                acquire,
                &bulk_store("s", 16),
                "cp.async.bulk.wait_group 0;",
            ],
        )
    };
    program("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;").is_correct();
    let unfenced = program("fence.release.sync_restrict::shared::cta.cluster;");
    assert!(!unfenced.check().findings.is_empty());
    let alone = [
        &write("s", 1),
        acquire,
        &bulk_store("s", 16),
        "cp.async.bulk.wait_group 0;",
    ];
    Program::new(1)
        .zeroed()
        .all(&alone)
        .breaks(&[MissingProxyFence]);
}

#[test]
fn an_exit_under_a_copy_is_reported_or_else_noted() {
    let (fill, store) = (write("s", 1), bulk_store("s", 16));
    let start = Program::new(1).zeroed();
    (start.clone().all(&[&fill, &store])).breaks(&[MissingProxyFence, ExitedBlock]);
    let report = start.all(&[&store, &fill]).breaks(&[CopyInFlight]);
    assert!(report.notes[0].message.contains("`ub.exited-block`"));
}

#[test]
fn a_hint_about_a_range_has_its_alignment() {
    let hint = |text: &str| Program::new(1).all(&[text]);
    let prefetch = |operands| hint(&format!("cp.async.bulk.prefetch.L2.global {operands};"));
    prefetch("[%out+16], 4096").is_correct();
    prefetch("[%out+8], 32").breaks(&[Misaligned]);
    prefetch("[%out], 24").breaks(&[CopyOperands]);
    let apply = |at| {
        hint(&format!(
            "applypriority.global.L2::evict_normal [{at}], 128;"
        ))
    };
    apply("%out").is_correct();
    apply("%out+16").breaks(&[Misaligned]);
}
