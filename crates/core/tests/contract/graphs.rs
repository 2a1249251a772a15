//! Building, capturing and launching graphs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ironwave_core::command::{Callback, FillBuffer};
use ironwave_core::graph::Step;
use ironwave_core::{Error, Graph, QueueOptions};

use crate::driver::open;

#[test]
fn a_captured_fork_launches_on_two_queues_and_joins() {
    let (driver, context) = open();
    let manual = || context.queue_with(QueueOptions::new().with_manual_order());
    let (a, b) = (manual().unwrap(), manual().unwrap());
    let data = a.buffer::<u8>(1).unwrap();
    a.begin_capture().unwrap();
    let first = a.fill(&data, 1).unwrap();
    b.wait_for(&first).unwrap();
    a.fill(&data, 2).unwrap();
    a.wait_for(&b.fill(&data, 3).unwrap()).unwrap();
    a.fill(&data, 4).unwrap();
    assert!(b.is_capturing() && b.end_capture().is_err() && first.wait().is_err());
    let graph = a.end_capture().unwrap();
    assert!(!b.is_capturing());
    assert_eq!((graph.nodes().len(), graph.edges().count()), (4, 4));
    assert_eq!(driver.with(|state| state.submissions), 0);

    drop(data);
    let mut executable = graph.instantiate().unwrap();
    executable.launch(&a).unwrap();
    insta::assert_snapshot!(driver.take_log().join("\n"), @r"
    q1: fill mem1[0..1] with 0x01
    q1: fill mem1[0..1] with 0x02
    q3: fill mem1[0..1] with 0x03 after q1
    q1: fill mem1[0..1] with 0x04 after q3
    ");
    executable.launch(&b).unwrap();
    assert_eq!(driver.take_log()[0], "q2: marker after q1");
    driver.run();
}

#[test]
fn a_capture_that_cannot_be_whole_gives_no_graph() {
    let (_, context) = open();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    let data = a.buffer::<u8>(1).unwrap();

    a.begin_capture().unwrap();
    b.wait_for(&a.record().unwrap()).unwrap();
    b.fill(&data, 1).unwrap();
    let unjoined = a.end_capture().unwrap_err().to_string();
    assert!(unjoined.contains("queue 2 joined"), "{unjoined}");

    a.begin_capture().unwrap();
    assert!(a.read_blocking(&data, &mut [0]).is_err());
    assert_eq!(a.write(&data, vec![7]).unwrap_err().value, Some(vec![7]));
    let spoilt = a.end_capture().unwrap_err().to_string();
    assert!(spoilt.contains("cannot be part of a graph"), "{spoilt}");
}

#[test]
fn a_failed_branch_fails_its_launch_and_not_the_next() {
    let (driver, context) = open();
    driver.run();
    let queue = context.queue().unwrap();
    let calls = Arc::new(AtomicUsize::new(0));
    let count = calls.clone();
    let fails_once = move || assert_ne!(count.fetch_add(1, SeqCst), 0, "first");
    let mut graph = Graph::new();
    for step in [Callback::new(|| ()), Callback::new(fails_once)] {
        graph.add(Step::new(step).unwrap(), &[]).unwrap();
    }
    let mut executable = graph.instantiate().unwrap();
    let first = executable.launch(&queue).unwrap().wait();
    assert!(matches!(first, Err(Error::Panic(_))), "{first:?}");
    executable.launch(&queue).unwrap().wait().unwrap();
    assert_eq!(calls.load(SeqCst), 2);
}

#[test]
fn edges_decide_the_order_and_cycles_are_refused() {
    let (driver, context) = open();
    let queue = context.queue().unwrap();
    let data = queue.buffer::<u8>(1).unwrap();
    let fill = |value| Step::new(FillBuffer::new(&data, value)).unwrap();
    let mut graph = Graph::new();
    let first = graph.add(fill(1), &[]).unwrap();
    let second = graph.add(fill(2), &[first]).unwrap();
    graph.add_edge(second, first).unwrap();
    assert!(graph.instantiate().is_err());
    assert!(graph.remove_edge(first, second));

    let mut executable = graph.instantiate().unwrap();
    *executable.node_mut(first).unwrap() = fill(3);
    graph.remove(second).unwrap();
    assert!(executable.update(graph.instantiate().unwrap()).is_err());
    executable.launch(&queue).unwrap();
    let log = driver.take_log();
    assert!(
        log[0].ends_with("0x02") && log[1].ends_with("0x03"),
        "{log:?}"
    );
    driver.run();
}

#[test]
fn dropping_the_first_queue_of_a_capture_frees_those_that_joined() {
    let (driver, context) = open();
    driver.run();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    a.begin_capture().unwrap();
    b.wait_for(&a.record().unwrap()).unwrap();
    assert!(b.is_capturing());
    drop(a);
    b.finish_blocking().unwrap();
}

#[test]
fn a_pool_does_not_hand_out_a_block_that_a_graph_uses() {
    let (driver, context) = open();
    let (queue, pool) = (context.queue().unwrap(), context.pool(0).unwrap());
    queue.begin_capture().unwrap();
    let scratch = pool.allocate::<u8>(&queue, 8).unwrap();
    let address = scratch.device_address();
    queue.fill(&scratch, 1).unwrap();
    drop(scratch);
    let graph = queue.end_capture().unwrap();
    let next = pool.allocate::<u8>(&queue, 8).unwrap();
    assert_ne!(next.device_address(), address);
    assert_eq!(pool.usage().reserved, 256);
    assert_eq!(driver.with(|state| state.allocated), 512);
    drop(graph);
    assert_eq!(driver.with(|state| state.allocated), 256);
}
