//! What is kept for each thread, where the handler finds it without thread-local storage.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use super::bounce::Room;
use super::protect::Why;
use super::signals::OURS;
use super::state::{self, State, global};
use super::sys::{self, PAGE};
use super::turns::Seat;

const PR_SET_SYSCALL_USER_DISPATCH: u64 = 59;
const ARCH_GET_FS: u64 = 0x1003;
/// The stack for signals, above a guard page, and above that the one for work under the lock.
const SIGNAL_STACK: u64 = 8 << 20;
const WORK_STACK: u64 = 128 << 10;
/// A program's alternate stack that is smaller than this cannot take our frames on top of its own.
const ENOUGH_STACK: u64 = 32 << 10;
/// More than the C library's `struct pthread`.
const CONTROL_BLOCK: u64 = 2560;

/// Only its own thread writes a slot that is taken, or a guest for which that thread waits.
#[repr(C)]
pub(super) struct Slot {
    id: AtomicU64,
    /// Whether it has an alternate stack, blocks no signal of ours, and has its calls intercepted.
    pub is_armed: AtomicBool,
    /// The kernel reads this at each system call, and sends a signal instead if it is 1.
    pub intercepts: AtomicU8,
    /// Whether it has ever called the runtime.
    pub has_called: AtomicBool,
    pub pauses: AtomicU32,
    /// The faults since its pause began.
    pub kept: AtomicU32,
    /// Where to go on after a stand-in for a string instruction.
    pub resume: AtomicU64,
    /// The load that it is stepping: its watcher or 0, that one's readings, its address and width.
    pub load: [AtomicU64; 4],
    /// The epoch in which a fault was tried again.
    pub retried: AtomicU64,
    /// The signals of ours that the program believes to be blocked.
    pub hidden: AtomicU64,
    /// While it has a guest: its alternate stack, which the guest inherits, and its own `hidden`.
    pub lent_stack: AtomicU64,
    pub own_hidden: AtomicU64,
    /// The stack pointer of a transfer that the summons has cut short, and the bytes that are done.
    pub transfer: [AtomicU64; 2],
    pub rooms: [Room; 4],
    /// The `stack_t` that the program believes to be its alternate stack.
    pub declared: [AtomicU64; 3],
    /// What a system call is given in place of the program's argument.
    scratch: [AtomicU64; 3],
    /// Whether it runs translated code, and the address of its cache of that, or 0.
    pub is_translated: AtomicBool,
    pub cache: AtomicU64,
    pub seat: Seat,
    /// The memory of its stacks, which the slot's next thread gets.
    stacks: AtomicU64,
}

#[repr(C)]
pub(super) struct Slots {
    used: AtomicUsize,
    slots: [Slot; 32_768],
}

pub(super) fn slots() -> impl Iterator<Item = &'static Slot> {
    let Slots { used, slots } = &global().slots;
    slots[..used.load(Acquire)].iter()
}

pub(super) fn find(id: u64) -> Option<&'static Slot> {
    slots().find(|slot| slot.id() == id)
}

/// The slot of the parent of a guest that has this alternate stack.
pub(super) fn lender(stack: u64) -> Option<&'static Slot> {
    slots().find(|slot| stack != 0 && slot.lent_stack.load(Relaxed) == stack)
}

/// The slot of the calling thread, outside a handler.
#[cold]
pub(super) fn own() -> Option<&'static Slot> {
    let id = sys::thread_id();
    // Once a page is protected, every thread has a slot. So the ordinary stack is safe here.
    find(id).or_else(|| {
        let mask = sys::block(!OURS);
        let mut state = state::lock(id);
        // The signal that arms the thread may have come meanwhile.
        let slot = find(id).or_else(|| state.slot(id));
        drop(state);
        sys::set_mask(mask);
        slot
    })
}

pub(super) fn is_alive(id: u64) -> bool {
    let process = global().process.load(Relaxed);
    // SAFETY: signal 0 is not sent.
    unsafe { sys::call(libc::SYS_tgkill, [process, id, 0]) == 0 }
}

