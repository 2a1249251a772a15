//! The table's functions from `hip-runtime-sys`.
//!
//! Only their addresses are taken. That crate declares statuses as Rust enums, for which a code
//! that a newer runtime adds would be undefined behaviour, so calls use the table's own types.

macro_rules! addresses {
    ($($name:ident)*) => {
        vec![$((stringify!($name), (hip_runtime_sys::$name as *const ()).expose_provenance())),*]
    };
}

/// The functions that it binds. The others are looked up in the library that these are in.
#[inline(always)]
pub(crate) fn addresses() -> Vec<(&'static str, usize)> {
    addresses! {
        hipInit hipRuntimeGetVersion hipGetErrorName hipGetDeviceCount hipDeviceGetName
        hipDeviceTotalMem hipDeviceGetAttribute hipDeviceCanAccessPeer hipDeviceEnablePeerAccess
        hipMalloc hipMallocManaged hipFree hipHostMalloc hipHostFree hipHostRegister
        hipHostUnregister hipHostGetDevicePointer hipMemGetAddressRange hipMemcpyAsync
        hipMemcpy2DAsync hipMemsetD8Async hipMemsetD16Async hipMemsetD32Async
        hipStreamCreateWithFlags hipStreamDestroy hipStreamSynchronize hipStreamWaitEvent
        hipEventCreateWithFlags hipEventDestroy hipEventRecord hipEventQuery hipEventSynchronize
        hipEventElapsedTime hipModuleLoadData hipModuleUnload hipModuleGetFunction
        hipModuleGetGlobal hipFuncGetAttribute hipModuleLaunchKernel hipGetLastError hipGetDevice
        hipSetDevice hipGetDeviceProperties hipStreamWriteValue64 hipStreamBeginCapture
        hipStreamEndCapture hipGraphInstantiateWithFlags hipGraphLaunch hipGraphDestroy
        hipGraphExecDestroy
    }
}
