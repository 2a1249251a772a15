//! A command queue, and the path that every command takes.

mod bus;
mod image;
mod launch;
mod map;
mod rect;
mod svm;
mod transfer;

use std::sync::{Arc, Mutex};

use ironwave_core::backend::witness::Call;
use ironwave_core::surface::QueueSet;
use ironwave_core::{self as core, Command, QueueOptions};
use smallvec::SmallVec;

pub use self::image::{ImageAt, Pixels};
pub use self::launch::NdRange;
pub use self::rect::Rect;
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::{lock, object};
use crate::{Context, Device, Error, Event, Header, Info, Mem, Result};

/// The events that a command waits for.
pub type WaitList<'a> = &'a [Arc<Event>];

const HOST_PROPERTIES: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// An OpenCL command queue on the host.
///
/// Every `enqueue_` method returns at once. [`Event::wait_as_blocking_call`] makes it the
/// blocking form.
pub struct Queue {
    header: Header,
    device: Arc<Device>,
    /// The list that `clCreateCommandQueueWithProperties` was given.
    as_passed: Vec<u64>,
    mode: Mutex<Arc<Mode>>,
    context: Arc<Context>,
}

/// What `clSetCommandQueueProperty` replaces.
struct Mode {
    properties: u64,
    set: QueueSet,
}

object!(Queue);

impl Mode {
    fn new(context: &Context, device: &Arc<Device>, properties: u64) -> Result<Arc<Self>> {
        let position = context.position_online(device)?;
        let intercept = CL_QUEUE_COMMAND_INTERCEPT_ENABLE_AMD;
        let unknown = properties & !(HOST_PROPERTIES | intercept);
        ensure!(
            unknown == 0,
            CL_INVALID_VALUE,
            "{unknown:#x} are no properties of a queue on the host"
        );
        ensure!(
            properties & intercept == 0 || context.can_intercept(),
            CL_INVALID_QUEUE_PROPERTIES,
            "the context has no intercept callback"
        );
        let mut options = QueueOptions::new()
            .with_device(position)
            .with_explicit_flush();
        if properties & CL_QUEUE_PROFILING_ENABLE != 0 {
            options = options.with_profiling();
        }
        let set = match properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE {
            0 => QueueSet::in_order(context.core()?, options)?,
            _ => QueueSet::out_of_order(context.core()?, options)?,
        };
        Ok(Arc::new(Self { properties, set }))
    }
}

/// Checks that `list` has only `known` properties, each once, and gives it as C passes it.
pub(crate) fn check_names(list: &[(u64, u64)], known: &[u32]) -> Result<Vec<u64>> {
    for (index, &(name, _)) in list.iter().enumerate() {
        ensure!(
            known.iter().any(|&it| name == it.into()),
            CL_INVALID_VALUE,
            "{name:#x} is no property of this queue"
        );
        ensure!(
            list[..index].iter().all(|it| it.0 != name),
            CL_INVALID_VALUE,
            "the property {name:#x} is given twice"
        );
    }
    let words = list.iter().flat_map(|&(name, value)| [name, value]);
    Ok(words.chain([0]).collect())
}

