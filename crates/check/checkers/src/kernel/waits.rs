//! Follows each wave through the [`Pipeline`](super::pipeline::Pipeline), and finds missing waits.

use std::ops::Range;

use ironwave_amdgpu_isa::{Access, Space};
use ironwave_observe::{Mode, WaveId};
use ironwave_report::{Finding, Kind, Severity};

use super::code::Fate;
use super::pieces::{CHUNK, Piece, Shape};
use super::pipeline::{Hazard, Misuse};
use super::run::LaunchChecks;
use super::shadow::Touch;
use super::{CheckContext, wording};
use crate::side::LaunchSide;

/// The last run of an access that may be overtaken.
pub(super) struct Flight {
    pc: u64,
    space: Space,
    span: Range<u64>,
    touch: Touch,
    pieces: Vec<Piece>,
}

impl LaunchChecks {
    /// A wave of the running work-group has run up to `end`, and goes on at `to`. Gives whether that
    /// has moved it.
    #[inline]
    pub(super) fn advance(
        &mut self,
        cx: &mut CheckContext<'_>,
        wave: WaveId,
        end: u64,
        to: u64,
    ) -> bool {
        if self.facts.pipeline.is_full() {
            let waves = self.tables.groups.iter_mut().flat_map(|it| &mut it.waves);
            self.facts.pipeline.compact(waves.map(|it| &mut it.state));
        }
        let pipeline = &mut self.facts.pipeline;
        let state = &mut self.tables.groups[self.place].waves[wave.index].state;
        if end == to && pipeline.state(*state).pc == end {
            return false;
        }
        let transition = pipeline.transition(*state, end, to);
        *state = transition.next;
        if !pipeline.hazards(transition).is_empty() {
            for hazard in pipeline.hazards(transition).to_vec() {
                self.report_hazard(cx, wave, hazard);
            }
        }
        if !transition.fences.is_empty() {
            self.pass_fence(cx, wave.index, transition.fences);
        }
        true
    }

