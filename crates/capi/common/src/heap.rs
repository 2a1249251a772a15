//! The C libraries' heap, which in a checked process shares no page with the program's.
//!
//! The check protects the pages of the program's buffers. Were the runtime's small objects among
//! those, each call would fault on many pages, and would hide other threads' accesses to them.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use ironwave_journal::Allocator;

const PAGE: usize = 4096;
const ALIGNMENT: usize = 16;
/// A larger block shares only its first and last pages, and comes from the system.
const LARGEST: usize = 32 << 10;
const SLAB: usize = 120 << 10;
const CLASSES: usize = class(LARGEST).0 + 1;

/// The class of a size, and the size of its blocks: four classes to each doubling.
const fn class(size: usize) -> (usize, usize) {
    let order = ((size - 1) | 64).ilog2() as usize;
    let steps = size.div_ceil(1 << (order - 2));
    (4 * (order - 6) + steps - 1, steps << (order - 2))
}

/// The blocks of one class. Each free one starts with the address of the next.
struct Blocks {
    free: *mut u8,
    /// The part of the newest slab that was never used, and its length.
    fresh: *mut u8,
    left: usize,
    /// That slab, which starts with the address of the one before, so that a leak checker finds all.
    slab: *mut u8,
}

impl Blocks {
    const NONE: Self = Self {
        free: null_mut(),
        fresh: null_mut(),
        left: 0,
        slab: null_mut(),
    };

    fn take(&mut self, size: usize) -> *mut u8 {
        // SAFETY: a free block and a slab each start with an address, and `left` bytes follow `fresh`.
        unsafe {
            if !self.free.is_null() {
                let next = self.free.cast::<*mut u8>().read();
                return std::mem::replace(&mut self.free, next);
            }
            if self.left < size {
                let slab = Allocator.alloc(Layout::from_size_align_unchecked(SLAB, ALIGNMENT));
                if slab.is_null() {
                    return slab;
                }
                (slab.cast::<*mut u8>()).write(std::mem::replace(&mut self.slab, slab));
                (self.fresh, self.left) = (slab.add(PAGE - slab.addr() % PAGE), SLAB - 2 * PAGE);
            }
            self.left -= size;
            let next = self.fresh.add(size);
            std::mem::replace(&mut self.fresh, next)
        }
    }
}

struct Heap([UnsafeCell<Mutex<Blocks>>; CLASSES]);

// SAFETY: the blocks are reached under their lock, or in a forked child, which has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap([const { UnsafeCell::new(Mutex::new(Blocks::NONE)) }; CLASSES]);

/// Whether `ironwave check` runs the process. The first answer stands.
#[inline]
fn is_checked() -> bool {
    static ANSWER: AtomicU8 = AtomicU8::new(0);
    #[cold]
    fn ask() -> u8 {
        // SAFETY: the name is a C string. Rust's own function would allocate.
        let answer = 1 + u8::from(!unsafe { libc::getenv(c"IRONWAVE_JOURNAL".as_ptr()) }.is_null());
        if ANSWER.compare_exchange(0, answer, Relaxed, Relaxed) == Ok(0) && answer == 2 {
            // SAFETY: the C library forgets the function if this library is unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        }
        ANSWER.load(Relaxed)
    }
    match ANSWER.load(Relaxed) {
        0 => ask() == 2,
        answer => answer == 2,
    }
}

/// Gives up the blocks that a thread of the parent was changing.
extern "C" fn in_child() {
    for class in &HEAP.0 {
        // SAFETY: the child has no other thread.
        unsafe {
            if (*class.get()).try_lock().is_err() {
                class.get().write(Mutex::new(Blocks::NONE));
            }
        }
    }
}

/// The class of a block that comes from a slab, and its size.
#[inline]
fn class_of(layout: Layout) -> Option<(usize, usize)> {
    let is_ours = is_checked() && layout.size() <= LARGEST && layout.align() <= ALIGNMENT;
    is_ours.then(|| class(layout.size()))
}

impl Heap {
    fn with<T>(&self, class: usize, work: impl FnOnce(&mut Blocks) -> T) -> T {
        // SAFETY: only `in_child` writes the cell.
        let blocks = unsafe { &*self.0[class].get() };
        work(&mut blocks.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

// SAFETY: a layout always has the same class, whose blocks are large enough, aligned and disjoint.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class_of(layout) {
            Some((class, size)) => self.with(class, |blocks| blocks.take(size)),
            // SAFETY: the caller's promise.
            None => unsafe { Allocator.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and the block is new.
        unsafe {
            if class_of(layout).is_none() {
                return Allocator.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, and the two blocks are disjoint.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class_of(layout), class_of(wanted)) {
                (None, None) => Allocator.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let new = self.alloc(wanted);
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    new
                }
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise, and a block has room for an address.
        unsafe {
            match class_of(layout) {
                Some((class, _)) => self.with(class, |blocks| {
                    (block.cast::<*mut u8>()).write(std::mem::replace(&mut blocks.free, block));
                }),
                None => Allocator.dealloc(block, layout),
            }
        }
    }
}

// Each size fits its block, and each class has one aligned size.
const _: () = {
    let (mut size, mut last) = (1, (0, ALIGNMENT));
    while size <= LARGEST {
        let (index, block) = class(size);
        assert!(block >= size && block.is_multiple_of(ALIGNMENT));
        assert!((index == last.0 && block == last.1) || (index == last.0 + 1 && block > last.1));
        (size, last) = (size + ALIGNMENT / 2 - 1, (index, block));
    }
};
