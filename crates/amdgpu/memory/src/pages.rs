//! The host's bytes behind simulated memory. Every use of a raw pointer is here.
//!
//! Bytes are reached only through the simulator's one [`MemoryToken`], so borrowing it keeps the
//! simulator's own accesses apart. The host reaches host-visible bytes through pointers of its own.
//! It may race with a kernel there only as it may on hardware, with atomic or volatile accesses,
//! and no reference made here outlives one instruction, one slice of a copy or one closure call.
#![expect(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

use crate::{FineGrained, ShadowSlot};

/// From this size on, memory comes from the system, which backs only the pages that are touched.
const SPARSE_FROM: usize = 128 << 10;

/// Zeroed bytes that never move, or the host's own.
pub struct Pages {
    start: NonNull<u8>,
    len: usize,
    owner: Owner,
    /// The bytes that floating-point atomics do not reach.
    pub fine_grained: FineGrained,
    /// What an observer keeps about them.
    pub shadow: ShadowSlot,
}

enum Owner {
    Heap {
        _bytes: Vec<u8>,
    },
    System(MmapRaw),
    /// The program has another view than the simulator, so that an observer can protect it.
    Mirror {
        program_view: NonNull<u8>,
        _views: Box<dyn Any>,
    },
    Host,
}

// SAFETY: the pointer is used only through a `MemoryToken`, which one thread holds at a time, or through
// its `Snapshot`, which only reads.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    /// The unused addresses on each side of host-visible memory, so that an overrun never lands in
    /// a neighbour. A multiple of every page size.
    pub const GUARD: usize = 64 << 10;

    /// Bytes whose host address nobody sees.
    pub fn private(len: usize) -> Option<Self> {
        if len >= SPARSE_FROM {
            return Self::from_system(len, 0);
        }
        let mut bytes = vec![0; len];
        Some(Self::new(
            NonNull::new(bytes.as_mut_ptr())?,
            len,
            Owner::Heap { _bytes: bytes },
        ))
    }

    /// Bytes that start a page and share it with nothing.
    pub fn host_visible(len: usize) -> Option<Self> {
        Self::from_system(len, Self::GUARD)
    }

    /// Bytes with two addresses: `views` are the program's and the simulator's.
    ///
    /// # Safety
    /// Both must show the same `len` bytes, which nothing else uses, for as long as `owner` lives.
    /// Any thread may drop that.
    pub unsafe fn mirrored(views: [NonNull<u8>; 2], len: usize, owner: Box<dyn Any>) -> Self {
        let (program_view, _views) = (views[0], owner);
        Self::new(
            views[1],
            len,
            Owner::Mirror {
                program_view,
                _views,
            },
        )
    }

    /// The host's own bytes.
    ///
    /// # Safety
    /// The bytes must be valid for every access made through the result.
    pub unsafe fn borrowed(start: NonNull<u8>, len: usize) -> Self {
        Self::new(start, len, Owner::Host)
    }

    fn new(start: NonNull<u8>, len: usize, owner: Owner) -> Self {
        Self {
            start,
            len,
            owner,
            fine_grained: FineGrained::default(),
            shadow: ShadowSlot::default(),
        }
    }

    fn from_system(len: usize, guard: usize) -> Option<Self> {
        let mut options = MmapOptions::new();
        let options = options.len(len.checked_add(2 * guard)?).no_reserve_swap();
        let map = MmapRaw::from(options.map_anon().ok()?);
        Some(Self::new(
            NonNull::new(map.as_mut_ptr().wrapping_add(guard))?,
            len,
            Owner::System(map),
        ))
    }

    /// Copies `bytes` to the start of pages that nobody else has yet.
    pub fn initialise(&mut self, bytes: &[u8]) {
        // SAFETY: the range is in bounds, and `&mut self` excludes every other access.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.at(0, bytes.len()), bytes.len()) }
    }

    /// Writes `count` of these dwords to the start of pages that nobody else has yet.
    pub fn fill_start(&mut self, dword: [u8; 4], count: usize) {
        // SAFETY: the range is in bounds, and `&mut self` excludes every other access.
        unsafe { std::slice::from_raw_parts_mut(self.at(0, 4 * count).cast(), count) }.fill(dword);
    }

    /// Where the program finds them.
    #[inline]
    pub fn pointer(&self) -> NonNull<u8> {
        match &self.owner {
            Owner::Mirror { program_view, .. } => *program_view,
            _ => self.start,
        }
    }

    /// The same as a number.
    #[inline]
    pub fn address(&self) -> u64 {
        self.pointer().addr().get() as u64
    }

    /// How many bytes there are.
    #[expect(clippy::len_without_is_empty, reason = "no allocation is empty")]
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether they are the host's own.
    #[inline]
    pub fn is_borrowed(&self) -> bool {
        matches!(self.owner, Owner::Host)
    }

    #[inline]
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.start.as_ptr().wrapping_add(offset)
    }
}

