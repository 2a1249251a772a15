//! A tiled matrix product: local memory and barriers, on a grid of two dimensions.

use ironwave::{Buffer, Grid, Kernel, Program, Queue, Result};

use super::{Workload, first_difference, noise};

// None is a multiple of the tile, so the edges are exercised.
const M: usize = 120;
const N: usize = 140;
const K: usize = 130;
const TILE: usize = 16;

struct Matmul {
    queue: Queue,
    kernel: Kernel,
    a: Buffer<f32>,
    b: Buffer<f32>,
    c: Buffer<f32>,
    expected: Vec<f32>,
}

pub(super) fn prepare(queue: Queue, program: &Program) -> Result<Box<dyn Workload>> {
    // Small multiples of a quarter keep every sum exact, in any order, fused or not.
    let matrix = |stream, len| -> Vec<f32> {
        noise(stream, len)
            .map(|bits| (bits >> 26) as f32 / 4.0 - 8.0)
            .collect()
    };
    let (a, b) = (matrix(1, M * K), matrix(2, K * N));
    let element = |at: usize| (0..K).map(|i| a[at / N * K + i] * b[i * N + at % N]).sum();
    Ok(Box::new(Matmul {
        kernel: program.kernel("matmul")?,
        a: queue.upload(&a)?,
        b: queue.upload(&b)?,
        c: queue.buffer(M * N)?,
        expected: (0..M * N).map(element).collect(),
        queue,
    }))
}

impl Workload for Matmul {
    fn describe(&self) -> String {
        format!("tiled matrix product, {M} x {K} by {K} x {N}")
    }

    fn reset(&mut self) -> Result<()> {
        self.queue.fill(&self.c, f32::NAN)?.wait()
    }

    fn run(&mut self) -> Result<()> {
        let grid = Grid::groups([N.div_ceil(TILE), M.div_ceil(TILE)], [TILE, TILE]);
        let args = (&self.a, &self.b, &self.c, M as u32, N as u32, K as u32);
        // SAFETY: the kernel keeps to the sizes that it is given, which are the buffers'.
        unsafe { self.queue.launch(&self.kernel, grid, args) }?.wait()
    }

    fn mismatch(&self) -> Result<Option<String>> {
        Ok(first_difference(
            &self.queue.download(&self.c)?.wait()?,
            &self.expected,
        ))
    }
}
