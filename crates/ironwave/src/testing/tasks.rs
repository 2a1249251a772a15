//! Host tasks on one thread, polled in an order that the seed chooses.

use std::cell::RefCell;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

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
    executor: Waker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        self.executor.wake_by_ref();
    }
}

/// Runs a body that is not async. It may start an executor of its own.
pub(super) fn call<T>(body: impl FnOnce() -> T) -> T {
    SPAWNED.set(Some(Vec::new()));
    let value = body();
    drop(SPAWNED.take());
    value
}

/// Runs `body`, and the tasks that it spawns, until it ends. They can use tokio's tasks and timers.
///
/// On a simulator, tokio's clock moves only when nothing can run, so that no order depends on real time.
pub(super) fn block_on<T>(
    seed: u64,
    is_simulated: bool,
    body: impl Future<Output = T>,
) -> std::io::Result<T> {
    let mut tokio = tokio::runtime::Builder::new_current_thread();
    let tokio = tokio.enable_all().start_paused(is_simulated).build()?;
    Ok(call(|| tokio.block_on(interleave(seed, body))))
}

async fn interleave<T>(seed: u64, body: impl Future<Output = T>) -> T {
    let executor = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let alarm = || {
        let (is_woken, executor) = (AtomicBool::new(true), executor.clone());
        Arc::new(Alarm { is_woken, executor })
    };
    let result = RefCell::new(None);
    let body: Work<'_> = Box::pin(async { drop(result.replace(Some(body.await))) });
    let (mut tasks, mut draws) = (vec![(body, alarm())], 0);
    let is_woken = |(_, alarm): &(Work<'_>, Arc<Alarm>)| alarm.is_woken.load(SeqCst);
    // Each call polls one task, and then tokio's have their turn.
    poll_fn(|_| {
        while tasks.iter().any(is_woken) {
            // The draw is among all tasks, woken or not: a timer wakes stalled ones to look again, and
            // that must not move the stream.
            draws += u64::from(tasks.len() > 1);
            let index = (mix(seed, STREAM, draws) % tasks.len() as u64) as usize;
            let (work, own) = &mut tasks[index];
            if own.is_woken.swap(false, SeqCst) {
                let waker = Waker::from(own.clone());
                if work
                    .as_mut()
                    .poll(&mut Context::from_waker(&waker))
                    .is_ready()
                {
                    drop(tasks.remove(index));
                }
                break;
            }
        }
        for work in SPAWNED.replace(Some(Vec::new())).into_iter().flatten() {
            tasks.push((work, alarm()));
        }
        if tasks.iter().any(is_woken) {
            executor.wake_by_ref();
        }
        result.take().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