/// A position in some pages.
#[derive(Clone)]
pub struct Site {
    /// The pages.
    pub pages: Arc<Pages>,
    offset: usize,
}

impl Site {
    /// The start of `pages`.
    pub fn new(pages: Arc<Pages>) -> Self {
        Self { pages, offset: 0 }
    }

    /// Bytes from the start of its pages.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The position `bytes` further on.
    #[inline]
    pub fn advanced(mut self, bytes: usize) -> Self {
        self.offset += bytes;
        self
    }

    #[inline]
    pub(crate) fn at(&self, offset: usize, len: usize) -> *mut u8 {
        self.pages.at(self.offset + offset, len)
    }
}

/// The right to touch the bytes of one simulator. Offsets are from the site that comes with them.
pub struct MemoryToken(());

impl MemoryToken {
    /// The token of a new simulator.
    ///
    /// # Safety
    /// No pages may be reached through both this token and another.
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// `len` bytes at `offset`.
    #[inline]
    pub fn bytes<'a>(&'a mut self, site: &'a Site, offset: usize, len: usize) -> &'a mut [u8] {
        // SAFETY: the range is in bounds, and the borrow of the token excludes every other access.
        unsafe { std::slice::from_raw_parts_mut(site.at(offset, len), len) }
    }

    /// Lends the right to read to other threads.
    pub fn snapshot(&mut self) -> Snapshot<'_> {
        Snapshot(PhantomData)
    }

    /// Bytes that may overlap others borrowed in the same way.
    #[inline]
    pub fn cells<'a>(&'a self, site: &'a Site, len: usize) -> &'a [Cell<u8>] {
        // SAFETY: the range is in bounds, cells may alias, and every other access needs `&mut self`.
        unsafe { std::slice::from_raw_parts(site.at(0, len).cast(), len) }
    }

    /// Copies `len` bytes. The two sides may overlap.
    pub fn copy(&mut self, src: (&Site, usize), dst: (&Site, usize), len: usize) {
        // SAFETY: both ranges are in bounds, and `copy` allows them to overlap.
        unsafe { ptr::copy(src.0.at(src.1, len), dst.0.at(dst.1, len), len) }
    }

    /// Clears bytes. Long runs go back to the system, so that they stay free.
    pub fn zero(&mut self, site: &Site, offset: usize, len: usize) {
        if len >= 16 * Pages::GUARD {
            let first = site.at(offset, len).addr();
            let head = first.next_multiple_of(Pages::GUARD) - first;
            let whole = (len - head) / Pages::GUARD * Pages::GUARD;
            if self.discard(site, offset + head, whole) {
                self.bytes(site, offset, head).fill(0);
                let done = head + whole;
                return self.bytes(site, offset + done, len - done).fill(0);
            }
        }
        self.bytes(site, offset, len).fill(0);
    }

    /// Gives the system the pages in and around some bytes that hold only zeros. No byte changes.
    /// Pages that the host can write meanwhile are left alone.
    pub fn release_zeros(&mut self, site: &Site, offset: usize, len: usize) {
        const STEP: usize = Pages::GUARD;
        static ZEROS: [u8; STEP] = [0; STEP];
        let (pages, start) = (&site.pages, site.offset + offset);
        if !matches!(&pages.owner, Owner::System(map) if map.as_mut_ptr() == pages.start.as_ptr()) {
            return;
        }
        let whole = Site::new(pages.clone());
        let end = (start + len).div_ceil(STEP).min(pages.len / STEP);
        let mut run = start / STEP;
        for step in start / STEP..=end {
            if step == end || *self.bytes(&whole, step * STEP, STEP) != ZEROS {
                if run < step {
                    self.discard(&whole, run * STEP, (step - run) * STEP);
                }
                run = step + 1;
            }
        }
    }

    /// Makes whole pages zero by giving them to the system, and returns whether it took them.
    fn discard(&mut self, site: &Site, offset: usize, len: usize) -> bool {
        match &site.pages.owner {
            #[cfg(target_os = "linux")]
            Owner::System(map) => {
                let at = site.at(offset, len).addr() - map.as_ptr().addr();
                let advice = memmap2::UncheckedAdvice::DontNeed;
                // SAFETY: these whole pages are in bounds, and nothing borrows them. Linux reads
                // dropped pages of a private anonymous mapping as zeros.
                unsafe { map.unchecked_advise_range(advice, at, len) }.is_ok()
            }
            _ => false,
        }
    }

    /// Replaces up to eight bytes by `update(old)`, unless that is `None`, and returns `old`.
    /// For an aligned word this is atomic towards the host's threads.
    #[inline]
    pub fn update(
        &mut self,
        site: &Site,
        offset: usize,
        width: usize,
        update: impl Fn(u64) -> Option<u64>,
    ) -> u64 {
        let at = site.at(offset, width);
        match (width, at.addr().is_multiple_of(width)) {
            (4, true) => {
                // SAFETY: the word is in bounds and aligned.
                let word = unsafe { AtomicU32::from_ptr(at.cast()) };
                let update = |old: u32| update(old.into()).map(|new| new as u32);
                let (Ok(old) | Err(old)) = word.fetch_update(SeqCst, SeqCst, update);
                old.into()
            }
            (8, true) => {
                // SAFETY: the word is in bounds and aligned.
                let word = unsafe { AtomicU64::from_ptr(at.cast()) };
                let (Ok(old) | Err(old)) = word.fetch_update(SeqCst, SeqCst, update);
                old
            }
            _ => {
                let (bytes, mut old) = (self.bytes(site, offset, width), [0; 8]);
                old[..width].copy_from_slice(bytes);
                let old = u64::from_le_bytes(old);
                if let Some(new) = update(old) {
                    bytes.copy_from_slice(&new.to_le_bytes()[..width]);
                }
                old
            }
        }
    }
}

