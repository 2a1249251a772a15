//! What an instruction is for, as far as the checks need it.

use ironwave_amdgpu_isa::inst::{
    Action, Alu, Cache, CacheControl, Control, Counter, Effects, ImageVerb, Inst, Move, Opcode,
    Scope, Segment, Traits, Tuple,
};
use ironwave_amdgpu_isa::meaning::{Op, Type};
use ironwave_amdgpu_isa::micro::{Exit, MicroOp};
use ironwave_amdgpu_isa::register::{Register, RegisterSet, Sreg};
use ironwave_amdgpu_isa::{AtomicOp, Code, FloatMode, Variant, WaveSize};

/// What an atomic is typically for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in super::super) enum Update {
    /// Sums and counts.
    Count,
    /// Minima and maxima.
    Extreme,
    /// Exchanges and operations on bits, which take locks and flags.
    Flag,
    CompareSwap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum Class {
    Load,
    Store,
    Atomic(Update),
    Compare,
    Select,
    Move,
    /// Arithmetic on floating-point numbers.
    Float,
    /// Invalidates the cache, as a fence of the device's scope does.
    Invalidate,
    Barrier,
    /// A wait for all stores to global memory.
    Drain,
    Branch {
        to: u64,
        is_conditional: bool,
    },
    Call,
    /// A return, or another jump through a register.
    Leave,
    End,
    Other,
}

/// What an instruction does to the active lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum Mask {
    Keeps,
    Widens,
    /// It may switch lanes off.
    Changes,
}

#[derive(Clone, Copy)]
pub(in super::super) struct Instruction {
    pub next: u64,
    pub class: Class,
    pub mask: Mask,
    /// EXEC is in neither: `mask` says what becomes of it.
    pub reads: RegisterSet,
    pub writes: RegisterSet,
    /// Those of `reads` whose values it needs, and does not merely carry along.
    pub needs: RegisterSet,
    /// The registers that get the dwords of its memory, in order.
    pub result: Tuple,
    /// The same for a store.
    pub data: Tuple,
    /// The destination and the source of a move, and of one that is issued with it.
    copies: [[Tuple; 2]; 2],
    pub is_scalar: bool,
    /// It addresses global memory and no other.
    pub is_global: bool,
    pub is_buffer: bool,
    /// It is a load that sees what other compute units write, or an atomic outside local memory
    /// that returns a value.
    pub can_poll: bool,
    /// Who a store or an atomic is coherent with, on a target that encodes that.
    pub scope: Option<Scope>,
}

impl Instruction {
    pub fn read(code: &Code, pc: u64, wave_size: WaveSize) -> Option<Self> {
        Some(Self::of(&code.decode(pc, wave_size).ok()?, pc, wave_size))
    }

    pub fn of(inst: &Inst, pc: u64, wave_size: WaveSize) -> Self {
        let variant = Variant::new(wave_size, FloatMode::default(), 0);
        // A wave that reaches a refused instruction goes no further.
        let ops = (inst.lower(pc, variant)).unwrap_or_else(|_| vec![MicroOp::Exit(Exit::End)]);
        let (effects, class) = (effects(inst, &ops, wave_size), classify(inst, &ops));
        let exec = RegisterSet::from_iter(Tuple::EXEC.registers());
        let (segment, is_image) = (inst.address.segment, matches!(ops[..], [MicroOp::Image(_)]));
        Self {
            next: pc + u64::from(inst.size),
            class,
            mask: match inst.opcode {
                _ if !effects.writes.intersects(exec) => Mask::Keeps,
                Opcode::Scalar(alu) if alu.function.op() == Op::Or => Mask::Widens,
                _ => Mask::Changes,
            },
            reads: effects.reads.difference(exec),
            writes: effects.writes.difference(exec),
            needs: needs(inst),
            // The registers of a texel's channels are not the dwords of its memory.
            result: if is_image { Tuple::NONE } else { inst.dst },
            data: inst.src[0],
            copies: [Some(inst), inst.dual.as_deref()].map(|half| {
                let copy = half.filter(|it| classify(it, &[]) == Class::Move);
                copy.map_or_else(Default::default, |it| [it.dst, it.src[0]])
            }),
            is_scalar: matches!(segment, Segment::Scalar | Segment::ScalarBuffer),
            is_buffer: segment == Segment::Buffer,
            is_global: matches!(inst.opcode, Opcode::Memory(_)) && segment == Segment::Global,
            scope: match (class, segment) {
                // The built-ins for buffers have no scope, whatever the program means by them.
                (Class::Atomic(_), Segment::Global | Segment::Flat) | (Class::Store, _) => {
                    inst.cache.scope
                }
                _ => None,
            },
            can_poll: match class {
                Class::Atomic(_) => inst.dst.is_some() && segment != Segment::Local,
                _ => inst.cache.is_coherent(),
            },
        }
    }

