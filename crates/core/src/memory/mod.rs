//! Memory: untyped allocations, typed buffers, and the host's views of them.

mod address_map;
mod allocation;
mod block;
mod buffer;
mod bus;
mod host;
mod pool;
mod release;
mod reservation;
pub(crate) mod uncached;

pub use self::address_map::AddressMap;
pub use self::allocation::{Allocation, MemoryKind};
pub use self::block::HostBlock;
pub use self::buffer::Buffer;
pub use self::bus::{BusAddress, MakeResident, WaitSignal, WriteSignal};
pub use self::host::{HostBuffer, Mapped};
pub(crate) use self::pool::Pools;
pub use self::pool::{Pool, PoolUsage, Pooled, Reuse};
pub use self::reservation::{Mapping, Reservation};
