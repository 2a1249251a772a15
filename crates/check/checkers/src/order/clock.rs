//! Vector clocks.
//!
//! A clock's components are strands, not queues: a strand is any chain of commands in which each
//! follows the one before. So an out-of-order queue has several, and a finished stream's strand
//! serves the next stream. What the host knows is one number in a clock, the host's tick, so a clock
//! lists only the strands that are ahead of the host.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::times::Times;

/// A clock lists this many strands at most. Then they move to its tree.
const MAX_LISTED: usize = 16;

/// A command, or a kernel's part between two hand-offs. The default precedes everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch {
    strand: u32,
    time: u64,
}

impl Epoch {
    /// The one that comes `steps` after it on its strand.
    pub fn later(self, steps: u64) -> Self {
        let time = self.time + steps;
        Self { time, ..self }
    }
}

/// All that something is promised to follow. Clocks that say the same need not be equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Clock {
    /// It follows all that the host knew to be finished at this tick.
    pub host: u64,
    /// By strand, ascending.
    epochs: SmallVec<[Epoch; 3]>,
    /// More of them.
    tree: Option<Times>,
    /// The last tree that was joined to it. Many clocks in a row bring the same.
    joined: Option<Times>,
}

impl Clock {
    pub fn of_host(host: u64) -> Self {
        Self {
            host,
            ..Self::default()
        }
    }

    pub fn join(&mut self, other: &Self) {
        self.host = self.host.max(other.host);
        if let Some(theirs) = other.tree.as_ref().filter(|_| other.tree != self.joined) {
            let ours = self.tree.as_ref().unwrap_or(theirs);
            (self.tree, self.joined) = (Some(ours.union(theirs)), Some(theirs.clone()));
        }
        other.epochs.iter().for_each(|epoch| self.add(*epoch));
    }

    pub fn add(&mut self, epoch: Epoch) {
        match self.position(epoch.strand) {
            Ok(at) => self.epochs[at].time = self.epochs[at].time.max(epoch.time),
            Err(at) if self.epochs.len() < MAX_LISTED => self.epochs.insert(at, epoch),
            Err(_) => {
                self.move_to_tree();
                self.epochs.push(epoch);
            }
        }
    }

    fn move_to_tree(&mut self) {
        let tree = self.tree.get_or_insert_default();
        for Epoch { strand, time } in std::mem::take(&mut self.epochs) {
            tree.raise(strand, time);
        }
    }

    fn position(&self, strand: u32) -> Result<usize, usize> {
        self.epochs.binary_search_by_key(&strand, |it| it.strand)
    }
}

#[derive(Default)]
struct Strand {
    time: u64,
    is_running: bool,
    /// Whether it is in [`Strands::idle`].
    is_listed: bool,
    /// From which of the host's ticks on it knew of which time, ascending.
    known: VecDeque<(u64, u64)>,
}

impl Strand {
    fn known_at(&self, tick: u64) -> u64 {
        let steps = self.known.partition_point(|(from, _)| *from <= tick);
        steps.checked_sub(1).map_or(0, |last| self.known[last].1)
    }
}

/// Every strand, and the host's clock.
#[derive(Default)]
pub(crate) struct Strands {
    strands: Vec<Strand>,
    /// Strands that the host has seen the end of, in that order.
    idle: VecDeque<u32>,
    /// The strand that was last tried for a command whose clock has a tree.
    cursor: u32,
    tick: u64,
}

impl Strands {
    /// The host's clock is `Clock::of_host` of this.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Whether `epoch` happens before whatever has `clock`.
    pub fn precedes(&self, epoch: Epoch, clock: &Clock) -> bool {
        let listed = clock.position(epoch.strand);
        listed.is_ok_and(|at| clock.epochs[at].time >= epoch.time)
            || self.is_known_at(epoch, clock.host)
            || (clock.tree.as_ref()).is_some_and(|tree| tree.get(epoch.strand) >= epoch.time)
    }

