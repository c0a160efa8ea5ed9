//! Warp operations, named barriers and matrix instructions.

use txbarrier_machine::Options;
use txbarrier_machine::Rule::*;

use crate::program::*;

#[test]
fn warp_operations_combine_the_lanes_in_their_mask() {
    let odd = "and.b32 %x, %t, 1; setp.ne.u32 %q, %x, 0;";
    for (operation, result_in_lane_2) in [
        ("vote.sync.ballot.b32 %v, %q, 0xf;", 0b1010),
        ("vote.sync.any.pred %p, %q, 0xf; selp.u32 %v, 1, 0, %p;", 1),
        ("vote.sync.all.pred %p, %q, 0xf; selp.u32 %v, 1, 0, %p;", 0),
        ("match.any.sync.b32 %v, %x, 0xf;", 0b0101),
        ("match.all.sync.b32 %v, %y, 0xf;", 0b1111),
        ("shfl.sync.bfly.b32 %v, %t, 1, 31, 0xf;", 3),
        ("shfl.sync.up.b32 %v, %t, 3, 0, 0xf;", 2),
        ("redux.sync.add.u32 %v, %t, 0xf;", 6),
        ("elect.sync %v|%p, 0xf;", 0),
    ] {
        Program::new(32)
            .threads(0..4, &[odd, operation])
            .thread(2, &[&assert_value(result_in_lane_2)])
            .is_correct();
    }
}

#[test]
fn only_a_warp_sync_orders_memory() {
    let program = |meet| {
        Program::new(2)
            .thread(0, &[&write("s", 7)])
            .all(&[meet])
            .thread(1, &[&read("s")])
    };
    program("bar.warp.sync 3;").is_correct();
    program("shfl.sync.idx.b32 %v, %t, 0, 31, 3;").breaks(&[Unordered]);
}

#[test]
fn a_mask_names_its_own_lane_and_waits_for_running_lanes() {
    Program::new(2)
        .all(&["bar.warp.sync 1;"])
        .breaks(&[WarpMask]);
    Program::new(2)
        .thread(0, &["bar.warp.sync 3;"])
        .is_correct();
    Program::new(2)
        .thread(0, &["bar.warp.sync 3;"])
        .all(&[SYNC])
        .breaks(&[WarpDeadlock, NamedDeadlock]);
}

#[test]
fn activemask_gives_the_lone_lane_and_the_largest_group() {
    let mut options = Options::default();
    options.outcomes = true;
    let report = Program::new(3)
        .all(&["activemask.b32 %v; mad.wide.u32 %w, %t, 1, %out; st.global.u8 [%w], %v;"])
        .check_with(&options);
    let masks: Vec<_> = report.outcomes.iter().map(|it| &it[0][..3]).collect();
    assert_eq!(
        masks,
        [[1, 2, 4], [1, 6, 6], [3, 3, 4], [5, 2, 5], [7, 7, 7]]
    );
}

#[test]
fn a_reduction_counts_threads_of_partial_warps() {
    Program::new(40)
        .all(&[
            "setp.ge.u32 %q, %t, 3; bar.red.popc.u32 %v, 0, %q;",
            &assert_value(37),
        ])
        .is_correct();
}

#[test]
fn exits_release_only_a_barrier_of_the_whole_block() {
    Program::new(64)
        .threads(0..20, &["bar.sync 0;"])
        .is_correct();
    Program::new(64)
        .warp(0, &["bar.sync 1, 64;"])
        .breaks(&[NamedDeadlock]);
}

#[test]
fn a_named_barrier_takes_one_count_and_one_kind_of_operation() {
    let program = |other| {
        Program::new(64)
            .warp(0, &["barrier.sync 1, 64;"])
            .warp(1, &[other])
    };
    program("barrier.arrive 1, 64;").is_correct();
    program("barrier.sync 1, 96;").breaks(&[NamedOperands]);
    program("mov.u32 %x, 16; barrier.sync %x, 64;").breaks(&[NamedOperands]);
    program("barrier.red.or.pred %p, 1, 64, %q;").breaks(&[NamedMixed]);
}

#[test]
fn unrelated_barriers_with_one_id_pair_up() {
    let program = |id| {
        let sync = format!("bar.sync {id}, 64;");
        Program::new(128)
            .thread(0, &[&write("s", 7)])
            .threads(0..64, &["bar.sync 1, 64;"])
            .threads(64..128, &[&sync])
            .thread(32, &[&read("s")])
    };
    program(2).is_correct();
    program(1).breaks(&[Unordered]);
}

