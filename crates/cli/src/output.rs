//! Writing to streams whose reader may have gone.

use std::io::{self, ErrorKind, Write};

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
