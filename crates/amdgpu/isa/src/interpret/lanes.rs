//! Runs a function over the lanes of a wave, 32 at a time.
//!
//! The upper 32 are skipped if none is active, so a wave of 32 does half the work of one of 64.

use std::marker::PhantomData;

use bytemuck::Zeroable;

use super::context::Context;
use super::registers::{Operand, Row, Rows, SPARE};
use super::simd::Simd;
use super::steps::{Steps, VectorStep};
use crate::meaning::{Meaning, Signature, Type, Visitor, directed, join, nan};
use crate::memory::active;
use crate::micro::Lanes;
use crate::register::{Sreg, Vreg};
use crate::{Fault, Rounding, Wave};

/// What most functions use comes first, in one cache line.
#[repr(C)]
struct Operands {
    dst: Vreg,
    lanes: Sreg,
    mask_in: Sreg,
    mask_out: Sreg,
    negates: bool,
    low: [Operand; 3],
    high: [Operand; 3],
    signature: Signature,
}

impl Steps<'_> {
    pub(super) fn lanes(&mut self, op: Lanes) {
        let operands = Operands {
            dst: op.output.dst,
            lanes: op.output.lanes,
            mask_in: op.mask_in,
            mask_out: op.output.mask,
            negates: op.output.negates,
            low: op.sources.map(|[low, _]| self.operand(low)),
            high: op.sources.map(|[_, high]| self.operand(high)),
            signature: op.function.signature(),
        };
        let function = op.function;
        if op.rounding != Rounding::Nearest {
            let lane =
                move |sources, _| (directed::evaluate(function, sources, op.rounding), false);
            self.plain(move |wave| operands.one_by_one(wave, &lane));
        } else if let Some(host) = self.host().native() {
            self.steps.push(function.visit(Compile(host, operands)));
        } else {
            let lane = function.exact();
            self.plain(move |wave| operands.one_by_one(wave, &lane));
        }
    }
}

struct Compile(super::simd::Native, Operands);

impl Visitor for Compile {
    type Output = super::Step;
    fn visit<M: Meaning>(self) -> Self::Output {
        self.0.step(Apply::<M>(self.1, PhantomData))
    }
}

/// Compiled together with its function, so operands that it ignores are never looked up.
struct Apply<M>(Operands, PhantomData<fn(M)>);

impl<M: Meaning> VectorStep for Apply<M> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        if const { M::SIGNATURE.result.dwords() == 2 } {
            return self.run_wide(simd, wave);
        }
        let (operands, rows) = (&self.0, &wave.rows);
        let (lanes, flags_in) = (
            wave.mask(operands.lanes),
            wave.scalars.pair(operands.mask_in),
        );
        let [a, b, c] = &operands.low;
        let low = [rows.operand(a), rows.operand(b), rows.operand(c)];
        let [a, b, c] = &operands.high;
        let high = [rows.operand(a), rows.operand(b), rows.operand(c)];

        let lower = each::<S, M>(simd, [low, high], 0, flags_in as u32);
        let upper = match (lanes >> 32) as u32 {
            0 => (S::Packed::zeroed(), S::Packed::zeroed(), 0),
            _ => each::<S, M>(simd, [low, high], 1, (flags_in >> 32) as u32),
        };
        if M::SIGNATURE.gives_flag {
            operands.set_flags(wave, join(upper.2, lower.2), lanes);
        }
        if const { M::SIGNATURE.result.dwords() == 0 } {
            return Ok(());
        }

        // Most results go straight to their register, with no call. The others wait in a spare one.
        let result = [lower.0, upper.0];
        let has_nans = M::SETTLES_NANS && may_have_nans(simd, M::SIGNATURE.result, result);
        if !has_nans && let Some([row]) = wave.rows.existing(operands.dst, 1) {
            match lanes == wave.all_lanes {
                true => row.0 = bytemuck::cast(result),
                false => simd.blend_packed(row, result, lanes),
            }
            return Ok(());
        }
        if let Some([row]) = wave.rows.existing(SPARE, 1) {
            row.0 = bytemuck::cast(result);
        }
        wave.waiting = Waiting { lanes, has_nans };
        simd.outlined(
            #[inline(always)]
            move || operands.finish(simd, wave),
        )
    }
}

