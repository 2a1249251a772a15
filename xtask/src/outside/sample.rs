//! Draws a suite's tests until its time is spent.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::root::{HOME, Root};
use super::suites::{Suite, Tests};
use super::watch::{Outcome, processor_time, watch};
use super::{conformance, table};

const GGML: &str = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops";

/// A test of a sample is stopped after this much processor time, so that others get their turn.
const PATIENCE: Duration = Duration::from_secs(20);

/// One process.
struct Run {
    /// What its outcomes are filed under when they belong to no test.
    name: String,
    words: Vec<String>,
    shard: u32,
}

/// The outcomes of the tests that `suite` gets to in `time`, from its run number `first` on.
/// All output goes to `log`.
pub(super) fn run(
    root: &Root,
    suite: &Suite,
    runtime: &str,
    (first, time): (usize, Duration),
    log: &Path,
) -> Result<BTreeMap<String, Outcome>> {
    let mut log = File::create(log).with_context(|| format!("cannot write {}", log.display()))?;
    let mut runs = runs(root, suite)?;
    let first = first % runs.len().max(1);
    runs.rotate_left(first);
    let end = processor_time(None) + time;
    let patience = match suite.is_sampled() {
        true => PATIENCE,
        false => time,
    };
    let mut outcomes = BTreeMap::new();
    for run in runs.iter().take_while(|_| processor_time(None) < end) {
        // One operation can have thousands of cases, and ggml does not say when one starts.
        // About 30 operations need more than their share.
        let end = match suite.tests {
            Tests::Ggml => end.min(processor_time(None) + (time / 32).max(PATIENCE / 6)),
            _ => end,
        };
        if let Tests::Table { table, shards, .. } = suite.tests {
            let part = root
                .path("/tmp")
                .join(table.rsplit('/').next().unwrap_or(table));
            table::copy_shard(&root.path(table), &part, run.shard, shards)?;
        }
        writeln!(log, "$ {}", run.words.join(" "))?;
        let command = under_ironwave(root, runtime, &run.words);
        for (test, outcome) in watch(command, &run.name, (end, patience), &mut log)? {
            let known = outcomes.entry(test).or_insert(outcome);
            *known = outcome.max(*known);
        }
    }
    Ok(outcomes)
}

fn under_ironwave(root: &Root, runtime: &str, words: &[String]) -> Command {
    let mut command = root.command(&[
        &format!("{HOME}/bin/ironwave"),
        "run",
        "--runtime",
        runtime,
        "--",
        "env",
    ]);
    command.args(words);
    command
}

fn runs(root: &Root, suite: &Suite) -> Result<Vec<Run>> {
    let run = |name: &str, shard: u32, line: String| Run {
        name: name.into(),
        shard,
        words: line.split_whitespace().map(String::from).collect(),
    };
    // Some of AMD's programs print no line for a pass unless they are asked.
    let shuffled = |shard: u32| {
        let seed = shard + 1;
        format!("GTEST_SHUFFLE=1 GTEST_RANDOM_SEED={seed} GTEST_LISTENER=PASS_LINE_IN_LOG")
    };
    let mut runs = Vec::new();
    match suite.tests {
        Tests::Script => {
            let name = suite.name;
            let line = format!("PYTHONPATH={HOME}/{name} python3 {HOME}/scripts/use_{name}.py");
            runs.push(run(name, 0, line));
        }
        Tests::Conformance { hip } => {
            let lines = conformance::command_lines(root, hip)?;
            runs.extend(lines.into_iter().map(|line| run(suite.name, 0, line)));
        }
        Tests::Ggml => {
            let words = [GGML, "--list-ops"].map(String::from);
            let list = crate::output(&mut under_ironwave(root, "ironwave", &words))?;
            for name in list.lines().filter_map(|line| line.strip_prefix("  ")) {
                runs.push(run(
                    name,
                    0,
                    format!("stdbuf -oL {GGML} test -b ROCm0 -o {name}"),
                ));
            }
        }
        Tests::Google {
            programs,
            arguments,
            shards,
        } => {
            let (package, prefix) = programs.split_once('/').unwrap_or_default();
            let dir = format!("/usr/libexec/rocm/{package}");
            let files =
                fs::read_dir(root.path(&dir)).with_context(|| format!("cannot list {dir}"))?;
            let files = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
            let mut files: Vec<String> = files.filter(|name| name.starts_with(prefix)).collect();
            files.sort();
            for shard in 0..shards {
                let part = format!("GTEST_TOTAL_SHARDS={shards} GTEST_SHARD_INDEX={shard}");
                let line = |name| format!("{part} {} {dir}/{name} {arguments}", shuffled(shard));
                runs.extend(files.iter().map(|name| run(name, shard, line(name))));
            }
        }
        Tests::Table {
            command, shards, ..
        } => {
            let line = |shard| format!("{} {command}", shuffled(shard));
            runs.extend((0..shards).map(|shard| run(suite.name, shard, line(shard))));
        }
    }
    Ok(runs)
}
