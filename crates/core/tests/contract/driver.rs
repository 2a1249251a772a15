//! A driver that computes nothing, logs what it receives, and finishes when the test says so.

use std::ptr::NonNull;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use ironwave_core::backend::{self, MemoryDesc, Op, QueueDesc, Submission, Workers, async_trait};
use ironwave_core::{
    Context, DeviceInfo, Error, Kernel, KernelInfo, Param, ParamKind, Result, Runtime, Source,
    Status, Timestamps,
};

#[derive(Default)]
pub struct State {
    pub log: Vec<String>,
    pub is_quiet: bool,
    /// Whether commands finish as they arrive.
    pub is_instant: bool,
    pub refuse_next: bool,
    pub refuses_markers: bool,
    /// Whether core takes it for a simulator. Set this before opening.
    pub is_stepped: bool,
    pub submissions: usize,
    pub fences: usize,
    pub allocated: usize,
    /// Submissions up to this one have finished.
    finished: usize,
    failed: Option<(usize, Error)>,
}

#[derive(Clone, Default)]
pub struct Driver(Arc<(Mutex<State>, Condvar)>);

pub const MEMORY: usize = 1 << 20;

pub fn open() -> (Driver, Context) {
    let driver = Driver::default();
    let context = Runtime::new(driver.clone()).unwrap().context().unwrap();
    (driver, context)
}

/// A kernel with the parameters of `signature`, such as `const float* a, local int* b, uint n`.
pub fn kernel(context: &Context, signature: &str) -> Kernel {
    let program = context.build_blocking(&Source::opencl("").with_name(signature));
    program.unwrap().kernel("k").unwrap()
}

/// Waits for something that a background thread does.
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Driver {
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
        result
    }

    pub fn take_log(&self) -> Vec<String> {
        self.with(|state| std::mem::take(&mut state.log))
    }

    /// Finishes everything, now and from now on.
    pub fn run(&self) {
        self.with(|state| (state.finished, state.is_instant) = (state.submissions, true));
    }

    /// Fails the latest submission.
    pub fn fail_last(&self, error: Error) {
        self.with(|state| state.failed = Some((state.submissions, error)));
        self.run();
    }
}

struct Device(DeviceInfo);

impl backend::Device for Device {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }
}

// SAFETY: it touches no memory, and its only host addresses are those that it was given.
#[async_trait]
unsafe impl backend::Backend for Driver {
    fn name(&self) -> &str {
        "test"
    }

    async fn open(&self, _: &Workers) -> Result<Vec<Arc<dyn backend::Device>>> {
        let mut info = DeviceInfo::default();
        info.name = "the device".into();
        info.max_group_dims = [1024, 1024, 64];
        info.max_grid_dims = [u32::MAX.into(); 3];
        info.local_memory = 1024;
        info.max_allocation = MEMORY as u64;
        Ok(vec![Arc::new(Device(info))])
    }

    fn create_context(&self, _: &[Arc<dyn backend::Device>]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(self.clone()))
    }

    fn stepper(&self) -> Option<Arc<dyn backend::Stepper>> {
        let is_stepped = self.with(|state| state.is_stepped);
        is_stepped.then(|| Arc::new(self.clone()) as _)
    }
}

impl backend::Stepper for Driver {
    fn step(&self) -> bool {
        false
    }

    fn now(&self) -> u64 {
        0
    }

    fn lose_determinism(&self) {}
}

#[async_trait]
impl backend::Context for Driver {
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn backend::Memory>> {
        let requested = desc.size;
        self.with(|state| {
            let fits = state.allocated + requested <= MEMORY;
            let fits = fits.then(|| state.allocated += requested);
            fits.ok_or(Error::OutOfMemory { requested })
        })?;
        Ok(Box::new(Memory(self.clone(), *desc)))
    }

    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue(self.clone(), desc.id)))
    }

    async fn build(&self, source: &Source, _: &Workers) -> Result<Box<dyn backend::Program>> {
        let mut info = KernelInfo::default();
        (info.name, info.max_group_size) = ("k".into(), 256);
        for text in source.name().unwrap().split_terminator(", ") {
            let (type_name, name) = text.rsplit_once(' ').unwrap();
            let mut param = Param::new(match type_name {
                _ if type_name.starts_with("local") => ParamKind::Local { align: 16 },
                _ if type_name.ends_with('*') => ParamKind::Memory {
                    read_only: type_name.starts_with("const"),
                },
                _ => ParamKind::Value { size: None },
            });
            param.name = Some(name.into());
            param.type_name = type_name.rsplit(' ').next().map(String::from);
            info.params.push(param);
        }
        Ok(Box::new(Code(info)))
    }
}

#[derive(Clone)]
struct Code(KernelInfo);

impl backend::Program for Code {
    fn kernel_names(&self) -> Vec<String> {
        vec![self.0.name.clone()]
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn backend::Kernel>>> {
        Ok((name == self.0.name).then(|| Box::new(self.clone()) as _))
    }

    fn log(&self) -> String {
        String::new()
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Err(Error::Unsupported("binaries".into()))
    }
}

impl backend::Kernel for Code {
    fn info(&self) -> &KernelInfo {
        &self.0
    }
}

struct Memory(Driver, MemoryDesc);

impl backend::Memory for Memory {
    fn device_address(&self) -> Option<u64> {
        Some(self.1.id << 32)
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        self.1.host.map(|host| host.get())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.0.with(|state| state.allocated -= self.1.size);
    }
}

struct Queue(Driver, u64);

impl backend::Queue for Queue {
    unsafe fn submit(&mut self, new: &Submission<'_>) -> Result<Option<Arc<dyn backend::Fence>>> {
        self.0.with(|state| {
            let is_refused = state.refuses_markers && matches!(new.op, Op::Marker);
            if std::mem::take(&mut state.refuse_next) || is_refused {
                return Err(Error::DeviceLost("refused".into()));
            }
            state.submissions += 1;
            state.fences += usize::from(new.fence);
            if state.is_instant {
                state.finished = state.submissions;
            }
            let is_noise = matches!(new.op, Op::Marker) && new.after.is_empty();
            if !state.is_quiet && !is_noise {
                let queue_of = |fence: &Arc<dyn backend::Fence>| {
                    let fence: &dyn std::any::Any = &**fence;
                    format!(" after q{}", fence.downcast_ref::<Fence>().unwrap().queue)
                };
                let after: String = new.after.iter().map(queue_of).collect();
                state.log.push(format!("q{}: {}{after}", self.1, new.op));
            }
            let fence = || Fence {
                driver: self.0.clone(),
                queue: self.1,
                number: state.submissions,
            };
            Ok(new.fence.then(|| Arc::new(fence()) as _))
        })
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

struct Fence {
    driver: Driver,
    queue: u64,
    number: usize,
}

impl backend::Fence for Fence {
    fn status(&self) -> Status {
        let state = self.driver.0.0.lock().unwrap();
        match &state.failed {
            Some((number, error)) if *number == self.number => Status::Failed(error.clone()),
            _ if state.finished >= self.number => Status::Complete,
            _ => Status::Submitted,
        }
    }

    fn wait(&self) {
        let (state, changed) = &*self.driver.0;
        drop(changed.wait_while(state.lock().unwrap(), |s| s.finished < self.number));
    }

    fn timestamps(&self) -> Option<Timestamps> {
        None
    }
}
