//! What keeps sanitizers and valgrind quiet about Ironwave.

use core::ffi::c_char;

/// For a program whose `ASAN_OPTIONS` are replaced on the way, as by a test runner.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    crate::SANITIZER_OPTIONS.as_ptr()
}

/// For a program that names suppressions of its own.
#[unsafe(no_mangle)]
extern "C" fn __tsan_default_suppressions() -> *const c_char {
    crate::TSAN_SUPPRESSIONS.as_ptr()
}

/// valgrind calls this at exit. glibc's own frees an auditor's records, which `malloc` never gave.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
unsafe extern "C" fn __libc_freeres() {
    /// valgrind's client request that counts the reasons to report no error on this thread.
    fn silence(change: isize) {
        let request = [0x1801, change, 0, 0, 0, 0];
        // SAFETY: the rotations add up to whole turns, so on a processor this does nothing.
        unsafe {
            core::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") request.as_ptr(), inout("rdx") 0_usize => _, options(nostack),
            );
        }
    }
    static NEXT: super::Next = super::Next::new("__libc_freeres\0");
    silence(1);
    // SAFETY: glibc has the function, which takes nothing.
    unsafe { core::mem::transmute::<*mut core::ffi::c_void, extern "C" fn()>(NEXT.get())() };
    silence(-1);
}
