//! Ironwave's built-in agents. Each is an ordinary [`Agent`], for [`Runtime::attach`].
//!
//! | Agent | Gives |
//! |---|---|
//! | [`Trace`] | a timeline, as Chrome trace JSON |
//! | [`Summary`] | time by kernel, copies, peak memory and the host's waits, as text |
//! | [`Leaks`] | the objects that are alive, as text |
//! | [`Tracing`] | spans and events for a `tracing` subscriber |
//!
//! Attach an agent before making the objects that it should know of.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ironwave::agents::Summary;
//!
//! let runtime = ironwave::open()?;
//! let summary = Arc::new(Summary::new(&runtime));
//! runtime.attach(summary.clone());
//!
//! let queue = runtime.queue()?;
//! queue.fill(&queue.buffer::<u8>(4096)?, 0)?.wait()?;
//! assert!(summary.to_string().starts_with("1 command on"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

mod environment;
mod leaks;
mod spans;
mod summary;
mod text;
mod trace;

use ironwave_core::surface::lock;
#[cfg(doc)]
use ironwave_core::{Agent, Runtime};

pub use self::environment::attach_from_env;
pub use self::leaks::Leaks;
pub use self::spans::Tracing;
pub use self::summary::Summary;
pub use self::trace::Trace;

/// Writes to standard error, which may be closed.
fn say(text: impl std::fmt::Display) {
    let text = format!("ironwave: {}\n", text.to_string().trim_end());
    let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}
