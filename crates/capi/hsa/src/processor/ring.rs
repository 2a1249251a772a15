//! What a program sees of a queue: an `amd_queue_t`, and the ring of packets that it writes.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use ironwave_amdgpu_isa::abi;

use super::packet::{INVALID, Words};
use crate::memory::{Slot, Slots};
use crate::process::Hsa;
use crate::status::Result;

/// The words of an `amd_queue_t`.
const DOORBELL: usize = 2;
const WRITE_INDEX: usize = 7;
const APERTURES: usize = 8;
const READ_INDEX: usize = 16;

#[derive(Default)]
#[repr(align(64))]
struct Place([AtomicU64; 8]);

pub(crate) struct Ring {
    pub(super) slot: Slot,
    places: Box<[Place]>,
    /// The index of the next packet to read.
    next: u64,
}

impl Ring {
    pub const COOPERATIVE: u32 = 2;

    pub(super) fn new(hsa: &Hsa, kind: u32, size: u32, number: u64) -> Result<Self> {
        const DISPATCHES_KERNELS: u64 = 1 << 32;
        let places = Box::<[Place]>::from_iter((0..size).map(|_| Place::default()));
        places
            .iter()
            .for_each(|place| place.0[0].store(INVALID.into(), SeqCst));
        let base = places.as_ptr().expose_provenance() as u64;
        let public = [
            u64::from(kind) | DISPATCHES_KERNELS,
            base,
            0,
            size.into(),
            number,
        ];
        let slot = hsa.memory().slots.take(&hsa.context, &public)?;
        slot[APERTURES].store(abi::SHARED_APERTURE >> 32 | abi::PRIVATE_APERTURE, SeqCst);
        Ok(Self {
            slot,
            places,
            next: 0,
        })
    }

    pub(super) fn handle(&self) -> u64 {
        Slots::handle(self.slot)
    }

    pub(super) fn set_doorbell(&self, signal: u64) {
        self.slot[DOORBELL].store(signal, SeqCst);
    }

    pub fn write_index(&self) -> &'static AtomicU64 {
        &self.slot[WRITE_INDEX]
    }

    pub fn read_index(&self) -> &'static AtomicU64 {
        &self.slot[READ_INDEX]
    }

    /// The next packet, if its header has been written. Its place stays taken until it has ended.
    pub(super) fn take(&mut self) -> Option<Words> {
        let Place(place) = &self.places[self.next as usize % self.places.len()];
        if self.next >= self.write_index().load(SeqCst) || place[0].load(SeqCst) as u8 == INVALID {
            return None;
        }
        let words = place.each_ref().map(|word| word.load(SeqCst));
        place[0].store(words[0] & !0xffff | u64::from(INVALID), SeqCst);
        self.next += 1;
        Some(words)
    }
}
