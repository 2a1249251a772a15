//! `hiprtcResult`, and the boundary that turns a Rust result into one.

use std::ffi::{CStr, c_int, c_uint};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::pointers::Out;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// The values of `hiprtcResult` that are returned for a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are hiprtc's")]
pub enum Error {
    InvalidInput = 3,
    InvalidProgram = 4,
    InvalidOption = 5,
    Compilation = 6,
    NoNameExpressionsAfterCompilation = 8,
    NoLoweredNamesBeforeCompilation = 9,
    NameExpressionNotValid = 10,
    Internal = 11,
    Linking = 100,
}

/// Runs an entry point and gives its `hiprtcResult`. A panic ends here.
pub fn guard(call: impl FnOnce() -> Result) -> c_uint {
    let call = || ironwave_isolation::call(call);
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::Internal));
    result.map_or_else(|error| error as c_uint, |()| 0)
}

/// `hiprtcGetErrorString`. AMD's gives null for an unknown value, which callers then print.
pub fn error_string(result: c_uint) -> &'static CStr {
    match result {
        0 => c"HIPRTC_SUCCESS",
        1 => c"HIPRTC_ERROR_OUT_OF_MEMORY",
        2 => c"HIPRTC_ERROR_PROGRAM_CREATION_FAILURE",
        3 => c"HIPRTC_ERROR_INVALID_INPUT",
        4 => c"HIPRTC_ERROR_INVALID_PROGRAM",
        5 => c"HIPRTC_ERROR_INVALID_OPTION",
        6 => c"HIPRTC_ERROR_COMPILATION",
        7 => c"HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
        8 => c"HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
        9 => c"HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
        10 => c"HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
        11 => c"HIPRTC_ERROR_INTERNAL_ERROR",
        100 => c"HIPRTC_ERROR_LINKING",
        _ => c"Invalid HIPRTC error code",
    }
}

/// `hiprtcVersion`: 9.0, as AMD's libraries answer whatever their release.
pub unsafe fn version(major: *mut c_int, minor: *mut c_int) -> Result {
    // SAFETY: the caller's contract.
    let (major, minor) = unsafe { (Out::new(major)?, Out::new(minor)?) };
    major.set(9);
    minor.set(0);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_is_an_internal_error() {
        assert_eq!(super::guard(|| panic!("a bug")), 11);
    }
}
