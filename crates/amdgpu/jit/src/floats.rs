//! Arithmetic on floats. A float is a slice of values: one for a single, and two for a double.
//!
//! A NaN result is the first source that is a NaN, made quiet, or else the negative NaN with no
//! payload.

use crate::graph::{Graph, Table, Value};
use crate::x86::*;

/// How two floats are compared. Neither holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// They are equal.
    Equal = 0x00,
    /// The first is less.
    Less = 0x11,
}

/// Which integer a float is rounded to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The nearest, and the even one of two.
    Nearest = 8,
    /// The one below.
    Down = 9,
    /// The one above.
    Up = 10,
    /// The one toward zero.
    TowardZero = 11,
}

/// The dwords of a double, or a single twice.
type Float = [Value; 2];

const LOW_DWORDS: Instruction = VSHUFPS.with(0x88);
const HIGH_DWORDS: Instruction = VSHUFPS.with(0xdd);

impl Graph {
    /// Doubles fill two registers: the first pair of each four lanes, and then the second.
    fn zip(&mut self, [low, high]: Float) -> [Value; 2] {
        match (
            self.made_by(low, LOW_DWORDS),
            self.made_by(high, HIGH_DWORDS),
        ) {
            (Some([first, second, _]), Some([a, b, _])) if (first, second) == (a, b) => {
                [first, second]
            }
            // What is the same in all lanes needs only one.
            _ if self.fits_scalar(low) && self.fits_scalar(high) => {
                [self.apply(VPUNPCKLDQ, &[low, high]); 2]
            }
            _ => [VPUNPCKLDQ, VPUNPCKHDQ].map(|it| self.apply(it, &[low, high])),
        }
    }

    fn unzip(&mut self, registers: [Value; 2]) -> Float {
        [LOW_DWORDS, HIGH_DWORDS].map(|it| self.apply(it, &registers))
    }

    fn on_floats<const N: usize>(
        &mut self,
        instruction: Instruction,
        sources: [&[Value]; N],
    ) -> Float {
        if sources[0].len() == 1 {
            return [self.apply(instruction, &sources.map(|it| it[0])); 2];
        }
        let sources = sources.map(|it| self.zip([it[0], it[1]]));
        let results = [0, 1].map(|n| {
            let result = self.apply(instruction.on_doubles(), &sources.map(|it| it[n]));
            match instruction.gives {
                Class::Mask => self.apply(VPMOVM2Q, &[result]),
                Class::Vector => result,
            }
        });
        self.unzip(results)
    }

    /// `a + b`.
    pub fn float_add(&mut self, a: &[Value], b: &[Value]) -> Float {
        self.on_floats(VADDPS, [a, b])
    }

    /// `a - b`.
    pub fn float_sub(&mut self, a: &[Value], b: &[Value]) -> Float {
        self.on_floats(VSUBPS, [a, b])
    }

    /// `a * b`.
    pub fn float_mul(&mut self, a: &[Value], b: &[Value]) -> Float {
        self.on_floats(VMULPS, [a, b])
    }

    /// `a / b`.
    pub fn float_div(&mut self, a: &[Value], b: &[Value]) -> Float {
        self.on_floats(VDIVPS, [a, b])
    }

    /// `a * b + c`, rounded once.
    pub fn fma(&mut self, a: &[Value], b: &[Value], c: &[Value]) -> Float {
        self.on_floats(VFMADD231PS, [a, b, c])
    }

    /// `a` times two to an integer, rounded once. `None` if no instruction does that.
    pub fn scale(&mut self, a: &[Value], exponent: Value) -> Option<Float> {
        self.has_masks().then(|| {
            let exponent = match a.len() {
                1 => [self.integer_to_single(exponent, true); 2],
                _ => self.integer_to_double(exponent, true),
            };
            self.on_floats(VSCALEFPS, [a, &exponent[..a.len()]])
        })
    }

