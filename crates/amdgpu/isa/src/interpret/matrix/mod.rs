//! Runs matrix products, sixteen columns of one row at a time.
//!
//! In every layout sixteen columns are sixteen aligned lanes of B, of C and of D: a strip.

mod factors;
mod sums;

use self::factors::{Number, Strip, Unpacker};
use self::sums::{Sums, Task};
use super::context::Context;
use super::simd::{Features, Simd};
use super::steps::{Steps, VectorStep};
use crate::inst::{Element, Summation};
use crate::meaning::join;
use crate::meaning::sums::{
    Accumulator, Complemented, Factor, Factors, Floored, FusedDoubles, FusedSingles, Pairwise,
    Rule, Saturating, Truncated, Wrapping,
};
use crate::micro::Matrix;
use crate::{Fault, Wave};

/// The lanes of a strip.
const STRIP: usize = 16;

impl Steps<'_> {
    pub(super) fn matrix(&mut self, op: Matrix) {
        let (shape, saturates) = (op.shape, op.saturates);
        let plan = Plan {
            factors: [0, 1].map(|factor| Unpacker::new(self, &op, factor)),
            tasks: Task::all(self, &op),
            op,
        };
        let (element, length) = (shape.sum, shape.length(0));
        let accumulator = Accumulator { element, saturates };
        let has_bytes = shape.factors[0].bits() <= 8;
        let has_fours = length == 4 || shape.factors[0] == Element::Xf32;
        match shape.summation {
            Summation::Fused if element == Element::F64 => self.multiply(plan, FusedDoubles),
            Summation::Fused => {
                self.multiply(plan, FusedSingles([op.flushes_input, op.flushes_output]))
            }
            Summation::Integer(period) if saturates => self.multiply(plan, Saturating(period)),
            Summation::Integer(_) if length == 4 => self.multiply::<_, 4>(plan, Wrapping),
            Summation::Integer(_) => self.multiply::<_, 8>(plan, Wrapping),
            Summation::Pairwise if shape.per_lane(0) == 2 => {
                self.multiply::<_, 2>(plan, Pairwise::<false>)
            }
            Summation::Pairwise if shape.factors[0] == Element::F16 => {
                self.multiply::<_, 4>(plan, Pairwise::<true>)
            }
            Summation::Pairwise => self.multiply::<_, 4>(plan, Pairwise::<false>),
            Summation::Truncated if has_bytes => self.multiply::<_, 16>(plan, Truncated),
            Summation::Truncated if has_fours => self.multiply::<_, 4>(plan, Truncated),
            Summation::Truncated => self.multiply::<_, 8>(plan, Truncated),
            Summation::Complemented => self.multiply(plan, Complemented(accumulator)),
            Summation::Floored if has_bytes => self.multiply::<_, 8>(plan, Floored(accumulator)),
            Summation::Floored => self.multiply::<_, 4>(plan, Floored(accumulator)),
        }
    }

    fn multiply<R: Rule<N, Number: Number>, const N: usize>(&mut self, plan: Plan, rule: R) {
        let multiply = Multiply { plan, rule };
        #[cfg(target_arch = "x86_64")]
        if let Some(wide) = self.avx512() {
            return self.plain(move |wave| {
                wide.outlined(
                    #[inline(always)]
                    || multiply.on(wide, wave),
                )
            });
        }
        self.vector(multiply);
    }
}

/// Where a product's numbers are.
struct Plan {
    op: Matrix,
    factors: [Unpacker; 2],
    tasks: Vec<Task>,
}

impl Plan {
    /// For each task of a sparse product, the element of B that each element of A meets.
    fn choices(&self, wave: &Wave) -> Vec<u8> {
        let Some((register, first)) = self.op.indices else {
            return Vec::new();
        };
        let (indices, places) = (&wave.rows.get(register).0, self.factors[0].places());
        let mut choices = Vec::with_capacity(self.tasks.len() * places.len());
        for task in &self.tasks {
            choices.extend((0u8..).zip(places).map(|(k, &(offset, element))| {
                let index = indices[usize::from(task.row + offset) % 64] >> (first + 2 * element);
                k / 2 * 4 + index as u8 % 4
            }));
        }
        choices
    }
}

/// A product that adds `N` terms at a time.
struct Multiply<R, const N: usize> {
    plan: Plan,
    rule: R,
}

