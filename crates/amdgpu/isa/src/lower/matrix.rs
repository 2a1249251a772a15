//! Matrix products, and the loads that transpose their factors.

use super::{Lowering, single, vector_registers};
use crate::inst::{Element, Inst, MatrixShape, Transposition, Tuple};
use crate::meaning::{Op, Type};
use crate::micro::ScalarSource::{Constant, Register};
use crate::micro::{Matrix, MicroOp, Source, Transpose, Value};
use crate::register::Sreg;
use crate::{AccessKind, Refusal};

impl Lowering<'_> {
    pub(super) fn matrix(&mut self, inst: &Inst, shape: MatrixShape) -> Result<(), Refusal> {
        let ([a, b, third], modifiers) = (inst.src, &inst.modifiers);
        let broadcast = modifiers.matrix.broadcast;
        if 1 << broadcast.shared > shape.blocks() {
            return Err(Refusal::Illegal(
                "a broadcast to more blocks than there are",
            ));
        }
        let mut indices = None;
        if shape.is_sparse {
            let first = usize::from(modifiers.matrix.index_set) * 2 * shape.per_lane(0) % 32;
            indices = Some((vector_registers(third)?, first as u8));
        }
        let scales = match modifiers.matrix.scales {
            Some([a, b]) => Some([self.scale(a)?, self.scale(b)?]),
            None => None,
        };
        let halves = [
            modifiers.sources,
            modifiers.high.unwrap_or(modifiers.sources),
        ];
        let addend = self.addend(if shape.is_sparse { inst.dst } else { third }, shape)?;
        self.push(MicroOp::Matrix(Matrix {
            shape,
            broadcast,
            factors: [vector_registers(a)?, vector_registers(b)?],
            indices,
            scales,
            negates: halves.map(|[a, b, _]| a.neg != b.neg),
            addend,
            addend_signs: [modifiers.sources[2].abs, modifiers.sources[2].neg],
            dst: vector_registers(inst.dst)?,
            first_bit: modifiers.result.first,
            saturates: match shape.sum {
                Element::F16 => self.mode.saturates_halves(),
                _ => modifiers.clamp,
            },
            flushes_input: self.mode.flushes_input(Type::F32),
            flushes_output: self.mode.flushes_output(Type::F32),
        }));
        Ok(())
    }

    fn addend(&mut self, c: Tuple, shape: MatrixShape) -> Result<Value, Refusal> {
        let ty = shape.sum_type();
        let first = self.value(Tuple::new(c.first, ty.dwords()), ty)?;
        Ok(match first[0] {
            Source::Vector(_) => vector_registers(c).and(Ok(first))?,
            Source::Constant(bits) if shape.sum.bits() == 16 => {
                single(Source::Constant((bits & 0xffff) * 0x1_0001))
            }
            _ => first,
        })
    }

    /// A constant is a single, whose exponent counts.
    fn scale(&mut self, (tuple, byte): (Tuple, u8)) -> Result<(Source, u8), Refusal> {
        Ok(match self.value(tuple, Type::F32)? {
            [constant @ Source::Constant(_), _] => (constant, 23),
            [register, _] => (register, 8 * byte),
        })
    }

    pub(super) fn transposed(&mut self, inst: &Inst, shape: Transposition) -> Result<(), Refusal> {
        let address = self.address(&inst.address)?;
        let address = address.ok_or(Refusal::Illegal("a scalar address"))?;
        let (source, dst) = (
            self.temporaries(shape.dwords.into()),
            vector_registers(inst.dst)?,
        );
        let mut access = self.bare(inst, AccessKind::Load, 4 * u32::from(shape.dwords), address);
        access.dst = Some(source);
        if shape.is_folded {
            let (copy, upper) = (Op::Move.of(Type::U32), Sreg::EXEC.plus(1));
            let saved = self.computed(copy, &[Register(upper)]);
            self.compute(copy, &[Constant(0)], upper);
            self.push(MicroOp::Access(access));
            self.compute(copy, &[Register(saved)], upper);
        } else {
            self.push(MicroOp::Access(access));
        }
        self.push(MicroOp::Transpose(Transpose { shape, source, dst }));
        Ok(())
    }
}
