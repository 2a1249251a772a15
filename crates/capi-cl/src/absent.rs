//! The optional parts of OpenCL that this driver lacks, and the error that each call gives.

use crate::entry::guard;
use crate::prelude::*;

/// Checks the first parameter, a `T`, and then refuses.
fn refuse<T: crate::handle::Kind>(
    name: &'static str,
    handle: Handle,
    code: i32,
    what: &str,
) -> i32 {
    let refuse = || -> Result<()> {
        get::<T>(handle)?;
        Err(Error::new(code, format!("{what} are not supported")))
    };
    guard(name, refuse).err().unwrap_or(code)
}

/// A row gives what is lacking, the kind of the first parameter, the error, and the functions.
/// A function takes any types for its other parameters, so the table decides them.
macro_rules! lacks {
    ($($what:literal, $kind:ty, $code:ident: $($name:ident($($param:ident)*) $($creates:ident)?),*;)*) => {
        $($(lacks!(@one $what, $kind, $code, $name($($param)*) $($creates)?);)*)*
    };
    (@one $what:literal, $kind:ty, $code:ident, $name:ident($($param:ident)*)) => {
        pub(crate) unsafe extern "C" fn $name<$($param),*>(handle: Handle, $(_: $param),*) -> i32 {
            refuse::<$kind>(stringify!($name), handle, $code, $what)
        }
    };
    (@one $what:literal, $kind:ty, $code:ident, $name:ident($($param:ident)*) creates) => {
        pub(crate) unsafe extern "C" fn $name<$($param),*>(handle: Handle, $(_: $param,)* status: *mut i32) -> Handle {
            // SAFETY: the C caller's promise.
            unsafe { put(status, refuse::<$kind>(stringify!($name), handle, $code, $what)) };
            std::ptr::null_mut()
        }
    };
}

lacks! {
    "EGL images", Context, CL_INVALID_OPERATION: clCreateFromEGLImageKHR(A B C D) creates;
    "pipes", Context, CL_INVALID_OPERATION: clCreatePipe(A B C D) creates;
    "pipes", Mem, CL_INVALID_MEM_OBJECT: clGetPipeInfo(A B C D);
    "sub-devices", Device, CL_INVALID_VALUE:
        clCreateSubDevices(A B C D),
        clCreateSubDevicesEXT(A B C D);
    "host timers", Device, CL_INVALID_OPERATION: clGetDeviceAndHostTimer(A B), clGetHostTimer(A);
    "native kernels", Queue, CL_INVALID_OPERATION: clEnqueueNativeKernel(A B C D E F G H I);
    "built-in kernels", Context, CL_INVALID_VALUE: clCreateProgramWithBuiltInKernels(A B C) creates;
    "intermediate languages", Context, CL_INVALID_OPERATION: clCreateProgramWithIL(A B) creates;
    "intermediate languages", Program, CL_INVALID_OPERATION: clSetProgramSpecializationConstant(A B C);
    "program-scope destructors", Program, CL_INVALID_OPERATION: clSetProgramReleaseCallback(A B);
    "graphics objects", Context, CL_INVALID_CONTEXT:
        clCreateFromGLBuffer(A B) creates,
        clCreateFromGLRenderbuffer(A B) creates,
        clCreateFromGLTexture(A B C D) creates,
        clCreateFromGLTexture2D(A B C D) creates,
        clCreateFromGLTexture3D(A B C D) creates,
        clCreateEventFromGLsyncKHR(A) creates,
        clCreateEventFromEGLSyncKHR(A B) creates;
    "graphics objects", Mem, CL_INVALID_GL_OBJECT: clGetGLObjectInfo(A B), clGetGLTextureInfo(A B C D);
    "graphics objects", Queue, CL_INVALID_CONTEXT:
        clEnqueueAcquireGLObjects(A B C D E),
        clEnqueueReleaseGLObjects(A B C D E),
        clEnqueueAcquireEGLObjectsKHR(A B C D E),
        clEnqueueReleaseEGLObjectsKHR(A B C D E);
}

returns_status!(
    fn clGetGLContextInfoKHR(
        _list: *const isize,
        _name: u32,
        _size: usize,
        _out: *mut c_void,
        _needed: *mut usize,
    ) -> Result<()> {
        Err(Error::new(
            CL_INVALID_OPERATION,
            "OpenGL sharing is not supported",
        ))
    }
);
