//! Which members of a nested launch wait for what, and the events that they share.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::job::Job;
use super::request::Refusal;
use crate::device_queue::{Claim, Room};
use ironwave_observe::Entry;

/// The member that the host launched.
pub(super) const ROOT: u64 = 0;
/// The bytes of its queue that a command takes, besides its arguments and its wait list.
const PACKET: usize = 64;

/// What of its parent a child waits for.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Nothing,
    Kernel,
    Group([usize; 3]),
}

/// A request to enqueue.
pub(super) struct Order {
    pub parent: u64,
    pub wants_event: bool,
    pub after: Vec<u64>,
    pub wait: Wait,
    /// A marker has none.
    pub job: Option<Job>,
}

/// A kernel or a marker that has not completed.
#[derive(Default)]
struct Member {
    parent: Option<u64>,
    job: Option<Job>,
    /// Its place in its queue, until it has run.
    claim: Option<Claim>,
    event: Option<u64>,
    /// How many things it has yet to wait for.
    blockers: usize,
    /// The children that wait for its end, and for the end of each of its work-groups.
    after_kernel: Vec<u64>,
    after_group: BTreeMap<[usize; 3], Vec<u64>>,
    /// Its children that have not completed, and itself until it has ended.
    unfinished: usize,
    /// 0, or the status of the failed event that keeps it or a descendant from running.
    status: i32,
    started: u64,
    ended: u64,
}

struct Event {
    _claim: Claim,
    references: u64,
    is_user: bool,
    /// Its status, and the times from its kernel's start to the end and to the completion.
    outcome: Option<(i32, [u64; 2])>,
    waiters: Vec<u64>,
    /// Where to write which of its times.
    captures: BTreeMap<u64, usize>,
}

pub(super) struct NestedState {
    pub default: Option<Arc<Room>>,
    queues: BTreeMap<u64, Arc<Room>>,
    members: BTreeMap<u64, Member>,
    events: BTreeMap<u64, Event>,
    last_event: u64,
    blocks: BTreeMap<u64, Arc<Entry>>,
    /// The words that each lane of a member's waves has sent.
    pub sent: HashMap<(u64, [usize; 3], usize, usize), Vec<u64>>,
    /// The members that wait for nothing and have not started.
    pub released: Vec<u64>,
    pub times_due: Vec<(u64, u64)>,
    /// How many members have been enqueued.
    pub children: u64,
    /// The root's status, once it has completed.
    pub outcome: Option<i32>,
}

impl NestedState {
    pub fn new(default: Option<Arc<Room>>, queues: Vec<Arc<Room>>) -> Self {
        let root = Member {
            unfinished: 1,
            ..Member::default()
        };
        Self {
            default,
            queues: queues.into_iter().map(|room| (room.id, room)).collect(),
            members: [(ROOT, root)].into(),
            events: BTreeMap::new(),
            last_event: 0,
            blocks: BTreeMap::new(),
            sent: HashMap::new(),
            released: Vec::new(),
            times_due: Vec::new(),
            children: 0,
            outcome: None,
        }
    }

    pub fn queue(&self, id: u64) -> Option<Arc<Room>> {
        self.queues.get(&id).cloned()
    }

    /// The kernel of the block that has this handle in the program of `caller`.
    pub fn block(&mut self, caller: &Entry, handle: u64) -> Result<Arc<Entry>, Refusal> {
        if let Some(entry) = self.blocks.get(&handle) {
            return Ok(entry.clone());
        }
        let entry = Arc::new(caller.block(handle).ok_or(Refusal::Other)?);
        self.blocks.insert(handle, entry.clone());
        Ok(entry)
    }

    /// Adds a member, and gives its event or 0.
    pub fn enqueue(&mut self, queue: &Arc<Room>, order: Order) -> Result<u64, Refusal> {
        if !order.after.iter().all(|event| self.is_event(*event)) {
            return Err(Refusal::WaitList);
        }
        let arguments = order.job.as_ref().map_or(0, Job::argument_bytes);
        let bytes = PACKET + arguments.next_multiple_of(8) + 8 * order.after.len();
        let claim = queue.claim(bytes, 0).ok_or(Refusal::QueueFull)?;
        let event = match order.wants_event {
            true => Some(self.add_event(queue, false)?),
            false => None,
        };
        self.children += 1;
        let id = self.children;
        let mut member = Member {
            parent: Some(order.parent),
            job: order.job.filter(|job| !job.is_empty()),
            claim: Some(claim),
            event,
            blockers: 1,
            unfinished: 1,
            ..Member::default()
        };
        for event in &order.after {
            match self.events.get_mut(event) {
                Some(Event {
                    outcome: Some((status, _)),
                    ..
                }) => member.status = member.status.min(*status),
                Some(event) => {
                    event.waiters.push(id);
                    member.blockers += 1;
                }
                None => {}
            }
        }
        self.members.insert(id, member);
        let parent = self.members.entry(order.parent).or_default();
        parent.unfinished += 1;
        match order.wait {
            Wait::Nothing => self.unblock(id, 0),
            Wait::Kernel => parent.after_kernel.push(id),
            Wait::Group(group) => parent.after_group.entry(group).or_default().push(id),
        }
        Ok(event.unwrap_or(0))
    }

