//! Finding devices, reading their facts, and making one current for a call.

use std::any::Any;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use ironwave_amdgpu::Target;
use ironwave_core::backend::Device;
use ironwave_core::{Arithmetic, DeviceInfo, DeviceKind, Error, Features, Result};

use crate::NAME;
use crate::clock::Clock;
use crate::sys::table::*;
use crate::sys::{Api, Call, Origin, Raw, call};

/// What every AMD GPU has in OpenCL C.
const AMD_EXTENSIONS: &str = "cl_khr_byte_addressable_store cl_khr_fp16 cl_khr_fp64 \
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics \
    cl_khr_int64_base_atomics cl_khr_int64_extended_atomics cl_khr_local_int32_base_atomics \
    cl_khr_local_int32_extended_atomics";

#[derive(Clone)]
pub(crate) struct HipDevice {
    pub gpu: Arc<Gpu>,
    pub clock: Arc<Clock>,
}

/// The part of a device that native objects keep alive.
pub(crate) struct Gpu {
    pub api: Arc<Api>,
    pub ordinal: i32,
    pub info: DeviceInfo,
    pub isa: Isa,
    /// The largest grid, in work-groups.
    pub max_groups: [usize; 3],
    /// The largest pitch of a two-dimensional copy.
    pub max_pitch: usize,
    /// It is the runtime's only device, so it is always current.
    is_alone: bool,
    /// Its primary context, on NVIDIA.
    primary: OnceLock<Raw>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Isa {
    Amd(Target),
    /// The compute capability, such as 90.
    Nvidia(i32),
}

impl HipDevice {
    pub fn of(device: &dyn Device) -> Result<&Self> {
        let foreign = || Error::invalid("device", "it belongs to another backend");
        (device as &dyn Any).downcast_ref().ok_or_else(foreign)
    }
}

impl Device for HipDevice {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }
}

/// The devices of the first runtime that has any.
pub(crate) fn discover(origin: &Origin) -> Result<Vec<Arc<dyn Device>>> {
    let mut problems = Vec::new();
    for api in origin.candidates() {
        match api.and_then(|api| devices_of(Arc::new(api))) {
            Ok(devices) => return Ok(devices),
            Err(problem) => problems.push(problem),
        }
    }
    Err(Error::Unavailable {
        backend: NAME.into(),
        reason: problems.join("; "),
    })
}

fn devices_of(api: Arc<Api>) -> Result<Vec<Arc<dyn Device>>, String> {
    let name = format!("{} ({})", api.title(), api.file.display());
    let mut count = 0;
    // SAFETY: these only write the count.
    let counted = unsafe {
        call!(api, hipInit(0)).and_then(|()| call!(api, hipGetDeviceCount(&raw mut count)))
    };
    match counted {
        Err(refusal) if ![hipErrorNoDevice, hipErrorInvalidDevice].contains(&refusal.code) => {
            return Err(format!("{name} cannot start: {}", Error::from(refusal)));
        }
        _ if count > 0 => {}
        _ if api.cuda.is_some() => return Err(format!("{name} finds no device")),
        _ => {
            let needs = "it needs an AMD GPU, the amdgpu driver and access to /dev/kfd";
            return Err(format!("{name} finds no device: {needs}"));
        }
    }
    let device = |ordinal: i32| {
        let gpu = Gpu::read(&api, ordinal, count == 1);
        let gpu = gpu.map_err(|error| format!("{name} cannot describe device {ordinal}: {error}"));
        Ok(Arc::new(HipDevice {
            gpu: Arc::new(gpu?),
            clock: Arc::default(),
        }) as _)
    };
    (0..count).map(device).collect()
}

fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

/// The instruction set of an AMD GPU, which only its property struct has.
fn amd_target(api: &Api, ordinal: i32) -> Result<Target> {
    #[repr(align(8))]
    struct Properties([u8; PROPERTIES_6.0]);
    let mut properties = Properties([0; _]);
    let out = properties.0.as_mut_ptr().cast();
    // SAFETY: there is room for the larger of the two structs.
    let (_, offset) = unsafe {
        match api.table.hipGetDevicePropertiesR0600 {
            Some(_) => call!(api, hipGetDevicePropertiesR0600?(out, ordinal)).and(Ok(PROPERTIES_6)),
            None => call!(api, hipGetDeviceProperties?(out, ordinal)).and(Ok(PROPERTIES_5)),
        }
    }?;
    let target = text(&properties.0[offset..]).parse::<Target>();
    target.map_err(|error| Error::Unsupported(error.to_string()))
}

