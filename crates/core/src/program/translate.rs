//! Compiling and linking without loading, also for devices that are not present.

use tracing::Instrument;

use crate::sync::block_on;
use crate::{Device, Error, Result, Runtime, Source};

/// The kind of a binary: object, library or executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// One compiled source, which may refer to others.
    Object,
    /// Several objects as one.
    Library,
    /// What [`Source::binary`] loads.
    Executable,
}

/// The output of a compiler or a linker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binary {
    /// The file, which can be stored.
    pub bytes: Vec<u8>,
    /// The warnings.
    pub log: String,
}

impl Binary {
    /// A binary with its warnings.
    pub fn new(bytes: Vec<u8>, log: String) -> Self {
        Self { bytes, log }
    }
}

impl Runtime {
    /// Compiles or links `source` for `device` without loading it. The device may be an
    /// [offline](Runtime::offline_devices) one. Text becomes an object or an executable, and
    /// [`Source::objects`] a library or an executable.
    ///
    /// # Errors
    /// - [`Error::Invalid`] if `device` belongs to another runtime.
    /// - [`Error::Unsupported`] if the backend cannot make `stage` of this kind of source.
    /// - [`Error::Build`], [`Error::NoCompiler`], [`Error::WrongTarget`] and [`Error::Binary`], as
    ///   for [`Context::build`](crate::Context::build).
    pub async fn translate(
        &self,
        device: &Device,
        source: &Source,
        stage: Stage,
    ) -> Result<Binary> {
        self.check_known(device)?;
        let engine = self.engine();
        let _attended = engine.slow_call();
        let span = tracing::info_span!("translate", code = ?source.code(), ?stage);
        let backend = &engine.backend;
        let binary = backend.translate(&device.native, source, stage, &engine.workers);
        binary.instrument(span).await
    }

    /// Like [`Runtime::translate`], blocking until it is done.
    ///
    /// # Errors
    /// As for [`Runtime::translate`].
    pub fn translate_blocking(
        &self,
        device: &Device,
        source: &Source,
        stage: Stage,
    ) -> Result<Binary> {
        block_on(self.translate(device, source, stage))
    }

    /// Says whether `bytes` are an object, a library or an executable for `device`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `device` belongs to another runtime, and [`Error::WrongTarget`] or
    /// [`Error::Binary`] if the bytes are for another device or are corrupt. Some backends find
    /// that out only in a build.
    pub fn identify(&self, device: &Device, bytes: &[u8]) -> Result<Stage> {
        self.check_known(device)?;
        self.engine().backend.identify(&device.native, bytes)
    }

    fn check_known(&self, device: &Device) -> Result<()> {
        match self.devices().contains(device) || self.offline_devices().contains(device) {
            true => Ok(()),
            false => Err(Error::invalid("device", "it belongs to another runtime")),
        }
    }
}
