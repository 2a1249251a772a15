//! Names and quantities, as people read them.

use std::collections::HashMap;
use std::sync::Arc;

use ironwave_core::{Endpoint, Work};
use ironwave_wording::demangle;

/// The most kernel names that are kept demangled.
const MAX_NAMES: usize = 4096;

/// Gives commands their short names.
#[derive(Default)]
pub(crate) struct Names(HashMap<String, Arc<str>>);

impl Names {
    /// A kernel's name without its parameters, or what else the command does.
    pub(crate) fn of(&mut self, work: &Work, description: &str) -> Arc<str> {
        let name = match work {
            Work::Launch { name, .. } => name,
            Work::Copy { from, to, .. } => match (from, to) {
                (Endpoint::Host, Endpoint::Host) => "host to host",
                (Endpoint::Host, _) => "host to device",
                (_, Endpoint::Host) => "device to host",
                _ => "device to device",
            },
            Work::HostFn => "host function",
            _ => description.split(' ').next().unwrap_or_default(),
        };
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        if self.0.len() == MAX_NAMES {
            self.0.clear();
        }
        let short = Arc::<str>::from(demangle(name).as_deref().unwrap_or(name));
        self.0.insert(name.to_owned(), short.clone());
        short
    }
}

pub(crate) fn duration(nanos: u64) -> String {
    scaled(nanos as f64, 1000.0, &["ns", "µs", "ms", "s"])
}

pub(crate) fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// The rate of `bytes` in `nanos`.
pub(crate) fn bandwidth(bytes: u64, nanos: u64) -> String {
    let units = ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"];
    match nanos {
        0 => "-".into(),
        _ => scaled(bytes as f64 * 1e9 / nanos as f64, 1000.0, &units),
    }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let digits = if unit == 0 { 0 } else { 2 };
    format!("{value:.digits$} {}", units[unit])
}
