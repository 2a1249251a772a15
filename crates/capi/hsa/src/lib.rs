//! libhsa-runtime64.so.1 over the simulator: the HSA runtime, with AMD's extensions.
//!
//! AMD's HIP and OpenCL libraries reach a GPU only through this interface, so they run on top of
//! it unchanged. The crate has no Rust API.
//!
//! | Module | Job |
//! |---|---|
//! | `system`, `agent`, `isa` | What the machine says of itself |
//! | `memory/` | Pools, allocations, virtual memory and copies |
//! | `executable`, `symbol`, `loader` | Code objects |
//! | `signal`, `queue` | The entry points that a program drives devices with |
//! | `processor/` | The packet processor behind those, which turns packets into core's commands |

#![cfg(target_os = "linux")]

#[macro_use]
mod entry;

mod agent;
mod executable;
mod image;
mod isa;
mod loader;
mod memory;
mod pointers;
mod process;
mod processor;
mod queue;
mod signal;
mod status;
mod symbol;
mod system;
mod unsupported;
