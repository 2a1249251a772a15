//! The runtime's two threads. One runs the program's callbacks. The other steps the devices for a
//! host that waits by its own means: for a handler, or by reading memory.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use ironwave_capi_common::flush_c_output;
use ironwave_core::surface::without_signals;
use ironwave_process::threads::WORKER_NAME;

use super::{Handler, Processor};
use crate::agent::Agent;
use crate::entry::{call, say};
use crate::pointers::Data;
use crate::process::Hsa;
use crate::status::Status;

/// How long the host may leave work unattended: while a handler waits, and otherwise.
const PATIENCE: [Duration; 2] = [Duration::ZERO, Duration::from_millis(2)];
/// The same under the checks. What ends before the next packet is written cannot race with that.
const CHECKED_PATIENCE: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(200)];
/// How often signals are looked at while nothing can advance.
const TICK: Duration = Duration::from_millis(1);

pub(crate) type ErrorCallback = extern "C" fn(Status, u64, Data);
/// It takes an `hsa_amd_event_t`.
pub(crate) type EventCallback = extern "C" fn(&[u64; 4], Data) -> Status;

#[derive(Default)]
pub(super) struct Threads {
    has_caller: bool,
    has_stepper: bool,
    /// Whether that one sleeps until it is woken.
    is_parked: bool,
    /// How many threads are in a step.
    pub steppers: usize,
}

pub(crate) enum Job {
    /// With the value that has passed its test.
    Handler(Handler, i64),
    Function(extern "C" fn(Data), Data),
    Fault(Fault),
    /// A failure that HSA has no way to report.
    Abort(Status, String),
}

pub(crate) struct Fault {
    pub(super) queue: u64,
    pub(super) gpu: usize,
    pub(super) status: Status,
    pub(super) reason: String,
    pub(super) on_error: Option<(ErrorCallback, Data)>,
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> bool {
    let thread = std::thread::Builder::new()
        .name(name.into())
        .stack_size(8 << 20);
    let spawned = without_signals(|| thread.spawn(body));
    spawned
        .inspect_err(|error| say(format_args!("cannot start a thread: {error}")))
        .is_ok()
}

/// Ends the process, as AMD's runtime does after a failure that nobody handles.
fn abort(status: Status) -> ! {
    let text = status.text().unwrap_or_default().to_string_lossy();
    say(format_args!("the program has no handler for {text}"));
    flush_c_output();
    std::process::abort()
}

impl Processor {
    pub fn add_job(&mut self, hsa: &'static Hsa, job: Job) {
        self.jobs.push_back(job);
        self.threads.has_caller =
            self.threads.has_caller || spawn("hsa-callbacks", || hsa.run_jobs());
        hsa.has_jobs.notify_one();
    }

    /// Notes that the host has acted, and sees to it that its work goes on if it now goes quiet.
    pub(super) fn rouse(&mut self, hsa: &'static Hsa) {
        if !self.needs_stepper() {
            return;
        }
        self.attended = Some(Instant::now());
        self.threads.has_stepper = self.threads.has_stepper || spawn(WORKER_NAME, || hsa.watch());
        if std::mem::take(&mut self.threads.is_parked) {
            hsa.has_work.notify_one();
        }
    }

    fn needs_stepper(&self) -> bool {
        self.has_work() || self.signals.has_watchers()
    }
}

impl Hsa {
    fn run_jobs(&'static self) {
        loop {
            let waited = self
                .has_jobs
                .wait_while(self.processor(), |it| it.jobs.is_empty());
            let job = waited
                .unwrap_or_else(PoisonError::into_inner)
                .jobs
                .pop_front();
            match job {
                Some(Job::Handler(handler, value)) => self.run_handler(handler, value),
                Some(Job::Function(function, data)) => function(data),
                Some(Job::Fault(fault)) => self.report(&fault),
                Some(Job::Abort(status, reason)) => abort(status.because(reason)),
                None => {}
            }
        }
    }

    fn run_handler(&'static self, handler: Handler, value: i64) {
        // A signal may be destroyed while its handler is due.
        let name = "hsa_amd_signal_async_handler";
        let _ = call(name, || {
            self.processor()
                .signals
                .get(handler.test.signal)
                .map(|it| it.acquire())
        });
        if (handler.function)(value, handler.data) {
            let _ = call(name, || self.processor().add_handler(self, handler));
        }
    }

    /// Tells the program of a queue's failure. A memory fault is the whole system's event first.
    fn report(&'static self, fault: &Fault) {
        const PAGE_NOT_PRESENT: u64 = 1;
        say(&fault.reason);
        let event = [0, Agent::Gpu(fault.gpu).handle(), 0, PAGE_NOT_PRESENT];
        let mut handlers = self.processor().event_handlers.clone();
        handlers.retain(|(handler, data)| {
            fault.status == Status::MEMORY_FAULT && handler(&event, *data) == Status::SUCCESS
        });
        match fault.on_error {
            _ if !handlers.is_empty() => {}
            Some((callback, data)) => callback(fault.status, fault.queue, data),
            None => abort(fault.status),
        }
        let _ = call("a queue's callback", || {
            let mut processor = self.processor();
            processor.on_fault_handled(fault.queue);
            processor.settle(self);
            Ok(())
        });
    }

    fn watch(&'static self) {
        let patience = if self.context.runtime().is_observed() {
            CHECKED_PATIENCE
        } else {
            PATIENCE
        };
        let look = || {
            self.watch_once(patience);
            Ok(())
        };
        while call("the packet processor", look).is_ok() {}
    }

    fn watch_once(&'static self, patience: [Duration; 2]) {
        let mut processor = self.processor();
        let patience = patience[usize::from(processor.signals.handlers == 0)];
        let mut pause =
            patience.saturating_sub(processor.attended.map_or(patience, |it| it.elapsed()));
        if !processor.needs_stepper() {
            processor.threads.is_parked = true;
            pause = Duration::MAX;
        } else if !processor.has_work() || processor.threads.steppers > 0 {
            processor.signals.poll();
            processor.settle(self);
            pause = TICK;
        } else if pause.is_zero() {
            let has_moved;
            (processor, has_moved) = self.step(processor, false);
            if has_moved {
                return;
            }
            pause = TICK;
        }
        drop(self.has_work.wait_timeout(processor, pause));
    }
}
