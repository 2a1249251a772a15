//! Runs transpositions.

use super::context::Context;
use super::registers::Row;
use super::simd::Simd;
use super::steps::{Steps, VectorStep};
use crate::micro::Transpose;
use crate::{Fault, Wave};

impl Steps<'_> {
    pub(super) fn transpose(&mut self, op: Transpose) {
        let sources = (0..op.shape.elements()).map(|n| {
            std::array::from_fn(|lane| {
                let (from, bit) = op.shape.source(lane, n);
                ((bit / 32 * 64 + from) as u8, (bit % 32) as u8)
            })
        });
        let sources = sources.collect();
        self.vector(Deal { op, sources });
    }
}

struct Deal {
    op: Transpose,
    /// For each element of each lane's result, the loaded dword that it starts in, and the bit.
    sources: Vec<[(u8, u8); 64]>,
}

impl VectorStep for Deal {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let (Transpose { shape, source, dst }, exec) = (self.op, wave.exec());
        let (width, mut loaded) = (usize::from(shape.bits), [0; 5 * 64]);
        for (n, dwords) in (0..shape.dwords.into()).zip(loaded.as_chunks_mut().0) {
            let mut row = Row::ZERO;
            simd.blend(&mut row, wave.rows.get(source.plus(n)), exec);
            *dwords = row.0;
        }
        let mut results = [Row::ZERO; 5];
        for (n, sources) in self.sources.iter().enumerate() {
            let (dword, first) = (n * width / 32, n * width % 32);
            for (lane, &(from, bit)) in sources.iter().enumerate() {
                let [low, high] = [0, 64].map(|next| u64::from(loaded[usize::from(from) + next]));
                let element = ((high << 32 | low) >> (bit % 32) & ((1 << width) - 1)) << first;
                results[dword].0[lane] |= element as u32;
                results[dword + 1].0[lane] |= (element >> 32) as u32;
            }
        }
        for (n, result) in (0..shape.result_dwords()).zip(&results) {
            simd.blend(wave.rows.get_mut(dst.plus(n)), result, exec);
        }
        Ok(())
    }
}
