//! Virtual memory management: reserved addresses, allocations without an address, and the mappings
//! that join the two.

use std::sync::Arc;

use ironwave_core::backend::observer::{Call, RuntimeEvent};
use ironwave_core::surface::{AddressMap, Mapping, Reservation};
use ironwave_core::{Buffer, MemoryKind};

use super::{Block, Location, MemAccess, Origin, PAGE};
use crate::error::{invalid, require};
use crate::handle::Table;
use crate::state::State;
use crate::{AllocationHandle, DevicePtr, ErrorCode, Hip, Result};

/// `hipMemGetAllocationGranularity`: every size and address here is a multiple of it.
pub const ALLOCATION_GRANULARITY: usize = PAGE;

/// `hipMemAllocationProp`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationProp {
    /// Where the memory lies.
    pub location: Location,
    /// Whether its type is `hipMemAllocationTypeUncached`.
    pub is_uncached: bool,
    /// The `hipMemAllocationHandleType` that it is meant to be exported as.
    pub handle_types: u32,
}

impl AllocationProp {
    /// Pinned memory that is not to be exported.
    pub fn new(location: Location) -> Self {
        Self {
            location,
            is_uncached: false,
            handle_types: 0,
        }
    }
}

/// An allocation without an address. It lives while it is retained or mapped.
struct Physical {
    buffer: Buffer<u8>,
    prop: AllocationProp,
    device: usize,
    retains: u64,
    mappings: usize,
    /// Its own device and each that has had access to it, as bits of ordinals.
    users: u64,
}

struct Mapped {
    mapping: Mapping,
    handle: AllocationHandle,
    /// For each device.
    access: Vec<MemAccess>,
}

#[derive(Default)]
pub(crate) struct VirtualMemory {
    // Fields are dropped in this order.
    mappings: AddressMap<Mapped>,
    reservations: AddressMap<Reservation>,
    allocations: Table<AllocationHandle, Physical>,
}

impl VirtualMemory {
    /// The bytes of `device` that its allocations take.
    pub fn used(&self, device: usize) -> usize {
        let all = self.allocations.0.values();
        let on_device = all.filter(|it| it.prop.location == Location::Device(device));
        on_device.map(|it| it.buffer.len()).sum()
    }

    fn mapped(&self, ptr: DevicePtr) -> Result<(&Mapped, u64)> {
        let found = self.mappings.find(ptr.0);
        found.ok_or_else(|| invalid("nothing is mapped at the address"))
    }

    /// The start of each mapping in a range, which must be whole mappings with no gap.
    fn starts(&self, ptr: DevicePtr, size: usize) -> Result<Vec<DevicePtr>> {
        require(size > 0, "the range is empty")?;
        let (mut starts, mut done) = (Vec::new(), 0);
        while done < size {
            let start = ptr.byte_add(done);
            let (mapped, offset) = self.mapped(start)?;
            done += mapped.mapping.buffer().len();
            require(
                offset == 0 && done <= size,
                "the range has only a part of a mapping",
            )?;
            starts.push(start);
        }
        Ok(starts)
    }

    fn drop_if_unused(&mut self, handle: AllocationHandle) {
        let is_unused = |it: &Physical| it.retains == 0 && it.mappings == 0;
        if self.allocations.0.get(&handle).is_some_and(is_unused) {
            self.allocations.0.remove(&handle);
        }
    }
}

impl State {
    /// The bytes from `ptr` to the end of its mapping, and whether another mapping begins there.
    pub(super) fn mapping_rest(&self, ptr: DevicePtr) -> Option<(usize, bool)> {
        let mappings = &self.virtual_memory.mappings;
        let (mapped, offset) = mappings.find(ptr.0)?;
        let rest = mapped.mapping.buffer().len() - offset as usize;
        Some((rest, mappings.find(ptr.byte_add(rest).0).is_some()))
    }

    /// Refuses a copy or a fill that needs `access` to a mapping which no device has that access to.
    pub(super) fn check_access(&self, block: &Block, needed: MemAccess) -> Result {
        if block.origin != Origin::Mapped {
            return Ok(());
        }
        let granted = &self.virtual_memory.mapped(block.base)?.0.access;
        let reason = match needed {
            MemAccess::Read => "no device may read the mapping (see hipMemSetAccess)",
            _ => "no device may write the mapping (see hipMemSetAccess)",
        };
        require(granted.iter().any(|&access| access >= needed), reason).inspect_err(|_| {
            let bytes = None;
            (self.context.runtime()).emit(|| RuntimeEvent::RefusedTransfer { bytes, reason });
        })
    }
}

fn check_granularity(number: u64, what: &str) -> Result {
    match number > 0 && number.is_multiple_of(ALLOCATION_GRANULARITY as u64) {
        true => Ok(()),
        false => Err(invalid(format!(
            "the {what} is zero, or no multiple of {ALLOCATION_GRANULARITY}"
        ))),
    }
}