impl<M: Meaning> Apply<M> {
    /// A 64-bit result for all lanes does not fit the host's registers, so each half is stored by
    /// itself. No lane reads another's sources.
    #[inline(always)]
    fn run_wide<S: Simd>(&self, simd: S, wave: &mut Wave) -> Result<(), Fault> {
        let (operands, mut waiting) = (&self.0, Waiting::default());
        let (lanes, flags_in) = (
            wave.mask(operands.lanes),
            wave.scalars.pair(operands.mask_in),
        );
        let lower = self.half(simd, &mut wave.rows, (0, lanes, flags_in), &mut waiting);
        let upper = match (lanes >> 32) as u32 {
            0 => 0,
            _ => self.half(simd, &mut wave.rows, (1, lanes, flags_in), &mut waiting),
        };
        if M::SIGNATURE.gives_flag {
            operands.set_flags(wave, join(upper, lower), lanes);
        }
        if waiting.lanes == 0 {
            return Ok(());
        }
        wave.waiting = waiting;
        simd.outlined(
            #[inline(always)]
            move || operands.finish(simd, wave),
        )
    }

    /// Runs one half of the `lanes`, and returns its flags.
    #[inline(always)]
    fn half<S: Simd>(
        &self,
        simd: S,
        rows: &mut Rows,
        (half, lanes, flags_in): (usize, u64, u64),
        waiting: &mut Waiting,
    ) -> u32 {
        let (operands, own) = (&self.0, u64::from(u32::MAX) << (32 * half));
        let [a, b, c] = &operands.low;
        let low = [rows.operand(a), rows.operand(b), rows.operand(c)];
        let [a, b, c] = &operands.high;
        let high = [rows.operand(a), rows.operand(b), rows.operand(c)];
        let (bottom, top, flags) =
            each::<S, M>(simd, [low, high], half, (flags_in >> (32 * half)) as u32);
        let has_nans = M::SETTLES_NANS && may_have_nans(simd, M::SIGNATURE.result, [top; 2]);
        let store = |row: &mut Row, value| {
            row.0.as_chunks_mut::<32>().0[half] = bytemuck::cast::<S::Packed, _>(value)
        };
        if !has_nans && let Some([low, high]) = rows.existing(operands.dst, 2) {
            if lanes & own == own {
                store(low, bottom);
                store(high, top);
            } else {
                simd.blend_half(low, half, bottom, lanes);
                simd.blend_half(high, half, top, lanes);
            }
        } else if let Some([low, high]) = rows.existing(SPARE, 2) {
            store(low, bottom);
            store(high, top);
            waiting.lanes |= lanes & own;
            waiting.has_nans |= has_nans;
        }
        flags
    }
}

/// What a result in the spare registers still needs.
#[derive(Clone, Copy, Default)]
pub(super) struct Waiting {
    lanes: u64,
    has_nans: bool,
}

/// Whether every operand has 64 bits, so that lanes can be in any order in between.
const fn is_all_wide(signature: Signature) -> bool {
    let [a, b, c] = signature.sources;
    let has_flags = signature.takes_flag || signature.gives_flag;
    signature.result.dwords() == 2 && !has_flags && (a.dwords() | b.dwords() | c.dwords()) == 2
}

/// Runs `M` on every lane of a half, active or not. Returns the low and high dwords of the results,
/// and the mask of their flags. What is not used is optimised away.
#[inline(always)]
fn each<S: Simd, M: Meaning>(
    simd: S,
    sources: [[&Row; 3]; 2],
    half: usize,
    flags: u32,
) -> (S::Packed, S::Packed, u32) {
    let [[a, b, c], [a_high, b_high, c_high]] = sources;
    let low = [a.half(half), b.half(half), c.half(half)];
    let high = [a_high.half(half), b_high.half(half), c_high.half(half)];
    let (mut bottom, mut top, mut outcomes) = ([0; 32], [0; 32], [0; 32]);
    if const { is_all_wide(M::SIGNATURE) } {
        for group in 0..4 {
            let mut values = [[0; 8]; 3];
            for (i, values) in values.iter_mut().enumerate() {
                *values = simd.zip(low[i].as_chunks().0[group], high[i].as_chunks().0[group]);
            }
            let mut wide = [0; 8];
            for (lane, result) in wide.iter_mut().enumerate() {
                (*result, _) =
                    M::concrete([values[0][lane], values[1][lane], values[2][lane]], false);
            }
            (
                bottom.as_chunks_mut().0[group],
                top.as_chunks_mut().0[group],
            ) = simd.unzip(wide);
        }
    } else {
        let flags = if M::SIGNATURE.takes_flag {
            simd.expand(flags)
        } else {
            [0; 32]
        };
        let mut lane = 0;
        while lane < 32 {
            let sources = [
                join(high[0][lane], low[0][lane]),
                join(high[1][lane], low[1][lane]),
                join(high[2][lane], low[2][lane]),
            ];
            let (value, flag) = M::concrete(sources, (flags[lane] as i32) < 0);
            bottom[lane] = value as u32;
            if const { M::SIGNATURE.result.dwords() == 2 } {
                top[lane] = (value >> 32) as u32;
            }
            if M::SIGNATURE.gives_flag {
                outcomes[lane] = u32::from(flag).wrapping_neg();
            }
            lane += 1;
        }
    }
    (simd.pack(bottom), simd.pack(top), simd.compress(&outcomes))
}

