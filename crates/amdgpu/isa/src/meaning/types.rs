//! The types of operands, and how a meaning reads and writes each.

use super::domain::{Domain, Var};
use super::number::Number;

/// How an operation reads or writes an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// There is no such operand.
    None,
    /// A flag: the lane's bit of a mask, or SCC.
    Bool,
    /// An unsigned integer of 16 bits.
    U16,
    /// A signed integer of 16 bits.
    I16,
    /// A half.
    F16,
    /// A half whose bits are wanted as they are.
    HalfBits,
    /// Two halves in a dword.
    HalfPair,
    /// A bfloat16, which is the top half of a single, as its bits.
    BfloatBits,
    /// Two of those in a dword.
    BfloatPair,
    /// An unsigned integer of 32 bits.
    U32,
    /// A signed integer of 32 bits.
    I32,
    /// A single.
    F32,
    /// An unsigned integer of 64 bits.
    U64,
    /// A signed integer of 64 bits.
    I64,
    /// A double.
    F64,
    /// A double whose bits are wanted as they are.
    DoubleBits,
}

impl Type {
    /// The registers that a value takes.
    pub const fn dwords(self) -> u16 {
        match self {
            Self::None | Self::Bool => 0,
            Self::U64 | Self::I64 | Self::F64 | Self::DoubleBits => 2,
            _ => 1,
        }
    }

    /// Whether a value takes half of a register.
    pub const fn is_16_bit(self) -> bool {
        matches!(
            self,
            Self::U16 | Self::I16 | Self::F16 | Self::HalfBits | Self::BfloatBits
        )
    }

    /// Whether the float mode applies.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The unsigned integer of one or two registers.
    pub(crate) fn unsigned(dwords: u16) -> Self {
        if dwords == 2 { Self::U64 } else { Self::U32 }
    }
}

/// The operands of a [`Function`](super::Function).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Its sources that are no flag, and then [`Type::None`].
    pub sources: [Type; 3],
    /// Its result that is no flag.
    pub result: Type,
    /// Whether it reads a flag, such as a carry or a selector.
    pub takes_flag: bool,
    /// Whether it gives one, such as a carry or the outcome of a test.
    pub gives_flag: bool,
}

impl Signature {
    /// A flag must be the last of `inputs`.
    pub(super) const fn new<R: Output>(inputs: &[Type]) -> Self {
        let (values, takes_flag) = match inputs {
            [values @ .., Type::Bool] => (values, true),
            values => (values, false),
        };
        let mut sources = [Type::None; 3];
        let used = sources.split_at_mut(values.len()).0;
        used.copy_from_slice(values);
        Self {
            sources,
            result: R::TYPE,
            takes_flag,
            gives_flag: R::HAS_FLAG,
        }
    }

    /// Whether it makes a float of a float.
    pub(super) const fn can_give_nans(&self) -> bool {
        let [a, b, c] = self.sources;
        self.result.is_float() && (a.is_float() || b.is_float() || c.is_float())
    }

    /// The number of sources that are no flag.
    pub fn arity(&self) -> usize {
        self.sources.iter().filter(|&&ty| ty != Type::None).count()
    }
}

/// One lane's operands, read in order.
pub(crate) struct Inputs<D: Domain> {
    values: [Var<D, u64>; 3],
    flag: Var<D, bool>,
    next: usize,
}

impl<D: Domain> Inputs<D> {
    #[inline(always)]
    pub fn new(values: [Var<D, u64>; 3], flag: Var<D, bool>) -> Self {
        let next = 0;
        Self { values, flag, next }
    }

    #[inline(always)]
    fn take(&mut self) -> Var<D, u64> {
        self.next += 1;
        self.values[self.next - 1]
    }
}

pub(super) trait Input {
    /// What a meaning sees.
    type Number: Number;
    /// The type of a count that shifts it, or of an exponent that scales it.
    type Count;
    const TYPE: Type;
    fn read<D: Domain>(inputs: &mut Inputs<D>) -> Var<D, Self::Number>;
}

