//! A ring of buffers between threads that fill them and threads that read them.

mod consumer;
mod producer;

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;

pub use consumer::{Consumer, Full};
pub use producer::{Empty, Producer};

use crate::barrier::{Barrier, InShared, Storage};
use crate::scope::{Block, Scope};
use crate::shared::Shared;
use crate::thread;

// ANCHOR: type
/// `STAGES` buffers of type `T`, which producers fill and consumers read in turn.
///
/// Unlike `cuda::pipeline` it owns the buffers, and fills them by bulk copies where it can. Unlike
/// with CUTLASS's pipelines, the caller keeps no index, parity or byte count.
#[doc(alias = "pipeline_shared_state")]
#[doc(alias = "PipelineTmaAsync")]
#[repr(C)]
pub struct Pipeline<T, const STAGES: usize, S: Scope = Block, M: Storage<S> = InShared> {
    /// First, so that they have the alignment of the pipeline's place.
    buffers: [UnsafeCell<MaybeUninit<T>>; STAGES],
    /// Phase `n` of a stage's barrier ends when lap `n` has filled it.
    full: [Barrier<S, M>; STAGES],
    /// Phase `n` of a stage's barrier ends when lap `n` has released it.
    empty: [Barrier<S, M>; STAGES],
}

/// A handle's place in the ring.
#[derive(Default)]
struct Cursor<const STAGES: usize> {
    stage: u32,
    lap: u32,
}

impl<const STAGES: usize> Cursor<STAGES> {
    fn stage(&self) -> usize {
        // SAFETY: `advance` keeps it so, and a pipeline has at least one stage.
        unsafe { core::hint::assert_unchecked((self.stage as usize) < STAGES) };
        self.stage as usize
    }

    fn advance(&mut self) {
        self.stage += 1;
        if self.stage as usize == STAGES {
            (self.stage, self.lap) = (0, self.lap.wrapping_add(1));
        }
    }
}
// ANCHOR_END: type

// ANCHOR: setup
impl<T: Copy, const STAGES: usize> Pipeline<T, STAGES> {
    /// Makes a pipeline in shared memory, and publishes it to the block.
    ///
    /// # Safety
    ///
    /// Every thread of the block makes this call in step, with the same arguments (`phase.setup`).
    /// The rest is as for [`init`](Self::init).
    #[track_caller]
    pub unsafe fn setup(place: &Shared<Self>, producers: u32, consumers: u32) -> &Self {
        if thread::is_first() {
            // SAFETY: the caller's promise.
            unsafe { Self::init(place.as_ptr(), producers, consumers) };
        }
        thread::sync_block();
        // SAFETY: it is initialised now.
        unsafe { &*place.as_ptr() }
    }
}
// ANCHOR_END: setup

// ANCHOR: lifetime
impl<T: Copy, const STAGES: usize, S: Scope, M: Storage<S>> Pipeline<T, STAGES, S, M> {
    /// Makes a pipeline at `place` for so many producers and consumers. All stages start empty.
    ///
    /// # Safety
    ///
    /// As for [`Barrier::init`], with each count.
    #[track_caller]
    pub unsafe fn init<'a>(place: *mut Self, producers: u32, consumers: u32) -> &'a Self {
        const { assert!(STAGES > 0, "a pipeline needs at least one stage") };
        #[cfg(target_arch = "nvptx64")]
        const {
            assert!(
                <T as crate::portable::Portability>::PORTABLE,
                "ptx.portable: a stage refers to something that is not `Sync`"
            )
        };
        // SAFETY: the caller owns `place`, and the buffers need no value.
        unsafe {
            for stage in 0..STAGES {
                Barrier::init(&raw mut (*place).full[stage], producers);
                Barrier::init(&raw mut (*place).empty[stage], consumers);
            }
            &*place
        }
    }

    /// Ends the pipeline's life, so that its memory can be reused.
    ///
    /// # Safety
    ///
    /// Every other use, and the end of every copy, happens before this call (`pipeline.end`).
    pub unsafe fn invalidate(&self) {
        for barrier in self.full.iter().chain(&self.empty) {
            // SAFETY: the caller is the last user.
            unsafe { barrier.invalidate() };
        }
    }
}
// ANCHOR_END: lifetime
