//! The memory that a system call can use. A call that may sleep gets copies of it. For any other,
//! the pages are held open.

use std::ffi::c_long;
use std::ops::Range;

use libc::*;

use super::bounce::Way::{self, Both, Counted, In, Text};
use super::bounce::{Bounce, Failure};
use super::protect::Why;
use super::state::State;
use super::sys::{self, PAGE};
use super::thread::Slot;

/// The sizes of the kernel's structures.
const TIME: u64 = 16;
const ADDRESS: u64 = 128;
const MESSAGE: u64 = 56;
const MULTI_MESSAGE: u64 = 64;
const EVENT: u64 = 12;
const SIGNAL_INFO: u64 = 128;
const USAGE: u64 = size_of::<rusage>() as u64;
const LOCK: u64 = size_of::<flock>() as u64;
const OPERATION: u64 = size_of::<sembuf>() as u64;
pub(super) const MAX_VECTORS: u64 = 1024;

pub(super) fn bytes(start: u64, len: u64) -> Range<u64> {
    start..start.saturating_add(len)
}

/// A system call of the program's.
pub(super) struct Call {
    pub number: c_long,
    pub args: [u64; 6],
    /// Its stack pointer, and the thread or child that makes it.
    pub stack: u64,
    pub caller: u64,
}

/// Hands a call's buffers to the kernel: as copies, or else held open.
struct Reach<'a> {
    state: &'a mut State,
    slot: &'a Slot,
    bounce: Option<Bounce<'a>>,
}

#[expect(non_upper_case_globals, reason = "the names are the C library's")]
impl Call {
    fn message_flags(&self) -> c_int {
        match self.number {
            SYS_sendmsg | SYS_recvmsg => self.args[2] as c_int,
            SYS_sendto | SYS_recvfrom | SYS_sendmmsg | SYS_recvmmsg => self.args[3] as c_int,
            _ => 0,
        }
    }

    /// Whether large copies are worth their time: not for a file, or a socket that never waits.
    fn may_sleep_long(&self) -> bool {
        let is_transfer = matches!(self.number, SYS_read | SYS_write | SYS_readv | SYS_writev)
            || matches!(
                self.number,
                SYS_sendto..=SYS_recvmsg | SYS_sendmmsg | SYS_recvmmsg
            );
        if !is_transfer {
            return true;
        }
        let (file, mut status) = (self.args[0], std::mem::MaybeUninit::<stat>::uninit());
        // SAFETY: the calls only ask, and the first fills the structure if it succeeds.
        unsafe {
            sys::call(SYS_fstat, [file, sys::address(status.as_mut_ptr())]) == 0
                && match (*status.as_ptr()).st_mode & S_IFMT {
                    S_IFCHR => matches!(self.number, SYS_read | SYS_readv),
                    kind => matches!(kind, S_IFIFO | S_IFSOCK),
                }
                && sys::call(SYS_fcntl, [file, F_GETFL as u64]) as c_int & O_NONBLOCK == 0
                && self.message_flags() & MSG_DONTWAIT == 0
        }
    }
}

impl State {
    /// Makes all that `call` can reach usable, and says whether that is known for sure.
    pub fn prepare(&mut self, slot: &Slot, call: &mut Call) -> bool {
        let mut reach = Reach {
            state: self,
            slot,
            bounce: None,
        };
        if reach.brief_call(call.number, call.args) {
            return true;
        }
        if let Some(args) = reach.copy_all(call) {
            call.args = args;
        } else if reach.sleeping_call(call.number, call.args).is_none() {
            // Any argument can be a pointer. A path has at most a page.
            call.args
                .into_iter()
                .for_each(|it| _ = reach.give(it, PAGE, Both));
            return false;
        }
        self.release(slot, Why::Pause);
        true
    }
}

#[expect(non_upper_case_globals, reason = "the names are the C library's")]
impl<'a> Reach<'a> {
    /// The arguments with which the call uses only copies.
    fn copy_all(&mut self, call: &Call) -> Option<[u64; 6]> {
        // With these, the kernel keeps the buffer, or counts bytes that it has not written.
        (call.message_flags() & (MSG_ZEROCOPY | MSG_TRUNC) == 0).then_some(())?;
        let room = self.slot.take_room(self.state, call.stack, call.caller)?;
        loop {
            self.bounce = Some(Bounce::new(room));
            let args = self.sleeping_call(call.number, call.args);
            let mut bounce = self.bounce.take()?;
            match bounce.seal(self.state, self.slot) {
                None if args.is_some() => return args,
                Some(Failure::TooSmall) if call.may_sleep_long() && bounce.grow() => {}
                _ => break,
            }
        }
        room.leave(self.state);
        None
    }

