//! What Linux and its loader say of this process.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

/// The calling thread's stack.
pub(crate) fn stack() -> Range<usize> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the first call fills the attributes, which the others use only if it has.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + size
}

/// The address of a global symbol, or null.
pub(crate) fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: it only looks up a name, and clears the error of a failure.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if found.is_null() {
            libc::dlerror();
        }
        found
    }
}

/// The path of the loaded file that holds `address`. The program's own is empty.
pub(crate) fn file_at(address: usize) -> Option<String> {
    type Search = (u64, Option<String>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader describes one object, and `out` is the search below.
        let (info, (address, path)) = unsafe { (&*info, &mut *out.cast::<Search>()) };
        // SAFETY: as above.
        let (name, headers) = unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (CStr::from_ptr(info.dlpi_name), headers)
        };
        let offset = address.wrapping_sub(info.dlpi_addr);
        let mut loaded = headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        if loaded.any(|it| offset.wrapping_sub(it.p_vaddr) < it.p_memsz) {
            *path = Some(name.to_string_lossy().into());
        }
        path.is_some().into()
    }
    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` takes the search, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
