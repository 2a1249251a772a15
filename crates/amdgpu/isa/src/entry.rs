//! An entry of an opcode table: a number, a mnemonic and an [`Opcode`]. Every decoder has such tables.

/// `number "mnemonic" entry,` for each opcode. A first `"prefix":` is put before every mnemonic.
macro_rules! entries {
    ($prefix:literal: $($number:literal $name:literal $entry:expr,)*) => {
        &[$($entry.named($number, concat!($prefix, $name))),*]
    };
    ($($number:literal $name:literal $entry:expr,)*) => {
        &[$($entry.named($number, $name)),*]
    };
}

use crate::AtomicOp;
use crate::inst::{
    Action, Alu, CacheControl, Control, Conversion, Element, MatrixLayout, MatrixShape, MemoryOp,
    Move, Opcode, Part, Summation, Traits, Transposition,
};
use crate::meaning::{Op, Type};

pub const NOT_COMPUTE: &str = "it serves graphics, debuggers or trap handlers";

pub const NO_GDS: &str = "the global data share is not simulated";
pub const OTHER_FORMATS: &str = "this kind of formatted buffer access is not simulated";
pub const PLAIN_IMAGES: &str =
    "of the image instructions, only plain loads, stores and samples are simulated";

pub const PLAIN: Traits = Traits::empty();
pub const REVERSED: Traits = Traits::REVERSED;
pub const NEGATED: Traits = Traits::NEGATED;
pub const TESTS: Traits = Traits::TESTS;
pub const WRITE_EXEC: Traits = Traits::WRITES_EXEC.union(TESTS);
pub const SAVE_EXEC: Traits = Traits::SAVES_EXEC.union(WRITE_EXEC);
pub const BOTH: Traits = REVERSED.union(NEGATED);

/// One opcode, and what its number says about its operands that other targets say in fields.
#[derive(Clone, Copy)]
pub struct Entry {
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
    /// A load goes to local memory.
    pub to_local: bool,
    /// A sample's gradients for each dimension, and its levels of detail.
    pub detail: (u8, u8),
}

pub const fn entry(opcode: Opcode) -> Entry {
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
        to_local: false,
        detail: (0, 0),
    }
}

pub const fn alu(op: Op, ty: Type) -> Alu {
    Alu {
        function: op.of(ty),
        traits: Traits::empty(),
    }
}

pub const fn scalar(op: Op, ty: Type) -> Entry {
    entry(Opcode::Scalar(alu(op, ty)))
}

pub const fn vector(op: Op, ty: Type) -> Entry {
    entry(Opcode::Vector(alu(op, ty)))
}

pub const fn control(control: Control) -> Entry {
    entry(Opcode::Control(control))
}

pub const fn moving(kind: Move) -> Entry {
    entry(Opcode::Move(kind))
}

/// The type of the sums follows from that of the factors.
pub const fn matrix(
    layout: MatrixLayout,
    size: u8,
    depth: u8,
    factors: [Element; 2],
    summation: Summation,
) -> Entry {
    entry(Opcode::Matrix(MatrixShape {
        size,
        depth,
        factors,
        sum: match factors[0] {
            Element::F64 => Element::F64,
            element if element.is_integer() => Element::I32,
            _ => Element::F32,
        },
        is_sparse: false,
        layout,
        summation,
    }))
}

/// A conversion of `count` elements.
pub const fn convert(count: u8, from: Element, to: Element) -> Entry {
    entry(Opcode::Convert(Conversion {
        from,
        to,
        count,
        alternates: false,
        is_stochastic: false,
        is_scaled: false,
    }))
}

/// A load whose groups of so many lanes transpose elements of so many bits.
pub const fn transposing(dwords: u8, bits: u8, group: u8) -> Entry {
    let shape = Transposition {
        bits,
        group,
        dwords,
        is_folded: false,
    };
    memory(Action::Transpose(shape), 4 * dwords as u32)
}

pub const fn memory(action: Action, bytes: u32) -> Entry {
    entry(Opcode::Memory(MemoryOp {
        action,
        bytes,
        is_signed: false,
        part: Part::WHOLE,
    }))
}

pub const fn load(bytes: u32) -> Entry {
    memory(Action::Load, bytes)
}

pub const fn store(bytes: u32) -> Entry {
    memory(Action::Store, bytes)
}

pub const fn atomic(operation: AtomicOp, bytes: u32) -> Entry {
    memory(Action::Atomic(operation), bytes)
}

