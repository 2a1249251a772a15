//! Seeing a short copy end, by a word that its stream then writes to the host's memory.
//!
//! NVIDIA's driver takes longer to answer for an event or a stream than that word takes to arrive.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use ironwave_core::backend::Op;

use super::Lane;
use crate::device::Gpu;
use crate::sys::table::{hipHostRegisterMapped, hipHostRegisterPortable};
use crate::sys::{Raw, call};

const LONGEST_COPY: usize = 64 << 10;
/// After this an event takes over, which also tells of a fault.
const PATIENCE: Duration = Duration::from_micros(40);

#[repr(align(4096))]
struct Page([AtomicU64; 512]);

/// A write may arrive after its wait has given up, so the page is never freed.
static PAGE: Page = Page([const { AtomicU64::new(0) }; _]);
/// Each wait has a value of its own, so a late write can hide an end but not feign one.
static TICKETS: AtomicU64 = AtomicU64::new(1);

/// Where a device sees the page.
pub(crate) struct Flags(Raw);

impl Flags {
    pub fn of(gpu: &Gpu) -> Option<Self> {
        let api = gpu.api.cuda.map(|_| &gpu.api)?;
        let (_scope, page) = (gpu.enter().ok()?, PAGE.0.as_ptr().cast_mut().cast());
        let (flags, mut address) = (
            hipHostRegisterPortable | hipHostRegisterMapped,
            std::ptr::null_mut(),
        );
        // SAFETY: the page lives as long as the process, and the calls only write the address.
        unsafe {
            let mut find = || call!(api, hipHostGetDevicePointer(&raw mut address, page, 0));
            if find().is_err() {
                // Another thread may have come first.
                let _ = call!(api, hipHostRegister(page, size_of::<Page>(), flags));
                find().ok()?;
            }
        }
        Some(Self(Raw(address)))
    }
}

impl Lane {
    /// Whether `op`, the last on the stream, is a short copy and ends within a moment.
    /// The device must be current.
    pub(super) fn sees_end(&self, op: &Op) -> bool {
        let is_short =
            matches!(op, Op::Copy(it) if it.extent.iter().product::<usize>() <= LONGEST_COPY);
        let Some(Flags(page)) = self.context.flags[self.device]
            .as_ref()
            .filter(|_| is_short)
        else {
            return false;
        };
        let ticket = TICKETS.fetch_add(1, Relaxed);
        let index = ticket as usize % PAGE.0.len();
        let (api, word) = (&self.stream.gpu.api, page.0.wrapping_byte_add(8 * index));
        // SAFETY: the word lies in the page.
        if unsafe {
            call!(
                api,
                hipStreamWriteValue64?(self.stream.raw(), word, ticket, 0)
            )
        }
        .is_err()
        {
            return false;
        }
        let start = Instant::now();
        while PAGE.0[index].load(Acquire) != ticket {
            if start.elapsed() > PATIENCE {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }
}
