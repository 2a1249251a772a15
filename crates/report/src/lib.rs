//! What Ironwave's checkers find, and the forms that it is shown and stored in.
//!
//! A [`Finding`] holds no address and no wall-clock time, so it can be a snapshot. A [`Report`] is
//! the findings of many runs, and a [`Schedule`] is what repeats one of them.

#![forbid(unsafe_code)]

mod error;
mod finding;
#[doc(hidden)]
pub mod journal;
#[cfg(feature = "json")]
mod json;
mod kind;
mod report;
#[cfg(feature = "json")]
mod sarif;
mod schedule;
#[cfg(feature = "snippets")]
mod snippets;
#[cfg(any(feature = "json", feature = "snippets"))]
mod source;
mod suppress;
mod text;

pub use self::error::FormatError;
pub use self::finding::{Bytes, Finding, Side, SourceLine};
pub use self::kind::{Kind, Severity};
pub use self::report::{Determinism, Report, Suppressed};
pub use self::schedule::{Fault, Schedule};
#[doc(hidden)]
pub use self::schedule::{Point, Turn};
pub use self::suppress::Suppressions;