impl Hip {
    /// `hipMemAddressReserve`. An `alignment` of zero is the granularity. The addresses start at
    /// `hint` if they are free there.
    ///
    /// # Errors
    /// `InvalidValue` if `size` is 0 or no multiple of the granularity, or `alignment` no power of
    /// two. `OutOfMemory` if no range is free, and `NotSupported` without virtual memory.
    pub fn mem_address_reserve(
        &self,
        size: usize,
        alignment: usize,
        hint: DevicePtr,
    ) -> Result<DevicePtr> {
        let _call = Call::enter("hipMemAddressReserve");
        check_granularity(size as u64, "size")?;
        let is_valid = alignment == 0 || alignment.is_power_of_two();
        require(is_valid, "the alignment is not a power of two")?;
        let alignment = alignment.max(ALLOCATION_GRANULARITY) as u64;
        let reservation = self.context().reserve_addresses(size, alignment, hint.0)?;
        let (start, mut state) = (reservation.range().start, self.state());
        let entered = (state.virtual_memory.reservations).insert(start, size as u64, reservation);
        ErrorCode::OutOfMemory.unless(entered.is_ok(), "the addresses are reserved already")?;
        state.track("address range", start as usize, 0);
        Ok(DevicePtr(start))
    }

    /// `hipMemAddressFree`: a whole reservation, in which nothing is mapped.
    ///
    /// # Errors
    /// `InvalidValue` if the range is not one whole reservation, or memory is mapped in it.
    pub fn mem_address_free(&self, ptr: DevicePtr, size: usize) -> Result {
        let mut state = self.state();
        let memory = &mut state.virtual_memory;
        let found = memory.reservations.find(ptr.0);
        let is_whole = found.is_some_and(|(it, _)| it.range() == (ptr.0..ptr.byte_add(size).0));
        require(is_whole, "the range is not one whole reservation")?;
        let is_empty = !memory.mappings.overlaps(ptr.0, size as u64);
        require(is_empty, "memory is still mapped in the range")?;
        memory.reservations.remove(ptr.0);
        state.untrack("address range", ptr.0 as usize);
        Ok(())
    }

    /// `hipMemCreate`
    ///
    /// # Errors
    /// `InvalidValue` if `size` is 0 or no multiple of the granularity, `InvalidDevice` for a wrong
    /// location, and `OutOfMemory`.
    pub fn mem_create(&self, size: usize, prop: AllocationProp) -> Result<AllocationHandle> {
        let _call = Call::enter("hipMemCreate");
        check_granularity(size as u64, "size")?;
        let (kind, device) = match prop.location {
            Location::Device(device) => (MemoryKind::Device, device),
            Location::Cpu => (MemoryKind::Pinned, self.get_device()),
        };
        self.info(device)?;
        let physical = Physical {
            buffer: self.new_buffer(kind, device, size)?,
            prop,
            device,
            retains: 1,
            mappings: 0,
            users: 1 << device,
        };
        let state = &mut *self.state();
        let handle = (state.virtual_memory.allocations).add(&mut state.mint, physical);
        state.track("allocation handle", handle.0, size);
        Ok(handle)
    }

    /// `hipMemRelease`. The memory lives on while it is mapped.
    ///
    /// # Errors
    /// `InvalidValue` if the handle is stale, or is released already.
    pub fn mem_release(&self, handle: AllocationHandle) -> Result {
        let mut state = self.state();
        let physical = state.virtual_memory.allocations.get_mut(handle)?;
        require(physical.retains > 0, "the handle is released already")?;
        physical.retains -= 1;
        if physical.retains == 0 {
            state.untrack("allocation handle", handle.0);
            state.virtual_memory.drop_if_unused(handle);
        }
        Ok(())
    }

    /// `hipMemRetainAllocationHandle`: the allocation that is mapped at `ptr`, to be released.
    ///
    /// # Errors
    /// `InvalidValue` if nothing is mapped at `ptr`.
    pub fn mem_retain_allocation_handle(&self, ptr: DevicePtr) -> Result<AllocationHandle> {
        let _call = Call::enter("hipMemRetainAllocationHandle");
        let mut state = self.state();
        let handle = state.virtual_memory.mapped(ptr)?.0.handle;
        let physical = state.virtual_memory.allocations.get_mut(handle)?;
        physical.retains += 1;
        if let (1, size) = (physical.retains, physical.buffer.len()) {
            state.track("allocation handle", handle.0, size);
        }
        Ok(handle)
    }

    /// `hipMemGetAllocationPropertiesFromHandle`
    ///
    /// # Errors
    /// `InvalidValue` if the handle is stale.
    pub fn mem_get_allocation_properties_from_handle(
        &self,
        handle: AllocationHandle,
    ) -> Result<AllocationProp> {
        Ok(self.state().virtual_memory.allocations.get(handle)?.prop)
    }

    /// Where the memory lies that is mapped at `ptr`.
    #[doc(hidden)]
    pub fn mapping_location(&self, ptr: DevicePtr) -> Result<Location> {
        let memory = &self.state().virtual_memory;
        Ok(memory
            .allocations
            .get(memory.mapped(ptr)?.0.handle)?
            .prop
            .location)
    }

