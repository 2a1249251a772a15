//! One resident work-group: its waves, its local memory and its barrier.

use std::collections::VecDeque;

use ironwave_amdgpu_isa::{Budget, FloatMode, Run, Stop, Turn, Wave};
use ironwave_core::Result;

use super::access::{Mishaps, View};
use super::direct::Reach;
use super::hostcall::{DOORBELL_EVENT, Hostcall};
use super::lockstep::Lockstep;
use super::observe;
use super::spin::Watch;
use super::{Dispatch, report};
use crate::choices::Choices;
use crate::grid::Points;
use crate::machine::World;
use ironwave_amdgpu_memory::{GARBAGE, MemoryToken};
use ironwave_observe::GroupState;
use ironwave_observe::WaveId;

/// The finished groups that are kept for their memory.
const POOLED: usize = 8;
/// The steps before a group is first checked for spinning: one that polls, and any other.
const FIRST_PROBE: [u64; 2] = [2 << 10, 256 << 10];
const POLLING_SLICE: u64 = 2 << 10;
const DEBUG_TRAP: u8 = 3;
const INTERRUPT: u16 = 1;

/// What a work-group runs in.
pub(super) struct Env<'a> {
    pub token: &'a mut MemoryToken,
    pub world: &'a mut World,
    pub dispatch: &'a Dispatch,
    pub hostcall: Option<&'a mut Hostcall>,
    pub reach: &'a mut Reach,
}

/// A wave with its private memory.
#[derive(Clone, PartialEq)]
pub(super) struct Slot {
    pub wave: Wave,
    /// It grows as it is touched, so a deep stack costs only the kernels that use it.
    pub scratch: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Group {
    pub id: [usize; 3],
    /// At least one for each wave.
    pub slots: Vec<Slot>,
    pub local: Vec<u8>,
    state: GroupState,
    /// The waves that can run, and those at the barrier, as bits. The others have ended.
    pub ready: u32,
    pub waiting: u32,
    /// Orders the waves in place of the seed.
    lockstep: Option<Lockstep>,
    /// Those that have signalled a split barrier which is not open, and those whose barrier has
    /// opened before they came to wait for it.
    signalled: u32,
    released: u32,
    /// While it stands at the grid barrier: how many other groups it waits for.
    pub awaited: Option<u32>,
    pub steps: u64,
    clock_reads: u64,
    /// Whether its last slice looked like waiting: it slept, or read memory past the cache.
    pub polls: bool,
    /// Whether it has ever slept, or looked at what others write meanwhile.
    pub waits: bool,
    /// `steps` when it last woke, and when it was last checked for spinning.
    pub woke_at: u64,
    pub probed_at: u64,
}

impl Group {
    pub fn has_ended(&self) -> bool {
        self.ready | self.waiting == 0
    }

    /// Runs waves for about `budget` steps, or fewer if they seem to wait.
    pub fn run(&mut self, env: &mut Env<'_>, budget: u64) -> Result<()> {
        let (start, mut end) = (self.steps, self.steps + budget);
        self.polls = false;
        while self.steps < end && self.ready != 0 && self.awaited.is_none() {
            let (index, budget) = match self.choose_wave(&mut env.world.choices, false) {
                (index, Budget::AtMost(most)) => {
                    (index, Budget::AtMost(most.min(end - self.steps)))
                }
                whole => whole,
            };
            self.run_wave(env, index, budget, None)?;
            self.open_barrier();
            if self.polls {
                end = end.min(start + POLLING_SLICE);
            }
        }
        Ok(())
    }

    /// One of the waves that can run, and how many instructions it gets.
    #[inline(always)]
    pub fn choose_wave(&self, choices: &mut Choices, is_batched: bool) -> (usize, Budget) {
        if let Some(lockstep) = &self.lockstep {
            return lockstep.next(self.ready);
        }
        let skipped = choices.below(self.ready.count_ones() as usize);
        let rest = (0..skipped).fold(self.ready, |ready, _| ready & (ready - 1));
        let budget = match choices.slice(32, 2 << 10) {
            most if !is_batched => Budget::AtMost(most),
            // A short turn is interpreted, so the bulk of a launch has few.
            most @ ..=32 if choices.below(16) == 0 => Budget::AtMost(most),
            about => Budget::About(about),
        };
        (rest.trailing_zeros() as usize, budget)
    }

