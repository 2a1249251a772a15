//! Kernels that end themselves: by a trap, a failed assertion, a panic or a misused device heap.

use ironwave_core::{Error, FaultKind};
use ironwave_report::{Finding, Kind, Side, SourceLine};

use crate::Findings;

/// Reports the `error` that a launch fails with, whether or not the program looks at it. `site`
/// tells the places of one kernel apart, and `side` describes the place for an action.
pub(crate) fn failed(
    findings: &mut Findings,
    error: &Error,
    site: u64,
    side: impl FnOnce(&str) -> Side,
) {
    let Error::Kernel {
        kernel,
        kind,
        detail,
    } = error
    else {
        return;
    };
    let (kind, action) = match kind {
        FaultKind::Trap => (Kind::Trap, "aborts"),
        FaultKind::Panic => (Kind::Trap, "panics"),
        FaultKind::Memory => (Kind::OutOfBounds, "faults"),
        _ => return,
    };
    // All assertions trap at one instruction, in the device library.
    let place = assertion(detail);
    findings.report(kind, (kernel, site, place), 1, || {
        let message = format!("kernel `{kernel}` fails: {}", detail.trim_end());
        let mut finding = Finding::new(kind, message);
        let mut side = side(action);
        side.kernel = Some(kernel.clone());
        if let Some((file, line)) = place {
            side.source = Some(SourceLine::new(file, line, 0));
        }
        finding.sides.push(side);
        let note = "the launch failed here, and only a later call's result says so";
        finding.notes.push(note.into());
        finding
    });
}

/// The file and the line in `WHO aborts: FILE:LINE: FUNCTION: Device-side assertion ... failed.`
fn assertion(detail: &str) -> Option<(&str, u32)> {
    let (_, complaint) = detail.split_once("aborts: ")?;
    let (file, line) = complaint.split_once(": ")?.0.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}
