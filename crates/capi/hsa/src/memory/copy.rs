//! Copies and fills.

use std::ptr::NonNull;

use ironwave::backend::HostPtr;
use ironwave::backend::observer::RuntimeEvent;
use ironwave::command::{CopyBuffer, FillBuffer, RawTransfer};
use ironwave::{Buffer, Event, Layout, Queue, QueueOptions};
use ironwave_capi_common::is_mapped;

use crate::agent::{Agent, ENGINES};
use crate::pointers::{In, Out};
use crate::process::Hsa;
use crate::status::{Result, Status, ensure, require};

/// `hsa_pitched_ptr_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Pitched {
    pub base: u64,
    pub pitch: usize,
    pub slice: usize,
}

enum Side {
    Buffer(Buffer<u8>),
    Host(NonNull<[u8]>),
}

/// A copy that has been checked.
pub(crate) struct Transfer {
    src: Side,
    dst: Side,
    /// The box, and its place in the source and in the destination.
    rect: ([usize; 3], Layout, Layout),
}

// SAFETY: it only carries the addresses of memory that the program has lent to the copy.
unsafe impl Send for Transfer {}

impl Pitched {
    fn linear(base: u64, len: usize) -> Self {
        Self {
            base,
            pitch: len,
            slice: len,
        }
    }

    /// The same array, from the byte at `origin` on.
    pub fn at(self, [x, y, z]: [usize; 3]) -> Result<Self> {
        let offset = || {
            z.checked_mul(self.slice)?
                .checked_add(y.checked_mul(self.pitch)?)?
                .checked_add(x)
        };
        let base = offset().and_then(|it| self.base.checked_add(it as u64));
        Ok(Self {
            base: base.ok_or(Status::INVALID_ARGUMENT)?,
            ..self
        })
    }

    /// The bytes from the first of a box to its last, and its layout in them.
    fn resolve(self, hsa: &Hsa, [width, height, depth]: [usize; 3]) -> Result<(Side, Layout)> {
        let pitch = if height == 1 && depth == 1 {
            width
        } else {
            self.pitch
        };
        require(pitch >= width && (depth == 1 || self.slice.is_multiple_of(pitch)))?;
        let rows = if depth == 1 {
            height
        } else {
            self.slice / pitch
        };
        require(rows >= height)?;
        let len = (self.at([width, height - 1, depth - 1])?.base - self.base) as usize;
        Ok((side(hsa, self.base, len)?, Layout::new([pitch, rows])))
    }
}

fn side(hsa: &Hsa, address: u64, len: usize) -> Result<Side> {
    let found = hsa.memory().find(address);
    if let Some(buffer) = found {
        let overrun = |error: &ironwave::Error| buffer.note_overrun(0, len, &error.to_string());
        return Ok(Side::Buffer(buffer.slice(..len).inspect_err(overrun)?));
    }
    let is_hosts = HostPtr::is_possible(address, len) && is_mapped(address as usize, len);
    let start = NonNull::new(std::ptr::with_exposed_provenance_mut(address as usize));
    let Some(start) = start.filter(|_| is_hosts) else {
        hsa.context
            .runtime()
            .emit(|| RuntimeEvent::WildTransfer(address));
        return Err(Status::INVALID_ARGUMENT);
    };
    Ok(Side::Host(NonNull::slice_from_raw_parts(start, len)))
}

impl Transfer {
    /// A copy of a box that starts at each base. There is none of an empty box.
    pub fn new(hsa: &Hsa, dst: Pitched, src: Pitched, extent: [usize; 3]) -> Result<Option<Self>> {
        require(dst.base != 0 && src.base != 0)?;
        if extent.contains(&0)
            || (dst.base, dst.pitch, dst.slice) == (src.base, src.pitch, src.slice)
        {
            return Ok(None);
        }
        let ((mut src, from), (dst, to)) = (src.resolve(hsa, extent)?, dst.resolve(hsa, extent)?);
        if let (Side::Host(bytes), Side::Host(_)) = (&src, &dst) {
            // SAFETY: the program keeps the bytes until the copy has ended.
            src = Side::Buffer(unsafe { hsa.context.register_raw(bytes.cast(), bytes.len()) }?);
        }
        Ok(Some(Self {
            src,
            dst,
            rect: (extent, from, to),
        }))
    }

