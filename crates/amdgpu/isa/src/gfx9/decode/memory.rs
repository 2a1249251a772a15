//! The operands, addresses and cache policy of memory instructions.

use super::super::fields::{Encoded, MemoryFields};
use super::super::number::LITERAL;
use super::super::table::{Encoding, NO_GDS};
use crate::inst::{
    Action, Cache, CacheControl, ImageFormat, ImageVerb, Inst, MemoryOp, Opcode, Part, Rest, Scope,
    Segment, Tuple,
};
use crate::{AtomicOp, Refusal, Target};

impl Encoded {
    pub(crate) fn memory(
        &self,
        inst: &mut Inst,
        fields: &MemoryFields,
        sram_ecc: bool,
    ) -> Result<(), Refusal> {
        let Opcode::Memory(op) = inst.opcode else {
            return Ok(());
        };
        inst.address.segment = match self.encoding {
            Encoding::Smem if self.entry.has_descriptor => Segment::ScalarBuffer,
            Encoding::Smem => Segment::Scalar,
            Encoding::Ds => Segment::Local,
            Encoding::Flat => Segment::Flat,
            Encoding::Global => Segment::Global,
            Encoding::Scratch => Segment::Scratch,
            Encoding::Mimg => Segment::Image,
            _ => Segment::Buffer,
        };
        match op.action {
            Action::Unsupported(reason) => return Err(Refusal::Unsupported(reason)),
            Action::Cache(control) if self.has_scopes() => {
                let cache = Cache::Vector(named_scope(fields));
                let action = Action::Cache(match control {
                    CacheControl::Invalidate(_) => CacheControl::Invalidate(cache),
                    CacheControl::WriteBack(_) => CacheControl::WriteBack(cache),
                });
                inst.opcode = Opcode::Memory(MemoryOp { action, ..op });
                return Ok(());
            }
            Action::Hint | Action::Cache(_) => return Ok(()),
            Action::GridBarrier => inst.src[0] = self.tuple(fields.address, 1),
            _ if fields.gds => return Err(Refusal::Unsupported(NO_GDS)),
            _ if fields.scalar_offset == Some(LITERAL) => {
                return Err(Refusal::Illegal("a literal offset"));
            }
            Action::Clock(_) => inst.dst = self.tuple(fields.dst, 2),
            Action::Swizzle => {
                (inst.dst, inst.src[0]) =
                    (self.tuple(fields.dst, 1), self.tuple(fields.address, 1));
                inst.immediate = fields.offset.unwrap_or(0);
            }
            Action::Image(verb) => self.image(inst, op, verb, fields)?,
            _ => {
                self.address(inst, op, fields);
                self.data(inst, op, fields)?;
            }
        }
        inst.modifiers.rest = if sram_ecc { Rest::Zero } else { Rest::Kept };
        inst.cache.is_streaming = fields.slc;
        inst.modifiers.flushes = self.target == Target::Gfx90a;
        inst.cache.scope = self.scope(op.action, fields);
        Ok(())
    }

    /// Whether its `sc0` and `sc1` bits name a scope.
    fn has_scopes(&self) -> bool {
        matches!(self.target, Target::Gfx942 | Target::Gfx950)
            && !matches!(self.encoding, Encoding::Smem | Encoding::Ds)
    }

    fn scope(&self, action: Action, fields: &MemoryFields) -> Option<Scope> {
        match action {
            // An atomic's `sc0` says whether it returns, so the two narrower scopes look alike.
            Action::Atomic(_) => (self.has_scopes() && fields.scc).then_some(Scope::System),
            _ if self.has_scopes() => Some(named_scope(fields)),
            // Stores of every scope look alike, and so do loads of the two wider ones.
            Action::Load
            | Action::Transpose(_)
            | Action::Image(ImageVerb::Load | ImageVerb::Sample) => Some(if fields.glc {
                Scope::Agent
            } else {
                Scope::WorkGroup
            }),
            _ => None,
        }
    }

