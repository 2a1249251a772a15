//! What is kept for each thread, where the handler finds it without thread-local storage.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use super::state::State;
use super::sys::{self, PAGE};

const PR_SET_SYSCALL_USER_DISPATCH: u64 = 59;
const ALTERNATE_STACK: u64 = 256 << 10;

/// The traps that a thread may take in all, and what each change of the watches adds to that.
const CREDIT: u64 = 200_000;
const WAGE: u64 = 32;
/// The traps between two changes of the watches, after which each page gets only a few.
const BURST: u64 = 24_576;
const PER_PAGE: u64 = 8192;
const FEW: u64 = 4;

/// Only its own thread writes a slot that is taken.
pub(super) struct Slot {
    pub id: AtomicU64,
    /// Whether the thread gives it back when it ends. Others are reused when room is short.
    pub is_held: AtomicBool,
    pub is_armed: AtomicBool,
    /// The kernel reads this at each system call, and sends a signal instead if it is 1.
    pub intercepts: AtomicU8,
    pub has_gap: AtomicBool,
    /// The watcher that the thread attends.
    pub watcher: AtomicU64,
    /// The groups of pages that its pauses cover.
    pub paused: AtomicU64,
    /// Those among them that stay unprotected until the pause ends.
    pub kept: AtomicU64,
    /// The groups that it needs unprotected now: the kept ones, and those for one step.
    pub opens: AtomicU64,
    /// Where to go on after a stand-in for a string instruction.
    pub resume: AtomicU64,
    /// The epoch in which a fault was tried again.
    pub retried: AtomicU64,
    /// Where its control block and its alternate stack start and end. The kernel writes to both.
    reserved: [[AtomicU64; 2]; 2],
    debt: AtomicU64,
    spent: AtomicU64,
    /// Recent pages, each plus its number of traps shifted left by 48.
    pages: [AtomicU64; 32],
}

#[repr(align(4096))]
struct Table {
    used: AtomicUsize,
    slots: [Slot; 512],
}

// SAFETY: it holds only atomic numbers.
static TABLE: Table = unsafe { std::mem::zeroed() };

pub(super) fn slots() -> impl Iterator<Item = &'static Slot> + Clone {
    TABLE.slots[..TABLE.used.load(Relaxed)].iter()
}

pub(super) fn is_any_armed() -> bool {
    slots().any(|slot| slot.is_armed.load(Relaxed))
}

pub(super) fn find(id: u64) -> Option<&'static Slot> {
    slots().find(|slot| slot.id.load(Relaxed) == id)
}

/// The slot of the thread `id`, which may be new. The state is proof of the lock.
pub(super) fn slot(_: &mut State, id: u64) -> Option<&'static Slot> {
    let grow = || {
        let slot = TABLE.slots.get(TABLE.used.load(Relaxed))?;
        TABLE.used.fetch_add(1, Relaxed);
        Some(slot)
    };
    let is_idle = |slot: &&Slot| {
        !slot.is_held.load(Relaxed) && slot.opens.load(Relaxed) | slot.resume.load(Relaxed) == 0
    };
    find(id).or_else(|| {
        let slot = find(0).or_else(grow).or_else(|| slots().find(is_idle))?;
        slot.id.store(id, Relaxed);
        slot.start_afresh(0);
        Some(slot)
    })
}

impl Slot {
    /// Gives a whole budget, for a new watcher.
    pub fn start_afresh(&self, watcher: u64) {
        self.watcher.store(watcher, Relaxed);
        self.debt.store(0, Relaxed);
        self.has_gap.store(false, Relaxed);
        self.renew();
    }

    /// Starts a new burst.
    pub fn renew(&self) {
        let debt = self.debt.load(Relaxed).saturating_sub(WAGE);
        self.debt.store(debt, Relaxed);
        self.spent.store(0, Relaxed);
        self.pages.iter().for_each(|page| page.store(0, Relaxed));
    }

    /// Counts a trap at `address`, and says whether its page is still worth watching.
    pub fn charge(&self, address: u64) -> bool {
        let debt = (self.debt.load(Relaxed) + 1).min(CREDIT);
        self.debt.store(debt, Relaxed);
        let spent = self.spent.fetch_add(1, Relaxed);
        let page = address / PAGE;
        let cell = &self.pages[page as usize % self.pages.len()];
        let known = Some(cell.load(Relaxed)).filter(|old| old << 16 >> 16 == page);
        let traps = known.map_or(0, |old| old >> 48) + 1;
        cell.store(page | traps.min(PER_PAGE) << 48, Relaxed);
        match spent {
            ..BURST if debt < CREDIT => traps < PER_PAGE,
            _ => traps < FEW && !self.is_overdrawn(),
        }
    }