    fn linear(hsa: &Hsa, dst: u64, src: u64, len: usize) -> Result<Option<Self>> {
        Self::new(
            hsa,
            Pitched::linear(dst, len),
            Pitched::linear(src, len),
            [len, 1, 1],
        )
    }

    /// Puts it on `queue`, to follow `after` alone.
    pub fn enqueue(&self, queue: &Queue, after: &[Event]) -> ironwave::Result<Event> {
        let ((extent, from, to), after) = (self.rect, Some(after));
        let raw = match (&self.src, &self.dst) {
            (Side::Buffer(src), Side::Buffer(dst)) => {
                return queue
                    .enqueue_packet(CopyBuffer::new(src, dst).with_rect(extent, from, to), after);
            }
            // SAFETY: the program keeps the bytes until the copy has ended.
            (Side::Buffer(src), Side::Host(dst)) => unsafe { RawTransfer::read(src, *dst) },
            // SAFETY: as above.
            (Side::Host(src), Side::Buffer(dst)) => unsafe { RawTransfer::write(dst, *src) },
            (Side::Host(_), Side::Host(_)) => unreachable!("one side has been registered"),
        };
        queue.enqueue_packet(raw.with_rect(extent, from, to), after)
    }

    /// Carries it out before it returns.
    pub fn run(&self, hsa: &Hsa) -> Result {
        Ok(self.enqueue(&own_queue(hsa)?, &[])?.wait()?)
    }
}

/// A queue for one blocking command, so that its end tells the host of no other's.
fn own_queue(hsa: &Hsa) -> Result<Queue> {
    Ok(hsa
        .context
        .queue_with(QueueOptions::new().with_manual_order())?)
}

/// The GPU whose engine copies between two agents.
fn engine(hsa: &Hsa, dst: u64, src: u64) -> Result<usize> {
    Ok(hsa.agent(src)?.gpu().or(hsa.agent(dst)?.gpu()).unwrap_or(0))
}

entry_points! {
    fn hsa_memory_copy(hsa, dst: u64, src: u64, size: usize) {
        Transfer::linear(hsa, dst, src, size)?.map_or(Ok(()), |it| it.run(hsa))
    }

    fn hsa_amd_memory_fill(hsa, address: u64, value: u32, count: usize) {
        require(address != 0 && address.is_multiple_of(4))?;
        let buffer = hsa.memory().find(address).ok_or(Status::INVALID_ALLOCATION)?;
        let words = buffer.slice(..count.saturating_mul(4)).or(Err(Status::INVALID_ALLOCATION))?.cast()?;
        Ok(own_queue(hsa)?.enqueue_packet(FillBuffer::new(&words, value), None)?.wait()?)
    }

    // The second takes an engine too, and all engines are alike.
    fn hsa_amd_memory_async_copy | hsa_amd_memory_async_copy_on_engine(
        hsa, dst: u64, dst_agent: u64, src: u64, src_agent: u64, size: usize,
        count: u32, waits: In<u64>, completion: u64,
    ) {
        let (gpu, waits) = (engine(hsa, dst_agent, src_agent)?, waits.list(count as usize)?);
        let transfer = Transfer::linear(hsa, dst, src, size)?;
        hsa.processor().add_copy(hsa, gpu, transfer, waits, completion)
    }

    fn hsa_amd_memory_async_copy_rect(
        hsa, dst: In<Pitched>, dst_origin: In<[u32; 3]>, src: In<Pitched>, src_origin: In<[u32; 3]>,
        extent: In<[u32; 3]>, agent: u64, _direction: u32, count: u32, waits: In<u64>, completion: u64,
    ) {
        let wide = |it: In<[u32; 3]>| it.get().map(|all| all.map(|it| it as usize));
        let (dst, src) = (dst.get()?.at(wide(dst_origin)?)?, src.get()?.at(wide(src_origin)?)?);
        let (gpu, waits) = (hsa.gpu(agent)?, waits.list(count as usize)?);
        let transfer = Transfer::new(hsa, dst, src, wide(extent)?)?;
        hsa.processor().add_copy(hsa, gpu, transfer, waits, completion)
    }

    fn hsa_amd_memory_copy_engine_status | hsa_amd_memory_get_preferred_copy_engine(
        hsa, dst: u64, src: u64, engines: Out<u32>,
    ) {
        ensure([hsa.agent(dst)?, hsa.agent(src)?] != [Agent::Cpu; 2], Status::INVALID_AGENT)?;
        engines.set((1 << ENGINES) - 1)
    }
}
