//! The ELF file of a code object: its header, notes and symbols.

use std::collections::{HashMap, HashSet};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym, SymbolTable};

use super::metadata::Metadata;
use super::{Image, LoadError, corrupt, within};
use crate::limits::MAX_NAME_BYTES;
use crate::{CodeObject, Function, KernelDescriptor, Target, Variable};

type Header = FileHeader64<LE>;
pub(super) type Sections<'a> = SectionTable<'a, Header>;
pub(super) type Symbols<'a> = SymbolTable<'a, Header>;

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

fn machine(file: &[u8]) -> Option<u16> {
    let field = file.strip_prefix(&elf::ELFMAG)?.get(14..16)?;
    Some(u16::from_le_bytes([field[0], field[1]]))
}

pub(super) fn is_amdgpu(file: &[u8]) -> bool {
    machine(file) == Some(elf::EM_AMDGPU)
}

pub(super) fn read(file: &[u8]) -> Result<CodeObject, LoadError> {
    let (header, version) = read_header(file)?;
    let truncated = |error| corrupt(format!("the file is truncated or damaged ({error})"));
    let segments = header.program_headers(LE, file).map_err(truncated)?;
    let sections = header.sections(LE, file).map_err(truncated)?;
    if sections.is_empty() {
        return Err(LoadError::Unsupported {
            what: "an ELF file without section headers".into(),
        });
    }
    let image = Image::read(file, segments, &sections)?;
    let metadata = read_notes(file, segments)?;
    // AMD's loader goes by the header. The metadata can name a processor that is newer than we are.
    let target = Target::from_elf_flags(header.e_flags(LE), version);
    let target = target.map_or_else(|| metadata.target(), Ok)?;
    let mut symbols = SymbolLists::read(file, &sections, &image)?;
    if metadata.is_empty() && !symbols.descriptors.is_empty() {
        return Err(corrupt("it has no metadata"));
    }

    let kernels = metadata.kernels(|name| {
        let fail = |problem: &str| corrupt(format!("the kernel descriptor `{name}` {problem}"));
        let offset = *symbols
            .descriptors
            .get(name)
            .ok_or_else(|| fail("is missing"))?;
        let bytes = image.stored(file, offset, KernelDescriptor::SIZE as u64);
        let bytes = bytes
            .and_then(<[u8]>::as_array)
            .ok_or_else(|| fail("lies outside the image"))?;
        let descriptor = KernelDescriptor::parse(bytes, &target);
        let entry = offset.wrapping_add_signed(descriptor.kernel_code_entry_byte_offset);
        let executable = image
            .segment_of(entry, 4)
            .is_some_and(|segment| segment.executable);
        // A kernel whose body is unreachable has no instruction, so it can lie at the end of the code.
        let is_empty = symbols.empty_functions.contains(&entry) && entry <= image.size;
        if !(executable || is_empty) || entry % 4 != 0 {
            return Err(fail("does not point at code"));
        }
        Ok((offset, entry, descriptor))
    })?;
    symbols
        .variables
        .sort_by(|a, b| (a.offset, &a.name).cmp(&(b.offset, &b.name)));
    symbols.variables.dedup();
    symbols
        .functions
        .sort_by(|a, b| (a.offset, a.size, &a.name).cmp(&(b.offset, b.size, &b.name)));
    symbols.functions.dedup();
    Ok(CodeObject {
        bundled: Vec::new(),
        elf: file[..extent(header, segments, &sections).min(file.len())].to_vec(),
        version,
        target,
        image,
        kernels,
        variables: symbols.variables,
        functions: symbols.functions,
        printf: metadata.printf_formats()?,
    })
}

/// Checks that this is a linked code object, and gives its version.
fn read_header(file: &[u8]) -> Result<(&Header, u32), LoadError> {
    if !is_amdgpu(file) {
        let found = match machine(file) {
            Some(elf::EM_X86_64) => "it is an ELF file for x86-64".into(),
            Some(elf::EM_AARCH64) => "it is an ELF file for AArch64".into(),
            Some(190) => "it is an ELF file for an NVIDIA GPU".into(),
            Some(machine) => format!("it is an ELF file for machine {machine}"),
            None if file.starts_with(&elf::ELFMAG) => {
                return Err(corrupt("the ELF header is truncated"));
            }
            None if file.is_empty() => "it is empty".into(),
            None if file.starts_with(b"BC\xc0\xde") => "it is LLVM bitcode".into(),
            None if file.starts_with(b"\x03\x02\x23\x07") => "it is SPIR-V".into(),
            None => format!(
                "it begins with \"{}\"",
                file[..file.len().min(16)].escape_ascii()
            ),
        };
        return Err(LoadError::NotACodeObject { found });
    }
    let header = Header::parse(file)
        .and_then(|header| header.endian().map(|_| header))
        .map_err(|error| corrupt(format!("the ELF header is truncated or damaged ({error})")))?;
    let abi = header.e_ident.os_abi;
    if abi != ELFOSABI_AMDGPU_HSA {
        let found = format!("it is for OS ABI {abi}; compile for amdgcn-amd-amdhsa");
        return Err(LoadError::NotACodeObject { found });
    }
    let version = u32::from(header.e_ident.abi_version) + 2;
    if !(3..=6).contains(&version) {
        return Err(LoadError::UnsupportedVersion { version });
    }
    match header.e_type(LE) {
        elf::ET_DYN => Ok((header, version)),
        elf::ET_REL => Err(LoadError::Relocatable),
        other => Err(corrupt(format!(
            "its ELF type is {other}, not a shared object"
        ))),
    }
}

