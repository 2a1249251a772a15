//! The host's own loads and stores, in a Rust program.

use std::io::{Read, Write};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ironwave_backend_sim::Config;
use ironwave_backend_sim::closure::{Closures, In, Item, Out};
use ironwave_core::command::{HostFn, RawTransfer};
use ironwave_core::{Buffer, MemoryKind, Queue, Source};
use ironwave_report::{Finding, Kind};
use libtest_mimic::Trial;

use crate::support::{Build, Rig, name, plain, trial};

pub fn trials() -> Vec<Trial> {
    let is_trapped = cfg!(all(target_os = "linux", target_arch = "x86_64"));
    let traps = (!is_trapped).then_some("x86-64 Linux");
    let mut trials = plain![
        a_changed_source_is_found_on_any_thread,
        a_host_function_may_fill_the_next_source,
        a_polled_flag_hands_data_both_ways,
        a_polled_value_of_a_queue_hands_over_a_download,
    ];
    macro_rules! needing {
        ($missing:expr; $($test:ident),* $(,)?) => {
            trials.extend([$(trial(name!($test), $missing, $test)),*])
        };
    }
    needing![traps;
        a_store_to_a_pinned_source_is_named,
        a_load_of_a_pinned_destination_is_found,
        a_command_that_ran_by_chance_is_still_in_flight,
        another_threads_load_is_found,
        one_query_is_no_wait,
        a_host_function_of_another_queue_is_not_ordered,
        a_load_is_found_while_the_enqueuing_thread_sleeps,
        a_load_is_found_while_another_thread_runs_a_kernel,
        a_load_is_found_while_other_simulators_run,
        a_closure_may_pass_bytes_in_flight_to_the_system,
        a_thread_that_blocks_signals_may_run_a_copy,
        only_the_bytes_in_flight_count_on_the_heap_and_the_stack,
        a_kernel_conflicts_by_the_bytes_that_it_touches,
    ];
    trials
}

fn rig_of(source: impl Into<Source>) -> Rig {
    Rig::new(Config::default().with_checks(true), source)
}

fn rig() -> Rig {
    let copy = |item: Item, from: In<u32>, to: Out<u32>| {
        to.set(item.global_id(0), from.get(item.global_id(0)));
    };
    rig_of(Closures::new().with("copy", copy))
}

/// Pinned words, and the host's view of them.
fn pinned(rig: &Rig, len: usize) -> (Buffer<u32>, &'static [AtomicU32]) {
    let buffer = rig.context.buffer_in(MemoryKind::Pinned, 0, len).unwrap();
    let start: NonNull<u32> = buffer.host_ptr().unwrap().cast();
    // SAFETY: the memory is new, so nothing uses it.
    unsafe { start.write_bytes(0, len) };
    // SAFETY: each test keeps the buffer for as long as it uses the view.
    let view = unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), len) };
    (buffer, view)
}

fn download(queue: &Queue, from: &Buffer<u32>, to: &[AtomicU32]) {
    let to = NonNull::slice_from_raw_parts(NonNull::from(to).cast(), to.len());
    // SAFETY: each test finishes the queue while `to` lives.
    let read = unsafe { RawTransfer::read(from, to) };
    queue.enqueue_after(&[], read).unwrap();
}

fn races(rig: &Rig) -> Vec<Finding> {
    rig.queue.finish_blocking().unwrap();
    let mut findings = rig.sim.finish();
    findings.retain(|finding| finding.kind == Kind::HostRace);
    findings
}

/// Runs a program's broken and fixed forms, and gives the one error of the broken one.
#[track_caller]
fn pair(program: impl Fn(&Rig, bool) -> Vec<Finding>) -> Finding {
    assert_eq!(program(&rig(), false), []);
    let mut found = program(&rig(), true);
    assert!(found.len() == 1 && found[0].is_error(), "{found:#?}");
    found.remove(0)
}

fn wait_unless(is_broken: bool, queue: &Queue) {
    if !is_broken {
        queue.finish_blocking().unwrap();
    }
}

fn a_store_to_a_pinned_source_is_named() {
    let line = std::cell::Cell::new(0);
    let found = pair(|rig, is_broken| {
        let ((source, view), device) = (pinned(rig, 16), rig.zeros::<u32>(16));
        rig.queue.copy(&source, &device).unwrap();
        assert_eq!(view[2].load(SeqCst), 0);
        wait_unless(is_broken, &rig.queue);
        line.set(line!() + 1);
        view[3].store(7, SeqCst);
        races(rig)
    });
    let message = "the host writes memory that Queue::copy may still be reading";
    assert_eq!(found.message, message);
    let (bytes, host) = (found.bytes.unwrap(), &found.sides[1]);
    assert_eq!((bytes.size, bytes.range), (Some(64), 12..16));
    // Where the closure is inlined, line tables have only its short name.
    assert!(host.action.contains("closure"), "{host:?}");
    assert!(host.to_string().starts_with("the host writes "), "{host}");
    let source = host.source.as_ref().unwrap();
    assert!(source.file.ends_with("host_races.rs") && source.line == line.get());
}

