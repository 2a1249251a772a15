//! A launch that an AQL packet asks for: its arguments, the hidden ones too, lie in memory.

use ironwave_amdgpu_memory::{AddressSpace, MemoryToken};
use ironwave_core::{Error, FaultKind, Result};
use ironwave_observe::launch::KERNARG;

use super::Dispatch;

/// Where a packet has its arguments, and its number on its queue.
#[derive(Clone, Copy)]
pub(super) struct Packet {
    pub kernarg: u64,
    pub id: u64,
}

impl Dispatch {
    /// Takes the arguments of a packet from memory. An earlier command may have written them.
    pub(super) fn read_packet(
        &mut self,
        token: &mut MemoryToken,
        space: &AddressSpace,
    ) -> Result<()> {
        let Some(Packet { kernarg, id }) = self.packet else {
            return Ok(());
        };
        let entry = self.entry.clone();
        let found = space.get(entry.context, &(kernarg..kernarg.saturating_add(1)));
        // Hidden arguments that a kernel never reads need no memory.
        let room = found.map_or(0, |mapping| mapping.range.end - kernarg);
        let explicit = entry
            .kernel()
            .explicit_args()
            .map(|arg| arg.offset + arg.size);
        let needed = explicit.max().unwrap_or(0);
        if room < needed.into() {
            return Err(Error::Kernel {
                kernel: entry.name.clone(),
                kind: FaultKind::Memory,
                detail: format!(
                    "its packet's kernarg_address does not lead to {needed} bytes that the device can read"
                ),
            });
        }
        if let Some(mapping) = found {
            let len = room.min(entry.kernel().kernarg_size.into()) as usize;
            let bytes = token.bytes(&mapping.site, mapping.offset(kernarg), len);
            self.segment[KERNARG..][..len].copy_from_slice(bytes);
        }
        self.user_sgprs.clear();
        self.set_user_sgprs(id);
        Ok(())
    }
}
