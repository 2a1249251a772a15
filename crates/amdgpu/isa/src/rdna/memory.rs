//! The operands, addresses and cache policy of memory instructions, where they differ from gfx9's.

use crate::entry::Entry;
use crate::gfx9::Encoding;
use crate::gfx9::fields::{Encoded, MemoryFields};
use crate::gfx9::number::Number;
use crate::inst::{
    Action, Cache, CacheControl, ImageFormat, ImageVerb, Inst, MemoryOp, Opcode, Rest, Scope,
    Segment, Tuple,
};
use crate::{AtomicOp, Refusal, WaveSize};

/// The fields of a memory instruction that gfx9 lacks.
#[derive(Default)]
pub(crate) struct MoreFields {
    pub dlc: bool,
    /// From gfx12 on: how long the caches should keep the data, and whether an atomic returns.
    pub hint: u8,
    /// From gfx12 on: the compute unit, the shader engine, the device or the system.
    pub scope: u8,
    pub is_non_volatile: bool,
    /// A further register says whether the memory was resident, or the level of detail.
    pub tfe: bool,
    pub lwe: bool,
    /// The registers of an image's address. Those that are not named follow the last.
    pub addresses: Vec<Number>,
    pub dimensions: u8,
    pub channels: u8,
    pub unorm: bool,
    pub r128: bool,
    pub a16: bool,
    pub d16: bool,
}

impl MoreFields {
    pub(super) fn hinted(hint: u8, scope: u8, is_non_volatile: bool) -> Self {
        Self {
            hint,
            scope,
            is_non_volatile,
            ..Self::default()
        }
    }

    /// The `n`th register of an image's address.
    pub(super) fn address(&self, n: usize) -> Number {
        let named = n.min(self.addresses.len() - 1);
        self.addresses[named] + (n - named) as Number
    }

    /// The registers of an image's address before its coordinates, and all of them.
    pub(super) fn address_dwords(&self, entry: &Entry) -> (usize, usize) {
        let (coordinates, axes) = [
            (1, 1),
            (2, 2),
            (3, 3),
            (3, 2),
            (2, 1),
            (3, 2),
            (3, 2),
            (4, 2),
        ][usize::from(self.dimensions)];
        let (gradients, levels) = (
            axes * usize::from(entry.detail.0),
            usize::from(entry.detail.1),
        );
        (
            gradients,
            gradients + (coordinates + levels).div_ceil(1 + usize::from(self.a16)),
        )
    }

    pub(super) fn format(&self) -> ImageFormat {
        ImageFormat {
            channels: self.channels.max(1),
            is_narrow: self.d16,
            has_short_address: self.a16,
            is_unnormalized: self.unorm,
            is_2d_array: self.dimensions == 5,
        }
    }
}

impl Encoded {
    pub(crate) fn rdna_memory(
        &self,
        inst: &mut Inst,
        fields: &MemoryFields,
        wave_size: WaveSize,
    ) -> Result<(), Refusal> {
        if let Opcode::Memory(MemoryOp {
            action: Action::Transpose(shape),
            ..
        }) = &mut inst.opcode
        {
            shape.is_folded = wave_size == WaveSize::Wave64;
        }
        let (Opcode::Memory(op), more) = (inst.opcode, &fields.more) else {
            return Ok(());
        };
        match op.action {
            Action::Image(verb) if matches!(self.encoding, Encoding::Mimg | Encoding::Sample) => {
                self.rdna_image(inst, verb, fields)?;
            }
            _ => self.memory(inst, fields, false)?,
        }
        if more.tfe || more.lwe {
            return Err(Refusal::Unsupported("`tfe` and `lwe` are not simulated"));
        }
        inst.modifiers.rest = Rest::Kept;
        inst.address.layout = self.target.descriptor_layout();
        match (inst.address.segment, op.action) {
            (Segment::Global, _) if self.entry.by_lane => inst.address.vector = Tuple::NONE,
            // From gfx11 on the new value comes first here too.
            (
                Segment::Local,
                Action::Atomic(AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap),
            ) if self.target.generation() > 10 => {
                inst.src.swap(0, 1);
            }
            _ => {}
        }
        if inst.address.segment != Segment::Local {
            self.cache_policy(inst, op, fields);
        }
        Ok(())
    }

    fn cache_policy(&self, inst: &mut Inst, op: MemoryOp, fields: &MemoryFields) {
        let (more, generation) = (&fields.more, self.target.generation());
        if generation < 12 {
            // Stores and atomics of every scope look alike, and so do the loads of gfx11.
            let loads = matches!(
                op.action,
                Action::Load | Action::Image(ImageVerb::Load | ImageVerb::Sample)
            );
            let is_coherent = fields.glc && (more.dlc || generation == 11);
            inst.cache.scope = loads.then_some(if is_coherent {
                Scope::Agent
            } else {
                Scope::WorkGroup
            });
            inst.cache.is_streaming = fields.slc;
            return;
        }
        let scope = [
            Scope::WorkGroup,
            Scope::WorkGroup,
            Scope::Agent,
            Scope::System,
        ][usize::from(more.scope)];
        let control = match op.action {
            Action::Cache(CacheControl::Invalidate(Cache::Vector(_))) => CacheControl::Invalidate,
            Action::Cache(CacheControl::WriteBack(Cache::Vector(_))) => CacheControl::WriteBack,
            action => {
                let streaming = if matches!(action, Action::Atomic(_)) {
                    more.hint & 2 != 0
                } else {
                    more.hint == 1
                };
                (inst.cache.scope, inst.cache.is_streaming) = (Some(scope), streaming);
                return;
            }
        };
        let action = Action::Cache(control(Cache::Vector(scope)));
        inst.opcode = Opcode::Memory(MemoryOp { action, ..op });
    }

    fn rdna_image(
        &self,
        inst: &mut Inst,
        verb: ImageVerb,
        fields: &MemoryFields,
    ) -> Result<(), Refusal> {
        let (more, address) = (&fields.more, &mut inst.address);
        if more.r128 || matches!(more.dimensions, 3 | 6 | 7) {
            return Err(Refusal::Unsupported(
                "cube maps, multisampled images and short descriptors are not simulated",
            ));
        }
        let (first, end) = more.address_dwords(&self.entry);
        let [x, y, z] = [0, 1, 2].map(|n| self.tuple(more.address((first + n).min(end - 1)), 1));
        (address.segment, address.image) = (Segment::Image, more.format());
        (address.vector, address.further) = (x, [y, z]);
        address.base = self.tuple(fields.base.unwrap_or(0), 8);
        self.texels(inst, verb, fields);
        Ok(())
    }
}
