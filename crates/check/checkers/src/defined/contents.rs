//! The shadow of global memory. It lives with the pages, and so ends with them.

use std::collections::VecDeque;

use super::origin::MemoryId;
use super::shadow::{Level, Shadow};
use ironwave_amdgpu_memory::Pages;

pub(crate) struct State {
    pub shadow: Shadow,
    pub is_host_visible: bool,
    /// Which memory it is, once a pool has had it back.
    pub(super) pooled: Option<MemoryId>,
    /// Each time that a pool has handed it out again, the serial of the latest command by then.
    pub(super) renewals: VecDeque<u64>,
}

impl State {
    /// Makes it unwritten if the command with `serial` is the first of a new owner.
    pub(super) fn renew(&mut self, serial: u64, len: usize) {
        let due = self.renewals.partition_point(|latest| *latest < serial);
        if self.renewals.drain(..due).len() != 0 {
            self.shadow = Shadow::new(len, self.pooled.map(MemoryId::origin));
        }
    }
}

/// What is undefined in some pages. By default nothing is.
pub(super) trait Contents {
    /// Whether any byte may be undefined. Most accesses look no further.
    fn may_be_undefined(&self) -> bool;

    fn with_state<R>(&self, visit: impl FnOnce(&mut State) -> R) -> R;
}

impl Contents for Pages {
    #[inline]
    fn may_be_undefined(&self) -> bool {
        self.shadow.is_marked()
    }

    #[inline]
    fn with_state<R>(&self, visit: impl FnOnce(&mut State) -> R) -> R {
        let defined = || State {
            shadow: Shadow::new(self.len(), None),
            is_host_visible: false,
            pooled: None,
            renewals: VecDeque::new(),
        };
        self.shadow.with(defined, |state| {
            let result = visit(state);
            (self.shadow).mark(!state.shadow.is_defined() || !state.renewals.is_empty());
            result
        })
    }
}
