//! Undefined values that kernels store in host-visible memory.
//!
//! Once the host knows that such a kernel has ended, it can read them, and it can overwrite them
//! unseen. So then the computed ones are reported, and all count as defined.

use std::ops::Range;
use std::sync::{Arc, Weak};

use ironwave_core::backend::observer::Call;
use ironwave_report::Side;

use super::contents::Contents;
use super::origin::{Instruction, is_unread};
use super::report::{self, Use};
use super::shadow::{Extent, Level, Shadow};
use crate::Checker;
use ironwave_amdgpu_memory::{Label, Pages};

/// With this many waiting, the stores to one allocation share a record, whatever their command.
const SEPARATE: usize = 64;

/// The stores of one command to one allocation.
pub(super) struct Exposure {
    pages: Weak<Pages>,
    label: Label,
    range: Range<usize>,
    /// The first that was computed, or else the first, and its lane.
    store: (Instruction, u32),
    is_computed: bool,
}

impl Checker {
    /// Notes that the running kernel has stored undefined bits in the host-visible `range`.
    pub(crate) fn expose(
        &mut self,
        (pages, label): (&Arc<Pages>, Label),
        range: Range<usize>,
        is_computed: bool,
        store: impl FnOnce() -> (Instruction, u32),
    ) {
        let (exposures, command) = (&mut self.defined.exposures, self.running.id());
        let is_full = exposures.len() >= SEPARATE;
        let own = exposures.iter_mut().rev().find(|exposure| {
            exposure.pages.as_ptr() == Arc::as_ptr(pages)
                && (is_full || exposure.store.0.command.id() == command)
        });
        let Some(own) = own else {
            return exposures.push(Exposure {
                pages: Arc::downgrade(pages),
                label,
                range,
                store: store(),
                is_computed,
            });
        };
        own.range = own.range.start.min(range.start)..own.range.end.max(range.end);
        if is_computed && !own.is_computed {
            (own.store, own.is_computed) = (store(), true);
        }
    }

    /// Hands over what the kernels that the host knows to have ended have stored.
    pub(super) fn settle_exposures(&mut self) {
        let history = &self.order.history;
        let is_known = |exposure: &mut Exposure| history.is_known(exposure.store.0.command.id());
        let due = Vec::from_iter(self.defined.exposures.extract_if(.., is_known));
        for exposure in due {
            let Some(pages) = exposure.pages.upgrade() else {
                continue;
            };
            let range = exposure.range;
            let found = pages.with_state(|state| {
                let found = report::computed(&state.shadow, range.clone());
                define_stored(&mut state.shadow, range);
                found
            });
            let (call, (store, lane)) = (Call::current(), &exposure.store);
            let used = match call.is_some_and(super::is_map) {
                true => Use::Map,
                false => Use::Exposure,
            };
            for computed in found {
                self.report_undefined(computed.origin, used, computed.count, || {
                    let action =
                        format!("stores it in {}, which the host can read", exposure.label);
                    let mut host = Side::new("waits for that kernel");
                    host.call = call.map(String::from);
                    vec![store.side(&action, *lane), host]
                });
            }
        }
    }
}

/// Defines what kernels have stored, and leaves what nobody has written.
fn define_stored(shadow: &mut Shadow, range: Range<usize>) {
    let mut stored = Vec::new();
    shadow.visit(range, 0, &mut |bytes, run| match run {
        Extent::Stored(taint) if !is_unread(taint.origin) => stored.push(bytes),
        _ => {}
    });
    stored.into_iter().for_each(|bytes| shadow.define(bytes));
}
