//! The commands that the host does not yet know to be finished, and what each is promised to follow.
//!
//! A command gets its clock when it starts: all that it follows has ended by then, with whatever
//! those learnt while they ran. Doubt always adds an edge, which can hide a bug but not invent one.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use ironwave_core::backend::observer::{Cause, CommandId, Enqueued, UserEventId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::blocks::Given;
use super::clock::{Clock, Epoch, Strands};
use super::graphs::Role;
use super::plan::Plan;
use crate::Origin;

/// How many ended commands of a queue stay whole. Of older ones only the clocks are kept.
const MAX_ENDED: usize = 4096;

type Ids = SmallVec<[CommandId; 2]>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Queued,
    Running,
    Ended,
}

pub(crate) struct Node {
    pub origin: Origin,
    /// Its place among all commands, in the order of the program's calls.
    pub serial: u64,
    pub stage: Stage,
    pub clock: Clock,
    pub epoch: Epoch,
    /// What it follows, until it starts.
    pub after: Ids,
    pub unset: Vec<UserEventId>,
    pub is_in_order: bool,
    pub is_automatic: bool,
    /// Its queue has been told to wait for an event that was never recorded.
    pub missed_record: bool,
    /// It copies the host's memory that is gone, which has been reported.
    pub is_dangling: bool,
    pub(super) role: Option<Role>,
    /// The declared blocks that it was given.
    pub(super) given: Option<Arc<Given>>,
    /// What it does, until it ends.
    pub plan: Option<Box<Plan>>,
}

/// Old commands in a row, each of which follows the one before and nothing new.
struct Span {
    /// The number, the clock and the epoch of the first.
    first: u64,
    clock: Clock,
    epoch: Epoch,
    len: u64,
    is_in_order: bool,
}

impl Span {
    fn epoch(&self, sequence: u64) -> Epoch {
        self.epoch.later(sequence - self.first)
    }

    fn clock(&self, sequence: u64) -> Clock {
        let mut clock = self.clock.clone();
        clock.add(self.epoch(sequence));
        clock
    }
}

#[derive(Default)]
struct Lane {
    /// The number of the first of `nodes`.
    first: u64,
    nodes: VecDeque<Node>,
    /// How many of them have ended. A queue runs in order, whatever it promises.
    ended: usize,
    /// The commands before those, which were dropped for their age.
    aged: VecDeque<Span>,
    /// The host knows that all up to this number have finished.
    learnt: u64,
    /// A number, and a command that follows all up to it.
    gathered: Option<(u64, CommandId)>,
    missed_record: bool,
}

impl Lane {
    fn index(&self, sequence: u64) -> Option<usize> {
        let index = sequence.checked_sub(self.first)? as usize;
        (index < self.nodes.len()).then_some(index)
    }

    fn span(&self, sequence: u64) -> Option<&Span> {
        let after = self.aged.partition_point(|span| span.first <= sequence);
        let span = self.aged.get(after.checked_sub(1)?)?;
        (sequence < span.first + span.len).then_some(span)
    }

    /// Whether a command is known to follow all before it, or is known to the host with them.
    fn stands_for_earlier(&self, sequence: u64) -> bool {
        match self.index(sequence) {
            _ if sequence <= self.learnt => true,
            Some(index) => self.nodes[index].is_in_order,
            None => self.span(sequence).is_none_or(|span| span.is_in_order),
        }
    }

    /// Keeps only the clock of the oldest command.
    fn age(&mut self) {
        let Some(node) = self.nodes.pop_front() else {
            return;
        };
        let first = node.origin.sequence;
        self.first += 1;
        match self.aged.back_mut() {
            Some(span)
                if (span.first + span.len, span.is_in_order) == (first, node.is_in_order)
                    && span.epoch(first) == node.epoch
                    && span.clock(first) == node.clock =>
            {
                span.len += 1;
            }
            _ => self.aged.push_back(Span {
                first,
                clock: node.clock,
                epoch: node.epoch,
                len: 1,
                is_in_order: node.is_in_order,
            }),
        }
    }
}

