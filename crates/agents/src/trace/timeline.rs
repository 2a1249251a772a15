//! Turning notices into trace events. It remembers what is alive, and a little of what has ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use ironwave_core::{CommandId, MemoryKind, Notice, Result, Runtime, Stamp, Timestamps, Work};

use super::json::Events;
use crate::text::Names;

/// A queue's track is its number plus this. Those below are the host's threads.
const QUEUE_TRACKS: u64 = 1_000_000;
/// An arrow can begin at this many of the commands that ended last. Forgetting older ones keeps
/// the memory of a long run bounded.
const ARROW_REACH: usize = 1 << 14;

#[derive(Default)]
pub(super) struct Timeline {
    events: Events,
    /// The runtime's name, until it is written.
    title: Option<String>,
    devices: Vec<String>,
    names: Names,
    threads: BTreeSet<u64>,
    /// When each queue's last command ended.
    queues: BTreeMap<u64, u64>,
    pending: BTreeMap<CommandId, Pending>,
    /// When the latest commands began and ended, and the order of their ends.
    recent: BTreeMap<CommandId, (u64, u64)>,
    ends: VecDeque<CommandId>,
    /// The id of the last arrow. Ids hold for the whole file, so each runtime has a range.
    arrows: u64,
    builds: BTreeMap<u64, Stamp>,
    /// Each allocation's size, and whether it is on the host.
    allocations: BTreeMap<u64, (u64, bool)>,
    /// The bytes on devices, and on the host.
    memory: [u64; 2],
}

struct Pending {
    name: Arc<str>,
    category: &'static str,
    bytes: Option<usize>,
    description: String,
    after: Vec<CommandId>,
    started: Option<u64>,
}