impl State {
    /// Gives the thread `id` a slot, unless there is no room.
    pub fn slot(&mut self, id: u64) -> Option<&'static Slot> {
        let Slots { used, slots } = &global().slots;
        self.has_exits |= used.load(Relaxed).is_power_of_two();
        self.sweep_exits();
        let slot = find(0).or_else(|| {
            let slot = slots.get(used.load(Relaxed))?;
            let stacks = sys::map(PAGE + SIGNAL_STACK + WORK_STACK)?;
            // SAFETY: the memory is new.
            unsafe { sys::call(libc::SYS_mprotect, [stacks, PAGE]) };
            slot.stacks.store(stacks + PAGE, Relaxed);
            used.fetch_add(1, Release);
            Some(slot)
        })?;
        slot.id.store(id, Relaxed);
        slot.has_called.store(false, Relaxed);
        Some(slot)
    }

    /// Frees the slots of threads that are gone.
    pub fn sweep_exits(&mut self) {
        if std::mem::take(&mut self.has_exits) {
            for slot in slots().filter(|it| it.id() != 0 && !it.is_armed.load(Relaxed)) {
                if !is_alive(slot.id()) {
                    self.release_if(|thread, why| thread == slot.id() && why != Why::Sharer);
                    slot.id.store(0, Relaxed);
                }
            }
        }
    }

    /// Notes that the calling thread is about to end.
    pub fn disarm(&mut self, slot: &Slot) {
        let stays = |why| matches!(why, Why::Control | Why::Sharer);
        self.release_if(|thread, why| thread == slot.id() && !stays(why));
        slot.leave_rooms(self, |_| true);
        slot.lent_stack.store(0, Relaxed);
        slot.intercepts.store(0, Relaxed);
        slot.is_armed.store(false, Relaxed);
        slot.pauses.store(0, Relaxed);
        slot.resume.store(0, Relaxed);
        slot.is_translated.store(false, Relaxed);
        slot.vacate();
        slot.declared[2].store(0, Relaxed);
        self.has_exits = true;
    }

    /// Frees every slot in a forked child, except that `own` becomes the calling thread's.
    pub fn forget_threads(&mut self, own: Option<&Slot>) {
        for slot in slots().filter(|it| it.id() != 0) {
            let is_own = own.is_some_and(|own| std::ptr::eq(own, slot));
            self.disarm(slot);
            slot.kept.store(0, Relaxed);
            (slot.id).store(if is_own { sys::thread_id() } else { 0 }, Relaxed);
        }
    }

    /// Arms the calling thread, from a handler that may be on its ordinary stack. The handler must
    /// have the interrupted code take a step.
    pub fn arm(&mut self, slot: &Slot, context: &mut libc::ucontext_t) {
        let control = control_block();
        self.hold(slot, Why::Control, &(control..control + CONTROL_BLOCK));
        let frames = sys::address(&control) - 4 * PAGE..sys::address(context) + 4 * PAGE;
        self.hold(slot, Why::Step, &frames);

        let stack = &mut context.uc_stack;
        let declared = [
            stack.ss_sp as u64,
            stack.ss_flags as u32 as u64,
            stack.ss_size as u64,
        ];
        let [start, flags, size] = self.declare_stack(slot, declared);
        (stack.ss_sp, stack.ss_flags, stack.ss_size) = (start as _, flags as _, size as _);

        let mask = mask_of(context);
        slot.hidden.store(*mask & OURS, Relaxed);
        *mask &= !OURS;
        slot.intercept_calls();
        slot.intercepts.store(1, Relaxed);
        slot.is_armed.store(true, Release);
    }

    /// Notes the `stack_t` that the program asks for, and gives the one to install.
    pub fn declare_stack(&mut self, slot: &Slot, stack: [u64; 3]) -> [u64; 3] {
        // The old one takes signals until the new one is installed.
        let [start, _, size] = slot.declared.each_ref().map(|it| it.load(Relaxed));
        self.hold(slot, Why::Step, &(start..start.saturating_add(size)));
        self.release(slot, Why::Stack);
        let [start, flags, size] = stack;
        let is_off = size == 0 || flags as i32 & libc::SS_DISABLE != 0;
        let declared = if is_off {
            [0, libc::SS_DISABLE as u64, 0]
        } else {
            stack
        };
        (slot.declared.iter().zip(declared)).for_each(|(cell, word)| cell.store(word, Relaxed));
        if is_off || size < ENOUGH_STACK {
            return [slot.stacks.load(Relaxed), 0, SIGNAL_STACK];
        }
        self.hold(slot, Why::Stack, &(start..start.saturating_add(size)));
        stack
    }
}

/// The address of the calling thread's control block, which is the base of `fs`.
pub(super) fn control_block() -> u64 {
    let mut base = 0u64;
    let args = [ARCH_GET_FS, sys::address(&raw mut base)];
    // SAFETY: it only reads a register.
    unsafe { sys::call(libc::SYS_arch_prctl, args) };
    base
}

/// Whether the kernel can intercept a thread's system calls: from Linux 5.11.
pub(super) fn can_intercept() -> bool {
    // SAFETY: it turns off what is not on.
    unsafe { sys::call(libc::SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH]) == 0 }
}

/// The signals that are blocked once the handler returns.
pub(super) fn mask_of(context: &mut libc::ucontext_t) -> &mut u64 {
    // SAFETY: the kernel's mask is the first word of the C library's.
    unsafe { &mut *(&raw mut context.uc_sigmask).cast() }
}

impl Slot {
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    pub fn is_paused(&self) -> bool {
        self.pauses.load(Relaxed) != 0
    }

    /// Has the kernel ask `intercepts` about each system call of the calling thread.
    pub fn intercept_calls(&self) {
        let args = [
            PR_SET_SYSCALL_USER_DISPATCH,
            1,
            sys::in_gate(0),
            sys::GATE_LEN,
            sys::address(&self.intercepts),
        ];
        // SAFETY: the selector is never freed, and the handler is installed.
        unsafe { sys::call(libc::SYS_prctl, args) };
    }

    pub fn work_stack(&self) -> u64 {
        self.stacks.load(Relaxed) + SIGNAL_STACK + WORK_STACK
    }

    /// Stores the words that `fill` makes of their own address where no page is protected, and
    /// gives that address.
    pub fn lend(&self, fill: impl FnOnce(u64) -> [u64; 3]) -> u64 {
        let start = sys::address(&self.scratch);
        (self.scratch.iter().zip(fill(start))).for_each(|(cell, word)| cell.store(word, Relaxed));
        start
    }
}
