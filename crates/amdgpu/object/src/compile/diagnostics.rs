//! Reads what the compiler and the linker print.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::headers::path_from_bytes;

/// Whether a program that failed says that it ran out of memory.
pub(super) fn lacks_memory(output: &[u8]) -> bool {
    let starts = [
        "LLVM ERROR: out of memory",
        "terminate called after throwing an instance of 'std::bad_alloc'",
    ];
    let mut lines = output.split(|&byte| byte == b'\n');
    lines.any(|line| starts.iter().any(|it| line.starts_with(it.as_bytes())))
}

/// Why a program could not write its files, if that is what stopped it.
pub(super) fn write_error(diagnostics: &str) -> Option<io::Error> {
    let causes = [
        ("No space left on device", ErrorKind::StorageFull),
        ("Disk quota exceeded", ErrorKind::QuotaExceeded),
        ("File too large", ErrorKind::FileTooLarge),
    ];
    own_errors(diagnostics).find_map(|message| {
        let (text, kind) = causes.iter().find(|(text, _)| message.contains(text))?;
        Some(io::Error::new(*kind, *text))
    })
}

/// The errors that are about no place in the source.
fn own_errors(diagnostics: &str) -> impl Iterator<Item = &str> {
    diagnostics.lines().filter_map(|line| {
        let (origin, message) = (line.split_once("error: ")).or(line.split_once("LLVM ERROR: "))?;
        (origin.matches(':').count() <= 1 && !origin.contains('|')).then_some(message)
    })
}

/// Clang's complaint about its command line, if that is what stopped it.
pub(super) fn option_error(diagnostics: &str) -> Option<&str> {
    let complaints = [
        "unknown argument",
        "unsupported option",
        "unsupported argument",
        "invalid value",
        "invalid argument",
    ];
    own_errors(diagnostics).find(|message| complaints.iter().any(|it| message.starts_with(it)))
}

/// Parts the diagnostics from the list of header directories, absent ones included.
pub(super) fn separate(stderr: &[u8]) -> (String, Vec<PathBuf>) {
    let mut diagnostics = String::new();
    let mut directories = Vec::new();
    let mut listing = false;
    for line in stderr.split_inclusive(|&byte| byte == b'\n') {
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        if text.starts_with(b"clang -cc1 version") {
            listing = true;
        } else if !listing {
            diagnostics.push_str(&String::from_utf8_lossy(line));
        } else if text == b"End of search list." {
            listing = false;
        } else if let Some(quoted) = text
            .strip_prefix(b"ignoring ")
            .and_then(|rest| rest.strip_suffix(b"\""))
        {
            directories.extend(
                quoted
                    .splitn(2, |&byte| byte == b'"')
                    .nth(1)
                    .map(path_from_bytes),
            );
        } else if !text.starts_with(b"  as it is") {
            directories.extend(text.strip_prefix(b" ").map(path_from_bytes));
        }
    }
    (diagnostics, directories)
}
