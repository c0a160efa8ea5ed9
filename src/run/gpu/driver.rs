//! The calls of the CUDA driver that the tool needs, with owners for what they make.

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cudarc::driver::sys::{self, CUjit_option, CUlaunchAttributeID, CUtensorMapDataType};
use cudarc::driver::{CudaContext, CudaEvent, DriverError, result};
use txbarrier_machine::{Dim3, Launch, Residence, Swizzle, TensorMap};

use super::Card;

/// The driver's name and words for an error.
pub fn describe(error: DriverError) -> String {
    let words = error.error_string().unwrap_or_default().to_string_lossy();
    format!("{words} ({:?})", error.0)
}

fn checked<T>(result: Result<T, DriverError>) -> Result<T> {
    result.map_err(|error| anyhow!(describe(error)))
}

/// The first CUDA device, whose context is current on the thread that opened it.
pub struct Device {
    context: Arc<CudaContext>,
    same_thread: PhantomData<*const ()>,
}

impl Device {
    pub fn open() -> Result<Self> {
        // SAFETY: loading the driver's library runs only its own initialisers.
        let is_present = unsafe { sys::is_culib_present() };
        ensure!(is_present, "the CUDA driver (libcuda) is not installed");
        Ok(Self {
            context: checked(CudaContext::new(0))?,
            same_thread: PhantomData,
        })
    }

    pub fn card(&self) -> Result<Card> {
        let (major, minor) = checked(self.context.compute_capability())?;
        let mut version = 0;
        // SAFETY: it writes one integer.
        checked(unsafe { sys::cuDriverGetVersion(&mut version) }.result())?;
        let cuda = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        // The driver API knows only the CUDA version. Linux also tells the release.
        let release = std::fs::read_to_string("/sys/module/nvidia/version");
        Ok(Card {
            name: checked(self.context.name())?,
            driver: release.map_or(cuda.clone(), |release| {
                format!("{} ({cuda})", release.trim())
            }),
            capability: u32::try_from(10 * major + minor)?,
        })
    }

    /// Waits for every kernel, for ever if one hangs.
    pub fn synchronize(&self) -> Result<(), DriverError> {
        self.context.synchronize()
    }

    /// An event that takes the time when everything started so far is done.
    pub fn mark(&self) -> Result<CudaEvent, DriverError> {
        let timed = Some(sys::CUevent_flags::CU_EVENT_DEFAULT);
        self.context.default_stream().record_event(timed)
    }

    pub fn load(&self, ptx: &str) -> Result<Module<'_>> {
        let image = CString::new(ptx)?;
        let mut log = vec![0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
        let mut handle = null_mut();
        // SAFETY: the image is a C string, and the log is as long as the options say.
        let status = unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            sys::cuModuleLoadDataEx(&mut handle, image.as_ptr().cast(), 2, options, values)
        };
        let log = CStr::from_bytes_until_nul(&log)?.to_string_lossy();
        checked(status.result()).with_context(|| format!("the driver rejects the PTX. {log}"))?;
        Ok(Module {
            handle,
            device: PhantomData,
        })
    }

    /// `len` bytes that start with `contents` and are otherwise zero.
    pub fn allocate(
        &self,
        len: usize,
        contents: &[u8],
        residence: Residence,
    ) -> Result<Memory<'_>> {
        ensure!(
            contents.len() <= len,
            "a buffer is shorter than its contents"
        );
        let size = len.max(1);
        // SAFETY: the memory is initialised below, and freed once by its owner.
        let address = checked(unsafe {
            match residence {
                Residence::Mapped => result::malloc_host(size, sys::CU_MEMHOSTALLOC_DEVICEMAP)
                    .map(|host| host as u64),
                Residence::Managed => {
                    result::malloc_managed(size, sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL)
                }
                _ => result::malloc_sync(size),
            }
        })?;
        let memory = Memory {
            address,
            len,
            residence,
            device: PhantomData,
        };
        // SAFETY: both writes stay within `size` bytes, and no kernel has the address yet.
        unsafe {
            checked(result::memset_d8_sync(address, 0, size))?;
            checked(result::memcpy_htod_sync(address, contents))?;
        }
        checked(self.synchronize())?;
        Ok(memory)
    }

    /// The 128 bytes that describe a dense tensor at `address` to the copy engine.
    pub fn encode_tensor_map(
        &self,
        map: &TensorMap,
        swizzle: Swizzle,
        address: u64,
    ) -> Result<Vec<u8>> {
        let element = match map.element_bytes {
            1 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            8 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
            other => bail!("a tensor's elements have 1, 2, 4 or 8 bytes, not {other}"),
        };
        let swizzle = match swizzle {
            Swizzle::None => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            Swizzle::Bytes32 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
            Swizzle::Bytes64 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
            Swizzle::Bytes128 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            other => bail!("the swizzle {other:?} cannot be run on a GPU"),
        };
        ensure!(
            map.box_dims.len() == map.dims.len(),
            "a box has its tensor's rank"
        );
        let mut stride = u64::from(map.element_bytes);
        let widen = |&extent: &u64| {
            stride *= extent;
            stride
        };
        let strides: Vec<u64> = map.dims.iter().map(widen).collect();
        let steps = vec![1; map.dims.len()];
        let mut encoded = sys::CUtensorMap { opaque: [0; 16] };
        // SAFETY: every array has at least as many elements as the rank.
        let status = unsafe {
            sys::cuTensorMapEncodeTiled(
                &mut encoded,
                element,
                map.dims.len() as u32,
                address as *mut c_void,
                map.dims.as_ptr(),
                strides.as_ptr(),
                map.box_dims.as_ptr(),
                steps.as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        };
        checked(status.result()).context("the driver rejects the tensor map")?;
        Ok(encoded
            .opaque
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect())
    }
}

