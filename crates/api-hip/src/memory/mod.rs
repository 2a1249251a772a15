//! Memory: what a pointer points into.

mod allocate;
mod array;
mod batch;
mod copy;
mod fill;
mod managed;
mod mapping;
mod pool;
mod shape;
mod split;
mod texture;
mod transfer;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ironwave_core::backend::HostPtr;
use ironwave_core::backend::observer::RuntimeEvent;
use ironwave_core::{Buffer, MemoryKind, Pooled};

pub use self::allocate::HostMallocFlags;
pub(crate) use self::array::ArrayState;
pub use self::array::{ArrayFlags, ArrayInfo, ChannelFormatDesc, ChannelFormatKind};
pub use self::batch::SrcAccessOrder;
pub use self::fill::MemsetParams;
pub use self::managed::{Location, MemRange, MemoryAdvise};
pub(crate) use self::mapping::VirtualMemory;
pub use self::mapping::{ALLOCATION_GRANULARITY, AllocationProp};
pub(crate) use self::pool::PoolState;
pub use self::pool::{MemAccess, MemPoolAttr, PoolKind};
pub use self::shape::{Extent, Memcpy3DParms, MemcpyKind, PitchedPtr, Pos};
pub(crate) use self::texture::TextureState;
pub use self::texture::{AddressMode, FilterMode, ReadMode, ResourceDesc, TextureDesc};
pub(crate) use self::transfer::Span;
use crate::error::{invalid, require};
use crate::state::{State, lock};
use crate::{DevicePtr, ErrorCode, Hip, MemPool, Result};

/// The unit in which memory is taken from a device, and given advice.
const PAGE: usize = 4096;

/// The alignment of the rows of pitched memory.
pub(crate) const PITCH_ALIGNMENT: usize = 256;

/// `hipMemoryType`, whose numbers depend on the version of ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryType {
    /// Pinned or registered.
    Host,
    /// On a device.
    Device,
    /// Managed.
    Managed,
}

/// `hipPointerAttribute_t`, and what `hipPointerGetAttribute` adds to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PointerAttributes {
    /// The kind of memory.
    pub memory_type: MemoryType,
    /// The device that was current when it was allocated.
    pub device: usize,
    /// The address for kernels.
    pub device_pointer: DevicePtr,
    /// The address for the host, which is null for device memory.
    pub host_pointer: DevicePtr,
    /// The flags that it was allocated with.
    pub allocation_flags: u32,
    /// The start of the allocation.
    pub range_start: DevicePtr,
    /// The size of the allocation in bytes.
    pub range_size: usize,
    /// A number that no other allocation has had.
    pub buffer_id: u64,
    /// The pool that it came from.
    pub pool: Option<MemPool>,
    /// The primary context of its device.
    pub context: crate::Ctx,
    /// See [`Hip::pointer_set_sync_memops`].
    pub sync_memops: bool,
}

/// The call that made a block, which decides the calls that may free it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Malloc,
    Array,
    Pool(MemPool),
    /// An allocation node.
    Graph,
    /// `hipMemMap`
    Mapped,
    Variable,
    HostMalloc,
    Registered,
    Managed,
    /// A `__managed__` variable.
    ManagedVariable,
}

/// An allocation.
pub(crate) struct Block {
    pub buffer: Buffer<u8>,
    pub base: DevicePtr,
    pub origin: Origin,
    pub device: usize,
    flags: u32,
    id: u64,
    /// Returns the memory to its pool when dropped.
    lease: Mutex<Option<Pooled<u8>>>,
    hints: Mutex<managed::Hints>,
    sync_memops: AtomicBool,
    /// Whether a launch of its graph has allocated it, and nothing has freed it since.
    pub is_launched: AtomicBool,
}

impl Block {
    pub fn size(&self) -> usize {
        self.buffer.len()
    }

    fn check_range(&self, offset: usize, len: usize) -> Result {
        let size = self.size();
        match offset.checked_add(len).is_some_and(|end| end <= size) {
            true => Ok(()),
            false => Err(invalid(format!(
                "{len} bytes at offset {offset} do not fit an allocation of {size}"
            ))),
        }
    }

    /// The bytes that a command asks for. The checks are told if it has no such bytes.
    fn bytes(&self, offset: usize, len: usize) -> Result<Buffer<u8>> {
        (self.check_range(offset, len))
            .inspect_err(|error| self.buffer.note_overrun(offset, len, error.reason()))?;
        Ok(self.buffer.slice(offset..offset + len)?)
    }

    fn memory_type(&self) -> MemoryType {
        match self.origin {
            Origin::Pool(_) if self.buffer.kind() == MemoryKind::Managed => MemoryType::Managed,
            Origin::Malloc
            | Origin::Array
            | Origin::Pool(_)
            | Origin::Variable
            | Origin::Graph
            | Origin::Mapped => MemoryType::Device,
            Origin::HostMalloc | Origin::Registered => MemoryType::Host,
            Origin::Managed | Origin::ManagedVariable => MemoryType::Managed,
        }
    }

