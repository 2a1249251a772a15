//! What runs when: laziness, the seed, virtual time and the trace.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ironwave_backend_sim::{Config, Trace};
use ironwave_core::{Compare, Grid, MemoryKind, QueueOptions};
use libtest_mimic::Trial;

use crate::support::{Build, Rig, plain};

pub fn trials() -> Vec<Trial> {
    plain![
        nothing_runs_until_the_host_waits,
        unwaited_commands_stay_bounded,
        unwaited_uploads_stay_bounded,
        one_seed_gives_one_trace,
        traces_are_readable,
        a_failure_is_in_the_trace,
        seeds_order_groups_waves_and_kernels,
        only_a_barrier_keeps_waves_in_step,
        a_value_wait_holds_only_its_queue,
        timestamps_follow_virtual_time,
        only_a_plain_run_of_a_c_program_follows_priorities,
    ]
}

fn rig(seed: u64) -> Rig {
    let config = Config::default().with_seed(seed).with_trace(true);
    Rig::new(config, Build::Committed.source("features.cl"))
}

fn nothing_runs_until_the_host_waits() {
    let rig = rig(0);
    let out = rig.queue.zeros::<u32>(8).unwrap();
    let event = rig.launch_on(&rig.queue, "primes", 8, &out).unwrap();
    rig.queue.flush().unwrap();
    assert_eq!(
        (rig.sim.trace(), rig.sim.now()),
        (Trace::default(), Duration::ZERO)
    );
    event.wait().unwrap();
    assert_eq!(rig.sim.trace().entries().len(), 4);
}

fn unwaited_commands_stay_bounded() {
    let finished = || {
        let rig = rig(0);
        let out = rig.context.buffer::<u32>(1).unwrap();
        for value in 0..10_000 {
            rig.queue.fill(&out, value).unwrap();
        }
        rig.sim.trace().entries().len() / 2
    };
    assert_eq!(finished(), 10_000 - 32);
}

fn unwaited_uploads_stay_bounded() {
    let rig = rig(0);
    let host: Arc<[u8]> = vec![1; 16 << 20].into();
    let buffer = rig.context.buffer::<u8>(host.len()).unwrap();
    for _ in 0..64 {
        rig.queue.write(&buffer, host.clone()).unwrap();
        assert!(Arc::strong_count(&host) <= 20);
    }
}

/// Two queues on two devices, joined by an event, a value and a host function.
fn pipeline(seed: u64) -> Trace {
    let rig = rig(seed);
    let (producer, consumer) = (&rig.queue, rig.manual_queue(1));
    let flag = rig
        .context
        .buffer_in::<u32>(MemoryKind::Pinned, 0, 1)
        .unwrap();
    let cleared = producer.fill(&flag, 0).unwrap();
    let (a, b) = (
        rig.upload(&[1f32; 4096]),
        consumer.zeros::<f32>(4096).unwrap(),
    );
    rig.launch_on(producer, "add", 4096, (&a, &a, &a)).unwrap();
    producer.write_value(&flag, 0, 1).unwrap();
    producer.host_fn(|| ()).unwrap();
    rig.launch_on(&consumer, "add", 4096, (&b, &b, &b)).unwrap();
    consumer.wait_for(&cleared).unwrap();
    consumer.wait_value(&flag, 0, Compare::AtLeast, 1).unwrap();
    rig.launch_on(&consumer, "add", 4096, (&a, &b, &b)).unwrap();
    assert_eq!(consumer.download(&b).unwrap().wait().unwrap(), [2.0; 4096]);
    producer.finish_blocking().unwrap();
    assert!(rig.sim.is_replayable());
    rig.sim.trace()
}

fn one_seed_gives_one_trace() {
    let traces = Vec::from_iter((0..48).map(pipeline));
    assert_eq!(traces, Vec::from_iter((0..48).map(pipeline)));
    assert!(BTreeSet::from_iter(traces.iter().map(Trace::to_string)).len() >= 15);
}

fn traces_are_readable() {
    insta::assert_snapshot!("pipeline_seed_1", pipeline(1));
    insta::assert_snapshot!("pipeline_seed_2_with_times", format!("{:#}", pipeline(2)));
}

fn a_failure_is_in_the_trace() {
    let rig = rig(0);
    let out = rig.zeros::<u32>(7);
    rig.launch_on(&rig.queue, "primes", 8, &out).unwrap();
    rig.queue.fill(&out, 1).unwrap().wait().unwrap_err();
    rig.read(&out);
    insta::assert_snapshot!("failure", rig.sim.trace());
}

