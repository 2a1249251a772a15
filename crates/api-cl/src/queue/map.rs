//! Maps of buffers. Memory that the host can reach is shown in place, and other memory is copied.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::Command;
use ironwave_core::backend::observer::Call;
use ironwave_core::command::{Lowered, Marker, RawTransfer};
use ironwave_core::surface::RawMap;

use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::ensure;
use crate::mem::Map;
use crate::{Event, Mem, Result};

impl Queue {
    /// `clEnqueueMapBuffer`. The bytes are the host's from the end of the command to the
    /// enqueueing of their unmap, for as long as `mem` lives.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for wrong flags or a range that is empty or too long,
    /// `CL_INVALID_OPERATION` if the object's flags forbid the access, and `CL_MAP_FAILURE` if the
    /// host has no room.
    pub fn enqueue_map(
        self: &Arc<Self>,
        mem: &Mem,
        flags: u64,
        offset: usize,
        size: usize,
        wait: WaitList<'_>,
    ) -> Result<(NonNull<[u8]>, Arc<Event>)> {
        let _call = Call::enter("clEnqueueMapBuffer");
        self.check_mem(mem)?;
        check_map(flags, size)?;
        let range = mem.range(offset, size)?;
        let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
        check_access(mem, flags)?;
        if !discards {
            mem.check_readable()?;
        }
        let start = mem.map_address(offset)?;
        let bytes = NonNull::slice_from_raw_parts(start.get(), size);
        let command = match mem.in_place(offset) {
            // SAFETY: this surface makes no `Mapped`.
            Some(_) => unsafe { RawMap::begin(&range) }.lower(),
            None if discards => Marker.lower(),
            // SAFETY: the shadow outlives the buffer's commands, a host pointer does so by its
            // owner's promise, and no reference to either is made here.
            None => unsafe { RawTransfer::read(&range, bytes) }.lower(),
        };
        let map = Map {
            start,
            offset,
            size,
            // Drivers take no flag at all for reading and writing.
            writes: flags != CL_MAP_READ,
            pixels: None,
        };
        let event = self.begin_map(CL_COMMAND_MAP_BUFFER, mem, map, command, wait)?;
        Ok((bytes, event))
    }

    /// Enqueues the `command` that begins `map`, and records the map.
    pub(super) fn begin_map(
        self: &Arc<Self>,
        kind: u32,
        mem: &Mem,
        map: Map,
        command: Lowered<()>,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        mem.note_map(map.start, map.size);
        let event = self.submit_for_map(kind, wait, mem, command);
        let event = event.inspect_err(|_| mem.note_unmap(map.start, map.size))?;
        mem.add_map(map);
        Ok(event)
    }

    /// Enqueues a `command` whose host side is a map's. What an intercept callback enqueues is not.
    fn submit_for_map(
        self: &Arc<Self>,
        kind: u32,
        wait: WaitList<'_>,
        mem: &Mem,
        command: Lowered<()>,
    ) -> Result<Arc<Event>> {
        self.issue(kind, wait, &[mem], |set, after| {
            Call::with_own_host_memory(|| set.enqueue_after(after, command))
        })
    }

    /// `clEnqueueUnmapMemObject`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if no map of `mem` gave `pointer`, or that map has ended.
    pub fn enqueue_unmap(
        self: &Arc<Self>,
        mem: &Mem,
        pointer: *const u8,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.check_mem(mem)?;
        let map = mem.take_map(pointer)?;
        let command = match map.pixels {
            Some(pixels) => self.unmap_pixels(mem, map, pixels)?,
            None => unmap_bytes(mem, map)?,
        };
        let event = match map.writes {
            true => self.submit_for_map(CL_COMMAND_UNMAP_MEM_OBJECT, wait, mem, command),
            false => self.submit(CL_COMMAND_UNMAP_MEM_OBJECT, wait, &[mem], command),
        };
        let event = event.inspect(|_| mem.note_unmap(map.start, map.size));
        event.inspect_err(|_| mem.add_map(map))
    }
}

/// The command that ends a map of a buffer.
fn unmap_bytes(mem: &Mem, map: Map) -> Result<Lowered<()>> {
    let range = mem.range(map.offset, map.size)?;
    let bytes = NonNull::slice_from_raw_parts(map.start.get(), map.size);
    Ok(match mem.in_place(map.offset) {
        // SAFETY: this surface makes no `Mapped`.
        Some(_) => unsafe { RawMap::end(&range) }.lower(),
        // SAFETY: as for the read that began the map.
        None if map.writes => unsafe { RawTransfer::write(&range, bytes) }.lower(),
        None => Marker.lower(),
    })
}

/// Checks that the host may do to `mem` what a map's flags ask for.
pub(super) fn check_access(mem: &Mem, flags: u64) -> Result<()> {
    if flags & CL_MAP_READ != 0 {
        mem.check_host_reads()?;
    }
    if flags & !CL_MAP_READ != 0 {
        mem.check_host_writes()?;
    }
    Ok(())
}

pub(super) fn check_map(flags: u64, size: usize) -> Result<()> {
    let is_valid =
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(
        is_valid,
        CL_INVALID_VALUE,
        "{flags:#x} are not the flags of a map"
    );
    ensure!(size > 0, CL_INVALID_VALUE, "the size is 0");
    Ok(())
}
