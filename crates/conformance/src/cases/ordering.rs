//! Order within a queue, and between queues: automatic, by events, and none.

use ironwave_core::{ReadOnly, Result};

use crate::fixture::{Fixture, LEN, advanced, assert_held, assert_same, launch, noise, read};

cases! { Device;
    one_queue_keeps_its_order,
    a_read_follows_a_write_on_another_queue,
    a_write_follows_a_read_on_another_queue,
    queues_take_turns_on_every_kind,
    readers_do_not_wait_for_each_other,
    disjoint_slices_do_not_wait_for_each_other,
    a_manual_queue_waits_only_for_events,
    a_wait_holds_the_commands_behind_it,
    events_order_queues_of_different_contexts,
}

fn one_queue_keeps_its_order(f: &Fixture) -> Result<()> {
    let data = noise::<u32>(1, LEN);
    let (buffer, copy) = (f.queue.upload(&data)?, f.queue.buffer(LEN)?);
    let churned = f.churn(&f.queue, &buffer, &data)?;
    f.queue.copy(&buffer, &copy)?;
    f.queue.fill(&buffer, 4)?;
    f.run("advance", LEN, (&buffer, 1_u32))?;
    assert_eq!(f.read(&buffer)?, advanced(&[4; LEN], [1]));
    assert_eq!(f.read(&copy)?, churned);
    Ok(())
}

fn a_read_follows_a_write_on_another_queue(f: &Fixture) -> Result<()> {
    let (data, reader) = (noise::<u32>(1, LEN), f.context.queue()?);
    let buffer = f.resident(&data)?;
    let gate = f.hold(&f.queue)?;
    let expected = f.churn(&f.queue, &buffer, &data)?;
    let download = reader.download(&buffer.slice(LEN - 1..)?)?;
    assert_held(&download.event());
    gate.complete();
    assert_eq!(download.wait()?, expected[LEN - 1..]);
    Ok(())
}

fn a_write_follows_a_read_on_another_queue(f: &Fixture) -> Result<()> {
    let (buffer, writer) = (f.resident(&[1_u32; LEN])?, f.context.queue()?);
    let gate = f.hold(&f.queue)?;
    let download = f.queue.download(&buffer)?;
    assert_held(&writer.fill(&buffer, 2)?);
    gate.complete();
    assert_eq!(download.wait()?, [1; LEN]);
    assert_eq!(f.read(&buffer)?, [2; LEN]);
    Ok(())
}

fn queues_take_turns_on_every_kind(f: &Fixture) -> Result<()> {
    let queues = [f.context.queue()?, f.context.queue()?, f.context.queue()?];
    let (kernel, data) = (f.kernel("advance")?, noise::<u32>(1, LEN));
    for kind in f.kinds() {
        let buffer = f.filled(kind, &data)?;
        let churned = f.churn(&f.queue, &buffer, &data)?;
        for (addend, queue) in (0..12_u32).zip(queues.iter().cycle()) {
            launch(queue, &kernel, LEN, (&buffer, addend))?;
        }
        assert_same(&f.read(&buffer)?, &advanced(&churned, 0..12), kind);
    }
    Ok(())
}

fn readers_do_not_wait_for_each_other(f: &Fixture) -> Result<()> {
    let (shared, other) = (f.resident(&[3_u32; LEN])?, f.context.queue()?);
    let (held, free) = (f.queue.buffer::<u32>(LEN)?, f.queue.buffer::<u32>(LEN)?);
    let (add, address) = (f.kernel("add")?, f.queue.buffer::<u64>(1)?);
    let gate = f.hold(&f.queue)?;
    launch(&f.queue, &add, LEN, (&shared, &shared, &held))?;
    f.run("address_of", 1, (ReadOnly(&shared), &address))?;
    launch(&other, &add, LEN, (&shared, &shared, &free))?;
    assert_eq!(read(&other, &free)?, [6; LEN]);
    gate.complete();
    assert_eq!(f.read(&held)?, [6; LEN]);
    Ok(())
}

fn disjoint_slices_do_not_wait_for_each_other(f: &Fixture) -> Result<()> {
    let other = f.context.queue()?;
    for kind in f.kinds() {
        let buffer = f.filled(kind, &[0_u32; 2 * LEN])?;
        let gate = f.hold(&f.queue)?;
        f.run("advance", LEN, (buffer.slice(..LEN)?, 1_u32))?;
        other.fill(&buffer.slice(LEN..)?, 2)?.wait()?;
        gate.complete();
        assert_same(
            &read(&other, &buffer)?,
            &[[1; LEN], [2; LEN]].concat(),
            kind,
        );
    }
    Ok(())
}

fn a_manual_queue_waits_only_for_events(f: &Fixture) -> Result<()> {
    let (writer, reader) = (f.manual_queue()?, f.manual_queue()?);
    let buffer = f.resident(&[1_u32; LEN])?;
    let gate = f.hold(&writer)?;
    let filled = writer.fill(&buffer, 2)?;
    assert_eq!(read(&reader, &buffer)?, [1; LEN]);
    assert_held(&reader.wait_for(&filled)?);
    gate.complete();
    assert_eq!(read(&reader, &buffer)?, [2; LEN]);
    Ok(())
}

fn a_wait_holds_the_commands_behind_it(f: &Fixture) -> Result<()> {
    let (writer, reader) = (f.manual_queue()?, f.manual_queue()?);
    let mut expected = noise::<u32>(1, LEN);
    let buffer = f.resident(&expected)?;
    for _ in 0..3 {
        expected = f.churn(&writer, &buffer, &expected)?;
        reader.wait_for(&writer.record()?)?;
        assert_eq!(read(&reader, &buffer)?, expected);
    }
    Ok(())
}

fn events_order_queues_of_different_contexts(f: &Fixture) -> Result<()> {
    let other = f.sibling()?;
    let (ours, theirs) = (f.resident(&[1_u32])?, other.resident(&[1_u32])?);
    let gate = f.hold(&f.queue)?;
    other.queue.wait_for(&f.queue.fill(&ours, 2)?)?;
    assert_held(&other.queue.fill(&theirs, 3)?);
    gate.complete();
    assert_eq!((other.read(&theirs)?, f.read(&ours)?), (vec![3], vec![2]));
    Ok(())
}