    /// Checks an access against its own wave's loads into local memory, and keeps it if something may
    /// overtake it. `is_new` is false for the further accesses of one instruction.
    #[inline(never)]
    pub(super) fn follow_flight(
        &mut self,
        cx: &mut CheckContext<'_>,
        wave: WaveId,
        touch: &Touch,
        (access, shape): (&Access<'_>, Shape),
        is_new: bool,
    ) {
        let (pipeline, own) = (
            &self.facts.pipeline,
            &mut self.tables.groups[self.place].waves[wave.index],
        );
        let (state, is_direct) = (pipeline.state(own.state), pipeline.is_direct(access.pc));
        let mut overtaken = None;
        if state.fills_local && access.space == Space::Local && !is_direct {
            let near = own.flights.iter().filter(|it| {
                (it.span.start < access.end && access.start < it.span.end)
                    && pipeline.is_direct(it.pc)
                    && state.is_pending(it.pc)
            });
            for flight in near {
                shape.cut_access(access, |piece| {
                    let same = flight.pieces.iter().filter(|it| it.chunk == piece.chunk);
                    let bytes = same.fold(0, |all, it| all | it.bytes) & piece.bytes;
                    if bytes != 0 {
                        overtaken.get_or_insert((flight.pc, Piece { bytes, ..piece }));
                    }
                });
            }
        }
        if state.may_be_overtaken && !(is_direct && access.space == Space::Global) {
            let place = own.flights.iter().position(|it| it.pc == access.pc);
            let old = place.map(|place| own.flights.swap_remove(place));
            let (span, mut pieces) = old.map(|it| (it.span, it.pieces)).unwrap_or_default();
            let mut flight = Flight {
                pc: access.pc,
                space: access.space,
                span: access.start..access.end,
                touch: *touch,
                pieces: Vec::new(),
            };
            match is_new || is_direct {
                true => pieces.clear(),
                false => flight.span = span.start.min(access.start)..span.end.max(access.end),
            }
            shape.cut_access(access, |piece| pieces.push(piece));
            own.flights.push(Flight { pieces, ..flight });
        }
        if let Some((load, piece)) = overtaken {
            self.report_unfilled(cx, (wave, access), load, piece);
        }
    }

    /// Enters the accesses that waves have taken past a barrier again, after it.
    pub(super) fn carry_flights(&mut self) {
        let group = &mut self.tables.groups[self.place];
        let signalled = group.late.len();
        for wave in &mut group.waves {
            let state = self.facts.pipeline.state(wave.state);
            wave.flights.retain(|it| state.is_pending(it.pc));
            for it in &wave.flights {
                (group.late).extend(it.pieces.iter().map(|piece| (it.space, it.touch, *piece)));
            }
        }
        if group.late.len() != signalled {
            self.tables.groups[self.place].unawaited = self.carry_over(signalled);
        }
    }

    #[cold]
    fn report_hazard(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, hazard: Hazard) {
        let Hazard {
            earlier,
            later,
            misuse,
        } = hazard;
        if matches!(misuse, Misuse::Write(register) if self.facts.fate(later, register) != Fate::Used)
        {
            return;
        }
        let (dispatch, origin) = (cx.dispatch, cx.origin);
        let (kernel, wait) = (&dispatch.entry.name, self.facts.pipeline.wait_for(earlier));
        let lines = [earlier, later].map(|pc| self.facts.site(&dispatch.entry, pc).line);
        let is_masked = self.facts.masked.contains_key(&earlier);
        let site = (kernel, lines, matches!(misuse, Misuse::Early(_)), is_masked);
        cx.findings.report(Kind::MissingWait, site, 1, || {
            let (what, actions) = match misuse {
                Misuse::Read { .. } => (
                    "reads a register before its load is complete",
                    ["loads it", "reads it"],
                ),
                Misuse::Write(_) => (
                    "writes a register that a load will overwrite",
                    ["loads it", "writes it"],
                ),
                Misuse::Early(_) => (
                    "uses a register too soon before or after a matrix product",
                    ["writes it", "uses it"],
                ),
            };
            let mut finding = Finding::new(Kind::MissingWait, format!("kernel `{kernel}` {what}"));
            let sides = actions.into_iter().zip([earlier, later]);
            (finding.sides).extend(sides.map(|(it, pc)| dispatch.side(origin, it, pc, (wave, 0))));
            if misuse == (Misuse::Read { is_ordered: false }) {
                let note = "scalar loads return in any order, so only a count of 0 covers one";
                finding.notes.push(note.into());
            }
            if is_masked {
                let note = "the load reads no memory: Tensile's kernels clear their sums with it";
                finding.notes.push(note.into());
                finding.severity = Severity::Warning;
            }
            finding.help = Some(match misuse {
                Misuse::Early(_) if dispatch.entry.target.generation() > 9 => {
                    "put `v_nop` between the two instructions".into()
                }
                Misuse::Early(states @ ..=16) => {
                    format!("add `s_nop {}` between the two instructions", states - 1)
                }
                Misuse::Early(states) => {
                    format!(
                        "add `s_nop 15` and `s_nop {}` between the two instructions",
                        states - 17
                    )
                }
                _ => format!("put `{wait}` between the two instructions"),
            });
            finding
        });
    }

    #[cold]
    fn report_unfilled(
        &mut self,
        cx: &mut CheckContext<'_>,
        (wave, access): (WaveId, &Access<'_>),
        load: u64,
        piece: Piece,
    ) {
        let (dispatch, origin, addresses) = (cx.dispatch, cx.origin, cx.space);
        let (kernel, wait) = (&dispatch.entry.name, self.facts.pipeline.wait_for(load));
        let lines = [load, access.pc].map(|pc| self.facts.site(&dispatch.entry, pc).line);
        cx.findings
            .report(Kind::MissingWait, (kernel, lines), 1, || {
                let (byte, verb) = (piece.bytes.trailing_zeros(), Mode::of(access.kind).verb());
                let message = format!(
                    "kernel `{kernel}` {verb} local memory before a load into it is complete"
                );
                let mut finding = Finding::new(Kind::MissingWait, message);
                let who = (wave, piece.lanes.at(byte).0);
                finding.sides = vec![
                    dispatch.side(origin, "loads into it", load, who),
                    dispatch.side(origin, verb, access.pc, who),
                ];
                let start = piece.chunk * CHUNK + u64::from(byte);
                let len = (piece.bytes >> byte).trailing_ones().min(access.width);
                let span = start..start + u64::from(len);
                finding.bytes =
                    wording::memory(dispatch, addresses, Space::Local, span).map(|it| it.0);
                finding.help = Some(format!("put `{wait}` between the two instructions"));
                finding
            });
    }
}
