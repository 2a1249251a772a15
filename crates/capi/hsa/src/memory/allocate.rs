//! Allocating memory, locking the host's own, and asking what a pointer is.

use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use ironwave::backend::observer::RuntimeEvent;
use ironwave::{Buffer, MemoryKind};
use ironwave_capi_common::is_mapped;

use super::pool::{Kind, Pool};
use super::{Block, Origin, Shadow};
use crate::agent::Agent;
use crate::pointers::{In, Out};
use crate::process::Hsa;
use crate::status::{Result, Status, ensure, require};

/// `hsa_amd_pointer_info_t`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: u64,
    flags: u32,
    is_registered: u32,
}

impl Pool {
    pub(super) fn allocate(self, hsa: &Hsa, size: usize) -> Result<Buffer<u8>> {
        require(size > 0)?;
        ensure(
            self.kind != Kind::Group && size <= self.size(hsa),
            Status::INVALID_ALLOCATION,
        )?;
        let buffer = match self.owner {
            Agent::Cpu => hsa.context.buffer_in(MemoryKind::Pinned, 0, size),
            Agent::Gpu(position) => hsa.context.buffer_in(MemoryKind::Device, position, size),
        }?;
        if self.kind != Kind::Coarse {
            buffer.set_fine_grained();
        }
        Ok(buffer)
    }
}

fn allocate(hsa: &Hsa, pool: Pool, size: usize) -> Result<u64> {
    let buffer = pool.allocate(hsa, size)?;
    let address = buffer.device_address().ok_or(Status::ERROR)?;
    if pool.owner != Agent::Cpu {
        buffer.note_confined(0);
    }
    let track = || hsa.context.runtime().track("allocation", size);
    let has_shadow = hsa.has_shadows && pool.owner != Agent::Cpu;
    let block = Block {
        _shadow: has_shadow.then(|| Shadow::new(address, size)).transpose()?,
        _tracked: hsa.tracks_leaks.then(track).flatten(),
        ..Block::new(buffer, Origin::Allocated, pool)
    };
    hsa.memory()
        .blocks
        .insert(address, size as u64, block)
        .or(Err(Status::ERROR))?;
    Ok(address)
}

fn lock(hsa: &Hsa, start: *mut u8, size: usize, pool: Pool) -> Result<u64> {
    let address = start.addr() as u64;
    let start = NonNull::new(start).filter(|_| size > 0 && is_mapped(start.addr(), size));
    // SAFETY: the caller keeps the bytes until it unlocks them.
    let buffer = unsafe {
        hsa.context
            .register_raw(start.ok_or(Status::INVALID_ARGUMENT)?, size)
    }?;
    if pool.kind != Kind::Coarse {
        buffer.set_fine_grained();
    }
    // Kernels reach it by its address, and taking that tells core so.
    buffer.device_address();
    let mut memory = hsa.memory();
    memory.longest_lock = memory.longest_lock.max(size as u64);
    memory
        .locks
        .entry(address)
        .or_default()
        .push(Block::new(buffer, Origin::Locked, pool));
    Ok(address)
}

fn describe(hsa: &Hsa, address: u64) -> (PointerInfo, Vec<u64>) {
    let mut memory = hsa.memory();
    let reservation = memory.reserved.range_at(address);
    let Some((block, offset)) = memory.block(address) else {
        let reserved = reservation.map(|range| PointerInfo {
            kind: 5,
            agent_base: range.start,
            bytes: range.end - range.start,
            ..PointerInfo::default()
        });
        return (reserved.unwrap_or_default(), Vec::new());
    };
    let (base, owner) = (address - offset, block.pool.owner);
    let info = PointerInfo {
        size: 0,
        kind: match block.origin {
            Origin::Allocated | Origin::Variable => 1,
            Origin::Locked => 2,
            Origin::Mapped => 6,
        },
        agent_base: base,
        host_base: if owner == Agent::Cpu { base } else { 0 },
        bytes: block.buffer.len() as u64,
        user_data: block.user_data,
        owner: owner.handle(),
        flags: block.pool.flags(),
        is_registered: 1,
    };
    let may_use =
        |it: &Agent| *it == owner || owner == Agent::Cpu || block.guests & hsa.bit(*it) != 0;
    (
        info,
        hsa.agents().filter(may_use).map(Agent::handle).collect(),
    )
}