pub const fn cache(control: CacheControl) -> Entry {
    memory(Action::Cache(control), 0)
}

pub const fn refused(reason: &'static str, bytes: u32) -> Entry {
    memory(Action::Unsupported(reason), bytes)
}

pub const fn permute(backward: bool, reads_inactive: bool, within_halves: bool) -> Entry {
    memory(
        Action::Permute {
            backward,
            reads_inactive,
            within_halves,
        },
        4,
    )
}

pub const fn unsupported(reason: &'static str) -> Entry {
    entry(Opcode::Unsupported(reason))
}

impl Entry {
    pub const fn named(mut self, number: u32, name: &'static str) -> Self {
        (self.number, self.name) = (number, name);
        self
    }

    pub fn traits(&self) -> Traits {
        match self.opcode {
            Opcode::Scalar(alu) | Opcode::Vector(alu) => alu.traits,
            _ => Traits::empty(),
        }
    }

    /// Whether it writes a lane mask.
    pub fn gives_flag(&self) -> bool {
        matches!(self.opcode, Opcode::Vector(alu) if alu.function.signature().gives_flag)
    }

    pub fn is_atomic(&self) -> bool {
        matches!(
            self.opcode,
            Opcode::Memory(MemoryOp {
                action: Action::Atomic(_),
                ..
            })
        )
    }

    pub fn is_query(&self) -> bool {
        matches!(self.opcode, Opcode::Control(Control::Query { .. }))
    }

    /// How many of a vector instruction's three fields for sources it uses.
    pub fn encoded_sources(&self) -> usize {
        match self.opcode {
            Opcode::Vector(alu) => {
                let implied = alu.has(Traits::ACCUMULATES | Traits::LANE_NUMBER | Traits::LITERAL);
                let signature = alu.function.signature();
                match signature.takes_flag && !alu.has(Traits::READS_VCC) {
                    true => 3,
                    false => signature.arity() - usize::from(implied),
                }
            }
            Opcode::Move(kind) => kind
                .dwords()
                .1
                .iter()
                .filter(|&&dwords| dwords != 0)
                .count(),
            Opcode::Convert(conversion) => conversion.arity(),
            _ => 3,
        }
    }

    pub const fn with(mut self, traits: Traits) -> Self {
        let (Opcode::Scalar(alu) | Opcode::Vector(alu)) = &mut self.opcode else {
            panic!("only an ALU instruction has traits");
        };
        alu.traits = alu.traits.union(traits);
        self
    }

    pub const fn access(&mut self) -> &mut MemoryOp {
        match &mut self.opcode {
            Opcode::Memory(op) => op,
            _ => panic!("it is no memory instruction"),
        }
    }

    pub const fn signed(mut self) -> Self {
        self.access().is_signed = true;
        self
    }

    pub const fn in_half(mut self, n: u8) -> Self {
        self.access().part = Part::nth(n, 16);
        self
    }

    pub const fn with_literal(mut self) -> Self {
        self.has_literal = true;
        self
    }

    pub const fn paired(mut self, stride: u32) -> Self {
        self.pair_stride = Some(stride);
        self
    }

    pub const fn returning(mut self) -> Self {
        self.returns = true;
        self
    }

    pub const fn by_lane(mut self) -> Self {
        self.by_lane = true;
        self
    }

    pub const fn through_descriptor(mut self) -> Self {
        self.has_descriptor = true;
        self
    }

    pub const fn into_local(mut self) -> Self {
        self.to_local = true;
        self
    }

    const fn shape(&mut self) -> &mut MatrixShape {
        match &mut self.opcode {
            Opcode::Matrix(shape) => shape,
            _ => panic!("it is no matrix product"),
        }
    }

    pub const fn sparse(mut self) -> Self {
        self.shape().is_sparse = true;
        self
    }

    const fn conversion(&mut self) -> &mut Conversion {
        match &mut self.opcode {
            Opcode::Convert(conversion) => conversion,
            _ => panic!("it is no conversion"),
        }
    }

    pub const fn alternating(mut self) -> Self {
        self.conversion().alternates = true;
        self
    }

    pub const fn stochastic(mut self) -> Self {
        self.conversion().is_stochastic = true;
        self
    }

    pub const fn scaled(mut self) -> Self {
        self.conversion().is_scaled = true;
        self
    }

    pub const fn narrow(mut self) -> Self {
        self.is_narrow = true;
        self
    }
}
