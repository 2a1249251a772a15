//! The handle that users hold, and the locks around the machine.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ironwave_core::backend::{self, Backend, Stepper, Workers, async_trait};
use ironwave_core::{Binary, Source, Stage};
use ironwave_core::{Error, Result};
use ironwave_report::Determinism;
use parking_lot::{Mutex, MutexGuard};

use crate::context::Context;
use crate::device::Device;
use crate::machine::{Machine, Progress};
use crate::observers::Observers;
use crate::program::compile;
use crate::schedule::{Recorder, Strategy, Turns};
use crate::target::Selection;
use crate::{Config, Trace};
use ironwave_amdgpu_memory::MemoryToken;
use ironwave_observe::HostObserver;

/// How long a step rests when only the host can help a spinning kernel.
const REST: Duration = Duration::from_micros(250);

/// A simulated machine with AMD GPUs. Clones share it: give one to the runtime, and keep one to
/// see what happened. With checks on it serves one runtime, and refuses to open for a second.
#[derive(Clone)]
pub struct Simulator(pub(crate) Arc<Shared>);

/// What all objects of one simulator share. Lock `token` before `machine`.
pub(crate) struct Shared {
    pub config: Config,
    pub selection: Arc<Selection>,
    /// Whether the machine has an observer.
    pub is_observed: bool,
    pub host_observer: Option<Box<dyn HostObserver>>,
    /// Why its observers cannot work.
    refusal: Option<String>,
    /// Held by the one thread that is stepping.
    pub token: Mutex<MemoryToken>,
    /// Never held while the user's code runs, so a closure can call the runtime.
    pub machine: Mutex<Machine>,
    /// Whether a submission has found the backlog over its bounds.
    pub congested: AtomicBool,
    is_opened: AtomicBool,
    /// Whether the machine may have noted a thread as waiting.
    is_waited_for: AtomicBool,
    closure_thread: Mutex<Option<ThreadId>>,
    pub recorder: Arc<Recorder>,
    pub turns: Turns,
    /// Whether its schedule can run work before the host waits.
    is_eager: bool,
    /// The virtual time after the last step.
    clock: AtomicU64,
}

impl Simulator {
    /// A machine that shows `observers` what it does. `is_eager` says whether its schedule can run
    /// work before the host waits.
    pub(crate) fn with_observers(config: Config, is_eager: bool, observers: Observers) -> Self {
        let config = config.sized();
        let (recorder, is_observed) = (Arc::<Recorder>::default(), observers.machine.is_some());
        let machine = Machine::new(&config, &recorder, observers.machine);
        #[expect(unsafe_code, reason = "the token keeps accesses to memory apart")]
        // SAFETY: a simulator has this one token, and shares no pages with another.
        let token = unsafe { MemoryToken::new() };
        Self(Arc::new(Shared {
            selection: Arc::new(Selection::new(&config)),
            is_observed,
            host_observer: observers.host,
            refusal: observers.refusal,
            token: Mutex::new(token),
            machine: Mutex::new(machine),
            congested: AtomicBool::new(false),
            is_opened: AtomicBool::new(false),
            is_waited_for: AtomicBool::new(false),
            closure_thread: Mutex::new(None),
            turns: Turns::new(&config, recorder.clone()),
            is_eager,
            recorder,
            clock: AtomicU64::new(0),
            config,
        }))
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// What it has done so far. This is empty without [`Config::with_trace`].
    pub fn trace(&self) -> Trace {
        self.0.machine.lock().trace.clone()
    }

    /// Takes what finished kernels have printed since the last call. This is empty without
    /// [`Config::with_captured_output`].
    pub fn take_output(&self) -> String {
        self.0.machine.lock().world.output.take()
    }

    /// Plays a device outside the runtime, such as a capture card: writes `bytes` at once to a
    /// [bus address](ironwave_core::BusAddress). Four bytes at a marker raise a signal.
    ///
    /// # Errors
    /// [`Error::BusFault`] unless the bytes lie within one resident buffer and its marker page, and
    /// [`Error::Deadlock`] if a kernel calls it.
    pub fn write_bus(&self, address: u64, bytes: &[u8]) -> Result<()> {
        if self.0.is_inside_step() {
            return Err(Error::Deadlock(
                "a kernel cannot play another device".into(),
            ));
        }
        self.0.unobserved(false, || {
            let mut token = self.0.token.lock();
            let site = self.0.machine.lock().fabric.resolve(address, bytes.len())?;
            token.bytes(&site, 0, bytes.len()).copy_from_slice(bytes);
            self.0.observe(|it| it.on_write((&site, 0), bytes.len()));
            Ok(())
        })
    }

    /// The virtual time, which passes only while a device works.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.0.machine.lock().world.now)
    }

    /// Whether the same seed repeats the run so far exactly.
    ///
    /// That ends once a second host thread enqueues or waits, or wall-clock time decides an order.
    /// [`Simulator::determinism`] says which.
    pub fn is_replayable(&self) -> bool {
        self.determinism() == Determinism::Exact
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new(Config::default())
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Simulator").field(&self.0.config).finish()
    }
}

#[expect(
    unsafe_code,
    reason = "core relies on a backend's addresses and fences"
)]
// SAFETY: an allocation owns its pages, and a command lets go of memory before its fence ends.
#[async_trait]
unsafe impl Backend for Simulator {
    fn name(&self) -> &str {
        "sim"
    }

