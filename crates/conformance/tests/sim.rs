//! The suite on the simulator: on gfx90a under several schedules, and on each other instruction set.

use std::process::ExitCode;

use ironwave_backend_sim::{Config, Model, Simulator};
use ironwave_conformance::{Suite, Trial};
use ironwave_core::Runtime;

fn trials(name: String, config: Config) -> Vec<Trial> {
    Suite::new(name, move || Runtime::new(Simulator::new(config.clone()))).trials()
}

fn main() -> ExitCode {
    let seeded = |seed| Config::default().with_seed(seed);
    let seeds = (0..3).flat_map(|seed| trials(format!("sim_seed_{seed}"), seeded(seed)));
    let others = Model::DISTINCT[1..]
        .iter()
        .zip(0..)
        .flat_map(|(model, seed)| {
            let target = model.processor;
            trials(format!("sim_{target}"), seeded(seed).with_target(target))
        });
    ironwave_conformance::run(seeds.chain(others).collect())
}
