//! Small programs on which a machine is easily wrong. Their verdicts are model-labelled, from the
//! PTX manual.

use super::{Checked, nvcc, source};
use crate::support::Scratch;

/// Checks a file of `tests/kernels/verdicts`. A word of `arguments` with `-D` or `-arch` goes to nvcc.
fn check(name: &str, arguments: &str) -> Checked {
    let (scratch, path) = (Scratch::new(), source("verdicts").join(name));
    let (defines, arguments): (Vec<_>, Vec<_>) = (arguments.split_whitespace())
        .partition(|it| it.starts_with("-D") || it.starts_with("-arch"));
    let file = if name.ends_with(".cu") {
        let mut flags = defines;
        if !flags.iter().any(|it| it.starts_with("-arch")) {
            flags.push("-arch=sm_90a");
        }
        nvcc(&path, &scratch.path("kernel.ptx"), &flags);
        "kernel.ptx"
    } else {
        scratch.write(name, std::fs::read(path).unwrap());
        name
    };
    Checked::run(&scratch, &format!("{file} {}", arguments.join(" ")))
}

impl Checked {
    #[track_caller]
    fn assert_proven(self) {
        assert!(self.result["exhaustive"] == true, "{self}");
        self.has_verdict("ok");
    }
}

/// A test for each row: the file's stem, the launch, and the rules that it breaks.
macro_rules! ptx_cases {
    ($($name:ident $launch:literal => [$($rule:literal),*];)*) => {$(
        #[test]
        fn $name() {
            let checked = check(concat!(stringify!($name), ".ptx"), $launch).breaks(&[$($rule),*]);
            if checked.findings().is_empty() {
                checked.assert_proven();
            }
        }
    )*};
}

ptx_cases! {
    wide_load "--block 2" => ["trap.reached"];
    poll_reads_tid "--block 3" => ["trap.reached"];
    reduction_not_landed "--block 2" => ["race.in-flight", "trap.reached"];
    reduction_published_early "--grid 2 --arg buffer:16384" => ["race.in-flight", "trap.reached"];
    restricted_fence "--grid 2 --cluster 2" => ["race.unordered"];
    counter_never_zeroed "--block 4" => ["ub.unwritten"];
    wgmma_no_barrier "--block 128 --arg buffer:16384" => ["race.in-flight"];
    wgmma_one_warp_waited "--block 128 --arg buffer:16384" => ["race.wgmma-share"];
    accumulator_in_flight "--block 128 --arg buffer:16384" => ["ub.wgmma-registers"];
    mma_half_warp "--block 32 --arg buffer:16384" => ["ub.collective"];
    ldmatrix_as_barrier "--block 32 --arg buffer:16384" => ["race.unordered", "ub.unwritten"];
    shuffle_modes "--block 32 --arg buffer:16384" => ["deadlock.warp"];
    mixed_sizes "--block 2 --arg buffer:16384" => ["race.mixed-size"];
    noncoherent_load "--block 64 --arg buffer:16384" => ["race.noncoherent", "race.noncoherent-then-write"];
    register_pool "--block 384 --arg buffer:16384" => ["deadlock.registers"];
    acquire_after_relaxed "--grid 2 --arg buffer:16384" => [];
    restricted_proxy_fence "--grid 2 --cluster 2 --arg buffer:16384" => [];
    array_operand "--arg buffer:16384" => [];
    // An index counts the array's own elements, as ptxas has it, and these are bytes.
    array_operand_misaligned "--arg buffer:16384" => ["ub.misaligned"];
}

#[test]
fn allowing_what_is_contested_leaves_the_rest() {
    let launch = "--block 64 --arg buffer:16384 --allow contested";
    check("noncoherent_load.ptx", launch).breaks(&["race.noncoherent"]);
}

#[test]
fn every_one_of_five_races_is_reported() {
    let checked = check("five_races.ptx", "--block 2").breaks(&["race.same-value"]);
    assert_eq!(checked.findings().len(), 5);
}

#[test]
fn a_race_decides_the_verdict_beside_unwritten_memory() {
    check("ldmatrix_as_barrier.ptx", "--block 32 --arg buffer:16384").has_verdict("race");
}

#[test]
fn more_static_shared_memory_than_ptxas_allows_is_refused() {
    let checked = check("too_much_static_shared.rs", "");
    let error = checked.result["error"].as_str().unwrap_or_default();
    assert!(error.contains("dynamic"), "{checked}");
}

#[test]
fn bytes_belong_to_the_phase_that_announced_them() {
    check("announced_late.rs", "").breaks(&["race.stray-bytes"]);
    check("too_many_bytes.rs", "").breaks(&["race.stray-bytes"]);
}

