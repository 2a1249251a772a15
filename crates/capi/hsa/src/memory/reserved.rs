//! Virtual memory management: addresses that are reserved first, and given memory later.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ironwave::Buffer;
use ironwave_core::surface::{AddressMap, Mapping, Reservation};

use super::pool::{GRANULE, Pool};
use super::{Block, Origin};
use crate::pointers::{In, Out};
use crate::process::Hsa;
use crate::status::{Result, Status, ensure, require};

#[derive(Default)]
pub(super) struct Reserved {
    /// By their starts. They go before the reservations that they lie in.
    mappings: BTreeMap<u64, Mapped>,
    ranges: AddressMap<Reservation>,
    /// Each with the times that the program holds it.
    handles: BTreeMap<u64, (Arc<Physical>, usize)>,
}

/// Memory with no address. Its handle is the address of this record.
struct Physical {
    buffer: Buffer<u8>,
    pool: Pool,
    kind: u32,
}

struct Mapped {
    mapping: Mapping,
    physical: Arc<Physical>,
    /// The GPUs that may read it, and those that may write it.
    access: [u64; 2],
}

/// `hsa_amd_memory_access_desc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Access {
    permissions: u32,
    agent: u64,
}

impl Reserved {
    pub fn range_at(&self, address: u64) -> Option<Range<u64>> {
        self.ranges.find(address).map(|(it, _)| it.range())
    }

    fn hold(&mut self, physical: Arc<Physical>) -> u64 {
        let handle = Arc::as_ptr(&physical).addr() as u64;
        self.handles.entry(handle).or_insert((physical, 0)).1 += 1;
        handle
    }

    fn physical(&self, handle: u64) -> Result<Arc<Physical>> {
        Ok(self
            .handles
            .get(&handle)
            .ok_or(Status::INVALID_ALLOCATION)?
            .0
            .clone())
    }

    fn mapped_at(&self, address: u64) -> Result<&Mapped> {
        let below = self.mappings.range(..=address).next_back();
        let found =
            below.filter(|(start, it)| address - **start < it.mapping.buffer().len() as u64);
        Ok(found.ok_or(Status::INVALID_ALLOCATION)?.1)
    }

    /// The starts of the mappings that make up exactly these addresses.
    fn tiles(&self, start: u64, size: usize) -> Result<Vec<u64>> {
        let end = start
            .checked_add(size as u64)
            .ok_or(Status::INVALID_ARGUMENT)?;
        let (mut starts, mut at) = (Vec::new(), start);
        while at < end {
            starts.push(at);
            at += self
                .mappings
                .get(&at)
                .ok_or(Status::INVALID_ALLOCATION)?
                .mapping
                .buffer()
                .len() as u64;
        }
        require(size > 0 && at == end).map(|()| starts)
    }
}

fn is_granular(size: usize) -> bool {
    size > 0 && size.is_multiple_of(GRANULE)
}

fn reserve(hsa: &Hsa, size: usize, hint: u64, align: u64) -> Result<u64> {
    require(is_granular(size))?;
    let reservation = hsa
        .context
        .reserve_addresses(size, align.max(GRANULE as u64), hint)?;
    let start = reservation.range().start;
    hsa.memory()
        .reserved
        .ranges
        .insert(start, size as u64, reservation)
        .or(Err(Status::ERROR))?;
    Ok(start)
}

