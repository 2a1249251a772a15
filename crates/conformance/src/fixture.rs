//! What each case starts from, and the CPU's version of the common kernels.

use std::fmt::Debug;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use ironwave_core::{
    Arguments, Buffer, Context, Device, Error, Event, Features, Grid, Kernel, MemoryKind, Pod,
    Program, Queue, QueueOptions, Result, Runtime, Source, UserEvent,
};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

/// The length of a buffer where it does not matter. Few grid shapes mean few compilations on
/// drivers that specialise a kernel for each.
pub(crate) const LEN: usize = 64;
/// How long to watch something that must not happen.
pub(crate) const MOMENT: Duration = Duration::from_millis(20);
/// How long to wait for something that must.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const CHURN_ROUNDS: u32 = 2000;

/// A file of kernels in OpenCL C, its code object for gfx90a, and the same kernels in HIP.
pub(crate) struct Kernels {
    pub text: &'static str,
    pub code_object: &'static [u8],
    pub hip: Option<&'static str>,
}

pub(crate) const SUITE: Kernels = Kernels {
    text: include_str!("../kernels/suite.cl"),
    code_object: include_bytes!("../kernels/suite.hsaco"),
    hip: Some(include_str!("../kernels/hip/suite.hip")),
};

pub(crate) const DOUBLES: Kernels = Kernels {
    text: include_str!("../kernels/doubles.cl"),
    code_object: include_bytes!("../kernels/doubles.hsaco"),
    hip: Some(include_str!("../kernels/hip/doubles.hip")),
};

pub(crate) struct Fixture {
    pub runtime: Runtime,
    pub context: Context,
    pub queue: Queue,
    /// Whether the kernels are the HIP ones, which have no names for their parameters, no `local`
    /// pointers and no grid offsets.
    pub in_hip: bool,
    program: OnceLock<Program>,
}

impl Fixture {
    pub fn new(runtime: Runtime, prefers_hip: bool) -> Result<Self> {
        let features = runtime.devices()[0].info().features;
        let lacks_opencl = !features.intersects(Features::OPENCL_SOURCE | Features::CODE_OBJECTS);
        Ok(Self {
            in_hip: prefers_hip || (lacks_opencl && features.contains(Features::HIP_SOURCE)),
            context: runtime.context()?,
            queue: runtime.queue()?,
            program: OnceLock::new(),
            runtime,
        })
    }

    /// A fixture on a new context over the same devices.
    pub fn sibling(&self) -> Result<Self> {
        let context = self.runtime.create_context(self.context.devices())?;
        Ok(Self {
            runtime: self.runtime.clone(),
            in_hip: self.in_hip,
            queue: context.queue()?,
            program: OnceLock::new(),
            context,
        })
    }

    pub fn has(&self, feature: Features) -> bool {
        let mut devices = self.context.devices().iter();
        devices.all(|device| device.info().features.contains(feature))
    }

    pub fn runs_gfx90a(&self) -> bool {
        self.has(Features::CODE_OBJECTS) && runs_gfx90a(self.queue.device())
    }

    /// The form of `kernels` that needs the least: the code object where that runs.
    pub fn source(&self, kernels: &Kernels) -> Source {
        if let Some(text) = kernels.hip.filter(|_| self.in_hip) {
            Source::hip(text)
        } else if self.runs_gfx90a() {
            Source::binary(kernels.code_object)
        } else {
            Source::opencl(kernels.text)
        }
    }

    /// How an error names a kernel's parameter number `index`, which the source calls `name`.
    pub fn label(&self, index: usize, name: &str) -> String {
        match self.in_hip {
            true => format!("`arg{index}`"),
            false => format!("`{name}`"),
        }
    }

    pub fn program(&self) -> Result<&Program> {
        if let Some(program) = self.program.get() {
            return Ok(program);
        }
        let program = self.context.build_blocking(&self.source(&SUITE))?;
        Ok(self.program.get_or_init(|| program))
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.program()?.kernel(name)
    }

    /// Launches a kernel of the suite on the fixture's queue.
    pub fn run(&self, name: &str, grid: impl Into<Grid>, args: impl Arguments) -> Result<Event> {
        launch(&self.queue, &self.kernel(name)?, grid, args)
    }