    pub fn is_known_at(&self, epoch: Epoch, tick: u64) -> bool {
        epoch.time == 0 || self.strands[epoch.strand as usize].known_at(tick) >= epoch.time
    }

    /// Begins an epoch after `clock`, on the strand of `hint` if it can, and adds it to the clock.
    pub fn begin(&mut self, clock: &mut Clock, hint: Epoch) -> Epoch {
        self.trim(clock, clock.host);
        let in_tree = clock.tree.is_some().then(|| {
            self.cursor = (self.cursor + 1) % self.strands.len() as u32;
            self.cursor
        });
        let is_free = |strand: &u32| {
            self.strands.get(*strand as usize).is_some_and(|it| {
                let (strand, time) = (*strand, it.time);
                !it.is_running && self.precedes(Epoch { strand, time }, clock)
            })
        };
        let followed = clock.epochs.iter().map(|epoch| epoch.strand);
        let free = (std::iter::once(hint.strand).chain(followed).chain(in_tree)).find(is_free);
        let strand = free.or_else(|| self.take_idle(clock.host));
        let strand = strand.unwrap_or_else(|| {
            self.strands.push(Strand::default());
            self.strands.len() as u32 - 1
        });
        self.strands[strand as usize].is_running = true;
        // Those that follow it can then share its tree, and have room for their own.
        if clock.epochs.len() > MAX_LISTED / 2 {
            clock.move_to_tree();
        }
        self.advance(clock, Epoch { strand, time: 0 })
    }

    /// Begins the next epoch of a command that is running.
    pub fn advance(&mut self, clock: &mut Clock, Epoch { strand, .. }: Epoch) -> Epoch {
        let time = &mut self.strands[strand as usize].time;
        *time += 1;
        let time = *time;
        clock.add(Epoch { strand, time });
        Epoch { strand, time }
    }

    pub fn end(&mut self, epoch: Epoch) {
        self.strands[epoch.strand as usize].is_running = false;
    }

    fn take_idle(&mut self, tick: u64) -> Option<u32> {
        while let Some(&index) = self.idle.front() {
            let strand = &mut self.strands[index as usize];
            let is_idle = !strand.is_running && strand.known_at(u64::MAX) == strand.time;
            if is_idle && strand.known_at(tick) < strand.time {
                break;
            }
            strand.is_listed = false;
            self.idle.pop_front();
            if is_idle {
                return Some(index);
            }
        }
        None
    }

    /// Leaves out of `clock` what the host knew at `tick`.
    pub fn trim(&self, clock: &mut Clock, tick: u64) {
        clock.epochs.retain(|it| !self.is_known_at(*it, tick));
        let is_known = &mut |strand, time| self.is_known_at(Epoch { strand, time }, tick);
        clock.tree.take_if(|tree| tree.is_known_at(tick, is_known));
        clock.joined = None;
    }

    /// Adds `clock` to the host's. No tick before `floor` will be asked about again.
    pub fn learn(&mut self, clock: &Clock, floor: u64) {
        let tick = self.tick + 1;
        for epoch in &clock.epochs {
            self.learn_epoch(*epoch, tick, floor);
        }
        if let Some(tree) = &clock.tree {
            tree.is_known_at(tick, &mut |strand, time| {
                self.learn_epoch(Epoch { strand, time }, tick, floor);
                true
            });
        }
    }

    fn learn_epoch(&mut self, epoch: Epoch, tick: u64, floor: u64) {
        let strand = &mut self.strands[epoch.strand as usize];
        if strand.known_at(u64::MAX) >= epoch.time {
            return;
        }
        self.tick = tick;
        strand.known.push_back((tick, epoch.time));
        while strand.known.get(1).is_some_and(|(from, _)| *from <= floor) {
            strand.known.pop_front();
        }
        if epoch.time == strand.time && !std::mem::replace(&mut strand.is_listed, true) {
            self.idle.push_back(epoch.strand);
        }
    }
}
