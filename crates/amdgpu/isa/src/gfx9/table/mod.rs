//! The opcode table: for each encoding and number, a mnemonic and an [`Opcode`].

/// `number "mnemonic" entry,` for each opcode. A first `"prefix":` is put before every mnemonic.
macro_rules! entries {
    ($prefix:literal: $($number:literal $name:literal $entry:expr,)*) => {
        &[$($entry.named($number, concat!($prefix, $name))),*]
    };
    ($($number:literal $name:literal $entry:expr,)*) => {
        &[$($entry.named($number, $name)),*]
    };
}

mod compare;
mod memory;
mod scalar;
mod vector;

pub(super) use self::memory::NO_GDS;
use crate::Target;
use crate::inst::{
    Action, Alu, Control, Element, MatrixShape, MemoryOp, Move, Opcode, Part, Traits,
};
use crate::meaning::{Op, Type};

const NOT_COMPUTE: &str = "it serves graphics, debuggers or trap handlers";

/// A family of instructions with one opcode space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
}

impl Encoding {
    #[rustfmt::skip]
    pub const ALL: [Self; 18] = {
        use Encoding::*;
        [Sop2, Sopk, Sop1, Sopc, Sopp, Smem, Vop2, Vop1, Vopc, Vop3, Vop3p, Ds, Flat, Global, Scratch, Mubuf, Mtbuf, Mimg]
    };

    /// Its opcodes on `target`.
    pub fn entries(self, target: Target) -> impl Iterator<Item = &'static Entry> {
        let Target::Gfx90a = target;
        let groups: &[&[Entry]] = match self {
            Self::Sop2 => &[scalar::SOP2],
            Self::Sopk => &[scalar::SOPK],
            Self::Sop1 => &[scalar::SOP1],
            Self::Sopc => &[scalar::SOPC],
            Self::Sopp => &[scalar::SOPP],
            Self::Smem => &[memory::SMEM],
            Self::Vop2 => &[vector::VOP2],
            Self::Vop1 => &[vector::VOP1],
            Self::Vopc => compare::VOPC,
            Self::Vop3 => &[vector::VOP3],
            Self::Vop3p => &[vector::VOP3P],
            Self::Ds => &[memory::DS],
            Self::Flat => memory::FLAT,
            Self::Global => memory::GLOBAL,
            Self::Scratch => memory::SCRATCH,
            Self::Mubuf => memory::MUBUF,
            Self::Mtbuf => &[memory::MTBUF],
            Self::Mimg => &[memory::MIMG],
        };
        groups.iter().copied().flatten()
    }
}

/// One opcode, and what its number says about its operands that other targets say in fields.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub number: u32,
    pub name: &'static str,
    pub opcode: Opcode,
    /// SOPK: its source is a literal.
    pub has_literal: bool,
    /// `ds_*2`: the elements that one unit of an offset counts.
    pub pair_stride: Option<u32>,
    /// DS: an atomic returns the old value.
    pub returns: bool,
    /// DS: the address is M0 plus the lane's number.
    pub by_lane: bool,
    /// SMEM: the base is a buffer descriptor.
    pub has_descriptor: bool,
    /// MUBUF: the channels of a format have 16 bits.
    pub is_narrow: bool,
}

const fn entry(opcode: Opcode) -> Entry {
    Entry {
        number: 0,
        name: "",
        opcode,
        has_literal: false,
        pair_stride: None,
        returns: false,
        by_lane: false,
        has_descriptor: false,
        is_narrow: false,
    }
}

const fn alu(op: Op, ty: Type) -> Alu {
    Alu {
        function: op.of(ty),
        traits: Traits::empty(),
    }
}

const fn scalar(op: Op, ty: Type) -> Entry {
    entry(Opcode::Scalar(alu(op, ty)))
}

const fn vector(op: Op, ty: Type) -> Entry {
    entry(Opcode::Vector(alu(op, ty)))
}

const fn control(control: Control) -> Entry {
    entry(Opcode::Control(control))
}

const fn moving(kind: Move) -> Entry {
    entry(Opcode::Move(kind))
}

const fn matrix(size: u8, depth: u8, element: Element, per_lane: u8) -> Entry {
    entry(Opcode::Matrix(MatrixShape {
        size,
        depth,
        element,
        per_lane,
    }))
}

const fn memory(action: Action, bytes: u32) -> Entry {
    entry(Opcode::Memory(MemoryOp {
        action,
        bytes,
        is_signed: false,
        part: Part::WHOLE,
    }))
}

const fn unsupported(reason: &'static str) -> Entry {
    entry(Opcode::Unsupported(reason))
}

impl Entry {
    const fn named(mut self, number: u32, name: &'static str) -> Self {
        (self.number, self.name) = (number, name);
        self
    }

    const fn with(mut self, traits: Traits) -> Self {
        let (Opcode::Scalar(alu) | Opcode::Vector(alu)) = &mut self.opcode else {
            panic!("only an ALU instruction has traits");
        };
        alu.traits = alu.traits.union(traits);
        self
    }

    const fn access(&mut self) -> &mut MemoryOp {
        match &mut self.opcode {
            Opcode::Memory(op) => op,
            _ => panic!("it is no memory instruction"),
        }
    }

    const fn signed(mut self) -> Self {
        self.access().is_signed = true;
        self
    }

    const fn in_half(mut self, n: u8) -> Self {
        self.access().part = Part::nth(n, 16);
        self
    }

    const fn with_literal(mut self) -> Self {
        self.has_literal = true;
        self
    }

    const fn paired(mut self, stride: u32) -> Self {
        self.pair_stride = Some(stride);
        self
    }

    const fn returning(mut self) -> Self {
        self.returns = true;
        self
    }

    const fn by_lane(mut self) -> Self {
        self.by_lane = true;
        self
    }

    const fn through_descriptor(mut self) -> Self {
        self.has_descriptor = true;
        self
    }

    const fn narrow(mut self) -> Self {
        self.is_narrow = true;
        self
    }
}
