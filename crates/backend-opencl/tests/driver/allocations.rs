//! Counts the heap allocations of the launching thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ironwave_backend_opencl::OpenCl;
use ironwave_core::{Local, Null, Runtime, Source};

thread_local!(static COUNT: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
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

/// A fence is an allocation, so this also shows that no launch asks for a native event.
pub fn a_launch_does_not_allocate() {
    let text =
        "kernel void add(global int *sum, int n, global int *no, local int *l) { *sum += n; }";
    for svm in [true, false] {
        let queue = Runtime::new(OpenCl::new().with_svm(svm))
            .unwrap()
            .queue()
            .unwrap();
        let program = queue
            .context()
            .build_blocking(&Source::opencl(text))
            .unwrap();
        let kernel = program.kernel("add").unwrap();
        let sum = queue.zeros::<i32>(1025).unwrap().slice(1024..).unwrap();
        // SAFETY: one work-item touches one element.
        let launch = || unsafe { queue.launch(&kernel, 1, (&sum, 2, Null, Local::<i32>::new(4))) };
        launch().unwrap();
        let before = COUNT.get();
        (1..1000).for_each(|_| drop(launch().unwrap()));
        assert_eq!(COUNT.get() - before, 0, "with_svm({svm})");
        assert_eq!(queue.download(&sum).unwrap().wait().unwrap(), [2000]);
    }
}
