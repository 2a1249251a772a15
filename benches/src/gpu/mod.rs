//! Times Ironwave and the raw driver side by side, on each hardware backend that has a GPU.

mod commands;
mod idle;
mod raw;
mod table;
mod transfers;

use anyhow::{Result, bail, ensure};
use ironwave_backend_hip::HipBackend;
use ironwave_backend_opencl::OpenCl;
use ironwave_core::{Buffer, DeviceKind, Error, Event, Grid, Kernel, Queue, Runtime, Source};

use self::raw::Driver;
use self::table::Table;

const USAGE: &str = "usage: ironwave-bench gpu [hip | opencl]... [PART]...
The parts are launch, await, pageable, pinned, pool, graph and idle, and only if it is named, soak.";

type Part = fn(&Fixture, &mut Table) -> Result<()>;

const PARTS: [(&str, Part); 8] = [
    ("launch", commands::launch),
    ("await", commands::wait),
    ("pageable", transfers::pageable),
    ("pinned", transfers::pinned),
    ("pool", commands::pool),
    ("graph", commands::graph),
    ("idle", idle::idle),
    ("soak", idle::soak),
];

const HIP: &str = "extern \"C\" __global__ void bump(unsigned *count, unsigned by) {
    if (threadIdx.x == 0) *count += by;
}
__global__ void nothing() {}";
const OPENCL: &str = "kernel void bump(global uint *count, uint by) {
    if (get_global_id(0) == 0) *count += by;
}
kernel void nothing() {}";
/// The work-items of that kernel.
const GROUP: usize = 32;
/// The bytes of the largest transfer.
const LARGEST: usize = 256 << 20;

/// The same device, through Ironwave and by hand.
struct Fixture {
    queue: Queue,
    kernel: Kernel,
    /// A kernel with no parameter and no body.
    nothing: Kernel,
    /// On HIP, the first kernel again, built with an option that keeps it from starting early.
    ordinary: Option<Kernel>,
    count: Buffer<u32>,
    raw: Box<dyn Driver>,
}

impl Fixture {
    fn new(runtime: &Runtime) -> Result<Self> {
        let context = runtime.create_context(&runtime.devices()[..1])?;
        let (queue, is_hip) = (context.queue()?, runtime.backend() == "hip");
        let source = if is_hip {
            Source::hip(HIP)
        } else {
            Source::opencl(OPENCL)
        };
        let program = context.build_blocking(&source)?;
        let kernel = program.kernel("bump")?;
        let ordinary = || {
            context
                .build_blocking(&source.with_option("-w"))?
                .kernel("bump")
        };
        Ok(Self {
            ordinary: is_hip.then(ordinary).transpose()?,
            raw: match is_hip {
                true => Box::new(raw::Hip::new(&context, &kernel)?),
                false => Box::new(raw::OpenCl::new(queue.device().info())?),
            },
            nothing: program.kernel("nothing")?,
            count: queue.zeros(1)?,
            queue,
            kernel,
        })
    }

    #[inline]
    fn launch(&self) -> Result<Event, Error> {
        bump(&self.queue, &self.kernel, &self.count)
    }

    /// The number of launches that have run since the last call.
    fn take_count(&self) -> Result<usize> {
        let count = self.queue.download(&self.count)?.wait()?[0];
        self.queue.fill(&self.count, 0)?.wait()?;
        Ok(count as usize)
    }
}

#[inline]
fn bump(queue: &Queue, kernel: &Kernel, count: &Buffer<u32>) -> Result<Event, Error> {
    // SAFETY: the kernel writes one element.
    unsafe { queue.launch(kernel, Grid::new(GROUP).with_group(GROUP), (count, 1_u32)) }
}

/// Runs the backends and the parts that `args` name. A missed goal is an error.
pub fn run(args: &[&str]) -> Result<()> {
    let is_named = |name: &str| args.contains(&name);
    let (backends, parts) = (["hip", "opencl"], PARTS.map(|(name, _)| name));
    let is_known = |arg: &str| backends.contains(&arg) || parts.contains(&arg);
    if let Some(unknown) = args.iter().find(|arg| !is_known(arg)) {
        bail!("cannot understand `{unknown}`\n{USAGE}");
    }
    let (all_backends, all_parts) = (
        !backends.into_iter().any(is_named),
        !parts.into_iter().any(is_named),
    );
    let mut is_met = true;
    for backend in backends
        .into_iter()
        .filter(|it| all_backends || is_named(it))
    {
        let opened = match backend {
            "hip" => Runtime::new(HipBackend::new()),
            _ => Runtime::new(OpenCl::new()),
        };
        let runtime = match opened {
            Err(error @ Error::Unavailable { .. }) if all_backends => {
                println!("skipped: {error}");
                continue;
            }
            opened => opened?,
        };
        let info = runtime.devices()[0].info();
        if all_backends && info.kind != DeviceKind::Gpu {
            println!("skipped: the {backend} backend has no GPU");
            continue;
        }
        println!("\n{backend}: {}, driver {}", info.name, info.driver);
        let (fixture, mut table) = (Fixture::new(&runtime)?, Table::begin());
        for (name, part) in PARTS {
            if is_named(name) || (all_parts && name != "soak") {
                part(&fixture, &mut table)?;
            }
        }
        is_met &= table.is_met();
    }
    ensure!(is_met, "a goal was missed");
    Ok(())
}
