//! Stream-ordered allocation, and its pools.

use std::collections::{BTreeMap, VecDeque};

use ironwave_core::backend::observer::Call;
use ironwave_core::{self as core, MemoryKind, Pool, Reuse};

use super::Origin;
use crate::error::{invalid, require};
use crate::handle::c_enum;
use crate::state::{State, lock};
use crate::{DevicePtr, ErrorCode, Hip, MemPool, NodeParams, Result, Stream};

c_enum! {
    /// `hipMemPoolAttr`
    MemPoolAttr: "hipMemPool" {
        ReuseFollowEventDependencies = 1,
        ReuseAllowOpportunistic = 2,
        ReuseAllowInternalDependencies = 3,
        AttrReleaseThreshold = 4,
        AttrReservedMemCurrent = 5,
        AttrReservedMemHigh = 6,
        AttrUsedMemCurrent = 7,
        AttrUsedMemHigh = 8,
    }
}

c_enum! {
    /// `hipMemAccessFlags`
    MemAccess: "hipMemAccessFlagsProt" {
        None = 0,
        Read = 1,
        ReadWrite = 3,
    }
}

/// The `hipMemAllocationType` of a pool. Each device has a default and a current pool of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PoolKind {
    /// `hipMemAllocationTypePinned`: memory as from [`Hip::malloc`].
    Device,
    /// `hipMemAllocationTypeManaged`: memory as from [`Hip::malloc_managed`].
    Managed,
}

impl PoolKind {
    pub(crate) const ALL: [Self; 2] = [Self::Device, Self::Managed];
}

pub(crate) struct PoolState {
    pub device: usize,
    pub kind: PoolKind,
    pool: Pool,
    threshold: u64,
    follows_events: bool,
    is_opportunistic: bool,
    adds_dependencies: bool,
    access: BTreeMap<usize, MemAccess>,
    /// The frees that may not have run yet, with their sizes.
    frees: VecDeque<(core::Event, usize)>,
}

impl PoolState {
    pub fn new(context: &core::Context, device: usize, kind: PoolKind) -> Result<Self> {
        let memory = match kind {
            PoolKind::Device => MemoryKind::Device,
            PoolKind::Managed => MemoryKind::Managed,
        };
        Ok(Self {
            device,
            kind,
            pool: context.pool_in(memory, device)?,
            threshold: 0,
            follows_events: true,
            is_opportunistic: true,
            adds_dependencies: true,
            access: BTreeMap::from([(device, MemAccess::ReadWrite)]),
            frees: VecDeque::new(),
        })
    }

    pub fn reserved(&self) -> usize {
        self.pool.usage().reserved
    }

    /// Notes that `size` bytes come back once `marker` has finished.
    pub fn note_free(&mut self, marker: &core::Event, size: usize) {
        while self
            .frees
            .pop_front_if(|it| it.0.outcome().is_some())
            .is_some()
        {}
        self.frees.push_back((marker.clone(), size));
    }

    /// The bytes that are allocated, or whose free has not run.
    fn outstanding(&self) -> usize {
        let pending = self.frees.iter().filter(|it| it.0.outcome().is_none());
        pending.fold(self.pool.usage().used, |sum, it| sum.saturating_add(it.1))
    }

    /// A pool may order two streams to reuse memory, but that would hide a missing wait.
    fn reuse(&self) -> Reuse {
        match self.is_opportunistic || self.follows_events {
            true => Reuse::WhenFinished,
            false => Reuse::SameQueue,
        }
    }
}

impl State {
    /// The bits by which the checks know the devices with these ordinals.
    pub(crate) fn device_bits(&self, ordinals: impl Iterator<Item = usize>) -> u64 {
        ordinals.fold(0, |bits, it| bits | 1 << self.context.devices()[it].index())
    }

    /// The devices that have access to a pool, as such bits.
    pub(super) fn guests_of(&self, pool: MemPool) -> u64 {
        let access = self
            .pools
            .0
            .get(&pool)
            .into_iter()
            .flat_map(|it| &it.access);
        self.device_bits(access.filter(|it| *it.1 != MemAccess::None).map(|it| *it.0))
    }
}

impl Hip {
    /// `hipMallocAsync`: from the current pool of the stream's device.
    ///
    /// # Errors
    /// As for [`Hip::malloc_from_pool_async`].
    pub fn malloc_async(&self, size: usize, stream: Stream) -> Result<DevicePtr> {
        let _call = Call::enter("hipMallocAsync");
        let pool = self.device_get_mem_pool(self.stream_get_device(stream)?)?;
        self.malloc_from_pool_async(size, pool, stream)
    }

