//! One small function for each PTX instruction. All of the crate's `asm!` is here.
//!
//! Every function exists on every target, so that callers can choose with `if` on [`SM_80`] and
//! [`SM_90`]. The assembler refuses a kernel that keeps a call which its target lacks. On the host
//! only [`atomic`] works, and the rest panics.
//!
//! No `asm!` that synchronises is `nomem`, `readonly` or `pure`, so the compiler moves no access
//! across it. None is `.aligned` where PTX has another form, because the compiler may copy it into
//! divergent branches.

// ANCHOR: targets
#![allow(unsafe_op_in_unsafe_fn, reason = "each body is one instruction")]
#![cfg_attr(
    not(target_arch = "nvptx64"),
    allow(unused, reason = "no operand is used")
)]

// Other compilers name their targets otherwise, as rust-cuda does with `compute_80`. Every test
// below would then fail, and choose the oldest instructions in silence.
#[cfg(all(
    target_arch = "nvptx64",
    not(any(target_feature = "sm_70", target_feature = "sm_75"))
))]
compile_error!("txbarrier needs rustc's own nvptx back end, with `-Ctarget-cpu=sm_75` or later");

/// Whether the target is sm_80 or later, with the mbarrier and `cp.async`.
pub const SM_80: bool = cfg!(target_feature = "sm_80");

/// Whether the target is sm_90 or later, with transaction counts, bulk copies and clusters.
pub const SM_90: bool = cfg!(target_feature = "sm_90");

#[cfg(not(target_arch = "nvptx64"))]
macro_rules! host_asm {
    ($($instruction:tt)*) => {
        panic!("a PTX instruction cannot run on the host")
    };
}

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;
#[cfg(not(target_arch = "nvptx64"))]
use host_asm as asm;
// ANCHOR_END: targets

#[macro_use]
mod qualifiers;

mod address;
pub mod atomic;
pub mod barrier;
pub mod bulk;
pub mod cp_async;
mod declare;
pub mod launch;
pub mod mbarrier;
pub mod remote;
pub(crate) mod special;
pub mod tcgen05;
pub mod tensor;
mod time;
pub mod warp;
pub(crate) mod word;

pub use address::*;
pub use time::*;