    /// The address at which the kernel finds a buffer.
    fn give(&mut self, start: u64, len: u64, way: Way) -> u64 {
        match &mut self.bounce {
            _ if start == 0 || len == 0 => {}
            Some(bounce) => {
                let copy = bounce.copy(self.state, self.slot, (start, len, way));
                return copy.unwrap_or(start);
            }
            None => self.state.hold(self.slot, Why::Call, &bytes(start, len)),
        }
        start
    }

    /// Puts `pointer` in the copy of a structure, unless that is `original` itself.
    fn patch(&mut self, [original, copy]: [u64; 2], offset: u64, pointer: u64) {
        if let Some(bounce) = self.bounce.as_mut().filter(|_| copy != original) {
            bounce.patch(copy + offset, pointer);
        }
    }

    /// Holds the memory of a call that cannot have copies or needs none, and says whether it is one.
    fn brief_call(&mut self, number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> bool {
        match number {
            SYS_pread64 | SYS_pwrite64 | SYS_getdents64 => _ = self.give(b, c, Both),
            SYS_getrandom | SYS_madvise | SYS_mlock | SYS_msync => _ = self.give(a, b, Both),
            SYS_preadv | SYS_pwritev | SYS_preadv2 | SYS_pwritev2 | SYS_vmsplice => {
                self.vectors(b, c, Both);
            }
            SYS_process_vm_readv | SYS_process_vm_writev => {
                self.vectors(b, c, Both);
                self.vectors(d, e, Both);
            }
            SYS_close | SYS_lseek | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_sigaltstack => {}
            _ => return false,
        }
        true
    }

    /// The arguments for a call that may sleep, if it is known as one.
    fn sleeping_call(&mut self, number: c_long, mut args: [u64; 6]) -> Option<[u64; 6]> {
        let [a, b, c, d, ..] = args;
        let count = |word: u64| u64::from(word as u32);
        let (set, data) = (count(a).div_ceil(64) * 8, Counted(1));
        // Each buffer's place among the arguments, its length and its use.
        let buffers: &[(usize, u64, Way)] = match number {
            SYS_read => &[(1, c, data)],
            SYS_write | SYS_connect => &[(1, c, In)],
            SYS_sendto => &[(1, c, In), (4, count(args[5]), In)],
            SYS_recvfrom => &[(1, c, data), (4, ADDRESS, Both), (5, 4, Both)],
            SYS_accept | SYS_accept4 => &[(1, ADDRESS, Both), (2, 4, Both)],
            SYS_poll => &[(0, 8 * count(b), Both)],
            SYS_ppoll => &[(0, 8 * count(b), Both), (2, TIME, Both)],
            SYS_select | SYS_pselect6 => &[
                (1, set, Both),
                (2, set, Both),
                (3, set, Both),
                (4, TIME, Both),
            ],
            SYS_epoll_wait | SYS_epoll_pwait => &[(1, EVENT * count(c), Counted(EVENT))],
            SYS_epoll_pwait2 => &[(1, EVENT * count(c), Counted(EVENT)), (3, TIME, In)],
            SYS_nanosleep => &[(0, TIME, In), (1, TIME, Both)],
            SYS_clock_nanosleep => &[(2, TIME, In), (3, TIME, Both)],
            SYS_wait4 => &[(1, 4, Both), (3, USAGE, Both)],
            SYS_waitid => &[(2, SIGNAL_INFO, Both), (4, USAGE, Both)],
            SYS_rt_sigtimedwait => &[(0, 8, In), (1, SIGNAL_INFO, Both), (2, TIME, In)],
            SYS_open => &[(0, PAGE, Text)],
            SYS_openat => &[(1, PAGE, Text)],
            SYS_fcntl if matches!(b as c_int, F_SETLKW | F_OFD_SETLKW) => &[(2, LOCK, In)],
            SYS_sendfile => &[(2, 8, Both)],
            SYS_splice => &[(1, 8, Both), (3, 8, Both)],
            SYS_semop => &[(1, OPERATION * count(c), In)],
            SYS_semtimedop => &[(1, OPERATION * count(c), In), (3, TIME, In)],
            SYS_msgsnd => &[(1, c.saturating_add(8), In)],
            SYS_msgrcv => &[(1, c.saturating_add(8), Both)],
            SYS_mq_timedsend => &[(1, c, In), (4, TIME, In)],
            SYS_mq_timedreceive => &[(1, c, data), (3, 4, Both), (4, TIME, In)],
            SYS_pause | SYS_rt_sigsuspend | SYS_flock | SYS_fsync | SYS_fdatasync => &[],
            SYS_futex if super::futex::is_wait(b) => {
                args[0] = self.futex_word(a, b, c as u32);
                &[(3, TIME, In)]
            }
            SYS_readv | SYS_writev => {
                args[1] = self.vectors(b, c, if number == SYS_readv { data } else { In });
                &[]
            }
            SYS_sendmsg | SYS_recvmsg => {
                let way = if number == SYS_recvmsg { data } else { In };
                args[1] = self.messages(b, MESSAGE, way);
                &[]
            }
            SYS_sendmmsg => {
                args[1] = self.messages(b, count(c).min(MAX_VECTORS) * MULTI_MESSAGE, In);
                &[]
            }
            SYS_recvmmsg => {
                args[1] = self.messages(b, count(c).min(MAX_VECTORS) * MULTI_MESSAGE, Both);
                &[(4, TIME, Both)]
            }
            SYS_execve if self.bounce.is_some() => {
                (args[1], args[2]) = (self.texts(b), self.texts(c));
                &[(0, PAGE, Text)]
            }
            SYS_execveat if self.bounce.is_some() => {
                (args[2], args[3]) = (self.texts(c), self.texts(d));
                &[(1, PAGE, Text)]
            }
            _ => return None,
        };
        for &(at, len, way) in buffers {
            args[at] = self.give(args[at], len, way);
        }
        Some(args)
    }

    /// The word to wait on in place of the program's.
    fn futex_word(&mut self, word: u64, operation: u64, value: u32) -> u64 {
        if self.bounce.is_some() && self.state.needs_stand_in(word, operation) {
            let copy = self.give(word, 4, In);
            if copy != word && self.state.add_waiter(word, copy, value) {
                return copy;
            }
        }
        self.state.hold(self.slot, Why::Entry, &bytes(word, 4));
        word
    }

    /// Gives an array of `iovec`.
    fn vectors(&mut self, vectors: u64, count: u64, way: Way) -> u64 {
        let count = count.min(MAX_VECTORS);
        let copy = self.give(vectors, 16 * count, In);
        for at in (0..count).map(|index| 16 * index) {
            if let Some([start, len]) = self.state.read(self.slot, vectors.wrapping_add(at)) {
                let start = self.give(start, len, way);
                self.patch([vectors, copy], at, start);
            }
        }
        copy
    }

    /// Gives `len` bytes that hold one `msghdr`, or an array of `mmsghdr`.
    fn messages(&mut self, headers: u64, len: u64, way: Way) -> u64 {
        let (copy, rest) = (
            self.give(headers, len, Both),
            if way == In { In } else { Both },
        );
        for at in (0..len).step_by(MULTI_MESSAGE as usize) {
            let header = self.state.read(self.slot, headers.wrapping_add(at));
            if let Some([name, name_len, vectors, count, control, control_len]) = header {
                let pointers = [
                    self.give(name, u64::from(name_len as u32).min(ADDRESS), rest),
                    self.vectors(vectors, count, way),
                    self.give(control, control_len, rest),
                ];
                for (index, pointer) in (0..).zip(pointers) {
                    self.patch([headers, copy], at + 16 * index, pointer);
                }
            }
        }
        copy
    }

    /// Gives a list of strings that ends with null.
    fn texts(&mut self, list: u64) -> u64 {
        let entry = |reach: &mut Self, index: u64| {
            let word = reach.state.read(reach.slot, list.wrapping_add(8 * index));
            word.map_or(0, |[text]| text)
        };
        let count = (0..u64::MAX).take_while(|at| entry(self, *at) != 0).count() as u64;
        let copy = self.give(list, 8 * (count + 1), In);
        for index in 0..count {
            let text = entry(self, index);
            let text = self.give(text, PAGE, Text);
            self.patch([list, copy], 8 * index, text);
        }
        copy
    }
}
