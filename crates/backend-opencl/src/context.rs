//! A native context, and the state that all of its objects share.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use ironwave_core::backend::{
    Context, Device, Memory, MemoryDesc, Program, Queue, QueueDesc, Workers, async_trait,
};
use ironwave_core::backend::{DeviceQueue, DeviceQueueDesc};
use ironwave_core::{Error, ImageAccess, ImageFormat, ImageKind, Result, Source};
use opencl_sys as cl;

use crate::device::{ClDevice, Driver, Svm};
use crate::device_queue::ClDeviceQueue;
use crate::memory::{ClMemory, Ledger};
use crate::program::ClProgram;
use crate::queue::ClQueue;
use crate::sys::{self, Call, Raw, Refusal, create, raw};
use crate::traffic::Traffic;

pub(crate) struct ClContext(pub Arc<Shared>);

pub(crate) struct Shared {
    pub devices: Vec<ClDevice>,
    pub driver: Driver,
    /// What every device has.
    pub svm: Svm,
    pub ledger: Ledger,
    pub traffic: Traffic,
    lost: OnceLock<Error>,
    placeholder: OnceLock<Raw>,
    native: sys::Context,
}

impl ClContext {
    pub fn new(devices: &[Arc<dyn Device>]) -> Result<Self> {
        let ours = |device: &Arc<dyn Device>| (&**device as &dyn Any).downcast_ref().cloned();
        let devices: Option<Vec<ClDevice>> = devices.iter().map(ours).collect();
        let devices = devices.unwrap_or_default();
        let on_one_platform =
            |first: &&ClDevice| devices.iter().all(|it| it.platform == first.platform);
        let Some(first) = devices.first().filter(on_one_platform) else {
            let reason = "a context takes one or more devices of one OpenCL platform";
            return Err(Error::invalid("devices", reason));
        };
        if first.driver == Driver::Oclgrind {
            sys::serialize_calls();
        }
        let properties = [cl::CL_CONTEXT_PLATFORM, first.platform.0 as isize, 0];
        let ids: Vec<*mut c_void> = devices.iter().map(|device| device.id.0).collect();
        // SAFETY: the properties end with zero, and the count is the list's.
        let native = unsafe {
            let (properties, count) = (properties.as_ptr(), ids.len() as u32);
            let ids = ids.as_ptr();
            let context = create!(clCreateContext(properties, count, ids, None, null_mut()))?;
            sys::Context::adopt(context)
        };
        Ok(Self(Arc::new(Shared {
            driver: first.driver,
            svm: devices.iter().map(|it| it.svm).min().unwrap_or(Svm::None),
            ledger: Ledger::new(&devices),
            traffic: Traffic::default(),
            lost: OnceLock::new(),
            placeholder: OnceLock::new(),
            devices,
            native,
        })))
    }
}

impl Shared {
    pub fn raw(&self) -> cl::cl_context {
        self.native.raw()
    }

    /// Whether kernels receive SVM memory as pointers, and not as buffers and sub-buffers.
    ///
    /// NVIDIA's driver ignores a null SVM pointer, which leaves the previous argument in place,
    /// and takes no buffer for a parameter that once had a pointer.
    pub fn passes_pointers(&self) -> bool {
        self.svm != Svm::None && self.driver != Driver::Nvidia
    }

    /// What a block must be made of for kernels to receive any slice of it.
    pub fn svm_for_arguments(&self) -> Svm {
        if self.passes_pointers() {
            Svm::Coarse
        } else {
            Svm::None
        }
    }

    /// A list of one small SVM allocation that lives as long as the context, or an empty one if
    /// the driver has no room.
    pub fn placeholder(&self) -> &[Raw] {
        // SAFETY: the context is alive.
        let allocate = || unsafe { raw!(clSVMAlloc(self.raw(), cl::CL_MEM_READ_WRITE, 1, 0)) };
        let pointer = self
            .placeholder
            .get_or_init(|| Raw(allocate().unwrap_or(null_mut())));
        &std::slice::from_ref(pointer)[..usize::from(!pointer.0.is_null())]
    }

    pub fn new_queue(&self, device: usize, profiling: bool) -> Call<sys::Queue> {
        let properties = u64::from(profiling) * cl::CL_QUEUE_PROFILING_ENABLE;
        let device = self.devices[device].id.0;
        // SAFETY: the device is one of this context's.
        unsafe {
            create!(clCreateCommandQueue(self.raw(), device, properties))
                .map(|queue| sys::Queue::adopt(queue))
        }
    }

    /// Fails once a command has ended abnormally. The specification promises nothing about a
    /// context after that.
    #[inline]
    pub fn usable(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |lost| Err(lost.clone()))
    }

    /// Records that a command ended abnormally, and returns the error of the first that did.
    pub fn lose(&self, refusal: Refusal) -> Error {
        let first = self.lost.get_or_init(|| {
            let (code, name) = (refusal.code, cl3::error_codes::error_text(refusal.code));
            Error::DeviceLost(format!(
                "the OpenCL driver ended a command with {name} ({code}), most likely because a \
                 kernel accessed memory out of bounds; this context cannot be used again"
            ))
        });
        first.clone()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(pointer) = self.placeholder.get() {
            // SAFETY: this context allocated it, and has no queue left.
            let _ = unsafe { raw!(clSVMFree(self.raw(), pointer.0)) };
        }
    }
}

#[async_trait]
impl Context for ClContext {
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn Memory>> {
        self.0.usable()?;
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { ClMemory::new(&self.0, desc) }?))
    }

    fn image_formats(&self, kind: ImageKind, access: ImageAccess) -> Vec<ImageFormat> {
        crate::images::formats(&self.0, kind, access)
    }

    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn Queue>> {
        self.0.usable()?;
        Ok(Box::new(ClQueue::new(&self.0, desc)?))
    }

    fn create_device_queue(&self, desc: &DeviceQueueDesc) -> Result<Box<dyn DeviceQueue>> {
        self.0.usable()?;
        Ok(Box::new(ClDeviceQueue::new(&self.0, desc)?))
    }

    async fn build(&self, source: &Source, workers: &Workers) -> Result<Box<dyn Program>> {
        self.0.usable()?;
        let (context, source) = (self.0.clone(), source.clone());
        let program = workers.run(move || ClProgram::new(context, &source));
        Ok(Box::new(program.await?))
    }
}
