//! `hipDeviceProp_t`, before ROCm 6 and since.

use ironwave_api_hip::{DeviceAttribute as A, Result};

use crate::abi::c_structs;
use crate::process::hip;
use crate::{Abi, StructLayout};

/// The bits of `hipDeviceArch_t`: atomics, doubles, warp functions, system fences and 3D grids.
const ARCH: u32 = 0b1001_0111_1111_1111;

c_structs! {
    Prop5 = "hipDeviceProp_t" {
        name: [u8; 256],
        totalGlobalMem: usize,
        sharedMemPerBlock: usize,
        regsPerBlock: i32,
        warpSize: i32,
        maxThreadsPerBlock: i32,
        maxThreadsDim: [i32; 3],
        maxGridSize: [i32; 3],
        clockRate: i32,
        memoryClockRate: i32,
        memoryBusWidth: i32,
        totalConstMem: usize,
        major: i32,
        minor: i32,
        multiProcessorCount: i32,
        l2CacheSize: i32,
        maxThreadsPerMultiProcessor: i32,
        computeMode: i32,
        clockInstructionRate: i32,
        arch: u32,
        concurrentKernels: i32,
        pciDomainID: i32,
        pciBusID: i32,
        pciDeviceID: i32,
        maxSharedMemoryPerMultiProcessor: usize,
        isMultiGpuBoard: i32,
        canMapHostMemory: i32,
        gcnArch: i32,
        gcnArchName: [u8; 256],
        integrated: i32,
        cooperativeLaunch: i32,
        cooperativeMultiDeviceLaunch: i32,
        maxTexture1DLinear: i32,
        maxTexture1D: i32,
        maxTexture2D: [i32; 2],
        maxTexture3D: [i32; 3],
        hdpMemFlushCntl: usize,
        hdpRegFlushCntl: usize,
        memPitch: usize,
        textureAlignment: usize,
        texturePitchAlignment: usize,
        kernelExecTimeoutEnabled: i32,
        ECCEnabled: i32,
        tccDriver: i32,
        cooperativeMultiDeviceUnmatchedFunc: i32,
        cooperativeMultiDeviceUnmatchedGridDim: i32,
        cooperativeMultiDeviceUnmatchedBlockDim: i32,
        cooperativeMultiDeviceUnmatchedSharedMem: i32,
        isLargeBar: i32,
        asicRevision: i32,
        managedMemory: i32,
        directManagedMemAccessFromHost: i32,
        concurrentManagedAccess: i32,
        pageableMemoryAccess: i32,
        pageableMemoryAccessUsesHostPageTables: i32,
    }

    Prop6 = "hipDeviceProp_tR0600" {
        name: [u8; 256],
        uuid: [u8; 16],
        luid: [u8; 8],
        luidDeviceNodeMask: u32,
        totalGlobalMem: usize,
        sharedMemPerBlock: usize,
        regsPerBlock: i32,
        warpSize: i32,
        memPitch: usize,
        maxThreadsPerBlock: i32,
        maxThreadsDim: [i32; 3],
        maxGridSize: [i32; 3],
        clockRate: i32,
        totalConstMem: usize,
        major: i32,
        minor: i32,
        textureAlignment: usize,
        texturePitchAlignment: usize,
        deviceOverlap: i32,
        multiProcessorCount: i32,
        kernelExecTimeoutEnabled: i32,
        integrated: i32,
        canMapHostMemory: i32,
        computeMode: i32,
        maxTexture1D: i32,
        maxTexture1DMipmap: i32,
        maxTexture1DLinear: i32,
        maxTexture2D: [i32; 2],
        maxTexture2DMipmap: [i32; 2],
        maxTexture2DLinear: [i32; 3],
        maxTexture2DGather: [i32; 2],
        maxTexture3D: [i32; 3],
        maxTexture3DAlt: [i32; 3],
        maxTextureCubemap: i32,
        maxTexture1DLayered: [i32; 2],
        maxTexture2DLayered: [i32; 3],
        maxTextureCubemapLayered: [i32; 2],
        maxSurface1D: i32,
        maxSurface2D: [i32; 2],
        maxSurface3D: [i32; 3],
        maxSurface1DLayered: [i32; 2],
        maxSurface2DLayered: [i32; 3],
        maxSurfaceCubemap: i32,
        maxSurfaceCubemapLayered: [i32; 2],
        surfaceAlignment: usize,
        concurrentKernels: i32,
        ECCEnabled: i32,
        pciBusID: i32,
        pciDeviceID: i32,
        pciDomainID: i32,
        tccDriver: i32,
        asyncEngineCount: i32,
        unifiedAddressing: i32,
        memoryClockRate: i32,
        memoryBusWidth: i32,
        l2CacheSize: i32,
        persistingL2CacheMaxSize: i32,
        maxThreadsPerMultiProcessor: i32,
        streamPrioritiesSupported: i32,
        globalL1CacheSupported: i32,
        localL1CacheSupported: i32,
        sharedMemPerMultiprocessor: usize,
        regsPerMultiprocessor: i32,
        managedMemory: i32,
        isMultiGpuBoard: i32,
        multiGpuBoardGroupID: i32,
        hostNativeAtomicSupported: i32,
        singleToDoublePrecisionPerfRatio: i32,
        pageableMemoryAccess: i32,
        concurrentManagedAccess: i32,
        computePreemptionSupported: i32,
        canUseHostPointerForRegisteredMem: i32,
        cooperativeLaunch: i32,
        cooperativeMultiDeviceLaunch: i32,
        sharedMemPerBlockOptin: usize,
        pageableMemoryAccessUsesHostPageTables: i32,
        directManagedMemAccessFromHost: i32,
        maxBlocksPerMultiProcessor: i32,
        accessPolicyMaxWindowSize: i32,
        reservedSharedMemPerBlock: usize,
        hostRegisterSupported: i32,
        sparseHipArraySupported: i32,
        hostRegisterReadOnlySupported: i32,
        timelineSemaphoreInteropSupported: i32,
        memoryPoolsSupported: i32,
        gpuDirectRDMASupported: i32,
        gpuDirectRDMAFlushWritesOptions: u32,
        gpuDirectRDMAWritesOrdering: i32,
        memoryPoolSupportedHandleTypes: u32,
        deferredMappingHipArraySupported: i32,
        ipcEventSupported: i32,
        clusterLaunch: i32,
        unifiedFunctionPointers: i32,
        reserved: [i32; 63],
        hipReserved: [i32; 32],
        gcnArchName: [u8; 256],
        maxSharedMemoryPerMultiProcessor: usize,
        clockInstructionRate: i32,
        arch: u32,
        hdpMemFlushCntl: usize,
        hdpRegFlushCntl: usize,
        cooperativeMultiDeviceUnmatchedFunc: i32,
        cooperativeMultiDeviceUnmatchedGridDim: i32,
        cooperativeMultiDeviceUnmatchedBlockDim: i32,
        cooperativeMultiDeviceUnmatchedSharedMem: i32,
        isLargeBar: i32,
        asicRevision: i32,
    }
}

