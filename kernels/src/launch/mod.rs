//! Kernels that overlap the one before, from sm_90, and blocks that take over others, from sm_100.

// ANCHOR: pending
#![cfg(any(target_feature = "sm_90", not(target_arch = "nvptx64")))]

#[cfg(any(target_feature = "sm_100", not(target_arch = "nvptx64")))]
mod stealing;

use core::cell::UnsafeCell;

#[cfg(any(target_feature = "sm_100", not(target_arch = "nvptx64")))]
pub use stealing::{Mailbox, for_each_block};

use crate::ptx::launch;
#[doc(alias("cudaTriggerProgrammaticLaunchCompletion", "griddepcontrol"))]
pub use crate::ptx::launch::launch_dependents;

/// A `T` in global memory that the kernel before may still be using (`launch.dependent`).
///
/// Make it the type behind a kernel's pointer. The only way to the data is then through the wait.
#[doc(alias("PDL", "cudaGridDependencySynchronize"))]
#[repr(transparent)]
pub struct Pending<T: ?Sized>(UnsafeCell<T>);

impl<T: ?Sized> Pending<T> {
    /// Waits until the kernel before has ended.
    #[inline(always)]
    pub fn wait(&self) -> *mut T {
        launch::wait_for_prerequisite();
        self.0.get()
    }
}
// ANCHOR_END: pending
