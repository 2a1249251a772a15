//! The agent that tells the profilers of the commands that end.
//!
//! A command lasts its time on the device, which on the simulator is virtual. On the host's clock
//! it is placed as early as its enqueue, its queue and its events allow.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};

use ironwave::{Agent, CommandId, Endpoint, Interests, Notice, Runtime, Stamp, Work};

use super::{lasting, now, records, tracer};
use crate::process::lock;

/// Tracers know commands by OpenCL's numbers for them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Launch = 0x11f0,
    Download = 0x11f3,
    Upload = 0x11f4,
    Copy = 0x11f5,
    Marker = 0x11fe,
    Fill = 0x1207,
}

impl Kind {
    /// Both interfaces number dispatches, copies and barriers so.
    pub fn operation(self) -> u32 {
        match self {
            Self::Launch => 0,
            Self::Marker => 2,
            _ => 1,
        }
    }
}

/// A command, as profilers see it.
pub(super) struct Activity {
    pub kind: Kind,
    pub device: usize,
    pub queue: u64,
    /// Its start and its end, on the monotonic clock.
    pub times: [u64; 2],
    /// The bytes that it moves, or the address of its kernel's name.
    pub bytes_or_name: usize,
    /// The blocks of a launch, and the threads of each.
    pub shape: [[usize; 3]; 2],
}

/// Attaches the agent to a process's runtime, once.
pub(crate) struct Watch(Once);

impl Watch {
    pub fn new(runtime: &Runtime) -> Self {
        let watch = Self(Once::new());
        if super::is_wanted() {
            watch.begin(runtime);
        }
        watch
    }

    pub fn begin(&self, runtime: &Runtime) {
        (self.0).call_once(|| _ = runtime.attach(Arc::new(Commands::default())));
    }
}

#[derive(Default)]
struct Commands {
    unfinished: Mutex<HashMap<CommandId, Unfinished>>,
    /// When each queue's last command ended.
    ends: Mutex<HashMap<u64, u64>>,
}

struct Unfinished {
    activity: Activity,
    after: Vec<CommandId>,
    /// The tracer's number for the call that made it, if the tracer wants it.
    correlation: Option<u64>,
    record: Option<u64>,
}

fn describe(work: &Work, device: usize, queue: u64) -> Option<Activity> {
    let mut shape = [[0; 3]; 2];
    let (kind, bytes_or_name) = match work {
        Work::Launch {
            name, size, group, ..
        } => {
            shape = [[0, 1, 2].map(|d| size[d].div_ceil(group[d].max(1))), *group];
            (Kind::Launch, lasting(name).as_ptr().expose_provenance())
        }
        Work::Copy {
            bytes, from, to, ..
        } => match (from, to) {
            (Endpoint::Host, Endpoint::Device) => (Kind::Upload, *bytes),
            (Endpoint::Device, Endpoint::Host) => (Kind::Download, *bytes),
            _ => (Kind::Copy, *bytes),
        },
        Work::Fill { bytes, .. } => (Kind::Fill, *bytes),
        Work::Marker => (Kind::Marker, 0),
        _ => return None,
    };
    let times = [now(libc::CLOCK_MONOTONIC); 2];
    Some(Activity {
        kind,
        device,
        queue,
        times,
        bytes_or_name,
        shape,
    })
}

impl Commands {
    /// `duration` is `None` for a command that failed.
    fn end(&self, mut command: Unfinished, duration: Option<u64>) {
        let (activity, mut ends) = (&mut command.activity, lock(&self.ends));
        let queues = command
            .after
            .iter()
            .map(|it| it.queue)
            .chain([activity.queue]);
        let start = (queues.filter_map(|queue| ends.get(&queue).copied()))
            .fold(activity.times[0], u64::max);
        activity.times = [start, start + duration.unwrap_or(0)];
        ends.insert(activity.queue, activity.times[1]);
        drop(ends);
        let activity = duration.map(|_| &command.activity);
        if let Some((activity, correlation)) = activity.zip(command.correlation) {
            tracer::report(activity, correlation);
        }
        if let Some(record) = command.record {
            records::end_command(record, activity);
        }
    }
}

impl Agent for Commands {
    fn interests(&self) -> Interests {
        Interests::COMMANDS | Interests::QUEUES | Interests::TIMES
    }

    fn notify(&self, notice: &Notice, stamp: Stamp) {
        match notice {
            Notice::CommandEnqueued {
                command,
                device,
                work,
                after,
                ..
            } => {
                let Some(activity) = describe(work, *device, command.queue) else {
                    return;
                };
                let [correlation, record] = stamp.tag;
                let unfinished = Unfinished {
                    correlation: tracer::wants(activity.kind).then_some(correlation),
                    record: record
                        .checked_sub(1)
                        .inspect(|it| records::begin_command(*it)),
                    after: after.clone(),
                    activity,
                };
                lock(&self.unfinished).insert(*command, unfinished);
            }
            Notice::CommandFinished { command, times, .. } => {
                let unfinished = lock(&self.unfinished).remove(command);
                if let Some(unfinished) = unfinished {
                    self.end(
                        unfinished,
                        times.map(|it| it.ended.saturating_sub(it.started)),
                    );
                }
            }
            Notice::QueueFreed { queue, .. } => _ = lock(&self.ends).remove(queue),
            _ => {}
        }
    }
}
