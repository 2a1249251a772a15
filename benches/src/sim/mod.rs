//! Times the simulator beside PoCL, Intel's OpenCL for CPUs and Oclgrind.
//!
//! Arguments name parts and kernels; with none of either, all run. `measure PLATFORM WORK SCALE
//! CORES` makes one measurement in this process, which suits a profiler.

mod engine;
mod kernels;
mod many;
mod measure;
mod opencl;
mod schedules;

use std::panic::resume_unwind;

use anyhow::{Result, bail, ensure};

use crate::sim::engine::Engine::{Avx2, Intel, Ironwave, Oclgrind, Pocl, Pocl7};
use crate::sim::engine::Trial;
use crate::sim::kernels::KERNELS;

/// It prints its table, and gives the goals that it measured.
type Part = fn(&[&str]) -> Result<Vec<Goal>>;

const PARTS: [(&str, Part); 8] = [
    ("plain", plain),
    ("checks", checks),
    ("oclgrind", oclgrind),
    ("cores", cores),
    ("launches", launches),
    ("schedules", fresh_runtimes),
    ("growth", growth),
    ("many", many_objects),
];
/// How many times the usual work a large launch has.
const LARGE: usize = 10;

struct Goal {
    what: String,
    ratio: f64,
    allowed: std::ops::RangeInclusive<f64>,
}

fn at_least(what: &str, ratio: f64, least: f64) -> Goal {
    let (what, allowed) = (format!("{what} (at least {least})"), least..=f64::INFINITY);
    Goal {
        what,
        ratio,
        allowed,
    }
}

fn at_most(what: &str, ratio: f64, most: f64) -> Goal {
    let (what, allowed) = (format!("{what} (at most {most})"), 0.0..=most);
    Goal {
        what,
        ratio,
        allowed,
    }
}

/// Runs the parts and the kernels that `words` name. A missed goal is an error.
pub fn run(words: &[&str]) -> Result<()> {
    if let ["measure", platform, work, scale, cores] = words[..] {
        return measure::run(platform, work, scale.parse()?, cores.parse()?);
    }
    let parts: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
    let kernels: Vec<&str> = KERNELS.iter().map(|kernel| kernel.name).collect();
    if let Some(word) = (words.iter()).find(|it| !parts.contains(it) && !kernels.contains(it)) {
        bail!(
            "`{word}` is no part ({}) or kernel ({})",
            parts.join(", "),
            kernels.join(", ")
        );
    }
    let [parts, kernels] = [parts, kernels].map(|mut names| {
        if names.iter().any(|name| words.contains(name)) {
            names.retain(|name| words.contains(name));
        }
        names
    });
    let mut goals = Vec::new();
    for (_, part) in PARTS.iter().filter(|(name, _)| parts.contains(name)) {
        goals.extend(part(&kernels)?);
        println!();
    }
    let is_met = |goal: &Goal| goal.allowed.contains(&goal.ratio);
    for goal in &goals {
        let verdict = if is_met(goal) { "" } else { ": MISSED" };
        println!("{:9.2}  {}{verdict}", goal.ratio, goal.what);
    }
    ensure!(goals.iter().all(is_met), "a goal was missed");
    Ok(())
}

/// Prints a row for each name, and gives the geometric mean of each column.
fn table<const N: usize>(
    title: &str,
    columns: [&str; N],
    names: &[&str],
    row: impl Fn(Trial<'_>) -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let print = |name: &str, cells: [String; N]| {
        println!(
            "{name:22}{}",
            cells.map(|cell| format!("{cell:>14}")).concat()
        );
    };
    print(title, columns.map(String::from));
    let mut means = [1.0; N];
    for name in names {
        let cells = row(Trial::new(name))?;
        print(name, cells.map(|cell| format!("{cell:.2}")));
        for (mean, cell) in means.iter_mut().zip(cells) {
            *mean *= cell.powf(1.0 / names.len() as f64);
        }
    }
    if names.len() > 1 {
        print("geometric mean", means.map(|mean| format!("{mean:.2}")));
    }
    Ok(means)
}

fn milliseconds(trial: Trial<'_>, engine: engine::Engine) -> Result<f64> {
    Ok(trial.on(engine)?.seconds * 1e3)
}

fn plain(kernels: &[&str]) -> Result<Vec<Goal>> {
    let columns = ["Ironwave ms", "with AVX2 ms", "PoCL 7 ms", "Intel ms"];
    let [ours, narrow, pocl, intel] = table("NO CHECKS", columns, kernels, |trial| {
        let time = |engine| milliseconds(trial, engine);
        Ok([time(Ironwave)?, time(Avx2)?, time(Pocl7)?, time(Intel)?])
    })?;
    println!("{:.2} times as fast as Intel's", intel / ours);
    Ok(vec![
        at_least("no checks, against PoCL 7", pocl / ours, 2.0),
        at_least("the same with AVX2", pocl / narrow, 1.0),
    ])
}

fn checks(kernels: &[&str]) -> Result<Vec<Goal>> {
    let [ours, pocl] = table(
        "ALL CHECKS",
        ["Ironwave ms", "PoCL 7 ms"],
        kernels,
        |trial| {
            let checked = Trial {
                checks: true,
                ..trial
            };
            Ok([
                milliseconds(checked, Ironwave)?,
                milliseconds(trial, Pocl7)?,
            ])
        },
    )?;
    Ok(vec![at_least(
        "all checks, against PoCL 7",
        pocl / ours,
        0.7,
    )])
}

