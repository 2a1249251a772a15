//! Finds threads that share a kernel object with no lock, while the checks are on.
//!
//! The program's locks cannot be seen, so a race is reported only once it has happened. To make it
//! happen, a thread's first launch lingers for as long as other threads can still act. A thread that
//! waits for the launcher's lock cannot, and one that sets an argument meanwhile has taken none.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use ironwave_core::Runtime;
use ironwave_core::backend::observer::RuntimeEvent;
use ironwave_process::threads;

use crate::object::lock;

const PAUSE: Duration = Duration::from_millis(1);
/// How long all launches of a process may linger, in microseconds: those of the thread that made
/// the kernel, which seldom shares it, and those of other threads.
static PATIENCE: [AtomicU64; 2] = [AtomicU64::new(100_000), AtomicU64::new(1_000_000)];
/// No more threads are told apart for one kernel.
const MAX_THREADS: usize = 16;
/// The threads that linger.
static LINGERING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

pub(super) struct Sharing {
    maker: ThreadId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The threads that have launched it.
    launchers: Vec<ThreadId>,
    /// For each argument, the thread that has set it and not yet launched.
    setters: Vec<Option<ThreadId>>,
    /// Each argument that a thread has lost before its launch: its index, the loser and the winner.
    losses: Vec<(usize, ThreadId, ThreadId)>,
    /// Winners whose loser has launched. It is a race if they launch too, and so are no helpers.
    winners: Vec<ThreadId>,
    /// How many launches linger, and whether an argument was set meanwhile.
    lingering: usize,
    has_overlap: bool,
}

impl Sharing {
    pub fn new(runtime: &Runtime) -> Option<Box<Self>> {
        runtime.is_observed().then(|| {
            let (maker, state) = (thread::current().id(), Mutex::default());
            Box::new(Self { maker, state })
        })
    }

    pub fn on_set(&self, index: usize) {
        let (state, own) = (&mut *lock(&self.state), thread::current().id());
        state.has_overlap |= state.lingering > 0;
        state
            .setters
            .resize(state.setters.len().max(index + 1), None);
        state.losses.retain(|it| (it.0, it.1) != (index, own));
        let former = state.setters[index].replace(own).filter(|it| *it != own);
        if state.losses.len() < MAX_THREADS {
            state.losses.extend(former.map(|loser| (index, loser, own)));
        }
    }

    pub fn on_launch(&self, runtime: &Runtime, kernel: &str) {
        let (mut state, own) = (lock(&self.state), thread::current().id());
        let has_set = state.setters.contains(&Some(own));
        for setter in &mut state.setters {
            setter.take_if(|it| *it == own);
        }
        let mut is_crossed = state.winners.contains(&own);
        for (_, _, winner) in Vec::from_iter(state.losses.extract_if(.., |it| it.1 == own)) {
            is_crossed |= state.launchers.contains(&winner);
            if !state.winners.contains(&winner) {
                state.winners.push(winner);
            }
        }
        let is_first = !state.launchers.contains(&own) && state.launchers.len() < MAX_THREADS;
        state.launchers.extend(is_first.then_some(own));
        let mut is_overlap = false;
        if is_first && has_set && !is_crossed && !state.has_overlap {
            state.lingering += 1;
            drop(state);
            self.linger(&PATIENCE[usize::from(own != self.maker)]);
            state = lock(&self.state);
            state.lingering -= 1;
            is_overlap = state.has_overlap;
        }
        drop(state);
        if is_overlap || is_crossed {
            runtime.emit(|| RuntimeEvent::SharedKernel { kernel, is_overlap });
        }
    }

    fn linger(&self, patience: &AtomicU64) {
        let Some(own) = (patience.load(Relaxed) > 0).then(threads::own).flatten() else {
            return;
        };
        lock(&LINGERING).push(own);
        let mut since = Instant::now();
        while patience.load(Relaxed) > 0 && !lock(&self.state).has_overlap {
            let lingering = lock(&LINGERING).clone();
            let can_act = threads::are_all_asleep(&lingering, &[]) == Some(false);
            if can_act {
                thread::sleep(PAUSE);
            }
            // On a busy machine the other threads get no further than this one does.
            let spent = std::mem::replace(&mut since, Instant::now()).elapsed();
            let spent = spent.min(2 * PAUSE).as_micros() as u64;
            patience.update(Relaxed, Relaxed, |left| left.saturating_sub(spent));
            if !can_act {
                break;
            }
        }
        lock(&LINGERING).retain(|it| *it != own);
    }
}
