//! hiprtc's C entry points, over [`ironwave_amdgpu::rtc`].
//!
//! Their ABI is the same in ROCm 5, 6 and 7. A library exports them with [`export!`].
//!
//! Each function here is unsafe in the same way: a pointer argument is null or is valid as
//! `hiprtc.h` describes it. A handle can have any value.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

mod handles;
pub mod link;
mod pointers;
pub mod program;
mod status;

pub use self::handles::Handle;
pub use self::status::{Error, error_string, guard, version};

/// Defines every hiprtc function as an unmangled symbol of the calling crate.
#[macro_export]
macro_rules! export {
    () => {
        const _: () = {
            use ::std::ffi::{c_char, c_int, c_uint, c_void};
            use $crate::{Handle, link, program, version};

            #[unsafe(no_mangle)]
            extern "C" fn hiprtcGetErrorString(result: c_uint) -> *const c_char {
                $crate::error_string(result).as_ptr()
            }

            $crate::export! {
                hiprtcVersion = version, (major: *mut c_int, minor: *mut c_int);
                hiprtcCreateProgram = program::create, (
                    out: *mut Handle, text: *const c_char, name: *const c_char, count: c_int,
                    headers: *const *const c_char, names: *const *const c_char
                );
                hiprtcDestroyProgram = program::destroy, (handle: *mut Handle);
                hiprtcAddNameExpression = program::add_name, (handle: Handle, text: *const c_char);
                hiprtcCompileProgram = program::compile, (
                    handle: Handle, count: c_int, options: *const *const c_char
                );
                hiprtcGetLoweredName = program::lowered_name, (
                    handle: Handle, text: *const c_char, out: *mut *const c_char
                );
                hiprtcGetProgramLog = program::log, (handle: Handle, out: *mut c_char);
                hiprtcGetProgramLogSize = program::log_size, (handle: Handle, out: *mut usize);
                hiprtcGetCode = program::code, (handle: Handle, out: *mut c_char);
                hiprtcGetCodeSize = program::code_size, (handle: Handle, out: *mut usize);
                hiprtcGetBitcode = program::bitcode, (handle: Handle, out: *mut c_char);
                hiprtcGetBitcodeSize = program::bitcode_size, (handle: Handle, out: *mut usize);
                hiprtcLinkCreate = link::create, (
                    count: c_uint, options: *const c_uint, values: *const *mut c_void,
                    out: *mut Handle
                );
                hiprtcLinkAddFile = link::add_file, (
                    handle: Handle, kind: c_uint, path: *const c_char, count: c_uint,
                    options: *const c_uint, values: *const *mut c_void
                );
                hiprtcLinkAddData = link::add_data, (
                    handle: Handle, kind: c_uint, image: *const c_void, size: usize,
                    name: *const c_char, count: c_uint, options: *const c_uint,
                    values: *const *mut c_void
                );
                hiprtcLinkComplete = link::complete, (
                    handle: Handle, code: *mut *const c_void, size: *mut usize
                );
                hiprtcLinkDestroy = link::destroy, (handle: Handle);
            }
        };
    };
    ($($symbol:ident = $function:path, ($($arg:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $symbol($($arg: $type),*) -> c_uint {
            // SAFETY: the C caller keeps hiprtc's contract, which is the function's.
            $crate::guard(|| unsafe { $function($($arg),*) })
        }
    )+};
}
