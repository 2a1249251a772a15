//! The built-in agents, on the simulator.

mod memory;
mod spans;

use std::path::Path;
use std::sync::{Arc, Mutex};

use ironwave::agents::{Leaks, Summary, Trace};
use ironwave::sim::closure::{Closures, Item, Out};
use ironwave::sim::{Config, Simulator};
use ironwave::{Agent, Interests, Notice, QueueOptions, Runtime, Source, Stamp};
use libtest_mimic::Trial;
use serde_json::Value;

use crate::trial;

const HOSTILE: &str = "</script><b a=\"1\">&amp;\\\n\0\u{1b}[2J\u{2028}é";

pub fn trials() -> Vec<Trial> {
    macro_rules! trials {
        ($($test:path),*) => {
            vec![$(trial(concat!("agents::", stringify!($test)), None, $test)),*]
        };
    }
    trials![
        notices_come_in_causal_order,
        a_trace_has_tracks_and_arrows,
        one_seed_gives_the_same_bytes,
        agents_do_not_change_the_schedule,
        names_stay_text,
        runtimes_share_a_file_that_is_always_valid,
        a_file_that_is_no_trace_is_left_alone,
        the_summary_and_the_leaks_add_up,
        spans::each_command_is_a_span,
        memory::a_million_commands_stream_in_bounded_memory
    ]
}

fn open(seed: u64) -> Runtime {
    Runtime::new(Simulator::new(Config::default().with_seed(seed))).unwrap()
}

fn increment(name: &str) -> Source {
    let kernel = |item: Item, data: Out<u32>, by: u32| {
        data.update(item.global_id(0), |old| old + by);
    };
    Closures::new().with(name, kernel).into()
}

/// Uploads on one device, computes on the other behind a user event, and downloads.
fn pipeline(runtime: &Runtime, name: &str) {
    let context = runtime.create_context(runtime.devices()).unwrap();
    let program = context.build_blocking(&increment(name)).unwrap();
    let kernel = program.kernel(name).unwrap();
    let compute = context.queue_with(QueueOptions::new().with_device(1));
    let (compute, copies) = (compute.unwrap(), context.queue().unwrap());
    let data = copies.upload(&[1_u32; 4096]).unwrap();
    let gate = runtime.user_event();
    compute.wait_for(&gate.event()).unwrap();
    // SAFETY: a closure's accesses are checked.
    unsafe { compute.launch(&kernel, 4096, (&data, 2_u32)) }.unwrap();
    gate.complete();
    assert_eq!(copies.download(&data).unwrap().wait().unwrap(), [3; 4096]);
}

