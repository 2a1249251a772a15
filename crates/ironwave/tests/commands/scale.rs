//! Long programs and large allocations, checked in memory that follows what is live and touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ironwave::cl;
use ironwave::cl::consts::{CL_COMPLETE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
use ironwave::hip::NodeParams;
use ironwave::report::Kind::StreamRace;

use crate::rig::{BYTES, ClRig, HipRig, Outcome, Rig, checked, sole};

/// Counts each thread's bytes. The simulator works on the thread that waits.
struct Counting;

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.set(LIVE.get() + layout.size() as isize);
        PEAK.set(PEAK.get().max(LIVE.get()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Runs a correct `program` and then one race, which must be all that is found.
#[track_caller]
fn assert_fits(limit: isize, program: impl Fn(&HipRig) -> Outcome) {
    let found = HipRig::run(checked(0), |rig| {
        let [d] = rig.buffers();
        let before = LIVE.get();
        PEAK.set(before);
        program(rig)?;
        rig.launch("produce", &[&d], rig.a)?;
        rig.launch("produce", &[&d], rig.b)?;
        rig.hip.device_synchronize()?;
        let peak = PEAK.get() - before;
        assert!(peak < limit, "{peak} bytes");
        Ok(())
    });
    sole(StreamRace, found);
}

#[test]
fn a_million_commands_with_no_wait() {
    take_turns(10_000);
}

/// Two streams take turns, with a hundred commands in each.
fn take_turns(rounds: usize) {
    assert_fits(12 << 20, |rig| {
        let (d, event) = (rig.zeros(4096), rig.hip.event_create()?);
        for round in 0..rounds {
            let (own, other) = [(rig.a, rig.b), (rig.b, rig.a)][round % 2];
            for at in 0..98 {
                rig.hip
                    .memset_async(d.byte_add((round + at) % 1024 * 4), 1, 4, own)?;
            }
            rig.hip.event_record(event, own)?;
            rig.hip.stream_wait_event(other, event)?;
        }
        Ok(())
    });
}

#[test]
fn thousands_of_short_lived_streams_on_ever_new_bytes() {
    assert_fits(1 << 20, |rig| {
        let d = rig.zeros(1 << 20);
        for at in 0..10_000 {
            let stream = rig.stream();
            rig.hip.memset_async(d.byte_add(at * 8), 1, 4, stream)?;
            rig.hip.stream_synchronize(stream)?;
            rig.hip.stream_destroy(stream)?;
        }
        Ok(())
    });
}

#[test]
fn ten_gigabytes_that_are_barely_touched() {
    assert_fits(1 << 20, |rig| {
        let d = rig.zeros(10 << 30);
        rig.launch("comb", &[&d, &(40u32 << 20)], rig.a)?;
        Ok(rig.launch("comb", &[&d.byte_add(4), &(40u32 << 20)], rig.b)?)
    });
}

#[test]
fn a_wide_graph_that_is_launched_again() {
    assert_fits(24 << 20, |rig| {
        let (hip, d) = (&rig.hip, rig.zeros(4000 * 4));
        let graph = hip.graph_create();
        for at in 0..4000 {
            let (ptr, width, value) = (d.byte_add(at * 4), 4, 1);
            // SAFETY: the node writes within the buffer, which outlives the launches.
            unsafe {
                hip.graph_add_node(graph, &[], NodeParams::WriteValue { ptr, width, value })
            }?;
        }
        let executable = hip.graph_instantiate(graph)?;
        (0..3).try_for_each(|_| Ok(hip.graph_launch(executable, rig.a)?))
    });
}

/// `program` is told whether to be the fixed form.
#[track_caller]
fn assert_pair(program: impl Fn(&HipRig, bool) -> Outcome) {
    for seed in [0, 2] {
        assert_eq!(HipRig::run(checked(seed), |rig| program(rig, true)), []);
        let found = HipRig::run(checked(seed), |rig| program(rig, false));
        sole(StreamRace, found);
    }
}

#[test]
fn the_first_of_many_readers_is_remembered() {
    assert_pair(|rig, is_fixed| {
        let ([shared], out) = (rig.buffers(), rig.zeros(600 * BYTES));
        let readers = Vec::from_iter((0..600).map(|_| rig.stream()));
        for (at, &reader) in readers.iter().enumerate() {
            rig.copy(out.byte_add(at * BYTES), shared, reader)?;
        }
        for &reader in &readers[usize::from(!is_fixed)..] {
            rig.order(reader, rig.a)?;
        }
        Ok(rig.hip.memset_async(shared, 1, 4, rig.a)?)
    });
}

#[test]
fn a_wait_for_an_old_event_covers_no_later_command() {
    assert_pair(|rig, is_fixed| {
        let (hip, [d, other]) = (&rig.hip, rig.buffers());
        let event = hip.event_create()?;
        hip.event_record(event, rig.a)?;
        hip.memset_async(d, 1, 4, rig.a)?;
        if is_fixed {
            hip.event_record(event, rig.a)?;
        }
        (0..10_000).try_for_each(|_| hip.memset_async(other, 1, 4, rig.a))?;
        hip.stream_wait_event(rig.b, event)?;
        Ok(hip.memset_async(d, 2, 4, rig.b)?)
    });
}

#[test]
fn hundreds_of_kernels_wait_for_the_last_stream() {
    let found = HipRig::run(checked(1), |rig| {
        let ([flag, data], out) = (rig.buffers(), rig.zeros(200 * BYTES));
        for at in 0..200 {
            rig.launch("receive", &[&flag, &out.byte_add(at * BYTES)], rig.stream())?;
        }
        rig.launch("send", &[&data, &flag], rig.stream())?;
        Ok(rig.hip.device_synchronize()?)
    });
    assert_eq!(found, []);
}

#[test]
fn commands_behind_user_events_leave_other_commands_free() {
    let found = ClRig::run(checked(0), |rig| {
        let queue = rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let users = [(); 3].map(|()| cl::Event::user(&rig.context));
        let marker = |at: usize| queue.enqueue_marker(&users[at % 3..=at % 3]);
        let markers: Vec<_> = (0..600).map(marker).collect::<Result<_, _>>()?;
        for (at, user) in users.iter().enumerate().rev() {
            user.set_status(CL_COMPLETE)?;
            (markers.iter().skip(at).step_by(3)).try_for_each(|it| it.wait())?;
            assert!(markers[..at].iter().all(|it| it.status() > CL_COMPLETE));
        }
        Ok(queue.finish()?)
    });
    assert_eq!(found, []);
}

#[test]
fn one_failure_ends_a_long_wait_list() {
    let found = ClRig::run(checked(0), |rig| {
        let users = Vec::from_iter((0..100).map(|_| cl::Event::user(&rig.context)));
        let marker = rig.queue(0).enqueue_marker(&users)?;
        users[3].set_status(CL_COMPLETE)?;
        users[50].set_status(-1)?;
        assert!(marker.wait().is_err() && marker.status() < 0);
        Ok(())
    });
    assert_eq!(found, []);
}
