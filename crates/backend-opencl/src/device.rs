//! Finds the installed platforms, and reads the facts of their devices.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use ironwave_core::backend::Device;
use ironwave_core::{DeviceInfo, DeviceKind, Error, Features, Result};
use opencl_sys as cl;

use crate::sys::{Call, Query, Raw, call, lock, query};
use crate::{NAME, OpenCl};

/// The platform of Ironwave's own ICD, which may be the very caller of this backend.
pub(crate) const OWN_PLATFORM: &str = "Ironwave";
const INSTALL_DRIVER: &str = "install your GPU's OpenCL driver, or PoCL to run on the CPU \
    (Debian and Ubuntu: pocl-opencl-icd). The loader finds a driver through its .icd file in \
    /etc/OpenCL/vendors";

/// A driver that needs treatment of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Driver {
    /// It loads AMD code objects.
    Amd,
    /// It takes sub-buffers at any offset, and mishandles SVM pointers as arguments.
    Nvidia,
    /// It is not thread-safe.
    Oclgrind,
    Other,
}

/// The shared virtual memory that a device has. Each level includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Svm {
    None,
    Coarse,
    Fine,
}

#[derive(Clone)]
pub(crate) struct ClDevice {
    pub id: Raw,
    pub platform: Raw,
    pub driver: Driver,
    pub svm: Svm,
    /// Whether it runs work-groups that do not divide the grid.
    pub partial_groups: bool,
    /// The multiple of bytes at which it promises that a sub-buffer can start.
    pub alignment: usize,
    pub info: DeviceInfo,
}

impl Device for ClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }
}

fn unavailable(reason: String) -> Error {
    let backend = NAME.to_owned();
    Error::Unavailable { backend, reason }
}

/// The usable devices of the platforms that `settings` selects, the preferred one first.
pub(crate) fn discover(settings: &OpenCl) -> Result<Vec<Arc<dyn Device>>> {
    // Loaders and drivers start up inside these calls, and not all do so under a lock.
    static START_UP: Mutex<()> = Mutex::new(());
    let _alone = lock(&START_UP);

    let (mut devices, mut problems) = (Vec::new(), Vec::new());
    for (platform, name) in select(platforms(settings)?, settings.platform.as_deref())? {
        let ids = device_ids(platform).unwrap_or_default();
        if ids.is_empty() {
            problems.push(format!("platform `{name}` has no device"));
        }
        for id in ids {
            match ClDevice::read(Raw(id), platform, &name, settings.svm) {
                Ok(device) => devices.push(device),
                Err(error) => {
                    tracing::warn!(platform = name, %error, "leaving out a device");
                    problems.push(format!("a device of `{name}` is left out ({error})"));
                }
            }
        }
    }
    if devices.is_empty() {
        let problems = problems.join("; ");
        return Err(unavailable(format!("{problems}: {INSTALL_DRIVER}")));
    }
    devices.sort_by_key(|device| match device.info.kind {
        DeviceKind::Gpu => 0,
        DeviceKind::Cpu => 2,
        DeviceKind::Simulated => 3,
        _ => 1,
    });
    let share = |device: ClDevice| Arc::new(device) as Arc<dyn Device>;
    Ok(devices.into_iter().map(share).collect())
}

fn device_ids(Raw(platform): Raw) -> Call<Vec<*mut c_void>> {
    let (all, none, mut count) = (cl::CL_DEVICE_TYPE_ALL, std::ptr::null_mut(), 0);
    // SAFETY: the platform is a listed one, and this only writes the count.
    unsafe { call!(clGetDeviceIDs(platform, all, 0, none, &raw mut count)) }?;
    let mut ids = vec![std::ptr::null_mut(); count as usize];
    // SAFETY: the list has room for `count` devices.
    unsafe {
        call!(clGetDeviceIDs(
            platform,
            all,
            count,
            ids.as_mut_ptr(),
            none.cast()
        ))
    }?;
    Ok(ids)
}

