//! What production kernels rely on is contested, and each real fault of the same instructions is not.

use txbarrier_machine::Rule::{self, *};
use txbarrier_machine::{Exploration, Module, Options, check};

use crate::program::*;

#[test]
fn allowing_a_rule_allows_its_contested_cases_and_not_the_reverse() {
    let found = |value: &str, allowed| {
        let mut options = Options::default();
        options.allow = vec![allowed];
        let program = Program::new(2).all(&[&format!("st.shared.u32 [s], {value};")]);
        rules(&program.check_with(&options))
    };
    assert_eq!(found("7", Unordered), []);
    assert_eq!(found("%t", SameValue), [Unordered]);
    for rule in Rule::ALL {
        assert!(
            rule.parent()
                .is_none_or(|it| it.kind() == rule.kind() && !it.is_contested())
        );
    }
}

#[test]
fn a_warp_that_arrives_and_then_waits_is_counted_twice() {
    let program = |count: u32, write_is_late: bool| {
        let [arrive, sync] = ["arrive", "sync"].map(|it| format!("barrier.{it} 1, {count};"));
        let (before, after) = match write_is_late {
            true => (String::new(), write("s", 7)),
            false => (write("s", 7), String::new()),
        };
        Program::new(64)
            .zeroed()
            .thread(0, &[&before])
            .all(&[&arrive])
            .thread(0, &[&after])
            .warp(1, &[&sync, &read("s")])
    };
    program(96, false).breaks(&[ArriveThenSync]);
    program(96, true).breaks(&[ArriveThenSync, Unordered]);
    program(128, false).breaks(&[ArriveThenSync, NamedDeadlock]);
}

#[test]
fn a_second_arrival_that_can_fall_in_either_phase_is_a_fault() {
    let (arrive, sync) = ("barrier.arrive 1, 64;", "barrier.sync 1, 64;");
    let program = Program::new(64)
        .warp(0, &[arrive, sync])
        .warp(1, &[sync, sync]);
    assert!(rules(&program.check()).contains(&NamedRearrival));
    // Whichever comes first, one schedule is enough to tell.
    for seed in 0..8 {
        let mut options = Options::default();
        options.exploration = Exploration::Sample { seed, schedules: 1 };
        assert!(rules(&program.check_with(&options)).contains(&NamedRearrival));
    }
}

#[test]
fn an_init_is_only_repeated_by_its_thread_with_its_count_and_before_any_use() {
    let phase = arrive("b") + &wait("b", 0);
    let program = |between: &str, count| {
        Program::new(1).all(&[&init("b", 1), between, &init("b", count), &phase])
    };
    program("", 1).breaks(&[RepeatedInit]);
    // The run goes on with the new count.
    program("", 2).breaks(&[Reinitialized, MissingArrivals]);
    program(&phase, 1).breaks(&[Reinitialized]);
    Program::new(2)
        .all(&[&init("b", 1)])
        .breaks(&[Reinitialized]);
    Program::new(1)
        .all(&[&init("b", 2), &init("b", 2), &phase])
        .breaks(&[RepeatedInit, MissingArrivals]);
    let in_use = Program::new(2).with_barrier(1).thread(0, &[&init("b", 1)]);
    let found = rules(&in_use.thread(1, &[&arrive("b")]).check());
    assert!(found.contains(&Uninitialized) || found.contains(&Reinitialized));
}

#[test]
fn a_copy_can_overwrite_only_a_barrier_that_is_never_used() {
    let phase = arrive("s") + &wait("s", 0);
    let load = arrive_expecting("b", 16) + &bulk_load("s", "g", 16, "b") + &wait("b", 0);
    let program = |steps: &[&str]| {
        Program::new(1)
            .all(&[&init("b", 1), &init("s", 1)])
            .all(steps)
    };
    program(&[&load, &read_expecting("s", 1)]).breaks(&[UnusedBarrier]);
    program(&[&invalidate("s"), PROXY_FENCE, &load]).is_correct();
    program(&[&phase, &load]).breaks(&[LiveAccess]);
    program(&[&load, &phase]).breaks(&[UnusedBarrier, LiveAccess]);
    program(&[&write("s+8", 1), &load]).breaks(&[UnusedBarrier, MissingProxyFence]);
    let onto_itself = program(&[&bulk_load("s", "g", 16, "s")]).check();
    assert!(rules(&onto_itself).contains(&LiveAccess));
}

