//! Runtimes that the code under test opens on threads other than the body's.

use std::sync::{Mutex, mpsc};
use std::thread;

use ironwave::report::Kind;
use ironwave::testing::Check;
use ironwave::{MemoryKind, QueueOptions, Result};

use crate::kinds;

/// Fills a buffer twice, on two queues that are not ordered if it is broken.
fn fill_twice(is_broken: bool) -> Result<()> {
    let context = ironwave::open()?.context()?;
    let data = context.buffer::<u32>(4)?;
    for value in [1, 2] {
        let queue = context.queue_with(QueueOptions::new().with_manual_order())?;
        let filled = queue.fill(&data, value)?;
        if !is_broken {
            filled.wait()?;
        }
    }
    Ok(())
}

#[test]
fn a_runtime_of_a_tokio_worker_is_checked() {
    for is_broken in [false, true] {
        let report = Check::new().with_schedules(2).report(move |_| {
            let tokio = tokio::runtime::Builder::new_current_thread().build();
            let tokio = tokio.unwrap();
            let work = tokio.spawn_blocking(move || fill_twice(is_broken));
            tokio.block_on(work).unwrap()
        });
        let expected = &[Kind::StreamRace][..usize::from(is_broken)];
        assert_eq!(kinds(&report), expected, "{report}");
    }
}

/// Its finding goes to every running test, so it needs a process of its own.
#[test]
fn a_runtime_of_an_older_pool_is_checked() {
    const NAME: &str = "other_threads::a_runtime_of_an_older_pool_is_checked";
    if crate::alone::has_passed_alone(NAME) {
        return;
    }
    let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || asked.iter().try_for_each(|it| answer.send(fill_twice(it))));
    let answered = Mutex::new(answered);
    let report = Check::new().with_schedules(1).report(move |_| {
        ask.send(true).unwrap();
        answered.lock().unwrap().recv().unwrap()
    });
    assert_eq!(kinds(&report), [Kind::StreamRace], "{report}");
}

#[test]
fn a_body_that_needs_zeros_is_told_so() {
    let report = Check::new().with_schedules(1).report(|run| {
        let context = run.runtime().context()?;
        let pinned = context.buffer_in::<u32>(MemoryKind::Pinned, 0, 1)?;
        assert_eq!(context.queue()?.download(&pinned)?.wait()?, [0]);
        Ok::<_, ironwave::Error>(())
    });
    assert!(report.to_string().contains("holds zeros"), "{report}");
}
