//! The program's standard output, which kernels print to as well.

/// Writes what the host has printed, so that what a kernel prints comes after it.
pub fn flush_c_output() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
    }
    // SAFETY: the C library's standard output stays an object even once it is closed.
    unsafe { libc::fflush(stdout) };
}
