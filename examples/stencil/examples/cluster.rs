//! Launches one cluster of 16 blocks, of a kernel `main` that takes no argument.
//!
//! `cargo run --example cluster -- FILE.ptx` takes what `txbarrier build` makes of an example.

use std::error::Error;

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::{CudaContext, LaunchConfig};

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args().nth(1).ok_or("name a file of PTX")?;
    let ptx = std::fs::read_to_string(file)?;
    // SAFETY: this only tries to load NVIDIA's driver library.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err("there is no NVIDIA driver on this host".into());
    }
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let kernel = context.load_module(ptx.into())?.load_function("main")?;

    // ANCHOR: launch
    // Only a cluster of more than 8 blocks needs this.
    kernel.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
    kernel.set_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 16)?;
    kernel.set_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 1)?;
    kernel.set_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 1)?;
    let shape = LaunchConfig {
        grid_dim: (16, 1, 1),
        block_dim: (32, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: the kernel takes no argument.
    unsafe { stream.launch_builder(&kernel).launch(shape) }?;
    // ANCHOR_END: launch
    stream.synchronize()?;
    println!("a cluster of 16 blocks ran to its end");
    Ok(())
}
