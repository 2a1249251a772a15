//! Memory that is mapped twice, so that a device can use it while the program's view is protected.
//!
//! Both views have to be shared mappings, which a forked child would share too. So a fork gives the
//! child a copy.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use libc::{MAP_FAILED, MREMAP_FIXED, MREMAP_MAYMOVE};

/// A fork copies each, and a process may have only so many mappings.
const MAX_LEN: usize = 256 << 20;
const MAX_COUNT: usize = 4096;
const PAGE: usize = super::sys::PAGE as usize;

/// The address of each program's view, with that of the other, their length and their guard's.
type All = BTreeMap<usize, [usize; 3]>;
/// The list, and the address of each one's copy.
type Copies = (MutexGuard<'static, All>, Vec<Option<usize>>);
static ALL: Mutex<All> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Set during a fork.
    static COPIES: RefCell<Option<Copies>> = const { RefCell::new(None) };
}

fn all() -> MutexGuard<'static, All> {
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Zeroed bytes with two addresses. Each view starts a page, and has unused bytes on each side.
#[derive(Debug)]
pub struct Mirror {
    views: [NonNull<u8>; 2],
    guard: usize,
}

impl Mirror {
    /// `len` bytes between two of `guard`, unless nothing is trapped or there are too many bytes.
    pub fn new(len: usize, guard: usize) -> Option<Self> {
        static ONCE: Once = Once::new();
        (super::IS_ON.load(Relaxed) && len <= MAX_LEN).then_some(())?;
        ONCE.call_once(|| {
            // SAFETY: the functions only map and copy memory.
            _ = unsafe { libc::pthread_atfork(Some(copy), Some(discard), Some(adopt)) }
        });
        let (mut all, len) = (all(), len + 2 * guard);
        let first = (all.len() < MAX_COUNT).then(|| map(len))??;
        // SAFETY: the first mapping is new. With an old length of 0, `mremap` maps it again.
        let second = unsafe { libc::mremap(first as _, 0, len, MREMAP_MAYMOVE) };
        if second == MAP_FAILED {
            // SAFETY: nothing knows of it.
            unsafe { libc::munmap(first as _, len) };
            return None;
        }
        all.insert(first, [second as usize, len, guard]);
        let view = |start: usize| NonNull::new((start + guard) as *mut u8);
        let views = [view(first)?, view(second as usize)?];
        Some(Self { views, guard })
    }

    /// The view that is watched, and the one that never is.
    pub fn views(&self) -> [NonNull<u8>; 2] {
        self.views
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        let first = self.views[0].addr().get() - self.guard;
        if let Some([second, len, _]) = all().remove(&first) {
            // SAFETY: both mappings are this mirror's.
            _ = [first, second].map(|start| unsafe { libc::munmap(start as _, len) });
        }
    }
}

fn map(len: usize) -> Option<usize> {
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new.
    let start = unsafe {
        libc::mmap(
            null_mut(),
            len,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        )
    };
    (start != MAP_FAILED).then_some(start as usize)
}

/// Whether some of the process's memory may be in swap.
fn has_swapped() -> bool {
    // SAFETY: zeros are a `sysinfo`, which the call fills.
    let is_swap_empty = unsafe {
        let mut system: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&raw mut system) == 0 && system.freeswap == system.totalswap
    };
    let says_none = |text: String| {
        let amount = text.lines().find_map(|line| line.strip_prefix("Swap:"));
        amount.is_some_and(|amount| amount.trim() == "0 kB")
    };
    !is_swap_empty
        && !std::fs::read_to_string("/proc/thread-self/smaps_rollup").is_ok_and(says_none)
}

/// Copies a mirror's pages. Reading one that was never touched would give it memory, so with
/// `is_sparse` only those in memory are copied.
fn copy_pages(from: usize, to: usize, len: usize, is_sparse: bool) {
    let mut is_there = vec![1u8; len.div_ceil(PAGE)];
    if is_sparse {
        // SAFETY: the vector has a byte for each page.
        unsafe { libc::mincore(from as _, len, is_there.as_mut_ptr()) };
    }
    for (page, _) in is_there.iter().enumerate().filter(|(_, it)| **it & 1 != 0) {
        let at = |start: usize| (start + page * PAGE) as *mut u8;
        // SAFETY: both pages are mapped, and only the fork knows of the copy.
        unsafe { at(to).copy_from(at(from), PAGE) };
    }
}

extern "C" fn copy() {
    let _paused = crate::pause();
    let all = all();
    let copies = Vec::from_iter(all.values().map(|&[_, len, _]| map(len)));
    let fill = |is_sparse| {
        for (&[from, len, guard], to) in all.values().zip(&copies) {
            to.inspect(|to| copy_pages(from + guard, to + guard, len - 2 * guard, is_sparse));
        }
    };
    // A page in swap looks like one that was never touched.
    let is_sparse = !all.is_empty() && !has_swapped();
    fill(is_sparse);
    if is_sparse && has_swapped() {
        fill(false);
    }
    _ = COPIES.try_with(|it| it.replace(Some((all, copies))));
}

/// Calls `visit` with the views, the copy and the length of each mirror.
fn end_fork(visit: impl Fn([usize; 2], usize, usize)) {
    if let Ok(Some((all, copies))) = COPIES.try_with(RefCell::take) {
        for ((&first, &[second, len, _]), copy) in all.iter().zip(copies) {
            copy.inspect(|copy| visit([first, second], *copy, len));
        }
    }
}

extern "C" fn discard() {
    // SAFETY: only the child needs the copy.
    end_fork(|_, copy, len| _ = unsafe { libc::munmap(copy as _, len) });
}

extern "C" fn adopt() {
    // SAFETY: the copy takes the place of both views, with the same bytes.
    end_fork(|[first, second], copy, len| unsafe {
        libc::mremap(copy as _, 0, len, MREMAP_MAYMOVE | MREMAP_FIXED, first);
        libc::mremap(copy as _, len, len, MREMAP_MAYMOVE | MREMAP_FIXED, second);
    });
}
