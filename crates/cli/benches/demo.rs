//! The demo's kernels on the simulator, on Oclgrind and on PoCL, one core each.
//!
//! Each engine runs in a child process, as an OpenCL driver is chosen by the environment.
//! Arguments: `--engine NAME` measures one engine in this process, which suits a profiler;
//! `--checks` switches on all of the simulator's checks, and Oclgrind's for races and uninitialised
//! values; any other word selects the demos whose names contain it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ironwave::opencl::OpenCl;
use ironwave::sim::{Config, Simulator};
use ironwave::{BackendKind, Options, Runtime};
use ironwave_cli::demo::{DEMOS, Demo};

/// How many times as fast as Oclgrind the simulator must be on each demo.
const GOAL: f64 = 100.0;
const MIN_RUNS: usize = 3;
const MIN_TIME: Duration = Duration::from_secs(1);

/// The median of a demo's runs, in seconds.
#[derive(Clone, Copy)]
struct Times {
    wall: f64,
    cpu: f64,
}

fn main() -> Result<()> {
    let (mut engine, mut checks) = (None, false);
    let mut filters = Vec::new();
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--engine" => {
                engine = Some(
                    args.next()
                        .context("--engine needs sim, oclgrind or pocl")?,
                )
            }
            "--checks" => checks = true,
            "--bench" => {}
            _ => filters.push(arg),
        }
    }
    let selected =
        |demo: &&Demo| filters.is_empty() || filters.iter().any(|part| demo.name.contains(part));
    let demos: Vec<&Demo> = DEMOS.iter().filter(selected).collect();
    ensure!(!demos.is_empty(), "no demo is named like {filters:?}");
    match engine {
        Some(engine) => measure(&engine, &demos, checks),
        None => compare(&demos, checks),
    }
}

fn compare(demos: &[&Demo], checks: bool) -> Result<()> {
    let places = [
        "/usr/lib/oclgrind",
        "/usr/lib64/oclgrind",
        "/usr/lib",
        "/usr/lib64",
        "/usr/local/lib",
    ];
    let driver = (places
        .iter()
        .map(|dir| Path::new(dir).join("liboclgrind-rt-icd.so")))
    .find(|path| path.is_file())
    .context("Oclgrind is not installed; install the packages oclgrind and ocl-icd-libopencl1")?;
    println!(
        "{:<10} {:>10} {:>12} {:>10} {:>14} {:>12}",
        "demo", "sim ms", "Oclgrind ms", "PoCL ms", "Oclgrind/sim", "by CPU time"
    );
    let mut ratios = Vec::new();
    for demo in demos {
        let sim = child("sim", demo, None, checks)?;
        let oclgrind = child("oclgrind", demo, Some(&driver), checks)?;
        let pocl = match open("pocl") {
            Ok(_) => format!("{:.2}", child("pocl", demo, None, checks)?.wall * 1e3),
            Err(_) => "absent".into(),
        };
        let ratio = Times {
            wall: oclgrind.wall / sim.wall,
            cpu: oclgrind.cpu / sim.cpu,
        };
        println!(
            "{:<10} {:>10.2} {:>12.0} {pocl:>10} {:>14.0} {:>12.0}",
            demo.name,
            sim.wall * 1e3,
            oclgrind.wall * 1e3,
            ratio.wall,
            ratio.cpu
        );
        ratios.push((demo.name, ratio));
    }
    let mean = |time: fn(&Times) -> f64| {
        (ratios
            .iter()
            .map(|(_, ratio)| time(ratio).ln())
            .sum::<f64>()
            / ratios.len() as f64)
            .exp()
    };
    println!(
        "{:<45} {:>14.0} {:>12.0}",
        "geometric mean",
        mean(|ratio| ratio.wall),
        mean(|ratio| ratio.cpu)
    );
    let slow: Vec<&str> = ratios
        .iter()
        .filter(|(_, ratio)| ratio.wall < GOAL)
        .map(|(name, _)| *name)
        .collect();
    ensure!(
        slow.is_empty(),
        "less than {GOAL} times as fast as Oclgrind: {}",
        slow.join(", ")
    );
    Ok(())
}

