//! Lowers an [`Inst`] to micro-ops. Each modifier and each mode is dealt with here, once.

mod control;
mod conversion;
mod dual;
mod half_overflow;
mod indexed;
mod matrix;
mod memory;
mod moves;
mod packed;
mod permute;
mod scalar;
mod uniform;
mod vector;

use crate::inst::{Inst, Opcode, Operand, Segment, Traits, Tuple};
use crate::meaning::{Function, Op, Type};
use crate::micro::{Lanes, MicroOp, Output, Scalar, ScalarSource, Source, Value};
use crate::register::{Sreg, Vreg};
use crate::{FloatMode, Refusal, Rounding, Variant, WaveSize};

const ZERO: Value = word(0);

/// Appends the micro-ops of the instruction at `pc`. After a refusal some may have been appended.
pub(crate) fn lower(
    inst: &Inst,
    pc: u64,
    variant: Variant,
    ops: &mut Vec<MicroOp>,
) -> Result<(), Refusal> {
    let mut lowering = Lowering {
        ops,
        next: pc.wrapping_add(inst.size.into()),
        mode: variant.mode(),
        wave_size: variant.wave_size(),
        free_vector: Vreg::TEMPORARIES,
        free_scalar: Sreg::TEMPORARIES,
    };
    match variant.is_indexing() {
        true => lowering.indexed(inst, variant),
        false => match &inst.dual {
            Some(second) => lowering.dual(inst, second),
            None => lowering.instruction(inst),
        },
    }
}

/// One instruction's micro-ops, as they are made.
struct Lowering<'a> {
    ops: &'a mut Vec<MicroOp>,
    /// The address of the next instruction.
    next: u64,
    mode: FloatMode,
    wave_size: WaveSize,
    /// The first temporaries that are not in use.
    free_vector: Vreg,
    free_scalar: Sreg,
}

const fn single(low: Source) -> Value {
    [low, Source::Constant(0)]
}

const fn word(constant: u32) -> Value {
    single(Source::Constant(constant))
}

fn constant(bits: u64) -> Value {
    [bits as u32, (bits >> 32) as u32].map(Source::Constant)
}

/// The value in `dwords` registers from `first` on.
fn stored(first: Vreg, dwords: u16) -> Value {
    match dwords {
        2 => [first, first.plus(1)].map(Source::Vector),
        _ => single(Source::Vector(first)),
    }
}

impl Output {
    /// To the active lanes of `dst`.
    fn active(dst: Vreg) -> Self {
        Self {
            dst,
            lanes: Sreg::EXEC,
            mask: Sreg::SINK,
            negates: false,
        }
    }

    /// To a temporary, in which no lane needs keeping.
    fn whole(dst: Vreg) -> Self {
        Self {
            lanes: Sreg::ALL_LANES,
            ..Self::active(dst)
        }
    }
}

impl Lanes {
    fn new(function: Function, sources: &[Value], output: Output) -> Self {
        Self {
            function,
            rounding: Rounding::Nearest,
            sources: std::array::from_fn(|i| sources.get(i).copied().unwrap_or(ZERO)),
            mask_in: Sreg::ZERO,
            output,
        }
    }
}

impl Scalar {
    fn new(function: Function, sources: &[ScalarSource], dst: Sreg) -> Self {
        Self {
            function,
            sources: std::array::from_fn(|i| {
                sources.get(i).copied().unwrap_or(ScalarSource::Constant(0))
            }),
            dst,
            flag: Sreg::SINK,
            negates: false,
        }
    }
}

/// The first of the scalar registers that an instruction writes.
fn scalar_destination(tuple: Tuple) -> Result<Sreg, Refusal> {
    match tuple.first {
        Operand::Null => Ok(Sreg::SINK),
        _ => scalar_registers(tuple),
    }
}

/// The first of the scalar registers that an instruction reads, or zeros if it has none.
fn scalar_registers(tuple: Tuple) -> Result<Sreg, Refusal> {
    let zeros = (tuple.first == Operand::Null).then_some(Sreg::ZERO);
    (tuple.sreg().or(zeros)).ok_or(Refusal::Illegal(
        "an operand that must be in scalar registers",
    ))
}

/// The first of the vector or accumulation registers.
fn vector_registers(tuple: Tuple) -> Result<Vreg, Refusal> {
    (tuple.vreg()).ok_or(Refusal::Illegal(
        "an operand that must be in vector registers",
    ))
}

/// The same, if the instruction has the operand.
fn optional_vector(tuple: Tuple) -> Result<Option<Vreg>, Refusal> {
    tuple.is_some().then(|| vector_registers(tuple)).transpose()
}

