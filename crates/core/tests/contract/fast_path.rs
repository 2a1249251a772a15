//! What an enqueue costs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ironwave_core::{Grid, Local};

use crate::driver::{kernel, open};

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