impl Timeline {
    pub(super) fn new(number: u64, runtime: &Runtime) -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        let program = std::path::Path::new(&program).file_name();
        let program = program.unwrap_or_default().display();
        let devices = runtime.devices().iter().map(|it| it.info().name.clone());
        Self {
            events: Events {
                text: String::new(),
                runtime: number,
            },
            title: Some(format!("{program} on {}", runtime.backend())),
            devices: devices.collect(),
            arrows: (number - 1) << 32,
            ..Self::default()
        }
    }

    /// The events that `notice` adds.
    pub(super) fn describe(&mut self, notice: &Notice, stamp: Stamp) -> &str {
        self.events.text.clear();
        if let Some(title) = self.title.take() {
            let mut event = self.events.add("M", 0, "process_name");
            event.args().text("name", &title);
        }
        match notice {
            Notice::QueueCreated { queue, device, .. } => self.name_queue(*queue, Some(*device)),
            Notice::QueueFreed { queue, .. } => drop(self.queues.remove(queue)),
            Notice::CommandEnqueued {
                command,
                work,
                description,
                after,
                ..
            } => self.enqueued(*command, work, description, after, stamp),
            Notice::CommandStarted { command, .. } => {
                let pending = self.pending.entry(*command);
                pending.and_modify(|it| it.started = Some(stamp.time));
            }
            Notice::CommandFinished {
                command,
                result,
                times,
                ..
            } => self.finished(*command, result, *times, stamp.time),
            Notice::WaitEnded { command, since, .. } => {
                let (track, name) = (self.thread(stamp), stamp.call.unwrap_or("wait"));
                let span = (*since, stamp.time);
                let mut event = self.events.slice(track, ("wait", name), span);
                if let Some(command) = command {
                    event.args().command(*command);
                }
            }
            Notice::ProgramCreated { program, .. } => drop(self.builds.insert(*program, stamp)),
            Notice::ProgramBuilt { program, .. } | Notice::ProgramFreed { program, .. } => {
                if let Some(began) = self.builds.remove(program) {
                    let (track, span) = (self.thread(began), (began.time, stamp.time));
                    let mut event = self.events.slice(track, ("build", "build"), span);
                    event.args().number("program", *program);
                }
            }
            Notice::MemoryCreated {
                memory, size, kind, ..
            } if *kind != MemoryKind::External => {
                let is_host = matches!(kind, MemoryKind::Pinned | MemoryKind::Registered);
                self.allocations.insert(*memory, (*size as u64, is_host));
                self.memory[usize::from(is_host)] += *size as u64;
                self.count_memory(stamp.time);
            }
            Notice::MemoryFreed { memory, .. } => {
                if let Some((size, is_host)) = self.allocations.remove(memory) {
                    self.memory[usize::from(is_host)] -= size;
                    self.count_memory(stamp.time);
                }
            }
            _ => {}
        }
        &self.events.text
    }

    fn name_track(&mut self, track: u64, name: &str) {
        let events = &mut self.events;
        (events.add("M", track, "thread_name").args()).text("name", name);
        (events.add("M", track, "thread_sort_index").args()).number("sort_index", track);
    }

    fn name_queue(&mut self, queue: u64, device: Option<usize>) {
        let name = match device.and_then(|index| Some((index, self.devices.get(index)?))) {
            Some((index, name)) => format!("queue {queue} · device {index} ({name})"),
            None => format!("queue {queue}"),
        };
        self.queues.insert(queue, 0);
        self.name_track(QUEUE_TRACKS + queue, &name);
    }

    /// The track of the thread that posted a notice.
    fn thread(&mut self, Stamp { thread, .. }: Stamp) -> u64 {
        match (self.threads.insert(thread), thread) {
            (false, _) => {}
            (true, 0) => self.name_track(0, "host functions and callbacks"),
            (true, _) => self.name_track(thread, &format!("host thread {thread}")),
        }
        thread
    }

    fn count_memory(&mut self, time: u64) {
        let mut event = self.events.add("C", 0, "memory");
        event.time("ts", time).args();
        event.number("device", self.memory[0]);
        event.number("pinned", self.memory[1]);
    }

    fn enqueued(
        &mut self,
        command: CommandId,
        work: &Work,
        description: &str,
        after: &[CommandId],
        stamp: Stamp,
    ) {
        if !self.queues.contains_key(&command.queue) {
            self.name_queue(command.queue, None);
        }
        let (category, bytes) = match work {
            Work::Launch { .. } => ("kernel", None),
            Work::Copy { bytes, .. } => ("copy", Some(*bytes)),
            Work::Fill { bytes, .. } => ("fill", Some(*bytes)),
            Work::HostFn => ("function", None),
            Work::Marker => ("marker", None),
            _ => ("other", None),
        };
        let (track, name) = (self.thread(stamp), self.names.of(work, description));
        let (call, at) = (stamp.call.unwrap_or("enqueue"), (stamp.time, stamp.time));
        let mut event = self.events.slice(track, ("enqueue", call), at);
        event.args().command(command).text("name", &name);
        event.commands("after", after);
        let pending = Pending {
            name,
            category,
            bytes,
            description: description.into(),
            after: after.into(),
            started: None,
        };
        self.pending.insert(command, pending);
    }

    fn finished(
        &mut self,
        id: CommandId,
        result: &Result<()>,
        times: Option<Timestamps>,
        now: u64,
    ) {
        let Some(command) = self.pending.remove(&id) else {
            return;
        };
        let seen = (command.started.unwrap_or(now), now);
        let (start, end) = times.map_or(seen, |times| (times.started, times.ended));
        // Slices of one track must not overlap, and the clocks of a device and the host drift.
        let last_end = self.queues.entry(id.queue).or_default();
        let span @ (start, _) = (start.max(*last_end), end.max(*last_end));
        *last_end = span.1;

        let track = QUEUE_TRACKS + id.queue;
        let label = (command.category, &*command.name);
        let mut event = self.events.slice(track, label, span);
        event.args().command(id).text("op", &command.description);
        if let Some(bytes) = command.bytes {
            event.number("bytes", bytes as u64);
        }
        if let Err(error) = result {
            event.text("error", &error.to_string());
        }
        drop(event);

        for cause in &command.after {
            let Some((began, ended)) = self.recent.get(cause) else {
                continue;
            };
            self.arrows += 1;
            // A viewer binds each end to the slice around its time, and neighbours may touch.
            let inside = ended.saturating_sub(1).max(*began);
            let from = ("s", QUEUE_TRACKS + cause.queue, inside);
            for (phase, track, time) in [from, ("f", track, (start + 1).min(span.1))] {
                let mut event = self.events.add(phase, track, "dependency");
                event.text("cat", "dependency").number("id", self.arrows);
                event.time("ts", time).text("bp", "e");
            }
        }
        self.recent.insert(id, span);
        self.ends.push_back(id);
        if self.ends.len() > ARROW_REACH
            && let Some(oldest) = self.ends.pop_front()
        {
            self.recent.remove(&oldest);
        }
    }
}
