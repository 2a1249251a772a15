//! The values that a store or an atomic is about to write, for a memory that wants to see them.

use std::fmt;

use super::super::registers::Row;
use crate::meaning::atomic::Atomic;
use crate::{Access, AccessKind, AtomicOp};

#[derive(Clone, Copy)]
pub(crate) struct Data<'a> {
    /// A store's dwords, or the low and high dwords of an atomic's two operands.
    pub(super) rows: [&'a Row; 4],
    pub(super) flushes: bool,
}

impl Data<'_> {
    #[inline(always)]
    pub(super) fn atomic(self, access: &Access<'_>, operation: AtomicOp) -> Atomic {
        Atomic::new(operation, access.width, self.flushes)
    }

    /// What `lane` leaves in memory that holds `old`. Bytes past the width are of no account.
    #[inline(always)]
    pub(super) fn value(self, access: &Access<'_>, lane: usize, old: u64) -> u128 {
        let data = (self.rows.iter().rev()).fold(0, |all, row| all << 32 | u128::from(row.0[lane]));
        match access.kind {
            AccessKind::Atomic(operation) => {
                let atomic = self.atomic(access, operation);
                atomic.apply(old, data as u64, (data >> 64) as u64).into()
            }
            _ => data,
        }
    }

    #[inline]
    pub fn written(self, access: &Access<'_>, lane: usize, old: u64) -> Option<u128> {
        let significant = u128::MAX.checked_shr(128u32.checked_sub(8 * access.width)?)?;
        Some(self.value(access, lane, old) & significant)
    }
}

impl fmt::Debug for Data<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Data").finish_non_exhaustive()
    }
}
