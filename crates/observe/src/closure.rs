//! What an observer sees of a kernel that is a Rust closure.

use std::any::Any;
use std::panic::Location;

use crate::Mode;

/// An access to one element of an argument.
pub struct Element {
    /// The argument's position.
    pub argument: usize,
    /// The element's position in it.
    pub index: usize,
    /// The bytes of an element.
    pub width: usize,
    /// What is done to it.
    pub mode: Mode,
    /// Where the closure does that.
    pub line: &'static Location<'static>,
}

/// Sees one launch of a closure. A closure can call the runtime, so it runs while the machine is
/// unlocked and the [`Observer`](crate::Observer) is out of reach.
pub trait ClosureObserver: Any + Send {
    /// A work-group starts.
    fn on_group(&mut self, id: [usize; 3]);

    /// The work-item with this index runs, or else the work-group as a whole.
    fn on_item(&mut self, item: Option<usize>);

    /// The work-items of the group have met.
    fn on_barrier(&mut self);

    /// An access in bounds. `is_same` says that it writes what the element already holds.
    fn on_access(&mut self, element: &Element, is_same: bool);

    /// An access beyond an argument of `len` elements, at which the launch fails.
    fn on_stray(&mut self, element: &Element, len: usize);
}
