//! The registers that each micro-op reads and writes.

use super::{Address, Exit, MicroOp, Route, ScalarSource, Source};
use crate::inst::ImageVerb;
use crate::register::{Register, Sreg, Vreg};
use crate::{WaveSize, micro};

/// A list of registers that is being made.
#[derive(Default)]
struct List(Vec<Register>);

impl List {
    fn span(&mut self, first: impl Into<Register>, count: u16) -> &mut Self {
        self.0.extend(Register::span(first, count));
        self
    }

    fn each<R: Into<Register>>(
        &mut self,
        firsts: impl IntoIterator<Item = Option<R>>,
        count: u16,
    ) -> &mut Self {
        (firsts.into_iter().flatten()).fold(self, |list, first| list.span(first, count))
    }

    fn sources(&mut self, sources: &[Source]) -> &mut Self {
        sources.iter().fold(self, |list, source| match *source {
            Source::Vector(register) => list.span(register, 1),
            Source::Scalar(register) => list.span(register, 1),
            Source::Constant(_) | Source::LaneNumber => list,
        })
    }

    fn scalar(&mut self, source: ScalarSource, count: u16) -> &mut Self {
        match source {
            ScalarSource::Register(first) => self.span(first, count),
            ScalarSource::Constant(_) => self,
        }
    }
}

impl Address {
    /// The registers that it is made of.
    pub fn registers(&self) -> Vec<Register> {
        let mut list = List::default();
        match *self {
            Self::Global {
                vector,
                is_wide,
                base,
                ..
            } => list.span(vector, 1 + u16::from(is_wide)).span(base, 2),
            Self::Flat { vector, .. } => list.span(vector, 2),
            Self::Private { vector, base, .. } => list.each([vector], 1).span(base, 1),
            Self::Local { vector, .. } => list.span(vector, 1),
            Self::Buffer {
                descriptor,
                index,
                vector,
                scalar_offset,
                ..
            } => list
                .each([index, vector], 1)
                .span(descriptor, 4)
                .scalar(scalar_offset, 1),
        };
        list.0
    }
}

impl micro::ScalarAccess {
    /// The registers that its address is made of.
    pub fn address_registers(&self) -> Vec<Register> {
        let mut list = List::default();
        list.span(self.base, if self.is_buffer { 4 } else { 2 })
            .scalar(self.scalar_offset, 1);
        list.0
    }
}

impl micro::ImageAccess {
    /// The registers that its addresses are made of, if so many of them are coordinates.
    pub fn address_registers(&self, coordinates: u16) -> Vec<Register> {
        let mut list = List::default();
        list.each(
            self.coordinates
                .map(Some)
                .into_iter()
                .take(coordinates.into()),
            1,
        )
        .each([self.sampler], 4);
        match self.buffer_offset {
            Some((scalar, _)) => list.span(self.descriptor, 4).scalar(scalar, 1),
            None => list.span(self.descriptor, 8),
        };
        list.0
    }
}

