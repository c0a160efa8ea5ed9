//! Observation order, and the release and acquire patterns that rest on it (PTX 8.8 and 8.9).

use txbarrier_machine::Rule::*;

use crate::program::*;

const WRITE: &str = "st.global.u32 [g], 7;";
const READ: &str = "ld.global.u32 %v, [g];";

/// Polls a word until it holds `value`.
fn await_value(order: &str, address: &str, value: u32) -> String {
    until(&format!(
        "ld.{order}.gpu.global.u32 %v, [{address}]; setp.eq.u32 %p, %v, {value};"
    ))
}

fn set(order: &str, address: &str, value: u32) -> String {
    format!("st.{order}.gpu.global.u32 [{address}], {value};")
}

#[test]
fn a_write_precedes_what_follows_a_read_of_it() {
    let program = |steps: &[&str]| {
        Program::new(2)
            .thread(0, &[&set("relaxed", "g", 9), &set("relaxed", "flag", 1)])
            .thread(1, steps)
    };
    let (seen, told) = (
        await_value("relaxed", "g", 9),
        await_value("relaxed", "flag", 1),
    );
    let own = set("relaxed", "g", 3);
    program(&[&seen, WRITE]).is_correct();
    program(&[&seen, &own, WRITE]).is_correct();
    let wider = "atom.gpu.global.exch.b64 %w, [g], 1;";
    program(&[&seen, wider, "st.global.u32 [g], 1;"]).is_correct();
    program(&[&told, WRITE]).breaks(&[Unordered]);
    // To read a later write is not to observe the earlier one, which may also come last.
    program(&[&told, &own, &await_value("relaxed", "g", 3), WRITE])
        .breaks(&[Unordered, EndlessPoll]);
}

#[test]
fn an_acquire_completes_an_earlier_read_even_after_a_store() {
    let program = |last| {
        Program::new(2)
            .thread(0, &[WRITE, &set("release", "flag", 1)])
            .thread(
                1,
                &[
                    &await_value("relaxed", "flag", 1),
                    &set("relaxed", "flag", 2),
                ],
            )
            .thread(1, &[&await_value(last, "flag", 2), READ])
    };
    program("acquire").is_correct();
    program("relaxed").breaks(&[Unordered]);
}

#[test]
fn a_fence_reaches_no_further_than_the_barrier_operation_beside_it() {
    let program = |arrival: &str, wait: &str| {
        let arrive = format!("mbarrier.arrive.relaxed.{arrival}.shared::cluster.b64 _, [%y];");
        let wait = until(&format!(
            "mbarrier.try_wait.parity.relaxed.{wait}.shared.b64 %p, [b], 0;"
        ));
        let fence = "fence.acq_rel.cluster;";
        Program::new(1)
            .cluster(2)
            .all(&[&init("b", 1), CLUSTER_SYNC])
            .thread(0, &[&wait, fence, READ])
            .thread(1, &[WRITE, fence, &remote("b", 0), &arrive])
            .all(&[CLUSTER_SYNC])
    };
    program("cluster", "cluster").is_correct();
    program("cta", "cluster").breaks(&[NarrowScope]);
    program("cluster", "cta").breaks(&[NarrowScope]);
}

#[test]
fn part_of_a_word_synchronises_with_an_update_of_it_but_is_contested() {
    let program = |publish: &str| {
        let poll = until("ld.acquire.gpu.global.u16 %v, [flag]; setp.ne.u32 %p, %v, 0;");
        Program::new(2)
            .thread(0, &[WRITE, publish])
            .thread(1, &[&poll, READ])
    };
    program("atom.release.gpu.global.cas.b32 %v, [flag], 0, 1;").breaks(&[Subword]);
    program("st.release.gpu.global.u16 [flag], 1;").is_correct();
    program("st.release.gpu.global.u64 [flag], 1;").breaks(&[MixedSizes, Unordered]);
}

#[test]
fn each_byte_of_a_word_must_have_been_observed_by_itself() {
    let set = |byte| format!("st.volatile.global.u8 [flag+{byte}], 1;");
    let await_byte = |byte| {
        until(&format!(
            "ld.volatile.global.u8 %v, [flag+{byte}]; setp.ne.u32 %p, %v, 0;"
        ))
    };
    let read_word = "ld.global.u32 %v, [flag];";
    (Program::new(2).thread(0, &[&set(1)]))
        .thread(1, &[&await_byte(1), read_word])
        .is_correct();

    let set_own =
        "mov.u64 %w, flag; cvt.u64.u32 %z, %t; add.u64 %w, %w, %z; st.volatile.global.u8 [%w], 1;";
    (Program::new(2).blocks(2).threads(0..2, &[set_own, SYNC]))
        .thread(0, &[&set(4)])
        .thread(2, &[&await_byte(4), &await_byte(0), read_word])
        .breaks(&[Unordered]);
}

#[test]
fn an_invalidation_needs_order_and_not_only_an_earlier_use() {
    let program = |told: &str, heard: &str| {
        Program::new(2)
            .with_barrier(1)
            .thread(1, &["mbarrier.arrive.relaxed.cta.shared.b64 _, [b];", told])
            .thread(0, &[heard, &invalidate("b")])
    };
    let by_flag =
        |release, acquire| program(&set(release, "flag", 1), &await_value(acquire, "flag", 1));
    by_flag("relaxed", "relaxed").breaks(&[Uninitialized]);
    by_flag("release", "acquire").is_correct();
    program("", &wait("b", 0)).is_correct();
    let [matched, shuffled] = [
        "match.any.sync.b32 %v, 0, 3;",
        "shfl.sync.idx.b32 %v, 0, 0, 31, 3;",
    ];
    program(matched, matched).is_correct();
    program(shuffled, shuffled).breaks(&[Uninitialized]);
    let remote_arrival =
        remote("b", 0) + "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%y];";
    let in_cluster = |order| {
        Program::new(1)
            .cluster(2)
            .all(&[&init("b", 1), CLUSTER_SYNC])
            .thread(1, &[&remote_arrival])
            .all(&[
                &format!("barrier.cluster.arrive.{order}; barrier.cluster.wait;"),
                &invalidate("b"),
            ])
    };
    in_cluster("relaxed").breaks(&[Uninitialized]);
    in_cluster("release").is_correct();
}
