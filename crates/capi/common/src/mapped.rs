//! Asking the system whether a C caller can have the memory that it names.

/// Whether every page of the `size` bytes at `address` is mapped.
pub fn is_mapped(address: usize, size: usize) -> bool {
    // SAFETY: it only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let Some(end) = address.checked_add(size) else {
        return false;
    };
    // Valgrind takes `msync` for a read of the whole pages, and `mincore` for none.
    let mut answers = [0; 1024];
    let step = page * answers.len();
    (address - address % page..end).step_by(step).all(|at| {
        let (from, len) = (std::ptr::without_provenance_mut(at), step.min(end - at));
        // SAFETY: it touches only `answers`, which has a byte for each page.
        unsafe { libc::mincore(from, len, answers.as_mut_ptr()) == 0 }
    })
}

/// Whether a list at `start` may have `count` elements. It catches the count that is negative or
/// was never set, and trusts a small one, which is not worth a system call.
pub fn may_hold<T>(start: *const T, count: usize) -> bool {
    const TRUSTED: usize = 64 << 10;
    let size = count.saturating_mul(size_of::<T>());
    size <= TRUSTED || is_mapped(start.addr(), size)
}