impl Gpu {
    fn read(api: &Arc<Api>, ordinal: i32, is_alone: bool) -> Result<Self> {
        let fact = |which: i32| -> Call<usize> {
            let mut value = 0;
            // SAFETY: it only writes the value.
            unsafe { call!(api, hipDeviceGetAttribute(&raw mut value, which, ordinal)) }?;
            Ok(value as u32 as usize)
        };
        let has = |which: i32| fact(which).is_ok_and(|value| value != 0);
        let (mut name, mut memory) = ([0_u8; 256], 0);
        // SAFETY: the name has room for this length and a terminator.
        unsafe {
            call!(
                api,
                hipDeviceGetName(name.as_mut_ptr().cast(), 255, ordinal)
            )?;
            call!(api, hipDeviceTotalMem(&raw mut memory, ordinal))?;
        }
        let isa = match api.cuda {
            None => Isa::Amd(amd_target(api, ordinal)?),
            Some(_) => {
                let major = fact(hipDeviceAttributeComputeCapabilityMajor)?;
                let minor = fact(hipDeviceAttributeComputeCapabilityMinor)?;
                Isa::Nvidia((major * 10 + minor) as i32)
            }
        };
        let is_amd = api.cuda.is_none();
        let max_groups = [
            fact(hipDeviceAttributeMaxGridDimX)?,
            fact(hipDeviceAttributeMaxGridDimY)?,
            fact(hipDeviceAttributeMaxGridDimZ)?,
        ];

        let mut info = DeviceInfo::default();
        let (vendor, platform, target) = match &isa {
            Isa::Amd(target) => (
                "Advanced Micro Devices, Inc.",
                "AMD HIP",
                target.to_string(),
            ),
            Isa::Nvidia(number) => ("NVIDIA Corporation", "NVIDIA CUDA", format!("sm_{number}")),
        };
        // ROCm gives no name for a GPU that its table of product names lacks.
        info.name = Some(text(&name))
            .filter(|it| !it.is_empty())
            .unwrap_or(target.clone());
        (info.vendor, info.platform) = (vendor.into(), platform.into());
        (info.driver, info.target) = (api.title(), Some(target));
        info.kind = DeviceKind::Gpu;
        info.compute_units = fact(hipDeviceAttributeMultiprocessorCount)? as u32;
        info.wave_size = Some(fact(hipDeviceAttributeWarpSize)? as u32);
        info.max_group_size = fact(hipDeviceAttributeMaxThreadsPerBlock)?;
        info.max_group_dims = [
            fact(hipDeviceAttributeMaxBlockDimX)?,
            fact(hipDeviceAttributeMaxBlockDimY)?,
            fact(hipDeviceAttributeMaxBlockDimZ)?,
        ];
        // AMD's dispatch packet counts work-items in 32 bits.
        let most = if is_amd { u32::MAX.into() } else { u64::MAX };
        let items = |axis: usize| (max_groups[axis] * info.max_group_dims[axis]) as u64;
        info.max_grid_dims = std::array::from_fn(|axis| items(axis).min(most));
        info.local_memory = fact(hipDeviceAttributeMaxSharedMemoryPerBlock)?;
        (info.global_memory, info.max_allocation) = (memory as u64, memory as u64);
        // Without concurrent access NVIDIA faults a host that looks while any kernel runs.
        let is_managed = has(hipDeviceAttributeManagedMemory)
            && (is_amd || has(hipDeviceAttributeConcurrentManagedAccess));
        let is_cooperative = has(hipDeviceAttributeCooperativeLaunch)
            && api.table.hipModuleLaunchCooperativeKernel.is_some();
        info.features = Features::DOUBLE
            | Features::HALF
            | Features::COHERENT_HOST_MEMORY
            | Features::HIP_SOURCE
            | Features::PROGRAM_VARIABLES;
        for (feature, is_present) in [
            (Features::MANAGED_MEMORY, is_managed),
            (Features::COOPERATIVE_LAUNCH, is_cooperative),
            (Features::OPENCL_SOURCE | Features::CODE_OBJECTS, is_amd),
        ] {
            info.features.set(feature, is_present);
        }

        let (details, known) = (&mut info.details, |which: i32| fact(which).unwrap_or(0));
        let ieee = Arithmetic::all() - Arithmetic::SOFTWARE - Arithmetic::EXACT_DIVIDE_SQRT;
        details.vendor_id = if is_amd { 0x1002 } else { 0x10de };
        details.clock_mhz = known(hipDeviceAttributeClockRate) as u32 / 1000;
        details.timer_resolution = 1000;
        details.cache_size = known(hipDeviceAttributeL2CacheSize) as u64;
        details.cache_line = if is_amd { 64 } else { 128 };
        details.alignment = 128;
        details.constant_memory = known(hipDeviceAttributeTotalConstantMemory) as u64;
        details.max_constant_arguments = 8;
        details.max_argument_bytes = 4096;
        details.max_variable_size = memory;
        details.printf_buffer = 1 << 20;
        details.dedicated_local_memory = true;
        details.error_correction = has(hipDeviceAttributeEccEnabled);
        details.unified_memory = has(hipDeviceAttributeIntegrated);
        details.fine_grained_memory = true;
        details.partial_groups = api.table.hipExtModuleLaunchKernel.is_some();
        details.linker = is_amd;
        details.vector_widths = [4, 2, 1, 1, 1, 1, 2];
        details.arithmetic = [ieee | Arithmetic::EXACT_DIVIDE_SQRT, ieee, ieee];
        if is_amd {
            details.opencl_c.versions = vec![(1, 0), (1, 1), (1, 2)];
            details.opencl_c.extensions = AMD_EXTENSIONS.split(' ').map(String::from).collect();
        }
        Ok(Self {
            api: api.clone(),
            ordinal,
            info,
            isa,
            max_groups,
            max_pitch: known(hipDeviceAttributeMaxPitch),
            is_alone,
            primary: OnceLock::new(),
        })
    }

