//! Many threads and very long chains, on the simulator and on an OpenCL driver.
//!
//! `IRONWAVE_SOAK` multiplies their lengths. At 50 a chain has a million commands.

mod census;
mod chains;
mod threads;

use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use ironwave_backend_opencl::OpenCl;
use ironwave_backend_sim::{Config, Simulator};
use ironwave_conformance::Trial;
use ironwave_core::{Result, Runtime};

use self::census::Census;

/// The stack of each thread of a test.
const STACK: usize = 256 << 10;

/// What a test runs on. The test drops all of it.
struct Subject {
    runtime: Runtime,
    simulator: Option<Simulator>,
    census: Census,
}

type Test = fn(Subject) -> Result<()>;

fn scale() -> u32 {
    std::env::var("IRONWAVE_SOAK").map_or(1, |it| it.parse().unwrap())
}

/// How long something that must happen may take.
fn patience() -> Duration {
    Duration::from_secs(120) * scale()
}

fn simulator() -> Result<(Runtime, Option<Simulator>)> {
    let simulator = Simulator::new(Config::default().with_seed(scale().into()));
    Ok((Runtime::new(simulator.clone())?, Some(simulator)))
}

fn driver() -> Result<(Runtime, Option<Simulator>)> {
    Ok((Runtime::new(OpenCl::new())?, None))
}

/// Runs `test` on a small stack, and checks that the runtime then goes, with all that it made.
fn execute((runtime, simulator): (Runtime, Option<Simulator>), test: Test) -> Result<()> {
    let (census, (sender, ended)) = (Census::attach(&runtime), mpsc::channel());
    let subject = Subject {
        runtime,
        simulator,
        census: census.clone(),
    };
    let thread = std::thread::Builder::new().stack_size(STACK);
    thread.spawn(move || sender.send(test(subject))).unwrap();
    ended.recv_timeout(patience()).expect("the test's end")?;
    census.assert_balanced();
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for (backend, open) in [("sim", simulator as fn() -> _), ("opencl", driver)] {
        let is_absent = backend == "opencl" && open().is_err();
        for &(name, test) in threads::TESTS.iter().chain(chains::TESTS) {
            let name = format!("{backend}::{name}");
            let trial = Trial::test(name, move || Ok(execute(open()?, test)?));
            let kind = if is_absent {
                "needs an OpenCL driver"
            } else {
                ""
            };
            trials.push(trial.with_kind(kind).with_ignored_flag(is_absent));
        }
    }
    ironwave_conformance::run(trials)
}
