//! Carries what a checked program's simulators find to `ironwave check`. It has no stable API.
//!
//! All processes of a run append lines to one [`Log`] in shared memory. That takes no descriptor,
//! no disk and no heap, a crash loses nothing, and the system frees it with its last user.

mod abort;
mod allocator;
mod grant;
mod log;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod segment;

use std::fmt;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use self::abort::watch_aborts;
pub use self::allocator::Allocator;
pub use self::log::{Contents, Log};

/// The variable that gives a checked program its log's [name](Log::name).
pub const VARIABLE: &str = "IRONWAVE_JOURNAL";

static ATTACHED: OnceLock<Log> = OnceLock::new();

/// The log that the environment names.
fn attach() -> io::Result<Option<&'static Log>> {
    if let Some(log) = ATTACHED.get() {
        return Ok(Some(log));
    }
    let Some(name) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let log = Log::open(&name.to_string_lossy())?;
    Ok(Some(ATTACHED.get_or_init(|| log)))
}

/// One simulator's journal in the log.
pub struct Writer {
    log: &'static Log,
    number: u32,
}

impl Writer {
    /// Starts a journal, if `ironwave check` runs this process.
    pub fn open() -> io::Result<Option<Self>> {
        Ok(attach()?.map(|log| {
            let number = log.start_journal();
            Self { log, number }
        }))
    }

    /// Appends a line, which has no NUL and no newline but at its end.
    pub fn write(&self, line: &str) {
        self.log.append(Some(self.number), line.as_bytes());
    }
}

/// Tells `ironwave check` that it cannot judge this run, and so must end with status 2.
///
/// The cause names what Ironwave lacks, and is no fault of the program. Outside a check this does
/// nothing. Inside a simulator, send `Entry::Inconclusive`, which the test harness hears too.
pub fn inconclusive(cause: impl fmt::Display) {
    if let Ok(Some(log)) = attach() {
        record(log, cause);
    }
}

/// Starts the count of causes again, so that each test of a process can tell its own.
pub fn end_test() {
    COUNT.store(0, Relaxed);
}

/// The causes that have been recorded.
static COUNT: AtomicU32 = AtomicU32::new(0);

/// This does not allocate.
fn record(log: &Log, cause: impl fmt::Display) {
    /// A call that is refused in a loop must not fill the log.
    const MOST: u32 = 64;
    if COUNT.load(Relaxed) >= MOST {
        return;
    }
    COUNT.fetch_add(1, Relaxed);
    let mut text = io::Cursor::new([0; 1024]);
    // A longer cause is cut short.
    let _ = write!(text, "{cause}");
    let length = text.position() as usize;
    let text = &mut text.get_mut()[..length];
    for byte in text.iter_mut().filter(|byte| byte.is_ascii_control()) {
        *byte = b' ';
    }
    log.append(None, text);
}