impl Lowering<'_> {
    fn instruction(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let is_scalar = matches!(
            inst.address.segment,
            Segment::Scalar | Segment::ScalarBuffer
        );
        match inst.opcode {
            Opcode::Unsupported(reason) => Err(Refusal::Unsupported(reason)),
            Opcode::Scalar(alu) | Opcode::Vector(alu) if alu.has(Traits::UNIFORM) => {
                self.uniform(inst, alu)
            }
            Opcode::Scalar(alu) => self.scalar_alu(inst, alu),
            Opcode::Control(control) => self.control(inst, control),
            _ if self.mode.skips_vector() && !is_scalar => Ok(()),
            Opcode::Memory(op) => self.memory(inst, op),
            Opcode::Vector(alu) => self.vector_alu(inst, alu),
            Opcode::Move(kind) => self.moving(inst, kind),
            Opcode::Convert(conversion) => self.convert(inst, conversion),
            Opcode::Matrix(shape) => self.matrix(inst, shape),
        }
    }

    fn push(&mut self, op: MicroOp) {
        self.ops.push(op);
    }

    /// `count` consecutive vector registers, until the instruction ends.
    fn temporaries(&mut self, count: u16) -> Vreg {
        let first = self.free_vector;
        self.free_vector = first.plus(count);
        debug_assert!(self.free_vector <= Vreg::V0);
        first
    }

    /// A pair of scalar registers, until the instruction ends.
    fn scalar_temporary(&mut self) -> Sreg {
        let first = self.free_scalar;
        self.free_scalar = first.plus(2);
        debug_assert!(self.free_scalar <= Sreg::SINK);
        first
    }

    /// The type of a lane mask.
    fn mask_type(&self) -> Type {
        Type::unsigned(self.wave_size.mask_dwords())
    }

    /// A scalar register or constant of type `ty`.
    fn scalar(&mut self, tuple: Tuple, ty: Type) -> Result<ScalarSource, Refusal> {
        if let Some(bits) = tuple.first.constant(ty) {
            return Ok(ScalarSource::Constant(bits));
        }
        Ok(ScalarSource::Register(match tuple.first {
            Operand::Scc => Sreg::SCC,
            Operand::Vccz => self.is_zero(Sreg::VCC),
            Operand::Execz => self.is_zero(Sreg::EXEC),
            Operand::Vgpr(_) | Operand::Agpr(_) | Operand::Reserved => {
                return Err(Refusal::Illegal(
                    "an operand that is no scalar register or constant",
                ));
            }
            _ => scalar_registers(tuple)?,
        }))
    }

    /// A pair that says whether a lane mask is empty.
    fn is_zero(&mut self, mask: Sreg) -> Sreg {
        let (function, flag) = (Op::Equal.of(self.mask_type()), self.scalar_temporary());
        let test = Scalar::new(function, &[ScalarSource::Register(mask)], Sreg::SINK);
        self.push(MicroOp::Scalar(Scalar { flag, ..test }));
        flag
    }

    /// Any operand in every lane. A constant has the type `ty`.
    fn value(&mut self, tuple: Tuple, ty: Type) -> Result<Value, Refusal> {
        if matches!(tuple.first, Operand::Vgpr(_) | Operand::Agpr(_)) {
            return Ok(stored(vector_registers(tuple)?, tuple.dwords));
        }
        let value = match self.scalar(tuple, ty)? {
            ScalarSource::Register(first) => [first, first.plus(1)].map(Source::Scalar),
            ScalarSource::Constant(bits) => constant(bits),
        };
        Ok(if tuple.dwords == 2 {
            value
        } else {
            single(value[0])
        })
    }

    /// Runs a function of scalars that leaves SCC alone.
    fn compute(&mut self, function: Function, sources: &[ScalarSource], dst: Sreg) {
        self.push(MicroOp::Scalar(Scalar::new(function, sources, dst)));
    }

    /// The same into a temporary.
    fn computed(&mut self, function: Function, sources: &[ScalarSource]) -> Sreg {
        let dst = self.scalar_temporary();
        self.compute(function, sources, dst);
        dst
    }

    /// Runs a function in each lane, with no modifier and in the default float mode.
    fn apply(&mut self, function: Function, sources: &[Value], output: Output) {
        self.push(MicroOp::Lanes(Lanes::new(function, sources, output)));
    }

    /// The same into temporaries. Returns the first.
    fn applied(&mut self, function: Function, sources: &[Value]) -> Vreg {
        let dst = self.temporaries(function.signature().result.dwords());
        self.apply(function, sources, Output::whole(dst));
        dst
    }

    /// The same, as an operand.
    fn derive(&mut self, function: Function, sources: &[Value]) -> Value {
        stored(
            self.applied(function, sources),
            function.signature().result.dwords(),
        )
    }

    /// Copies a dword to the active lanes.
    fn copy(&mut self, source: Source, dst: Vreg) {
        self.apply(
            Op::Move.of(Type::U32),
            &[single(source)],
            Output::active(dst),
        );
    }
}