#[test]
#[ignore = "needs nvcc"]
fn a_wait_through_a_vote_ends() {
    check("vote_poll.cu", "--grid 3 --block 32 --arg buffer:128").has_verdict("ok");
}

#[test]
#[ignore = "needs nvcc"]
fn a_timeout_expires_near_its_time() {
    check("timeout_overshoot.cu", "--arg u32:400").has_verdict("ok");
    check("timeout_overshoot.cu", "--arg u32:250").has_verdict("trap");
}

/// Checks the kernels `NAME_bad` and `NAME_good`, asserts that the second is ok, and gives the first.
fn twins(name: &str, launch: &str) -> Checked {
    let run = |twin| {
        check(
            &format!("{name}.cu"),
            &format!("--kernel {name}_{twin} {launch}"),
        )
    };
    let good = run("good").has_verdict("ok");
    assert!(!good.has_note("results_differ"), "{good}");
    run("bad")
}

impl Checked {
    fn has_note(&self, kind: &str) -> bool {
        let notes = self.result["notes"].as_array().unwrap();
        notes.iter().any(|it| it["kind"] == kind)
    }
}

/// After <https://github.com/proteneer/timemachine/pull/1218>.
#[test]
#[ignore = "needs nvcc"]
fn barriers_in_a_loop_of_uneven_length() {
    let launch = "--block 32 --arg buffer:160 --arg buffer:8 --arg u32:2 --arg u32:40";
    twins("syncthreads_uneven_loop", launch).has_verdict("undefined");
}

/// After <https://github.com/Mantevo/miniFE/issues/13>.
#[test]
#[ignore = "needs nvcc"]
fn a_sum_through_volatile_memory_depends_on_the_schedule() {
    let bad = twins("volatile_warp_sum", "--block 64 --arg buffer:4").has_verdict("ok");
    assert!(bad.has_note("results_differ"), "{bad}");
}

/// After <https://github.com/vllm-project/vllm/pull/41189>.
#[test]
#[ignore = "needs nvcc"]
fn a_grid_barrier_of_more_blocks_than_are_resident() {
    let launch =
        "--grid 200 --block 1 --shared 200000 --arg buffer:4 --arg buffer:800 --arg buffer:800";
    twins("grid_not_resident", launch).has_verdict("deadlock");
}

/// After <https://github.com/pytorch/pytorch/pull/128455>.
#[test]
#[ignore = "needs nvcc"]
fn the_last_block_needs_a_fence_after_its_ticket() {
    let launch = "--grid 3 --block 32 --arg buffer:384 --arg buffer:4 --arg buffer:128";
    twins("last_block_no_acquire", launch).has_verdict("race");
    let launch = format!("-DFENCE_EVERY_THREAD {launch}");
    twins("last_block_no_acquire", &launch).has_verdict("race");
}

/// After <https://github.com/vllm-project/flash-attention/pull/182>.
#[test]
#[ignore = "needs nvcc"]
fn an_accumulator_is_handed_back_before_its_load_is_over() {
    let launch = "-arch=sm_100a --block 160 --arg buffer:1024";
    twins("tmem_load_release", launch).breaks(&["race.tmem"]);
}

/// After <https://github.com/NVIDIA/cutlass/issues/3435>.
#[test]
#[ignore = "needs nvcc"]
fn a_pair_allocates_with_no_cluster_barrier() {
    let launch = "-arch=sm_100a --grid 2 --block 32 --arg buffer:8";
    twins("pair_alloc_unsynced", launch).breaks(&["ub.pair"]);
}

/// After <https://github.com/facebookexperimental/triton/pull/1723>.
#[test]
#[ignore = "needs nvcc"]
fn a_cancel_request_overwrites_a_reply_that_was_just_read() {
    let launch = "-arch=sm_100a --grid 4 --block 32 --arg buffer:512";
    twins("clc_response_reuse", launch).breaks(&["race.read-then-bulk"]);
}

/// After <https://github.com/deepseek-ai/DeepGEMM/pull/343>.
#[test]
#[ignore = "needs nvcc"]
fn a_tensor_map_changes_under_a_copy() {
    let launch = "--arg tensormap:2:64x8:64x8 --arg buffer:1024 --arg buffer:8";
    twins("tensormap_update_in_flight", launch).breaks(&["race.in-flight"]);
}

/// After <https://github.com/NVIDIA/cutlass/pull/3279>.
#[test]
#[ignore = "needs nvcc"]
fn one_role_does_not_wait_for_the_kernel_before() {
    let launch = "--block 64 --arg buffer:8 --arg buffer:256";
    twins(
        "pdl_one_role_waits",
        &format!("{launch} --after bounds_writer"),
    )
    .breaks(&["race.dependent-launch"]);
}
