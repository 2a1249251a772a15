//! Choosing a backend, from code or from the environment.

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;

use ironwave_core::{Error, Result, Runtime};
use ironwave_report::Schedule;

const BACKEND: &str = "IRONWAVE_BACKEND";
const REPLAY: &str = "IRONWAVE_REPLAY";
const SEED: &str = "IRONWAVE_SEED";
#[cfg(feature = "sim")]
const THREADS: &str = "IRONWAVE_THREADS";
#[cfg(feature = "sim")]
const JIT: &str = "IRONWAVE_JIT";
#[cfg(feature = "sim")]
const TARGET: &str = "IRONWAVE_TARGET";

/// Opens the backend that `IRONWAVE_BACKEND` names, with the seed in `IRONWAVE_SEED`.
/// See [`Options`] for the defaults.
///
/// # Examples
/// ```
/// let queue = ironwave::open()?.queue()?;
/// assert_eq!(queue.download(&queue.zeros::<u32>(2)?)?.wait()?, [0, 0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
///
/// # Errors
/// As for [`Options::open`].
pub fn open() -> Result<Runtime> {
    Options::new().open_blocking()
}

/// A backend that Ironwave knows by name. It parses from `sim`, `hip` or `opencl`, in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// The simulated AMD GPU.
    Sim,
    /// A real HIP runtime: ROCm, or NVIDIA's driver.
    Hip,
    /// A real OpenCL driver.
    OpenCl,
}

impl BackendKind {
    /// Every backend, built in or not.
    pub const ALL: &[Self] = &[Self::Sim, Self::Hip, Self::OpenCl];

    /// Its name, which is also its cargo feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sim => "sim",
            Self::Hip => "hip",
            Self::OpenCl => "opencl",
        }
    }

    /// Whether this build of the library has it.
    fn is_built_in(self) -> bool {
        match self {
            Self::Sim => cfg!(feature = "sim"),
            Self::Hip => cfg!(feature = "hip"),
            Self::OpenCl => cfg!(feature = "opencl"),
        }
    }

    fn absent(self) -> Error {
        Error::Unavailable {
            backend: self.name().into(),
            reason: format!("it is not built in; enable the cargo feature `{self}` of `ironwave`"),
        }
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_backend("backend", text)
    }
}

/// The backend to open, and the simulator's seed.
///
/// What is not set here comes from `IRONWAVE_BACKEND` and `IRONWAVE_SEED`. With neither, the seed
/// is 0 and the backend is the simulator, or in a build without it the first of `hip` and `opencl`.
/// `IRONWAVE_REPLAY` holds a report's schedule, and wins over `IRONWAVE_SEED`.
/// `IRONWAVE_TARGET` chooses the simulated GPU, and `IRONWAVE_DEVICES`, `IRONWAVE_MEMORY` and
/// `IRONWAVE_COMPUTE_UNITS` size the machine.
/// A backend that cannot open is an error: no other is tried in its place.
///
/// For every other setting of a backend, pass the backend itself to [`Runtime::new`].
///
/// # Examples
/// ```
/// use ironwave::{BackendKind, Options};
///
/// let options = Options::new().with_backend(BackendKind::Sim).with_seed(7);
/// assert_eq!(options.seed()?, 7);
/// assert_eq!(options.open_blocking()?.backend(), "sim");
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    backend: Option<BackendKind>,
    seed: Option<u64>,
    is_driver: bool,
    has_low_addresses: bool,
    #[cfg(feature = "sim")]
    target: Option<String>,
    #[cfg(feature = "sim")]
    size: [Option<u64>; crate::Dimension::ALL.len()],
}

impl Options {
    /// Options that leave everything to the environment.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the backend.
    #[must_use]
    pub fn with_backend(mut self, backend: BackendKind) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Sets the seed of the simulator's schedule. Hardware has no use for it.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Sets the GPU that the simulator is, such as `gfx1100`. Hardware has no use for it.
    #[cfg(feature = "sim")]
    #[must_use]
    pub fn with_target(mut self, target: impl Into<String>) -> Self {
        self.target = Some(target.into());
        self
    }

    /// The text that names the simulator's target, here or in the environment.
    #[cfg(feature = "sim")]
    #[doc(hidden)]
    pub fn target(&self) -> Option<String> {
        (self.target.clone()).or_else(|| setting(std::env::var_os(TARGET)))
    }

    /// Opens the simulator as the C libraries need it: with the hardware's bounds and limits.
    #[doc(hidden)]
    #[must_use]
    pub fn for_driver(mut self) -> Self {
        self.is_driver = true;
        self
    }

    /// Gives simulated device memory addresses at which the host could map memory of its own.
    #[doc(hidden)]
    #[must_use]
    pub fn with_low_addresses(mut self, are_low: bool) -> Self {
        self.has_low_addresses = are_low;
        self
    }

