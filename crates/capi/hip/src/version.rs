//! Start-up, versions and errors.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ironwave_api_hip::{DevicePtr, ErrorCode, Result};

use crate::Abi;
use crate::entry::{IS_LOGGING, LAST_ERROR, LAST_RESULT, entry_points, last_error};
use crate::param::{In, Opt, Out, Text, invalid, require};
use crate::process::hip;

fn name(code: i32) -> Option<&'static CStr> {
    (ErrorCode::from_raw(code).map(ErrorCode::name)).or((code == 0).then_some(c"hipSuccess"))
}

fn description(code: i32) -> Option<&'static CStr> {
    (ErrorCode::from_raw(code).map(ErrorCode::description)).or((code == 0).then_some(c"no error"))
}

/// What a debugger finds at its breakpoint on `__hipOnError`.
#[repr(C)]
struct ErrorInfo {
    version: u32,
    code: i32,
    name: Text,
    description: Text,
}

/// Does nothing. It is called for each error, so that a debugger can stop there.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __hipOnError(info: *const ErrorInfo) {
    std::hint::black_box(info);
}

pub(crate) fn on_error(code: i32) {
    __hipOnError(&ErrorInfo {
        version: 1,
        code,
        name: name(code).unwrap_or_default().into(),
        description: description(code).unwrap_or_default().into(),
    });
}

/// Whether `hipExtSetLoggingParams` has asked for the calls to be logged.
static LOGS_CALLS: AtomicBool = AtomicBool::new(false);

/// The address of one of this library's functions, in the form that `version` of ROCm has.
fn address_of(name: &str, version: i32, is_per_thread: bool) -> Option<DevicePtr> {
    let suffixes = [
        ("R0600", version >= 600),
        ("_spt", is_per_thread),
        ("", true),
    ];
    let mut names = suffixes.into_iter().filter(|(_, applies)| *applies);
    // SAFETY: `info` is filled before it is read, the strings are terminated, and the library
    // that is opened is this one.
    names.find_map(|(suffix, _)| unsafe {
        let symbol = std::ffi::CString::new(format!("{name}{suffix}")).ok()?;
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_ours =
            name.starts_with("hip") && libc::dladdr(address_of as *const _, &raw mut info) != 0;
        let library =
            is_ours.then(|| libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        Some(DevicePtr::from(libc::dlsym(library, symbol.as_ptr())))
            .filter(|found| !found.is_null())
    })
}

fn look_up(
    symbol: In<c_char>,
    found: Out<DevicePtr>,
    version: i32,
    flags: u64,
    status: Opt<u32>,
) -> Result {
    require(flags <= 2, "the flags are unknown")?;
    let is_per_thread = flags == 2
        || (flags == 0 && crate::entry::default_stream() != ironwave_api_hip::Stream::NULL);
    let address = address_of(&symbol.text()?, version, is_per_thread);
    found.set(address.unwrap_or_default())?;
    status.set(address.is_none().into())?;
    require(address.is_some(), "the library has no such function")
}

entry_points! {
    "Start-up, versions and errors";

    fn hipInit(flags: u32) {
        require(flags == 0, "the flags are not zero")?;
        hip().map(drop)
    }

    fn hipRuntimeGetVersion | hipDriverGetVersion(version: Out<i32>) {
        version.set(Abi::get().version())
    }

    /// The last call's result before ROCm 7, and from 7 the last real error.
    fn hipGetLastError() -> i32 {
        let code = last_error();
        LAST_RESULT.set(0);
        LAST_ERROR.set(0);
        Ok(code)
    }

    fn hipPeekAtLastError() -> i32 {
        Ok(last_error())
    }

    fn hipExtGetLastError() -> i32 {
        Ok(LAST_RESULT.replace(0))
    }

    fn hipGetErrorName(code: i32) -> Text {
        Ok(name(code).unwrap_or(ErrorCode::Unknown.name()).into())
    }

    fn hipGetErrorString(code: i32) -> Text {
        Ok(description(code).unwrap_or(ErrorCode::Unknown.description()).into())
    }

    fn hipDrvGetErrorName(code: i32, text: Out<Text>) {
        text.set(name(code).ok_or_else(|| invalid("the code is unknown"))?.into())
    }

    fn hipDrvGetErrorString(code: i32, text: Out<Text>) {
        text.set(description(code).ok_or_else(|| invalid("the code is unknown"))?.into())
    }

    fn hipGetProcAddress | hipGetProcAddress_spt(
        symbol: In<c_char>, found: Out<DevicePtr>, version: i32, flags: u64, status: Opt<u32>,
    ) {
        look_up(symbol, found, version, flags, status)
    }

    fn hipGetDriverEntryPoint | hipGetDriverEntryPoint_spt(
        symbol: In<c_char>, found: Out<DevicePtr>, flags: u64, status: Opt<u32>,
    ) {
        look_up(symbol, found, 700, flags, status)
    }

    /// From level 3, the mask's first bit asks for the trace of calls. There is no other log.
    fn hipExtSetLoggingParams(level: usize, _size: usize, mask: usize) {
        LOGS_CALLS.store(level >= 3 && mask & 1 == 1, Relaxed);
        Ok(())
    }

    fn hipExtEnableLogging() {
        IS_LOGGING.store(LOGS_CALLS.load(Relaxed), Relaxed);
        Ok(())
    }

    fn hipExtDisableLogging() {
        IS_LOGGING.store(false, Relaxed);
        Ok(())
    }

    /// Gives an empty string.
    fn amd_dbgapi_get_build_name | amd_dbgapi_get_git_hash() -> Text {
        Ok(Text::default())
    }

    /// Gives zero.
    fn amd_dbgapi_get_build_id() -> usize {
        Ok(0)
    }

    /// Gives no header.
    fn __hipGetPCH(header: Opt<DevicePtr>, size: Opt<u32>) -> () {
        header.set(DevicePtr::NULL).and(size.set(0))
    }

    fn __gnu_h2f_ieee(bits: u16) -> f32 {
        Ok(half::f16::from_bits(bits).to_f32())
    }

    fn __gnu_f2h_ieee(value: f32) -> u16 {
        Ok(half::f16::from_f32(value).to_bits())
    }
}
