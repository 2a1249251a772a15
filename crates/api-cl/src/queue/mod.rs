//! A command queue: its making, its properties and its waits.

mod bus;
mod image;
mod issue;
mod launch;
mod map;
mod rect;
mod svm;
mod transfer;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use ironwave_core::backend::observer::Call;
use ironwave_core::surface::QueueSet;
use ironwave_core::{self as core, QueueOptions};

pub use self::image::{ImageAt, Pixels};
pub use self::launch::NdRange;
pub use self::rect::Rect;
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::object;
use crate::{Context, Device, Error, Event, Header, Info, Result, properties};

/// The events that a command waits for.
pub type WaitList<'a> = &'a [Arc<Event>];

const HOST_PROPERTIES: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// An OpenCL command queue on the host.
///
/// Every `enqueue_` method returns at once. [`Event::wait_as_blocking_call`] makes it the
/// blocking form.
///
/// The [crate's example](crate) uses one.
///
/// # Errors
/// Every method that enqueues can give:
/// - `CL_INVALID_CONTEXT` if a memory object, a kernel or an event belongs to another context.
/// - `CL_INVALID_MEM_OBJECT` for an image where it takes a buffer, or the reverse.
/// - `CL_INVALID_EVENT_WAIT_LIST` for an event whose command an intercept callback still holds.
/// - `CL_INVALID_OPERATION` if the backend cannot do the command.
///
/// [`Event::wait`] lists the errors of a command that was accepted and then failed.
pub struct Queue {
    header: Header,
    device: Arc<Device>,
    /// The list that `clCreateCommandQueueWithProperties` was given.
    as_passed: Vec<u64>,
    properties: AtomicU64,
    sets: Sets,
    context: Arc<Context>,
}

/// One for each value of the properties that `clSetCommandQueueProperty` can change, made when it
/// is first needed. So a command finds its own without a lock.
type Sets = [OnceLock<QueueSet>; HOST_PROPERTIES as usize + 1];

object!(Queue);

/// Makes the set for `properties`, unless it is there.
fn provide(sets: &Sets, context: &Context, device: &Arc<Device>, properties: u64) -> Result<()> {
    let slot = &sets[(properties & HOST_PROPERTIES) as usize];
    if slot.get().is_none() {
        let mut options = QueueOptions::new()
            .with_device(context.position_online(device)?)
            .with_explicit_flush();
        if properties & CL_QUEUE_PROFILING_ENABLE != 0 {
            options = options.with_profiling();
        }
        let set = match properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE {
            0 => QueueSet::in_order(context.core()?, options)?,
            _ => QueueSet::out_of_order(context.core()?, options)?,
        };
        slot.get_or_init(|| set);
    }
    Ok(())
}

