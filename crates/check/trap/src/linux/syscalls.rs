//! Making the program's system calls for it, so that none fails on a protected page.
//!
//! A call that may sleep takes the detour: it runs in the gate, on the program's stack, and faults
//! when it returns. Signals, restarts and cancellation then work as usual. Calls that would turn
//! our signals off are imitated.

use std::ffi::{c_int, c_long};
use std::sync::atomic::Ordering::Relaxed;

use libc::*;

use super::handler::Trap;
use super::protect::Why;
use super::reach::{Call, MAX_VECTORS, bytes};
use super::signals::{self, OURS};
use super::table::EVERYTHING;
use super::{death, futex, sys, thread};
use crate::Action;

const ARGUMENTS: [c_int; 6] = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9];
const BAD_ADDRESS: i64 = -(EFAULT as i64);
const INVALID: i64 = -(EINVAL as i64);
/// Where the mask and the program counter lie in a signal's frame.
const MASK_IN_FRAME: u64 = std::mem::offset_of!(ucontext_t, uc_sigmask) as u64;
const PC_IN_FRAME: u64 = std::mem::offset_of!(ucontext_t, uc_mcontext) as u64 + 8 * REG_RIP as u64;

/// What the detour keeps on the program's stack.
#[derive(Clone, Copy)]
#[repr(C)]
struct Frame {
    resume: u64,
    number: c_long,
    args: [u64; 6],
    /// Whether all that the call can reach is held, so that `EFAULT` is the program's own.
    is_sure: u64,
    holds: usize,
    /// The bytes that were transferred before the thread was armed.
    done: u64,
}

const _: () = assert!(size_of::<Frame>() as u64 + sys::RED_ZONE <= sys::DETOUR_FRAME);

