//! The registers that micro-ops name. Their numbers are the same on every target.

use crate::memory::active;

/// A scalar register. A value of several dwords takes the following ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sreg(pub(crate) u8);

impl Sreg {
    pub(crate) const FLAT_SCRATCH: Self = Self(102);
    pub(crate) const XNACK_MASK: Self = Self(104);
    /// The vector condition code.
    pub const VCC: Self = Self(106);
    pub(crate) const TRAP_TEMPORARIES: Self = Self(108);
    /// The register that indexes others, and addresses local memory.
    pub const M0: Self = Self(124);
    /// The active lanes.
    pub const EXEC: Self = Self(126);
    /// The end of those that an operand can name.
    pub(crate) const NAMED: Self = Self(128);
    /// Sixteen that are always zero.
    pub const ZERO: Self = Self(128);
    /// A pair that always has every bit.
    pub const ALL_LANES: Self = Self(144);
    /// The MODE register.
    pub const MODE: Self = Self(146);
    /// Those for values that live within one instruction.
    pub(crate) const TEMPORARIES: Self = Self(148);
    /// Sixteen that nothing reads.
    pub const SINK: Self = Self(176);
    /// The scalar condition code: a pair that holds 0 or 1.
    pub const SCC: Self = Self(253);

    /// The `n`th register from this one on.
    #[inline(always)]
    pub(crate) fn plus(self, n: u16) -> Self {
        Self(self.0 + n as u8)
    }
}

/// A vector register: the interpreter's own, then temporaries, v0 to v255 and a0 to a255.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Vreg(pub(crate) u16);

impl Vreg {
    /// Those for values that live within one instruction. A packed one can take 24.
    pub(crate) const TEMPORARIES: Self = Self(12);
    pub(crate) const V0: Self = Self(Self::TEMPORARIES.0 + 32);
    pub(crate) const A0: Self = Self(Self::V0.0 + 256);
    pub(crate) const END: Self = Self(Self::A0.0 + 256);

    /// The `n`th register from this one on.
    #[inline(always)]
    pub(crate) fn plus(self, n: u16) -> Self {
        Self(self.0 + n)
    }
}

/// A register of either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register(u16);

impl From<Sreg> for Register {
    #[inline(always)]
    fn from(register: Sreg) -> Self {
        Self(register.0.into())
    }
}

impl From<Vreg> for Register {
    #[inline(always)]
    fn from(register: Vreg) -> Self {
        Self(Self::SCALARS + register.0)
    }
}

impl Register {
    const SCALARS: u16 = 256;
    /// More than there are.
    pub(crate) const COUNT: usize = ((Self::SCALARS + Vreg::END.0) as usize).next_power_of_two();

    /// `count` registers from `first` on.
    pub(crate) fn span(first: impl Into<Self>, count: u16) -> impl Iterator<Item = Self> + Clone {
        let first = first.into().0;
        (first..first + count).map(Self)
    }

    #[inline(always)]
    pub(crate) fn plus(self, n: u16) -> Self {
        Self(self.0 + n)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }

    /// Whether it has a value for each lane.
    pub fn is_vector(self) -> bool {
        self.0 >= Self::SCALARS
    }

    /// Which kind it is.
    #[inline(always)]
    pub(crate) fn kind(self) -> Result<Vreg, Sreg> {
        (self.0.checked_sub(Self::SCALARS).map(Vreg)).ok_or(Sreg(self.0 as u8))
    }

    /// Whether it keeps its value from one instruction to the next.
    pub(crate) fn is_architectural(self) -> bool {
        match self.kind() {
            Ok(vector) => vector >= Vreg::V0,
            Err(scalar) => scalar < Sreg::NAMED || matches!(scalar, Sreg::MODE | Sreg::SCC),
        }
    }
}

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u128; Register::COUNT / 128]);

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut set = Self::default();
        for index in registers.into_iter().map(Register::index) {
            set.0[index / 128] |= 1 << (index % 128);
        }
        set
    }
}

impl RegisterSet {
    /// Those in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|n| self.0[n] | other.0[n]))
    }

    /// Those that are not in `other`.
    #[must_use]
    pub fn difference(self, other: Self) -> Self {
        Self(std::array::from_fn(|n| self.0[n] & !other.0[n]))
    }

    /// Whether any register is in both.
    pub fn intersects(self, other: Self) -> bool {
        self.difference(other) != self
    }

    /// Whether it has this one.
    pub fn contains(&self, register: Register) -> bool {
        self.0[register.index() / 128] >> (register.index() % 128) & 1 == 1
    }

    /// Its registers, in order.
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let words = self
            .0
            .into_iter()
            .flat_map(|it| [it as u64, (it >> 64) as u64]);
        let each =
            |(word, first): (u64, u16)| active(word).map(move |bit| Register(first + bit as u16));
        words.zip((0..).step_by(64)).flat_map(each)
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// Its scalar registers.
    #[must_use]
    pub fn scalars(mut self) -> Self {
        self.0[usize::from(Register::SCALARS) / 128..].fill(0);
        self
    }
}
