//! A backend from another crate, with nothing but the public traits, and its run of the suite.
//!
//! It counts the commands on their way to the simulator. Where it passes a call on, a backend for
//! a real driver calls that driver.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ironwave_backend_sim::Simulator;
use ironwave_conformance::{Suite, Trial};
use ironwave_core::backend::{
    Backend, Context, Device, Fence, Memory, MemoryDesc, Program, Queue, QueueDesc, Stepper,
    Submission, Workers, async_trait,
};
use ironwave_core::{DeviceInfo, Features, Result, Runtime, Source};

/// A backend, a context or a queue, and the count of commands.
struct Counting<T>(T, Arc<AtomicUsize>);

/// A device that offers only what this backend passes on.
struct Plain(Arc<dyn Device>, DeviceInfo);

impl Device for Plain {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }
}

// SAFETY: memory and fences are the simulator's, which keeps the promises.
#[async_trait]
unsafe impl Backend for Counting<Simulator> {
    fn name(&self) -> &str {
        "counting"
    }

    async fn open(&self, workers: &Workers) -> Result<Vec<Arc<dyn Device>>> {
        let plain = |device: Arc<dyn Device>| {
            let mut info = device.info().clone();
            info.features -= Features::IMAGES;
            info.details.device_queues = None;
            Arc::new(Plain(device, info)) as _
        };
        Ok(self.0.open(workers).await?.into_iter().map(plain).collect())
    }

    fn create_context(&self, devices: &[Arc<dyn Device>]) -> Result<Box<dyn Context>> {
        let inner = |device: &Arc<dyn Device>| {
            let plain: &Plain = (&**device as &dyn std::any::Any).downcast_ref()?;
            Some(plain.0.clone())
        };
        let devices: Vec<_> = devices.iter().filter_map(inner).collect();
        Ok(Box::new(Counting(
            self.0.create_context(&devices)?,
            self.1.clone(),
        )))
    }

    fn stepper(&self) -> Option<Arc<dyn Stepper>> {
        self.0.stepper()
    }
}

#[async_trait]
impl Context for Counting<Box<dyn Context>> {
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.allocate(desc) }
    }

    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Counting(
            self.0.create_queue(desc)?,
            self.1.clone(),
        )))
    }

    async fn build(&self, source: &Source, workers: &Workers) -> Result<Box<dyn Program>> {
        self.0.build(source, workers).await
    }
}

impl Queue for Counting<Box<dyn Queue>> {
    unsafe fn submit(&mut self, submission: &Submission<'_>) -> Result<Option<Arc<dyn Fence>>> {
        self.1.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { self.0.submit(submission) }
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    fn recover(&mut self) {
        self.0.recover();
    }
}

fn main() -> ExitCode {
    let open = || Runtime::new(Counting(Simulator::default(), Arc::default()));
    let mut trials = Suite::new("outside", open).trials();
    trials.push(Trial::test("outside::commands_pass_through_it", || {
        let count = Arc::<AtomicUsize>::default();
        let queue = Runtime::new(Counting(Simulator::default(), count.clone()))?.queue()?;
        assert_eq!(queue.download(&queue.upload(&[7_u8])?)?.wait()?, [7]);
        assert_eq!(count.load(Relaxed), 2);
        Ok(())
    }));
    ironwave_conformance::run(trials)
}
