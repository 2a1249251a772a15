//! The signal handler: which signals are ours, and the registers of the code that they interrupt.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::{REG_EFL, REG_RIP};

use super::protect::Why;
use super::state::{self, Guard, global};
use super::thread::{self, Slot};
use super::{enlist, signals, sys, turns};

const TRAP_FLAG: u64 = 1 << 8;
/// Values of `si_code`.
const SEGV_ACCERR: c_int = 2;
const TRAP_TRACE: c_int = 2;
const SYS_USER_DISPATCH: c_int = 2;

/// One signal on one thread.
pub(super) struct Trap<'a> {
    pub slot: &'static Slot,
    /// The thread, which is the slot's own or its guest.
    pub caller: u64,
    pub context: &'a mut libc::ucontext_t,
}

/// The program's handler may throw an exception through it.
pub(super) unsafe extern "C-unwind" fn handle(
    signal: c_int,
    info: *mut libc::siginfo_t,
    raw_context: *mut libc::ucontext_t,
) {
    // SAFETY: the kernel made both, for this call alone.
    let (code, address, context) =
        unsafe { ((*info).si_code, (*info).si_addr(), &mut *raw_context) };
    let (id, is_step) = (
        sys::thread_id(),
        (signal, code) == (libc::SIGTRAP, TRAP_TRACE),
    );
    if turns::is_nudge(signal, code, address as u64) {
        return turns::answer_nudge(id);
    }
    let slot = find_slot(id, context);
    let action = match slot {
        None if is_step => {
            global().sharer.store(id, SeqCst);
            return context.uc_mcontext.gregs[REG_EFL as usize] &= !TRAP_FLAG as i64;
        }
        None if signal == enlist::SIGNAL => return,
        None => signals::take(&mut state::actions_unlocked(), signal),
        Some(slot) => {
            let mut trap = Trap {
                slot,
                caller: id,
                context,
            };
            if signal == enlist::SIGNAL {
                // SAFETY: it is a whole `siginfo_t`.
                return trap.answer(unsafe { &*info.cast() });
            }
            // SAFETY: as above.
            return unsafe { trap.respond(signal, info, is_step) };
        }
    };
    // SAFETY: these are the handler's arguments.
    unsafe { signals::pass_on(action, signal, info, raw_context) };
}

/// The slot with which the thread `id` is trapped. There is none for a signal under the lock, nor
/// for a child that has no protected page.
fn find_slot(id: u64, context: &libc::ucontext_t) -> Option<&'static Slot> {
    let slot = match thread::find(id) {
        Some(own) => {
            // Its guest was killed.
            if own.lent_stack.load(Relaxed) != 0 && state::is_locked_by(id) {
                state::break_lock();
            }
            own
        }
        None if state::is_locked_by(id) => return None,
        None if sys::process_id() == global().process.load(Relaxed) => {
            let mut state = state::lock(id);
            return state.slot(id).or_else(|| {
                state.surrender();
                None
            });
        }
        None => thread::lender(context.uc_stack.ss_sp as u64)?,
    };
    Some(slot).filter(|slot| !state::is_locked_by(slot.id()))
}

