//! How instrumented code tells the checks that one of its tests has failed.
//!
//! It loads the first byte of a constant string that says what is wrong. That does no harm where
//! nobody watches, so a framework may keep the code in its cache and run it on hardware.

use std::fmt;

/// What every such string starts with.
const PREFIX: &str = "ironwave-check 1 ";

/// A test that has failed, of the access that follows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Marker {
    /// What the access does.
    pub usage: Usage,
    /// What is wrong with it.
    pub flaw: Flaw,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// It loads.
    Read,
    /// It loads a value that is only one alternative of a choice.
    Speculative,
    /// It stores or updates.
    Write,
}

/// What is wrong with an access.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    /// Its address is no multiple of this, which its type requires.
    Misaligned(u32),
    /// It leaves a variable in local memory, which has this symbol.
    OutsideLocal(String),
    /// It leaves a variable of the program, which has this symbol.
    OutsideGlobal(String),
    /// It leaves a variable in private memory.
    OutsidePrivate,
}

impl Marker {
    /// Reads the marker that `bytes` start with, if they do.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = bytes.strip_prefix(PREFIX.as_bytes())?;
        let text = std::ffi::CStr::from_bytes_until_nul(rest).ok()?;
        let mut words = text.to_str().ok()?.splitn(3, ' ');
        let usage = match words.next()? {
            "read" => Usage::Read,
            "speculative" => Usage::Speculative,
            _ => Usage::Write,
        };
        let flaw = match (words.next()?, words.next()) {
            ("aligned", Some(bytes)) => Flaw::Misaligned(bytes.parse().ok()?),
            ("local", Some(symbol)) => Flaw::OutsideLocal(symbol.into()),
            ("global", Some(symbol)) => Flaw::OutsideGlobal(symbol.into()),
            ("private", None) => Flaw::OutsidePrivate,
            _ => return None,
        };
        Some(Self { usage, flaw })
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usage = match self.usage {
            Usage::Read => "read",
            Usage::Speculative => "speculative",
            Usage::Write => "write",
        };
        match &self.flaw {
            Flaw::Misaligned(bytes) => write!(f, "{PREFIX}{usage} aligned {bytes}"),
            Flaw::OutsideLocal(symbol) => write!(f, "{PREFIX}{usage} local {symbol}"),
            Flaw::OutsideGlobal(symbol) => write!(f, "{PREFIX}{usage} global {symbol}"),
            Flaw::OutsidePrivate => write!(f, "{PREFIX}{usage} private"),
        }
    }
}
