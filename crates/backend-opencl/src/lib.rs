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

mod context;
mod device;
mod memory;
mod program;
mod queue;
mod sys;

use std::sync::Arc;

#[cfg(doc)]
use ironwave_core::Error;
use ironwave_core::Result;
use ironwave_core::backend::{Backend, Context, Device, Workers, async_trait};

const NAME: &str = "opencl";

/// The OpenCL backend. It offers the devices of every installed platform, GPUs first.
#[derive(Clone, Debug)]
pub struct OpenCl {
    platform: Option<String>,
    svm: bool,
}

impl OpenCl {
    /// The backend with its default settings. Nothing is loaded until a runtime opens it.
    pub fn new() -> Self {
        Self {
            platform: None,
            svm: true,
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
    /// Without it NVIDIA's driver allocates much faster, but buffers have no device address,
    /// there is no managed memory, and other drivers take only aligned slices as arguments.
    #[must_use]
    pub fn with_svm(mut self, svm: bool) -> Self {
        self.svm = svm;
        self
    }
}

impl Default for OpenCl {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Backend for OpenCl {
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
}