fn a_load_of_a_pinned_destination_is_found() {
    let found = pair(|rig, is_broken| {
        let ((target, view), device) = (pinned(rig, 16), rig.upload(&[9u32; 16]));
        rig.queue.copy(&device, &target).unwrap();
        wait_unless(is_broken, &rig.queue);
        assert!(view[0].load(SeqCst) == 9 || is_broken);
        races(rig)
    });
    assert!(found.message.starts_with("the host reads"), "{found:?}");
}

fn a_command_that_ran_by_chance_is_still_in_flight() {
    pair(|rig, is_broken| {
        let ((target, view), device) = (pinned(rig, 16), rig.upload(&[9u32; 16]));
        rig.queue.finish_blocking().unwrap();
        let other = rig.manual_queue(0);
        other.copy(&device, &target).unwrap();
        rig.zeros::<u32>(1);
        wait_unless(is_broken, &other);
        assert_eq!(view[0].load(SeqCst), 9);
        races(rig)
    });
}

fn one_query_is_no_wait() {
    for is_broken in [false, true] {
        let config = Config::default().with_checks(true).with_seed(5);
        let rig = Rig::new(config, Build::Committed.source("spin.cl"));
        let ((target, view), device) = (pinned(&rig, 16), rig.upload(&[9u32; 16]));
        rig.queue.finish_blocking().unwrap();
        let copied = rig.queue.copy(&device, &target).unwrap();
        while !copied.status().is_finished() && !is_broken {}
        view[0].load(SeqCst);
        assert_eq!(races(&rig).len(), usize::from(is_broken));
    }
}

fn another_threads_load_is_found() {
    pair(|rig, is_broken| {
        let ((target, view), device) = (pinned(rig, 16), rig.upload(&[9u32; 16]));
        rig.queue.copy(&device, &target).unwrap();
        wait_unless(is_broken, &rig.queue);
        thread::spawn(|| view[5].load(SeqCst)).join().unwrap();
        races(rig)
    });
}

fn a_changed_source_is_found_on_any_thread() {
    let found = pair(|rig, is_broken| {
        let ((source, view), device) = (pinned(rig, 16), rig.zeros::<u32>(8));
        rig.queue
            .copy(&source.slice(..8).unwrap(), &device)
            .unwrap();
        let index = if is_broken { 7 } else { 8 };
        let store = move || view[index].store(u32::MAX, SeqCst);
        thread::spawn(store).join().unwrap();
        races(rig)
    });
    assert_eq!(found.bytes.unwrap().range, 28..32);
}

fn only_the_bytes_in_flight_count_on_the_heap_and_the_stack() {
    let stack = [const { AtomicU32::new(0) }; 6];
    // No other test's data shares their page, which that test's runtime could have open.
    let heap = Vec::from_iter((0..2054).map(AtomicU32::new));
    for words in [&stack[..], &heap[1024..1030]] {
        let found = pair(|rig, is_broken| {
            download(&rig.queue, &rig.upload(&[9u32; 4]), &words[1..5]);
            words[0].store(1, SeqCst);
            words[5].fetch_add(1, SeqCst);
            words[if is_broken { 4 } else { 5 }].load(SeqCst);
            races(rig)
        });
        assert_eq!(found.bytes.unwrap().range, 12..16);
        assert_eq!(words[4].load(SeqCst), 9);
    }
}

fn a_kernel_conflicts_by_the_bytes_that_it_touches() {
    let found = pair(|rig, is_broken| {
        let ((from, input), (to, output)) = (pinned(rig, 16), pinned(rig, 16));
        rig.launch_on(&rig.queue, "copy", 8, (&from, &to)).unwrap();
        input[8].store(input[0].load(SeqCst), SeqCst);
        output[if is_broken { 7 } else { 8 }].load(SeqCst);
        races(rig)
    });
    assert_eq!(found.sides[0].kernel.as_deref(), Some("copy"));
    assert_eq!(found.bytes.unwrap().range, 28..32);
}

fn a_host_function_may_fill_the_next_source() {
    let rig = rig();
    let ((source, view), device) = (pinned(&rig, 16), rig.zeros::<u32>(16));
    for round in 1..4 {
        let fill = HostFn::new(move || view[0].store(round, SeqCst));
        rig.queue.enqueue_after(&[], fill).unwrap();
        rig.queue.copy(&source, &device).unwrap();
    }
    assert_eq!(rig.read(&device)[0], 3);
    assert_eq!(races(&rig), []);
}

fn a_host_function_of_another_queue_is_not_ordered() {
    // Only the first host function of a runtime has to start a thread.
    for is_first in [true, false] {
        pair(|rig, is_broken| {
            let other = rig.manual_queue(0);
            if !is_first {
                other.enqueue_after(&[], HostFn::new(|| {})).unwrap();
                other.finish_blocking().unwrap();
            }
            let ((target, view), device) = (pinned(rig, 16), rig.upload(&[9u32; 16]));
            let copied = [rig.queue.copy(&device, &target).unwrap()];
            let look = HostFn::new(|| _ = view[0].load(SeqCst));
            let after = &copied[usize::from(is_broken)..];
            other.enqueue_after(after, look).unwrap();
            other.finish_blocking().unwrap();
            races(rig)
        });
    }
}

