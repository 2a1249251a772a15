//! A device with real memory, which runs beside the host and checks core's side of the contract.
//!
//! It starts nothing before a flush, and takes its queues in an order of its own. The models share
//! this file, and give it other primitives.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ironwave_core::backend::{
    self, HostPtr, MemoryDesc, Op, Place, QueueDesc, Storage, Submission, Workers, async_trait,
};
use ironwave_core::{
    Context, DeviceInfo, DeviceKind, Error, KernelInfo, Result, Runtime, Source, Status, Timestamps,
};

use super::primitives::{Condvar, Mutex, MutexGuard, thread};

/// A fill with this byte fails on the device.
pub const FAULT: u8 = 0xfa;
/// A fill with this byte is refused.
pub const REFUSAL: u8 = 0xfb;
pub const MEMORY: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Threaded,
    Stepped,
}

#[derive(Clone, Default)]
pub struct Machine(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    lanes: BTreeMap<u64, Lane>,
    last_lane: u64,
    /// The objects that core has not dropped, and the number of the last one.
    alive: BTreeSet<u64>,
    last_object: u64,
    allocated: usize,
    complaints: Vec<String>,
}

#[derive(Default)]
struct Lane {
    commands: VecDeque<Command>,
    flushed: usize,
    failure: Option<Error>,
}

type Outcome = Arc<OnceLock<Result<()>>>;

struct Command {
    text: String,
    work: Box<dyn FnOnce() -> Result<()> + Send>,
    /// The objects that it needs.
    uses: Vec<u64>,
    after: Vec<Outcome>,
    doom: Option<Error>,
    outcome: Outcome,
}

impl State {
    /// Runs one command, if any can run.
    fn step(&mut self) -> bool {
        let is_ready = |command: &Command| command.after.iter().all(|it| it.get().is_some());
        let below = self.lanes.range(..self.last_lane).rev();
        let mut lanes = below.chain(self.lanes.range(self.last_lane..).rev());
        let ready = lanes.find(|(_, lane)| lane.flushed > 0 && is_ready(&lane.commands[0]));
        let Some((&id, _)) = ready else {
            return false;
        };
        self.last_lane = id;
        let lane = self.lanes.get_mut(&id).unwrap();
        let command = lane.commands.pop_front().unwrap();
        lane.flushed -= 1;
        let inherited = (command.after.iter()).find_map(|it| it.get().cloned()?.err());
        let is_doomed = command.doom.is_some();
        let result = match command.doom.or(lane.failure.clone()).or(inherited) {
            Some(error) => Err(error),
            None if command.uses.iter().all(|it| self.alive.contains(it)) => (command.work)(),
            None => {
                let complaint = format!("`{}` uses what is freed", command.text);
                self.complaints.push(complaint);
                Ok(())
            }
        };
        if !is_doomed {
            lane.failure = result.clone().err();
        }
        command.outcome.set(result).is_ok()
    }
}

impl Machine {
    /// Runs `program`, and checks that core kept its promises and then let go of everything.
    pub fn run(pace: Pace, program: impl FnOnce(Context) -> Result<()>) {
        let machine = Self::default();
        let runtime = Runtime::new(Backend(machine.object(), pace)).unwrap();
        let context = runtime.context().unwrap();
        drop(runtime);
        let device = machine.clone();
        let device = (pace == Pace::Threaded).then(|| thread::spawn(move || device.work()));
        program(context).unwrap();
        let limit = Duration::from_secs(120);
        let is_alive = |state: &mut State| !state.alive.is_empty();
        let waited = (machine.0.1).wait_timeout_while(machine.state(), limit, is_alive);
        let state = waited.unwrap().0;
        let (alive, complaints) = (state.alive.len(), state.complaints.clone());
        drop(state);
        assert_eq!((alive, complaints), (0, Vec::new()));
        device.into_iter().for_each(|it| it.join().unwrap());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.0.1.notify_all();
        result
    }

    fn work(&self) {
        loop {
            let mut state = self.state();
            while !state.step() {
                if state.alive.is_empty() {
                    return;
                }
                state = self.0.1.wait(state).unwrap();
            }
            drop(state);
            self.0.1.notify_all();
        }
    }

