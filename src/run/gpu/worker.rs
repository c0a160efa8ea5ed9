//! The process that owns a CUDA context and runs one job after another.

use std::io::Write;
use std::sync::mpsc;
use std::thread::JoinHandle;

use anyhow::{Context, Error, Result, bail};
use serde::Serialize;
use txbarrier_machine::{Argument, Residence};

use super::census;
use super::driver::{Device, Memory, Module};
use super::failure_report::FailureReport;
use super::protocol::{Answer, Ending, Greeting, Job, Loaded, Request};
use super::timing::Timer;

/// Opens each line of the protocol on standard output.
pub(super) const REPLY: &str = "txbarrier-reply ";

/// Serves jobs from standard input until that is closed.
pub fn serve() -> Result<()> {
    let device = match Device::open() {
        Ok(device) => device,
        Err(error) => return reply(&Greeting::Err(format!("{error:#}"))),
    };
    reply(&Greeting::Ok(device.card()?))?;
    let (sender, requests) = mpsc::channel();
    // If the tool is killed, this thread ends a worker whose kernel would hang for ever.
    std::thread::spawn(move || {
        let _ = std::io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|l| sender.send(l));
        std::process::exit(0);
    });
    let mut timer = Timer::new(&device);
    for request in requests {
        let request = serde_json::from_str(&request)?;
        let ending = match &request {
            Request::Run(job) => {
                loaded(device.load(&job.ptx)).and_then(|module| run(&device, &module, job))
            }
            Request::Time(trial) => loaded(timer.load(trial)).and_then(|()| timer.time(trial)),
            Request::Count(census) => loaded(device.load(&census.ptx))
                .and_then(|module| census::take(&device, &module, census)),
        };
        let ending = ending.unwrap_or_else(|error| Ending::Refused(format!("{error:#}")));
        let has_host_thread = matches!(request, Request::Run(Job { host: Some(_), .. }));
        let is_reusable = match ending {
            Ending::Finished(_) | Ending::Timed { .. } | Ending::Counted(_) => true,
            Ending::AssertionFailed(_) => !has_host_thread && device.synchronize().is_ok(),
            _ => false,
        };
        reply(&Answer {
            ending,
            is_reusable,
        })?;
    }
    Ok(())
}

fn reply(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(
        std::io::stdout(),
        "\n{REPLY}{}",
        serde_json::to_string(value)?
    )?)
}

/// Starts the deadline, which must not count the driver's compilation.
fn loaded<T>(modules: Result<T>) -> Result<T> {
    reply(&Loaded)?;
    modules
}

fn run(device: &Device, module: &Module, job: &Job) -> Result<Ending> {
    let failure = FailureReport::new(device)?;
    failure.connect(module, &job.ptx)?;
    let buffers = allocate_buffers(device, &job.launch.arguments)?;
    let mut tensor_maps = Vec::new();
    let parameters = parameters(device, job, &buffers, &mut tensor_maps)?;
    module.launch(&job.launch, &parameters)?;
    let host = start_host(job, &buffers)?;

    if let Some(ending) = failure.await_failure(device) {
        if host.is_some() {
            // The host thread may poll them until the process ends.
            std::mem::forget(buffers);
        }
        return Ok(ending);
    }
    if let Some(Err(complaint)) = host.map(|host| host.join().expect("it does not panic")) {
        return Ok(Ending::HostCheckFailed(complaint));
    }
    let pairs = job.launch.arguments.iter().zip(&buffers);
    let wanted =
        pairs.filter(|(argument, _)| job.read_back && matches!(argument, Argument::Buffer { .. }));
    let contents = wanted.flat_map(|(_, buffer)| buffer).map(Memory::read);
    Ok(Ending::Finished(contents.collect::<Result<_>>()?))
}

/// Plays the job's host script on a thread of its own, so that this one can see the kernel fail.
fn start_host(
    job: &Job,
    buffers: &[Option<Memory>],
) -> Result<Option<JoinHandle<Result<(), String>>>> {
    let Some(script) = job.host.clone() else {
        return Ok(None);
    };
    let index = script.buffer(&job.launch.arguments).map_err(Error::msg)?;
    let buffer = buffers[index].as_ref().expect("a buffer has memory");
    let address = buffer.host_pointer().expose_provenance();
    // SAFETY: it is the script's buffer, and is freed only after the thread has been joined.
    let play = move || unsafe { script.play(std::ptr::with_exposed_provenance_mut(address)) };
    Ok(Some(std::thread::spawn(play)))
}

/// The memory behind each argument that has its own.
fn allocate_buffers<'a>(
    device: &'a Device,
    arguments: &[Argument],
) -> Result<Vec<Option<Memory<'a>>>> {
    let buffers = arguments.iter().map(|argument| match argument {
        Argument::Buffer {
            len,
            contents,
            residence,
        } => device
            .allocate(usize::try_from(*len)?, contents, *residence)
            .map(Some),
        Argument::TensorMap(map) | Argument::SwizzledTensorMap(map, _) => {
            let bytes = map
                .dims
                .iter()
                .try_fold(map.element_bytes.into(), |n: u64, &d| n.checked_mul(d));
            let bytes = usize::try_from(bytes.context("the tensor is too large")?)?;
            device.allocate(bytes, &[], Residence::Device).map(Some)
        }
        _ => Ok(None),
    });
    buffers.collect()
}

/// The bytes of each parameter. Tensor maps that are passed by pointer are kept in `tensor_maps`.
fn parameters<'a>(
    device: &'a Device,
    job: &Job,
    buffers: &[Option<Memory>],
    tensor_maps: &mut Vec<Memory<'a>>,
) -> Result<Vec<Vec<u8>>> {
    let (arguments, sizes) = (&job.launch.arguments, &job.parameter_sizes);
    if arguments.len() != sizes.len() {
        bail!(
            "the kernel has {} parameters, and got {} arguments",
            sizes.len(),
            arguments.len()
        );
    }
    let address = |index: usize| {
        let buffer = buffers.get(index).and_then(Option::as_ref);
        buffer
            .map(Memory::address)
            .with_context(|| format!("argument {index} has no buffer"))
    };
    let mut parameters = Vec::new();
    for (index, (argument, &size)) in arguments.iter().zip(sizes).enumerate() {
        let bytes = match argument {
            Argument::Value(bytes) => bytes.clone(),
            Argument::TensorData(map) => address(*map)?.to_le_bytes().into(),
            _ if let Some((map, swizzle)) = argument.tensor_map() => {
                let encoded = device.encode_tensor_map(map, swizzle, address(index)?)?;
                if size == encoded.len() {
                    encoded
                } else {
                    let copy = device.allocate(encoded.len(), &encoded, Residence::Device)?;
                    tensor_maps.push_mut(copy).address().to_le_bytes().into()
                }
            }
            _ => address(index)?.to_le_bytes().into(),
        };
        if bytes.len() != size {
            bail!(
                "parameter {index} has {size} bytes, and its argument {}",
                bytes.len()
            );
        }
        parameters.push(bytes);
    }
    Ok(parameters)
}
