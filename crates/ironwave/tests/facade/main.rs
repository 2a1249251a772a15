//! The library as a user holds it: its examples on every backend, and features that span backends.

mod agents;
mod bus;
mod examples;

use libtest_mimic::{Arguments, Trial};

/// A test, shown as skipped if something is `missing`.
fn trial(name: &str, missing: Option<&str>, test: impl FnOnce() + Send + 'static) -> Trial {
    let trial = Trial::test(name, || {
        test();
        Ok(())
    });
    let kind = missing.map(|what| format!("needs {what}"));
    let trial = trial.with_ignored_flag(kind.is_some());
    trial.with_kind(kind.unwrap_or_default())
}

fn main() {
    let trials = examples::trials().into_iter().chain(bus::trials());
    let trials = trials.chain(agents::trials());
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
