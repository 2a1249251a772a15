//! For those who build an API surface, such as HIP or OpenCL, on core. Applications need none of it.

pub use crate::command::map::RawMap;
pub use crate::graph::capture::{Capture, CaptureError};
pub use crate::memory::{AddressMap, HostBlock, Mapping, Reservation};
pub use crate::queue_set::QueueSet;
#[doc(hidden)]
pub use crate::sync::lock;
#[doc(hidden)]
pub use crate::workers::without_signals;
