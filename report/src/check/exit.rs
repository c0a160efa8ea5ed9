//! Exit statuses.

use std::process::ExitCode;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Holds,
    Fault,
    NoVerdict,
    /// As the program did that `run` found no fault in.
    Program(u8),
}

impl Exit {
    pub fn status(self) -> u8 {
        match self {
            Self::Holds => 0,
            Self::Fault => 1,
            Self::NoVerdict => 2,
            Self::Program(status) => status,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.status())
    }
}
