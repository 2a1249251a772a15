//! `cl_amd_device_attribute_query`, by which programs choose their paths for AMD's GPUs.

use ironwave_core::DeviceInfo;

use super::Device;
use crate::Info;
use crate::consts::*;

/// No other backend tells these facts.
pub(super) fn is_offered(info: &DeviceInfo) -> bool {
    info.details.board.is_some()
}

impl Device {
    pub(super) fn amd_attribute(&self, name: u32) -> Option<Info> {
        let facts = self.facts();
        let board = facts.details.board.as_ref()?;
        // A target's name ends with one digit each for its minor and its stepping.
        let digits = facts.target.as_deref()?.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let number = |value: u32| Info::from(value);
        Some(match name {
            CL_DEVICE_BOARD_NAME_AMD => facts.name.as_str().into(),
            CL_DEVICE_PCIE_ID_AMD => number(board.pci_id),
            CL_DEVICE_TOPOLOGY_AMD => Info::PciBus(self.core.index() as u8 + 1),
            CL_DEVICE_GFXIP_MAJOR_AMD => number(major.parse().ok()?),
            CL_DEVICE_GFXIP_MINOR_AMD => number(rest.chars().next()?.to_digit(16)?),
            // In KiB: all that is free, and the largest block, which is the same.
            CL_DEVICE_GLOBAL_FREE_MEMORY_AMD => {
                Info::Sizes(vec![(self.core.free_memory()? >> 10) as usize; 2])
            }
            CL_DEVICE_WAVEFRONT_WIDTH_AMD => number(facts.wave_size?),
            CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD => number(4),
            CL_DEVICE_SIMD_WIDTH_AMD => number(board.simd_width),
            CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD => number(1),
            CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD => number(board.memory_width / 32),
            CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD => number(4),
            CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD => number(256),
            CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD => number(facts.local_memory as u32),
            CL_DEVICE_LOCAL_MEM_BANKS_AMD => number(32),
            CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD => number(8),
            CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD
            | CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD
            | CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD => number(0),
            CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD => Info::Size(256),
            CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => Info::Size(facts.max_group_size),
            CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD => Info::Size(16 << 10),
            CL_DEVICE_PROFILING_TIMER_OFFSET_AMD => Info::Ulong(0),
            _ => return None,
        })
    }
}
