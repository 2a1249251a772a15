//! HIP's functions from NVIDIA's driver.
//!
//! Most have a twin with the same parameters, and the two APIs share their error codes and flags.
//! The rest are adapted here.

#![allow(non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::{Mutex, OnceLock};

use super::library::Library;
use super::lock;
use super::table::*;

type Handle = *mut c_void;

table! {
    /// The driver's functions that have no twin in HIP.
    Cuda {
        fn cuGetErrorName(i32, *mut *const c_char) -> i32;
        fn cuDeviceGetAttribute(*mut i32, i32, i32) -> i32;
        fn cuDevicePrimaryCtxRetain(*mut Handle, i32) -> i32;
        fn cuCtxGetCurrent(*mut Handle) -> i32;
        fn cuCtxSetCurrent(Handle) -> i32;
        fn cuCtxEnablePeerAccess(Handle, u32) -> i32;
        fn cuMemcpyAsync(*mut c_void, *const c_void, usize, Handle) -> i32;
        fn cuMemcpy2DAsync_v2(*const Copy2d, Handle) -> i32;
        fn cuFuncSetAttribute(Handle, i32, i32) -> i32;
    } optional {
        fn cuLaunchKernelEx(*const LaunchConfig, Handle, *mut Handle, *mut Handle) -> i32;
    }
}

/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`
pub(crate) const MAX_DYNAMIC_SHARED: i32 = 8;
/// `CU_LAUNCH_PARAM_END`, which differs from HIP's.
pub(crate) const LAUNCH_PARAM_END: usize = 0;

/// A process has one driver, and the adapters have no other way to it.
static DRIVER: OnceLock<Cuda> = OnceLock::new();

/// One side of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct Side {
    x: usize,
    y: usize,
    memory_type: u32,
    host: *const c_void,
    device: *const c_void,
    array: Handle,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`
#[repr(C)]
pub struct Copy2d {
    src: Side,
    dst: Side,
    width: usize,
    height: usize,
}

/// `CUlaunchAttribute`
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    value: [u64; 8],
}

/// `CUlaunchConfig`
#[repr(C)]
pub struct LaunchConfig {
    groups: [u32; 3],
    group: [u32; 3],
    local_memory: u32,
    stream: Handle,
    attributes: *const LaunchAttribute,
    count: u32,
}

