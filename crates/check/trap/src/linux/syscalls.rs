//! What a system call means for the watched pages, and for the thread that makes it.

use std::ffi::c_long;
use std::ops::Range;

use super::signals::OURS;
use super::sys::PAGE;

pub(super) enum Effect {
    Reads(Range<u64>),
    /// It writes a leading part of these bytes.
    Fills(Range<u64>),
    Unmaps(Range<u64>),
    /// It changes what lies at these addresses, or its protection.
    Remaps(Range<u64>),
    /// A step cannot follow it, or the thread cannot take our signals afterwards.
    Escapes,
    /// Nothing can be trapped until the program's handlers have been looked at again.
    ChangesHandlers,
    /// It ends the process, and runs no exit handler.
    Dies,
    Other,
}

/// The memory that a call may use, unless it takes pointers to pointers. Any argument can be a
/// pointer, and a path or a structure has at most a page.
pub(super) fn reach(number: c_long, args: [u64; 6], effect: &Effect) -> Option<[Range<u64>; 7]> {
    const INDIRECT: [c_long; 16] = [
        libc::SYS_readv,
        libc::SYS_writev,
        libc::SYS_preadv,
        libc::SYS_pwritev,
        libc::SYS_preadv2,
        libc::SYS_pwritev2,
        libc::SYS_sendmsg,
        libc::SYS_recvmsg,
        libc::SYS_sendmmsg,
        libc::SYS_recvmmsg,
        libc::SYS_process_vm_readv,
        libc::SYS_process_vm_writev,
        libc::SYS_vmsplice,
        libc::SYS_io_submit,
        libc::SYS_io_uring_enter,
        libc::SYS_ioctl,
    ];
    let range = |at: usize| match (args.get(at), effect) {
        (Some(&start), _) => start..start.saturating_add(PAGE),
        (None, Effect::Reads(bytes) | Effect::Fills(bytes)) => bytes.clone(),
        (None, _) => 0..0,
    };
    (!INDIRECT.contains(&number)).then(|| std::array::from_fn(range))
}

/// # Safety
/// A signal set that the call names must be readable.
pub(super) unsafe fn effect(number: c_long, args: [u64; 6]) -> Effect {
    let bytes = |at: usize| args[at]..args[at].saturating_add(args[at + 1]);
    match number {
        libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_sendto => Effect::Reads(bytes(1)),
        libc::SYS_read | libc::SYS_pread64 | libc::SYS_recvfrom => Effect::Fills(bytes(1)),
        libc::SYS_munmap => Effect::Unmaps(bytes(0)),
        libc::SYS_mremap | libc::SYS_mprotect | libc::SYS_pkey_mprotect => Effect::Remaps(bytes(0)),
        libc::SYS_mmap if args[3] & libc::MAP_FIXED as u64 != 0 => Effect::Remaps(bytes(0)),
        libc::SYS_rt_sigprocmask if args[1] != 0 && args[0] != libc::SIG_UNBLOCK as u64 => {
            // SAFETY: the caller's promise.
            match unsafe { (args[1] as *const u64).read_unaligned() } & OURS {
                0 => Effect::Other,
                _ => Effect::Escapes,
            }
        }
        // The C library sets up its own signals, 32 and 33, before it makes the first thread.
        libc::SYS_rt_sigaction if args[1] == 0 || matches!(args[0], 32 | 33) => Effect::Other,
        libc::SYS_rt_sigaction => Effect::ChangesHandlers,
        libc::SYS_sigaltstack => Effect::Escapes,
        libc::SYS_ppoll if args[3] != 0 => Effect::Escapes,
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 if args[4] != 0 => Effect::Escapes,
        libc::SYS_pselect6 if args[5] != 0 => Effect::Escapes,
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigreturn => Effect::Escapes,
        libc::SYS_clone | libc::SYS_clone3 | libc::SYS_fork | libc::SYS_vfork => Effect::Escapes,
        libc::SYS_execve | libc::SYS_execveat | libc::SYS_exit => Effect::Escapes,
        libc::SYS_tgkill if args[2] == libc::SIGABRT as u64 => Effect::Dies,
        libc::SYS_exit_group => Effect::Dies,
        libc::SYS_seccomp | libc::SYS_ptrace | libc::SYS_arch_prctl => Effect::Escapes,
        _ => Effect::Other,
    }
}