#[derive(Default)]
pub(crate) struct History {
    pub strands: Strands,
    lanes: BTreeMap<u64, Lane>,
    /// The host's tick at the enqueue of each unfinished command, by serial.
    unfinished: BTreeMap<u64, u64>,
    /// The commands that wait for each user event.
    gated: FxHashMap<UserEventId, Vec<CommandId>>,
    serial: u64,
    prune_at: u64,
}

impl History {
    pub fn node(&self, id: CommandId) -> Option<&Node> {
        let lane = self.lanes.get(&id.queue)?;
        Some(&lane.nodes[lane.index(id.sequence)?])
    }

    pub fn node_mut(&mut self, id: CommandId) -> Option<&mut Node> {
        let lane = self.lanes.get_mut(&id.queue)?;
        lane.index(id.sequence).map(|index| &mut lane.nodes[index])
    }

    /// The serial of the latest command.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The host's tick that every command which can still run follows.
    pub fn floor(&self) -> u64 {
        let oldest = self.unfinished.first_key_value();
        oldest.map_or(self.strands.tick(), |(_, tick)| *tick)
    }

    /// The serial up to which every command has ended.
    pub fn spent_serial(&self) -> u64 {
        let oldest = self.unfinished.first_key_value();
        oldest.map_or(self.serial, |(serial, _)| serial - 1)
    }

