//! Hearing of a failed allocation in a Rust program, whose allocator is not ours.
//!
//! Rust then aborts. If `errno` still says why, and the thread was doing Ironwave's work, the check
//! is inconclusive.

use std::sync::OnceLock;

static IS_OURS: OnceLock<fn() -> bool> = OnceLock::new();

/// Watches for such an abort, unless the program handles `SIGABRT` itself. `is_ours` says whether
/// the calling thread is at Ironwave's work, and must be fit for a signal handler.
pub fn watch_aborts(is_ours: fn() -> bool) {
    if IS_OURS.set(is_ours).is_err() {
        return;
    }
    // SAFETY: zeros are a `sigaction`, and the handler neither allocates nor locks.
    #[cfg(target_os = "linux")]
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGABRT, std::ptr::null(), &raw mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = on_abort as *const () as usize;
            libc::sigaction(libc::SIGABRT, &raw const action, std::ptr::null_mut());
        }
    }
}

#[cfg(target_os = "linux")]
extern "C" fn on_abort(signal: libc::c_int) {
    if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
        && IS_OURS.get().is_some_and(|is_ours| is_ours())
        && let Some(log) = crate::ATTACHED.get()
    {
        crate::record(log, "Ironwave ran out of memory");
    }
    // SAFETY: the signal then does what it would have done without this handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
