//! Host tasks on one thread, polled in an order that the seed chooses.

use std::cell::RefCell;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::sim::mix;

/// The seed's stream that chooses tasks.
const STREAM: u64 = 32;

type Work<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

// The tasks that were spawned during the current poll, while a body runs.
thread_local!(static SPAWNED: RefCell<Option<Vec<Work<'static>>>> = const { RefCell::new(None) });

/// Starts a task beside the async body of a test. The seed chooses which task is polled next, so
/// a schedule replays exactly.
///
/// A task that panics fails the test. One that is unfinished when the body returns is dropped.
///
/// # Examples
/// ```
/// use ironwave::testing::{Check, spawn};
///
/// Check::new().with_schedules(2).run_async(async |run| {
///     let queue = run.runtime().queue()?;
///     let zeros = queue.download(&queue.zeros::<u32>(2)?)?;
///     let task = spawn(zeros);
///     assert_eq!(task.await?, [0, 0]);
///     Ok::<_, ironwave::Error>(())
/// });
/// ```
///
/// # Panics
/// If the calling thread is not running a test's body.
pub fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> Task<T> {
    let task = Task(Rc::new(RefCell::new((None, None))));
    let shared = task.0.clone();
    let work = Box::pin(async move {
        let value = future.await;
        let (_, waker) = shared.replace((Some(value), None));
        waker.into_iter().for_each(Waker::wake);
    });
    SPAWNED.with_borrow_mut(|spawned| {
        let outside = "`ironwave::testing::spawn` works only on the thread of a test's body";
        spawned.as_mut().expect(outside).push(work);
    });
    task
}

/// Lets the seed choose again which task runs.
pub async fn yield_now() {
    crate::sim::yield_now().await;
}

/// A future of a spawned task's value. Dropping it leaves the task running.
pub struct Task<T>(Rc<RefCell<(Option<T>, Option<Waker>)>>);

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let (value, _) = self.0.replace((None, Some(cx.waker().clone())));
        value.map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Task")
    }
}

struct Alarm {
    is_woken: AtomicBool,
    thread: Thread,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        self.thread.unpark();
    }
}

/// Runs `body`, and the tasks that it spawns, until it ends.
pub(super) fn block_on<T>(seed: u64, body: impl Future<Output = T>) -> T {
    let alarm = || {
        let (is_woken, thread) = (AtomicBool::new(true), thread::current());
        Arc::new(Alarm { is_woken, thread })
    };
    let result = RefCell::new(None);
    let body: Work<'_> = Box::pin(async { drop(result.replace(Some(body.await))) });
    let mut tasks = vec![(body, alarm())];
    let mut draws = 0;
    SPAWNED.set(Some(Vec::new()));
    loop {
        while !tasks.iter().any(|(_, alarm)| alarm.is_woken.load(SeqCst)) {
            thread::park();
        }
        // The draw is among all tasks, woken or not: a timer wakes stalled ones to look again, and
        // that must not move the stream.
        draws += u64::from(tasks.len() > 1);
        let index = (mix(seed, STREAM, draws) % tasks.len() as u64) as usize;
        let (work, own) = &mut tasks[index];
        if own.is_woken.swap(false, SeqCst) {
            let waker = Waker::from(own.clone());
            let poll = work.as_mut().poll(&mut Context::from_waker(&waker));
            if poll.is_ready() {
                drop(tasks.remove(index));
            }
        }
        if let Some(value) = result.take() {
            drop(SPAWNED.take());
            return value;
        }
        for work in SPAWNED.replace(Some(Vec::new())).into_iter().flatten() {
            tasks.push((work, alarm()));
        }
    }
}
