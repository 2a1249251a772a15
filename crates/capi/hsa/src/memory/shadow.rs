//! The host's own bytes at the addresses of a device's allocation.
//!
//! AMD's OpenCL driver keeps the host's copy of coarse-grained SVM there, and copies between the two
//! at a map and an unmap. For any other program those addresses fault, as a bug should.

use std::ffi::c_void;

use crate::status::{Result, Status, ensure};

pub(super) struct Shadow {
    address: usize,
    len: usize,
}

/// Whether the process has loaded AMD's OpenCL driver.
pub(crate) fn needs_shadows() -> bool {
    let mappings = ironwave_process::maps::mappings().unwrap_or_default();
    let mut files = mappings.iter().filter_map(|it| it.file.as_deref());
    files.any(|file| String::from_utf8_lossy(file).contains("/libamdocl"))
}

impl Shadow {
    pub fn new(address: u64, len: usize) -> Result<Self> {
        let (address, access) = (address as usize, libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: it replaces no mapping.
        let mapped = unsafe { libc::mmap(address as *mut c_void, len, access, flags, -1, 0) };
        ensure(mapped.addr() == address, Status::OUT_OF_RESOURCES).map(|()| Self { address, len })
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and the program has freed its allocation.
        unsafe { libc::munmap(self.address as *mut c_void, self.len) };
    }
}