fn seeds_order_groups_waves_and_kernels() {
    // Each of two kernels has two groups of two waves: 0 to 3, and 4 to 7.
    let order = |seed| {
        let rig = rig(seed);
        let (next, order) = (rig.zeros::<u32>(1), rig.zeros::<u32>(8));
        let events = [0u32, 4].map(|first| {
            let (queue, grid) = (rig.manual_queue(0), Grid::groups(2, 128));
            rig.launch_on(&queue, "tickets", grid, (&next, &order, first))
                .unwrap()
        });
        events.iter().for_each(|event| event.wait().unwrap());
        rig.read(&order)
    };
    let orders = Vec::from_iter((0..100).map(order));
    assert_eq!(orders[7], order(7));
    assert_eq!(
        BTreeSet::from_iter(orders.iter().map(|order| order[0])).len(),
        8
    );
    let changes = |order: &[u32], unit| order.chunk_by(|a, b| a / unit == b / unit).count() - 1;
    assert!(
        orders.iter().any(|order| changes(order, 4) > 1),
        "kernels never interleave"
    );
    let splits_a_group = |order: &Vec<u32>| {
        changes(
            &Vec::from_iter(order.iter().copied().filter(|wave| *wave < 4)),
            2,
        ) > 1
    };
    assert!(orders.iter().any(splits_a_group), "groups never interleave");
}

fn only_a_barrier_keeps_waves_in_step() {
    let is_right = |seed, wait: i32| {
        let rig = rig(seed);
        let out = rig.zeros::<u32>(128);
        rig.run("exchange", Grid::groups(1, 128), (&out, wait))
            .unwrap();
        rig.read(&out) == Vec::from_iter((0..128).rev())
    };
    assert!((0..20).all(|seed| is_right(seed, 1)));
    assert!((0..20).filter(|seed| !is_right(*seed, 0)).count() > 10);
}

fn a_value_wait_holds_only_its_queue() {
    let rig = rig(0);
    let (flag, other) = (rig.zeros::<u64>(1), rig.manual_queue(0));
    let waiting = other
        .wait_value(&flag, 0, Compare::AtLeast, 1 << 40)
        .unwrap();
    rig.queue
        .write_value(&flag, 0, (1 << 40) - 1)
        .unwrap()
        .wait()
        .unwrap();
    assert!((0..5).all(|_| !waiting.status().is_finished()));
    rig.queue.write_value(&flag, 0, 1 << 40).unwrap();
    waiting.wait().unwrap();
}

fn timestamps_follow_virtual_time() {
    let rig = rig(0);
    let queue = rig
        .context
        .queue_with(QueueOptions::new().with_profiling())
        .unwrap();
    let (out, submitted) = (rig.zeros::<u32>(64_000), rig.sim.now());
    let events = [64, 64_000].map(|n| rig.launch_on(&queue, "primes", n, &out).unwrap());
    events[1].wait().unwrap();
    let [small, large] = events.map(|event| event.timestamps().unwrap());
    assert_eq!(Duration::from_nanos(large.submitted), submitted);
    assert!(small.started < small.ended && small.ended <= large.started);
    assert!(large.duration() > 10 * small.duration());
    assert_eq!(Duration::from_nanos(large.ended), rig.sim.now());
}

fn only_a_plain_run_of_a_c_program_follows_priorities() {
    let trace = |config: &Config, priority| {
        let config = config.clone().with_trace(true);
        let rig = Rig::new(config, Build::Committed.source("features.cl"));
        let ends = [0, priority].map(|priority| {
            let options = QueueOptions::new().with_priority(priority);
            let (queue, out) = (
                rig.context.queue_with(options),
                rig.context.buffer::<u32>(8),
            );
            let (queue, out) = (queue.unwrap(), out.unwrap());
            let launches = (0..40).map(|_| rig.launch_on(&queue, "primes", 8, &out).unwrap());
            Vec::from_iter(launches)
        });
        ends.iter().flatten().for_each(|it| it.wait().unwrap());
        rig.sim.trace().to_string()
    };
    let plain = Config::default().for_driver().in_hardware_order();
    let urgent = trace(&plain, 1);
    assert!(urgent.find("q3#40 done").unwrap() < urgent.find("q2#20 done").unwrap());
    assert!(urgent.find("q2#1 done") < urgent.find("q3#40 done"));
    for config in [
        plain.clone().with_checks(true),
        Config::default().for_driver(),
        Config::default(),
    ] {
        assert_eq!(trace(&config, 1), trace(&config, 0));
    }
}
