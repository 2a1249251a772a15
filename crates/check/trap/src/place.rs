//! Naming the program's code that made an access.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::Callers;

/// Functions that act for their caller.
const LIBRARY_NAMES: [&str; 10] = [
    "core::",
    "std::",
    "alloc::",
    "__",
    "_IO_",
    "ironwave_api_",
    "ironwave_capi_",
    "ironwave_cl::",
    "ironwave_hip",
    "ironwave_trap::",
];
const LIBRARY_FILES: [&str; 3] = ["/rustc/", "/include/c++/", "/usr/include/"];

/// A place in the host's program, as far as its symbols and debug information tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// The function, demangled.
    pub function: Option<String>,
    /// The file, the line and the column, which is 0 if it is unknown.
    pub source: Option<(String, u32, u32)>,
    /// The library function that it called, if that made the access.
    pub through: Option<String>,
}

impl Place {
    fn is_library(&self) -> bool {
        let name = self.function.as_deref().unwrap_or_default();
        let name = name.trim_start_matches('<');
        let file = self.source.as_ref().map_or("", |(file, ..)| file);
        LIBRARY_NAMES.iter().any(|start| name.starts_with(start))
            || LIBRARY_FILES.iter().any(|part| file.contains(part))
    }
}

impl Callers {
    /// The innermost place outside the standard libraries. The first call reads debug information.
    pub fn place(&self) -> Place {
        static KNOWN: Mutex<BTreeMap<[usize; 16], Place>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry(self.0)
            .or_insert_with(|| self.look_up())
            .clone()
    }

    fn look_up(&self) -> Place {
        let mut through = None;
        for &address in self.0.iter().take_while(|address| **address != 0) {
            let is_system = crate::platform::is_system_code(address);
            for place in places(address) {
                if !is_system && !place.is_library() {
                    return Place { through, ..place };
                }
                through = place.function.filter(|name| !name.starts_with('_'));
            }
        }
        Place::default()
    }
}

/// The functions at an address, inlined ones first. There is at least one.
#[cfg(feature = "symbols")]
fn places(address: usize) -> Vec<Place> {
    let mut places = Vec::new();
    // The resolver takes a return address, and looks at the byte before it.
    backtrace::resolve((address + 1) as *mut std::ffi::c_void, |symbol| {
        let file = symbol.filename().map(|file| file.display().to_string());
        let column = symbol.colno().unwrap_or(0);
        places.push(Place {
            function: symbol.name().map(|name| format!("{name:#}")),
            source: file.zip(symbol.lineno()).map(|(f, line)| (f, line, column)),
            through: None,
        });
    });
    if places.is_empty() {
        places.push(Place::default());
    }
    places
}

#[cfg(not(feature = "symbols"))]
fn places(_: usize) -> Vec<Place> {
    vec![Place::default()]
}
