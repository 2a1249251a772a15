//! Writing down what the simulator finds, in a program that `ironwave check` runs.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ironwave_core::{Error, Result};
use ironwave_report::journal::{self, Entry};

use crate::sim::{Config, Simulator, Watcher};

/// A simulator, which checks the program and keeps a journal if the environment asks for one.
pub(crate) fn simulator(config: Config) -> Result<Simulator> {
    let Some(directory) = std::env::var_os(journal::DIRECTORY).filter(|it| !it.is_empty()) else {
        return Ok(Simulator::new(config));
    };
    let directory = Path::new(&directory);
    let path = create(directory).map_err(|error| Error::Unavailable {
        backend: "sim".into(),
        reason: format!(
            "it cannot keep a journal in {}: {error}",
            directory.display()
        ),
    })?;
    let has_failed = AtomicBool::new(false);
    let sink = move |entry: Entry| {
        if let Err(error) = append(&path, &entry)
            && !has_failed.swap(true, Relaxed)
        {
            let _ = writeln!(io::stderr(), "ironwave: findings are lost: {error}");
        }
    };
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    sink(Entry::Opened(journal::VERSION, program.into()));

    let simulator = Simulator::new(config.with_checks(true));
    simulator.watch(Watcher {
        sink: Box::new(sink),
        is_detailed: std::env::var_os(journal::DETAILED).is_some(),
        is_harness: false,
    });
    simulator.conclude_at_exit();
    Ok(simulator)
}

/// Claims the lowest number that no simulator of the run has.
fn create(directory: &Path) -> io::Result<PathBuf> {
    static TAKEN: AtomicU64 = AtomicU64::new(0);
    loop {
        let path = directory.join(TAKEN.fetch_add(1, Relaxed).to_string());
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return result.map(|_| path),
        }
    }
}

/// The file is not kept open: a program may close descriptors that it does not know.
fn append(path: &Path, entry: &Entry) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).open(path)?;
    file.write_all(entry.to_line().as_bytes())
}