#[test]
fn wgmma_reads_its_tile_until_its_group_is_awaited() {
    let multiply = "{ .reg .f32 %a<4>; mov.u32 %x, s; shr.u32 %x, %x, 4; cvt.u64.u32 %w, %x; or.b64 %w, %w, 0x1000080000;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%a0, %a1, %a2, %a3}, %w, %w, 1, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; }";
    let program = |fence, pending, sync| {
        Program::new(128)
            .thread(0, &[&write("s+16", 1), fence])
            .all(&[
                SYNC,
                multiply,
                &format!("wgmma.wait_group.sync.aligned {pending};"),
                sync,
            ])
            .thread(127, &[&write("s+16", 2)])
    };
    program(PROXY_FENCE, 0, SYNC).is_correct();
    program(PROXY_FENCE, 0, "").breaks(&[WgmmaShare]);
    program(PROXY_FENCE, 1, SYNC).breaks(&[CopyInFlight]);
    program("", 0, SYNC).breaks(&[MissingProxyFence]);
}

#[test]
fn an_aligned_instruction_in_a_function_is_another_for_each_call() {
    let matrix = ".reg .b32 %r; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r}, [s];";
    let cluster = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;";
    for (threads, instruction, rule) in [
        (64, "bar.sync 0;", AlignedDivergence),
        (32, "bar.sync 0;", AlignedDivergence),
        (32, cluster, AlignedDivergence),
        (32, matrix, Collective),
        (128, "wgmma.fence.sync.aligned;", Collective),
    ] {
        let program = Program::new(threads).function("helper", instruction);
        program.clone().all(&["call helper;"]).is_correct();
        program
            .threads(0..threads / 2, &["call helper;"])
            .threads(threads / 2..threads, &["call helper;"])
            .breaks(&[rule]);
    }
    Program::new(64)
        .function("helper", SYNC)
        .warp(0, &["call helper;"])
        .warp(1, &["call helper;"])
        .is_correct();
}

#[test]
fn a_reduction_of_floats_may_drop_signs_and_keep_a_nan() {
    let (two, minus_three, nan) = (0x4000_0000, 0xc040_0000_u32, 0x7fff_ffff);
    for (qualifiers, other, result) in [
        ("", minus_three, two),
        (".abs", minus_three, 0x4040_0000),
        ("", nan, two),
        (".NaN", nan, nan),
    ] {
        let own = format!("setp.eq.u32 %p, %t, 0; selp.b32 %v, {two}, {other}, %p;");
        let reduce = format!("redux.sync.max{qualifiers}.f32 %v, %v, 3;");
        Program::new(2)
            .on_blackwell()
            .all(&[&own, &reduce, &assert_value(result)])
            .is_correct();
    }
}

/// The layouts are those that CUTLASS's copy atoms state.
#[test]
fn matrices_of_bytes_are_transposed() {
    let own_row = "and.b32 %x, %t, 15; mov.u32 %y, s; mad.lo.u32 %y, %x, 16, %y;";
    let number = repeat(
        256,
        &["mov.u32 %x, s; add.u32 %x, %x, %i; st.shared.u8 [%x], %i;"],
    );
    let start = || {
        Program::new(32)
            .on_blackwell()
            .thread(0, &[&number])
            .all(&[SYNC, own_row])
    };
    // Lane 6 has rows 8 to 11, in columns 1 and 9.
    start()
        .all(&["ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%v, %i}, [%y];"])
        .thread(
            6,
            &[
                &assert_value(0xb1a1_9181),
                "mov.u32 %v, %i;",
                &assert_value(0xb9a9_9989),
            ],
        )
        .is_correct();
    // It stores to rows 4 and 5, in the same columns.
    let check = |at: u32, it| format!("ld.shared.u8 %v, [s+{at}];") + &assert_value(it);
    let bytes = [(0x41, 6), (0x51, 1), (0x49, 2), (0x59, 3)].map(|(at, it)| check(at, it));
    start()
        .all(&["add.u32 %v, %t, 0x03020100; stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%y], {%v};", SYNC])
        .thread(0, &[&bytes.concat()])
        .is_correct();
}
