//! What each operation computes for one lane, written once.
//!
//! An [`Op`] is one expression in `ops.rs`, generic over a domain of values. In the concrete
//! domain it compiles into the interpreter's loops. In the shadow's it says which bits of the result
//! are undefined. A [`Function`] is an operation on one [`Type`].

#[macro_use]
mod domain;

pub(crate) mod atomic;
mod bits;
pub(crate) mod directed;
mod dot;
mod float;
mod formula;
pub(crate) mod half;
pub(crate) mod math;
pub(crate) mod nan;
mod number;
mod ops;
pub(crate) mod small;
pub(crate) mod sums;
mod types;

pub(crate) use self::domain::{Concrete, Domain, Var};
pub(crate) use self::number::{Arithmetic, Integer, Logical, Number, Real, funnel, join};
pub use self::ops::Op;
pub(crate) use self::types::Inputs;
pub use self::types::{Signature, Type};

/// An operation on one of the types that it is defined for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    op: Op,
    ty: Type,
}

/// One [`Function`] as a type, so that code can be compiled for it.
pub(crate) trait Meaning: 'static {
    const OP: Op;
    const SIGNATURE: Signature;
    /// Whether [`nan::settled`] replaces a NaN that `evaluate` gives.
    const SETTLES_NANS: bool = Self::SIGNATURE.can_give_nans() && !Self::OP.chooses_nans();

    /// The result, zero-extended, and its flag. The flag of an operation that defines none says
    /// whether the result is other than zero.
    fn evaluate<D: Domain>(inputs: Inputs<D>) -> (Var<D, u64>, Var<D, bool>);

    /// The same on plain numbers, with whatever NaN the host gives.
    #[inline(always)]
    fn concrete([a, b, c]: [u64; 3], flag: bool) -> (u64, bool) {
        let inputs = Inputs::new([Var(a), Var(b), Var(c)], Var(flag));
        let (Var(value), Var(flag)) = Self::evaluate::<Concrete>(inputs);
        (value, flag)
    }

    /// The same with the right NaN.
    #[inline(always)]
    fn exact(sources: [u64; 3], flag: bool) -> (u64, bool) {
        let (mut value, flag) = Self::concrete(sources, flag);
        if Self::SETTLES_NANS {
            value = nan::settle(
                value,
                Self::SIGNATURE.result,
                Self::SIGNATURE.sources,
                sources,
            );
        }
        (value, flag)
    }
}

/// Something that is made for each [`Meaning`].
pub(crate) trait Visitor {
    type Output;
    fn visit<M: Meaning>(self) -> Self::Output;
}

impl Function {
    /// The operation.
    pub fn op(self) -> Op {
        self.op
    }

    /// The type that it works on.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// The types of its sources and its result.
    pub fn signature(self) -> Signature {
        struct Types;
        impl Visitor for Types {
            type Output = Signature;
            fn visit<M: Meaning>(self) -> Signature {
                M::SIGNATURE
            }
        }
        self.visit(Types)
    }

    /// Its [`Meaning::exact`].
    pub(crate) fn exact(self) -> fn([u64; 3], bool) -> (u64, bool) {
        struct Exact;
        impl Visitor for Exact {
            type Output = fn([u64; 3], bool) -> (u64, bool);
            fn visit<M: Meaning>(self) -> Self::Output {
                M::exact
            }
        }
        self.visit(Exact)
    }

    /// The function under the `clamp` modifier, for an integer result.
    pub(crate) fn saturating(self) -> Option<Self> {
        Some(self.op.saturating()?.of(self.ty))
    }

    /// The function outside IEEE mode.
    pub(crate) fn without_signals(self) -> Self {
        let op = self.op.without_signals().filter(|_| self.ty.is_float());
        op.map_or(self, |op| op.of(self.ty))
    }

    /// Whether its result depends on the rounding mode.
    pub(crate) fn rounds(self) -> bool {
        let is_exact = (self.op, self.ty) == (Op::ToSingle, Type::F16);
        self.op.rounds() && self.signature().result.is_float() && !is_exact
    }
}

impl Op {
    /// The function on `ty`.
    ///
    /// # Panics
    ///
    /// If the operation is not defined for `ty`. In a table of opcodes that stops the build.
    pub const fn of(self, ty: Type) -> Function {
        assert!(self.is_defined_for(ty), "the operation lacks this type");
        Function { op: self, ty }
    }
}
