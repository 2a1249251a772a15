//! Steps for the blocks that run often, in the host's widest vectors.
//!
//! Each does the usual cases of one micro-op, and keeps the interpreter's step for all others. An access
//! is usual if all its lanes lie in one piece of [`Direct`](crate::Direct) memory.

mod access;
mod coalesced;
mod load;
mod place;
mod scalar;
mod shuffle;
mod store;
mod wide;

use ironwave_amdgpu_jit::Width;

pub(super) use self::wide::Avx512;
use self::wide::{Avx2, Wide};
use super::context::Context;
use super::steps::{Step, Steps};
use crate::micro::MicroOp;
use crate::{Fault, Wave, WaveSize};

/// What a step has done, or `None` if the case is not usual and nothing has changed.
type Outcome = Option<Result<(), Fault>>;

/// The usual cases of a micro-op, for waves of `LANES`. Mark `attempt` `#[inline(always)]`.
trait Usual<const LANES: usize>: Send + Sync + 'static {
    /// Whether it needs [`Context::direct`].
    const IS_ACCESS: bool = true;

    fn attempt<W: Wide>(&self, wide: W, wave: &mut Wave, context: &mut Context<'_>) -> Outcome;
}

impl Steps<'_> {
    /// Gives the last step, which is `op`'s, a quicker way for its usual cases.
    pub(super) fn quicken(&mut self, op: &MicroOp) {
        match (self.avx512(), Avx2::detect()) {
            (Some(wide), _) => self.quicken_with(wide, op),
            (_, Some(wide)) => self.quicken_with(wide, op),
            _ => {}
        }
    }

    pub(super) fn avx512(&self) -> Option<Avx512> {
        Avx512::detect().filter(|_| self.width == Width::Avx512)
    }

    fn quicken_with<W: Wide>(&mut self, wide: W, op: &MicroOp) {
        match self.wave_size {
            WaveSize::Wave32 => Maker::<W, 32> { steps: self, wide }.add(op),
            WaveSize::Wave64 => Maker::<W, 64> { steps: self, wide }.add(op),
        }
    }
}

struct Maker<'a, 'b, W, const LANES: usize> {
    steps: &'a mut Steps<'b>,
    wide: W,
}

impl<W: Wide, const LANES: usize> Maker<'_, '_, W, LANES> {
    fn add(&mut self, op: &MicroOp) {
        match *op {
            MicroOp::Access(op) => self.access(op),
            MicroOp::ScalarAccess(op) => self.scalar_load(op),
            MicroOp::Shuffle(op) => self.shuffle(op),
            _ => {}
        }
    }

    fn wrap(&mut self, usual: impl Usual<LANES>) {
        let steps = &mut self.steps.steps;
        let wrapped = steps
            .pop()
            .map(|other| self.wide.step(Either { usual, other }));
        steps.extend(wrapped);
    }
}

struct Either<U, const LANES: usize> {
    usual: U,
    other: Step,
}

impl<U: Usual<LANES>, const LANES: usize> Either<U, LANES> {
    #[inline(always)]
    fn run<W: Wide>(
        &self,
        wide: W,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        if (!U::IS_ACCESS || context.borrow())
            && let Some(result) = self.usual.attempt(wide, wave, context)
        {
            return result;
        }
        (self.other)(wave, context)
    }
}

/// All lanes of a wave.
#[inline(always)]
const fn all(lanes: usize) -> u64 {
    u64::MAX >> (64 - lanes)
}
