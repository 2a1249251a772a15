//! AQL queues: from a doorbell to core's commands, and from their ends back to signals.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use ironwave::Event;
use ironwave::backend::observer::Call;
use ironwave::command::Marker;

use super::packet::{Body, Packet};
use super::threads::Fault;
use super::{ErrorCallback, Job, Lane, Processor, Ring, Signals};
use crate::pointers::Data;
use crate::process::Hsa;
use crate::queue::MOST;
use crate::status::{Result, Status, ensure};

/// Why a packet has failed.
pub(super) type Failure = (Status, String);

pub(crate) struct Queue {
    pub gpu: usize,
    pub ring: Ring,
    pub doorbell: u64,
    /// The compute units that the program has asked for, if it has.
    pub unit_mask: Vec<u32>,
    number: u64,
    is_cooperative: bool,
    on_error: Option<(ErrorCallback, Data)>,
    state: State,
    lane: Lane,
    /// The packets that have been read and not started. The first is a barrier that waits.
    held: VecDeque<Packet>,
    /// The commands that the signals which that one has seen so far stand for.
    seen: Vec<Event>,
    /// What even a packet with no barrier bit follows.
    floor: Vec<Event>,
    /// How often the read index has been asked for since the last doorbell.
    pub(super) polls: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    /// A packet has failed, and nothing ends until the program has been told.
    Failing,
    /// Packets end without running, so that nobody waits for ever.
    Failed,
    Inactive,
}

impl Queue {
    pub(super) fn inactivate(&mut self) {
        self.state = State::Inactive;
    }

    fn read_packets(&mut self, hsa: &Hsa, signals: &mut Signals) {
        while let Some(words) = self.ring.take() {
            let mut packet = Packet::decode(&words);
            if signals.promise(hsa, packet.completion).is_err() {
                packet.body = Body::Malformed("its completion signal is no signal".into());
            } else if packet
                .tests()
                .iter()
                .any(|it| signals.get(it.signal).is_err())
            {
                packet.body = Body::Malformed("it waits for what is no signal".into());
            }
            self.held.push_back(packet);
        }
    }

    /// Whether the first held packet can start.
    fn is_released(&mut self, signals: &Signals) -> bool {
        let Some(packet) = self.held.front_mut() else {
            return false;
        };
        // A barrier bit keeps it from looking at its signals, whose values may yet change.
        let may_look = !packet.has_barrier_bit || self.lane.is_idle();
        match &mut packet.body {
            _ if self.state == State::Failed => true,
            Body::Dispatch(_) => true,
            Body::All(tests) | Body::Any(tests) if tests.is_empty() => true,
            Body::Malformed(_) => self.lane.is_idle(),
            _ if !may_look => false,
            Body::All(tests) => {
                tests.retain(|test| !signals.follow(test, &mut self.seen));
                tests.is_empty()
            }
            Body::Any(tests) => tests
                .iter()
                .any(|test| signals.follow(test, &mut self.seen)),
        }
    }

    fn start(&mut self, hsa: &Hsa, packet: &Packet) -> Result<Event, Failure> {
        let queue = &self.lane.queue;
        if packet.has_barrier_bit {
            self.floor.clear();
            self.floor.push(queue.last_event());
        }
        match &packet.body {
            Body::Dispatch(dispatch) => {
                let after = (!packet.has_barrier_bit).then_some(&self.floor[..]);
                Call::instead("a dispatch packet", || {
                    dispatch.launch(hsa, queue, self.is_cooperative, after)
                })
            }
            Body::All(_) | Body::Any(_) => {
                self.floor.append(&mut self.seen);
                let marker = Call::instead("a barrier packet", || {
                    queue.enqueue_packet(Marker, Some(&self.floor))
                });
                let marker = marker.map_err(|error| (Status::of(&error), error.to_string()))?;
                self.floor.clear();
                self.floor.push(marker.clone());
                Ok(marker)
            }
            Body::Malformed(reason) => Err((
                Status::INVALID_PACKET_FORMAT,
                format!("a packet is malformed: {reason}"),
            )),
        }
    }

