//! Several host threads: noticing them, logging the order of their calls, and replaying that log.
//!
//! A turn is one enqueue or one step of the devices. While a run is watched or replayed, turns
//! exclude each other, so that their order is all there is to know. Until a second thread appears
//! the steps follow from the first thread's calls, and the log leaves them out.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ironwave_report::journal::Entry;
use ironwave_report::{Determinism, Turn};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Recorder;
use crate::Config;
use ironwave_process::threads;

/// A log with more changes of turn makes too long a line.
const MAX_CHANGES: u32 = 512;
/// How long new threads have to show up before those present are matched with the log's.
const MUSTER: Duration = Duration::from_millis(200);
const GLANCE: Duration = Duration::from_millis(2);
/// Stands for core's own threads, which run while the devices stand still.
const WORKER: u32 = u32::MAX;

pub(crate) struct Turns {
    recorder: Arc<Recorder>,
    /// The first host thread that was seen, or 0.
    first: AtomicU32,
    is_replay: bool,
    /// How long a turn may stay away before the order is given up.
    patience: Duration,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    main: u32,
    /// The thread whose turn it is, and how deeply it has nested its calls.
    holder: Option<(u32, u32)>,
    is_closed: bool,
    /// The enqueues of the first thread and the steps since its last, until a second appears.
    alone: Option<(u64, u64)>,
    last: Option<Turn>,
    changes: u32,
    /// What is left to replay.
    script: VecDeque<(Turn, u64)>,
    is_in_first_entry: bool,
    /// The thread that plays each of the script's.
    cast: BTreeMap<u32, u32>,
    /// Threads that wait for a part.
    uncast: BTreeSet<u32>,
    changed_at: Instant,
}

impl Turns {
    pub fn new(config: &Config, recorder: Arc<Recorder>) -> Self {
        let turns = config.schedule.turns.iter().copied();
        let script: VecDeque<_> = turns.filter(|(_, times)| *times > 0).collect();
        Self {
            recorder,
            first: AtomicU32::new(0),
            is_replay: !script.is_empty(),
            patience: config.host_timeout,
            state: Mutex::new(State {
                main: std::process::id(),
                holder: None,
                is_closed: false,
                alone: Some((0, 0)),
                last: None,
                changes: 0,
                is_in_first_entry: matches!(script.front(), Some((Turn::Thread(_), _))),
                script,
                cast: BTreeMap::new(),
                uncast: BTreeSet::new(),
                changed_at: Instant::now(),
            }),
            changed: Condvar::new(),
        }
    }

    /// Makes the calling thread the main one.
    pub fn lead(&self) {
        self.state.lock().main = this_thread();
    }

    /// Stops logging and replaying.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }

    /// Waits for the calling thread's turn to enqueue. `step` takes a step that is due before it
    /// and that nobody else takes.
    pub fn begin_call(&self, step: impl Fn()) {
        let Some((me, mut state)) = self.arrive() else {
            return;
        };
        let mut is_overdue = false;
        while state.holder.is_some() || !state.is_due(me) {
            if !self.wait(&mut state) {
                return;
            }
            let is_step = matches!(state.script.front(), Some((Turn::Step, _)));
            is_overdue |= state.changed_at.elapsed() >= GLANCE;
            if is_step && is_overdue {
                MutexGuard::unlocked(&mut state, &step);
            }
        }
        state.holder = Some((me, 1));
        let turn = Turn::Thread(state.number(me));
        self.take(&mut state, turn);
    }

    /// Returns whether the devices may step now. If so, [`Turns::end`] must follow.
    pub fn begin_step(&self) -> bool {
        let Some((me, mut state)) = self.arrive() else {
            return true;
        };
        while state.holder.is_some() {
            if !self.wait(&mut state) {
                return true;
            }
        }
        if matches!(state.script.front(), Some((Turn::Thread(_), _))) && !state.is_in_first_entry {
            return !self.wait(&mut state);
        }
        state.holder = Some((me, 1));
        true
    }

    /// Ends the calling thread's turn, and says whether it was a step that changed something.
    pub fn end(&self, has_stepped: bool) {
        if !self.is_strict() {
            return;
        }
        let (me, mut state) = (this_thread(), self.state.lock());
        match state.holder {
            Some((holder, 1)) if holder == me => {
                if has_stepped {
                    self.take(&mut state, Turn::Step);
                }
                (state.holder, state.changed_at) = (None, Instant::now());
                match !state.is_closed && !self.is_replay {
                    // Any thread may go next, and the one that does wakes another in its turn.
                    true => _ = self.changed.notify_one(),
                    false => _ = self.changed.notify_all(),
                }
                // Those who wait must get a turn before this thread takes its next.
                MutexGuard::unlock_fair(state);
            }
            Some((holder, depth)) if holder == me => state.holder = Some((me, depth - 1)),
            _ => {}
        }
    }

