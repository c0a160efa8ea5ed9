//! What an agent is doing between two steps.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stance {
    /// It can take a step.
    Ready,
    /// By physical address.
    AtMbarrier(u64),
    Polls(u64),
    AtNamed(u32),
    AtCluster,
    AwaitsLanes,
    AwaitsGroup,
    AwaitsRegisters,
    AwaitsTensorMemory,
    /// It goes round a loop in which nothing changes.
    Loops,
    Exited,
    Halted,
}