/// Loaded PTX.
pub struct Module<'a> {
    handle: sys::CUmodule,
    device: PhantomData<&'a Device>,
}

impl Module<'_> {
    pub fn set_global(&self, name: &str, bytes: &[u8]) -> Result<()> {
        // SAFETY: the module is loaded, and the write is no longer than the variable.
        unsafe {
            let (address, len) =
                checked(result::module::get_global(self.handle, CString::new(name)?))?;
            ensure!(bytes.len() <= len, "`{name}` has only {len} bytes");
            checked(result::memcpy_htod_sync(address, bytes))
        }
    }

    /// Starts the kernel with these bytes for its parameters, and does not wait for it.
    pub fn launch(&self, launch: &Launch, parameters: &[Vec<u8>]) -> Result<()> {
        let name = CString::new(launch.kernel.as_deref().context("no kernel is named")?)?;
        let mut attributes = Vec::new();
        if let Some(kernel) = &launch.after {
            let mut first = launch.clone();
            (first.kernel, first.after) = (Some(kernel.clone()), None);
            self.launch(&first, parameters)?;
            attributes.push(attribute(
                CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                [1, 0, 0],
            ));
        }
        if let Some(Dim3 { x, y, z }) = launch.cluster {
            attributes.push(attribute(
                CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                [x, y, z],
            ));
        }
        if launch.cooperative {
            attributes.push(attribute(
                CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                [1, 0, 0],
            ));
        }
        let config = sys::CUlaunchConfig {
            gridDimX: launch.grid.x,
            gridDimY: launch.grid.y,
            gridDimZ: launch.grid.z,
            blockDimX: launch.block.x,
            blockDimY: launch.block.y,
            blockDimZ: launch.block.z,
            sharedMemBytes: launch.shared_bytes,
            hStream: null_mut(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        let mut pointers: Vec<_> = parameters
            .iter()
            .map(|bytes| bytes.as_ptr() as *mut c_void)
            .collect();
        // SAFETY: the caller gives each parameter its size in bytes, which the driver only reads.
        unsafe {
            let kernel = checked(result::module::get_function(self.handle, name))?;
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            checked(result::function::set_function_attribute(
                kernel,
                limit,
                launch.shared_bytes.try_into()?,
            ))?;
            // Hopper has clusters of up to 16 blocks, and only 8 without this.
            if launch.cluster.is_some() {
                let wide =
                    sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
                checked(result::function::set_function_attribute(kernel, wide, 1))?;
            }
            checked(
                sys::cuLaunchKernelEx(&config, kernel, pointers.as_mut_ptr(), null_mut()).result(),
            )
        }
        .context("the driver refuses the launch")
    }
}

/// A launch attribute whose value is up to three integers.
fn attribute(id: CUlaunchAttributeID, [x, y, z]: [u32; 3]) -> sys::CUlaunchAttribute {
    let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
    value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
    sys::CUlaunchAttribute {
        id,
        pad: [0; 4],
        value,
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: it is unloaded once. That fails after a fault, and then the process ends.
        let _ = unsafe { result::module::unload(self.handle) };
    }
}

/// One allocation. With unified addressing, host and device know it by the same address.
pub struct Memory<'a> {
    address: u64,
    len: usize,
    residence: Residence,
    device: PhantomData<&'a Device>,
}

impl Memory<'_> {
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The host may use this unless the memory's residence is the device.
    pub fn host_pointer(&self) -> *mut u8 {
        self.address as *mut u8
    }

    /// Starts a copy of all of `source`, as `cudaMemcpy` would, and does not wait for it.
    pub fn start_copy_from(&self, source: &Self) -> Result<()> {
        ensure!(source.len == self.len, "the buffers differ in size");
        // SAFETY: both allocations have this length, and freeing one waits for the copy.
        checked(unsafe {
            result::memcpy_dtod_async(self.address, source.address, self.len, null_mut())
        })
    }

    /// Zeroes it before any later launch.
    pub fn clear(&self) -> Result<()> {
        // SAFETY: the allocation has this length.
        checked(unsafe { result::memset_d8_sync(self.address, 0, self.len) })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        // SAFETY: the allocation has this length.
        checked(unsafe { result::memcpy_dtoh_sync(&mut bytes, self.address) })?;
        Ok(bytes)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: it is freed once, by the call that matches its allocation.
        let _ = unsafe {
            match self.residence {
                Residence::Mapped => result::free_host(self.host_pointer().cast()),
                _ => result::free_sync(self.address),
            }
        };
    }
}