fn events(path: &Path) -> Vec<Value> {
    let mut trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

/// What `work` leaves in a trace.
fn traced(seed: u64, work: impl FnOnce(&Runtime)) -> tempfile::NamedTempFile {
    let (file, runtime) = (tempfile::NamedTempFile::new().unwrap(), open(seed));
    runtime.attach(Arc::new(Trace::create(&file, &runtime).unwrap()));
    work(&runtime);
    runtime.detach_all();
    file
}

#[derive(Default)]
struct Log(Mutex<String>);

impl Agent for Log {
    fn interests(&self) -> Interests {
        Interests::all() - Interests::TIMES
    }

    fn notify(&self, notice: &Notice, stamp: Stamp) {
        *self.0.lock().unwrap() += &format!("{} {notice:?}\n", stamp.thread);
    }

    fn finish(&self) {
        *self.0.lock().unwrap() += "finish";
    }
}

fn notices_come_in_causal_order() {
    let (runtime, log) = (open(0), Arc::new(Log::default()));
    runtime.attach(log.clone());
    pipeline(&runtime, "add");
    drop(runtime);
    insta::assert_snapshot!("notices", log.0.lock().unwrap());
}

fn a_trace_has_tracks_and_arrows() {
    let file = traced(0, |runtime| pipeline(runtime, "add"));
    assert!(events(file.path()).len() > 20);
    let program = std::env::current_exe().unwrap();
    let program = program.file_name().unwrap().to_str().unwrap();
    let text = std::fs::read_to_string(&file).unwrap();
    insta::assert_snapshot!("trace", text.replace(program, "PROGRAM"));
}

/// Three queues with work that may interleave, host functions, and a backlog that runs early.
fn crowd(runtime: &Runtime, rounds: usize) {
    let context = runtime.context().unwrap();
    let queues = [(); 3].map(|()| context.queue().unwrap());
    let buffers = [(); 4].map(|()| context.buffer::<u32>(64).unwrap());
    let gate = runtime.user_event();
    queues[2].wait_for(&gate.event()).unwrap();
    gate.complete();
    for round in 0..rounds {
        let queue = &queues[round % 3];
        queue.fill(&buffers[round % 7 % 4], 1).unwrap();
        if round + 20 > rounds || round == 4500 {
            let (queue, buffer) = (queue.clone(), buffers[0].clone());
            let enqueue = move || queue.fill(&buffer, 2).map(drop);
            queues[0].host_fn(enqueue).unwrap();
        }
    }
    for queue in queues.iter().chain(&queues) {
        queue.finish_blocking().unwrap();
    }
}

fn one_seed_gives_the_same_bytes() {
    let bytes = |seed| std::fs::read(traced(seed, |it| crowd(it, 60))).unwrap();
    assert!(bytes(3) == bytes(3) && bytes(3) != bytes(4));
}

fn agents_do_not_change_the_schedule() {
    let schedule = |seed, rounds, is_observed| {
        let simulator = Simulator::new(Config::default().with_seed(seed).with_trace(true));
        let runtime = Runtime::new(simulator.clone()).unwrap();
        if is_observed {
            runtime.attach(Arc::new(Log::default()));
            runtime.attach(Arc::new(Summary::new(&runtime)));
        }
        crowd(&runtime, rounds);
        simulator.trace()
    };
    for (seed, rounds) in [(0, 50), (1, 50), (2, 50), (3, 4800)] {
        let plain = schedule(seed, rounds, false);
        assert!(plain.entries().len() > rounds && plain == schedule(seed, rounds, true));
    }
}

fn names_stay_text() {
    let mut text = String::new();
    let file = traced(0, |runtime| {
        let summary = Arc::new(Summary::new(runtime));
        runtime.attach(summary.clone());
        pipeline(runtime, HOSTILE);
        text = summary.to_string();
    });
    let mut kernels = events(file.path());
    kernels.retain(|event| event["cat"] == "kernel");
    assert_eq!((kernels.len(), &kernels[0]["name"]), (1, &HOSTILE.into()));
    assert!(text.contains(r"\n\u{0}\u{1b}[2J"), "{text}");
    assert!(!text.contains(['\0', '\u{1b}']));
}

fn runtimes_share_a_file_that_is_always_valid() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let runtimes = [0, 1].map(open);
    for runtime in &runtimes {
        runtime.attach(Arc::new(Trace::append(&file, runtime).unwrap()));
    }
    let queues = runtimes.each_ref().map(|it| it.queue().unwrap());
    let markers = |pid: u64| {
        let is_its = |event: &Value| event["pid"] == pid && event["cat"] == "marker";
        events(file.path()).into_iter().filter(is_its).count()
    };
    for round in 1..=30 {
        queues.iter().for_each(|it| it.finish_blocking().unwrap());
        assert_eq!((markers(1), markers(2)), (round, round));
    }
    runtimes.iter().for_each(Runtime::detach_all);
    assert_eq!((markers(1), markers(2)), (30, 30));
}

fn a_file_that_is_no_trace_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "notes").unwrap();
    let error = Trace::append(&file, &open(0)).unwrap_err();
    assert!(error.to_string().contains("other than a trace"), "{error}");
    assert_eq!(std::fs::read(&file).unwrap(), b"notes");
    std::fs::write(&file, r#"{"otherData":{"ironwave":27,"runtimes":1}}"#).unwrap();
    let error = Trace::append(&file, &open(0)).unwrap_err().to_string();
    assert!(
        error.contains("version 27") && error.ends_with("version 1"),
        "{error}"
    );
    let error = Trace::create(std::env::temp_dir(), &open(0)).unwrap_err();
    assert!(error.to_string().contains("regular file"), "{error}");
}

fn the_summary_and_the_leaks_add_up() {
    let runtime = open(0);
    let (summary, leaks) = (Arc::new(Summary::new(&runtime)), Arc::new(Leaks::new()));
    runtime.attach(summary.clone());
    runtime.attach(leaks.clone());
    pipeline(&runtime, "_ZN4math5scaleIfEEvPT_");
    assert_eq!(leaks.count(), 0);
    let queue = runtime.queue().unwrap();
    let _kept = (
        queue.zeros::<u8>(1000),
        queue.context().host_buffer::<u8>(24),
    );
    insta::assert_snapshot!("summary", format!("{summary}{leaks}"));
}
