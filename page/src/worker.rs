//! The functions that the worker lends. Nothing else leads out of the module.

use serde_json::Value;

#[link(wasm_import_module = "worker")]
unsafe extern "C" {
    safe fn input_len(index: usize) -> usize;
    fn read_input(index: usize, into: *mut u8);
    fn post(json: *const u8, len: usize);
    pub safe fn is_stopped() -> bool;
}

pub fn request() -> Vec<u8> {
    input(0)
}

/// The contents of one of the files that came with the request.
pub fn file(index: usize) -> Vec<u8> {
    input(index + 1)
}

pub fn file_len(index: usize) -> usize {
    input_len(index + 1)
}

fn input(index: usize) -> Vec<u8> {
    let mut bytes = vec![0; input_len(index)];
    // SAFETY: it writes as many bytes as `input_len` gives.
    unsafe { read_input(index, bytes.as_mut_ptr()) };
    bytes
}

pub fn send(message: &Value) {
    let json = message.to_string();
    // SAFETY: it only reads those bytes, and before it returns.
    unsafe { post(json.as_ptr(), json.len()) };
}