    /// Whether even a few traps on each page have become too many.
    pub fn is_overdrawn(&self) -> bool {
        let limit = match self.debt.load(Relaxed) {
            CREDIT => WAGE,
            _ => 2 * BURST,
        };
        self.spent.load(Relaxed) > limit
    }

    /// Has `groups` unprotected for the rest of the pause, from the next refresh on.
    pub fn keep(&self, groups: u64) {
        self.kept.fetch_or(groups, Relaxed);
        self.opens.fetch_or(groups, Relaxed);
    }

    pub fn disarm(&self) {
        self.is_armed.store(false, Relaxed);
        self.intercepts.store(0, Relaxed);
    }

    /// Memory whose pages must stay unprotected.
    pub fn reserved(&self) -> impl Iterator<Item = Range<u64>> {
        let range = |[start, end]: &[AtomicU64; 2]| start.load(Relaxed)..end.load(Relaxed);
        self.reserved.iter().map(range).filter(|it| !it.is_empty())
    }

    /// Readies the calling thread to be armed, and says whether that is possible. `stack` is the
    /// alternate stack that was made for it, or 0.
    pub fn prepare(&self, stack: &mut u64) -> bool {
        let mut current = alternate_stack(None);
        if current.ss_flags & libc::SS_DISABLE != 0 {
            if *stack == 0 {
                *stack = map_stack();
            }
            current = libc::stack_t {
                ss_sp: (*stack + PAGE) as *mut _,
                ss_flags: 0,
                ss_size: (ALTERNATE_STACK - PAGE) as usize,
            };
            if *stack == 0 {
                return false;
            }
            alternate_stack(Some(&current));
        }
        // SAFETY: it has no precondition.
        let control = unsafe { libc::pthread_self() } as u64;
        let blocks = [
            (control, PAGE),
            (current.ss_sp as u64, current.ss_size as u64),
        ];
        for ([start, end], (at, len)) in self.reserved.iter().zip(blocks) {
            start.store(at, Relaxed);
            end.store(at + len, Relaxed);
        }
        let (gate, selector) = (sys::gate_address(), sys::address(&self.intercepts));
        let args = [
            PR_SET_SYSCALL_USER_DISPATCH,
            1,
            gate,
            sys::GATE_LEN,
            selector,
        ];
        // SAFETY: the selector is static, and is 0 until the handler is installed.
        unsafe { sys::call(libc::SYS_prctl, args) == 0 }
    }

    /// Gives back the slot of the calling thread, which is ending, and its `stack`.
    pub fn release(&self, stack: u64) {
        self.disarm();
        // SAFETY: turning the interception off has no precondition.
        unsafe { sys::call(libc::SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH]) };
        let mut current = alternate_stack(None);
        if stack != 0 && current.ss_flags & libc::SS_ONSTACK == 0 {
            if current.ss_sp as u64 == stack + PAGE {
                current.ss_flags = libc::SS_DISABLE;
                alternate_stack(Some(&current));
            }
            // SAFETY: the stack is ours, and no longer in use.
            unsafe { sys::call(libc::SYS_munmap, [stack, ALTERNATE_STACK]) };
        }
        let ends = self.reserved.iter().flatten();
        ends.for_each(|end| end.store(0, Relaxed));
        self.is_held.store(false, Relaxed);
        self.id.store(0, Relaxed);
    }
}

fn alternate_stack(new: Option<&libc::stack_t>) -> libc::stack_t {
    // SAFETY: zeros are a `stack_t`, and a new stack stays mapped while it is installed.
    unsafe {
        let mut old: libc::stack_t = std::mem::zeroed();
        let new = new.map_or(0, |new| sys::address(new));
        sys::call(libc::SYS_sigaltstack, [new, sys::address(&raw mut old)]);
        old
    }
}

/// A stack with a guard page, or 0.
fn map_stack() -> u64 {
    let rights = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new.
    unsafe {
        let len = ALTERNATE_STACK as usize;
        let stack = libc::mmap(std::ptr::null_mut(), len, rights, flags, -1, 0);
        if stack == libc::MAP_FAILED {
            return 0;
        }
        libc::mprotect(stack, PAGE as usize, libc::PROT_NONE);
        stack as u64
    }
}
