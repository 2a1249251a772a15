//! Runs a suite's programs for a given time, and reads each test's outcome from what they print.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::root::{HOME, Root};
use super::suites::{Suite, Tests};

const GGML: &str = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops";

/// A test that takes more than this share of a sample is stopped, so that others get their turn.
const TEST_SHARE: u32 = 15;

/// Of two outcomes of one test, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    OutOfTime,
    Skip,
    Pass,
    Fail,
}

/// One process.
struct Run {
    /// What its outcomes are filed under when they belong to no test.
    name: String,
    words: Vec<String>,
}

/// The outcomes of the tests that `suite` gets to in `time`. All output goes to `log`.
pub(super) fn run(
    root: &Root,
    suite: &Suite,
    time: Duration,
    log: &Path,
) -> Result<BTreeMap<String, Outcome>> {
    let mut log = File::create(log).with_context(|| format!("cannot write {}", log.display()))?;
    let (runs, end) = (runs(root, suite)?, Instant::now() + time);
    let patience = if suite.is_sampled() {
        time / TEST_SHARE
    } else {
        time
    };
    let mut outcomes = BTreeMap::new();
    for run in runs.iter().take_while(|_| Instant::now() < end) {
        // One operation can have thousands of cases, and ggml does not say when one starts.
        let end = match suite.tests {
            Tests::Ggml => end.min(Instant::now() + patience / 2),
            _ => end,
        };
        writeln!(log, "$ {}", run.words.join(" "))?;
        let mut command = under_ironwave(root, end - Instant::now(), &run.words);
        for (test, outcome) in watch(&mut command, &run.name, patience, &mut log)? {
            let known = outcomes.entry(test).or_insert(outcome);
            *known = outcome.max(*known);
        }
    }
    Ok(outcomes)
}

/// `timeout` ends the program's children too, when its time is up or it gets a signal.
fn under_ironwave(root: &Root, time: Duration, words: &[String]) -> Command {
    let (seconds, program) = (
        (time.as_secs() + 1).to_string(),
        format!("{HOME}/bin/ironwave"),
    );
    let mut command = root.command(&["timeout", "--kill-after=5", &seconds, &program]);
    command.args(["run", "--", "env"]).args(words);
    command
}

fn runs(root: &Root, suite: &Suite) -> Result<Vec<Run>> {
    let run = |name: &str, line: String| Run {
        name: name.into(),
        words: line.split_whitespace().map(String::from).collect(),
    };
    let mut runs = Vec::new();
    match suite.tests {
        Tests::Script => {
            let name = suite.name;
            let line = format!("PYTHONPATH={HOME}/{name} python3 {HOME}/scripts/use_{name}.py");
            runs.push(run(name, line));
        }
        Tests::Ggml => {
            let words = [GGML, "--list-ops"].map(String::from);
            let list = crate::output(&mut under_ironwave(root, Duration::from_secs(60), &words))?;
            for name in list.lines().filter_map(|line| line.strip_prefix("  ")) {
                runs.push(run(
                    name,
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
            for (shard, seed) in (0..shards).zip(1..) {
                runs.extend(files.iter().map(|name| {
                    let line = format!(
                        "GTEST_TOTAL_SHARDS={shards} GTEST_SHARD_INDEX={shard} GTEST_SHUFFLE=1 \
                         GTEST_RANDOM_SEED={seed} GTEST_LISTENER=PASS_LINE_IN_LOG {dir}/{name} {arguments}"
                    );
                    run(name, line)
                }));
            }
        }
    }
    Ok(runs)
}

/// Runs a process until it ends, or one of its tests has taken `patience`.
fn watch(
    command: &mut Command,
    name: &str,
    patience: Duration,
    log: &mut impl Write,
) -> Result<Vec<(String, Outcome)>> {
    let (reader, writer) = io::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let mut child = command.spawn().context("cannot start a suite")?;
    // Our ends of the pipe would keep it open.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        let mut read = BufReader::new(reader)
            .split(b'\n')
            .map_while(io::Result::ok);
        read.try_for_each(|line| sender.send(line))
    });
    let (mut outcomes, mut running) = (Vec::new(), None::<(String, Instant)>);
    let mut is_stopped = false;
    while !is_stopped {
        let left = |(_, start): &(_, Instant)| patience.saturating_sub(start.elapsed());
        match lines.recv_timeout(running.as_ref().map_or(Duration::MAX, left)) {
            Ok(line) => {
                let line = String::from_utf8_lossy(&line);
                writeln!(log, "{line}")?;
                match parse(&line) {
                    Some((test, None)) => running = Some((test.into(), Instant::now())),
                    Some((test, Some(outcome))) => {
                        outcomes.push((test.into(), outcome));
                        running = None;
                    }
                    None => {}
                }
            }
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                crate::run(
                    Command::new("sh")
                        .arg("-c")
                        .arg(format!("kill {}", child.id())),
                )?;
                is_stopped = true;
            }
        }
    }
    let status = child.wait()?;
    let has_failure = outcomes
        .iter()
        .any(|(_, outcome)| *outcome == Outcome::Fail);
    let test = running.map(|(test, _)| test);
    if is_stopped || status.code() == Some(124) {
        outcomes.push((
            test.unwrap_or(format!("the rest of {name}")),
            Outcome::OutOfTime,
        ));
    } else if test.is_some() || !(status.success() || has_failure) {
        outcomes.push((test.unwrap_or(format!("{name} ({status})")), Outcome::Fail));
    }
    Ok(outcomes)
}

