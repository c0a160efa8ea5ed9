//! The machine's verdicts on small programs in PTX.

mod copies;
mod counted;
mod dependent;
mod device;
mod field_cases;
mod histories;
mod idioms;
mod launch_control;
mod launch_files;
mod launches;
mod matrices;
mod memory;
mod own_maps;
mod patterns;
mod polling;
mod program;
mod reduction;
mod reports;
mod runtime;
mod sizes;
mod stale;
mod stepping;
mod tensor_memory;
mod tensors;
mod unwritten;
mod warps;
