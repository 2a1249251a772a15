//! Choosing, configuring, waiting for and resetting devices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ironwave_core::backend::observer::{Call, RuntimeEvent};

use crate::backlog::{Backlog, Waiter};
use crate::context::CtxState;
use crate::error::require;
use crate::event::Record;
use crate::graph::GraphMemory;
use crate::handle::c_enum;
use crate::memory::{PoolKind, PoolState};
use crate::state::State;
use crate::{Ctx, Error, ErrorCode, Hip, MemPool, Result, Stream};

c_enum! {
    /// `hipLimit_t`
    Limit: "hipLimit" {
        StackSize = 0,
        PrintfFifoSize = 1,
        MallocHeapSize = 2,
        ScratchMin = 0x1000 as "hipExtLimitScratchMin",
        ScratchMax = 0x1001 as "hipExtLimitScratchMax",
        ScratchCurrent = 0x1002 as "hipExtLimitScratchCurrent",
    }
}

c_enum! {
    /// `hipDeviceP2PAttr`
    DeviceP2PAttr: "hipDevP2PAttr" {
        PerformanceRank = 0,
        AccessSupported = 1,
        NativeAtomicSupported = 2,
        HipArrayAccessSupported = 3,
    }
}

/// The most stack that a thread of a gfx9 device can have.
const MAX_STACK: usize = 128 << 10;

pub(crate) struct DeviceState {
    pub primary: Ctx,
    pub retains: u64,
    /// Whether the runtime itself keeps the primary context active.
    pub is_held: bool,
    pub was_reset: bool,
    pub null_stream: Option<Stream>,
    /// Lock it after the state.
    pub backlog: Arc<Mutex<Backlog>>,
    pub graph_memory: GraphMemory,
    /// The execution context that has all of it, once that has been asked for.
    pub execution_ctx: Option<crate::ExecutionCtx>,
    /// The failure of a command, which every later call reports until a reset.
    pub fault: Option<Error>,
    /// For each [`PoolKind`].
    pub pools: Vec<Pools>,
    limits: BTreeMap<Limit, usize>,
    peers: BTreeSet<usize>,
}

pub(crate) struct Pools {
    pub default: MemPool,
    pub current: MemPool,
}

impl DeviceState {
    pub fn new(state: &mut State, device: usize) -> Result<Self> {
        let mut pools = Vec::new();
        for kind in PoolKind::ALL {
            let pool = PoolState::new(&state.context, device, kind)?;
            let default = state.pools.add(&mut state.mint, pool);
            let current = default;
            pools.push(Pools { default, current });
        }
        let primary = CtxState::new(device, 0);
        Ok(Self {
            primary: state.contexts.add(&mut state.mint, primary),
            retains: 0,
            is_held: false,
            was_reset: false,
            null_stream: None,
            backlog: Arc::default(),
            graph_memory: GraphMemory::default(),
            execution_ctx: None,
            fault: None,
            pools,
            limits: BTreeMap::new(),
            peers: BTreeSet::new(),
        })
    }

    pub fn is_active(&self) -> bool {
        self.is_held || (self.retains > 0 && !self.was_reset)
    }

    pub fn check_fault(&self) -> Result {
        self.fault.clone().map_or(Ok(()), Err)
    }
}

/// Checks a set of `hipDeviceSchedule*`, `hipDeviceMapHost` and `hipDeviceLmemResizeToMax`,
/// and gives the first.
pub(crate) fn check_flags(flags: u32) -> Result<u32> {
    // ROCm 5 defines the last of them as 0x16, which has two scheduling bits in it.
    let schedule = if flags & 0x16 == 0x16 { 0 } else { flags & 7 };
    let is_valid = flags < 0x20 && schedule.count_ones() <= 1;
    require(is_valid, "a flag is unknown, or two choose a schedule").map(|()| schedule)
}

impl Hip {
    /// `hipGetDeviceCount`
    pub fn get_device_count(&self) -> usize {
        self.context().devices().len()
    }

    /// `hipGetDevice`
    pub fn get_device(&self) -> usize {
        self.state().current()
    }

