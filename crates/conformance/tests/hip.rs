//! The suite on the HIP backend: through Ironwave's own libamdhip64 over the simulator, or with
//! `IRONWAVE_TEST_GPU` set, on this machine's GPU.

use std::process::{Command, ExitCode};

use ironwave_backend_hip::HipBackend;
use ironwave_conformance::{Suite, Trial};
use ironwave_core::{Features, Runtime};

/// The groups whose calls differ between versions of ROCm, or between the kernels' languages.
const SAMPLE: [&str; 5] = ["arguments", "events", "graphs", "launches", "programs"];

fn sample(suite: Suite) -> Vec<Trial> {
    let mut trials = suite.trials();
    trials.retain(|it| SAMPLE.contains(&it.name().split("::").nth(1).unwrap_or_default()));
    trials
}

fn ours(name: &str, major: u32) -> Suite {
    // Cargo builds the libraries beside the tests, because they are dev-dependencies.
    let program = std::env::current_exe().unwrap();
    let library = program.with_file_name(format!("libironwave_hip{major}.so"));
    // An error here is a failure, and no reason to skip.
    let open = move || Ok(Runtime::new(HipBackend::from_library(&library)).unwrap());
    Suite::new(name, open)
}

/// Runs the suite again with the simulator's checks on, which judge the calls that the backend makes.
fn the_checks_find_nothing() -> Result<(), String> {
    let log = ironwave_journal::Log::create().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    // A value wait reads its value while another queue writes it, which is a race by design.
    child.args(["hip_6_on_sim::", "--skip", "value"]);
    let output = child.env(ironwave_journal::VARIABLE, log.name()).output();
    let output = output.unwrap();
    let journal = String::from_utf8(log.read().journals.remove(0)).unwrap();
    let is_error = |line: &&str| line.starts_with("{\"found\"") && line.contains("\"error\"");
    let errors: Vec<&str> = journal.lines().filter(is_error).collect();
    match (&errors[..], output.status.success()) {
        ([], true) => Ok(()),
        ([], false) => Err(String::from_utf8_lossy(&output.stdout).into()),
        _ => Err(errors.join("\n")),
    }
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    if std::env::var_os("IRONWAVE_TEST_GPU").is_none() {
        trials.extend(ours("hip_6_on_sim", 6).trials());
        let checked = || Ok(the_checks_find_nothing()?);
        trials.push(Trial::test("checked::the_checks_find_nothing", checked));
        trials.extend(sample(ours("hip_5_on_sim", 5)));
        trials.extend(sample(ours("hip_7_on_sim_in_hip", 7).in_hip()));
        return ironwave_conformance::run(trials);
    }
    let open = || Runtime::new(HipBackend::new());
    let features = match open() {
        Ok(runtime) => runtime.devices()[0].info().features,
        Err(error) => {
            return ironwave_conformance::run(vec![Trial::test(
                "hip::opens",
                || Err(error.into()),
            )]);
        }
    };
    trials.extend(Suite::new("hip", open).trials());
    if features.contains(Features::OPENCL_SOURCE) {
        trials.extend(Suite::new("hip_in_hip", open).in_hip().trials());
    }
    ironwave_conformance::run(trials)
}
