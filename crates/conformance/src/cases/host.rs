//! The host's code in a queue: host functions and callbacks.

use std::sync::mpsc;

use ironwave_core::{Error, Result, Status};

use crate::fixture::{Fixture, LEN, PATIENCE, assert_error, assert_held, noise, read};

cases! { Device;
    a_host_function_runs_between_its_neighbours,
    a_blocked_host_function_holds_its_queue_and_no_other,
    a_panic_in_a_host_function_fails_its_dependents,
    a_host_function_cannot_wait_for_its_own_queue,
    a_callback_comes_with_no_wait,
    a_callback_on_a_finished_event_comes_too,
    a_callback_receives_the_failure,
    a_callback_may_use_the_runtime,
    a_panic_in_a_callback_stops_no_other,
}

/// Panics without the message that the panic hook would print.
fn panic_quietly() {
    std::panic::resume_unwind(Box::new("on purpose"));
}

fn a_host_function_runs_between_its_neighbours(f: &Fixture) -> Result<()> {
    let (data, observer) = (noise::<u32>(1, LEN), f.manual_queue()?);
    let buffer = f.queue.upload(&data)?;
    let expected = f.churn(&f.queue, &buffer, &data)?;
    let theirs = buffer.clone();
    let seen = f.queue.host_fn(move || read(&observer, &theirs))?;
    f.queue.fill(&buffer, 0)?;
    assert_eq!(seen.wait()??, expected);
    assert_eq!(f.read(&buffer)?, [0; LEN]);
    Ok(())
}

fn a_blocked_host_function_holds_its_queue_and_no_other(f: &Fixture) -> Result<()> {
    let (release, released) = mpsc::channel::<u32>();
    let blocked = f.queue.host_fn(move || released.recv_timeout(PATIENCE))?;
    assert_held(&f.queue.record()?);
    let other = f.context.queue()?;
    assert_eq!(read(&other, &other.upload(&[4_u8])?)?, [4]);
    assert_eq!(other.host_fn(move || release.send(7))?.wait()?, Ok(()));
    assert_eq!(blocked.wait()?, Ok(7));
    Ok(())
}

fn a_panic_in_a_host_function_fails_its_dependents(f: &Fixture) -> Result<()> {
    let buffer = f.resident(&[1_u32])?;
    let called = f.queue.host_fn(panic_quietly)?;
    let filled = f.queue.fill(&buffer, 2)?;
    assert_error!(called.wait(), Error::Panic(_), "on purpose");
    assert_error!(filled.wait(), Error::Panic(_), "on purpose");
    assert_eq!(f.read(&buffer)?, [1]);
    Ok(())
}

fn a_host_function_cannot_wait_for_its_own_queue(f: &Fixture) -> Result<()> {
    let queue = f.queue.clone();
    let waited = f.queue.host_fn(move || queue.finish_blocking())?.wait()?;
    assert_error!(waited, Error::Deadlock(_));
    f.queue.finish_blocking()
}

fn a_callback_comes_with_no_wait(f: &Fixture) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let buffer = f.queue.zeros::<u32>(LEN)?;
    let event = f.run("churn", LEN, (&buffer, 2000_u32))?;
    let theirs = event.clone();
    event.on_finish(move |result| drop(sender.send((result, theirs.status()))));
    assert_eq!(
        receiver.recv_timeout(PATIENCE),
        Ok((Ok(()), Status::Complete))
    );
    Ok(())
}

fn a_callback_on_a_finished_event_comes_too(f: &Fixture) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let event = f.queue.record()?;
    event.wait()?;
    event.on_finish(move |result| drop(sender.send(result)));
    f.queue.finish_blocking()?;
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(Ok(())));
    Ok(())
}

fn a_callback_receives_the_failure(f: &Fixture) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let gate = f.hold(&f.queue)?;
    let event = f.queue.record()?;
    event.on_finish(move |result| drop(sender.send(result)));
    gate.fail("no");
    let failure = Err(Error::UserEvent("no".into()));
    assert_eq!(event.wait(), failure);
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(failure));
    Ok(())
}

fn a_callback_may_use_the_runtime(f: &Fixture) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let (queue, buffer) = (f.context.queue()?, f.queue.buffer::<u32>(2)?);
    let gate = f.runtime.user_event();
    let done = gate.event();
    f.queue.fill(&buffer, 6)?.on_finish(move |_| {
        drop(sender.send(read(&queue, &buffer)));
        gate.complete();
    });
    done.wait()?;
    assert_eq!(receiver.try_recv(), Ok(Ok(vec![6, 6])));
    Ok(())
}

fn a_panic_in_a_callback_stops_no_other(f: &Fixture) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let gate = f.hold(&f.queue)?;
    let event = f.queue.record()?;
    event.on_finish(|_| panic_quietly());
    event.on_finish(move |result| drop(sender.send(result)));
    gate.complete();
    event.wait()?;
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(Ok(())));
    Ok(())
}
