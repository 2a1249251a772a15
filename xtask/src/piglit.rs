//! Runs piglit's OpenCL tests on the simulator, against a list of those that do not pass.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

/// Each line is an outcome, a tab, a test's name or a prefix and `*`, a tab, and the reason.
const EXPECTED: &str = include_str!("../piglit-expected.tsv");
const PROFILE: &str = "tests/cl.xml.gz";
const SECONDS_PER_TEST: &str = "600";

/// One of piglit's tests.
#[derive(Clone, Debug)]
pub struct Test {
    /// Piglit's name for it.
    pub name: String,
    root: PathBuf,
    /// The program, and its arguments.
    command: Vec<PathBuf>,
}

/// Where piglit is installed: `PIGLIT_DIR`, or Debian's place for it.
pub fn installation() -> Option<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH);
    let root = PathBuf::from(std::env::var_os("PIGLIT_DIR").unwrap_or(debian.into()));
    root.join(PROFILE).exists().then_some(root)
}

/// The tests of piglit's `cl` profile by name, without that of sharing with EGL.
pub fn tests(root: &Path) -> Result<Vec<Test>> {
    let profile = Command::new("gzip")
        .arg("-dc")
        .arg(root.join(PROFILE))
        .output();
    let profile = String::from_utf8(profile.context("cannot run gzip")?.stdout)?;
    let profile = roxmltree::Document::parse(&profile).context("cannot read piglit's profile")?;
    let mut tests = Vec::new();
    for node in profile
        .descendants()
        .filter(|node| node.has_tag_name("Test"))
    {
        // A value is a Python string or a list of them.
        let option = |name: &str| -> Option<Vec<&str>> {
            let option = node
                .children()
                .find(|it| it.attribute("name") == Some(name))?;
            Some(
                option
                    .attribute("value")?
                    .split('\'')
                    .skip(1)
                    .step_by(2)
                    .collect(),
            )
        };
        let name = node
            .attribute("name")
            .context("a test has no name")?
            .to_owned();
        let command = match (option("command").as_deref(), option("filename").as_deref()) {
            (Some([program, rest @ ..]), _) => {
                let program = root.join("bin").join(program);
                [program]
                    .into_iter()
                    .chain(rest.iter().map(PathBuf::from))
                    .collect()
            }
            (_, Some([file])) => vec![root.join("bin/cl-program-tester"), root.join(file)],
            _ => bail!("piglit's test `{name}` has no command"),
        };
        if !name.starts_with("interop@") {
            let root = root.to_owned();
            tests.push(Test {
                name,
                root,
                command,
            });
        }
    }
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tests)
}

impl Test {
    /// Runs it with `icd` as the only driver, and gives its outcome: `pass`, `skip` or `fail`.
    /// One that is not the expected one is an error, even a pass.
    pub fn check(&self, icd: &Path) -> Result<&'static str> {
        let mut command = Command::new("timeout");
        command
            .arg(SECONDS_PER_TEST)
            .args(&self.command)
            .current_dir(&self.root);
        command
            .env("OCL_ICD_VENDORS", icd)
            .env("IRONWAVE_BACKEND", "sim");
        let output = command.output().context("cannot run timeout")?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let outcome = if output.status.success() {
            outcome(&printed)
        } else {
            "fail"
        };
        let (expected, reason) = expectation(&self.name);
        ensure!(
            outcome == expected,
            "{} should {expected} ({reason}), and did {outcome}:\n{printed}{}",
            self.name,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(outcome)
    }
}

/// A test that gives no verdict, or has a part that fails, has failed.
fn outcome(printed: &str) -> &'static str {
    let verdicts: Vec<&str> = printed
        .lines()
        .filter(|line| line.starts_with("PIGLIT: "))
        .collect();
    let says = |what: &str| {
        verdicts
            .iter()
            .any(|line| line.contains(&format!("{{\"result\": \"{what}\"")))
    };
    let has_failure = verdicts.iter().any(|line| line.contains(": \"fail\""));
    ["pass", "skip"]
        .into_iter()
        .find(|what| !has_failure && says(what))
        .unwrap_or("fail")
}

/// The expected outcome of a test, and the reason.
pub fn expectation(name: &str) -> (&'static str, &'static str) {
    let listed = EXPECTED.lines().find_map(|line| {
        let (outcome, rest) = line.split_once('\t')?;
        let (pattern, reason) = rest.split_once('\t')?;
        let matches = pattern
            .strip_suffix('*')
            .map_or(pattern == name, |prefix| name.starts_with(prefix));
        matches.then_some((outcome, reason))
    });
    listed.unwrap_or(("pass", "it is not in piglit-expected.tsv"))
}

/// Builds the ICD and runs the tests whose names contain `filter`. Gives whether all were as expected.
pub fn run(filter: &str) -> Result<bool> {
    let root =
        installation().context("piglit is missing: install the package, or set PIGLIT_DIR")?;
    let mut tests = tests(&root)?;
    tests.retain(|test| test.name.contains(filter));
    ensure!(!tests.is_empty(), "no test's name contains `{filter}`");
    crate::run(&mut crate::cargo(&[
        "build",
        "--package",
        "ironwave-capi-cl",
    ]))?;
    let icd = std::env::current_exe()?.with_file_name("libironwave_cl.so");

    let mut counts = BTreeMap::<&str, usize>::new();
    for (number, test) in (1..).zip(&tests) {
        let outcome = test.check(&icd).unwrap_or_else(|error| {
            println!("{error}");
            "unexpected"
        });
        println!("[{number}/{}] {outcome}: {}", tests.len(), test.name);
        *counts.entry(outcome).or_default() += 1;
    }
    let summary: Vec<String> = counts
        .iter()
        .map(|(what, count)| format!("{count} {what}"))
        .collect();
    println!("{}", summary.join(", "));
    Ok(!counts.contains_key("unexpected"))
}

#[cfg(test)]
mod tests {
    use super::outcome;

    #[test]
    fn only_a_clean_verdict_counts() {
        let (part, pass) = (
            "PIGLIT: {\"subtest\": {\"a\" : \"fail\"}}\n",
            "PIGLIT: {\"result\": \"pass\" }\n",
        );
        assert_eq!(
            [pass, "", &[part, pass].concat()].map(outcome),
            ["pass", "fail", "fail"]
        );
    }
}