    pub fn is_device_only(&self) -> bool {
        self.buffer.kind() == MemoryKind::Device
    }
}

impl State {
    /// Enters memory, which is not empty, in the map.
    pub fn adopt(
        &mut self,
        buffer: Buffer<u8>,
        origin: Origin,
        device: usize,
        flags: u32,
    ) -> Result<Arc<Block>> {
        // Asking for the address also tells core that any command may use the memory.
        let address = buffer.device_address().map(DevicePtr);
        let base = buffer.host_ptr().map(|host| host.as_ptr().into());
        let cause = "the device has no pointers: an OpenCL driver needs shared virtual memory";
        let base: DevicePtr = (base.or(address)).ok_or(ErrorCode::NotSupported.because(cause))?;
        if matches!(
            origin,
            Origin::Malloc | Origin::Array | Origin::Pool(_) | Origin::Graph
        ) && buffer.kind() == MemoryKind::Device
        {
            buffer.note_confined(match origin {
                Origin::Pool(pool) => self.guests_of(pool),
                _ => 0,
            });
        }
        self.blocks += 1;
        let block = Arc::new(Block {
            buffer,
            base,
            origin,
            device,
            flags,
            id: self.blocks,
            lease: Mutex::default(),
            hints: Mutex::default(),
            sync_memops: false.into(),
            is_launched: false.into(),
        });
        let entered = self
            .memory
            .insert(base.0, block.size() as u64, block.clone());
        let cause = "the range overlaps memory that HIP knows";
        ErrorCode::HostMemoryAlreadyRegistered.unless(entered.is_ok(), cause)?;
        Ok(block)
    }

    /// Whether a synchronous call that names `ptr` must be done when it returns.
    fn has_sync_memops(&self, ptr: DevicePtr) -> bool {
        (self.memory.find(ptr.0)).is_some_and(|(block, _)| block.sync_memops.load(Relaxed))
    }

    /// The allocation that `ptr` points into, and the offset.
    pub fn find(&self, ptr: DevicePtr) -> Result<(&Arc<Block>, usize)> {
        let found = self.memory.find(ptr.0);
        let found = found.ok_or_else(|| invalid("the pointer is into no live HIP allocation"))?;
        Ok((found.0, found.1 as usize))
    }

    /// The same for a call that uses the memory, and does not only ask about it.
    pub fn find_used(&self, ptr: DevicePtr) -> Result<(&Arc<Block>, usize)> {
        self.find(ptr).inspect_err(|_| self.note_unknown(ptr))
    }

    /// Tells the checks of a pointer that may be stale.
    pub fn note_unknown(&self, ptr: DevicePtr) {
        (self.context.runtime()).emit(|| RuntimeEvent::UnknownPointer(ptr.0));
    }

    /// Tells the checks that the program has freed `block` behind `at`, or else now.
    fn note_freed(&mut self, block: &Block, at: Option<&ironwave_core::Event>) {
        block.buffer.note_freed(at);
        self.note_graph_free(block);
        self.untrack("allocation", block.base.0 as usize);
        self.untrack("registration", block.base.0 as usize);
    }

    /// Tells the checks that a copy or a fill is refused for `ptr`, if that is wild.
    fn note_wild(&self, ptr: DevicePtr) {
        if ptr.0 >= PAGE as u64 && !HostPtr::is_possible(ptr.0, 1) {
            self.context
                .runtime()
                .emit(|| RuntimeEvent::WildTransfer(ptr.0));
        }
    }

    fn find_for_command(&self, ptr: DevicePtr) -> Result<(&Arc<Block>, usize)> {
        self.find_used(ptr).inspect_err(|_| self.note_wild(ptr))
    }

    /// The `len` bytes at `ptr` that a command uses, which lie in one allocation.
    pub fn bytes(&self, ptr: DevicePtr, len: usize, access: MemAccess) -> Result<Buffer<u8>> {
        let (block, offset) = self.find_for_command(ptr)?;
        self.check_access(block, access)?;
        block.bytes(offset, len)
    }

    /// The allocation and the offset of `len` bytes that a hint is about.
    fn find_range(&self, ptr: DevicePtr, len: usize) -> Result<(&Arc<Block>, usize)> {
        let (block, offset) = self.find_used(ptr)?;
        block.check_range(offset, len).map(|()| (block, offset))
    }

