//! Programs as nvcc builds them.

use std::path::Path;
use std::process::Command;

use super::{report, source};
use crate::support::{Ran, Scratch};

const USUAL: &str = "-arch=sm_90 -cudart shared";

fn build(source: &Path, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-lineinfo", "-o", "program"]).arg(source);
    nvcc.args(flags.split_whitespace());
    Ran::of(nvcc.current_dir(scratch.path(""))).exits(0);
    scratch
}

fn run(scratch: &Scratch) -> Ran {
    scratch.run(&["run", "--report", "report.json", "--", "./program"])
}

#[test]
#[ignore = "needs nvcc"]
fn queries_and_bad_calls_get_a_cards_answers() {
    let ran = run(&build(&source("answers.cu"), USUAL)).exits(1);
    let recorded = std::fs::read_to_string(source("answers.txt")).unwrap();
    assert_eq!(ran.stdout, recorded);
    ran.says("verdict: trap").says(
        "a launch of `bounded` fails with cudaErrorInvalidValue: it takes at most 64 threads",
    );
}

#[test]
#[ignore = "needs nvcc"]
fn every_kind_of_memory_and_launch_gives_its_result() {
    let flags = format!("{USUAL} --default-stream per-thread");
    let ran = run(&build(&source("memory.cu"), &flags)).exits(0);
    assert_eq!(ran.stdout, "host: before\nkernel: 42\nhost: after\n");
}

#[test]
#[ignore = "needs nvcc"]
fn a_program_may_link_the_driver_for_a_tensor_map() {
    // A toolkit may lack the driver's library, and the linker needs only the name.
    let driver = Scratch::new();
    driver.write("cuda.c", "void cuTensorMapEncodeTiled(void) {}");
    let flags = [
        "-shared",
        "-Wl,-soname,libcuda.so.1",
        "cuda.c",
        "-o",
        "libcuda.so",
    ];
    Ran::of(Command::new("cc").args(flags).current_dir(driver.path(""))).exits(0);
    let folder = driver.path("");
    let folder = folder.display();
    let flags = format!("{USUAL} -L{folder} -lcuda -Xlinker --disable-new-dtags,-rpath={folder}");
    let ran = run(&build(&source("transpose.cu"), &flags)).exits(0);
    assert_eq!(ran.stdout, "0 wrong\n");
}

#[test]
#[ignore = "needs nvcc"]
fn ptx_is_found_however_it_is_packed() {
    for packing in [
        "--compress-mode=speed",
        "--compress-mode=none",
        "-rdc=true",
        "-G",
    ] {
        let flags = format!("-arch=sm_90a -cudart shared {packing}");
        let ran = run(&build(&source("targets.cu"), &flags)).exits(0);
        assert_eq!(
            ran.stdout, "900, with the features of one card\n",
            "{packing}"
        );
    }
}

#[test]
#[ignore = "needs nvcc"]
fn the_card_chooses_among_targets() {
    let flags = "-cudart shared -gencode arch=compute_75,code=compute_75 \
                 -gencode arch=compute_90,code=compute_90 -gencode arch=compute_90a,code=compute_90a";
    let scratch = build(&source("targets.cu"), flags);
    for (arch, printed) in [("sm_80", "750\n"), ("sm_100", "900\n")] {
        let ran = scratch.run(&["run", "--arch", arch, "./program"]).exits(0);
        assert_eq!(ran.stdout, printed);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_wrong_build_is_told_the_way_out() {
    let targets = source("targets.cu");
    let linked_statically = build(&targets, "-arch=sm_90");
    run(&linked_statically).exits(2).says("-cudart shared");
    let without_ptx = build(
        &targets,
        "-cudart shared -gencode arch=compute_90,code=sm_90",
    );
    run(&without_ptx).exits(2).says("code=compute_90");
}

#[test]
#[ignore = "needs nvcc"]
fn a_contested_finding_counts_if_denied_and_uncomputed_bytes_are_reported() {
    let scratch = build(&source("doubts.cu"), USUAL);
    run(&scratch)
        .exits(0)
        .says("warning[race.")
        .says("4 bytes, the first at offset 4");
    let report = report(&scratch);
    let warning = report["warnings"][0]["message"].as_str().unwrap();
    assert!(warning.contains("did not compute"), "{report}");
    let denied = scratch.run(&["run", "--deny", "contested", "./program"]);
    denied.exits(1).says("error[race.");
}

#[test]
#[ignore = "needs nvcc"]
fn mistakes_of_the_host_are_reported() {
    let scratch = build(&source("mistakes.cu"), USUAL);
    let run = |words: &str| scratch.run(&Vec::from_iter(words.split(' ')));
    for mistake in ["overrun", "pinned", "freed", "reset"] {
        let ran = run(&format!("run ./program {mistake}"));
        ran.exits(1).says("error[ub.out-of-bounds]");
    }
    run("run --save saved ./program grid")
        .exits(1)
        .says("verdict: trap");
    run("check saved/1.launch").exits(1);
    run("run ./program huge").exits(2).says("limit is 64 GiB");
    run("run --time 0.2 ./program sleep")
        .exits(2)
        .says("by `--time`");
    run("run --only-blocks 0 ./program chain")
        .exits(0)
        .says("lack the other blocks' results");
    run("run ./program unwritten")
        .exits(0)
        .says("`cudaMalloc #1` that nothing wrote");
    run("run ./program repeat")
        .exits(1)
        .says("launch 4:")
        .says("4 launches: 3 explored exhaustively, 1 bounded");
    run("run ./program calls")
        .exits(0)
        .says("`cudaMemcpy` fails with cudaErrorInvalidValue")
        .says("`cudaMemPrefetchAsync` fails")
        .says("`cudaFree` fails");
}

#[test]
#[ignore = "needs nvcc"]
fn a_dependent_launch_overlaps_the_one_before_it() {
    let scratch = build(&source("dependent.cu"), USUAL);
    let run = |mode| scratch.run(&["run", "--save", mode, "--", "./program", mode]);
    for mode in ["waits", "in-order", "synchronised", "joined", "timed"] {
        let ran = run(mode).exits(0);
        assert_eq!(ran.stdout, "42\n");
        assert!(!ran.stderr.contains("different streams"));
    }
    run("streams").exits(0).says("different streams");
    run("early")
        .exits(1)
        .says("race.dependent-launch")
        .says("`produce` writes it");
    (scratch.run(&["check", "early/2.launch"]).exits(1)).says("race.dependent-launch");
}
