//! The simulated device: one die of an Instinct MI210.

use std::sync::{Arc, Weak};

use ironwave_amdgpu_isa::{Target, WaveSize};
use ironwave_core::{DeviceInfo, DeviceKind, Features, backend};

use crate::Config;
use crate::simulator::Shared;

pub(crate) const TARGET: Target = Target::Gfx90a;
/// What the device reports. Each kernel has its own.
pub(crate) const DEFAULT_WAVE_SIZE: WaveSize = TARGET.wave_sizes()[0];
pub(crate) const MAX_DEVICES: usize = 64;
pub(crate) const MAX_GROUP_SIZE: usize = 1024;
pub(crate) const LOCAL_MEMORY: usize = 64 << 10;
const WAVES_PER_UNIT: usize = 32;

/// The most work-groups of this shape that the real device holds at once.
pub(crate) fn resident_groups(units: usize, waves: usize, local_memory: usize) -> usize {
    let per_unit = (WAVES_PER_UNIT / waves).min(LOCAL_MEMORY / local_memory.max(1));
    units * per_unit.max(1)
}

pub(crate) struct Device {
    pub index: usize,
    info: DeviceInfo,
    /// Its simulator, once it is open.
    shared: Weak<Shared>,
}

impl Device {
    pub fn new(index: usize, config: &Config) -> Self {
        let mut info = DeviceInfo::default();
        info.name = format!("Simulated {}", TARGET.name());
        info.vendor = "Advanced Micro Devices, Inc.".into();
        info.platform = "Ironwave simulator".into();
        info.driver = env!("CARGO_PKG_VERSION").into();
        info.target = Some(TARGET.name().into());
        info.kind = DeviceKind::Simulated;
        info.compute_units = config.compute_units as u32;
        info.wave_size = Some(DEFAULT_WAVE_SIZE.lanes());
        info.max_group_size = MAX_GROUP_SIZE;
        info.max_group_dims = [MAX_GROUP_SIZE; 3];
        info.max_grid_dims = [u32::MAX.into(); 3];
        info.local_memory = LOCAL_MEMORY;
        info.global_memory = config.memory;
        info.max_allocation = config.memory;
        info.features = Features::DOUBLE
            | Features::HALF
            | Features::MANAGED_MEMORY
            | Features::COHERENT_HOST_MEMORY
            | Features::OPENCL_SOURCE
            | Features::HIP_SOURCE
            | Features::CODE_OBJECTS
            | Features::IMAGES
            | Features::BUS_ADDRESSABLE
            | Features::COOPERATIVE_LAUNCH
            | Features::PROGRAM_VARIABLES
            | Features::VIRTUAL_MEMORY
            | Features::NATIVE_VALUE_WAIT;
        info.details = crate::details::details(config);
        let shared = Weak::new();
        Self {
            index,
            info,
            shared,
        }
    }

    pub fn open(index: usize, shared: &Arc<Shared>) -> Self {
        Self {
            shared: Arc::downgrade(shared),
            ..Self::new(index, &shared.config)
        }
    }
}

impl backend::Device for Device {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn free_memory(&self) -> Option<u64> {
        let used = self.shared.upgrade()?.machine.lock().used[self.index];
        Some(self.info.global_memory.saturating_sub(used))
    }
}
