//! The function and the line at an address of the host's code.

use std::path::Path;

use crate::Line;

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
const LIBRARY_FILES: [&str; 11] = [
    "/rustc/",
    "/registry/src/",
    "/git/checkouts/",
    "/include/c++/",
    "/usr/include/",
    "include/CL/",
    "include/hip/",
    "include/hipcub/",
    "include/rocprim/",
    "include/thrust/",
    "ironwave/ironwave.h",
];

/// A place in the host's program, as far as its symbols and debug information tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// The function, demangled.
    pub function: Option<String>,
    /// The line.
    pub source: Option<Line>,
    /// The library function that it called, if that made an access.
    pub through: Option<String>,
}

impl Place {
    /// The functions at the address of an instruction, inlined ones first. There is at least one.
    #[cfg(feature = "symbols")]
    pub fn at(address: usize) -> Vec<Self> {
        let mut places = Vec::new();
        // The resolver takes a return address, and looks at the byte before it.
        backtrace::resolve((address + 1) as *mut std::ffi::c_void, |symbol| {
            let file = symbol.filename().map(|file| file.display().to_string());
            let column = symbol.colno().unwrap_or(0);
            places.push(Self {
                function: symbol.name().map(|name| format!("{name:#}")),
                source: file.zip(symbol.lineno()).map(|(f, line)| (f, line, column)),
                through: None,
            });
        });
        if places.is_empty() {
            places.push(Self::default());
        }
        places
    }

    /// Without the feature `symbols`, nothing is known of an address.
    #[cfg(not(feature = "symbols"))]
    pub fn at(_: usize) -> Vec<Self> {
        vec![Self::default()]
    }

    /// Whether it is in a language's library, a GPU library's header, Ironwave, or the stub that
    /// the compiler makes for a kernel.
    pub fn is_library(&self) -> bool {
        let name = self.function.as_deref().unwrap_or_default();
        let name = name.trim_start_matches('<');
        let file = self.source.as_ref().map_or("", |(file, ..)| file);
        LIBRARY_NAMES.iter().any(|start| name.starts_with(start))
            || name.contains("__device_stub__")
            || LIBRARY_FILES.iter().any(|part| file.contains(part))
            || is_ours(Path::new(file))
    }
}

/// Whether a file is in a clone of Ironwave that the program was built with.
fn is_ours(file: &Path) -> bool {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    let rest = crates.and_then(|crates| file.strip_prefix(crates).ok());
    rest.is_some_and(|rest| rest.iter().any(|part| part == "src"))
}