    pub fn read<T: Pod + Send>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        read(&self.queue, buffer)
    }

    /// A buffer that holds `data` by the time that this returns.
    pub fn resident<T: Pod + Send>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.queue.buffer(data.len())?;
        self.queue.write_blocking(&buffer, data)?;
        Ok(buffer)
    }

    pub fn manual_queue(&self) -> Result<Queue> {
        let options = QueueOptions::new().with_manual_order();
        self.context.queue_with(options)
    }

    /// Holds `queue` until the result is set.
    pub fn hold(&self, queue: &Queue) -> Result<UserEvent> {
        let gate = self.runtime.user_event();
        queue.wait_for(&gate.event())?;
        Ok(gate)
    }

    /// The kinds of memory that the devices have.
    pub fn kinds(&self) -> Vec<MemoryKind> {
        use MemoryKind::{Device, Managed, Pinned, Registered};
        let managed = self.has(Features::MANAGED_MEMORY).then_some(Managed);
        let always = [Device, Pinned, Registered];
        always.into_iter().chain(managed).collect()
    }

    /// A buffer of `kind` with a copy of `data`.
    pub fn filled<T: Pod + Send + Sync>(&self, kind: MemoryKind, data: &[T]) -> Result<Buffer<T>> {
        if kind == MemoryKind::Registered {
            return self.context.register(data.to_vec());
        }
        let buffer = self.context.buffer_in(kind, 0, data.len())?;
        self.queue.write_blocking(&buffer, data)?;
        Ok(buffer)
    }

    /// Enqueues the slow kernel on `data`, and returns what it makes of `before`.
    pub fn churn(&self, queue: &Queue, data: &Buffer<u32>, before: &[u32]) -> Result<Vec<u32>> {
        let kernel = self.kernel("churn")?;
        launch(queue, &kernel, data.len(), (data, CHURN_ROUNDS))?;
        let round = |x: u32, round: u32| {
            (x ^ (x >> 15))
                .wrapping_mul(0x2c1b_3c6d)
                .wrapping_add(round)
        };
        let all_rounds = |&x: &u32| (0..CHURN_ROUNDS).fold(x, round);
        Ok(before.iter().map(all_rounds).collect())
    }
}

pub(crate) fn runs_gfx90a(device: &Device) -> bool {
    let target = device.info().target.as_deref();
    target.is_some_and(|it| it.starts_with("gfx90a"))
}

/// The suite's one unsafe call. Only the suite's own kernels reach it.
pub(crate) fn launch(
    queue: &Queue,
    kernel: &Kernel,
    grid: impl Into<Grid>,
    args: impl Arguments,
) -> Result<Event> {
    // SAFETY: each case sizes its buffers for its grid, and no kernel writes a `const` buffer.
    unsafe { queue.launch(kernel, grid, args) }
}

pub(crate) fn read<T: Pod + Send>(queue: &Queue, buffer: &Buffer<T>) -> Result<Vec<T>> {
    Ok(queue.download(buffer)?.wait()?)
}

/// What the kernel `advance` makes of `data`, run once for each addend.
pub(crate) fn advanced(data: &[u32], addends: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut data = data.to_vec();
    for addend in addends {
        for x in &mut data {
            *x = x.wrapping_mul(31).wrapping_add(addend);
        }
    }
    data
}

/// Elements of random bits, the same in every run.
pub(crate) fn noise<T: Pod>(seed: u64, len: usize) -> Vec<T> {
    let mut data = vec![T::zeroed(); len];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(bytemuck::cast_slice_mut(&mut data));
    data
}

/// Compares long slices, and shows only where they first differ.
#[track_caller]
pub(crate) fn assert_same<T: PartialEq + Debug>(got: &[T], expected: &[T], what: impl Debug) {
    assert_eq!(got.len(), expected.len(), "the length of {what:?}");
    if let Some(at) = got.iter().zip(expected).position(|(a, b)| a != b) {
        let (got, expected) = (&got[at], &expected[at]);
        panic!("element {at} is {got:?} and not {expected:?}, in {what:?}");
    }
}

/// Checks that `event` stays unfinished for a moment.
#[track_caller]
pub(crate) fn assert_held(event: &Event) {
    assert_eq!(event.wait_timeout(MOMENT), Err(Error::Timeout(MOMENT)));
}

/// Waits for something that another thread brings about.
#[track_caller]
pub(crate) fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Checks that a result is an error of this shape, whose message has each of these texts.
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(, $text:expr)* $(,)?) => {
        match $result.map_err(ironwave_core::Error::from) {
            Err(error) => {
                let shape = stringify!($pattern);
                assert!(matches!(error, $pattern), "expected {shape}, got: {error}");
                $(assert!(error.to_string().contains($text), "no {:?} in: {error}", $text);)*
            }
            Ok(_) => panic!("expected {}, got success", stringify!($pattern)),
        }
    };
}

pub(crate) use assert_error;
