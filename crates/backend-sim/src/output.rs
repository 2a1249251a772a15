//! Where the text that kernels print goes.

use std::fmt;
use std::io::Write;

pub(crate) struct Output {
    captured: Option<Vec<u8>>,
}

impl Output {
    pub fn new(capture: bool) -> Self {
        let captured = capture.then(Vec::new);
        Self { captured }
    }

    pub fn write(&mut self, text: &[u8]) {
        if let Some(captured) = &mut self.captured {
            return captured.extend_from_slice(text);
        }
        let mut stdout = std::io::stdout();
        match str::from_utf8(text) {
            // Only `print!` is seen by the test harness's capture.
            Ok(text) => print!("{}", IgnoreErrors(text)),
            Err(_) => drop(stdout.write_all(text)),
        }
        drop(stdout.flush());
    }

    pub fn take(&mut self) -> String {
        let bytes = self.captured.as_mut().map(std::mem::take);
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}

/// Hides a failed write from `print!`, which would panic on a closed pipe.
struct IgnoreErrors<'a>(&'a str);

impl fmt::Display for IgnoreErrors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0).or(Ok(()))
    }
}