    /// Makes this the thread's device until the result is dropped. An embedding program shares that
    /// state, so it is then put back.
    ///
    /// That program may also be capturing a graph, on any thread. A query, a wait, an allocation or
    /// a free would then fail and spoil the capture, unless this thread's capture mode is relaxed.
    pub fn enter(&self) -> Call<Scope<'_>> {
        let (mut scope, mut mode) = (self.enter_stream()?, hipStreamCaptureModeRelaxed);
        if let Some(exchange) = self.api.table.hipThreadExchangeStreamCaptureMode {
            // SAFETY: it only swaps the mode.
            let is_swapped = unsafe { exchange(&raw mut mode) } == hipSuccess;
            scope.capture_mode = is_swapped.then_some(mode);
        }
        Ok(scope)
    }

    /// Like [`Gpu::enter`], for calls that only put work on a stream, which no capture forbids.
    #[inline(always)]
    pub fn enter_stream(&self) -> Call<Scope<'_>> {
        let api = &*self.api;
        let mut previous = None;
        // SAFETY: these calls only read and set the thread's device, to one that exists.
        unsafe {
            if let Some(cuda) = api.cuda {
                let (ours, mut current) = (self.primary()?, Raw(null_mut()));
                api.check(
                    "cuCtxGetCurrent",
                    (cuda.cuCtxGetCurrent)(&raw mut current.0),
                )?;
                if current != ours {
                    api.check("cuCtxSetCurrent", (cuda.cuCtxSetCurrent)(ours.0))?;
                    // To CUDA's runtime a thread with no context is on the first device anyway.
                    let is_same = current.0.is_null() && self.ordinal == 0;
                    previous = (!is_same).then_some(Previous::Context(current));
                }
            } else if !self.is_alone {
                let mut current = 0;
                call!(api, hipGetDevice?(&raw mut current))?;
                if current != self.ordinal {
                    call!(api, hipSetDevice?(self.ordinal))?;
                    previous = Some(Previous::Device(current));
                }
            }
        }
        Ok(Scope {
            api,
            previous,
            capture_mode: None,
        })
    }

    #[inline]
    fn primary(&self) -> Call<Raw> {
        if let (None, Some(cuda)) = (self.primary.get(), self.api.cuda) {
            let refused = |code| self.api.refusal("cuDevicePrimaryCtxRetain", code);
            let _ = (self.primary).set(Raw(cuda.primary(self.ordinal).map_err(refused)?));
        }
        Ok(self.primary.get().copied().unwrap_or(Raw(null_mut())))
    }

    /// Runs the call that frees a native object. Nobody is left to hear of a failure.
    pub fn release(&self, free: impl FnOnce(&Api) -> Call) {
        if let Err(refusal) = self.enter().and_then(|_scope| free(&self.api)) {
            tracing::debug!(?refusal, "the runtime did not free an object");
        }
    }
}

#[must_use]
pub(crate) struct Scope<'a> {
    api: &'a Api,
    previous: Option<Previous>,
    capture_mode: Option<i32>,
}

enum Previous {
    Device(i32),
    Context(Raw),
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the thread had both when the scope began.
        unsafe {
            if let Some(mut mode) = self.capture_mode {
                _ = call!(self.api, hipThreadExchangeStreamCaptureMode?(&raw mut mode));
            }
            match (&self.previous, self.api.cuda) {
                (Some(Previous::Device(it)), _) => _ = call!(self.api, hipSetDevice?(*it)),
                (Some(Previous::Context(it)), Some(cuda)) => _ = (cuda.cuCtxSetCurrent)(it.0),
                _ => {}
            }
        }
    }
}