impl Trap<'_> {
    /// Deals with the signal, or passes it on.
    ///
    /// # Safety
    /// `info` must be the running handler's.
    unsafe fn respond(&mut self, signal: c_int, info: *mut libc::siginfo_t, is_step: bool) {
        // SAFETY: the caller's promise.
        let (code, address, words) = unsafe { ((*info).si_code, (*info).si_addr(), &*info.cast()) };
        if code <= 0 && self.defer(signal, words) {
            return;
        }
        let is_outermost = self.enter();
        let action = if is_step && !self.slot.is_armed.load(Relaxed) {
            self.arm();
            None
        } else if self.take(signal, code, address as u64) {
            None
        } else {
            // The program's handler may never return.
            self.end_step();
            Some(signals::take(&mut self.lock().actions, signal))
        };
        if let Some(action) = action {
            if is_outermost {
                self.leave(0);
            }
            // SAFETY: these are the handler's arguments.
            unsafe { signals::pass_on(action, signal, info, self.context) };
            sys::block(signals::blocked());
            self.enter();
            // A handler that has forked returns in the child too.
            if self.slot.is_armed.load(Relaxed) {
                drop(self.lock());
            }
        }
        if is_outermost {
            self.leave(self.destination());
        }
    }

    pub fn arm(&mut self) {
        self.lock().arm(self.slot, self.context);
        self.step();
    }

    pub fn lock(&self) -> Guard {
        state::lock(self.slot.id())
    }

    pub fn get(&self, register: c_int) -> u64 {
        self.context.uc_mcontext.gregs[register as usize] as u64
    }

    pub fn set(&mut self, register: c_int, value: u64) {
        self.context.uc_mcontext.gregs[register as usize] = value as i64;
    }

    /// Has the interrupted code trap again after one instruction.
    pub fn step(&mut self) {
        self.set(REG_EFL, self.get(REG_EFL) | TRAP_FLAG);
    }

    pub fn is_stepping(&self) -> bool {
        self.get(REG_EFL) & TRAP_FLAG != 0
    }

    pub fn cancel_step(&mut self) {
        self.set(REG_EFL, self.get(REG_EFL) & !TRAP_FLAG);
    }

    /// Closes the pages that were open for one instruction.
    pub fn end_step(&mut self) {
        self.cancel_step();
        let (id, is_armed) = (self.slot.id(), self.slot.is_armed.load(Relaxed));
        self.slot.intercepts.store(is_armed.into(), Relaxed);
        let has_turn = self.slot.has_turn();
        self.lock().release_if(|thread, why| match thread == id {
            true => why == Why::Step || (has_turn && why == Why::Entry),
            false => why == Why::Entry,
        });
        self.slot.end_turn();
    }

    /// Deals with a signal, and says whether it was ours.
    fn take(&mut self, signal: c_int, code: c_int, address: u64) -> bool {
        let pc = self.get(REG_RIP);
        let stand_in = pc.wrapping_sub(sys::string_instructions as *const () as u64);
        match (signal, code) {
            (libc::SIGSEGV | libc::SIGBUS | libc::SIGFPE | libc::SIGILL, 1..)
                if self.interrupt_run() => {}
            (libc::SIGTRAP, TRAP_TRACE) => {
                self.end_spawn();
                self.lock().end_load(self.slot);
                self.end_step();
            }
            (libc::SIGSYS, SYS_USER_DISPATCH) => self.begin_call(),
            (libc::SIGSEGV, libc::SI_KERNEL) if pc == sys::in_gate(sys::DETOUR + 2) => {
                self.end_call()
            }
            (libc::SIGSEGV, libc::SI_KERNEL) if stand_in < 64 && stand_in % 8 == 3 => {
                self.set(REG_RIP, self.slot.resume.swap(0, Relaxed));
                self.end_step();
            }
            (libc::SIGSEGV, SEGV_ACCERR) => return self.fault(address),
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::platform::objdump::{self, Function};

    /// A sanitizer takes over the C library's functions, and fails on a thread that is ending. The
    /// compiler calls some of them unasked, as when it moves a large value.
    #[test]
    fn the_handler_calls_nothing_in_the_c_library() {
        let all = objdump::functions(&std::env::current_exe().unwrap());
        let is_handler = |it: &&Function| it.name.contains("7handler6handle");
        let handler = all.iter().find(is_handler).unwrap();
        let base = super::handle as *const () as u64 - handler.lines[0].pc;
        let starts = all.iter().filter_map(|it| Some((it.lines.first()?.pc, it)));
        let mut unseen = BTreeMap::from_iter(starts);
        let (mut pending, mut seen, mut calls) = (vec![handler], 0, Vec::new());
        while let Some(function) = pending.pop() {
            seen += 1;
            for line in &function.lines {
                let Some((operand, symbol)) = line.text.split_once(" <") else {
                    continue;
                };
                let target = u64::from_str_radix(operand.rsplit(' ').next().unwrap(), 16).unwrap();
                if symbol.contains('@') {
                    calls.push(format!("{} uses {symbol}", function.name));
                }
                // It may be a function, or the entry for one in the global offset table.
                let mut word = [0; 8];
                crate::watcher::read(base + target, &mut word);
                let targets = [target, u64::from_le_bytes(word).wrapping_sub(base)];
                // A panic ends the process, and the unwinder is the system's.
                let is_apart = |it: &Function| {
                    let parts = ["panic", "_fail", "backtrace"];
                    parts.iter().any(|part| it.name.contains(part))
                };
                let callees = targets.iter().filter_map(|it| unseen.remove(it));
                pending.extend(callees.filter(|it| !is_apart(it)));
            }
        }
        calls.retain(|it| !it.contains(" uses _Unwind_"));
        assert!(seen > 30 && calls.is_empty(), "{seen}: {calls:#?}");
    }
}
