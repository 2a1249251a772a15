//! The queues that have commands, and which of them can advance.
//!
//! As on hardware, only so many are in the running at once, so a choice among them takes a time that
//! does not grow. The others wait their turn, or are parked until what holds them up has changed.

use std::collections::VecDeque;
use std::sync::Arc;

use ironwave_core::backend::observer::CommandId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Fence, Machine};
use ironwave_amdgpu_memory::MemoryToken;

/// The most queues that are in the running.
const RUNNING: usize = 32;
/// How many waiting queues have their memory looked at, for each choice, while others can advance.
const GLANCES: usize = 2;
/// While no command ends, a queue makes room for a waiting one after so many slices.
const ROTATION: u32 = 64;

pub(super) type Keys = SmallVec<[u64; 8]>;

#[derive(Default)]
pub(super) struct Busy {
    /// In the order that they got their commands.
    running: Vec<u64>,
    waiting: VecDeque<u64>,
    /// Parked, by the address of the fence that they wait for.
    behind: FxHashMap<usize, Vec<u64>>,
    /// Parked until they are flushed, by their ids.
    unflushed: FxHashMap<u64, u64>,
}

/// What holds up a queue's first command.
enum Obstacle {
    Fence(usize),
    Flush(u64),
    Memory,
}

fn address(fence: &Arc<Fence>) -> usize {
    Arc::as_ptr(fence).addr()
}

impl Busy {
    pub fn add(&mut self, key: u64) {
        match self.running.len() < RUNNING && self.waiting.is_empty() {
            true => self.running.push(key),
            false => self.waiting.push_back(key),
        }
    }

    pub fn remove(&mut self, key: u64) {
        match self.running.iter().position(|other| *other == key) {
            Some(at) => _ = self.running.remove(at),
            None => self.waiting.retain(|other| *other != key),
        }
    }

    /// Unparks the queues that wait for `fence`.
    pub fn release(&mut self, fence: &Arc<Fence>) {
        if !self.behind.is_empty() {
            let keys = self.behind.remove(&address(fence));
            keys.into_iter().flatten().for_each(|key| self.add(key));
        }
    }

    /// All that are not parked. Those that wait on memory are among them.
    pub fn unparked(&self) -> impl Iterator<Item = u64> + Clone {
        self.running.iter().chain(&self.waiting).copied()
    }

    fn set_aside(&mut self, key: u64, obstacle: Obstacle) {
        match obstacle {
            Obstacle::Fence(fence) => self.behind.entry(fence).or_default().push(key),
            Obstacle::Flush(id) => _ = self.unflushed.insert(id, key),
            Obstacle::Memory => self.waiting.push_back(key),
        }
    }
}

impl Machine {
    /// The queues in the running whose first commands can advance. There is one if any queue can.
    pub(super) fn ready(&mut self, token: &mut MemoryToken) -> Keys {
        self.unpark_flushed();
        if self.busy.waiting.is_empty() {
            return self.running_if(|machine, key| machine.obstacle(key, Some(token)).is_none());
        }
        let mut left = self.busy.waiting.len();
        let mut running = std::mem::take(&mut self.busy.running);
        // Those that run may be polling for what a waiting one would write.
        if self.scheduler.is_starving()
            && self.scheduler.slices.is_multiple_of(ROTATION)
            && running.len() == RUNNING
        {
            self.busy.waiting.push_back(running.remove(0));
        }
        running.retain(|key| {
            let obstacle = self.obstacle(*key, Some(token));
            obstacle.map(|it| self.busy.set_aside(*key, it)).is_none()
        });
        let mut glances = 0;
        while (left > 0 && running.len() < RUNNING && (running.is_empty() || glances < GLANCES))
            && let Some(key) = self.busy.waiting.pop_front()
        {
            left -= 1;
            match self.obstacle(key, Some(token)) {
                None => running.push(key),
                Some(obstacle) => {
                    glances += usize::from(matches!(obstacle, Obstacle::Memory));
                    self.busy.set_aside(key, obstacle);
                }
            }
        }
        self.busy.running = running;
        Keys::from_slice(&self.busy.running)
    }

    /// The queues in the running whose first commands wait for nothing but memory.
    pub(super) fn released(&mut self, token: &mut MemoryToken) -> Keys {
        self.unpark_flushed();
        match self.busy.waiting.is_empty() {
            true => self.running_if(|machine, key| machine.obstacle(key, None).is_none()),
            false => self.ready(token),
        }
    }

    fn running_if(&mut self, mut holds: impl FnMut(&mut Self, u64) -> bool) -> Keys {
        let mut keys = Keys::from_slice(&self.busy.running);
        keys.retain(|key| holds(self, *key));
        keys
    }

    fn unpark_flushed(&mut self) {
        if let Some(observer) = &mut self.world.observer {
            observer.take_flushed(&mut |id| {
                if let Some(key) = self.busy.unflushed.remove(&id) {
                    self.busy.add(key);
                }
            });
        }
    }

    /// What holds up a busy queue. Memory is looked at only with a `token`.
    fn obstacle(&mut self, key: u64, token: Option<&mut MemoryToken>) -> Option<Obstacle> {
        let Some(queue) = self.queues.get_mut(&key) else {
            return Some(Obstacle::Memory);
        };
        let Some(command) = queue.commands.front_mut() else {
            return Some(Obstacle::Memory);
        };
        if let Some(observer) = &self.world.observer {
            let (queue, sequence) = (queue.id, command.sequence);
            if observer.is_unflushed(CommandId { queue, sequence }) {
                return Some(Obstacle::Flush(queue));
            }
        }
        if let Some(fence) = command.blocker() {
            return Some(Obstacle::Fence(address(fence)));
        }
        let fails = queue.failure.is_some() || command.inherited_error().is_some();
        (!fails && !command.work.is_ready(token?, &mut self.world)).then_some(Obstacle::Memory)
    }
}
