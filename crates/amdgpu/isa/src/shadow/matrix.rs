//! The rules of matrix products and transpositions.

use super::frame::Frame;
use super::value::Value;
use crate::memory::active;
use crate::micro::{Matrix, Transpose};
use crate::register::Vreg;

impl Frame<'_> {
    /// `width` bits of a lane's registers, counted from the start of `first`.
    fn bits(&self, first: Vreg, (lane, bit): (usize, usize), width: u16) -> Value {
        let (register, bit) = (first.plus(bit as u16 / 32), bit as u16 % 32);
        let dwords = (bit + width).div_ceil(32);
        self.read(register, dwords, lane)
            .field(bit.into(), width.into())
    }

    /// What is undefined in a row of A (0) or a column of B (1), or in its indices or its scales.
    fn line(&self, op: &Matrix, factor: usize, line: usize) -> Value {
        let width = op.shape.factors[factor].bits();
        (0..op.shape.length(factor)).fold(Value::default(), |mut all, k| {
            let (lane, bit) = op.factor_place(factor, line, k);
            all = all.mix(self.bits(op.factors[factor], (lane, bit), width));
            if let (0, Some((indices, first))) = (factor, op.indices) {
                let bit = usize::from(first) + 2 * bit / usize::from(width);
                all = all.mix(self.bits(indices, (lane, bit), 2));
            }
            if let Some((scale, first)) = op.scales.map(|scales| scales[factor]) {
                all = all.mix(
                    self.source(scale, op.scale_lane(line, k))
                        .field(first.into(), 8),
                );
            }
            all
        })
    }

    /// An element of the result depends on its row of A, its column of B and its element of C.
    pub fn matrix(&mut self, op: &Matrix) {
        let (shape, width) = (op.shape, u32::from(op.shape.sum.bits()));
        let [a, b] = [0, 1]
            .map(|factor| Vec::from_iter((0..shape.lines()).map(|n| self.line(op, factor, n))));
        let places =
            || (0..shape.sums()).flat_map(|item| (0..shape.lanes()).map(move |lane| (item, lane)));
        let element = |(item, lane): (u16, usize)| {
            let [row, column] = shape.start(op.broadcast, item.into(), lane);
            let (register, first) = op.sum_place(item);
            let c = self.value(op.addend(register), lane).field(first, width);
            a[row].mix(b[column]).mix(c).low(width).up(first)
        };
        let results: Vec<Value> = places().map(element).collect();
        for ((item, lane), mut result) in places().zip(results) {
            let (register, first) = op.sum_place(item);
            if width == 16 {
                let old = self.dword(op.dst.plus(register), lane);
                result = result | old.map(|bits| bits & !(0xffff << first));
            }
            self.write(
                op.dst.plus(register),
                width.div_ceil(32) as u16,
                lane,
                result,
            );
        }
    }

    pub fn transpose(&mut self, op: &Transpose) {
        let (shape, exec, width) = (op.shape, self.wave.exec(), usize::from(op.shape.bits));
        for lane in active(exec) {
            let mut dwords = [Value::default(); 5];
            for n in 0..shape.elements() {
                let (from, bit) = shape.source(lane, n);
                if exec >> from & 1 == 1 {
                    let element = self.bits(op.source, (from, bit), width as u16);
                    let (dword, element) = (n * width / 32, element.up((n * width % 32) as u32));
                    dwords[dword] = dwords[dword] | element.low(32);
                    dwords[dword + 1] = dwords[dword + 1] | element.field(32, 32);
                }
            }
            for (n, dword) in (0..shape.result_dwords()).zip(dwords) {
                self.write(op.dst.plus(n), 1, lane, dword);
            }
        }
    }
}
