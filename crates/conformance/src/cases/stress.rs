//! Many threads, and long chains.

use ironwave_core::command::Marker;
use ironwave_core::{Error, Event, Result};

use crate::fixture::{Fixture, LEN, advanced, assert_same, launch, noise, read};

cases! { Device;
    threads_share_one_kernel,
    threads_share_one_queue,
    threads_order_their_queues_on_one_buffer,
    a_long_chain_of_kernels_crosses_queues,
    a_very_long_chain_is_released_without_recursion,
    a_very_long_chain_fails_without_recursion,
}

const THREADS: u32 = 6;

fn on_threads(work: impl Fn(u32) -> Result<()> + Sync) -> Result<()> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..THREADS)
            .map(|id| scope.spawn(move || work(id)))
            .collect();
        let mut results = threads.into_iter().map(|thread| thread.join());
        results.try_for_each(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn threads_share_one_kernel(f: &Fixture) -> Result<()> {
    let kernel = f.kernel("advance")?;
    on_threads(|id| {
        let (queue, data) = (f.context.queue()?, noise::<u32>(id.into(), LEN));
        let (buffer, addends) = (queue.upload(&data)?, id * 1000..id * 1000 + 200);
        for addend in addends.clone() {
            launch(&queue, &kernel, LEN, (&buffer, addend))?;
        }
        assert_same(&read(&queue, &buffer)?, &advanced(&data, addends), id);
        Ok(())
    })
}

fn threads_share_one_queue(f: &Fixture) -> Result<()> {
    let (kernel, kinds) = (f.kernel("advance")?, f.kinds());
    on_threads(|id| {
        for (round, &kind) in (0..12).zip(kinds.iter().cycle()) {
            let data = noise::<u32>((id * 100 + round).into(), LEN);
            let buffer = f.filled(kind, &data)?;
            launch(&f.queue, &kernel, LEN, (&buffer, round))?;
            assert_same(&f.read(&buffer)?, &advanced(&data, [round]), (id, kind));
        }
        Ok(())
    })
}

fn threads_order_their_queues_on_one_buffer(f: &Fixture) -> Result<()> {
    let (kernel, data) = (f.kernel("advance")?, noise::<u32>(1, LEN));
    let buffer = f.queue.upload(&data)?;
    // With one addend the order is free, but two launches that overlap lose an update.
    on_threads(|_| {
        let queue = f.context.queue()?;
        (0..40).try_for_each(|_| launch(&queue, &kernel, LEN, (&buffer, 1_u32)).map(drop))
    })?;
    let expected = advanced(&data, (0..THREADS * 40).map(|_| 1));
    assert_same(&f.read(&buffer)?, &expected, "the buffer");
    Ok(())
}

fn a_long_chain_of_kernels_crosses_queues(f: &Fixture) -> Result<()> {
    let queues = [f.manual_queue()?, f.manual_queue()?, f.manual_queue()?];
    let (kernel, data) = (f.kernel("advance")?, noise::<u32>(1, LEN));
    let buffer = f.resident(&data)?;
    let mut last = f.queue.record()?;
    for (addend, queue) in (0..600_u32).zip(queues.iter().cycle()) {
        queue.wait_for(&last)?;
        last = launch(queue, &kernel, LEN, (&buffer, addend))?;
    }
    last.wait()?;
    assert_same(&f.read(&buffer)?, &advanced(&data, 0..600), "the buffer");
    Ok(())
}

/// The end of a chain behind `start`, longer than a stack could unwind.
fn very_long_chain(f: &Fixture, start: Event) -> Result<Event> {
    let queues = [f.context.queue()?, f.context.queue()?];
    let mut links = queues.iter().cycle().take(10_000);
    links.try_fold(start, |last, queue| {
        Ok(queue.enqueue_after(&[last], Marker)?.event())
    })
}

fn a_very_long_chain_is_released_without_recursion(f: &Fixture) -> Result<()> {
    let gate = f.runtime.user_event();
    let end = very_long_chain(f, gate.event())?;
    assert!(!end.status().is_finished());
    gate.complete();
    end.wait()
}

fn a_very_long_chain_fails_without_recursion(f: &Fixture) -> Result<()> {
    let gate = f.runtime.user_event();
    let end = very_long_chain(f, gate.event())?;
    gate.fail("no");
    assert_eq!(end.wait(), Err(Error::UserEvent("no".into())));
    Ok(())
}
