//! The functions and constants of HIP that the backend uses, as AMD's headers declare them.
//!
//! ROCm 5, 6 and 7 agree on all of them. Enums and statuses are plain integers here, so a value
//! that a newer runtime adds is no undefined behaviour.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

macro_rules! types {
    ($($name:ident = $type:ty;)*) => {
        $(pub type $name = $type;)*

        /// Each type's name in C and its size.
        #[cfg(test)]
        #[allow(dead_code, reason = "for the check against the headers")]
        pub const TYPES: &[(&str, usize)] = &[$((stringify!($name), size_of::<$type>())),*];
    };
}

types! {
    int = i32;
    uint = u32;
    uint8_t = u8;
    uint16_t = u16;
    uint64_t = u64;
    ulonglong = u64;
    size_t = usize;
    float = f32;
    hipError_t = i32;
    hipDeviceAttribute_t = i32;
    hipFunction_attribute = i32;
    hipMemcpyKind = i32;
    hipStreamCaptureMode = i32;
    hipStream_t = *mut c_void;
    hipEvent_t = *mut c_void;
    hipModule_t = *mut c_void;
    hipFunction_t = *mut c_void;
    hipGraph_t = *mut c_void;
    hipGraphExec_t = *mut c_void;
    hiprtcResult = i32;
    hiprtcProgram = *mut c_void;
}

/// Only ever behind a pointer.
pub type hipDeviceProp_t = c_void;

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        /// Each constant's name in C and its value.
        #[cfg(test)]
        #[allow(dead_code, reason = "for the check against the headers")]
        pub const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

constants! {
    hipSuccess: i32 = 0;
    hipErrorInvalidValue: i32 = 1;
    hipErrorOutOfMemory: i32 = 2;
    hipErrorNoDevice: i32 = 100;
    hipErrorInvalidDevice: i32 = 101;
    hipErrorNotReady: i32 = 600;
    hipErrorIllegalAddress: i32 = 700;
    hipErrorLaunchOutOfResources: i32 = 701;
    hipErrorLaunchTimeOut: i32 = 702;
    hipErrorPeerAccessAlreadyEnabled: i32 = 704;
    hipErrorAssert: i32 = 710;
    hipErrorHostMemoryAlreadyRegistered: i32 = 712;
    hipErrorCooperativeLaunchTooLarge: i32 = 720;
    hipDeviceAttributeEccEnabled: i32 = 0;
    hipDeviceAttributeClockRate: i32 = 5;
    hipDeviceAttributeConcurrentManagedAccess: i32 = 9;
    hipDeviceAttributeCooperativeLaunch: i32 = 10;
    hipDeviceAttributeIntegrated: i32 = 16;
    hipDeviceAttributeL2CacheSize: i32 = 19;
    hipDeviceAttributeComputeCapabilityMajor: i32 = 23;
    hipDeviceAttributeManagedMemory: i32 = 24;
    hipDeviceAttributeMaxBlockDimX: i32 = 26;
    hipDeviceAttributeMaxBlockDimY: i32 = 27;
    hipDeviceAttributeMaxBlockDimZ: i32 = 28;
    hipDeviceAttributeMaxGridDimX: i32 = 29;
    hipDeviceAttributeMaxGridDimY: i32 = 30;
    hipDeviceAttributeMaxGridDimZ: i32 = 31;
    hipDeviceAttributeMaxThreadsPerBlock: i32 = 56;
    hipDeviceAttributeMaxPitch: i32 = 58;
    hipDeviceAttributeComputeCapabilityMinor: i32 = 61;
    hipDeviceAttributeMultiprocessorCount: i32 = 63;
    hipDeviceAttributeMaxSharedMemoryPerBlock: i32 = 74;
    hipDeviceAttributeTotalConstantMemory: i32 = 83;
    hipDeviceAttributeWarpSize: i32 = 87;
    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: i32 = 0;
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: i32 = 1;
    HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: i32 = 3;
    HIP_FUNC_ATTRIBUTE_NUM_REGS: i32 = 4;
    hipMemcpyDefault: i32 = 4;
    hipStreamCaptureModeRelaxed: i32 = 2;
    hipStreamNonBlocking: u32 = 1;
    hipEventDisableTiming: u32 = 2;
    hipHostMallocPortable: u32 = 1;
    hipHostMallocMapped: u32 = 2;
    hipHostRegisterPortable: u32 = 1;
    hipHostRegisterMapped: u32 = 2;
    hipMemAttachGlobal: u32 = 1;
    HIP_LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
    HIP_LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
    HIP_LAUNCH_PARAM_END: usize = 3;
}

