//! The functions that are exported so that programs load, and do not work.

use ironwave_api_hip::ErrorCode;

use crate::entry::{call, conclude};
use crate::{Function, Group};

fn refuse(name: &'static str) -> i32 {
    let cause = "Ironwave does not implement this function";
    conclude(call(name, &[], || {
        Err(ErrorCode::NotSupported.because(cause))
    }))
}

// The caller removes the arguments in every C calling convention that Linux uses.
macro_rules! unsupported {
    ($($name:ident)*) => {
        $(#[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            refuse(stringify!($name))
        })*

        pub(crate) const GROUP: Group = Group {
            title: "Not supported",
            is_implemented: false,
            functions: &[$(Function { names: &[stringify!($name)], note: "" }),*],
        };
    };
}

unsupported! {
    _ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv __hipOnError
    hipBindTextureToMipmappedArray hipDestroyExternalMemory hipDestroyExternalSemaphore
    hipDevResourceGenerateDesc hipDevSmResourceSplit hipDevSmResourceSplitByCount
    hipDeviceFlushGPUDirectRDMAWrites hipDeviceGetDevResource hipDeviceGetExecutionCtx
    hipDeviceGetGraphMemAttribute hipDeviceGetLuid hipDeviceGraphMemTrim
    hipDeviceSetGraphMemAttribute hipDrvGraphAddMemsetNode hipDrvGraphExecMemsetNodeSetParams
    hipDrvGraphMemcpyNodeGetParams hipDrvLaunchKernelEx hipDrvMemDiscardAndPrefetchBatchAsync
    hipDrvMemDiscardBatchAsync hipEnableActivityCallback hipExecutionCtxDestroy
    hipExecutionCtxGetDevResource hipExecutionCtxGetDevice hipExecutionCtxGetId
    hipExecutionCtxRecordEvent hipExecutionCtxStreamCreate hipExecutionCtxSynchronize
    hipExecutionCtxWaitEvent hipExtDisableLogging hipExtEnableLogging hipExtMemcpyBatchAsync
    hipExtSetLoggingParams hipExternalMemoryGetMappedBuffer hipExternalMemoryGetMappedMipmappedArray
    hipFreeMipmappedArray hipGLGetDevices hipGetMipmappedArrayLevel hipGraphAddBatchMemOpNode
    hipGraphAddExternalSemaphoresSignalNode hipGraphAddExternalSemaphoresWaitNode
    hipGraphBatchMemOpNodeGetParams hipGraphBatchMemOpNodeSetParams hipGraphDebugDotPrint
    hipGraphExecBatchMemOpNodeSetParams hipGraphExecExternalSemaphoresSignalNodeSetParams
    hipGraphExecExternalSemaphoresWaitNodeSetParams hipGraphExecGetFlags hipGraphExecGetId
    hipGraphExternalSemaphoresSignalNodeGetParams hipGraphExternalSemaphoresSignalNodeSetParams
    hipGraphExternalSemaphoresWaitNodeGetParams hipGraphExternalSemaphoresWaitNodeSetParams
    hipGraphGetId hipGraphKernelNodeCopyAttributes hipGraphKernelNodeGetAttribute
    hipGraphKernelNodeSetAttribute hipGraphNodeGetLocalId hipGraphNodeGetToolsId
    hipGraphReleaseUserObject hipGraphRetainUserObject hipGraphicsGLRegisterBuffer
    hipGraphicsGLRegisterImage hipGraphicsMapResources hipGraphicsResourceGetMappedPointer
    hipGraphicsSubResourceGetMappedArray hipGraphicsUnmapResources hipGraphicsUnregisterResource
    hipGreenCtxCreate hipImportExternalMemory hipImportExternalSemaphore hipInitActivityCallback
    hipInitDevice hipIpcCloseMemHandle hipIpcGetEventHandle hipIpcGetMemHandle hipIpcOpenEventHandle
    hipIpcOpenMemHandle hipKernelGetAttribute hipKernelGetFunction hipKernelGetLibrary
    hipKernelGetName hipKernelGetParamInfo hipKernelSetAttribute hipKernelSetAttributeForDevice
    hipKernelSetCacheConfig hipLaunchKernelExC hipLibraryEnumerateKernels hipLibraryGetGlobal
    hipLibraryGetKernel hipLibraryGetKernelCount hipLibraryGetManaged hipLibraryGetModule
    hipLibraryLoadData hipLibraryLoadFromFile hipLibraryUnload hipLinkAddData hipLinkAddFile
    hipLinkComplete hipLinkCreate hipLinkDestroy hipMallocMipmappedArray hipMemAddressFree
    hipMemAddressReserve hipMemAdvise_v2 hipMemCreate hipMemDiscardAndPrefetchBatchAsync
    hipMemDiscardBatchAsync hipMemExportToShareableHandle hipMemGetAccess
    hipMemGetAllocationGranularity hipMemGetAllocationPropertiesFromHandle hipMemGetDefaultMemPool
    hipMemGetHandleForAddressRange hipMemGetMemPool hipMemImportFromShareableHandle hipMemMap
    hipMemMapArrayAsync hipMemPoolExportPointer hipMemPoolExportToShareableHandle
    hipMemPoolImportFromShareableHandle hipMemPoolImportPointer hipMemPrefetchAsync_v2
    hipMemPrefetchBatchAsync hipMemRelease hipMemRetainAllocationHandle hipMemSetAccess
    hipMemSetMemPool hipMemUnmap hipMemcpy3DBatchAsync hipMemcpy3DPeer hipMemcpy3DPeerAsync
    hipMemcpyBatchAsync hipMipmappedArrayCreate hipMipmappedArrayDestroy hipMipmappedArrayGetLevel
    hipMipmappedArrayGetMemoryRequirements hipModuleEnumerateFunctions
    hipOccupancyAvailableDynamicSMemPerBlock hipOccupancyMaxActiveClusters
    hipOccupancyMaxPotentialClusterSize hipPointerSetAttribute hipProfilerDisableExt
    hipProfilerEnableExt hipProfilerGetRecordsExt hipProfilerRegisterChunkCallbackExt
    hipRegisterActivityCallback hipRegisterApiCallback hipRegisterTracerCallback
    hipRemoveActivityCallback hipRemoveApiCallback hipSetValidDevices
    hipSignalExternalSemaphoresAsync hipStreamBatchMemOp hipStreamCopyAttributes
    hipStreamGetAttribute hipStreamGetDevResource hipStreamSetAttribute hipTexRefGetBorderColor
    hipTexRefGetMaxAnisotropy hipTexRefGetMipMappedArray hipTexRefGetMipmapFilterMode
    hipTexRefGetMipmapLevelBias hipTexRefGetMipmapLevelClamp hipTexRefSetBorderColor
    hipTexRefSetMaxAnisotropy hipTexRefSetMipmapFilterMode hipTexRefSetMipmapLevelBias
    hipTexRefSetMipmapLevelClamp hipTexRefSetMipmappedArray hipUserObjectCreate hipUserObjectRelease
    hipUserObjectRetain hipWaitExternalSemaphoresAsync
}
