//! Grids that are larger than the card, choices of their blocks, and checks that are stopped.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use txbarrier_machine::{
    Agent, Argument, Device, Dim3, Exploration, Module, Monitor, Options, RemarkKind, Report,
    Residence, Rule, check,
};

use crate::program::*;

/// Leaves the address of the thread's own word of `out` in `%w`.
const OWN_WORD: &str = "mad.wide.u32 %w, %t, 4, %out;";
const COUNT_IN: &str = "red.release.gpu.global.add.u32 [flag], 1;";

fn grid(blocks: u32, threads: u32) -> Program {
    let mut program = Program::new(threads).blocks(blocks).all(&[OWN_WORD]);
    program.launch.arguments = vec![Argument::Buffer {
        len: 4 * u64::from(blocks) * u64::from(threads),
        contents: Vec::new(),
        residence: Residence::Device,
    }];
    program
}

fn await_count(count: u32) -> String {
    until(&format!(
        "ld.acquire.gpu.global.u32 %v, [flag]; setp.eq.u32 %p, %v, {count};"
    ))
}

fn only(blocks: &str) -> Options {
    let mut options = Options::default();
    options.only_blocks = Some(blocks.parse().unwrap());
    options
}

fn assumes(report: &Report, kind: RemarkKind) -> bool {
    report.assumptions.iter().any(|it| it.kind == kind)
}

#[test]
fn the_last_block_of_a_large_grid_races_with_the_first() {
    let program = || grid(400, 256).all(&["st.global.u32 [%w], 1;"]);
    program().is_correct();
    let report = (program().thread(400 * 256 - 1, &["ld.global.u32 %v, [%out+20];"]))
        .breaks(&[Rule::Unordered]);
    let labels: Vec<_> = report.findings[0]
        .sites
        .iter()
        .map(|it| &it.label)
        .collect();
    assert!(labels[0].contains("thread 255 of block 399"), "{labels:?}");
    assert!(labels[1].contains("thread 5 of block 0"), "{labels:?}");
}

#[test]
fn a_write_races_with_the_one_reader_of_many_that_it_does_not_follow() {
    let program = |unannounced: u32| {
        let announce = format!("setp.ne.u32 %p, %t, {unannounced}; @%p {COUNT_IN}");
        let count = 200 * 128 - u32::from(unannounced != u32::MAX);
        (grid(200, 128).all(&["ld.global.u32 %v, [%out];", &announce])).thread(
            200 * 128 - 1,
            &[&await_count(count), "st.global.u32 [%out], 1;"],
        )
    };
    assert_eq!(rules(&program(u32::MAX).check()), []);
    assert_eq!(rules(&program(777).check()), [Rule::Unordered]);
}

#[test]
fn a_block_waits_only_for_those_that_fit_on_the_card_with_it() {
    let program = |blocks| {
        let first_lane = "mov.u32 %x, %tid.x; setp.ne.u32 %p, %x, 0; @%p bra REST;";
        grid(blocks, 1024).all(&[first_lane, COUNT_IN, &await_count(blocks), "REST:", SYNC])
    };
    let mut options = Options::default();
    options.sms = NonZeroU32::new(10);
    assert_eq!(rules(&program(20).check_with(&options)), []);
    let report = program(21).check_with(&options);
    let notes = report.findings[0].notes.join("\n");
    assert!(notes.contains("1 block cannot start"), "{notes}");
}

#[test]
fn a_fault_at_the_exit_of_an_early_cluster_is_kept() {
    let reach_over = [CLUSTER_SYNC, &remote("s", 1)].concat();
    let program = grid(600, 32).cluster(2).all(&[&reach_over]);
    let report = (program.thread(0, &["st.shared::cluster.u32 [%y], 1;"])).check();
    assert_eq!(rules(&report), [Rule::ExitedBlock]);
}

