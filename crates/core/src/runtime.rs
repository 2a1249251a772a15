//! An open backend and its devices.

use std::fmt;
use std::sync::{Arc, OnceLock};

use tracing::Instrument;

use crate::agent::{Agent, AgentId, Interests};
use crate::backend::{self, Backend};
use crate::context::ContextCore;
use crate::engine::Engine;
use crate::sync::{Mutex, block_on, lock};
use crate::workers::Workers;
use crate::{Context, DeviceInfo, Error, Queue, Result, UserEvent};

/// An open backend: the root of every other handle.
///
/// Runtimes share nothing, so a process may hold many. Work that is in flight when the last
/// handle is dropped still runs to its end.
///
/// # Examples
/// `ironwave::open()` takes the backend from the environment. To choose it and its settings in
/// code:
///
/// ```
/// use ironwave::Runtime;
/// use ironwave::sim::{Config, Simulator};
///
/// let runtime = Runtime::new(Simulator::new(Config::default().with_devices(4)))?;
/// assert_eq!(runtime.backend(), "sim");
/// assert_eq!(runtime.devices().len(), 4);
/// assert_eq!(runtime.devices()[0].info().target.as_deref(), Some("gfx90a"));
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone)]
pub struct Runtime(Arc<Inner>);

struct Inner {
    engine: Arc<Engine>,
    devices: Vec<Device>,
    offline_devices: OnceLock<Vec<Device>>,
    default_context: Mutex<Option<Arc<ContextCore>>>,
}

impl Runtime {
    /// Opens `backend`, blocking until it has found its devices.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the backend has no driver or no device, or cannot open with its
    /// settings.
    pub fn new(backend: impl Backend) -> Result<Self> {
        block_on(Self::open(backend))
    }

    /// Opens `backend` without blocking the executor.
    ///
    /// # Errors
    /// As for [`Runtime::new`].
    pub async fn open(backend: impl Backend) -> Result<Self> {
        let workers = Workers::new();
        let span = tracing::info_span!("open", backend = backend.name());
        let natives = backend.open(&workers).instrument(span).await?;
        if natives.is_empty() {
            return Err(Error::Unavailable {
                backend: backend.name().to_owned(),
                reason: "it has no device".into(),
            });
        }
        let device = |(index, native)| Device { index, native };
        Ok(Self(Arc::new(Inner {
            devices: natives.into_iter().enumerate().map(device).collect(),
            engine: Engine::new(Box::new(backend), workers),
            offline_devices: OnceLock::new(),
            default_context: Mutex::default(),
        })))
    }

    /// The backend's name, such as `sim` or `opencl`.
    pub fn backend(&self) -> &str {
        self.0.engine.backend.name()
    }

    /// The devices, the preferred one first. There is at least one.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    /// Targets that are not present. [`Runtime::translate`] compiles for them, and no context can
    /// hold them. Their indices follow those of [`Runtime::devices`].
    pub fn offline_devices(&self) -> &[Device] {
        self.0.offline_devices.get_or_init(|| {
            let natives = (self.devices().len()..).zip(self.0.engine.backend.offline_devices());
            let device = |(index, native)| Device { index, native };
            natives.map(device).collect()
        })
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    /// The default context, which holds every device of the first device's platform.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver cannot make the context. The next call tries again.
    pub fn context(&self) -> Result<Context> {
        let known = lock(&self.0.default_context).clone();
        let core = match known {
            Some(core) => core,
            None => {
                let platform = &self.devices()[0].info().platform;
                let peers = self.devices().iter();
                let peers = peers.filter(|device| device.info().platform == *platform);
                let made = ContextCore::new(&self.0.engine, peers.cloned().collect())?;
                let mut slot = lock(&self.0.default_context);
                slot.get_or_insert_with(|| made.clone()).clone()
            }
        };
        Ok(Context::new(self.clone(), core))
    }

    /// A new queue on the first device of the default context.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver cannot make the context or the queue.
    pub fn queue(&self) -> Result<Queue> {
        self.context()?.queue()
    }

    /// A new context over `devices`: distinct devices of this runtime, on one platform.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the list is empty, repeats a device, spans two platforms, or has a
    /// device that is offline or belongs to another runtime.
    pub fn create_context(&self, devices: &[Device]) -> Result<Context> {
        let invalid = |reason: String| Err(Error::invalid("device list", reason));
        let Some(first) = devices.first() else {
            return invalid("it is empty".into());
        };
        for (position, device) in devices.iter().enumerate() {
            if !self.devices().contains(device) {
                return invalid(format!(
                    "{device:?} is offline, or belongs to another runtime"
                ));
            }
            if devices[..position].contains(device) {
                return invalid(format!("{device:?} is listed twice"));
            }
            if device.info().platform != first.info().platform {
                return invalid(format!(
                    "{first:?} and {device:?} are on different platforms"
                ));
            }
        }
        let core = ContextCore::new(&self.0.engine, devices.to_vec())?;
        Ok(Context::new(self.clone(), core))
    }

    /// Makes an event that the host completes, for commands to wait on.
    pub fn user_event(&self) -> UserEvent {
        UserEvent::new(self.0.engine.clone())
    }

    /// Starts sending notices to `agent`. The runtime keeps it until [`Runtime::detach`], so an
    /// agent that holds a handle of this runtime must be detached for either to be freed.
    pub fn attach(&self, agent: Arc<dyn Agent>) -> AgentId {
        self.0.engine.agents.attach(agent)
    }

    /// Adds `classes` to an agent's interests, and returns them all, or `None` if it is detached.
    /// It may now receive the end of something whose beginning it missed.
    pub fn add_interests(&self, agent: AgentId, classes: Interests) -> Option<Interests> {
        self.0.engine.agents.update(agent, |held| held | classes)
    }

    /// Removes `classes` from an agent's interests, and returns those that remain, or `None` if it
    /// is detached.
    pub fn remove_interests(&self, agent: AgentId, classes: Interests) -> Option<Interests> {
        self.0.engine.agents.update(agent, |held| held - classes)
    }

    /// Delivers the pending notices, and then removes an agent.
    pub fn detach(&self, agent: AgentId) {
        self.0.engine.agents.detach(|id| id == agent);
    }

    /// Detaches every agent, the newest first: for a process that exits with its runtime alive.
    pub fn detach_all(&self) {
        self.0.engine.agents.detach(|_| true);
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.engine.abandon();
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("backend", &self.backend())
            .field("devices", &self.devices())
            .finish()
    }
}

/// One device of a [`Runtime`].
#[derive(Clone)]
pub struct Device {
    index: usize,
    pub(crate) native: Arc<dyn backend::Device>,
}

impl Device {
    /// Its position in [`Runtime::devices`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name, limits and features.
    pub fn info(&self) -> &DeviceInfo {
        self.native.info()
    }

    /// The bytes of its memory that can still be allocated. It is `None` except on the simulator.
    pub fn free_memory(&self) -> Option<u64> {
        self.native.free_memory()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.native, &other.native)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} ({})", self.index, self.info().name)
    }
}
