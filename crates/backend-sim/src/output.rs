//! Where the text that kernels print goes.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;

/// The subject of the one warning that a program waits. No kernel has this name.
pub(crate) const WAITING: &str = "a long wait";

pub(crate) struct Output {
    captured: Option<Vec<u8>>,
    warnings: BTreeSet<String>,
}

impl Output {
    pub fn new(capture: bool) -> Self {
        let captured = capture.then(Vec::new);
        let warnings = BTreeSet::new();
        Self { captured, warnings }
    }

    pub fn write(&mut self, text: &[u8]) {
        if let Some(captured) = &mut self.captured {
            return captured.extend_from_slice(text);
        }
        flush_c_stdout();
        let mut stdout = std::io::stdout();
        match str::from_utf8(text) {
            // Only `print!` is seen by the test harness's capture.
            Ok(text) => print!("{}", IgnoreErrors(text)),
            Err(_) => drop(stdout.write_all(text)),
        }
        drop(stdout.flush());
    }

    /// The same for the error stream.
    pub fn write_error(&mut self, text: &[u8]) {
        match &mut self.captured {
            Some(captured) => captured.extend_from_slice(text),
            None => eprint!("{}", IgnoreErrors(&String::from_utf8_lossy(text))),
        }
    }

    pub fn warn_once(&mut self, warning: String) {
        self.warn_once_about(&warning, || warning.clone());
    }

    /// Gives the first warning about `subject`, and no other.
    pub fn warn_once_about(&mut self, subject: &str, warning: impl FnOnce() -> String) {
        if !self.warnings.contains(subject) {
            self.write_error(format!("ironwave: warning: {}\n", warning()).as_bytes());
            self.warnings.insert(subject.into());
        }
    }

    pub fn has_warned_about(&self, subject: &str) -> bool {
        self.warnings.contains(subject)
    }

    /// Tells a C program's user, once, why it takes so long.
    pub fn warn_of_waiting(&mut self, why: impl FnOnce() -> String) {
        self.warn_once_about(WAITING, || {
            format!(
                "still waiting: {}. As on hardware, the wait goes on; `ironwave check --timeout \
                 SECONDS` ends it and reports what waits for what",
                why()
            )
        });
    }

    pub fn take(&mut self) -> String {
        let bytes = self.captured.as_mut().map(std::mem::take);
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}

/// What a C host has printed comes before what its kernel prints, even into a pipe.
#[expect(unsafe_code, reason = "C's buffer is reached only through C")]
fn flush_c_stdout() {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            static stdout: *mut c_void;
            fn fflush(stream: *mut c_void) -> c_int;
        }
        // SAFETY: the C library keeps its standard streams valid, and locks them itself.
        unsafe { fflush(stdout) };
    }
}

/// Hides a failed write from `print!`, which would panic on a closed pipe.
struct IgnoreErrors<'a>(&'a str);

impl fmt::Display for IgnoreErrors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0).or(Ok(()))
    }
}