/// Every platform but our own, with its name. There is at least one.
fn platforms(settings: &OpenCl) -> Result<Vec<(Raw, String)>> {
    if !settings.loader || crate::direct::table().is_some() {
        let chosen = crate::direct::choose(settings.platform.as_deref().unwrap_or_default());
        let missing = || unavailable(format!("no OpenCL driver has a device: {INSTALL_DRIVER}"));
        return Ok(vec![chosen.ok_or_else(missing)?]);
    }
    if let Err(error) = cl3::load_library() {
        return Err(unavailable(format!(
            "cannot load the OpenCL loader ({error}): install it (Debian and Ubuntu: \
             ocl-icd-libopencl1), then {INSTALL_DRIVER}"
        )));
    }
    let ids = match cl3::platform::get_platform_ids() {
        Ok(ids) => ids,
        Err(cl::CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
        Err(code) => {
            let name = cl3::error_codes::error_text(code);
            return Err(unavailable(format!(
                "the OpenCL loader cannot list its platforms ({name}): reinstall it (Debian and \
                 Ubuntu: ocl-icd-libopencl1), and {INSTALL_DRIVER}"
            )));
        }
    };
    let named = ids.into_iter().filter_map(|id| {
        // SAFETY: the loader has just listed this platform.
        let name = unsafe { query!(clGetPlatformInfo(id, cl::CL_PLATFORM_NAME)) }.text();
        Some((Raw(id), name.ok()?))
    });
    let platforms: Vec<_> = named.filter(|(_, name)| name != OWN_PLATFORM).collect();
    if platforms.is_empty() {
        let reason = format!("no OpenCL driver is installed: {INSTALL_DRIVER}");
        return Err(unavailable(reason));
    }
    Ok(platforms)
}

fn select(platforms: Vec<(Raw, String)>, part: Option<&str>) -> Result<Vec<(Raw, String)>> {
    let part = part.unwrap_or_default();
    let (chosen, others): (Vec<_>, Vec<_>) = platforms
        .into_iter()
        .partition(|(_, name)| name.to_lowercase().contains(&part.to_lowercase()));
    if chosen.is_empty() {
        let names: Vec<String> = others.into_iter().map(|(_, name)| name).collect();
        return Err(unavailable(format!(
            "no platform's name contains `{part}`; installed: `{}`",
            names.join("`, `")
        )));
    }
    Ok(chosen)
}

/// The numbers in a version such as `OpenCL 1.2 vendor's text`.
fn version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

pub(crate) fn fact(id: Raw, what: u32) -> Query<impl Fn(usize, *mut c_void, *mut usize) -> Call> {
    let id = id.0;
    // SAFETY: root devices live as long as the process.
    unsafe { query!(clGetDeviceInfo(id, what)) }
}

impl ClDevice {
    fn read(id: Raw, platform: Raw, platform_name: &str, use_svm: bool) -> Result<Self> {
        let fact = |what: u32| fact(id, what);
        let flag = |what: u32| fact(what).value::<u32>().is_ok_and(|flag| flag != 0);
        let name = fact(cl::CL_DEVICE_NAME).text()?;
        let version_text = fact(cl::CL_DEVICE_VERSION).text()?;
        let Some((major, _)) = version(&version_text).filter(|&version| version >= (1, 2)) else {
            let reason = format!("`{name}` has {version_text}, and 1.2 is the oldest that works");
            return Err(Error::Unsupported(reason));
        };
        if !flag(cl::CL_DEVICE_AVAILABLE) {
            return Err(Error::Unsupported(format!("`{name}` is not available")));
        }
        let driver = match platform_name {
            "AMD Accelerated Parallel Processing" => Driver::Amd,
            "NVIDIA CUDA" => Driver::Nvidia,
            "Oclgrind" => Driver::Oclgrind,
            _ => Driver::Other,
        };
        let svm = match fact(cl::CL_DEVICE_SVM_CAPABILITIES).value::<u64>() {
            _ if major < 2 || !use_svm => Svm::None,
            Ok(bits) if bits & cl::CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0 => Svm::Fine,
            Ok(bits) if bits & cl::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0 => Svm::Coarse,
            _ => Svm::None,
        };
        let extensions = fact(cl::CL_DEVICE_EXTENSIONS).text()?;
        let has = |extension: &str| extensions.split_whitespace().any(|it| it == extension);

        let mut info = DeviceInfo::default();
        let device_type: u64 = fact(cl::CL_DEVICE_TYPE).value()?;
        info.kind = match driver {
            Driver::Oclgrind => DeviceKind::Simulated,
            _ if device_type & cl::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            _ if device_type & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            _ => DeviceKind::Other,
        };
        let amd_gpu = driver == Driver::Amd && name.starts_with("gfx");
        info.target = amd_gpu.then(|| name.clone());
        info.name = name;
        info.vendor = fact(cl::CL_DEVICE_VENDOR).text()?;
        info.platform = platform_name.to_owned();
        info.driver = fact(cl::CL_DRIVER_VERSION).text()?;
        info.compute_units = fact(cl::CL_DEVICE_MAX_COMPUTE_UNITS).value()?;
        info.wave_size = if has("cl_nv_device_attribute_query") {
            fact(cl::CL_DEVICE_WARP_SIZE_NV).value().ok()
        } else if has("cl_amd_device_attribute_query") {
            fact(cl::CL_DEVICE_WAVEFRONT_WIDTH_AMD).value().ok()
        } else {
            None
        };
        info.max_group_size = fact(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE).value()?;
        let dims: Vec<usize> = fact(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES).list()?;
        info.max_group_dims = std::array::from_fn(|axis| dims.get(axis).copied().unwrap_or(1));
        // AMD's driver states a kernel's default limit there, and the device's only for each axis.
        if driver == Driver::Amd {
            info.max_group_size = info.max_group_size.max(info.max_group_dims[0]);
        }
        // OpenCL bounds a grid only by the device's `size_t`.
        let address_bits: u32 = fact(cl::CL_DEVICE_ADDRESS_BITS).value()?;
        info.max_grid_dims = [u64::MAX >> (64 - address_bits.clamp(1, 64)); 3];
        let local_memory: u64 = fact(cl::CL_DEVICE_LOCAL_MEM_SIZE).value()?;
        info.local_memory = local_memory.try_into().unwrap_or(usize::MAX);
        info.global_memory = fact(cl::CL_DEVICE_GLOBAL_MEM_SIZE).value()?;
        info.max_allocation = fact(cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE).value()?;
        let compiler = flag(cl::CL_DEVICE_COMPILER_AVAILABLE);
        for (feature, present) in [
            (Features::DOUBLE, has("cl_khr_fp64")),
            (Features::HALF, has("cl_khr_fp16")),
            (Features::MANAGED_MEMORY, svm != Svm::None),
            (Features::OPENCL_SOURCE, compiler),
            (Features::CODE_OBJECTS, amd_gpu),
            (Features::IMAGES, flag(cl::CL_DEVICE_IMAGE_SUPPORT)),
            (Features::BUS_ADDRESSABLE, has(crate::memory::BUS_EXTENSION)),
        ] {
            info.features.set(feature, present);
        }
        let alignment_bits: u32 = fact(cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN).value()?;
        info.details = crate::details::read(id, &extensions, info.wave_size);
        if info.features.contains(Features::IMAGES) {
            info.details.images = crate::images::limits(id);
        }
        info.details.fine_grained_memory = svm == Svm::Fine;
        // OpenCL 2 requires them, and OpenCL 3 made them optional.
        info.details.partial_groups =
            major == 2 || (major > 2 && flag(cl::CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT));
        Ok(Self {
            id,
            platform,
            driver,
            svm,
            partial_groups: info.details.partial_groups,
            alignment: alignment_bits as usize / 8,
            info,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::version;

    #[test]
    fn versions_parse_or_give_none() {
        assert_eq!(version("OpenCL 1.2 (Oclgrind 21.10)"), Some((1, 2)));
        assert_eq!(version("OpenCL 3.0"), Some((3, 0)));
        assert_eq!(version("OpenCL"), None);
        assert_eq!(version("OpenCL x.y"), None);
    }
}
