//! Sums up what `cargo test` prints.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Command;

use anyhow::{Context, Result};

#[derive(Default)]
pub(crate) struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
    /// Those of the skipped whose reason begins with `excluded: `, which no tool would help.
    excluded: usize,
    /// The test program that is running.
    target: String,
    /// It has printed a summary with a failure.
    target_failed: bool,
    skips: Vec<String>,
    failures: Vec<String>,
}

impl Tally {
    /// Runs cargo, passes its output on and counts it, and gives whether cargo succeeded.
    pub fn follow(&mut self, mut cargo: Command) -> Result<bool> {
        // One pipe for both streams keeps each test after the line that names its target.
        let (reader, writer) = io::pipe()?;
        let spawned = cargo.stdout(writer.try_clone()?).stderr(writer).spawn();
        let mut child = spawned.context("cannot run cargo")?;
        drop(cargo);
        for line in BufReader::new(reader).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            // The verdict stands even if nobody reads the text.
            let _ = writeln!(io::stdout(), "{line}");
            self.read(&line);
        }
        Ok(child.wait()?.success())
    }

    /// Counts a test that cargo was not asked to run.
    pub fn skip(&mut self, name_and_reason: &str) {
        self.skipped += 1;
        self.skips.push(name_and_reason.into());
    }

    fn read(&mut self, line: &str) {
        let line = line.trim();
        if let Some(target) = target_name(line) {
            (self.target, self.target_failed) = (target, false);
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            let count = |what: &str| {
                let count = summary.split(';').find_map(|part| part.strip_suffix(what));
                count
                    .and_then(|count| count.split_whitespace().last()?.parse().ok())
                    .unwrap_or(0)
            };
            self.passed += count("passed");
            self.failed += count("failed");
            self.skipped += count("ignored");
            self.target_failed |= count("failed") > 0;
        } else if line.starts_with("error: test failed") && !self.target_failed {
            self.failed += 1;
            self.failures
                .push(format!("{}: the test program crashed", self.target));
        } else if let Some((test, outcome)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ... "))
        {
            // libtest-mimic puts a test's kind before its name, and libtest a reason after it.
            let (kind, name) = test
                .trim()
                .strip_prefix('[')
                .and_then(|rest| rest.split_once("] "))
                .unwrap_or(("", test));
            let name = format!("{}: {}", self.target, name.trim());
            if let Some(rest) = outcome.strip_prefix("ignored") {
                let reasons = [kind, rest.trim_start_matches([',', ' '])];
                let reason = reasons
                    .into_iter()
                    .find(|reason| !reason.is_empty())
                    .unwrap_or("no reason given");
                self.excluded += usize::from(reason.starts_with("excluded: "));
                self.skips.push(format!("{name} ({reason})"));
            } else if outcome.starts_with("FAILED") {
                self.failures.push(name);
            }
        }
    }

    /// The summary, and whether the run counts as a success.
    pub fn conclude(&self, cargo_succeeded: bool, may_skip: bool) -> (String, bool) {
        let mut lines = Vec::new();
        for (title, items) in [("Skipped:", &self.skips), ("Failed:", &self.failures)] {
            lines.extend(items.first().map(|_| title.to_owned()));
            lines.extend(items.iter().map(|item| format!("  {item}")));
        }
        let errors = [
            (
                !cargo_succeeded && self.failed == 0,
                "the tests did not build or did not all run",
            ),
            (
                cargo_succeeded && self.passed + self.skipped == 0,
                "no test ran",
            ),
            (
                !may_skip && self.skipped > self.excluded,
                "--no-skip was given, and tests were skipped",
            ),
        ];
        lines.extend(
            errors
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, text)| format!("error: {text}")),
        );
        lines.push(format!(
            "{} passed, {} failed, {} skipped",
            self.passed, self.failed, self.skipped
        ));
        (
            lines.join("\n"),
            cargo_succeeded && self.failed == 0 && errors.iter().all(|(applies, _)| !applies),
        )
    }
}

/// The name in `Running tests/x.rs (target/debug/deps/x-0123)` or `Doc-tests x`.
fn target_name(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("Doc-tests ") {
        return Some(format!("{name} docs"));
    }
    let program = line
        .strip_prefix("Running ")?
        .strip_suffix(')')?
        .rsplit(['/', '\\'])
        .next()?;
    Some(program.rsplit_once('-')?.0.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSING: &str = "
     Running tests/compiler/main.rs (target/debug/deps/compiler-7d9b4d7a)
test [needs clang] builds   ... ignored
test               parses   ... ok
test result: ok. 1 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.01s
     Running unittests src/lib.rs (target/debug/deps/core-a5812847)
test queue::slow ... ignored, takes an hour
test result: ok. 12 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.01s";

    const FAILING: &str = "
     Running tests/a.rs (target/debug/deps/a-01)
test wrong ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.01s
error: test failed, to rerun pass `-p x --test a`
     Running tests/b.rs (target/debug/deps/b-02)
error: test failed, to rerun pass `-p x --test b`";

    fn tally(output: &str) -> Tally {
        let mut tally = Tally::default();
        output.lines().for_each(|line| tally.read(line));
        tally
    }

    #[test]
    fn skips_are_named_and_fail_only_when_forbidden() {
        let report = "Skipped:\n  compiler: builds (needs clang)\n  core: queue::slow (takes an hour)\n\
            13 passed, 0 failed, 2 skipped";
        assert_eq!(tally(PASSING).conclude(true, true), (report.into(), true));
        assert!(!tally(PASSING).conclude(true, false).1);
    }

    #[test]
    fn an_exclusion_passes_where_skips_are_forbidden() {
        let output = PASSING.replace("needs clang", "excluded: no keys");
        let output = output.replace("takes an hour", "excluded: a driver's defect");
        assert!(tally(&output).conclude(true, false).1);
    }

    #[test]
    fn a_crash_counts_as_a_failure() {
        let report =
            "Failed:\n  a: wrong\n  b: the test program crashed\n0 passed, 2 failed, 0 skipped";
        assert_eq!(tally(FAILING).conclude(false, true), (report.into(), false));
    }

    #[test]
    fn a_run_without_results_is_no_success() {
        assert!(!tally("error: could not compile").conclude(false, true).1);
        assert!(!tally("").conclude(true, true).1);
    }
}
