//! `ironwave check`, through the real program and its C libraries.

mod contract;
mod fixture;
mod host;
mod kinds;
mod large;
mod neighbours;
mod recipes;
mod stored;
mod targets;
mod tutorial;
mod verdicts;
mod waits;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> ExitCode {
    if let Some(form) = std::env::var_os(contract::RUST_CHILD) {
        match form.to_str() {
            Some("no-heap" | "too-large") => verdicts::greedy_program(form == "too-large"),
            _ => contract::rust_program(form == "fixed"),
        }
        .unwrap();
        return ExitCode::SUCCESS;
    }
    let trials = [
        tutorial::trials(),
        stored::trials(),
        kinds::trials(),
        host::trials(),
        neighbours::trials(),
        targets::trials(),
        large::trials(),
        recipes::trials(),
        contract::trials(),
        waits::trials(),
        verdicts::trials(),
    ];
    let trials = trials.into_iter().flatten().collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
