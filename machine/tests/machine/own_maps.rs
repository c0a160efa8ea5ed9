//! Tensor maps that a kernel makes for itself.

use txbarrier_machine::Kind;
use txbarrier_machine::Rule::{Collective, CopyInFlight, CopyOperands, MissingProxyFence};

use crate::program::*;

const ZERO: &str = "mov.u32 %x, t; mad.lo.u32 %x, %t, 4, %x; st.shared.u32 [%x], 0;";
const SYNC_WARP: &str = "bar.warp.sync -1;";
const PUBLISH: &str = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu\
                       .sync.aligned [map], [t], 128;";
const ACQUIRE: &str = "fence.proxy.tensormap::generic.acquire.gpu [map], 128;";
const COPY: &str = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes \
                    [s], [map, {0, 0}], [b];";

fn replace(field: &str, bits: u32, operands: &str) -> String {
    format!("tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [t], {operands};")
}

/// A warp describes `g` as two rows of three words, 16 bytes apart, with a box that is 4 wide.
fn draft(box_rows: u32) -> Program {
    let fields = [
        "cvta.global.u64 %w, g;".into(),
        replace("global_address", 64, "%w"),
        replace("rank", 32, "1"),
        replace("elemtype", 32, "2"),
        replace("global_dim", 32, "0, 3") + &replace("global_dim", 32, "1, 2"),
        replace("global_stride", 64, "0, 16"),
        replace("box_dim", 32, "0, 4") + &replace("box_dim", 32, &format!("1, {box_rows}")),
        replace("element_stride", 32, "0, 1") + &replace("element_stride", 32, "1, 1"),
    ];
    Program::new(32)
        .with_barrier(1)
        .all(&[".global .align 128 .b8 map[128];", ZERO, SYNC_WARP])
        .thread(0, &[&fields.concat()])
}

fn load(box_rows: u32, acquire: &str) -> Program {
    let words = [("s+8", 3), ("s+12", 0), ("s+16", 5)].map(|(at, it)| read_expecting(at, it));
    draft(box_rows)
        .all(&[PUBLISH, acquire])
        .thread(7, &[&arrive_expecting("b", 32), COPY])
        .thread(7, &[&wait("b", 0), &words.concat()])
}

#[test]
fn a_map_that_is_built_from_zeros_serves_once_it_is_acquired() {
    load(2, ACQUIRE).is_correct();
    load(2, "").breaks(&[MissingProxyFence]);
}

#[test]
fn a_number_too_large_for_its_field_makes_no_map() {
    assert!(load(0x1_0002, ACQUIRE).check().obstacle.is_some());
}

#[test]
fn replacements_of_different_fields_race() {
    let report = Program::new(2)
        .thread(0, &[&replace("rank", 32, "1")])
        .thread(1, &[&replace("box_dim", 32, "0, 4")])
        .check();
    assert_eq!(report.findings[0].kind(), Kind::Race);
}

#[test]
fn a_load_is_done_with_its_map_once_its_group_or_its_phase_is_awaited() {
    let (commit, group) = (
        "cp.async.bulk.commit_group;",
        "cp.async.bulk.wait_group.read 0;",
    );
    let change = "tensormap.replace.tile.global_dim.global.b1024.b32 [map], 0, 2;";
    let phase = &*wait("b", 0);
    let program = |steps: &[&str]| {
        let start = draft(2).all(&[PUBLISH, ACQUIRE]);
        start
            .thread(7, &[&arrive_expecting("b", 32), COPY])
            .thread(7, steps)
    };
    program(&[commit, group, change, phase]).is_correct();
    program(&[phase, change, group]).is_correct();
    program(&[group, commit, change, phase]).breaks(&[CopyInFlight]);
}

#[test]
fn a_whole_warp_publishes_a_map() {
    assert!(rules(&draft(2).thread(0, &[PUBLISH]).check()).contains(&Collective));
}

#[test]
fn a_draft_in_shared_memory_serves_no_copy() {
    let copy = COPY.replace("map", "%w");
    draft(2)
        .thread(0, &["cvta.shared.u64 %w, t;", &copy])
        .breaks(&[CopyOperands]);
}

#[test]
fn a_publication_releases_no_other_map() {
    let change = "tensormap.replace.tile.global_dim.global.b1024.b32 [map], 0, 2;";
    let program = |release: &str| {
        let other =
            ".global .align 128 .b8 other[128];".to_owned() + &PUBLISH.replace("[map]", "[other]");
        (draft(2).all(&[PUBLISH]).thread(7, &[change, release]))
            .all(&[&other])
            .thread(
                7,
                &[ACQUIRE, &arrive_expecting("b", 32), COPY, &wait("b", 0)],
            )
    };
    program("fence.proxy.tensormap::generic.release.gpu;").is_correct();
    program("").breaks(&[MissingProxyFence]);
}

#[test]
fn a_prefetch_has_the_rank_of_its_map() {
    let prefetch = |rank, corner| {
        let text = format!("cp.async.bulk.prefetch.tensor.{rank}d.L2.global [map, {{{corner}}}];");
        draft(2).all(&[PUBLISH, ACQUIRE]).thread(7, &[&text])
    };
    prefetch(2, "0, 0").is_correct();
    prefetch(3, "0, 0, 0").breaks(&[CopyOperands]);
}
