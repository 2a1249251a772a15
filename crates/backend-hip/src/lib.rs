//! Ironwave's backend for a real HIP runtime: ROCm 5, 6 or 7, or NVIDIA's driver with NVRTC.
//!
//! The runtime is loaded when the backend is opened, so a program that includes this starts on a
//! machine with neither, and gets [`Error::Unavailable`] when it asks for devices.
//! [`interop`] shares streams, events and memory with other libraries.
//!
//! ```no_run
//! use ironwave_backend_hip::HipBackend;
//! use ironwave_core::Runtime;
//!
//! let runtime = Runtime::new(HipBackend::new())?;
//! # Ok::<(), ironwave_core::Error>(())
//! ```

#![warn(clippy::missing_errors_doc)]

mod clock;
mod context;
mod device;
mod handles;
pub mod interop;
mod memory;
mod program;
mod queue;
mod sys;

use std::path::PathBuf;
use std::sync::Arc;

#[cfg(doc)]
use ironwave_core::Error;
use ironwave_core::backend::{Backend, Context, Device, Workers, async_trait};
use ironwave_core::{Binary, Result, Source, Stage};

use self::device::HipDevice;
use self::sys::Origin;

const NAME: &str = "hip";

/// The HIP backend.
#[derive(Clone, Debug)]
pub struct HipBackend {
    origin: Origin,
}

impl HipBackend {
    /// The backend over the library in `IRONWAVE_HIP_LIBRARY`, or else the first with a device of:
    /// a ROCm that the process has loaded, an installed one, and NVIDIA's driver.
    pub fn new() -> Self {
        let named = std::env::var_os("IRONWAVE_HIP_LIBRARY").filter(|path| !path.is_empty());
        let origin = named.map_or(Origin::Search, |path| Origin::File(path.into()));
        Self { origin }
    }

    /// The backend over this libamdhip64 or libcuda, and no other.
    pub fn from_library(path: impl Into<PathBuf>) -> Self {
        let origin = Origin::File(path.into());
        Self { origin }
    }

    /// The backend over the ROCm that the program is linked with, through `hip-runtime-sys`.
    // Inlined, so that only a program that calls this refers to ROCm's symbols.
    #[cfg(feature = "hip-link")]
    #[inline(always)]
    pub fn linked() -> Self {
        let origin = Origin::Linked(sys::linked::addresses());
        Self { origin }
    }

    /// Compiles HIP source with ROCm's hiprtc for `target`, such as `gfx90a`. It needs no GPU, and
    /// blocks until it is done.
    ///
    /// # Errors
    /// - [`Error::Invalid`] if `target` is malformed, and [`Error::Unsupported`] if `source` is not
    ///   HIP text.
    /// - [`Error::NoCompiler`] if there is no ROCm with hiprtc, and [`Error::Build`] if that
    ///   rejects the source.
    pub fn compile(&self, source: &Source, target: &str) -> Result<Binary> {
        program::compile_offline(&self.origin, source, target)
    }
}

impl Default for HipBackend {
    fn default() -> Self {
        Self::new()
    }
}

// SAFETY: host addresses are the driver's own, and a fence is an event behind the command.
#[async_trait]
unsafe impl Backend for HipBackend {
    fn name(&self) -> &str {
        NAME
    }

    async fn open(&self, workers: &Workers) -> Result<Vec<Arc<dyn Device>>> {
        self.origin.load_on_main_thread();
        let origin = self.origin.clone();
        workers.run(move || device::discover(&origin)).await
    }

    fn create_context(&self, devices: &[Arc<dyn Device>]) -> Result<Box<dyn Context>> {
        Ok(Box::new(context::HipContext::new(devices)?))
    }

    async fn translate(
        &self,
        device: &Arc<dyn Device>,
        source: &Source,
        stage: Stage,
        workers: &Workers,
    ) -> Result<Binary> {
        let (gpu, source) = (HipDevice::of(&**device)?.gpu.clone(), source.clone());
        let work = move || program::translate(&gpu, &source, stage);
        workers.run(work).await
    }

    fn identify(&self, device: &Arc<dyn Device>, bytes: &[u8]) -> Result<Stage> {
        program::identify(&HipDevice::of(&**device)?.gpu, bytes)
    }
}
