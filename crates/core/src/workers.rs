//! Background threads for work that may block: builds, host functions, callbacks and frees.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::sync::{Condvar, Mutex, lock, thread, wait_timeout};
use crate::{Error, Result};

pub(crate) type Job = Box<dyn FnOnce() + Send>;

/// How long an idle thread waits for another job before it exits.
const LINGER: Duration = Duration::from_millis(500);
/// OpenCL drivers run LLVM on the caller's stack, so give them what a main thread has.
const STACK_SIZE: usize = 8 << 20;

/// A runtime's background threads. They start on demand and exit when idle.
#[derive(Clone)]
pub struct Workers {
    pool: Arc<Pool>,
    #[cfg(feature = "tokio")]
    tokio: Option<tokio::runtime::Handle>,
}

impl Workers {
    pub(crate) fn new() -> Self {
        Self {
            pool: Arc::default(),
            #[cfg(feature = "tokio")]
            tokio: tokio::runtime::Handle::try_current().ok(),
        }
    }

    /// Runs `work` on a background thread. It runs to its end even if the future is dropped.
    ///
    /// # Errors
    /// The error that `work` returns, or [`Error::Panic`] if it panics.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = Arc::new(Mutex::new((None::<Result<T>>, None::<Waker>)));
        let (theirs, span) = (shared.clone(), tracing::Span::current());
        self.spawn(Box::new(move || {
            let result = contain(|| span.in_scope(work)).flatten();
            let mut slot = lock(&theirs);
            slot.0 = Some(result);
            let waker = slot.1.take();
            drop(slot);
            waker.into_iter().for_each(Waker::wake);
        }));
        std::future::poll_fn(|cx| {
            let mut slot = lock(&shared);
            slot.1 = Some(cx.waker().clone());
            slot.0.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Starts a job that ends by itself, on tokio's blocking pool if there is one.
    pub(crate) fn spawn(&self, job: Job) {
        #[cfg(feature = "tokio")]
        if let Some(tokio) = &self.tokio {
            let mut rescue = Rescue(Some(job), self.pool.clone());
            tokio.spawn_blocking(move || rescue.run());
            return;
        }
        self.spawn_detached(job);
    }

    /// Starts a job on one of our own threads, so that tokio's shutdown never waits for it.
    pub(crate) fn spawn_detached(&self, job: Job) {
        self.pool.spawn(job);
    }

    /// Lets threads exit as soon as they are idle.
    pub(crate) fn dismiss(&self) {
        lock(&self.pool.state).is_dismissed = true;
        self.pool.arrived.notify_all();
    }
}

/// Moves a job to our own threads if tokio shuts down and drops it unrun.
#[cfg(feature = "tokio")]
struct Rescue(Option<Job>, Arc<Pool>);

#[cfg(feature = "tokio")]
impl Rescue {
    fn run(&mut self) {
        self.0.take().into_iter().for_each(shield);
    }
}

#[cfg(feature = "tokio")]
impl Drop for Rescue {
    fn drop(&mut self) {
        if let Some(job) = self.0.take() {
            self.1.spawn(job);
        }
    }
}

/// A pool in which no job waits for another: it grows when every thread is busy.
#[derive(Default)]
struct Pool {
    state: Mutex<PoolState>,
    arrived: Condvar,
}

#[derive(Default)]
struct PoolState {
    jobs: VecDeque<Job>,
    idle: usize,
    is_dismissed: bool,
}

impl Pool {
    fn spawn(self: &Arc<Self>, job: Job) {
        let mut state = lock(&self.state);
        state.jobs.push_back(job);
        if state.idle >= state.jobs.len() {
            self.arrived.notify_one();
            return;
        }
        drop(state);
        let pool = self.clone();
        let thread = thread::Builder::new()
            .name("ironwave".into())
            .stack_size(STACK_SIZE);
        if let Err(error) = without_signals(|| thread.spawn(move || pool.serve())) {
            tracing::warn!(%error, "cannot start a thread, so the caller does its work");
            let job = lock(&self.state).jobs.pop_back();
            job.into_iter().for_each(shield);
        }
    }

    fn serve(&self) {
        #[cfg(all(target_os = "linux", not(miri)))]
        add_number_to_name();
        let mut state = lock(&self.state);
        loop {
            while let Some(job) = state.jobs.pop_front() {
                drop(state);
                shield(job);
                state = lock(&self.state);
            }
            if state.is_dismissed {
                return;
            }
            state.idle += 1;
            state = wait_timeout(&self.arrived, state, LINGER);
            state.idle -= 1;
            if state.jobs.is_empty() {
                return;
            }
        }
    }
}

/// Calls `spawn`, whose threads then take none of the signals that are sent to the process. A
/// program's handlers and its `sigwait` expect those on its own threads.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    #[cfg(all(target_os = "linux", not(miri)))]
    let _blocked = signals::Blocked::new();
    spawn()
}

#[cfg(all(target_os = "linux", not(miri)))]
mod signals {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, sigset_t};

    /// Holds the calling thread's earlier mask.
    pub struct Blocked(sigset_t);

    impl Blocked {
        /// Blocks all signals but those that a thread raises itself.
        pub fn new() -> Self {
            // SAFETY: zeros are a set, and each call gets sets that live through it.
            unsafe {
                let [mut blocked, mut before]: [sigset_t; 2] = std::mem::zeroed();
                libc::sigfillset(&mut blocked);
                for own in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
                    libc::sigdelset(&mut blocked, own);
                }
                libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
                Self(before)
            }
        }
    }

    impl Drop for Blocked {
        fn drop(&mut self) {
            // SAFETY: the set is valid, and the old one is not asked for.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }
}

/// The simulator knows a worker by its name, which the threads that a callback starts inherit.
#[cfg(all(target_os = "linux", not(miri)))]
fn add_number_to_name() {
    // SAFETY: the first call only asks, and the second reads a C string.
    unsafe {
        let name = format!("ironwave{}\0", libc::syscall(libc::SYS_gettid));
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
    }
}

/// Runs the user's code, turning a panic into an error.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic_message(&*panic);
        // The payload is the user's too, and so is that of a panic in its destructor.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(panic))));
        Error::Panic(message)
    })
}

/// Runs the user's code where nobody can receive an error, and logs a panic.
pub(crate) fn shield(work: impl FnOnce()) {
    if let Err(error) = contain(work) {
        tracing::error!(%error, "a callback panicked");
    }
}

/// The message of a panic that `catch_unwind` caught.
#[doc(hidden)]
pub fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("no message").to_owned()
}
