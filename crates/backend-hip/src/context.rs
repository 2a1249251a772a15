//! A context: devices that reach each other's memory, and the state that its objects share.
//!
//! The native state is each device's primary context, which every library in the process shares.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};

use ironwave_core::backend::{
    Context, Device, GraphNode, Memory, MemoryDesc, Program, Queue, QueueDesc, Workers, async_trait,
};
use ironwave_core::{Error, Result, Source};

use crate::device::{Gpu, HipDevice};
use crate::handles::{Event, Stream};
use crate::memory::HipMemory;
use crate::program::HipProgram;
use crate::queue::{self, Flags, HipQueue};
use crate::sys::table::{
    hipErrorAssert, hipErrorIllegalAddress, hipErrorLaunchTimeOut, hipErrorPeerAccessAlreadyEnabled,
};
use crate::sys::{Call, Refusal, call};

pub(crate) struct HipContext(pub Arc<Shared>);

pub(crate) struct Shared {
    pub devices: Vec<HipDevice>,
    /// The positions of a device and of one whose memory its kernels cannot reach.
    pub strangers: Vec<(usize, usize)>,
    /// For each device, events without timing that no fence holds.
    pub spare_events: Vec<Mutex<Vec<Event>>>,
    /// For each device, if it can write them.
    pub flags: Vec<Option<Flags>>,
    lost: OnceLock<Error>,
}

impl HipContext {
    pub fn new(devices: &[Arc<dyn Device>]) -> Result<Self> {
        let ours = |device: &Arc<dyn Device>| HipDevice::of(&**device).cloned();
        let devices: Vec<HipDevice> = devices.iter().map(ours).collect::<Result<_>>()?;
        let mut strangers = Vec::new();
        for (from, device) in devices.iter().enumerate() {
            let _scope = device.gpu.enter()?;
            for (to, peer) in devices.iter().enumerate() {
                if from != to && !befriend(&device.gpu, &peer.gpu).unwrap_or(false) {
                    strangers.push((from, to));
                }
            }
        }
        Ok(Self(Arc::new(Shared {
            spare_events: devices.iter().map(|_| Mutex::default()).collect(),
            flags: devices.iter().map(|it| Flags::of(&it.gpu)).collect(),
            devices,
            strangers,
            lost: OnceLock::new(),
        })))
    }
}

/// Lets the current device reach the memory of `peer`, and says whether it can.
fn befriend(gpu: &Gpu, peer: &Gpu) -> Call<bool> {
    let (api, mut can) = (&gpu.api, 0);
    // SAFETY: these only write the answer.
    unsafe {
        call!(
            api,
            hipDeviceCanAccessPeer(&raw mut can, gpu.ordinal, peer.ordinal)
        )?;
        match (can != 0).then(|| call!(api, hipDeviceEnablePeerAccess(peer.ordinal, 0))) {
            Some(Err(refusal)) if refusal.code != hipErrorPeerAccessAlreadyEnabled => Err(refusal),
            enabled => Ok(enabled.is_some()),
        }
    }
}

impl Shared {
    /// Fails once a command has ended abnormally.
    #[inline]
    pub fn usable(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |lost| Err(lost.clone()))
    }

    /// Records that a wait for the device failed, and returns the error of the first that did.
    pub fn lose(&self, Refusal { code, name, .. }: Refusal) -> Error {
        let cause = [
            (hipErrorIllegalAddress, "made an invalid memory access"),
            (hipErrorAssert, "failed an assertion"),
            (hipErrorLaunchTimeOut, "ran past the driver's time limit"),
        ];
        let cause = cause.into_iter().find(|(it, _)| *it == code);
        let cause = cause.map_or("faulted, or the GPU did", |(_, cause)| cause);
        let text = format!("a kernel {cause}: {name} ({code}); this context cannot be used again");
        self.lost.get_or_init(|| Error::DeviceLost(text)).clone()
    }
}

#[async_trait]
impl Context for HipContext {
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn Memory>> {
        self.0.usable()?;
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { HipMemory::new(&self.0, desc) }?))
    }

    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn Queue>> {
        self.0.usable()?;
        let stream = Stream::new(&self.0.devices[desc.device].gpu)?;
        Ok(Box::new(HipQueue::new(&self.0, desc, stream)?))
    }

    async fn build(&self, source: &Source, workers: &Workers) -> Result<Box<dyn Program>> {
        self.0.usable()?;
        let (context, source) = (self.0.clone(), source.clone());
        let program = workers.run(move || HipProgram::new(&context, &source));
        Ok(Box::new(program.await?))
    }

    fn compile_graph(
        &self,
        device: usize,
        nodes: &[GraphNode<'_>],
    ) -> Option<Box<dyn Any + Send + Sync>> {
        let compiled = queue::compile_graph(&self.0, device, nodes);
        let noted = |error: &Error| tracing::debug!(%error, "a graph stays in core");
        Some(Box::new(compiled.inspect_err(noted).ok()?))
    }
}
