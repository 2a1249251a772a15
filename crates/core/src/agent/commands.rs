//! Announcing each state of a command once, and after those of the commands that it follows.
//!
//! Queues retire one by one, so a command can retire before one that it waited for. The ledger
//! therefore keeps the fences of announced commands, and reads them out of turn.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use super::{Agents, ArgumentValue, CommandId, Interests, Notice, Work};
use crate::backend::{Fence, Op};
use crate::engine::{Engine, Point, allocations};
use crate::sync::lock;
use crate::{Result, Status, Timestamps};

/// What the copies of an event share, if its command is timed or announced.
pub(crate) struct Record {
    /// Present if the program asked for times.
    pub(crate) times: Option<OnceLock<Timestamps>>,
    subject: Option<(Arc<Engine>, Subject)>,
}

#[derive(Clone, Copy)]
enum Subject {
    Command(CommandId),
    UserEvent(u64),
}

impl Record {
    pub(crate) fn timed() -> Arc<Self> {
        let (times, subject) = (Some(OnceLock::new()), None);
        Arc::new(Self { times, subject })
    }

    /// Announces a user event, if anyone listens.
    pub(crate) fn of_user_event(engine: &Arc<Engine>) -> Option<Arc<Self>> {
        engine.agents.want(Interests::COMMANDS).then(|| {
            let event = engine.ids.user_event.next();
            let notice = || Notice::UserEventCreated { event };
            engine.agents.post(Interests::COMMANDS, notice);
            let (times, subject) = (None, Some((engine.clone(), Subject::UserEvent(event))));
            Arc::new(Self { times, subject })
        })
    }

    pub(crate) fn announce_set(&self, result: Result<()>) {
        if let Some((engine, Subject::UserEvent(event))) = &self.subject {
            let event = *event;
            let notice = || Notice::UserEventSet { event, result };
            engine.agents.post(Interests::COMMANDS, notice);
        }
    }

    pub(crate) fn is_announced(&self) -> bool {
        self.subject.is_some()
    }
}

impl Drop for Record {
    /// Events are dropped under locks, so the runtime's next call delivers this.
    fn drop(&mut self) {
        if let Some((engine, subject)) = &self.subject {
            engine.agents.post(Interests::COMMANDS, || match *subject {
                Subject::Command(command) => Notice::CommandFreed { command },
                Subject::UserEvent(event) => Notice::UserEventFreed { event },
            });
        }
    }
}

/// The announced commands whose end has not been announced.
#[derive(Default)]
pub(super) struct Ledger {
    /// In the order of each queue.
    queues: BTreeMap<u64, VecDeque<Entry>>,
    /// For each device, what to add to its clock to get the runtime's.
    offsets: BTreeMap<usize, i128>,
}

struct Entry {
    sequence: u64,
    device: usize,
    enqueued: u64,
    after: Vec<CommandId>,
    fence: Option<Arc<dyn Fence>>,
    is_started: bool,
    /// When a host function began and returned.
    call: Option<(u64, u64)>,
}

impl Point {
    /// The command that it stands for, unless it is a user event.
    pub(crate) fn command(&self) -> Option<CommandId> {
        let (queue, sequence) = (self.timeline.id, self.sequence);
        (queue != 0 && sequence != 0).then_some(CommandId { queue, sequence })
    }
}

impl Agents {
    /// The classes that an enqueue posts to.
    pub(crate) const ENQUEUE: Interests =
        (Interests::COMMANDS.union(Interests::MEMORY)).union(Interests::KERNELS);

