//! Totals of a run, for the terminal.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use ironwave_core::{Agent, CommandId, Interests, MemoryKind, Notice, Runtime, Stamp, Work};
use ironwave_wording::{counted, plain};

use crate::lock;
use crate::text::{Names, bandwidth, duration, size};

/// Adds up time by kernel, the bytes and bandwidth of copies, peak memory, and the time that the
/// host was blocked. It prints as a table of the totals so far.
pub struct Summary {
    backend: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    names: Names,
    /// The launches and transfers that have not ended, with their bytes if they are transfers.
    pending: HashMap<CommandId, (Arc<str>, Option<u64>)>,
    kernels: BTreeMap<Arc<str>, Total>,
    transfers: BTreeMap<Arc<str>, Total>,
    enqueued: u64,
    finished: u64,
    failed: u64,
    untimed: u64,
    /// Each allocation's size, and whether it is on the host.
    allocations: HashMap<u64, (u64, bool)>,
    /// On devices, and on the host.
    memory: [Level; 2],
    waits: Total,
    end: u64,
}

#[derive(Default)]
struct Total {
    count: u64,
    nanos: u64,
    bytes: u64,
}

#[derive(Default)]
struct Level {
    now: u64,
    peak: u64,
}

impl Summary {
    /// A summary to attach to `runtime`.
    pub fn new(runtime: &Runtime) -> Self {
        Self {
            backend: runtime.backend().into(),
            state: Mutex::default(),
        }
    }
}

impl Agent for Summary {
    fn interests(&self) -> Interests {
        Interests::COMMANDS | Interests::TIMES | Interests::MEMORY | Interests::WAITS
    }

    fn notify(&self, notice: &Notice, stamp: Stamp) {
        let state = &mut *lock(&self.state);
        state.end = state.end.max(stamp.time);
        match notice {
            Notice::CommandEnqueued {
                command,
                work,
                description,
                ..
            } => {
                state.enqueued += 1;
                let bytes = match work {
                    Work::Launch { .. } => None,
                    Work::Copy { bytes, .. } | Work::Fill { bytes, .. } => Some(*bytes as u64),
                    _ => return,
                };
                let name = state.names.of(work, description);
                state.pending.insert(*command, (name, bytes));
            }
            Notice::CommandFinished {
                command,
                result,
                times,
                ..
            } => {
                state.finished += 1;
                state.failed += u64::from(result.is_err());
                let pending = state.pending.remove(command).filter(|_| result.is_ok());
                let Some((name, bytes)) = pending else { return };
                let Some(times) = times else {
                    state.untimed += 1;
                    return;
                };
                let totals = match bytes {
                    Some(_) => &mut state.transfers,
                    None => &mut state.kernels,
                };
                let total = totals.entry(name).or_default();
                total.count += 1;
                total.nanos += times.ended.saturating_sub(times.started);
                total.bytes += bytes.unwrap_or(0);
            }
            Notice::MemoryCreated {
                memory, size, kind, ..
            } if *kind != MemoryKind::External => {
                let is_host = matches!(kind, MemoryKind::Pinned | MemoryKind::Registered);
                state.allocations.insert(*memory, (*size as u64, is_host));
                let level = &mut state.memory[usize::from(is_host)];
                level.now += *size as u64;
                level.peak = level.peak.max(level.now);
            }
            Notice::MemoryFreed { memory, .. } => {
                if let Some((size, is_host)) = state.allocations.remove(memory) {
                    state.memory[usize::from(is_host)].now -= size;
                }
            }
            Notice::WaitEnded { since, .. } => {
                state.waits.count += 1;
                state.waits.nanos += stamp.time.saturating_sub(*since);
            }
            _ => {}
        }
    }
}

/// Writes a row for each total, the longest first. The name comes last, since it may be long.
fn table(
    f: &mut fmt::Formatter<'_>,
    [first, second, third, name]: [&str; 4],
    totals: &BTreeMap<Arc<str>, Total>,
    cells: impl Fn(&Total) -> [String; 2],
) -> fmt::Result {
    if !totals.is_empty() {
        let time = "time";
        writeln!(f, "{time:>12}{first:>10}{second:>13}{third:>13}  {name}")?;
    }
    let mut rows: Vec<_> = totals.iter().collect();
    rows.sort_by_key(|(_, total)| Reverse(total.nanos));
    for (name, total) in rows {
        let (time, count, name) = (duration(total.nanos), total.count, plain(name));
        let [second, third] = cells(total);
        writeln!(f, "{time:>12}{count:>10}{second:>13}{third:>13}  {name}")?;
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = lock(&self.state);
        let (commands, time) = (counted(state.enqueued, "command"), duration(state.end));
        let clock = match &*self.backend {
            "sim" => " of virtual time",
            _ => "",
        };
        write!(f, "{commands} on {} in {time}{clock}", self.backend)?;
        let unfinished = state.enqueued.saturating_sub(state.finished);
        for (count, what) in [
            (state.failed, "failed"),
            (unfinished, "unfinished"),
            (state.untimed, "not timed"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        writeln!(f)?;
        let all: u64 = state.kernels.values().map(|it| it.nanos).sum();
        let heads = ["launches", "mean", "share", "kernel"];
        table(f, heads, &state.kernels, |total| {
            let share = 100.0 * total.nanos as f64 / all.max(1) as f64;
            [duration(total.nanos / total.count), format!("{share:.1}%")]
        })?;
        let heads = ["commands", "bytes", "bandwidth", "transfer"];
        table(f, heads, &state.transfers, |total| {
            [size(total.bytes), bandwidth(total.bytes, total.nanos)]
        })?;
        let [device, host] = [0, 1].map(|place| size(state.memory[place].peak));
        writeln!(f, "  peak memory: {device} on devices, {host} pinned")?;
        let waits = counted(state.waits.count, "wait");
        writeln!(
            f,
            "  host blocked: {} in {waits}",
            duration(state.waits.nanos)
        )
    }
}

impl fmt::Debug for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Summary").finish_non_exhaustive()
    }
}
