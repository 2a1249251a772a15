//! What Ironwave's checkers find, and the forms that it is shown and stored in.
//!
//! A [`Finding`] holds no address and no wall-clock time. A [`Report`] is
//! the findings of many runs, and a [`Schedule`] is what repeats one of them.
//!
//! `ironwave::testing::Check::report` gives a report, and `ironwave::sim::Simulator::findings` the
//! findings of one run. This one is made by hand:
//!
//! ```
//! # use ironwave_report::{Finding, Kind, Report};
//! let mut report = Report::default();
//! report.findings.push(Finding::new(Kind::Leak, "1 buffer is alive at exit"));
//! assert_eq!(report.findings[0].to_string(), "warning[leak]: 1 buffer is alive at exit");
//! // Only errors fail a check.
//! assert!(report.is_clean());
//! ```

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

mod error;
mod finding;
#[doc(hidden)]
pub mod journal;
#[cfg(feature = "json")]
mod json;
mod kind;
mod names;
mod report;
#[cfg(feature = "json")]
mod sarif;
mod schedule;
mod shard;
mod snapshot;
#[cfg(feature = "snippets")]
mod snippets;
mod source;
mod suppress;
mod text;

pub use self::error::FormatError;
pub use self::finding::{Bytes, Finding, Side, SourceLine};
pub use self::kind::{Kind, Severity};
#[doc(hidden)]
pub use self::names::Selection;
pub use self::report::{Determinism, Report, Suppressed};
pub use self::schedule::{Fault, Schedule};
#[doc(hidden)]
pub use self::schedule::{Point, Turn};
pub use self::shard::Shard;
pub use self::suppress::Suppressions;