    /// The first of `waves` to be stepped.
    pub fn first_of(&self, waves: u32) -> usize {
        let lowest = waves.trailing_zeros() as usize;
        (self.lockstep.as_ref()).map_or(lowest, |it| it.next(waves).0)
    }

    #[inline]
    pub fn begin_turn(&self, turn: &mut Turn) {
        turn.begin(self.lockstep.is_some() && !self.ready.is_power_of_two());
    }

    /// Counts a turn, and gives why it ended. One that ended early has merely spent its budget.
    #[inline(always)]
    pub fn end_turn<'a>(&mut self, index: usize, turn: &Turn, run: &'a Run) -> &'a Stop {
        if let Some(lockstep) = &mut self.lockstep {
            lockstep.count(index, run.executed);
        }
        if turn.is_over() {
            &Stop::Budget
        } else {
            &run.stop
        }
    }

    pub fn end_wave(&mut self, index: usize) {
        self.ready &= !(1 << index);
    }

    /// Makes a wave stand at the barrier.
    pub fn hold_wave(&mut self, index: usize) {
        if self.released >> index & 1 == 1 {
            self.released &= !(1 << index);
            return;
        }
        self.end_wave(index);
        self.waiting |= 1 << index;
    }

    /// Releases the waves at the barrier if no other is left to arrive.
    pub fn open_barrier(&mut self) {
        if self.ready == 0 {
            if let Some(lockstep) = &mut self.lockstep {
                *lockstep = Lockstep::default();
            }
            (self.ready, self.signalled) = (std::mem::take(&mut self.waiting), 0);
        }
    }

    /// Notes that a wave has arrived at a split barrier, and goes on.
    pub fn signal(&mut self, index: usize) {
        self.signalled |= 1 << index;
    }

    /// Opens a split barrier that all have signalled, though some do not wait yet. Returns whether
    /// there was one.
    ///
    /// A barrier usually opens once all wait, so that an observer sees them meet. This is for those
    /// that take long to, as they may be waiting for the others to go on.
    pub fn open_signalled(&mut self, env: &mut Env<'_>) -> bool {
        if self.waiting == 0 || self.ready == 0 || self.ready & !self.signalled != 0 {
            return false;
        }
        observe::meeting(env, self);
        (self.released, self.signalled) = (self.released | self.ready, 0);
        self.ready |= std::mem::take(&mut self.waiting);
        true
    }

    /// Runs one wave for one turn. `watch` is told what it does to memory.
    #[inline(always)]
    pub fn run_wave(
        &mut self,
        env: &mut Env<'_>,
        index: usize,
        budget: Budget,
        mut watch: Option<&mut Watch>,
    ) -> Result<()> {
        self.begin_turn(&mut env.reach.turn);
        let Slot { wave, scratch } = &mut self.slots[index];
        let (dispatch, start) = (env.dispatch, wave.pc());
        let mut view = View {
            token: env.token,
            space: &mut env.world.space,
            now: &mut env.world.now,
            clock_reads: &mut self.clock_reads,
            dispatch,
            observer: env.world.observer.as_deref_mut(),
            wave: WaveId {
                group: self.id,
                index,
            },
            local: &mut self.local,
            scratch,
            group_state: &mut self.state,
            watch: watch.as_deref_mut(),
            turn: &mut env.reach.turn,
            windows: &mut env.reach.windows,
            written: &mut env.world.written,
            waits: false,
            mishaps: None,
            resolved: None,
            has_passed: false,
        };
        let run = dispatch.entry.run(wave, &mut view, budget);
        let steps = run.executed.max(1) + view.turn.steps;
        self.polls |= view.turn.polls;
        self.waits |= view.waits;
        let mishaps = view.mishaps;
        let stop = self.end_turn(index, &env.reach.turn, &run);
        self.steps += steps;
        env.world.now += steps;
        match stop {
            _ if mishaps.is_some() => self.handle(env, index, (start, stop, mishaps), watch)?,
            Stop::Budget => {}
            Stop::End => self.end_wave(index),
            Stop::Barrier { .. } => self.hold_wave(index),
            _ => self.handle(env, index, (start, stop, None), watch)?,
        }
        if self.ready == 0 {
            observe::meeting(env, self);
        }
        Ok(())
    }

    /// Deals with any end of a turn that began at `start`.
    #[inline(never)]
    fn handle(
        &mut self,
        env: &mut Env<'_>,
        index: usize,
        (start, stop, mishaps): (u64, &Stop, Option<Box<Mishaps>>),
        watch: Option<&mut Watch>,
    ) -> Result<()> {
        let (dispatch, mishaps) = (env.dispatch, mishaps.map(|it| *it).unwrap_or_default());
        let refusal = mishaps.refusal;
        if mishaps.dropped_atomic {
            env.world.output.warn_once(report::dropped_atomic(dispatch));
        }
        // An observer has been shown it.
        if let Some(overrun) = mishaps.overrun.filter(|_| env.world.observer.is_none()) {
            let (space, group) = (&env.world.space, self.id);
            let warning = || report::overrun(dispatch, space, WaveId { group, index }, overrun);
            (env.world.output).warn_once_about(&dispatch.entry.name, warning);
        }
        match *stop {
            Stop::Budget | Stop::Trap { id: DEBUG_TRAP, .. } => {}
            Stop::End => self.end_wave(index),
            Stop::Barrier { .. } => self.hold_wave(index),
            Stop::Signal { .. } => {
                self.signal(index);
                observe::signal(env, self, index);
            }
            Stop::GridBarrier { others, .. } if dispatch.cooperative => {
                watch.into_iter().for_each(Watch::spoil);
                (self.awaited, self.waits) = (Some(others), true);
            }
            Stop::GridBarrier { pc, .. } => {
                return Err(report::not_cooperative(dispatch, self, index, pc));
            }
            Stop::Message {
                message: INTERRUPT,
                payload: DOORBELL_EVENT,
                halt: false,
                ..
            } if let Some(hostcall) = &mut env.hostcall => {
                watch.into_iter().for_each(Watch::spoil);
                env.reach.windows.clear();
                let served = hostcall.serve(env.token, env.world, dispatch.entry.context);
                if let Err(denial) = served {
                    let error = report::denied(dispatch, self, index, denial);
                    let (wave, pc) = ((&*self, index), self.slots[index].wave.pc());
                    return Err(observe::failure(env, wave, pc, error));
                }
            }
            Stop::Trap { id, .. } if id == ironwave_amdgpu::enqueue::TRAP => {
                watch.into_iter().for_each(Watch::spoil);
                // Its child must get turns beside it.
                self.waits = true;
                let (group, wave) = (self.id, &mut self.slots[index].wave);
                super::nested::serve(dispatch, WaveId { group, index }, wave);
            }
            Stop::Sleep { cycles } => {
                (self.polls, self.waits) = (true, true);
                env.world.now += u64::from(cycles);
            }
            // A trap without a handler interrupts the host and halts. Other messages are hints.
            Stop::Message { message, halt, .. } if !halt && message & 0xf != INTERRUPT => {}
            Stop::Message { pc, .. } | Stop::Trap { pc, .. } => {
                let complaint = env.hostcall.as_mut().and_then(|h| h.complaint.take());
                let error = report::trap(dispatch, self, index, pc, complaint);
                return Err(observe::failure(env, (self, index), pc, error));
            }
            Stop::Fault { pc } => {
                let error = report::fault(dispatch, &env.world.space, self, index, pc, refusal);
                let Some(refusal) = refusal else {
                    return Err(observe::failure(env, (self, index), pc, error));
                };
                observe::fault(env, self, index, pc, refusal);
                return Err(error);
            }
            Stop::Error(ref error) if dispatch.entry.has_jumped(start, error) => {}
            Stop::Error(ref error) => {
                return Err(report::instruction(dispatch, self, index, error));
            }
        }
        Ok(())
    }

    /// If it is time to check for spinning, how many instructions of a wave that may take.
    ///
    /// The checks thin out as the group goes on, so they are a small share of its work.
    pub fn probe_due(&self, proven_effort: u64) -> Option<u64> {
        let suspect = self.polls || proven_effort != 0;
        let interval = self.steps - self.probed_at;
        let due = FIRST_PROBE[usize::from(!suspect)].max((self.probed_at - self.woke_at) / 2);
        let effort = interval / if suspect { 8 } else { 128 };
        (interval >= due && !self.has_ended() && self.awaited.is_none())
            .then(|| effort.min(1 << 16).max(proven_effort))
    }
}