    /// Sets one number of the simulated machine's size, as the program's flags do.
    #[cfg(feature = "sim")]
    #[doc(hidden)]
    #[must_use]
    pub fn with_size(mut self, dimension: crate::Dimension, value: Option<u64>) -> Self {
        self.size[dimension as usize] = value;
        self
    }

    /// The numbers of the simulated machine's size that are set, here or in the environment.
    #[cfg(feature = "sim")]
    #[doc(hidden)]
    pub fn size(&self) -> Result<Vec<(crate::Dimension, u64)>> {
        let mut size = Vec::new();
        for (dimension, value) in crate::Dimension::ALL.into_iter().zip(self.size) {
            let value = value.map_or_else(|| dimension.from_env(), |it| Ok(Some(it)))?;
            size.extend(value.map(|value| (dimension, value)));
        }
        Ok(size)
    }

    /// The settings that the simulator would have.
    ///
    /// # Errors
    /// Those of [`Options::schedule`], and [`Error::Invalid`] if the target is not simulated, or
    /// `IRONWAVE_DEVICES`, `IRONWAVE_MEMORY`, `IRONWAVE_COMPUTE_UNITS`, `IRONWAVE_THREADS` or
    /// `IRONWAVE_JIT` is malformed or out of range.
    #[cfg(feature = "sim")]
    pub fn sim_config(&self) -> Result<crate::sim::Config> {
        let mut config = crate::sim::Config::default().with_schedule(self.schedule()?);
        for (dimension, value) in self.size()? {
            config = dimension.apply(config, value);
        }
        if let Some(target) = self.target() {
            let what = if self.target.is_some() {
                "target"
            } else {
                TARGET
            };
            crate::sim::Model::device(&target).map_err(|reason| Error::invalid(what, reason))?;
            config = config.with_target(target);
        }
        config = config.with_low_addresses(self.has_low_addresses);
        if self.is_driver {
            config = config.for_driver();
        }
        if self.is_driver && !self.names_schedule() {
            config = config.in_hardware_order();
        }
        with_jit(config.with_threads(threads()?))
    }

    /// The backend that would open.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the choice is left to `IRONWAVE_BACKEND`, and that names no backend.
    pub fn backend(&self) -> Result<BackendKind> {
        let built_in = BackendKind::ALL.iter().copied().find(|b| b.is_built_in());
        match (self.backend, setting(std::env::var_os(BACKEND))) {
            (Some(backend), _) => Ok(backend),
            (None, Some(text)) => parse_backend(BACKEND, &text),
            (None, None) => Ok(built_in.unwrap_or(BackendKind::Sim)),
        }
    }

    /// The seed that the simulator would have.
    ///
    /// # Errors
    /// As for [`Options::schedule`].
    pub fn seed(&self) -> Result<u64> {
        Ok(self.schedule()?.seed)
    }

    /// The schedule that the simulator would have.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the choice is left to `IRONWAVE_REPLAY` or `IRONWAVE_SEED`, and that
    /// is malformed.
    pub fn schedule(&self) -> Result<Schedule> {
        let [replay, seed] = [REPLAY, SEED].map(|name| setting(std::env::var_os(name)));
        match (self.seed, replay, seed) {
            (Some(seed), ..) => Ok(Schedule::new(seed)),
            (None, Some(text), _) => {
                let parsed = text.parse::<Schedule>();
                parsed.map_err(|error| Error::invalid(REPLAY, error.to_string()))
            }
            (None, None, Some(text)) => parse_seed(&text).map(Schedule::new),
            (None, None, None) => Ok(Schedule::default()),
        }
    }

    /// Whether a seed or a schedule is set, here or in the environment.
    #[doc(hidden)]
    pub fn names_schedule(&self) -> bool {
        let is_set = |name| setting(std::env::var_os(name)).is_some();
        self.seed.is_some() || is_set(REPLAY) || is_set(SEED)
    }

    /// Whether [`Options::schedule`] comes from `IRONWAVE_REPLAY`.
    #[doc(hidden)]
    pub fn is_replaying(&self) -> bool {
        self.seed.is_none() && setting(std::env::var_os(REPLAY)).is_some()
    }

    /// Opens the runtime, without blocking the executor.
    ///
    /// # Errors
    /// - [`Error::Unavailable`] if the backend is not built in, or has no driver or no device.
    /// - [`Error::Invalid`] if an `IRONWAVE_` variable has a wrong value, or the file in
    ///   `IRONWAVE_TRACE` cannot be written. The error names the variable.
    pub async fn open(&self) -> Result<Runtime> {
        if let Some(runtime) = self.under_test() {
            return Ok(runtime);
        }
        match self.backend()? {
            #[cfg(feature = "sim")]
            BackendKind::Sim => Runtime::open(self.simulator()?).await,
            #[cfg(feature = "hip")]
            BackendKind::Hip => Runtime::open(crate::hip_backend::HipBackend::new()).await,
            #[cfg(feature = "opencl")]
            BackendKind::OpenCl => Runtime::open(crate::opencl::OpenCl::new()).await,
            #[allow(unreachable_patterns, reason = "every backend may be built in")]
            other => Err(other.absent()),
        }
        .and_then(with_agents)
    }