impl Queue {
    /// `clCreateCommandQueue`.
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, properties: u64) -> Result<Arc<Self>> {
        Self::create(context, device, properties, Vec::new())
    }

    /// `clCreateCommandQueueWithProperties`, given each name with its value. For one with
    /// `CL_QUEUE_ON_DEVICE`, see [`DeviceQueue`](crate::DeviceQueue).
    pub fn with_properties(
        context: &Arc<Context>,
        device: &Arc<Device>,
        list: &[(u64, u64)],
    ) -> Result<Arc<Self>> {
        let as_passed = check_names(list, &[CL_QUEUE_PROPERTIES])?;
        let properties = list.first().map_or(0, |&(_, value)| value);
        Self::create(context, device, properties, as_passed)
    }

    fn create(
        context: &Arc<Context>,
        device: &Arc<Device>,
        properties: u64,
        as_passed: Vec<u64>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            header: Header::default(),
            mode: Mutex::new(Mode::new(context, device, properties)?),
            device: device.clone(),
            as_passed,
            context: context.clone(),
        }))
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// OpenCL 1.0's `clSetCommandQueueProperty`, which returns the old properties. A change waits
    /// for the commands so far.
    pub fn set_property(&self, properties: u64, enable: bool) -> Result<u64> {
        let unknown = properties & !HOST_PROPERTIES;
        ensure!(
            unknown == 0,
            CL_INVALID_VALUE,
            "the properties {unknown:#x} cannot be changed"
        );
        let old = self.mode().properties;
        let new = if enable {
            old | properties
        } else {
            old & !properties
        };
        if new != old {
            let mode = Mode::new(&self.context, &self.device, new)?;
            self.finish()?;
            let _idle = std::mem::replace(&mut *lock(&self.mode), mode);
        }
        Ok(old)
    }

    /// `clFlush`.
    pub fn flush(&self) -> Result<()> {
        Ok(self.mode().set.flush()?)
    }

    /// `clFinish`. It fails if a command went wrong on the device and no call has said so.
    pub fn finish(&self) -> Result<()> {
        let _call = Call::enter("clFinish");
        self.mode().set.finish_blocking()?;
        self.check_failures()
    }

    /// `clEnqueueMarkerWithWaitList`.
    pub fn enqueue_marker(self: &Arc<Self>, wait: WaitList<'_>) -> Result<Arc<Event>> {
        self.issue(CL_COMMAND_MARKER, wait, &[], QueueSet::marker)
    }

    /// `clEnqueueBarrierWithWaitList`.
    pub fn enqueue_barrier(self: &Arc<Self>, wait: WaitList<'_>) -> Result<Arc<Event>> {
        self.issue(CL_COMMAND_BARRIER, wait, &[], QueueSet::barrier)
    }

    fn mode(&self) -> Arc<Mode> {
        lock(&self.mode).clone()
    }

    /// Reports the failures that are new, and returns the first. Those that the program caused
    /// through a user event are no news to it.
    pub(crate) fn check_failures(&self) -> Result<()> {
        let mut failures = self.mode().set.take_failures();
        failures.retain(|error| !matches!(error, core::Error::UserEvent(_)));
        failures.iter().for_each(|error| self.context.report(error));
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |it| Err(it.into()))
    }

    /// Enqueues one command of core's, which uses `mems`.
    fn submit(
        self: &Arc<Self>,
        kind: u32,
        wait: WaitList<'_>,
        mems: &[&Mem],
        command: impl Command,
    ) -> Result<Arc<Event>> {
        self.issue(kind, wait, mems, |set, after| {
            set.enqueue_after(after, command)
        })
    }

    /// Checks what all commands have in common, and has `enqueue` add one behind its dependencies.
    pub(crate) fn issue(
        self: &Arc<Self>,
        kind: u32,
        wait: WaitList<'_>,
        mems: &[&Mem],
        enqueue: impl FnOnce(&QueueSet, &[core::Event]) -> core::Result<core::Event>,
    ) -> Result<Arc<Event>> {
        let _call = Call::enter(call_name(kind));
        let mut after = SmallVec::<[core::Event; 4]>::new();
        for mem in mems {
            self.check_mem(mem)?;
            after.extend(mem.ready().cloned());
        }
        for event in wait {
            self.context.check_same(event.context(), "an event")?;
            let early = |error: Error| Error::new(CL_INVALID_EVENT_WAIT_LIST, error.to_string());
            after.push(event.core().map_err(early)?.clone());
        }
        let (mode, event) = (self.mode(), Event::new(&self.context, Some(self), kind));
        let is_watched = mode.properties & CL_QUEUE_COMMAND_INTERCEPT_ENABLE_AMD != 0;
        let handled = is_watched.then(|| self.context.intercept(&event)).flatten();
        if let Some(status) = handled.filter(|status| *status < 0) {
            let failed = self.context.runtime().user_event();
            after.push(failed.event());
            failed.fail(format!("the intercept callback gave the status {status}"));
            event.set_failure(status);
        }
        event.attach(match handled {
            Some(_) => mode.set.enqueue_after(&after, core::command::Marker)?,
            None => enqueue(&mode.set, &after)?,
        });
        if let Some(observer) = self.device.platform().observer.get() {
            observer(&event, &self.device, mems);
        }
        Ok(event)
    }

    fn check_mem(&self, mem: &Mem) -> Result<()> {
        self.context.check_same(mem.context(), "the buffer")
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_QUEUE_CONTEXT => self.context().into(),
            CL_QUEUE_DEVICE => self.device().into(),
            CL_QUEUE_PROPERTIES => self.mode().properties.into(),
            CL_QUEUE_PROPERTIES_ARRAY => Info::Properties(self.as_passed.clone()),
            CL_QUEUE_DEVICE_DEFAULT => self.context.default_device_queue_info(&self.device),
            CL_QUEUE_SIZE => bail!(
                CL_INVALID_COMMAND_QUEUE,
                "only a device-side queue has a size"
            ),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}

/// The call that makes a command of this kind.
fn call_name(kind: u32) -> &'static str {
    match kind {
        CL_COMMAND_NDRANGE_KERNEL => "clEnqueueNDRangeKernel",
        CL_COMMAND_TASK => "clEnqueueTask",
        CL_COMMAND_READ_BUFFER => "clEnqueueReadBuffer",
        CL_COMMAND_WRITE_BUFFER => "clEnqueueWriteBuffer",
        CL_COMMAND_COPY_BUFFER => "clEnqueueCopyBuffer",
        CL_COMMAND_READ_BUFFER_RECT => "clEnqueueReadBufferRect",
        CL_COMMAND_WRITE_BUFFER_RECT => "clEnqueueWriteBufferRect",
        CL_COMMAND_COPY_BUFFER_RECT => "clEnqueueCopyBufferRect",
        CL_COMMAND_FILL_BUFFER => "clEnqueueFillBuffer",
        CL_COMMAND_MAP_BUFFER => "clEnqueueMapBuffer",
        CL_COMMAND_READ_IMAGE => "clEnqueueReadImage",
        CL_COMMAND_WRITE_IMAGE => "clEnqueueWriteImage",
        CL_COMMAND_COPY_IMAGE => "clEnqueueCopyImage",
        CL_COMMAND_COPY_IMAGE_TO_BUFFER => "clEnqueueCopyImageToBuffer",
        CL_COMMAND_COPY_BUFFER_TO_IMAGE => "clEnqueueCopyBufferToImage",
        CL_COMMAND_FILL_IMAGE => "clEnqueueFillImage",
        CL_COMMAND_MAP_IMAGE => "clEnqueueMapImage",
        CL_COMMAND_UNMAP_MEM_OBJECT => "clEnqueueUnmapMemObject",
        CL_COMMAND_MARKER => "clEnqueueMarkerWithWaitList",
        CL_COMMAND_BARRIER => "clEnqueueBarrierWithWaitList",
        CL_COMMAND_SVM_FREE => "clEnqueueSVMFree",
        CL_COMMAND_SVM_MEMCPY => "clEnqueueSVMMemcpy",
        CL_COMMAND_SVM_MEMFILL => "clEnqueueSVMMemFill",
        CL_COMMAND_SVM_MAP => "clEnqueueSVMMap",
        _ => "clEnqueue",
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _ = self.flush();
        // No call is left to return these, and the context's callback has been told.
        let _ = self.check_failures();
    }
}
