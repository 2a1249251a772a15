//! Frames through two queues: one uploads and blurs while the other finds edges and downloads.
//!
//! No event joins them. The runtime orders their uses of the two buffers between the stages.

use ironwave::{Buffer, Grid, Kernel, Program, Queue, Result};

use super::{Workload, first_difference, noise};

const FRAMES: usize = 6;
const WIDTH: usize = 128;
const HEIGHT: usize = 64;
const PIXELS: usize = WIDTH * HEIGHT;

struct Pipeline {
    producer: Queue,
    consumer: Queue,
    blur: Kernel,
    edges: Kernel,
    input: Buffer<u8>,
    blurred: [Buffer<u8>; 2],
    output: Buffer<u8>,
    frames: Vec<u8>,
    results: Vec<u8>,
}

pub(super) fn prepare(queue: Queue, program: &Program) -> Result<Box<dyn Workload>> {
    Ok(Box::new(Pipeline {
        consumer: queue.context().queue()?,
        blur: program.kernel("blur")?,
        edges: program.kernel("edges")?,
        input: queue.buffer(PIXELS)?,
        blurred: [queue.buffer(PIXELS)?, queue.buffer(PIXELS)?],
        output: queue.buffer(PIXELS)?,
        frames: noise(5, FRAMES * PIXELS)
            .map(|bits| (bits >> 24) as u8)
            .collect(),
        results: Vec::new(),
        producer: queue,
    }))
}

impl Workload for Pipeline {
    fn describe(&self) -> String {
        format!("blur and edges of {FRAMES} {WIDTH} x {HEIGHT} frames on two queues")
    }

    fn reset(&mut self) -> Result<()> {
        self.results.clear();
        self.producer.finish_blocking()
    }

    fn run(&mut self) -> Result<()> {
        let grid = || Grid::new([WIDTH, HEIGHT]).with_group([64, 4]);
        let mut downloads = Vec::new();
        for (frame, blurred) in self.frames.chunks(PIXELS).zip(self.blurred.iter().cycle()) {
            self.producer.write(&self.input, frame.to_vec())?;
            // SAFETY: both kernels keep within the grid, and every buffer has the grid's size.
            unsafe {
                self.producer
                    .launch(&self.blur, grid(), (&self.input, blurred))?;
                self.consumer
                    .launch(&self.edges, grid(), (blurred, &self.output))?;
            }
            downloads.push(self.consumer.download(&self.output)?);
        }
        for download in downloads {
            self.results.extend(download.wait()?);
        }
        Ok(())
    }

    fn mismatch(&self) -> Result<Option<String>> {
        let expected: Vec<u8> = self
            .frames
            .chunks(PIXELS)
            .flat_map(|frame| edges(&blur(frame)))
            .collect();
        Ok(first_difference(&self.results, &expected))
    }
}

/// Makes a frame from a function of each pixel's neighbours.
fn stencil(frame: &[u8], pixel: impl Fn(&dyn Fn(isize, isize) -> u32) -> u32) -> Vec<u8> {
    let near = |at: usize, dx, dy| {
        let x = (at % WIDTH).saturating_add_signed(dx).min(WIDTH - 1);
        let y = (at / WIDTH).saturating_add_signed(dy).min(HEIGHT - 1);
        u32::from(frame[y * WIDTH + x])
    };
    (0..PIXELS)
        .map(|at| pixel(&|dx, dy| near(at, dx, dy)).min(255) as u8)
        .collect()
}

fn blur(frame: &[u8]) -> Vec<u8> {
    stencil(frame, |near| {
        (0..9).map(|i| near(i % 3 - 1, i / 3 - 1)).sum::<u32>() / 9
    })
}

fn edges(frame: &[u8]) -> Vec<u8> {
    stencil(frame, |near| {
        near(1, 0).abs_diff(near(-1, 0)) + near(0, 1).abs_diff(near(0, -1))
    })
}