    fn object(&self) -> Object {
        let mut state = self.state();
        state.last_object += 1;
        let id = state.last_object;
        state.alive.insert(id);
        Object(self.clone(), id)
    }
}

impl backend::Stepper for Machine {
    fn step(&self) -> bool {
        self.state().step()
    }

    fn lose_determinism(&self) {}

    fn now(&self) -> u64 {
        0
    }
}

/// Counts as alive until it is dropped. Alone, it is a context or a program.
struct Object(Machine, u64);

impl Drop for Object {
    fn drop(&mut self) {
        self.0.change(|state| state.alive.remove(&self.1));
    }
}

struct Backend(Object, Pace);

struct Device(DeviceInfo);

impl backend::Device for Device {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }
}

// SAFETY: memory is a heap block of its size, and a fence ends after its command's work.
#[async_trait]
unsafe impl backend::Backend for Backend {
    fn name(&self) -> &str {
        "machine"
    }

    async fn open(&self, _: &Workers) -> Result<Vec<Arc<dyn backend::Device>>> {
        let mut info = DeviceInfo::default();
        (info.max_group_dims, info.max_grid_dims) = ([1; 3], [1; 3]);
        info.max_allocation = MEMORY as u64;
        if self.1 == Pace::Threaded {
            info.kind = DeviceKind::Gpu;
        }
        Ok(vec![Arc::new(Device(info))])
    }

    fn create_context(&self, _: &[Arc<dyn backend::Device>]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(self.0.0.object()))
    }

    fn stepper(&self) -> Option<Arc<dyn backend::Stepper>> {
        (self.1 == Pace::Stepped).then(|| Arc::new(self.0.0.clone()) as _)
    }
}

#[async_trait]
impl backend::Context for Object {
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn backend::Memory>> {
        let (requested, mut state) = (desc.size, self.0.state());
        if state.allocated + requested > MEMORY {
            return Err(Error::OutOfMemory { requested });
        }
        state.allocated += requested;
        drop(state);
        let mut words = vec![0; requested.div_ceil(8)];
        let own = HostPtr::new(NonNull::new(words.as_mut_ptr()).unwrap().cast());
        Ok(Box::new(Memory {
            object: self.0.object(),
            start: desc.host.unwrap_or(own),
            size: requested,
            _words: words,
        }))
    }

    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn backend::Queue>> {
        self.0.state().lanes.insert(desc.id, Lane::default());
        Ok(Box::new(Queue(self.0.object(), desc.id)))
    }

    async fn build(&self, _: &Source, _: &Workers) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(self.0.object()))
    }
}

impl backend::Program for Object {
    fn kernel_names(&self) -> Vec<String> {
        vec!["k".into()]
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn backend::Kernel>>> {
        let mut info = KernelInfo::default();
        (info.name, info.max_group_size) = (name.into(), 1);
        Ok(Some(Box::new(Kernel(self.1, self.0.object(), info))))
    }

    fn log(&self) -> String {
        String::new()
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Err(Error::Unsupported("binaries".into()))
    }
}

/// The first field is its program.
struct Kernel(u64, Object, KernelInfo);

impl backend::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.2
    }
}

struct Memory {
    object: Object,
    start: HostPtr,
    size: usize,
    _words: Vec<u64>,
}

impl backend::Memory for Memory {
    fn device_address(&self) -> Option<u64> {
        Some(self.object.1 << 32)
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        Some(self.start.get())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.object.0.state().allocated -= self.size;
    }
}

struct Queue(Object, u64);

/// The address of each row of a box.
fn rows(place: &Place, extent: [usize; 3], uses: &mut Vec<u64>) -> Vec<HostPtr> {
    let rows = place.rows(extent);
    rows.map(|at| address(&place.storage, at, uses)).collect()
}

fn address(storage: &Storage, offset: usize, uses: &mut Vec<u64>) -> HostPtr {
    let start = match storage {
        Storage::Host(host) => *host,
        Storage::Allocation(allocation) => {
            let memory = allocation.native::<Memory>().unwrap();
            uses.push(memory.object.1);
            memory.start
        }
    };
    // SAFETY: core has checked the offset.
    HostPtr::new(unsafe { start.get().add(offset) })
}

