//! Launches a kernel many times on a backend that does nothing, so that core's cost is all there is.
//! `cargo xtask bench agents` runs this as `overhead MODE LAUNCHES FILE`. It prints nanoseconds.

use std::error::Error;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

use ironwave_agents::{Summary, Trace};
use ironwave_core::backend::{self, MemoryDesc, QueueDesc, Submission, Workers, async_trait};
use ironwave_core::{
    DeviceInfo, Grid, KernelInfo, Param, ParamKind, Result, Runtime, Source, Status, Timestamps,
};

/// Every object of the backend that has no state. With `true` it is stepped, so that no poller
/// thread blurs the count of instructions.
#[derive(Clone, Copy)]
struct Idle(bool);

struct Device(DeviceInfo);
struct Kernel(KernelInfo);

// SAFETY: no command touches memory, and no memory has a host address.
#[async_trait]
unsafe impl backend::Backend for Idle {
    fn name(&self) -> &str {
        "idle"
    }

    async fn open(&self, _: &Workers) -> Result<Vec<Arc<dyn backend::Device>>> {
        let mut info = DeviceInfo::default();
        (info.max_group_size, info.max_group_dims) = (256, [256; 3]);
        info.max_grid_dims = [1 << 20; 3];
        info.max_allocation = 1 << 20;
        Ok(vec![Arc::new(Device(info))])
    }

    fn create_context(&self, _: &[Arc<dyn backend::Device>]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(*self))
    }

    fn stepper(&self) -> Option<Arc<dyn backend::Stepper>> {
        self.0.then(|| Arc::new(*self) as _)
    }
}

impl backend::Stepper for Idle {
    fn step(&self) -> bool {
        false
    }

    fn now(&self) -> u64 {
        0
    }

    fn lose_determinism(&self) {}
}

impl backend::Device for Device {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }
}

#[async_trait]
impl backend::Context for Idle {
    unsafe fn allocate(&self, _: &MemoryDesc) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(*self))
    }

    fn create_queue(&self, _: &QueueDesc) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(*self))
    }

    async fn build(&self, _: &Source, _: &Workers) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(*self))
    }
}

impl backend::Memory for Idle {
    fn device_address(&self) -> Option<u64> {
        None
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }
}

impl backend::Queue for Idle {
    unsafe fn submit(&mut self, it: &Submission<'_>) -> Result<Option<Arc<dyn backend::Fence>>> {
        Ok(it.fence.then(|| Arc::new(*self) as _))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl backend::Fence for Idle {
    fn status(&self) -> Status {
        Status::Complete
    }

    fn timestamps(&self) -> Option<Timestamps> {
        Some(Timestamps::new(0, 0, 0))
    }
}

impl backend::Program for Idle {
    fn kernel_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn backend::Kernel>>> {
        let memory = ParamKind::Memory { read_only: false };
        let kinds = [memory, memory, ParamKind::Value { size: Some(4) }];
        let mut info = KernelInfo::default();
        (info.name, info.max_group_size) = (name.into(), 256);
        info.params = kinds.map(Param::new).into();
        Ok(Some(Box::new(Kernel(info))))
    }

    fn log(&self) -> String {
        String::new()
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

impl backend::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.0
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [mode, launches, file] = &args[..] else {
        return Err("usage: overhead none|summary|trace LAUNCHES FILE".into());
    };
    let runtime = Runtime::new(Idle(mode != "none"))?;
    match &**mode {
        "summary" => drop(runtime.attach(Arc::new(Summary::new(&runtime)))),
        "trace" => drop(runtime.attach(Arc::new(Trace::create(file, &runtime)?))),
        _ => {}
    }
    let queue = runtime.queue()?;
    let program = queue.context().build_blocking(&Source::opencl(""))?;
    let kernel = program.kernel("saxpy")?;
    let (x, y) = (queue.buffer::<f32>(1024)?, queue.buffer::<f32>(1024)?);
    let start = Instant::now();
    for _ in 0..launches.parse::<u64>()? {
        // SAFETY: nothing runs.
        unsafe { queue.launch(&kernel, Grid::groups(4, 256), (&x, &y, 2_f32)) }?;
    }
    queue.finish_blocking()?;
    println!("{}", start.elapsed().as_nanos());
    Ok(())
}