pub(crate) fn layout(abi: Abi) -> StructLayout {
    match abi {
        Abi::V5 => Prop5::LAYOUT,
        _ => Prop6::LAYOUT,
    }
}

fn text(text: &str) -> [u8; 256] {
    let mut bytes = text.bytes().take(255);
    std::array::from_fn(|_| bytes.next().unwrap_or(0))
}

/// Defines `of`, which fills the fields that both versions have and those that are listed.
macro_rules! filled {
    ($name:ident { $($field:ident = $attribute:ident,)* }
     |$facts:ident| $($other:ident = $value:expr),*) => {
        filled!(@all $name {
            $($field = $attribute,)*
            sharedMemPerBlock = MaxSharedMemoryPerBlock,
            regsPerBlock = MaxRegistersPerBlock,
            warpSize = WarpSize,
            maxThreadsPerBlock = MaxThreadsPerBlock,
            clockRate = ClockRate,
            memoryClockRate = MemoryClockRate,
            memoryBusWidth = MemoryBusWidth,
            totalConstMem = TotalConstantMemory,
            major = ComputeCapabilityMajor,
            minor = ComputeCapabilityMinor,
            multiProcessorCount = MultiprocessorCount,
            l2CacheSize = L2CacheSize,
            maxThreadsPerMultiProcessor = MaxThreadsPerMultiProcessor,
            clockInstructionRate = ClockInstructionRate,
            concurrentKernels = ConcurrentKernels,
            pciBusID = PciBusId,
            maxSharedMemoryPerMultiProcessor = MaxSharedMemoryPerMultiprocessor,
            canMapHostMemory = CanMapHostMemory,
            integrated = Integrated,
            cooperativeLaunch = CooperativeLaunch,
            cooperativeMultiDeviceLaunch = CooperativeMultiDeviceLaunch,
            memPitch = MaxPitch,
            maxTexture1D = MaxTexture1DWidth,
            maxTexture1DLinear = MaxTexture1DLinear,
            textureAlignment = TextureAlignment,
            texturePitchAlignment = TexturePitchAlignment,
            managedMemory = ManagedMemory,
            directManagedMemAccessFromHost = DirectManagedMemAccessFromHost,
            concurrentManagedAccess = ConcurrentManagedAccess,
        } |$facts| $($other = $value),*);
    };
    (@all $name:ident { $($field:ident = $attribute:ident,)* }
     |$facts:ident| $($other:ident = $value:expr),*) => {
        impl $name {
            pub fn of(device: usize) -> Result<Self> {
                let $facts = hip()?.get_device_properties(device)?;
                let get = |attribute: A| hip()?.device_get_attribute(attribute, device);
                let axes = |[x, y, z]: [A; 3]| -> Result<_> { Ok([get(x)?, get(y)?, get(z)?]) };
                Ok(Self {
                    name: text(&$facts.name),
                    gcnArchName: text(&$facts.gcn_arch_name),
                    totalGlobalMem: $facts.total_global_mem,
                    maxThreadsDim: axes([A::MaxBlockDimX, A::MaxBlockDimY, A::MaxBlockDimZ])?,
                    maxGridSize: axes([A::MaxGridDimX, A::MaxGridDimY, A::MaxGridDimZ])?,
                    maxTexture2D: [get(A::MaxTexture2DWidth)?, get(A::MaxTexture2DHeight)?],
                    maxTexture3D: axes([A::MaxTexture3DWidth, A::MaxTexture3DHeight, A::MaxTexture3DDepth])?,
                    arch: ARCH,
                    $($field: get(A::$attribute)? as _,)*
                    $($other: $value,)*
                    ..Self::default()
                })
            }
        }
    };
}

