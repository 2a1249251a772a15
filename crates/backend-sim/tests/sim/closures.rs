//! Rust closures as kernels.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use ironwave_backend_sim::Config;
use ironwave_backend_sim::closure::{Closures, Group, In, Item, Out, Shared};
use ironwave_core::{Buffer, Error, FaultKind, Grid, Local, Null, Queue};
use libtest_mimic::Trial;

use crate::support::{Rig, assert_fault, assert_says, plain};

pub fn trials() -> Vec<Trial> {
    plain![
        items_cover_a_partial_grid_once,
        groups_reduce_in_phases,
        one_buffer_can_be_two_arguments,
        arguments_are_checked,
        bounds_are_those_of_the_slice,
        a_stray_update_is_named_as_one,
        a_panic_fails_the_launch_alone,
        polling_meets_the_step_limit,
        the_seed_orders_groups_and_items,
        a_closure_can_enqueue_but_not_wait,
        names_are_unique,
    ]
}

fn rig(closures: Closures) -> Rig {
    Rig::new(Config::default(), closures)
}

fn scale(item: Item, from: In<f32>, to: Out<f32>, factor: f32) {
    to.set(item.global_id(0), from.get(item.global_id(0)) * factor);
}

fn items_cover_a_partial_grid_once() {
    let rig = rig(
        Closures::new().with("ids", |item: Item, out: Out<[u32; 4]>| {
            let [x, y, z] = [0, 1, 2].map(|d| item.global_id(d) - [1, 2, 3][d]);
            let index = (z * item.global_size(1) + y) * item.global_size(0) + x;
            let group = item.group();
            let facts = [item.local_id(0), group.id(1), group.size(2), group.count(0)];
            out.update(index, |old| [0, 1, 2, 3].map(|i| old[i] + facts[i] as u32));
        }),
    );
    let out = rig.zeros::<[u32; 4]>(5 * 4 * 3);
    let grid = Grid::new([5, 4, 3])
        .with_group([2, 3, 2])
        .with_offset([1, 2, 3]);
    rig.run("ids", grid, &out).unwrap();
    let expected = (0..60).map(|i| [i % 5 % 2, i / 5 % 4 / 3, [2, 2, 1][i as usize / 20], 3]);
    assert_eq!(rig.read(&out), Vec::from_iter(expected));
}

fn groups_reduce_in_phases() {
    let sum = |group: Group, data: In<u32>, total: Out<u64>, tile: Shared<u32>| {
        group.for_each(|item| tile.set(item.local_id(0), data.get(item.global_id(0))));
        for step in (0..group.size(0).ilog2()).rev().map(|bit| 1 << bit) {
            group.for_each(|item| {
                let i = item.local_id(0);
                if i < step {
                    tile.set(i, tile.get(i) + tile.get(i + step));
                }
            });
        }
        total.update(0, |old| old + u64::from(tile.get(0)));
    };
    let rig = rig(Closures::new().with("sum", sum));
    let (data, total) = (
        rig.upload(&Vec::from_iter(0..64_000u32)),
        rig.zeros::<u64>(1),
    );
    rig.run(
        "sum",
        Grid::groups(500, 128),
        (&data, &total, Local::<u32>::new(128)),
    )
    .unwrap();
    assert_eq!(rig.read(&total), [63_999 * 32_000]);
}

fn one_buffer_can_be_two_arguments() {
    let rig = rig(Closures::new().with("scale", scale));
    let data = rig.upload(&[1f32, 2.0]);
    rig.run("scale", 2, (&data, &data, 3f32)).unwrap();
    assert_eq!(rig.read(&data), [3.0, 6.0]);
}

fn arguments_are_checked() {
    let rig = rig(Closures::new().with("scale", scale));
    let (floats, ints) = (rig.zeros::<f32>(1), rig.zeros::<u32>(1));
    let error = rig.run("scale", 1, (&floats, &floats)).unwrap_err();
    assert_says(
        &error,
        &["scale(global const float*, global float*, float)"],
    );
    let error = rig.run("scale", 1, (&floats, &ints, 1f32)).unwrap_err();
    assert!(matches!(error, Error::Argument { index: 1, .. }), "{error}");
    let error = rig.run("scale", 1, (&floats, &floats, 1f64)).unwrap_err();
    assert!(matches!(error, Error::Argument { index: 2, .. }), "{error}");
}

