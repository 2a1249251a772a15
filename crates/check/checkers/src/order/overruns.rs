//! Copies, fills and maps that are refused for leaving their memory.

use std::ops::Range;

use ironwave_core::backend::observer::Call;
use ironwave_report::{Finding, Kind, Side};

use super::Order;
use super::memories::Name;
use crate::Findings;

impl Order {
    pub(super) fn report_overrun(
        &self,
        bytes: Option<&(u64, Range<u64>)>,
        reason: &str,
        findings: &mut Findings,
    ) {
        let call = Call::current().unwrap_or("a transfer");
        // A loop may repeat the mistake with other numbers.
        let words: String = reason.chars().filter(|it| !it.is_ascii_digit()).collect();
        findings.report(Kind::OutOfBounds, (call, words), 1, || {
            let message = format!("{call} is refused: {reason}");
            let (mut finding, mut side) = (
                Finding::new(Kind::OutOfBounds, message),
                Side::new("is refused"),
            );
            side.call = Some(call.into());
            finding.sides.push(side);
            if let Some((id, range)) = bytes
                && let Some(memory) = self.memories.get(Name::Allocation(*id))
            {
                let key = |offset: u64| memory.area.key.wrapping_add(offset.min(i64::MAX as u64));
                let keys = key(range.start)..key(range.end);
                (self.memories).describe(&mut finding, &memory.area, &keys, u64::MAX);
            }
            let note = "no byte moves, and only the call's result says so";
            finding.notes.push(note.into());
            finding.help = Some("compare its offset and its size with the memory's size".into());
            finding
        });
    }

    /// A pointer into freed memory has a finding of its own.
    pub(super) fn report_wild(&self, address: u64, findings: &mut Findings) {
        if self.memories.dead_at(address).is_none() {
            self.report_overrun(None, "its pointer is into no allocation", findings);
        }
    }
}
