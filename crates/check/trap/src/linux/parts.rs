//! The watches that cover only a part of a page, so that the bytes next to them are known.

use std::ops::Range;

use super::list::List;
use super::table::Page;
use crate::Scope;

/// A link is one more than an index, or 0 at the end of a chain.
#[derive(Clone, Copy)]
#[repr(C)]
struct Part {
    next: u32,
    offsets: [u16; 2],
    scope: Scope,
}

/// One chain for each page, and one of unused items.
#[repr(C)]
pub(super) struct Parts {
    items: List<Part>,
    unused: u32,
}

impl Parts {
    fn item(&mut self, link: u32) -> &mut Part {
        &mut self.items[link as usize - 1]
    }

    /// Notes a watch of `page`. With no memory for that, it counts as one of the whole page.
    pub fn add(&mut self, page: &mut Page, scope: Scope, offsets: [u16; 2]) {
        let link = match self.unused {
            0 if self.items.grow().is_none() => return,
            0 => self.items.len() as u32,
            link => {
                self.unused = self.item(link).next;
                link
            }
        };
        let next = std::mem::replace(&mut page.parts, link);
        *self.item(link) = Part {
            next,
            offsets,
            scope,
        };
    }

    pub fn remove(&mut self, page: &mut Page, scope: Scope, offsets: [u16; 2]) {
        let (mut before, mut link) = (0, page.parts);
        while link != 0 {
            let part = *self.item(link);
            if (part.scope, part.offsets) == (scope, offsets) {
                match before {
                    0 => page.parts = part.next,
                    _ => self.item(before).next = part.next,
                }
                self.item(link).next = std::mem::replace(&mut self.unused, link);
                return;
            }
            (before, link) = (link, part.next);
        }
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.unused = 0;
    }

    /// The offsets of the page's partial watches of one scope.
    pub fn of(&self, page: &Page, scope: Scope) -> impl Iterator<Item = Range<usize>> {
        let at = |link: u32| self.items.get((link as usize).wrapping_sub(1));
        std::iter::successors(at(page.parts), move |part| at(part.next))
            .filter(move |part| part.scope == scope)
            .map(|part| part.offsets[0].into()..part.offsets[1].into())
    }

    /// Whether a watch of this scope covers the whole page.
    pub fn is_covered(&self, page: &Page, scope: Scope) -> bool {
        self.of(page, scope).count() < page.watches[scope as usize] as usize
    }
}
