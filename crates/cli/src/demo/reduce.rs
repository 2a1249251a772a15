//! A reduction in two launches: a sum for each work-group, then the sum of those.

use ironwave::{Buffer, Grid, Kernel, Program, Queue, Result};

use super::{Workload, first_difference, noise};

const COUNT: usize = 500_000;
const GROUPS: usize = 64;
const GROUP: usize = 256;

struct Reduce {
    queue: Queue,
    kernel: Kernel,
    values: Buffer<u32>,
    sums: Buffer<u32>,
    total: Buffer<u32>,
    expected: u32,
}

pub(super) fn prepare(queue: Queue, program: &Program) -> Result<Box<dyn Workload>> {
    let values: Vec<u32> = noise(3, COUNT).map(|bits| bits >> 20).collect();
    Ok(Box::new(Reduce {
        kernel: program.kernel("reduce")?,
        values: queue.upload(&values)?,
        sums: queue.buffer(GROUPS)?,
        total: queue.buffer(1)?,
        expected: values.iter().sum(),
        queue,
    }))
}

impl Workload for Reduce {
    fn describe(&self) -> String {
        format!("tree reduction of {COUNT} integers")
    }

    fn reset(&mut self) -> Result<()> {
        self.queue.fill(&self.sums, 0)?;
        self.queue.fill(&self.total, 0)?.wait()
    }

    fn run(&mut self) -> Result<()> {
        for (from, to) in [(&self.values, &self.sums), (&self.sums, &self.total)] {
            let (grid, count) = (Grid::groups(to.len(), GROUP), from.len() as u32);
            // SAFETY: the kernel reads `count` values and writes one sum for each work-group.
            unsafe { self.queue.launch(&self.kernel, grid, (from, count, to)) }?;
        }
        self.queue.finish_blocking()
    }

    fn mismatch(&self) -> Result<Option<String>> {
        Ok(first_difference(
            &self.queue.download(&self.total)?.wait()?,
            &[self.expected],
        ))
    }
}
