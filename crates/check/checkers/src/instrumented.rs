//! The tests that instrumented code makes of itself, and tells of by reading a marker.

use ironwave_amdgpu::marker::{Flaw, Marker, Usage};
use ironwave_amdgpu_isa::Access;
use ironwave_amdgpu_memory::{Label, Mapping};
use ironwave_observe::WaveView;
use ironwave_programs::signature::demangle;
use ironwave_report::{Finding, Kind, Severity, Side};
use rustc_hash::FxHashMap;

use crate::Checker;
use crate::side::LaunchSide;

/// A marker names a symbol, which can be long.
const MAX_MARKER: u64 = 64 << 10;

struct Failure {
    /// How many came before it.
    number: usize,
    marker: Marker,
    side: Side,
    lanes: u64,
}

/// The failures of the running launches, by their instruction. They wait for a launch's end, since
/// an access that leaves all memory has a finding that says more.
#[derive(Default)]
pub(crate) struct Failures(FxHashMap<(u64, u64), Failure>);

impl Checker {
    /// Takes the access if it is the reading of a marker.
    #[inline]
    pub(crate) fn takes_marker(
        &mut self,
        view: &mut WaveView<'_>,
        access: &Access<'_>,
        mapping: Option<&Mapping>,
    ) -> bool {
        let mapping = mapping
            .filter(|it| access.width == 1 && access.can_poll && it.label == Label::Constants);
        mapping.is_some_and(|mapping| self.note_marker(view, access, mapping))
    }

    #[cold]
    fn note_marker(
        &mut self,
        view: &mut WaveView<'_>,
        access: &Access<'_>,
        mapping: &Mapping,
    ) -> bool {
        let (key, lanes) = (
            (access.pc, access.start),
            u64::from(access.lanes.count_ones()),
        );
        if let Some(known) = self.failures.0.get_mut(&key) {
            known.lanes += lanes;
            return true;
        }
        let len = (mapping.range.end - access.start).min(MAX_MARKER) as usize;
        let bytes = (view.launch.token).bytes(&mapping.site, mapping.offset(access.start), len);
        let Some(marker) = Marker::parse(bytes) else {
            return false;
        };
        let verb = if marker.usage == Usage::Write {
            "writes"
        } else {
            "reads"
        };
        let lane = (view.wave, access.lanes.trailing_zeros());
        let mut side = (view.launch.dispatch).side(&self.running, verb, access.pc, lane);
        // The instruction is the test's, and not the program's.
        side.instruction = view
            .launch
            .dispatch
            .entry
            .location(access.pc)
            .map(|at| format!("an access at {at}"));
        let failure = Failure {
            number: self.failures.0.len(),
            marker,
            side,
            lanes,
        };
        self.failures.0.insert(key, failure);
        true
    }

    #[inline]
    pub(crate) fn report_failures(&mut self) {
        if self.failures.0.is_empty() {
            return;
        }
        let mut all = Vec::from_iter(std::mem::take(&mut self.failures.0).into_values());
        all.sort_by_key(|it| it.number);
        for Failure {
            marker,
            side,
            lanes,
            ..
        } in all
        {
            let line = |side: &Side| side.source.as_ref().map(|it| (it.file.clone(), it.line));
            let kind = match marker.flaw {
                Flaw::Misaligned(_) => Kind::Misaligned,
                _ => Kind::OutOfBounds,
            };
            // Only the findings of the machine's own bounds have bytes.
            let is_same = |it: &Finding| {
                it.kind == kind
                    && it.bytes.is_some()
                    && it
                        .sides
                        .iter()
                        .any(|it| line(it) == line(&side) && it.action == side.action)
            };
            if !self.findings.list().iter().any(is_same) {
                let site = (side.kernel.clone(), line(&side), marker.clone());
                self.findings
                    .report(kind, site, lanes, || describe(kind, &marker, side));
            }
        }
    }
}

/// A variable's name without its function's: `kernel.name` in OpenCL C, and mangled in C++.
fn variable(symbol: &str) -> String {
    let name = demangle(symbol).unwrap_or_else(|| symbol.into());
    let mut parts = name.rsplit([':', '.']);
    parts
        .find(|it| it.parse::<u32>().is_err())
        .unwrap_or(&name)
        .into()
}

fn describe(kind: Kind, marker: &Marker, side: Side) -> Finding {
    let bounds = "guard the access by the array's size, or make the array larger";
    let (what, note, help) = match &marker.flaw {
        Flaw::Misaligned(bytes) => (
            format!("through a pointer that is not aligned to {bytes} bytes, as its type requires"),
            "the compiler may rely on that alignment, and NVIDIA's GPUs fault without it",
            "align the address, as by padding each row, or access the elements one by one",
        ),
        Flaw::OutsideLocal(symbol) => (
            format!("outside `{}`, in local memory", variable(symbol)),
            "the bytes there belong to another variable",
            bounds,
        ),
        Flaw::OutsideGlobal(symbol) => (
            format!("outside the variable `{}`", variable(symbol)),
            "the bytes there belong to another variable",
            bounds,
        ),
        Flaw::OutsidePrivate => (
            "outside an array in private memory".into(),
            "the bytes there belong to another variable",
            bounds,
        ),
    };
    let kernel = side.kernel.as_deref().unwrap_or_default();
    let mut finding = Finding::new(kind, format!("kernel `{kernel}` {} {what}", side.action));
    (finding.sides, finding.help) = (vec![side], Some(help.into()));
    finding.notes.push(note.into());
    if marker.usage == Usage::Speculative && kind == Kind::OutOfBounds {
        finding.severity = Severity::Warning;
        let note = "the value is used only under a condition, which may discard it";
        finding.notes.push(note.into());
    }
    finding
}
