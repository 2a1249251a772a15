//! Small records that the host and kernels both read: signals, queues and descriptors of images.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ironwave::{Buffer, Context, MemoryKind};

use crate::status::{Result, Status};

/// An `amd_queue_t` is the largest.
const WORDS: usize = 32;
const SLAB: usize = 1 << 20;

pub(crate) type Slot = &'static [AtomicU64; WORDS];

#[derive(Default)]
pub(crate) struct Slots {
    /// Never freed.
    slabs: Vec<Buffer<u8>>,
    /// The oldest is used first, so that a stale handle stays invalid for long.
    free: VecDeque<Slot>,
    /// What has never been used of the newest slab.
    fresh: &'static [[AtomicU64; WORDS]],
}

impl Slots {
    /// One that starts with `words`, and has zeros after them.
    pub fn take(&mut self, context: &Context, words: &[u64]) -> Result<Slot> {
        if self.fresh.is_empty() && self.free.is_empty() {
            let slab = context.buffer_in::<u8>(MemoryKind::Pinned, 0, SLAB)?;
            let start = slab.host_ptr().ok_or(Status::OUT_OF_RESOURCES)?.cast();
            // SAFETY: pinned memory starts at a page, and this is never freed. All who share its
            // words use them as atomics.
            self.fresh = unsafe { std::slice::from_raw_parts(start.as_ptr(), SLAB / (8 * WORDS)) };
            self.slabs.push(slab);
        }
        let slot = self
            .fresh
            .split_off_first()
            .or_else(|| self.free.pop_front());
        let slot = slot.ok_or(Status::OUT_OF_RESOURCES)?;
        for (index, word) in slot.iter().enumerate() {
            word.store(words.get(index).copied().unwrap_or(0), Relaxed);
        }
        Ok(slot)
    }

    pub fn give_back(&mut self, slot: Slot) {
        self.free.push_back(slot);
    }

    /// The handle of the object in `slot`, which is its address for the host and for kernels.
    pub fn handle(slot: Slot) -> u64 {
        slot.as_ptr().expose_provenance() as u64
    }
}
