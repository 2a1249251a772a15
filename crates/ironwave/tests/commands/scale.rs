//! Long programs and large allocations, checked in memory that follows what is live and touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ironwave::report::Kind::StreamRace;

use crate::rig::{HipRig, Outcome, Rig, checked, sole};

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
