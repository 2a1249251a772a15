//! The text of the instructions whose syntax differs from gfx9's.

pub(crate) mod control;
pub(crate) mod memory;