/// The test that a line of GoogleTest or ggml is about, and its outcome unless it only starts.
fn parse(line: &str) -> Option<(&str, Option<Outcome>)> {
    let marks = [
        ("[ RUN      ] ", None),
        ("[       OK ] ", Some(Outcome::Pass)),
        ("[  SKIPPED ] ", Some(Outcome::Skip)),
        ("[  FAILED  ] ", Some(Outcome::Fail)),
    ];
    for (mark, outcome) in marks {
        if let Some((_, rest)) = line.split_once(mark) {
            // The summary repeats the marks, with counts and with names that have no time.
            let is_summary = outcome.is_some() && !rest.ends_with(" ms)");
            return Some((rest.split([' ', ',']).next()?, outcome)).filter(|_| !is_summary);
        }
    }
    let end = line.rfind("): ")? + 1;
    let outcome = match &line[end..] {
        verdict if verdict.contains("mFAIL") => Outcome::Fail,
        verdict if verdict.contains("mOK") => Outcome::Pass,
        verdict if verdict.contains("not supported") => Outcome::Skip,
        _ => return None,
    };
    Some((line[..end].rsplit("  ").next()?, Some(outcome)))
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Fail, OutOfTime, Pass, Skip};
    use super::*;

    fn watched(script: &str, patience: u64) -> Vec<(String, Outcome)> {
        let mut command = Command::new("sh");
        let patience = Duration::from_secs(patience);
        watch(command.args(["-c", script]), "p", patience, &mut io::sink()).unwrap()
    }

    #[test]
    fn a_crash_fails_the_running_test_or_else_the_program() {
        let script = "echo '[ RUN      ] a.b'; echo 'x[       OK ] a.b (1 ms)'";
        let crashed = watched(&format!("{script}; echo '[ RUN      ] a.c'"), 600);
        assert_eq!(crashed, [("a.b".into(), Pass), ("a.c".into(), Fail)]);
        let late = watched(&format!("{script}; exit 3"), 600);
        assert_eq!(late[1], ("p (exit status: 3)".into(), Fail));
        let slow = watched("echo '[ RUN      ] a.b'; exec sleep 600", 0);
        assert_eq!(slow, [("a.b".into(), OutOfTime)]);
    }

    #[test]
    fn verdicts_are_told_from_summaries() {
        let failed = parse("[  FAILED  ] a/b.c/0, where GetParam() = 3 (2 ms)");
        assert_eq!(failed, Some(("a/b.c/0", Some(Fail))));
        assert_eq!(parse("[  FAILED  ] 1 test, listed below:"), None);
        let wrong = parse("[ADD] ERR = 1 > 0   ADD(n=[1,2]): \x1b[1;31mFAIL\x1b[0m");
        assert_eq!(wrong, Some(("ADD(n=[1,2])", Some(Fail))));
        let absent = parse("  ADD(n=1): not supported [ROCm0] ");
        assert_eq!(absent, Some(("ADD(n=1)", Some(Skip))));
    }
}
