//! Reading a trace back, into a compact form for the page.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

/// A queue's track in a trace is its number plus this.
const QUEUE_TRACKS: u64 = 1_000_000;

/// What one run did. Times are nanoseconds, and a text is an index into `texts`.
#[derive(Default, Serialize)]
pub struct Timeline {
    label: String,
    texts: Vec<String>,
    runtimes: Vec<Runtime>,
    #[serde(skip)]
    known: HashMap<String, usize>,
}

#[derive(Default, Serialize)]
struct Runtime {
    name: String,
    /// The names of the host's threads and of the queues, by their numbers.
    threads: Vec<(u64, String)>,
    queues: Vec<(u64, String)>,
    /// Queue, sequence, time, thread, call, name, and the commands that it follows.
    enqueues: Vec<(u64, u64, u64, u64, usize, usize, Pairs)>,
    ends: Vec<End>,
    /// The host's waits and builds: thread, start, end, category, name.
    spans: Vec<(u64, u64, u64, usize, usize)>,
    /// Time, and the bytes that are allocated from then on.
    memory: Vec<(u64, u64)>,
}

/// Queue, sequence, start, end, category, operation, bytes, error.
type End = (u64, u64, u64, u64, usize, usize, u64, usize);
type Pairs = Vec<(u64, u64)>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    ph: String,
    pid: usize,
    tid: u64,
    name: String,
    cat: String,
    ts: f64,
    dur: f64,
    args: Args,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    name: String,
    queue: u64,
    sequence: u64,
    after: Pairs,
    op: String,
    bytes: u64,
    error: String,
    device: u64,
    pinned: u64,
}

impl Timeline {
    /// Reads the trace in `path`, which has one event on each line after the first.
    pub fn read(path: &Path, label: String) -> anyhow::Result<Self> {
        let cannot = || format!("cannot read the trace in {}", path.display());
        let mut timeline = Self {
            label,
            ..Self::default()
        };
        timeline.text(String::new());
        let mut numbers = HashMap::new();
        for line in BufReader::new(File::open(path).with_context(cannot)?).split(b'\n') {
            let line = line.with_context(cannot)?;
            let line = line.trim_ascii();
            // A program that was killed inside a write leaves one line that is no event.
            let event = serde_json::from_slice::<Event>(line.strip_suffix(b",").unwrap_or(line));
            if let Some(event) = event.ok().filter(|event| event.pid > 0) {
                let index = *numbers.entry(event.pid).or_insert_with(|| {
                    timeline.runtimes.push(Runtime::default());
                    timeline.runtimes.len() - 1
                });
                let mut runtime = std::mem::take(&mut timeline.runtimes[index]);
                timeline.add(&mut runtime, event);
                timeline.runtimes[index] = runtime;
            }
        }
        Ok(timeline)
    }

    fn text(&mut self, text: String) -> usize {
        *self.known.entry(text).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            self.texts.len() - 1
        })
    }

    fn add(&mut self, runtime: &mut Runtime, event: Event) {
        let nanos = |micros: f64| (micros * 1000.0).round() as u64;
        let (start, args) = (nanos(event.ts), event.args);
        let end = start.saturating_add(nanos(event.dur));
        let (thread, queue) = (event.tid, event.tid.checked_sub(QUEUE_TRACKS));
        match (&*event.ph, &*event.name, queue) {
            ("M", "process_name", _) => runtime.name = args.name,
            ("M", "thread_name", None) => runtime.threads.push((thread, args.name)),
            ("M", "thread_name", Some(queue)) => runtime.queues.push((queue, args.name)),
            ("C", ..) => (runtime.memory).push((start, args.device.saturating_add(args.pinned))),
            ("X", _, Some(queue)) => {
                let [category, op, error] = [event.cat, args.op, args.error].map(|t| self.text(t));
                let (sequence, bytes) = (args.sequence, args.bytes);
                (runtime.ends).push((queue, sequence, start, end, category, op, bytes, error));
            }
            ("X", ..) if event.cat == "enqueue" => {
                let [call, name] = [event.name, args.name].map(|text| self.text(text));
                let (queue, sequence) = (args.queue, args.sequence);
                (runtime.enqueues).push((queue, sequence, start, thread, call, name, args.after));
            }
            ("X", ..) => {
                let [category, name] = [event.cat, event.name].map(|text| self.text(text));
                runtime.spans.push((thread, start, end, category, name));
            }
            _ => {}
        }
    }
}
