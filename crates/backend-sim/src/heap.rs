//! The memory behind `malloc` in kernels.
//!
//! The allocator itself is in the kernel's device library. It keeps its records in a zeroed root
//! block, and asks through hostcall for slabs and for large blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::memory::{AddressSpace, Key, Label};
use crate::simulator::Shared;

const ROOT_SIZE: u64 = 128 << 10;

/// A context's heap. It outlasts kernels and programs, so one can free what another allocated.
#[derive(Default)]
pub(crate) struct Heap {
    root: Option<(u64, Key)>,
    /// Each block's mapping and size, by its address.
    blocks: BTreeMap<u64, (Key, u64)>,
    used: u64,
}

impl Heap {
    pub fn root(&mut self, space: &mut AddressSpace, context: u64) -> Option<u64> {
        if self.root.is_none() {
            let (key, address, _) = space.provide(context, ROOT_SIZE, Label::Heap)?;
            self.root = Some((address, key));
        }
        self.root.map(|(address, _)| address)
    }

    /// The address of a new block, unless the heap would then exceed `limit` bytes.
    pub fn allocate(
        &mut self,
        space: &mut AddressSpace,
        context: u64,
        size: u64,
        limit: u64,
    ) -> Option<u64> {
        let used = self.used.checked_add(size).filter(|used| *used <= limit)?;
        let (key, address, _) = space.provide(context, size.max(1), Label::Heap)?;
        self.blocks.insert(address, (key, size));
        self.used = used;
        Some(address)
    }

    /// Returns whether there was a block at `address`.
    pub fn free(&mut self, space: &mut AddressSpace, address: u64) -> bool {
        let Some((key, size)) = self.blocks.remove(&address) else {
            return false;
        };
        space.unmap(key);
        self.used -= size;
        true
    }
}

/// Frees a context's heap when it is dropped. That locks the machine.
pub(crate) struct Owner {
    pub shared: Arc<Shared>,
    pub context: u64,
}

impl Drop for Owner {
    fn drop(&mut self) {
        let world = &mut self.shared.machine.lock().world;
        let heap = world.heaps.remove(&self.context).unwrap_or_default();
        let blocks = heap.blocks.into_values().map(|(key, _)| key);
        for key in blocks.chain(heap.root.map(|(_, key)| key)) {
            world.space.unmap(key);
        }
    }
}
