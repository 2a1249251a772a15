//! Micro-ops: the plain data that every instruction lowers to.
//!
//! Modifiers, the float mode and the order of operands are already resolved in them, so whatever
//! runs or analyses them needs to know only these few kinds. Each reads all its sources before it
//! writes. An instruction's micro-ops pass values to each other in temporary registers.

mod access;
mod effects;
mod matrix;

pub use self::access::{Address, ImageAccess, ScalarAccess, VectorAccess};
pub use self::matrix::{Matrix, Transpose};
use crate::inst::{CacheControl, LanePattern, Wait};
use crate::meaning::Function;
use crate::register::{Sreg, Vreg};
use crate::{Clock, Rounding};

/// One step of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MicroOp {
    /// A function in each lane.
    Lanes(Lanes),
    /// A function of scalars.
    Scalar(Scalar),
    /// A move between lanes.
    Shuffle(Shuffle),
    /// A copy from one lane to a scalar register.
    ReadLane {
        /// Where it goes.
        dst: Sreg,
        /// What is read.
        source: Source,
        /// The lane, or else the first active one.
        lane: Option<ScalarSource>,
    },
    /// A copy from a scalar to one lane, active or not.
    WriteLane {
        /// Where it goes.
        dst: Vreg,
        /// What is written.
        source: ScalarSource,
        /// The lane.
        lane: ScalarSource,
    },
    /// A scalar move with M0 added to a register's number.
    MoveRelative(MoveRelative),
    /// The same for the active lanes of vector registers.
    IndexedCopy(IndexedCopy),
    /// Marks micro-ops that were lowered for the index that M0 holds. It does nothing.
    Indexed,
    /// A matrix product.
    Matrix(Matrix),
    /// A move of packed elements between lanes.
    Transpose(Transpose),
    /// An access of each active lane's.
    Access(VectorAccess),
    /// One access for the whole wave.
    ScalarAccess(ScalarAccess),
    /// Accesses that convert texels.
    Image(ImageAccess),
    /// Reads a clock into a pair of registers.
    Clock(Sreg, Clock),
    /// Writes an address in the code to a pair of registers.
    Link(Sreg, u64),
    /// A wait for memory. Every access here is complete at once, so this is only a fact.
    Wait(Wait),
    /// So many wait states, likewise.
    Idle(u8),
    /// Cache control, likewise.
    Cache(CacheControl),
    /// What follows the instruction. This is its last micro-op, and ends its block.
    Exit(Exit),
}

/// A dword for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The lane's own.
    Vector(Vreg),
    /// The same register for all.
    Scalar(Sreg),
    /// The same constant for all.
    Constant(u32),
    /// The number of the lane.
    LaneNumber,
}

/// The low and the high dword of an operand.
pub type Value = [Source; 2];

/// A scalar operand of one or two dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarSource {
    /// Its first register.
    Register(Sreg),
    /// Its value.
    Constant(u64),
}

/// A function in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// What is computed, with denormals and no modifier.
    pub function: Function,
    /// How its result is rounded.
    pub rounding: Rounding,
    /// Its operands, as far as its signature has them.
    pub sources: [Value; 3],
    /// The mask of the flags that it takes.
    pub mask_in: Sreg,
    /// Where its results go.
    pub output: Output,
}

/// Where the results of [`Lanes`] go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    /// The first register of the value.
    pub dst: Vreg,
    /// The mask of the lanes that are written.
    pub lanes: Sreg,
    /// The mask of the flags that it gives, with zeros for the other lanes.
    pub mask: Sreg,
    /// Whether each flag is negated first.
    pub negates: bool,
}

/// A function of scalars. The flag that it takes is SCC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// What is computed.
    pub function: Function,
    /// Its operands, as far as its signature has them.
    pub sources: [ScalarSource; 3],
    /// The first register of the result.
    pub dst: Sreg,
    /// The pair that gets its flag, as 0 or 1.
    pub flag: Sreg,
    /// Whether the flag is negated first.
    pub negates: bool,
}

