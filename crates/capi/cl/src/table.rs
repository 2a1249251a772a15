//! The dispatch table, the extension functions, and the three symbols that the library exports.

use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;

use ironwave::cl::binding::cl_icd_dispatch;

use crate::prelude::*;
use crate::{bus, kernel, platform, queue};

const LEN: usize = size_of::<cl_icd_dispatch>() / size_of::<Handle>();

/// The table that every handle begins with. Agents may replace its entries at any time.
pub(crate) fn entries() -> &'static [AtomicPtr<c_void>; LEN] {
    // SAFETY: each field is a pointer, or a number of that size.
    static TABLE: LazyLock<[AtomicPtr<c_void>; LEN]> =
        LazyLock::new(|| unsafe { std::mem::transmute(fill()) });
    &TABLE
}

/// Only Direct3D's entries stay null, which no loader off Windows calls.
fn fill() -> cl_icd_dispatch {
    // SAFETY: each field is an optional function or a number.
    let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
    macro_rules! entries {
        ($($module:ident: $($name:ident)*;)*) => {
            $($(table.$name = Some(crate::$module::$name);)*)*
        };
    }
    entries! {
        platform:
            clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clRetainDevice
            clReleaseDevice clUnloadCompiler clUnloadPlatformCompiler;
        counted:
            clRetainContext clReleaseContext clGetContextInfo clRetainEvent clReleaseEvent
            clGetEventInfo clRetainKernel clReleaseKernel clGetKernelInfo clRetainMemObject
            clReleaseMemObject clGetMemObjectInfo clRetainSampler clReleaseSampler clGetSamplerInfo
            clRetainProgram clReleaseProgram;
        context: clCreateContext clCreateContextFromType clSetContextDestructorCallback;
        queue:
            clCreateCommandQueue clCreateCommandQueueWithProperties clRetainCommandQueue
            clReleaseCommandQueue clGetCommandQueueInfo clSetCommandQueueProperty clFlush clFinish
            clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clEnqueueMarker
            clEnqueueBarrier clEnqueueWaitForEvents clSetDefaultDeviceCommandQueue;
        event:
            clCreateUserEvent clGetEventProfilingInfo clWaitForEvents clSetUserEventStatus
            clSetEventCallback;
        memory:
            clCreateBuffer clCreateBufferWithProperties clCreateSubBuffer clEnqueueMapBuffer
            clSetMemObjectDestructorCallback clEnqueueUnmapMemObject clEnqueueMigrateMemObjects;
        transfer:
            clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueReadBufferRect
            clEnqueueWriteBufferRect clEnqueueCopyBuffer clEnqueueCopyBufferRect
            clEnqueueFillBuffer;
        image:
            clCreateImage clCreateImageWithProperties clCreateImage2D clCreateImage3D clGetImageInfo
            clGetSupportedImageFormats clCreateSampler clCreateSamplerWithProperties;
        pixels:
            clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage clEnqueueCopyImageToBuffer
            clEnqueueCopyBufferToImage clEnqueueFillImage clEnqueueMapImage;
        svm:
            clSVMAlloc clSVMFree clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill
            clEnqueueSVMMap clEnqueueSVMUnmap clEnqueueSVMMigrateMem;
        program:
            clCreateProgramWithSource clCreateProgramWithBinary clLinkProgram clBuildProgram
            clCompileProgram clGetProgramInfo clGetProgramBuildInfo;
        kernel:
            clCreateKernel clCloneKernel clCreateKernelsInProgram clSetKernelArg
            clSetKernelArgSVMPointer clSetKernelExecInfo clGetKernelArgInfo clGetKernelWorkGroupInfo
            clGetKernelSubGroupInfo clEnqueueNDRangeKernel clEnqueueTask;
        absent:
            clCreateFromEGLImageKHR
            clCreatePipe clGetPipeInfo clCreateSubDevices clCreateSubDevicesEXT
            clGetDeviceAndHostTimer clGetHostTimer clEnqueueNativeKernel
            clCreateProgramWithBuiltInKernels clCreateProgramWithIL
            clSetProgramSpecializationConstant clSetProgramReleaseCallback
            clCreateFromGLRenderbuffer clCreateFromGLTexture3D clCreateEventFromGLsyncKHR
            clCreateEventFromEGLSyncKHR clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR;
        gl:
            clCreateFromGLBuffer clCreateFromGLTexture clGetGLObjectInfo clGetGLTextureInfo
            clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clGetGLContextInfoKHR;
    }
    table.clCreateFromGLTexture2D = table.clCreateFromGLTexture;
    table.clRetainDeviceEXT = table.clRetainDevice;
    table.clReleaseDeviceEXT = table.clReleaseDevice;
    table.clGetKernelSubGroupInfoKHR = table.clGetKernelSubGroupInfo;
    table.clGetExtensionFunctionAddress = Some(extension);
    table.clGetExtensionFunctionAddressForPlatform = Some(extension_of);
    table
}

unsafe extern "C" fn extension(name: *const c_char) -> *mut c_void {
    // SAFETY: the C caller's promise.
    match &*unsafe { text(name) }.unwrap_or_default() {
        "clIcdGetPlatformIDsKHR" => platform::clGetPlatformIDs as _,
        "clGetGLContextInfoKHR" => crate::gl::clGetGLContextInfoKHR as _,
        "clGetPlatformInfo" => platform::clGetPlatformInfo as _,
        "clCreateCommandQueueWithPropertiesKHR" => queue::clCreateCommandQueueWithProperties as _,
        "clGetKernelSubGroupInfoKHR" => kernel::clGetKernelSubGroupInfo as _,
        "clEnqueueMakeBuffersResidentAMD" => bus::clEnqueueMakeBuffersResidentAMD as _,
        "clEnqueueWaitSignalAMD" => bus::clEnqueueWaitSignalAMD as _,
        "clEnqueueWriteSignalAMD" => bus::clEnqueueWriteSignalAMD as _,
        "clLabelMemObjectIRONWAVE" => crate::annotate::clLabelMemObjectIRONWAVE as _,
        "clLabelCommandQueueIRONWAVE" => crate::annotate::clLabelCommandQueueIRONWAVE as _,
        _ => std::ptr::null_mut(),
    }
}

unsafe extern "C" fn extension_of(platform: Handle, name: *const c_char) -> *mut c_void {
    // SAFETY: the C caller's promise.
    get::<Platform>(platform).map_or(std::ptr::null_mut(), |_| unsafe { extension(name) })
}

// The loader exports these names too, and its own would take their place in the table. So they
// only forward, and nothing here refers to them.

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the C caller's promise.
    unsafe { extension(name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clIcdGetPlatformIDsKHR(room: u32, out: *mut Handle, count: *mut u32) -> i32 {
    // SAFETY: the C caller's promise.
    unsafe { platform::clGetPlatformIDs(room, out, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetPlatformInfo(
    handle: Handle,
    name: u32,
    size: usize,
    out: *mut c_void,
    needed: *mut usize,
) -> i32 {
    // SAFETY: the C caller's promise.
    unsafe { platform::clGetPlatformInfo(handle, name, size, out, needed) }
}
