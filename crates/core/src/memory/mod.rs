//! Memory: untyped allocations, typed buffers, and the host's views of them.

mod address_map;
mod allocation;
mod buffer;
mod host;
mod pool;

pub use self::address_map::AddressMap;
pub use self::allocation::{Allocation, MemoryKind};
pub use self::buffer::Buffer;
pub use self::host::{HostBuffer, Mapped};
pub use self::pool::{Pool, PoolUsage, Pooled, Reuse};
