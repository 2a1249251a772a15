//! Walking the calling thread's stack.
//!
//! The system's unwinder takes tens of microseconds. So each thread remembers where in its stack
//! the unwinder found each return address, and a walk that it has made before only reads those words.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{CallSite, system};

/// Ironwave's own frames are about half of these, unoptimised.
const MAX_FRAMES: usize = 128;
/// A thread forgets its walks when they have more steps than this.
const MAX_STEPS: usize = 1 << 16;
const WORD: usize = size_of::<usize>();

/// A return address, and where a call has put it on the stack.
#[derive(Clone, Copy)]
pub(crate) struct Return {
    pub to: usize,
    pub slot: usize,
}

/// The calls that have not returned, innermost first.
#[cfg(feature = "symbols")]
pub(crate) fn unwind(mut visit: impl FnMut(Return) -> bool) {
    let each = |frame: &backtrace::Frame| {
        let (to, slot) = (frame.ip().addr(), frame.sp().addr().wrapping_sub(WORD));
        to != 0 && visit(Return { to, slot })
    };
    // SAFETY: the system's unwinder needs no lock of the caller's.
    unsafe { backtrace::trace_unsynchronized(each) };
}

#[cfg(not(feature = "symbols"))]
pub(crate) fn unwind(_: impl FnMut(Return) -> bool) {}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// The next return address is at this address.
    Read(usize),
    Done(CallSite),
}

/// A tree of the walks that a thread has made.
struct Walks {
    stack: Range<usize>,
    /// For a step's number and the word that it read, the next step and its number. A walk starts
    /// at number 0, with its own place in the stack as the word.
    steps: FxHashMap<(usize, usize), (usize, Step)>,
    count: usize,
}

thread_local! {
    static WALKS: RefCell<Walks> = RefCell::new(Walks {
        stack: system::stack(),
        steps: FxHashMap::default(),
        count: 0,
    });
}

impl Walks {
    /// The word at `slot`, if that is in the part of the thread's own stack that is in use.
    fn read(&self, top: usize, slot: usize) -> Option<usize> {
        let is_used = self.stack.contains(&top) && (top..self.stack.end - WORD).contains(&slot);
        let word = std::ptr::with_exposed_provenance::<usize>(slot);
        // SAFETY: a thread's stack is mapped from the running frame to its end.
        (is_used && word.is_aligned()).then(|| unsafe { word.read_volatile() })
    }

    fn repeat(&self, top: usize) -> Option<CallSite> {
        let mut key = (0, top);
        loop {
            match *self.steps.get(&key)? {
                (number, Step::Read(slot)) => key = (number, self.read(top, slot)?),
                (_, Step::Done(site)) => return Some(site),
            }
        }
    }

    fn learn(&mut self, top: usize, returns: &[Return], site: CallSite) {
        if (returns.iter()).any(|it| self.read(top, it.slot) != Some(it.to)) {
            return;
        }
        if self.steps.len() > MAX_STEPS {
            self.steps.clear();
        }
        let mut key = (0, top);
        let reads = returns.iter().map(|it| (Step::Read(it.slot), it.to));
        for (step, word) in reads.chain([(Step::Done(site), 0)]) {
            self.count += 1;
            let next = self.steps.entry(key).or_insert((self.count, step));
            // A frame with a variable size has moved those around it.
            if next.1 != step {
                *next = (self.count, step);
            }
            key = (next.0, word);
        }
    }
}

/// Whether `address` is in the calling thread's stack.
pub(crate) fn holds(address: usize) -> bool {
    WALKS.try_with(|walks| walks.borrow().stack.contains(&address)) == Ok(true)
}

/// The native calls that led here.
#[inline(never)]
pub(crate) fn site() -> CallSite {
    let marker = 0u8;
    let top = std::hint::black_box(&raw const marker).addr();
    if let Ok(Some(site)) = WALKS.try_with(|walks| walks.borrow().repeat(top)) {
        return site;
    }
    let mut returns = Vec::new();
    unwind(|call| {
        // The unwinder's own frames lie below this one.
        if !returns.is_empty() || call.slot > top {
            returns.push(call);
        }
        returns.len() < MAX_FRAMES
    });
    let site = CallSite::new(&Vec::from_iter(returns.iter().map(|it| it.to)), None);
    let _ = WALKS.try_with(|walks| walks.borrow_mut().learn(top, &returns, site));
    site
}

#[cfg(all(test, feature = "symbols"))]
mod tests {
    use super::*;

    #[inline(never)]
    fn nested(depth: usize) -> CallSite {
        std::hint::black_box(if depth == 0 {
            site()
        } else {
            nested(depth - 1)
        })
    }

    #[test]
    fn a_repeated_walk_gives_what_the_unwinder_did() {
        // Collecting an iterator would make the first call from another place than the rest.
        let mut sites = Vec::new();
        for round in 0..12 {
            sites.push(nested(round % 3));
        }
        assert!(sites[0] != sites[1] && sites[1] != sites[2]);
        assert_eq!(sites[..9], sites[3..]);
        let lengths = sites.iter().map(|it| it.0.unwrap().calls.len());
        assert!(lengths.take(3).is_sorted_by(|a, b| a + 1 == *b));
        if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            assert!(WALKS.with_borrow(|walks| walks.count > 0 && walks.count < 4 * MAX_FRAMES));
        }
    }
}
