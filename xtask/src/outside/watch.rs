//! Watches one process of a suite, and reads each test's outcome from what it prints.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// A program that uses no processor for this long hangs.
const HANG: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(250);

/// Of two outcomes of one test, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    OutOfTime,
    Skip,
    Pass,
    Fail,
}

/// The processor time of our children that have ended, and of the process group `group`. Samples
/// go by it, so that a busy machine draws the same tests as an idle one.
pub(super) fn processor_time(group: Option<u32>) -> Duration {
    // After the name come the group at 2, and the times of the process and its children at 11.
    let fields = |dir: &Path| -> Option<Vec<u64>> {
        let stat = fs::read_to_string(dir.join("stat")).ok()?;
        let words = stat.rsplit_once(')')?.1.split_whitespace();
        Some(words.map(|word| word.parse().unwrap_or(0)).collect())
    };
    let ended = fields(Path::new("/proc/self")).map_or(0, |own| own[13] + own[14]);
    let all = group
        .and_then(|_| fs::read_dir("/proc").ok())
        .into_iter()
        .flatten();
    let running = (all.filter_map(|entry| fields(&entry.ok()?.path())))
        .filter(|fields| Some(fields[2] as u32) == group)
        .map(|fields| fields[11..15].iter().sum::<u64>());
    Duration::from_millis(10 * (ended + running.sum::<u64>()))
}

/// Runs a process until it ends, [`processor_time`] reaches `end`, or a test has taken `patience`.
pub(super) fn watch(
    mut command: Command,
    name: &str,
    (end, patience): (Duration, Duration),
    log: &mut impl Write,
) -> Result<Vec<(String, Outcome)>> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).process_group(0);
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.spawn().context("cannot start a suite")?;
    // Its ends of the pipe would keep that open.
    drop(command);
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        let read = BufReader::new(reader).split(b'\n');
        (read.map_while(io::Result::ok)).try_for_each(|line| sender.send(line))
    });
    let (mut outcomes, mut running) = (Vec::new(), None::<(String, Duration)>);
    let (mut used, mut polled, mut busy) = (processor_time(None), Instant::now(), Instant::now());
    let stopped = loop {
        if polled.elapsed() >= POLL {
            let before = std::mem::replace(&mut used, processor_time(Some(child.id())));
            polled = Instant::now();
            if used >= running.as_ref().map_or(end, |(_, limit)| end.min(*limit)) {
                break Some(Outcome::OutOfTime);
            } else if used != before {
                busy = polled;
            } else if busy.elapsed() > HANG {
                break Some(Outcome::Fail);
            }
        }
        let line = match lines.recv_timeout(POLL) {
            Ok(line) => String::from_utf8_lossy(&line).into_owned(),
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break None,
        };
        writeln!(log, "{line}")?;
        if let Some((test, outcome)) = parse(&line) {
            running = outcome.is_none().then(|| (test.into(), used + patience));
            outcomes.extend(outcome.map(|outcome| (test.into(), outcome)));
        }
    };
    if stopped.is_some() {
        let kill = format!("kill -KILL -{}", child.id());
        Command::new("sh").args(["-c", &kill]).status()?;
    }
    let status = child.wait()?;
    let has_failure = outcomes.iter().any(|(_, it)| *it == Outcome::Fail);
    let crashed = running.is_some() || !(status.success() || has_failure);
    if let Some(outcome) = stopped.or(crashed.then_some(Outcome::Fail)) {
        let rest = || format!("the rest of {name}");
        outcomes.push((running.map_or_else(rest, |(test, _)| test), outcome));
    }
    Ok(outcomes)
}

/// The test that a line of GoogleTest, libtest or ggml is about, and its outcome unless it only starts.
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
    if let Some((test, verdict)) = line
        .strip_prefix("test ")
        .and_then(|it| it.split_once(" ... "))
    {
        // What a test prints comes before its verdict, and its process's status tells of a failure.
        let outcome = match verdict {
            "ok" => Outcome::Pass,
            "FAILED" => Outcome::Fail,
            "ignored" => Outcome::Skip,
            _ => return None,
        };
        return Some((test.split_whitespace().last()?, Some(outcome)));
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
        command.args(["-c", script]);
        let limits = (Duration::MAX, Duration::from_secs(patience));
        watch(command, "p", limits, &mut io::sink()).unwrap()
    }

    #[test]
    fn a_crash_fails_the_running_test_or_else_the_program() {
        let script = "echo '[ RUN      ] a.b'; echo 'x[       OK ] a.b (1 ms)'";
        let crashed = watched(&format!("{script}; echo '[ RUN      ] a.c'"), 600);
        assert_eq!(crashed, [("a.b".into(), Pass), ("a.c".into(), Fail)]);
        let late = watched(&format!("{script}; exit 3"), 600);
        assert_eq!(late[1], ("the rest of p".into(), Fail));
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
