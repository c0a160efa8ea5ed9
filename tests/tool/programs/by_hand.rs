//! What can be tested with no CUDA toolkit.

use std::process::Command;
use std::sync::LazyLock;

use super::{report, source};
use crate::support::{Ran, Scratch};

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    // Each test may be a process of its own, so the program is renamed into place.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/by_hand");
    let mut rustc = Command::new("rustc");
    rustc.arg("--edition=2024").arg(source("by_hand.rs"));
    Ran::of(rustc.arg("--out-dir").arg(folder.path())).exits(0);
    std::fs::rename(folder.path().join("by_hand"), program).unwrap();
    program.to_owned()
});

fn run_in(scratch: &Scratch, flags: &str, steps: &str) -> Ran {
    let mut command = scratch.command(&["run", "--report", "report.json"]);
    command
        .args(flags.split_whitespace())
        .args(["--", &PROGRAM]);
    Ran::of(command.args(steps.split_whitespace()))
}

fn run(flags: &str, steps: &str) -> Ran {
    run_in(&Scratch::new(), flags, steps)
}

#[test]
fn memory_outlives_a_launch_and_the_output_is_the_programs() {
    let scratch = Scratch::new();
    let ran = run_in(&scratch, "", "add print add add print").exits(0);
    assert_eq!(ran.stdout, "2\n6\n");
    ran.says("whatever its stream")
        .says("3 launches: 3 explored exhaustively\nverdict: ok\n");
    let report = report(&scratch);
    assert_eq!(report["verdict"], "ok");
    assert_eq!(report["launches"][2]["launch"]["block"][0], 2);
}

#[test]
fn with_no_fault_it_exits_as_the_program_does() {
    run("", "add exit").exits(7).says("verdict: ok");
    run("", "add abort").exits(134).says("SIGABRT");
    run("", "race exit").exits(1);
}

#[test]
fn a_finding_is_shown_once_and_reported_for_each_launch() {
    let scratch = Scratch::new();
    let ran = run_in(&scratch, "", "add race race").exits(1);
    assert_eq!(ran.stderr.matches("error[race.").count(), 1, "{ran:?}");
    ran.says("launch 2: race --grid 1 --block 2");
    let report = report(&scratch);
    let verdicts = [0, 1, 2].map(|index| &report["launches"][index]["verdict"]);
    assert_eq!(verdicts, ["ok", "race", "race"]);
}

#[test]
fn a_finding_can_be_allowed_or_accepted() {
    run("--allow race.unordered", "race").exits(0);
    let scratch = Scratch::new();
    run_in(&scratch, "--write-baseline known.json", "race").exits(0);
    run_in(&scratch, "--baseline known.json", "race").exits(0);
    run_in(&scratch, "--baseline known.json", "race hang").exits(1);
}

#[test]
fn a_hang_stops_the_program_and_a_trap_fails_its_next_call() {
    let hung = run("", "hang print").exits(1).says("verdict: deadlock");
    assert_eq!(hung.stdout, "");
    let trapped = run("", "fail print").exits(1).says("verdict: trap");
    assert_eq!(trapped.stdout, "error 719\n");
}

#[test]
fn a_kernel_must_not_use_freed_memory() {
    run("", "free add").exits(1).says("cudaMalloc #1");
}

#[test]
fn a_saved_launch_has_the_same_findings_and_is_not_overwritten() {
    let scratch = Scratch::new();
    run_in(&scratch, "--save saved", "add race").says("txbarrier check saved/2.launch");
    scratch.run(&["check", "saved/1.launch"]).exits(0);
    let checked = scratch.run(&["check", "--json", "saved/2.launch"]).exits(1);
    assert_eq!(
        checked.json()["findings"][0]["message"],
        report(&scratch)["launches"][1]["findings"][0]["message"]
    );
    run_in(&scratch, "--save saved", "add")
        .exits(2)
        .says("another run");
}

#[test]
fn what_cannot_be_checked_has_no_verdict() {
    run("", "print").exits(2).says("launched no kernel");
    run("", "machine-code add")
        .exits(2)
        .says("no PTX of `add` for sm_90");
    run("--arch sm_80", "add")
        .exits(2)
        .says("that runs compute_90");
    run("--time 0", "add").exits(2).says("by `--time`");
    let missing = Scratch::new().run(&["run", "./missing"]);
    missing.exits(2).says("cannot run ./missing");

    let scratch = Scratch::new();
    let ran = run_in(&scratch, "", "add graph print").exits(2);
    assert_eq!(ran.says("`cudaGraphCreate`").says("no graph").stdout, "");
    assert_eq!(report(&scratch)["verdict"], "unsupported");
}

#[test]
fn each_process_of_a_script_has_its_own_device() {
    let script = format!("'{0}' add print && '{0}' add print", *PROGRAM);
    let ran = Scratch::new().run(&["run", "sh", "-c", &script]).exits(0);
    assert_eq!(ran.says("2 launches").stdout, "2\n2\n");
}
