//! The loadable image of an ELF file: its segments and dynamic relocations.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, ProgramHeader64, Rela64};
use object::read::elf::{ProgramHeader, SectionHeader, Sym};

use super::elf::{Sections, Symbols, symbol_name};
use super::{LoadError, corrupt, slice, within};
use crate::Segment;
use crate::limits::{MAX_IMAGE_BYTES, MAX_IMAGE_PADDING_BYTES};

/// A checked recipe for the image: applying it cannot fail.
#[derive(Clone)]
pub(crate) struct Image {
    pub size: u64,
    pub alignment: u64,
    pub segments: Vec<Segment>,
    /// For each segment, the bytes of the file that it starts with.
    contents: Vec<Range<usize>>,
    initialised: usize,
    patches: Vec<Patch>,
}

/// One relocation, with its symbol resolved.
#[derive(Clone)]
struct Patch {
    offset: usize,
    value: u64,
    add_base: bool,
    /// The bytes of the 64-bit result that are stored.
    bytes: Range<usize>,
}

impl Image {
    pub(super) fn read(
        file: &[u8],
        headers: &[ProgramHeader64<LE>],
        sections: &Sections<'_>,
    ) -> Result<Self, LoadError> {
        let mut image = Self {
            size: 0,
            alignment: 4096,
            segments: Vec::new(),
            contents: Vec::new(),
            initialised: 0,
            patches: Vec::new(),
        };
        for header in headers {
            if header.p_type(LE) == elf::PT_LOAD && header.p_memsz(LE) != 0 {
                image.add_segment(file, header)?;
            }
        }
        // Tables that share bytes of the file could otherwise multiply the work.
        let mut budget = file.len() / size_of::<Rela64<LE>>();
        for section in sections.iter() {
            if section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) == 0 {
                continue;
            }
            if matches!(section.sh_type(LE), elf::SHT_REL | elf::SHT_RELR) {
                return Err(LoadError::Unsupported {
                    what: "relocations without addends".into(),
                });
            }
            if let Some((relocations, link)) = section.rela(LE, file).map_err(corrupt)? {
                budget = budget
                    .checked_sub(relocations.len())
                    .ok_or_else(|| corrupt("relocation tables overlap"))?;
                let symbols = match link.0 {
                    0 => Symbols::default(),
                    _ => sections
                        .symbol_table_by_index(LE, file, link)
                        .map_err(corrupt)?,
                };
                for relocation in relocations {
                    image.add_patch(relocation, &symbols)?;
                }
            }
        }
        Ok(image)
    }

    fn add_segment(&mut self, file: &[u8], header: &ProgramHeader64<LE>) -> Result<(), LoadError> {
        let (start, size) = (header.p_vaddr(LE), header.p_memsz(LE));
        let (offset, stored) = header.file_range(LE);
        if start < self.size {
            return Err(corrupt("its segments overlap or are out of order"));
        }
        self.size = within(
            "the image's size",
            start.saturating_add(size),
            MAX_IMAGE_BYTES,
        )?;
        if stored > size {
            return Err(corrupt("a segment has more contents than room"));
        }
        let mut contents = 0..0;
        if stored != 0 {
            slice(file, offset, stored)
                .ok_or_else(|| corrupt("the file is truncated within a segment"))?;
            let limit = file.len() as u64 + MAX_IMAGE_PADDING_BYTES;
            self.initialised =
                within("the image's initialised size", start + stored, limit)? as usize;
            contents = offset as usize..(offset + stored) as usize;
        }
        let alignment = within(
            "a segment's alignment",
            header.p_align(LE),
            MAX_IMAGE_PADDING_BYTES,
        )?;
        self.alignment = self.alignment.max(alignment.next_power_of_two());
        self.contents.push(contents);
        self.segments.push(Segment {
            range: start..self.size,
            writable: header.p_flags(LE) & elf::PF_W != 0,
            executable: header.p_flags(LE) & elf::PF_X != 0,
        });
        Ok(())
    }

    fn add_patch(
        &mut self,
        relocation: &Rela64<LE>,
        symbols: &Symbols<'_>,
    ) -> Result<(), LoadError> {
        let offset = relocation.r_offset.get(LE);
        let kind = relocation.r_type(LE, false);
        // The R_AMDGPU_* types: the bytes stored, and whether the value is relative to its place.
        let (bytes, relative) = match kind {
            0 => return Ok(()),      // NONE
            1 | 6 => (0..4, false),  // ABS32_LO, ABS32
            2 => (4..8, false),      // ABS32_HI
            3 | 13 => (0..8, false), // ABS64, RELATIVE64
            4 | 10 => (0..4, true),  // REL32, REL32_LO
            5 => (0..8, true),       // REL64
            11 => (4..8, true),      // REL32_HI
            _ => {
                return Err(LoadError::Unsupported {
                    what: format!("dynamic relocation type {kind}"),
                });
            }
        };
        let (symbol, in_image) = match (kind, relocation.r_sym(LE, false)) {
            (13, _) => (0, true),
            (_, 0) => (0, false),
            (_, index) => resolve(symbols, index)?,
        };
        if relative && !in_image {
            return Err(corrupt(
                "a relative relocation refers to an absolute symbol",
            ));
        }
        if offset.saturating_add(bytes.len() as u64) > self.initialised as u64 {
            return Err(corrupt("a relocation lies outside the image"));
        }
        let value = symbol.wrapping_add_signed(relocation.r_addend.get(LE));
        self.patches.push(Patch {
            offset: offset as usize,
            value: if relative {
                value.wrapping_sub(offset)
            } else {
                value
            },
            add_base: in_image && !relative,
            bytes,
        });
        Ok(())
    }

    fn index_of(&self, offset: u64, size: u64) -> Option<usize> {
        let index = self
            .segments
            .partition_point(|segment| segment.range.start <= offset)
            .checked_sub(1)?;
        (offset.checked_add(size)? <= self.segments[index].range.end).then_some(index)
    }

    /// The segment that holds all of these bytes.
    pub(super) fn segment_of(&self, offset: u64, size: u64) -> Option<&Segment> {
        self.index_of(offset, size)
            .map(|index| &self.segments[index])
    }

    /// These bytes of the image before relocation, if the file holds them.
    pub(super) fn stored<'a>(&self, file: &'a [u8], offset: u64, size: u64) -> Option<&'a [u8]> {
        let index = self.index_of(offset, size)?;
        slice(
            &file[self.contents[index].clone()],
            offset - self.segments[index].range.start,
            size,
        )
    }

    pub fn relocate(&self, file: &[u8], base: u64) -> Vec<u8> {
        let mut image = vec![0; self.initialised];
        for (segment, contents) in self.segments.iter().zip(&self.contents) {
            if !contents.is_empty() {
                image[segment.range.start as usize..][..contents.len()]
                    .copy_from_slice(&file[contents.clone()]);
            }
        }
        for patch in &self.patches {
            let value = patch
                .value
                .wrapping_add(if patch.add_base { base } else { 0 });
            image[patch.offset..][..patch.bytes.len()]
                .copy_from_slice(&value.to_le_bytes()[patch.bytes.clone()]);
        }
        image
    }
}

/// A symbol's value, and whether that is an offset in the image.
fn resolve(symbols: &Symbols<'_>, index: u32) -> Result<(u64, bool), LoadError> {
    let symbol = symbols
        .symbol(object::SymbolIndex(index as usize))
        .map_err(corrupt)?;
    match symbol.st_shndx(LE) {
        elf::SHN_UNDEF if symbol.is_weak() => Ok((0, false)),
        elf::SHN_UNDEF => Err(LoadError::UndefinedSymbol {
            name: symbol_name(symbols, symbol)?,
        }),
        section => Ok((symbol.st_value(LE), section != elf::SHN_ABS)),
    }
}
