//! Moves between lanes, between register files, and of several registers at once.

use super::apply::{Output, Value};
use crate::builder::{Builder, Refusal, Step};
use crate::decode::{Dpp, Form, VectorFields};
use crate::operand::{EXEC, Type};
use crate::registers::{Row, Scalars, Slot};
use crate::run::Context;
use crate::simd::Simd;
use crate::{Fault, Wave};

/// The vector instructions that are no lane function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    Nothing,
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Swap,
    Pair,
    ReadAccumulator,
    WriteAccumulator,
    CopyAccumulator,
    /// `v_mqsad_u32_u8`, the only one with a result of four dwords.
    QuadDifferences,
}

impl Move {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "v_nop" | "v_clrexcp" => Self::Nothing,
            "v_readfirstlane_b32" => Self::ReadFirstLane,
            "v_readlane_b32" => Self::ReadLane,
            "v_writelane_b32" => Self::WriteLane,
            "v_swap_b32" => Self::Swap,
            "v_pk_mov_b32" => Self::Pair,
            "v_accvgpr_read_b32" => Self::ReadAccumulator,
            "v_accvgpr_write_b32" => Self::WriteAccumulator,
            "v_accvgpr_mov_b32" => Self::CopyAccumulator,
            "v_mqsad_u32_u8" => Self::QuadDifferences,
            _ => return None,
        })
    }

    pub fn lower(self, builder: &mut Builder<'_>, fields: &VectorFields) -> Result<(), Refusal> {
        if self != Self::Nothing && matches!(fields.form, Form::Sdwa(_) | Form::Dpp(_)) {
            return Err(Refusal::Illegal("SDWA or DPP"));
        }
        let last_lane = builder.environment.target.wave_size() - 1;
        let to = |slot: Slot| Output::new(slot, EXEC as u8);
        match self {
            Self::Nothing => {}
            Self::ReadFirstLane | Self::ReadLane => {
                let dst = builder.scalar_registers(fields.dst, 1)?;
                let [source, _] = builder.source(fields.src[0], Type::U32, 1)?;
                let lane = (self == Self::ReadLane)
                    .then(|| builder.scalar(fields.src[1], Type::U32))
                    .transpose()?;
                builder.plain(move |wave| {
                    let lane =
                        lane.map_or(wave.exec().trailing_zeros(), |lane| lane.get(&wave.scalars));
                    wave.scalars.set(
                        dst,
                        wave.rows.source(&source).0[(lane & last_lane) as usize],
                    );
                });
            }
            Self::WriteLane => {
                let dst = builder.vector_registers(fields.dst, 1)?;
                let value = builder.scalar(fields.src[0], Type::U32)?;
                let lane = builder.scalar(fields.src[1], Type::U32)?;
                builder.plain(move |wave| {
                    wave.rows.get_mut(dst).0[(lane.get(&wave.scalars) & last_lane) as usize] =
                        value.get(&wave.scalars);
                });
            }
            Self::Swap => {
                let (a, b) = (
                    builder.vector_registers(fields.dst, 1)?,
                    builder.vector_registers(fields.src[0], 1)?,
                );
                copy_both(
                    builder,
                    [(builder.stored(b, 1), a), (builder.stored(a, 1), b)],
                );
            }
            Self::Pair => {
                let dst = builder.vector_registers(fields.dst, 2)?;
                let mut part = |i: usize| -> Result<Value, Refusal> {
                    let pair = builder.source(fields.src[i], Type::U32, 2)?;
                    Ok(builder.value(pair[usize::from(fields.op_sel >> i & 1)].clone()))
                };
                let moves = [(part(0)?, dst), (part(1)?, dst + 1)];
                copy_both(builder, moves);
            }
            Self::ReadAccumulator | Self::WriteAccumulator | Self::CopyAccumulator => {
                let dst = builder.vector_registers(fields.dst, 1)?;
                let value = builder.source(fields.src[0], Type::U32, 1)?;
                builder.copy(value, to(dst));
            }
            Self::QuadDifferences => {
                let (dst, sums) = (
                    builder.vector_registers(fields.dst, 4)?,
                    builder.vector_registers(fields.src[2], 4)?,
                );
                let bytes = builder.source(fields.src[0], Type::U64, 2)?;
                let reference = builder.source(fields.src[1], Type::U32, 1)?;
                let mut sad = super::named("v_msad_u8")
                    .ok_or(Refusal::Unsupported("v_msad_u8 is missing"))?;
                sad.kernel = sad
                    .saturating
                    .filter(|_| fields.clamp)
                    .unwrap_or(sad.kernel);
                let window = op!(a: u64, shift: u32 => u32: a.wrapping_shr(shift) as u32);
                let results = [0, 1, 2, 3].map(|n: u16| {
                    let window =
                        builder.derive(&window, &[bytes.clone(), builder.word(u32::from(n) * 8)]);
                    builder.derive(
                        &sad,
                        &[window, reference.clone(), builder.stored(sums + n, 1)],
                    )
                });
                for (slot, result) in (dst..).zip(results) {
                    builder.copy(result, to(slot));
                }
            }
        }
        Ok(())
    }
}

