//! CUTLASS's and Triton's kernels for sm_100. Their libraries place the barriers, so each twin is the
//! edit to the PTX that a bug in the library would make.

use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use super::{Checked, line_of, source, use_python_package};
use crate::support::{Ran, Scratch};

/// Checks a saved launch after replacing a pattern in its PTX.
fn twin(scratch: &Scratch, name: &str, pattern: &str, replacement: &str) -> Checked {
    let mut launch: Value = serde_json::from_str(&scratch.read(&format!("{name}.launch"))).unwrap();
    let (pattern, ptx) = (
        Regex::new(pattern).unwrap(),
        launch["ptx"].as_str().unwrap(),
    );
    assert!(pattern.is_match(ptx), "the PTX has no `{pattern}`");
    launch["ptx"] = pattern.replace_all(ptx, replacement).into();
    scratch.write("twin.launch", launch.to_string());
    Checked::run(scratch, "twin.launch --allow contested")
}

const NO_DEALLOCATION: &str = r"(@\S+ )?tcgen05\.dealloc[^;]*;";
const NO_STORE_WAIT: &str = r"tcgen05\.wait::st[^;]*;";

#[test]
#[ignore = "needs nvcc, and CUTLASS's headers in CUTLASS_INCLUDE"]
fn cutlass() {
    let (scratch, headers) = (Scratch::new(), std::env::var("CUTLASS_INCLUDE").unwrap());
    let flags = "-std=c++17 -arch=compute_100a -code=compute_100a -cudart shared -lineinfo
                 --expt-relaxed-constexpr -o program -I";
    let mut nvcc = Command::new("nvcc");
    nvcc.args(flags.split_whitespace()).arg(&headers);
    nvcc.arg(source("products/cutlass_pairs.cu"));
    Ran::of(nvcc.current_dir(scratch.path(""))).exits(0);
    let ran = scratch.run(&["run", "--arch", "sm_100", "--save", ".", "--", "./program"]);
    assert_eq!(ran.exits(0).stdout, "0 wrong\n");

    let kernel = "cutlass/gemm/kernel/sm100_gemm_tma_warpspecialized.hpp";
    let mainloop = "cutlass/gemm/collective/sm100_mma_warpspecialized.hpp";
    for (pattern, replacement, rule, file, code) in [
        (
            NO_DEALLOCATION,
            "",
            "ub.tmem-leak",
            kernel,
            "tmem_allocator.allocate(",
        ),
        // Each block's copies signal its own barrier.
        (
            r"(cp\.async\.bulk\.tensor\S*)\.cta_group::2",
            "$1",
            "ub.copy-operands",
            mainloop,
            "copy(observed_tma_load_a_->with(",
        ),
        // The commit that frees a stage reaches only the even block.
        (
            r"(tcgen05\.commit\S*)\.multicast::cluster(\S* \S+), \S+;",
            "$1$2;",
            "deadlock.bytes",
            mainloop,
            ".producer_acquire(",
        ),
    ] {
        let file = Path::new(&headers).join(file);
        let text = std::fs::read_to_string(&file).unwrap();
        let line = text.lines().position(|it| it.contains(code)).unwrap() + 1;
        twin(&scratch, "1", pattern, replacement).finds(rule, &file, line as u64);
    }
}

#[test]
#[ignore = "needs Triton"]
fn triton() {
    let (scratch, source) = (Scratch::new(), source("products/triton_blackwell.py"));
    let mut python = Command::new("python3");
    use_python_package(&mut python, &scratch);
    Ran::of(python.arg(&source).arg(scratch.path(""))).exits(0);

    let more_bytes = r"(mbarrier\.arrive\.expect_tx\S* _, \S+) 32768";
    let fewer_columns = r"(tcgen05\.(de)?alloc[^;]*), 256;";
    for (kernel, fault, pattern, replacement, rule) in [
        ("product", "leak", NO_DEALLOCATION, "", "ub.tmem-leak"),
        ("product", "bytes", more_bytes, "$1 49152", "deadlock.bytes"),
        ("product", "zeros", NO_STORE_WAIT, "", "race.tmem"),
        (
            "attention",
            "commit",
            r"@\S+ tcgen05\.commit[^;]*;",
            "",
            "deadlock.arrivals",
        ),
        ("attention", "stores", NO_STORE_WAIT, "", "race.tmem"),
        (
            "attention",
            "columns",
            fewer_columns,
            "$1, 128;",
            "ub.tmem-address",
        ),
    ] {
        twin(&scratch, kernel, pattern, replacement).finds(rule, &source, line_of(&source, fault));
    }
}