#[test]
fn chosen_blocks_keep_their_indices_and_bring_their_clusters() {
    let trap_in_block = "mov.u32 %x, %ctaid.y; setp.eq.u32 %p, %x, 701; @%p trap;";
    let mut program = Program::new(1).all(&[trap_in_block]);
    program.launch.grid = Dim3 {
        x: 1 << 20,
        y: 1000,
        z: 1,
    };
    program.launch.cluster = Some(Dim3 { x: 1, y: 2, z: 1 });
    let module = Module::parse(&program.ptx()).unwrap();
    let refusal = |options| {
        check(&module, &program.launch, &options)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(Options::default()).contains("--only-blocks"));
    assert!(refusal(only("4000000000")).contains("none of the blocks 4000000000"));

    let report = program.check_with(&only("0-3,9"));
    assert!(report.findings.is_empty() && !report.exhaustive);
    assert!(assumes(&report, RemarkKind::BlocksLeftOut));

    let report = program.check_with(&only(&(700 << 20).to_string()));
    let trapped = report.findings[0].trace.last().unwrap().agent;
    assert_eq!(
        trapped,
        Agent::Thread {
            block: 701 << 20,
            thread: 0
        }
    );
}

#[test]
fn a_wait_for_a_block_that_was_left_out_is_no_deadlock() {
    let program = grid(2, 1).all(&[COUNT_IN, &await_count(2)]);
    assert!(program.check_with(&only("0-1")).exhaustive);
    let report = program.check_with(&only("1"));
    assert!(report.findings.is_empty());
    assert!(report.obstacle.unwrap().message.contains("left out"));
}

#[test]
fn a_check_that_is_stopped_gives_what_it_has_found_with_its_trace() {
    let mut options = Options::default();
    options.monitor = Some(Monitor::new(|progress| match progress.findings {
        0 => ControlFlow::Continue(()),
        _ => ControlFlow::Break("by the test".to_owned()),
    }));
    let endless = "LOOP: add.u64 %w, %w, 1; bra LOOP;";
    let report = (Program::new(2).all(&["st.shared.u32 [s], %t;", endless])).check_with(&options);
    assert!(rules(&report).contains(&Rule::Unordered));
    assert!(!report.findings[0].trace.is_empty() && !report.searched_all);
    assert_eq!(
        report.obstacle.unwrap().message,
        "the check was stopped by the test"
    );
}

#[test]
fn a_large_launch_keeps_each_value_for_as_long_as_it_is_live() {
    // Each register is read a round after it is written, and in every other round is not written.
    let step = |index: u32| {
        format!(
            "add.u32 %s{index}, %r{index}, %i; mad.lo.u32 %v, %v, 3, %s{index}; @%q mov.u32 %r{index}, %v;"
        )
    };
    let body: String = (0..100).map(step).collect();
    let (mut carried, mut expected) = ([0u32; 100], 0u32);
    for (round, index) in (0..5).flat_map(|round| (0..100).map(move |it| (round, it))) {
        expected = (expected.wrapping_mul(3)).wrapping_add(carried[index].wrapping_add(round));
        if round % 2 == 0 {
            carried[index] = expected;
        }
    }
    let is_even = "and.b32 %x, %i, 1; setp.eq.u32 %q, %x, 0;";
    let steps = [
        ".reg .u32 %r<100>, %s<100>;",
        &repeat(5, &[is_even, &body]),
        &assert_value(expected),
    ];
    Program::new(256).all(&steps).is_correct();
}

/// The report and the final `out`, which must not depend on the number of cores.
fn on_any_cores(program: &Program) -> (Report, Vec<u8>) {
    let run = |cores| {
        let (mut device, mut launch) = (Device::new(), program.launch.clone());
        let module = device.load(Module::parse(&program.ptx()).unwrap()).unwrap();
        let mut out = vec![0; 4 * (launch.grid.count() * launch.block.count()) as usize];
        let address = (device.allocate("out", out.len() as u64, Residence::Device)).unwrap();
        device.write(address, &out).unwrap();
        launch.arguments = vec![Argument::Value(address.to_le_bytes().into())];
        let mut options = Options::default();
        options.cores = NonZeroU32::new(cores);
        let report = device.launch(module, &launch, &options).unwrap();
        assert_eq!(device.read(address, &mut out).unwrap(), Default::default());
        (report, out)
    };
    let gist = |(report, out): &(Report, Vec<u8>)| {
        let findings = report.findings.iter().map(|it| it.message.clone());
        let assumptions = report.assumptions.iter().map(|it| it.message.clone());
        let sentences: Vec<_> = findings.chain(assumptions).collect();
        (
            sentences,
            report.exhaustive,
            report.schedules,
            report.executed_lines.clone(),
            out.clone(),
        )
    };
    let alone = run(1);
    assert_eq!(gist(&run(3)), gist(&alone));
    alone
}

