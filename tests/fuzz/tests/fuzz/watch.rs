//! Notices a panic on any thread, a hang, and a flood of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

const MAX_HEAP: usize = 2 << 30;
const HANG: Duration = Duration::from_secs(60);

static HEAP: AtomicUsize = AtomicUsize::new(0);
static STARTED: Mutex<Option<Instant>> = Mutex::new(None);
/// The place and the message of the first panic of the input that is running.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

struct Bounded;

#[global_allocator]
static ALLOCATOR: Bounded = Bounded;

fn admit(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    match size < MAX_HEAP && HEAP.fetch_add(size, Relaxed) + size < MAX_HEAP {
        true => allocate(),
        false => std::ptr::null_mut(),
    }
}

// SAFETY: every call goes to the system's allocator as it came, or fails.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        admit(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        admit(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn start() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if STARTED.lock().unwrap().is_none() {
            return usual(info);
        }
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let message = info.payload_as_str().unwrap_or_default().chars().take(400);
        PANIC
            .lock()
            .unwrap()
            .get_or_insert((place, message.collect()));
    }));
    thread::spawn(|| {
        while STARTED.lock().unwrap().is_none_or(|it| it.elapsed() < HANG) {
            thread::sleep(Duration::from_secs(1));
        }
        eprintln!("an input hangs");
        std::process::abort();
    });
}

/// The result of `work`, or the place and the message of a panic, even one that was caught.
pub fn watched<T>(work: impl FnOnce() -> T) -> Result<T, (String, String)> {
    *STARTED.lock().unwrap() = Some(Instant::now());
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    *STARTED.lock().unwrap() = None;
    match PANIC.lock().unwrap().take() {
        Some(panic) => Err(panic),
        None => result.map_err(|_| Default::default()),
    }
}
