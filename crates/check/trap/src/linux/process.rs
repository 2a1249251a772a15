//! Facts about this process that decide what can be trapped safely.

use std::ffi::{CStr, c_int, c_void};
use std::fs;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ironwave_process::maps::{Mapping, mappings};

use crate::{Gap, MPI_SETTINGS};

/// Less than any `memmove` for vectors takes, and enough for its short copies and its main loop.
const COPY_CODE: u64 = 0x280;
/// The preloaded hook stands in for some of the C library's functions.
const SYSTEM_LIBRARIES: [&str; 4] = ["/libc.so", "/ld-", "/libc-", "/libironwave_preload"];

static LACKED_DESCRIPTORS: AtomicBool = AtomicBool::new(false);

/// What was read from `/proc`. A failure for want of a file descriptor is remembered.
pub(super) fn heed<T>(read: io::Result<T>) -> Option<T> {
    let code = read.as_ref().err().and_then(io::Error::raw_os_error);
    if matches!(code, Some(libc::EMFILE | libc::ENFILE)) {
        LACKED_DESCRIPTORS.store(true, Relaxed);
    }
    read.ok()
}

pub(super) fn has_lacked_descriptors() -> bool {
    LACKED_DESCRIPTORS.load(Relaxed)
}

/// What runs the process and would take or lack its signals, if anything does.
pub(super) fn supervisor() -> Option<Gap> {
    if std::env::var("LD_PRELOAD").is_ok_and(|it| it.contains("vgpreload")) {
        return Some(Gap::Valgrind);
    }
    let Some(status) = heed(fs::read("/proc/self/status")) else {
        return Some(Gap::System);
    };
    let status = String::from_utf8_lossy(&status);
    let tracer = status.lines().find_map(|it| it.strip_prefix("TracerPid:"));
    let tracer = tracer.map(str::trim).filter(|it| *it != "0")?;
    // strace passes every signal on.
    let name = fs::read(format!("/proc/{tracer}/comm")).unwrap_or_default();
    (name != b"strace\n").then_some(Gap::Debugger)
}

/// Whether it is one of an MPI job's, and the others may read its memory through the kernel.
pub(super) fn is_read_by_mpi() -> bool {
    let names = ["PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"];
    let holds =
        |(name, value): &(&str, &str)| std::env::var_os(name).is_some_and(|it| it == *value);
    names.iter().any(|name| std::env::var_os(name).is_some()) && !MPI_SETTINGS.iter().all(holds)
}

/// Keeps this code loaded after a `dlclose`.
pub(super) fn stay_loaded() {
    // SAFETY: opening a library that is loaded runs no code, and zeros are a `Dl_info`.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut info) != 0 {
            let keep = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(info.dli_fname, keep);
            libc::dlerror();
        }
    }
}

/// The parts of `bytes` that are readable, writable and not executable. `remaps` changes whenever
/// a mapping does.
pub(super) fn plain_parts(bytes: Range<u64>, remaps: u64) -> Vec<Range<u64>> {
    static KNOWN: Mutex<(u64, Vec<Mapping>)> = Mutex::new((0, Vec::new()));
    let parts = |all: &[Mapping]| -> Vec<(Range<u64>, bool)> {
        let after = &all[all.partition_point(|it| it.bytes.end <= bytes.start)..];
        let inside = after.iter().take_while(|it| it.bytes.start < bytes.end);
        let clamp = |it: &Range<u64>| it.start.max(bytes.start)..it.end.min(bytes.end);
        inside.map(|it| (clamp(&it.bytes), it.is_plain)).collect()
    };
    // In a forked child, the lock's holder may be gone.
    let (mut cache, mut fresh) = (KNOWN.try_lock().ok(), (0, Vec::new()));
    let known = cache.as_deref_mut().unwrap_or(&mut fresh);
    let covered: u64 = parts(&known.1).iter().map(|it| it.0.end - it.0.start).sum();
    if known.0 != remaps || covered != bytes.end - bytes.start {
        *known = (remaps, heed(mappings()).unwrap_or_default());
    }
    let plain = parts(&known.1).into_iter().filter(|it| it.1);
    plain.map(|it| it.0).collect()
}

/// Whether `address` is in the C library or the loader.
pub(crate) fn is_system_code(address: usize) -> bool {
    let code = system_code();
    code.iter().any(|range| range.contains(&(address as u64)))
}

/// The start of the C library's `memmove`, which its `memcpy` is too. It reads only what it copies.
pub(super) fn copy_code() -> Range<u64> {
    // SAFETY: it only looks up a name.
    let start = unsafe { libc::dlsym(libc::RTLD_NEXT, c"memmove".as_ptr()) } as u64;
    start..start + COPY_CODE
}

pub(super) fn system_code() -> Vec<Range<u64>> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader describes one object, and `out` is the vector below.
        let (info, out) = unsafe { (&*info, &mut *out.cast::<Vec<Range<u64>>>()) };
        // SAFETY: as above.
        let (name, headers) = unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (CStr::from_ptr(info.dlpi_name).to_string_lossy(), headers)
        };
        if SYSTEM_LIBRARIES.iter().any(|part| name.contains(part)) {
            let code = headers.iter().filter(|it| it.p_flags & libc::PF_X != 0);
            let start = |it: &libc::Elf64_Phdr| info.dlpi_addr + it.p_vaddr;
            out.extend(code.map(|it| start(it)..start(it) + it.p_memsz));
        }
        0
    }
    let mut code = Vec::<Range<u64>>::new();
    // SAFETY: `visit` takes the vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut code).cast()) };
    code
}