entry_points! {
    fn hsa_amd_vmem_address_reserve(hsa, address: Out<u64>, size: usize, hint: u64, _flags: u64) {
        address.make(|| reserve(hsa, size, hint, 0))
    }

    fn hsa_amd_vmem_address_reserve_align(hsa, address: Out<u64>, size: usize, hint: u64, align: u64, _flags: u64) {
        address.make(|| reserve(hsa, size, hint, align))
    }

    fn hsa_amd_vmem_address_free(hsa, address: u64, size: usize) {
        let reserved = &mut hsa.memory().reserved;
        let range = reserved.range_at(address).filter(|it| it.start == address);
        let range = range.ok_or(Status::INVALID_ALLOCATION)?;
        require(range.end - address == size as u64)?;
        ensure(reserved.mappings.range(range).next().is_none(), Status::RESOURCE_FREE)?;
        reserved.ranges.remove(address);
        Ok(())
    }

    fn hsa_amd_vmem_handle_create(hsa, pool: u64, size: usize, kind: u32, _flags: u64, handle: Out<u64>) {
        require(is_granular(size))?;
        let pool = Pool::find(hsa, pool)?;
        handle.make(|| {
            let physical = Physical { buffer: pool.allocate(hsa, size)?, pool, kind };
            Ok(hsa.memory().reserved.hold(Arc::new(physical)))
        })
    }

    fn hsa_amd_vmem_retain_alloc_handle(hsa, handle: Out<u64>, address: u64) {
        let reserved = &mut hsa.memory().reserved;
        handle.make(|| Ok(reserved.hold(reserved.mapped_at(address)?.physical.clone())))
    }

    fn hsa_amd_vmem_handle_release(hsa, handle: u64) {
        let handles = &mut hsa.memory().reserved.handles;
        match handles.get_mut(&handle).ok_or(Status::INVALID_ALLOCATION)? {
            (_, 1) => drop(handles.remove(&handle)),
            (_, holds) => *holds -= 1,
        }
        Ok(())
    }

    fn hsa_amd_vmem_get_alloc_properties_from_handle(hsa, handle: u64, pool: Out<u64>, kind: Out<u32>) {
        let physical = hsa.memory().reserved.physical(handle)?;
        pool.set(physical.pool.handle()).and(kind.set(physical.kind))
    }

    fn hsa_amd_vmem_map(hsa, address: u64, size: usize, offset: usize, handle: u64, _flags: u64) {
        let mut memory = hsa.memory();
        let physical = memory.reserved.physical(handle).or(Err(Status::INVALID_ARGUMENT))?;
        require(is_granular(size) && address.is_multiple_of(GRANULE as u64))?;
        require(!memory.blocks.overlaps(address, size as u64))?;
        let (reservation, _) = memory.reserved.ranges.find(address).ok_or(Status::INVALID_ARGUMENT)?;
        let bytes = physical.buffer.slice(offset..offset.saturating_add(size))?;
        let mapping = reservation.map(address, &bytes, physical.pool.owner.gpu().unwrap_or(0))?;
        let block = Block::new(mapping.buffer().clone(), Origin::Mapped, physical.pool);
        memory.blocks.insert(address, size as u64, block).or(Err(Status::ERROR))?;
        memory.reserved.mappings.insert(address, Mapped { mapping, physical, access: [0; 2] });
        Ok(())
    }

    fn hsa_amd_vmem_unmap(hsa, address: u64, size: usize) {
        let mut memory = hsa.memory();
        for start in memory.reserved.tiles(address, size)? {
            memory.blocks.remove(start).inspect(|block| block.buffer.note_freed(None));
            memory.reserved.mappings.remove(&start);
        }
        Ok(())
    }

    fn hsa_amd_vmem_set_access(hsa, address: u64, size: usize, list: In<Access>, count: usize) {
        require(count > 0)?;
        let grant = |it: &Access| require(it.permissions <= 3).and(hsa.gpu(it.agent)).and(hsa.agent(it.agent));
        let list = list.list(count)?;
        let agents = list.iter().map(grant).collect::<Result<Vec<_>>>()?;
        let reserved = &mut hsa.memory().reserved;
        for start in reserved.tiles(address, size)? {
            let mapped = reserved.mappings.get_mut(&start).ok_or(Status::ERROR)?;
            for (agent, Access { permissions, .. }) in agents.iter().zip(list) {
                let bit = hsa.bit(*agent);
                for (mask, wanted) in mapped.access.iter_mut().zip([1, 2]) {
                    *mask = *mask & !bit | if permissions & wanted != 0 { bit } else { 0 };
                }
            }
            mapped.mapping.set_access(mapped.access[0], mapped.access[1]);
        }
        Ok(())
    }

    fn hsa_amd_vmem_get_access(hsa, address: u64, permissions: Out<u32>, agent: u64) {
        let bit = hsa.bit(hsa.agent(agent)?);
        let [reads, writes] = hsa.memory().reserved.mapped_at(address)?.access.map(|it| u32::from(it & bit != 0));
        permissions.set(reads | writes << 1)
    }
}