/// The size of `hipDeviceProp_t` and the offset of its `gcnArchName`, before ROCm 6.
pub const PROPERTIES_5: (usize, usize) = (792, 396);
/// The same of `hipDeviceProp_tR0600`.
pub const PROPERTIES_6: (usize, usize) = (1472, 1160);

/// Finds a function by the name that HIP gives it.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Option<NonNull<c_void>>;

macro_rules! table {
    ($(#[$doc:meta])* $table:ident {
        $(fn $name:ident($($type:ty),*) -> $output:ty;)*
    } optional {
        $(fn $extra:ident($($extra_type:ty),*) -> $extra_output:ty;)*
    }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($type),*) -> $output,)*
            $(pub $extra: Option<unsafe extern "C" fn($($extra_type),*) -> $extra_output>,)*
        }

        impl $table {
            /// Each function's name, result and parameters.
            #[cfg(test)]
            #[allow(dead_code, reason = "for the check against the headers")]
            pub const SIGNATURES: &[(&str, &str, &[&str])] = &[
                $((stringify!($name), stringify!($output), &[$(stringify!($type)),*]),)*
                $((stringify!($extra), stringify!($extra_output), &[$(stringify!($extra_type)),*]),)*
            ];

            /// Fills the table, or names a function that is missing.
            ///
            /// # Safety
            /// Each address must stay that of a function with the signature of its name.
            #[allow(clippy::missing_transmute_annotations, reason = "the field's type")]
            pub unsafe fn fill(resolve: Resolve<'_>) -> Result<Self, &'static str> {
                // SAFETY: the caller's promise.
                unsafe {
                    Ok(Self {
                        $($name: std::mem::transmute(
                            resolve(stringify!($name)).ok_or(stringify!($name))?,
                        ),)*
                        $($extra: std::mem::transmute(resolve(stringify!($extra))),)*
                    })
                }
            }
        }
    };
}

#[allow(
    unused_imports,
    reason = "the check against the headers has no other table"
)]
pub(crate) use table;

