//! Asking the system whether a C caller can have the memory that it names.

/// Whether every page of the `size` bytes at `address` is mapped.
pub fn is_mapped(address: usize, size: usize) -> bool {
    // SAFETY: neither call touches memory; this flag makes `msync` only check the range.
    unsafe {
        let lead = address % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = std::ptr::without_provenance_mut(address - lead);
        isize::try_from(size).is_ok() && libc::msync(page, size + lead, libc::MS_ASYNC) == 0
    }
}

/// Whether a list at `start` may have `count` elements. It catches the count that is negative or
/// was never set, and trusts a small one, which is not worth a system call.
pub fn may_hold<T>(start: *const T, count: usize) -> bool {
    const TRUSTED: usize = 64 << 10;
    let size = count.saturating_mul(size_of::<T>());
    size <= TRUSTED || is_mapped(start.addr(), size)
}
