//! Facts about this process that decide what can be trapped safely.

use std::ffi::{CStr, c_int, c_void};
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::sys::PAGE;

/// A page that the first copy of this crate in a process maps. A thread can be armed by only one.
const CLAIM: u64 = 0x2972_6f6e_7000;
/// Less than any `memmove` for vectors takes, and enough for its short copies and its main loop.
const COPY_CODE: u64 = 0x280;
const SYSTEM_LIBRARIES: [&str; 3] = ["/libc.so", "/ld-", "/libc-"];

/// Whether `ironwave check` runs the process.
pub(super) fn is_checked() -> bool {
    std::env::var_os("IRONWAVE_JOURNAL").is_some_and(|it| !it.is_empty())
}

/// Whether this code is part of the program itself, and not of a library that it has loaded.
pub(super) fn is_in_program() -> bool {
    // SAFETY: both calls only look things up, and zeros are a `Dl_info`.
    unsafe {
        let base_of = |address: *const c_void| {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address, &mut info);
            info.dli_fbase
        };
        base_of(is_in_program as *const c_void) == base_of(libc::getauxval(libc::AT_PHDR) as _)
    }
}

/// Whether a debugger or valgrind runs the process. They take over or lack single steps.
pub(super) fn is_supervised() -> bool {
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    preloaded.contains("vgpreload") || !status.contains("TracerPid:\t0\n")
}

/// Makes this copy of the crate the one that traps, and keeps its code loaded.
pub(super) fn claim() -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the mapping replaces nothing, and opening a library that is loaded runs no code.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(claim as *const c_void, &mut info) != 0 {
            let keep = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(info.dli_fname, keep);
            libc::dlerror();
        }
        let page = CLAIM as *mut c_void;
        libc::mmap(page, PAGE as usize, libc::PROT_NONE, flags, -1, 0) == page
    }
}

pub(super) fn threads() -> Option<u64> {
    fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

/// Whether all other threads are the runtime's, which make no system call on the program's memory.
pub(super) fn is_alone() -> bool {
    static WAS_ALONE: AtomicBool = AtomicBool::new(true);
    let look = || {
        let tasks = fs::read_dir("/proc/self/task").ok()?;
        let name = |task: fs::DirEntry| fs::read(task.path().join("comm")).ok();
        let names = tasks.filter_map(|task| name(task.ok()?));
        Some(names.filter(|name| !name.starts_with(b"ironwave")).count() <= 1)
    };
    // A new thread takes a moment to name itself.
    let retries = if WAS_ALONE.load(Relaxed) { 50 } else { 0 };
    let mut is_alone = look() == Some(true);
    for _ in 0..retries {
        if !is_alone {
            std::thread::sleep(Duration::from_millis(1));
            is_alone = look() == Some(true);
        }
    }
    WAS_ALONE.store(is_alone, Relaxed);
    is_alone
}

/// Whether a signal's frame can be written to a stack that has a protection key: from Linux 6.12.
pub(super) fn frames_ignore_keys() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split('.').map(|part| part.parse().unwrap_or(0u32));
    (numbers.next(), numbers.next()) >= (Some(6), Some(12))
}

/// The memory that is readable, writable and not executable, in ascending order.
pub(super) fn plain_memory() -> Vec<Range<u64>> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let parse = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-').filter(|_| rest.starts_with("rw-"))?;
        let number = |text| u64::from_str_radix(text, 16).ok();
        Some(number(start)?..number(end)?)
    };
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().filter_map(parse).collect()
}

/// Whether `address` is in the C library or the loader.
pub(crate) fn is_system_code(address: usize) -> bool {
    let code = system_code();
    code.iter().any(|range| range.contains(&(address as u64)))
}

/// The start of the C library's `memmove`, which its `memcpy` is too. It reads only what it copies.
pub(super) fn copy_code() -> Range<u64> {
    // SAFETY: it only looks up a name.
    let start = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"memmove".as_ptr()) } as u64;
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
