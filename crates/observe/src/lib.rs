//! The interface between the simulated machine and its observers. It is not a stable API.
//!
//! The machine shows an [`Observer`] its commands, its memory and each access, and knows nothing of
//! what is made of them. This crate also has what both sides must know: loaded kernels and launches.

#![deny(unsafe_code)]

mod closure;
mod entry;
mod grid;
mod hidden;
pub mod launch;
pub mod mask;
mod mode;
mod modules;
mod observer;
pub mod waiting;

pub use self::closure::{ClosureObserver, Element};
pub use self::entry::Entry;
pub use self::grid::{Grid, unflatten};
pub use self::hidden::{HiddenArguments, absent_feature};
pub use self::launch::{
    BufferArgument, Detail, GroupState, LaunchInfo, LaunchView, Refusal, Stray, Subscription,
    WaveId, WaveView,
};
pub use self::mode::Mode;
pub use self::modules::{Module, Modules};
pub use self::observer::{Allocated, HostObserver, Observer, Position};
