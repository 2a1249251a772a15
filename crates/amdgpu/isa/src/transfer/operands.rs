//! The values that a store or an atomic is about to write, for a memory that wants to see them.

use std::fmt;

use super::access::Transfer;
use super::atomic::Atomic;
use crate::registers::{Row, Rows, Slot};
use crate::{Access, AccessKind, AtomicOp};

#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    rows: &'a Rows,
    data: [Slot; 4],
    mode_flushes: bool,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    pub(super) fn of(transfer: &Transfer, rows: &'a Rows) -> Option<Self> {
        (transfer.kind != AccessKind::Load).then_some(Self {
            rows,
            data: transfer.data,
            mode_flushes: transfer.mode_flushes,
        })
    }

    #[inline]
    pub(super) fn rows(self) -> [&'a Row; 4] {
        self.data.map(|slot| self.rows.get(slot))
    }

    pub(super) fn atomic(self, access: &Access<'_>, operation: AtomicOp) -> Atomic {
        Atomic::new(operation, (access.space, access.width), self.mode_flushes)
    }

    #[inline]
    pub fn written(self, access: &Access<'_>, lane: usize, old: u64) -> Option<u128> {
        let dword = |slot: &Slot| u128::from(self.rows.get(*slot).0[lane]);
        let data = (self.data.iter().rev()).fold(0, |all, slot| all << 32 | dword(slot));
        let value = match access.kind {
            AccessKind::Atomic(operation) => {
                let atomic = self.atomic(access, operation);
                atomic.apply(old, data as u64, (data >> 64) as u64).into()
            }
            _ => data,
        };
        Some(value & u128::MAX.checked_shr(128u32.checked_sub(8 * access.width)?)?)
    }
}

impl fmt::Debug for Operands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operands").finish_non_exhaustive()
    }
}
