//! The settings of a simulator.

use std::ops::RangeInclusive;
use std::time::Duration;

use ironwave_amdgpu::{Model, Target};
use ironwave_amdgpu_isa::Vectors;
use ironwave_report::{Fault, Schedule};

/// The most that `hipLimitStackSize` can be set to.
pub(crate) const LARGEST_STACK: u32 = 128 << 10;

/// The settings of a [`Simulator`](crate::Simulator).
///
/// No setter fails. With an unknown target, or a number of devices or compute units that is out of
/// range, opening a runtime gives [`Error::Unavailable`](ironwave_core::Error::Unavailable).
///
/// # Examples
/// A small device whose second allocation fails, to test a program's error handling:
///
/// ```
/// # use ironwave_backend_sim::{Config, Simulator};
/// # use ironwave_core::{Error, Runtime};
/// # use ironwave_report::Fault;
/// let config = Config::default().with_memory(1 << 20).with_fault(Fault::Allocation, 2);
/// let context = Runtime::new(Simulator::new(config))?.context()?;
///
/// assert!(context.buffer::<u8>(16).is_ok());
/// assert!(matches!(context.buffer::<u8>(16), Err(Error::OutOfMemory { .. })));
/// # Ok::<(), ironwave_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    pub(crate) schedule: Schedule,
    pub(crate) devices: usize,
    /// The device that was asked for, or why there is none such.
    pub(crate) target: Option<Result<Target, String>>,
    /// These two are the model's unless they are set.
    memory: Option<u64>,
    compute_units: Option<usize>,
    pub(crate) stack_size: u32,
    pub(crate) is_lenient: bool,
    pub(crate) has_low_addresses: bool,
    /// It serves a C program, whose user has no `Config`.
    pub(crate) is_driver: bool,
    prefers_hardware_order: bool,
    pub(crate) step_limit: u64,
    pub(crate) host_timeout: Duration,
    pub(crate) trace: bool,
    pub(crate) capture_output: bool,
    pub(crate) checks: bool,
    /// 0 leaves it to the simulator.
    pub(crate) threads: usize,
    uses_vector_extensions: bool,
    jit: Jit,
    uses_avx512: bool,
}

/// When the simulator compiles a kernel's code to the host's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Jit {
    /// Never: the interpreter runs everything.
    Off,
    /// Once it has run often enough to repay the time.
    #[default]
    WhenHot,
    /// Before it first runs.
    Always,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            schedule: Schedule::default(),
            devices: 2,
            target: None,
            memory: None,
            compute_units: None,
            stack_size: 16 << 10,
            is_lenient: false,
            has_low_addresses: false,
            is_driver: false,
            prefers_hardware_order: false,
            step_limit: 1_000_000_000,
            host_timeout: Duration::from_secs(10),
            trace: false,
            capture_output: false,
            checks: false,
            threads: 0,
            uses_vector_extensions: true,
            jit: Jit::default(),
            uses_avx512: true,
        }
    }
}

impl Config {
    /// How many devices a simulator can have.
    pub const DEVICES: RangeInclusive<usize> = 1..=crate::device::MAX_DEVICES;
    /// How many compute units a device can have.
    pub const COMPUTE_UNITS: RangeInclusive<usize> = 1..=1024;

