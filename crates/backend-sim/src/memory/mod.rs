//! The bytes of the simulated memory, and their addresses.

mod pages;
mod reserved;
mod residence;
mod space;

pub(crate) use pages::{Bus, Pages, Site, Snapshot, load, store};
pub(crate) use reserved::{Alias, NO_ACCESS};
pub(crate) use residence::untouched;
pub(crate) use space::{AddressSpace, Key, LAUNCH_ZONE, Label, Mapping, Zone, is_host};

/// What local and private memory hold before they are written. Zero would hide mistakes.
pub(crate) const GARBAGE: u8 = 0xcd;
