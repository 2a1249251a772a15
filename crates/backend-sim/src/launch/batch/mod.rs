//! Runs the bulk of a large launch: many work-groups in one slice, each from its start to its end.
//!
//! A launch is batched once its first groups have ended with no sign of waiting for anybody. A
//! batch is a list of chunks, each of some groups and a stream of choices of its own. Its meaning
//! is that they run in order, on one thread. `workers` gets the same bits from several threads or
//! gives up, so the number of threads changes nothing but the time.

mod ledger;
mod marks;
mod speculation;
#[cfg(test)]
mod tests;
mod workers;

use ironwave_amdgpu_isa::Budget;
use ironwave_core::Result;

use self::ledger::Mixed;
pub(crate) use self::workers::Workers;
use super::direct::Reach;
use super::group::{Env, Group, Pool};
use super::{Dispatch, Launch};
use crate::Config;
use crate::choices::Choices;
use crate::machine::World;
use ironwave_amdgpu_memory::MemoryToken;
use ironwave_observe::Detail;

/// The steps that a launch's ended groups must have taken before it is batched, under a seed.
const WARM_UP: u64 = 32 << 10;
/// The steps that a batch aims for. The host waits for the end of a slice, so it is short.
const STEPS: u64 = 2 << 20;
const MAX_GROUPS: u64 = 16 << 10;
/// To have enough groups for several threads, it may take up to this many.
const MAX_STEPS: u64 = 8 << 20;
const ENOUGH_GROUPS: u64 = 16;
/// Groups that take more steps are not batched.
const HEAVIEST: u64 = MAX_STEPS / 4;
const CHUNKS: usize = 128;
/// A chunk may take this many times its expected steps, and [`WARM_UP`] more.
const LEEWAY: u64 = 4;
/// Fewer steps take less time than starting threads saves, so they get none unasked.
const WORTH_THREADS: u64 = 128 << 10;
/// How often threads may get nothing done for a launch before it stays on one.
const MAX_FAILURES: u8 = 3;

/// What the groups of a launch have shown so far.
#[derive(Default)]
pub(super) struct Pace {
    /// One of them has waited, so they must stay interleaved.
    pub waits: bool,
    /// The steps of all that have ended.
    total: u64,
    /// Nobody looks for races, so one group's end is enough.
    is_eager: bool,
    /// The number and the steps of those since the last batch began.
    groups: u64,
    steps: u64,
    failures: u8,
    mixed: Mixed,
}

impl Pace {
    pub fn new(dispatch: &Dispatch) -> Self {
        let is_eager = dispatch.is_lockstep;
        Self {
            is_eager,
            ..Self::default()
        }
    }

    pub fn note_ends(&mut self, groups: u64, steps: u64) {
        self.groups += groups;
        self.steps += steps;
        self.total += steps;
    }

    /// Whether the groups that have not started are left to batches.
    pub fn is_steady(&self) -> bool {
        let warm_up = if self.is_eager { 1 } else { WARM_UP };
        self.total >= warm_up && !self.waits && self.each() <= HEAVIEST
    }

    /// Whether a group has gone on so long that it may be waiting for one that has not started.
    pub fn is_overdue(&self, group: &Group) -> bool {
        group.steps > LEEWAY * self.each() + WARM_UP
    }

    /// The steps to expect of a group.
    fn each(&self) -> u64 {
        (self.steps / self.groups.max(1)).max(1)
    }
}

/// Some work-groups that run one after another.
struct Chunk<'a> {
    ids: &'a [[usize; 3]],
    seed: u64,
    /// The steps that it may take in all, and that one group may.
    allowance: u64,
    limit: u64,
}

/// How far a chunk got.
struct Progress {
    /// The groups that have ended, and their steps.
    ended: usize,
    steps: u64,
    /// The next one, if it seemed to wait or went past the allowance.
    straggler: Option<Box<Group>>,
}

