//! The status and the times of events, and user events.

use std::time::Duration;

use ironwave_core::command::FillBuffer;
use ironwave_core::{Error, QueueOptions, Result, Status};

use crate::fixture::{Fixture, LEN, assert_error, assert_held, eventually, launch, noise, read};

cases! { Device;
    status_only_moves_forward,
    a_user_event_holds_its_queue_and_no_other,
    a_command_waits_for_every_event_in_its_list,
    a_record_covers_nothing_later,
    a_user_event_is_set_from_another_thread,
    timestamps_follow_the_queue,
    timestamps_need_profiling_and_an_end,
}

fn status_only_moves_forward(f: &Fixture) -> Result<()> {
    let data = noise::<u32>(1, LEN);
    let buffer = f.queue.upload(&data)?;
    let gate = f.hold(&f.queue)?;
    let expected = f.churn(&f.queue, &buffer, &data)?;
    let event = f.queue.record()?;
    assert_eq!(
        (gate.event().status(), event.status()),
        (Status::Queued, Status::Queued)
    );
    gate.complete();
    let order = [
        Status::Queued,
        Status::Submitted,
        Status::Running,
        Status::Complete,
    ];
    let mut reached = 0;
    // Asking is all that the host does, so it must be enough to make progress.
    eventually("the event completed", || {
        let status = event.status();
        let rank = order.iter().position(|it| *it == status);
        assert!(
            rank >= Some(reached),
            "{status:?} after {:?}",
            order[reached]
        );
        reached = rank.unwrap_or(reached);
        status == Status::Complete
    });
    assert_eq!(f.read(&buffer)?, expected);
    Ok(())
}

fn a_user_event_holds_its_queue_and_no_other(f: &Fixture) -> Result<()> {
    let buffer = f.resident(&[1_u32; LEN])?;
    // More held queues than a device has hardware queues.
    let mut held = Vec::new();
    for index in 0..40 {
        let queue = f.manual_queue()?;
        let gate = f.hold(&queue)?;
        held.push((gate, queue.fill(&buffer.slice(index..=index)?, 2)?));
    }
    assert_held(&held[0].1);
    let observer = f.manual_queue()?;
    assert_eq!(read(&observer, &buffer)?, [1; LEN]);
    for (gate, filled) in held {
        gate.complete();
        filled.wait()?;
    }
    assert_eq!(f.read(&buffer)?, [&[2; 40][..], &[1; LEN - 40]].concat());
    Ok(())
}

fn a_command_waits_for_every_event_in_its_list(f: &Fixture) -> Result<()> {
    let buffer = f.resident(&[1_u32])?;
    let [early, first, second] = [(); 3].map(|()| f.runtime.user_event());
    let events = [&first, &early, &second, &first].map(|it| it.event());
    early.complete();
    let filled = f
        .queue
        .enqueue_after(&events, FillBuffer::new(&buffer, 2))?;
    first.complete();
    assert_held(&filled.event());
    second.complete();
    filled.wait()?;
    assert_eq!(f.read(&buffer)?, [2]);
    Ok(())
}

fn a_record_covers_nothing_later(f: &Fixture) -> Result<()> {
    let filled = f.queue.fill(&f.queue.buffer::<u32>(LEN)?, 1)?;
    let record = f.queue.record()?;
    let gate = f.hold(&f.queue)?;
    record.wait()?;
    assert_eq!(filled.status(), Status::Complete);
    gate.complete();
    f.queue.finish_blocking()
}

fn a_user_event_is_set_from_another_thread(f: &Fixture) -> Result<()> {
    let gate = f.hold(&f.queue)?;
    let download = f.queue.download(&f.queue.upload(&[3_u8])?)?;
    let event = download.event();
    let setter = std::thread::spawn(move || {
        assert_held(&event);
        gate.complete();
    });
    assert_eq!(download.wait()?, [3]);
    assert!(setter.join().is_ok());
    Ok(())
}

fn timestamps_follow_the_queue(f: &Fixture) -> Result<()> {
    let queue = f.context.queue_with(QueueOptions::new().with_profiling())?;
    let (kernel, buffer) = (f.kernel("churn")?, queue.buffer::<u32>(3 * LEN)?);
    let events = [
        queue.write(&buffer, vec![1; 3 * LEN])?.event(),
        launch(&queue, &kernel, LEN, (&buffer, 2000_u32))?,
        queue.fill(&buffer.cast::<[u32; 3]>()?, [1, 2, 3])?,
        queue.record()?,
    ];
    queue.finish_blocking()?;
    let mut previous_end = 0;
    for event in &events {
        let times = event.timestamps()?;
        let is_ordered = times.submitted <= times.started && times.started <= times.ended;
        assert!(
            is_ordered && previous_end <= times.ended,
            "{event:?}: {times:?}"
        );
        previous_end = times.ended;
    }
    let took = events[1].timestamps()?.duration();
    assert!(took > Duration::ZERO);
    assert!(events[3].elapsed_since(&events[0])? >= took);
    Ok(())
}

fn timestamps_need_profiling_and_an_end(f: &Fixture) -> Result<()> {
    let plain = f.queue.record()?;
    plain.wait()?;
    assert_error!(plain.timestamps(), Error::Invalid { .. }, "profiling");
    let queue = f.context.queue_with(QueueOptions::new().with_profiling())?;
    let gate = f.hold(&queue)?;
    let held = queue.record()?;
    assert_error!(held.timestamps(), Error::Invalid { .. }, "not finished");
    gate.complete();
    held.wait()?;
    held.timestamps().map(drop)
}
