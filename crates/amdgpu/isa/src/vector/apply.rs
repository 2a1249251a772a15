//! The step that runs one lane function over the wave.

use std::marker::PhantomData;

use super::Def;
use crate::builder::{Builder, Step};
use crate::registers::{EMPTY, Scalars, Slot, Source};
use crate::run::Context;
use crate::simd::{Extra, Lanes, Simd};
use crate::{Fault, Wave};

/// An operand's low and high dwords.
pub(crate) type Value = [Source; 2];

/// Where a result goes. All but `slot` are scalar register pairs.
#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub slot: Slot,
    /// The lanes to write.
    pub lanes: u8,
    pub mask_in: u8,
    pub mask_out: u8,
}

impl Output {
    pub fn new(slot: Slot, lanes: u8) -> Self {
        Self {
            slot,
            lanes,
            mask_in: Scalars::ZERO,
            mask_out: Scalars::MASK,
        }
    }
}

impl Builder<'_> {
    pub fn value(&self, low: Source) -> Value {
        [low, self.slot(EMPTY)]
    }

    pub fn word(&self, constant: u32) -> Value {
        self.value(self.constant(constant))
    }

    /// The value in `dwords` slots from `first` on.
    pub fn stored(&self, first: Slot, dwords: u16) -> Value {
        [
            self.slot(first),
            self.slot(if dwords == 2 { first + 1 } else { EMPTY }),
        ]
    }

    /// Copies a dword.
    pub fn copy(&mut self, value: Value, output: Output) {
        self.apply(&op!(a: u32 => u32: a), &[value], output);
    }

    /// Runs a lane function into temporaries.
    pub fn derive(&mut self, def: &Def, sources: &[Value]) -> Value {
        let slot = self.temporaries(def.dst.dwords());
        self.apply(def, sources, Output::new(slot, Scalars::ALL_LANES));
        self.stored(slot, def.dst.dwords())
    }

    /// Runs a lane function, with no modifier and in the default float mode.
    pub fn apply(&mut self, def: &Def, sources: &[Value], output: Output) {
        let value = |i: usize| sources.get(i).cloned().unwrap_or_else(|| self.word(0));
        let [[a, a_high], [b, b_high], [c, c_high]] = [0, 1, 2].map(value);
        let operands = Operands {
            output,
            low: [a, b, c],
            high: [a_high, b_high, c_high],
        };
        (def.kernel.0)(self, operands);
    }
}

/// Adds the step of one lane function.
#[derive(Clone, Copy)]
pub(crate) struct Kernel(fn(&mut Builder<'_>, Operands));

impl Kernel {
    pub fn of<L: Lanes>() -> Self {
        Self(|builder, operands| builder.step(Apply::<L>(operands, PhantomData)))
    }
}

/// What most instructions use comes first, in one cache line.
#[repr(C)]
struct Operands {
    output: Output,
    low: [Source; 3],
    high: [Source; 3],
}

/// Compiled together with its lane function, so operands that it ignores are never looked up.
struct Apply<L>(Operands, PhantomData<fn(L)>);

impl<L: Lanes> Step for Apply<L> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let Operands { output, low, high } = &self.0;
        let extra = Extra {
            high: wave.rows.sources(high),
            mask: wave.scalars.pair(output.mask_in),
        };
        let [result, result_high, ..] = &mut wave.results;
        let mask = simd.lanes::<L>(result, result_high, wave.rows.sources(low), &extra);
        let lanes = wave.scalars.pair(output.lanes);
        if L::WRITES_MASK {
            wave.set_mask(output.mask_out, mask & lanes);
        }
        if L::DWORDS >= 1 {
            wave.commit(simd, output.slot, 0, lanes);
        }
        if L::DWORDS == 2 {
            wave.commit(simd, output.slot + 1, 1, lanes);
        }
        Ok(())
    }
}
