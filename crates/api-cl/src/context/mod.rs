//! A context: devices that share memory objects, programs and events.

mod options;
mod svm;

use std::sync::{Arc, Mutex, OnceLock};

use ironwave_core::surface::{HostBlock, QueueSet};
use ironwave_core::{self as core, QueueOptions, Runtime};

pub use self::options::ContextOptions;
use self::svm::Svm;
use crate::consts::*;
use crate::error::ensure;
use crate::object::{Destructors, holds, lock, object};
use crate::{Device, Error, Event, Header, Info, Platform, Result};

/// An OpenCL context: devices that share memory objects, programs and events.
pub struct Context {
    header: Header,
    devices: Vec<Arc<Device>>,
    runtime: Runtime,
    /// Over the online devices, if there are any.
    core: Option<core::Context>,
    options: ContextOptions,
    /// Carries the first contents of buffers.
    uploads: OnceLock<QueueSet>,
    svm: Mutex<Svm>,
    pub(crate) device_queues: Mutex<Vec<std::sync::Weak<crate::DeviceQueue>>>,
    /// A failure reaches every queue that depends on it, and is told once.
    last_report: Mutex<String>,
    destructors: Destructors,
}

object!(Context);

impl Context {
    /// `clCreateContext`. A device that is listed twice counts once.
    ///
    /// # Errors
    /// - `CL_INVALID_VALUE` for no device, `CL_INVALID_DEVICE` for devices of two platforms, and
    ///   `CL_DEVICE_NOT_AVAILABLE` for an offline one without `CL_CONTEXT_OFFLINE_DEVICES_AMD`.
    /// - `CL_INVALID_PROPERTY` for a property that is unknown, repeated or wrong. A wrong platform,
    ///   OpenGL context or Direct3D device has its own code, such as `CL_INVALID_PLATFORM`.
    pub fn new(devices: &[Arc<Device>], options: ContextOptions) -> Result<Arc<Self>> {
        ensure!(
            !devices.is_empty(),
            CL_INVALID_VALUE,
            "the device list is empty"
        );
        let platform = devices[0].platform();
        let takes_offline = options.check(platform)?;
        let mut distinct = Vec::new();
        for device in devices {
            let is_ours = Arc::ptr_eq(device.platform(), platform);
            ensure!(
                is_ours,
                CL_INVALID_DEVICE,
                "the devices are of different platforms"
            );
            ensure!(
                device.is_online() || takes_offline,
                CL_DEVICE_NOT_AVAILABLE,
                "{} is offline, so needs CL_CONTEXT_OFFLINE_DEVICES_AMD",
                device.facts().name
            );
            if !holds(&distinct, device) {
                distinct.push(device.clone());
            }
        }
        let online = distinct.iter().filter(|device| device.is_online());
        let online: Vec<core::Device> = online.map(|device| device.core().clone()).collect();
        let runtime = platform.runtime()?.clone();
        let core = (!online.is_empty()).then(|| runtime.create_context(&online));
        Ok(Arc::new(Self {
            header: Header::default(),
            devices: distinct,
            core: core.transpose()?,
            runtime,
            options,
            uploads: OnceLock::new(),
            svm: Mutex::default(),
            device_queues: Mutex::default(),
            last_report: Mutex::default(),
            destructors: Destructors::default(),
        }))
    }

    /// `clCreateContextFromType`. With `CL_CONTEXT_OFFLINE_DEVICES_AMD` it holds the offline
    /// devices as well.
    ///
    /// # Errors
    /// Those of [`Platform::devices`] and of [`Context::new`].
    pub fn from_type(
        platform: &Arc<Platform>,
        types: u64,
        options: ContextOptions,
    ) -> Result<Arc<Self>> {
        let takes_offline = options.check(platform)?;
        Self::new(&platform.select(types, takes_offline)?, options)
    }

    /// Its devices.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// Whether `device` is one of them.
    pub fn contains(&self, device: &Arc<Device>) -> bool {
        holds(&self.devices, device)
    }

    /// The runtime's context.
    ///
    /// # Errors
    /// `CL_INVALID_CONTEXT` if all its devices are offline.
    pub fn core(&self) -> Result<&core::Context> {
        let offline = || Error::new(CL_INVALID_CONTEXT, "all of its devices are offline");
        self.core.as_ref().ok_or_else(offline)
    }

    /// `size` bytes of host memory that start at a multiple of `alignment`, from the device's
    /// allocator where it has one. With `atomics` they support platform atomics.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if `alignment` is no power of two, `CL_INVALID_OPERATION` if a device
    /// lacks the atomics, and `CL_MEM_OBJECT_ALLOCATION_FAILURE` if there is no room.
    pub fn host_alloc(&self, size: usize, alignment: usize, atomics: bool) -> Result<HostBlock> {
        Ok(match &self.core {
            None if !atomics => HostBlock::pageable(size, alignment)?,
            _ => self.core()?.host_block(size, alignment, atomics)?,
        })
    }

    /// `clSetContextDestructorCallback`.
    pub fn on_destroy(&self, callback: impl FnOnce() + Send + 'static) {
        self.destructors.add(callback);
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub(crate) fn online(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.devices.iter().filter(|device| device.is_online())
    }

    /// Where the runtime's context has `device`.
    pub(crate) fn position_online(&self, device: &Arc<Device>) -> Result<usize> {
        let position = self.online().position(|it| Arc::ptr_eq(it, device));
        position.ok_or_else(|| {
            let why = match self.contains(device) {
                true => "offline",
                false => "not in the context",
            };
            let name = &device.facts().name;
            Error::new(CL_INVALID_DEVICE, format!("{name} is {why}"))
        })
    }

    /// Checks that `other`, the context of `what`, is this one.
    pub(crate) fn check_same(&self, other: &Self, what: &str) -> Result<()> {
        let is_same = std::ptr::eq(self, other);
        ensure!(
            is_same,
            CL_INVALID_CONTEXT,
            "{what} belongs to another context"
        );
        Ok(())
    }

    pub(crate) fn uploads(&self) -> Result<&QueueSet> {
        if let Some(uploads) = self.uploads.get() {
            return Ok(uploads);
        }
        let made = QueueSet::in_order(self.core()?, QueueOptions::new())?;
        Ok(self.uploads.get_or_init(|| made))
    }

    pub(crate) fn options(&self) -> &ContextOptions {
        &self.options
    }

    pub(crate) fn can_intercept(&self) -> bool {
        self.options.intercept.is_some()
    }

    pub(crate) fn intercept(&self, event: &Arc<Event>) -> Option<i32> {
        self.options.intercept.as_ref()?(event)
    }

    /// Tells the context's callback of a failure.
    pub(crate) fn report(&self, error: &core::Error) {
        let text = error.to_string();
        let is_news = std::mem::replace(&mut *lock(&self.last_report), text.clone()) != text;
        if let Some(notify) = self.options.notify.as_ref().filter(|_| is_news) {
            notify(&text);
        }
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_CONTEXT_NUM_DEVICES => (self.devices.len() as u32).into(),
            CL_CONTEXT_DEVICES => Info::list(&self.devices),
            CL_CONTEXT_PROPERTIES => Info::Sizes(self.options.as_passed()),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}
