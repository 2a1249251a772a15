//! What a child process does: times one piece of work on the engine that its environment names.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::process::{peak, resident};
use crate::sim::kernels::{KERNELS, SOURCE, WIDTH};
use crate::sim::opencl::{Host, Job};
use crate::sim::{many, schedules};

/// The launches of `tiny` at scale 1.
pub const LAUNCHES: usize = 100_000;
const MIN_RUNS: usize = 3;
const MIN_TIME: Duration = Duration::from_millis(400);
/// A run that takes longer needs no warming up, and is not repeated.
const LONG: Duration = Duration::from_secs(1);

/// Prints the seconds of a run, and the bytes by which the work raised the process's peak memory.
pub fn run(platform: &str, work: &str, scale: usize, cores: usize) -> Result<()> {
    keep_to(0..cores)?;
    let (seconds, bytes) = match work {
        "source" | "binary" => (schedules::time(platform, work == "binary")?, 0),
        _ if let Some(case) = many::CASES.iter().find(|it| it.name == work) => {
            case.measure(platform, scale)?
        }
        _ => {
            let host = Host::open(platform, SOURCE)?;
            let before = resident()?;
            let seconds = match KERNELS.iter().find(|kernel| kernel.name == work) {
                Some(kernel) => {
                    let (input, grid) = (kernel.input(scale), kernel.grid(scale));
                    let job = match kernel.reads_image {
                        true => host.image_job(work, &input, WIDTH)?,
                        false => host.job(work, &input)?,
                    };
                    time_job(&job, &grid, 1, |output| kernel.check(&input, output))?
                }
                None => tiny(&host, LAUNCHES * scale)?,
            };
            (seconds, peak()? - before)
        }
    };
    println!("{seconds} {bytes}");
    Ok(())
}

fn tiny(host: &Host, launches: usize) -> Result<f64> {
    let job = host.job("tiny", &[0; 64])?;
    time_job(&job, &[vec![64], vec![64]], launches, |counts| {
        ensure!(counts == [launches as u32; 64], "`tiny` counted {counts:?}");
        Ok(())
    })
}

/// The first result must pass `check`, and each later one must equal it.
fn time_job(
    job: &Job<'_>,
    grid: &[Vec<usize>; 2],
    launches: usize,
    check: impl Fn(&[u32]) -> Result<()>,
) -> Result<f64> {
    let mut first: Option<Vec<u32>> = None;
    median(|| {
        job.clear()?;
        let start = Instant::now();
        job.run(grid, launches)?;
        let (time, output) = (start.elapsed(), job.output()?);
        match &first {
            Some(first) => ensure!(*first == output, "two runs gave different results"),
            None => check(first.insert(output))?,
        }
        Ok(time)
    })
}

/// The median seconds of the times that `run` gives, after one to warm up.
pub fn median(mut run: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = vec![run()?];
    if times[0] > LONG && std::env::var_os(crate::sim::engine::INTERPRETS).is_some() {
        return Ok(times[0].as_secs_f64());
    }
    times.clear();
    while times.len() < MIN_RUNS || times.iter().sum::<Duration>() < MIN_TIME {
        times.push(run()?);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// Keeps this thread to some of its cores, counted from the last. Threads and processes that it
/// starts later, such as a driver's, inherit that.
pub fn keep_to(cores: Range<usize>) -> Result<()> {
    let (allowed, mut kept) = (sched_getaffinity(None)?, CpuSet::new());
    let numbers = (0..CpuSet::MAX_CPU)
        .rev()
        .filter(|cpu| allowed.is_set(*cpu));
    let numbers = numbers.skip(cores.start).take(cores.len());
    numbers.for_each(|cpu| kept.set(cpu));
    ensure!(
        kept.count() as usize == cores.len(),
        "there are fewer than {} cores",
        cores.end
    );
    Ok(sched_setaffinity(None, &kept)?)
}