/// Where the file ends: after the last thing that its headers describe.
fn extent(header: &Header, segments: &[ProgramHeader64<LE>], sections: &Sections<'_>) -> usize {
    let tables = [
        (0, size_of::<Header>() as u64),
        (header.e_phoff(LE), size_of_val(segments) as u64),
        (
            header.e_shoff(LE),
            size_of_val(sections.iter().as_slice()) as u64,
        ),
    ];
    let end = (tables.into_iter())
        .chain(segments.iter().map(|segment| segment.file_range(LE)))
        .chain(sections.iter().filter_map(|section| section.file_range(LE)))
        .fold(0, |end, (offset, size)| {
            offset.saturating_add(size).max(end)
        });
    usize::try_from(end).unwrap_or(usize::MAX)
}

fn read_notes<'a>(
    file: &'a [u8],
    segments: &[ProgramHeader64<LE>],
) -> Result<Metadata<'a>, LoadError> {
    let mut metadata = Metadata::default();
    let mut end = 0;
    for segment in segments {
        let Some(mut notes) = segment.notes(LE, file).map_err(corrupt)? else {
            continue;
        };
        let (offset, size) = segment.file_range(LE);
        if offset < std::mem::replace(&mut end, offset.saturating_add(size)) {
            return Err(corrupt("its notes overlap"));
        }
        while let Some(note) = notes.next().map_err(corrupt)? {
            if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                metadata.add_note(note.desc())?;
            }
        }
    }
    Ok(metadata)
}

pub(super) fn symbol_name(symbols: &Symbols<'_>, symbol: &Sym64<LE>) -> Result<String, LoadError> {
    let name = symbols.symbol_name(LE, symbol).map_err(corrupt)?;
    within("a symbol's length", name.len() as u64, MAX_NAME_BYTES)?;
    Ok(String::from_utf8_lossy(name).into_owned())
}

#[derive(Default)]
struct SymbolLists {
    descriptors: HashMap<String, u64>,
    variables: Vec<Variable>,
    functions: Vec<Function>,
    empty_functions: HashSet<u64>,
}

impl SymbolLists {
    fn read(file: &[u8], sections: &Sections<'_>, image: &Image) -> Result<Self, LoadError> {
        let mut lists = Self::default();
        // Names may share their tails, but not so much as to outgrow the file many times over.
        let (mut name_bytes, limit) = (0, 8 * file.len() as u64);
        for table in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
            let symbols = sections.symbols(LE, file, table).map_err(corrupt)?;
            for symbol in symbols.iter() {
                if !matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_OBJECT)
                    || matches!(
                        symbol.st_shndx(LE),
                        elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON
                    )
                {
                    continue;
                }
                // Such as embedded bitcode, which is not loaded.
                let section = sections.section(object::SectionIndex(symbol.st_shndx(LE).into()));
                if section.is_ok_and(|it| it.sh_flags(LE) & u64::from(elf::SHF_ALLOC) == 0) {
                    continue;
                }
                let name = symbol_name(&symbols, symbol)?;
                name_bytes = within(
                    "the size of its symbols",
                    name_bytes + name.len() as u64,
                    limit,
                )?;
                let (offset, size) = (symbol.st_value(LE), symbol.st_size(LE));
                if size == 0 && symbol.st_type() == elf::STT_FUNC {
                    lists.empty_functions.insert(offset);
                }
                let Some(segment) = image.segment_of(offset, size) else {
                    if size == 0 {
                        continue;
                    }
                    return Err(corrupt(format!(
                        "the symbol `{name}` lies outside the image"
                    )));
                };
                if symbol.st_type() == elf::STT_FUNC {
                    lists.functions.push(Function { name, offset, size });
                } else if name.ends_with(".kd") {
                    lists.descriptors.insert(name, offset);
                } else {
                    lists.variables.push(Variable {
                        name,
                        offset,
                        size,
                        writable: segment.writable,
                    });
                }
            }
        }
        Ok(lists)
    }
}