    /// `hipSetDevice`. A pushed context of another device gives way to the primary one.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn set_device(&self, device: usize) -> Result {
        self.info(device)?;
        let mut state = self.state();
        let (is_current, primary) = (state.current() == device, state.devices[device].primary);
        let thread = state.thread();
        (thread.device, thread.has_chosen) = (device, true);
        if let Some(top) = thread.stack.last_mut().filter(|_| !is_current) {
            *top = primary;
        }
        Ok(())
    }

    /// `hipSetValidDevices`: a thread that has chosen no device gets the first of `devices`.
    ///
    /// # Errors
    /// `InvalidValue` if the list outnumbers the devices, and `InvalidDevice` for a wrong ordinal.
    pub fn set_valid_devices(&self, devices: &[usize]) -> Result {
        let is_possible = devices.len() <= self.get_device_count();
        require(is_possible, "the list is longer than the number of devices")?;
        devices.iter().try_for_each(|&it| self.info(it).map(drop))?;
        let mut state = self.state();
        let thread = state.thread();
        if !thread.has_chosen {
            thread.device = devices.first().copied().unwrap_or(0);
        }
        Ok(())
    }

    /// `hipInitDevice`: starts `device` without making it current, and gives it any `flags`.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device, and those of [`Hip::set_device_flags`].
    pub fn init_device(&self, device: usize, flags: Option<u32>) -> Result {
        self.info(device)?;
        let state = &mut *self.state();
        let device = &mut state.devices[device];
        if let Some(flags) = flags {
            state.contexts.get_mut(device.primary)?.flags = check_flags(flags)?;
        }
        (device.is_held, device.was_reset) = (true, false);
        Ok(())
    }

    /// `hipSetDeviceFlags`. Only the scheduling flag is kept.
    ///
    /// # Errors
    /// `InvalidValue` if a flag is unknown, or two choose a schedule.
    pub fn set_device_flags(&self, flags: u32) -> Result {
        self.state().current_ctx_mut()?.flags = check_flags(flags)?;
        Ok(())
    }

    /// `hipDeviceSynchronize`
    ///
    /// # Errors
    /// `StreamCaptureUnsupported` if a capture forbids it, and the [wait errors](Self#wait-errors).
    pub fn device_synchronize(&self) -> Result {
        let _call = Call::enter("hipDeviceSynchronize");
        let mut state = self.state();
        let device = state.activate();
        state.refuse_while_capturing("the device was synchronised")?;
        drop(state);
        self.wait_for_device(device)
    }

    /// Waits at most `limit` for the work of every device, as the end of a program should.
    /// What is still running then gives [`ErrorCode::NotReady`].
    #[doc(hidden)]
    pub fn drain(&self, limit: Duration) -> Result {
        let start = Instant::now();
        let devices = 0..self.get_device_count();
        let tails: Vec<_> = devices
            .flat_map(|d| self.state().tails(d, Waiter::Host).0)
            .collect();
        let wait = |tail: &ironwave_core::Event| {
            Ok(tail.wait_timeout(limit.saturating_sub(start.elapsed()))?)
        };
        tails.iter().map(wait).fold(Ok(()), Result::and)
    }

    /// `hipDeviceReset`: waits for the current device, then destroys its memory, streams and
    /// pools, and forgets its settings and any fault. Pinned memory, events and modules stay.
    ///
    /// # Errors
    /// `IllegalState` if the wait could never end. Nothing is reset then.
    pub fn device_reset(&self) -> Result {
        self.reset(self.get_device())
    }

    pub(crate) fn reset(&self, index: usize) -> Result {
        // A fault is what a reset is there to clear.
        match self.wait_for_device(index) {
            Err(error) if error.code() == ErrorCode::IllegalState => return Err(error),
            _ => {}
        }
        let state = &mut *self.state();
        let streams = state.streams.0.iter().filter(|(_, s)| s.device == index);
        for stream in streams.map(|(&handle, _)| handle).collect::<Vec<_>>() {
            state.retire_stream(stream);
        }
        for thread in state.threads.values_mut() {
            thread.streams.remove(&index);
        }
        for event in state.events.0.values_mut().filter(|e| e.device == index) {
            event.record = Record::Never;
        }
        state.free_device_memory(index);
        state.pools.0.retain(|_, pool| pool.device != index);
        state.untrack_all();
        for (other, device) in state.devices.iter_mut().enumerate() {
            device.peers.remove(&index);
            self.note_peer([other, index], false);
            self.note_peer([index, other], false);
        }
        let device = &mut state.devices[index];
        for (pools, kind) in device.pools.iter_mut().zip(PoolKind::ALL) {
            let pool = PoolState::new(&state.context, index, kind)?;
            state.pools.0.insert(pools.default, pool);
            pools.current = pools.default;
        }
        *state.contexts.get_mut(device.primary)? = CtxState::new(index, 0);
        (device.is_held, device.was_reset) = (false, true);
        (device.null_stream, device.fault) = (None, None);
        (device.backlog, device.graph_memory) = Default::default();
        device.limits.clear();
        device.peers.clear();
        Ok(())
    }

    /// `hipDeviceGetLimit`
    ///
    /// # Errors
    /// None: every limit can be read.
    pub fn device_get_limit(&self, limit: Limit) -> Result<usize> {
        let device = self.get_device();
        let default = match limit {
            Limit::StackSize => 1 << 10,
            Limit::PrintfFifoSize => 1 << 20,
            Limit::ScratchMin => 0,
            Limit::MallocHeapSize | Limit::ScratchMax | Limit::ScratchCurrent => {
                self.device_total_mem(device)?
            }
        };
        let set = self.state().devices[device].limits.get(&limit).copied();
        Ok(set.unwrap_or(default))
    }

    /// `hipDeviceSetLimit`. The value is kept, and the backend's own limit still applies.
    ///
    /// # Errors
    /// `UnsupportedLimit` if it can only be read, and `InvalidValue` if the value is too large.
    pub fn device_set_limit(&self, limit: Limit, value: usize) -> Result {
        let device = self.get_device();
        let most = match limit {
            Limit::StackSize => MAX_STACK,
            Limit::ScratchMin | Limit::ScratchMax => {
                return Err(ErrorCode::UnsupportedLimit.because("the limit can only be read"));
            }
            _ => self.device_total_mem(device)?,
        };
        require(value <= most, "the limit is more than the device has")?;
        self.state().devices[device].limits.insert(limit, value);
        Ok(())
    }

    /// `hipDeviceCanAccessPeer`. All devices share one address space.
    ///
    /// # Errors
    /// `InvalidDevice` if either device does not exist.
    pub fn device_can_access_peer(&self, device: usize, peer: usize) -> Result<bool> {
        self.info(device).and(self.info(peer))?;
        Ok(device != peer)
    }

    /// `hipDeviceGetP2PAttribute`
    ///
    /// # Errors
    /// `InvalidDevice` if either device does not exist, or they are the same.
    pub fn device_get_p2p_attribute(
        &self,
        attribute: DeviceP2PAttr,
        src: usize,
        dst: usize,
    ) -> Result<i32> {
        self.check_peers(src, dst)?;
        Ok(match attribute {
            DeviceP2PAttr::PerformanceRank | DeviceP2PAttr::HipArrayAccessSupported => 0,
            DeviceP2PAttr::AccessSupported => 1,
            DeviceP2PAttr::NativeAtomicSupported => self.is_coherent(src)?.into(),
        })
    }

    /// `hipDeviceEnablePeerAccess`: lets the current device use the memory of `peer`.
    ///
    /// # Errors
    /// `InvalidDevice` if `peer` is no other device, and `PeerAccessAlreadyEnabled` on a repeat.
    pub fn device_enable_peer_access(&self, peer: usize) -> Result {
        let device = self.get_device();
        self.check_peers(device, peer)?;
        let is_new = self.state().devices[device].peers.insert(peer);
        self.note_peer([device, peer], true);
        ErrorCode::PeerAccessAlreadyEnabled.unless(is_new, "it was enabled before")
    }

    /// `hipDeviceDisablePeerAccess`
    ///
    /// # Errors
    /// `InvalidDevice` if `peer` is no other device, and `PeerAccessNotEnabled` with no access.
    pub fn device_disable_peer_access(&self, peer: usize) -> Result {
        let device = self.get_device();
        self.check_peers(device, peer)?;
        let was_enabled = self.state().devices[device].peers.remove(&peer);
        self.note_peer([device, peer], false);
        ErrorCode::PeerAccessNotEnabled.unless(was_enabled, "it was not enabled")
    }

    /// Tells the checks whether the first device may use the second's memory.
    pub(crate) fn note_peer(&self, pair: [usize; 2], is_enabled: bool) {
        let [device, owner] = pair.map(|ordinal| self.context().devices()[ordinal].index());
        self.context().runtime().emit(|| RuntimeEvent::Peer {
            device,
            owner,
            is_enabled,
        });
    }

    fn check_peers(&self, device: usize, peer: usize) -> Result {
        let are_peers = self.device_can_access_peer(device, peer)?;
        ErrorCode::InvalidDevice.unless(are_peers, "a device is not its own peer")
    }
}
