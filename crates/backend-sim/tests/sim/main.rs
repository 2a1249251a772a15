//! The simulator, tested through core's safe API.
//!
//! A test of machine code runs on the committed code object, and again on what the installed
//! compiler makes of the same source with other options and for other targets.

mod closures;
mod cooperative;
mod faults;
mod features;
mod gpus;
mod hip;
mod host_races;
mod hostcall;
mod images;
mod kernel_checks;
mod lenient;
mod loading;
mod lockstep;
mod memory;
mod model;
mod opengl;
mod schedule;
mod spinning;
mod support;
mod targets;
mod undefined;
mod undefined_flow;

use libtest_mimic::Arguments;

fn main() {
    if std::env::var_os(features::PRINTING_CHILD).is_some() {
        return features::print_when_stdin_closes();
    }
    let trials = [
        closures::trials(),
        cooperative::trials(),
        faults::trials(),
        features::trials(),
        hip::trials(),
        host_races::trials(),
        hostcall::trials(),
        kernel_checks::trials(),
        images::trials(),
        lenient::trials(),
        loading::trials(),
        lockstep::trials(),
        memory::trials(),
        model::trials(),
        opengl::trials(),
        schedule::trials(),
        spinning::trials(),
        targets::trials(),
        undefined::trials(),
        undefined_flow::trials(),
    ];
    libtest_mimic::run(
        &Arguments::from_args(),
        trials.into_iter().flatten().collect(),
    )
    .exit();
}
