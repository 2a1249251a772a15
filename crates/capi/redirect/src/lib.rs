//! The two hooks by which `ironwave run` puts a program on Ironwave. It has no stable API.
//!
//! | Hook | Job |
//! |---|---|
//! | `audit/`, in `LD_AUDIT` | Makes glibc's loader take Ironwave's libraries in place of AMD's |
//! | `preload/`, in `LD_PRELOAD` | Shows the simulated driver's files, and keeps both hooks in every child |
//!
//! `build.rs` compiles this file as each of them. To cargo it is a library that holds their bytes.

#![cfg_attr(not(test), no_std)]

#[cfg(any(audit, all(clippy, target_os = "linux")))]
mod audit;
#[cfg(any(audit, test, all(clippy, target_os = "linux")))]
mod name;
#[cfg(any(preload, all(clippy, target_os = "linux")))]
mod preload;
#[cfg(any(audit, preload, all(clippy, target_os = "linux")))]
mod text;

/// The auditor's file name. It finds Ironwave's libraries beside itself.
pub const AUDIT: &str = "libironwave_redirect.so";
/// The other hook's file name.
pub const PRELOAD: &str = "libironwave_preload.so";
/// What `LD_PRELOAD` holds. That cannot take a path with a space, so the auditor supplies the path.
pub const PRELOAD_ALIAS: &str = "/ironwave/libironwave_preload.so";
/// The file that is both librocm_smi64 and libamd_smi.
pub const SMI: &str = "libironwave_smi.so";
/// The HSA runtime.
pub const HSA: &str = "libhsa-runtime64.so.1";
/// The variable that is `rocm` where a program keeps ROCm's own HIP and OpenCL libraries.
pub const RUNTIME: &str = "IRONWAVE_RUNTIME";
/// The OpenCL driver.
pub const ICD: &str = "libironwave_cl.so";
/// The name that each library has beside the hooks, and the file that cargo builds for it.
pub const NAMES: [(&str, &str); 12] = [
    ("libamdhip64.so", "libironwave_hip7.so"),
    ("libamdhip64.so.5", "libironwave_hip5.so"),
    ("libamdhip64.so.6", "libironwave_hip6.so"),
    ("libamdhip64.so.7", "libironwave_hip7.so"),
    ("libhiprtc.so", "libironwave_hiprtc7.so"),
    ("libhiprtc.so.5", "libironwave_hiprtc5.so"),
    ("libhiprtc.so.6", "libironwave_hiprtc6.so"),
    ("libhiprtc.so.7", "libironwave_hiprtc7.so"),
    ("libhsa-runtime64.so", "libironwave_hsa.so"),
    (HSA, "libironwave_hsa.so"),
    (ICD, ICD),
    (SMI, SMI),
];
/// The variable that names the directory which stands for `/` in the driver's paths.
pub const MACHINE: &core::ffi::CStr = c"IRONWAVE_MACHINE";
/// What a program with a sanitizer needs among its options. ASan refuses to come after a preloaded
/// library, and its guess at the size of TLS can crash once an auditor has made that dynamic.
pub const SANITIZER_OPTIONS: &core::ffi::CStr =
    c"verify_asan_link_order=0:intercept_tls_get_addr=0";

/// TSan cannot see how Ironwave's threads are ordered, and would take their copies for races. Nor
/// does it see the lock under which the loader frees our thread-local storage for an ended thread.
pub const TSAN_SUPPRESSIONS: &core::ffi::CStr =
    c"race:libironwave_\nrace:libamdhip64.so\nrace:libhiprtc.so\nrace:libhsa-runtime64.so\n\
      race:_dl_deallocate_tls\nrace:_dl_allocate_tls\nrace:tls_get_addr\n";

/// Each hook's file name and bytes. There are no bytes on a system that has no hooks.
#[cfg(not(any(audit, preload)))]
pub static HOOKS: [(&str, &[u8]); 2] = [
    (AUDIT, include_bytes!(concat!(env!("OUT_DIR"), "/audit.so"))),
    (
        PRELOAD,
        include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")),
    ),
];

#[cfg(any(audit, preload))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: the instruction only raises a signal.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("ud2", options(noreturn));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("udf #0", options(noreturn));
    }
}
