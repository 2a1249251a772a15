//! Queues and events: order, failure, callbacks and profiling.

use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::time::Duration;

use crate::*;

const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

cases! {
    Sim: a_missing_wait_shows_under_some_seed, flushed_work_runs_with_no_further_call;
    Both: commands_pass_those_that_wait, barriers_and_markers_order, a_failed_user_event_fails_its_dependents,
        callbacks_come_at_their_status, profiling_is_ordered, properties_are_checked;
}

fn a_missing_wait_shows_under_some_seed(_: &Fixture) {
    let outcomes = |waits: usize| -> BTreeSet<u32> {
        let outcome = |seed| {
            let fixture = Fixture::new(simulator(seed));
            let (queue, mem) = (
                fixture.queue_with(OUT_OF_ORDER),
                Mem::new(&fixture.context, 0, 4).unwrap(),
            );
            let first = [queue.enqueue_write(&mem, 0, &[1_u32], &[]).unwrap()];
            queue
                .enqueue_write(&mem, 0, &[2_u32], &first[..waits])
                .unwrap();
            queue.finish().unwrap();
            fixture.read(&mem)[0]
        };
        (0..16).map(outcome).collect()
    };
    assert_eq!((outcomes(0), outcomes(1)), ([1, 2].into(), [2].into()));
}

fn flushed_work_runs_with_no_further_call(fixture: &Fixture) {
    let (mem, flag) = (fixture.buffer(&[1]), std::sync::atomic::AtomicU32::new(0));
    let bytes = NonNull::slice_from_raw_parts(NonNull::from(&flag).cast(), 4);
    // SAFETY: the flag is only polled, and outlives the command.
    unsafe { fixture.queue.enqueue_read_raw(&mem, 0, bytes, &[]) }.unwrap();
    fixture.queue.flush().unwrap();
    let has_arrived = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        flag.load(std::sync::atomic::Ordering::SeqCst) == 1
    });
    fixture.queue.finish().unwrap();
    assert!(has_arrived);
}

fn commands_pass_those_that_wait(fixture: &Fixture) {
    let (queue, gate) = (
        fixture.queue_with(OUT_OF_ORDER),
        [Event::user(&fixture.context)],
    );
    let mem = fixture.buffer(&[0; 80]);
    let write = |index: usize| {
        queue
            .enqueue_write(&mem, 4 * index, &[1_u32], &gate[..index % 2])
            .unwrap()
    };
    // That is more than the queue has lanes at first.
    let events: Vec<_> = (0..80).map(write).collect();
    events
        .iter()
        .step_by(2)
        .for_each(|event| event.wait().unwrap());
    assert_eq!(
        (fixture.read(&mem), events[1].status()),
        ([1, 0].repeat(40), CL_QUEUED)
    );
    gate[0].set_status(CL_COMPLETE).unwrap();
    queue.finish().unwrap();
    assert_eq!(fixture.read(&mem), [1; 80]);
}

fn barriers_and_markers_order(fixture: &Fixture) {
    let (queue, gate) = (
        fixture.queue_with(OUT_OF_ORDER),
        [Event::user(&fixture.context)],
    );
    let mem = fixture.buffer(&[0, 0, 0]);
    queue.enqueue_write(&mem, 0, &[1_u32], &gate).unwrap();
    let marker = queue.enqueue_marker(&[]).unwrap();
    queue
        .enqueue_write(&mem, 4, &[2_u32], &[])
        .unwrap()
        .wait()
        .unwrap();
    queue.enqueue_barrier(&[]).unwrap();
    let copy = queue.enqueue_copy((&mem, 0), (&mem, 8), 4, &[]).unwrap();
    assert_eq!([marker.status(), copy.status()], [CL_QUEUED; 2]);
    gate[0].set_status(CL_COMPLETE).unwrap();
    Event::wait_all(&[marker, copy]).unwrap();
    assert_eq!(fixture.read(&mem), [1, 2, 1]);
}