    /// `hipMallocFromPoolAsync`. A captured allocation is device memory, even from a managed pool.
    ///
    /// # Errors
    /// `OutOfMemory` if the device or the pool has no room, `NotSupported` for a managed pool on
    /// a device with no such memory, and the [work errors](Self#work-errors).
    pub fn malloc_from_pool_async(
        &self,
        size: usize,
        pool: MemPool,
        stream: Stream,
    ) -> Result<DevicePtr> {
        let _call = Call::enter("hipMallocFromPoolAsync");
        let mut state = self.state();
        let is_capturing = state.is_capturing(stream)?;
        let source = state.pools.get(pool)?;
        let is_managed = source.kind == PoolKind::Managed;
        let (device, reuse, source) = (source.device, source.reuse(), source.pool.clone());
        drop(state);
        if is_managed {
            self.check_managed_memory(device)?;
        }
        let cause = "the size exceeds the address space";
        ErrorCode::OutOfMemory.unless(isize::try_from(size).is_ok(), cause)?;
        let ptr = DevicePtr::NULL;
        if size == 0 {
            return Ok(ptr);
        }
        if is_capturing {
            let work = self.check(NodeParams::MemAlloc { device, size, ptr })?;
            let ptr = work.block.as_ref().map_or(ptr, |it| it.block.base);
            let guests = self.state().guests_of(pool);
            (work.block.iter()).for_each(|it| it.block.buffer.note_confined(guests));
            return self.submit(stream, work).map(|_| ptr);
        }
        let route = self.state().route(stream)?;
        let lease = source.allocate_with::<u8>(&route.queue, size, reuse)?;
        let block = self
            .state()
            .adopt((*lease).clone(), Origin::Pool(pool), device, 0)?;
        *lock(&block.lease) = Some(lease);
        self.state()
            .track("allocation", block.base.0 as usize, size);
        Ok(block.base)
    }

    /// `hipFreeAsync`
    ///
    /// # Errors
    /// `InvalidValue` for a pointer that [`Hip::free`] refuses, and the
    /// [work errors](Self#work-errors).
    pub fn free_async(&self, ptr: DevicePtr, stream: Stream) -> Result {
        let _call = Call::enter("hipFreeAsync");
        match ptr.is_null() {
            true => self.state().resolve(stream).map(drop),
            false => self.submit_params(stream, NodeParams::MemFree(ptr)),
        }
    }

    /// `hipMemPoolCreate`
    ///
    /// # Errors
    /// `InvalidValue` if there is no such device.
    pub fn mem_pool_create(&self, device: usize) -> Result<MemPool> {
        self.mem_pool_create_of(device, PoolKind::Device)
    }

    /// `hipMemPoolCreate` with an `allocType`.
    ///
    /// # Errors
    /// `InvalidValue` if there is no such device.
    pub fn mem_pool_create_of(&self, device: usize, kind: PoolKind) -> Result<MemPool> {
        let _call = Call::enter("hipMemPoolCreate");
        let pool = PoolState::new(self.context(), device, kind)?;
        let state = &mut *self.state();
        let pool = state.pools.add(&mut state.mint, pool);
        state.track("memory pool", pool.0, 0);
        Ok(pool)
    }

    /// `maxSize` of `hipMemPoolProps`: an allocation that would make the pool larger fails.
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale.
    pub fn mem_pool_set_max_size(&self, pool: MemPool, size: Option<usize>) -> Result {
        let pool = self.state().pools.get(pool)?.pool.clone();
        pool.set_limit(size);
        Ok(())
    }

    /// `hipMemPoolDestroy`. What was allocated from it lives until it is freed.
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale, or is a device's default one.
    pub fn mem_pool_destroy(&self, pool: MemPool) -> Result {
        let state = &mut *self.state();
        let known = state.pools.get(pool)?;
        let pools = &mut state.devices[known.device].pools[known.kind as usize];
        require(pool != pools.default, "a default pool cannot be destroyed")?;
        if pools.current == pool {
            pools.current = pools.default;
        }
        state.untrack("memory pool", pool.0);
        state.pools.remove(pool).map(drop)
    }

