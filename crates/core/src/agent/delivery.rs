//! The list of a runtime's agents, and the queue of notices on their way to them.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::commands::Ledger;
use super::{Agent, AgentId, Interests, Notice, Stamp};
use crate::backend::Stepper;
use crate::backend::observer::Call;
use crate::sync::thread::{self, ThreadId};
use crate::sync::{Condvar, Instant, Mutex, MutexGuard, lock, wait_timeout};
use crate::workers::{contain, shield};

/// The benchmark's baseline is a build in which no agent is ever told anything.
const IS_BUILT_IN: bool = option_env!("IRONWAVE_BENCH_WITHOUT_AGENTS").is_none();
/// With more notices than this undelivered, a thread that posts waits for the one that delivers.
const MAX_BACKLOG: usize = 4096;
/// How long it waits for an agent that makes no progress, which may be waiting for this thread.
const PATIENCE: Duration = Duration::from_millis(250);

thread_local! {
    static IS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

/// Runs `job` as the runtime's own work, so that notices do not tell which worker took it.
pub(crate) fn in_background(job: impl FnOnce()) {
    let before = IS_BACKGROUND.replace(true);
    job();
    IS_BACKGROUND.set(before);
}

/// A runtime's agents. Notices are posted where they happen, which fixes their order, and
/// delivered once the poster holds no lock.
pub(crate) struct Agents {
    /// The union of all interests.
    mask: AtomicU64,
    state: Mutex<State>,
    drained: Condvar,
    /// Locked before `state`.
    pub(super) ledger: Mutex<Ledger>,
    /// The source of virtual time.
    pub(super) stepper: Option<Arc<dyn Stepper>>,
    opened: Instant,
}

#[derive(Clone)]
struct Attached {
    id: AgentId,
    interests: Interests,
    agent: Arc<dyn Agent>,
}

#[derive(Default)]
struct State {
    /// The newest first.
    attached: Arc<[Attached]>,
    next_id: u64,
    outbox: VecDeque<(Interests, Notice, Stamp)>,
    deliverer: Option<ThreadId>,
    delivered: u64,
    /// The value of `delivered` at which a thread last gave up waiting.
    stuck_at: Option<u64>,
    waiters: usize,
    threads: HashMap<ThreadId, u64>,
}

impl Agents {
    pub(crate) fn new(stepper: Option<Arc<dyn Stepper>>) -> Self {
        Self {
            mask: AtomicU64::new(0),
            state: Mutex::default(),
            drained: Condvar::new(),
            ledger: Mutex::default(),
            stepper,
            opened: Instant::now(),
        }
    }

    /// Whether anyone wants to hear of some of `classes`.
    #[inline]
    pub(crate) fn want(&self, classes: Interests) -> bool {
        IS_BUILT_IN && self.mask.load(Relaxed) & classes.bits() != 0
    }

    pub(crate) fn now(&self) -> u64 {
        match &self.stepper {
            Some(stepper) => stepper.now(),
            None => u64::try_from(self.opened.elapsed().as_nanos()).unwrap_or(u64::MAX),
        }
    }

    pub(crate) fn attach(&self, agent: Arc<dyn Agent>) -> AgentId {
        let interests = agent.interests();
        let mut state = lock(&self.state);
        state.next_id += 1;
        let id = AgentId(state.next_id);
        let new = Attached {
            id,
            interests,
            agent,
        };
        let attached = std::iter::once(new).chain(state.attached.iter().cloned());
        let attached = attached.collect();
        self.replace(state, attached);
        id
    }

    /// Changes what an agent hears, and returns the result if it is attached.
    pub(crate) fn update(
        &self,
        id: AgentId,
        change: impl FnOnce(Interests) -> Interests,
    ) -> Option<Interests> {
        let state = lock(&self.state);
        let mut attached = state.attached.to_vec();
        let entry = attached.iter_mut().find(|it| it.id == id)?;
        entry.interests = change(entry.interests);
        let interests = entry.interests;
        self.replace(state, attached);
        Some(interests)
    }

    /// Detaches the agents that `is_chosen`, once they have heard what is posted.
    pub(crate) fn detach(&self, is_chosen: impl Fn(AgentId) -> bool) {
        self.deliver_down_to(0);
        let leavers = self.remove(is_chosen);
        // Another thread may have begun to deliver to them in between.
        self.deliver_down_to(0);
        for leaver in leavers {
            shield(|| leaver.agent.finish());
        }
    }

    fn remove(&self, is_chosen: impl Fn(AgentId) -> bool) -> Vec<Attached> {
        let state = lock(&self.state);
        let (leavers, rest) = (state.attached.iter().cloned()).partition(|it| is_chosen(it.id));
        self.replace(state, rest);
        leavers
    }

    fn replace(&self, mut state: MutexGuard<'_, State>, attached: Vec<Attached>) {
        let mask: Interests = attached.iter().map(|it| it.interests).collect();
        self.mask.store(mask.bits(), Relaxed);
        if mask.is_empty() {
            state.outbox.clear();
        }
        let before = std::mem::replace(&mut state.attached, attached.into());
        drop(state);
        drop(before);
    }

    /// Queues a notice if anyone wants it, and returns its time. Any lock may be held.
    #[inline]
    pub(crate) fn post(&self, class: Interests, notice: impl FnOnce() -> Notice) -> Option<u64> {
        self.want(class).then(|| self.push(class, notice()))
    }

    #[cold]
    fn push(&self, class: Interests, notice: Notice) -> u64 {
        let mut state = lock(&self.state);
        let mut thread = 0;
        if notice.has_caller() && !IS_BACKGROUND.get() {
            let next = state.threads.len() as u64 + 1;
            thread = *state.threads.entry(thread::current().id()).or_insert(next);
        }
        let time = self.now();
        let call = Call::current().filter(|_| notice.has_caller());
        let tag = call.map_or([0; 2], |_| Call::tag());
        let stamp = Stamp {
            time,
            thread,
            call,
            tag,
        };
        state.outbox.push_back((class, notice, stamp));
        time
    }

    /// Posts and delivers. No lock may be held.
    pub(crate) fn notify(&self, class: Interests, notice: impl FnOnce() -> Notice) {
        self.post(class, notice);
        self.deliver();
    }

    /// Delivers what is posted, unless another call is doing so. No lock may be held.
    #[inline]
    pub(crate) fn deliver(&self) {
        if self.want(Interests::all()) {
            self.deliver_down_to(MAX_BACKLOG);
        }
    }

    /// Whether the calling thread is inside an agent.
    pub(crate) fn is_inside(&self) -> bool {
        self.want(Interests::all()) && lock(&self.state).deliverer == Some(thread::current().id())
    }

    /// Delivers everything, or waits until the thread that is delivering has only `backlog` left.
    #[cold]
    fn deliver_down_to(&self, backlog: usize) {
        let this = thread::current().id();
        let mut state = lock(&self.state);
        let (mut seen, mut deadline) = (None, None);
        while let Some(deliverer) = state.deliverer {
            let is_stuck = deliverer == this || state.stuck_at == Some(state.delivered);
            if is_stuck || state.outbox.len() < backlog {
                return;
            }
            if seen.replace(state.delivered) != seen {
                deadline = Some(Instant::now() + PATIENCE);
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                state.stuck_at = seen;
            }
            state.waiters += 1;
            state = wait_timeout(&self.drained, state, PATIENCE / 8);
            state.waiters -= 1;
        }
        state.deliverer = Some(this);
        while let Some((class, notice, stamp)) = state.outbox.pop_front() {
            let attached = state.attached.clone();
            drop(state);
            for listener in attached.iter().filter(|it| it.interests.contains(class)) {
                if let Err(error) = contain(|| listener.agent.notify(&notice, stamp)) {
                    tracing::error!(%error, "an agent panicked, and is detached");
                    self.remove(|id| id == listener.id);
                }
            }
            shield(|| drop(attached));
            state = lock(&self.state);
            state.delivered += 1;
        }
        state.deliverer = None;
        if state.waiters > 0 {
            self.drained.notify_all();
        }
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        self.detach(|_| true);
    }
}
