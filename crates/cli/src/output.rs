//! Where results go: streams whose reader may have gone, and files that the user names.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ironwave_amdgpu::Language;
use tempfile::NamedTempFile;

/// Standard output. Once its pipe is closed it discards text, so that the command still runs to
/// its end and its exit status keeps its meaning.
pub(crate) struct Output(Box<dyn Write>);

impl Output {
    pub fn new(stream: impl Write + 'static) -> Self {
        Self(Box::new(stream))
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> anyhow::Result<()> {
        match writeln!(self.0, "{}", text.as_ref()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to standard output"),
        }
    }
}

/// Writes to standard error. There is nowhere to report a failure of that.
pub(crate) fn diagnostic(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Fails now if [`write()`] would fail later, so that a long run does not end with nothing, or if
/// it would destroy one of `inputs`, a program, a source or another of `outputs`.
pub(crate) fn reserve<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: &[PathBuf],
) -> anyhow::Result<()> {
    let identity = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    let mut taken: Vec<PathBuf> = inputs.iter().flat_map(|path| identity(path)).collect();
    for path in outputs {
        let name = path.display();
        ensure!(path != Path::new("-"), "`-` is no file; name /dev/stdout");
        let found = fs::metadata(path).ok();
        // Opening and closing a pipe would end its reader.
        if is_stream(path) {
            continue;
        }
        let own = identity(path).with_context(|| cannot_write(path))?;
        ensure!(
            !taken.contains(&own),
            "{name} is named twice; name another output"
        );
        ensure!(
            found.is_none() || !(is_source(&own) || is_program(&own)),
            "the output {name} looks like a program or its source; name another, or remove it first"
        );
        if found.is_some() {
            let opened = OpenOptions::new().append(true).open(path);
            opened.with_context(|| cannot_write(path))?;
        }
        stage(path).with_context(|| cannot_write(path))?;
        taken.push(own);
    }
    Ok(())
}

/// Whether the name is that of a source or a header.
pub(crate) fn is_source(path: &Path) -> bool {
    let others = [
        "c", "py", "rs", "h", "hpp", "hh", "hxx", "clh", "cuh", "inc",
    ];
    let is_known = |extension: &OsStr| others.iter().any(|it| extension.eq_ignore_ascii_case(it));
    Language::from_path(path).is_some() || path.extension().is_some_and(is_known)
}

/// It goes by the content, because some file systems mark every file as executable.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let _ = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    matches!(&start, b"\x7fELF" | [b'#', b'!', ..])
}

/// Replaces a file whole or not at all. A pipe or a device gets the bytes as they come.
pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let written = match is_stream(path) {
        true => fs::write(path, bytes),
        false => stage(path).and_then(|(mut file, target)| {
            file.as_file_mut().write_all(bytes.as_ref())?;
            file.as_file().sync_data()?;
            Ok(file.persist(target).map(drop)?)
        }),
    };
    written.with_context(|| cannot_write(path))
}

/// `/dev/stdout` is one even where it leads to a file, which others are writing too.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].map(Path::new);
    is_descriptor.iter().any(|it| path.starts_with(it))
        || fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// A new file beside the one that `path` leads to, with its permissions, and that one's name.
fn stage(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let links = std::iter::successors(Some(std::path::absolute(path)?), follow);
    let target = links.take(MAX_LINKS).last().unwrap_or_default();
    let file = tempfile::Builder::new()
        .prefix(".ironwave-")
        .make_in(target.with_file_name(""), |name| File::create_new(name))?;
    if let Ok(old) = fs::metadata(&target) {
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok((file, target))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