    /// Sets the seed that chooses the order of queues, work-groups and waves. The default is 0.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.schedule.seed = seed;
        self
    }

    /// Sets the schedule: the seed, the faults, and any fixed order from a report's replay line.
    #[must_use]
    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        self.schedule = schedule;
        self
    }

    /// Makes the `nth` call of a kind fail, counting from 1. See [`Schedule::with_fault`].
    #[must_use]
    pub fn with_fault(mut self, fault: Fault, nth: u64) -> Self {
        self.schedule = self.schedule.with_fault(fault, nth);
        self
    }

    /// Makes calls fail as the seed chooses. See [`Schedule::with_seeded_faults`].
    #[must_use]
    pub fn with_seeded_faults(mut self, one_in: u32) -> Self {
        self.schedule = self.schedule.with_seeded_faults(one_in);
        self
    }

    /// Sets the GPU that is simulated, such as `gfx942`, `gfx1100` or `gfx90a:xnack+`. The default
    /// is gfx90a, unless the first program that is loaded has code only for other targets.
    ///
    /// ```
    /// # use ironwave_backend_sim::{Config, Simulator};
    /// # use ironwave_core::Runtime;
    /// let radeon = Runtime::new(Simulator::new(Config::default().with_target("gfx1100")))?;
    /// assert_eq!(radeon.devices()[0].info().wave_size, Some(32));
    /// # Ok::<(), ironwave_core::Error>(())
    /// ```
    #[must_use]
    pub fn with_target(mut self, target: impl AsRef<str>) -> Self {
        self.target = Some(Model::device(target.as_ref()));
        self
    }

    /// Sets the number of devices, from 1 to 64. The default is 2.
    #[must_use]
    pub fn with_devices(mut self, devices: usize) -> Self {
        self.devices = devices;
        self
    }

    /// Sets the memory of each device, in bytes. The default is the target's: 64 GiB on gfx90a.
    /// Only the pages that are touched cost the host anything.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Sets the compute units of each device, from 1 to 1,024. The default is the target's: 104 on
    /// gfx90a. Programs size their grids by it, and it bounds the work-groups that are resident at once.
    #[must_use]
    pub fn with_compute_units(mut self, units: usize) -> Self {
        self.compute_units = Some(units);
        self
    }

    /// Sets the stack of a work-item that recurses or calls through a pointer, in bytes.
    /// The default is 16 KiB.
    #[must_use]
    pub fn with_stack_size(mut self, bytes: u32) -> Self {
        self.stack_size = bytes;
        self
    }

    /// Sets whether a kernel goes on where the hardware would: after an access past an allocation
    /// that stays within its last 4 KiB page, or one beyond local memory. The checks still report
    /// these. The default is `false`: they fail the launch.
    #[must_use]
    pub fn with_lenient_bounds(mut self, is_lenient: bool) -> Self {
        self.is_lenient = is_lenient;
        self
    }

    /// The settings behind the C libraries, which run all that the hardware runs.
    #[doc(hidden)]
    #[must_use]
    pub fn for_driver(mut self) -> Self {
        self.is_driver = true;
        self.with_lenient_bounds(true)
            .with_stack_size(LARGEST_STACK)
    }

    /// Gives device memory addresses at which the host could map memory of its own.
    #[doc(hidden)]
    #[must_use]
    pub fn with_low_addresses(mut self, are_low: bool) -> Self {
        self.has_low_addresses = are_low;
        self
    }

    /// Unless the checks are on, keeps waves in step and follows the priorities of queues.
    #[doc(hidden)]
    #[must_use]
    pub fn in_hardware_order(mut self) -> Self {
        self.prefers_hardware_order = true;
        self
    }

    /// Sets how many steps one work-group may take before its kernel fails as endless. A step is
    /// an instruction of one wave, and a memory access counts as several. The default is 10⁹.
    #[must_use]
    pub fn with_step_limit(mut self, steps: u64) -> Self {
        self.step_limit = steps;
        self
    }

    /// Sets how long an otherwise idle simulator lets a kernel spin on host-visible memory before
    /// it fails as endless. A spin on device memory gets a tenth of it. The default is 10 seconds.
    #[must_use]
    pub fn with_host_timeout(mut self, timeout: Duration) -> Self {
        self.host_timeout = timeout;
        self
    }

    /// Sets whether every command is recorded for [`Simulator::trace`](crate::Simulator::trace).
    /// The default is `false`.
    #[must_use]
    pub fn with_trace(mut self, trace: bool) -> Self {
        self.trace = trace;
        self
    }

    /// Sets whether what kernels print is kept for
    /// [`Simulator::take_output`](crate::Simulator::take_output). The default is `false`: it goes
    /// to standard output.
    #[must_use]
    pub fn with_captured_output(mut self, capture: bool) -> Self {
        self.capture_output = capture;
        self
    }

    /// Sets whether the checkers look for bugs, for
    /// [`Simulator::findings`](crate::Simulator::findings). The default is `false`.
    #[must_use]
    pub fn with_checks(mut self, checks: bool) -> Self {
        self.checks = checks;
        self
    }

    /// Sets how many of the host's threads share a large launch while the checks are off. The
    /// default is 0: one for each core, and eight at most. No result depends on it.
    #[must_use]
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Sets whether lanes run on the host's vector extensions, where it has them. The default is
    /// `true`. No result depends on it.
    #[must_use]
    pub fn with_vector_extensions(mut self, is_allowed: bool) -> Self {
        self.uses_vector_extensions = is_allowed;
        self
    }

    /// Sets when code is compiled, which needs the vector extensions. The default is
    /// [`Jit::WhenHot`]. No result depends on it.
    #[must_use]
    pub fn with_jit(mut self, jit: Jit) -> Self {
        self.jit = jit;
        self
    }

    /// Sets whether compiled code may use AVX-512, where the processor has it. The default is `true`.
    /// No result depends on it.
    #[must_use]
    pub fn with_avx512(mut self, is_allowed: bool) -> Self {
        self.uses_avx512 = is_allowed;
        self
    }

    pub(crate) fn vectors(&self) -> Vectors {
        match self.jit {
            _ if !self.uses_vector_extensions => Vectors::Portable,
            Jit::Off => Vectors::Interpreted,
            Jit::WhenHot if self.uses_avx512 => Vectors::Detect,
            Jit::Always if self.uses_avx512 => Vectors::Compiled,
            Jit::WhenHot => Vectors::DetectAvx2,
            Jit::Always => Vectors::CompiledAvx2,
        }
    }

    /// The schedule: the seed, the faults and any fixed order.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.schedule.seed
    }

    /// Whether waves and queues are ordered as hardware would.
    pub(crate) fn follows_hardware(&self) -> bool {
        self.prefers_hardware_order && !self.checks
    }

    /// Whether [`Config::with_target`] has been called.
    #[doc(hidden)]
    pub fn has_target(&self) -> bool {
        self.target.is_some()
    }

    /// Settles the memory and the compute units of each device.
    pub(crate) fn sized(mut self) -> Self {
        (self.memory, self.compute_units) = (Some(self.memory()), Some(self.compute_units()));
        self
    }

    fn model(&self) -> &'static Model {
        let target = self.target.as_ref().and_then(|it| it.as_ref().ok());
        target.and_then(Model::of).unwrap_or(Model::DEFAULT)
    }

    #[inline]
    pub(crate) fn memory(&self) -> u64 {
        (self.memory).unwrap_or_else(|| u64::from(self.model().memory_gib) << 30)
    }

    #[inline]
    pub(crate) fn compute_units(&self) -> usize {
        (self.compute_units).unwrap_or_else(|| self.model().compute_units as usize)
    }

    /// Says which part of the machine cannot be simulated.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.target.clone().transpose()?;
        let limits = [
            (self.devices, Self::DEVICES, "devices"),
            (self.compute_units(), Self::COMPUTE_UNITS, "compute units"),
        ];
        match limits.iter().find(|(it, range, _)| !range.contains(it)) {
            Some((count, range, what)) => Err(format!(
                "it simulates 1 to {} {what}, and {count} were asked for",
                range.end()
            )),
            None => Ok(()),
        }
    }
}