    /// `hipMemMap`: the first `size` bytes of an allocation. No device has access to them yet.
    ///
    /// # Errors
    /// `InvalidValue` unless the range is aligned to the granularity, lies in one reservation, is
    /// not yet mapped, and is no larger than the allocation.
    pub fn mem_map(&self, ptr: DevicePtr, size: usize, handle: AllocationHandle) -> Result {
        let _call = Call::enter("hipMemMap");
        check_granularity(ptr.0, "address").and(check_granularity(size as u64, "size"))?;
        let state = &mut *self.state();
        let memory = &mut state.virtual_memory;
        let physical = memory.allocations.get_mut(handle)?;
        require(
            size <= physical.buffer.len(),
            "the allocation is smaller than the range",
        )?;
        let reservation = memory.reservations.find(ptr.0);
        let (reservation, _) = reservation.ok_or_else(|| invalid("the address is not reserved"))?;
        let is_free = !memory.mappings.overlaps(ptr.0, size as u64);
        require(is_free, "memory is mapped in the range already")?;
        let mapping = reservation.map(ptr.0, &physical.buffer.slice(..size)?, physical.device)?;
        let (buffer, device) = (mapping.buffer().clone(), physical.device);
        physical.mappings += 1;
        let access = vec![MemAccess::None; state.devices.len()];
        let mapped = Mapped {
            mapping,
            handle,
            access,
        };
        let _ = memory.mappings.insert(ptr.0, size as u64, mapped);
        state.adopt(buffer, Origin::Mapped, device, 0)?;
        state.track("mapping", ptr.0 as usize, 0);
        Ok(())
    }

    /// Waits for each device that may be using the mappings at `starts`.
    fn wait_for_users(&self, starts: &[DevicePtr]) -> Result {
        let state = self.state();
        let memory = &state.virtual_memory;
        let mut users = 0;
        for &start in starts {
            users |= memory
                .allocations
                .get(memory.mapped(start)?.0.handle)?
                .users;
        }
        drop(state);
        let users = (0..self.get_device_count()).filter(|device| users >> device & 1 == 1);
        users
            .map(|it| self.wait_for_device(it))
            .fold(Ok(()), Result::and)
    }

    /// `hipMemUnmap`: whole mappings. It waits for their devices, and for those with access.
    ///
    /// # Errors
    /// `InvalidValue` unless the range is whole mappings with no gap, and the
    /// [wait errors](Self#wait-errors).
    pub fn mem_unmap(&self, ptr: DevicePtr, size: usize) -> Result {
        let _call = Call::enter("hipMemUnmap");
        let starts = self.state().virtual_memory.starts(ptr, size)?;
        let waited = self.wait_for_users(&starts);
        if (waited.as_ref()).is_err_and(|error| error.code() == ErrorCode::IllegalState) {
            return waited;
        }
        let state = &mut *self.state();
        for start in state.virtual_memory.starts(ptr, size)? {
            let block: Option<Arc<Block>> = state.memory.remove(start.0);
            block.inspect(|block| state.note_freed(block, None));
            state.untrack("mapping", start.0 as usize);
            let memory = &mut state.virtual_memory;
            if let Some(Mapped { handle, .. }) = memory.mappings.remove(start.0) {
                memory.allocations.get_mut(handle)?.mappings -= 1;
                memory.drop_if_unused(handle);
            }
        }
        waited
    }

    /// `hipMemSetAccess`: whole mappings. Taking access away waits as [`Hip::mem_unmap`] does.
    ///
    /// # Errors
    /// `InvalidValue` if there is no such device, and those of [`Hip::mem_unmap`].
    pub fn mem_set_access(
        &self,
        ptr: DevicePtr,
        size: usize,
        device: usize,
        access: MemAccess,
    ) -> Result {
        let _call = Call::enter("hipMemSetAccess");
        require(self.info(device).is_ok(), "there is no such device")?;
        let mut losing = self.state().virtual_memory.starts(ptr, size)?;
        losing.retain(|&start| {
            self.mem_get_access(start, device)
                .is_ok_and(|it| it > access)
        });
        self.wait_for_users(&losing)?;
        let memory = &mut self.state().virtual_memory;
        for start in memory.starts(ptr, size)? {
            let Some(mapped) = memory.mappings.find_mut(start.0) else {
                continue;
            };
            mapped.access[device] = access;
            memory.allocations.get_mut(mapped.handle)?.users |= 1 << device;
            let [readers, writers] = [MemAccess::Read, MemAccess::ReadWrite].map(|needed| {
                let devices = self.context().devices().iter().zip(&mapped.access);
                let granted = devices.filter(|(_, access)| **access >= needed);
                granted.fold(0, |bits, (device, _)| bits | 1 << device.index())
            });
            mapped.mapping.set_access(readers, writers);
        }
        Ok(())
    }

    /// `hipMemGetAccess`
    ///
    /// # Errors
    /// `InvalidValue` if nothing is mapped at `ptr`, or there is no such device.
    pub fn mem_get_access(&self, ptr: DevicePtr, device: usize) -> Result<MemAccess> {
        let state = self.state();
        let access = state.virtual_memory.mapped(ptr)?.0.access.get(device);
        access
            .copied()
            .ok_or_else(|| invalid("there is no such device"))
    }
}
