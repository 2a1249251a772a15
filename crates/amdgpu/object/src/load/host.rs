//! The device code in an executable for the host.

use std::fs::File;

use object::{Object, ObjectSection, ReadCache, ReadRef};

use crate::Target;
use crate::limits::FREE_EXPANSION_BYTES;

/// What the first of an executable's fat binaries has code for. It reads no other part of the file.
pub(crate) fn targets_of_program(file: File) -> Option<Vec<Target>> {
    /// A plain bundle lists its targets within this many bytes.
    const HEADER: u64 = 64 << 10;
    let data = &ReadCache::new(file);
    let program = object::File::parse(data).ok()?;
    let (start, size) = program.section_by_name(".hip_fatbin")?.file_range()?;
    [HEADER, FREE_EXPANSION_BYTES].into_iter().find_map(|most| {
        let bytes = data.read_bytes_at(start, size.min(most)).ok()?;
        super::targets(bytes).ok()
    })
}
