//! The operations of atomic instructions.

use crate::AtomicOp::{self, *};
use crate::Space;
use crate::vector::half::{narrow, widen};
use crate::vector::lane::{double_bits, single_bits};
use crate::vector::math::{double, single};

/// By the name in FLAT, MUBUF and SMEM mnemonics, or in DS ones without `rtn`.
pub(super) fn named(name: &str) -> Option<AtomicOp> {
    let (stem, ty) = name.split_once('_').unwrap_or((name, ""));
    Some(match (stem, ty.chars().next()) {
        ("pk", _) => PackedHalfAdd,
        ("add", Some('f')) => FloatAdd,
        ("min", Some('f')) => FloatMin,
        ("max", Some('f')) => FloatMax,
        ("cmpst", Some('f')) => FloatCompareSwap,
        ("smin", _) | ("min", Some('i')) => SignedMin,
        ("smax", _) | ("max", Some('i')) => SignedMax,
        ("umin" | "min", _) => UnsignedMin,
        ("umax" | "max", _) => UnsignedMax,
        ("swap" | "wrxchg", _) => Swap,
        ("cmpswap" | "cmpst", _) => CompareSwap,
        ("add", _) => Add,
        ("sub", _) => Sub,
        ("rsub", _) => ReverseSub,
        ("and", _) => And,
        ("or", _) => Or,
        ("xor", _) => Xor,
        ("mskor", _) => MaskOr,
        ("inc", _) => Increment,
        ("dec", _) => Decrement,
        ("wrap", _) => Wrap,
        _ => return None,
    })
}

/// Whether an operation has a second operand.
#[inline]
pub(super) fn has_second(operation: AtomicOp) -> bool {
    matches!(operation, CompareSwap | FloatCompareSwap | MaskOr | Wrap)
}

/// One atomic operation on 4 or 8 bytes.
#[derive(Clone, Copy)]
pub(super) struct Atomic {
    pub operation: AtomicOp,
    pub wide: bool,
    /// Whether a sum of singles has no denormals.
    pub flushes: bool,
}

impl Atomic {
    /// On gfx90a the global unit's sum of singles has no denormals; the local one follows the mode.
    #[inline]
    pub fn new(operation: AtomicOp, (space, width): (Space, u32), mode_flushes: bool) -> Self {
        Self {
            operation,
            wide: width == 8,
            flushes: mode_flushes || space == Space::Global,
        }
    }

    /// Whether [`Atomic::apply`] looks at `second`.
    pub fn has_second(self) -> bool {
        has_second(self.operation)
    }

    /// The new value, of which only the low 4 bytes count unless `wide`. Arguments are zero-extended;
    /// `second` is the expected value of a compare-and-swap.
    #[inline(always)]
    pub fn apply(self, old: u64, data: u64, second: u64) -> u64 {
        let signed = |bits: u64| {
            if self.wide {
                bits as i64
            } else {
                (bits as i32).into()
            }
        };
        match self.operation {
            Swap => data,
            CompareSwap => {
                if old == second {
                    data
                } else {
                    old
                }
            }
            Add => old.wrapping_add(data),
            Sub => old.wrapping_sub(data),
            ReverseSub => data.wrapping_sub(old),
            SignedMin => signed(old).min(signed(data)) as u64,
            SignedMax => signed(old).max(signed(data)) as u64,
            UnsignedMin => old.min(data),
            UnsignedMax => old.max(data),
            And => old & data,
            Or => old | data,
            Xor => old ^ data,
            MaskOr => old & !data | second,
            Increment => {
                if old >= data {
                    0
                } else {
                    old + 1
                }
            }
            Decrement => {
                if old == 0 || old > data {
                    data
                } else {
                    old - 1
                }
            }
            Wrap => old.checked_sub(data).unwrap_or(old.wrapping_add(second)),
            PackedHalfAdd => {
                let sum = |shift: u32| {
                    narrow(widen(old as u32 >> shift) + widen(data as u32 >> shift)) << shift
                };
                (sum(0) | sum(16)).into()
            }
            FloatAdd | FloatMin | FloatMax | FloatCompareSwap => {
                self.apply_float(old, data, second)
            }
        }
    }

    fn apply_float(self, old: u64, data: u64, second: u64) -> u64 {
        if self.wide {
            let [a, b, expected] = [old, data, second].map(f64::from_bits);
            return match self.operation {
                FloatAdd => double_bits(a + b),
                FloatMin => double_bits(double::min(a, b)),
                FloatMax => double_bits(double::max(a, b)),
                _ => {
                    if a == expected {
                        data
                    } else {
                        old
                    }
                }
            };
        }
        let [a, b, expected] = [old, data, second].map(|bits| f32::from_bits(bits as u32));
        match self.operation {
            FloatAdd if self.flushes => {
                single_bits(single::flush(single::flush(a) + single::flush(b))).into()
            }
            FloatAdd => single_bits(a + b).into(),
            FloatMin => single_bits(single::min(a, b)).into(),
            FloatMax => single_bits(single::max(a, b)).into(),
            _ => {
                if a == expected {
                    data
                } else {
                    old
                }
            }
        }
    }
}
