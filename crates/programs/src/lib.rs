//! What Ironwave's backends share about programs. It serves them alone, and has no stable API.

#![forbid(unsafe_code)]

pub mod compile;
pub mod sealed;
pub mod signature;