fn bounds_are_those_of_the_slice() {
    let rig = rig(Closures::new().with("scale", scale));
    let (ones, data) = (rig.upload(&[1f32; 4]), rig.zeros::<f32>(4));
    let result = rig.run("scale", 3, (&ones, data.slice(1..3).unwrap(), 1f32));
    let part = "work-item 2 writes element 2 of argument 1 (mem2), whose length is 2";
    assert_fault(result, FaultKind::Memory, &[part]);
    assert_eq!(rig.read(&data)[3], 0.0);
    let result = rig.run("scale", 1, (Null, &data, 1f32));
    assert_fault(
        result,
        FaultKind::Memory,
        &["reads element 0 of argument 0, whose length is 0"],
    );
}

fn a_stray_update_is_named_as_one() {
    let count = |_: Item, total: Out<u32>| _ = total.update(1, |old| old + 1);
    let rig = rig(Closures::new().with("count", count));
    let result = rig.run("count", 1, &rig.zeros::<u32>(1));
    assert_fault(result, FaultKind::Memory, &["atomically updates element 1"]);
}

fn a_panic_fails_the_launch_alone() {
    let rig = rig(Closures::new().with("picky", |item: Item, bad: u32| {
        if item.global_id(0) == bad as usize {
            // As `panic!` does, but with nothing on standard error.
            std::panic::resume_unwind(Box::new("no thanks"));
        }
    }));
    let result = rig.run("picky", 1000, (777u32,));
    assert_fault(
        result,
        FaultKind::Panic,
        &["`picky`", "work-item 777: no thanks"],
    );
    rig.run("picky", 1000, (1000u32,)).unwrap();
}

fn polling_meets_the_step_limit() {
    let closures =
        Closures::new().with("poll", |_: Group, flag: In<u32>| while flag.get(0) == 0 {});
    let rig = Rig::new(Config::default().with_step_limit(10_000), closures);
    let result = rig.run("poll", 1, &rig.zeros::<u32>(1));
    assert_fault(
        result,
        FaultKind::Endless,
        &["work-group 0", "with_step_limit"],
    );
}

fn the_seed_orders_groups_and_items() {
    let order = |seed| {
        let closures = Closures::new().with("log", |item: Item, log: Out<u32>| {
            log.set(
                log.update(0, |n| n + 1) as usize + 1,
                item.global_id(0) as u32,
            );
        });
        let rig = Rig::new(Config::default().with_seed(seed), closures);
        let log = rig.zeros::<u32>(17);
        rig.run("log", Grid::groups(4, 4), &log).unwrap();
        rig.read(&log)
    };
    assert_eq!(order(3), order(3));
    let firsts = BTreeSet::from_iter((0..100).map(|seed| order(seed)[1]));
    assert_eq!(firsts.len(), 16);
}

fn a_closure_can_enqueue_but_not_wait() {
    let handles = Arc::new(OnceLock::<(Queue, Buffer<u32>)>::new());
    let errors = Arc::new(Mutex::new(Vec::new()));
    let (weak, seen) = (Arc::downgrade(&handles), errors.clone());
    let meddle = move |_: Item| {
        let handles = weak.upgrade().unwrap();
        let (queue, out) = handles.get().unwrap();
        drop(queue.buffer::<u32>(1).unwrap());
        let event = queue.fill(out, 7).unwrap();
        assert!(!event.status().is_finished());
        let waits = [event.wait(), queue.read_blocking(out, &mut [0])];
        seen.lock().unwrap().extend(waits.map(Result::unwrap_err));
    };
    let rig = rig(Closures::new().with("meddle", meddle));
    let (_, out) = handles.get_or_init(|| (rig.queue.clone(), rig.zeros(1)));
    rig.launch_on(&rig.queue, "meddle", 1, ()).unwrap();
    // So many that the closure runs inside one of these calls.
    for _ in 0..5000 {
        rig.queue.record().unwrap();
    }
    let errors = errors.lock().unwrap().clone();
    assert!(
        matches!(errors[..], [Error::Deadlock(_), Error::Deadlock(_)]),
        "{errors:?}"
    );
    assert_eq!(rig.read(out), [7]);
}

fn names_are_unique() {
    let twice = Closures::new()
        .with("scale", scale)
        .with("scale", |_: Item| {});
    let error = rig(Closures::new())
        .context
        .build_blocking(&twice.into())
        .unwrap_err();
    assert_says(&error, &["two closures are named `scale`"]);
}