    /// Opens the runtime, blocking until it has found its devices.
    ///
    /// # Errors
    /// As for [`Options::open`].
    pub fn open_blocking(&self) -> Result<Runtime> {
        if let Some(runtime) = self.under_test() {
            return Ok(runtime);
        }
        match self.backend()? {
            #[cfg(feature = "sim")]
            BackendKind::Sim => Runtime::new(self.simulator()?),
            #[cfg(feature = "hip")]
            BackendKind::Hip => Runtime::new(crate::hip_backend::HipBackend::new()),
            #[cfg(feature = "opencl")]
            BackendKind::OpenCl => Runtime::new(crate::opencl::OpenCl::new()),
            #[allow(unreachable_patterns, reason = "every backend may be built in")]
            other => Err(other.absent()),
        }
        .and_then(with_agents)
    }

    /// The runtime of the test whose body is running, unless these options ask for another.
    fn under_test(&self) -> Option<Runtime> {
        #[cfg(feature = "testing")]
        if self.backend.is_none() && self.seed.is_none() && self.target.is_none() {
            return crate::testing::current_runtime();
        }
        None
    }

    #[cfg(feature = "sim")]
    fn simulator(&self) -> Result<crate::sim::Simulator> {
        let config = self.sim_config()?;
        #[cfg(feature = "testing")]
        if let is_own = (self.seed.is_some() || self.target.is_some())
            && let Some(checked) =
                crate::testing::other_threads::simulator(is_own.then_some(&config))
        {
            return Ok(checked);
        }
        crate::journal::simulator(config, self.is_driver)
    }
}

fn with_agents(runtime: Runtime) -> Result<Runtime> {
    ironwave_agents::attach_from_env(&runtime).map(|()| runtime)
}

/// A variable's text. One that is empty counts as unset, as CI templates often leave it.
pub(crate) fn setting(value: Option<OsString>) -> Option<String> {
    let text = value?.to_string_lossy().trim().to_owned();
    (!text.is_empty()).then_some(text)
}

fn parse_backend(what: &'static str, text: &str) -> Result<BackendKind> {
    let is_named = |backend: &BackendKind| backend.name().eq_ignore_ascii_case(text.trim());
    let unknown = || Error::invalid(what, format!("`{text}` is not one of sim, hip and opencl"));
    let mut all = BackendKind::ALL.iter().copied();
    all.find(is_named).ok_or_else(unknown)
}

fn parse_seed(text: &str) -> Result<u64> {
    let reason = |_| format!("`{text}` is not a whole number from 0 to {}", u64::MAX);
    text.parse().map_err(|e| Error::invalid(SEED, reason(e)))
}

/// The threads that `IRONWAVE_THREADS` gives the simulator, or 0 for its own choice.
#[cfg(feature = "sim")]
fn threads() -> Result<usize> {
    setting(std::env::var_os(THREADS)).map_or(Ok(0), |text| {
        let invalid = |_| Error::invalid(THREADS, format!("`{text}` is not a whole number"));
        text.parse().map_err(invalid)
    })
}

/// Applies `IRONWAVE_JIT`.
#[cfg(feature = "sim")]
fn with_jit(config: crate::sim::Config) -> Result<crate::sim::Config> {
    use crate::sim::Jit;
    match setting(std::env::var_os(JIT))
        .map(|it| it.to_lowercase())
        .as_deref()
    {
        None | Some("on") => Ok(config),
        Some("off") => Ok(config.with_jit(Jit::Off)),
        Some("always") => Ok(config.with_jit(Jit::Always)),
        Some("avx2") => Ok(config.with_avx512(false)),
        Some(text) => Err(Error::invalid(
            JIT,
            format!("`{text}` is not one of on, off, always and avx2"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_as_people_type_them() {
        assert_eq!(" OpenCL\r".parse(), Ok(BackendKind::OpenCl));
        assert_eq!("SIM".parse(), Ok(BackendKind::Sim));
        assert_eq!(setting(Some(" \r".into())), None);
        assert_eq!(setting(Some("7\r".into())).as_deref(), Some("7"));
    }

    #[test]
    fn a_bad_setting_is_named() {
        let backend = parse_backend(BACKEND, "cuda").unwrap_err().to_string();
        assert_eq!(
            backend,
            "invalid IRONWAVE_BACKEND: `cuda` is not one of sim, hip and opencl"
        );
        let seed = parse_seed("-1").unwrap_err().to_string();
        assert!(seed.starts_with("invalid IRONWAVE_SEED: `-1`"), "{seed}");
    }

    #[test]
    fn an_absent_backend_is_never_replaced() {
        let options = Options::new().with_backend(BackendKind::Hip);
        let opened = match options.open_blocking() {
            Ok(runtime) => runtime.backend().to_owned(),
            Err(Error::Unavailable { backend, .. }) => backend,
            Err(error) => panic!("{error}"),
        };
        assert_eq!(opened, "hip");
    }
}