    /// Announces `op` as the command `at` on the runtime's `device`. Its queue's lock must be held.
    #[cold]
    pub(crate) fn enqueued(
        &self,
        op: &Op,
        at: &Point,
        device: usize,
        after: &mut dyn Iterator<Item = &Point>,
        is_timed: bool,
    ) -> Option<Arc<Record>> {
        self.announce_uses(op, device);
        let Some(command) = at.command().filter(|_| self.want(Interests::COMMANDS)) else {
            return is_timed.then(Record::timed);
        };
        let after = after.filter_map(Point::command);
        let mut after: Vec<_> = after.filter(|it| it.queue != command.queue).collect();
        after.sort_by(|a, b| b.cmp(a));
        after.dedup_by_key(|it| it.queue);
        after.reverse();
        let enqueued = self.post(Interests::COMMANDS, || Notice::CommandEnqueued {
            command,
            device,
            work: Work::of(op),
            description: op.to_string(),
            after: after.clone(),
        });
        let mut ledger = lock(&self.ledger);
        let entries = ledger.queues.entry(command.queue).or_default();
        entries.push_back(Entry {
            sequence: command.sequence,
            device,
            enqueued: enqueued.unwrap_or(0),
            after,
            fence: None,
            is_started: false,
            call: None,
        });
        Some(Arc::new(Record {
            times: is_timed.then(OnceLock::new),
            subject: Some((at.timeline.engine.clone(), Subject::Command(command))),
        }))
    }

    fn announce_uses(&self, op: &Op, device: usize) {
        if let Op::Launch(launch) = op {
            for (index, arg) in launch.args().iter().enumerate() {
                self.post(Interests::KERNELS, || Notice::KernelArgumentSet {
                    kernel: launch.kernel.id(),
                    index,
                    value: ArgumentValue::of(launch, arg),
                });
            }
        }
        allocations(op, |allocation, _| {
            if self.want(Interests::MEMORY) && allocation.acquire(device) {
                let memory = allocation.id();
                let notice = || Notice::MemoryAcquired { memory, device };
                self.post(Interests::MEMORY, notice);
            }
        });
    }

    /// The backend has taken an announced command.
    #[cold]
    pub(crate) fn submitted(&self, queue: u64, sequence: u64, fence: &Arc<dyn Fence>) {
        let command = CommandId { queue, sequence };
        if let Some(entry) = lock(&self.ledger).entry(command) {
            entry.fence = Some(fence.clone());
            match &mut entry.call {
                Some((_, returned)) => *returned = self.now(),
                None => self.emit(Notice::CommandSubmitted { command }),
            }
        }
    }

    /// A host function is about to be called.
    pub(crate) fn calling(&self, queue: u64, sequence: u64) {
        let command = CommandId { queue, sequence };
        let mut ledger = lock(&self.ledger);
        self.catch_up(&mut ledger, command);
        if let Some(entry) = ledger.entry(command) {
            (entry.call, entry.is_started) = (Some((self.now(), self.now())), true);
            self.emit(Notice::CommandSubmitted { command });
            self.emit(Notice::CommandStarted { command });
        }
    }

    /// Announces that the first command of `queue` has begun, if it has.
    #[cold]
    pub(crate) fn look_for_start(&self, queue: u64) {
        let mut ledger = lock(&self.ledger);
        let first = ledger.queues.get(&queue).and_then(VecDeque::front);
        let first = first.filter(|it| !it.is_started && it.status() == Status::Running);
        let Some(sequence) = first.map(|it| it.sequence) else {
            return;
        };
        let command = CommandId { queue, sequence };
        self.catch_up(&mut ledger, command);
        if let Some(entry) = ledger.entry(command) {
            entry.is_started = true;
            self.emit(Notice::CommandStarted { command });
        }
    }

    /// An announced command has ended.
    #[cold]
    pub(crate) fn finished(&self, queue: u64, sequence: u64, result: Result<()>) {
        let command = CommandId { queue, sequence };
        let mut ledger = lock(&self.ledger);
        self.catch_up(&mut ledger, command);
        self.close(&mut ledger, command, result);
    }

