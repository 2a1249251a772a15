//! The platform: one runtime's devices.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use ironwave_core::{self as core, Runtime};

use crate::consts::*;
use crate::error::ensure;
use crate::object::{lock, object, version};
use crate::{Device, Error, Event, Header, Info, Mem, Result};

pub(crate) const NAME: &str = "Ironwave";
pub(crate) const VERSION: &str = concat!("OpenCL 3.0 Ironwave ", env!("CARGO_PKG_VERSION"));

type Open = Box<dyn FnOnce() -> core::Result<Runtime> + Send>;
type Observer = fn(&Arc<Event>, &Arc<Device>, &[&Mem]);

/// An OpenCL platform. Its devices are those of the runtime's default context, since a context
/// cannot span two drivers.
pub struct Platform {
    header: Header,
    runtime: LazyLock<core::Result<Runtime>, Open>,
    /// By index in the runtime. A device holds its platform, so the reverse must be weak.
    devices: Mutex<BTreeMap<usize, Weak<Device>>>,
    pub(crate) observer: OnceLock<Observer>,
}

object!(Platform);

impl Platform {
    /// The platform of `runtime`.
    pub fn new(runtime: Runtime) -> Arc<Self> {
        Self::lazy(|| Ok(runtime))
    }

    /// A platform that calls `open` when it first needs its devices. If that fails it has none.
    #[doc(hidden)]
    pub fn lazy(open: impl FnOnce() -> core::Result<Runtime> + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            runtime: LazyLock::new(Box::new(open)),
            devices: Mutex::default(),
            observer: OnceLock::new(),
        })
    }

    /// Its runtime.
    ///
    /// # Errors
    /// `CL_DEVICE_NOT_FOUND` if the C library could not open one. Never after [`Platform::new`].
    pub fn runtime(&self) -> Result<&Runtime> {
        let missing = |error: &core::Error| Error::new(CL_DEVICE_NOT_FOUND, error.to_string());
        self.runtime.as_ref().map_err(missing)
    }

    /// Its runtime, if that has opened.
    #[doc(hidden)]
    pub fn opened(&self) -> Option<&Runtime> {
        LazyLock::get(&self.runtime)?.as_ref().ok()
    }

    /// Has `observer` see each command's event, device and memory objects once it is enqueued.
    /// There is one place for an observer, which is a binding's.
    #[doc(hidden)]
    pub fn on_enqueue(&self, observer: Observer) {
        self.observer.get_or_init(|| observer);
    }

    /// `clGetDeviceIDs`. There is at least one.
    ///
    /// # Errors
    /// `CL_INVALID_DEVICE_TYPE` for no type, and `CL_DEVICE_NOT_FOUND` if no device has it.
    pub fn devices(self: &Arc<Self>, types: u64) -> Result<Vec<Arc<Device>>> {
        self.select(types, false)
    }

    pub(crate) fn select(self: &Arc<Self>, types: u64, offline: bool) -> Result<Vec<Arc<Device>>> {
        let is_valid =
            types == CL_DEVICE_TYPE_ALL || (1..CL_DEVICE_TYPE_CUSTOM << 1).contains(&types);
        ensure!(
            is_valid,
            CL_INVALID_DEVICE_TYPE,
            "{types:#x} is no device type"
        );
        let mut all: Vec<_> = self.present()?.map(|it| self.device(it, true)).collect();
        if offline {
            let absent = self.runtime()?.offline_devices().iter();
            all.extend(absent.map(|it| self.device(it, false)));
        }
        let is_default =
            |it: &Device| types & CL_DEVICE_TYPE_DEFAULT != 0 && it.core().index() == 0;
        all.retain(|device| device.kind() & types != 0 || is_default(device));
        ensure!(
            !all.is_empty(),
            CL_DEVICE_NOT_FOUND,
            "no device has the type {types:#x}"
        );
        Ok(all)
    }

    fn present(&self) -> Result<impl Iterator<Item = &core::Device>> {
        let all = self.runtime()?.devices();
        Ok((all.iter()).filter(|it| it.info().platform == all[0].info().platform))
    }

    fn device(self: &Arc<Self>, core: &core::Device, is_online: bool) -> Arc<Device> {
        let mut known = lock(&self.devices);
        let slot = known.entry(core.index()).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let device = Device::new(self.clone(), core.clone(), is_online);
            *slot = Arc::downgrade(&device);
            device
        })
    }

    /// The extensions that all of its devices have.
    fn extensions(&self) -> Vec<&'static str> {
        let devices = self.present().into_iter().flatten();
        let lists = devices.map(|it| crate::device::extensions(it.info()));
        let common =
            lists.reduce(|all, next| all.into_iter().filter(|it| next.contains(it)).collect());
        common.unwrap_or_else(|| vec!["cl_khr_icd"])
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_PLATFORM_PROFILE => "FULL_PROFILE".into(),
            CL_PLATFORM_VERSION => VERSION.into(),
            CL_PLATFORM_NUMERIC_VERSION => version(3, 0).into(),
            CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => NAME.into(),
            CL_PLATFORM_ICD_SUFFIX_KHR => "IRONWAVE".into(),
            CL_PLATFORM_EXTENSIONS => self.extensions().join(" ").into(),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => versioned(self.extensions(), version(1, 0)),
            CL_PLATFORM_HOST_TIMER_RESOLUTION => 0_u64.into(),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}

pub(crate) fn versioned<'a>(names: impl IntoIterator<Item = &'a str>, version: u32) -> Info {
    let names = names.into_iter();
    Info::Versions(names.map(|name| (name.to_owned(), version)).collect())
}
