//! Maps whose rules the caller keeps, for API surfaces that hand out pointers.

use super::{Command, Lowered};
use crate::backend::Op;
use crate::{Buffer, Error, MemoryKind};

/// Begins or ends the host's use of host-visible memory through [`Buffer::host_ptr`].
///
/// Unlike [`Queue::map`](crate::Queue::map), it follows only its queue and its events, maps may
/// overlap, and commands on mapped memory are not refused.
#[derive(Debug)]
pub struct RawMap<'a> {
    buffer: &'a Buffer<u8>,
    begins: bool,
}

impl<'a> RawMap<'a> {
    /// Makes `buffer` current on the host.
    ///
    /// # Safety
    /// No [`Mapped`](crate::Mapped) of the same allocation may live.
    pub unsafe fn begin(buffer: &'a Buffer<u8>) -> Self {
        let begins = true;
        Self { buffer, begins }
    }

    /// Ends a map that began with the same bytes.
    ///
    /// # Safety
    /// As for [`RawMap::begin`].
    pub unsafe fn end(buffer: &'a Buffer<u8>) -> Self {
        let begins = false;
        Self { buffer, begins }
    }
}

impl Command for RawMap<'_> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let region = self.buffer.region.clone();
        let mut lowered = Lowered::unit(match self.buffer.kind() {
            MemoryKind::Device => Err(Error::invalid("buffer", "it is not host-visible")),
            _ if region.len == 0 => Ok(Op::Marker),
            _ if self.begins => Ok(Op::Map(region)),
            _ => Ok(Op::Unmap(region)),
        });
        if let Ok(request) = &mut lowered.request {
            request.is_raw_map = true;
        }
        lowered
    }
}
