//! Floating-point atomics, and calls whose target differs between lanes.

use crate::compare::Expected;
use crate::host::{Check, GROUP, Settings, Suite};
use crate::program::{Language, UNWRITTEN};
use crate::types::Scalar::{self, Double, Float, Int, Uint};

type Step = (&'static str, fn(u32) -> u32);

const DECLARATIONS: &str = "\
struct Base {
    uint k;
    __device__ virtual uint apply(uint x) const { return x + k; }
};
struct Product : Base {
    __device__ uint apply(uint x) const override { return x * k; }
};
struct Nested : Product {
    __device__ uint apply(uint x) const override { return Product::apply(x) ^ Base::apply(x); }
};
__device__ __noinline__ uint dispatch(const Base *object, uint x) { return object->apply(x); }
__device__ uint twice(uint x) { return 2 * x; }
__device__ uint invert(uint x) { return ~x; }
__device__ uint halve(uint x) { return x / 2; }
__device__ uint (*table[3])(uint) = {twice, invert, halve};
__device__ __noinline__ uint fibonacci(uint n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
";

/// Atomics on global and shared memory, virtual calls, function pointers and recursion.
pub fn hip_memory(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::Hip, settings);
    suite.declarations = DECLARATIONS;
    for t in [Float, Double] {
        for function in ["atomicAdd", "unsafeAtomicAdd"] {
            atomic(&mut suite, t, function, |x, y| x + y);
        }
        atomic(&mut suite, t, "atomicSub", |x, y| x - y);
        atomic(&mut suite, t, "atomicMin", f64::min);
        atomic(&mut suite, t, "atomicMax", f64::max);
    }
    wrapping_counters(&mut suite);
    calls(&mut suite);
    suite
}

/// Work-items combine whole numbers, which is exact in any order, into 16 cells for each group.
fn atomic(suite: &mut Suite, t: Scalar, function: &str, operation: fn(f64, f64) -> f64) {
    let inputs = [
        suite.small(t, suite.len, 1000),
        suite.small(Uint, suite.len, 15),
    ];
    let cell = |i: usize| {
        let members = (i - i % GROUP..)
            .take(GROUP)
            .filter(|&n| inputs[1].values[n] == (i % GROUP) as u64);
        t.encode(
            members
                .map(|n| t.real(inputs[0].values[n]))
                .fold(0.5, operation),
        )
    };
    let update = format!(
        "cells[threadIdx.x] = 0.5; __syncthreads(); {function}(cells + b[i], a[i]); __syncthreads();"
    );
    suite.across(
        &format!("{t} *cells = r + (i - threadIdx.x); {update}"),
        &inputs,
        t,
        cell,
    );
    suite.across(
        &format!("__shared__ {t} cells[{GROUP}]; {update} r[i] = cells[threadIdx.x];"),
        &inputs,
        t,
        cell,
    );
}

/// All groups count on the same cells, which start above the limit.
fn wrapping_counters(suite: &mut Suite) {
    let steps: [Step; 2] = [
        ("atomicInc", |old| if old >= 10 { 0 } else { old + 1 }),
        (
            "atomicDec",
            |old| if old == 0 || old > 10 { 10 } else { old - 1 },
        ),
    ];
    for (function, step) in steps {
        let cells = suite.small(Uint, suite.len, 31);
        let cell = |n: u64| {
            let visits = cells.values.iter().filter(|&&cell| cell == n);
            Expected::Bits(
                visits
                    .fold(u32::from_ne_bytes([UNWRITTEN; 4]), |old, _| step(old))
                    .into(),
            )
        };
        let (body, expected) = (
            format!("{function}(r + a[i], 10);"),
            (0..32).map(cell).collect(),
        );
        suite.add(Check {
            label: body.clone(),
            body,
            items: suite.len,
            inputs: vec![cells],
            result: Uint.into(),
            expected,
        });
    }
}

fn calls(suite: &mut Suite) {
    let inputs = [
        suite.column(Uint, 0),
        suite.column(Uint, 1),
        suite.small(Uint, suite.len, 8),
    ];
    let operands = |i: usize| [0, 1, 2].map(|n| inputs[n].values[i]);
    let body = "Base p; Product q; Nested s; p.k = q.k = s.k = b[i]; const Base *all[] = {&p, &q, &s}; r[i] = dispatch(all[c[i] % 3], a[i]);";
    suite.across(body, &inputs, Uint, |i| {
        let [x, k, choice] = operands(i);
        [x + k, x * k, (x * k) ^ (x + k)][choice as usize % 3]
    });
    suite.across("r[i] = table[c[i] % 3](a[i]);", &inputs, Uint, |i| {
        let [x, _, choice] = operands(i);
        [2 * x, !x, x / 2][choice as usize % 3]
    });
    suite.across("r[i] = fibonacci(c[i]);", &inputs, Int, |i| {
        (0..operands(i)[2]).fold((0, 1), |(x, y), _| (y, x + y)).0
    });
}
