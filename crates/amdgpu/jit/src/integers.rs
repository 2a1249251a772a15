//! Arithmetic on dwords, which wraps.

use crate::graph::{Graph, Value};
use crate::x86::*;

const SIGN: u32 = 1 << 31;

impl Graph {
    /// The sources with a constant second, or else both as constants.
    pub(crate) fn ordered(
        &self,
        a: Value,
        b: Value,
    ) -> Result<(Value, Value, Option<u32>), (u32, u32)> {
        match (self.bits(a), self.bits(b)) {
            (Some(a), Some(b)) => Err((a, b)),
            (Some(bits), None) => Ok((b, a, Some(bits))),
            (None, bits) => Ok((a, b, bits)),
        }
    }

    /// `a + b`.
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.constant(a.wrapping_add(b)),
            Ok((a, _, Some(0))) => a,
            Ok((a, b, _)) => match self.made_by(b, VPSUBD) {
                Some([zero, negated, _]) if self.bits(zero) == Some(0) => self.sub(a, negated),
                _ => {
                    let spare = self
                        .zeros(a)
                        .leading_ones()
                        .min(self.zeros(b).leading_ones());
                    self.apply_knowing(VPADDD, &[a, b], !(u32::MAX >> spare.saturating_sub(1)))
                }
            },
        }
    }

    /// `a - b`.
    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        match (self.bits(a), self.bits(b)) {
            (_, Some(bits)) => {
                let negated = self.constant(bits.wrapping_neg());
                self.add(a, negated)
            }
            (Some(0), _)
                if let Some([zero, negated, _]) = self.made_by(b, VPSUBD)
                    && zero == a =>
            {
                negated
            }
            _ => self.apply(VPSUBD, &[a, b]),
        }
    }

    /// The low dword of `a * b`.
    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.constant(a.wrapping_mul(b)),
            Ok((_, zero, Some(0))) => zero,
            Ok((a, _, Some(bits))) if bits.is_power_of_two() => {
                self.left_by(a, bits.trailing_zeros())
            }
            Ok((a, b, _)) if (self.zeros(a) & self.zeros(b)).leading_ones() > 16 => {
                self.apply(VPMADDWD, &[a, b])
            }
            Ok((a, b, _)) => self.apply(VPMULLD, &[a, b]),
        }
    }

    /// The high dword of the product of two unsigned numbers.
    pub fn mul_high(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.constant(((u64::from(a) * u64::from(b)) >> 32) as u32),
            Ok((a, b, _)) if self.zeros(a).leading_ones() + self.zeros(b).leading_ones() >= 32 => {
                self.constant(0)
            }
            Ok((a, _, Some(bits))) if bits.is_power_of_two() => {
                self.right_by(a, 32 - bits.trailing_zeros())
            }
            Ok((a, b, _)) => {
                let down = VPSRLQ.with(32);
                let odd = [a, b].map(|it| {
                    if self.fits_scalar(it) {
                        it
                    } else {
                        self.apply(down, &[it])
                    }
                });
                let (even, odd) = (self.apply(VPMULUDQ, &[a, b]), self.apply(VPMULUDQ, &odd));
                let tops = self.apply(VSHUFPS.with(0xdd), &[even, odd]);
                self.apply(VPSHUFD.with(0xd8), &[tops])
            }
        }
    }

    /// The sum of the products of the signed shorts in two dwords.
    pub fn dot_of_shorts(&mut self, a: Value, b: Value) -> Value {
        self.apply(VPMADDWD, &[a, b])
    }

    /// `a << count`, which is zero from 32 on.
    pub fn left(&mut self, a: Value, count: Value) -> Value {
        match (self.bits(a), self.bits(count)) {
            (_, Some(count)) => self.left_by(a, count),
            (Some(0), _) => a,
            _ => self.apply(VPSLLVD, &[a, count]),
        }
    }

    /// `a >> count`, with zeros coming in. It is zero from 32 on.
    pub fn right(&mut self, a: Value, count: Value) -> Value {
        match self.bits(count) {
            Some(count) => self.right_by(a, count),
            None => self.apply_knowing(
                VPSRLVD,
                &[a, count],
                !u32::MAX.unbounded_shr(self.zeros(a).leading_ones()),
            ),
        }
    }

    /// `a >> count`, with copies of the sign coming in. It has only those from 31 on.
    pub fn right_signed(&mut self, a: Value, count: Value) -> Value {
        match (self.bits(a), self.bits(count).map(|count| count.min(31))) {
            _ if self.zeros(a) & SIGN != 0 => self.right(a, count),
            (_, Some(0)) => a,
            (Some(bits), Some(count)) => self.constant((bits as i32 >> count) as u32),
            (_, Some(count)) => self.apply(VPSRAD.with(count as u8), &[a]),
            _ => self.apply(VPSRAVD, &[a, count]),
        }
    }

    /// [`Graph::left`] by a constant.
    pub fn left_by(&mut self, a: Value, count: u32) -> Value {
        match self.bits(a) {
            _ if count == 0 => a,
            Some(bits) => self.constant(bits.unbounded_shl(count)),
            None => self.apply_knowing(
                VPSLLD.with(count as u8),
                &[a],
                !(!self.zeros(a)).unbounded_shl(count),
            ),
        }
    }

    /// [`Graph::right`] by a constant.
    pub fn right_by(&mut self, a: Value, count: u32) -> Value {
        match (self.bits(a), self.made_by(a, VPSLLD.with(count as u8))) {
            _ if count == 0 => a,
            (Some(bits), _) => self.constant(bits.unbounded_shr(count)),
            (_, Some([inner, ..])) => self.masked(inner, u32::MAX.unbounded_shr(count)),
            _ => self.apply_knowing(
                VPSRLD.with(count as u8),
                &[a],
                !(!self.zeros(a)).unbounded_shr(count),
            ),
        }
    }

    /// Whether `a` equals `b`.
    pub fn equal(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.truth(a == b),
            Ok((a, b, _)) if a == b => self.truth(true),
            Ok((a, b, _)) if self.has_masks() => self.apply(VPCMPD.with(0), &[a, b]),
            Ok((a, b, _)) => self.apply(VPCMPEQD, &[a, b]),
        }
    }

    /// Whether `a` is less than `b`.
    pub fn less(&mut self, a: Value, b: Value, is_signed: bool) -> Value {
        if !is_signed && self.bits(b) == Some(0) {
            return b;
        }
        if self.has_masks() && a != b && self.ordered(a, b).is_ok() {
            return self.apply(if is_signed { VPCMPD } else { VPCMPUD }.with(1), &[a, b]);
        }
        let needs_bias = !is_signed && self.zeros(a) & self.zeros(b) & SIGN == 0;
        let bias = self.constant(if needs_bias { SIGN } else { 0 });
        let [a, b] = [a, b].map(|it| self.xor(it, bias));
        match (self.bits(a), self.bits(b)) {
            (Some(a), Some(b)) => self.truth((a as i32) < b as i32),
            _ if a == b => self.truth(false),
            _ => self.apply(VPCMPGTD, &[b, a]),
        }
    }

    /// The lesser of two numbers, or else the greater.
    pub fn extreme(&mut self, a: Value, b: Value, is_signed: bool, is_least: bool) -> Value {
        if self.ordered(a, b).is_err() {
            let is_less = self.less(a, b, is_signed);
            return if self.bits(is_less) == Some(0) {
                [a, b]
            } else {
                [b, a]
            }[usize::from(is_least)];
        }
        self.apply(
            [[VPMAXUD, VPMINUD], [VPMAXSD, VPMINSD]][usize::from(is_signed)][usize::from(is_least)],
            &[a, b],
        )
    }
}
