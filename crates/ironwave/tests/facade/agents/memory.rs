//! What a long trace costs in memory. The simulator and the agents run on the calling thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{BufRead, BufReader};

use super::traced;

struct Counting;

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let live = LIVE.get() + layout.size() as isize;
        LIVE.set(live);
        if live > PEAK.get() {
            PEAK.set(live);
        }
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

pub fn a_million_commands_stream_in_bounded_memory() {
    const COMMANDS: usize = 1_000_000;
    let before = LIVE.get();
    PEAK.set(before);
    let mut peaks = Vec::new();
    let file = traced(0, |runtime| {
        let queue = runtime.queue().unwrap();
        for count in 1..=COMMANDS {
            queue.record().unwrap();
            if count % (COMMANDS / 10) == 0 {
                peaks.push(PEAK.get() - before);
            }
        }
        queue.last_event().wait().unwrap();
    });
    // Less than a byte for each command after the first tenth.
    assert!(
        peaks[9] - peaks[0] < 100_000 && peaks[9] < 16 << 20,
        "{peaks:?}"
    );
    println!("peak memory: {} bytes", peaks[9]);

    let (mut reader, mut line) = (BufReader::new(file), String::new());
    let (mut markers, mut is_closed) = (0, false);
    while reader.read_line(&mut line).unwrap() > 0 {
        markers += usize::from(line.starts_with(r#"{"ph":"X","pid":1,"tid":1000001,"#));
        is_closed = line == "]}\n";
        line.clear();
    }
    assert_eq!((markers, is_closed), (COMMANDS, true));
}
