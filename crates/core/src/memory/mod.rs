//! Memory: untyped allocations, typed buffers, and the host's views of them.

mod allocation;
mod buffer;
mod host;

pub use self::allocation::{Allocation, MemoryKind};
pub use self::buffer::Buffer;
pub use self::host::{HostBuffer, Mapped};
