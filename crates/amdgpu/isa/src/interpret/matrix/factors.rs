//! Takes the elements of A and B out of their registers.

use super::super::registers::{Operand, Row, Rows};
use super::super::simd::Features;
use super::super::steps::Steps;
use super::STRIP;
use crate::inst::{Element, Summation};
use crate::meaning::sums::Factor;
use crate::meaning::{funnel, half, join};
use crate::micro::Matrix;
use crate::register::Vreg;

/// What a rule multiplies.
pub(super) trait Number: Copy + Default + From<f32> + Into<f64> {
    fn of(value: f64) -> Self;
}

impl Number for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Number for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

/// One element of each of sixteen lines.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Strip<T> {
    values: [T; STRIP],
    powers: [T; STRIP],
}

impl<T: Copy> Strip<T> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Factor<T> {
        Factor {
            value: self.values[lane],
            power: self.powers[lane],
        }
    }
}

/// Where a strip comes from.
struct Fetch {
    register: Vreg,
    first_bit: u8,
    /// The sixteen lanes of its elements, and those of their scales.
    lanes: u8,
    scale_lanes: u8,
    negates: bool,
}

/// How to unpack one factor.
pub(super) struct Unpacker {
    element: Element,
    /// The least magnitude that does not count as zero.
    least: f32,
    /// The bits that such a zero keeps.
    zero_sign: u32,
    scale: Option<(Operand, u8)>,
    /// For each sixteen lines, each of their elements.
    fetches: Vec<Fetch>,
    places: Vec<(u8, u8)>,
}

#[inline(always)]
pub(super) fn sixteen(row: &Row, n: u8) -> &[u32; STRIP] {
    &row.0.as_chunks().0[usize::from(n) % 4]
}

impl Unpacker {
    pub fn new(steps: &mut Steps<'_>, op: &Matrix, factor: usize) -> Self {
        let (shape, element) = (op.shape, op.shape.factors[factor]);
        let elements = 0..shape.length(factor);
        let fetch = |line: usize, k: usize| {
            let (lane, bit) = op.factor_place(factor, line, k);
            Fetch {
                register: op.factors[factor].plus(bit as u16 / 32),
                first_bit: (bit % 32) as u8,
                lanes: (lane / STRIP) as u8,
                scale_lanes: (op.scale_lane(line, k) / STRIP) as u8,
                negates: factor == 0 && op.negates[k % 2],
            }
        };
        let flushes = match shape.summation {
            Summation::Fused => op.flushes_input,
            Summation::Pairwise => true,
            Summation::Complemented => element == Element::Bf16,
            _ => false,
        };
        let (lines, places) = ((0..shape.lines()).step_by(STRIP), elements.clone());
        let places = places.map(|k| shape.place(factor, k));
        Self {
            element,
            least: if flushes {
                element.format().least_normal()
            } else {
                0.0
            },
            zero_sign: u32::from(shape.summation != Summation::Pairwise) << 31,
            scale: (op.scales).map(|it| (steps.operand(it[factor].0), it[factor].1)),
            fetches: (lines.flat_map(|line| elements.clone().map(move |k| fetch(line, k))))
                .collect(),
            places: places.map(|(offset, n)| (offset as u8, n as u8)).collect(),
        }
    }

    /// For each element of a line, how many lanes after the line's first it is, and its number there.
    pub fn places(&self) -> &[(u8, u8)] {
        &self.places
    }

    /// All rules of one precision share this code.
    #[inline(always)]
    pub fn unpack<S: Features, T: Number>(&self, simd: S, rows: &Rows) -> Vec<Strip<T>> {
        simd.outlined(
            #[inline(always)]
            move || {
                let mut strips = Vec::with_capacity(self.fetches.len());
                match self.element {
                    // The most common ones get loops of their own.
                    Element::F16 => self.fill(Element::F16, rows, &mut strips),
                    Element::Bf16 => self.fill(Element::Bf16, rows, &mut strips),
                    element => self.fill(element, rows, &mut strips),
                }
                if let Some((scale, first)) = &self.scale {
                    for (strip, fetch) in strips.iter_mut().zip(&self.fetches) {
                        strip.scale(sixteen(rows.operand(scale), fetch.scale_lanes), *first);
                    }
                }
                strips
            },
        )
    }

    #[inline(always)]
    fn fill<T: Number>(&self, element: Element, rows: &Rows, strips: &mut Vec<Strip<T>>) {
        for fetch in &self.fetches {
            strips.push(self.strip(element, rows, fetch));
        }
    }

    #[inline(always)]
    fn strip<T: Number>(&self, element: Element, rows: &Rows, fetch: &Fetch) -> Strip<T> {
        let low = sixteen(rows.get(fetch.register), fetch.lanes);
        let high = sixteen(rows.get(fetch.register.plus(1)), fetch.lanes);
        let (mut strip, sign) = (Strip::default(), u32::from(fetch.negates) << 31);
        if element == Element::F64 {
            for lane in 0..STRIP {
                strip.values[lane] = T::of(f64::from_bits(join(high[lane] ^ sign, low[lane])));
            }
            return strip;
        }
        let mut bits = [0; STRIP];
        for lane in 0..STRIP {
            bits[lane] = match element.bits() {
                16 => low[lane] >> (fetch.first_bit % 32),
                _ => funnel(high[lane], low[lane], fetch.first_bit.into()),
            };
        }
        let least_normal = element.format().least_normal();
        for (lane, value) in singles(element, bits).into_iter().enumerate() {
            let kept = if value.abs() < self.least {
                self.zero_sign
            } else {
                u32::MAX
            };
            let factor = Factor::new(f32::from_bits(value.to_bits() & kept ^ sign), least_normal);
            (strip.values[lane], strip.powers[lane]) = (factor.value, factor.power);
        }
        strip
    }
}

/// The values of the elements in the low bits.
#[inline(always)]
fn singles(element: Element, bits: [u32; STRIP]) -> [f32; STRIP] {
    let mut values = [0.0; STRIP];
    macro_rules! each {
        ($bits:ident => $value:expr) => {
            for (value, $bits) in values.iter_mut().zip(bits) {
                *value = $value;
            }
        };
    }
    let (format, unused) = (
        element.format(),
        32u32.wrapping_sub(element.bits().into()) % 32,
    );
    match element {
        Element::I4 | Element::I8 => each!(bits => ((bits << unused) as i32 >> unused) as f32),
        Element::U4 | Element::U8 => each!(bits => (bits << unused >> unused) as i32 as f32),
        Element::F16 => each!(bits => half::widen(bits)),
        Element::Bf16 => each!(bits => f32::from_bits(bits << 16)),
        Element::Xf32 => each!(bits => f32::from_bits(bits & !0x1fff)),
        Element::F32 => each!(bits => f32::from_bits(bits)),
        _ => each!(bits => format.decode(bits)),
    }
    values
}

impl<T: Number> Strip<T> {
    /// Multiplies by powers of two, whose exponents are bytes. The highest is a NaN.
    #[inline(always)]
    fn scale(&mut self, scales: &[u32; STRIP], first: u8) {
        for (lane, scale) in scales.iter().enumerate() {
            let exponent = u64::from(scale >> (first % 32) & 0xff);
            let power = f64::from_bits((exponent + 1023 - 127) << 52);
            let scale = if exponent == 0xff { f64::NAN } else { power };
            self.values[lane] = T::of(self.values[lane].into() * scale);
            self.powers[lane] = T::of(self.powers[lane].into() * power);
        }
    }
}