impl MicroOp {
    /// The registers whose old values can matter. The mask of the active lanes is not among them.
    pub fn reads(&self, wave_size: WaveSize) -> Vec<Register> {
        let (mut list, mask) = (List::default(), wave_size.mask_dwords());
        match *self {
            Self::Lanes(op) => {
                let signature = op.function.signature();
                for (value, ty) in op.sources.iter().zip(signature.sources) {
                    list.sources(&value[..ty.dwords().into()]);
                }
                if !matches!(op.output.lanes, Sreg::EXEC | Sreg::ALL_LANES) {
                    list.span(op.output.dst, signature.result.dwords());
                }
                list.span(op.mask_in, mask * u16::from(signature.takes_flag))
            }
            Self::Scalar(op) => {
                let signature = op.function.signature();
                for (source, ty) in op.sources.into_iter().zip(signature.sources) {
                    list.scalar(source, ty.dwords());
                }
                list.span(Sreg::SCC, signature.takes_flag.into())
            }
            Self::Shuffle(op) => match op.route {
                Route::Fixed(_) => list.sources(&[op.source]),
                Route::Pull(lanes, _) | Route::Push(lanes, _) => {
                    list.sources(&[op.source]).span(lanes, 1)
                }
            },
            Self::ReadLane { source, lane, .. } => list
                .sources(&[source])
                .scalar(lane.unwrap_or(ScalarSource::Constant(0)), 1),
            Self::WriteLane { dst, source, lane } => {
                list.span(dst, 1).scalar(source, 1).scalar(lane, 1)
            }
            Self::MoveRelative(_) => list.span(Sreg(0), Sreg::NAMED.0.into()),
            Self::IndexedCopy(op) => list
                .span(op.source, 1)
                .span(Vreg::V0, 256)
                .each(op.indices.map(Some), 1),
            Self::Indexed => list.span(Sreg::M0, 1),
            Self::Matrix(op) => (0..op.shape.sums())
                .fold(&mut list, |list, item| {
                    list.sources(&op.addend(op.sum_place(item).0))
                })
                .span(op.factors[0], op.shape.factor_dwords(0))
                .span(op.factors[1], op.shape.factor_dwords(1))
                .each([op.indices.map(|it| it.0)], 1)
                .sources(&Vec::from_iter(op.scales.iter().flatten().map(|it| it.0)))
                .span(op.dst, op.shape.sum_dwords() * u16::from(op.keeps_halves())),
            Self::Transpose(op) => list.span(op.source, op.shape.dwords.into()),
            Self::Access(op) => list
                .each(op.address.registers().into_iter().map(Some), 1)
                .each(op.data, op.dwords()),
            Self::ScalarAccess(op) => list
                .each(op.address_registers().into_iter().map(Some), 1)
                .each(op.data, op.dwords()),
            Self::Image(op) => list
                .each(op.address_registers(3).into_iter().map(Some), 1)
                .span(
                    op.data,
                    op.format.registers() * u16::from(op.verb == ImageVerb::Store),
                ),
            Self::Exit(Exit::Branch { test, .. }) => list.span(test, mask),
            Self::Exit(Exit::Jump(to)) => list.span(to, 2),
            Self::Exit(Exit::GridBarrier(others)) => list.span(others, 1),
            Self::Exit(Exit::Message { .. }) => list.span(Sreg::M0, 1),
            Self::Exit(_) | Self::Clock(..) | Self::Link(..) => &mut list,
            Self::Wait(_) | Self::Idle(_) | Self::Cache(_) => &mut list,
        };
        list.0
    }

    /// The registers that it can change.
    pub fn writes(&self, wave_size: WaveSize) -> Vec<Register> {
        let (mut list, mask) = (List::default(), wave_size.mask_dwords());
        match *self {
            Self::Lanes(op) => {
                let signature = op.function.signature();
                list.span(op.output.dst, signature.result.dwords())
                    .span(op.output.mask, mask * u16::from(signature.gives_flag))
            }
            Self::Scalar(op) => list
                .span(op.dst, op.function.signature().result.dwords())
                .span(op.flag, 1),
            Self::Shuffle(op) => list.span(op.dst, 1).span(op.found, mask),
            Self::ReadLane { dst, .. } => list.span(dst, 1),
            Self::WriteLane { dst, .. } => list.span(dst, 1),
            Self::MoveRelative(op) if op.to => {
                list.span(op.dst, Sreg::NAMED.0.saturating_sub(op.dst.0).into())
            }
            Self::MoveRelative(op) => list.span(op.dst, op.dwords),
            Self::IndexedCopy(op) => list.span(op.dst, op.reach()),
            Self::Matrix(op) => list.span(op.dst, op.shape.sum_dwords()),
            Self::Transpose(op) => list.span(op.dst, op.shape.result_dwords()),
            Self::Access(op) => list.each([op.dst], op.dwords() * op.count()),
            Self::ScalarAccess(op) => list.each([op.dst], op.dwords()),
            Self::Image(op) => list.span(
                op.data,
                op.format.registers() * u16::from(op.verb != ImageVerb::Store),
            ),
            Self::Clock(dst, _) | Self::Link(dst, _) => list.span(dst, 2),
            Self::Indexed | Self::Wait(_) | Self::Idle(_) | Self::Cache(_) | Self::Exit(_) => {
                &mut list
            }
        };
        list.0
    }
}
