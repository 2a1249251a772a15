//! Protection keys, which let each thread have rights of its own to a page.
//!
//! A thread inherits its rights, and has none to a key that is younger than itself. So the keys are
//! taken only while the process has one thread. It has just fifteen, so that is at the first watcher,
//! or at load if a watcher is sure to come.

use std::arch::x86_64::__cpuid_count;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::plan::Span;
use super::process;
use super::sys;
use crate::setting::{Setting, setting};

const NO_ACCESS: u32 = 1;
const NO_WRITE: u32 = 2;
/// The number of the rights register among the processor's saved state.
const COMPONENT: u32 = 9;
const XSAVE_HEADER: usize = 512;

/// It has its page to itself, so that the handler can always read it.
#[repr(C, align(4096))]
pub(super) struct Keys {
    /// The bits of all four keys in the rights register, or 0. The assembly reads this.
    mask: AtomicU32,
    /// For stores and for all accesses, on exclusive and then on shared pages.
    keys: [AtomicU32; 4],
    saved_at: AtomicU32,
}

pub(super) static KEYS: Keys = Keys {
    mask: AtomicU32::new(0),
    keys: [const { AtomicU32::new(0) }; 4],
    saved_at: AtomicU32::new(0),
};

/// Which pages trap on a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Traps {
    Nothing,
    Exclusive,
    All,
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    let is_test = cfg!(feature = "early-keys") && process::is_in_program();
    if is_test || process::is_checked() || setting() == Ok(Some(Setting::Keys)) {
        take();
    }
}

/// Takes the keys, if they are allowed and it is not too late.
pub(super) fn take() {
    let is_allowed = !matches!(setting(), Ok(Some(Setting::Pages | Setting::Off)));
    if are_used() || !is_allowed || process::threads() != Some(1) {
        return;
    }
    // SAFETY: a new key guards nothing.
    let keys = [(); 4].map(|()| unsafe { sys::call(libc::SYS_pkey_alloc, []) });
    if keys.iter().any(|key| *key <= 0) {
        for key in keys.into_iter().filter(|key| *key > 0) {
            // SAFETY: the key is ours, and unused.
            unsafe { sys::call(libc::SYS_pkey_free, [key as u64]) };
        }
        return;
    }
    for (cell, key) in KEYS.keys.iter().zip(keys) {
        cell.store(key as u32, Relaxed);
        KEYS.mask.fetch_or(3 << (2 * key), Relaxed);
    }
    let saved_at = __cpuid_count(0xd, COMPONENT).ebx;
    KEYS.saved_at.store(saved_at, Relaxed);
    set(Traps::Exclusive);
}

pub(super) fn are_used() -> bool {
    KEYS.mask.load(Relaxed) != 0
}

pub(super) fn is_ours(key: u32) -> bool {
    key < 16 && KEYS.mask.load(Relaxed) >> (2 * key) & 1 != 0
}

pub(super) fn of(span: &Span) -> u64 {
    let index = 2 * usize::from(span.shared) + usize::from(span.loads);
    KEYS.keys[index].load(Relaxed).into()
}

fn rights(traps: Traps) -> u32 {
    let denied = KEYS.keys.iter().take(2 * traps as usize);
    let bits = denied.zip([NO_WRITE, NO_ACCESS, NO_WRITE, NO_ACCESS]);
    bits.map(|(key, bit)| bit << (2 * key.load(Relaxed))).sum()
}

/// Sets the rights of the calling thread.
pub(super) fn set(traps: Traps) {
    if are_used() {
        // SAFETY: the system gave out keys.
        unsafe { sys::set_rights(KEYS.mask.load(Relaxed), rights(traps)) };
    }
}

/// Sets the rights that the code which a signal interrupted goes on with.
pub(super) fn set_in(context: &mut libc::mcontext_t, traps: Traps) {
    if !are_used() {
        return;
    }
    let area = context.fpregs.cast::<u8>();
    // SAFETY: with protection keys, the frame holds an XSAVE area that has room for their register.
    unsafe {
        let present = area.add(XSAVE_HEADER).cast::<u64>();
        let saved = area.add(KEYS.saved_at.load(Relaxed) as usize).cast::<u32>();
        let old = match *present >> COMPONENT & 1 {
            0 => 0,
            _ => *saved,
        };
        *saved = old & !KEYS.mask.load(Relaxed) | rights(traps);
        *present |= 1 << COMPONENT;
    }
}
