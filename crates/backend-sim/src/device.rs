//! The simulated device, as core sees it.

use std::sync::{Arc, OnceLock, Weak};

use ironwave_core::{DeviceInfo, DeviceKind, Features, backend};

use crate::Config;
use crate::simulator::Shared;
use crate::target::{Gpu, Selection};

pub(crate) const MAX_DEVICES: usize = 64;
pub(crate) const MAX_GROUP_SIZE: usize = 1024;

pub(crate) struct Device {
    pub index: usize,
    /// What it says of itself, at first and after the machine has adopted another GPU.
    first: DeviceInfo,
    adopted: OnceLock<DeviceInfo>,
    selection: Arc<Selection>,
    config: Config,
    shared: Weak<Shared>,
}

impl Device {
    pub fn open(index: usize, shared: &Arc<Shared>) -> Self {
        Self {
            index,
            first: describe(shared.selection.gpu(), &shared.config),
            adopted: OnceLock::new(),
            selection: shared.selection.clone(),
            config: shared.config.clone(),
            shared: Arc::downgrade(shared),
        }
    }
}

pub(crate) fn describe(gpu: &Gpu, config: &Config) -> DeviceInfo {
    let mut info = DeviceInfo::default();
    info.name = format!("Simulated {}", gpu.model.processor);
    info.vendor = "Advanced Micro Devices, Inc.".into();
    info.platform = "Ironwave simulator".into();
    info.driver = env!("CARGO_PKG_VERSION").into();
    info.target = Some(gpu.model.processor.into());
    info.kind = DeviceKind::Simulated;
    info.compute_units = config.compute_units() as u32;
    info.wave_size = Some(gpu.isa.wave_sizes()[0].lanes());
    info.max_group_size = MAX_GROUP_SIZE;
    info.max_group_dims = [MAX_GROUP_SIZE; 3];
    info.max_grid_dims = [u32::MAX.into(); 3];
    info.local_memory = gpu.model.local_memory();
    info.global_memory = config.memory();
    info.max_allocation = config.memory();
    info.features = Features::DOUBLE
        | Features::HALF
        | Features::MANAGED_MEMORY
        | Features::COHERENT_HOST_MEMORY
        | Features::OPENCL_SOURCE
        | Features::HIP_SOURCE
        | Features::CODE_OBJECTS
        | Features::BUS_ADDRESSABLE
        | Features::COOPERATIVE_LAUNCH
        | Features::PROGRAM_VARIABLES
        | Features::VIRTUAL_MEMORY
        | Features::NATIVE_VALUE_WAIT;
    info.features.set(Features::IMAGES, gpu.model.has_images());
    info.details = crate::details::details(gpu, config);
    info
}

impl backend::Device for Device {
    fn info(&self) -> &DeviceInfo {
        match self.selection.adopted() {
            Some(gpu) => self.adopted.get_or_init(|| describe(gpu, &self.config)),
            None => &self.first,
        }
    }

    fn free_memory(&self) -> Option<u64> {
        let used = self.shared.upgrade()?.machine.lock().used[self.index];
        Some(self.first.global_memory.saturating_sub(used))
    }
}