/// Two copies at once: the first may overwrite the source of the second.
fn copy_both(
    builder: &mut Builder<'_>,
    [(first, first_to), (mut second, second_to)]: [(Value, Slot); 2],
) {
    if second[0].slot == first_to {
        let kept = builder.temporaries(1);
        builder.copy(second, Output::new(kept, Scalars::ALL_LANES));
        second = builder.stored(kept, 1);
    }
    builder.copy(first, Output::new(first_to, EXEC as u8));
    builder.copy(second, Output::new(second_to, EXEC as u8));
}

/// The lane that `lane` reads under a DPP control, which may be none.
pub(crate) fn dpp_source(control: u32, lane: u32, wave_size: u32) -> Result<Option<u32>, Refusal> {
    let (row, column, n) = (lane & !15, lane & 15, control & 15);
    Ok(match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
        0x101..=0x10f => (column + n < 16).then_some(lane + n),
        0x111..=0x11f => column.checked_sub(n).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - n) % 16),
        0x130 => Some(lane + 1).filter(|&from| from < wave_size),
        0x134 => Some((lane + 1) % wave_size),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + wave_size - 1) % wave_size),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        // The rows that a broadcast does not reach are in bounds: each lane reads itself.
        0x142 => Some(row.checked_sub(1).unwrap_or(lane)),
        0x143 => Some(lane.min(31)),
        0x150..=0x15f => Some(row + n),
        _ => return Err(Refusal::Illegal("a reserved DPP control")),
    })
}

/// Moves `value` across lanes, and leaves the lanes that are to be written in [`Scalars::MASK`].
pub(super) fn dpp(
    builder: &mut Builder<'_>,
    dpp: Dpp,
    value: Value,
    dwords: u16,
) -> Result<Value, Refusal> {
    let mut step = Shuffle {
        value,
        dst: builder.temporaries(dwords),
        dwords,
        from: [0; 64],
        has_source: 0,
        enabled: 0,
        zero_fills: dpp.bound_control,
    };
    for lane in 0..64 {
        if let Some(from) = dpp_source(
            dpp.control.into(),
            lane,
            builder.environment.target.wave_size(),
        )? {
            step.from[lane as usize] = from as u8;
            step.has_source |= 1 << lane;
        }
        step.enabled |= u64::from(dpp.enables(lane)) << lane;
    }
    let moved = builder.stored(step.dst, dwords);
    builder.step(step);
    Ok(moved)
}

struct Shuffle {
    value: Value,
    dst: Slot,
    dwords: u16,
    from: [u8; 64],
    has_source: u64,
    enabled: u64,
    zero_fills: bool,
}

impl Shuffle {
    #[inline(always)]
    fn gather(&self, to: &mut Row, row: &Row) {
        for (to, &from) in to.0.iter_mut().zip(&self.from) {
            *to = row.0[usize::from(from) % 64];
        }
    }
}

impl Step for Shuffle {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let exec = wave.exec();
        // An inactive lane is no source.
        let mut valid = self.has_source;
        if exec != wave.all_lanes {
            self.gather(&mut wave.results[0], &simd.expand(exec));
            valid &= simd.compress(&wave.results[0]);
        }
        for n in 0..self.dwords {
            self.gather(
                &mut wave.results[0],
                wave.rows.source(&self.value[usize::from(n)]),
            );
            simd.blend(&mut wave.results[0], &Row::ZERO, !valid);
            wave.commit(simd, self.dst + n, 0, wave.all_lanes);
        }
        let writes = if self.zero_fills { u64::MAX } else { valid };
        wave.scalars
            .set_pair(Scalars::MASK, exec & self.enabled & writes);
        Ok(())
    }
}
