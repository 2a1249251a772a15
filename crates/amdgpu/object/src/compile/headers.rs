//! The headers that a compilation read, and the places where a new one would change its result.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use memchr::memmem;
use twox_hash::XxHash3_128;

use super::workspace::Workspace;

/// What must still hold for a cached result to be right. Relative paths are checked against the
/// working directory of the moment, as clang would look them up.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Headers {
    /// Each file that was read, with the hash of its contents.
    pub read: Vec<(PathBuf, u128)>,
    /// Paths that did not exist.
    pub absent: Vec<PathBuf>,
}

impl Headers {
    /// Gives nothing if the result depends on something that cannot be checked later, or if a
    /// header changed while clang ran.
    pub fn record(depfile: &[u8], directories: &[PathBuf], workspace: &Workspace) -> Option<Self> {
        // A list that was cut short would leave headers out.
        depfile.strip_suffix(b"\n")?;
        let searched: BTreeSet<PathBuf> = directories.iter().map(|dir| plain(dir)).collect();
        // `-include` looks in the working directory, and `#include "..."` beside its own file.
        let mut places = searched.clone();
        places.insert(PathBuf::new());
        let mut names = BTreeSet::new();
        let mut headers = Self::default();
        let files: BTreeSet<PathBuf> = parse_depfile(depfile)
            .iter()
            .map(|file| plain(file))
            .collect();
        for file in files {
            let text = read_regular(&file)?;
            if is_volatile(&text) {
                return None;
            }
            names.extend(tested_names(&text)?);
            names.extend(
                searched
                    .iter()
                    .filter_map(|dir| Some(file.strip_prefix(dir).ok()?.to_path_buf())),
            );
            if file.starts_with(workspace.root()) {
                continue;
            }
            if changed_after(&fs::metadata(&file).ok()?, workspace.started) {
                return None;
            }
            if may_include_neighbours(&text) {
                places.extend(file.parent().map(PathBuf::from));
            }
            headers.read.push((file, XxHash3_128::oneshot(&text)));
        }
        let mut absent = BTreeSet::new();
        for place in places
            .iter()
            .filter(|place| !place.starts_with(workspace.root()))
        {
            for path in names.iter().map(|name| place.join(name)) {
                if path.starts_with(workspace.root())
                    || path.ancestors().any(|above| absent.contains(above))
                {
                    continue;
                }
                match fs::metadata(&path) {
                    Ok(file) if file.is_file() && changed_after(&file, workspace.started) => {
                        return None;
                    }
                    Ok(_) => {}
                    // One missing directory stands for everything below it.
                    Err(_) => {
                        let missing = path
                            .ancestors()
                            .take_while(|above| *above != Path::new("") && !above.exists());
                        absent.insert(missing.last()?.to_path_buf());
                    }
                }
            }
        }
        headers.absent = absent.into_iter().collect();
        Some(headers)
    }

    pub fn are_current(&self) -> bool {
        let same = |(path, hash): &(PathBuf, u128)| {
            read_regular(path).is_some_and(|text| XxHash3_128::oneshot(&text) == *hash)
        };
        self.read.iter().all(same) && !self.absent.iter().any(|path| path.exists())
    }
}

fn read_regular(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

/// Whether text asks for the time, or has the assembler read a file.
pub(super) fn is_volatile(text: &[u8]) -> bool {
    [
        "__DATE__",
        "__TIME__",
        "__TIMESTAMP__",
        ".incbin",
        "__has_embed",
    ]
    .iter()
    .any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// What follows each `word` in `text`, without leading white space.
fn after<'a>(text: &'a [u8], word: &'static str) -> impl Iterator<Item = &'a [u8]> {
    memmem::find_iter(text, word).map(move |at| text[at + word.len()..].trim_ascii_start())
}

fn may_include_neighbours(text: &[u8]) -> bool {
    after(text, "include").any(|rest| rest.first().is_some_and(|&next| next != b'<'))
}

/// The headers that `__has_include` asks about, or nothing if a macro supplies one's name.
pub(super) fn tested_names(text: &[u8]) -> Option<Vec<PathBuf>> {
    let mut names = Vec::new();
    for rest in after(text, "__has_include") {
        let rest = rest
            .strip_prefix(b"_next")
            .unwrap_or(rest)
            .trim_ascii_start();
        match rest.strip_prefix(b"(").map(<[u8]>::trim_ascii_start) {
            Some([b'<' | b'"', name @ ..]) => {
                names.extend(
                    name.split(|byte| b">\"\n".contains(byte))
                        .next()
                        .map(path_from_bytes),
                );
            }
            Some([b')', ..]) | None => {}
            Some(_) => return None,
        }
    }
    Some(names)
}

fn changed_after(file: &fs::Metadata, start: SystemTime) -> bool {
    // Unlike the modification time, the change time cannot be set to the past or the future.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
    };
    #[cfg(not(unix))]
    let changed = file
        .modified()
        .ok()
        .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
        .unwrap_or_default();
    // Some file systems round times down to whole seconds.
    let slack = Duration::from_secs(u64::from(changed.subsec_nanos() == 0) * 2);
    start
        .duration_since(SystemTime::UNIX_EPOCH)
        .is_ok_and(|start| changed.saturating_add(slack) > start)
}

/// The path without its `.` components.
fn plain(path: &Path) -> PathBuf {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

pub(super) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// The prerequisites of a make rule.
pub(super) fn parse_depfile(rule: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    let mut bytes = rule.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        let literal = match byte {
            b'\\' if bytes.next_if_eq(&b'\n').is_some() => None,
            b'\\' => bytes.next_if(|next| b" #".contains(next)).or(Some(byte)),
            b'$' => bytes.next_if_eq(&b'$').or(Some(byte)),
            b' ' | b'\n' => None,
            _ => Some(byte),
        };
        match (literal, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
    }
    words
        .iter()
        .filter(|word| !word.is_empty())
        .skip(1)
        .map(|word| path_from_bytes(word))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depfile_escapes_are_undone() {
        let files = parse_depfile(b"code: a.h my\\ dir/b\\#.h \\\n  $$c.h\n");
        assert_eq!(files, ["a.h", "my dir/b#.h", "$c.h"].map(PathBuf::from));
    }

    #[test]
    fn has_include_needs_a_literal_name() {
        let text =
            b"#if defined(__has_include) && __has_include (<a/b.h>) || __has_include_next(\"c.h\")";
        assert_eq!(
            tested_names(text).unwrap(),
            ["a/b.h", "c.h"].map(PathBuf::from)
        );
        assert_eq!(tested_names(b"#if __has_include(NAME)"), None);
    }
}
