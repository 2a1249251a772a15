//! Ironwave's backend for real OpenCL drivers, version 1.2 or later.
//!
//! The ICD loader is opened at run time, so a program that includes this backend starts on a
//! machine with no OpenCL, and gets [`Error::Unavailable`] when it asks for devices.
//!
//! ```no_run
//! use ironwave_backend_opencl::OpenCl;
//! use ironwave_core::Runtime;
//!
//! let any = Runtime::new(OpenCl::new())?;
//! let nvidia = Runtime::new(OpenCl::new().with_platform("nvidia"))?;
//! # Ok::<(), ironwave_core::Error>(())
//! ```

#![warn(clippy::missing_errors_doc)]

mod context;
mod details;
mod device;
mod device_queue;
mod direct;
mod images;
mod memory;
mod program;
mod queue;
mod sys;
mod traffic;

use std::sync::Arc;

#[cfg(doc)]
use ironwave_core::Error;
use ironwave_core::backend::{Backend, Context, Device, Workers, async_trait};
use ironwave_core::{Binary, Result, Source, Stage};

const NAME: &str = "opencl";

/// The OpenCL backend. It offers the devices of every installed platform, GPUs first.
#[derive(Clone, Debug)]
pub struct OpenCl {
    platform: Option<String>,
    svm: bool,
    loader: bool,
}

impl OpenCl {
    /// The backend with its default settings. Nothing is loaded until a runtime opens it.
    pub fn new() -> Self {
        Self {
            platform: None,
            svm: true,
            // Under `ironwave run` the loader has no other platform than Ironwave.
            loader: std::env::var_os("IRONWAVE_OCL_ICD_VENDORS").is_none(),
        }
    }

    /// Offers only the platforms whose name contains `part`, in any case.
    #[must_use]
    pub fn with_platform(mut self, part: impl Into<String>) -> Self {
        self.platform = Some(part.into());
        self
    }

    /// Whether to use shared virtual memory where the driver has it, as is the default.
    ///
    /// Without it buffers have no device address, there is no managed memory, and most drivers
    /// take only aligned slices as arguments.
    #[must_use]
    pub fn with_svm(mut self, svm: bool) -> Self {
        self.svm = svm;
        self
    }

    /// Calls one driver directly, and never the ICD loader: for code that the loader itself calls.
    ///
    /// The driver is the first that the loader would find with a GPU, or else with any device.
    /// From then on it is the only one that this backend can use in the process.
    #[must_use]
    pub fn without_loader(mut self) -> Self {
        self.loader = false;
        self
    }
}

impl Default for OpenCl {
    fn default() -> Self {
        Self::new()
    }
}

// SAFETY: host addresses are the driver's own mappings, and a fence is the command's last event.
#[async_trait]
unsafe impl Backend for OpenCl {
    fn name(&self) -> &str {
        NAME
    }

    async fn open(&self, workers: &Workers) -> Result<Vec<Arc<dyn Device>>> {
        let settings = self.clone();
        workers.run(move || device::discover(&settings)).await
    }

    fn create_context(&self, devices: &[Arc<dyn Device>]) -> Result<Box<dyn Context>> {
        Ok(Box::new(context::ClContext::new(devices)?))
    }

    async fn translate(
        &self,
        device: &Arc<dyn Device>,
        source: &Source,
        stage: Stage,
        workers: &Workers,
    ) -> Result<Binary> {
        let (devices, source) = ([device.clone()], source.clone());
        let work = move || program::translate(context::ClContext::new(&devices)?.0, &source, stage);
        workers.run(work).await
    }

    fn identify(&self, device: &Arc<dyn Device>, bytes: &[u8]) -> Result<Stage> {
        program::identify(device.info(), bytes)
    }
}
