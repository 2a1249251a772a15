//! Hostcall: how a running kernel asks the runtime to print, and for memory.
//!
//! A wave pops a packet from the buffer's free stack, fills one slot for each active lane, pushes
//! it on the ready stack, rings the doorbell, and spins until the packet's control word is cleared.
//! The doorbell's interrupt stops the wave here, and it is answered on the spot.

use std::collections::BTreeMap;

use ironwave_amdgpu::printf;

use crate::machine::World;
use ironwave_amdgpu_memory::{MemoryToken, Site};

/// What the doorbell's interrupt carries. A trap's has other bits.
pub(super) const DOORBELL_EVENT: u32 = 0x5a;

/// Offsets in the buffer. It starts with the six words that the device library reads.
const READY_STACK: usize = 32;
const SIGNAL: usize = 64;
const MAILBOX: usize = 128;
const HEADERS: usize = 192;
/// A header is the next packet, the active lanes, and the service below the control word.
const HEADER_SIZE: usize = 24;
const SLOT_SIZE: usize = 64;
const PAYLOAD_SIZE: usize = 64 * SLOT_SIZE;

const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// The first word of a printf slot: these flags, the count of words that follow, and an id.
const BEGIN: u64 = 1;
const END: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;

/// Why a lane's request cannot be answered.
pub(super) enum Denial {
    Service(u32),
    NotAllocated,
    Corrupt,
}

pub(super) struct Hostcall {
    site: Site,
    packets: usize,
    heap_limit: u64,
    /// The printf messages that have begun and not ended.
    messages: BTreeMap<u64, Vec<u8>>,
    last_message: u64,
    /// The last text for the error stream, which a trap then reports: a failed assertion.
    pub complaint: Option<String>,
}

/// A wave that finds no free packet takes one that is in use, so there is one for each wave.
fn packets(waves: usize) -> usize {
    waves.next_power_of_two().max(2)
}

fn payloads(packets: usize) -> usize {
    (HEADERS + packets * HEADER_SIZE).next_multiple_of(SLOT_SIZE)
}

impl Hostcall {
    pub fn size(waves: usize) -> u64 {
        (payloads(packets(waves)) + packets(waves) * PAYLOAD_SIZE) as u64
    }

    /// Lays out a buffer in the zeroed bytes of `site`, which kernels see at `address`.
    pub fn new(
        token: &mut MemoryToken,
        site: Site,
        address: u64,
        waves: usize,
        heap_limit: u64,
    ) -> Self {
        let packets = packets(waves);
        let mut put = |offset: usize, value: u64| token.update(&site, offset, 8, |_| Some(value));
        // A packet is named by its index under a tag, and 0 is none. So the tags start at 1.
        let name = |index: usize| (packets + index) as u64;
        let at = |offset: usize| address + offset as u64;
        let (ready, index_mask) = (0, packets as u64 - 1);
        let words = [
            at(HEADERS),
            at(payloads(packets)),
            at(SIGNAL),
            name(0),
            ready,
            index_mask,
        ];
        for (index, word) in words.into_iter().enumerate() {
            put(8 * index, word);
        }
        put(SIGNAL + 16, at(MAILBOX));
        put(SIGNAL + 24, DOORBELL_EVENT.into());
        for index in 1..packets {
            put(HEADERS + (index - 1) * HEADER_SIZE, name(index));
        }
        Self {
            site,
            packets,
            heap_limit,
            messages: BTreeMap::new(),
            last_message: 0,
            complaint: None,
        }
    }

    /// Answers every ready packet. An error comes with the lane that asked.
    pub fn serve(
        &mut self,
        token: &mut MemoryToken,
        world: &mut World,
        context: u64,
    ) -> Result<(), (u32, Denial)> {
        let mut next = token.update(&self.site, READY_STACK, 8, |_| Some(0));
        for _ in 0..=self.packets {
            if next == 0 {
                return Ok(());
            }
            let index = next as usize & (self.packets - 1);
            let header = HEADERS + index * HEADER_SIZE;
            let lanes;
            [next, lanes] =
                [0, 8].map(|field| token.update(&self.site, header + field, 8, |_| None));
            let service = token.update(&self.site, header + 16, 4, |_| None) as u32;
            for lane in ironwave_observe::mask::bits(lanes).map(|lane| lane as usize) {
                let offset = payloads(self.packets) + index * PAYLOAD_SIZE + lane * SLOT_SIZE;
                let mut slot = [[0; 8]; 8];
                slot.as_flattened_mut()
                    .copy_from_slice(token.bytes(&self.site, offset, SLOT_SIZE));
                let answer = match service {
                    PRINTF => self.print(&slot, world),
                    DEVICE_MEMORY => self.manage_memory(&slot, world, context),
                    other => Err(Denial::Service(other)),
                };
                let answer = answer.map_err(|denial| (lane as u32, denial))?;
                token.update(&self.site, offset, 8, |_| Some(answer));
            }
            token.update(&self.site, header + 20, 4, |_| Some(0));
        }
        Err((0, Denial::Corrupt))
    }

    /// Takes one piece of a message. The answer to the last is `printf`'s result.
    fn print(&mut self, slot: &[[u8; 8]; 8], world: &mut World) -> Result<u64, Denial> {
        let descriptor = u64::from_le_bytes(slot[0]);
        let mut id = descriptor >> ID_SHIFT;
        if descriptor & BEGIN != 0 {
            self.last_message += 1;
            id = self.last_message;
            self.messages.insert(id, Vec::new());
        }
        let words = (descriptor >> LENGTH_SHIFT & 7) as usize;
        let message = self.messages.get_mut(&id).ok_or(Denial::Corrupt)?;
        message.extend(slot[1..=words].as_flattened());
        if descriptor & END == 0 {
            return Ok(id << ID_SHIFT);
        }
        let (message, mut text) = (self.messages.remove(&id).unwrap_or_default(), Vec::new());
        let (stream, message) = message.split_first_chunk::<8>().ok_or(Denial::Corrupt)?;
        printf::render_message(message, &mut text);
        if stream[0] & 1 == 0 {
            world.output.write(&text);
        } else {
            world.output.write_error(&text);
            self.complaint = Some(String::from_utf8_lossy(&text).trim_end().into());
        }
        Ok(text.len() as u64)
    }

    /// A request is an address to free, or zero and a size to allocate.
    fn manage_memory(
        &self,
        slot: &[[u8; 8]; 8],
        world: &mut World,
        context: u64,
    ) -> Result<u64, Denial> {
        let (heap, space) = (world.heaps.entry(context).or_default(), &mut world.space);
        match [slot[0], slot[1]].map(u64::from_le_bytes) {
            [0, size] => {
                let address = heap.allocate(space, context, size, self.heap_limit);
                let block = address.and_then(|at| space.find(context, &(at..at + 1)));
                if let Some((block, observer)) = block.zip(world.observer.as_mut()) {
                    observer.on_malloc(block);
                }
                Ok(address.unwrap_or(0))
            }
            [address, _] => heap
                .free(space, address)
                .then_some(0)
                .ok_or(Denial::NotAllocated),
        }
    }
}