    async fn open(&self, _: &Workers) -> Result<Vec<Arc<dyn backend::Device>>> {
        let config = &self.0.config;
        if let Some(reason) = config.check().err().or(self.0.refusal.clone()) {
            let backend = self.name().into();
            return Err(Error::Unavailable { backend, reason });
        }
        // An observer knows queues and memory by numbers, which each runtime counts from the start.
        if self.0.is_observed && self.0.is_opened.swap(true, Relaxed) {
            return Err(Error::Unavailable {
                backend: self.name().into(),
                reason: "a simulator with checks serves one runtime; make another for this".into(),
            });
        }
        let open = |index| Arc::new(Device::open(index, &self.0)) as _;
        Ok((0..config.devices).map(open).collect())
    }

    fn create_context(
        &self,
        devices: &[Arc<dyn backend::Device>],
    ) -> Result<Box<dyn backend::Context>> {
        let index = |device: &Arc<dyn backend::Device>| {
            let device = (&**device as &dyn Any).downcast_ref::<Device>();
            let index = device.map(|device| device.index);
            let index = index.filter(|index| *index < self.0.config.devices);
            index.ok_or_else(|| Error::invalid("device", "it is not one of this simulator's"))
        };
        let devices = devices.iter().map(index).collect::<Result<_>>()?;
        Ok(Box::new(Context::new(self.0.clone(), devices)))
    }

    fn offline_devices(&self) -> Vec<Arc<dyn backend::Device>> {
        crate::details::offline_devices(self.0.selection.gpu(), &self.0.config)
    }

    async fn translate(
        &self,
        device: &Arc<dyn backend::Device>,
        source: &Source,
        stage: Stage,
        workers: &Workers,
    ) -> Result<Binary> {
        match is_online(device) {
            true => _ = self.0.gpu_for(source),
            // A program that builds for other targets knows its own.
            false => self.0.selection.settle(),
        }
        let (target, source) = (compile::target(&**device)?, source.clone());
        let lines = self.0.config.checks;
        let work = move || compile::translate(&source, &target, stage, lines);
        self.0.build(workers.run(work)).await
    }

    fn identify(&self, device: &Arc<dyn backend::Device>, bytes: &[u8]) -> Result<Stage> {
        if !is_online(device) {
            return compile::identify(bytes, &compile::target(&**device)?);
        }
        let stage = compile::identify(bytes, &self.0.gpu_for_binary(bytes).model.target());
        stage.inspect_err(|error| self.0.note_refusal(bytes, error))
    }

    fn stepper(&self) -> Option<Arc<dyn Stepper>> {
        Some(self.0.clone())
    }

    fn observer(&self) -> Option<Arc<dyn backend::observer::Observer>> {
        self.0.is_observed.then(|| self.0.clone() as _)
    }
}

fn is_online(device: &Arc<dyn backend::Device>) -> bool {
    (&**device as &dyn Any).is::<Device>()
}

impl Shared {
    pub fn advance(&self, token: &mut MemoryToken) -> Progress {
        self.unobserved(true, || {
            ironwave_isolation::as_device(|| self.step_machine(token))
        })
    }

    fn step_machine(&self, token: &mut MemoryToken) -> Progress {
        let mut machine = self.machine.lock();
        let progress = machine.step(token, &self.config);
        if let Some((queue, batch)) = machine.take_batch() {
            let result = MutexGuard::unlocked(&mut machine, || {
                *self.closure_thread.lock() = Some(thread::current().id());
                let result = batch.run(token, &self.config);
                *self.closure_thread.lock() = None;
                result
            });
            machine.end_batch(queue, batch, result);
        }
        self.clock.store(machine.world.now, Relaxed);
        progress
    }
}

impl Stepper for Shared {
    fn step(&self) -> bool {
        if self.is_inside_step() {
            return false;
        }
        if !self.turns.begin_step() {
            return true;
        }
        let progress = self.advance(&mut self.token.lock());
        self.turns.end(progress == Progress::Made);
        if progress == Progress::Spinning {
            self.lose_determinism();
            thread::sleep(REST);
        }
        progress != Progress::Idle
    }

    fn on_unfinished_wait(&self, is_blocked: bool) -> bool {
        let note = || self.machine.lock().on_unfinished_wait(is_blocked);
        let looks_again = self.config.is_driver.then(note).flatten();
        if looks_again.is_some() {
            self.is_waited_for.store(true, Relaxed);
        }
        looks_again == Some(true)
    }

    fn on_finished_wait(&self) {
        if self.is_waited_for.load(Relaxed) && self.is_waited_for.swap(false, Relaxed) {
            self.machine.lock().on_host_progress();
        }
    }

    fn answers_before_step(&self) -> bool {
        Strategy::answers_before_step(self.config.seed())
    }

    fn lose_determinism(&self) {
        self.recorder.fall_to(Determinism::WallClock);
    }

    fn now(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    fn begin_call(&self) {
        self.turns.begin_call(|| _ = self.step());
    }

    fn end_call(&self) {
        self.turns.end(false);
    }

    fn orders_tasks(&self) -> bool {
        self.recorder.is_harness()
    }

    fn apply_backpressure(&self) {
        if self.is_eager && !self.is_inside_step() {
            self.run_eagerly();
        }
        if !self.congested.load(Relaxed) || self.is_inside_step() {
            return;
        }
        let mut token = self.token.lock();
        self.congested.store(false, Relaxed);
        while self.machine.lock().needs_backpressure() && self.advance(&mut token) == Progress::Made
        {
        }
    }

    fn is_inside_step(&self) -> bool {
        self.token.is_locked() && *self.closure_thread.lock() == Some(thread::current().id())
    }
}