fn a_failed_user_event_fails_its_dependents(fixture: &Fixture) {
    let (mem, gate) = (fixture.buffer(&[1]), [Event::user(&fixture.context)]);
    let write = fixture
        .queue
        .enqueue_write(&mem, 0, &[2_u32], &gate)
        .unwrap();
    assert_eq!(gate[0].status(), CL_SUBMITTED);
    let set = |status| code(gate[0].set_status(status));
    assert_eq!(
        [set(1), set(-9), set(0)],
        [CL_INVALID_VALUE, CL_SUCCESS, CL_INVALID_OPERATION]
    );
    fixture.queue.finish().unwrap();
    let in_wait_list = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    assert_eq!([gate[0].status(), write.status()], [-9, in_wait_list]);
    assert_eq!(
        code(fixture.queue.read::<u8>(&mem, 0, 1, &gate)),
        in_wait_list
    );
    assert_eq!(fixture.read(&mem), [1]);
}

fn callbacks_come_at_their_status(fixture: &Fixture) {
    let (mem, gate) = (fixture.buffer(&[1]), [Event::user(&fixture.context)]);
    let fill = fixture.queue.enqueue_fill(&mem, &[0], 0, 4, &gate).unwrap();
    let (sender, calls) = std::sync::mpsc::channel();
    for status in [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED] {
        let sender = sender.clone();
        fill.on_status(status, move |event, got| {
            sender.send((got, event.status() <= got)).unwrap()
        })
        .unwrap();
    }
    assert_eq!(code(fill.on_status(CL_QUEUED, |_, _| ())), CL_INVALID_VALUE);
    assert!(fill.status() == CL_QUEUED && calls.try_recv().is_err());
    gate[0].set_status(CL_COMPLETE).unwrap();
    let calls =
        BTreeSet::from([(); 3].map(|()| calls.recv_timeout(Duration::from_secs(60)).unwrap()));
    assert_eq!(
        calls,
        [
            (CL_COMPLETE, true),
            (CL_RUNNING, true),
            (CL_SUBMITTED, true)
        ]
        .into()
    );
}

fn profiling_is_ordered(fixture: &Fixture) {
    let mem = fixture.buffer(&[0; 1024]);
    let fill = || {
        let event = fixture
            .queue
            .enqueue_fill(&mem, &[1], 0, 4096, &[])
            .unwrap();
        event.wait().map(|()| event).unwrap()
    };
    assert_eq!(
        code(fill().profiling_info(CL_PROFILING_COMMAND_END)),
        CL_PROFILING_INFO_NOT_AVAILABLE
    );
    assert_eq!(
        fixture.queue.set_property(CL_QUEUE_PROFILING_ENABLE, true),
        Ok(0)
    );
    let (event, names) = (
        fill(),
        CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE,
    );
    let times: Vec<u64> = names
        .map(|name| event.profiling_info(name).unwrap())
        .collect();
    assert!(times.is_sorted() && times[0] < times[4], "{times:?}");
}

fn properties_are_checked(fixture: &Fixture) {
    let with = |list: &[(u64, u64)]| {
        code(Queue::with_properties(
            &fixture.context,
            &fixture.devices[0],
            list,
        ))
    };
    let name = u64::from(CL_QUEUE_PROPERTIES);
    assert_eq!(
        with(&[(name, OUT_OF_ORDER | CL_QUEUE_PROFILING_ENABLE)]),
        CL_SUCCESS
    );
    assert_eq!(
        [
            with(&[(name, 1 << 20)]),
            with(&[(1, 0)]),
            with(&[(name, 0); 2])
        ],
        [CL_INVALID_VALUE; 3]
    );
    assert_eq!(
        with(&[(name, OUT_OF_ORDER | CL_QUEUE_ON_DEVICE)]),
        CL_INVALID_VALUE
    );
}
