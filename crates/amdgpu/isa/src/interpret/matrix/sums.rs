//! Takes the elements of C out of their registers, and puts those of D into theirs.

use super::super::registers::{Operand, Rows};
use super::super::simd::Features;
use super::super::steps::Steps;
use super::STRIP;
use super::factors::sixteen;
use crate::inst::Element;
use crate::meaning::{Type, half, join, nan};
use crate::micro::Matrix;
use crate::register::Vreg;

/// The low and high dwords of a strip's sums.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Sums {
    pub low: [u32; STRIP],
    pub high: [u32; STRIP],
}

/// A row of A, to be multiplied with a strip of B.
pub(super) struct Task {
    /// Its line of A.
    pub row: u8,
    /// The first strips of its lines of A and of B.
    pub strips: [u16; 2],
    /// The first lane of its results. Of a block of four columns, only four are kept.
    lane: u8,
    first_bit: u8,
    dst: Vreg,
    addend: [Operand; 2],
}

impl Task {
    pub fn all(steps: &mut Steps<'_>, op: &Matrix) -> Vec<Self> {
        let (shape, mut tasks) = (op.shape, Vec::new());
        for item in 0..shape.sums() {
            let (register, first_bit) = op.sum_place(item);
            let addend = op.addend(register).map(|it| steps.operand(it));
            for lane in (0..shape.lanes()).step_by(STRIP.min(shape.size.into())) {
                let [row, column] = shape.start(op.broadcast, item.into(), lane);
                tasks.push(Self {
                    row: row as u8,
                    strips: [(0, row), (1, column)]
                        .map(|(n, line)| (line / STRIP * shape.length(n)) as u16),
                    lane: lane as u8,
                    first_bit: first_bit as u8,
                    dst: op.dst.plus(register),
                    addend: addend.clone(),
                });
            }
        }
        tasks
    }
}

/// Each task's elements of C. Those of 16 bits become singles.
#[inline(always)]
pub(super) fn read<S: Features>(simd: S, op: &Matrix, tasks: &[Task], rows: &Rows) -> Vec<Sums> {
    let [cleared, flipped] = op.addend_signs.map(|it| u32::from(it) << 31);
    simd.outlined(
        #[inline(always)]
        move || {
            let mut all = Vec::with_capacity(tasks.len());
            if op.shape.sum.bits() == 32 && cleared | flipped == 0 {
                for task in tasks {
                    let low = *sixteen(rows.operand(&task.addend[0]), task.lane / STRIP as u8);
                    all.push(Sums {
                        low,
                        high: [0; STRIP],
                    });
                }
                return all;
            }
            for task in tasks {
                let (strip, first) = (task.lane / STRIP as u8, task.first_bit % 32);
                let mut low = *sixteen(rows.operand(&task.addend[0]), strip);
                let mut high = *sixteen(rows.operand(&task.addend[1]), strip);
                match op.shape.sum {
                    Element::F16 => change(&mut low, |_, it| half::widen(it >> first).to_bits()),
                    Element::Bf16 => change(&mut low, |_, it| it >> first << 16),
                    _ => {}
                }
                match op.shape.sum {
                    Element::F64 => change(&mut high, |_, it| it & !cleared ^ flipped),
                    _ => change(&mut low, |_, it| it & !cleared ^ flipped),
                }
                all.push(Sums { low, high });
            }
            all
        },
    )
}

/// Unless `keeps_nans`, no payload passes through a product.
#[inline(always)]
pub(super) fn write<S: Features>(
    simd: S,
    op: &Matrix,
    tasks: &[Task],
    all: &[Sums],
    rows: &mut Rows,
    keeps_nans: bool,
) {
    let settle = |bits: u64, ty: Type| nan::settle(bits, ty, [Type::None; 3], [0; 3]);
    simd.outlined(
        #[inline(always)]
        move || {
            if op.shape.sum == Element::F32 && op.shape.size != 4 {
                for (task, sums) in tasks.iter().zip(all) {
                    let mut low = sums.low;
                    if !keeps_nans {
                        change(&mut low, |_, it| settle(it.into(), Type::F32) as u32);
                    }
                    rows.get_mut(task.dst).0.as_chunks_mut().0
                        [usize::from(task.lane) / STRIP % 4] = low;
                }
                return;
            }
            for (task, &Sums { mut low, mut high }) in tasks.iter().zip(all) {
                let (strip, first) = (task.lane / STRIP as u8, task.first_bit % 32);
                let (old, others) = (*sixteen(rows.get(task.dst), strip), !(0xffff << first));
                match op.shape.sum {
                    Element::F16 => change(&mut low, |lane, it| {
                        old[lane] & others | half::narrow(f32::from_bits(it)) << first
                    }),
                    Element::Bf16 => {
                        change(&mut low, |lane, it| old[lane] & others | it >> 16 << first)
                    }
                    Element::F32 if !keeps_nans => {
                        change(&mut low, |_, it| settle(it.into(), Type::F32) as u32)
                    }
                    Element::F64 => {
                        for lane in 0..STRIP {
                            let double = settle(join(high[lane], low[lane]), Type::F64);
                            (high[lane], low[lane]) = ((double >> 32) as u32, double as u32);
                        }
                        store(rows, op, task.dst.plus(1), task.lane, &high);
                    }
                    _ => {}
                }
                store(rows, op, task.dst, task.lane, &low);
            }
        },
    );
}

#[inline(always)]
fn store(rows: &mut Rows, op: &Matrix, register: Vreg, lane: u8, strip: &[u32; STRIP]) {
    let (row, lane) = (&mut rows.get_mut(register).0, usize::from(lane) % 64);
    match op.shape.size {
        4 => row.as_chunks_mut::<4>().0[lane / 4] = strip.as_chunks().0[lane % STRIP / 4],
        _ => row.as_chunks_mut().0[lane / STRIP] = *strip,
    }
}

#[inline(always)]
fn change(strip: &mut [u32; STRIP], new: impl Fn(usize, u32) -> u32) {
    for (lane, bits) in strip.iter_mut().enumerate() {
        *bits = new(lane, *bits);
    }
}
