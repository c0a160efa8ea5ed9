//! How a launch stands to the kernels before and after it, under programmatic dependent launch.

use std::collections::BTreeSet;

use crate::order::View;
use crate::setup::BlockId;

/// No thread of the launch can tell any of this. It goes into the launch's trail.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overlap {
    /// The past of each `griddepcontrol.launch_dependents`, if there has been one.
    pub triggered: Option<View>,
    /// What fences have released before those, to the whole device.
    pub released: View,
    /// The blocks in which some thread has waited for the kernel before.
    pub waiting: BTreeSet<BlockId>,
    /// Those that can trigger before that.
    pub early: BTreeSet<BlockId>,
}

impl Overlap {
    /// Whether its dependent cannot start until the kernel before it has ended.
    pub fn outlasts_prerequisite(&self) -> bool {
        !self.waiting.is_subset(&self.early)
    }
}
