//! Virtual memory: addresses that are reserved first, and given memory later.

use std::fmt;
use std::ops::Range;

use super::{Allocation, Buffer, MemoryKind};
use crate::backend::observer::RuntimeEvent;
use crate::backend::{self, MemoryDesc};
use crate::{Context, Error, Result};

/// Device addresses with no memory behind them, from [`Context::reserve_addresses`].
pub struct Reservation {
    context: Context,
    range: Range<u64>,
    _native: Box<dyn backend::Memory>,
}

/// Memory at some addresses of a [`Reservation`]. Dropping it unmaps them at once, so a kernel
/// that still uses them faults.
#[derive(Debug)]
pub struct Mapping(Buffer<u8>);

impl Context {
    /// Reserves `len` addresses at a multiple of `align`. They start at `hint` if that is free.
    ///
    /// # Errors
    /// [`Error::Unsupported`] without [`Features::VIRTUAL_MEMORY`](crate::Features::VIRTUAL_MEMORY),
    /// and [`Error::OutOfMemory`] if no such range is free.
    #[doc(hidden)]
    pub fn reserve_addresses(&self, len: usize, align: u64, hint: u64) -> Result<Reservation> {
        if len == 0 || !align.is_power_of_two() {
            let reason = "it is empty, or its alignment is not a power of two";
            return Err(Error::invalid("reservation", reason));
        }
        let native = self.core.native.reserve_addresses(len, align, hint)?;
        let start = native.device_address();
        let start = start.ok_or(Error::OutOfMemory { requested: len })?;
        Ok(Reservation {
            context: self.clone(),
            range: start..start + len as u64,
            _native: native,
        })
    }
}

impl Reservation {
    /// Its addresses.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Shows the bytes of `memory`, which belongs to `device`, at `address` too. No kernel can use
    /// them there before [`Mapping::set_access`]. The caller keeps its mappings from overlapping.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the memory is empty or does not fit the reservation.
    pub fn map(&self, address: u64, memory: &Buffer<u8>, device: usize) -> Result<Mapping> {
        let (context, size) = (&self.context.core, memory.len());
        context.device(device)?;
        if size == 0 || !self.range.contains(&address) || size as u64 > self.range.end - address {
            let reason = "it is empty, or does not fit its reservation";
            return Err(Error::invalid("mapping", reason));
        }
        let (id, kind) = (context.engine.ids.memory.next(), MemoryKind::Device);
        let desc = MemoryDesc {
            id,
            ..MemoryDesc::new(kind, device, size)
        };
        let native = context.native.map_memory(&desc, address, &memory.region)?;
        let owner = Box::new(memory.clone());
        let view = Allocation::adopt(context, id, kind, size, Some(native), Some(owner));
        Ok(Mapping(Buffer::whole(view)))
    }
}

impl Mapping {
    /// The memory at its mapped address.
    pub fn buffer(&self) -> &Buffer<u8> {
        &self.0
    }

    /// Says whose kernels may read it, and whose may write it too. Each bit is a
    /// [`Device::index`](crate::Device::index).
    pub fn set_access(&self, readers: u64, writers: u64) {
        let allocation = &self.0.region.allocation;
        if let Some(native) = allocation.memory() {
            native.set_access(readers != 0, writers != 0);
        }
        allocation.context().engine.emit(|| RuntimeEvent::Granted {
            memory: allocation.id(),
            readers,
            writers,
        });
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Some(native) = self.0.region.allocation.memory() {
            native.unmap();
        }
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.range.end - self.range.start;
        write!(f, "reservation of {len} addresses")
    }
}
