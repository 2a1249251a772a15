//! Number formats by their definitions, and fields of a lane's registers.

use ironwave_amdgpu_isa::Wave;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ieee,
    /// The highest magnitude is a NaN.
    OneNan,
    /// What would be the negative zero is a NaN.
    Fnuz,
    Finite,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub bits: usize,
    pub fraction: i32,
    pub bias: i32,
    pub kind: Kind,
}

pub const HALF: Format = Format::new(16, 10, 15, Kind::Ieee);
pub const BFLOAT: Format = Format::new(16, 7, 127, Kind::Ieee);
pub const SINGLE: Format = Format::new(32, 23, 127, Kind::Ieee);

pub fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    const fn new(bits: usize, fraction: i32, bias: i32, kind: Kind) -> Self {
        Self {
            bits,
            fraction,
            bias,
            kind,
        }
    }

    /// The format that a word of a mnemonic names.
    pub fn named(name: &str, gpu: Gpu) -> Option<Self> {
        Some(match name {
            "f64" => Self::new(64, 52, 1023, Kind::Ieee),
            "f32" | "xf32" => SINGLE,
            "f16" => HALF,
            "bf16" => BFLOAT,
            "fp8" if gpu == GFX942 => Self::new(8, 3, 8, Kind::Fnuz),
            "bf8" if gpu == GFX942 => Self::new(8, 2, 16, Kind::Fnuz),
            "fp8" | "f8f6f4" => Self::new(8, 3, 7, Kind::OneNan),
            "bf8" => Self::new(8, 2, 15, Kind::Ieee),
            "fp6" => Self::new(6, 3, 1, Kind::Finite),
            "bf6" => Self::new(6, 2, 3, Kind::Finite),
            "fp4" => Self::new(4, 1, 1, Kind::Finite),
            "i32" => Self::new(32, 0, 0, Kind::Signed),
            "i8" => Self::new(8, 0, 0, Kind::Signed),
            "iu8" => Self::new(8, 0, 0, Kind::Unsigned),
            "iu4" => Self::new(4, 0, 0, Kind::Unsigned),
            _ => return None,
        })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The code of the largest finite value.
    pub fn largest(self) -> u64 {
        self.sign()
            - match self.kind {
                Kind::Ieee => (1 << self.fraction) + 1,
                Kind::OneNan => 2,
                _ => 1,
            }
    }

    /// The exponent of a code, which for a denormal is the least normal one.
    pub fn exponent(self, code: u64) -> i32 {
        ((code % self.sign()) >> self.fraction).max(1) as i32 - self.bias
    }

    /// The value of a code with no sign, as if every code were finite and there were more.
    pub fn magnitude(self, code: u64) -> f64 {
        let (field, one) = (code >> self.fraction, 1 << self.fraction);
        let units = code % one + if field == 0 { 0 } else { one };
        units as f64 * two_to(field.max(1) as i32 - self.bias - self.fraction)
    }

    pub fn value(self, code: u64) -> f64 {
        let (is_negative, unsigned) = (code & self.sign() != 0, code % self.sign());
        let magnitude = match self.kind {
            _ if self.bits == 64 => return f64::from_bits(code),
            Kind::Unsigned => return code as f64,
            Kind::Signed => return unsigned as f64 - (code & self.sign()) as f64,
            Kind::Fnuz if code == self.sign() => f64::NAN,
            Kind::Ieee if unsigned == self.largest() + 1 => f64::INFINITY,
            _ if unsigned > self.largest() => f64::NAN,
            _ => self.magnitude(unsigned),
        };
        if is_negative { -magnitude } else { magnitude }
    }

    /// The highest code that is no more than a magnitude. It is at most one past the largest.
    pub fn below(self, magnitude: f64) -> u64 {
        (0..self.bits).rev().fold(0, |code, bit| {
            let more = code | 1 << bit;
            let fits = more <= self.largest() + 1 && self.magnitude(more) <= magnitude;
            if fits { more } else { code }
        })
    }

    /// The nearest code to a magnitude, and the even one of two. Past the largest, it overflowed.
    pub fn nearest(self, magnitude: f64) -> u64 {
        let low = self.below(magnitude);
        let middle = (self.magnitude(low) + self.magnitude(low + 1)) / 2.0;
        let is_up = magnitude > middle || magnitude == middle && low % 2 == 1;
        (low + u64::from(is_up)).min(self.largest() + 1)
    }

    /// A finite code whose exponent is within `spread` of `middle`, as far as the format reaches.
    pub fn random(self, rng: &mut Random, middle: i32, spread: i32) -> u64 {
        let bits = rng.bits() >> (64 - self.bits);
        if self.is_integer() {
            return bits;
        }
        let field = (middle + self.bias + rng.below(2 * spread + 1) - spread).max(0) as u64;
        let magnitude =
            ((field << self.fraction) | (bits % (1 << self.fraction))).min(self.largest());
        match if rng.below(12) == 0 { 0 } else { magnitude } {
            0 if self.kind == Kind::Fnuz => 0,
            magnitude => bits & self.sign() | magnitude,
        }
    }
}

/// The `n`th field of `bits` bits in a lane's registers.
pub fn field(wave: &Wave, first: u8, lane: usize, n: usize, bits: usize) -> u64 {
    let pair = tuple(wave, first + (n * bits / 32) as u8, 2, lane) as u64;
    pair >> (n * bits % 32) & u64::MAX >> (64 - bits)
}

/// Sets `count` such fields in each lane, and clears the rest of their registers.
pub fn fill(
    wave: &mut Wave,
    first: u8,
    (count, bits): (usize, usize),
    mut value: impl FnMut() -> u64,
) {
    let mut rows = vec![[0; 64]; (count * bits).div_ceil(32) + 1];
    for (lane, bit) in (0..64).flat_map(|lane| (0..count).map(move |n| (lane, n * bits))) {
        let pair = value() << (bit % 32);
        rows[bit / 32][lane] |= pair as u32;
        rows[bit / 32 + 1][lane] |= (pair >> 32) as u32;
    }
    rows.pop();
    (first..)
        .zip(rows)
        .for_each(|(n, row)| wave.set_vgpr(n, &row));
}

/// The registers that hold so many bits, as an operand.
pub fn registers(first: u8, bits: usize) -> String {
    format!("v[{first}:{}]", usize::from(first) + bits.div_ceil(32) - 1)
}
