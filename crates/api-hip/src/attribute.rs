//! The facts about a device, as HIP names them.

use ironwave_core::{Board, DeviceInfo, DeviceKind, Features};

use crate::error::invalid;
use crate::handle::c_enum;
use crate::memory::PITCH_ALIGNMENT;
use crate::{Hip, Result};

c_enum! {
    /// `hipDeviceAttribute_t`
    DeviceAttribute: "hipDeviceAttribute" {
        EccEnabled = 0,
        AccessPolicyMaxWindowSize = 1,
        AsyncEngineCount = 2,
        CanMapHostMemory = 3,
        CanUseHostPointerForRegisteredMem = 4,
        ClockRate = 5,
        ComputeMode = 6,
        ComputePreemptionSupported = 7,
        ConcurrentKernels = 8,
        ConcurrentManagedAccess = 9,
        CooperativeLaunch = 10,
        CooperativeMultiDeviceLaunch = 11,
        DeviceOverlap = 12,
        DirectManagedMemAccessFromHost = 13,
        GlobalL1CacheSupported = 14,
        HostNativeAtomicSupported = 15,
        Integrated = 16,
        IsMultiGpuBoard = 17,
        KernelExecTimeout = 18,
        L2CacheSize = 19,
        LocalL1CacheSupported = 20,
        Luid = 21,
        LuidDeviceNodeMask = 22,
        ComputeCapabilityMajor = 23,
        ManagedMemory = 24,
        MaxBlocksPerMultiProcessor = 25,
        MaxBlockDimX = 26,
        MaxBlockDimY = 27,
        MaxBlockDimZ = 28,
        MaxGridDimX = 29,
        MaxGridDimY = 30,
        MaxGridDimZ = 31,
        MaxSurface1D = 32,
        MaxSurface1DLayered = 33,
        MaxSurface2D = 34,
        MaxSurface2DLayered = 35,
        MaxSurface3D = 36,
        MaxSurfaceCubemap = 37,
        MaxSurfaceCubemapLayered = 38,
        MaxTexture1DWidth = 39,
        MaxTexture1DLayered = 40,
        MaxTexture1DLinear = 41,
        MaxTexture1DMipmap = 42,
        MaxTexture2DWidth = 43,
        MaxTexture2DHeight = 44,
        MaxTexture2DGather = 45,
        MaxTexture2DLayered = 46,
        MaxTexture2DLinear = 47,
        MaxTexture2DMipmap = 48,
        MaxTexture3DWidth = 49,
        MaxTexture3DHeight = 50,
        MaxTexture3DDepth = 51,
        MaxTexture3DAlt = 52,
        MaxTextureCubemap = 53,
        MaxTextureCubemapLayered = 54,
        MaxThreadsDim = 55,
        MaxThreadsPerBlock = 56,
        MaxThreadsPerMultiProcessor = 57,
        MaxPitch = 58,
        MemoryBusWidth = 59,
        MemoryClockRate = 60,
        ComputeCapabilityMinor = 61,
        MultiGpuBoardGroupID = 62,
        MultiprocessorCount = 63,
        PageableMemoryAccess = 65,
        PageableMemoryAccessUsesHostPageTables = 66,
        PciBusId = 67,
        PciDeviceId = 68,
        PciDomainID = 69,
        PersistingL2CacheMaxSize = 70,
        MaxRegistersPerBlock = 71,
        MaxRegistersPerMultiprocessor = 72,
        ReservedSharedMemPerBlock = 73,
        MaxSharedMemoryPerBlock = 74,
        SharedMemPerBlockOptin = 75,
        SharedMemPerMultiprocessor = 76,
        SingleToDoublePrecisionPerfRatio = 77,
        StreamPrioritiesSupported = 78,
        SurfaceAlignment = 79,
        TccDriver = 80,
        TextureAlignment = 81,
        TexturePitchAlignment = 82,
        TotalConstantMemory = 83,
        TotalGlobalMem = 84,
        UnifiedAddressing = 85,
        WarpSize = 87,
        MemoryPoolsSupported = 88,
        VirtualMemoryManagementSupported = 89,
        HostRegisterSupported = 90,
        MemoryPoolSupportedHandleTypes = 91,
        HostNumaId = 92,
        DmaBufSupported = 93,
        GPUDirectRDMAWithHipVMMSupported = 94,
        HandleTypeFabricSupported = 95,
        HostAllocDmaBufSupported = 96,
        GPUDirectRDMASupported = 97,
        GPUDirectRDMAFlushWritesOptions = 98,
        GPUDirectRDMAWritesOrdering = 99,
        ClockInstructionRate = 10000,
        MaxSharedMemoryPerMultiprocessor = 10002,
        CooperativeMultiDeviceUnmatchedFunc = 10007,
        CooperativeMultiDeviceUnmatchedGridDim = 10008,
        CooperativeMultiDeviceUnmatchedBlockDim = 10009,
        CooperativeMultiDeviceUnmatchedSharedMem = 10010,
        IsLargeBar = 10011,
        AsicRevision = 10012,
        CanUseStreamWaitValue = 10013,
        ImageSupport = 10014,
        PhysicalMultiProcessorCount = 10015,
        FineGrainSupport = 10016,
        WallClockRate = 10017,
        NumberOfXccs = 10018,
        MaxAvailableVgprsPerThread = 10019,
        PciChipId = 10020,
        ExpertSchedMode = 10021,
        MaxDynDataPrefetchRegions = 10022,
    }
}