    /// `hipDeviceGetDefaultMemPool`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_get_default_mem_pool(&self, device: usize) -> Result<MemPool> {
        self.mem_get_default_mem_pool(device, PoolKind::Device)
    }

    /// `hipMemGetDefaultMemPool`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn mem_get_default_mem_pool(&self, device: usize, kind: PoolKind) -> Result<MemPool> {
        self.info(device)?;
        Ok(self.state().devices[device].pools[kind as usize].default)
    }

    /// `hipDeviceGetMemPool`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_get_mem_pool(&self, device: usize) -> Result<MemPool> {
        self.mem_get_mem_pool(device, PoolKind::Device)
    }

    /// `hipMemGetMemPool`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn mem_get_mem_pool(&self, device: usize, kind: PoolKind) -> Result<MemPool> {
        self.info(device)?;
        Ok(self.state().devices[device].pools[kind as usize].current)
    }

    /// `hipDeviceSetMemPool`
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale, or is not one of the memory of `device`.
    pub fn device_set_mem_pool(&self, device: usize, pool: MemPool) -> Result {
        self.mem_set_mem_pool(device, PoolKind::Device, pool)
    }

    /// `hipMemSetMemPool`
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale, or is of another device or kind.
    pub fn mem_set_mem_pool(&self, device: usize, kind: PoolKind, pool: MemPool) -> Result {
        let mut state = self.state();
        let known = state.pools.get(pool)?;
        require(known.device == device, "the pool is another device's")?;
        require(known.kind == kind, "the pool has another allocation type")?;
        state.devices[device].pools[kind as usize].current = pool;
        Ok(())
    }

    /// `hipMemPoolTrimTo`. Memory whose free has not run stays reserved.
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale.
    pub fn mem_pool_trim_to(&self, pool: MemPool, keep: usize) -> Result {
        let state = self.state();
        let known = state.pools.get(pool)?;
        let (pool, keep) = (known.pool.clone(), keep.max(known.outstanding()));
        drop(state);
        pool.trim(keep);
        Ok(())
    }

    /// `hipMemPoolGetAttribute`
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale.
    pub fn mem_pool_get_attribute(&self, pool: MemPool, attribute: MemPoolAttr) -> Result<u64> {
        let state = self.state();
        let pool = state.pools.get(pool)?;
        let usage = pool.pool.usage();
        Ok(match attribute {
            MemPoolAttr::ReuseFollowEventDependencies => pool.follows_events.into(),
            MemPoolAttr::ReuseAllowOpportunistic => pool.is_opportunistic.into(),
            MemPoolAttr::ReuseAllowInternalDependencies => pool.adds_dependencies.into(),
            MemPoolAttr::AttrReleaseThreshold => pool.threshold,
            MemPoolAttr::AttrReservedMemCurrent => usage.reserved as u64,
            MemPoolAttr::AttrReservedMemHigh => usage.peak_reserved as u64,
            MemPoolAttr::AttrUsedMemCurrent => usage.used as u64,
            MemPoolAttr::AttrUsedMemHigh => usage.peak_used as u64,
        })
    }

    /// `hipMemPoolSetAttribute`. A high-water mark can only be set to zero, which resets it.
    ///
    /// # Errors
    /// `InvalidValue` for a current size, or for a high-water mark other than 0.
    pub fn mem_pool_set_attribute(
        &self,
        pool: MemPool,
        attribute: MemPoolAttr,
        value: u64,
    ) -> Result {
        let mut state = self.state();
        let pool = state.pools.get_mut(pool)?;
        match attribute {
            MemPoolAttr::ReuseFollowEventDependencies => pool.follows_events = value != 0,
            MemPoolAttr::ReuseAllowOpportunistic => pool.is_opportunistic = value != 0,
            MemPoolAttr::ReuseAllowInternalDependencies => pool.adds_dependencies = value != 0,
            MemPoolAttr::AttrReleaseThreshold => pool.threshold = value,
            MemPoolAttr::AttrReservedMemHigh if value == 0 => pool.pool.reset_peak_reserved(),
            MemPoolAttr::AttrUsedMemHigh if value == 0 => pool.pool.reset_peak_used(),
            _ => return Err(invalid("the attribute cannot be set to that")),
        }
        Ok(())
    }

    /// `hipMemPoolSetAccess`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device, or the pool's own would lose access.
    pub fn mem_pool_set_access(&self, pool: MemPool, device: usize, access: MemAccess) -> Result {
        self.info(device)?;
        let mut state = self.state();
        let known = state.pools.get_mut(pool)?;
        let is_allowed = device != known.device || access == MemAccess::ReadWrite;
        ErrorCode::InvalidDevice.unless(is_allowed, "a pool's own device keeps its access")?;
        if known.access.insert(device, access) != Some(access) && known.kind == PoolKind::Device {
            let (guests, blocks) = (state.guests_of(pool), state.memory.iter());
            let blocks = blocks.filter(|(_, block)| block.origin == Origin::Pool(pool));
            blocks.for_each(|(_, block)| block.buffer.note_confined(guests));
        }
        Ok(())
    }

    /// `hipMemPoolGetAccess`
    ///
    /// # Errors
    /// `InvalidValue` if the pool is stale, or there is no such device.
    pub fn mem_pool_get_access(&self, pool: MemPool, device: usize) -> Result<MemAccess> {
        require(self.info(device).is_ok(), "there is no such device")?;
        let access = self.state().pools.get(pool)?.access.get(&device).copied();
        Ok(access.unwrap_or(MemAccess::None))
    }

    /// At a synchronisation each pool gives back what it caches above its threshold.
    pub(crate) fn release_pools(&self, device: usize) {
        self.trim_pools(device, |threshold| threshold);
    }

    pub(super) fn trim_pools(&self, device: usize, keep: fn(u64) -> u64) {
        let state = self.state();
        for pool in state.pools.0.values().filter(|pool| pool.device == device) {
            let keep = keep(pool.threshold);
            pool.pool.trim(usize::try_from(keep).unwrap_or(usize::MAX));
        }
    }
}
