//! The suite on the simulator, under several schedules.

use std::process::ExitCode;

use ironwave_backend_sim::{Config, Simulator};
use ironwave_conformance::Suite;
use ironwave_core::Runtime;

fn main() -> ExitCode {
    let trials = (0..3).flat_map(|seed| {
        let open = move || Runtime::new(Simulator::new(Config::default().with_seed(seed)));
        Suite::new(format!("sim_seed_{seed}"), open).trials()
    });
    ironwave_conformance::run(trials.collect())
}
