//! The memory that a system call can use.

use std::ffi::c_long;
use std::ops::Range;

use libc::*;

use super::protect::Why;
use super::state::State;
use super::sys::PAGE;
use super::table::EVERYTHING;
use super::thread::Slot;

/// The sizes of `timespec`, `sockaddr_storage`, `msghdr` and `mmsghdr`.
const TIME: u64 = 16;
const ADDRESS: u64 = 128;
const MESSAGE: u64 = 56;
const MULTI_MESSAGE: u64 = 64;
const MAX_VECTORS: u64 = 1024;

pub(super) fn bytes(start: u64, len: u64) -> Range<u64> {
    start..start.saturating_add(len)
}

/// Whether a `futex` call sleeps on a word that it reads only at its start.
pub(super) fn is_futex_wait(number: c_long, args: &[u64; 6]) -> bool {
    let operation = args[1] as i32 & FUTEX_CMD_MASK;
    number == SYS_futex && [FUTEX_WAIT, FUTEX_WAIT_BITSET].contains(&operation)
}

impl State {
    /// Holds open what a call can reach, and says whether that is known for sure. Calls that may
    /// sleep are listed, because what they hold is hidden from the check for as long as they do.
    pub fn hold_reach(&mut self, slot: &Slot, number: c_long, args: &[u64; 6]) -> bool {
        let [a, b, c, d, e, f] = *args;
        let mut hold = |why, all: &[(u64, u64)]| {
            let given = all.iter().filter(|(start, _)| *start != 0);
            given.for_each(|(start, len)| self.hold(slot, why, &bytes(*start, *len)));
        };
        let count = |word: u64| u64::from(word as u32);
        #[expect(non_upper_case_globals, reason = "the names are the C library's")]
        match number {
            SYS_futex if is_futex_wait(number, args) => hold(Why::Entry, &[(a, 4), (d, TIME)]),
            SYS_nanosleep | SYS_clock_nanosleep => {
                let (time, rest) = if number == SYS_nanosleep {
                    (a, b)
                } else {
                    (c, d)
                };
                hold(Why::Entry, &[(time, TIME)]);
                hold(Why::Call, &[(rest, TIME)]);
            }
            SYS_read | SYS_write | SYS_pread64 | SYS_pwrite64 => hold(Why::Call, &[(b, c)]),
            SYS_sendto => hold(Why::Call, &[(b, c), (e, ADDRESS)]),
            SYS_recvfrom => hold(Why::Call, &[(b, c), (e, ADDRESS), (f, 4)]),
            SYS_accept | SYS_accept4 => hold(Why::Call, &[(b, ADDRESS), (c, 4)]),
            SYS_poll => hold(Why::Call, &[(a, 8 * count(b))]),
            SYS_ppoll => hold(Why::Call, &[(a, 8 * count(b)), (c, TIME)]),
            SYS_select | SYS_pselect6 => {
                let set = count(a).div_ceil(64) * 8;
                hold(Why::Call, &[(b, set), (c, set), (d, set), (e, TIME)]);
            }
            SYS_epoll_wait | SYS_epoll_pwait => hold(Why::Call, &[(b, 12 * count(c))]),
            SYS_epoll_pwait2 => hold(Why::Call, &[(b, 12 * count(c)), (d, TIME)]),
            SYS_wait4 => hold(Why::Call, &[(b, 4), (d, size_of::<rusage>() as u64)]),
            SYS_rt_sigtimedwait => hold(Why::Call, &[(a, 8), (b, 128), (c, TIME)]),
            SYS_pause | SYS_rt_sigsuspend | SYS_close | SYS_sigaltstack => {}
            SYS_readv | SYS_writev | SYS_preadv | SYS_pwritev | SYS_preadv2 | SYS_pwritev2 => {
                self.hold_vectors(slot, b, c);
            }
            SYS_sendmsg | SYS_recvmsg => self.hold_message(slot, b),
            SYS_sendmmsg | SYS_recvmmsg => {
                let messages = count(c).min(MAX_VECTORS);
                hold(Why::Call, &[(b, messages * MULTI_MESSAGE), (e, TIME)]);
                (0..messages)
                    .for_each(|at| self.hold_message(slot, b.wrapping_add(at * MULTI_MESSAGE)));
            }
            SYS_execve | SYS_execveat | SYS_process_vm_readv | SYS_process_vm_writev => {
                self.hold(slot, Why::Call, &EVERYTHING);
            }
            _ => {
                // Any argument can be a pointer, with its length after it. A path has at most a page.
                for (at, start) in args.iter().enumerate() {
                    let len = args.get(at + 1).filter(|len| **len < 1 << 32);
                    hold(
                        Why::Call,
                        &[(*start, len.map_or(PAGE, |len| PAGE.max(*len)))],
                    );
                }
                return false;
            }
        }
        true
    }

    fn hold_vectors(&mut self, slot: &Slot, vectors: u64, count: u64) {
        let count = count.min(MAX_VECTORS);
        self.hold(slot, Why::Call, &bytes(vectors, 16 * count));
        for at in 0..count {
            if let Some([start, len]) = self.read(slot, vectors.wrapping_add(16 * at)) {
                self.hold(slot, Why::Call, &bytes(start, len));
            }
        }
    }

    fn hold_message(&mut self, slot: &Slot, message: u64) {
        self.hold(slot, Why::Call, &bytes(message, MESSAGE));
        if let Some([name, _, vectors, count, control, len]) = self.read(slot, message) {
            self.hold(slot, Why::Call, &bytes(name, ADDRESS));
            self.hold(slot, Why::Call, &bytes(control, len));
            self.hold_vectors(slot, vectors, count);
        }
    }
}
