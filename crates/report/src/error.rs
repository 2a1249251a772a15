//! The error of reading a stored format.

use std::fmt;

use ironwave_wording::plain;

/// Why a report, a schedule or a file of suppressions cannot be read.
#[derive(Clone, PartialEq, Eq)]
pub struct FormatError(String);

impl FormatError {
    pub(crate) fn new(reason: impl AsRef<str>) -> Self {
        Self(plain(reason.as_ref()))
    }

    pub(crate) fn version(what: &str, found: impl fmt::Display) -> Self {
        Self::new(format!(
            "{what} has version {found}, and this Ironwave reads version 1; use a newer Ironwave"
        ))
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for FormatError {}
