//! Tells which host-visible memory the host has written, though its stores are no API calls.
//!
//! New memory is filled with a pattern, and a dword counts as unwritten only while it holds that.

use std::ops::Range;

use super::origin::is_unread;
use super::shadow::{Extent, Level, PAGE, Shadow};
use ironwave_amdgpu_memory::{Pages, untouched};

/// No byte of it is a common value, and as a float it is too large to go unnoticed.
const PATTERN: [u8; 4] = [0xe3, 0x9d, 0xb7, 0xd9];

/// Filling backs the pages, so only this much of an allocation is filled. In the rest, a page
/// counts as written once it has been touched.
const LIMIT: usize = 16 << 20;

/// Fills the pages of new pinned or managed memory.
pub(crate) fn poison(pages: &mut Pages) {
    pages.fill_start(PATTERN, pages.len().min(LIMIT) / 4);
}

/// Defines what the host has written in the pages that `range` touches. `bytes` is all the memory.
pub(super) fn reconcile(shadow: &mut Shadow, bytes: &[u8], range: Range<usize>) {
    let first = range.start / PAGE * PAGE;
    let end = range.end.next_multiple_of(PAGE).min(bytes.len());
    for start in (first..end.min(LIMIT)).step_by(PAGE) {
        let page = start..(start + PAGE).min(bytes.len());
        if shadow.any(page.clone()) {
            reconcile_page(shadow, start, bytes[page].as_chunks().0);
        }
    }
    let rest = first.max(LIMIT)..end;
    if !rest.is_empty() && shadow.any(rest.clone()) {
        define_touched(shadow, rest.start, &bytes[rest]);
    }
}

/// Defines what no kernel has stored, in those pages of `bytes` that have been touched.
fn define_touched(shadow: &mut Shadow, mut start: usize, bytes: &[u8]) {
    let (end, mut written) = (start + bytes.len(), Vec::new());
    for alike in untouched(bytes).chunk_by(|a, b| a == b) {
        let pages = start..end.min(start + alike.len() * PAGE);
        start = pages.end;
        shadow.visit(pages, 0, &mut |bytes, run| match run {
            Extent::Stored(taint) if !is_unread(taint.origin) => {}
            _ => written.extend((!alike[0]).then_some(bytes)),
        });
    }
    written.into_iter().for_each(|range| shadow.define(range));
}

fn reconcile_page(shadow: &mut Shadow, start: usize, dwords: &[[u8; 4]]) {
    if dwords.iter().all(|dword| *dword == PATTERN) {
        return;
    }
    let (mut written, mut intact, mut has_narrow_stores) = (Vec::new(), Vec::new(), false);
    for (dword, offset) in dwords.iter().zip((start..).step_by(4)) {
        let taint = shadow.cell(offset);
        if taint.undefined == 0 || !is_unread(taint.origin) {
            continue;
        }
        let halves = [0, 2].map(|half| dword[half..half + 2] == PATTERN[half..half + 2]);
        let is_whole = taint.undefined == u32::MAX;
        has_narrow_stores |= is_whole && halves[0] != halves[1];
        match is_whole && halves == [true; 2] {
            true => extend(&mut intact, offset),
            false => extend(&mut written, offset),
        }
    }
    // A byte or a short can equal its part of the pattern by chance, and then leaves no trace.
    if has_narrow_stores {
        written.append(&mut intact);
    }
    written.into_iter().for_each(|range| shadow.define(range));
}

fn extend(ranges: &mut Vec<Range<usize>>, dword: usize) {
    match ranges.last_mut() {
        Some(last) if last.end == dword => last.end += 4,
        _ => ranges.push(dword..dword + 4),
    }
}
