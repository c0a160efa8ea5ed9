//! The CUDA runtime that `txbarrier run` gives a program, with the machine as its GPU.
//!
//! Every call is over when it returns, so streams and events order nothing further. The answers to
//! bad calls are those of CUDA 13.0 on a card, which tests/programs/answers.cu records.

mod calls;
mod card;
mod copies;
mod driver;
mod error;
mod fatbin;
mod flags;
mod kernels;
mod launch;
mod memory;
mod modules;
mod streams;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use txbarrier_machine::{Device, Options};
use txbarrier_runtime::Process;

use crate::diagnostic::Diagnostic;
use crate::report::{Exit, RunReport};
use error::{Answer, Code, Failure};

/// The arguments of a call. One that is 32 bits wide has arbitrary bits above.
type Words = [u64; 12];

/// Follows the launches of a run, and may end it early.
pub trait Watcher: Sync {
    /// Completes the options of one launch.
    fn watch(&self, options: &mut Options);
    /// As in "by Ctrl-C".
    fn reason_to_stop(&self) -> Option<String>;
}

pub fn stopped(reason: &str) -> Diagnostic {
    Diagnostic::new(format!("the program was stopped {reason}"))
}

/// What the processes of one run share.
pub struct Session<'a> {
    pub options: Options,
    pub watcher: &'a dyn Watcher,
    /// The folder for launch files.
    pub save: Option<&'a Path>,
    pub report: Mutex<RunReport>,
}

impl Session<'_> {
    /// Answers the calls of one process until it ends.
    pub fn serve(&self, process: Process) {
        let mut context = Context::new(self, process);
        while let Ok(call) = context.process.next_call() {
            let Err(failure) = context.answer(&call) else {
                continue;
            };
            if let Failure::NoVerdict(why) = failure {
                self.report().give_up(*why);
            }
            // It may have gone already.
            let _ = context.process.exit(Exit::NoVerdict.status());
            return;
        }
    }

    pub fn report(&self) -> MutexGuard<'_, RunReport> {
        self.report.lock().expect("no process's thread panics")
    }
}

/// All that CUDA knows of one process.
struct Context<'a> {
    session: &'a Session<'a>,
    process: Process,
    device: Device,
    memory: memory::Memory,
    modules: modules::Modules,
    streams: streams::Streams,
    settings: card::Settings,
    /// How often each launch has been made on the same memory.
    repeats: HashMap<String, u32>,
    /// What a kernel that trapped has left, for each later call to return.
    sticky_error: Option<Code>,
    /// The thread whose call is being answered.
    caller: u64,
    threads: HashMap<u64, Thread>,
    /// The C strings that have been put in the process.
    texts: HashMap<String, u64>,
}

#[derive(Default)]
struct Thread {
    last_error: Code,
    /// What stands between `<<<` and `>>>`, for each launch whose arguments are being evaluated.
    configurations: Vec<Words>,
}

impl<'a> Context<'a> {
    fn new(session: &'a Session, process: Process) -> Self {
        Self {
            session,
            process,
            device: Device::new(),
            memory: Default::default(),
            modules: Default::default(),
            streams: Default::default(),
            settings: Default::default(),
            repeats: HashMap::new(),
            sticky_error: None,
            caller: 0,
            threads: HashMap::new(),
            texts: HashMap::new(),
        }
    }

    fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.caller).or_default()
    }

    /// Stores a result through a pointer that must not be null.
    fn put(&mut self, pointer: u64, bytes: impl AsRef<[u8]>) -> Answer {
        Code::InvalidValue.unless(pointer != 0)?;
        Ok(self.process.write(pointer, bytes.as_ref())?)
    }

    fn put_int(&mut self, pointer: u64, value: i32) -> Answer {
        self.put(pointer, value.to_le_bytes())
    }

    fn put_word(&mut self, pointer: u64, value: u64) -> Answer {
        self.put(pointer, value.to_le_bytes())
    }

    /// Reads through a pointer that must not be null.
    fn get(&mut self, pointer: u64, len: u64) -> Answer<Vec<u8>> {
        Code::InvalidValue.unless(pointer != 0)?;
        Ok(self.process.read(pointer, len)?)
    }

    /// The address of a C string that lasts as long as the process.
    fn text(&mut self, text: &str) -> Answer<u64> {
        if let Some(&address) = self.texts.get(text) {
            return Ok(address);
        }
        let address = self.process.map(None, text.len() as u64 + 1)?;
        let address = address.ok_or(Code::MemoryAllocation)?;
        self.process.write(address, text.as_bytes())?;
        self.texts.insert(text.to_owned(), address);
        Ok(address)
    }

    fn warn(&self, warning: Diagnostic) {
        self.session.report().warn(warning);
    }
}

fn int_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(*bytes[offset..].first_chunk().expect("it is in the struct"))
}

fn word_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().expect("it is in the struct"))
}
