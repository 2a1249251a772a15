//! New threads and processes, none of which may open the parent's pages.
//!
//! | Child | What happens |
//! |---|---|
//! | A thread | It inherits a step, which arms it |
//! | A fork | It starts with nothing watched, and arms itself at its own first watch |
//! | A *guest*, from `vfork` or `posix_spawn` | It is trapped with the slot of its parent, which waits meanwhile |
//! | A *sharer*, with this memory and no wait | It cannot be armed, so all pages are open while it lives |

use std::ffi::{c_int, c_long};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::{CLONE_THREAD, CLONE_VFORK, CLONE_VM, REG_RAX, REG_RIP, REG_RSP};

use super::handler::Trap;
use super::protect::Why;
use super::reach::bytes;
use super::signals::{self, OURS};
use super::state::{self, State, global};
use super::table::EVERYTHING;
use super::thread::{self, Slot};
use super::{enlist, sys};

const CLONE_CLEAR_SIGHAND: u64 = 1 << 32;

impl Trap<'_> {
    pub fn spawn(&mut self, number: c_long, args: [u64; 6]) {
        let (slot, mut state) = (self.slot, self.lock());
        let flags = match number {
            libc::SYS_clone => args[0],
            libc::SYS_clone3 => state.read(slot, args[0]).map_or(0, |[flags]| flags),
            libc::SYS_vfork => (CLONE_VM | CLONE_VFORK) as u64,
            _ => 0,
        };
        // The step would kill a child that has no handler. The C library then uses `clone`.
        if number == libc::SYS_clone3 && flags & CLONE_CLEAR_SIGHAND != 0 {
            return self.set(REG_RAX, -i64::from(libc::ENOSYS) as u64);
        }
        let has = |flag: c_int| flags as c_int & flag != 0;
        // The kernel reads the arguments of `clone3`, and may write the child's number.
        let pointers = match number {
            libc::SYS_clone => &args[2..4],
            libc::SYS_clone3 => &args[..1],
            _ => &[],
        };
        (pointers.iter()).for_each(|start| state.hold(slot, Why::Step, &bytes(*start, 128)));
        match (has(CLONE_VM), has(CLONE_VFORK)) {
            _ if has(CLONE_THREAD) => {}
            (false, false) if number != libc::SYS_clone3 => {
                return self.fork(&mut state, number, args);
            }
            (false, _) => state.hold(slot, Why::Step, &EVERYTHING),
            (true, false) => state.share(slot),
            (true, true) if self.is_guest() => {}
            (true, true) => {
                slot.own_hidden.store(slot.hidden.load(Relaxed), Relaxed);
                (slot.lent_stack).store(self.context.uc_stack.ss_sp as u64, Relaxed);
            }
        }
        // The call is made again in place, with a step that the child inherits.
        slot.intercepts.store(0, Relaxed);
        self.set(REG_RIP, self.get(REG_RIP) - 2);
        self.step();
    }

    /// Forks with the lock held, so that the child gets whole tables.
    fn fork(&mut self, state: &mut State, number: c_long, mut args: [u64; 6]) {
        let (slot, stack) = (self.slot, std::mem::take(&mut args[1]));
        // SAFETY: the program was about to make this call. The child goes on in its copy of the
        // handler's frames, and gets its own stack at the return.
        let child = unsafe { sys::call(number, args) };
        self.set(REG_RAX, child as u64);
        if child != 0 {
            return state.release(slot, Why::Step);
        }
        if number == libc::SYS_clone && stack != 0 {
            self.set(REG_RSP, stack);
        }
        *thread::mask_of(self.context) |= slot.hidden.load(Relaxed);
        let [start, flags, size] = slot.declared.each_ref().map(|it| it.load(Relaxed));
        let stack = &mut self.context.uc_stack;
        (stack.ss_sp, stack.ss_flags, stack.ss_size) = (start as _, flags as _, size as _);
        state.start_afresh(Some(slot));
    }

    pub fn is_guest(&self) -> bool {
        self.caller != self.slot.id()
    }

    /// Deals with a step that may be a guest's first, or its parent's first since then.
    pub fn end_spawn(&mut self) {
        let slot = self.slot;
        if self.is_guest() {
            slot.intercept_calls();
        } else if slot.lent_stack.swap(0, Relaxed) != 0 {
            slot.hidden.store(slot.own_hidden.load(Relaxed), Relaxed);
            let mut state = self.lock();
            state.release(slot, Why::Call);
            slot.leave_rooms(&mut state, |caller| caller != slot.id());
        }
    }
}

/// Makes the tables this process's own, if it was forked while no page was protected.
pub(super) fn notice_fork() -> bool {
    let is_new = global().process.load(Relaxed) != sys::process_id();
    if is_new {
        let mask = sys::block(!OURS);
        state::break_lock();
        state::lock(sys::thread_id()).start_afresh(None);
        sys::set_mask(mask);
    }
    is_new
}

impl State {
    /// Forgets the parent's watches and threads, in a forked child. `own` is the caller's slot.
    fn start_afresh(&mut self, own: Option<&Slot>) {
        global().process.store(sys::process_id(), Relaxed);
        global().remaps.fetch_add(1, SeqCst);
        self.forget_pages();
        self.waiters.clear();
        self.forget_threads(own);
        self.forget_logs();
        (self.is_open_for_good, self.has_surrendered, self.has_sharer) = (false, false, false);
        self.is_blinded = false;
        signals::uninstall(self);
        enlist::start_again();
    }

    fn share(&mut self, slot: &Slot) {
        if self.is_shared() {
            return self.surrender();
        }
        self.has_sharer = true;
        global().sharer.store(0, SeqCst);
        self.hold(slot, Why::Sharer, &EVERYTHING);
        self.wake(|_| true);
    }

    /// Whether a sharer may live. One that has ended, as a leak checker soon does, is forgotten.
    pub fn is_shared(&mut self) -> bool {
        let sharer = global().sharer.load(SeqCst);
        // SAFETY: signal 0 is not sent.
        let is_gone =
            || unsafe { sys::call(libc::SYS_kill, [sharer, 0]) } == -i64::from(libc::ESRCH);
        if self.has_sharer && sharer != 0 && is_gone() {
            self.has_sharer = false;
            self.release_if(|_, why| why == Why::Sharer);
        }
        self.has_sharer
    }
}
