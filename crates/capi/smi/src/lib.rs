//! librocm_smi64 and libamd_smi for the simulated devices, in one library: `libironwave_smi.so`.
//!
//! Like AMD's, it reads the driver's topology, which `ironwave run` writes. A simulated device has
//! no sensors, counters or settings, so those calls answer that they are not supported. It stands in for
//! AMD's two profiling libraries in the same way.
#![allow(non_snake_case, reason = "the entry points have AMD's names")]

mod absent;
mod amd;
mod call;
mod gpu;
mod profilers;
mod rocm;
mod usage;
