//! Matrix fused multiply-add (MFMA): `D = A * B + C` on blocks that are spread over the lanes.

use super::half;
use super::lane::{double_bits, single_bits};
use super::math::single;
use crate::builder::{Builder, Refusal, Step};
use crate::decode::{Form, VectorFields};
use crate::operand::{Operand, Type, VGPR};
use crate::registers::{Rows, Slot, Source};
use crate::run::Context;
use crate::simd::Simd;
use crate::{Fault, Wave};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    I8,
    F16,
    Bf16,
    F32,
    F64,
}

/// The shape of one instruction: square blocks of `size`, with an inner dimension of `depth`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    size: usize,
    depth: usize,
    element: Element,
    /// The elements of A, and of B, that one lane holds.
    per_lane: usize,
}

impl Matrix {
    pub fn named(name: &str) -> Option<Self> {
        let (_, shape) = name.strip_prefix("v_mfma_")?.split_once('x')?;
        let (size, rest) = shape.split_once('x')?;
        let (depth, element) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (element, per_lane) = match element {
            "i8" => (Element::I8, 4),
            "f16" => (Element::F16, 4),
            "bf16" => (Element::Bf16, 2),
            "bf16_1k" => (Element::Bf16, 4),
            "f32" => (Element::F32, 1),
            "f64" => (Element::F64, 1),
            _ => return None,
        };
        Some(Self {
            size: size.parse().ok()?,
            depth: depth.parse().ok()?,
            element,
            per_lane,
        })
    }

    fn blocks(self) -> usize {
        64 * self.per_lane / (self.size * self.depth)
    }

    fn element_bits(self) -> usize {
        match self.element {
            Element::I8 => 8,
            Element::F16 | Element::Bf16 => 16,
            Element::F32 => 32,
            Element::F64 => 64,
        }
    }

    /// The registers of A, and of B.
    pub fn factor_dwords(self) -> u16 {
        (self.per_lane * self.element_bits() / 32) as u16
    }

    pub fn sum_type(self) -> Type {
        if self.element == Element::F64 {
            Type::F64
        } else {
            Type::F32
        }
    }

    /// The registers of C, and of D.
    pub fn sum_dwords(self) -> u16 {
        (self.blocks() * self.size * self.size / 64) as u16 * self.sum_type().dwords()
    }

    /// The block, row and column of the `item`th element of D in `lane`.
    fn position(self, item: usize, lane: usize) -> (usize, usize, usize) {
        let (group, column) = (lane / self.size, lane % self.size);
        let (groups, items_per_block) = (64 / self.size, self.size * self.size / 64);
        match (self.element, self.size) {
            (Element::F64, 4) => (group % 4, group / 4, column),
            (Element::F64, _) => (0, item * groups + group, column),
            (_, 4) => (group, item, column),
            _ => (
                item / items_per_block,
                item % items_per_block / 4 * 4 * groups + group * 4 + item % 4,
                column,
            ),
        }
    }

    /// Every lane's elements of a factor. On gfx90a, 16-bit floats have no denormals here.
    #[inline(always)]
    fn unpack(self, rows: &Rows, first: Slot) -> [[f64; 4]; 64] {
        let mut elements = [[0.0; 4]; 64];
        let (low, high) = (rows.get(first), rows.get(first + self.factor_dwords() - 1));
        for (lane, elements) in elements.iter_mut().enumerate() {
            let all = u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]);
            for (k, element) in elements[..self.per_lane].iter_mut().enumerate() {
                let bits = all >> (k * self.element_bits());
                *element = match self.element {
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

    /// The blocks that share one of A, which one that is, and how the lanes of B are rearranged.
    fn broadcast(self, form: Form) -> Option<[usize; 3]> {
        let Form::Matrix { cbsz, abid, blgp } = form else {
            return None;
        };
        Some(match self.element {
            Element::F64 => [1, 0, 0],
            _ => [1 << cbsz, abid.into(), blgp.into()],
        })
    }

    /// The first lanes of the row of A and the column of B for the `item`th element of D in `lane`.
    fn start(self, [shared, chosen, _]: [usize; 3], item: usize, lane: usize) -> [usize; 2] {
        let (block, row, column) = self.position(item, lane);
        let a_block = block / shared * shared + chosen % shared;
        [a_block * self.size + row, block * self.size + column]
    }

    /// All lanes of A and B that are multiplied for that element.
    pub fn factor_lanes(
        self,
        form: Form,
        item: usize,
        lane: usize,
    ) -> impl Iterator<Item = [usize; 2]> {
        let broadcast @ [.., pattern] = self.broadcast(form).unwrap_or([1, 0, 0]);
        let [row, column] = self.start(broadcast, item, lane);
        let offsets = (0..64).step_by(self.size * self.blocks());
        offsets.map(move |offset| {
            [
                (row + offset) % 64,
                stand_in(pattern, (column + offset) % 64),
            ]
        })
    }

    pub fn lower(self, builder: &mut Builder<'_>, fields: &VectorFields) -> Result<(), Refusal> {
        let broadcast @ [shared, _, pattern] = self
            .broadcast(fields.form)
            .ok_or(Refusal::Illegal("an encoding that has no matrix form"))?;
        if shared > self.blocks() {
            return Err(Refusal::Illegal(
                "a broadcast to more blocks than there are",
            ));
        }
        let (dwords, width) = (self.sum_dwords(), self.sum_type().dwords());
        let addend =
            |builder: &mut Builder<'_>, operand: Operand| -> Result<Vec<Source>, Refusal> {
                if operand >= VGPR {
                    let first = builder.vector_registers(operand, dwords)?;
                    return Ok((first..first + dwords)
                        .map(|slot| builder.slot(slot))
                        .collect());
                }
                let value = builder.source(operand, self.sum_type(), width)?;
                Ok((0..dwords)
                    .map(|n| value[usize::from(n % width)].clone())
                    .collect())
            };
        let starts = (0..usize::from(dwords / width) * 64)
            .map(|n| self.start(broadcast, n / 64, n % 64).map(|lane| lane as u8));
        let step = Multiply {
            shape: self,
            a: builder.vector_registers(fields.src[0], self.factor_dwords())?,
            b: builder.vector_registers(fields.src[1], self.factor_dwords())?,
            c: addend(builder, fields.src[2])?,
            d: builder.vector_registers(fields.dst, dwords)?,
            staged: builder.temporaries(dwords),
            starts: starts.collect(),
            flushes_input: builder.mode.flushes_input(Type::F32),
            flushes_output: builder.mode.flushes_output(Type::F32),
            b_lanes: std::array::from_fn(|lane| stand_in(pattern, lane) as u8),
        };
        builder.step(step);
        Ok(())
    }
}

/// The lane that stands in for a lane of B.
fn stand_in(pattern: usize, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 | 2 => lane % 32 + (pattern - 1) * 32,
        3 => (lane + 16) % 64,
        _ => lane % 16 + (pattern - 4) * 16,
    }
}

