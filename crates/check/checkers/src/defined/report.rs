//! Turns a use of an undefined value into a finding.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use ironwave_report::{Bytes, Finding, Kind, Severity, Side};

use super::origin::{self, Load, MemoryId};
use super::shadow::{Extent, Level, Shadow};
use crate::Checker;
use crate::findings::hash;
use ironwave_programs::signature::demangle;

/// How many loads of one kernel from one memory get findings of their own for one use. Unrolling
/// makes many of one, and the rest are counted with the last.
const LOADS_SHOWN: usize = 2;

/// What gives an undefined value away.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Use<'a> {
    /// In this kernel.
    Address(&'a str),
    Branch(&'a str),
    /// By this API call.
    Download(&'a str),
    Map,
    /// It is in host-visible memory when the host has waited for its kernel.
    Exposure,
}

/// Which finding each load's uses are counted in.
#[derive(Default)]
pub(super) struct Sites {
    by_load: HashMap<u64, u64>,
    by_memory: HashMap<u64, Vec<u64>>,
}

impl Sites {
    fn of(&mut self, load: &Load, used: Use<'_>) -> u64 {
        let entry = &load.at.entry;
        let own = hash((&entry.name, load.at.pc.wrapping_sub(entry.base), used));
        *self.by_load.entry(own).or_insert_with(|| {
            let kin = hash((&entry.name, load.memory, used));
            let shown = self.by_memory.entry(kin).or_default();
            if shown.len() < LOADS_SHOWN {
                shown.push(own);
            }
            shown[shown.len() - 1]
        })
    }
}

/// The computed dwords that come from one load.
pub(super) struct Computed {
    /// The origin and the offset of the first.
    pub origin: u64,
    pub offset: usize,
    pub count: u64,
}

/// What is computed in `range`, in the order of its offsets.
pub(super) fn computed(shadow: &Shadow, range: Range<usize>) -> Vec<Computed> {
    let mut found = BTreeMap::new();
    shadow.visit(range, 0, &mut |bytes, run| match run {
        Extent::Stored(taint) if taint.computed != 0 => {
            let first = Computed {
                origin: taint.origin,
                offset: bytes.start,
                count: 0,
            };
            found
                .entry(origin::record(taint.origin))
                .or_insert(first)
                .count += 1;
        }
        _ => {}
    });
    let mut found = Vec::from_iter(found.into_values());
    found.sort_by_key(|computed| computed.offset);
    found
}

impl Checker {
    /// Counts `hits` uses of a value from `origin`. `users` gives those who take part after the load.
    pub(crate) fn report_undefined(
        &mut self,
        origin: u64,
        used: Use<'_>,
        hits: u64,
        users: impl FnOnce() -> Vec<Side>,
    ) {
        let Some(load) = self.defined.loads.get(origin) else {
            return;
        };
        let site = self.defined.sites.of(load, used);
        let describe = || describe(load, origin, used, users());
        self.findings
            .report(Kind::Uninitialized, site, hits, describe);
    }
}

fn describe(load: &Load, origin: u64, used: Use<'_>, users: Vec<Side>) -> Finding {
    let plain = |name: &str| demangle(name).unwrap_or_else(|| name.into());
    let (memory, kernel) = (load.memory, plain(&load.at.entry.name));
    let source = match memory.id() {
        Some(_) => format!("unwritten bytes of {memory}"),
        None if memory == MemoryId::HEAP => "an unwritten block of the device heap".into(),
        None if memory == MemoryId::INACTIVE => memory.to_string(),
        None => format!("unwritten {memory}"),
    };
    let computed = format!("a value that kernel `{kernel}` computed from {source}");
    let decides = |what: &str, user: &str| {
        let user = plain(user);
        format!("a value from {source} decides {what} in kernel `{user}`")
    };
    let message = match used {
        Use::Address(user) => decides("an address", user),
        Use::Branch(user) => decides("a branch", user),
        Use::Download(_) => format!("{computed} is downloaded"),
        Use::Map => format!("{computed} is mapped"),
        Use::Exposure => format!("{computed} reaches the host"),
    };
    let mut finding = Finding::new(Kind::Uninitialized, message);
    let action = match memory {
        MemoryId::INACTIVE => "shuffles from a lane that is not active",
        _ => "reads bytes that were never written",
    };
    finding.sides = vec![load.at.side(action, origin::lane(origin))];
    finding.sides.extend(users);
    if memory == MemoryId::INACTIVE {
        let help = "shuffle before the branch, where the lane that is read takes part too";
        finding.help = Some(help.into());
        if let Use::Branch(_) = used {
            let note = "this is harmless if that work-item's result is never used";
            finding.notes.push(note.into());
            finding.severity = Severity::Warning;
        }
        return finding;
    }
    let start = origin::offset(origin) as i64;
    let end = start + i64::from(load.width).min(4 - start % 4);
    finding.bytes = Some(Bytes::new(memory.to_string(), load.size, start..end));
    let copied = |copy| format!("the load reads {copy}, to which the unwritten bytes were copied");
    finding.notes.extend(load.copy.map(copied));
    finding.help = Some(match memory {
        MemoryId::LOCAL => {
            "local memory is unwritten when a work-group starts: write these bytes, \
                          and pass a barrier, before they are read"
                .into()
        }
        MemoryId::PRIVATE => {
            "give the variable, or every element that is read, a value first".into()
        }
        _ => format!("a new allocation holds garbage: fill or write {memory} before it is read"),
    });
    finding
}
