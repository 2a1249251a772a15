//! Fuzz targets for every parser, and for the simulator as a whole.
//!
//! A [`Target`] is a function of bytes that panics if Ironwave misbehaves, with a corpus of sound
//! inputs and a mutator that knows their structure. The test program `fuzz` runs them; see
//! "Fuzzing" in `docs/development.md`.

#![deny(unsafe_code)]

mod corpus;
mod mutate;
mod random;
mod targets;

pub use self::random::Random;
pub use self::targets::TARGETS;

/// `Ok` if the input was accepted, and else the message that refused it.
pub type Outcome = Result<(), String>;

/// One thing to fuzz.
pub struct Target {
    /// The name of its test.
    pub name: &'static str,
    /// Gives the input to Ironwave, and checks the answer.
    pub run: fn(&[u8]) -> Outcome,
    /// Inputs to start from. There are none if they need a compiler, and none is installed.
    pub corpus: fn() -> Vec<Vec<u8>>,
    /// Changes an input, and may take parts from a second one.
    pub mutate: fn(&mut Random, &mut Vec<u8>, &[u8]),
    /// How many inputs a quick run tries.
    pub quick: u64,
}