impl Chunk<'_> {
    /// `run_wave` takes a group, one of its waves and a budget.
    fn run<E>(
        &self,
        pool: &mut Pool,
        dispatch: &Dispatch,
        mut run_wave: impl FnMut(&mut Group, usize, Budget) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let mut choices = Choices::new(self.seed);
        let (mut ended, mut steps, mut straggler) = (0, 0, None);
        for id in self.ids {
            let mut group = pool.start(dispatch, *id);
            let allowance = self.allowance.saturating_sub(steps).min(self.limit);
            while !group.has_ended() && !group.waits && group.steps <= allowance {
                let (index, budget) = group.choose_wave(&mut choices, true);
                run_wave(&mut group, index, budget)?;
                group.open_barrier();
            }
            if group.waits || group.steps > allowance {
                straggler = Some(group);
                break;
            }
            (ended, steps) = (ended + 1, steps + group.steps);
            pool.recycle(Some(group));
        }
        Ok(Progress {
            ended,
            steps,
            straggler,
        })
    }
}

impl Launch {
    /// Runs one batch. A straggler ends it, and is left awake.
    pub(super) fn run_batch(
        &mut self,
        token: &mut MemoryToken,
        world: &mut World,
        config: &Config,
    ) -> Result<()> {
        let pace = &mut self.pace;
        let each = pace.each();
        let least = ENOUGH_GROUPS.min(MAX_STEPS / each);
        let count =
            (pace.total.max(WARM_UP).saturating_mul(64).min(STEPS) / each).clamp(least, MAX_GROUPS);
        (pace.groups, pace.steps) = (1, each);

        let ids = self.unstarted.take_many(count as usize, &mut world.choices);
        let (size, seed) = (ids.len().div_ceil(CHUNKS), world.choices.seed());
        let chunk = |(index, ids)| Chunk {
            ids,
            seed: seed.wrapping_add(index),
            allowance: LEEWAY * each * size as u64 + WARM_UP,
            limit: config.step_limit,
        };
        let chunks: Vec<Chunk<'_>> = (0..).zip(ids.chunks(size)).map(chunk).collect();

        let (mut next, mut reach) = (0, Reach::default());
        while let Some(chunk) = chunks.get(next) {
            let rest = &chunks[next..];
            let least = if config.threads == 0 {
                WORTH_THREADS
            } else {
                WARM_UP
            };
            let is_long = rest.len() > 1 && (rest.len() * size) as u64 * each >= least;
            if is_long
                && self.pace.failures < MAX_FAILURES
                && self.dispatch.subscription.detail == Detail::Outcome
            {
                let shared = self.share(rest, token, world, config);
                next += shared;
                if shared > 0 {
                    continue;
                }
                self.pace.failures += 1;
            }
            let progress = self.run_alone(chunk, &mut reach, token, world)?;
            self.pace.note_ends(progress.ended as u64, progress.steps);
            if let Some(group) = progress.straggler {
                self.unstarted
                    .give_back(&ids[next * size + progress.ended + 1..]);
                self.awake.push_back(group);
                break;
            }
            next += 1;
        }
        Ok(())
    }

    /// Runs the first of `chunks` on several threads, and returns how many.
    fn share(
        &mut self,
        chunks: &[Chunk<'_>],
        token: &mut MemoryToken,
        world: &mut World,
        config: &Config,
    ) -> usize {
        let (memory, mixed) = ((token, &world.space), &mut self.pace.mixed);
        let done = (world.workers).run(chunks, &self.dispatch, memory, mixed, config);
        for (chunk, steps) in chunks.iter().zip(&done) {
            self.pace.note_ends(chunk.ids.len() as u64, *steps);
            world.now += steps;
        }
        if done.len() > 1 {
            self.pace.failures = 0;
        }
        done.len()
    }

    fn run_alone(
        &mut self,
        chunk: &Chunk<'_>,
        reach: &mut Reach,
        token: &mut MemoryToken,
        world: &mut World,
    ) -> Result<Progress> {
        let (mut pool, dispatch) = (std::mem::take(&mut world.pool), &self.dispatch);
        let mut env = Env {
            token,
            world,
            dispatch,
            hostcall: (self.services.as_mut()).and_then(|it| it.hostcall.as_deref_mut()),
            reach,
        };
        let progress = chunk.run(&mut pool, dispatch, |group, index, budget| {
            group.run_wave(&mut env, index, budget, None)
        });
        world.pool = pool;
        progress
    }
}
