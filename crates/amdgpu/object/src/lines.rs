//! Finds the line of source that an instruction came from, in a code object's DWARF.

use addr2line::gimli::{self, EndianSlice, LittleEndian as LE};
use object::read::elf::{FileHeader, SectionHeader};

use crate::CodeObject;

type Reader<'a> = EndianSlice<'a, LE>;

/// Parts of the paths of headers that come with HIP, the compiler or the C++ library.
const SYSTEM_HEADERS: [&str; 6] = [
    "include/hip/",
    "include/rocprim/",
    "include/hipcub/",
    "include/thrust/",
    "include/c++/",
    "/clang/",
];

/// A place in a program's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourcePlace {
    /// The file, as the compiler knew it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column from 1, or 0 if it is unknown.
    pub column: u32,
    /// The line's text, if the code object has its source in it.
    pub text: Option<String>,
}

impl SourcePlace {
    /// Whether it is in a header of HIP, its libraries, the compiler or the C++ library.
    fn is_in_system_header(&self) -> bool {
        SYSTEM_HEADERS.iter().any(|part| self.file.contains(part))
    }
}

impl CodeObject {
    /// Where the instruction at `offset` in the image comes from, and then each call that it was
    /// inlined at. This is empty if the debug information is missing, compressed or damaged.
    ///
    /// Each call reads the debug information anew, so keep the result.
    pub fn source_places(&self, offset: u64) -> Vec<SourcePlace> {
        places(&self.elf, offset).unwrap_or_default()
    }

    /// The first of the [places](Self::source_places) outside system headers, or else the last.
    pub fn source_place(&self, offset: u64) -> Option<SourcePlace> {
        let mut places = self.source_places(offset);
        let own = places.iter().position(|place| !place.is_in_system_header());
        places.truncate(own.map_or(usize::MAX, |index| index + 1));
        // The compiler gives line 0 to an instruction that it made of several lines.
        places.pop().filter(|place| place.line != 0)
    }
}

fn places(elf: &[u8], offset: u64) -> Option<Vec<SourcePlace>> {
    let endian = object::LittleEndian;
    let header = object::elf::FileHeader64::parse(elf).ok()?;
    let sections = header.sections(endian, elf).ok()?;
    let load = |id: gimli::SectionId| {
        let section = sections.section_by_name(endian, id.name().as_bytes());
        let bytes = section.and_then(|(_, section)| section.data(endian, elf).ok());
        Ok::<_, ()>(Reader::new(bytes.unwrap_or_default(), LE))
    };
    let context = addr2line::Context::from_dwarf(gimli::Dwarf::load(load).ok()?).ok()?;
    let unit = context.find_dwarf_and_unit(offset).skip_all_loads()?;
    let mut frames = context.find_frames(offset).skip_all_loads().ok()?;
    let mut places = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        let Some(location) = frame.location else {
            continue;
        };
        let (mut file, line) = (location.file?, location.line.unwrap_or(0));
        while let Some(rest) = file.strip_prefix("./") {
            file = rest;
        }
        let source = embedded(unit, file).map(ironwave_wording::decode);
        places.push(SourcePlace {
            text: source.and_then(|source| line_of(&source, file, line).map(String::from)),
            file: file.into(),
            line,
            column: location.column.unwrap_or(0),
        });
    }
    Some(places)
}

/// The text of `file`, if the line table holds it.
fn embedded<'a>(unit: gimli::UnitRef<'_, Reader<'a>>, file: &str) -> Option<&'a [u8]> {
    let text = |value| Some(unit.attr_string(value).ok()?.slice());
    let header = unit.line_program.as_ref()?.header();
    // The first entry is the unit's own file, which has another name where `#line` gives one.
    let mut files = header.file_names().iter();
    let named = files.clone().rev().find_map(|entry| {
        let name = String::from_utf8_lossy(text(entry.path_name())?);
        let rest = file.strip_suffix(name.trim_start_matches("./"))?;
        let folder = String::from_utf8_lossy(text(entry.directory(header)?)?);
        let folder = folder.trim_start_matches(['.', '/']).trim_end_matches('/');
        let is_it = rest.is_empty() || rest.strip_suffix('/')?.ends_with(folder);
        text(entry.source()?).filter(|source| is_it && !source.is_empty())
    });
    // Clang leaves out the text of a file whose first declaration comes from a macro.
    named.or_else(|| {
        let directive = format!("#line 1 \"{file}\"");
        let names_it =
            |source: &&[u8]| memchr::memmem::find(source, directive.as_bytes()).is_some();
        text(files.next()?.source()?).filter(names_it)
    })
}

/// The line of `source` that counts as `line` of `file`, given its `#line` directives.
fn line_of<'a>(source: &'a str, file: &str, line: u32) -> Option<&'a str> {
    let (mut number, mut is_file, mut found) = (1u32, true, None);
    for text in source.lines() {
        let directive = text.strip_prefix("#line ").and_then(|rest| {
            let (number, name) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
            Some((number.parse().ok()?, name.trim_matches(['"', ' '])))
        });
        if let Some((next, name)) = directive {
            number = next;
            if !name.is_empty() {
                is_file = file.ends_with(name.trim_start_matches("./"));
            }
            continue;
        }
        if is_file && number == line {
            found = Some(text);
        }
        number = number.saturating_add(1);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::line_of;

    #[test]
    fn line_directives_renumber() {
        let source =
            "prelude\n#line 1 \"a.cl\"\nmore\n#line 1\none\ntwo\n#line 1 \"b.cl\"\nother\n";
        assert_eq!(line_of(source, "a.cl", 1), Some("one"));
        assert_eq!(line_of(source, "a.cl", 2), Some("two"));
        assert_eq!(line_of(source, "a.cl", 3), None);
        assert_eq!(line_of(source, "b.cl", 1), Some("other"));
    }
}