    /// The commands of a queue, up to `last`, that have not ended.
    pub fn unfinished(&self, last: CommandId) -> impl Iterator<Item = &Node> + use<'_> {
        let lane = self.lanes.get(&last.queue).into_iter();
        let nodes = lane.flat_map(|lane| lane.nodes.range(lane.ended..));
        nodes.take_while(move |node| node.origin.sequence <= last.sequence)
    }

    pub fn all_unfinished(&self) -> impl Iterator<Item = &Node> {
        (self.lanes.values()).flat_map(|lane| lane.nodes.range(lane.ended..))
    }

    /// The numbers of each queue's commands that the host may not know to be finished.
    pub fn pending(&self) -> Vec<(u64, Range<u64>)> {
        let numbers = |lane: &Lane| lane.learnt + 1..lane.first + lane.nodes.len() as u64;
        Vec::from_iter(self.lanes.iter().map(|(id, lane)| (*id, numbers(lane))))
    }

    /// Whether the host has been promised that the command has finished.
    pub fn is_known(&self, id: CommandId) -> bool {
        self.precedes(id, &Clock::of_host(self.strands.tick()))
    }

    /// Whether the end of a command happens before whatever has `clock`.
    pub fn precedes(&self, id: CommandId, clock: &Clock) -> bool {
        match self.node(id) {
            Some(node) => node.stage == Stage::Ended && self.strands.precedes(node.epoch, clock),
            None => (self
                .lanes
                .get(&id.queue)
                .and_then(|it| it.span(id.sequence)))
            .is_none_or(|span| self.strands.precedes(span.epoch(id.sequence), clock)),
        }
    }

    /// The clock of an ended command, unless all that can still run follows it.
    pub fn clock(&self, id: CommandId) -> Option<Cow<'_, Clock>> {
        let lane = self.lanes.get(&id.queue)?;
        match lane.index(id.sequence) {
            Some(index) => (index < lane.ended).then(|| Cow::Borrowed(&lane.nodes[index].clock)),
            None => Some(Cow::Owned(lane.span(id.sequence)?.clock(id.sequence))),
        }
    }

    pub fn enqueue(&mut self, command: &Enqueued<'_>) {
        let (id, tick) = (command.id, self.strands.tick());
        let (mut after, mut unset) = (Ids::new(), Vec::new());
        let sequence = id.sequence - 1;
        let previous = CommandId { sequence, ..id };
        let own = command.is_in_order.then_some(Cause::Through(previous));
        // Later commands need not follow one that only shares a buffer with a queue.
        let by = (!command.is_automatic).then_some(id);
        for cause in command.after.iter().chain(&own) {
            match cause {
                Cause::Command(other) => after.push(*other),
                Cause::Through(other) => self.gather(*other, by, &mut after),
                Cause::User(user) => unset.push(user.clone()),
                _ => {}
            }
        }
        for user in &unset {
            self.gated.entry(user.clone()).or_default().push(id);
        }
        let inherited = self.node(previous).is_some_and(|node| node.missed_record);
        let inherited = inherited && !self.is_known(previous);
        self.serial += 1;
        self.unfinished.insert(self.serial, tick);
        let lane = self.lanes.entry(id.queue).or_default();
        // A second runtime on the same simulator numbers its queues from 1 again.
        if lane.first + lane.nodes.len() as u64 != id.sequence {
            (lane.first, lane.ended, lane.learnt) = (id.sequence, 0, 0);
            lane.nodes.clear();
        }
        lane.nodes.push_back(Node {
            origin: Origin {
                device: command.device,
                queue: id.queue,
                sequence: id.sequence,
                call: command.call,
                site: crate::side::here(),
            },
            serial: self.serial,
            stage: Stage::Queued,
            clock: Clock::of_host(tick),
            epoch: Epoch::default(),
            after,
            unset,
            is_in_order: command.is_in_order,
            is_automatic: command.is_automatic,
            missed_record: std::mem::take(&mut lane.missed_record) || inherited,
            is_dangling: false,
            role: None,
            given: None,
            plan: None,
        });
        if self.serial >= self.prune_at {
            self.prune();
        }
    }

    /// Lists commands that together stand for all of a queue up to `last`. `by` will follow them.
    pub fn gather(&mut self, last: CommandId, by: Option<CommandId>, list: &mut Ids) {
        let Some(lane) = self.lanes.get_mut(&last.queue) else {
            return;
        };
        let (mut id, before) = (last, list.len());
        while id.sequence > 0 {
            if let Some((_, gatherer)) = lane.gathered.filter(|it| it.0 == id.sequence) {
                list.push(gatherer);
                break;
            }
            list.push(id);
            if lane.stands_for_earlier(id.sequence) {
                break;
            }
            id.sequence -= 1;
        }
        if let Some(by) = by.filter(|_| list.len() > before + 1) {
            lane.gathered = Some((last.sequence, by));
        }
    }

    pub fn note_missed_record(&mut self, queue: u64) {
        self.lanes.entry(queue).or_default().missed_record = true;
    }

    /// Makes the commands that wait for a user event follow what the host knows now.
    pub fn set(&mut self, user: &UserEventId) {
        let tick = self.strands.tick();
        for id in self.gated.remove(user).unwrap_or_default() {
            if let Some(node) = self.node_mut(id)
                && let Some(at) = node.unset.iter().position(|other| other == user)
            {
                node.unset.swap_remove(at);
                node.clock.host = tick;
            }
        }
    }

    /// Gives a command its clock, unless it has one.
    pub fn start(&mut self, id: CommandId) {
        let Some(node) = self.node(id).filter(|node| node.stage == Stage::Queued) else {
            return;
        };
        let sequence = id.sequence - 1;
        // What has not ended by now was skipped after a failure, and never reached the machine.
        for earlier in node
            .after
            .clone()
            .into_iter()
            .chain([CommandId { sequence, ..id }])
        {
            self.end(earlier);
        }
        self.stamp(id);
    }

    fn stamp(&mut self, id: CommandId) {
        let tick = self.strands.tick();
        let Some(node) = self.node_mut(id).filter(|node| node.stage == Stage::Queued) else {
            return;
        };
        let (after, mut clock) = (std::mem::take(&mut node.after), node.clock.clone());
        if !std::mem::take(&mut node.unset).is_empty() {
            clock.host = tick;
        }
        for earlier in after.iter().filter_map(|earlier| self.clock(*earlier)) {
            clock.join(&earlier);
        }
        let sequence = id.sequence - 1;
        let previous = self.node(CommandId { sequence, ..id });
        let hint = previous.map(|node| node.epoch).unwrap_or_default();
        let epoch = self.strands.begin(&mut clock, hint);
        if let Some(node) = self.node_mut(id) {
            (node.clock, node.epoch, node.stage) = (clock, epoch, Stage::Running);
        }
    }

    /// Ends a command, and all before it on its queue.
    pub fn end(&mut self, last: CommandId) {
        while let Some(lane) = self.lanes.get(&last.queue)
            && let Some(node) = lane.nodes.get(lane.ended)
            && node.origin.sequence <= last.sequence
        {
            self.stamp(node.origin.id());
            let Some(lane) = self.lanes.get_mut(&last.queue) else {
                return;
            };
            let node = &mut lane.nodes[lane.ended];
            node.stage = Stage::Ended;
            self.strands.end(node.epoch);
            self.unfinished.remove(&node.serial);
            if lane.ended < MAX_ENDED {
                lane.ended += 1;
            } else {
                lane.age();
            }
        }
    }

    /// Adds the end of `cause` to what the host knows.
    pub fn learn(&mut self, cause: &Cause) {
        let mut ends = Ids::new();
        match *cause {
            Cause::Command(id) => ends.push(id),
            Cause::Through(id) => self.gather(id, None, &mut ends),
            _ => {}
        }
        // The command that has gathered the others may itself be unfinished.
        if let (Cause::Through(last), Some(&gatherer)) = (cause, ends.last())
            && (gatherer.queue != last.queue || gatherer.sequence > last.sequence)
            && let Some(lane) = self.lanes.get_mut(&last.queue)
        {
            lane.gathered = None;
            return self.learn(cause);
        }
        let mut clock = Clock::default();
        for id in ends.into_iter().rev() {
            self.end(id);
            self.clock(id).into_iter().for_each(|it| clock.join(&it));
        }
        self.teach(&clock);
        if let Cause::Through(last) = cause
            && let Some(lane) = self.lanes.get_mut(&last.queue)
        {
            lane.learnt = lane.learnt.max(last.sequence);
        }
    }

    /// Adds `clock` to what the host knows.
    pub fn teach(&mut self, clock: &Clock) {
        let floor = self.floor();
        self.strands.learn(clock, floor);
    }

    /// Begins a host function. It can tell any other thread that what it follows has finished.
    pub fn begin_host_fn(&mut self, id: CommandId) {
        let after = self.node(id).map(|node| node.after.clone());
        self.start(id);
        let mut clock = Clock::default();
        for earlier in after.iter().flatten().filter_map(|id| self.clock(*id)) {
            clock.join(&earlier);
        }
        self.teach(&clock);
    }

    /// Begins the next epoch of a running command.
    pub fn advance(&mut self, id: CommandId) {
        if let Some(lane) = self.lanes.get_mut(&id.queue)
            && let Some(index) = lane.index(id.sequence)
        {
            let node = &mut lane.nodes[index];
            node.epoch = self.strands.advance(&mut node.clock, node.epoch);
        }
    }

    /// Makes the rest of a running command follow all that the host knows now.
    pub fn acquire_host(&mut self, id: CommandId) {
        let tick = self.strands.tick();
        if let Some(node) = self.node_mut(id) {
            node.clock.host = tick;
        }
    }

    /// Drops the commands that all which can still run follows anyway.
    fn prune(&mut self) {
        let (floor, strands) = (self.floor(), &self.strands);
        let mut kept = 0;
        self.lanes.retain(|_, lane| {
            let is_spent =
                |span: &mut Span| strands.is_known_at(span.epoch.later(span.len - 1), floor);
            while lane.aged.pop_front_if(is_spent).is_some() {}
            while lane.aged.is_empty()
                && lane.ended > 0
                && strands.is_known_at(lane.nodes[0].epoch, floor)
            {
                lane.nodes.pop_front();
                (lane.first, lane.ended) = (lane.first + 1, lane.ended - 1);
            }
            kept += 1;
            !lane.nodes.is_empty() || !lane.aged.is_empty() || lane.missed_record
        });
        self.prune_at = self.serial + 32 + kept / 2;
    }
}
