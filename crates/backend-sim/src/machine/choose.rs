//! The choice of what runs next: one queue or another, the devices or the host.

use ironwave_report::journal::Decision;

use super::busy::Keys;
use super::{Command, Machine, Work};
use crate::Config;
use crate::simulator::Shared;
use ironwave_amdgpu_memory::MemoryToken;

/// The steps that a command gets before the host goes on. It may be waiting for the host.
const EAGER_STEPS: usize = 64;
/// One choice in so many ignores priorities.
const FAIR_ONE_IN: usize = 8;

impl Machine {
    /// One of the queues whose first command can advance.
    pub(super) fn choose(&mut self, token: &mut MemoryToken, config: &Config) -> Option<u64> {
        let mut ready = self.ready(token);
        let prompt = (config.seed() == 0 && ready.len() > 1).then(|| self.oldest_transfer(&ready));
        if ready.len() > 1 && config.follows_hardware() {
            self.favour_urgent(&mut ready);
        }
        let seeded = || ready.get(self.world.choices.below(ready.len())).copied();
        let mut key = prompt.flatten().or_else(seeded)?;
        if ready.len() > 1 {
            if !self.scheduler.is_starving() {
                let highest = self.scheduler.strategy.highest(ready.iter().copied());
                key = highest.unwrap_or(key);
            }
            if self.scheduler.is_explicit() {
                key = self.decide(&mut ready, key);
            }
        }
        self.scheduler.running = self.front(key)?.arrival;
        self.scheduler.slices = self.scheduler.slices.saturating_add(1);
        Some(key)
    }

    /// Mostly leaves only the queues of the highest priority. The others must not starve.
    fn favour_urgent(&mut self, ready: &mut Keys) {
        let priority = |key: &u64| self.queues.get(key).map(|it| it.priority);
        let highest = ready.iter().filter_map(priority).max();
        let is_even = ready.iter().all(|key| priority(key) == highest);
        if !is_even && self.world.choices.below(FAIR_ONE_IN) != 0 {
            ready.retain(|key| priority(key) == highest);
        }
    }

    pub(super) fn front(&self, key: u64) -> Option<&Command> {
        self.queues.get(&key)?.commands.front()
    }

    /// The queue whose command has waited longest, if that is a copy or a fill. Hardware starts
    /// these at once, and many programs depend on it unawares, so the default seed does the same.
    fn oldest_transfer(&self, ready: &[u64]) -> Option<u64> {
        let front = |key: &u64| Some((*key, self.front(*key)?));
        let fronts = ready.iter().filter_map(front);
        let (key, command) = fronts.min_by_key(|(_, command)| command.arrival)?;
        matches!(command.work, Work::Transfer(_)).then_some(key)
    }

    /// Puts the strategy's proposal to the schedule. The plain choice is the command that is
    /// running, or else a marker, or else the oldest.
    fn decide(&mut self, ready: &mut [u64], proposal: u64) -> u64 {
        let arrival = |key: &u64| self.front(*key).map_or(0, |command| command.arrival);
        ready.sort_by_key(arrival);
        let running = self.scheduler.running;
        let running = ready.iter().position(|key| arrival(key) == running);
        let is_marker = |key: &u64| self.front(*key).is_some_and(|it| it.is_marker);
        let forced = running.map(|at| at + usize::from(self.scheduler.is_starving()));
        let forced = forced.or_else(|| ready.iter().position(is_marker));
        ready.rotate_left(forced.unwrap_or(0) % ready.len());
        let plain = arrival(&ready[0]);
        let decision = Decision {
            point: self.scheduler.next_queue_point(plain),
            options: ready.len() as u32,
            taken: ready.iter().position(|key| *key == proposal).unwrap_or(0) as u32,
            is_minor: forced.is_some(),
            effect: None,
        };
        let name = |key: u64| self.queues[&key].name();
        let verb = running.map_or("runs before", |_| "interrupts");
        let effect = |taken| format!("{} {verb} {}", name(ready[taken as usize]), name(ready[0]));
        ready[self.scheduler.decide(decision, effect) as usize]
    }

    /// Whether a command runs before the host goes on from an enqueue.
    fn runs_before_host(&mut self, token: &mut MemoryToken) -> bool {
        let released = self.released(token);
        if released.is_empty() || self.scheduler.stuck_at == Some(self.scheduler.ended) {
            return false;
        }
        let decision = Decision {
            point: self.scheduler.next_host_point(),
            options: 2,
            taken: self.scheduler.strategy.yields(&released).into(),
            is_minor: false,
            effect: None,
        };
        let effect = |_| match released[..] {
            [only] => format!("{} ends before the host goes on", self.queues[&only].name()),
            _ => "a command ends before the host goes on".into(),
        };
        self.scheduler.decide(decision, effect) != 0
    }

    pub fn device_of(&self, key: u64) -> Option<usize> {
        Some(self.queues.get(&key)?.device)
    }

    /// Makes every unfinished command of a lost device fail when its turn comes.
    pub fn fail_lost_work(&mut self) {
        for queue in self.queues.values_mut() {
            if let Some(error) = self.faults.loss(queue.device) {
                let commands = queue.commands.iter_mut();
                commands.for_each(|command| command.work = Work::fault(error.clone()));
            }
        }
    }
}

impl super::QueueState {
    fn name(&self) -> String {
        let command = &self.commands[0];
        let what = match command.work {
            Work::Transfer(_) => "a copy or fill",
            Work::Launch(_) | Work::NestedLaunch(_) | Work::Closure(_) => "a kernel",
            Work::Write { .. } => "a write of a value",
            Work::Wait(_) => "a wait for a value",
            _ => "a command",
        };
        format!("{what} (queue {}, command {})", self.id, command.sequence)
    }
}

impl Shared {
    /// Runs the commands that the schedule puts before the host's next call.
    pub fn run_eagerly(&self) {
        self.unobserved(false, || self.run_before_host());
    }

    fn run_before_host(&self) {
        let mut token = self.token.lock();
        'commands: while self.machine.lock().runs_before_host(&mut token) {
            let ended = self.machine.lock().scheduler.ended;
            for _ in 0..EAGER_STEPS {
                // A step with nothing to run would start the wait for the host.
                if self.machine.lock().ready(&mut token).is_empty() {
                    return;
                }
                self.advance(&mut token);
                if self.machine.lock().scheduler.ended != ended {
                    continue 'commands;
                }
            }
            self.machine.lock().scheduler.stuck_at = Some(ended);
        }
    }
}