pub(super) trait Output {
    /// What a meaning gives.
    type Value<D: Domain>;
    const TYPE: Type;
    const HAS_FLAG: bool = false;
    fn write<D: Domain>(value: Self::Value<D>) -> (Var<D, u64>, Var<D, bool>);
}

/// One type for each [`Type`], with its name, to write signatures with.
pub(super) mod names {
    use super::*;

    pub(crate) type Count<T> = <T as Input>::Count;

    macro_rules! types {
        ($($name:ident: $number:ty, by $count:ty, |$bits:ident| $read:expr, |$value:ident| $write:expr;)*) => {$(
            pub(crate) enum $name {}
            impl Input for $name {
                type Number = $number;
                type Count = $count;
                const TYPE: Type = Type::$name;
                #[inline(always)]
                fn read<D: Domain>(inputs: &mut Inputs<D>) -> Var<D, $number> {
                    let $bits = inputs.take();
                    $read
                }
            }
            impl Output for $name {
                type Value<D: Domain> = Var<D, $number>;
                const TYPE: Type = Type::$name;
                #[inline(always)]
                fn write<D: Domain>($value: Var<D, $number>) -> (Var<D, u64>, Var<D, bool>) {
                    let bits: Var<D, u64> = $write.cast();
                    (bits, !bits.equal(0))
                }
            }
        )*};
    }

    types! {
        U16: u16, by U16, |bits| bits.cast(), |value| value;
        I16: i16, by U16, |bits| bits.cast(), |value| value.cast::<u16>();
        U32: u32, by U32, |bits| bits.cast(), |value| value;
        I32: i32, by U32, |bits| bits.cast(), |value| value.cast::<u32>();
        U64: u64, by U32, |bits| bits, |value| value;
        I64: i64, by U32, |bits| bits.cast(), |value| value;
        // A meaning sees a half as the single of the same value, and its result is rounded.
        F16: f32, by I16, |bits| widen(bits.cast()), |value| narrow(value);
        F32: f32, by I32, |bits| bits.cast(), |value| value;
        F64: f64, by I32, |bits| bits.cast(), |value| value;
        HalfBits: u32, by U16, |bits| bits.cast::<u32>() & 0xffff, |value| value;
        HalfPair: u32, by U32, |bits| bits.cast(), |value| value;
        BfloatBits: u32, by U16, |bits| bits.cast::<u32>() & 0xffff, |value| value & 0xffff;
        BfloatPair: u32, by U32, |bits| bits.cast(), |value| value;
        DoubleBits: u64, by U32, |bits| bits, |value| value;
    }

    #[inline(always)]
    pub(crate) fn widen<D: Domain>(bits: Var<D, u32>) -> Var<D, f32> {
        D::widen(bits & 0xffff)
    }

    #[inline(always)]
    pub(crate) fn narrow<D: Domain>(value: Var<D, f32>) -> Var<D, u32> {
        D::narrow(value) & 0xffff
    }

    pub(crate) enum Bool {}

    impl Input for Bool {
        type Number = bool;
        type Count = U32;
        const TYPE: Type = Type::Bool;
        #[inline(always)]
        fn read<D: Domain>(inputs: &mut Inputs<D>) -> Var<D, bool> {
            inputs.flag
        }
    }

    impl Output for Bool {
        type Value<D: Domain> = Var<D, bool>;
        const TYPE: Type = Type::None;
        const HAS_FLAG: bool = true;
        #[inline(always)]
        fn write<D: Domain>(flag: Var<D, bool>) -> (Var<D, u64>, Var<D, bool>) {
            (D::constant(0), flag)
        }
    }

    impl<T: Output> Output for (T, Bool) {
        type Value<D: Domain> = (T::Value<D>, Var<D, bool>);
        const TYPE: Type = T::TYPE;
        const HAS_FLAG: bool = true;
        #[inline(always)]
        fn write<D: Domain>((value, flag): Self::Value<D>) -> (Var<D, u64>, Var<D, bool>) {
            (T::write(value).0, flag)
        }
    }
}