/// A move between the active lanes. One whose source is inactive, or which has none, gets zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shuffle {
    /// Which lane goes where.
    pub route: Route,
    /// What moves.
    pub source: Source,
    /// Where it goes.
    pub dst: Vreg,
    /// The mask that gets the active lanes that had a source, unless they push.
    pub found: Sreg,
    /// Whether an inactive lane can be a source after all.
    pub reads_inactive: bool,
    /// Whether source languages leave open what an inactive source gives, as for `__shfl`.
    pub needs_active: bool,
}

/// How a [`Shuffle`] pairs lanes. A register and an offset add up to four times a lane's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Each lane reads the one that the pattern gives.
    Fixed(LanePattern),
    /// Each lane reads the one that it names.
    Pull(Vreg, u32),
    /// Each lane writes to the one that it names. Of several, the highest wins.
    Push(Vreg, u32),
}

/// A scalar move with M0 added to a register's number. Out of range, a source reads s0 and a
/// destination is not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MoveRelative {
    /// Where it goes.
    pub dst: Sreg,
    /// What is read.
    pub source: ScalarSource,
    /// The registers that move.
    pub dwords: u16,
    /// Whether M0 is added to `dst`, not to `source`.
    pub to: bool,
}

impl MoveRelative {
    /// The source and the destination while M0 is `m0`.
    pub(crate) fn operands(&self, m0: u32) -> (ScalarSource, Sreg) {
        let indexed = |first: Sreg| {
            let index = m0.saturating_add(first.0.into());
            (index <= u32::from(Sreg::NAMED.0) - u32::from(self.dwords))
                .then_some(Sreg(index as u8))
        };
        match self.source {
            ScalarSource::Register(first) if !self.to => {
                let source = indexed(first).unwrap_or(Sreg(0));
                (ScalarSource::Register(source), self.dst)
            }
            source => (source, indexed(self.dst).unwrap_or(Sreg::SINK)),
        }
    }
}

/// A copy between vector registers whose numbers have an index added. Out of range, a source reads
/// v0 and a destination is not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexedCopy {
    /// What is read.
    pub source: Vreg,
    /// Where it goes.
    pub dst: Vreg,
    /// The register that is added to each of those. A temporary has no index, which is
    /// [`Sreg::ZERO`].
    pub indices: [Sreg; 2],
}

impl IndexedCopy {
    /// The source and the destination for these values of the indices.
    pub(crate) fn operands(&self, [from, to]: [u32; 2]) -> (Vreg, Option<Vreg>) {
        let indexed = |first: Vreg, index: u32| {
            let number = index.saturating_add(first.0.into());
            (number < Vreg::A0.0.into()).then_some(Vreg(number as u16))
        };
        (
            indexed(self.source, from).unwrap_or(Vreg::V0),
            indexed(self.dst, to),
        )
    }

    /// How many registers from `dst` on it can write.
    pub(crate) fn reach(&self) -> u16 {
        match self.indices[1] {
            Sreg::ZERO => 1,
            _ => Vreg::A0.0 - self.dst.0,
        }
    }
}

/// What follows an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The next one, perhaps in another [`Variant`](crate::Variant).
    Next,
    /// The instruction at `to` if the mask in `test` being zero equals `if_zero`, else the next.
    Branch {
        /// What is tested.
        test: Sreg,
        /// Whether zero takes the branch.
        if_zero: bool,
        /// Its target.
        to: u64,
    },
    /// The instruction at the address in this pair.
    Jump(Sreg),
    /// The next one, once the work-group has arrived.
    Barrier,
    /// The next one, with the wave counted as having arrived.
    Signal,
    /// The next one, once as many other waves have arrived as this register's first lane says.
    GridBarrier(Vreg),
    /// Nothing.
    End,
    /// The next one, after about so many cycles.
    Sleep(u32),
    /// The next one, after a message to the host.
    Message {
        /// Which message.
        message: u16,
        /// Whether the wave asks to halt.
        halt: bool,
    },
    /// The trap handler, for this cause.
    Trap(u8),
}