#[test]
fn a_second_setmaxnreg_needs_no_barrier_only_if_it_changes_nothing() {
    let give = |count: u32| format!("setmaxnreg.dec.sync.aligned.u32 {count};");
    let rules_of = |last| {
        let program = Program::new(128).all(&[&give(96), SYNC, &give(64), &give(last)]);
        let ptx = program.ptx().replace("out) {", "out) .maxnreg 128 {");
        let module = Module::parse(&ptx).unwrap();
        rules(&check(&module, &program.launch, &Options::default()).unwrap())
    };
    assert_eq!(rules_of(64), [RepeatedRegisters]);
    assert_eq!(rules_of(32), [RegisterCount]);
}

#[test]
fn an_offset_can_stand_for_the_address_of_a_barrier_that_tracks_copies() {
    let program = |track: &str| {
        let steps = ["mov.u32 %x, b; cvt.u64.u32 %w, %x;", track, &wait("b", 0)];
        Program::new(1).with_barrier(1).all(&steps)
    };
    program("cp.async.mbarrier.arrive.noinc.b64 [%x];").breaks(&[BarrierOffset]);
    program("cp.async.mbarrier.arrive.noinc.shared.b64 [%x];").is_correct();
    program("cp.async.mbarrier.arrive.b64 [%x];").breaks(&[BarrierOffset, MissingArrivals]);
    program("mbarrier.arrive.b64 _, [%w];").breaks(&[BarrierAddress]);
}

#[test]
fn a_lapped_lane_goes_on_only_if_its_warp_has_passed_the_same_wait() {
    let (first, next) = (wait("b", 1), arrive("b"));
    let start = || Program::new(32).with_barrier(1);
    start()
        .all(&[&first])
        .thread(0, &[&next])
        .breaks(&[LappedLane]);
    let together = start().all(&[&first, "bar.warp.sync -1;"]);
    together.thread(0, &[&next]).is_correct();
    let apart = start().thread(0, &[&first, &next]).thread(1, &[&first]);
    apart.breaks(&[MissingArrivals]);
    // Every lane forgets to flip the parity.
    let lap = first + "bar.warp.sync -1; setp.eq.u32 %p, %t, 0; @%p " + &next + "bar.warp.sync -1;";
    start()
        .all(&[&repeat(2, &[&lap])])
        .breaks(&[MissingArrivals]);
}

#[test]
fn a_block_can_be_a_phase_ahead_of_its_peers_barrier() {
    let arrive_at = |rank| remote("b", rank) + "mbarrier.arrive.shared::cluster.b64 _, [%y];";
    let free = arrive_at(0) + &arrive_at(1);
    // Each block frees a stage in both, and goes on once its own barrier says so.
    let program = |between: &str| {
        Program::new(1)
            .cluster(2)
            .all(&[&init("b", 2), CLUSTER_SYNC, &free, between, &free])
    };
    let (first, second) = (wait("b", 0), wait("b", 1));
    let end = [&*second, CLUSTER_SYNC];
    let found = rules(&program(&first).all(&end).check());
    assert!(found.contains(&PeerPhase) && !found.contains(&UnobservedPhase));
    program(&(first + CLUSTER_SYNC)).all(&end).is_correct();
    assert!(rules(&program("").all(&end).check()).contains(&UnobservedPhase));
}

#[test]
fn stores_of_one_value_are_contested() {
    for space in ["shared.u32 [s]", "global.u32 [g]"] {
        let store = |value: &str| format!("st.{space}, {value};");
        Program::new(64).all(&[&store("7")]).breaks(&[SameValue]);
        Program::new(2)
            .all(&[&store("7"), &store("7")])
            .breaks(&[SameValue]);
        Program::new(2).all(&[&store("%t")]).breaks(&[Unordered]);
        // The last thread alone differs.
        let last = "shr.u32 %v, %t, 6;";
        Program::new(65)
            .all(&[last, &store("%v")])
            .breaks(&[SameValue, Unordered]);
    }
    let unknown = "div.u32 %v, %t, 0; st.shared.u32 [s], %v;";
    Program::new(2).all(&[unknown]).breaks(&[Unordered]);
}

#[test]
fn two_warps_that_store_one_matrix_are_contested() {
    let store = |value: &str| {
        let row = "and.b32 %x, %t, 7; mov.u32 %y, s; mad.lo.u32 %x, %x, 16, %y;";
        let store = "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%x], {%v};";
        Program::new(64).all(&[row, &format!("mov.u32 %v, {value};"), store])
    };
    store("%laneid").breaks(&[SameValue]);
    store("%t").breaks(&[Unordered]);
}

