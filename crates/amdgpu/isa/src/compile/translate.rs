//! Follows micro-ops through the registers, to find what a run of instructions leaves in each.

use ironwave_amdgpu_jit::{Body, Graph, Value, Width};

use super::recorder::{Pair, Recorder, with_graph};
use crate::meaning::{Function, Inputs, Meaning, Signature, Type, Var, Visitor, nan};
use crate::micro::{Exit, Lanes, MicroOp, Scalar, ScalarSource, Source};
use crate::register::{Register, RegisterSet, Sreg, Vreg};
use crate::{Rounding, WaveSize};

/// The registers that have been written so far. A vector one has its value in the active lanes.
#[derive(Clone)]
pub(super) struct Translation {
    wave_size: WaveSize,
    /// Whether all lanes are known to be active at the start.
    is_full: bool,
    scalars: Vec<(Sreg, Value)>,
    rows: Vec<(Vreg, Value)>,
}

fn latest<R: PartialEq>(written: &[(R, Value)], register: R) -> Option<Value> {
    written.iter().find(|it| it.0 == register).map(|it| it.1)
}

fn write<R: PartialEq>(written: &mut Vec<(R, Value)>, register: R, value: Value) {
    match written.iter_mut().find(|it| it.0 == register) {
        Some(entry) => entry.1 = value,
        None => written.push((register, value)),
    }
}

