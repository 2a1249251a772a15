//! Where results go: streams whose reader may have gone, and files that the user names.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::Context;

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

/// Fails now if [`write()`] would fail later, so that a long run does not end with nothing.
pub(crate) fn reserve(path: &Path) -> anyhow::Result<()> {
    let opened = OpenOptions::new().append(true).create(true).open(path);
    opened.map(drop).with_context(|| cannot_write(path))
}

pub(crate) fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::write(path, text).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
