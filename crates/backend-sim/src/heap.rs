//! The memory behind `malloc` in kernels.
//!
//! The allocator itself is in the kernel's device library. It keeps its records in a zeroed root
//! block, and asks through hostcall for slabs and for large blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwave_core::command::MultiGrid;

use crate::simulator::Shared;
use ironwave_amdgpu_memory::{AddressSpace, Key, Label};

const ROOT_SIZE: u64 = 128 << 10;

/// A context's heap. It outlasts kernels and programs, so one can free what another allocated.
#[derive(Default)]
pub(crate) struct Heap {
    root: Option<(u64, Key)>,
    /// Each block's mapping and size, by its address.
    blocks: BTreeMap<u64, (Key, u64)>,
    used: u64,
    /// The barrier of each launch on several devices, and how many of its grids have not ended.
    barriers: BTreeMap<u64, (u64, u8)>,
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

    /// The address of the counter at which the grids of one launch meet.
    pub fn join(
        &mut self,
        space: &mut AddressSpace,
        context: u64,
        grids: MultiGrid,
    ) -> Option<u64> {
        if let Some((address, _)) = self.barriers.get(&grids.launch) {
            return Some(*address);
        }
        let address = self.allocate(space, context, 4, u64::MAX)?;
        self.barriers.insert(grids.launch, (address, grids.count));
        Some(address)
    }

    pub fn leave(&mut self, space: &mut AddressSpace, grids: MultiGrid) {
        match self.barriers.remove(&grids.launch) {
            Some((address, 1)) => _ = self.free(space, address),
            Some((address, left)) => _ = self.barriers.insert(grids.launch, (address, left - 1)),
            None => {}
        }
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
