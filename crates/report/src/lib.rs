//! What Ironwave's checkers find, and the forms that it is shown and stored in.
//!
//! A [`Finding`] holds no address and no wall-clock time, so it can be a snapshot.

#![forbid(unsafe_code)]

mod finding;
mod kind;

pub use self::finding::{Bytes, Finding, Side, SourceLine};
pub use self::kind::{Kind, Severity};