/// The part of `hipDeviceProp_t` that is not a [`DeviceAttribute`], and its most used fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceProp {
    /// The device's name.
    pub name: String,
    /// Its instruction set with its features, such as `gfx90a:sramecc+:xnack-`, or nothing.
    pub gcn_arch_name: String,
    /// Sixteen characters that tell it from the runtime's other devices.
    pub uuid: [u8; 16],
    /// Device memory, in bytes.
    pub total_global_mem: usize,
    /// Shared memory of one block, in bytes.
    pub shared_mem_per_block: usize,
    /// The threads that run in lockstep.
    pub warp_size: usize,
    /// The most threads in one block.
    pub max_threads_per_block: usize,
    /// The number of compute units.
    pub multi_processor_count: usize,
    /// The most layers of a layered array.
    pub max_texture_layers: usize,
}

pub(crate) fn warp_size(info: &DeviceInfo) -> usize {
    info.wave_size.unwrap_or(1).max(1) as usize
}

/// The threads that one compute unit holds at once.
pub(crate) fn resident_threads(info: &DeviceInfo) -> usize {
    info.max_group_size.max(2048)
}

/// The major and minor version in a name such as `gfx90a` or `gfx1100`.
fn capability(info: &DeviceInfo) -> Option<(u64, u64)> {
    let digits = info.target.as_deref()?.strip_prefix("gfx")?;
    let digits = digits.split(':').next()?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let minor = rest.chars().next()?.to_digit(16)?;
    Some((major.parse().ok()?, minor.into()))
}

