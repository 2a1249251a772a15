//! Shadow execution: which bits of a wave's registers come from memory that nobody wrote.
//!
//! A wave with no such bit runs its blocks as usual, and only its accesses are looked at. Once a
//! load returns one, each micro-op's rule runs beside it until the last is overwritten. The rule of a
//! function is its own meaning, evaluated in the domain of `definedness`.
//!
//! A register that was never written counts as defined. Compilers read those wherever any value
//! will do, as for padding and for the unused half of a pair.

mod access;
mod alu;
mod definedness;
mod frame;
mod image;
mod matrix;
mod moves;
mod registers;
mod rule;
mod run;
mod value;

pub(crate) use self::registers::Registers;
pub(crate) use self::rule::Rules;
pub(crate) use self::run::ShadowExecutor;
use crate::Access;

/// What is undefined in one dword.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Taint {
    /// The bits that depend on memory which nobody wrote.
    pub undefined: u32,
    /// Those of them that are more than a copy of it.
    pub computed: u32,
    /// Where they come from, in the [`ShadowMemory`]'s own terms. Of several, one is kept.
    pub origin: u64,
}

impl Taint {
    /// The bits of an origin that a [`ShadowMemory`] leaves clear and ignores. They mark a count of
    /// undefined bits, so that subtracting the same count gives a defined value.
    pub const COUNT: u64 = 7 << 60;
}

/// What an undefined value decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Decision {
    /// An address in memory, or an index into registers.
    Address,
    /// The next instruction, or the lanes that run it.
    Branch,
}

/// The definedness of one wave's memories. Accesses may be out of bounds, and such bytes are defined.
pub trait ShadowMemory {
    /// The taint of a dword of one lane's bytes, after the instruction. It is zero-extended.
    fn load(&mut self, access: &Access<'_>, lane: u32, dword: u32) -> Taint;

    /// Sets the taint of a dword of one lane's bytes, after the instruction. A narrower access
    /// takes the low bits.
    fn store(&mut self, access: &Access<'_>, lane: u32, dword: u32, taint: Taint);

    /// The taint of what `lane` gets from an inactive one, through the shuffle at `pc`.
    fn inactive(&mut self, _pc: u64, _lane: u32) -> Taint {
        Taint::default()
    }

    /// The instruction at `pc` lets a value from `origin` decide something, in `lanes`.
    fn decide(&mut self, decision: Decision, pc: u64, lanes: u64, origin: u64);
}
