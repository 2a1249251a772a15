//! Runs samples of other projects' programs on the simulator, against a list of expected failures.

mod conformance;
mod root;
mod sample;
mod suites;
mod table;
mod watch;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ironwave_amdgpu::Model;

use self::root::Root;
use self::suites::{SUITES, Suite};
use self::watch::{Outcome, processor_time};

/// Each line is a suite, a tab, a part of a test's name, a tab, and why the test fails.
const EXPECTED: &str = include_str!("../../outside/expected.tsv");

struct Options {
    root: PathBuf,
    /// The processor time that each suite may take.
    time: Duration,
    /// The run that each sample starts at.
    first: usize,
    /// The directory of a build to use in place of a new one.
    built: Option<PathBuf>,
    /// The GPU that is simulated.
    target: String,
    /// Whose HIP and OpenCL libraries the suites get.
    runtime: String,
    suites: Vec<&'static Suite>,
}

fn options(args: &[&str]) -> Result<Options> {
    let mut options = Options {
        root: "/var/tmp/ironwave-outside".into(),
        time: Duration::from_secs(300),
        first: 0,
        built: None,
        target: Model::DEFAULT.processor.into(),
        runtime: "ironwave".into(),
        suites: Vec::new(),
    };
    let mut args = args.iter().copied();
    while let Some(arg) = args.next() {
        let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
        match (arg, SUITES.iter().find(|suite| suite.name == arg)) {
            ("--root", _) => options.root = std::path::absolute(value()?)?,
            ("--built", _) => options.built = Some(value()?.into()),
            ("--target", _) => {
                let device = Model::device(value()?).map_err(anyhow::Error::msg)?;
                options.target = device.to_string();
            }
            ("--runtime", _) => options.runtime = value()?.into(),
            ("--first", _) => {
                options.first = value()?.parse().context("--first needs a whole number")?
            }
            ("--seconds", _) => {
                let seconds: u32 = value()?.parse().context("--seconds needs a whole number")?;
                options.time = Duration::from_secs(seconds.into());
            }
            (_, Some(suite)) => options.suites.push(suite),
            _ => {
                let names: Vec<&str> = SUITES.iter().map(|suite| suite.name).collect();
                bail!("`{arg}` is none of the suites: {}", names.join(", "));
            }
        }
    }
    if options.suites.is_empty() {
        options.suites.extend(SUITES);
    }
    Ok(options)
}

/// Installs and samples the suites that `args` name, or all. Gives whether all were as expected.
pub fn run(args: &[&str]) -> Result<bool> {
    let options = options(args)?;
    let root = Root::open(options.root, &options.target)?;
    root.install_ironwave(&options.built.map_or_else(crate::install::build, Ok)?)?;
    let mut is_expected = true;
    for suite in options.suites {
        if !suite.has_code_for(&options.target) {
            println!(
                "{}: skipped, as it has no code for {}",
                suite.name, options.target
            );
            continue;
        }
        root.install(suite)?;
        let (start, log) = (processor_time(None), root.log(suite));
        let outcomes = sample::run(
            &root,
            suite,
            &options.runtime,
            (options.first, options.time),
            &log,
        )?;
        let count = |wanted| outcomes.values().filter(|it| **it == wanted).count();
        println!(
            "{}: {} pass, {} fail, {} skip themselves, {} out of time, in {} s of processor time; see {}",
            suite.name,
            count(Outcome::Pass),
            count(Outcome::Fail),
            count(Outcome::Skip),
            count(Outcome::OutOfTime),
            (processor_time(None) - start).as_secs(),
            log.display()
        );
        is_expected &= judge(suite, &outcomes, EXPECTED);
    }
    Ok(is_expected)
}

/// Prints what did not simply pass. A listed test that passes is unexpected too.
fn judge(suite: &Suite, outcomes: &BTreeMap<String, Outcome>, expected: &str) -> bool {
    let mut is_expected = outcomes.values().any(|it| *it == Outcome::Pass);
    if !is_expected {
        println!("  UNEXPECTED: no test passed");
    }
    for (test, outcome) in outcomes {
        let reason = expected.lines().find_map(|line| {
            let (part, reason) = line
                .strip_prefix(suite.name)?
                .strip_prefix('\t')?
                .split_once('\t')?;
            test.contains(part).then_some(reason)
        });
        let (is_fine, remark) = match (outcome, reason) {
            (Outcome::Fail, Some(reason)) => (true, format!("fails as expected ({reason})")),
            (Outcome::Fail, None) => (false, "UNEXPECTED failure".into()),
            (Outcome::Pass, Some(_)) => (false, "UNEXPECTED pass".into()),
            (Outcome::OutOfTime, _) => (suite.is_sampled(), "out of time".into()),
            _ => continue,
        };
        println!("  {remark}: {test}");
        is_expected &= is_fine;
    }
    is_expected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_failures_beside_a_pass_are_expected() {
        use Outcome::{Fail, OutOfTime, Pass, Skip};
        let judged = |suite: &str, outcomes: [Outcome; 2]| {
            let outcomes = ["a.plain", "a.odd/1"]
                .map(String::from)
                .into_iter()
                .zip(outcomes);
            let suite = options(&[suite]).unwrap().suites[0];
            judge(suite, &outcomes.collect(), "rocfft\t.odd/\tit is odd")
        };
        assert!(judged("rocfft", [Pass, Fail]) && judged("rocblas", [Pass, OutOfTime]));
        assert!(!judged("rocblas", [Pass, Fail]) && !judged("rocfft", [Pass, Pass]));
        assert!(!judged("rocblas", [Skip, OutOfTime]) && !judged("jax", [Pass, OutOfTime]));
    }

    #[test]
    fn a_suite_is_skipped_on_targets_that_it_has_no_code_for() {
        let has_code = |suite, target| options(&[suite]).unwrap().suites[0].has_code_for(target);
        assert!(has_code("rccl", "gfx942:xnack+") && !has_code("rccl", "gfx1151"));
        assert!(has_code("rocfft", "gfx942") && !has_code("rocfft", "gfx950"));
        assert!(has_code("cupy", "gfx1201") && !has_code("cupy", "gfx1151"));
        assert!(has_code("iree", "gfx950") && !has_code("iree", "gfx1030"));
        assert!(has_code("triton", "gfx1100") && !has_code("triton", "gfx1030"));
    }

    #[test]
    fn each_expected_failure_has_a_suite_and_a_reason() {
        for line in EXPECTED.lines() {
            let fields: Vec<&str> = line.split('\t').filter(|it| !it.is_empty()).collect();
            assert!(fields.len() == 3 && options(&fields[..1]).is_ok(), "{line}");
        }
    }
}
