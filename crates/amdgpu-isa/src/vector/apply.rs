//! The step that runs one lane function over the wave.

use super::Def;
use crate::builder::{Builder, Step};
use crate::registers::{EMPTY, Scalars, Slot, Source, ZERO_ROW};
use crate::run::Context;
use crate::simd::{BoundKernel, Extra, Simd};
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
        let wide = def.dst.dwords() == 2 || def.src.iter().any(|ty| ty.dwords() == 2);
        match (def.arity(), def.mask_in || def.mask_out, wide) {
            (..=1, false, false) => self.apply_as::<1, false, false>(def, sources, output),
            (2, false, false) => self.apply_as::<2, false, false>(def, sources, output),
            (_, false, false) => self.apply_as::<3, false, false>(def, sources, output),
            (..=2, true, false) => self.apply_as::<2, true, false>(def, sources, output),
            (..=2, ..) => self.apply_as::<2, true, true>(def, sources, output),
            _ => self.apply_as::<3, true, true>(def, sources, output),
        }
    }

    fn apply_as<const N: usize, const MASKS: bool, const WIDE: bool>(
        &mut self,
        def: &Def,
        sources: &[Value],
        output: Output,
    ) {
        let dword = |n: usize| {
            std::array::from_fn(|i| {
                sources
                    .get(i)
                    .map_or_else(|| self.slot(EMPTY), |value| value[n].clone())
            })
        };
        self.step(Apply::<N, MASKS, WIDE> {
            kernel: self.environment.host.bind(def.kernel),
            output,
            dwords: def.dst.dwords() as u8,
            writes_mask: def.mask_out,
            low: dword(0),
            high: dword(1),
        });
    }
}

/// Specialised by the number of sources, and by whether masks or 64-bit operands can occur.
#[repr(C)]
struct Apply<const N: usize, const MASKS: bool, const WIDE: bool> {
    kernel: BoundKernel,
    output: Output,
    dwords: u8,
    writes_mask: bool,
    low: [Source; N],
    high: [Source; N],
}

static NARROW: Extra<'static> = Extra {
    high: [&ZERO_ROW; 3],
    mask: 0,
};

impl<const N: usize, const MASKS: bool, const WIDE: bool> Step for Apply<N, MASKS, WIDE> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let (mut sources, mut extra) = ([&ZERO_ROW; 3], Extra { ..NARROW });
        for (i, (low, high)) in self.low.iter().zip(&self.high).enumerate() {
            sources[i] = wave.rows.source(low);
            if WIDE {
                extra.high[i] = wave.rows.source(high);
            }
        }
        if MASKS {
            extra.mask = wave.scalars.pair(self.output.mask_in);
        }
        let [low, high, ..] = &mut wave.results;
        let mask = self
            .kernel
            .call(low, high, sources, if MASKS { &extra } else { &NARROW });
        let lanes = wave.scalars.pair(self.output.lanes);
        if !MASKS || self.dwords >= 1 {
            wave.commit(simd, self.output.slot, 0, lanes);
        }
        if WIDE && self.dwords == 2 {
            wave.commit(simd, self.output.slot + 1, 1, lanes);
        }
        if MASKS && self.writes_mask {
            wave.set_mask(self.output.mask_out, mask & lanes);
        }
        Ok(())
    }
}
