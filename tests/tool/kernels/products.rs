//! Pipelined matrix products from CUTLASS and Triton, each through eight steps.

use std::path::Path;
use std::process::Command;

use super::{Checked, marks, nvcc, source};
use crate::support::{Ran, Scratch};

/// The line whose `twin:` comment names `fault`.
fn line_of(source: &Path, fault: &str) -> u64 {
    let mut marks = marks(source, " twin: ").into_iter();
    marks.find(|(_, faults)| faults.contains(fault)).unwrap().0
}

#[test]
#[ignore = "needs nvcc, and CUTLASS's headers in CUTLASS_INCLUDE"]
fn cutlass() {
    let (scratch, source) = (Scratch::new(), source("products/cutlass_product.cu"));
    let headers = std::env::var("CUTLASS_INCLUDE").unwrap();
    let flags = ["-arch=sm_90a", "--expt-relaxed-constexpr", "-I", &headers];
    nvcc(&source, &scratch.path("product.ptx"), &flags);
    let check = |kernel: &str, blocks: u32| {
        let (rows, part) = (128 * blocks, 128 / blocks);
        let launch = format!(
            "product.ptx --kernel {kernel} --grid {blocks} --block 384 --shared 131136
             --arg tensormap:2:512x{rows}:64x128 --arg tensormap:2:512x128:64x{part}
             --arg buffer:{} --arg u32:8",
            rows * 128 * 4
        );
        Checked::run(&scratch, &launch)
    };

    check("single", 1).has_verdict("ok");
    // One thread of a warpgroup frees a stage for each block, with an arrival at block scope.
    let multicast = check("multicast", 2).breaks(&["race.scope-reuse", "race.wgmma-share"]);
    assert!(
        multicast
            .findings()
            .iter()
            .all(|it| it["contested"] == true)
    );
    check("multicast --allow contested", 2).has_verdict("ok");

    for (kernel, blocks) in [("single", 1), ("multicast", 2)] {
        for (fault, verdict, rule) in [
            ("bytes", "deadlock", "deadlock.bytes"),
            ("parity", "deadlock", "deadlock.arrivals"),
            ("release", "race", "race.in-flight"),
        ] {
            check(&format!("{kernel}_{fault}"), blocks)
                .has_verdict(verdict)
                .finds(rule, &source, line_of(&source, fault));
        }
    }
}

#[test]
#[ignore = "needs Triton"]
fn triton() {
    let (scratch, source) = (Scratch::new(), source("products/triton_product.py"));
    let mut python = Command::new("python3");
    python.env("TRITON_HOME", scratch.path("home"));
    Ran::of(python.arg(&source).arg("ptx").arg(scratch.path(""))).exits(0);
    // Triton passes a descriptor's shape and strides after its map, and two scratch buffers last.
    let descriptor = |columns: u32| {
        format!(
            "--arg tensormap:2:{columns}x128:64x128 --arg u32:128 --arg u32:{columns} --arg u64:{columns} --arg u64:1"
        )
    };
    let check = |name: &str| {
        let tensors = [512, 512, 128].map(descriptor).join(" ");
        Checked::run(
            &scratch,
            &format!("{name}.ptx --shared 98328 {tensors} --arg u32:8 --arg u64:0 --arg u64:0"),
        )
    };

    check("product").has_verdict("ok");
    for (fault, verdict, rule) in [
        ("bytes", "deadlock", "deadlock.bytes"),
        // A wait that passes a lap early lets the loop arrive on a phase that has no room for it.
        ("parity", "undefined", "deadlock.arrivals"),
        ("release", "race", "race.in-flight"),
    ] {
        check(&format!("product_{fault}"))
            .has_verdict(verdict)
            .finds(rule, &source, line_of(&source, fault));
    }
}
