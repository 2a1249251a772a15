//! The words of a `host-race` finding.

use std::ops::Range;

use ironwave_report::{Finding, Kind, Severity, Side, SourceLine};
use ironwave_trap::{Access, Action, Place};

use super::flight::{Flight, Job, Manner};
use super::places::Places;
use crate::Findings;

/// An access of the host's that is not ordered with a command's.
pub(super) struct Race {
    /// `None` for a store that is known only by the bytes that it changed.
    pub host: Option<Access>,
    pub manner: Manner,
    pub bytes: Range<u64>,
    pub severity: Severity,
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Load => "reads",
        Action::Unmap => "frees",
        _ => "writes",
    }
}

/// What tells one bug from another. Unrolled loops and `memcpy` have many instructions for one line.
fn site(host: Option<&Access>) -> (&'static str, Option<Place>) {
    let action = host.map_or(Action::Store, |host| host.action);
    (verb(action), host.map(|host| host.callers.place()))
}

fn host_side(verb: &str, place: Option<&Place>) -> Side {
    let mut action = verb.to_owned();
    let Some(place) = place else {
        return Side::new(action);
    };
    if let Some(through) = &place.through {
        action += &format!(" through `{through}`");
    }
    if let Some(function) = &place.function {
        action += &format!(" in `{function}`");
    }
    let mut side = Side::new(action);
    let source = place.source.clone();
    side.source = source.map(|(file, line, column)| SourceLine::new(file, line, column));
    side
}

fn hits(host: Option<&Access>) -> u64 {
    host.map_or(1, |it| {
        it.repeats + (it.bytes.end - it.bytes.start) / it.width
    })
}

impl Race {
    pub fn report(&self, flight: &Flight, places: &Places, findings: &mut Findings) {
        let (verb, place) = site(self.host.as_ref());
        let (call, severity) = (flight.origin.call, self.severity);
        let key = (verb, &place, call, &flight.job, severity);
        findings.report(Kind::HostRace, key, hits(self.host.as_ref()), || {
            let (command, kernel) = match &flight.job {
                Job::Kernel(name) => (format!("kernel `{name}`"), Some(name.clone())),
                _ => (call.to_owned(), None),
            };
            let (does, doing) = match self.manner {
                Manner::Read | Manner::Poll => ("reads", "reading"),
                Manner::Write => ("writes", "writing"),
                _ => ("updates atomically", "updating"),
            };
            let message = format!("the host {verb} memory that {command} may still be {doing}");
            let mut finding = Finding::new(Kind::HostRace, message);
            finding.severity = severity;
            let mut device = flight.origin.side(does);
            device.kernel = kernel;
            finding.sides = vec![device, host_side(verb, place.as_ref())];
            let own = flight.planned.iter().filter(|it| it.0 == self.manner);
            let starts = own.clone().map(|(_, bytes)| bytes.start);
            let ends = own.map(|(_, bytes)| bytes.end);
            let whole = starts.min().zip(ends.max()).map(|(start, end)| start..end);
            finding.bytes = Some(places.name(&self.bytes, whole.as_ref().unwrap_or(&self.bytes)));
            if place.is_none() {
                let note = "the store was not trapped: these bytes changed while in flight";
                finding.notes.push(note.into());
            }
            if self.host.as_ref().is_some_and(Access::is_lapse) {
                let note =
                    "these bytes changed in flight; the place is that of a store to their page";
                finding.notes.push(note.into());
            }
            if severity == Severity::Warning {
                let note = "this is correct if the two sides use atomics or another hand-off, \
                            which the machine code does not show";
                finding.notes.push(note.into());
            }
            finding.help = Some(help(call).into());
            finding
        });
    }
}

fn help(call: &str) -> &'static str {
    match call.get(..2) {
        Some("hi") => "wait first, with hipStreamSynchronize or hipEventSynchronize",
        Some("cl") if call.contains("Map") => "make the map blocking, or wait for its event first",
        Some("cl") if call.contains("Read") || call.contains("Write") => {
            "make the call blocking, or wait first with clWaitForEvents or clFinish"
        }
        Some("cl") => "wait first, with clWaitForEvents or clFinish",
        _ => "wait for the command's event, or for its queue, first",
    }
}

/// Reports an access to `map`, which has ended.
pub(super) fn after_unmap(host: &Access, map: &Range<u64>, places: &Places, to: &mut Findings) {
    let (verb, place) = site(Some(host));
    to.report(Kind::HostRace, (verb, &place), hits(Some(host)), || {
        let message = format!("the host {verb} a mapping after its unmap");
        let mut finding = Finding::new(Kind::HostRace, message);
        let mut unmap = Side::new("ends the mapping");
        unmap.call = Some("clEnqueueUnmapMemObject".into());
        finding.sides = vec![unmap, host_side(verb, place.as_ref())];
        finding.bytes = host.first_in(map).map(|bytes| places.name(&bytes, map));
        finding.help = Some("unmap after the last use, or map the buffer again".into());
        finding
    });
}
