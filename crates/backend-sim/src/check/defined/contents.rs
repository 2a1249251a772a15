//! The shadow of global memory. It lives with the pages, and so ends with them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::origin::Memory;
use super::shadow::{Level, Shadow};
use crate::memory::{Pages, Site};

/// What is undefined in some pages. By default nothing is.
#[derive(Default)]
pub(crate) struct Contents {
    /// Whether `state` has anything to say. Most accesses look no further.
    is_open: AtomicBool,
    state: Mutex<Option<Box<State>>>,
}

pub(crate) struct State {
    pub shadow: Shadow,
    pub is_host_visible: bool,
    /// Which memory it is, once a pool has had it back.
    pub(super) pooled: Option<Memory>,
    /// Each time that a pool has handed it out again, the serial of the latest command by then.
    pub(super) renewals: VecDeque<u64>,
}

impl State {
    /// Makes it unwritten if the command with `serial` is the first of a new owner.
    pub(super) fn renew(&mut self, serial: u64, len: usize) {
        let due = self.renewals.partition_point(|latest| *latest < serial);
        if self.renewals.drain(..due).len() != 0 {
            self.shadow = Shadow::new(len, self.pooled.map(Memory::origin));
        }
    }
}

impl Site {
    /// Notes that the runtime has written `len` bytes, from `offset` on, during a kernel.
    pub(crate) fn define(&self, offset: usize, len: usize) {
        let start = self.offset() + offset;
        if self.pages.may_be_undefined() {
            (self.pages).with_state(|state| state.shadow.define(start..start + len));
        }
    }
}

impl Pages {
    /// Whether any byte may be undefined.
    #[inline]
    pub(crate) fn may_be_undefined(&self) -> bool {
        self.contents.is_open.load(Relaxed)
    }

    #[inline]
    pub(super) fn with_state<R>(&self, visit: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.contents.state.lock();
        let state = state.get_or_insert_with(|| {
            Box::new(State {
                shadow: Shadow::new(self.len(), None),
                is_host_visible: false,
                pooled: None,
                renewals: VecDeque::new(),
            })
        });
        let result = visit(state);
        let is_open = !state.shadow.is_defined() || !state.renewals.is_empty();
        self.contents.is_open.store(is_open, Relaxed);
        result
    }
}