#[expect(non_upper_case_globals, reason = "the names are the C library's")]
impl Trap<'_> {
    pub fn begin_call(&mut self) {
        self.end_step();
        let (number, args) = (
            self.get(REG_RAX) as c_long,
            ARGUMENTS.map(|it| self.get(it)),
        );
        let [a, b, c, ..] = args;
        let result = match number {
            SYS_rt_sigprocmask => self.change_mask(args),
            SYS_rt_sigaction => self.change_action(args),
            SYS_rt_sigreturn => return self.return_from_signal(),
            SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork => return self.spawn(number, args),
            SYS_exit if !self.is_guest() => {
                self.lock().disarm(self.slot);
                return self.set(REG_RIP, self.get(REG_RIP) - 2);
            }
            SYS_mmap | SYS_munmap | SYS_mremap | SYS_mprotect | SYS_pkey_mprotect | SYS_brk => {
                Some(self.remap(number, args))
            }
            // SAFETY: the program was about to make this call, which neither sleeps nor uses memory.
            SYS_getpid | SYS_gettid | SYS_sched_yield => Some(unsafe { sys::call(number, args) }),
            SYS_futex if b as i32 == FUTEX_WAKE | FUTEX_PRIVATE_FLAG => {
                let copies = self.lock().wake(|word| word == a);
                // SAFETY: as above.
                let woken = unsafe { sys::call(number, args) };
                Some(woken.max((woken + copies).min(i64::from(c as i32))))
            }
            _ => {
                match number {
                    SYS_write | SYS_pwrite64 | SYS_sendto => {
                        _ = self.log(Action::Load, bytes(b, c), c)
                    }
                    SYS_writev | SYS_pwritev | SYS_pwritev2 | SYS_sendmsg => {
                        self.log_vectors(number, args, Action::Load, u64::MAX);
                    }
                    SYS_tgkill if c == SIGABRT as u64 => self.die(),
                    SYS_exit_group if self.slot.has_called.load(Relaxed) => self.die(),
                    // The kernel then uses the program's buffers at any time.
                    SYS_io_uring_enter | SYS_io_submit => self.expose(),
                    _ => {}
                }
                let (resume, is_sure, holds) = (self.get(REG_RIP), 0, 0);
                let [stack, done] = &self.slot.transfer;
                let is_rest = stack.compare_exchange(self.get(REG_RSP), 0, Relaxed, Relaxed);
                let done = is_rest.map_or(0, |_| done.load(Relaxed));
                self.set(REG_RSP, self.get(REG_RSP) - sys::DETOUR_FRAME);
                return self.detour(Frame {
                    resume,
                    number,
                    args,
                    is_sure,
                    holds,
                    done,
                });
            }
        };
        self.set(REG_RAX, result.unwrap_or(BAD_ADDRESS) as u64);
    }

    /// Sends the thread through the gate. Its stack pointer has been lowered.
    fn detour(&mut self, mut frame: Frame) {
        let (slot, number) = (self.slot, frame.number);
        let (stack, caller) = (self.get(REG_RSP), self.caller);
        let mut call = Call {
            number,
            args: self.substitute(number, frame.args),
            stack,
            caller,
        };
        call.args[1] += frame.done;
        call.args[2] -= frame.done;
        let mut state = self.lock();
        // A signal handler may have left the last call by `longjmp`.
        state
            .release_if(|thread, why| thread == slot.id() && matches!(why, Why::Call | Why::Entry));
        slot.room(stack).inspect(|room| room.leave(&mut state));
        if frame.is_sure != 0 {
            state.hold(slot, Why::Call, &EVERYTHING);
        }
        frame.is_sure |= u64::from(state.prepare(slot, &mut call));
        frame.holds = state.count_holds(slot);
        state.hold(slot, Why::Moment, &bytes(stack, size_of::<Frame>() as u64));
        // SAFETY: the stack below the red zone is free, and open.
        unsafe { (stack as *mut Frame).write_unaligned(frame) };
        state.release(slot, Why::Moment);
        drop(state);
        if matches!(number, SYS_execve | SYS_execveat) && slot.hidden.load(Relaxed) != 0 {
            return self.exec_with_mask(&call);
        }
        (ARGUMENTS.into_iter().zip(call.args))
            .for_each(|(register, value)| self.set(register, value));
        self.set(REG_RAX, number as u64);
        self.set(REG_RIP, sys::in_gate(sys::DETOUR));
    }

    /// Starts a program that must inherit blocked signals of ours. The detour could not end with
    /// those blocked, so the call is made here, and only a failure goes on to that end.
    fn exec_with_mask(&mut self, call: &Call) {
        self.slot.intercepts.store(0, Relaxed);
        let own = sys::set_mask(*thread::mask_of(self.context) | self.slot.hidden.load(Relaxed));
        // SAFETY: the program was about to make this call.
        let error = unsafe { sys::call(call.number, call.args) };
        sys::set_mask(own);
        self.slot.intercepts.store(1, Relaxed);
        self.set(REG_RAX, error as u64);
        self.set(REG_RIP, sys::in_gate(sys::DETOUR + 2));
    }

    pub fn end_call(&mut self) {
        let (slot, stack, mut result) = (self.slot, self.get(REG_RSP), self.get(REG_RAX) as i64);
        let mut state = self.lock();
        state.hold(slot, Why::Moment, &bytes(stack, size_of::<Frame>() as u64));
        // SAFETY: the detour put it there, and it is open.
        let mut frame = unsafe { (stack as *const Frame).read_unaligned() };
        state.release(slot, Why::Moment);
        if frame.resume == sys::in_gate(sys::RESTORER) {
            drop(state);
            return self.end_sleep();
        }
        let is_delivered = slot.room(stack).is_none_or(|room| {
            let is_delivered = room.deliver(&mut state, slot, result);
            room.leave(&mut state);
            is_delivered
        });
        if frame.number == SYS_futex && !futex::is_wait(frame.args[1]) {
            state.wake(|word| word == frame.args[0] || word == frame.args[4]);
        }
        // Another thread, or a call in a signal handler, may have ended the holds too early.
        let was_cut_short = state.count_holds(slot) < frame.holds;
        state
            .release_if(|thread, why| why == Why::Entry || (thread, why) == (slot.id(), Why::Call));
        drop(state);
        if result == BAD_ADDRESS && (was_cut_short || frame.is_sure == 0) {
            frame.is_sure = u64::from(!was_cut_short);
            return self.detour(frame);
        }
        (ARGUMENTS.into_iter().zip(frame.args))
            .for_each(|(register, value)| self.set(register, value));
        self.set(REG_RSP, stack + sys::DETOUR_FRAME);
        self.set(REG_RIP, frame.resume);
        if !is_delivered {
            result = BAD_ADDRESS;
        }
        if frame.done != 0 {
            result = frame.done as i64 + result.max(0);
        }
        self.set(REG_RAX, result as u64);
        match (frame.number, u64::try_from(result)) {
            (SYS_read | SYS_pread64 | SYS_recvfrom, Ok(len)) => {
                let len = len.min(frame.args[2]);
                self.log(Action::Store, bytes(frame.args[1], len), len);
            }
            (SYS_io_uring_setup, Ok(_)) => self.expose(),
            (SYS_readv | SYS_preadv | SYS_preadv2 | SYS_recvmsg, Ok(len)) => {
                self.log_vectors(frame.number, frame.args, Action::Store, len);
            }
            _ => {}
        }
    }

    /// The arguments to make a call with: no mask blocks our signals, and no stack is too small.
    fn substitute(&mut self, number: c_long, mut args: [u64; 6]) -> [u64; 6] {
        let slot = self.slot;
        let at = match number {
            SYS_sigaltstack => return self.change_stack(args),
            SYS_rt_sigsuspend => 0,
            SYS_ppoll => 3,
            SYS_epoll_pwait | SYS_epoll_pwait2 => 4,
            SYS_pselect6 => 5,
            _ => return args,
        };
        let mut state = self.lock();
        // `pselect6` takes a pointer to the mask's address and size.
        let pair = (number == SYS_pselect6).then(|| state.read(slot, args[at]));
        let [pointer, size] = pair.map_or([args[at], 8], Option::unwrap_or_default);
        if let Some([mask]) = (pointer != 0).then(|| state.read(slot, pointer)).flatten() {
            let start = slot.lend(|start| [mask & !OURS, start, size]);
            args[at] = start + if pair.is_some() { 8 } else { 0 };
        } else if let Some(Some([0, _])) = pair {
            args[at] = 0;
        }
        args
    }

    /// Logs the first `total` bytes of a call's vectors, or of its message's.
    fn log_vectors(&mut self, number: c_long, args: [u64; 6], action: Action, mut total: u64) {
        let [_, _, vectors, count] = match number {
            SYS_sendmsg | SYS_recvmsg => self.lock().read(self.slot, args[1]).unwrap_or_default(),
            _ => [0, 0, args[1], args[2]],
        };
        for at in 0..count.min(MAX_VECTORS) {
            let vector = self.lock().read(self.slot, vectors.wrapping_add(16 * at));
            let [start, len] = vector.unwrap_or_default();
            let len = len.min(total);
            self.log(action, bytes(start, len), len);
            total -= len;
        }
    }

    /// Writes a result of the call to where the program asked for it, unless that is null.
    fn write<const N: usize>(&self, to: u64, words: [u64; N]) -> Option<i64> {
        // SAFETY: the program has given the memory to this call.
        let write = || unsafe {
            self.lock()
                .copy(self.slot, sys::address(&words), to, 8 * N as u64)
        };
        (to == 0 || write()).then_some(0)
    }

    fn change_mask(&mut self, [how, new, old, size, ..]: [u64; 6]) -> Option<i64> {
        let before = *thread::mask_of(self.context) | self.slot.hidden.load(Relaxed);
        let [set] = if new == 0 {
            [0]
        } else {
            self.lock().read(self.slot, new)?
        };
        let after = match how as c_int {
            _ if size != 8 => return Some(INVALID),
            _ if new == 0 => before,
            SIG_BLOCK => before | set,
            SIG_UNBLOCK => before & !set,
            SIG_SETMASK => set,
            _ => return Some(INVALID),
        };
        *thread::mask_of(self.context) = after & !OURS;
        self.slot.hidden.store(after & OURS, Relaxed);
        self.write(old, [before])
    }

    fn change_action(&mut self, [signal, new, old, size, ..]: [u64; 6]) -> Option<i64> {
        let new = match new {
            _ if size != 8 => return Some(INVALID),
            0 => None,
            _ => Some(signals::Action::from_words(
                self.lock().read(self.slot, new)?,
            )),
        };
        let before = signals::change(&mut self.lock(), signal as c_int, new, self.is_guest());
        before.map_or_else(Some, |before| self.write(old, before.words()))
    }

    /// Tells the program of its own alternate stack, and gives the arguments that install a fit one.
    fn change_stack(&mut self, mut args: [u64; 6]) -> [u64; 6] {
        let [start, flags, size] = self.slot.declared.each_ref().map(|it| it.load(Relaxed));
        let is_in_use = size != 0 && self.is_on_signal_stack();
        let new = (args[0] != 0).then(|| self.lock().read(self.slot, args[0]));
        if self
            .write(args[1], [start, flags | u64::from(is_in_use), size])
            .is_some()
        {
            args[1] = 0;
        }
        if let Some(Some(stack)) = new {
            let stack = self.lock().declare_stack(self.slot, stack);
            args[0] = self.slot.lend(|_| stack);
        }
        args
    }

    fn is_on_signal_stack(&self) -> bool {
        let stack = &self.context.uc_stack;
        bytes(stack.ss_sp as u64, stack.ss_size as u64).contains(&self.get(REG_RSP))
    }

    fn return_from_signal(&mut self) {
        // The handler may have begun before the thread was armed.
        let at = self.get(REG_RSP) + MASK_IN_FRAME;
        let mask = self.lock().read(self.slot, at);
        if let Some([mask]) = mask.filter(|[mask]| mask & OURS != 0) {
            self.write(at, [mask & !OURS]);
        }
        self.set(REG_RIP, sys::in_gate(sys::RESTORER));
    }

    /// Where the thread goes on, which is in a signal's frame if it is returning from that.
    pub fn destination(&self) -> u64 {
        let pc = self.get(REG_RIP);
        let at = self.get(REG_RSP).wrapping_add(PC_IN_FRAME);
        let saved = (pc == sys::in_gate(sys::RESTORER)).then(|| self.lock().read(self.slot, at));
        saved.flatten().map_or(pc, |[saved]| saved)
    }

    fn remap(&mut self, number: c_long, args: [u64; 6]) -> i64 {
        let [start, len, new_len, flags, to, _] = args;
        if number == SYS_munmap {
            self.log(Action::Unmap, bytes(start, len), len);
        }
        let mut state = self.lock();
        match number {
            SYS_mmap if flags & MAP_FIXED as u64 == 0 => {}
            SYS_brk => {
                // SAFETY: it only asks.
                let end = unsafe { sys::call(SYS_brk, []) } as u64;
                if (1..end).contains(&start) {
                    state.expel(&(start.next_multiple_of(sys::PAGE)..end));
                }
            }
            _ => state.expel(&bytes(start, len)),
        }
        if number == SYS_mremap && flags & MREMAP_FIXED as u64 != 0 {
            state.expel(&bytes(to, new_len));
        }
        // SAFETY: the program was about to make this call.
        unsafe { sys::call(number, args) }
    }

    fn expose(&mut self) {
        let mut state = self.lock();
        if !std::mem::replace(&mut state.is_exposed, true) {
            state.apply(&EVERYTHING);
            state.wake(|_| true);
        }
    }

    /// Lets the watchers speak before a call that ends the process and runs no exit handler.
    fn die(&mut self) {
        if self.slot.is_paused() || self.is_on_signal_stack() || self.is_guest() {
            return;
        }
        self.lock().open_for_good();
        self.slot.intercepts.store(0, Relaxed);
        // SAFETY: that is the interrupted stack, and all pages are open.
        unsafe { death::speak(self.get(REG_RSP)) };
        self.slot.intercepts.store(1, Relaxed);
    }
}
