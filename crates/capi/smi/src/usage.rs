//! How much of a device's memory is in use. Each process has simulated devices of its own.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute_copy;

use crate::gpu::Gpu;

/// The bytes that this process has allocated on `gpu` through HIP.
pub(crate) fn used(gpu: &Gpu) -> u64 {
    let names = [
        c"libamdhip64.so.5",
        c"libamdhip64.so.6",
        c"libamdhip64.so.7",
    ];
    // SAFETY: this only finds a library that is loaded, and HIP's are never unloaded.
    let loaded =
        names.map(|it| unsafe { libc::dlopen(it.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) });
    let loaded = loaded.into_iter().filter(|library| !library.is_null());
    loaded.filter_map(|library| used_in(library, gpu)).sum()
}

fn used_in(library: *mut c_void, gpu: &Gpu) -> Option<u64> {
    type Find = unsafe extern "C" fn(*mut c_int, *const c_char) -> c_int;
    type Select = unsafe extern "C" fn(c_int) -> c_int;
    type Measure = unsafe extern "C" fn(*mut usize, *mut usize) -> c_int;
    let symbol = |name: &CStr| {
        // SAFETY: the library is open.
        Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|it| !it.is_null())
    };
    let address = CString::new(gpu.pci_address()).ok()?;
    // SAFETY: these are the functions' types in HIP, and each gets room for its results.
    let ask = |[find, select, measure]: [usize; 3]| unsafe {
        let (mut device, mut free, mut total) = (0, 0, 0);
        let has_answered = transmute_copy::<_, Find>(&find)(&raw mut device, address.as_ptr()) == 0
            && transmute_copy::<_, Select>(&select)(device) == 0
            && transmute_copy::<_, Measure>(&measure)(&raw mut free, &raw mut total) == 0;
        has_answered.then_some(total.saturating_sub(free) as u64)
    };
    let functions = [
        symbol(c"hipDeviceGetByPCIBusId")?.addr(),
        symbol(c"hipSetDevice")?.addr(),
        symbol(c"hipMemGetInfo")?.addr(),
    ];
    // The current device and the last error belong to a thread, and the caller keeps its own.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || ask(functions));
        thread.ok()?.join().ok()?
    })
}
