//! The memory that the runtime lends a kernel through its hidden arguments, while it runs.

use ironwave_amdgpu::{ArgKind, Hidden};
use ironwave_core::{Error, Result};
use smallvec::SmallVec;

use super::Dispatch;
use super::hostcall::Hostcall;
use crate::Config;
use crate::machine::World;
use ironwave_amdgpu_memory::{AddressSpace, Key, Label, MemoryToken, Site};
use ironwave_observe::launch::KERNARG;

#[derive(Default)]
pub(super) struct Services {
    pub hostcall: Option<Box<Hostcall>>,
    mappings: SmallVec<[Key; 2]>,
    /// It holds the barrier of a launch on several devices.
    joined: bool,
}

impl Services {
    /// Makes what the kernel's hidden arguments ask for. At most `waves` will be resident.
    pub fn start(
        &mut self,
        dispatch: &mut Dispatch,
        waves: usize,
        (token, world): (&mut MemoryToken, &mut World),
        config: &Config,
    ) -> Result<()> {
        let entry = dispatch.entry.clone();
        for arg in &entry.kernel().args {
            let address = match arg.kind {
                ArgKind::Hidden(Hidden::HostcallBuffer) => {
                    let size = Hostcall::size(waves);
                    let (address, site) = self.lend(&mut world.space, entry.context, size)?;
                    let hostcall = Hostcall::new(token, site, address, waves, config.memory());
                    self.hostcall = Some(Box::new(hostcall));
                    address
                }
                ArgKind::Hidden(Hidden::HeapV1) => {
                    let heap = world.heaps.entry(entry.context).or_default();
                    let root = heap.root(&mut world.space, entry.context);
                    root.ok_or(Error::OutOfMemory { requested: 1 })?
                }
                // Whoever writes a packet knows its other grids, and brings the record.
                ArgKind::Hidden(Hidden::MultigridSyncArg) if dispatch.packet.is_some() => continue,
                ArgKind::Hidden(Hidden::MultigridSyncArg) if dispatch.cooperative => {
                    let (address, site) = self.lend(&mut world.space, entry.context, 64)?;
                    let barrier = match dispatch.multi_grid {
                        Some(grids) => {
                            let heap = world.heaps.entry(entry.context).or_default();
                            let shared = heap.join(&mut world.space, entry.context, grids);
                            self.joined = shared.is_some();
                            shared.ok_or(Error::OutOfMemory { requested: 4 })?
                        }
                        None => address + 56,
                    };
                    let record = grid_record(dispatch, barrier);
                    token
                        .bytes(&site, 0, 64)
                        .copy_from_slice(record.as_flattened());
                    address
                }
                _ => continue,
            };
            let size = (arg.size as usize).min(8);
            dispatch.put(KERNARG + arg.offset as usize, size, address);
        }
        Ok(())
    }

    fn lend(&mut self, space: &mut AddressSpace, context: u64, size: u64) -> Result<(u64, Site)> {
        let requested = size as usize;
        let lent = space.provide(context, size, Label::Runtime);
        let (key, address, site) = lent.ok_or(Error::OutOfMemory { requested })?;
        self.mappings.push(key);
        Ok((address, site))
    }

    pub fn end(&mut self, dispatch: &Dispatch, world: &mut World) {
        let space = &mut world.space;
        while let Some(key) = self.mappings.pop() {
            space.unmap(key);
        }
        if let Some(grids) = dispatch
            .multi_grid
            .filter(|_| std::mem::take(&mut self.joined))
            && let Some(heap) = world.heaps.get_mut(&dispatch.entry.context)
        {
            heap.leave(space, grids);
        }
    }
}

/// What the device library's cooperative groups read about a launch.
fn grid_record(dispatch: &Dispatch, all_grids_barrier: u64) -> [[u8; 8]; 8] {
    let product = |sizes: [usize; 3]| sizes.iter().fold(1, |n: u64, m| n.wrapping_mul(*m as u64));
    let place = dispatch.multi_grid.map(|grids| [grids.index, grids.count]);
    let [index, count] = place.unwrap_or([0, 1]).map(u64::from);
    let items = product(dispatch.grid.size);
    // The two barriers are counters that start at zero: this grid's is the fifth word.
    [
        all_grids_barrier,
        index | count << 32,
        items.wrapping_mul(index),
        items.wrapping_mul(count),
        0,
        product(dispatch.grid.groups()),
        0,
        0,
    ]
    .map(u64::to_le_bytes)
}