#[test]
fn stores_of_one_value_hide_no_access_before_or_after_them() {
    let (same, other, byte) = (write("s", 7), write("s", 8), "ld.shared.u8 %v, [s+1];");
    for thread in 0..2 {
        for access in [&read("s"), &other, byte] {
            for steps in [[access, &same], [&same, access]] {
                let program = Program::new(2).zeroed().thread(thread, &steps);
                let found = rules(&program.thread(1 - thread, &[&same]).check());
                assert!(found.contains(&Unordered), "thread {thread}: {steps:?}");
            }
        }
    }
    let ordered = [&read("s"), SYNC, &same, SYNC, &read_expecting("s", 7)];
    Program::new(2).zeroed().all(&ordered).breaks(&[SameValue]);
}

#[test]
fn a_store_that_changes_nothing_still_races_with_a_read() {
    Program::new(2)
        .zeroed()
        .thread(0, &[&read("s")])
        .thread(1, &[&write("s", 0)])
        .breaks(&[Unordered]);
}

#[test]
fn a_warp_can_issue_one_bulk_store() {
    const WAIT: &str = "cp.async.bulk.wait_group 0;";
    let store = bulk_store("s", 16);
    let tiles = || {
        let start = Program::new(32).zeroed();
        start.thread(0, &[&write("t", 1), PROXY_FENCE]).all(&[SYNC])
    };
    let is_stored = "ld.global.u32 %v, [g];".to_owned() + &assert_value(0);
    tiles()
        .all(&[&store, WAIT, SYNC, &is_stored])
        .breaks(&[SameCopy]);
    tiles()
        .thread(0, &[&store, WAIT])
        .thread(1, &[&bulk_store("t", 16), WAIT])
        .breaks(&[CopyInFlight]);
    for lane in [0, 31] {
        // One lane's wait speaks for its own copy alone.
        for access in [&is_stored, &write("s", 0)] {
            let program = tiles().all(&[&store, WAIT]).thread(lane, &[access]);
            program.breaks(&[SameCopy, CopyInFlight]);
        }
        tiles()
            .thread(lane, &["ld.global.u32 %v, [g];", PROXY_FENCE])
            .all(&[&store, WAIT])
            .breaks(&[SameCopy, CopyInFlight]);
    }
}

#[test]
fn one_lane_frees_a_stage_for_those_that_read_it_before_the_wait() {
    let multiply = "mov.u32 %x, s; shr.u32 %x, %x, 4; cvt.u64.u32 %w, %x; or.b64 %w, %w, 0x1000080000;
        { .reg .f32 %a<4>; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%a0, %a1, %a2, %a3}, %w, %w, 0, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; }";
    let scale = read("t") + PROXY_FENCE;
    let program = |before: &str, pending: u32, after: &str, stage| {
        let free =
            "and.b32 %x, %t, 31; setp.eq.u32 %p, %x, 0; @%p mbarrier.arrive.shared.b64 _, [b];";
        let awaited = format!("wgmma.wait_group.sync.aligned {pending};");
        let refill = arrive_expecting("c", 16) + &bulk_load(stage, "g", 16, "c");
        Program::new(160)
            .thread(0, &[&init("b", 4), &init("c", 1)])
            .zeroed()
            .threads(0..128, &[multiply, before, multiply, &awaited, after, free])
            .thread(128, &[&wait("b", 0), &refill, &wait("c", 0)])
    };
    program(&scale, 0, "", "t").breaks(&[LaneRelease]);
    program(&scale, 0, "bar.warp.sync -1;", "t").is_correct();
    program("", 0, &scale, "t").breaks(&[CopyInFlight]);
    program(&scale, 0, &scale, "t").breaks(&[CopyInFlight]);
    let writes = "setp.eq.u32 %p, %t, 1; @%p st.shared.u32 [t], 1; fence.proxy.async;";
    program(writes, 0, "", "t").breaks(&[CopyInFlight]);
    // The wait is one group short of the product that reads the tile.
    program(&scale, 0, "", "s").is_correct();
    program(&scale, 1, "", "s").breaks(&[CopyInFlight]);
}

