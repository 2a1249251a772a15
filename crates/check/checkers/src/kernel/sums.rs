//! Finds floating-point sums that atomics of several waves round, so that their order changes them.
//!
//! It looks at one lane of each instruction, and at a sample of the addresses.

use ironwave_amdgpu_isa::{Access, AccessKind, AtomicOp, Pattern, Space};
use ironwave_observe::WaveId;
use ironwave_report::{Finding, Kind, Severity};

use super::map::{self, Map};
use super::run::LaunchChecks;
use super::shadow::{Point, Touch};
use super::{CheckContext, wording};
use crate::side::LaunchSide;

const MAX_SUMS: usize = 1024;

/// The bits of a float's exponent, and of its fraction.
#[derive(Clone, Copy)]
struct Format(u32, u32);

impl Format {
    fn of(operation: AtomicOp, width: u32) -> Self {
        match (operation, width) {
            (AtomicOp::PackedHalfAdd, _) => Self(5, 10),
            (AtomicOp::PackedBfloatAdd, _) => Self(8, 7),
            (_, 8) => Self(11, 52),
            _ => Self(8, 23),
        }
    }

    /// The value in the low bits, and the worth of its last place.
    fn read(self, bits: u64) -> (f64, f64) {
        let Self(exponent, fraction) = self;
        let biased = (bits >> fraction) as i32 & ((1 << exponent) - 1);
        let unit = 2f64.powi(biased.max(1) - (1 << (exponent - 1)) + 1 - fraction as i32);
        let digits = bits & ((1 << fraction) - 1) | u64::from(biased != 0) << fraction;
        let sign = if bits >> (exponent + fraction) & 1 == 1 {
            -1.0
        } else {
            1.0
        };
        (sign * digits as f64 * unit, unit)
    }
}

struct Sum {
    last: Point,
    first_term: f64,
    terms: u32,
    /// Two of its terms differ, two came in no set order, and a result has needed its last place.
    is_varied: bool,
    is_unordered: bool,
    is_rounded: bool,
}

#[derive(Default)]
pub(super) struct Sums {
    /// By address, and for local memory by work-group.
    sums: Map<(u64, Option<u32>), Sum>,
    /// The instructions that have been reported in this launch.
    reported: Vec<u64>,
}

impl Sums {
    pub fn clear(&mut self) {
        map::empty(&mut self.sums);
        self.reported.clear();
    }
}

impl LaunchChecks {
    /// Looks at an atomic that changes memory in `lanes`.
    pub(super) fn check_sum(
        &mut self,
        cx: &mut CheckContext<'_>,
        (wave, touch): (WaveId, &Touch),
        (access, lanes): (&Access<'_>, u64),
    ) -> Option<()> {
        use AtomicOp::{CompareSwap, FloatAdd, PackedBfloatAdd, PackedHalfAdd};
        let (format, terms) = match access.kind {
            AccessKind::Atomic(it @ (FloatAdd | PackedHalfAdd | PackedBfloatAdd)) => {
                let is_shared = access.pattern == Pattern::Uniform;
                let terms = if is_shared { lanes.count_ones() } else { 1 };
                (Format::of(it, access.width), terms)
            }
            AccessKind::Atomic(CompareSwap) if self.facts.role(access.pc).sums => {
                (Format::of(CompareSwap, access.width), 1)
            }
            _ => return None,
        };
        let (Sums { sums, reported }, lane) = (&mut self.tables.sums, lanes.trailing_zeros());
        let address = access.address(lane);
        let key = (
            address,
            (access.space == Space::Local).then_some(touch.point.group),
        );
        if reported.contains(&access.pc) || sums.len() == MAX_SUMS && !sums.contains_key(&key) {
            return None;
        }
        let old = cx.peek(access.space, address, access.width)?;
        let new = access.written(lane, old)? as u64;
        let [(before, coarse), (after, unit)] = [old, new].map(|bits| format.read(bits));
        let term = Some(after - before).filter(|term| *term != 0.0)?;
        let sum = sums.entry(key).or_insert(Sum {
            last: touch.point,
            first_term: term,
            terms: (before != 0.0).into(),
            is_varied: false,
            is_unordered: false,
            is_rounded: false,
        });
        let earlier = std::mem::replace(&mut sum.last, touch.point);
        sum.terms = sum.terms.saturating_add(terms);
        sum.is_varied |= (term - sum.first_term).abs() > unit.max(coarse);
        sum.is_rounded |= new & 1 == 1;
        sum.is_unordered = sum.is_unordered
            || !(touch.follows(earlier)
                || touch.has_acquired
                    && self
                        .tables
                        .edges
                        .orders(earlier, (touch.point, touch.barrier)));
        // Two terms give the same sum in either order.
        if sum.terms > 2 && sum.is_varied && sum.is_rounded && sum.is_unordered {
            reported.push(access.pc);
            let line = self.facts.site(&cx.dispatch.entry, access.pc).line;
            report(cx, line, access, (wave, lane));
        }
        Some(())
    }
}

#[cold]
fn report(cx: &mut CheckContext<'_>, line: Option<u64>, access: &Access<'_>, who: (WaveId, u32)) {
    let (dispatch, origin, addresses) = (cx.dispatch, cx.origin, cx.space);
    let (kernel, start) = (&dispatch.entry.name, access.address(who.1));
    cx.findings.report(Kind::OrderDependent, (kernel, line), 1, || {
        let span = start..start + u64::from(access.width);
        let (bytes, name) = wording::memory(dispatch, addresses, access.space, span).unzip();
        let name = name.unwrap_or("memory".into());
        let message = format!(
            "a floating-point sum of kernel `{kernel}` in {name} depends on the order of its atomics"
        );
        let mut finding = Finding::new(Kind::OrderDependent, message);
        (finding.sides).push(dispatch.side(origin, "adds atomically", access.pc, who));
        let note = "each addition rounds, so the last digits can change from run to run";
        finding.notes.push(note.into());
        let help = "if results must repeat exactly, store the partial sums and add them in a fixed order";
        (finding.bytes, finding.help) = (bytes, Some(help.into()));
        finding.severity = Severity::Warning;
        finding
    });
}
