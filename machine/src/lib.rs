//! The abstract machine of the txbarrier specification: it runs PTX on a CPU, explores schedules
//! and judges each by the book's rules.
//!
//! ```
//! use txbarrier_machine::{Launch, Module, Options, Rule, check};
//!
//! let module = Module::parse(
//!     ".version 8.0
//!      .target sm_90
//!      .address_size 64
//!      .entry hang() { bar.sync 1, 64; }",
//! )?;
//! let report = check(&module, &Launch::default(), &Options::default())?;
//! assert_eq!(report.findings[0].rule, Rule::NamedDeadlock);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocks;
mod card;
mod check;
mod device;
mod explain;
mod launch;
mod launch_file;
mod limits;
mod monitor;
mod observe;
mod options;
mod order;
mod parts;
mod ptx;
mod report;
mod rule;
mod rules;
mod schedule;
mod search;
mod setup;
mod sharing;
mod state;
mod stepping;
mod storage;
mod tensor_map;
mod timeline;
mod trail;
mod value;
mod wording;

pub use blocks::{Blocks, ParseBlocksError};
pub use card::{Card, UnknownCard};
pub use check::check;
pub use device::{Allocation, Device, Marks, ModuleId};
pub use launch::{Argument, Dim3, Launch, ParseDim3Error, Residence, TensorMap};
pub use launch_file::{LaunchFile, LaunchFileError, LoadedLaunch};
pub use monitor::{Monitor, Progress};
pub use options::{Exploration, Options, SourceReader};
pub use ptx::{Kernel, Module, ParameterKind, ParseError, UnknownKernel};
pub use report::{
    Agent, Assertion, BarrierState, Event, EventKind, Finding, Obstacle, Place, Remark, RemarkKind,
    Report, Site, SourceLine,
};
pub use rule::{Kind, Rule, UnknownRule};
pub use schedule::{ParseScheduleError, Schedule};
pub use setup::{LaunchError, Occupancy, occupancy};
pub use stepping::{Choice, Party, Position, step_through};
pub use storage::MemoryError;
pub use tensor_map::{Fill, Interleave, Swizzle, TensorElement, TensorMapError, TiledMap};
pub use timeline::{Timeline, TimelineStep};
pub use trail::Trail;
pub use wording::abbreviate;
