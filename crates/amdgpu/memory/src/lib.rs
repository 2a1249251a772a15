//! The bytes of a simulated GPU's memory, and their addresses. It is not a stable API.

#![deny(unsafe_code)]

mod grain;
mod pages;
mod residence;
mod shadow;
mod space;

pub use self::grain::FineGrained;
pub use self::pages::{MemoryToken, Pages, Site, Snapshot, load, store};
pub use self::residence::untouched;
pub use self::shadow::ShadowSlot;
pub use self::space::{
    AddressSpace, Key, LAUNCH_ZONE, Label, Mapping, Neighbour, RESERVED_ZONE, Resolved, Zone,
    is_host,
};

/// What local and private memory hold before they are written. Zero would hide mistakes.
pub const GARBAGE: u8 = 0xcd;
