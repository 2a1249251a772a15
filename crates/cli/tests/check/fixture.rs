//! A directory to check programs in, and what a check gave.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use ironwave_report::{Kind, Report};
use libtest_mimic::Trial;
use tempfile::TempDir;

pub const IRONWAVE: &str = env!("CARGO_BIN_EXE_ironwave");

/// What a test needs, and a shell command that succeeds if it is there.
pub type Need = (&'static str, &'static str);

pub const HIPCC: Need = ("hipcc", "command -v hipcc");
pub const OPENCL: Need = ("cc and OpenCL", "cc -E -include CL/cl.h -xc /dev/null");

pub fn is_met((_, probe): Need) -> bool {
    let output = Command::new("sh").args(["-c", probe]).output();
    output.is_ok_and(|it| it.status.success())
}

/// A test, shown as skipped if one of its `needs` is not met.
pub fn trial(
    name: impl Into<String>,
    needs: &[(Need, bool)],
    test: impl FnOnce(&Fixture) + Send + 'static,
) -> Trial {
    let trial = Trial::test(name, || {
        test(&Fixture(tempfile::tempdir()?));
        Ok(())
    });
    match needs.iter().find(|(_, is_met)| !is_met) {
        Some(((what, _), _)) => trial
            .with_kind(format!("needs {what}"))
            .with_ignored_flag(true),
        None => trial,
    }
}

pub struct Fixture(TempDir);

pub struct Checked {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub report: Report,
}

impl Fixture {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).unwrap();
    }

    /// A shell in which `ironwave` is the program under test.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        let directory = Path::new(IRONWAVE).parent().unwrap().display();
        let path = format!("{directory}:{}", std::env::var("PATH").unwrap());
        command.args(["-c", script]).env("PATH", path);
        for name in ["IRONWAVE_BACKEND", "IRONWAVE_SEED", "IRONWAVE_REPLAY"] {
            command.env_remove(name);
        }
        command.current_dir(self.path());
        command
    }

    /// Runs a script in which `CHECK` stands for the command with a JSON report.
    pub fn run(&self, script: &str) -> Checked {
        let script = script.replace("CHECK", "ironwave check --json report.json");
        self.collect(self.shell(&script).output().unwrap())
    }

    pub fn collect(&self, output: Output) -> Checked {
        let report = Report::from_json(&self.read("report.json")).unwrap_or_default();
        let _ = fs::remove_file(self.path().join("report.json"));
        Checked {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            report,
        }
    }
}

impl Checked {
    pub fn kinds(&self) -> Vec<Kind> {
        self.report.findings.iter().map(|it| it.kind).collect()
    }

    #[track_caller]
    pub fn ends(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "no `{part}` in {}", self.stderr);
        }
        self
    }
}
