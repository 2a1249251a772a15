//! Runs matrix products.

use super::registers::{Operand, Row, Rows};
use super::run::Context;
use super::simd::Simd;
use super::steps::{Steps, VectorStep};
use crate::inst::Element;
use crate::meaning::math::single;
use crate::meaning::{Type, half, nan};
use crate::micro::Matrix;
use crate::register::Vreg;
use crate::{Fault, Wave};

/// The most registers that a result has.
const MAX_DWORDS: usize = 32;

/// Every lane's elements of a factor.
type Factor = [[f64; 4]; 64];

impl Steps<'_> {
    pub(super) fn matrix(&mut self, op: Matrix) {
        let (shape, broadcast) = (op.shape, op.broadcast);
        let start = |n: usize| {
            shape
                .start(broadcast, n / 64, n % 64)
                .map(|lane| lane as u8)
        };
        let addends = (0..shape.sums()).map(|item| op.addend(item).map(|it| self.operand(it)));
        let step = Multiply {
            op,
            addends: addends.collect(),
            starts: (0..usize::from(shape.sums()) * 64).map(start).collect(),
            b_lanes: std::array::from_fn(|lane| broadcast.stand_in(lane) as u8),
        };
        self.vector(step);
    }
}

struct Multiply {
    op: Matrix,
    addends: Vec<[Operand; 2]>,
    /// For each element of D, the first lanes of its row of A and its column of B.
    starts: Vec<[u8; 2]>,
    /// The lane that stands in for each lane of B.
    b_lanes: [u8; 64],
}

#[inline(always)]
fn flush_if(flushes: bool, x: f32) -> f32 {
    if flushes { single::flush(x) } else { x }
}

impl Multiply {
    /// On gfx90a, 16-bit floats have no denormals here.
    #[inline(always)]
    fn unpack(&self, rows: &Rows, first: Vreg) -> Factor {
        let (shape, mut elements) = (self.op.shape, [[0.0; 4]; 64]);
        let (low, high) = (
            rows.get(first),
            rows.get(first.plus(shape.factor_dwords() - 1)),
        );
        for (lane, elements) in elements.iter_mut().enumerate() {
            let all = u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]);
            for (k, element) in elements[..shape.per_lane.into()].iter_mut().enumerate() {
                let bits = all >> (k * shape.element_bits());
                *element = match shape.element {
                    Element::I8 => (bits as i8).into(),
                    Element::F16 => half::flush(half::widen(bits as u32)).into(),
                    Element::Bf16 => single::flush(f32::from_bits((bits as u32) << 16)).into(),
                    Element::F32 => f32::from_bits(bits as u32).into(),
                    Element::F64 => f64::from_bits(bits),
                };
            }
        }
        elements
    }

    /// Singles and doubles round at each product. Narrower floats round once, at the end.
    #[inline(always)]
    fn element(&self, a: &Factor, b: &Factor, [row, column]: [u8; 2], c: u64) -> u64 {
        let shape = self.op.shape;
        let input = |x: f32| flush_if(self.op.flushes_input, x);
        let mut sum = match shape.element {
            Element::I8 => 0.0,
            Element::F16 | Element::Bf16 => single::flush(f32::from_bits(c as u32)).into(),
            Element::F32 => input(f32::from_bits(c as u32)).into(),
            Element::F64 => f64::from_bits(c),
        };
        for offset in (0..64).step_by(shape.lane_step()) {
            let a = &a[(usize::from(row) + offset) % 64];
            let b = &b[usize::from(self.b_lanes[(usize::from(column) + offset) % 64]) % 64];
            sum = match shape.element {
                Element::F32 => {
                    let sum = input(a[0] as f32).mul_add(input(b[0] as f32), sum as f32);
                    flush_if(self.op.flushes_output, sum).into()
                }
                Element::F64 => a[0].mul_add(b[0], sum),
                _ => sum + ((a[0] * b[0] + a[2] * b[2]) + (a[1] * b[1] + a[3] * b[3])),
            };
        }
        // No payload passes through a product.
        let settle = |bits: u64, ty: Type| nan::settle(bits, ty, [Type::None; 3], [0; 3]);
        match shape.element {
            Element::I8 => (c as u32).wrapping_add_signed(sum as i32).into(),
            Element::F16 | Element::Bf16 => {
                settle(single::flush(sum as f32).to_bits().into(), Type::F32)
            }
            Element::F32 => settle((sum as f32).to_bits().into(), Type::F32),
            Element::F64 => settle(sum.to_bits(), Type::F64),
        }
    }
}

impl VectorStep for Multiply {
    #[inline(always)]
    fn run<S: Simd>(&self, _: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let [a, b] = self.op.factors;
        let (a, b) = (self.unpack(&wave.rows, a), self.unpack(&wave.rows, b));
        let width = usize::from(self.op.shape.sum_type().dwords());
        // D is built apart, because it may overlap C.
        let mut d = [Row::ZERO; MAX_DWORDS];
        let items = self.starts.chunks(64).zip(&self.addends);
        for ((starts, [low, high]), d) in items.zip(d.chunks_mut(width)) {
            let (low, high) = (wave.rows.operand(low), wave.rows.operand(high));
            for (lane, &starts) in starts.iter().enumerate() {
                let c = u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]);
                let element = self.element(&a, &b, starts, c);
                d[width - 1].0[lane] = (element >> 32) as u32;
                d[0].0[lane] = element as u32;
            }
        }
        let dwords = self.addends.len() * width;
        wave.rows
            .span_mut(self.op.dst, dwords)
            .clone_from_slice(&d[..dwords]);
        Ok(())
    }
}
