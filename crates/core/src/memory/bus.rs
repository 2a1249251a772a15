//! Bus-addressable memory: a device's memory that another device writes into, and then signals.

use bytemuck::Pod;

use super::{Allocation, Buffer, MemoryKind};
use crate::backend::{BusOp, MemoryDesc, Op};
use crate::command::{Command, Lowered};
use crate::{Context, Error, Event, Features, Queue, Result};

/// Where a resident buffer lies on the bus. Give it to the device that writes the buffer.
///
/// # Examples
/// A capture card, played by the simulator, writes a frame and then raises the signal:
///
/// ```
/// use ironwave::Runtime;
/// use ironwave::sim::Simulator;
///
/// let simulator = Simulator::default();
/// let queue = Runtime::new(simulator.clone())?.queue()?;
/// let frame = queue.context().bus_buffer::<u8>(0, 3)?;
/// let address = queue.make_resident_blocking(&frame)?;
///
/// queue.wait_signal(&frame, 1)?;
/// let received = queue.download(&frame)?;
/// simulator.write_bus(address.surface, &[1, 2, 3])?;
/// simulator.write_bus(address.marker, &1u32.to_le_bytes())?;
/// assert_eq!(received.wait()?, [1, 2, 3]);
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BusAddress {
    /// The buffer's first byte.
    pub surface: u64,
    /// The page whose first four bytes are the buffer's signal.
    pub marker: u64,
}

impl BusAddress {
    /// The alignment of both addresses, and the size of the marker's page.
    pub const PAGE: u64 = 4096;
}

impl Context {
    /// Memory on `device` that other devices can write, with a signal that starts at 0.
    /// [`Queue::make_resident`] gives its address.
    ///
    /// # Errors
    /// [`Error::Unsupported`] without [`Features::BUS_ADDRESSABLE`], [`Error::Invalid`] if there is
    /// no such device or `len` is 0, and those of [`Context::buffer`].
    pub fn bus_buffer<T: Pod>(&self, device: usize, len: usize) -> Result<Buffer<T>> {
        self.on_bus(MemoryKind::BusAddressable, device, len, None)
    }

    /// Another device's resident buffer, of any context, for this context's `device` to write.
    /// It cannot be read.
    ///
    /// # Errors
    /// Those of [`Context::bus_buffer`], and [`Error::Invalid`] if an address is zero or not a
    /// multiple of [`BusAddress::PAGE`].
    ///
    /// # Safety
    /// `len` elements and the marker's page must stay resident at `address` for as long as commands
    /// write them. The simulator reports a stray write; hardware performs it.
    pub unsafe fn external_buffer<T: Pod>(
        &self,
        device: usize,
        address: BusAddress,
        len: usize,
    ) -> Result<Buffer<T>> {
        let is_page = |at: u64| at != 0 && at.is_multiple_of(BusAddress::PAGE);
        if !is_page(address.surface) || !is_page(address.marker) {
            let reason = format!("{address:x?} must be two page-aligned addresses, neither zero");
            return Err(Error::invalid("bus address", reason));
        }
        self.on_bus(MemoryKind::External, device, len, Some(address))
    }

    fn on_bus<T: Pod>(
        &self,
        kind: MemoryKind,
        device: usize,
        len: usize,
        external: Option<BusAddress>,
    ) -> Result<Buffer<T>> {
        let info = self.core.device(device)?.info();
        if !info.features.contains(Features::BUS_ADDRESSABLE) {
            let reason = format!("{} has no bus-addressable memory", info.name);
            return Err(Error::Unsupported(reason));
        }
        if len == 0 {
            return Err(Error::invalid(
                "length",
                "a buffer on the bus cannot be empty",
            ));
        }
        let desc = MemoryDesc {
            external,
            ..MemoryDesc::new(kind, device, Buffer::<T>::size_for(len)?)
        };
        // SAFETY: there is no host memory.
        unsafe { Allocation::new(&self.core, desc, None) }.map(Buffer::whole)
    }
}

impl<T: Pod> Buffer<T> {
    /// Where its whole allocation lies on the bus, once a [`MakeResident`] of it has finished.
    pub fn bus_address(&self) -> Option<BusAddress> {
        self.region.allocation.bus_address()
    }

