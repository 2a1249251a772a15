//! The `uninitialized` check: which bytes of memory are undefined, and where their values go.
//!
//! The ISA crate follows values through registers, and `wave.rs` joins it to this.

mod commands;
mod contents;
mod exposure;
mod origin;
mod padding;
mod poison;
mod report;
mod shadow;
mod wave;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use ironwave_core::MemoryKind;
use ironwave_core::backend::MemoryDesc;
use ironwave_core::backend::observer::RuntimeEvent;

use self::contents::{Contents, State};
use self::exposure::Exposure;
use self::origin::{Loads, MemoryId};
pub(crate) use self::poison::poison;
use self::report::Sites;
use self::shadow::Level;
pub(crate) use self::wave::WaveShadow;
use super::Checker;
use ironwave_amdgpu_memory::{MemoryToken, Pages, Site};

#[derive(Default)]
pub(crate) struct Defined {
    loads: Loads,
    sites: Sites,
    exposures: Vec<Exposure>,
    /// Each allocation's pages and size, by its number.
    allocations: BTreeMap<u64, (Weak<Pages>, u64)>,
    /// Pinned and managed memory, by its address.
    host_visible: BTreeMap<u64, Weak<Pages>>,
    /// The number of `allocations` at which the freed ones are dropped.
    prune_at: usize,
}

impl Defined {
    /// Starts the shadow of a new allocation. Pinned and managed memory has been poisoned.
    pub fn allocate(&mut self, site: &Site, desc: &MemoryDesc) {
        let (pages, start) = (&site.pages, site.offset());
        let is_host_visible = !matches!(desc.kind, MemoryKind::Device | MemoryKind::BusAddressable);
        let unwritten = match is_host_visible {
            _ if pages.is_borrowed() => 0,
            true => desc.size / 4 * 4,
            false => desc.size,
        };
        let origin = MemoryId::allocation(desc.id).origin();
        pages.with_state(|state| {
            state.is_host_visible = is_host_visible;
            let range = start..start + unwritten;
            state
                .shadow
                .unwrite(range, origin.wrapping_sub(start as u64));
        });
        if self.allocations.len() >= self.prune_at {
            self.allocations
                .retain(|_, (pages, _)| pages.strong_count() > 0);
            self.host_visible
                .retain(|_, pages| pages.strong_count() > 0);
            self.prune_at = 2 * self.allocations.len() + 64;
        }
        let weak = Arc::downgrade(pages);
        if is_host_visible && !pages.is_borrowed() {
            let addresses = pages.address()..pages.address() + pages.len() as u64;
            self.host_visible
                .extract_if(addresses, |_, _| true)
                .for_each(drop);
            self.host_visible.insert(pages.address(), weak.clone());
        }
        self.allocations.insert(desc.id, (weak, desc.size as u64));
    }

    fn size_of(&self, memory: MemoryId) -> Option<u64> {
        Some(self.allocations.get(&memory.id()?)?.1)
    }

    fn edit(&self, id: u64, edit: impl FnOnce(&mut State)) {
        let pages = self.allocations.get(&id).and_then(|it| it.0.upgrade());
        pages.inspect(|pages| pages.with_state(edit));
    }
}

impl State {
    /// Whether a read of `range` meets undefined bits. `self` is the state of `pages`.
    #[inline]
    pub fn is_undefined(
        &mut self,
        range: Range<usize>,
        pages: &Arc<Pages>,
        token: &mut MemoryToken,
    ) -> bool {
        if self.is_host_visible && self.shadow.any(range.clone()) {
            let whole = Site::new(pages.clone());
            poison::reconcile(
                &mut self.shadow,
                token.bytes(&whole, 0, pages.len()),
                range.clone(),
            );
        }
        self.shadow.any(range)
    }
}

impl Checker {
    /// Takes an event of the runtime's, after the history has.
    pub(super) fn follow_event(&mut self, event: &RuntimeEvent<'_>) {
        match *event {
            RuntimeEvent::Synchronized(_) | RuntimeEvent::JobBegan(_) => self.settle_exposures(),
            RuntimeEvent::Freed { memory, .. } => self.defined.edit(memory, |state| {
                state.pooled = (!state.is_host_visible).then_some(MemoryId::allocation(memory));
            }),
            RuntimeEvent::Allocated { memory, .. } => self.defined.edit(memory, |state| {
                let serial = self.order.history.serial();
                if state.pooled.is_some() && state.renewals.back() != Some(&serial) {
                    state.renewals.push_back(serial);
                }
            }),
            _ => {}
        }
    }

    /// Visits the state of `pages` as the running command finds it.
    #[inline]
    fn with_shadow<R>(&self, pages: &Pages, visit: impl FnOnce(&mut State) -> R) -> R {
        pages.with_state(|state| {
            if !state.renewals.is_empty()
                && let Some(command) = self.order.history.node(self.running.id())
            {
                state.renew(command.serial, pages.len());
            }
            visit(state)
        })
    }
}

/// Starts the shadow of a block that a kernel has allocated.
pub(crate) fn allocate_heap(pages: &Pages) {
    let origin = MemoryId::HEAP.origin();
    pages.with_state(|state| state.shadow.unwrite(0..pages.len(), origin));
}

/// Whether an API call maps memory. A surface may do that with a copy.
fn is_map(call: &str) -> bool {
    call.contains("Map") || call.ends_with("::map")
}
