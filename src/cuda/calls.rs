//! Which function answers each call. A call that is not named here stops the program.

use txbarrier_machine::Residence::{Managed, Mapped};
use txbarrier_runtime::Call;

use super::error::{Answer, Code, Failure, describe};
use super::{Context, Words, card, flags};
use crate::diagnostic::Diagnostic;

/// CUDA 13.0, whose answers these are.
const VERSION: i32 = 13_000;

impl Context<'_> {
    /// Does what a call asks, and ends it.
    pub(super) fn answer(&mut self, call: &Call) -> Answer {
        // With a default stream for each thread, the same functions have other names.
        let name = call
            .name
            .trim_end_matches("_ptsz")
            .trim_end_matches("_ptds");
        if call.is_forked && name != "__cudaUnregisterFatBinary" {
            let why = Diagnostic::new(format!("a forked process calls `{name}`"));
            return Err(why
                .help("call CUDA in the parent, or after an `exec`")
                .into());
        }
        self.caller = call.thread;
        let words @ [first, second, third, ..] = call.arguments;
        let value = match name {
            "cudaGetLastError" => std::mem::take(&mut self.thread().last_error) as u64,
            "cudaPeekAtLastError" => self.thread().last_error as u64,
            "cudaGetErrorName" => self.text(describe(first as u32).0)?,
            "cudaGetErrorString" => self.text(describe(first as u32).1)?,
            "__cudaRegisterFatBinary" => self.register_binary(words)?,
            "__cudaInitModule" => self.share_managed_variables(first).map(|()| 1)?,
            "cudaLaunchHostFunc" => {
                self.streams.enqueue(first);
                return Ok(self.process.call_back(second, [third, 0, 0])?);
            }
            "cudaStreamAddCallback" if flags::check(name, words).is_ok() => {
                self.streams.enqueue(first);
                let status = self.sticky_error.unwrap_or_default() as u64;
                return Ok(self.process.call_back(second, [first, status, third])?);
            }
            _ if name.starts_with("cuda") || name.starts_with("__cuda") => {
                let flags = flags::check(name, words);
                let has_bad_flags = matches!(flags, Err(Failure::Error(Code::InvalidValue)));
                let answer = flags.and_then(|()| self.runtime_call(name, words));
                if let Err(Failure::Error(code)) = answer {
                    let (error, meaning) = describe(code as u32);
                    let meaning = if has_bad_flags {
                        "it takes no such flags"
                    } else {
                        meaning
                    };
                    self.warn(Diagnostic::new(format!(
                        "`{name}` fails with {error}: {meaning}"
                    )));
                }
                let code = returned(answer)?;
                if code != Code::Success {
                    self.thread().last_error = code;
                }
                code as u64
            }
            // The driver's errors that can arise have the same numbers.
            _ => returned(self.driver_call(name, words))? as u64,
        };
        Ok(self.process.answer(value)?)
    }

    /// The calls that still work after a kernel has trapped.
    fn runtime_call(&mut self, name: &str, words: Words) -> Answer {
        let [first, second, ..] = words;
        match name {
            "__cudaRegisterFunction" => self.register_kernel(words),
            "__cudaRegisterVar" => self.register_variable(words, false),
            "__cudaRegisterManagedVar" => self.register_variable(words, true),
            "__cudaRegisterFatBinaryEnd" => Ok(()),
            "__cudaUnregisterFatBinary" => self.unregister_binary(words),
            "__cudaPushCallConfiguration" => self.push_configuration(words),
            "__cudaPopCallConfiguration" => self.pop_configuration(words),
            // A kernel's handle is the address of its function on the host.
            "__cudaGetKernel" | "cudaGetKernel" | "cudaGetFuncBySymbol" => {
                self.put_word(first, second)
            }

            "cudaRuntimeGetVersion" | "cudaDriverGetVersion" => self.put_int(first, VERSION),
            "cudaGetDeviceCount" => self.put_int(first, 1),
            "cudaGetDevice" | "cudaChooseDevice" => self.put_int(first, 0),
            "cudaSetDevice" | "cudaInitDevice" => card::ensure_exists(first),
            "cudaDeviceCanAccessPeer" => self.can_access_peer(words),
            "cudaDeviceGetAttribute" => self.get_attribute(words),
            "cudaGetDeviceProperties" => self.get_properties(words, card::Layout::Cuda13),
            "cudaGetDeviceProperties_v2" => self.get_properties(words, card::Layout::Cuda12),
            "cudaSetDeviceFlags" => self.set_flags(words),
            "cudaGetDeviceFlags" => self.get_flags(words),
            "cudaDeviceReset" | "cudaThreadExit" => self.reset(),
            "cudaGetDriverEntryPoint" => self.get_entry_point(first, second, words[3]),
            "cudaGetDriverEntryPointByVersion" => self.get_entry_point(first, second, words[4]),
            "cudaProfilerStart" | "cudaProfilerStop" => Ok(()),
            _ => match self.sticky_error {
                Some(code) => Err(Failure::Explained(code)),
                None => self.context_call(name, words),
            },
        }
    }

    /// Ends the overlap of launches that a call waits for, or comes between. `stream` is that of an
    /// asynchronous call.
    fn note_wait(&mut self, name: &str, stream: u64, first: u64) {
        let moves_memory = name.starts_with("cudaMemcpy") || name.starts_with("cudaMemset");
        match name {
            "cudaStreamSynchronize" | "cudaStreamQuery" => self.streams.synchronize(first),
            _ if moves_memory && name.ends_with("Async") => _ = self.streams.enqueue(stream),
            "cudaFree" | "cudaDeviceSynchronize" | "cudaThreadSynchronize" => {
                self.streams.synchronize_all()
            }
            _ if moves_memory => self.streams.synchronize(0),
            _ => {}
        }
    }

    fn context_call(&mut self, name: &str, words: Words) -> Answer {
        let [first, second, third, ..] = words;
        // These take a stream as well, in this place.
        let stream = match name {
            "cudaFreeAsync" | "cudaEventRecord" | "cudaEventRecordWithFlags" => second,
            "cudaMallocAsync" => third,
            "cudaMemsetAsync" | "cudaMallocFromPoolAsync" => words[3],
            "cudaMemcpyAsync" => words[4],
            "cudaMemcpyToSymbolAsync" | "cudaMemcpyFromSymbolAsync" | "cudaMemset2DAsync" => {
                words[5]
            }
            "cudaMemcpy2DAsync" => words[7],
            _ => 0,
        };
        self.streams.find(stream)?;
        self.note_wait(name, stream, first);

        match name {
            "cudaDeviceGetLimit" => self.get_limit(words),
            "cudaDeviceSetLimit" => self.set_limit(words),

            "cudaMalloc" | "cudaMallocAsync" | "cudaMallocFromPoolAsync" => {
                self.malloc(name, words)
            }
            "cudaMallocPitch" => self.malloc_pitch(name, words),
            "cudaMallocManaged" => self.malloc_shared(name, words, Managed),
            "cudaMallocHost" | "cudaHostAlloc" => self.malloc_shared(name, words, Mapped),
            "cudaFree" | "cudaFreeAsync" => self.free(words),
            "cudaFreeHost" => self.free_host(words),
            "cudaHostRegister" => self.register_host(name, words),
            "cudaHostUnregister" => self.unregister_host(words),
            "cudaHostGetDevicePointer" => self.get_device_pointer(words),
            "cudaPointerGetAttributes" => self.get_pointer_attributes(words),
            "cudaMemGetInfo" => self.get_memory_info(words),
            "cudaDeviceGetDefaultMemPool" | "cudaDeviceGetMemPool" => self.get_pool(words),

            "cudaMemcpy" | "cudaMemcpyAsync" => self.memcpy(words),
            "cudaMemcpy2D" | "cudaMemcpy2DAsync" => self.memcpy_2d(words),
            "cudaMemcpyToSymbol" | "cudaMemcpyToSymbolAsync" => self.memcpy_to_symbol(words),
            "cudaMemcpyFromSymbol" | "cudaMemcpyFromSymbolAsync" => self.memcpy_from_symbol(words),
            "cudaMemset" | "cudaMemsetAsync" => self.memset(words),
            "cudaMemset2D" | "cudaMemset2DAsync" => self.memset_2d(words),
            "cudaGetSymbolAddress" => self
                .variable(second)
                .and_then(|it| self.put_word(first, it.address)),
            "cudaGetSymbolSize" => self
                .variable(second)
                .and_then(|it| self.put_word(first, it.len)),

            "cudaDeviceSynchronize" | "cudaThreadSynchronize" => Ok(()),
            "cudaDeviceGetStreamPriorityRange" => self.get_priority_range(words),
            "cudaStreamCreate" => self.create_stream(first, 0, 0),
            "cudaStreamCreateWithFlags" => self.create_stream(first, second, 0),
            "cudaStreamCreateWithPriority" => self.create_stream(first, second, third),
            "cudaStreamDestroy" => self.streams.destroy(first),
            "cudaStreamSynchronize" | "cudaStreamQuery" => self.streams.find(first).map(drop),
            "cudaStreamWaitEvent" => self.streams.wait_for_event(first, second),
            "cudaStreamGetFlags" => self
                .streams
                .find(first)
                .and_then(|it| self.put_int(second, it.flags)),
            "cudaStreamGetPriority" => self
                .streams
                .find(first)
                .and_then(|it| self.put_int(second, it.priority)),
            "cudaStreamGetId" => self
                .streams
                .find(first)
                .and_then(|_| self.put_word(second, first)),
            "cudaStreamGetDevice" | "cudaStreamIsCapturing" => self
                .streams
                .find(first)
                .and_then(|_| self.put_int(second, 0)),
            "cudaEventCreate" => self.create_event(first, 0),
            "cudaEventCreateWithFlags" => self.create_event(first, second),
            "cudaEventDestroy" => self.streams.destroy_event(first),
            "cudaEventRecord" | "cudaEventRecordWithFlags" => {
                self.streams.record(first, Some(second))
            }
            "cudaEventSynchronize" | "cudaEventQuery" => self.streams.synchronize_event(first),
            "cudaEventElapsedTime" | "cudaEventElapsedTime_v2" => self.elapsed_time(words),

            "cudaFuncGetAttributes" => self.get_kernel_attributes(words),
            "cudaFuncSetAttribute" | "cudaKernelSetAttributeForDevice" => {
                self.set_kernel_attribute(words)
            }
            "cudaFuncGetName" => self.get_kernel_name(words),
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => self.active_blocks(words),
            "cudaOccupancyMaxActiveClusters" => self.active_clusters(words),
            "cudaOccupancyMaxPotentialClusterSize" => self.largest_cluster(words),

            "__cudaLaunchKernel" | "cudaLaunchKernel" => self.launch_kernel(words, false),
            "cudaLaunchCooperativeKernel" => self.launch_kernel(words, true),
            "cudaLaunchKernelExC" => self.launch_with_attributes(words),

            "cudaMemAdvise"
            | "cudaMemAdvise_v2"
            | "cudaMemPrefetchAsync"
            | "cudaMemPrefetchAsync_v2" => self.advise(words),
            // Advice on caches and placement, which changes only speed.
            "cudaCtxResetPersistingL2Cache"
            | "cudaDeviceSetCacheConfig"
            | "cudaDeviceSetSharedMemConfig"
            | "cudaFuncSetCacheConfig"
            | "cudaFuncSetSharedMemConfig"
            | "cudaMemPoolSetAttribute"
            | "cudaMemPoolTrimTo"
            | "cudaStreamAttachMemAsync"
            | "cudaStreamSetAttribute" => Ok(()),
            _ => Err(uncovered(name)),
        }
    }

    fn driver_call(&mut self, name: &str, words: Words) -> Answer {
        let [first, second, ..] = words;
        match name {
            "cuInit" => Ok(()),
            "cuDriverGetVersion" => self.put_int(first, VERSION),
            "cuDeviceGetCount" => self.put_int(first, 1),
            "cuDeviceGet" => card::ensure_exists(second).and_then(|()| self.put_int(first, 0)),
            "cuCtxGetDevice" => self.put_int(first, 0),
            "cuDeviceGetAttribute" => self.get_attribute(words),
            "cuGetErrorName" | "cuGetErrorString" => self.get_driver_error(words),
            "cuGetProcAddress" => self.get_entry_point(first, second, 0),
            "cuGetProcAddress_v2" => self.get_entry_point(first, second, words[4]),
            "cuTensorMapEncodeTiled" => self.encode_tiled(words),
            _ => Err(uncovered(name)),
        }
    }
}

