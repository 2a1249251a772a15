//! The one description of a piece of work, which streams run and graphs keep.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use ironwave_core::command::{self, Callback, Marker, Word, WriteValue};
use ironwave_core::{self as core, Buffer, Compare, Queue};

use crate::error::{invalid, require};
use crate::event::Record;
use crate::graph::{GraphBlock, ObservedNode};
use crate::order::{Events, enqueue, in_turn};
use crate::state::State;
use crate::{
    DevicePtr, Event, Graph, Hip, KernelNodeParams, MemAccess, Memcpy3DParms, MemsetParams, Result,
    Stream, WaitValue,
};

/// `hipGraphNodeParams`: the kind and the parameters of a graph's node.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "callers build and match it as HIP's union"
)]
pub enum NodeParams {
    /// Nothing.
    Empty,
    /// Runs a kernel.
    Kernel(KernelNodeParams),
    /// Copies memory.
    Memcpy(Memcpy3DParms),
    /// Fills memory.
    Memset(MemsetParams),
    /// Calls the host.
    Host(HostFn),
    /// Runs a graph. A node keeps a copy of the graph that it is given.
    Graph(Graph),
    /// Records an event.
    EventRecord(Event),
    /// Waits for the record that an event has at the time of the launch.
    WaitEvent(Event),
    /// Allocates device memory, at the same address in every launch.
    MemAlloc {
        /// The device.
        device: usize,
        /// The size in bytes.
        size: usize,
        /// The address. It is chosen when the node is added.
        ptr: DevicePtr,
    },
    /// Frees device memory.
    MemFree(DevicePtr),
    /// Stores a value.
    WriteValue {
        /// Where.
        ptr: DevicePtr,
        /// Its size: 4 or 8 bytes.
        width: usize,
        /// The value.
        value: u64,
    },
    /// Waits for a value.
    WaitValue {
        /// Where.
        ptr: DevicePtr,
        /// Its size: 4 or 8 bytes.
        width: usize,
        /// The test's right-hand side.
        value: u64,
        /// The test.
        test: WaitValue,
        /// The bits that the test looks at.
        mask: u64,
    },
    /// Stores values and waits for them, in turn. Each is one of the two kinds above.
    BatchMemOp(Vec<NodeParams>),
}

/// The most operations in a batch.
const MAX_BATCH: usize = 256;

type CFunction = unsafe extern "C" fn(*mut c_void);

/// A function for a stream or a graph to call on the host. Any `Fn()` converts to one.
#[derive(Clone)]
pub struct HostFn {
    call: Callback,
    origin: Option<(CFunction, DevicePtr)>,
}

impl HostFn {
    /// `hipHostFn_t` and its user data.
    ///
    /// # Safety
    /// Calling `function` with `data` must be sound on any thread, each time the work runs.
    pub unsafe fn from_c(function: CFunction, data: *mut c_void) -> Self {
        let data = DevicePtr::from(data);
        // SAFETY: the caller's promise.
        let call = Callback::new(move || unsafe { function(data.as_ptr()) });
        let origin = Some((function, data));
        Self { call, origin }
    }

    /// What [`HostFn::from_c`] was given.
    #[doc(hidden)]
    pub fn as_c(&self) -> Option<(CFunction, *mut c_void)> {
        let (function, data) = self.origin?;
        Some((function, data.as_ptr()))
    }
}

impl<F: Fn() + Send + Sync + 'static> From<F> for HostFn {
    fn from(function: F) -> Self {
        let (call, origin) = (Callback::new(function), None);
        Self { call, origin }
    }
}

impl fmt::Debug for HostFn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HostFn")
    }
}

/// Checked parameters. Pointers are looked up again each time they run, so that a graph keeps no
/// memory alive, and one that uses freed memory fails.
#[derive(Clone)]
pub(crate) struct Work {
    pub params: NodeParams,
    /// Whether a copy's source and destination are pageable memory, which the caller vouched for.
    pub pageable: [bool; 2],
    /// The memory of an allocation node.
    pub block: Option<Arc<GraphBlock>>,
    /// What the checks know it by, if it is a node and they are on.
    pub node: Option<Arc<ObservedNode>>,
}

impl From<NodeParams> for Work {
    fn from(params: NodeParams) -> Self {
        Self {
            params,
            pageable: [false; 2],
            block: None,
            node: None,
        }
    }
}

impl State {
    fn word(&self, ptr: DevicePtr, width: usize, access: MemAccess) -> Result<Buffer<u8>> {
        let is_aligned = matches!(width, 4 | 8) && ptr.0.is_multiple_of(width as u64);
        require(is_aligned, "a value is 4 or 8 aligned bytes")?;
        self.bytes(ptr, width, access)
    }
}