impl LaunchConfig {
    /// A launch that may start before the stream's previous kernel has published its writes.
    #[inline]
    pub(crate) fn early(
        groups: [u32; 3],
        group: [u32; 3],
        local_memory: u32,
        stream: Handle,
    ) -> Self {
        /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`
        static EARLY: LaunchAttribute = LaunchAttribute {
            id: 6,
            value: [1, 0, 0, 0, 0, 0, 0, 0],
        };
        Self {
            groups,
            group,
            local_memory,
            stream,
            attributes: &raw const EARLY,
            count: 1,
        }
    }
}

/// The driver's own functions, or the name of one that it lacks.
pub(super) fn load(library: Library) -> Result<&'static Cuda, &'static str> {
    // SAFETY: the signatures are those of cuda.h, and the library stays.
    let cuda = unsafe { Cuda::fill(&|name| library.symbol(name)) }?;
    Ok(DRIVER.get_or_init(|| cuda))
}

pub(super) fn resolve(library: Library, name: &str) -> Option<NonNull<c_void>> {
    let adapter = |function: *const ()| NonNull::new(function.cast_mut().cast());
    let twin = match name {
        "hipGetErrorName" => return adapter(error_name as _),
        "hipDeviceGetAttribute" => return adapter(attribute as _),
        "hipDeviceEnablePeerAccess" => return adapter(enable_peer as _),
        "hipMemcpyAsync" => return adapter(copy as _),
        "hipMemcpy2DAsync" => return adapter(copy_2d as _),
        "hipRuntimeGetVersion" => "cuDriverGetVersion",
        "hipGetDeviceCount" => "cuDeviceGetCount",
        "hipMalloc" => "cuMemAlloc_v2",
        "hipMallocManaged" => "cuMemAllocManaged",
        "hipFree" => "cuMemFree_v2",
        "hipHostMalloc" => "cuMemHostAlloc",
        "hipHostFree" => "cuMemFreeHost",
        "hipHostRegister" => "cuMemHostRegister_v2",
        "hipHostUnregister" => "cuMemHostUnregister",
        "hipHostGetDevicePointer" => "cuMemHostGetDevicePointer_v2",
        "hipStreamCreateWithFlags" => "cuStreamCreate",
        "hipEventCreateWithFlags" => "cuEventCreate",
        "hipModuleLaunchKernel" => "cuLaunchKernel",
        "hipModuleLaunchCooperativeKernel" => "cuLaunchCooperativeKernel",
        "hipDeviceTotalMem"
        | "hipMemGetAddressRange"
        | "hipStreamDestroy"
        | "hipEventDestroy"
        | "hipModuleGetGlobal"
        | "hipStreamBeginCapture"
        | "hipStreamWriteValue64" => &format!("cu{}_v2", &name[3..]),
        _ => &format!("cu{}", &name[3..]),
    };
    library.symbol(twin)
}

/// NVRTC's function for a name of hiprtc's.
pub(super) fn resolve_rtc(library: Library, name: &str) -> Option<NonNull<c_void>> {
    library.symbol(
        &name
            .replace("hiprtc", "nvrtc")
            .replace("GetCode", "GetCUBIN"),
    )
}

impl Cuda {
    /// A device's primary context, which CUDA's libraries use too. It is made on first use and
    /// kept for the life of the process, as CUDA's own runtime does.
    pub(crate) fn primary(&self, device: i32) -> Result<Handle, i32> {
        static RETAINED: Mutex<Vec<(i32, usize)>> = Mutex::new(Vec::new());
        let mut retained = lock(&RETAINED);
        if let Some(&(_, known)) = retained.iter().find(|(it, _)| *it == device) {
            return Ok(std::ptr::with_exposed_provenance_mut(known));
        }
        let mut context = null_mut();
        // SAFETY: it only writes the handle.
        match unsafe { (self.cuDevicePrimaryCtxRetain)(&raw mut context, device) } {
            hipSuccess => retained.push((device, context.expose_provenance())),
            code => return Err(code),
        }
        Ok(context)
    }
}

/// Calls the driver, which is loaded before any adapter can be reached.
fn with_driver(call: impl FnOnce(&Cuda) -> i32) -> i32 {
    DRIVER.get().map_or(hipErrorNoDevice, call)
}

extern "C" fn error_name(code: i32) -> *const c_char {
    let mut name = null();
    // SAFETY: it only writes the pointer.
    with_driver(|cuda| unsafe { (cuda.cuGetErrorName)(code, &raw mut name) });
    name
}

unsafe extern "C" fn attribute(value: *mut i32, which: i32, device: i32) -> i32 {
    let theirs = match which {
        hipDeviceAttributeMaxThreadsPerBlock => 1,
        hipDeviceAttributeMaxBlockDimX..=hipDeviceAttributeMaxGridDimZ => {
            which - hipDeviceAttributeMaxBlockDimX + 2
        }
        hipDeviceAttributeTotalConstantMemory => 9,
        hipDeviceAttributeWarpSize => 10,
        hipDeviceAttributeMaxPitch => 11,
        hipDeviceAttributeClockRate => 13,
        hipDeviceAttributeMultiprocessorCount => 16,
        hipDeviceAttributeIntegrated => 18,
        hipDeviceAttributeEccEnabled => 32,
        hipDeviceAttributeL2CacheSize => 38,
        hipDeviceAttributeComputeCapabilityMajor => 75,
        hipDeviceAttributeComputeCapabilityMinor => 76,
        hipDeviceAttributeManagedMemory => 83,
        hipDeviceAttributeConcurrentManagedAccess => 89,
        hipDeviceAttributeCooperativeLaunch => 95,
        // The opt-in limit: every kernel is opted in when it is looked up.
        hipDeviceAttributeMaxSharedMemoryPerBlock => 97,
        _ => return hipErrorInvalidValue,
    };
    // SAFETY: the caller keeps the contract of HIP's function.
    with_driver(|cuda| unsafe { (cuda.cuDeviceGetAttribute)(value, theirs, device) })
}

extern "C" fn enable_peer(peer: i32, flags: u32) -> i32 {
    with_driver(|cuda| match cuda.primary(peer) {
        // SAFETY: the context is never released.
        Ok(context) => unsafe { (cuda.cuCtxEnablePeerAccess)(context, flags) },
        Err(code) => code,
    })
}

unsafe extern "C" fn copy(dst: Handle, src: Handle, len: usize, _: i32, stream: Handle) -> i32 {
    // SAFETY: the caller keeps the contract of HIP's function.
    with_driver(|cuda| unsafe { (cuda.cuMemcpyAsync)(dst, src, len, stream) })
}

unsafe extern "C" fn copy_2d(
    dst: Handle,
    dst_pitch: usize,
    src: Handle,
    src_pitch: usize,
    width: usize,
    height: usize,
    _: i32,
    stream: Handle,
) -> i32 {
    const UNIFIED: u32 = 4;
    let side = |device: Handle, pitch: usize| Side {
        x: 0,
        y: 0,
        memory_type: UNIFIED,
        host: null(),
        device,
        array: null_mut(),
        pitch,
    };
    let copy = Copy2d {
        src: side(src, src_pitch),
        dst: side(dst, dst_pitch),
        width,
        height,
    };
    // SAFETY: the caller keeps the contract of HIP's function.
    with_driver(|cuda| unsafe { (cuda.cuMemcpy2DAsync_v2)(&raw const copy, stream) })
}
