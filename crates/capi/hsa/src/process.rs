//! The process's runtime. It starts at the first `hsa_init`, and a forked child makes its own.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard};

use ironwave::{BackendKind, Context, Options};
use ironwave_amdgpu::{CodeObject, Model, Target};
use ironwave_capi_common::{PerProcess, lock};

use crate::entry::status;
use crate::executable::Loader;
use crate::image::Images;
use crate::memory::{Memory, needs_shadows};
use crate::processor::Processor;
use crate::status::{Result, Status, ensure};

/// The runtime. Its locks are taken in the order of their fields.
pub(crate) struct Hsa {
    /// The visible devices.
    pub context: Context,
    pub model: &'static Model,
    /// Their target, with its features.
    pub target: Target,
    /// Whether the objects are the program's to release. AMD's runtimes keep theirs to the end.
    pub tracks_leaks: bool,
    /// Whether the host has bytes of its own at the addresses of device memory.
    pub has_shadows: bool,
    users: AtomicU32,
    processor: Mutex<Processor>,
    loader: Mutex<Loader>,
    images: Mutex<Images>,
    memory: Mutex<Memory>,
    /// With the processor's lock, these say that a signal has changed, that there is work for the
    /// devices, and that a callback is due.
    pub signalled: Condvar,
    pub has_work: Condvar,
    pub has_jobs: Condvar,
}

static CURRENT: PerProcess<Result<Hsa>> = PerProcess::new();

/// The runtime, even if it has been shut down since.
pub(crate) fn started() -> Result<&'static Hsa> {
    let hsa = CURRENT.slot().get().and_then(|it| it.as_ref().ok());
    hsa.ok_or(Status::NOT_INITIALIZED)
}

pub(crate) fn initialised() -> Result<&'static Hsa> {
    let hsa = started()?;
    ensure(hsa.users.load(SeqCst) > 0, Status::NOT_INITIALIZED).map(|()| hsa)
}

impl Hsa {
    fn start() -> Result<Self> {
        let options = Options::new().for_driver().with_backend(BackendKind::Sim);
        // An agent's instruction set is asked for before any code is loaded, so it cannot change.
        let options = match options.target() {
            Some(_) => options,
            None => options.with_target(own_model().processor),
        };
        let has_shadows = needs_shadows();
        let opened = options.with_low_addresses(has_shadows).open_blocking();
        let runtime = opened.map_err(|error| Status::OUT_OF_RESOURCES.because(error))?;
        ironwave_capi_common::finish_last(&runtime);
        let mut devices = runtime.devices().to_vec();
        if let Ok(list) = std::env::var("ROCR_VISIBLE_DEVICES") {
            devices = ironwave_capi_common::visible(devices, &list);
        }
        let Some(board) = devices
            .first()
            .and_then(|it| it.info().details.board.as_ref())
        else {
            return Err(Status::OUT_OF_RESOURCES.because("ROCR_VISIBLE_DEVICES hides every device"));
        };
        let target: Target = board.target_id.parse().map_err(|_| Status::ERROR)?;
        let context = runtime.create_context(&devices)?;
        Ok(Self {
            model: Model::of(&target).ok_or(Status::ERROR)?,
            target,
            tracks_leaks: std::env::var_os("IRONWAVE_RUNTIME").is_none_or(|it| it != "rocm"),
            has_shadows,
            users: AtomicU32::new(0),
            processor: Mutex::default(),
            loader: Mutex::default(),
            images: Mutex::default(),
            memory: Mutex::default(),
            signalled: Condvar::new(),
            has_work: Condvar::new(),
            has_jobs: Condvar::new(),
            context,
        })
    }

    pub fn processor(&self) -> MutexGuard<'_, Processor> {
        lock(&self.processor)
    }

    pub fn loader(&self) -> MutexGuard<'_, Loader> {
        lock(&self.loader)
    }

    pub fn images(&self) -> MutexGuard<'_, Images> {
        lock(&self.images)
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }
}

/// A model that the process's executable has code for.
fn own_model() -> &'static Model {
    let targets = std::fs::File::open("/proc/self/exe").map(CodeObject::targets_of_program);
    Model::for_program(targets).unwrap_or(Model::DEFAULT)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    status("hsa_init", || {
        let hsa = CURRENT
            .slot()
            .get_or_init(Hsa::start)
            .as_ref()
            .map_err(|it| *it)?;
        let counted = hsa.users.try_update(SeqCst, SeqCst, |it| it.checked_add(1));
        counted.map(drop).map_err(|_| Status::REFCOUNT_OVERFLOW)
    })
}

entry_points! {
    fn hsa_shut_down(hsa) {
        let users = hsa.users.try_update(SeqCst, SeqCst, |it| it.checked_sub(1));
        if users.map_err(|_| Status::NOT_INITIALIZED)? == 1 {
            hsa.processor().shut_down();
            *hsa.loader() = Loader::default();
            *hsa.images() = Images::default();
            hsa.memory().shut_down();
        }
        Ok(())
    }
}
