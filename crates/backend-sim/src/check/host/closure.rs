//! What a Rust closure does to the host's memory while the machine is unlocked.

use std::cell::RefCell;
use std::ops::Range;

use super::Manner;
use super::ranges::Ranges;
use crate::check::{Checker, UseKind};

const MANNERS: [Manner; 3] = [Manner::Read, Manner::Update, Manner::Write];

/// The bytes that were used in each of those manners.
#[derive(Default)]
pub(crate) struct Touched([RefCell<Ranges>; 3]);

impl Touched {
    #[cold]
    pub fn add(&self, kind: UseKind, bytes: Range<u64>) {
        let index = match kind {
            UseKind::Read => 0,
            UseKind::Atomic => 1,
            _ => 2,
        };
        self.0[index].borrow_mut().add(bytes);
    }
}

impl Checker {
    pub fn closure_touched(&mut self, touched: Touched) {
        let id = self.running.id();
        let mut judge = self.host();
        judge.catch_up();
        for (manner, ranges) in MANNERS.into_iter().zip(touched.0.map(RefCell::into_inner)) {
            ranges.iter().for_each(|it| judge.touch(id, manner, it));
        }
    }
}