    /// A single as a signed integer, toward zero. It saturates, and a NaN gives zero.
    pub fn single_to_integer(&mut self, a: Value) -> Value {
        let [limit, zero, most] =
            [2_147_483_648_f32.to_bits(), 0, i32::MAX as u32].map(|it| self.constant(it));
        let (fits, is_number) = (
            self.compare(Relation::Less, &[a], &[limit]),
            self.compare(Relation::Equal, &[a], &[a]),
        );
        let (truncated, beyond) = (
            self.apply(VCVTTPS2DQ, &[a]),
            self.select(is_number, most, zero),
        );
        self.select(fits, truncated, beyond)
    }

    /// The square root.
    pub fn sqrt(&mut self, a: &[Value]) -> Float {
        self.on_floats(VSQRTPS, [a])
    }

    /// An integer near `a`.
    pub fn round(&mut self, a: &[Value], rounding: Rounding) -> Float {
        self.on_floats(VROUNDPS.with(rounding as u8), [a])
    }

    /// Whether the relation holds.
    pub fn compare(&mut self, relation: Relation, a: &[Value], b: &[Value]) -> Value {
        let compare = if self.has_masks() {
            VCMPPS.into_mask()
        } else {
            VCMPPS
        };
        self.on_floats(compare.with(relation as u8), [a, b])[0]
    }

    /// The single that is nearest to an integer.
    pub fn integer_to_single(&mut self, a: Value, is_signed: bool) -> Value {
        if is_signed || self.zeros(a) >> 31 == 1 {
            return self.apply(VCVTDQ2PS, &[a]);
        }
        let halves = [self.right_by(a, 16), self.masked(a, 0xffff)];
        let [high, low] = halves.map(|half| self.apply(VCVTDQ2PS, &[half]));
        let scale = self.constant(65536_f32.to_bits());
        self.fma(&[high], &[scale], &[low])[0]
    }

    /// An integer as a double.
    pub fn integer_to_double(&mut self, a: Value, is_signed: bool) -> Float {
        if is_signed {
            return self.widen_with(VCVTDQ2PD, a);
        }
        // In the last places of 2⁵², the bits count units.
        let (zero, top) = (self.constant(0), self.constant(0x4330_0000));
        self.float_sub(&[a, top], &[zero, top])
    }

    /// A single as a double.
    pub fn single_to_double(&mut self, a: Value) -> Float {
        self.widen_with(VCVTPS2PD, a)
    }

    fn widen_with(&mut self, conversion: Instruction, a: Value) -> Float {
        let registers = [0, 1].map(|second| {
            let pairs = self.permuted(a, Table::Pairs(second));
            self.apply(conversion, &[pairs])
        });
        self.unzip(registers)
    }

    /// The single that is nearest to a double.
    pub fn double_to_single(&mut self, a: Float) -> Value {
        let spread = self.zip(a).map(|doubles| {
            let singles = self.apply(VCVTPD2PS, &[doubles]);
            self.permuted(singles, Table::Spread)
        });
        self.apply(VPUNPCKLQDQ, &spread)
    }

    /// The half in the low bits as a single. A NaN becomes a quiet one.
    pub fn half_to_single(&mut self, a: Value) -> Value {
        let halves = if self.has_masks() {
            self.apply(VPMOVDW, &[a])
        } else {
            let low = self.masked(a, 0xffff);
            let packed = self.apply(VPACKUSDW, &[low, low]);
            self.permuted(packed, Table::Pairs(0))
        };
        self.apply(VCVTPH2PS, &[halves])
    }

    fn permuted(&mut self, a: Value, indices: Table) -> Value {
        let indices = self.table(indices);
        self.apply(VPERMD, &[indices, a])
    }

    /// The half that is nearest to a single.
    pub fn single_to_half(&mut self, a: Value) -> Value {
        let halves = self.apply(VCVTPS2PH.with(0), &[a]);
        self.apply_knowing(VPMOVZXWD, &[halves], !0xffff)
    }
}