entry_points! {
    fn hsa_amd_memory_pool_allocate(hsa, pool: u64, size: usize, _flags: u32, pointer: Out<u64>) {
        pointer.make(|| allocate(hsa, Pool::find(hsa, pool)?, size))
    }

    fn hsa_memory_allocate(hsa, region: u64, size: usize, pointer: Out<u64>) {
        pointer.make(|| allocate(hsa, Pool::find(hsa, region).or(Err(Status::INVALID_REGION))?, size))
    }

    fn hsa_amd_memory_pool_free | hsa_memory_free(hsa, address: u64) {
        let mut memory = hsa.memory();
        let is_own = matches!(memory.blocks.find(address), Some((it, 0)) if it.origin == Origin::Allocated);
        let block = is_own.then(|| memory.blocks.remove(address)).flatten();
        drop(memory);
        match block {
            Some(block) => block.buffer.note_freed(None),
            None if address == 0 => {}
            None => {
                hsa.context.runtime().emit(|| RuntimeEvent::UnknownPointer(address));
                return Err(Status::INVALID_ALLOCATION);
            }
        }
        Ok(())
    }

    fn hsa_amd_agents_allow_access(hsa, count: u32, agents: In<u64>, flags: In<u32>, address: u64) {
        require(count > 0 && flags.is_null())?;
        let agents = hsa.agent_list(count, agents)?;
        let mut memory = hsa.memory();
        let (block, _) = memory.block(address).ok_or(Status::INVALID_ARGUMENT)?;
        if block.pool.owner != Agent::Cpu {
            require(!agents.contains(&Agent::Cpu))?;
            block.guests |= agents.iter().fold(0, |all, it| all | hsa.bit(*it));
            block.buffer.note_confined(block.guests);
        }
        Ok(())
    }

    fn hsa_amd_memory_lock(hsa, start: *mut u8, size: usize, agents: In<u64>, count: u32, pointer: Out<u64>) {
        hsa.agent_list(count, agents)?;
        pointer.make(|| lock(hsa, start, size, Pool::HOST))
    }

    fn hsa_amd_memory_lock_to_pool(
        hsa, start: *mut u8, size: usize, agents: In<u64>, count: u32, pool: u64, _flags: u32, pointer: Out<u64>,
    ) {
        hsa.agent_list(count, agents)?;
        let pool = Pool::find(hsa, pool)?;
        ensure(pool.owner == Agent::Cpu, Status::INVALID_MEMORY_POOL)?;
        pointer.make(|| lock(hsa, start, size, pool))
    }

    fn hsa_amd_memory_unlock(hsa, address: u64) {
        let mut memory = hsa.memory();
        let locks = memory.locks.get_mut(&address).ok_or(Status::INVALID_ARGUMENT)?;
        // Which of several is meant cannot be told, so the longest stays to the last.
        locks.sort_by_key(|it| std::cmp::Reverse(it.buffer.len()));
        let unlocked = locks.pop();
        if locks.is_empty() {
            memory.locks.remove(&address);
        }
        drop((memory, unlocked));
        Ok(())
    }

    // These two are hints.
    fn hsa_memory_register | hsa_memory_deregister(_, address: u64, size: usize) {
        require(size > 0 || address == 0)
    }

    fn hsa_memory_assign_agent(hsa, address: u64, agent: u64, access: u32) {
        hsa.agent(agent).and(require(address != 0 && (1..=3).contains(&access)))
    }

    fn hsa_amd_pointer_info(
        hsa, address: u64, place: Out<u32>, allocator: Option<extern "C" fn(usize) -> Out<u64>>,
        count: Out<u32>, list: Out<Out<u64>>,
    ) {
        let size = place.get()?.min(size_of::<PointerInfo>() as u32);
        require(address != 0 && size > 0)?;
        let (info, agents) = describe(hsa, address);
        place.cast().set_all(&bytemuck::bytes_of(&PointerInfo { size, ..info })[..size as usize])?;
        if let Some(allocator) = allocator.filter(|_| !count.is_null() && !list.is_null()) {
            let room = allocator(size_of_val(&agents[..]).max(1));
            room.set_all(&agents).or(Err(Status::OUT_OF_RESOURCES))?;
            count.set(agents.len() as u32)?;
            list.set(room)?;
        }
        Ok(())
    }

    fn hsa_amd_pointer_info_set_userdata(hsa, address: u64, user_data: u64) {
        hsa.memory().block(address).ok_or(Status::INVALID_ARGUMENT)?.0.user_data = user_data;
        Ok(())
    }
}