fn a_load_is_found_while_the_enqueuing_thread_sleeps() {
    pair(|rig, is_broken| {
        let ((target, view), device) = (pinned(rig, 16), rig.upload(&[9u32; 16]));
        let (go, told) = mpsc::channel();
        let reader = thread::spawn(move || {
            told.recv().unwrap();
            thread::sleep(Duration::from_millis(20));
            view[5].load(SeqCst)
        });
        rig.queue.copy(&device, &target).unwrap();
        wait_unless(is_broken, &rig.queue);
        go.send(()).unwrap();
        reader.join().unwrap();
        races(rig)
    });
}

fn a_load_is_found_while_another_thread_runs_a_kernel() {
    let rig = rig_of(Build::Committed.source("spin.cl"));
    let ((target, view), device) = (pinned(&rig, 16), rig.upload(&[9u32; 16]));
    let (other, out) = (rig.manual_queue(0), rig.zeros::<u32>(64));
    rig.queue.copy(&device, &target).unwrap();
    let (is_over, (ran, has_run)) = (AtomicBool::new(false), mpsc::channel());
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                let launched = rig.launch_on(&other, "iterate", 64, (&out, 20_000u32));
                launched.unwrap().wait().unwrap();
                ran.send(()).unwrap();
            }
        });
        // The copy has run by now, and is still in flight since nobody has waited for it.
        has_run.recv().unwrap();
        thread::sleep(Duration::from_millis(5));
        view[5].load(SeqCst);
        is_over.store(true, SeqCst);
    });
    assert_eq!(races(&rig).len(), 1);
}

fn a_load_is_found_while_other_simulators_run() {
    let ((entered, has_entered), (leave, may_leave)) = (mpsc::channel(), mpsc::channel::<()>());
    let may_leave = std::sync::Mutex::new(may_leave);
    let hold = move |_: Item| {
        entered.send(()).unwrap();
        _ = may_leave.lock().unwrap().recv();
    };
    let busy = rig_of(Closures::new().with("hold", hold));
    thread::scope(|scope| {
        let _leave = leave;
        scope.spawn(|| busy.run("hold", 1, ()).unwrap());
        has_entered.recv().unwrap();
        for _ in 0..130 {
            let rig = rig();
            let ((target, view), device) = (pinned(&rig, 16), rig.upload(&[9u32; 16]));
            rig.queue.copy(&device, &target).unwrap();
            view[0].load(SeqCst);
            assert_eq!(races(&rig).len(), 1);
        }
    });
}

fn a_closure_may_pass_bytes_in_flight_to_the_system() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let send = move |_: Item, address: u64| {
        // SAFETY: it is that of a buffer which outlives the launch.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, 4) };
        (&writer).write_all(bytes).unwrap();
    };
    let rig = rig_of(Closures::new().with("send", send));
    let ((target, view), device) = (pinned(&rig, 16), rig.upload(&[9u32; 16]));
    rig.queue.copy(&device, &target).unwrap();
    rig.run("send", 1, (view.as_ptr() as u64,)).unwrap();
    let mut sent = [0; 4];
    reader.read_exact(&mut sent).unwrap();
    assert_eq!((u32::from_ne_bytes(sent), races(&rig)), (9, vec![]));
}

fn a_thread_that_blocks_signals_may_run_a_copy() {
    let rig = rig();
    let ((target, view), device) = (pinned(&rig, 16), rig.upload(&[9u32; 16]));
    let copied = rig.queue.copy(&device, &target).unwrap();
    let wait = move || {
        // SAFETY: the set is filled before it is used, and the mask is this thread's own.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
        }
        copied.wait().unwrap();
    };
    thread::spawn(wait).join().unwrap();
    assert_eq!((view[0].load(SeqCst), races(&rig)), (9, vec![]));
}

fn a_polled_flag_hands_data_both_ways() {
    let rig = rig_of(Build::Committed.source("spin.cl"));
    let ((flags, flag), (target, view)) = (pinned(&rig, 3), pinned(&rig, 16));
    rig.queue.copy(&rig.upload(&[9u32; 16]), &target).unwrap();
    let args = (&flags, 0u32, 1u32);
    rig.launch_on(&rig.queue, "handshake", 1, args).unwrap();
    while flag[0].load(SeqCst) == 0 {}
    assert_eq!(view[0].load(SeqCst), 9);
    flag[1].store(6, SeqCst);
    assert_eq!(races(&rig), []);
    assert_eq!(flag[2].load(SeqCst), 6);
}

fn a_polled_value_of_a_queue_hands_over_a_download() {
    let rig = rig();
    let ((flags, flag), (target, view)) = (pinned(&rig, 1), pinned(&rig, 16));
    rig.queue.copy(&rig.upload(&[9u32; 16]), &target).unwrap();
    rig.queue.write_value(&flags, 0, 1).unwrap();
    while flag[0].load(SeqCst) == 0 {
        thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(view[0].swap(0, SeqCst), 9);
    assert_eq!(races(&rig), []);
}
