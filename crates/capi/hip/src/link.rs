//! Linking at run time, which is hiprtc's linker under other names.

use std::ffi::{c_char, c_void};

use ironwave_api_hip::{ErrorCode, Result};
use ironwave_capi_hiprtc::{Error, Handle, link};

use crate::entry::entry_points;
use crate::param::{In, Opt, Out, Param};

impl Param for Handle {}

/// `hipJitInputSpirv`
const SPIRV: u32 = 103;

/// The linker has said the cause on standard error.
fn convert(result: Result<(), Error>) -> Result {
    result.map_err(|error| match error {
        Error::Linking => ErrorCode::InvalidConfiguration.because("the inputs do not link"),
        _ => ErrorCode::InvalidValue.because("the link state, an option or an input is wrong"),
    })
}

fn check_kind(kind: u32) -> Result {
    ErrorCode::NotSupported.unless(kind != SPIRV, "linking SPIR-V")
}

entry_points! {
    "Linking";

    fn hipLinkCreate(count: u32, options: Opt<u32>, values: Opt<*mut c_void>, state: Out<Handle>) {
        // SAFETY: HIP's contract for the pointers is hiprtc's.
        convert(unsafe { link::create(count, options.raw(), values.raw(), state.raw()) })
    }

    /// LLVM bitcode, and not SPIR-V.
    fn hipLinkAddData(state: Handle, kind: u32, data: In<c_void>, size: usize, name: Opt<c_char>) {
        check_kind(kind)?;
        let (data, name, options, values) = (data.raw(), name.raw(), std::ptr::null(), std::ptr::null());
        // SAFETY: HIP's contract for the pointers is hiprtc's.
        convert(unsafe { link::add_data(state, kind, data, size, name, 0, options, values) })
    }

    /// LLVM bitcode, and not SPIR-V.
    fn hipLinkAddFile(state: Handle, kind: u32, path: In<c_char>) {
        check_kind(kind)?;
        let (options, values) = (std::ptr::null(), std::ptr::null());
        // SAFETY: HIP's contract for the pointers is hiprtc's.
        convert(unsafe { link::add_file(state, kind, path.raw(), 0, options, values) })
    }

    fn hipLinkComplete(state: Handle, code: Out<*const c_void>, size: Out<usize>) {
        // SAFETY: HIP's contract for the pointers is hiprtc's.
        convert(unsafe { link::complete(state, code.raw(), size.raw()) })
    }

    fn hipLinkDestroy(state: Handle) {
        convert(link::destroy(state))
    }
}