    /// The instructions that can follow it in its function.
    pub fn successors(&self) -> impl Iterator<Item = u64> + use<> {
        let pair = match self.class {
            Class::Branch { to, is_conditional } => [is_conditional.then_some(self.next), Some(to)],
            Class::End | Class::Leave => [None; 2],
            _ => [Some(self.next), None],
        };
        pair.into_iter().flatten()
    }

    /// The register that it copies to this one.
    pub fn source_of(&self, register: Register) -> Option<Register> {
        let pairs = self
            .copies
            .iter()
            .map(|[to, from]| to.registers().zip(from.registers()));
        Some(pairs.flatten().find(|(to, _)| *to == register)?.1)
    }

    pub fn is_access(&self) -> bool {
        matches!(self.class, Class::Load | Class::Store | Class::Atomic(_))
    }

    /// Whether the next instruction is sure to follow it.
    pub fn is_straight(&self) -> bool {
        use Class::{Branch, Call, End, Leave};
        !matches!(self.class, Branch { .. } | Call | Leave | End)
    }
}

/// A relative move can reach any register, but none is surely overwritten unless it is named.
fn effects(inst: &Inst, ops: &[MicroOp], wave_size: WaveSize) -> Effects {
    match inst.opcode {
        Opcode::Control(Control::MoveRelative { to, .. }) => Effects {
            reads: inst.src[0].registers().collect(),
            writes: inst.dst.registers().filter(|_| !to).collect(),
        },
        Opcode::Move(Move::Relative([_, to])) => Effects {
            reads: inst.src[0].registers().collect(),
            writes: inst.dst.registers().filter(|_| to.is_none()).collect(),
        },
        _ => Effects::of(ops, wave_size),
    }
}

/// Compilers fill the unused part of a tuple with anything, and spill whatever a register holds
/// to a lane. So only a single register or a double is surely needed.
fn needs(inst: &Inst) -> RegisterSet {
    let (has_doubles, sources) = match inst.opcode {
        Opcode::Move(Move::WriteLane) => return RegisterSet::default(),
        Opcode::Vector(alu) => (
            matches!(alu.function.ty(), Type::F64 | Type::DoubleBits),
            &inst.src[..if alu.has(Traits::ACCUMULATES) { 2 } else { 3 }],
        ),
        Opcode::Matrix(shape) => (shape.sum_type() == Type::F64, &inst.src[..]),
        Opcode::Memory(op) => (
            op.bytes == 8 && matches!(op.action, Action::Atomic(_)),
            &inst.src[..],
        ),
        _ => (false, &inst.src[..]),
    };
    let address = [
        inst.address.vector,
        inst.address.index,
        inst.address.base,
        inst.address.scalar_offset,
    ];
    let tuples = sources.iter().copied().chain(address);
    let needed = tuples.filter(|tuple| tuple.dwords == 1 || has_doubles);
    needed.flat_map(Tuple::registers).collect()
}