/// The number that ROCm 5 gives a target: 910 for `gfx90a`.
fn arch_number(name: &str) -> Option<i32> {
    let digits = name.strip_prefix("gfx")?.split(':').next()?;
    let (rest, stepping) = digits.split_at_checked(digits.len().checked_sub(1)?)?;
    Some(rest.parse::<i32>().ok()? * 10 + i32::from_str_radix(stepping, 16).ok()?)
}

filled!(Prop5 {} | facts | gcnArch = arch_number(&facts.gcn_arch_name).unwrap_or(0));

filled!(Prop6 {
    deviceOverlap = DeviceOverlap,
    surfaceAlignment = SurfaceAlignment,
    asyncEngineCount = AsyncEngineCount,
    unifiedAddressing = UnifiedAddressing,
    streamPrioritiesSupported = StreamPrioritiesSupported,
    globalL1CacheSupported = GlobalL1CacheSupported,
    localL1CacheSupported = LocalL1CacheSupported,
    sharedMemPerMultiprocessor = SharedMemPerMultiprocessor,
    regsPerMultiprocessor = MaxRegistersPerMultiprocessor,
    hostNativeAtomicSupported = HostNativeAtomicSupported,
    singleToDoublePrecisionPerfRatio = SingleToDoublePrecisionPerfRatio,
    canUseHostPointerForRegisteredMem = CanUseHostPointerForRegisteredMem,
    sharedMemPerBlockOptin = SharedMemPerBlockOptin,
    maxBlocksPerMultiProcessor = MaxBlocksPerMultiProcessor,
    hostRegisterSupported = HostRegisterSupported,
    memoryPoolsSupported = MemoryPoolsSupported,
    maxSurface1D = MaxSurface1D,
} |facts| uuid = facts.uuid);

impl Prop6 {
    /// Adds the limits that repeat those of plain textures.
    pub fn with_image_limits(mut self, device: usize) -> Result<Self> {
        let layers = crate::param::int(hip()?.get_device_properties(device)?.max_texture_layers);
        let [width, height] = self.maxTexture2D;
        (self.maxSurface2D, self.maxSurface3D) = (self.maxTexture2D, self.maxTexture3D);
        self.maxTexture2DLinear = [width, height, width.saturating_mul(16)];
        [self.maxTexture1DLayered, self.maxSurface1DLayered] = [[width, layers]; 2];
        [self.maxTexture2DLayered, self.maxSurface2DLayered] = [[width, height, layers]; 2];
        Ok(self)
    }
}

const _: () = assert!(size_of::<Prop5>() == 792 && size_of::<Prop6>() == 1472);
