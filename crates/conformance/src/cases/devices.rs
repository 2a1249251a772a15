//! Work that spans two devices of one context.

use ironwave_core::{Compare, Error, MemoryKind, Queue, QueueOptions, Result};

use crate::fixture::{
    Fixture, LEN, SUITE, advanced, assert_error, assert_held, assert_same, launch, noise, read,
};

cases! { TwoDevices;
    devices_take_turns_on_every_kind,
    an_event_orders_a_copy_between_devices,
    a_value_signals_another_device,
    a_context_may_hold_only_the_second_device,
}

fn queues(f: &Fixture, options: QueueOptions) -> Result<[Queue; 2]> {
    let on = |device: usize| f.context.queue_with(options.with_device(device));
    Ok([on(0)?, on(1)?])
}

fn devices_take_turns_on_every_kind(f: &Fixture) -> Result<()> {
    let queues = queues(f, QueueOptions::new())?;
    assert_ne!(queues[0].device(), queues[1].device());
    let (kernel, data) = (f.kernel("advance")?, noise::<u32>(1, LEN));
    for kind in f.kinds() {
        let buffer = f.filled(kind, &data)?;
        let churned = f.churn(&queues[1], &buffer, &data)?;
        for (addend, queue) in (0..10_u32).zip(queues.iter().cycle()) {
            launch(queue, &kernel, LEN, (&buffer, addend))?;
        }
        assert_same(&f.read(&buffer)?, &advanced(&churned, 0..10), kind);
    }
    Ok(())
}

fn an_event_orders_a_copy_between_devices(f: &Fixture) -> Result<()> {
    let [first, second] = queues(f, QueueOptions::new().with_manual_order())?;
    let data = noise::<u32>(1, LEN);
    let here = f.resident(&data)?;
    let there = f.context.buffer_in::<u32>(MemoryKind::Device, 1, LEN)?;
    let gate = f.hold(&first)?;
    let expected = f.churn(&first, &here, &data)?;
    second.wait_for(&first.record()?)?;
    assert_held(&second.copy(&here, &there)?);
    gate.complete();
    assert_eq!(read(&second, &there)?, expected);
    Ok(())
}

fn a_value_signals_another_device(f: &Fixture) -> Result<()> {
    let [first, second] = queues(f, QueueOptions::new().with_manual_order())?;
    let data = noise::<u32>(1, LEN);
    let (buffer, flag) = (f.resident(&data)?, f.filled(MemoryKind::Pinned, &[0_u32])?);
    second.wait_value(&flag, 0, Compare::Equal, 1)?;
    let download = second.download(&buffer)?;
    let expected = f.churn(&first, &buffer, &data)?;
    first.write_value(&flag, 0, 1)?;
    assert_eq!(download.wait()?, expected);
    Ok(())
}

fn a_context_may_hold_only_the_second_device(f: &Fixture) -> Result<()> {
    let devices = f.context.devices();
    let context = f.runtime.create_context(&devices[1..2])?;
    assert!(context.contains(&devices[1]) && !context.contains(&devices[0]));
    let beyond = context.queue_with(QueueOptions::new().with_device(1));
    assert_error!(beyond, Error::Invalid { .. }, "no device 1");
    let (queue, source) = (context.queue()?, f.source(&SUITE));
    let (kernel, buffer) = (
        context.build_blocking(&source)?.kernel("advance")?,
        queue.zeros::<u32>(LEN)?,
    );
    launch(&queue, &kernel, LEN, (&buffer, 9_u32))?;
    assert_eq!(read(&queue, &buffer)?, [9; LEN]);
    Ok(())
}