    fn address(&self, inst: &mut Inst, op: MemoryOp, fields: &MemoryFields) {
        let (address, has_base) = (&mut inst.address, u16::from(fields.base.is_some()));
        let is_by_lane = self.entry.by_lane || matches!(op.action, Action::Count(_));
        let (vector, base) = match address.segment {
            Segment::Scalar => (0, 2),
            Segment::ScalarBuffer => (0, 4),
            Segment::Local => ((!is_by_lane).into(), 0),
            Segment::Flat | Segment::Global => (2 - has_base, 2 * has_base),
            Segment::Scratch => (fields.has_vector.into(), has_base),
            Segment::Buffer => (fields.offen.into(), 4),
            Segment::Image => (1, 8),
        };
        address.index = self.tuple(fields.address, fields.idxen.into());
        address.vector = self.tuple(fields.address + u16::from(fields.idxen), vector);
        address.base = self.tuple(fields.base.unwrap_or(0), base);
        let scalar = (fields.scalar_offset).map_or(Tuple::NONE, |number| self.tuple(number, 1));
        address.offset = fields.offset.unwrap_or(0);
        if address.segment != Segment::Image {
            address.scalar_offset = scalar;
        }
        if let Some(stride) = self.entry.pair_stride {
            let unit = (stride * op.bytes) as i32;
            address.second_offset = Some((address.offset >> 8) * unit);
            address.offset = (address.offset & 0xff) * unit;
        }
    }

    fn data(&self, inst: &mut Inst, op: MemoryOp, fields: &MemoryFields) -> Result<(), Refusal> {
        let (dwords, is_pair) = (op.dwords(), self.entry.pair_stride.is_some());
        let is_direct = op.bytes <= 4 || op.bytes >= 12 && self.target == Target::Gfx950;
        if fields.lds && (op.action != Action::Load || !is_direct || op.part != Part::WHOLE) {
            return Err(Refusal::Illegal("the lds bit"));
        }
        inst.address.to_local = fields.lds;
        let (operands, returns) = match op.action {
            Action::Load => (0, !fields.lds),
            Action::Count(_) | Action::Transpose(_) => (0, true),
            Action::Permute { .. } => (1, true),
            Action::Store => (1 + usize::from(is_pair), false),
            _ => (
                1 + usize::from(is_pair || op.has_second()),
                self.entry.returns || fields.glc,
            ),
        };
        let data = match (self.encoding, op.action) {
            // Only here does the expected value come before the new one.
            (Encoding::Ds, Action::Atomic(AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap)) => {
                [fields.data[1], fields.data[0]]
            }
            (Encoding::Ds, _) => fields.data,
            _ => [fields.data[0], fields.data[0] + dwords],
        };
        for (source, first) in inst.src[..operands].iter_mut().zip(data) {
            *source = self.tuple(first, dwords);
        }
        inst.dst = self.tuple(
            fields.dst,
            dwords * u16::from(returns) * (1 + u16::from(is_pair)),
        );
        Ok(())
    }

    fn image(
        &self,
        inst: &mut Inst,
        op: MemoryOp,
        verb: ImageVerb,
        fields: &MemoryFields,
    ) -> Result<(), Refusal> {
        self.address(inst, op, fields);
        let (bits, is_narrow) = (fields.raw, self.entry.is_narrow);
        inst.address.image = match self.encoding {
            Encoding::Mimg if bits.flag(17) => {
                return Err(Refusal::Unsupported("`lwe` is not simulated"));
            }
            Encoding::Mimg => ImageFormat {
                channels: bits.field(8, 4).max(1) as u8,
                is_narrow: bits.flag(63),
                has_short_address: bits.flag(15),
                is_unnormalized: bits.flag(12),
                is_2d_array: false,
            },
            _ if !fields.idxen || fields.lds => {
                return Err(Refusal::Unsupported(
                    "a formatted access needs an index, and registers for its data",
                ));
            }
            _ => ImageFormat {
                channels: (1 << (op.bytes / if is_narrow { 2 } else { 4 })) - 1,
                is_narrow,
                ..ImageFormat::default()
            },
        };
        self.texels(inst, verb, fields);
        Ok(())
    }

    /// The data and the sampler of an access whose format is known.
    pub(crate) fn texels(&self, inst: &mut Inst, verb: ImageVerb, fields: &MemoryFields) {
        let data = self.tuple(fields.dst, inst.address.image.registers());
        match verb {
            ImageVerb::Store => inst.src[0] = data,
            ImageVerb::Load | ImageVerb::Sample => inst.dst = data,
        }
        if verb == ImageVerb::Sample {
            inst.address.sampler = self.tuple(fields.scalar_offset.unwrap_or(0), 4);
        }
    }
}

fn named_scope(fields: &MemoryFields) -> Scope {
    match (fields.scc, fields.glc) {
        (false, _) => Scope::WorkGroup,
        (true, false) => Scope::Agent,
        (true, true) => Scope::System,
    }
}