impl<R: Rule<N, Number: Number>, const N: usize> VectorStep for Multiply<R, N> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        self.on(simd, wave);
        Ok(())
    }
}

#[inline(always)]
fn factors_of<T: Number, const N: usize>(
    row: &[Factor<T>; N],
    strips: [&Strip<T>; N],
    lane: usize,
) -> Factors<T, N> {
    let (mut factors, mut i) = ([*row; 2], 0);
    while i < N {
        factors[1][i] = strips[i].get(lane);
        i += 1;
    }
    factors
}

impl<R: Rule<N, Number: Number>, const N: usize> Multiply<R, N> {
    #[inline(always)]
    fn on<S: Features>(&self, simd: S, wave: &mut Wave) {
        let plan = &self.plan;
        let a = plan.factors[0].unpack::<S, R::Number>(simd, &wave.rows);
        let b = plan.factors[1].unpack::<S, R::Number>(simd, &wave.rows);
        let mut sums = sums::read(simd, &plan.op, &plan.tasks, &wave.rows);
        match plan.choices(wave).as_slice() {
            [] => self.accumulate::<false>([&a, &b], &[], &mut sums),
            choices => self.accumulate::<true>([&a, &b], choices, &mut sums),
        }
        sums::write(
            simd,
            &plan.op,
            &plan.tasks,
            &sums,
            &mut wave.rows,
            R::CHOOSES_NANS,
        );
    }

    #[inline(always)]
    fn accumulate<const IS_SPARSE: bool>(
        &self,
        [a, b]: [&[Strip<R::Number>]; 2],
        choices: &[u8],
        all: &mut [Sums],
    ) {
        let length = self.plan.op.shape.length(0);
        // Tasks do not wait for each other, as the steps of one do.
        for k in (0..length).step_by(N) {
            let [a_steps, b_steps] = [a[k..].as_chunks::<N>().0, b[k..].as_chunks::<N>().0];
            for (n, (task, sums)) in self.plan.tasks.iter().zip(&mut *all).enumerate() {
                let [first_a, first_b] = [usize::from(task.strips[0]), usize::from(task.strips[1])];
                let (mut row, mut strips) =
                    ([Factor::default(); N], b_steps[first_b / N].each_ref());
                for (factor, strip) in row.iter_mut().zip(&a_steps[first_a / N]) {
                    // The optimiser would fetch doubles with a slow gather, and then take them apart.
                    let is_double = size_of::<R::Number>() == 8;
                    let strip = if is_double {
                        std::hint::black_box(strip)
                    } else {
                        strip
                    };
                    *factor = strip.get(usize::from(task.row) % STRIP);
                }
                if IS_SPARSE {
                    for (strip, &choice) in strips.iter_mut().zip(&choices[n * length + k..][..N]) {
                        *strip = &b[first_b + usize::from(choice)];
                    }
                }
                self.step(&row, strips, sums, k + N);
            }
        }
    }

    #[inline(always)]
    fn step(
        &self,
        row: &[Factor<R::Number>; N],
        strips: [&Strip<R::Number>; N],
        sums: &mut Sums,
        done: usize,
    ) {
        let (rule, old, mut new, mut lane) = (self.rule, *sums, Sums::default(), 0);
        while lane < STRIP {
            let sum = join(if R::IS_WIDE { old.high[lane] } else { 0 }, old.low[lane]);
            let sum = rule.add(&factors_of(row, strips, lane), sum, done);
            (new.high[lane], new.low[lane]) = ((sum >> 32) as u32, sum as u32);
            lane += 1;
        }
        sums.low = new.low;
        if R::IS_WIDE {
            sums.high = new.high;
        }
        let mut has_nans = false;
        for bits in new.low {
            has_nans |= f32::from_bits(bits).is_nan();
        }
        if R::CHOOSES_NANS && has_nans {
            self.choose_nans(*row, strips, old, sums);
        }
    }

    #[cold]
    #[inline(never)]
    fn choose_nans(
        &self,
        row: [Factor<R::Number>; N],
        strips: [&Strip<R::Number>; N],
        old: Sums,
        sums: &mut Sums,
    ) {
        for (lane, sum) in sums.low.iter_mut().enumerate() {
            if f32::from_bits(*sum).is_nan() {
                *sum = self
                    .rule
                    .nan(&factors_of(&row, strips, lane), old.low[lane]);
            }
        }
    }
}
