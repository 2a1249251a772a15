//! A checked simulator behind each surface, and the running of a pair under several seeds.

use std::sync::Arc;
use std::time::Duration;

use ironwave::cl::{self, consts::CL_DEVICE_TYPE_ALL};
use ironwave::hip::{self, DevicePtr, Hip, HostMallocFlags, KernelArg, Stream, StreamFlags};
use ironwave::report::{Finding, Kind};
use ironwave::sim::{Config, Simulator};
use ironwave::{Runtime, Source};

pub const KERNELS: &[u8] = include_bytes!("../../kernels/order.hsaco");
/// The elements of a test's buffers.
pub const N: u32 = 64;
pub const BYTES: usize = N as usize * 4;
const SEEDS: u64 = 8;

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

pub fn checked(seed: u64) -> Simulator {
    let config = Config::default().with_seed(seed).with_checks(true);
    Simulator::new(config.with_host_timeout(Duration::from_secs(60)))
}

/// The findings that concern commands, without leaks.
pub fn findings(sim: &Simulator) -> Vec<Finding> {
    use Kind::{BadLaunch, Deadlock, StreamRace, UseAfterFree, WrongDevice};
    let ours = [StreamRace, UseAfterFree, WrongDevice, Deadlock, BadLaunch];
    let mut all = sim.finish();
    all.retain(|finding| ours.contains(&finding.kind));
    all
}

pub trait Rig: Sized {
    fn on(sim: Simulator) -> Self;

    fn run(sim: Simulator, program: impl Fn(&Self) -> Outcome) -> Vec<Finding> {
        let rig = Self::on(sim.clone());
        program(&rig).unwrap();
        findings(&sim)
    }

    #[track_caller]
    fn silent(program: impl Fn(&Self) -> Outcome) {
        for seed in 0..SEEDS {
            assert_eq!(Self::run(checked(seed), &program), [], "seed {seed}");
        }
    }

    /// Checks that every seed finds one error of `kind`, and gives the first seed's.
    #[track_caller]
    fn broken(kind: Kind, program: impl Fn(&Self) -> Outcome) -> Finding {
        let find = |seed| sole(kind, Self::run(checked(seed), &program));
        (1..SEEDS).for_each(|seed| _ = find(seed));
        find(0)
    }

    /// `program` is told whether to be the fixed form.
    #[track_caller]
    fn pair(kind: Kind, program: impl Fn(&Self, bool) -> Outcome) -> Finding {
        Self::silent(|rig| program(rig, true));
        Self::broken(kind, |rig| program(rig, false))
    }
}

#[track_caller]
pub fn sole(kind: Kind, mut found: Vec<Finding>) -> Finding {
    let kinds: Vec<_> = found.iter().map(|it| (it.kind, it.is_error())).collect();
    assert_eq!(kinds, [(kind, true)], "{found:#?}");
    found.remove(0)
}

/// All that a finding says, for a snapshot.
pub fn text(finding: &Finding) -> String {
    let mut lines = vec![format!("{}: {}", finding.kind, finding.message)];
    for side in &finding.sides {
        let parts = [&side.call, &side.work_item, &side.instruction];
        let parts: Vec<_> = parts.into_iter().flatten().cloned().collect();
        lines.push(format!("{}: {}", side.action, parts.join(", ")));
    }
    lines.extend((finding.bytes.iter()).map(|it| format!("bytes {:?} of {}", it.range, it.memory)));
    lines.extend(finding.notes.iter().map(|it| format!("note: {it}")));
    lines.extend(finding.help.iter().map(|it| format!("help: {it}")));
    lines.join("\n")
}

pub struct HipRig {
    pub hip: Hip,
    pub module: hip::Module,
    /// Two non-blocking streams.
    pub a: Stream,
    pub b: Stream,
}

impl Rig for HipRig {
    fn on(sim: Simulator) -> Self {
        let hip = Hip::new(&Runtime::new(sim).unwrap()).unwrap();
        let module = hip.module_load_data(&Source::binary(KERNELS)).unwrap();
        let stream = || hip.stream_create_with_flags(StreamFlags::NON_BLOCKING);
        let (a, b) = (stream().unwrap(), stream().unwrap());
        Self { hip, module, a, b }
    }
}