fn store(to: HostPtr, bytes: &[u8]) {
    // SAFETY: core keeps a command's memory valid, and orders its uses.
    unsafe { (to.get().as_ptr()).copy_from(bytes.as_ptr(), bytes.len()) };
}

impl backend::Queue for Queue {
    unsafe fn submit(&mut self, new: &Submission<'_>) -> Result<Option<Arc<dyn backend::Fence>>> {
        let mut uses = Vec::new();
        let work: Box<dyn FnOnce() -> Result<()> + Send> = match new.op {
            Op::Fill(fill) if fill.pattern() == [REFUSAL] => {
                return Err(Error::Unsupported("this fill".into()));
            }
            Op::Fill(fill) if fill.pattern() == [FAULT] => {
                Box::new(|| Err(Error::DeviceLost("a fault".into())))
            }
            Op::Fill(fill) => {
                let row = fill.pattern().repeat(fill.extent[0] / fill.pattern().len());
                let rows = rows(&fill.dst, fill.extent, &mut uses);
                Box::new(move || {
                    rows.into_iter().for_each(|to| store(to, &row));
                    Ok(())
                })
            }
            Op::Copy(copy) => {
                let [from, to] = [&copy.src, &copy.dst].map(|it| rows(it, copy.extent, &mut uses));
                let width = copy.extent[0];
                Box::new(move || {
                    for (from, to) in from.into_iter().zip(to) {
                        // SAFETY: as in `store`.
                        unsafe { to.get().copy_from(from.get(), width) };
                    }
                    Ok(())
                })
            }
            Op::WriteValue(write) => {
                let storage = Storage::Allocation(write.dst.allocation.clone());
                let to = address(&storage, write.dst.offset, &mut uses);
                let (bytes, len) = (write.value.to_le_bytes(), write.dst.len);
                Box::new(move || {
                    store(to, &bytes[..len]);
                    Ok(())
                })
            }
            Op::Launch(launch) => {
                let kernel = launch.kernel.native::<Kernel>().unwrap();
                uses.extend([kernel.0, kernel.1.1]);
                Box::new(|| Ok(()))
            }
            _ => Box::new(|| Ok(())),
        };
        let outcome_of = |fence: &Arc<dyn backend::Fence>| {
            let fence: &dyn std::any::Any = &**fence;
            fence.downcast_ref::<Fence>().unwrap().1.clone()
        };
        let (machine, outcome) = (&self.0.0, Outcome::default());
        let command = Command {
            text: new.op.to_string(),
            work,
            uses,
            after: new.after.iter().map(outcome_of).collect(),
            doom: None,
            outcome: outcome.clone(),
        };
        self.with(|lane| lane.commands.push_back(command));
        let fence = || Arc::new(Fence(machine.clone(), outcome)) as _;
        Ok(new.fence.then(fence))
    }

    fn flush(&mut self) -> Result<()> {
        self.with(|lane| lane.flushed = lane.commands.len());
        self.0.0.0.1.notify_all();
        Ok(())
    }

    fn recover(&mut self) {
        self.with(|lane| {
            let failure = lane.failure.take();
            for command in lane.commands.iter_mut().filter(|it| it.doom.is_none()) {
                command.doom = failure.clone();
            }
        });
    }
}

impl Queue {
    fn with(&self, change: impl FnOnce(&mut Lane)) {
        change(self.0.0.state().lanes.get_mut(&self.1).unwrap());
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut state = self.0.0.state();
        for command in state.lanes.remove(&self.1).unwrap().commands {
            let complaint = format!("a queue is dropped before `{}`", command.text);
            state.complaints.push(complaint);
        }
    }
}

struct Fence(Machine, Outcome);

impl backend::Fence for Fence {
    fn status(&self) -> Status {
        let _state = self.0.state();
        match self.1.get() {
            Some(Ok(())) => Status::Complete,
            Some(Err(error)) => Status::Failed(error.clone()),
            None => Status::Submitted,
        }
    }

    fn wait(&self) {
        let changed = &self.0.0.1;
        drop(changed.wait_while(self.0.state(), |_| self.1.get().is_none()));
    }

    fn timestamps(&self) -> Option<Timestamps> {
        None
    }
}
