//! Runs a program with a stand-in for the CUDA runtime, and hands over each call that it makes.
//!
//! The stand-in, under `library/`, is built with this crate and held in it. It gives no call a
//! meaning: whoever serves a [`Process`] does.
//!
//! This crate exists for the `txbarrier` command, and may change in any release.

mod process;
mod protocol;

use std::io;
use std::process::{Command, ExitStatus};

pub use process::{Call, Process};

/// The name and the contents of each library to preload. Empty on a host that has no stand-in.
const LIBRARIES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// Runs a command to its end. Each of its processes that calls CUDA is served on a thread of its
/// own. The command is killed once `is_late` holds.
///
/// # Errors
///
/// If the host has no stand-in, or the command cannot be started.
pub fn run(
    command: &mut Command,
    is_late: impl Fn() -> bool + Sync,
    serve: impl Fn(Process) + Sync,
) -> io::Result<ExitStatus> {
    match LIBRARIES {
        #[cfg(unix)]
        [_, ..] => preloaded(command, is_late, serve),
        _ => Err(io::Error::other(
            "the stand-in runtime needs Linux with glibc, on x86-64 or AArch64",
        )),
    }
}

#[cfg(unix)]
fn preloaded(
    command: &mut Command,
    is_late: impl Fn() -> bool + Sync,
    serve: impl Fn(Process) + Sync,
) -> io::Result<ExitStatus> {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::sync::atomic::{AtomicBool, Ordering};

    /// As much as a main thread has.
    const STACK_BYTES: usize = 8 << 20;

    let folder = tempfile::Builder::new()
        .prefix("txbarrier-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?;
    if folder.path().to_string_lossy().contains([' ', ':']) {
        return Err(io::Error::other(
            "the loader cannot preload from a path with a space or a colon: set TMPDIR to another",
        ));
    }
    // What the user preloads stays first, as AddressSanitizer demands.
    let mut preloads = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    for (name, contents) in LIBRARIES {
        let path = folder.path().join(name);
        std::fs::write(&path, contents)?;
        preloads.push(":");
        preloads.push(path);
    }
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket)?;
    command.env("LD_PRELOAD", preloads);
    let mut child = command.env(protocol::SOCKET, &socket).spawn()?;

    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let status = wait(&mut child, &is_late);
            has_ended.store(true, Ordering::SeqCst);
            // A last connection wakes the loop below.
            UnixStream::connect(&socket).and(status)
        });
        while !has_ended.load(Ordering::SeqCst) {
            let process = Process::new(listener.accept()?.0);
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, || serve(process))?;
        }
        drop(listener);
        waiter.join().expect("waiting does not panic")
    })
}

#[cfg(unix)]
fn wait(child: &mut std::process::Child, is_late: impl Fn() -> bool) -> io::Result<ExitStatus> {
    while child.try_wait()?.is_none() {
        if is_late() {
            child.kill()?;
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.wait()
}
