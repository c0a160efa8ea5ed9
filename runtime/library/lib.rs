//! The library that a program loads in place of CUDA's. It knows nothing of CUDA but the names of
//! its functions: it sends each call to the tool, and does in the process what the tool orders.
//!
//! `build.rs` compiles it with rustc alone, so it has no dependencies.

mod names;
#[path = "../src/protocol.rs"]
mod protocol;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use protocol::{ARGUMENTS, Message, order, receive, send};

const NO_VERDICT: c_int = 2;
const PROT_NONE: c_int = 0;
const PROT_READ_WRITE: c_int = 0x3;
const MAP_PRIVATE_ANONYMOUS: c_int = 0x22;
const MAP_FIXED: c_int = 0x10;
const MAP_FIXED_NOREPLACE: c_int = 0x10_0000;

unsafe extern "C" {
    static stdout: *mut c_void;
    fn fwrite(bytes: *const u8, size: usize, count: usize, file: *mut c_void) -> usize;
    fn fflush(file: *mut c_void) -> c_int;
    fn mmap(at: u64, len: u64, protection: c_int, flags: c_int, file: c_int, offset: i64) -> i64;
    fn dlsym(library: *mut c_void, name: *const c_char) -> u64;
    safe fn _exit(status: c_int) -> !;
}

struct Connection {
    stream: BufReader<UnixStream>,
    process: u32,
    is_forked: bool,
}

/// A process makes one call at a time.
static CONNECTION: Mutex<Option<Connection>> = Mutex::new(None);
static THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD: u64 = THREADS.fetch_add(1, Ordering::Relaxed);
}

/// Defines functions that forward their calls.
///
/// CUDA's functions take only integers, pointers and small structs of integers, which the C ABI
/// passes as a sequence of words. So one signature serves them all, and the tool ignores the words
/// that the caller did not pass.
macro_rules! forward {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            a: u64, b: u64, c: u64, d: u64, e: u64, f: u64,
            g: u64, h: u64, i: u64, j: u64, k: u64, l: u64,
        ) -> u64 {
            // SAFETY: the caller keeps the contract of the CUDA function.
            unsafe { $crate::call(stringify!($name), [a, b, c, d, e, f, g, h, i, j, k, l]) }
        }
    )*};
}
use forward;

/// # Safety
///
/// The pointers among the arguments are as the CUDA function of that name requires.
#[inline(never)]
unsafe fn call(name: &str, arguments: [u64; ARGUMENTS]) -> u64 {
    // SAFETY: the tool touches only what the call's pointers lead to, and what it has mapped.
    unsafe {
        match converse(name, arguments).as_deref() {
            Ok(&[order::RETURN, value]) => value,
            Ok(&[order::CALL_BACK, function, a, b, c]) => {
                std::mem::transmute::<usize, extern "C" fn(u64, u64, u64)>(function as usize)(
                    a, b, c,
                );
                0
            }
            Ok(&[order::EXIT, status]) => exit(status as c_int),
            Ok(words) => unreachable!("{words:?} is no order"),
            Err(error) => {
                eprintln!("error: {name} cannot reach txbarrier: {error}");
                exit(NO_VERDICT)
            }
        }
    }
}

/// Sends a call and obeys the tool. Returns the order that ends the call.
unsafe fn converse(name: &str, arguments: [u64; ARGUMENTS]) -> io::Result<Vec<u64>> {
    let mut slot = CONNECTION.lock().expect("a panic aborts");
    let process = std::process::id();
    let connection = match &mut *slot {
        Some(connection) if connection.process == process => connection,
        inherited => {
            let path = std::env::var_os(protocol::SOCKET).unwrap_or_default();
            inherited.insert(Connection {
                stream: BufReader::new(UnixStream::connect(path)?),
                process,
                is_forked: inherited.is_some(),
            })
        }
    };
    let words = [
        &[THREAD.with(|it| *it), connection.is_forked.into()][..],
        &arguments,
    ]
    .concat();
    send(connection.stream.get_mut(), &words, name.as_bytes())?;
    loop {
        let order = receive(&mut connection.stream)?;
        // SAFETY: as in `call`.
        if !unsafe { obey(&order, connection.stream.get_mut()) }? {
            return Ok(order.words);
        }
    }
}

/// Whether the order was one that acts on the process, and so leaves the call open.
unsafe fn obey(Message { words, bytes }: &Message, tool: &mut UnixStream) -> io::Result<bool> {
    // SAFETY: as in `call`.
    unsafe {
        match words[..] {
            [order::READ, at, len] => {
                send(tool, &[], std::slice::from_raw_parts(at as _, len as usize))?;
            }
            [order::READ_TEXT, at] => send(tool, &[], CStr::from_ptr(at as _).to_bytes())?,
            [order::WRITE, at] => bytes.as_ptr().copy_to(at as _, bytes.len()),
            [order::MAP, at, len] => {
                let flags = MAP_PRIVATE_ANONYMOUS | if at == 0 { 0 } else { MAP_FIXED_NOREPLACE };
                let address = mmap(at, len, PROT_READ_WRITE, flags, -1, 0);
                send(tool, &[address.max(0) as u64], &[])?;
            }
            [order::RETIRE, at, len] => {
                mmap(at, len, PROT_NONE, MAP_PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0);
            }
            [order::FIND] => {
                let name = CString::new(&bytes[..])?;
                send(tool, &[dlsym(std::ptr::null_mut(), name.as_ptr())], &[])?;
            }
            [order::PRINT] => _ = fwrite(bytes.as_ptr(), 1, bytes.len(), stdout),
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Keeps what the program has printed, and runs none of its destructors, which would call CUDA.
fn exit(status: c_int) -> ! {
    // SAFETY: a null file means all of them.
    unsafe { fflush(std::ptr::null_mut()) };
    _exit(status)
}
