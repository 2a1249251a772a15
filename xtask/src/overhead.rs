//! What agents cost a launch: instructions under Valgrind, which no other load disturbs, and time.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Makes core tell no agent anything, at no cost.
const WITHOUT_AGENTS: &str = "IRONWAVE_BENCH_WITHOUT_AGENTS";
const COUNTED_LAUNCHES: u64 = 12_800;
const TIMED_LAUNCHES: u64 = 100_000;
const ROUNDS: usize = 9;

struct Case<'a> {
    title: &'a str,
    program: &'a Path,
    mode: &'a str,
}

/// Builds the benchmark with agents and without, and prints the table.
pub fn run() -> Result<()> {
    let valgrind = Command::new("valgrind").arg("--version").output();
    valgrind.context("this benchmark counts instructions with valgrind; install it")?;
    let (without, with) = (build(true)?, build(false)?);
    let cases = [
        ("agents compiled out", &without, "none"),
        ("no agent attached", &with, "none"),
        ("summary", &with, "summary"),
        ("trace", &with, "trace"),
    ]
    .map(|(title, program, mode)| Case {
        title,
        program,
        mode,
    });
    let mut fastest = [f64::INFINITY; 4];
    for _ in 0..ROUNDS {
        for (case, fastest) in cases.iter().zip(&mut fastest) {
            *fastest = fastest.min(case.nanos()?);
        }
    }
    println!("| Each launch | Instructions | Ratio | Least time of {ROUNDS} |\n|---|--:|--:|--:|");
    let mut baseline = None;
    for (case, nanos) in cases.iter().zip(fastest) {
        // The difference of two runs leaves out starting and ending.
        let (once, twice) = (case.instructions(1)?, case.instructions(2)?);
        let each = (twice - once) / COUNTED_LAUNCHES as f64;
        let ratio = each / *baseline.get_or_insert(each);
        println!(
            "| {} | {each:.0} | {ratio:.3} | {nanos:.0} ns |",
            case.title
        );
    }
    Ok(std::fs::remove_file(with.with_extension("json"))?)
}

fn build(is_baseline: bool) -> Result<PathBuf> {
    let target = crate::target_dir()?;
    let mut cargo = crate::cargo(&["build", "--release", "--package", "ironwave-agents"]);
    cargo.args(["--example", "overhead", "--target-dir"]);
    match is_baseline {
        true => cargo.env(WITHOUT_AGENTS, "1"),
        false => cargo.env_remove(WITHOUT_AGENTS),
    };
    crate::run(cargo.arg(&target))?;
    let built = target.join("release/examples/overhead");
    let kept = built.with_file_name(if is_baseline { "without" } else { "with" });
    std::fs::copy(&built, &kept)?;
    Ok(kept)
}

impl Case<'_> {
    fn output(&self, command: &mut Command, launches: u64) -> Result<String> {
        command.args([self.mode, &launches.to_string()]);
        let output = command.arg(self.program.with_extension("json")).output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the benchmark failed: {errors}");
        Ok(String::from_utf8(output.stdout)?)
    }

    fn nanos(&self) -> Result<f64> {
        let nanos = self.output(&mut Command::new(self.program), TIMED_LAUNCHES)?;
        Ok(nanos.trim().parse::<f64>()? / TIMED_LAUNCHES as f64)
    }

    fn instructions(&self, rounds: u64) -> Result<f64> {
        let counts = self.program.with_extension("counts");
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--tool=cachegrind", "--cache-sim=no"]);
        valgrind.arg(format!("--cachegrind-out-file={}", counts.display()));
        self.output(valgrind.arg(self.program), rounds * COUNTED_LAUNCHES)?;
        let counts = std::fs::read_to_string(counts)?;
        let total = counts.lines().find_map(|it| it.strip_prefix("summary: "));
        Ok(total.context("valgrind gave no total")?.trim().parse()?)
    }
}
