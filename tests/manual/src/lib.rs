//! Tests of the manual. Each Rust example on its pages is a documentation test of this crate.

#![forbid(unsafe_code)]

include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[cfg(test)]
mod page;
#[cfg(test)]
mod tests;