#[test]
fn a_plain_load_can_start_a_cas_loop_and_nothing_else() {
    let update = until(
        "mad.lo.u32 %x, %v, 3, %t; atom.global.cas.b32 %y, [g], %v, %x;
        setp.eq.u32 %p, %y, %v; mov.u32 %v, %y;",
    );
    let program = |load: &str, between: &str, after: &str| {
        Program::new(2).all(&[load, between, &update, after])
    };
    let plain = "ld.global.u32 %v, [g];";
    let keep = |it| format!("mad.wide.u32 %w, %t, 4, %out; st.global.u32 [%w], {it};");
    program(plain, "", &keep("%v")).breaks(&[CasSeed]);
    program("ld.relaxed.gpu.global.u32 %v, [g];", "", "").is_correct();
    program(plain, &keep("%v"), "").breaks(&[Unordered]);
    program(plain, "mov.u32 %i, %v;", &keep("%i")).breaks(&[Unordered]);
    program(plain, "setp.eq.u32 %p, %v, 9; @%p ret;", "").breaks(&[Unordered]);
    let retry =
        until("atom.global.cas.b32 %y, [g], %v, %x; setp.eq.u32 %p, %y, %v; mov.u32 %v, %y;");
    let sum_outside = Program::new(2).all(&[plain, "add.u32 %x, %v, 1;", &retry]);
    sum_outside.breaks(&[Unordered]);
    let once = "atom.global.cas.b32 %y, [g], %v, 9;";
    Program::new(2).all(&[plain, once]).breaks(&[Unordered]);
    let elsewhere = "ld.global.u32 %v, [g+4]; red.global.add.u32 [g+4], 1;";
    program(elsewhere, "", "").breaks(&[Unordered]);
    let reset = program(plain, "", "").thread(0, &["st.global.u32 [g], 0;"]);
    assert!(rules(&reset.check()).contains(&Unordered));
}

#[test]
fn every_thread_can_load_what_one_updates_if_the_others_drop_the_value() {
    let update = "ld.global.u32 %v, [g]; add.u32 %i, %v, 1; @%owns st.global.u32 [g], %i;";
    let program = |owner: u32, steps: &[&str]| {
        let elect = format!(
            ".reg .u32 %me, %copy; .reg .pred %owns, %both; mov.u32 %me, %tid.x; setp.eq.u32 %owns, %me, {owner};"
        );
        Program::new(2).all(&[&elect]).all(steps)
    };
    let keep = |it| format!("mad.wide.u32 %w, %t, 4, %out; st.global.u32 [%w], {it};");
    let masked = "ld.global.u32 %v, [g]; setp.gt.u32 %q, %v, 0; and.pred %both, %q, %owns;
        @%both st.global.u32 [g], %t;";
    for owner in [0, 1] {
        let breaks = |steps: &[&str], rules| _ = program(owner, steps).breaks(rules);
        breaks(&[update], &[SpareLoad]);
        breaks(&[update, update], &[SpareLoad]);
        breaks(&[masked], &[SpareLoad]);
        breaks(&[&update.replace('@', &format!("{SYNC} @"))], &[]);

        breaks(&[update, &keep("%i")], &[Unordered]);
        breaks(&[update, "setp.eq.u32 %q, %v, 9; @%q ret;"], &[Unordered]);
        let chooses = "setp.eq.u32 %q, %v, 9; mov.u32 %copy, 0; @%q mov.u32 %copy, 1;";
        breaks(&[update, chooses, &keep("%copy")], &[Unordered]);
        breaks(&[&masked.replace("and.", "or.")], &[Unordered]);
        let hands_over = "not.pred %owns, %owns; @%owns st.global.u32 [g+4], %v;";
        breaks(&[update, hands_over], &[Unordered]);
        // The spare load does not hide the same thread's earlier one, or another block's.
        let earlier = "ld.global.u32 %copy, [g];".to_owned() + &keep("%copy");
        breaks(&[&earlier, update], &[SpareLoad, Unordered]);
        let blocks = program(owner, &[update]).blocks(2);
        blocks.breaks(&[SpareLoad, Unordered]);
    }
}

#[test]
fn a_written_buffer_can_be_freed_at_block_scope_only_after_a_proxy_fence_and_for_a_copy() {
    let program = |before: &[&str], scope, after: &[&str]| {
        let acquire = format!("mbarrier.try_wait.parity.acquire.{scope}.shared.b64 %p, [c], 0;");
        let release = format!("mbarrier.arrive.release.{scope}.shared::cluster.b64 _, [%y];");
        Program::new(1)
            .cluster(2)
            .all(&[&init("b", 1), &init("c", 1), CLUSTER_SYNC])
            .thread(1, before)
            .thread(1, &[&remote("c", 0), &release])
            .thread(0, &[&until(&acquire)])
            .all(after)
            .all(&[CLUSTER_SYNC])
    };
    let refill = "setp.eq.u32 %q, %t, 0; { .reg .b16 %m; mov.b16 %m, 2;
        @%q cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [s], [g], 16, [b], %m; }
        @%q bra ISSUED;";
    let (arm, landed) = (arrive_expecting("b", 16), wait("b", 0));
    let refill = [refill, &arm, &landed, "ISSUED:"];
    let store = &*write("s", 7);
    program(&[store, PROXY_FENCE], "cluster", &refill).is_correct();
    program(&[store, PROXY_FENCE], "cta", &refill).breaks(&[ScopeRewrite]);
    program(&[store], "cta", &refill).breaks(&[NarrowScope]);
    program(&[PROXY_FENCE, store], "cta", &refill).breaks(&[NarrowScope]);
    let load = [&remote("s", 1), "ld.shared::cluster.u32 %v, [%y];"];
    program(&[store, PROXY_FENCE], "cta", &load).breaks(&[NarrowScope]);
}