/// Runs on all lanes, whatever EXEC is.
struct Multiply {
    shape: Matrix,
    a: Slot,
    b: Slot,
    c: Vec<Source>,
    d: Slot,
    /// Where D is built, because it may overlap C.
    staged: Slot,
    /// For each element of D, the first lanes of its row of A and its column of B.
    starts: Vec<[u8; 2]>,
    /// The lane that stands in for each lane of B.
    b_lanes: [u8; 64],
    /// The denormal mode, which only products of singles follow.
    flushes_input: bool,
    flushes_output: bool,
}

#[inline(always)]
fn flush_if(flushes: bool, x: f32) -> f32 {
    if flushes { single::flush(x) } else { x }
}

impl Multiply {
    /// Singles and doubles round at each product. Narrower floats round once, at the end.
    #[inline(always)]
    fn element(
        &self,
        a: &[[f64; 4]; 64],
        b: &[[f64; 4]; 64],
        [row, column]: [u8; 2],
        c: u64,
    ) -> u64 {
        let shape = self.shape;
        let input = |x: f32| flush_if(self.flushes_input, x);
        let mut sum = match shape.element {
            Element::I8 => 0.0,
            Element::F16 | Element::Bf16 => single::flush(f32::from_bits(c as u32)).into(),
            Element::F32 => input(f32::from_bits(c as u32)).into(),
            Element::F64 => f64::from_bits(c),
        };
        for offset in (0..64).step_by(shape.size * shape.blocks()) {
            let a = &a[(usize::from(row) + offset) % 64];
            let b = &b[usize::from(self.b_lanes[(usize::from(column) + offset) % 64]) % 64];
            sum = match shape.element {
                Element::F32 => {
                    let sum = input(a[0] as f32).mul_add(input(b[0] as f32), sum as f32);
                    flush_if(self.flushes_output, sum).into()
                }
                Element::F64 => a[0].mul_add(b[0], sum),
                _ => sum + ((a[0] * b[0] + a[2] * b[2]) + (a[1] * b[1] + a[3] * b[3])),
            };
        }
        match shape.element {
            Element::I8 => (c as u32).wrapping_add_signed(sum as i32).into(),
            Element::F16 | Element::Bf16 => single_bits(single::flush(sum as f32)).into(),
            Element::F32 => single_bits(sum as f32).into(),
            Element::F64 => double_bits(sum),
        }
    }
}

impl Step for Multiply {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let (a, b) = (
            self.shape.unpack(&wave.rows, self.a),
            self.shape.unpack(&wave.rows, self.b),
        );
        let width = usize::from(self.shape.sum_type().dwords());
        for (item, (starts, c)) in self.starts.chunks(64).zip(self.c.chunks(width)).enumerate() {
            let (low, high) = (wave.rows.source(&c[0]), wave.rows.source(&c[width - 1]));
            for (lane, &starts) in starts.iter().enumerate() {
                let d = self.element(
                    &a,
                    &b,
                    starts,
                    u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]),
                );
                wave.results[0].0[lane] = d as u32;
                wave.results[1].0[lane] = (d >> 32) as u32;
            }
            for n in 0..width {
                wave.commit(
                    simd,
                    self.staged + (item * width + n) as Slot,
                    n,
                    wave.all_lanes,
                );
            }
        }
        for n in 0..self.c.len() as Slot {
            wave.results[0].0 = wave.rows.get(self.staged + n).0;
            wave.commit(simd, self.d + n, 0, wave.all_lanes);
        }
        Ok(())
    }
}