fn oclgrind(kernels: &[&str]) -> Result<Vec<Goal>> {
    // Oclgrind's checks crash on this one.
    let kernels = &Vec::from_iter(kernels.iter().copied().filter(|it| *it != "softmax"));
    let [plain, checked] = table(
        "AGAINST OCLGRIND",
        ["no checks", "all checks"],
        kernels,
        |trial| {
            let ratio = |checks| {
                let time = |engine| milliseconds(Trial { checks, ..trial }, engine);
                anyhow::Ok(time(Oclgrind)? / time(Ironwave)?)
            };
            Ok([ratio(false)?, ratio(true)?])
        },
    )?;
    Ok(vec![
        at_least("no checks, against Oclgrind", plain, 250.0),
        at_least("all checks, against Oclgrind", checked, 100.0),
    ])
}

/// A core's speed can change from one second to the next, so each figure is the best of some turns.
fn cores(kernels: &[&str]) -> Result<Vec<Goal>> {
    const TURNS: usize = 4;
    let columns = ["one core ms", "two cores ms", "gain", "ceiling"];
    let [.., gain, _] = table("LARGE LAUNCHES", columns, kernels, |mut trial| {
        trial.scale = LARGE;
        let mut best = [f64::INFINITY; 3];
        for _ in 0..TURNS {
            let time = |cores| milliseconds(Trial { cores, ..trial }, Ironwave);
            for (best, time) in best
                .iter_mut()
                .zip([time(1)?, time(2)?, side_by_side(trial)?])
            {
                *best = best.min(time);
            }
        }
        let [one, two, apart] = best;
        Ok([one, two, one / two, one / apart])
    })?;
    Ok(vec![at_least("two cores, against one", gain, 1.7)])
}

/// The milliseconds for each run that two processes achieve at once, sharing nothing.
fn side_by_side(trial: Trial<'_>) -> Result<f64> {
    let rates = std::thread::scope(|scope| {
        let run = |core: usize| {
            scope.spawn(move || {
                measure::keep_to(core..core + 1)?;
                Ok(1.0 / milliseconds(trial, Ironwave)?)
            })
        };
        [0, 1]
            .map(run)
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    Ok(1.0 / rates.into_iter().sum::<Result<f64>>()?)
}

fn launches(_: &[&str]) -> Result<Vec<Goal>> {
    let columns = ["Ironwave us", "checked us", "PoCL us", "x PoCL"];
    let [.., ratio] = table("EACH LAUNCH", columns, &["tiny"], |trial| {
        let time = |engine, checks| {
            let seconds = Trial { checks, ..trial }.on(engine)?.seconds;
            anyhow::Ok(seconds * 1e6 / measure::LAUNCHES as f64)
        };
        let (ours, pocl) = (time(Ironwave, false)?, time(Pocl, false)?);
        Ok([ours, time(Ironwave, true)?, pocl, pocl / ours])
    })?;
    Ok(vec![at_least("tiny launches, against PoCL", ratio, 3.0)])
}

fn fresh_runtimes(_: &[&str]) -> Result<Vec<Goal>> {
    let goal = |from: &str| {
        let columns = ["Ironwave", "PoCL", "x PoCL"];
        let [.., ratio] = table("TESTS A SECOND", columns, &[from], |trial| {
            let (ours, pocl) = (trial.on(Ironwave)?.seconds, trial.on(Pocl)?.seconds);
            Ok([1.0 / ours, 1.0 / pocl, pocl / ours])
        })?;
        let what = format!("fresh runtimes with a program from {from}, against PoCL");
        Ok(at_least(&what, ratio, 20.0))
    };
    ["source", "binary"].into_iter().map(goal).collect()
}

const GROWTH: [&str; 4] = ["time", "memory", "checked time", "checked memory"];
/// The most that a cost may grow by.
const LINEAR: f64 = 11.0;

/// What ten times the work multiplies the costs of [`GROWTH`] by.
fn grow(trial: Trial<'_>) -> Result<[f64; 4]> {
    let grow = |checks: bool| {
        let cost = |scale| {
            Trial {
                checks,
                scale,
                ..trial
            }
            .on(Ironwave)
        };
        let (small, large) = (cost(1)?, cost(LARGE)?);
        anyhow::Ok([large.seconds / small.seconds, large.bytes / small.bytes])
    };
    let ([a, b], [c, d]) = (grow(false)?, grow(true)?);
    Ok([a, b, c, d])
}

fn growth(kernels: &[&str]) -> Result<Vec<Goal>> {
    let names = [kernels, &["tiny"]].concat();
    let means = table("TEN TIMES THE WORK", GROWTH, &names, grow)?;
    let goal = |(what, ratio)| at_most(&format!("{what} at ten times the work"), ratio, LINEAR);
    Ok(GROWTH.into_iter().zip(means).map(goal).collect())
}

/// Each case must meet the goal by itself.
fn many_objects(_: &[&str]) -> Result<Vec<Goal>> {
    let goals = std::cell::RefCell::new(Vec::new());
    let names = many::CASES.map(|case| case.name);
    table("TEN TIMES AS MANY", GROWTH, &names, |trial| {
        let ratios = grow(trial)?;
        let what = format!("the steepest cost of ten times the {}", trial.work);
        let steepest = ratios.into_iter().fold(0.0, f64::max);
        goals.borrow_mut().push(at_most(&what, steepest, LINEAR));
        Ok(ratios)
    })?;
    Ok(goals.into_inner())
}
