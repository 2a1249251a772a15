//! The header that AMD's hiprtc puts before every program. ROCm keeps its text in a library.

use std::fs;
use std::io;
use std::path::Path;

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

use super::CompileError;

/// What diagnostics call it, here as in ROCm.
pub(in crate::compile) const NAME: &str = "hiprtc_runtime.h";

/// The text in `libhiprtc-builtins`.
pub(in crate::compile) fn header(library: &Path) -> Result<Vec<u8>, CompileError> {
    let text = |file: Vec<u8>| {
        let absent = || io::Error::other("it does not hold hiprtc's header");
        text(&file).map(Vec::from).ok_or_else(absent)
    };
    (fs::read(library).and_then(text)).map_err(CompileError::io("read", library))
}

/// The section has the text, and then its length in four bytes.
fn text(file: &[u8]) -> Option<&[u8]> {
    let sections = FileHeader64::<LE>::parse(file)
        .ok()?
        .sections(LE, file)
        .ok()?;
    let (_, section) = sections.section_by_name(LE, b".hipRTC_header")?;
    let (text, length) = section.data(LE, file).ok()?.split_last_chunk()?;
    text.get(..u32::from_le_bytes(*length) as usize)
}