    /// Ends and starts packets until none can, or one fails.
    fn advance(&mut self, hsa: &Hsa, signals: &mut Signals) -> Result<(), Failure> {
        loop {
            while let Some(outcome) = self.lane.outcome() {
                if let (Err(error), State::Running) = (outcome, self.state) {
                    return Err((Status::of(&error), error.to_string()));
                }
                self.ring.read_index().fetch_add(1, SeqCst);
                self.lane.retire(hsa, signals);
            }
            let Some(packet) = self
                .is_released(signals)
                .then(|| self.held.pop_front())
                .flatten()
            else {
                return Ok(());
            };
            let started = (self.state == State::Running)
                .then(|| self.start(hsa, &packet))
                .transpose();
            self.lane
                .add(started.clone().unwrap_or_default(), packet.completion);
            started?;
        }
    }
}

impl Processor {
    pub fn queue(&mut self, handle: u64) -> Result<&mut Queue> {
        self.queues.get_mut(&handle).ok_or(Status::INVALID_QUEUE)
    }

    pub fn create_queue(
        &mut self,
        hsa: &Hsa,
        gpu: usize,
        (kind, size): (u32, u32),
        on_error: Option<(ErrorCallback, Data)>,
    ) -> Result<u64> {
        let active = self
            .queues
            .values()
            .filter(|it| it.gpu == gpu && it.state != State::Inactive);
        ensure(active.count() < MOST as usize, Status::OUT_OF_RESOURCES)?;
        let (number, lane) = (self.last_queue, Lane::new(hsa, gpu)?);
        let ring = Ring::new(hsa, kind, size, number)?;
        let handle = ring.handle();
        let doorbell = self.signals.create(hsa, 0, Some(handle))?;
        ring.set_doorbell(doorbell);
        let queue = Queue {
            gpu,
            ring,
            doorbell,
            unit_mask: Vec::new(),
            number,
            is_cooperative: kind == Ring::COOPERATIVE,
            on_error,
            state: State::Running,
            lane,
            held: VecDeque::new(),
            seen: Vec::new(),
            floor: Vec::new(),
            polls: 0,
        };
        self.last_queue += 1;
        self.queues.insert(handle, queue);
        Ok(handle)
    }

    /// Drops a queue's packets. Their signals stay as they are.
    pub fn inactivate_queue(&mut self, handle: u64) -> Result {
        let queue = self.queues.get_mut(&handle).ok_or(Status::INVALID_QUEUE)?;
        queue.inactivate();
        let held = queue.held.drain(..).map(|it| it.completion);
        held.chain(queue.lane.abandon())
            .for_each(|it| self.signals.withdraw(it));
        self.busy.remove(&(queue.number, handle));
        Ok(())
    }

    pub fn destroy_queue(&mut self, hsa: &Hsa, handle: u64) -> Result {
        self.inactivate_queue(handle)?;
        if let Some(queue) = self.queues.remove(&handle) {
            self.signals.destroy(hsa, queue.doorbell);
            hsa.memory().slots.give_back(queue.ring.slot);
        }
        Ok(())
    }

    pub(super) fn on_doorbell(&mut self, hsa: &Hsa, handle: u64) {
        if let Some(queue) = self
            .queues
            .get_mut(&handle)
            .filter(|it| it.state != State::Inactive)
        {
            queue.polls = 0;
            queue.read_packets(hsa, &mut self.signals);
            self.busy.insert((queue.number, handle));
        }
    }

    pub(super) fn serve(&mut self, hsa: &'static Hsa, handle: u64) {
        let Some(queue) = self
            .queues
            .get_mut(&handle)
            .filter(|it| it.state != State::Failing)
        else {
            return;
        };
        if let Err((status, reason)) = queue.advance(hsa, &mut self.signals) {
            queue.state = State::Failing;
            let fault = Fault {
                queue: handle,
                gpu: queue.gpu,
                status,
                reason,
                on_error: queue.on_error,
            };
            self.add_job(hsa, Job::Fault(fault));
        } else if queue.held.is_empty() && queue.lane.is_idle() {
            self.busy.remove(&(queue.number, handle));
        }
    }

    /// Notes that the program has been told of a queue's failure.
    pub(super) fn on_fault_handled(&mut self, handle: u64) {
        if let Some(queue) = self
            .queues
            .get_mut(&handle)
            .filter(|it| it.state == State::Failing)
        {
            queue.state = State::Failed;
        }
    }
}