    /// Takes the released member at `index`. One that has nothing to run ends at once.
    pub fn start(&mut self, index: usize, now: u64) -> Option<(u64, Job)> {
        let id = self.released.swap_remove(index);
        let member = self.members.get_mut(&id)?;
        member.started = now;
        let job = member.job.take().filter(|_| member.status == 0);
        if job.is_none() {
            self.end(id, now);
        }
        Some((id, job?))
    }

    /// Lets go of the children of `id` whose work-groups have ended.
    pub fn release_after_groups(&mut self, id: u64, is_resident: impl Fn([usize; 3]) -> bool) {
        let Some(member) = self.members.get_mut(&id) else {
            return;
        };
        let ended = member.after_group.extract_if(.., |id, _| !is_resident(*id));
        let children: Vec<u64> = ended.flat_map(|(_, children)| children).collect();
        children.into_iter().for_each(|id| self.unblock(id, 0));
    }

    /// Notes that a member's own work-items have ended, and completes what then has no work left.
    pub fn end(&mut self, mut id: u64, now: u64) {
        self.release_after_groups(id, |_| false);
        let Some(member) = self.members.get_mut(&id) else {
            return;
        };
        (member.ended, member.claim) = (now, None);
        let children = std::mem::take(&mut member.after_kernel);
        children.into_iter().for_each(|id| self.unblock(id, 0));

        let mut status = 0;
        while let Some(member) = self.members.get_mut(&id) {
            member.unfinished -= 1;
            member.status = member.status.min(status);
            if member.unfinished > 0 {
                return;
            }
            let (parent, event) = (member.parent, member.event);
            let times = [member.ended, now].map(|time| time - member.started);
            status = member.status;
            self.members.remove(&id);
            if let Some(event) = event {
                self.complete(event, status, times);
            }
            match parent {
                Some(parent) => id = parent,
                None => self.outcome = Some(status),
            }
        }
    }

    fn unblock(&mut self, id: u64, status: i32) {
        if let Some(member) = self.members.get_mut(&id) {
            member.status = member.status.min(status);
            member.blockers -= 1;
            self.released.extend((member.blockers == 0).then_some(id));
        }
    }

    /// A user event counts against the default queue, or against the first if there is none.
    pub fn create_user_event(&mut self) -> Option<u64> {
        let queue = self.default.as_ref().or(self.queues.values().next())?;
        self.add_event(&queue.clone(), true).ok()
    }

    fn add_event(&mut self, queue: &Arc<Room>, is_user: bool) -> Result<u64, Refusal> {
        let event = Event {
            _claim: queue.claim(0, 1).ok_or(Refusal::EventAllocation)?,
            references: 1,
            is_user,
            outcome: None,
            waiters: Vec::new(),
            captures: BTreeMap::new(),
        };
        self.last_event += 1;
        self.events.insert(self.last_event, event);
        Ok(self.last_event)
    }

    pub fn is_event(&self, id: u64) -> bool {
        self.events.get(&id).is_some_and(|it| it.references > 0)
    }

    pub fn count_references(&mut self, id: u64, change: i64) {
        if let Some(event) = self.events.get_mut(&id) {
            event.references = event.references.saturating_add_signed(change);
            if event.references == 0 && event.outcome.is_some() {
                self.events.remove(&id);
            }
        }
    }

    pub fn set_user_event(&mut self, id: u64, status: i32) {
        let is_open = |event: &Event| event.is_user && event.outcome.is_none();
        if status <= 0 && self.events.get(&id).is_some_and(is_open) {
            self.complete(id, status, [0; 2]);
        }
    }

    /// One of the times of a complete event. That of another goes to `address` later.
    pub fn capture(&mut self, id: u64, which: usize, address: u64) -> Option<u64> {
        let event = self.events.get_mut(&id)?;
        if event.outcome.is_none() {
            event.captures.insert(address, which);
        }
        event.outcome.map(|(_, times)| times[which])
    }

    fn complete(&mut self, id: u64, status: i32, times: [u64; 2]) {
        let Some(event) = self.events.get_mut(&id) else {
            return;
        };
        event.outcome = Some((status, times));
        let captures = std::mem::take(&mut event.captures).into_iter();
        self.times_due
            .extend(captures.map(|(at, which)| (at, times[which])));
        for waiter in std::mem::take(&mut event.waiters) {
            self.unblock(waiter, status);
        }
        self.count_references(id, 0);
    }
}