    fn is_strict(&self) -> bool {
        self.is_replay || self.recorder.is_watched()
    }

    /// Notices the calling thread, and gives the state if it must wait for a turn.
    fn arrive(&self) -> Option<(u32, MutexGuard<'_, State>)> {
        let me = this_thread();
        if me == WORKER {
            return None;
        }
        let first = match self.first.load(Relaxed) {
            0 => self.first.compare_exchange(0, me, Relaxed, Relaxed).err(),
            first => Some(first),
        };
        let first = first.filter(|first| *first != me);
        if first.is_none() && !self.is_strict() {
            return None;
        }
        let mut state = self.state.lock();
        if state.is_closed {
            return None;
        }
        if let Some(first) = first
            && let Some((calls, steps)) = state.alone.take()
        {
            self.recorder.fall_to(Determinism::CallOrder);
            let prefix = [
                (Turn::Thread(state.number(first)), calls),
                (Turn::Step, steps),
            ];
            for (turn, times) in prefix.into_iter().filter(|(_, times)| *times > 0) {
                self.recorder.record(Entry::Took(turn, times));
            }
        }
        if let Some((holder, depth)) = &mut state.holder
            && *holder == me
        {
            *depth += 1;
            return None;
        }
        if state.holder.is_none() && state.script.is_empty() {
            state.changed_at = Instant::now();
        }
        self.is_strict().then_some((me, state))
    }

    /// Waits a moment, and returns whether the order is still kept.
    fn wait(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let span = if self.is_replay { GLANCE } else { MUSTER };
        self.changed.wait_for(state, span);
        if !state.is_closed && state.changed_at.elapsed() > self.patience {
            state.is_closed = true;
            self.recorder.fall_to(Determinism::WallClock);
        }
        !state.is_closed
    }

    /// Logs a turn, and strikes it off the script.
    fn take(&self, state: &mut State, turn: Turn) {
        if let Some((next, times)) = state.script.front_mut()
            && (*next == Turn::Step) == (turn == Turn::Step)
        {
            *times -= 1;
            if *times == 0 {
                state.script.pop_front();
                state.is_in_first_entry = false;
            }
        }
        state.changed_at = Instant::now();
        match (&mut state.alone, turn) {
            (Some((_, steps)), Turn::Step) => *steps += 1,
            (Some(alone), Turn::Thread(_)) => *alone = (alone.0 + 1, 0),
            (None, _) if state.changes > MAX_CHANGES => {
                state.is_closed = true;
                self.recorder.fall_to(Determinism::WallClock);
            }
            (None, _) => {
                state.changes += u32::from(state.last.replace(turn) != Some(turn));
                self.recorder.record(Entry::Took(turn, 1));
            }
        }
    }
}

impl State {
    fn number(&self, thread: u32) -> u32 {
        if thread == self.main { 0 } else { thread }
    }

    /// Whether the script lets `me` enqueue now.
    ///
    /// Threads have no name that survives a run, but they are created in the same order. So those
    /// without a part get the script's remaining parts by age.
    fn is_due(&mut self, me: u32) -> bool {
        let is_cast = me == self.main || self.cast.values().any(|thread| *thread == me);
        if !self.script.is_empty() && !is_cast && self.uncast.insert(me) {
            self.changed_at = Instant::now();
        }
        let part = match self.script.front() {
            None => return true,
            Some((Turn::Step, _)) => return false,
            Some((Turn::Thread(0), _)) => return me == self.main,
            Some((Turn::Thread(part), _)) => *part,
        };
        if !self.cast.contains_key(&part) {
            let open = self.script.iter().filter_map(|(turn, _)| match turn {
                Turn::Thread(part @ 1..) if !self.cast.contains_key(part) => Some(*part),
                _ => None,
            });
            let open: BTreeSet<u32> = open.collect();
            let by_age = self.uncast.iter().nth(open.range(..part).count());
            if (self.uncast.len() >= open.len() || self.changed_at.elapsed() > MUSTER)
                && let Some(&thread) = by_age.or(self.uncast.last())
            {
                self.uncast.remove(&thread);
                self.cast.insert(part, thread);
            }
        }
        self.cast.get(&part) == Some(&me)
    }
}

/// A number that grows with the time at which the calling thread was created.
fn this_thread() -> u32 {
    thread_local!(static NUMBER: Cell<u32> = const { Cell::new(0) });
    static WITHOUT_PROC: AtomicU32 = AtomicU32::new(1);
    if NUMBER.get() == 0 {
        NUMBER.set(match std::thread::current().name() {
            Some(threads::WORKER_NAME) => WORKER,
            _ => threads::own().unwrap_or_else(|| WITHOUT_PROC.fetch_add(1, Relaxed)),
        });
    }
    NUMBER.get()
}
