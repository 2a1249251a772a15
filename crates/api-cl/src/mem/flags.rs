//! The rules for the flags of a memory object.

use crate::Result;
use crate::consts::*;
use crate::error::ensure;

pub(crate) const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
pub(super) const BUS: u64 = CL_MEM_BUS_ADDRESSABLE_AMD | CL_MEM_EXTERNAL_PHYSICAL_AMD;

/// Pairs of sets of which a buffer cannot have a flag from both.
const EXCLUSIVE: [(u64, u64); 3] = [
    (
        CL_MEM_USE_HOST_PTR,
        CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ),
    (
        CL_MEM_BUS_ADDRESSABLE_AMD,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
    ),
    (
        CL_MEM_EXTERNAL_PHYSICAL_AMD,
        HOST_POINTER | CL_MEM_BUS_ADDRESSABLE_AMD | CL_MEM_READ_WRITE | CL_MEM_READ_ONLY,
    ),
];

/// The flags that a new buffer has when it is given these.
pub(super) fn of_buffer(mut flags: u64) -> Result<u64> {
    // AMD's header defines bit 31 as `(1 << 31)`, a negative `int`.
    if flags >> 31 == u64::MAX >> 31 {
        flags &= u64::from(u32::MAX);
    }
    check(flags, HOST_POINTER | BUS)?;
    for (some, others) in EXCLUSIVE.map(|(some, others)| (flags & some, flags & others)) {
        ensure!(
            some == 0 || others == 0,
            CL_INVALID_VALUE,
            "the flag {some:#x} excludes {others:#x}"
        );
    }
    Ok(match flags {
        0 => CL_MEM_READ_WRITE,
        _ if flags & CL_MEM_EXTERNAL_PHYSICAL_AMD != 0 => flags | CL_MEM_WRITE_ONLY,
        _ => flags,
    })
}

/// The same for an image.
pub(super) fn of_image(flags: u64) -> Result<u64> {
    check(flags, HOST_POINTER)?;
    of_buffer(flags)
}

/// The flags that a sub-buffer has when it is given these.
pub(super) fn of_sub_buffer(flags: u64, parent: u64) -> Result<u64> {
    check(flags, 0)?;
    let inherit = |set: u64| {
        if flags & set == 0 {
            parent & set
        } else {
            flags & set
        }
    };
    let (kernel, host) = (inherit(KERNEL_ACCESS), inherit(HOST_ACCESS));
    let fits = (parent & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY) == 0 || kernel & parent != 0)
        && (parent & HOST_ACCESS == 0 || host & (parent | CL_MEM_HOST_NO_ACCESS) != 0);
    ensure!(
        fits,
        CL_INVALID_VALUE,
        "the flags {flags:#x} allow more than the buffer's, {parent:#x}"
    );
    Ok(kernel | host | (parent & HOST_POINTER))
}

fn check(flags: u64, further: u64) -> Result<()> {
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | further);
    ensure!(
        unknown == 0,
        CL_INVALID_VALUE,
        "the flags {unknown:#x} cannot be given here"
    );
    for set in [KERNEL_ACCESS, HOST_ACCESS].map(|set| flags & set) {
        ensure!(
            set.count_ones() <= 1,
            CL_INVALID_VALUE,
            "the flags {set:#x} exclude each other"
        );
    }
    Ok(())
}
