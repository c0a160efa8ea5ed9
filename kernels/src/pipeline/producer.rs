//! The side of a pipeline that fills stages.

use super::{Cursor, Pipeline};
use crate::barrier::{Barrier, InShared, Storage};
use crate::copy::memcpy_async;
use crate::scope::{Block, Scope};

// ANCHOR: producer
/// One producer's place in a [`Pipeline`].
pub struct Producer<'a, T, const STAGES: usize, S: Scope = Block, M: Storage<S> = InShared> {
    pipeline: &'a Pipeline<T, STAGES, S, M>,
    cursor: Cursor<STAGES>,
}

impl<T: Copy, const STAGES: usize, S: Scope, M: Storage<S>> Pipeline<T, STAGES, S, M> {
    /// A handle that starts at the first stage.
    ///
    /// # Safety
    ///
    /// No more are made than the pipeline has producers, and all handles are within one instance of its
    /// scope, and in its block if it is in shared memory (`pipeline.handles`).
    pub unsafe fn producer(&self) -> Producer<'_, T, STAGES, S, M> {
        let cursor = Cursor::default();
        Producer {
            pipeline: self,
            cursor,
        }
    }
}

impl<'a, T: Copy, const STAGES: usize, S: Scope, M: Storage<S>> Producer<'a, T, STAGES, S, M> {
    /// Blocks until every consumer has released the next stage, and returns it.
    #[doc(alias = "producer_acquire")]
    #[track_caller]
    pub fn acquire(&mut self) -> Empty<'a, T, S, M> {
        let (pipeline, stage) = (self.pipeline, self.cursor.stage());
        // SAFETY: the stage cannot be released again before this producer commits it. In lap 0 this
        // names the phase before the first, which is over from the start.
        unsafe { pipeline.empty[stage].wait_parity(self.cursor.lap.wrapping_sub(1)) };
        self.cursor.advance();
        Empty {
            buffer: pipeline.buffers[stage].get().cast(),
            full: &pipeline.full[stage],
        }
    }
}
// ANCHOR_END: producer

// ANCHOR: empty
/// A stage that its producers may write.
#[must_use = "the consumers wait until the stage is committed"]
pub struct Empty<'a, T, S: Scope = Block, M: Storage<S> = InShared> {
    buffer: *mut T,
    full: &'a Barrier<S, M>,
}

impl<T: Copy, S: Scope, M: Storage<S>> Empty<'_, T, S, M> {
    /// The buffer, for ordinary writes and for copies.
    pub fn as_ptr(&self) -> *mut T {
        self.buffer
    }

    /// The barrier to give to copies into the buffer.
    pub fn barrier(&self) -> &Barrier<S, M> {
        self.full
    }

    /// Hands the stage over. Consumers get it when all producers have, and their copies have landed.
    ///
    /// # Safety
    ///
    /// The buffer will then hold a `T`, and the caller writes it no more (`pipeline.commit`). Other
    /// threads can use that value (`ptx.portable`). If a copy is in flight, some consumer will wait
    /// for the stage (`pipeline.end`).
    #[doc(alias = "producer_commit")]
    #[track_caller]
    pub unsafe fn commit(self) {
        // SAFETY: a producer commits once a lap, after the consumers saw the last lap's phase end.
        unsafe { self.full.arrive() };
    }

    /// Starts a copy of `*from` into the buffer, and commits the stage.
    ///
    /// # Safety
    ///
    /// As for [`memcpy_async`] and [`commit`](Self::commit). No other producer writes the buffer.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn fill(self, from: *const T) {
        // SAFETY: the caller's promise.
        unsafe {
            memcpy_async(self.buffer, from, 1, self.full);
            self.commit();
        }
    }
}
// ANCHOR_END: empty
