//! Which bytes of an allocation are fine-grained: coherent with the host while a kernel runs.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// None of them, or all but some ranges.
#[derive(Default)]
pub struct FineGrained {
    is_set: AtomicBool,
    /// In ascending order.
    exceptions: Mutex<Vec<Range<usize>>>,
}

impl FineGrained {
    /// Makes it all but the exceptions.
    pub fn set(&self) {
        self.is_set.store(true, Relaxed);
    }

    /// Replaces the exceptions, which are in ascending order.
    pub fn except(&self, bytes: Vec<Range<usize>>) {
        *(self.exceptions.lock()).unwrap_or_else(PoisonError::into_inner) = bytes;
    }

    /// Whether the byte at `offset` is fine-grained.
    #[inline]
    pub fn has(&self, offset: usize) -> bool {
        self.is_set.load(Relaxed) && {
            let all = (self.exceptions.lock()).unwrap_or_else(PoisonError::into_inner);
            let next = all.get(all.partition_point(|it| it.end <= offset));
            !next.is_some_and(|it| it.contains(&offset))
        }
    }
}
