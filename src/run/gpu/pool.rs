//! The worker processes, seen from the tool.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;

use super::protocol::{Answer, Card, Census, Ending, Greeting, Job, Loaded, Request, Trial};
use crate::console::errln;

/// Workers overlap the driver's compilation. It makes contexts one at a time, so more are slower.
const WORKERS: usize = 4;

/// A driver can take many seconds to make a context, or to compile a large kernel.
const DRIVER_DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Options {
    /// A `txbarrier` executable.
    pub worker: PathBuf,
    /// How long one kernel may take.
    pub deadline: Duration,
}

impl Options {
    pub const DEFAULT_DEADLINE_SECONDS: u64 = 10;
}

/// The first CUDA device. Any number of threads may run jobs on it.
pub struct Gpu {
    options: Options,
    card: Card,
    slots: [Mutex<Option<Worker>>; WORKERS],
    turn: AtomicUsize,
}

impl Gpu {
    pub fn open(options: Options) -> Result<Self> {
        let (worker, card) = Worker::start(&options).context("no GPU can be used")?;
        let mut first = Some(worker);
        let slots = std::array::from_fn(|_| Mutex::new(first.take()));
        Ok(Self {
            options,
            card,
            slots,
            turn: AtomicUsize::new(0),
        })
    }

    pub fn card(&self) -> &Card {
        &self.card
    }

    pub fn deadline(&self) -> Duration {
        self.options.deadline
    }

    pub fn run(&self, job: &Job) -> Result<Ending> {
        self.ask(&Request::Run(job.clone()))
    }

    /// The times mean something only if no other thread is using the GPU.
    pub fn time(&self, trial: Trial) -> Result<Ending> {
        self.ask(&Request::Time(trial))
    }

    /// The deadline is for all the launches together.
    pub fn count(&self, census: Census) -> Result<Ending> {
        self.ask(&Request::Count(census))
    }

    fn ask(&self, request: &Request) -> Result<Ending> {
        let free = self.slots.iter().find_map(|slot| slot.try_lock().ok());
        let mut slot = free.unwrap_or_else(|| {
            let slot = &self.slots[self.turn.fetch_add(1, Ordering::Relaxed) % WORKERS];
            slot.lock()
                .expect("no thread panics while it holds a worker")
        });
        let mut worker = match slot.take() {
            Some(worker) => worker,
            None => Worker::start(&self.options)?.0,
        };
        writeln!(worker.input, "{}", serde_json::to_string(request)?)
            .context("the GPU worker died")?;
        let Loaded = worker
            .await_driver()
            .context("the driver did not compile the PTX")?;
        let Some(answer) = worker.receive::<Answer>(self.options.deadline)? else {
            return Ok(Ending::Hung);
        };
        if answer.is_reusable {
            *slot = Some(worker);
        }
        Ok(answer.ending)
    }
}

struct Worker {
    process: Child,
    input: ChildStdin,
    replies: Receiver<String>,
}

impl Worker {
    fn start(options: &Options) -> Result<(Self, Card)> {
        let mut command = Command::new(&options.worker);
        command
            .arg("gpu-worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot run {}", options.worker.display()))?;
        let input = process.stdin.take().expect("it is piped");
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            for line in output.split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                // A kernel's `printf` shares the pipe with the replies.
                match line.strip_prefix(super::worker::REPLY) {
                    Some(reply) => drop(sender.send(reply.to_owned())),
                    None if line.is_empty() => {}
                    None => errln!("{line}"),
                }
            }
        });
        let mut worker = Self {
            process,
            input,
            replies,
        };
        let greeting: Greeting = worker.await_driver()?;
        Ok((worker, greeting.map_err(|why| anyhow!(why))?))
    }

    fn await_driver<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive(DRIVER_DEADLINE)?
            .context("the driver does not answer")
    }

    /// The next reply, or `None` at the deadline.
    fn receive<T: DeserializeOwned>(&mut self, deadline: Duration) -> Result<Option<T>> {
        match self.replies.recv_timeout(deadline) {
            Ok(reply) => Ok(Some(serde_json::from_str(&reply)?)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                bail!("the GPU worker died, with {}", self.process.wait()?)
            }
        }
    }
}

impl Drop for Worker {
    /// The driver ends a process's kernels with it. Both calls fail only if it is already gone.
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
