//! Blocks that cancel others.

use std::collections::BTreeSet;

use txbarrier_machine::{Exploration, Options, Rule};

use crate::program::*;

/// Leaves whether it has cancelled a cluster in `%q`, and that one's first block in `%v`.
fn request(multicast: &str) -> String {
    let request = format!(
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes{multicast}.b128 [t], [b];"
    );
    request + &reply()
}

fn ask(at: &str, barrier: &str) -> String {
    format!(
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [{at}], [{barrier}];"
    )
}

fn reply() -> String {
    wait("b", 0)
        + "{ .reg .b128 r; ld.shared.b128 r, [t];
           clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %q, r;
           clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %v, r; }"
}

fn blocks(count: u32) -> Program {
    let start = [init("b", 1), arrive_expecting("b", 16)].concat();
    Program::new(1).on_blackwell().blocks(count).all(&[&start])
}

/// Stores `value` in the word of the buffer whose index is in a register.
fn mark(guard: &str, index: &str, value: &str) -> String {
    format!("{guard} mad.wide.u32 %w, {index}, 4, %out; {guard} st.global.u32 [%w], {value};")
}

#[test]
fn each_block_runs_or_is_cancelled_by_one_other() {
    let program = blocks(3).all(&[
        "add.u32 %i, %t, 1;",
        &mark("", "%t", "%i"),
        &request(""),
        &mark("@%q", "%v", "%i"),
    ]);
    let mut options = Options::default();
    (options.exploration, options.outcomes) = (Exploration::Exhaustive, true);
    let report = program.check_with(&options);
    assert!(report.findings.is_empty() && report.exhaustive);
    let workers = (report.outcomes.iter()).map(|it| [0, 4, 8].map(|at| it[0][at] - 1));
    let workers = BTreeSet::from_iter(workers);
    assert_eq!(workers, [[0, 0, 2], [0, 1, 1], [0, 1, 2]].into());
}

#[test]
fn a_cancelled_block_never_runs() {
    let poll = until("ld.relaxed.gpu.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0;");
    blocks(2)
        .thread(0, &[&request(""), &poll])
        .thread(1, &["st.relaxed.gpu.global.u32 [flag], 1;"])
        .breaks(&[Rule::EndlessPoll]);
}

#[test]
fn a_failed_request_has_no_index() {
    let program = blocks(1).all(&[&request(""), &mark("", "%v", "1")]);
    program.breaks(&[Rule::Unwritten]);
}

#[test]
fn a_multicast_reply_reaches_the_whole_cluster() {
    let program = |multicast| {
        let is_first = "and.b32 %x, %t, 1; setp.ne.u32 %p, %x, 0; @%p bra PEER;";
        let names_first_block = "@!%q mov.u32 %v, 2;".to_owned() + &assert_value(2);
        blocks(0).cluster(2).blocks(4).all(&[
            CLUSTER_SYNC,
            is_first,
            &request(multicast),
            "PEER:",
            &reply(),
            &names_first_block,
            CLUSTER_SYNC,
        ])
    };
    program(".multicast::cluster::all").is_correct();
    assert!(rules(&program("").check()).contains(&Rule::MissingBytes));
}

#[test]
fn any_failure_that_has_been_seen_forbids_a_request() {
    let second = [
        init("c", 1),
        arrive_expecting("c", 16),
        ask("t+16", "c"),
        wait("c", 0),
    ]
    .concat();
    let third = [
        arrive_expecting("c", 16),
        ask("t+32", "c"),
        wait("c", 1),
        wait("b", 0),
    ]
    .concat();
    blocks(1)
        .all(&[&ask("t", "b"), &second, &third])
        .breaks(&[Rule::CancelAfterFailure]);
}

#[test]
fn a_failure_that_another_thread_can_have_seen_forbids_a_request() {
    let [first, second] = [("t", "b"), ("t+16", "c")]
        .map(|(at, barrier)| arrive_expecting(barrier, 16) + &ask(at, barrier));
    for (asker, reader) in [(0, 32), (32, 0)] {
        let program = |between: &str| {
            let start = Program::new(33).on_blackwell().thread(0, &[&init("c", 1)]);
            (start.with_barrier(1).thread(asker, &[&first, &second]))
                .all(&[between])
                .thread(reader, &[&wait("b", 0), &wait("c", 0)])
        };
        program("").breaks(&[Rule::CancelAfterFailure]);
        program(SYNC).is_correct();
    }
}
