//! GPU barriers with transaction counts and scopes, as the txbarrier specification defines them.

// ANCHOR: attributes
#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        auto_traits,
        link_llvm_intrinsics,
        specialization
    ),
    allow(incomplete_features, internal_features)
)]
// ANCHOR_END: attributes

mod barrier;
mod checked;
pub mod cluster;
mod completion;
pub mod copy;
pub mod cuda;
mod engine;
mod grid;
mod group;
mod handle;
pub mod launch;
mod mapped;
mod named;
mod pause;
pub mod pipeline;
#[cfg(target_arch = "nvptx64")]
mod portable;
pub mod ptx;
pub mod scope;
mod shared;
#[cfg(feature = "sources")]
#[doc(hidden)]
pub mod sources;
pub mod tensor;
pub mod tensor_memory;
pub mod thread;

pub use barrier::{
    Arrivals, Barrier, BlockBarrier, ClusterBarrier, Counting, Deadline, DeviceBarrier, GroupToken,
    InGlobal, InLocal, InShared, ManyThreads, Movable, Storage, SystemBarrier, ThreadBarrier,
    Token, Tx, TxBarrier,
};
pub use completion::{Completion, CompletionFunction, Rearm};
pub use engine::{Implementation, NoCompletion};
pub use grid::{Grid, GridBarrier};
pub use group::{Group, Warp};
pub use handle::{Member, Participant, Shares, Team};
pub use mapped::{MappedBarrier, Side};
pub use named::NamedBarrier;
pub use pipeline::Pipeline;
pub use scope::{Block, Cluster, Device, Scope, System, Thread};
pub use shared::{Shared, SharedStatic};
