//! Writing down what the simulator finds, in a program that `ironwave check` runs.

use ironwave_core::{Error, Result};
use ironwave_journal::Writer;
use ironwave_report::journal::{self, Entry};

use crate::sim::{Config, Simulator, Watcher};

/// A simulator, which checks the program and keeps a journal if the environment asks for one.
pub(crate) fn simulator(config: Config, is_driver: bool) -> Result<Simulator> {
    let writer = Writer::open().map_err(|error| Error::Unavailable {
        backend: "sim".into(),
        reason: format!("it cannot reach the shared memory of `ironwave check`: {error}"),
    })?;
    let Some(writer) = writer else {
        return Ok(Simulator::new(config));
    };
    // The C libraries have an allocator that tells.
    if !is_driver {
        ironwave_journal::watch_aborts(Simulator::is_at_work);
    }
    let sink = move |entry: Entry| writer.write(&entry.to_line());
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    sink(Entry::Opened(journal::VERSION, program.into()));

    let simulator = Simulator::new(config.with_checks(true));
    simulator.watch(Watcher {
        sink: Box::new(sink),
        is_detailed: std::env::var_os(journal::DETAILED).is_some(),
        is_harness: false,
    });
    if std::env::var_os(journal::ZEROS).is_some() {
        simulator.leave_zeros();
    }
    simulator.conclude_at_exit();
    Ok(simulator)
}
