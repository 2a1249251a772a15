//! Ways in to the private parsers, for the fuzz targets. None of them touches a file.

use std::ffi::OsString;

use super::cache::{Entry, checksum};
use super::flags::Flags;
use super::{CompileError, CompileOptions, Language, diagnostics, headers};
use crate::printf::Formats;

/// What clang is given for `options`, beside the arguments of every build.
pub fn arguments(options: &CompileOptions) -> Result<Vec<OsString>, CompileError> {
    Flags::new(Language::OpenCl, options).map(|flags| [flags.front, flags.back].concat())
}

/// Reads `bytes` as clang's output, as its list of headers, and as a header.
pub fn compiler_output(bytes: &[u8]) -> Result<(), String> {
    let (text, _) = diagnostics::separate(bytes);
    headers::parse_depfile(bytes);
    headers::tested_names(bytes).ok_or("a macro names a header")?;
    diagnostics::write_error(&text).map_or(Ok(()), |error| Err(error.to_string()))?;
    diagnostics::option_error(&text).map_or(Ok(()), |reason| Err(reason.into()))
}

/// Whether `body`, behind its checksum, is an entry of the cache.
///
/// # Panics
/// If it is one that changes when it is stored again.
pub fn cache_entry(body: &[u8]) -> bool {
    let Some(entry) = Entry::decode(0, &[&checksum(0, body), body].concat()) else {
        return false;
    };
    let stored = entry.encode(0).unwrap_or_default();
    assert_eq!(Entry::decode(0, &stored), Some(entry));
    true
}

/// The formats of these entries of a code object's metadata.
pub fn printf_formats<'a>(mut entries: impl Iterator<Item = &'a [u8]>) -> Option<Formats> {
    let mut formats = Formats::default();
    entries.try_for_each(|entry| formats.add(entry))?;
    Some(formats)
}