    fn allocation_of(&self, kind: MemoryKind) -> Result<Allocation> {
        if self.kind() != kind {
            let reason = format!("it is {:?} memory, and must be {kind:?}", self.kind());
            return Err(Error::invalid("buffer", reason));
        }
        Ok(self.region.allocation.clone())
    }
}

impl Queue {
    /// Pins a [bus buffer](Context::bus_buffer) in place, and returns its address.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is no bus buffer, [`Error::Unsupported`] if the driver gives no
    /// address, [those of every enqueue](Queue#errors), and those of [`Event::wait`].
    pub async fn make_resident<T: Pod>(&self, buffer: &Buffer<T>) -> Result<BusAddress> {
        self.enqueue(MakeResident(buffer))?.await?;
        let missing = || Error::Unsupported("the driver gave no bus address".into());
        buffer.bus_address().ok_or_else(missing)
    }

    /// The blocking form of [`Queue::make_resident`].
    ///
    /// # Errors
    /// As for [`Queue::make_resident`].
    pub fn make_resident_blocking<T: Pod>(&self, buffer: &Buffer<T>) -> Result<BusAddress> {
        crate::sync::block_on(self.make_resident(buffer))
    }

    /// Holds this queue until the signal of a [bus buffer](Context::bus_buffer) is at least `value`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is no bus buffer, and [those of every enqueue](Queue#errors).
    pub fn wait_signal<T: Pod>(&self, buffer: &Buffer<T>, value: u32) -> Result<Event> {
        Ok(self.enqueue(WaitSignal::new(buffer, value))?.event())
    }

    /// Sets the signal of an [external buffer](Context::external_buffer), after this queue's
    /// earlier writes have arrived.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is no external buffer, and [those of every enqueue](Queue#errors).
    pub fn write_signal<T: Pod>(&self, buffer: &Buffer<T>, value: u32) -> Result<Event> {
        Ok(self.enqueue(WriteSignal::new(buffer, value))?.event())
    }
}

/// Pins a bus buffer in place. [`Buffer::bus_address`] then says where.
#[derive(Debug)]
pub struct MakeResident<'a, T>(pub &'a Buffer<T>);

impl<T: Pod> Command for MakeResident<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let allocation = self.0.allocation_of(MemoryKind::BusAddressable);
        Lowered::unit(allocation.map(|on| Op::Bus(on, BusOp::MakeResident)))
    }
}

/// Holds a queue until the signal of a bus buffer is at least a value.
#[derive(Debug)]
pub struct WaitSignal<'a, T> {
    buffer: &'a Buffer<T>,
    value: u32,
}

impl<'a, T: Pod> WaitSignal<'a, T> {
    /// Waits until the signal of `buffer` is at least `value`.
    pub fn new(buffer: &'a Buffer<T>, value: u32) -> Self {
        Self { buffer, value }
    }
}

impl<T: Pod> Command for WaitSignal<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let Self { buffer, value } = self;
        let allocation = buffer.allocation_of(MemoryKind::BusAddressable);
        Lowered::unit(allocation.map(|on| Op::Bus(on, BusOp::WaitSignal { value })))
    }
}

/// Sets the signal of an external buffer, after the queue's earlier writes have arrived.
#[derive(Debug)]
pub struct WriteSignal<'a, T> {
    buffer: &'a Buffer<T>,
    value: u32,
    offset: u64,
}

impl<'a, T: Pod> WriteSignal<'a, T> {
    /// Sets the signal of `buffer` to `value`.
    pub fn new(buffer: &'a Buffer<T>, value: u32) -> Self {
        Self {
            buffer,
            value,
            offset: 0,
        }
    }

    /// Writes this many bytes past the signal instead: at most the buffer's size plus a page, less
    /// the value's four bytes.
    #[must_use]
    pub fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }
}

impl<T: Pod> Command for WriteSignal<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let (value, offset) = (self.value, self.offset);
        Lowered::unit(
            self.buffer
                .allocation_of(MemoryKind::External)
                .and_then(|on| {
                    let last = on.size() as u64 + BusAddress::PAGE - 4;
                    if offset > last {
                        let reason = format!("{offset} is past the last possible one, {last}");
                        return Err(Error::invalid("signal offset", reason));
                    }
                    Ok(Op::Bus(on, BusOp::WriteSignal { value, offset }))
                }),
        )
    }
}
