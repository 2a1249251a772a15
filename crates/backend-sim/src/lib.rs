//! A deterministic simulated AMD GPU.
//!
//! [`Simulator`] is a backend that runs AMD's machine code, and Rust [`closure`]s for people with
//! no GPU compiler. It has no background thread: waiting for a command advances it. Wherever the
//! API leaves an order open, the seed of its [`Config`] chooses one.
//!
//! ```
//! # use ironwave_backend_sim::{Config, Simulator};
//! # use ironwave_core::Runtime;
//! let simulator = Simulator::new(Config::default().with_seed(7).with_checks(true));
//! let queue = Runtime::new(simulator.clone())?.queue()?;
//!
//! queue.fill(&queue.buffer::<u32>(1024)?, 7)?.wait()?;
//! assert!(!simulator.now().is_zero());
//! assert!(simulator.findings().is_empty());
//! # Ok::<(), ironwave_core::Error>(())
//! ```

#![deny(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

mod checks;
mod choices;
pub mod closure;
mod config;
mod context;
mod details;
mod device;
mod device_queue;
mod fabric;
mod grid;
mod heap;
mod image;
mod launch;
mod machine;
mod observers;
mod output;
mod program;
mod queue;
mod reserved;
mod schedule;
mod simulator;
mod target;
mod trace;

pub use config::{Config, Jit};
#[doc(hidden)]
pub use ironwave_amdgpu::Model;
#[doc(hidden)]
pub use program::Executable;
#[doc(hidden)]
pub use schedule::{Watcher, mix, yield_now};
pub use simulator::Simulator;
pub use trace::{Trace, TraceEntry, TraceEvent};