fn classify(inst: &Inst, ops: &[MicroOp]) -> Class {
    match (inst.opcode, ops.last()) {
        (Opcode::Control(Control::Call | Control::SwapPc), _) => Class::Call,
        (Opcode::Control(Control::Wait(wait)), _)
            if [Counter::VectorMemory, Counter::VectorStore]
                .map(|it| wait.limit(it))
                .contains(&Some(0)) =>
        {
            Class::Drain
        }
        (_, Some(&MicroOp::Exit(exit))) => match exit {
            Exit::Branch { test, if_zero, to } => {
                let is_conditional = (test, if_zero) != (Sreg::ZERO, true);
                Class::Branch { to, is_conditional }
            }
            Exit::Jump(_) => Class::Leave,
            Exit::Barrier => Class::Barrier,
            Exit::End => Class::End,
            _ => Class::Other,
        },
        (Opcode::Memory(op), _) => match op.action {
            Action::Store | Action::Image(ImageVerb::Store) => Class::Store,
            Action::Load | Action::Image(_) => Class::Load,
            Action::Atomic(operation) | Action::Count(operation) => {
                Class::Atomic(update(operation))
            }
            Action::Cache(CacheControl::Invalidate(Cache::Vector(scope)))
                if scope > Scope::WorkGroup =>
            {
                Class::Invalidate
            }
            _ => Class::Other,
        },
        (Opcode::Scalar(alu) | Opcode::Vector(alu), _) => match alu.function.op() {
            _ if alu.result() == Type::None => Class::Compare,
            Op::Select => Class::Select,
            Op::Move if inst.modifiers == Default::default() => Class::Move,
            _ if is_float_arithmetic(alu) => Class::Float,
            _ => Class::Other,
        },
        (Opcode::Matrix(shape), _) if shape.sum_type().is_float() => Class::Float,
        _ => Class::Other,
    }
}

/// Conversions are none, and nor is a reciprocal: integers are divided with those.
fn is_float_arithmetic(alu: Alu) -> bool {
    let is_float = alu.result().is_float() && alu.sources().contains(&alu.result());
    is_float && alu.function.op() != Op::Reciprocal
}

fn update(operation: AtomicOp) -> Update {
    use AtomicOp::*;
    match operation {
        CompareSwap | FloatCompareSwap => Update::CompareSwap,
        Swap | And | Or | Xor | MaskOr => Update::Flag,
        SignedMin | UnsignedMin | SignedMax | UnsignedMax | FloatMin | FloatMax => Update::Extreme,
        _ => Update::Count,
    }
}

#[cfg(test)]
mod tests {
    use ironwave_amdgpu_isa::{Target, Vectors};

    use super::*;

    fn read(words: &[u32]) -> Instruction {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let code = Code::new(Target::Gfx90a, &bytes, 0, Vectors::Portable);
        Instruction::read(&code, 0, Target::Gfx90a.wave_sizes()[0]).unwrap()
    }

    #[test]
    fn scalar_minima_and_nands_write_scc() {
        let scc = RegisterSet::from_iter([Sreg::SCC.into()]);
        let [min, nand, mov] = [0x8380_0201, 0x8b00_0201, 0xbe80_0001].map(|word| read(&[word]));
        assert!(min.writes.intersects(scc) && nand.writes.intersects(scc));
        assert!(!mov.writes.intersects(scc));
    }

    #[test]
    fn a_relative_move_surely_overwrites_only_what_it_names() {
        let [to, from, plain] = [0xbe84_2c02, 0xbe84_2a02, 0xbe84_0002].map(|word| read(&[word]));
        assert_eq!((to.reads, to.writes), (plain.reads, RegisterSet::default()));
        assert_eq!(from.writes, plain.writes);
    }

    #[test]
    fn a_refused_instruction_ends_the_flow() {
        let write_of_status = read(&[0xb900_f802]);
        assert_eq!(write_of_status.successors().count(), 0);
    }

    #[test]
    fn a_spill_needs_nothing_and_a_sum_of_doubles_all() {
        let (spill, sum) = (
            read(&[0xd28a_0000, 0x0001_0401]),
            read(&[0xd280_0000, 0x0002_0902]),
        );
        assert!(spill.needs.is_empty() && !spill.reads.is_empty());
        assert_eq!(sum.needs, sum.reads);
    }

    #[test]
    fn only_a_matrix_product_of_floats_is_float_arithmetic() {
        let [floats, bytes] = [0xd3c2_8000, 0xd3d2_8000].map(|word| read(&[word, 0x0402_0300]));
        assert!(floats.class == Class::Float && bytes.class == Class::Other);
        assert!(!floats.needs.is_empty());
    }
}
