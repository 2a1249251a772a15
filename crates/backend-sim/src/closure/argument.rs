//! A closure's accesses to its arguments: their bounds, their steps, and what an observer sees of them.

use std::cell::{Cell, RefCell};
use std::panic::{Location, resume_unwind};

use bytemuck::{Pod, bytes_of};
use ironwave_core::FaultKind;

use ironwave_amdgpu_memory as memory;
use ironwave_observe::{ClosureObserver, Element, Mode};

/// The observer of a launch, which its arguments and its work-items share.
pub(super) type Watched = RefCell<Box<dyn ClosureObserver>>;

/// Unwinds out of a closure with no panic message. The text continues the work-item's name.
pub(super) struct Abort(pub FaultKind, pub String);

#[cold]
fn abort(kind: FaultKind, what: String) -> ! {
    resume_unwind(Box::new(Abort(kind, what)))
}

/// The bytes of one argument. Every access of a closure passes through here.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub(super) cells: &'a [Cell<u8>],
    /// The accesses that the work-group has left.
    pub(super) fuel: &'a Cell<u64>,
    pub(super) observer: Option<&'a Watched>,
    pub(super) position: usize,
    pub(super) allocation: Option<u64>,
}

impl Argument<'_> {
    #[inline]
    pub(super) fn len<T>(&self) -> usize {
        self.cells.len() / size_of::<T>().max(1)
    }

    #[inline]
    #[track_caller]
    pub(super) fn get<T: Pod>(&self, index: usize) -> T {
        self.begin(index, Mode::Read, None)
    }

    #[inline]
    #[track_caller]
    pub(super) fn set<T: Pod>(&self, index: usize, value: T) {
        self.begin(index, Mode::Write, Some(value));
        memory::store(self.cells, index, value);
    }

    #[inline]
    #[track_caller]
    pub(super) fn update<T: Pod>(&self, index: usize, update: impl FnOnce(T) -> T) -> T {
        let old = self.begin(index, Mode::Update, None);
        self.spend();
        memory::store(self.cells, index, update(old));
        old
    }

    /// Checks an access that may store `new`, and gives what the element holds.
    #[inline]
    #[track_caller]
    fn begin<T: Pod>(&self, index: usize, mode: Mode, new: Option<T>) -> T {
        self.spend();
        let line = Location::caller();
        let element = || Element {
            argument: self.position,
            index,
            width: size_of::<T>(),
            mode,
            line,
        };
        let Some(old) = memory::load(self.cells, index) else {
            self.out_of_bounds(&element(), self.len::<T>());
        };
        if let Some(observer) = self.observer {
            let is_same = new.is_some_and(|new| bytes_of(&new) == bytes_of(&old));
            observer.borrow_mut().on_access(&element(), is_same);
        }
        old
    }

    #[inline]
    fn spend(&self) {
        match self.fuel.get().checked_sub(1) {
            Some(left) => self.fuel.set(left),
            None => out_of_fuel(),
        }
    }

    #[cold]
    fn out_of_bounds(&self, element: &Element, len: usize) -> ! {
        if let Some(observer) = self.observer {
            observer.borrow_mut().on_stray(element, len);
        }
        let verb = element.mode.verb();
        let (position, index) = (self.position, element.index as isize);
        let allocation = self.allocation.map(|id| format!(" (mem{id})"));
        let argument = format!("argument {position}{}", allocation.unwrap_or_default());
        let what = format!("{verb} element {index} of {argument}, whose length is {len}");
        abort(FaultKind::Memory, what)
    }
}

#[cold]
fn out_of_fuel() -> ! {
    let what = "is still running at the step limit; if the kernel needs more, raise it with the \
         simulator's `Config::with_step_limit`"
        .into();
    abort(FaultKind::Endless, what)
}
