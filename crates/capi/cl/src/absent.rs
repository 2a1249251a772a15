//! The optional parts of OpenCL that this driver lacks, and the error that each call gives.

use crate::entry::{guard, lack};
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
        Err(lack(name, code, &format!("{what} are not supported")))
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
    "OpenGL renderbuffers", Context, CL_INVALID_OPERATION: clCreateFromGLRenderbuffer(A B) creates;
    "OpenGL textures of three dimensions", Context, CL_INVALID_OPERATION: clCreateFromGLTexture3D(A B C D) creates;
    "graphics fences", Context, CL_INVALID_CONTEXT:
        clCreateEventFromGLsyncKHR(A) creates,
        clCreateEventFromEGLSyncKHR(A B) creates;
    "EGL images", Queue, CL_INVALID_CONTEXT:
        clEnqueueAcquireEGLObjectsKHR(A B C D E),
        clEnqueueReleaseEGLObjectsKHR(A B C D E);
}