#[test]
fn cores_change_neither_the_report_nor_the_results() {
    // The blocks' words do not end at the ends of pages.
    let program = || grid(31, 25).all(&["st.global.u32 [%w], %t;"]);
    let (report, out) = on_any_cores(&program());
    let counting: Vec<u8> = (0..31 * 25u32).flat_map(u32::to_le_bytes).collect();
    assert!(report.exhaustive && out == counting);

    let within_blocks = (program().threads(0..2, &["st.shared.u32 [s], %t;"]))
        .threads(750..752, &["st.shared.u32 [t], %t;"]);
    assert_eq!(on_any_cores(&within_blocks).0.findings.len(), 2);

    let across_blocks = program().thread(770, &["ld.global.u32 %v, [%out+4];"]);
    assert_eq!(rules(&on_any_cores(&across_blocks).0), [Rule::Unordered]);

    let (_, out) = on_any_cores(&grid(31, 25).all(&["red.global.add.u32 [%out], 1;"]));
    assert_eq!(out[..4], 775u32.to_le_bytes());

    let waits = program()
        .thread(0, &[&await_count(1)])
        .thread(770, &[COUNT_IN]);
    assert!(on_any_cores(&waits).0.exhaustive);
}

#[test]
fn independent_blocks_run_on_several_cores() {
    let threads = Arc::new(Mutex::new(HashSet::new()));
    let (mut options, seen) = (Options::default(), threads.clone());
    options.cores = NonZeroU32::new(2);
    options.monitor = Some(Monitor::new(move |_| {
        let mut seen = seen.lock().unwrap();
        seen.insert(std::thread::current().id());
        match seen.len() {
            1 => ControlFlow::Continue(()),
            _ => ControlFlow::Break("by the test".to_owned()),
        }
    }));
    let report = grid(2, 256)
        .all(&["LOOP: add.u64 %w, %w, 1; bra LOOP;"])
        .check_with(&options);
    assert_eq!(
        report.obstacle.unwrap().message,
        "the check was stopped by the test"
    );
    assert!(!report.completed && threads.lock().unwrap().len() == 2);
}

#[test]
fn a_warp_with_a_watchdog_is_not_kept_from_the_block_that_it_awaits() {
    let vote = "ld.acquire.gpu.global.u32 %v, [flag]; setp.ne.u32 %p, %v, 0; vote.sync.all.pred %p, %p, -1;";
    let watchdog = "add.u32 %i, %i, 1; setp.gt.u32 %q, %i, 10000; @%q trap;";
    for blocks in [2, 600] {
        let program = grid(blocks, 32).warp(0, &[&until(&[vote, watchdog].concat())]);
        let mut options = Options::default();
        options.exploration = Exploration::Sample {
            seed: 0,
            schedules: 1,
        };
        let report = program
            .thread(32 * blocks - 1, &[COUNT_IN])
            .check_with(&options);
        assert!(report.completed && report.findings.is_empty(), "{report:?}");
    }
}

#[test]
fn no_sampled_schedule_trips_the_watchdog_of_a_warp_that_polls_together() {
    let vote = "ld.acquire.gpu.global.u32 %v, [flag]; setp.eq.u32 %p, %v, 4; vote.sync.all.pred %p, %p, -1;";
    let watchdog = "mov.u64 %w, %globaltimer; setp.gt.u64 %q, %w, 10000000000; @%q trap;";
    let announce = format!("mov.u32 %x, %tid.x; setp.eq.u32 %p, %x, 0; @%p {COUNT_IN}");
    let mut options = Options::default();
    options.exploration = Exploration::Sample {
        seed: 0,
        schedules: 16,
    };
    let report =
        (grid(4, 32).all(&[&announce, &until(&[vote, watchdog].concat())])).check_with(&options);
    assert!(report.completed && report.findings.is_empty(), "{report:?}");
}