fn returned(answer: Answer) -> Answer<Code> {
    match answer {
        Ok(()) => Ok(Code::Success),
        Err(Failure::Error(code) | Failure::Explained(code)) => Ok(code),
        Err(failure) => Err(failure),
    }
}

fn uncovered(name: &str) -> Failure {
    // NVIDIA's own runtime reaches the driver through private tables, before it does anything else.
    if name == "cuGetExportTable" {
        return Diagnostic::new("the program has CUDA's runtime linked statically")
            .help("link it with `nvcc -cudart shared`, or with CMake's `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`")
            .note("so have NVIDIA's libraries, such as cuBLAS: leave out the calls to those")
            .into();
    }
    let is_about = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let way_out = if is_about(&["Graph", "Capture"]) {
        "launch the kernels on a stream, with no graph"
    } else if is_about(&["Array", "Texture", "Surface", "ChannelDesc"]) {
        "the machine has no textures or surfaces: use plain memory"
    } else if is_about(&["Module", "Library", "Link", "cuLaunch"]) {
        "compile the kernel into the program, or give its PTX to `txbarrier check`"
    } else {
        "leave the call out of this run, or give one kernel's PTX to `txbarrier check`"
    };
    Diagnostic::new(format!(
        "the program calls `{name}`, which `txbarrier run` does not cover"
    ))
    .help(way_out)
    .into()
}
