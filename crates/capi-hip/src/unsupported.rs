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
    _Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc
    _Z23hipDestroySurfaceObjectP13__hip_surface
    _ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv hipArray3DCreate
    hipArray3DGetDescriptor hipArrayCreate hipArrayDestroy hipArrayGetDescriptor hipArrayGetInfo
    hipBindTexture hipBindTexture2D hipBindTextureToArray hipBindTextureToMipmappedArray
    hipCreateSurfaceObject hipCreateTextureObject hipDestroyExternalMemory
    hipDestroyExternalSemaphore hipDestroySurfaceObject hipDestroyTextureObject
    hipDeviceGetGraphMemAttribute hipDeviceGetTexture1DLinearMaxWidth hipDeviceGraphMemTrim
    hipDeviceSetGraphMemAttribute hipDrvGraphAddMemsetNode hipDrvGraphExecMemsetNodeSetParams
    hipDrvGraphMemcpyNodeGetParams hipDrvLaunchKernelEx hipEnableActivityCallback
    hipExternalMemoryGetMappedBuffer hipExternalMemoryGetMappedMipmappedArray hipFreeArray
    hipFreeMipmappedArray hipGLGetDevices hipGetChannelDesc hipGetMipmappedArrayLevel
    hipGetTextureAlignmentOffset hipGetTextureObjectResourceDesc hipGetTextureObjectResourceViewDesc
    hipGetTextureObjectTextureDesc hipGetTextureReference hipGraphAddBatchMemOpNode
    hipGraphAddExternalSemaphoresSignalNode hipGraphAddExternalSemaphoresWaitNode
    hipGraphBatchMemOpNodeGetParams hipGraphBatchMemOpNodeSetParams hipGraphDebugDotPrint
    hipGraphExecBatchMemOpNodeSetParams hipGraphExecExternalSemaphoresSignalNodeSetParams
    hipGraphExecExternalSemaphoresWaitNodeSetParams hipGraphExecGetFlags
    hipGraphExternalSemaphoresSignalNodeGetParams hipGraphExternalSemaphoresSignalNodeSetParams
    hipGraphExternalSemaphoresWaitNodeGetParams hipGraphExternalSemaphoresWaitNodeSetParams
    hipGraphKernelNodeCopyAttributes hipGraphKernelNodeGetAttribute hipGraphKernelNodeSetAttribute
    hipGraphReleaseUserObject hipGraphRetainUserObject hipGraphicsGLRegisterBuffer
    hipGraphicsGLRegisterImage hipGraphicsMapResources hipGraphicsResourceGetMappedPointer
    hipGraphicsSubResourceGetMappedArray hipGraphicsUnmapResources hipGraphicsUnregisterResource
    hipImportExternalMemory hipImportExternalSemaphore hipInitActivityCallback hipIpcCloseMemHandle
    hipIpcGetEventHandle hipIpcGetMemHandle hipIpcOpenEventHandle hipIpcOpenMemHandle
    hipKernelGetLibrary hipKernelGetName hipLaunchKernelExC
    hipLibraryEnumerateKernels hipLibraryGetKernel hipLibraryGetKernelCount hipLibraryLoadData
    hipLibraryLoadFromFile hipLibraryUnload hipLinkAddData hipLinkAddFile hipLinkComplete
    hipLinkCreate hipLinkDestroy hipMalloc3DArray hipMallocArray hipMallocMipmappedArray
    hipMemAddressFree hipMemAddressReserve hipMemAdvise_v2 hipMemCreate
    hipMemExportToShareableHandle hipMemGetAccess hipMemGetAllocationGranularity
    hipMemGetAllocationPropertiesFromHandle hipMemGetHandleForAddressRange
    hipMemImportFromShareableHandle hipMemMap hipMemMapArrayAsync hipMemPoolExportPointer
    hipMemPoolExportToShareableHandle hipMemPoolImportFromShareableHandle hipMemPoolImportPointer
    hipMemPrefetchAsync_v2 hipMemRelease hipMemRetainAllocationHandle hipMemSetAccess hipMemUnmap
    hipMemcpy2DArrayToArray hipMemcpy2DFromArray hipMemcpy2DFromArrayAsync
    hipMemcpy2DFromArrayAsync_spt hipMemcpy2DFromArray_spt hipMemcpy2DToArray
    hipMemcpy2DToArrayAsync hipMemcpy2DToArrayAsync_spt hipMemcpy2DToArray_spt hipMemcpy3DBatchAsync
    hipMemcpy3DPeer hipMemcpy3DPeerAsync hipMemcpyAtoA hipMemcpyAtoD hipMemcpyAtoH
    hipMemcpyAtoHAsync hipMemcpyBatchAsync hipMemcpyDtoA hipMemcpyFromArray hipMemcpyFromArray_spt
    hipMemcpyHtoA hipMemcpyHtoAAsync hipMemcpyToArray hipMipmappedArrayCreate
    hipMipmappedArrayDestroy hipMipmappedArrayGetLevel hipModuleGetTexRef
    hipOccupancyAvailableDynamicSMemPerBlock
    hipPointerSetAttribute hipRegisterActivityCallback hipRegisterApiCallback
    hipRegisterTracerCallback hipRemoveActivityCallback hipRemoveApiCallback hipSetValidDevices
    hipSignalExternalSemaphoresAsync hipStreamBatchMemOp hipStreamCopyAttributes
    hipStreamGetAttribute hipStreamSetAttribute hipTexObjectCreate hipTexObjectDestroy
    hipTexObjectGetResourceDesc hipTexObjectGetResourceViewDesc hipTexObjectGetTextureDesc
    hipTexRefGetAddress hipTexRefGetAddressMode hipTexRefGetArray hipTexRefGetBorderColor
    hipTexRefGetFilterMode hipTexRefGetFlags hipTexRefGetFormat hipTexRefGetMaxAnisotropy
    hipTexRefGetMipMappedArray hipTexRefGetMipmapFilterMode hipTexRefGetMipmapLevelBias
    hipTexRefGetMipmapLevelClamp hipTexRefSetAddress hipTexRefSetAddress2D hipTexRefSetAddressMode
    hipTexRefSetArray hipTexRefSetBorderColor hipTexRefSetFilterMode hipTexRefSetFlags
    hipTexRefSetFormat hipTexRefSetMaxAnisotropy hipTexRefSetMipmapFilterMode
    hipTexRefSetMipmapLevelBias hipTexRefSetMipmapLevelClamp hipTexRefSetMipmappedArray
    hipUnbindTexture hipUserObjectCreate hipUserObjectRelease hipUserObjectRetain
    hipWaitExternalSemaphoresAsync
}