impl Queue {
    /// `clCreateCommandQueue`.
    ///
    /// # Errors
    /// `CL_INVALID_DEVICE` if it is offline or not in the context, `CL_INVALID_VALUE` for an
    /// unknown property, and `CL_INVALID_QUEUE_PROPERTIES` for interception with no callback.
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, properties: u64) -> Result<Arc<Self>> {
        Self::create(context, device, properties, Vec::new())
    }

    /// `clCreateCommandQueueWithProperties`, given each name with its value. For one with
    /// `CL_QUEUE_ON_DEVICE`, see [`DeviceQueue`](crate::DeviceQueue).
    ///
    /// # Errors
    /// Those of [`Queue::new`], and `CL_INVALID_VALUE` for an unknown or repeated name.
    pub fn with_properties(
        context: &Arc<Context>,
        device: &Arc<Device>,
        list: &[(u64, u64)],
    ) -> Result<Arc<Self>> {
        let as_passed = properties::check(list, &[CL_QUEUE_PROPERTIES], "a queue on the host")?;
        let properties = list.first().map_or(0, |&(_, value)| value);
        Self::create(context, device, properties, as_passed)
    }

    fn create(
        context: &Arc<Context>,
        device: &Arc<Device>,
        properties: u64,
        as_passed: Vec<u64>,
    ) -> Result<Arc<Self>> {
        context.position_online(device)?;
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
        let sets = Sets::default();
        provide(&sets, context, device, properties)?;
        Ok(Arc::new(Self {
            header: Header::default(),
            device: device.clone(),
            as_passed,
            properties: AtomicU64::new(properties),
            sets,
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

    /// Has findings call it `label`.
    pub fn set_label(&self, label: &str) {
        let sets = self.sets.iter().filter_map(OnceLock::get);
        sets.for_each(|set| set.set_label(label));
    }

    /// OpenCL 1.0's `clSetCommandQueueProperty`, which returns the old properties. A change waits
    /// for the commands so far.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for a property that cannot change, and those of [`Queue::finish`].
    pub fn set_property(&self, properties: u64, enable: bool) -> Result<u64> {
        let unknown = properties & !HOST_PROPERTIES;
        ensure!(
            unknown == 0,
            CL_INVALID_VALUE,
            "the properties {unknown:#x} cannot be changed"
        );
        let old = self.properties();
        let new = if enable {
            old | properties
        } else {
            old & !properties
        };
        if new != old {
            provide(&self.sets, &self.context, &self.device, new)?;
            self.finish()?;
            self.properties.store(new, SeqCst);
        }
        Ok(old)
    }

    /// `clFlush`.
    ///
    /// # Errors
    /// `CL_OUT_OF_RESOURCES` if the driver refuses.
    pub fn flush(&self) -> Result<()> {
        Ok(self.set().flush()?)
    }

    /// `clFinish`.
    ///
    /// # Errors
    /// The error of the first command that failed and that no call has returned, unless a user
    /// event failed it. `CL_INVALID_OPERATION` if the wait could never end.
    pub fn finish(&self) -> Result<()> {
        let _call = Call::enter("clFinish");
        self.set().finish_blocking()?;
        self.check_failures()
    }

    /// `clEnqueueMarkerWithWaitList`.
    ///
    /// # Errors
    /// Only [those of every enqueue](Self#errors).
    pub fn enqueue_marker(self: &Arc<Self>, wait: WaitList<'_>) -> Result<Arc<Event>> {
        self.issue(CL_COMMAND_MARKER, wait, &[], QueueSet::marker)
    }

    /// `clEnqueueBarrierWithWaitList`.
    ///
    /// # Errors
    /// Only [those of every enqueue](Self#errors).
    pub fn enqueue_barrier(self: &Arc<Self>, wait: WaitList<'_>) -> Result<Arc<Event>> {
        self.issue(CL_COMMAND_BARRIER, wait, &[], QueueSet::barrier)
    }

    fn properties(&self) -> u64 {
        self.properties.load(SeqCst)
    }

    fn set(&self) -> &QueueSet {
        let slot = &self.sets[(self.properties() & HOST_PROPERTIES) as usize];
        slot.get()
            .expect("a set is made before its properties hold")
    }

    /// Reports the failures that are new, and returns the first. Those that the program caused
    /// through a user event are no news to it.
    pub(crate) fn check_failures(&self) -> Result<()> {
        let mut failures = self.set().take_failures();
        failures.retain(|error| !matches!(error, core::Error::UserEvent(_)));
        failures.iter().for_each(|error| self.context.report(error));
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |it| Err(it.into()))
    }

    /// Drops the failures that no call has returned, so that the next test of a process has none.
    #[doc(hidden)]
    pub fn forget_failures(&self) {
        self.set().take_failures();
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_QUEUE_CONTEXT => self.context().into(),
            CL_QUEUE_DEVICE => self.device().into(),
            CL_QUEUE_PROPERTIES => self.properties().into(),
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

impl Drop for Queue {
    fn drop(&mut self) {
        let _ = self.flush();
        // No call is left to return these, and the context's callback has been told.
        let _ = self.check_failures();
    }
}