    /// The allocation that starts at `ptr`, if a free call may take it.
    pub fn freeable(&self, ptr: DevicePtr) -> Result<Arc<Block>> {
        let (block, offset) = self.find_used(ptr)?;
        require(
            offset == 0,
            "the pointer is not the start of its allocation",
        )?;
        let is_allocated = !matches!(
            block.origin,
            Origin::Array
                | Origin::Mapped
                | Origin::Variable
                | Origin::Registered
                | Origin::ManagedVariable
        );
        require(
            is_allocated,
            "arrays, variables, mappings and registered memory cannot be freed this way",
        )?;
        Ok(block.clone())
    }

    pub fn free_device_memory(&mut self, device: usize) {
        self.arrays.0.retain(|_, it| it.block.device != device);
        self.textures.retain(|_, it| it.device != device);
        let is_freed = |block: &Block| {
            matches!(
                block.origin,
                Origin::Malloc | Origin::Array | Origin::Pool(_) | Origin::Managed | Origin::Graph
            ) && block.device == device
        };
        let blocks = self.memory.iter().filter(|(_, block)| is_freed(block));
        for base in blocks.map(|(base, _)| base).collect::<Vec<_>>() {
            self.memory.remove(base).map(|b| lock(&b.lease).take());
        }
    }
}

impl Hip {
    /// `hipPointerGetAttributes`, and `hipMemGetAddressRange`.
    ///
    /// # Errors
    /// `InvalidValue` if `ptr` is in no HIP allocation, as pageable memory is not.
    pub fn pointer_get_attributes(&self, ptr: DevicePtr) -> Result<PointerAttributes> {
        let state = self.state();
        let (block, offset) = state.find(ptr)?;
        let address = block.buffer.device_address().map(DevicePtr);
        let memory_type = block.memory_type();
        Ok(PointerAttributes {
            memory_type,
            device: block.device,
            // Where the two differ, a launch still finds its arguments by the host's address.
            device_pointer: address.map_or(ptr, |address| address.byte_add(offset)),
            host_pointer: match memory_type {
                MemoryType::Device => DevicePtr::NULL,
                _ => ptr,
            },
            allocation_flags: block.flags,
            range_start: block.base,
            range_size: block.size(),
            buffer_id: block.id,
            context: state.devices[block.device].primary,
            sync_memops: block.sync_memops.load(Relaxed),
            pool: match block.origin {
                Origin::Pool(pool) => Some(pool),
                _ => None,
            },
        })
    }

    /// `hipPointerSetAttribute`: with `is_on`, a synchronous copy or fill of the allocation never
    /// returns before it is done.
    ///
    /// # Errors
    /// `InvalidDevicePointer` if `ptr` is in no HIP allocation.
    pub fn pointer_set_sync_memops(&self, ptr: DevicePtr, is_on: bool) -> Result {
        let unknown = |error: crate::Error| {
            ErrorCode::InvalidDevicePointer.because(error.reason().to_owned())
        };
        self.state()
            .find(ptr)
            .map_err(unknown)?
            .0
            .sync_memops
            .store(is_on, Relaxed);
        Ok(())
    }

    /// `hipHostGetDevicePointer`
    ///
    /// # Errors
    /// `InvalidValue` unless `ptr` is in pinned, registered or managed memory.
    pub fn host_get_device_pointer(&self, ptr: DevicePtr) -> Result<DevicePtr> {
        Ok(self.host_attributes(ptr)?.device_pointer)
    }

    /// `hipHostGetFlags`
    ///
    /// # Errors
    /// `InvalidValue` unless `ptr` is in pinned, registered or managed memory.
    pub fn host_get_flags(&self, ptr: DevicePtr) -> Result<HostMallocFlags> {
        let flags = self.host_attributes(ptr)?.allocation_flags;
        Ok(HostMallocFlags::from_bits_retain(flags))
    }

    fn host_attributes(&self, ptr: DevicePtr) -> Result<PointerAttributes> {
        let attributes = self.pointer_get_attributes(ptr)?;
        let is_host = attributes.memory_type != MemoryType::Device;
        require(is_host, "the pointer is into device memory").map(|()| attributes)
    }

    /// `hipMemGetInfo`: the free and total bytes of the current device, by this runtime's count.
    ///
    /// # Errors
    /// None: the current device always exists.
    pub fn mem_get_info(&self) -> Result<(usize, usize)> {
        let device = self.get_device();
        let total = self.device_total_mem(device)?;
        let state = self.state();
        let blocks = state.memory.iter().map(|(_, block)| block);
        let blocks = blocks.filter(|block| {
            block.device == device
                && matches!(block.origin, Origin::Malloc | Origin::Array | Origin::Graph)
        });
        let pools = state.pools.0.values();
        let pools = pools.filter(|pool| pool.device == device && pool.kind == PoolKind::Device);
        let sizes = (blocks.map(|block| block.size().next_multiple_of(PAGE)))
            .chain(pools.map(PoolState::reserved))
            .chain([state.virtual_memory.used(device)]);
        Ok((total.saturating_sub(sizes.sum()), total))
    }
}
