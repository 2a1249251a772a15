//! The Rust API, with closures as kernels.

use std::sync::mpsc;

use ironwave::report::Kind::{BadLaunch, StreamRace};
use ironwave::sim::Simulator;
use ironwave::sim::closure::{Closures, In, Item, Out};
use ironwave::{Arguments, Context, Event, Program, Queue, QueueOptions, Runtime};

use crate::rig::{Outcome, Rig, checked, text};

struct Safe {
    context: Context,
    program: Program,
}

impl Rig for Safe {
    fn on(sim: Simulator) -> Self {
        let closures = Closures::new()
            .with("produce", |item: Item, out: Out<u32>| {
                out.set(item.global_id(0), 1)
            })
            .with("count", |_: Item, out: Out<u32>| {
                _ = out.update(0, |old| old + 1)
            })
            .with("consume", |item: Item, from: In<u32>, to: Out<u32>| {
                to.set(item.global_id(0), from.get(item.global_id(0)));
            });
        let context = Runtime::new(sim).unwrap().context().unwrap();
        let program = context.build_blocking(&closures.into()).unwrap();
        Self { context, program }
    }
}

impl Safe {
    fn manual(&self) -> ironwave::Result<Queue> {
        self.context
            .queue_with(QueueOptions::new().with_manual_order())
    }

    fn launch(&self, queue: &Queue, name: &str, args: impl Arguments) -> ironwave::Result<Event> {
        // SAFETY: a closure cannot leave its buffers.
        unsafe { queue.launch(&self.program.kernel(name)?, 100, args) }
    }
}

fn produce_and_consume(rig: &Safe, is_fixed: bool) -> Outcome {
    let (a, b) = (rig.manual()?, rig.manual()?);
    let (d, o) = (a.buffer::<u32>(150)?, a.buffer::<u32>(100)?);
    let produced = rig.launch(&a, "produce", (&d.slice(50..)?,))?;
    if is_fixed {
        b.wait_for(&produced)?;
    }
    Ok(rig.launch(&b, "consume", (&d, &o)).map(drop)?)
}

#[test]
fn closures_on_manual_queues_race() {
    insta::assert_snapshot!(text(&Safe::pair(StreamRace, produce_and_consume)));
}

#[test]
fn a_listener_hears_of_a_finding_when_it_is_made() -> Outcome {
    let (sim, (sender, heard)) = (checked(0), mpsc::channel());
    sim.on_finding(move |finding| sender.send(finding.kind).unwrap());
    produce_and_consume(&Safe::on(sim), false)?;
    assert_eq!(
        heard.try_iter().filter(|kind| *kind == StreamRace).count(),
        1
    );
    Ok(())
}

#[test]
fn automatic_order_counts_though_the_first_command_has_run() {
    Safe::silent(|rig| {
        let (first, busy) = (rig.context.queue()?, rig.context.queue()?);
        let (d, other) = (first.zeros::<u32>(100)?, busy.buffer::<u32>(100)?);
        for _ in 0..100 {
            rig.context.queue()?.download(&d)?;
            rig.launch(&busy, "produce", (&other,))?;
            busy.finish_blocking()?;
        }
        rig.launch(&first, "produce", (&d,))?;
        Ok(busy.download(&d)?.wait().map(drop)?)
    });
}

#[test]
fn a_pool_and_automatic_order_need_no_event() {
    Safe::silent(|rig| {
        let (a, b, pool) = (
            rig.context.queue()?,
            rig.context.queue()?,
            rig.context.pool(0)?,
        );
        for _ in 0..3 {
            let d = pool.allocate::<u32>(&a, 100)?;
            rig.launch(&b, "produce", (&d,))?;
        }
        Ok(())
    });
}

#[test]
fn updates_are_atomic() {
    Safe::silent(|rig| {
        let (a, b) = (rig.manual()?, rig.manual()?);
        let counter = a.zeros::<u32>(1)?;
        a.finish_blocking()?;
        rig.launch(&a, "count", (&counter,))?;
        Ok(rig.launch(&b, "count", (&counter,)).map(drop)?)
    });
}

#[test]
fn a_bus_signal_orders_two_contexts() {
    Safe::pair(StreamRace, |rig, is_fixed| {
        let (owner, runtime) = (rig.context.queue()?, rig.context.runtime());
        let writer = runtime.create_context(&runtime.devices()[1..])?.queue()?;
        let target = rig.context.bus_buffer::<u32>(0, 16)?;
        let address = owner.make_resident_blocking(&target)?;
        // SAFETY: the simulator reports stray writes.
        let view = unsafe { writer.context().external_buffer::<u32>(0, address, 16) }?;
        writer.fill(&view, 7)?;
        writer.write_signal(&view, 1)?;
        if is_fixed {
            owner.wait_signal(&target, 1)?;
        }
        owner.download(&target)?.wait()?;
        Ok(writer.finish_blocking()?)
    });
}

#[test]
fn a_refused_launch_is_a_finding() {
    Safe::broken(BadLaunch, |rig| {
        assert!(rig.launch(&rig.manual()?, "produce", (1u32,)).is_err());
        Ok(())
    });
}
