//! The OpenCL surface, on the simulator and over an installed driver.

mod bus;
mod contexts;
mod device_queues;
mod memory;
mod programs;
mod queues;
mod two_surfaces;

use std::sync::Arc;

use ironwave_api_cl::consts::*;
use ironwave_api_cl::{
    Context, ContextOptions, Device, Event, Kernel, KernelArg, Mem, NdRange, Platform, Program,
    Queue, Result,
};
use ironwave_backend_opencl::OpenCl;
use ironwave_backend_sim::{Config, Simulator};
use ironwave_core::{Runtime, Source};
use libtest_mimic::{Arguments, Trial};

/// Where a test runs, and what it needs there.
#[derive(Clone, Copy, PartialEq)]
enum On {
    Sim,
    SimWithClang,
    Both,
    BothWithClang,
}

type Case = (&'static str, On, fn(&Fixture));

macro_rules! cases {
    ($($on:ident: $($test:ident),*;)*) => {
        pub const CASES: &[$crate::Case] = &[$($((concat!(module_path!(), "::", stringify!($test)), On::$on, $test),)*)*];
    };
}
use cases;

struct Fixture {
    platform: Arc<Platform>,
    devices: Vec<Arc<Device>>,
    context: Arc<Context>,
    queue: Arc<Queue>,
}

fn simulator(seed: u64) -> Runtime {
    Runtime::new(Simulator::new(Config::default().with_seed(seed))).unwrap()
}

impl Fixture {
    fn new(runtime: Runtime) -> Self {
        let platform = Platform::new(runtime);
        let devices = platform.devices(CL_DEVICE_TYPE_ALL).unwrap();
        let context = Context::new(&devices, ContextOptions::new()).unwrap();
        let queue = Queue::new(&context, &devices[0], 0).unwrap();
        Self {
            platform,
            devices,
            context,
            queue,
        }
    }

    fn queue_with(&self, properties: u64) -> Arc<Queue> {
        Queue::new(&self.context, &self.devices[0], properties).unwrap()
    }

    fn buffer(&self, data: &[u32]) -> Arc<Mem> {
        Mem::with_data(&self.context, 0, data).unwrap()
    }

    fn read(&self, mem: &Mem) -> Vec<u32> {
        self.queue.read(mem, 0, mem.size() / 4, &[]).unwrap()
    }

    fn kernel(&self, text: &str, options: &str) -> Arc<Kernel> {
        let program = Program::with_source(&self.context, text);
        program.build(&[], options).unwrap();
        Kernel::new(&program, "k").unwrap()
    }

    /// Runs a kernel whose first parameter is `mem`.
    fn launch(&self, kernel: &Kernel, mem: &Arc<Mem>, range: NdRange<'_>) -> Result<Arc<Event>> {
        kernel.set_arg(0, KernelArg::Mem(Some(mem)))?;
        // SAFETY: each test's kernel stays within its buffer, or runs on the simulator.
        unsafe { self.queue.enqueue_nd_range(kernel, range, &[]) }
    }
}

#[track_caller]
fn code<T>(result: Result<T>) -> i32 {
    result.err().map_or(CL_SUCCESS, |error| error.code())
}

fn main() {
    let probe = Source::opencl("kernel void probe(void) {}");
    let built = simulator(0).context().unwrap().build_blocking(&probe);
    let has_clang = !matches!(built, Err(ironwave_core::Error::NoCompiler(_)));
    let driver = Runtime::new(OpenCl::new()).ok();

    let mut trials = Vec::new();
    let all = [
        bus::CASES,
        contexts::CASES,
        device_queues::CASES,
        memory::CASES,
        programs::CASES,
        queues::CASES,
        two_surfaces::CASES,
    ];
    for (name, on, test) in all.concat() {
        let name = name.trim_start_matches("surface::");
        let lacks_clang = matches!(on, On::SimWithClang | On::BothWithClang) && !has_clang;
        let mut runs = vec![("sim", (!lacks_clang).then(|| simulator(1)), "needs clang")];
        if matches!(on, On::Both | On::BothWithClang) {
            runs.push(("opencl", driver.clone(), "needs an OpenCL driver"));
        }
        for (backend, runtime, need) in runs {
            let kind = if runtime.is_some() { "" } else { need };
            let trial = Trial::test(format!("{backend}::{name}"), move || {
                test(&Fixture::new(runtime.ok_or(need)?));
                Ok(())
            });
            trials.push(trial.with_kind(kind).with_ignored_flag(!kind.is_empty()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
