//! What Ironwave's crates share about text. It serves them alone, and has no stable API.

#![forbid(unsafe_code)]

mod encoding;
mod symbol;
mod words;

pub use self::encoding::{decode, decode_source};
pub use self::symbol::{demangle, demangle_with_parameters};
pub use self::words::{counted, plain};