impl HipRig {
    /// Buffers of zeros, with nothing in flight.
    pub fn buffers<const COUNT: usize>(&self) -> [DevicePtr; COUNT] {
        std::array::from_fn(|_| self.zeros(BYTES))
    }

    pub fn zeros(&self, size: usize) -> DevicePtr {
        let ptr = self.hip.malloc(size).unwrap();
        self.hip.memset(ptr, 0, size).unwrap();
        self.hip.device_synchronize().unwrap();
        ptr
    }

    pub fn pinned(&self) -> DevicePtr {
        let ptr = self
            .hip
            .host_malloc(BYTES, HostMallocFlags::empty())
            .unwrap();
        self.hip.memset(ptr, 0, BYTES).unwrap();
        ptr
    }

    pub fn stream(&self) -> Stream {
        let flags = StreamFlags::NON_BLOCKING;
        self.hip.stream_create_with_flags(flags).unwrap()
    }

    pub fn launch(&self, name: &str, args: &[&dyn KernelArg], stream: Stream) -> hip::Result {
        self.launch_items(name, N, args, stream)
    }

    pub fn launch_items(
        &self,
        name: &str,
        items: u32,
        args: &[&dyn KernelArg],
        stream: Stream,
    ) -> hip::Result {
        let function = self.hip.module_get_function(self.module, name)?;
        // SAFETY: the simulator stops a kernel that leaves its memory.
        unsafe { self.hip.launch_kernel(function, 1, items, args, 0, stream) }
    }

    pub fn copy(&self, dst: DevicePtr, src: DevicePtr, stream: Stream) -> hip::Result {
        self.hip.memcpy_dtod_async(dst, src, BYTES, stream)
    }

    /// Makes `later` wait for what `earlier` has so far.
    pub fn order(&self, earlier: Stream, later: Stream) -> hip::Result {
        let event = self.hip.event_create()?;
        self.hip.event_record(event, earlier)?;
        self.hip.stream_wait_event(later, event)?;
        self.hip.event_destroy(event)
    }
}

pub struct ClRig {
    pub devices: Vec<Arc<cl::Device>>,
    pub context: Arc<cl::Context>,
    pub program: Arc<cl::Program>,
}

impl Rig for ClRig {
    fn on(sim: Simulator) -> Self {
        let platform = cl::Platform::new(Runtime::new(sim).unwrap());
        let devices = platform.devices(CL_DEVICE_TYPE_ALL).unwrap();
        let context = cl::Context::new(&devices, cl::ContextOptions::new()).unwrap();
        let binaries: Vec<_> = devices.iter().map(|it| (it.clone(), KERNELS)).collect();
        let program = cl::Program::with_binaries(&context, &binaries).unwrap();
        program.build(&[], "").unwrap();
        Self {
            devices,
            context,
            program,
        }
    }
}

impl ClRig {
    pub fn queue(&self, properties: u64) -> Arc<cl::Queue> {
        cl::Queue::new(&self.context, &self.devices[0], properties).unwrap()
    }

    pub fn buffers<const COUNT: usize>(&self) -> [Arc<cl::Mem>; COUNT] {
        std::array::from_fn(|_| cl::Mem::with_data(&self.context, 0, &[0u8; BYTES]).unwrap())
    }

    pub fn launch(
        &self,
        queue: &Arc<cl::Queue>,
        name: &str,
        mems: &[&Arc<cl::Mem>],
        wait: cl::WaitList<'_>,
    ) -> cl::Result<Arc<cl::Event>> {
        let args = mems.iter().map(|mem| cl::KernelArg::Mem(Some(mem)));
        self.launch_with(queue, name, args, wait)
    }

    pub fn launch_with<'a>(
        &self,
        queue: &Arc<cl::Queue>,
        name: &str,
        args: impl IntoIterator<Item = cl::KernelArg<'a>>,
        wait: cl::WaitList<'_>,
    ) -> cl::Result<Arc<cl::Event>> {
        let kernel = cl::Kernel::new(&self.program, name)?;
        for (index, arg) in (0..).zip(args) {
            kernel.set_arg(index, arg)?;
        }
        // SAFETY: the simulator stops a kernel that leaves its memory.
        unsafe { queue.enqueue_nd_range(&kernel, cl::NdRange::new(&[N as usize]), wait) }
    }
}
