//! The state machine: queues of commands, virtual time, and the choice of what runs next.

mod busy;
mod choose;
mod command;
mod fence;
mod transfer;
mod waiting;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ironwave_core::backend::observer::CommandId;
use ironwave_core::{Error, Result};
use rustc_hash::FxHashMap;

use self::busy::Busy;
pub(crate) use self::command::{Command, Wait, Work};
pub(crate) use self::fence::Fence;
pub(crate) use self::transfer::{Side, Transfer};
use self::waiting::Waiting;
use crate::choices::Choices;
use crate::closure::Batch;
use crate::fabric::Fabric;
use crate::heap::Heap;
use crate::launch::{Pool, Workers, Written};
use crate::output::Output;
use crate::reserved::Reservations;
use crate::schedule::{Faults, Recorder, Scheduler};
use crate::{Config, Trace, TraceEntry, TraceEvent};
use ironwave_amdgpu_memory::{AddressSpace, MemoryToken};
use ironwave_core::backend::QueueDesc;
use ironwave_observe::Observer;

/// The virtual nanoseconds after which a step returns, though no command has finished.
const STEP: u64 = 100_000;
/// The virtual nanoseconds that every command takes on top of its work.
const LATENCY: u64 = 1_000;
/// Beyond this many unfinished commands, or bytes of the host's that they hold, submitting runs some.
const MAX_BACKLOG: usize = 4096;
const MAX_BACKLOG_BYTES: usize = 256 << 20;
/// A host that has got that far ahead is held to this many, which stay in the processor's cache,
/// for as long as each step ends a command.
const SHORT_BACKLOG: usize = 32;

/// What a running command can change, besides the bytes of memory.
pub(crate) struct World {
    /// Virtual nanoseconds.
    pub now: u64,
    pub choices: Choices,
    pub space: AddressSpace,
    pub pool: Pool,
    pub workers: Workers,
    pub written: Written,
    pub output: Output,
    /// By context.
    pub heaps: BTreeMap<u64, Heap>,
    pub observer: Option<Box<dyn Observer>>,
}

/// What a step did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Made,
    /// Nothing can advance until the host acts.
    Idle,
    /// The same, but a kernel is spinning, and may fail if the host does not act.
    Spinning,
}

pub(crate) struct Machine {
    pub world: World,
    pub trace: Trace,
    pub fabric: Fabric,
    pub reservations: Reservations,
    pub faults: Faults,
    scheduler: Scheduler,
    /// The bytes allocated on each device.
    pub used: Vec<u64>,
    queues: FxHashMap<u64, QueueState>,
    busy: Busy,
    last_id: u64,
    backlog: usize,
    is_held_short: bool,
    backlog_bytes: usize,
    /// Closure calls that the last step chose, to be made once the machine is unlocked.
    batch: Option<(u64, Batch)>,
    waiting: Waiting,
}

struct QueueState {
    id: u64,
    device: usize,
    priority: i32,
    commands: VecDeque<Command>,
    failure: Option<Error>,
}

impl Machine {
    pub fn new(
        config: &Config,
        recorder: &Arc<Recorder>,
        observer: Option<Box<dyn Observer>>,
    ) -> Self {
        Self {
            world: World {
                now: 0,
                choices: Choices::new(config.seed()),
                space: AddressSpace::default(),
                pool: Pool::default(),
                workers: Workers::default(),
                written: Written::default(),
                heaps: BTreeMap::new(),
                output: Output::new(config.capture_output),
                observer,
            },
            trace: Trace::default(),
            fabric: Fabric::default(),
            reservations: Reservations::default(),
            faults: Faults::new(&config.schedule, recorder.clone()),
            scheduler: Scheduler::new(&config.schedule, recorder.clone()),
            used: vec![0; config.devices.min(crate::device::MAX_DEVICES)],
            queues: FxHashMap::default(),
            busy: Busy::default(),
            last_id: 0,
            backlog: 0,
            is_held_short: false,
            backlog_bytes: 0,
            batch: None,
            waiting: Waiting::default(),
        }
    }

    /// A number that no other queue, context or command of this machine has.
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_queue(&mut self, desc: &QueueDesc, device: usize) -> u64 {
        let (key, commands, failure) = (self.next_id(), VecDeque::new(), None);
        let queue = QueueState {
            id: desc.id,
            device,
            priority: desc.priority,
            commands,
            failure,
        };
        self.queues.insert(key, queue);
        key
    }

    /// Forgets a queue. Core drops only idle ones.
    pub fn remove_queue(&mut self, key: u64) {
        if (self.queues.remove(&key)).is_some_and(|queue| !queue.commands.is_empty()) {
            self.busy.remove(key);
        }
    }

    pub fn submit(&mut self, key: u64, mut command: Command) {
        command.arrival = self.next_id();
        self.on_host_progress();
        let Some(queue) = self.queues.get_mut(&key) else {
            return;
        };
        self.scheduler.note_arrival(command.arrival);
        if let Some(error) = self.faults.loss(queue.device) {
            command.work = Work::fault(error);
        }
        if queue.commands.is_empty() {
            self.busy.add(key);
        }
        self.is_held_short = match self.backlog {
            0 => false,
            MAX_BACKLOG.. => self.world.observer.is_none(),
            _ => self.is_held_short,
        };
        self.backlog += 1;
        self.backlog_bytes += command.host_bytes;
        queue.commands.push_back(command);
        if self.is_congested()
            && let Some(observer) = &mut self.world.observer
        {
            observer.on_flush_all();
        }
    }

