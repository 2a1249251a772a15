//! The FP16_OVFL mode, in which a half that overflows becomes the largest one. An infinite source
//! and a division by zero still give an infinity.

use super::vector::Stage;
use super::{Lowering, ZERO, constant, word};
use crate::meaning::{Op, Type};
use crate::micro::{Lanes, Value};

/// The bits of a float's magnitude, and what they are in an infinity.
type Pattern = (u32, u32);

const HALF: Pattern = (0x7fff, 0x7c00);
const SINGLE: Pattern = (0x7fff_ffff, 0x7f80_0000);

impl Lowering<'_> {
    /// The stage that limits the halves which come of `op`.
    pub(super) fn half_limit(&mut self, op: &Lanes) -> Stage {
        let (operation, types) = (op.function.op(), op.function.signature().sources);
        let mut steps = word(0x1_0001);
        if operation == Op::PackRounded {
            let both = [0, 1].map(|i| self.unless(op.sources[i], SINGLE, steps));
            steps = self.derive(Op::PackLows.of(Type::U32), &both);
            return Stage(Op::LimitHalves.of(Type::U32), [steps, ZERO]);
        }
        for (source, ty) in op.sources.into_iter().zip(types) {
            let patterns: &[Pattern] = match ty {
                Type::F16 => &[HALF],
                Type::HalfPair => &[HALF, (HALF.0 << 16, HALF.1 << 16)],
                Type::F32 => &[SINGLE],
                _ => &[],
            };
            for &pattern in patterns {
                steps = self.unless(source, pattern, steps);
            }
        }
        let pole = match operation {
            Op::Reciprocal | Op::ReciprocalRoot | Op::Log2 => Some(op.sources[0]),
            Op::DivFixup => Some(op.sources[1]),
            _ => None,
        };
        if let Some(source) = pole {
            steps = self.unless(source, (HALF.0, 0), steps);
        }
        Stage(Op::LimitHalves.of(Type::U32), [steps, ZERO])
    }

    /// `steps`, or zero where `source` has the pattern.
    fn unless(&mut self, source: Value, (mask, bits): Pattern, steps: Value) -> Value {
        let pattern = constant(u64::from(bits) << 32 | u64::from(mask));
        self.derive(Op::UnlessMatch.of(Type::U32), &[source, pattern, steps])
    }
}
