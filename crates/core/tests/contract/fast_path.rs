//! What an enqueue costs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ironwave_core::{Buffer, Error, Event, Grid, Kernel, Local, Queue, Result};

use crate::driver::{eventually, kernel, open};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn launches_on_one_queue_allocate_nothing_and_make_no_native_event() {
    let (driver, context) = open();
    driver.with(|state| state.is_quiet = true);
    let queue = context.queue().unwrap();
    let k = kernel(&context, "const float* a, float* b, local int* t, uint n");
    let (a, b) = (queue.buffer::<f32>(64), queue.buffer::<f32>(64));
    let (a, b) = (a.unwrap(), b.unwrap());
    let launch = |a, b| {
        let args = (a, b, Local::<i32>::new(8), 64u32);
        // SAFETY: this driver runs nothing.
        unsafe { queue.launch(&k, Grid::groups(4, 16), args) }.unwrap();
    };
    launch(&a, &b);
    let before = ALLOCATIONS.get();
    assert!(before > 0);
    for _ in 0..500 {
        launch(&b, &a);
        launch(&a, &b);
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(driver.with(|s| (s.submissions, s.fences)), (1001, 0));
    driver.run();
}

fn touch(queue: &Queue, kernel: &Kernel, data: &Buffer<f32>) -> Result<Event> {
    // SAFETY: this driver runs nothing.
    unsafe { queue.launch(kernel, 1, data) }
}

#[test]
fn another_queue_follows_a_repeated_launch_and_not_the_first() {
    // With 64 parts, one more makes the oldest two uses merge.
    for count in [1, 64] {
        let (driver, context) = open();
        let (queue, k) = (context.queue().unwrap(), kernel(&context, "float* a"));
        let data = queue.buffer::<f32>(65).unwrap();
        let part = |at: usize| data.slice(at..=at).unwrap();
        (0..count).for_each(|at| drop(touch(&queue, &k, &part(at)).unwrap()));
        let firsts = queue.record().unwrap();
        driver.run();
        driver.with(|state| state.is_instant = false);
        touch(&queue, &k, &part(0)).unwrap();
        touch(&queue, &k, &part(64)).unwrap();
        firsts.wait().unwrap();
        driver.take_log();
        touch(&context.queue().unwrap(), &k, &part(0)).unwrap();
        eventually("it is submitted", || {
            driver.with(|state| !state.log.is_empty())
        });
        let log = driver.take_log();
        assert!(log[0].ends_with(" after q1"), "{count}: {log:?}");
        driver.run();
    }
}

#[test]
fn a_repeated_launch_may_be_refused_or_held() {
    let (driver, context) = open();
    driver.run();
    let (queue, k) = (context.queue().unwrap(), kernel(&context, "float* a"));
    let data = queue.buffer::<f32>(1).unwrap();
    touch(&queue, &k, &data).unwrap();
    driver.with(|state| state.refuse_next = true);
    assert!(matches!(
        touch(&queue, &k, &data),
        Err(Error::DeviceLost(_))
    ));
    queue.last_event().wait().unwrap();
    let gate = context.runtime().user_event();
    queue.wait_for(&gate.event()).unwrap();
    let held = touch(&queue, &k, &data).unwrap();
    assert_eq!(driver.take_log().len(), 1);
    gate.complete();
    held.wait().unwrap();
    assert_eq!(driver.take_log().len(), 1);
}
