//! Memory.

pub(crate) mod allocate;
pub(crate) mod batch;
pub(crate) mod copy;
pub(crate) mod driver_copy;
pub(crate) mod fill;
pub(crate) mod mapping;
pub(crate) mod pointer;
pub(crate) mod pool;