/// A quick test of the top dwords of floats. It also says yes to the greatest doubles.
#[inline(always)]
fn may_have_nans<S: Simd>(simd: S, ty: Type, top: [S::Packed; 2]) -> bool {
    let mut singles: [u32; 64] = bytemuck::cast(top);
    if ty == Type::F16 {
        for single in &mut singles {
            *single = *single << 13 | 0x7000_0000;
        }
    }
    simd.has_nan(singles)
}

impl Operands {
    #[inline(always)]
    fn set_flags(&self, wave: &mut Wave, flags: u64, lanes: u64) {
        let flags = flags ^ u64::from(self.negates).wrapping_neg();
        wave.set_mask(self.mask_out, flags & lanes);
    }

    /// Moves a result from the spare registers to its own. All functions share this code.
    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, wave: &mut Wave) -> Result<(), Fault> {
        let (
            Signature {
                sources, result, ..
            },
            rows,
        ) = (self.signature, &mut wave.rows);
        if wave.waiting.has_nans {
            let rows = &mut *rows;
            simd.outlined(
                // With its types known the loop vectorises. A source that is absent is no NaN.
                #[inline(always)]
                move || match result {
                    _ if sources.iter().any(|&ty| ty != result && ty != Type::None) => {
                        self.settle(rows, result, sources)
                    }
                    Type::F16 => self.settle(rows, Type::F16, [Type::F16; 3]),
                    Type::F32 => self.settle(rows, Type::F32, [Type::F32; 3]),
                    _ => self.settle(rows, Type::F64, [Type::F64; 3]),
                },
            );
        }
        rows.merge_spare(simd, self.dst, result.dwords().into(), wave.waiting.lanes);
        Ok(())
    }

    /// Makes the NaNs in the spare registers the right ones.
    #[inline(always)]
    fn settle(&self, rows: &mut Rows, result: Type, types: [Type; 3]) {
        let [low, high] =
            [&self.low, &self.high].map(|it| it.each_ref().map(|it| rows.operand(it)));
        let (mut bottom, mut top) = (rows.get(SPARE).clone(), rows.get(SPARE.plus(1)).clone());
        for lane in 0..64 {
            let sources = [
                join(high[0].0[lane], low[0].0[lane]),
                join(high[1].0[lane], low[1].0[lane]),
                join(high[2].0[lane], low[2].0[lane]),
            ];
            let value = nan::settle(join(top.0[lane], bottom.0[lane]), result, types, sources);
            (bottom.0[lane], top.0[lane]) = (value as u32, (value >> 32) as u32);
        }
        rows.span_mut(SPARE, 2).clone_from_slice(&[bottom, top]);
    }

    /// The way with no vectors: for software rounding, and for processors without them.
    fn one_by_one(&self, wave: &mut Wave, lane_function: &dyn Fn([u64; 3], bool) -> (u64, bool)) {
        let (lanes, flags_in) = (wave.mask(self.lanes), wave.scalars.pair(self.mask_in));
        let (signature, mut flags) = (self.signature, 0);
        for lane in active(lanes) {
            let dword = |operand: &Operand| wave.rows.operand(operand).0[lane];
            let sources = [0, 1, 2].map(|i| join(dword(&self.high[i]), dword(&self.low[i])));
            let (value, flag) = lane_function(sources, flags_in >> lane & 1 == 1);
            let rows = wave
                .rows
                .span_mut(self.dst, signature.result.dwords().into());
            for (row, shift) in rows.iter_mut().zip([0, 32]) {
                row.0[lane] = (value >> shift) as u32;
            }
            flags |= u64::from(flag) << lane;
        }
        if signature.gives_flag {
            self.set_flags(wave, flags, lanes);
        }
    }
}
