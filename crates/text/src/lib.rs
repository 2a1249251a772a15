//! What Ironwave's crates share about text. It serves them alone, and has no stable API.

#![forbid(unsafe_code)]

mod encoding;
mod symbol;

pub use self::encoding::{decode, decode_source, is_utf16};
pub use self::symbol::{demangle, demangle_with_parameters};
