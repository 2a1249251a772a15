//! Going on with a sleep that the summons has cut short, up to its first deadline.
//!
//! Only the kernel knows that deadline, and forgets it when a signal handler returns. So the handler
//! is left by a jump to the detour, which calls `restart_syscall`, and returns only after that.

use std::ffi::c_long;
use std::mem::offset_of;

use libc::{REG_R8, REG_R9, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};

use super::handler::Trap;
use super::protect::Why;
use super::reach::bytes;
use super::state;
use super::sys::{self, DETOUR_FRAME, PAGE};
use super::thread::{self, Slot};

const RESULT_IN_FRAME: u64 = offset_of!(libc::ucontext_t, uc_mcontext) as u64 + 8 * REG_RAX as u64;

/// What a sleep goes on with.
#[derive(Clone, Copy)]
struct Sleep {
    slot: &'static Slot,
    /// The detour's stack pointer, which lies below the summons's frame.
    stack: u64,
    mask: u64,
    /// The start and the length of what the kernel may use, at the address that it has kept.
    buffer: [u64; 2],
}

impl Trap<'_> {
    /// If the interrupted call `number` has a deadline, goes on with it and does not return. The
    /// thread has just been armed.
    pub fn resume_sleep(&mut self, number: c_long) {
        let buffer = match number {
            libc::SYS_poll if self.get(REG_RDX) as i32 > 0 => {
                [self.get(REG_RDI), 8 * u64::from(self.get(REG_RSI) as u32)]
            }
            libc::SYS_clock_nanosleep if self.get(REG_RSI) as i32 & libc::TIMER_ABSTIME != 0 => {
                return;
            }
            libc::SYS_clock_nanosleep => [self.get(libc::REG_R10), 0],
            libc::SYS_nanosleep => [self.get(REG_RSI), 0],
            _ => return,
        };
        // SAFETY: it is the stack that the handler's return would install.
        if unsafe {
            sys::call(
                libc::SYS_sigaltstack,
                [sys::address(&self.context.uc_stack)],
            )
        } != 0
        {
            return;
        }
        let sleep = Sleep {
            slot: self.slot,
            stack: sys::address(self.context) - DETOUR_FRAME,
            mask: *thread::mask_of(self.context),
            buffer,
        };
        // SAFETY: a thread that slept is not on that stack, and nothing returns to this one.
        unsafe {
            sys::on_stack(sleep.slot.work_stack(), &mut || {
                let sleep = (&raw const sleep).read_volatile();
                (sleep.stack as *mut u64).write_volatile(sys::in_gate(sys::RESTORER));
                sleep.go_on()
            });
        }
    }

    /// Has the summons return, with the result of the sleep that has now ended.
    pub fn end_sleep(&mut self) {
        let (slot, stack, result) = (self.slot, self.get(REG_RSP), self.get(REG_RAX));
        let (buffer, frame) = ([self.get(REG_R8), self.get(REG_R9)], stack + DETOUR_FRAME);
        let mut state = self.lock();
        if result as i64 == -i64::from(libc::EFAULT) && state.count_holds(slot) == 0 {
            drop(state);
            let mask = *thread::mask_of(self.context);
            let sleep = Sleep {
                slot,
                stack,
                mask,
                // A sleep writes the time that is left only if a signal ends it.
                buffer: [buffer[0], buffer[1].max(size_of::<libc::timespec>() as u64)],
            };
            // SAFETY: the detour's frame is as it was, and this handler has nothing to restore.
            unsafe { sleep.go_on() };
        }
        state.release(slot, Why::Entry);
        // The summons has asked for a step, which ends this hold.
        state.hold(slot, Why::Step, &(frame - PAGE..frame + 4 * PAGE));
        // SAFETY: the frame is open, and is the kernel's `ucontext_t`.
        unsafe { *((frame + RESULT_IN_FRAME) as *mut u64) = result };
        self.set(REG_RSP, frame);
        self.set(REG_RIP, sys::in_gate(sys::RESTORER));
    }
}

impl Sleep {
    /// # Safety
    /// The caller must be a handler of ours on a stack that is never protected, and `stack` must
    /// hold the address of the signal's return.
    unsafe fn go_on(self) -> ! {
        let mut state = state::lock(self.slot.id());
        state.release(self.slot, Why::Step);
        state.hold(
            self.slot,
            Why::Entry,
            &bytes(self.buffer[0], self.buffer[1]),
        );
        drop(state);
        self.slot.vacate();
        let mask = self.slot.lend(|_| [self.mask, 0, 0]);
        // SAFETY: the caller's promise.
        unsafe { sys::resume_sleep(self.stack, mask, self.buffer) }
    }
}
