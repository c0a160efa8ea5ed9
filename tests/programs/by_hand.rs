//! Calls the CUDA runtime as nvcc's output does, so that `txbarrier run` can be tested with Rust
//! alone. Each argument is a step: the name of a kernel to launch, or one of those in `main`.

use std::ffi::{CString, c_char, c_void};

const PTX: &str = ".version 8.0
.target sm_90
.address_size 64
.entry add(.param .u64 p) {
  .reg .u64 %p;
  ld.param.u64 %p, [p];
  red.global.add.u32 [%p], 1;
}
.entry race(.param .u64 p) {
  .reg .u64 %p;
  .reg .u32 %t;
  ld.param.u64 %p, [p];
  mov.u32 %t, %tid.x;
  st.global.u32 [%p], %t;
}
.entry hang(.param .u64 p) {
  bar.sync 1, 64;
}
.entry fail(.param .u64 p) {
  trap;
}";
const THREADS: u64 = 2;

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *const c_void;
}

fn call(name: &str, given: &[u64]) -> u64 {
    let mut words = [0; 8];
    words[..given.len()].copy_from_slice(given);
    let [a, b, c, d, e, f, g, h] = words;
    let name = CString::new(name).unwrap();
    // SAFETY: each caller passes the words that the function takes.
    unsafe {
        let function: extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u64 =
            std::mem::transmute(dlsym(std::ptr::null_mut(), name.as_ptr()));
        function(a, b, c, d, e, f, g, h)
    }
}

fn leak<T>(value: Vec<T>) -> u64 {
    value.leak().as_ptr() as u64
}

/// Registers a fat binary with one entry, and gives its handle.
fn register(kind: u32) -> u64 {
    let len = PTX.len() as u32;
    let header = [0xba55_ed50, 0x10_0001, 64 + len, 0];
    let entry = [kind, 64, len, 0, 0, 0, 0, 90, 0, 0, 0, 0, 0, 0, 0, 0];
    let words = header.into_iter().chain(entry);
    let binary = leak(
        words
            .flat_map(u32::to_le_bytes)
            .chain(PTX.bytes())
            .collect(),
    );
    call(
        "__cudaRegisterFatBinary",
        &[leak(vec![0x1_4662_43b1, binary, 0])],
    )
}

fn main() {
    let mut binary = register(1);
    let (mut counter, mut value) = (0_u64, 0_u32);
    call("cudaMalloc", &[&raw mut counter as u64, 4]);
    call("cudaMemset", &[counter, 0, 4]);
    for step in std::env::args().skip(1) {
        match &*step {
            "print" => match call("cudaMemcpy", &[&raw mut value as u64, counter, 4, 2]) {
                0 => println!("{value}"),
                error => println!("error {error}"),
            },
            "free" => _ = call("cudaFree", &[counter]),
            "machine-code" => binary = register(2),
            "graph" => _ = call("cudaGraphCreate", &[]),
            "exit" => std::process::exit(7),
            "abort" => std::process::abort(),
            kernel => {
                let name = CString::new(kernel).unwrap().into_raw() as u64;
                call("__cudaRegisterFunction", &[binary, name, name, name]);
                let arguments = leak(vec![&raw const counter]);
                call(
                    "cudaLaunchKernel",
                    &[name, 1 << 32 | 1, 1, 1 << 32 | THREADS, 1, arguments],
                );
            }
        }
    }
}
