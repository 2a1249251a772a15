//! A histogram: atomics on local and on global memory.

use ironwave::{Buffer, Grid, Kernel, Program, Queue, Result};

use super::{Workload, first_difference, noise};

const COUNT: usize = 500_000;
const GROUPS: usize = 64;
const BINS: usize = 256;

struct Histogram {
    queue: Queue,
    kernel: Kernel,
    bytes: Buffer<u8>,
    bins: Buffer<u32>,
    expected: [u32; BINS],
}

pub(super) fn prepare(queue: Queue, program: &Program) -> Result<Box<dyn Workload>> {
    // The mean of two bytes favours the middle bins, so lanes often meet at one counter.
    let bytes: Vec<u8> = noise(4, COUNT)
        .map(|bits| u8::midpoint((bits >> 24) as u8, (bits >> 16) as u8))
        .collect();
    let mut expected = [0; BINS];
    for &byte in &bytes {
        expected[usize::from(byte)] += 1;
    }
    Ok(Box::new(Histogram {
        kernel: program.kernel("histogram")?,
        bytes: queue.upload(&bytes)?,
        bins: queue.buffer(BINS)?,
        expected,
        queue,
    }))
}

impl Workload for Histogram {
    fn describe(&self) -> String {
        format!("{COUNT} bytes counted into {BINS} bins with atomics")
    }

    fn reset(&mut self) -> Result<()> {
        self.queue.fill(&self.bins, 0)?.wait()
    }

    fn run(&mut self) -> Result<()> {
        let args = (&self.bytes, COUNT as u32, &self.bins);
        // SAFETY: the kernel reads `COUNT` bytes, and each work-item of a group adds to one bin.
        unsafe {
            self.queue
                .launch(&self.kernel, Grid::groups(GROUPS, BINS), args)
        }?
        .wait()
    }

    fn mismatch(&self) -> Result<Option<String>> {
        Ok(first_difference(
            &self.queue.download(&self.bins)?.wait()?,
            &self.expected,
        ))
    }
}
