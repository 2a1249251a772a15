//! What a test's body is given, and what it may return.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, OnceLock};

use ironwave_core::Runtime;

use crate::sim::Simulator;
use crate::{cl, hip};

/// One run of a test's body: its runtime, its simulator and its seed. Clones share it, and can go
/// to other threads.
#[derive(Clone)]
pub struct Run(Arc<Inner>);

struct Inner {
    runtime: Runtime,
    simulator: Option<Simulator>,
    hip: OnceLock<hip::Result<hip::Hip>>,
    opencl: OnceLock<Arc<cl::Platform>>,
}

thread_local!(static CURRENT: RefCell<Option<Runtime>> = const { RefCell::new(None) });

/// The runtime of the body that this thread is running.
pub(crate) fn current_runtime() -> Option<Runtime> {
    CURRENT.try_with(|it| it.borrow().clone()).ok().flatten()
}

impl Run {
    pub(super) fn new(runtime: Runtime, simulator: Option<Simulator>) -> Self {
        Self(Arc::new(Inner {
            runtime,
            simulator,
            hip: OnceLock::new(),
            opencl: OnceLock::new(),
        }))
    }

    pub(super) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        CURRENT.set(Some(self.runtime().clone()));
        let result = work();
        CURRENT.take();
        result
    }

    /// Its runtime. On the body's thread, [`open`](crate::open) gives the same.
    pub fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    /// The HIP surface on that runtime.
    ///
    /// # Errors
    /// As for [`hip::Hip::new`].
    pub fn hip(&self) -> hip::Result<&hip::Hip> {
        let hip = self.0.hip.get_or_init(|| hip::Hip::new(self.runtime()));
        hip.as_ref().map_err(Clone::clone)
    }

    /// The OpenCL platform on that runtime.
    pub fn opencl(&self) -> &Arc<cl::Platform> {
        let open = || cl::Platform::new(self.runtime().clone());
        self.0.opencl.get_or_init(open)
    }

    /// The simulator, for its trace and for faults on demand. Hardware has none.
    pub fn simulator(&self) -> Option<&Simulator> {
        self.0.simulator.as_ref()
    }

    /// The schedule's seed, or 0 on hardware.
    pub fn seed(&self) -> u64 {
        self.simulator().map_or(0, |it| it.config().seed())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "run on {} with seed {}",
            self.runtime().backend(),
            self.seed()
        )
    }
}

/// The return type of a test's body: `()`, or a `Result` of that.
pub trait Verdict {
    /// Whether the body passed.
    ///
    /// # Errors
    /// The error's `Debug` text, if the body failed.
    fn into_result(self) -> Result<(), String>;
}

impl Verdict for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl<E: fmt::Debug> Verdict for Result<(), E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| format!("{error:?}"))
    }
}
