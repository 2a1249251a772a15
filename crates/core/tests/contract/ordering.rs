//! What reaches the driver, when, and behind which fences.

use ironwave_core::command::FillBuffer;
use ironwave_core::{Error, QueueOptions, ReadOnly, Status};

use crate::driver::{kernel, open};

#[test]
fn queues_wait_for_each_other_only_over_conflicting_bytes() {
    let (driver, context) = open();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    let k = kernel(&context, "uchar* x");
    let data = context.buffer::<u8>(8).unwrap();
    let (low, high) = (data.slice(..4).unwrap(), data.slice(4..).unwrap());
    a.fill(&low, 1).unwrap();
    b.fill(&high, 2).unwrap();
    // SAFETY: this driver runs nothing.
    unsafe {
        b.launch(&k, 1, (ReadOnly(&low),)).unwrap();
        b.launch(&k, 1, (ReadOnly(&low),)).unwrap();
        a.launch(&k, 1, (ReadOnly(&low),)).unwrap();
    }
    a.fill(&low, 3).unwrap();
    let manual = context.queue_with(QueueOptions::new().with_manual_order());
    manual.unwrap().fill(&data, 4).unwrap();
    insta::assert_snapshot!(driver.take_log().join("\n"), @r"
    q1: fill mem1[0..4] with 0x01
    q2: fill mem1[4..8] with 0x02
    q2: launch k(mem1[0..4]) grid [1] group [1] after q1
    q2: launch k(mem1[0..4]) grid [1] group [1]
    q1: launch k(mem1[0..4]) grid [1] group [1]
    q1: fill mem1[0..4] with 0x03 after q2
    q3: fill mem1[0..8] with 0x04
    ");
    driver.run();
}

#[test]
fn order_survives_more_slices_than_are_tracked_exactly() {
    let (driver, context) = open();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    let data = context.buffer::<u8>(1000).unwrap();
    for index in 0..1000 {
        a.fill(&data.slice(index..=index).unwrap(), 1).unwrap();
    }
    driver.take_log();
    b.fill(&data.slice(..1).unwrap(), 2).unwrap();
    assert_eq!(
        driver.take_log(),
        ["q2: fill mem1[0..1] with 0x02 after q1"]
    );
    driver.run();
}

#[test]
fn the_driver_sees_nothing_that_waits_on_the_host() {
    let (driver, context) = open();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    let (data, gate) = (a.buffer::<u8>(4).unwrap(), context.runtime().user_event());
    a.enqueue_after(&[gate.event()], FillBuffer::new(&data, 1))
        .unwrap();
    let second = b.fill(&data, 2).unwrap();
    assert_eq!(second.status(), Status::Queued);
    assert_eq!(driver.with(|state| state.submissions), 0);
    driver.run();
    gate.complete();
    second.wait().unwrap();
    let log = driver.take_log();
    assert!(
        log[0].ends_with("0x01") && log[1].contains("0x02"),
        "{log:?}"
    );
}

#[test]
fn a_million_dependent_commands_release_without_recursion() {
    let (driver, context) = open();
    driver.run();
    driver.with(|state| state.is_quiet = true);
    let queues = [context.queue().unwrap(), context.queue().unwrap()];
    let gate = context.runtime().user_event();
    let chain = queues.iter().cycle().take(1_000_000);
    let last = chain.fold(gate.event(), |last, queue| queue.wait_for(&last).unwrap());
    gate.fail("no");
    assert_eq!(last.wait(), Err(Error::UserEvent("no".into())));
}

#[test]
fn a_failure_lasts_until_a_wait_reports_it() {
    let (driver, context) = open();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    let data = a.buffer::<u8>(4).unwrap();
    let lost = Error::DeviceLost("fault".into());
    let failing = a.write(&data, vec![1; 4]).unwrap();
    driver.fail_last(lost.clone());
    assert_eq!(failing.event().status(), Status::Failed(lost.clone()));

    assert_eq!(b.download(&data).unwrap().wait().unwrap_err().error, lost);
    b.download(&data).unwrap().wait().unwrap();

    let skipped = a.fill(&data, 2).unwrap();
    let failed = failing.wait().unwrap_err();
    assert_eq!(
        (failed.error, failed.value),
        (lost.clone(), Some(vec![1; 4]))
    );
    assert_eq!(skipped.wait(), Err(lost));
    a.fill(&data, 3).unwrap().wait().unwrap();
    assert!(!driver.take_log().concat().contains("0x02"));
}

#[test]
fn an_isolated_failure_reaches_only_those_who_list_it() {
    let (driver, context) = open();
    driver.run();
    let queue = context.queue_with(QueueOptions::new().with_isolated_failures());
    let (queue, gate) = (queue.unwrap(), context.runtime().user_event());
    let failing = queue.wait_for(&gate.event()).unwrap();
    let (bystander, dependent) = (queue.record().unwrap(), queue.wait_for(&failing).unwrap());
    gate.fail("no");
    assert_eq!(bystander.wait(), Ok(()));
    assert_eq!(dependent.wait(), Err(Error::UserEvent("no".into())));
}

#[test]
fn a_refusal_reaches_the_caller_either_way() {
    let (driver, context) = open();
    driver.run();
    let queue = context.queue().unwrap();
    let data = context.register(vec![0u8; 4]).unwrap();
    let refused = Error::DeviceLost("refused".into());

    driver.with(|state| state.refuse_next = true);
    assert_eq!(queue.map(&data).unwrap_err(), refused);
    queue.fill(&data, 1).unwrap().wait().unwrap();

    let gate = context.runtime().user_event();
    let held = queue.enqueue_after(&[gate.event()], FillBuffer::new(&data, 2));
    driver.with(|state| state.refuse_next = true);
    gate.complete();
    assert_eq!(held.unwrap().wait().unwrap_err().error, refused);
}

#[test]
fn a_host_function_cannot_wait_for_its_own_queue() {
    let (driver, context) = open();
    driver.run();
    let queue = context.queue().unwrap();
    let (inner, data) = (queue.clone(), queue.buffer::<u8>(1).unwrap());
    let waits = move || {
        [
            inner.finish_blocking(),
            inner.read_blocking(&data, &mut [0]),
        ]
    };
    for result in queue.host_fn(waits).unwrap().wait().unwrap() {
        assert!(matches!(result, Err(Error::Deadlock(_))), "{result:?}");
    }
    queue.finish_blocking().unwrap();
}

#[test]
fn objects_of_other_contexts_and_runtimes_are_refused() {
    let ((_, context), (_, stranger)) = (open(), open());
    let queue = context.queue().unwrap();
    let sibling = context.runtime().create_context(context.devices()).unwrap();
    let errors = [
        queue.fill(&sibling.buffer(1).unwrap(), 0u8),
        queue.wait_for(&stranger.runtime().user_event().event()),
    ];
    insta::assert_snapshot!(errors.map(|e| e.unwrap_err().to_string()).join("\n"), @r"
    invalid buffer: it belongs to another context than the queue
    invalid event: it belongs to another runtime
    ");
}

#[test]
fn a_held_command_fails_with_a_listed_command_of_its_own_isolated_queue() {
    let (driver, context) = open();
    let queue = context.queue_with(QueueOptions::new().with_isolated_failures());
    let queue = queue.unwrap();
    let (data, gate) = (
        queue.buffer::<u8>(1).unwrap(),
        context.runtime().user_event(),
    );
    let first = queue.record().unwrap();
    let fill = |events: &[_]| queue.enqueue_after(events, FillBuffer::new(&data, 1));
    let listing = fill(&[first.clone(), gate.event()]).unwrap();
    let other = fill(&[]).unwrap();
    let lost = Error::DeviceLost("fault".into());
    driver.fail_last(lost.clone());
    assert_eq!(first.wait(), Err(lost.clone()));
    gate.complete();
    assert_eq!(listing.wait().unwrap_err().error, lost);
    other.wait().unwrap();
    assert_eq!(driver.take_log().len(), 1);
}
