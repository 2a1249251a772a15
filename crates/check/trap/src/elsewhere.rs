//! Systems on which no access is trapped.

use std::ops::Range;
use std::sync::Arc;

use crate::{Access, Gap, Watch};

pub(crate) fn enrol() -> u64 {
    0
}

pub(crate) fn change(_: u64, _: Watch, _: bool) {}

pub(crate) fn attend(_: u64) {}

pub(crate) fn forget(_: u64) {}

pub(crate) fn take(_: u64) -> Vec<Access> {
    Vec::new()
}

pub(crate) fn gaps(_: u64) -> Vec<Gap> {
    vec![Gap::Everything]
}

pub(crate) fn pause(_: Option<u64>) -> Option<u64> {
    None
}

pub(crate) fn open(_: u64) {}

pub(crate) fn resume(_: u64) {}

pub(crate) fn is_system_code(_: usize) -> bool {
    false
}

pub(crate) fn release(_: &Range<u64>) {}

pub(crate) fn on_death(_: u64, _: Arc<dyn Fn() + Send + Sync>) {}