#[test]
fn a_shuffle_stands_for_a_barrier_only_in_the_scratch_of_cooperative_groups() {
    let program = |place: &str, between| {
        Program::new(2)
            .all(&[&format!("mov.u32 %y, {place};")])
            .thread(0, &[&write("%y+32", 7)])
            .all(&[between])
            .thread(1, &[&read("%y+32")])
    };
    let (scratch, shuffle) = (
        "%reserved_smem_offset_1",
        "shfl.sync.idx.b32 %v, %t, 0, 31, 3;",
    );
    program(scratch, shuffle).breaks(&[TileScratch]);
    program(scratch, "bar.warp.sync 3;").is_correct();
    program(scratch, "").breaks(&[Unordered]);
    program("s", shuffle).breaks(&[Unordered]);
}

#[test]
fn a_race_explains_only_the_unwritten_memory_that_it_can_have_read() {
    let decide = |it| read(it) + "setp.eq.u32 %p, %v, 9; @%p ret;";
    let program = |it| {
        Program::new(2)
            .thread(0, &[&decide(it)])
            .thread(1, &[&write("s", 1)])
    };
    program("s").breaks(&[Unordered]);
    let elsewhere = program("t").thread(0, &[&write("s", 2)]);
    elsewhere.breaks(&[Unordered, Unwritten]);
}

#[test]
fn a_race_of_threads_hides_no_copy_that_outlives_its_block() {
    Program::new(2)
        .zeroed()
        .all(&["st.shared.u32 [t], %t;"])
        .thread(0, &[&bulk_store("s", 16)])
        .breaks(&[Unordered, ExitedBlock]);
}

#[test]
fn an_unrolled_cas_that_is_never_retried_has_no_seed() {
    let once = "ld.global.u32 %v, [g]; add.u32 %x, %v, 1; atom.global.cas.b32 %y, [g], %v, %x;";
    let report = Program::new(2).all(&[once, once]).check();
    let rules = rules(&report);
    assert!(rules == [Unordered], "{rules:?}");
}

#[test]
fn a_lane_passes_with_its_warp_however_many_laps_it_is_behind() {
    let both_parities = |steps: &dyn Fn(u32) -> String| repeat(3, &[&steps(0), &steps(1)]);
    let signal = format!("setp.eq.u32 %q, %t, 0; @%q {}", arrive("b"));
    let report = Program::new(33)
        .thread(0, &[&init("c", 1)])
        .with_barrier(1)
        .threads(0..2, &[&both_parities(&|it| wait("c", it ^ 1) + &signal)])
        .thread(32, &[&both_parities(&|it| wait("b", it) + &arrive("c"))])
        .check();
    assert_eq!(rules(&report), [LappedLane]);
}

#[test]
fn a_lane_that_has_met_its_warp_again_waits_for_itself() {
    let signal = format!("setp.eq.u32 %q, %t, 0; @%q {}", arrive("b"));
    let publish = |value| [write("s", value), arrive("c")].concat();
    let (all, third) = (0..3, 2..3);
    let mut program = Program::new(3)
        .thread(0, &[&init("c", 1), &init("t", 1)])
        .with_barrier(1)
        .threads(0..2, &[&wait("t", 1), &signal])
        .threads(third, &[&wait("b", 0), &arrive("t")]);
    // The first two lanes wait in every other round, so their own waits do not count the phases.
    for round in 0..3 {
        let waiters = if round == 1 { 2..3 } else { 0..2 };
        program = program
            .threads(all.clone(), &["bar.warp.sync 7;"])
            .thread(2, &[&publish(round)]);
        program = program.threads(
            waiters,
            &[&wait("c", round % 2), &read_expecting("s", round)],
        );
    }
    assert_eq!(rules(&program.check()), [LappedLane]);
}