impl Hip {
    /// Checks `params`, taking an unknown pointer in a copy for the host's.
    pub(crate) fn check(&self, params: NodeParams) -> Result<Work> {
        let mut work = Work::from(params);
        match &mut work.params {
            NodeParams::Kernel(launch) => self.check_launch(launch)?,
            NodeParams::Memcpy(copy) => work.pageable = self.check_copy(copy)?,
            NodeParams::Memset(fill) => drop(self.state().fill_parts(fill)?),
            NodeParams::Graph(graph) => drop(self.state().graphs.get(*graph)?),
            NodeParams::EventRecord(event) | NodeParams::WaitEvent(event) => {
                let is_live = self.state().events.get(*event).is_ok();
                require(is_live, "the event is null or destroyed")?;
            }
            NodeParams::MemAlloc { device, size, ptr } => {
                let block = self.allocate_for_graph(*device, *size)?;
                (*ptr, work.block) = (block.base, Some(GraphBlock::new(self, block)));
            }
            NodeParams::MemFree(ptr) => drop(self.state().freeable(*ptr)?),
            NodeParams::WriteValue { ptr, width, .. } => {
                drop(self.state().word(*ptr, *width, MemAccess::ReadWrite)?)
            }
            NodeParams::WaitValue { ptr, width, .. } => {
                drop(self.state().word(*ptr, *width, MemAccess::Read)?)
            }
            NodeParams::BatchMemOp(ops) => {
                require(
                    (1..=MAX_BATCH).contains(&ops.len()),
                    "a batch has 1 to 256 operations",
                )?;
                for op in ops {
                    let is_value = matches!(
                        op,
                        NodeParams::WriteValue { .. } | NodeParams::WaitValue { .. }
                    );
                    require(is_value, "a batch only stores values and waits for them")?;
                    self.check(op.clone())?;
                }
            }
            NodeParams::Empty | NodeParams::Host(_) => {}
        }
        Ok(work)
    }

    pub(crate) fn submit_params(&self, stream: Stream, params: NodeParams) -> Result {
        self.submit(stream, self.check(params)?).map(drop)
    }

    /// Enqueues `work` behind `after`. A child graph is its executable's business.
    pub(crate) fn run(
        &self,
        work: &Work,
        queue: &Queue,
        after: &[core::Event],
    ) -> Result<core::Event> {
        let mark = |after: &[core::Event]| Ok(enqueue(queue, after, Marker)?);
        match work.params {
            NodeParams::Empty => mark(after),
            NodeParams::Kernel(ref launch) => self.run_kernel(launch, queue, after),
            NodeParams::Memcpy(ref copy) => {
                let plan = self.state().plan_copy(copy, work.pageable)?;
                plan.map_or_else(|| mark(after), |plan| plan.enqueue(queue, after))
            }
            NodeParams::Memset(ref fill) => self.run_fill(fill, queue, after),
            NodeParams::Host(ref host) => Ok(enqueue(queue, after, host.call.clone())?),
            NodeParams::Graph(_) => Err(invalid("a graph must be instantiated to run")),
            NodeParams::EventRecord(event) => {
                let marker = mark(after)?;
                // Nobody can ask about an event that has been destroyed.
                if let Ok(event) = self.state().events.get_mut(event) {
                    event.record = Record::Live(marker.clone());
                }
                Ok(marker)
            }
            NodeParams::WaitEvent(event) => {
                let record = self.state().live_record(event).unwrap_or_default().1;
                mark(&after.iter().cloned().chain(record).collect::<Events>())
            }
            NodeParams::MemAlloc { .. } => {
                let marker = mark(after)?;
                if let Some(memory) = &work.block {
                    self.state().note_graph_allocation(&memory.block, &marker);
                }
                Ok(marker)
            }
            NodeParams::BatchMemOp(ref ops) => in_turn(ops, queue, after, |op, after| {
                self.run(&op.clone().into(), queue, after)
            }),
            NodeParams::MemFree(ptr) => {
                let marker = mark(after)?;
                self.release_behind(ptr, queue, &marker).map(|()| marker)
            }
            NodeParams::WriteValue { ptr, width, value } => {
                let word = self.state().word(ptr, width, MemAccess::ReadWrite)?;
                Ok(match width {
                    4 => enqueue(
                        queue,
                        after,
                        WriteValue::new(&word.cast()?, 0, value as u32),
                    ),
                    _ => enqueue(queue, after, WriteValue::new(&word.cast()?, 0, value)),
                }?)
            }
            NodeParams::WaitValue {
                ptr,
                width,
                value,
                test,
                mask,
            } => {
                let word = self.state().word(ptr, width, MemAccess::Read)?;
                let (compare, value, mask) = match test {
                    WaitValue::Gte => (Compare::AtLeast, value, mask),
                    WaitValue::Eq => (Compare::Equal, value, mask),
                    WaitValue::And => (Compare::AnyBit, value, mask),
                    // Some bit of the mask is clear on both sides.
                    WaitValue::Nor => (Compare::NotEqual, mask & !value, mask & !value),
                };
                Ok(match width {
                    4 => wait_value(queue, after, &word, compare, [value as u32, mask as u32]),
                    _ => wait_value(queue, after, &word, compare, [value, mask]),
                }?)
            }
        }
    }
}

fn wait_value<T: Word>(
    queue: &Queue,
    after: &[core::Event],
    word: &Buffer<u8>,
    compare: Compare,
    [value, mask]: [T; 2],
) -> core::Result<core::Event> {
    let word = word.cast()?;
    let wait = command::WaitValue::new(&word, 0, compare, value).with_mask(mask);
    enqueue(queue, after, wait)
}