/// Work-groups to reuse, so that starting one allocates nothing.
#[derive(Default)]
pub(crate) struct Pool {
    #[expect(clippy::vec_box, reason = "groups move in and out as boxes")]
    groups: Vec<Box<Group>>,
    /// An empty one, which a running launch borrows.
    pub(super) queue: VecDeque<Box<Group>>,
    /// The packed work-item ids of each wave of a group of `shape`, in waves of `lanes`.
    ids: Vec<[u32; 64]>,
    shape: [usize; 3],
    lanes: usize,
}

impl Pool {
    pub(super) fn start(&mut self, dispatch: &Dispatch, id: [usize; 3]) -> Box<Group> {
        let shape = dispatch.grid.shape(id);
        let (items, lanes) = (
            shape.iter().product::<usize>(),
            dispatch.entry.wave_size.lanes() as usize,
        );
        let waves = items.div_ceil(lanes);
        if (shape, lanes) != (self.shape, self.lanes) {
            (self.shape, self.lanes) = (shape, lanes);
            self.ids.clear();
            self.ids.resize(waves, [0; 64]);
            for (item, [x, y, z]) in Points::new(shape).enumerate() {
                self.ids[item / lanes][item % lanes] = (x | y << 10 | z << 20) as u32;
            }
        }

        let mut group = self.groups.pop().unwrap_or_default();
        (group.id, group.polls, group.waits) = (id, false, false);
        (group.ready, group.waiting) = (u32::MAX >> (32 - waves), 0);
        (group.steps, group.woke_at, group.probed_at) = (0, 0, 0);
        group.lockstep = dispatch.is_lockstep.then(Lockstep::default);
        (group.clock_reads, group.signalled, group.released) = (0, 0, 0);
        group.local.clear();
        group.state = None;
        group.local.resize(dispatch.local_size, GARBAGE);
        while group.slots.len() < waves {
            let (wave, scratch) = (Wave::new(dispatch.entry.wave_size), Vec::new());
            group.slots.push(Slot { wave, scratch });
        }

        let descriptor = &dispatch.entry.kernel().descriptor;
        let (pc, mode) = (
            dispatch.entry.first_pc(),
            FloatMode::from_rsrc1(descriptor.compute_pgm_rsrc1),
        );
        // The hardware sets only the ids that the kernel asks for.
        let id_mask = (1 << (10 * (descriptor.enable_vgpr_workitem_id + 1))) - 1;
        let needs_mask = shape[descriptor.enable_vgpr_workitem_id as usize + 1..]
            .iter()
            .any(|n| *n > 1);
        let generation = dispatch.entry.target.generation();
        let mut sgprs = dispatch.sgprs(id, waves);
        for (index, Slot { wave, scratch }) in group.slots[..waves].iter_mut().enumerate() {
            scratch.clear();
            wave.reset(pc, dispatch.entry.wave_size, mode);
            if index == 1 {
                dispatch.clear_first_wave(&mut sgprs);
            }
            wave.set_sgprs(0, &sgprs);
            if generation >= 12 {
                let [x, y, z] = id.map(|it| it as u32);
                wave.set_trap_temporary(9, x);
                wave.set_trap_temporary(7, y | z << 16);
                wave.set_trap_temporary(8, (index as u32) << 25);
            }
            match needs_mask {
                // Only gfx10 has a register for each dimension.
                _ if generation == 10 => (0..=descriptor.enable_vgpr_workitem_id).for_each(|d| {
                    wave.set_vgpr(d as u8, &self.ids[index].map(|ids| ids >> (10 * d) & 0x3ff));
                }),
                true => wave.set_vgpr(0, &self.ids[index].map(|ids| ids & id_mask)),
                false => wave.set_vgpr(0, &self.ids[index]),
            }
            wave.set_exec(u64::MAX >> (64 - lanes.min(items - index * lanes)));
        }
        group
    }

    pub(super) fn recycle(&mut self, group: Option<Box<Group>>) {
        if let Some(group) = group.filter(|_| self.groups.len() < POOLED) {
            self.groups.push(group);
        }
    }
}

/// The set bits of a mask of waves, lowest first.
#[inline]
pub(super) fn waves(mask: u32) -> impl Iterator<Item = usize> {
    ironwave_observe::mask::bits(mask.into()).map(|index| index as usize)
}
