//! The vector ALU. An instruction's meaning is a lane function, shared by all its encodings.

#[macro_use]
pub(crate) mod lane;

pub(crate) mod apply;
mod compare;
mod convert;
pub(crate) mod cross_lane;
mod directed;
mod float;
pub(crate) mod half;
pub(crate) mod indexed;
mod integer;
pub(crate) mod math;
pub(crate) mod matrix;
pub(crate) mod modifiers;
mod packed;

use crate::builder::{Builder, Refusal};
use crate::decode::VectorFields;
use crate::operand::Type;
use crate::table::Meaning;
use apply::Kernel;
use directed::Rounded;

bitflags::bitflags! {
    /// How an instruction departs from "read the sources, write the destination".
    #[derive(Clone, Copy)]
    pub(crate) struct Traits: u32 {
        /// The destination is also the third source.
        const ACCUMULATES = 1 << 0;
        /// A literal is the second source.
        const LITERAL_FACTOR = 1 << 1;
        /// A literal is the third source.
        const LITERAL_ADDEND = 1 << 2;
        const LITERAL = Self::LITERAL_FACTOR.bits() | Self::LITERAL_ADDEND.bits();
        /// The mask source is VCC in every encoding.
        const READS_VCC = 1 << 3;
        /// The mask result also goes to EXEC.
        const WRITES_EXEC = 1 << 4;
        /// The third source is the lane's number.
        const LANE_NUMBER = 1 << 5;
        /// `op_sel` picks the halves, and the other half of the destination is kept, not cleared.
        const SELECTS_HALVES = 1 << 6;
        /// The lane function runs on both halves of each operand.
        const PACKED = 1 << 7;
        /// Each source is a single or a half.
        const MIXED = 1 << 8;
        /// The result is rounded to a half, and goes to the low or the high half.
        const TO_LOW = 1 << 9;
        const TO_HIGH = 1 << 10;
        /// The first two sources are pairs, whose halves `op_sel` can rearrange.
        const PAIRS = 1 << 11;
        /// Outside IEEE mode, signalling NaNs count as quiet ones.
        const ORDERS = 1 << 12;
        /// The result depends on the rounding mode.
        const ROUNDS = 1 << 13;
        /// Denormal sources count, whatever the mode.
        const READS_DENORMALS = 1 << 14;
    }
}

/// A vector instruction's operand types and meaning.
#[derive(Clone, Copy)]
pub(crate) struct Def {
    pub kernel: Kernel,
    pub src: [Type; 3],
    pub dst: Type,
    pub mask_in: bool,
    pub mask_out: bool,
    pub traits: Traits,
    /// The meaning under `clamp`, for an integer result.
    saturating: Option<Kernel>,
    /// The operation, for rounding modes other than to nearest.
    rounded: Option<Rounded>,
}

impl Def {
    fn new(kernel: Kernel, inputs: &[Type], dst: Type, mask_out: bool) -> Self {
        let mut values = inputs.iter().copied().filter(|&ty| ty != Type::Mask);
        Self {
            kernel,
            src: std::array::from_fn(|_| values.next().unwrap_or(Type::None)),
            dst,
            mask_in: inputs.contains(&Type::Mask),
            mask_out,
            traits: Traits::empty(),
            saturating: None,
            rounded: None,
        }
    }

    fn with(mut self, traits: Traits) -> Self {
        self.traits |= traits;
        self
    }

    fn saturating(mut self, clamped: Self) -> Self {
        self.saturating = Some(clamped.kernel);
        self
    }

    fn rounded(mut self, operation: Rounded) -> Self {
        self.rounded = Some(operation);
        self.with(Traits::ROUNDS)
    }

    /// The number of sources that are not masks.
    pub fn arity(&self) -> usize {
        self.src.iter().take_while(|&&ty| ty != Type::None).count()
    }

    /// The type of a source as it is in its register.
    pub fn stored(&self, source: usize) -> (Type, u16) {
        let ty = self.src[source];
        (
            ty,
            if self.is_packed_single() {
                2
            } else {
                ty.dwords()
            },
        )
    }

    pub fn is_packed_single(&self) -> bool {
        self.traits.contains(Traits::PACKED) && self.dst == Type::F32
    }
}

pub(crate) fn named(name: &str) -> Option<Def> {
    let name = name.strip_prefix("v_")?;
    compare::named(name)
        .or_else(|| packed::named(name))
        .or_else(|| convert::named(name))
        .or_else(|| integer::named(name))
        .or_else(|| float::named(name))
}

pub(crate) fn lower(
    builder: &mut Builder<'_>,
    meaning: &Meaning,
    fields: &VectorFields,
) -> Result<(), Refusal> {
    match meaning {
        Meaning::Vector(def) if def.traits.contains(Traits::PACKED) => {
            packed::lower_both_halves(builder, def, fields)
        }
        Meaning::Vector(def) if def.traits.contains(Traits::MIXED) => {
            packed::lower_mixed(builder, def, fields)
        }
        Meaning::Vector(def) => modifiers::lower(builder, def, fields),
        Meaning::Move(kind) => kind.lower(builder, fields),
        Meaning::Matrix(matrix) => matrix.lower(builder, fields),
        _ => Err(Refusal::Illegal("a vector encoding")),
    }
}
