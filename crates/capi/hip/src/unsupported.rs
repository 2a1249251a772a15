//! The functions that are exported so that programs load, and do not work.

use ironwave_api_hip::ErrorCode;

use crate::entry::{call, conclude};
use crate::{Function, Group};

fn refuse(name: &'static str) -> i32 {
    let cause = "Ironwave does not implement this function";
    conclude(
        name,
        call(name, &[], || Err(ErrorCode::NotSupported.because(cause))),
    )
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
    hipBindTextureToMipmappedArray hipDestroyExternalMemory hipDestroyExternalSemaphore
    hipEnableActivityCallback hipExternalMemoryGetMappedBuffer
    hipExternalMemoryGetMappedMipmappedArray hipFreeMipmappedArray hipGLGetDevices
    hipGetMipmappedArrayLevel hipGraphAddExternalSemaphoresSignalNode
    hipGraphAddExternalSemaphoresWaitNode hipGraphExecExternalSemaphoresSignalNodeSetParams
    hipGraphExecExternalSemaphoresWaitNodeSetParams hipGraphExternalSemaphoresSignalNodeGetParams
    hipGraphExternalSemaphoresSignalNodeSetParams hipGraphExternalSemaphoresWaitNodeGetParams
    hipGraphExternalSemaphoresWaitNodeSetParams hipGraphicsGLRegisterBuffer
    hipGraphicsGLRegisterImage hipGraphicsMapResources hipGraphicsResourceGetMappedPointer
    hipGraphicsSubResourceGetMappedArray hipGraphicsUnmapResources hipGraphicsUnregisterResource
    hipImportExternalMemory hipImportExternalSemaphore hipInitActivityCallback hipIpcCloseMemHandle
    hipIpcGetEventHandle hipIpcOpenEventHandle hipIpcOpenMemHandle
    hipMallocMipmappedArray hipMemExportToShareableHandle hipMemGetHandleForAddressRange
    hipMemImportFromShareableHandle hipMemPoolExportPointer hipMemPoolExportToShareableHandle
    hipMemPoolImportFromShareableHandle hipMemPoolImportPointer hipMipmappedArrayCreate
    hipMipmappedArrayDestroy hipMipmappedArrayGetLevel hipMipmappedArrayGetMemoryRequirements
    hipRegisterActivityCallback hipRegisterApiCallback hipRemoveActivityCallback hipRemoveApiCallback
    hipSignalExternalSemaphoresAsync hipTexRefGetMipMappedArray hipTexRefGetMipmapFilterMode
    hipTexRefGetMipmapLevelBias hipTexRefGetMipmapLevelClamp hipTexRefSetMipmapFilterMode
    hipTexRefSetMipmapLevelBias hipTexRefSetMipmapLevelClamp hipTexRefSetMipmappedArray
    hipWaitExternalSemaphoresAsync
}
