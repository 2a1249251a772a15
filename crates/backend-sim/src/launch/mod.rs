//! A running kernel: which of its work-groups are resident, and which of them runs next.
//!
//! Few groups are resident, so that their registers stay in the cache. More are let in, up to what
//! the real device holds, when those seem to wait for one that has not started. The bulk of a large
//! launch that waits for nothing runs in batches.

mod access;
mod adjacent;
mod batch;
mod direct;
mod dispatch;
mod group;
mod hostcall;
mod lenient;
mod lockstep;
mod nested;
mod observe;
mod packet;
mod report;
mod services;
mod spin;
mod zeros;

use std::collections::VecDeque;
use std::time::Duration;

use ironwave_core::{Error, Result};

use self::batch::Pace;
pub(crate) use self::batch::Workers;
use self::direct::Reach;
pub(crate) use self::dispatch::Dispatch;
pub(crate) use self::group::Pool;
use self::group::{Env, Group};
pub(crate) use self::nested::NestedLaunch;
use self::services::Services;
use self::spin::Watch;
pub(crate) use self::zeros::Written;
use crate::Config;
use crate::grid::Unstarted;
use crate::machine::World;
use ironwave_amdgpu_memory::{AddressSpace, MemoryToken};

/// The groups that are resident at once unless some seem to wait.
const FEW: usize = 3;
/// The steps in which no group ends before one more is let in, though none seems to wait.
const STARVATION: u64 = 32 << 20;
/// The parked groups whose memory is looked at before each slice.
const GLANCE: usize = 4;

pub(crate) struct Launch {
    dispatch: Box<Dispatch>,
    unstarted: Unstarted,
    /// Resident groups that can run, oldest first.
    awake: VecDeque<Box<Group>>,
    /// Resident groups that spin until the memory that they read changes.
    parked: VecDeque<(Box<Group>, Watch)>,
    /// Resident groups that stand at the grid barrier.
    arrived: VecDeque<Box<Group>>,
    /// Made before the first slice.
    services: Option<Services>,
    /// The most groups that the real device would hold.
    capacity: usize,
    /// How many more groups may start beyond [`FEW`]. Waiting earns this, until a group ends.
    credit: usize,
    /// The awake group that last had its turn.
    turn: usize,
    /// Counts the calls of [`Launch::is_ready`].
    glances: u8,
    /// The steps since a group last ended.
    starved: u64,
    /// The effort that has sufficed to prove one of its groups spinning, or 0.
    proven_effort: u64,
    pace: Pace,
}

impl Launch {
    #[inline(always)]
    pub fn new(dispatch: Box<Dispatch>) -> Self {
        Self {
            unstarted: Unstarted::new(&dispatch.grid),
            awake: VecDeque::new(),
            parked: VecDeque::new(),
            arrived: VecDeque::new(),
            services: None,
            capacity: dispatch.capacity(),
            credit: 0,
            turn: 0,
            glances: 0,
            starved: 0,
            proven_effort: 0,
            pace: Pace::new(&dispatch),
            dispatch,
        }
    }

    /// Whether [`Launch::advance`] has anything to run.
    ///
    /// This wakes one parked group at most, and seldom while enough are awake. Waking all at each
    /// change of a counter or a lock would take time quadratic in their number.
    pub fn is_ready(&mut self, token: &mut MemoryToken, space: &mut AddressSpace) -> bool {
        self.glances = self.glances.wrapping_add(1);
        if self.parked.is_empty() {
            return !self.awake.is_empty() || self.can_admit();
        }
        let looks = match self.awake.len() {
            0 if self.credit == 0 || !self.can_admit() => usize::MAX,
            awake if awake < FEW || self.glances.is_multiple_of(8) => GLANCE,
            _ => 0,
        };
        for _ in 0..looks.min(self.parked.len()) {
            match self.parked.pop_front() {
                Some((group, watch)) if watch.has_changed(token, space, &self.dispatch) => {
                    self.awake.push_back(group);
                    break;
                }
                unchanged => self.parked.extend(unchanged),
            }
        }
        !self.awake.is_empty() || self.can_admit()
    }

    pub fn watches_host(&self) -> bool {
        self.parked.iter().any(|(_, watch)| watch.reads_host())
    }

    /// Runs one slice of one work-group, and returns whether the kernel has ended.
    pub fn advance(
        &mut self,
        token: &mut MemoryToken,
        world: &mut World,
        config: &Config,
    ) -> Result<bool> {
        let mut result = self
            .start(token, world, config)
            .and_then(|()| self.run_slice(token, world, config));
        world.written.release_zeros(token);
        let ended = self.awake.is_empty() && self.parked.is_empty() && self.unstarted.is_empty();
        if ended && result.is_ok() && !self.arrived.is_empty() {
            result = Err(report::deserted(&self.dispatch, self.arrived.len()));
        }
        if ended || result.is_err() {
            self.end(token, world);
        }
        result.map(|()| ended)
    }

    /// The error of a kernel whose resident groups are all parked, with nobody to wake them: within
    /// the time limit `waited`, or else ever.
    pub fn spin_error(&self, space: &AddressSpace, waited: Option<Duration>) -> Error {
        let parked = self.parked.iter().min_by_key(|(group, _)| group.id);
        let capacity = (!self.unstarted.is_empty()).then_some(self.capacity);
        report::abandoned(&self.dispatch, space, parked, waited, capacity)
    }