table! {
    /// The runtime's functions.
    Table {
        fn hipInit(uint) -> hipError_t;
        fn hipRuntimeGetVersion(*mut int) -> hipError_t;
        fn hipGetErrorName(hipError_t) -> *const c_char;
        fn hipGetDeviceCount(*mut int) -> hipError_t;
        fn hipDeviceGetName(*mut c_char, int, int) -> hipError_t;
        fn hipDeviceTotalMem(*mut size_t, int) -> hipError_t;
        fn hipDeviceGetAttribute(*mut int, hipDeviceAttribute_t, int) -> hipError_t;
        fn hipDeviceCanAccessPeer(*mut int, int, int) -> hipError_t;
        fn hipDeviceEnablePeerAccess(int, uint) -> hipError_t;
        fn hipMalloc(*mut *mut c_void, size_t) -> hipError_t;
        fn hipMallocManaged(*mut *mut c_void, size_t, uint) -> hipError_t;
        fn hipFree(*mut c_void) -> hipError_t;
        fn hipHostMalloc(*mut *mut c_void, size_t, uint) -> hipError_t;
        fn hipHostFree(*mut c_void) -> hipError_t;
        fn hipHostRegister(*mut c_void, size_t, uint) -> hipError_t;
        fn hipHostUnregister(*mut c_void) -> hipError_t;
        fn hipHostGetDevicePointer(*mut *mut c_void, *mut c_void, uint) -> hipError_t;
        fn hipMemGetAddressRange(*mut *mut c_void, *mut size_t, *mut c_void) -> hipError_t;
        fn hipMemcpyAsync(*mut c_void, *const c_void, size_t, hipMemcpyKind, hipStream_t)
            -> hipError_t;
        fn hipMemcpy2DAsync(
            *mut c_void, size_t, *const c_void, size_t, size_t, size_t, hipMemcpyKind, hipStream_t
        ) -> hipError_t;
        fn hipMemsetD8Async(*mut c_void, uint8_t, size_t, hipStream_t) -> hipError_t;
        fn hipMemsetD16Async(*mut c_void, uint16_t, size_t, hipStream_t) -> hipError_t;
        fn hipMemsetD32Async(*mut c_void, int, size_t, hipStream_t) -> hipError_t;
        fn hipStreamCreateWithFlags(*mut hipStream_t, uint) -> hipError_t;
        fn hipStreamDestroy(hipStream_t) -> hipError_t;
        fn hipStreamSynchronize(hipStream_t) -> hipError_t;
        fn hipStreamWaitEvent(hipStream_t, hipEvent_t, uint) -> hipError_t;
        fn hipEventCreateWithFlags(*mut hipEvent_t, uint) -> hipError_t;
        fn hipEventDestroy(hipEvent_t) -> hipError_t;
        fn hipEventRecord(hipEvent_t, hipStream_t) -> hipError_t;
        fn hipEventQuery(hipEvent_t) -> hipError_t;
        fn hipEventSynchronize(hipEvent_t) -> hipError_t;
        fn hipEventElapsedTime(*mut float, hipEvent_t, hipEvent_t) -> hipError_t;
        fn hipModuleLoadData(*mut hipModule_t, *const c_void) -> hipError_t;
        fn hipModuleUnload(hipModule_t) -> hipError_t;
        fn hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char) -> hipError_t;
        fn hipModuleGetGlobal(*mut *mut c_void, *mut size_t, hipModule_t, *const c_char)
            -> hipError_t;
        fn hipFuncGetAttribute(*mut int, hipFunction_attribute, hipFunction_t) -> hipError_t;
        fn hipModuleLaunchKernel(
            hipFunction_t, uint, uint, uint, uint, uint, uint, uint, hipStream_t,
            *mut *mut c_void, *mut *mut c_void
        ) -> hipError_t;
    } optional {
        fn hipGetLastError() -> hipError_t;
        fn hipGetDevice(*mut int) -> hipError_t;
        fn hipSetDevice(int) -> hipError_t;
        fn hipGetDeviceProperties(*mut hipDeviceProp_t, int) -> hipError_t;
        fn hipGetDevicePropertiesR0600(*mut hipDeviceProp_t, int) -> hipError_t;
        fn hipStreamWriteValue64(hipStream_t, *mut c_void, uint64_t, uint) -> hipError_t;
        fn hipExtModuleLaunchKernel(
            hipFunction_t, uint, uint, uint, uint, uint, uint, size_t, hipStream_t,
            *mut *mut c_void, *mut *mut c_void, hipEvent_t, hipEvent_t, uint
        ) -> hipError_t;
        fn hipModuleLaunchCooperativeKernel(
            hipFunction_t, uint, uint, uint, uint, uint, uint, uint, hipStream_t, *mut *mut c_void
        ) -> hipError_t;
        fn hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode) -> hipError_t;
        fn hipStreamEndCapture(hipStream_t, *mut hipGraph_t) -> hipError_t;
        fn hipThreadExchangeStreamCaptureMode(*mut hipStreamCaptureMode) -> hipError_t;
        fn hipGraphInstantiateWithFlags(*mut hipGraphExec_t, hipGraph_t, ulonglong) -> hipError_t;
        fn hipGraphLaunch(hipGraphExec_t, hipStream_t) -> hipError_t;
        fn hipGraphDestroy(hipGraph_t) -> hipError_t;
        fn hipGraphExecDestroy(hipGraphExec_t) -> hipError_t;
    }
}

table! {
    /// The run-time compiler's functions. The optional ones are NVRTC's alone.
    RtcTable {
        fn hiprtcCreateProgram(
            *mut hiprtcProgram, *const c_char, *const c_char, int, *mut *const c_char,
            *mut *const c_char
        ) -> hiprtcResult;
        fn hiprtcDestroyProgram(*mut hiprtcProgram) -> hiprtcResult;
        fn hiprtcAddNameExpression(hiprtcProgram, *const c_char) -> hiprtcResult;
        fn hiprtcCompileProgram(hiprtcProgram, int, *mut *const c_char) -> hiprtcResult;
        fn hiprtcGetLoweredName(hiprtcProgram, *const c_char, *mut *const c_char) -> hiprtcResult;
        fn hiprtcGetProgramLogSize(hiprtcProgram, *mut size_t) -> hiprtcResult;
        fn hiprtcGetProgramLog(hiprtcProgram, *mut c_char) -> hiprtcResult;
        fn hiprtcGetCodeSize(hiprtcProgram, *mut size_t) -> hiprtcResult;
        fn hiprtcGetCode(hiprtcProgram, *mut c_char) -> hiprtcResult;
        fn hiprtcGetErrorString(hiprtcResult) -> *const c_char;
    } optional {
        fn nvrtcGetPTXSize(hiprtcProgram, *mut size_t) -> hiprtcResult;
        fn nvrtcGetPTX(hiprtcProgram, *mut c_char) -> hiprtcResult;
        fn nvrtcGetNumSupportedArchs(*mut int) -> hiprtcResult;
        fn nvrtcGetSupportedArchs(*mut int) -> hiprtcResult;
    }
}