/// The right to read those bytes from any thread, while the simulator changes none.
#[derive(Clone, Copy)]
pub struct Snapshot<'a>(PhantomData<&'a ()>);

impl<'a> Snapshot<'a> {
    /// `len` bytes at `offset`.
    #[inline]
    pub fn bytes(self, site: &'a Site, offset: usize, len: usize) -> &'a [u8] {
        // SAFETY: the range is in bounds, and the borrow of the token excludes every write.
        unsafe { std::slice::from_raw_parts(site.at(offset, len), len) }
    }
}

/// Reads element `index` of `cells`, taken as an array of `T`.
#[inline]
pub fn load<T: Pod>(cells: &[Cell<u8>], index: usize) -> Option<T> {
    // SAFETY: the element is in bounds, and any bytes are a `Pod` value.
    element::<T>(cells, index).map(|at| unsafe { at.read_unaligned() })
}

/// Writes element `index` of `cells`, taken as an array of `T`.
#[inline]
pub fn store<T: Pod>(cells: &[Cell<u8>], index: usize, value: T) -> Option<()> {
    // SAFETY: the element is in bounds, cells may be written, and a `Pod` value has no padding.
    element::<T>(cells, index).map(|at| unsafe { at.write_unaligned(value) })
}

#[inline]
fn element<T>(cells: &[Cell<u8>], index: usize) -> Option<*mut T> {
    let first = cells.as_ptr().cast::<T>().cast_mut();
    (index < cells.len() / size_of::<T>().max(1)).then_some(first.wrapping_add(index))
}
