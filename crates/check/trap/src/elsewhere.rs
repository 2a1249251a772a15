//! Systems on which no access is trapped.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::{Access, Gap, Watch};

pub(crate) type Id = std::convert::Infallible;

/// Memory that is mapped twice. There is none here.
#[derive(Debug)]
pub struct Mirror(Id);

impl Mirror {
    /// Nothing, since nothing is trapped.
    pub fn new(_: usize, _: usize) -> Option<Self> {
        None
    }

    /// The view that is watched, and the one that never is.
    pub fn views(&self) -> [NonNull<u8>; 2] {
        match self.0 {}
    }
}

pub(crate) fn enrol() -> Result<Id, Gap> {
    Err(Gap::System)
}

pub(crate) fn owner(id: Id) -> u64 {
    match id {}
}

pub(crate) fn is_paused() -> Option<bool> {
    None
}

pub(crate) fn forget(_: Id) {}

pub(crate) fn add(id: Id, _: Watch) -> Option<Gap> {
    match id {}
}

pub(crate) fn remove(_: Id, _: Watch) {}

pub(crate) fn set_standing(_: Id, _: bool) {}

pub(crate) fn set_running(_: Id, _: bool) {}

pub(crate) fn take(id: Id) -> Vec<Access> {
    match id {}
}

pub(crate) fn gap(id: Id) -> Option<Gap> {
    match id {}
}

pub(crate) fn peek(_: u64, _: &mut [u8]) -> Option<bool> {
    None
}

pub(crate) fn pause() -> bool {
    false
}

/// No thread's accesses are trapped.
pub fn own_thread() -> Option<u64> {
    None
}

pub(crate) fn resume() {}

pub(crate) fn is_system_code(_: usize) -> bool {
    false
}

pub(crate) fn on_death(_: Id, _: Arc<dyn Fn() + Send + Sync>) {}
