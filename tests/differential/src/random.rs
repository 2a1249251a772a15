//! Values that cluster around the edges of their type.

pub(crate) use ironwave_random::Random;

use crate::types::Scalar;

pub(crate) trait Values {
    fn value(&mut self, scalar: Scalar) -> u64;
    fn values(&mut self, scalar: Scalar, count: usize) -> Vec<u64>;
    fn integer(&mut self, scalar: Scalar) -> u64;
    fn float(&mut self, scalar: Scalar) -> u64;
}

impl Values for Random {
    fn value(&mut self, scalar: Scalar) -> u64 {
        let bits = if scalar.is_float() {
            self.float(scalar)
        } else {
            self.integer(scalar)
        };
        bits & scalar.mask()
    }

    fn values(&mut self, scalar: Scalar, count: usize) -> Vec<u64> {
        (0..count).map(|_| self.value(scalar)).collect()
    }

    fn integer(&mut self, scalar: Scalar) -> u64 {
        let width = scalar.bits() as usize;
        let nudge = self.between(-1, 1) as u64;
        match self.below(9) {
            0 => self.pick(&[0, scalar.sign_bit()]).wrapping_add(nudge),
            1 => self.between(-17, 65) as u64,
            2 => (1u64 << self.below(width)).wrapping_add(nudge),
            3 => (self.bits() & scalar.mask()) >> self.below(width),
            4 => !((self.bits() & scalar.mask()) >> self.below(width)),
            // Few bits set: ties for a conversion to floating point.
            5 => (0..3).fold(0, |bits, _| bits | 1 << self.below(width)),
            _ => self.bits(),
        }
    }

    /// Every NaN is quiet, since OpenCL C need not support signalling ones.
    fn float(&mut self, scalar: Scalar) -> u64 {
        let (fraction_bits, bias) = (scalar.fraction_bits(), scalar.bias());
        let infinity = scalar.encode(f64::INFINITY);
        let mut fraction = self.bits() >> (64 - fraction_bits);
        if self.one_in(4) {
            // Short significands make ties and exact results.
            fraction &= u64::MAX << self.below(fraction_bits as usize + 1);
        }
        let scaled =
            |exponent: i32| (exponent.clamp(0, 2 * bias) as u64) << fraction_bits | fraction;
        let nudge = self.between(-1, 1) as u64;
        let magnitude = match self.below(16) {
            0 => self.pick(&[
                0,
                0,
                1,
                1 << fraction_bits,
                infinity - 1,
                infinity,
                infinity + fraction,
            ]),
            1 => fraction >> self.below(fraction_bits as usize),
            2 => scaled(self.between(1, fraction_bits as i32 + 2)),
            3 => scaled(2 * bias - self.between(0, 3)),
            4 => scalar.encode(self.pick(&[0.5, 1.0, 2.0, 4.0, 0.5 / std::f64::consts::PI])),
            5 => scalar
                .encode(f64::from(self.between(1, 40)) / 2.0)
                .wrapping_add(nudge),
            6 => {
                let edge = self.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64]);
                scalar.encode(2f64.powi(edge)).wrapping_add(nudge)
            }
            7 | 8 => scaled(self.between(0, 2 * bias)),
            9 | 10 => scaled(bias + self.between(-bias.min(30), bias.min(66))),
            _ => scaled(bias + self.between(-4, 7)),
        };
        let quiet = u64::from(magnitude > infinity) << (fraction_bits - 1);
        magnitude | quiet | self.bits() & scalar.sign_bit()
    }
}
