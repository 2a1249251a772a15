//! Moves between lanes and between register files.

use super::{Lowering, scalar_destination, single, stored, vector_registers, word};
use crate::Refusal;
use crate::inst::{Dpp, Inst, Move};
use crate::meaning::{Op, Type};
use crate::micro::{MicroOp, Output, Source};
use crate::register::Vreg;

impl Lowering<'_> {
    pub(super) fn moving(&mut self, inst: &Inst, kind: Move) -> Result<(), Refusal> {
        let [first, second, _] = inst.src;
        match kind {
            Move::Nothing => {}
            Move::ReadFirstLane | Move::ReadLane => {
                let (dst, [source, _]) =
                    (scalar_destination(inst.dst)?, self.value(first, Type::U32)?);
                let lane = second
                    .is_some()
                    .then(|| self.scalar(second, Type::U32))
                    .transpose()?;
                self.push(MicroOp::ReadLane { dst, source, lane });
            }
            Move::WriteLane => {
                let dst = vector_registers(inst.dst)?;
                let (source, lane) = (
                    self.scalar(first, Type::U32)?,
                    self.scalar(second, Type::U32)?,
                );
                self.push(MicroOp::WriteLane { dst, source, lane });
            }
            Move::Swap => {
                let (a, b) = (vector_registers(inst.dst)?, vector_registers(first)?);
                self.copy_both([(Source::Vector(b), a), (Source::Vector(a), b)]);
            }
            Move::SwapShorts => self.swap_shorts(inst)?,
            Move::OtherHalf => self.other_half(inst)?,
            Move::WithinRow { across, .. } => self.within_row(inst, across)?,
            Move::Relative(parts) => self.relative(inst, parts)?,
            Move::SwapRows(lanes) => self.swap_rows(inst, lanes)?,
            Move::Pair => {
                let dst = vector_registers(inst.dst)?;
                let mut part = |i: usize| -> Result<Source, Refusal> {
                    let pair = self.value(inst.src[i], Type::U32)?;
                    Ok(self.modified(pair, Type::U32, inst.modifiers.sources[i])[0])
                };
                let moves = [(part(0)?, dst), (part(1)?, dst.plus(1))];
                self.copy_both(moves);
            }
            Move::ReadAccumulator | Move::WriteAccumulator | Move::CopyAccumulator => {
                let (dst, [source, _]) =
                    (vector_registers(inst.dst)?, self.value(first, Type::U32)?);
                self.copy(source, dst);
            }
            Move::QuadDifferences => self.quad_differences(inst)?,
        }
        Ok(())
    }

    /// Two copies at once: the first may overwrite the source of the second.
    fn copy_both(&mut self, [(first, first_to), (mut second, second_to)]: [(Source, Vreg); 2]) {
        if second == Source::Vector(first_to) {
            [second, _] = self.derive(Op::Move.of(Type::U32), &[single(second)]);
        }
        self.copy(first, first_to);
        self.copy(second, second_to);
    }

    fn swap_rows(&mut self, inst: &Inst, lanes: u8) -> Result<(), Refusal> {
        let (a, b) = (vector_registers(inst.dst)?, vector_registers(inst.src[0])?);
        let dpp = (inst.modifiers.dpp).ok_or(Refusal::Illegal("no lane pattern"))?;
        let even = u64::MAX / ((1 << lanes) + 1);
        let moves = [(b, a, !even), (a, b, even)].map(|(from, to, enabled)| {
            let (moved, lanes) = self.across_lanes(Dpp { enabled, ..dpp }, stored(from, 1), 1);
            (
                moved,
                Output {
                    lanes,
                    ..Output::active(to)
                },
            )
        });
        for (moved, output) in moves {
            self.apply(Op::Move.of(Type::U32), &[moved], output);
        }
        Ok(())
    }

    fn quad_differences(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let (dst, sums) = (vector_registers(inst.dst)?, vector_registers(inst.src[2])?);
        let [low, high] = self.value(inst.src[0], Type::U64)?.map(single);
        let reference = self.value(inst.src[1], Type::U32)?;
        let sad = if inst.modifiers.clamp {
            Op::MaskedSadSaturating
        } else {
            Op::MaskedSad
        };
        let results = [0, 1, 2, 3].map(|n: u16| {
            let window = self.derive(Op::AlignByte.of(Type::U32), &[high, low, word(n.into())]);
            self.derive(
                sad.of(Type::U32),
                &[window, reference, stored(sums.plus(n), 1)],
            )
        });
        for (n, [result, _]) in (0..).zip(results) {
            self.copy(result, dst.plus(n));
        }
        Ok(())
    }
}
