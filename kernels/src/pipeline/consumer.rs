//! The side of a pipeline that reads stages.

use core::ops::Deref;

use super::{Cursor, Pipeline};
use crate::barrier::{Barrier, Deadline, InShared, Storage};
use crate::scope::{Block, Scope};

// ANCHOR: consumer
/// One consumer's place in a [`Pipeline`].
pub struct Consumer<'a, T, const STAGES: usize, S: Scope = Block, M: Storage<S> = InShared> {
    pipeline: &'a Pipeline<T, STAGES, S, M>,
    cursor: Cursor<STAGES>,
}

impl<T: Copy, const STAGES: usize, S: Scope, M: Storage<S>> Pipeline<T, STAGES, S, M> {
    /// A handle that starts at the first stage.
    ///
    /// # Safety
    ///
    /// No more are made than the pipeline has consumers, and all handles are within one instance of its
    /// scope, and in its block if it is in shared memory (`pipeline.handles`).
    pub unsafe fn consumer(&self) -> Consumer<'_, T, STAGES, S, M> {
        let cursor = Cursor::default();
        Consumer {
            pipeline: self,
            cursor,
        }
    }
}
// ANCHOR_END: consumer

// ANCHOR: wait
impl<'a, T: Copy, const STAGES: usize, S: Scope, M: Storage<S>> Consumer<'a, T, STAGES, S, M> {
    /// Blocks until the next stage is full, and returns it.
    #[doc(alias = "consumer_wait")]
    #[track_caller]
    pub fn wait(&mut self) -> Full<'a, T, S, M> {
        // SAFETY: the stage cannot be filled again before this consumer releases it.
        unsafe { self.pipeline.full[self.cursor.stage()].wait_parity(self.cursor.lap) };
        self.take()
    }

    /// Like [`wait`](Self::wait), but gives up after a `Duration` or at a [`Deadline`].
    #[doc(alias = "consumer_wait_for")]
    #[track_caller]
    pub fn try_wait(&mut self, limit: impl Into<Deadline>) -> Option<Full<'a, T, S, M>> {
        let full = &self.pipeline.full[self.cursor.stage()];
        // SAFETY: as in `wait`.
        unsafe { full.try_wait_parity(self.cursor.lap, limit) }.then(|| self.take())
    }

    fn take(&mut self) -> Full<'a, T, S, M> {
        let (pipeline, stage) = (self.pipeline, self.cursor.stage());
        self.cursor.advance();
        Full {
            buffer: pipeline.buffers[stage].get().cast(),
            empty: &pipeline.empty[stage],
        }
    }
}
// ANCHOR_END: wait

// ANCHOR: full
/// A stage that a consumer may read. Dropping it releases the stage.
#[doc(alias = "consumer_release")]
pub struct Full<'a, T, S: Scope = Block, M: Storage<S> = InShared> {
    buffer: *const T,
    empty: &'a Barrier<S, M>,
}

impl<T, S: Scope, M: Storage<S>> Deref for Full<'_, T, S, M> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the producers left a `T`, and write no more until this is dropped.
        unsafe { &*self.buffer }
    }
}

impl<T, S: Scope, M: Storage<S>> Drop for Full<'_, T, S, M> {
    fn drop(&mut self) {
        // SAFETY: a consumer releases once a lap, after the producers saw the last lap's phase end.
        unsafe { self.empty.arrive() };
    }
}
// ANCHOR_END: full
