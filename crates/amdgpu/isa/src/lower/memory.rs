//! Memory instructions. What is done to a narrow value around its access becomes ALU micro-ops.

use super::vector::Stage;
use super::{
    Lowering, optional_vector, scalar_destination, scalar_registers, single, stored,
    vector_registers, word,
};
use crate::inst::{
    Action, Addressing, ImageVerb, Inst, LanePattern, MemoryOp, Part, Segment, Tuple,
};
use crate::meaning::{Op, Type};
use crate::micro::{
    Address, Exit, ImageAccess, MicroOp, Output, Route, ScalarAccess, ScalarSource, Shuffle,
    Source, VectorAccess,
};
use crate::register::{Sreg, Vreg};
use crate::{AccessKind, AtomicOp, Refusal, WaveSize};

impl Lowering<'_> {
    pub(super) fn memory(&mut self, inst: &Inst, op: MemoryOp) -> Result<(), Refusal> {
        match op.action {
            Action::Unsupported(reason) => return Err(Refusal::Unsupported(reason)),
            Action::Hint => {}
            Action::Cache(control) => self.push(MicroOp::Cache(control)),
            Action::Clock(clock) => self.push(MicroOp::Clock(scalar_destination(inst.dst)?, clock)),
            Action::GridBarrier => self.exit(Exit::GridBarrier(vector_registers(inst.src[0])?)),
            Action::Swizzle => self.shuffle(
                inst,
                Route::Fixed(LanePattern::Swizzle(inst.immediate as u16)),
                false,
            )?,
            Action::Permute {
                backward,
                reads_inactive,
                within_halves,
            } => {
                let route = if backward { Route::Pull } else { Route::Push };
                let (mut lanes, mut offset) = (
                    vector_registers(inst.address.vector)?,
                    inst.address.offset as u32,
                );
                if within_halves && self.wave_size == WaveSize::Wave64 {
                    (lanes, offset) = (self.within_halves(lanes, offset), 0);
                }
                self.shuffle(inst, route(lanes, offset), reads_inactive)?;
            }
            Action::Count(operation) => self.count(inst, operation)?,
            Action::Image(verb) => self.image(inst, verb)?,
            Action::Load => self.access(inst, op, AccessKind::Load)?,
            Action::Transpose(shape) => self.transposed(inst, shape)?,
            Action::Store => self.access(inst, op, AccessKind::Store)?,
            Action::Atomic(operation) => self.access(inst, op, AccessKind::Atomic(operation))?,
        }
        Ok(())
    }

    fn shuffle(&mut self, inst: &Inst, route: Route, reads_inactive: bool) -> Result<(), Refusal> {
        self.push(MicroOp::Shuffle(Shuffle {
            route,
            source: Source::Vector(vector_registers(inst.src[0])?),
            dst: vector_registers(inst.dst)?,
            found: Sreg::SINK,
            reads_inactive,
            needs_active: !reads_inactive,
        }));
        Ok(())
    }

    /// An access with no data and no destination yet.
    pub(super) fn bare(
        &self,
        inst: &Inst,
        kind: AccessKind,
        width: u32,
        address: Address,
    ) -> VectorAccess {
        VectorAccess {
            kind,
            width,
            address,
            data: [None; 2],
            dst: None,
            returns: matches!(kind, AccessKind::Atomic(_)) && inst.dst.is_some(),
            cache: inst.cache,
            flushes: match address {
                Address::Local { .. } => self.mode.flushes_output(Type::F32),
                _ => inst.modifiers.flushes,
            },
        }
    }

    fn access(&mut self, inst: &Inst, op: MemoryOp, kind: AccessKind) -> Result<(), Refusal> {
        let Some(address) = self.address(&inst.address)? else {
            return self.scalar_access(inst, op, kind);
        };
        let mut access = VectorAccess {
            data: [optional_vector(inst.src[0])?, optional_vector(inst.src[1])?],
            dst: optional_vector(inst.dst)?,
            ..self.bare(inst, kind, op.bytes, address)
        };
        match kind {
            AccessKind::Store => {
                if op.part.first != 0 {
                    let sources = [
                        self.value(inst.src[0], Type::U32)?,
                        word(op.part.first.into()),
                    ];
                    access.data[0] = Some(self.applied(Op::ShiftRight.of(Type::U32), &sources));
                }
                self.push(MicroOp::Access(access));
            }
            AccessKind::Atomic(_) => self.atomic(inst, access),
            _ => self.load(inst, op, access),
        }
        Ok(())
    }

    /// A load that needs more than zero extension goes through a temporary.
    fn load(&mut self, inst: &Inst, op: MemoryOp, mut access: VectorAccess) {
        let is_plain = !op.is_signed && op.part == Part::WHOLE;
        let dst = access.dst.unwrap_or_else(|| self.temporaries(op.dwords()));
        let loaded = if is_plain { dst } else { self.temporaries(1) };
        access.dst = Some(loaded);
        self.push(MicroOp::Access(access));

        let extension =
            (op.is_signed).then(|| Stage::extraction(Part::nth(0, 8 * op.bytes as u8), true));
        let place = Stage::placement(op.part, inst.modifiers.rest, dst);
        let stages = Vec::from_iter(extension.into_iter().chain(place));
        self.finish(stored(loaded, 1), &stages, Output::active(dst));
        if inst.address.to_local {
            // Three dwords take the room of four.
            let width = op.bytes.max(4);
            let address =
                self.local_within(0x3_ffff, width.next_power_of_two(), inst.address.offset);
            let mut store = self.bare(inst, AccessKind::Store, width, address);
            (store.data[0], store.cache) = (Some(dst), Default::default());
            self.push(MicroOp::Access(store));
        }
    }

    /// The old value goes through temporaries unless it has registers of its own.
    fn atomic(&mut self, inst: &Inst, mut access: VectorAccess) {
        let is_operand = |register| {
            inst.src
                .iter()
                .any(|it| it.registers().any(|it| it == register))
        };
        if access.dst.is_some() && !inst.dst.registers().any(is_operand) {
            return self.push(MicroOp::Access(access));
        }
        let old = self.temporaries(access.dwords() * access.count());
        let dst = access.dst.replace(old);
        self.push(MicroOp::Access(access));
        if let Some(dst) = dst {
            (0..inst.dst.dwords).for_each(|n| self.copy(Source::Vector(old.plus(n)), dst.plus(n)));
        }
    }

    fn count(&mut self, inst: &Inst, operation: AtomicOp) -> Result<(), Refusal> {
        let (dst, old) = (vector_registers(inst.dst)?, self.temporaries(1));
        let address = self.local_by_lane(0, inst.address.offset);
        let mut access = self.bare(inst, AccessKind::Atomic(operation), 4, address);
        access.data[0] = Some(self.applied(Op::Move.of(Type::U32), &[word(1)]));
        access.dst = Some(old);
        self.push(MicroOp::Access(access));
        let (first, source) = (self.scalar_temporary(), Source::Vector(old));
        self.push(MicroOp::ReadLane {
            dst: first,
            source,
            lane: None,
        });
        self.copy(Source::Scalar(first), dst);
        Ok(())
    }

    /// The low half of M0 and `offset`, plus `stride` for each lane.
    fn local_by_lane(&mut self, stride: u32, offset: i32) -> Address {
        self.local_within(0xffff, stride, offset)
    }

    /// The same with the bits of M0 that `mask` has.
    fn local_within(&mut self, mask: u64, stride: u32, offset: i32) -> Address {
        let sources = [
            ScalarSource::Register(Sreg::M0),
            ScalarSource::Constant(mask),
        ];
        let base = single(Source::Scalar(
            self.computed(Op::And.of(Type::U32), &sources),
        ));
        let vector = self.applied(
            Op::Mad24.of(Type::U32),
            &[single(Source::LaneNumber), word(stride), base],
        );
        Address::Local {
            vector,
            offset,
            second: None,
        }
    }

    /// The address of each lane, unless there is one for the whole wave.
    pub(super) fn address(&mut self, address: &Addressing) -> Result<Option<Address>, Refusal> {
        let (offset, base) = (address.offset, scalar_registers(address.base)?);
        let vector = || vector_registers(address.vector);
        Ok(Some(match address.segment {
            Segment::Scalar | Segment::ScalarBuffer => return Ok(None),
            Segment::Local if !address.vector.is_some() => self.local_by_lane(4, offset),
            Segment::Local => Address::Local {
                vector: vector()?,
                offset,
                second: address.second_offset,
            },
            Segment::Flat => Address::Flat {
                vector: vector()?,
                offset,
            },
            Segment::Global => Address::Global {
                vector: match address.vector.is_some() {
                    true => vector()?,
                    false => self.applied(
                        Op::ShiftLeft.of(Type::U32),
                        &[single(Source::LaneNumber), word(2)],
                    ),
                },
                is_wide: address.vector.dwords == 2,
                base,
                offset,
            },
            Segment::Scratch => Address::Private {
                vector: optional_vector(address.vector)?,
                base,
                offset,
            },
            Segment::Buffer | Segment::Image => Address::Buffer {
                descriptor: base,
                layout: address.layout,
                index: optional_vector(address.index)?,
                vector: optional_vector(address.vector)?,
                scalar_offset: self.scalar(address.scalar_offset, Type::U32)?,
                offset,
            },
        }))
    }

    fn scalar_access(
        &mut self,
        inst: &Inst,
        op: MemoryOp,
        kind: AccessKind,
    ) -> Result<(), Refusal> {
        let registers = |tuple: Tuple| tuple.is_some().then(|| scalar_registers(tuple)).transpose();
        let (dst, is_atomic) = (
            scalar_destination(inst.dst)?,
            matches!(kind, AccessKind::Atomic(_)),
        );
        let old = is_atomic.then(|| self.scalar_temporary());
        let access = ScalarAccess {
            kind: if kind == AccessKind::Load {
                AccessKind::ScalarLoad
            } else {
                kind
            },
            width: op.bytes,
            base: scalar_registers(inst.address.base)?,
            is_buffer: inst.address.segment == Segment::ScalarBuffer,
            scalar_offset: self.scalar(inst.address.scalar_offset, Type::U32)?,
            offset: inst.address.offset,
            data: [registers(inst.src[0])?, registers(inst.src[1])?],
            dst: old.or(inst.dst.is_some().then_some(dst)),
            returns: is_atomic && inst.dst.is_some(),
            cache: inst.cache,
        };
        self.push(MicroOp::ScalarAccess(access));
        if op.is_signed {
            let extend = if op.bytes == 1 {
                Op::ExtendByte
            } else {
                Op::ExtendShort
            };
            self.compute(extend.of(Type::I32), &[ScalarSource::Register(dst)], dst);
        }
        if let Some(old) = old.filter(|_| access.returns) {
            self.compute(
                Op::Move.of(Type::unsigned(op.dwords())),
                &[ScalarSource::Register(old)],
                dst,
            );
        }
        Ok(())
    }

    fn image(&mut self, inst: &Inst, verb: ImageVerb) -> Result<(), Refusal> {
        let (address, is_buffer) = (&inst.address, inst.address.segment == Segment::Buffer);
        let offset = (
            self.scalar(address.scalar_offset, Type::U32)?,
            address.offset,
        );
        let data: Vreg = vector_registers(if verb == ImageVerb::Store {
            inst.src[0]
        } else {
            inst.dst
        })?;
        let first = vector_registers(if is_buffer {
            address.index
        } else {
            address.vector
        })?;
        let [second, third] = address.further.map(optional_vector);
        let second = second?.unwrap_or(first.plus(1));
        let coordinates = [first, second, third?.unwrap_or(second.plus(1))];
        self.push(MicroOp::Image(ImageAccess {
            verb,
            format: address.image,
            descriptor: scalar_registers(address.base)?,
            layout: address.layout,
            buffer_offset: is_buffer.then_some(offset),
            has_lane_offset: is_buffer && address.vector.is_some(),
            sampler: (address.sampler.is_some())
                .then(|| scalar_registers(address.sampler))
                .transpose()?,
            coordinates,
            data,
            cache: inst.cache,
        }));
        Ok(())
    }
}
