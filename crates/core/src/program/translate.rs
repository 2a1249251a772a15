//! Compiling and linking without loading, also for devices that are not present.

use tracing::Instrument;

use crate::sync::block_on;
use crate::{Device, Error, Result, Runtime, Source};

/// How far a binary is from its source.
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
    /// Takes `source` to `stage` for `device`, which may be an [offline](Runtime::offline_devices)
    /// one. Text becomes an object or an executable, and [`Source::objects`] a library or an
    /// executable.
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
    pub fn translate_blocking(
        &self,
        device: &Device,
        source: &Source,
        stage: Stage,
    ) -> Result<Binary> {
        block_on(self.translate(device, source, stage))
    }

    /// What kind of binary `bytes` are. One that is not for `device` gives [`Error::Binary`].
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
