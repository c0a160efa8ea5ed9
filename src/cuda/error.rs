//! The ways in which a call fails.

use std::io;

use txbarrier_machine::MemoryError;

use crate::diagnostic::Diagnostic;

pub type Answer<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// The call returns this, and the program goes on.
    Error(Code),
    /// The same, where the user has been told why.
    Explained(Code),
    /// The program is stopped, since what a card would do is not known.
    NoVerdict(Box<Diagnostic>),
    /// The process has gone, or must go, and there is no more to say.
    Ended,
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self::Error(code)
    }
}

impl From<Diagnostic> for Failure {
    fn from(why: Diagnostic) -> Self {
        Self::NoVerdict(Box::new(why))
    }
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Ended
    }
}

impl From<MemoryError> for Failure {
    fn from(error: MemoryError) -> Self {
        match error {
            // These are limits of the machine, where a card would succeed.
            MemoryError::TooLarge { .. }
            | MemoryError::NoRoom { .. }
            | MemoryError::Reserved { .. } => Diagnostic::new(error.to_string()).into(),
            _ => Code::InvalidValue.into(),
        }
    }
}

macro_rules! codes {
    ($($name:ident = $number:literal, $meaning:literal;)*) => {
        /// The values of `cudaError_t` that can be returned.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Code {
            #[default]
            Success = 0,
            $($name = $number),*
        }

        /// The name and the meaning of a `cudaError_t`.
        pub fn describe(number: u32) -> (&'static str, &'static str) {
            match number {
                0 => ("cudaSuccess", "no error"),
                $($number => (concat!("cudaError", stringify!($name)), $meaning),)*
                _ => ("cudaErrorUnknown", "an error that txbarrier never returns"),
            }
        }
    };
}

codes! {
    InvalidValue = 1, "an argument is out of range";
    MemoryAllocation = 2, "out of memory";
    InvalidPitchValue = 12, "a row is longer than its pitch";
    InvalidSymbol = 13, "that is no variable of the device";
    InvalidMemcpyDirection = 21, "that is no direction of a copy";
    MissingConfiguration = 52, "the launch has no configuration";
    InvalidDevice = 101, "there is no such device";
    UnsupportedLimit = 215, "the device has no such limit";
    InvalidResourceHandle = 400, "that is no live stream, event or kernel";
    IllegalState = 401, "the stream is capturing no graph";
    LaunchOutOfResources = 701, "a block does not fit on a multiprocessor";
    Assert = 710, "an assertion failed in a kernel";
    HostMemoryAlreadyRegistered = 712, "that memory is registered already";
    HostMemoryNotRegistered = 713, "that memory is not registered";
    LaunchFailure = 719, "a kernel trapped";
    CooperativeLaunchTooLarge = 720, "the blocks of a cooperative launch do not all fit";
    InvalidClusterSize = 912, "the launch cannot have clusters of that size";
}

impl Code {
    pub fn unless(self, holds: bool) -> Answer {
        if holds { Ok(()) } else { Err(self.into()) }
    }

    pub fn name(self) -> &'static str {
        describe(self as u32).0
    }
}
