//! Waiting on a futex whose page stays protected.
//!
//! The thread waits on a copy of the word. Only this process can wake a private futex, and its
//! calls are intercepted, so each wake is passed on to the copy. That may wake a thread too many,
//! which every user of a futex allows for.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use libc::{FUTEX_CMD_MASK, FUTEX_PRIVATE_FLAG, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE};

use super::state::State;
use super::sys;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Waiter {
    word: u64,
    copy: u64,
    /// The value on which it sleeps.
    value: u32,
}

/// Whether a `futex` call sleeps on a word that it reads only at its start.
pub(super) fn is_wait(operation: u64) -> bool {
    [FUTEX_WAIT, FUTEX_WAIT_BITSET].contains(&(operation as c_int & FUTEX_CMD_MASK))
}

impl State {
    /// Whether a wait would open a watched page, and can use a copy.
    pub fn needs_stand_in(&mut self, word: u64, operation: u64) -> bool {
        let is_private = operation as c_int & FUTEX_PRIVATE_FLAG != 0 && word.is_multiple_of(4);
        let sees_all_wakes = !(self.is_open_for_good || self.has_sharer || self.is_exposed);
        let page = self.table.page(word);
        is_private && sees_all_wakes && page.is_some_and(|page| page.watches != [0; 3])
    }

    /// Says whether there was memory.
    pub fn add_waiter(&mut self, word: u64, copy: u64, value: u32) -> bool {
        self.waiters.push(Waiter { word, copy, value })
    }

    /// Forgets those whose copies lie in `room`.
    pub fn forget_waiters(&mut self, room: &Range<u64>) {
        if let Some(index) = self.waiters.iter().position(|it| room.contains(&it.copy)) {
            self.waiters.swap_remove(index);
        }
    }

    /// Wakes the waiters on the words that `picks` picks, and gives how many slept.
    pub fn wake(&mut self, picks: impl Fn(u64) -> bool) -> i64 {
        let mut woken = 0;
        for index in (0..self.waiters.len()).rev() {
            let Waiter { word, copy, value } = self.waiters[index];
            if picks(word) {
                self.waiters.swap_remove(index);
                let operation = (FUTEX_WAKE | FUTEX_PRIVATE_FLAG) as u64;
                // SAFETY: the copy is in a room that is taken for as long as its waiter is listed.
                unsafe {
                    AtomicU32::from_ptr(copy as *mut u32).store(!value, SeqCst);
                    woken += sys::call(libc::SYS_futex, [copy, operation, 1]).max(0);
                }
            }
        }
        woken
    }
}