impl Translation {
    pub fn new(wave_size: WaveSize, width: Width, is_full: bool) -> Self {
        with_graph(|graph| *graph = Graph::new(width));
        Self {
            wave_size,
            is_full,
            scalars: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Translates as many of the first `instructions` as one loop over the lanes can do. `dead` has the
    /// registers that need not be written after each.
    pub fn of(mut self, instructions: &[Vec<MicroOp>], dead: &[RegisterSet]) -> (usize, Body) {
        let fits = |ops: &&Vec<MicroOp>| {
            self.clone()
                .with(ops)
                .map(|further| self = further)
                .is_some()
        };
        let count = instructions.iter().take_while(fits).count();
        (count, self.finish(dead[count.saturating_sub(1)]))
    }

    fn has_other_lanes(&self) -> bool {
        [0, 1]
            .iter()
            .any(|&n| latest(&self.scalars, Sreg::EXEC.plus(n)).is_some())
    }

    fn with(mut self, ops: &[MicroOp]) -> Option<Self> {
        for op in ops {
            match op {
                MicroOp::Lanes(op) => self.lanes(op)?,
                MicroOp::Scalar(op) => self.scalar(op)?,
                // Its target is in a temporary.
                MicroOp::Exit(Exit::Jump(_)) => return None,
                MicroOp::Exit(_)
                | MicroOp::Indexed
                | MicroOp::Wait(_)
                | MicroOp::Idle(_)
                | MicroOp::Cache(_) => {}
                _ => return None,
            }
        }
        self.scalars
            .retain(|it| Register::from(it.0).is_architectural());
        self.rows
            .retain(|it| Register::from(it.0).is_architectural());
        let fits = with_graph(|graph| {
            self.scalars.iter().all(|it| graph.fits_scalar(it.1))
                && self.rows.iter().all(|it| graph.fits_row(it.1))
        });
        fits.then_some(self)
    }

    fn finish(mut self, mut dead: RegisterSet) -> Body {
        if self.has_other_lanes() {
            dead = dead.scalars();
        }
        let zero = self.read(Sreg::ZERO);
        let mut body = Body::new(with_graph(std::mem::take), !self.is_full);
        self.scalars.retain(|it| !dead.contains(it.0.into()));
        self.scalars.sort_by_key(|it| it.0);
        let mut scalars = self.scalars.iter().peekable();
        while let Some(&(register, low)) = scalars.next() {
            let high = match register {
                Sreg::SCC => Some(zero),
                _ => scalars
                    .next_if(|it| register.0 % 2 == 0 && it.0 == register.plus(1))
                    .map(|it| it.1),
            };
            body.set_scalar(register.0, low, high);
        }
        for &(register, value) in self.rows.iter().filter(|it| !dead.contains(it.0.into())) {
            body.set_row(register.0, value);
        }
        body
    }

    fn read(&self, register: Sreg) -> Value {
        let within = |first: Sreg, count: u16| (first..first.plus(count)).contains(&register);
        latest(&self.scalars, register).unwrap_or_else(|| {
            with_graph(|graph| match () {
                () if within(Sreg::ZERO, 16) || register == Sreg::SCC.plus(1) => graph.constant(0),
                () if within(Sreg::ALL_LANES, 2) => graph.constant(u32::MAX),
                () if self.is_full && within(Sreg::EXEC, self.wave_size.mask_dwords()) => {
                    graph.constant(u32::MAX)
                }
                () => graph.scalar(register.0),
            })
        })
    }

    /// Whether each lane has its bit in the mask that starts at `first`.
    fn in_mask(&self, first: Sreg) -> Value {
        if first == Sreg::EXEC && !self.is_full && !self.has_other_lanes() {
            return with_graph(Graph::active);
        }
        let high = (self.wave_size == WaveSize::Wave64).then(|| self.read(first.plus(1)));
        let low = self.read(first);
        with_graph(|graph| graph.in_mask(low, high))
    }

    fn source(&self, source: Source) -> Value {
        match source {
            Source::Vector(register) => latest(&self.rows, register)
                .unwrap_or_else(|| with_graph(|graph| graph.row(register.0))),
            Source::Scalar(register) => self.read(register),
            Source::Constant(bits) => with_graph(|graph| graph.constant(bits)),
            Source::LaneNumber => with_graph(|graph| graph.lane_number()),
        }
    }

    fn lanes(&mut self, op: &Lanes) -> Option<()> {
        let (signature, output) = (op.function.signature(), op.output);
        let gives_mask = signature.gives_flag && output.mask != Sreg::SINK;
        // Only active lanes are computed, so nothing may be left of the others.
        let is_hidden = output.lanes == Sreg::ALL_LANES
            && !Register::from(output.dst).is_architectural()
            && !gives_mask;
        if op.rounding != Rounding::Nearest
            || self.has_other_lanes()
            || !(output.lanes == Sreg::EXEC || is_hidden)
        {
            return None;
        }
        let sources = op
            .sources
            .map(|value| value.map(|source| self.source(source)));
        let flag = self.in_mask(if signature.takes_flag {
            op.mask_in
        } else {
            Sreg::ZERO
        });
        let (result, flag) = evaluate(op.function, sources, flag, output.negates)?;
        if gives_mask {
            let active = self.in_mask(Sreg::EXEC);
            let mask = with_graph(|graph| {
                let flag = graph.and(flag, active);
                graph.mask(flag)
            });
            self.write_scalars(output.mask, &mask[..self.wave_size.mask_dwords().into()]);
        }
        for (n, value) in (0..signature.result.dwords()).zip(result) {
            write(&mut self.rows, output.dst.plus(n), value);
        }
        Some(())
    }

    fn scalar(&mut self, op: &Scalar) -> Option<()> {
        let sources = op.sources.map(|source| match source {
            ScalarSource::Register(first) => [0, 1].map(|n| self.read(first.plus(n))),
            ScalarSource::Constant(bits) => {
                [bits, bits >> 32].map(|it| self.source(Source::Constant(it as u32)))
            }
        });
        let (scc, zero) = (self.read(Sreg::SCC), self.read(Sreg::ZERO));
        let is_set = with_graph(|graph| graph.sub(zero, scc));
        let (result, flag) = evaluate(op.function, sources, is_set, op.negates)?;
        let bit = with_graph(|graph| graph.sub(zero, flag));
        self.write_scalars(op.flag, &[bit, zero]);
        self.write_scalars(
            op.dst,
            &result[..op.function.signature().result.dwords().into()],
        );
        Some(())
    }

    fn write_scalars(&mut self, first: Sreg, values: &[Value]) {
        (0..)
            .zip(values)
            .for_each(|(n, &value)| write(&mut self.scalars, first.plus(n), value));
    }
}

/// The result of a function and its flag.
fn evaluate(
    function: Function,
    sources: [Pair; 3],
    flag: Value,
    negates: bool,
) -> Option<(Pair, Value)> {
    // The host makes a signalling half quiet as it widens it.
    if function.op().chooses_nans() && function.ty() == Type::F16 {
        return None;
    }
    let (value, flag) = function.visit(Record)(sources.map(Var), Var([flag; 2]));
    Some((value.0, (flag ^ negates).0[0]))
}

type Wide = Var<Recorder, u64>;
type Flag = Var<Recorder, bool>;

struct Record;

impl Visitor for Record {
    type Output = fn([Wide; 3], Flag) -> (Wide, Flag);

    fn visit<M: Meaning>(self) -> Self::Output {
        |sources, flag| {
            let (mut value, flag) = M::evaluate(Inputs::new(sources, flag));
            if M::SETTLES_NANS && !M::OP.passes_nans() {
                value = settled(value, M::SIGNATURE, sources);
            }
            (value, flag)
        }
    }
}

#[inline(never)]
fn settled(value: Wide, signature: Signature, sources: [Wide; 3]) -> Wide {
    nan::settled(value, signature.result, signature.sources, sources)
}