    fn start(&mut self, token: &mut MemoryToken, world: &mut World, config: &Config) -> Result<()> {
        if self.services.is_some() {
            return Ok(());
        }
        std::mem::swap(&mut self.awake, &mut world.pool.queue);
        self.dispatch.read_packet(token, &world.space)?;
        self.dispatch.printf = dispatch::printf_buffer(&self.dispatch.entry)?;
        observe::begin(&mut self.dispatch, world);
        let services = self.services.insert(Services::default());
        if !self.dispatch.entry.hidden.need_services {
            return Ok(());
        }
        let waves = self.capacity.min(self.dispatch.groups()) * self.dispatch.waves();
        services.start(&mut self.dispatch, waves, (token, world), config)
    }

    /// Tidies up after it has ended or failed.
    pub fn end(&mut self, token: &mut MemoryToken, world: &mut World) {
        if self.awake.is_empty() {
            std::mem::swap(&mut self.awake, &mut world.pool.queue);
        }
        observe::end(&mut self.dispatch, token, world);
        self.dispatch.print(token, &mut world.output);
        if let Some(services) = &mut self.services {
            services.end(&self.dispatch, world);
        }
    }

    /// Takes an awake group to the grid barrier, and opens that if it was the last to be missing.
    fn arrive(&mut self, index: usize, others: u32, world: &mut World) {
        self.arrived.extend(self.awake.remove(index));
        if self.arrived.len() > others as usize {
            observe::grid_meeting(&self.dispatch, world);
            self.awake.append(&mut self.arrived);
        }
    }

    fn is_batched(&self) -> bool {
        self.pace.is_steady() && !self.dispatch.cooperative
    }

    fn can_admit(&self) -> bool {
        !self.unstarted.is_empty() && self.awake.len() + self.parked.len() < self.capacity
    }

    /// The position in `awake` of the group to run, which may be a new one.
    fn choose(&mut self, world: &mut World, config: &Config) -> usize {
        let awake = self.awake.len();
        let is_overdue = || (self.awake.front()).is_some_and(|it| self.pace.is_overdue(it));
        let has_room = awake + self.parked.len() < FEW && (!self.is_batched() || is_overdue());
        if self.can_admit()
            && (awake == 0 || has_room || self.credit > 0)
            && (awake == 0 || world.choices.below(2) == 0)
            && let Some(id) = self.unstarted.take(&mut world.choices)
        {
            self.credit = self.credit.saturating_sub(1);
            self.awake.push_back(world.pool.start(&self.dispatch, id));
            return awake;
        }
        // The oldest gets most slices. So groups end one after another, and an endless one reaches
        // the step limit in a time that does not grow with the grid. One that may be waiting for
        // the others leaves them half, until it has gone on suspiciously long.
        let oldest = &self.awake[0];
        let may_wait = oldest.polls && oldest.steps < config.step_limit / 8;
        let odds = if may_wait { 2 } else { 8 };
        if awake == 1 || world.choices.below(odds) != 0 {
            return 0;
        }
        self.turn = self.turn % (awake - 1) + 1;
        self.turn
    }

    fn run_slice(
        &mut self,
        token: &mut MemoryToken,
        world: &mut World,
        config: &Config,
    ) -> Result<()> {
        let is_vacant = self.awake.is_empty() && self.parked.is_empty();
        let index = if is_vacant && self.is_batched() {
            self.run_batch(token, world, config)?;
            if self.awake.is_empty() {
                return Ok(());
            }
            0
        } else {
            self.choose(world, config)
        };
        let group = &mut self.awake[index];
        let dispatch = &self.dispatch;
        let mut env = Env {
            token,
            world,
            dispatch,
            hostcall: self
                .services
                .as_mut()
                .and_then(|s| s.hostcall.as_deref_mut()),
            reach: &mut Reach::default(),
        };
        let (budget, before) = (env.world.choices.slice(128, 32 << 10), group.steps);
        group.run(&mut env, budget)?;
        self.starved += group.steps - before;
        self.pace.waits |= group.waits;

        let mut watch = None;
        if let Some(effort) = group.probe_due(self.proven_effort) {
            watch = spin::prove(group, &mut env, effort)?;
            if group.open_signalled(&mut env) {
                watch = None;
            } else if watch.is_some() {
                (self.credit, self.proven_effort) = (self.credit + 1, effort);
                self.pace.waits = true;
            } else if (group.polls && !self.pace.is_steady()) || self.starved > STARVATION {
                self.pace.waits |= self.starved > STARVATION;
                (self.credit, self.starved) = (self.credit + 1, 0);
            }
        }
        let is_overdue = group.steps > config.step_limit;
        if is_overdue && config.is_driver {
            let why = || report::long_run(dispatch, group);
            world.output.warn_of_waiting(why);
        }
        match watch {
            Some(watch) if watch.is_empty() => return Err(report::closed_loop(dispatch, group)),
            Some(watch) => self
                .parked
                .extend(self.awake.remove(index).zip(Some(watch))),
            None if group.has_ended() => {
                (self.credit, self.starved) = (0, 0);
                self.pace.note_ends(1, group.steps);
                world.pool.recycle(self.awake.remove(index));
            }
            None if is_overdue && !config.is_driver => {
                world.observer.iter_mut().for_each(|it| it.on_step_limit());
                return Err(report::over_limit(dispatch, group, config.step_limit));
            }
            None if let Some(others) = group.awaited.take() => self.arrive(index, others, world),
            None => {}
        }
        Ok(())
    }
}