fn child(engine: &str, demo: &Demo, driver: Option<&Path>, checks: bool) -> Result<Times> {
    let detectors = ["OCLGRIND_DATA_RACES", "OCLGRIND_UNINITIALIZED"].map(|name| (name, "1"));
    let output = Command::new(std::env::current_exe()?)
        .args(["--engine", engine, demo.name])
        .args(checks.then_some("--checks"))
        .envs(detectors.into_iter().filter(|_| checks))
        .envs(
            [
                "OCLGRIND_NUM_THREADS",
                "POCL_MAX_PTHREAD_COUNT",
                "POCL_CPU_MAX_CU_COUNT",
            ]
            .map(|name| (name, "1")),
        )
        .envs(
            driver
                .iter()
                .flat_map(|driver| [("OCL_ICD_VENDORS", driver), ("OCL_ICD_FILENAMES", driver)]),
        )
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "{} failed on {engine}", demo.name);
    match String::from_utf8(output.stdout)?
        .split_whitespace()
        .collect::<Vec<_>>()[..]
    {
        [_, wall, "s", "elapsed", cpu, "s", "CPU"] => Ok(Times {
            wall: wall.parse()?,
            cpu: cpu.parse()?,
        }),
        ref other => bail!("unexpected output from {engine}: {other:?}"),
    }
}

fn open(engine: &str) -> Result<Runtime> {
    Ok(match engine {
        "sim" => Options::new()
            .with_backend(BackendKind::Sim)
            .open_blocking()?,
        "oclgrind" => Runtime::new(OpenCl::new().with_platform("oclgrind"))?,
        "pocl" => Runtime::new(OpenCl::new().with_platform("portable computing language"))?,
        _ => bail!("`{engine}` is not one of sim, oclgrind and pocl"),
    })
}

/// Times each demo after one run to warm up, and checks the result of every run.
fn measure(engine: &str, demos: &[&Demo], checks: bool) -> Result<()> {
    system::keep_to_one_core()?;
    let runtime = match engine {
        "sim" if checks => Runtime::new(Simulator::new(Config::default().with_checks(true)))?,
        _ => open(engine)?,
    };
    let queue = runtime.queue()?;
    for demo in demos {
        let mut workload = demo.prepare(&queue)?;
        let mut run = || {
            workload.reset()?;
            let (wall, cpu) = (Instant::now(), system::cpu_seconds());
            workload.run()?;
            let times = Times {
                wall: wall.elapsed().as_secs_f64(),
                cpu: system::cpu_seconds() - cpu,
            };
            match workload.mismatch()? {
                Some(difference) => bail!("{} is wrong on {engine}: {difference}", demo.name),
                None => Ok(times),
            }
        };
        run()?;
        let (start, mut runs) = (Instant::now(), Vec::new());
        while runs.len() < MIN_RUNS || start.elapsed() < MIN_TIME {
            runs.push(run()?);
        }
        let median = |time: fn(&Times) -> f64| {
            let mut times: Vec<f64> = runs.iter().map(time).collect();
            times.sort_by(f64::total_cmp);
            times[times.len() / 2]
        };
        println!(
            "{:<10} {:.7} s elapsed {:.7} s CPU",
            demo.name,
            median(|run| run.wall),
            median(|run| run.cpu)
        );
    }
    Ok(())
}

#[cfg(target_os = "linux")]
mod system {
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
    use rustix::time::{ClockId, clock_gettime};

    /// Threads that start later, such as a driver's, inherit the restriction.
    pub fn keep_to_one_core() -> anyhow::Result<()> {
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        Ok(sched_setaffinity(None, &one)?)
    }

    /// The processor time of all this process's threads.
    pub fn cpu_seconds() -> f64 {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn keep_to_one_core() -> anyhow::Result<()> {
        anyhow::bail!("the benchmark runs only on Linux")
    }

    pub fn cpu_seconds() -> f64 {
        f64::NAN
    }
}
