//! Checks the simulator's results against references that share no code with it.
//!
//! Every program runs on the simulator twice, built with `-O0` and with `-O3`.
//!
//! - [`generate`] makes seeded OpenCL C with no undefined or implementation-defined behaviour. Its
//!   results must equal PoCL's bit for bit, except that any NaN equals any NaN.
//! - [`host`] pairs kernels with references in Rust: every conversion; the maths built-ins, within
//!   the OpenCL specification's bounds of the `libm` crate; half precision, by the `half` crate;
//!   and HIP kernels for what OpenCL C cannot reach.
//!
//! With an even seed the checks are on, and a finding of an uninitialised value is a failure too.
//!
//! A mismatch shows the seed, the kernel and the first element that differs. No reference here is
//! an AMD GPU: where hardware approximates, as in `v_rcp_f32`, only the bound is checked.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `IRONWAVE_DIFFERENTIAL_SEED` | the first seed, for programs, inputs and schedules | 0 |
//! | `IRONWAVE_DIFFERENTIAL_PROGRAMS` | how many programs to generate, one for each seed | 2 |
//! | `IRONWAVE_DIFFERENTIAL_INPUTS` | how many inputs each host reference gets | 2048 |
//! | `IRONWAVE_DIFFERENTIAL_ALL` | 1 runs every comparison on every GPU, and not a sample | 0 |

#![deny(unsafe_code)]

mod compare;
mod device;
pub mod generate;
pub mod host;
mod program;
mod random;
mod types;

pub use compare::{Counts, Failure};
pub use device::Device;
pub use program::{Gpu, Language, Program};
