//! Changes one part of a code object: a header, a section, the metadata or a kernel.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{FileHeader64, PT_LOAD, PT_NOTE, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use super::{code, metadata, number};
use crate::{Random, corpus};

/// The bytes of a note before its contents: three sizes, and `AMDGPU` with its padding.
const NOTE_HEADER: usize = 20;

fn range((start, size): (u64, u64)) -> Range<usize> {
    start as usize..start.saturating_add(size) as usize
}

fn segments(file: &[u8]) -> Option<&[ProgramHeader64<LE>]> {
    FileHeader64::parse(file)
        .ok()?
        .program_headers(LE, file)
        .ok()
}

/// The sections whose names begin with `prefix`.
fn sections(file: &[u8], prefix: &str) -> Option<Vec<Range<usize>>> {
    let table = FileHeader64::parse(file).ok()?.sections(LE, file).ok()?;
    let is_named = |it: &_| {
        table
            .section_name(LE, it)
            .unwrap_or(b"")
            .starts_with(prefix.as_bytes())
    };
    let named = table.iter().filter(|it| is_named(it));
    Some(
        named
            .filter_map(|it| it.file_range(LE))
            .map(range)
            .collect(),
    )
}

fn within(random: &mut Random, file: &mut [u8], parts: &[Range<usize>]) -> Option<()> {
    let part = parts.get(random.below(parts.len()))?.clone();
    number(random, file.get_mut(part)?);
    Some(())
}

fn structure(random: &mut Random, file: &mut [u8]) -> Option<()> {
    let header = FileHeader64::<LE>::parse(&*file).ok()?;
    let mut parts = sections(file, random.pick(&["", ".dynsym", ".symtab", ".rela"]))?;
    parts.extend([
        0..64,
        range((header.e_phoff(LE), 56 * u64::from(header.e_phnum(LE)))),
        range((header.e_shoff(LE), 64 * u64::from(header.e_shnum(LE)))),
    ]);
    within(random, file, &parts)
}

/// The changed note goes to the end of the file, where it can have any size.
fn note(random: &mut Random, file: &mut Vec<u8>) -> Option<()> {
    let all = segments(file)?;
    let segment = all.iter().find(|it| it.p_type(LE) == PT_NOTE)?;
    let header = std::ptr::from_ref(segment).addr() - file.as_ptr().addr();
    let mut old = file
        .get(range(segment.file_range(LE)))?
        .get(NOTE_HEADER..)?;
    let mut document = rmpv::decode::read_value(&mut old).ok()?;
    metadata::value(random, &mut document);
    let mut new = Vec::new();
    rmpv::encode::write_value(&mut new, &document).ok()?;
    let (start, sizes) = (file.len(), [7, new.len() as u32, 32].map(u32::to_le_bytes));
    new.resize(new.len().next_multiple_of(4), 0);
    file.extend([sizes.as_flattened(), b"AMDGPU\0\0", &new].concat());
    for (field, value) in [(8, start), (32, NOTE_HEADER + new.len())] {
        file[header + field..][..8].copy_from_slice(&(value as u64).to_le_bytes());
    }
    Some(())
}

/// The bytes of the file that are loaded at `offset` in the image.
fn loaded(file: &mut [u8], offset: u64, size: u64) -> Option<&mut [u8]> {
    let mut loads = segments(file)?.iter().filter(|it| it.p_type(LE) == PT_LOAD);
    let segment = loads.rfind(|it| it.p_vaddr(LE) <= offset)?;
    let start = (offset - segment.p_vaddr(LE)).checked_add(segment.p_offset(LE))?;
    file.get_mut(range((start, size)))
}

/// For the loader.
pub fn any(random: &mut Random, file: &mut Vec<u8>, other: &[u8]) {
    let done = match random.below(8) {
        0 => None,
        1..4 => note(random, file),
        _ => structure(random, file),
    };
    done.unwrap_or_else(|| super::binary(random, file, other));
}

/// For the reader of line tables.
pub fn debug_information(random: &mut Random, file: &mut Vec<u8>, other: &[u8]) {
    let parts = sections(file, ".debug").unwrap_or_default();
    within(random, file, &parts).unwrap_or_else(|| super::binary(random, file, other));
}

/// For the simulator, which is going to run this kernel.
pub fn kernel(random: &mut Random, file: &mut Vec<u8>, index: usize) -> Option<()> {
    match random.below(10) {
        0 => return structure(random, file),
        1..4 => return note(random, file),
        _ => {}
    }
    let object = corpus::parse(file).ok()?;
    let kernel = object.kernels().get(index)?;
    if random.below(4) == 0 {
        // The sizes and the entry point, or the settings of the registers.
        let (start, size) = random.pick(&[(0, 24), (44, 16), (48, 12)]);
        number(
            random,
            loaded(file, kernel.descriptor_offset + start, size)?,
        );
    } else {
        let own = object.function_at(kernel.entry_offset)?;
        let any = &object.functions()[random.below(object.functions().len())];
        let function = random.pick(&[own, own, own, any]);
        code::edit(random, loaded(file, function.offset, function.size)?);
    }
    Some(())
}
