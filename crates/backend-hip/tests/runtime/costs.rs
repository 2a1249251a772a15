//! What launches cost in the host's memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use libtest_mimic::Failed;

use crate::{add, kernel, open};

crate::tests! { "costs": launches_allocate_nothing, waits_leave_nothing_behind }

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn launches_allocate_nothing() -> Result<(), Failed> {
    let context = open()?;
    let (queue, kernel) = (context.queue()?, kernel(&context, "add")?);
    let data = queue.zeros::<u32>(4)?;
    add(&queue, &kernel, &data, 0)?;
    let before = ALLOCATIONS.get();
    (0..1000).try_for_each(|_| add(&queue, &kernel, &data, 1).map(drop))?;
    assert!(before > 0);
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(queue.download(&data)?.wait()?, [1000; 4]);
    Ok(())
}

fn waits_leave_nothing_behind() -> Result<(), Failed> {
    const ROUNDS: isize = 2000;
    let context = open()?;
    let (queue, kernel) = (context.queue()?, kernel(&context, "add")?);
    let data = queue.zeros::<u32>(4)?;
    let run = |rounds| (0..rounds).try_for_each(|_| add(&queue, &kernel, &data, 1)?.wait());
    run(100)?;
    let before = LIVE_BYTES.load(SeqCst);
    run(ROUNDS)?;
    let growth = LIVE_BYTES.load(SeqCst) - before;
    assert!(growth < ROUNDS, "{growth} bytes more");
    Ok(())
}