    /// Announces the end of the finished commands that `command` follows, the earliest first.
    fn catch_up(&self, ledger: &mut Ledger, command: CommandId) {
        let mut goals = ledger.take_after(command);
        while let Some(&goal) = goals.last() {
            let first = ledger.queues.get(&goal.queue).and_then(VecDeque::front);
            let first = first.filter(|it| it.sequence <= goal.sequence);
            let (sequence, result) = match first.map(|it| (it.sequence, it.status())) {
                Some((sequence, Status::Complete)) => (sequence, Ok(())),
                Some((sequence, Status::Failed(error))) => (sequence, Err(error)),
                _ => {
                    goals.pop();
                    continue;
                }
            };
            let first = CommandId { sequence, ..goal };
            let earlier = ledger.take_after(first);
            match earlier.is_empty() {
                true => self.close(ledger, first, result),
                false => goals.extend(earlier),
            }
        }
    }

    fn close(&self, ledger: &mut Ledger, command: CommandId, result: Result<()>) {
        let Some(entry) = ledger.remove(command) else {
            return;
        };
        if result.is_ok() && !entry.is_started {
            self.emit(Notice::CommandStarted { command });
        }
        let times = entry.fence.as_ref().and_then(|fence| fence.timestamps());
        let times = times.filter(|_| result.is_ok());
        let times = times.map(|times| match entry.call {
            Some((began, returned)) => Timestamps::new(began, began, returned),
            None if self.stepper.is_some() => times,
            None => ledger.align(&entry, times, self.now()),
        });
        self.emit(Notice::CommandFinished {
            command,
            result,
            times,
        });
    }

    fn emit(&self, notice: Notice) {
        self.post(Interests::COMMANDS, || notice);
    }

    /// Announces a blocking wait for `point` around `wait`.
    #[inline]
    pub(crate) fn waiting<R>(&self, point: &Point, wait: impl FnOnce() -> R) -> R {
        let mut since = None;
        if self.want(Interests::WAITS) && !point.is_retired() {
            let command = point.command();
            since = self.post(Interests::WAITS, || Notice::WaitBegan { command });
            self.deliver();
        }
        let result = wait();
        if let Some(since) = since {
            let command = point.command();
            self.notify(Interests::WAITS, || Notice::WaitEnded { command, since });
        }
        result
    }
}

impl Entry {
    fn status(&self) -> Status {
        (self.fence.as_ref()).map_or(Status::Queued, |fence| fence.status())
    }
}

impl Ledger {
    fn find(&mut self, command: CommandId) -> Option<(&mut VecDeque<Entry>, usize)> {
        let entries = self.queues.get_mut(&command.queue)?;
        let index = entries.binary_search_by_key(&command.sequence, |it| it.sequence);
        Some((entries, index.ok()?))
    }

    fn entry(&mut self, command: CommandId) -> Option<&mut Entry> {
        let (entries, index) = self.find(command)?;
        entries.get_mut(index)
    }

    fn take_after(&mut self, command: CommandId) -> Vec<CommandId> {
        let entry = self.entry(command);
        entry.map_or_else(Vec::new, |it| std::mem::take(&mut it.after))
    }

    fn remove(&mut self, command: CommandId) -> Option<Entry> {
        let (entries, index) = self.find(command)?;
        let entry = entries.remove(index);
        if entries.is_empty() {
            self.queues.remove(&command.queue);
        }
        entry
    }

    /// Moves a device's `times` to the runtime's clock.
    ///
    /// All queues of a device share one offset, so that what overlaps on the device overlaps here.
    /// It moves only as far as it must for a command to lie between its enqueue and `now`.
    fn align(&mut self, entry: &Entry, times: Timestamps, now: u64) -> Timestamps {
        let submitted = times.submitted.min(times.started);
        let least = i128::from(entry.enqueued) - i128::from(submitted);
        let most = i128::from(now) - i128::from(times.ended);
        let offset = self.offsets.entry(entry.device).or_insert(least);
        *offset = (*offset).min(most).max(least);
        let moved = |time: u64| u64::try_from(i128::from(time) + *offset).unwrap_or(0);
        Timestamps::new(moved(submitted), moved(times.started), moved(times.ended))
    }
}
