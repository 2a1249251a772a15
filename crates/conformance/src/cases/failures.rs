//! How a failure reaches what depends on it, and how a queue goes on.

use ironwave_core::{Compare, Error, MemoryKind, Result, Status};

use crate::fixture::{Fixture, LEN, assert_error, read};

cases! { Device;
    a_failure_skips_the_commands_behind_it,
    a_failure_follows_events_to_other_queues,
    a_failure_follows_a_buffer_to_other_queues,
    a_failed_transfer_gives_its_buffer_back,
    a_dropped_user_event_fails,
    a_failed_map_leaves_the_buffer_usable,
    a_failure_ends_a_value_wait_behind_it,
}

fn cancelled() -> Error {
    Error::UserEvent("cancelled".into())
}

fn a_failure_skips_the_commands_behind_it(f: &Fixture) -> Result<()> {
    let buffer = f.queue.buffer::<u32>(LEN)?;
    let before = f.queue.fill(&buffer, 1)?;
    let gate = f.hold(&f.queue)?;
    let launched = f.run("advance", LEN, (&buffer, 1_u32))?;
    let called = f.queue.host_fn(|| panic!("a skipped host function ran"))?;
    gate.fail("cancelled");
    let after = f.queue.fill(&buffer, 3)?;
    assert_eq!(after.wait(), Err(cancelled()));
    assert_eq!(launched.status(), Status::Failed(cancelled()));
    assert_eq!(called.event().wait(), Err(cancelled()));
    assert_eq!(before.status(), Status::Complete);
    assert_eq!(f.read(&buffer)?, [1; LEN]);
    Ok(())
}

fn a_failure_follows_events_to_other_queues(f: &Fixture) -> Result<()> {
    let (second, third) = (f.manual_queue()?, f.manual_queue()?);
    let buffer = f.resident(&[1_u32])?;
    let gate = f.hold(&second)?;
    third.wait_for(&second.record()?)?;
    let filled = third.fill(&buffer, 2)?;
    gate.fail("cancelled");
    assert_eq!(filled.wait(), Err(cancelled()));
    assert_eq!(read(&third, &buffer)?, [1]);
    assert_eq!(f.queue.wait_for(&filled)?.wait(), Err(cancelled()));
    Ok(())
}

fn a_failure_follows_a_buffer_to_other_queues(f: &Fixture) -> Result<()> {
    let (stale, unrelated) = (f.resident(&[1_u32])?, f.resident(&[5_u32])?);
    let (reader, bystander) = (f.context.queue()?, f.context.queue()?);
    let gate = f.hold(&f.queue)?;
    f.queue.fill(&stale, 2)?;
    let download = reader.download(&stale)?;
    gate.fail("cancelled");
    assert_error!(download.wait(), Error::UserEvent(_), "cancelled");
    assert_eq!(read(&bystander, &unrelated)?, [5]);
    Ok(())
}

fn a_failed_transfer_gives_its_buffer_back(f: &Fixture) -> Result<()> {
    let buffer = f.resident(&[1_u32, 2])?;
    let gate = f.hold(&f.queue)?;
    let write = f.queue.write(&buffer, vec![3, 4])?;
    gate.fail("cancelled");
    let failed = write.wait().err().map(|it| (it.error, it.value));
    assert_eq!(failed, Some((cancelled(), Some(vec![3, 4]))));
    assert_eq!(f.read(&buffer)?, [1, 2]);
    Ok(())
}

fn a_dropped_user_event_fails(f: &Fixture) -> Result<()> {
    drop(f.hold(&f.queue)?);
    assert_error!(f.queue.finish_blocking(), Error::UserEvent(_), "dropped");
    f.queue.finish_blocking()
}

fn a_failed_map_leaves_the_buffer_usable(f: &Fixture) -> Result<()> {
    for kind in f.kinds().into_iter().filter(|&it| it != MemoryKind::Device) {
        let buffer = f.filled(kind, &[1_u32; LEN])?;
        let gate = f.hold(&f.queue)?;
        let map = f.queue.map(&buffer)?;
        gate.fail("cancelled");
        assert_error!(map.wait(), Error::UserEvent(_));
        f.run("advance", LEN, (&buffer, 1_u32))?;
        assert_eq!(*f.queue.map(&buffer)?.wait()?, [32; LEN], "{kind:?}");
    }
    Ok(())
}

fn a_failure_ends_a_value_wait_behind_it(f: &Fixture) -> Result<()> {
    let flag = f.resident(&[0_u32])?;
    let gate = f.hold(&f.queue)?;
    let never_met = f.queue.wait_value(&flag, 0, Compare::Equal, 1)?;
    gate.fail("cancelled");
    assert_eq!(never_met.wait(), Err(cancelled()));
    Ok(())
}