    /// Lets later commands of a failed queue run. Those that it already has still fail.
    pub fn recover(&mut self, key: u64) {
        if let Some(queue) = self.queues.get_mut(&key)
            && let Some(error) = queue.failure.take()
        {
            for command in &mut queue.commands {
                command.doom.get_or_insert_with(|| Box::new(error.clone()));
            }
        }
    }

    /// Whether the backlog is over its bounds. One large transfer alone is not.
    pub fn is_congested(&self) -> bool {
        self.backlog > MAX_BACKLOG || (self.backlog_bytes > MAX_BACKLOG_BYTES && self.backlog > 1)
    }

    /// Whether an enqueue must be followed by steps.
    pub fn needs_backpressure(&self) -> bool {
        self.is_congested() || (self.is_held_short && self.backlog > SHORT_BACKLOG)
    }

    /// Runs slices of commands until one finishes, a closure is due, or enough time has passed.
    pub fn step(&mut self, token: &mut MemoryToken, config: &Config) -> Progress {
        let (began, backlog) = (self.world.now, self.backlog);
        let Some(mut key) = self.choose(token, config) else {
            return match std::mem::take(&mut self.is_held_short) {
                // It is not yet time to start the wait for the host.
                true if !self.is_congested() => Progress::Made,
                _ => self.await_host(token, config),
            };
        };
        self.on_progress();
        while self.run_slice(key, token, config) && self.world.now - began < STEP {
            let Some(next) = self.choose(token, config) else {
                break;
            };
            key = next;
        }
        self.watch_long_run(key, config);
        self.is_held_short &= self.backlog < backlog;
        Progress::Made
    }

    pub fn take_batch(&mut self) -> Option<(u64, Batch)> {
        self.batch.take()
    }

    /// Takes the result of a batch: whether it was its launch's last.
    pub fn end_batch(&mut self, key: u64, batch: Batch, result: Result<bool>) {
        if let Some(observer) = self.world.observer.as_deref_mut() {
            batch.show(observer, result.as_ref().err());
        }
        // It holds the user's closure, which core must be the last to drop.
        drop(batch);
        if result != Ok(false) {
            self.finish(key, result.map(drop));
        }
    }

    /// Advances a queue's first command, and returns whether the step can go on.
    fn run_slice(&mut self, key: u64, token: &mut MemoryToken, config: &Config) -> bool {
        let Some(queue) = self.queues.get_mut(&key) else {
            return false;
        };
        let Some(command) = queue.commands.front_mut() else {
            return false;
        };
        if let Some(observer) = &mut self.world.observer {
            let (queue, sequence) = (queue.id, command.sequence);
            observer.on_slice_begin(CommandId { queue, sequence });
        }
        if !command.fence.has_started() {
            let own = queue.failure.as_ref().filter(|_| command.doom.is_none());
            if let Some(error) = own.or(command.inherited_error()).cloned() {
                self.finish(key, Err(error));
                return false;
            }
            command.fence.start(self.world.now);
            if let Some(observer) = &mut self.world.observer {
                command.work.show_writes(&mut **observer, token);
            }
            if let Some(text) = command.text.take() {
                self.trace.entries.push(TraceEntry {
                    time: Duration::from_nanos(self.world.now),
                    device: queue.device,
                    queue: queue.id,
                    sequence: command.sequence,
                    event: TraceEvent::Started(text),
                });
            }
            self.world.now += LATENCY;
        }
        let finished = match &mut command.work {
            Work::Nothing | Work::Wait(_) => Ok(true),
            Work::Fault(error) => Err(Error::clone(error)),
            Work::Write { site, width, value } => {
                token.update(site, 0, *width, |_| Some(*value));
                Ok(true)
            }
            Work::Transfer(transfer) => Ok(transfer.advance(token, &mut self.world.now)),
            Work::Launch(launch) => launch.advance(token, &mut self.world, config),
            Work::NestedLaunch(nested) => nested.advance(token, &mut self.world, config),
            Work::Closure(call) => {
                self.batch = Some((key, call.next_batch(&mut self.world)));
                return false;
            }
        };
        if let Some(observer) = self.world.observer.as_deref_mut() {
            observer.on_slice_end(token);
        }
        if let Ok(false) = finished {
            return true;
        }
        self.finish(key, finished.map(drop));
        false
    }

    /// Ends a queue's first command.
    fn finish(&mut self, key: u64, result: Result<()>) {
        let Some(queue) = self.queues.get_mut(&key) else {
            return;
        };
        let Some(command) = queue.commands.pop_front() else {
            return;
        };
        if queue.commands.is_empty() {
            self.busy.remove(key);
        }
        self.busy.release(&command.fence);
        self.scheduler.note_end(command.arrival);
        if !matches!(command.work, Work::Nothing) {
            self.faults.recorder.on_work(&result);
        }
        self.backlog -= 1;
        self.backlog_bytes -= command.host_bytes;
        if let (Err(error), None) = (&result, &command.doom) {
            queue.failure.get_or_insert_with(|| error.clone());
        }
        if command.traced {
            let failed = result.clone().err().map(TraceEvent::Failed);
            self.trace.entries.push(TraceEntry {
                time: Duration::from_nanos(self.world.now),
                device: queue.device,
                queue: queue.id,
                sequence: command.sequence,
                event: failed.unwrap_or(TraceEvent::Finished),
            });
        }
        if let Some(observer) = self.world.observer.as_deref_mut() {
            let (queue, sequence) = (queue.id, command.sequence);
            observer.on_command_end(CommandId { queue, sequence }, &result);
        }
        // The fence promises that nothing of the command is held any longer.
        drop(command.work);
        command.fence.finish(self.world.now, result);
        self.on_command_end();
    }
}
