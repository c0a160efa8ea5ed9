//! Runs kernels on a GPU. A trap poisons a CUDA context and a deadlock hangs it, so every kernel
//! runs in a worker process, which is replaced after a fault.

mod census;
pub mod driver;
mod examples;
mod failure_report;
mod pool;
mod protocol;
mod timing;
pub mod worker;

pub use examples::{failure, test};
pub use pool::{Gpu, Options};
pub use protocol::{Card, Census, Ending, Job, Step, Trial};