impl Hip {
    /// `hipGetDeviceProperties`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn get_device_properties(&self, device: usize) -> Result<DeviceProp> {
        let info = self.info(device)?;
        let mut uuid = [0; 16];
        uuid.copy_from_slice(self::uuid(device).as_bytes());
        Ok(DeviceProp {
            name: info.name.clone(),
            gcn_arch_name: match &info.details.board {
                Some(board) => board.target_id.clone(),
                None => info.target.clone().unwrap_or_default(),
            },
            uuid,
            total_global_mem: self.device_total_mem(device)?,
            shared_mem_per_block: info.local_memory,
            warp_size: warp_size(info),
            max_threads_per_block: info.max_group_size,
            multi_processor_count: info.compute_units as usize,
            max_texture_layers: info.details.images.layers,
        })
    }

    /// `hipDeviceTotalMem`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_total_mem(&self, device: usize) -> Result<usize> {
        Ok(usize::try_from(self.info(device)?.global_memory).unwrap_or(usize::MAX))
    }

    /// `hipDeviceGetPCIBusId`. Backends do not know the bus, so the address only numbers devices.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_get_pci_bus_id(&self, device: usize) -> Result<String> {
        let bus = self.device_get_attribute(DeviceAttribute::PciBusId, device)?;
        Ok(format!("0000:{bus:02x}:00.0"))
    }

    /// `hipDeviceGetByPCIBusId`: `domain:bus:device`, with or without `.function`.
    ///
    /// # Errors
    /// `InvalidValue` if no device has that address.
    pub fn device_get_by_pci_bus_id(&self, id: &str) -> Result<usize> {
        let numbers = |id: &str| -> Vec<Option<u32>> {
            let parts = id.split('.').next().unwrap_or_default().split(':');
            parts.map(|n| u32::from_str_radix(n, 16).ok()).collect()
        };
        let is_there = |device: &usize| {
            let ours = self.device_get_pci_bus_id(*device);
            ours.is_ok_and(|ours| numbers(&ours) == numbers(id))
        };
        let found = (0..self.get_device_count()).find(is_there);
        found.ok_or_else(|| invalid(format!("no device is at `{id}`")))
    }

    pub(crate) fn is_coherent(&self, device: usize) -> Result<bool> {
        let features = self.info(device)?.features;
        Ok(features.contains(Features::COHERENT_HOST_MEMORY))
    }

    /// `hipDeviceGetAttribute`. What the device lacks, or its backend does not tell, is zero.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_get_attribute(&self, attribute: DeviceAttribute, device: usize) -> Result<i32> {
        use DeviceAttribute as A;
        let info = self.info(device)?;
        let (board, images) = (info.details.board.as_ref(), &info.details.images);
        let sheet = |fact: fn(&Board) -> u32| board.map_or(0, fact).into();
        let has = |features: Features| u64::from(info.features.contains(features));
        let value: u64 = match attribute {
            A::MaxThreadsPerBlock | A::MaxThreadsDim => info.max_group_size as u64,
            A::MaxBlockDimX => info.max_group_dims[0] as u64,
            A::MaxBlockDimY => info.max_group_dims[1] as u64,
            A::MaxBlockDimZ => info.max_group_dims[2] as u64,
            A::MaxGridDimX => info.max_grid_dims[0],
            A::MaxGridDimY => info.max_grid_dims[1],
            A::MaxGridDimZ => info.max_grid_dims[2],
            A::MaxSharedMemoryPerBlock
            | A::SharedMemPerBlockOptin
            | A::SharedMemPerMultiprocessor
            | A::MaxSharedMemoryPerMultiprocessor => info.local_memory as u64,
            A::TotalGlobalMem => info.global_memory,
            A::TotalConstantMemory | A::MaxPitch => info.max_allocation,
            A::WarpSize => warp_size(info) as u64,
            A::MultiprocessorCount | A::PhysicalMultiProcessorCount => info.compute_units.into(),
            A::MaxThreadsPerMultiProcessor => resident_threads(info) as u64,
            A::MaxBlocksPerMultiProcessor => (resident_threads(info) / warp_size(info)) as u64,
            A::ComputeCapabilityMajor => capability(info).unwrap_or_default().0,
            A::ComputeCapabilityMinor => capability(info).unwrap_or_default().1,
            // The clocks are those that the simulator's kernels read.
            A::ClockRate | A::ClockInstructionRate => sheet(|_| 1_000_000),
            A::MemoryClockRate => sheet(|it| it.memory_clock_mhz * 1000),
            A::WallClockRate => sheet(|_| 100_000),
            A::MemoryBusWidth => sheet(|it| it.memory_width),
            A::L2CacheSize => board.map_or(0, |_| info.details.cache_size),
            A::MaxRegistersPerBlock | A::MaxRegistersPerMultiprocessor => sheet(|_| 65536),
            A::MaxAvailableVgprsPerThread => sheet(|it| it.registers),
            A::PciChipId => sheet(|it| it.pci_id),
            A::NumberOfXccs => board.map_or(1, |it| it.dies).into(),
            A::VirtualMemoryManagementSupported => has(Features::VIRTUAL_MEMORY),
            A::PciBusId => device as u64 + 1,
            A::TextureAlignment | A::TexturePitchAlignment | A::SurfaceAlignment => {
                PITCH_ALIGNMENT as u64
            }
            A::ImageSupport => has(Features::IMAGES | Features::HIP_SOURCE),
            A::MaxTexture1DWidth
            | A::MaxTexture2DWidth
            | A::MaxTexture2DLinear
            | A::MaxTexture1DLayered
            | A::MaxTexture2DLayered
            | A::MaxSurface1D
            | A::MaxSurface2D
            | A::MaxSurface1DLayered
            | A::MaxSurface2DLayered => images.size_2d[0] as u64,
            A::MaxTexture2DHeight => images.size_2d[1] as u64,
            A::MaxTexture3DWidth | A::MaxSurface3D => images.size_3d[0] as u64,
            A::MaxTexture3DHeight => images.size_3d[1] as u64,
            A::MaxTexture3DDepth => images.size_3d[2] as u64,
            A::MaxTexture1DLinear => images.buffer_pixels as u64,
            A::Integrated => (info.kind == DeviceKind::Cpu || info.details.unified_memory).into(),
            A::CooperativeLaunch | A::CooperativeMultiDeviceLaunch => {
                has(Features::COOPERATIVE_LAUNCH)
            }
            A::ManagedMemory | A::ConcurrentManagedAccess | A::DirectManagedMemAccessFromHost => {
                has(Features::MANAGED_MEMORY | Features::COHERENT_HOST_MEMORY)
            }
            A::HostNativeAtomicSupported
            | A::FineGrainSupport
            | A::CanUseHostPointerForRegisteredMem => has(Features::COHERENT_HOST_MEMORY),
            A::AsyncEngineCount => 2,
            A::CanMapHostMemory
            | A::CanUseStreamWaitValue
            | A::ConcurrentKernels
            | A::DeviceOverlap
            | A::GlobalL1CacheSupported
            | A::HostRegisterSupported
            | A::LocalL1CacheSupported
            | A::MemoryPoolsSupported
            | A::SingleToDoublePrecisionPerfRatio
            | A::StreamPrioritiesSupported
            | A::UnifiedAddressing => 1,
            _ => 0,
        };
        Ok(i32::try_from(value).unwrap_or(i32::MAX))
    }
}

/// The sixteen hexadecimal digits that identify a device.
#[doc(hidden)]
pub fn uuid(device: usize) -> String {
    format!("{:016x}", 0x1207_3a7e_0000_0001 + device as u64)
}
