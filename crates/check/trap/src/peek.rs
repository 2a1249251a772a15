//! Reading memory that the program may have given back.

use std::ops::Range;

/// A copy of `bytes` of this process, unless they cannot be read. Only Linux has a way to try.
pub(crate) fn peek(bytes: &Range<u64>) -> Option<Vec<u8>> {
    #[cfg(target_os = "linux")]
    {
        let iov_len = usize::try_from(bytes.end - bytes.start).ok()?;
        let mut copy = vec![0u8; iov_len];
        let starts = [copy.as_mut_ptr().cast(), bytes.start as *mut libc::c_void];
        let [to, from] = starts.map(|iov_base| libc::iovec { iov_base, iov_len });
        // SAFETY: the kernel checks the source, and the destination is the vector.
        let read = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
        (usize::try_from(read) == Ok(iov_len)).then_some(copy)
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = bytes;
        None
    }
}
