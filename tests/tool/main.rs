//! The `txbarrier` command, driven as its users drive it.

mod barrier_sweep;
mod baseline;
mod bench;
mod book;
#[cfg(unix)]
mod cache;
mod cases;
mod check;
mod coverage;
mod cuda;
mod host_script;
mod input;
mod kernels;
mod launch_file;
mod lint;
mod litmus;
#[cfg(unix)]
mod output;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod programs;
mod released;
mod report;
mod safe_programs;
mod site;
mod storage;
mod support;
mod test;
mod unrun;
mod workflows;
