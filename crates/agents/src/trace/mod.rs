//! A timeline of a run, as Chrome trace JSON.

mod file;
mod json;
mod timeline;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, io};

use ironwave_core::{Agent, Interests, Notice, Runtime, Stamp};

use self::file::TraceFile;
use self::timeline::Timeline;
use crate::lock;

/// Streams a timeline to a file that Perfetto and `chrome://tracing` open: a track for each queue
/// and each host thread, and an arrow for each dependency.
///
/// The file is valid JSON at all times, and holds all that has been delivered. Runtimes may share
/// it, in one process or in many: each appears as a process, numbered from 1.
///
/// # Examples
/// ```
/// use std::sync::Arc;
///
/// use ironwave::agents::Trace;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("trace.json");
/// let runtime = ironwave::open()?;
/// runtime.attach(Arc::new(Trace::create(&path, &runtime)?));
///
/// let queue = runtime.queue()?;
/// queue.fill(&queue.buffer::<u8>(4096)?, 0)?.wait()?;
/// assert!(std::fs::read_to_string(&path)?.contains("fill"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Trace {
    path: PathBuf,
    /// Gone once a write has failed.
    state: Mutex<Option<(TraceFile, Timeline)>>,
}

impl Trace {
    /// A trace to attach to `runtime`, which replaces what is in `path`.
    ///
    /// # Errors
    /// As for [`Trace::clear`].
    pub fn create(path: impl AsRef<Path>, runtime: &Runtime) -> io::Result<Self> {
        Self::clear(&path)?;
        Self::append(path, runtime)
    }

    /// A trace to attach to `runtime`, which adds to the one in `path` if there is one.
    ///
    /// # Errors
    /// Those of [`Trace::clear`], and an error if the file holds anything but a trace of this
    /// format's version.
    pub fn append(path: impl AsRef<Path>, runtime: &Runtime) -> io::Result<Self> {
        let (file, number) = TraceFile::join(path.as_ref())?;
        Ok(Self {
            path: path.as_ref().into(),
            state: Mutex::new(Some((file, Timeline::new(number, runtime)))),
        })
    }

    /// Replaces what is in `path` with an empty trace.
    ///
    /// # Errors
    /// If `path` is not a regular file, or cannot be opened, locked or written.
    pub fn clear(path: impl AsRef<Path>) -> io::Result<()> {
        file::clear(path.as_ref())
    }

    fn with(&self, work: impl FnOnce(&mut TraceFile, &mut Timeline) -> io::Result<()>) {
        let mut state = lock(&self.state);
        if let Some(Err(error)) = state.as_mut().map(|(file, timeline)| work(file, timeline)) {
            *state = None;
            let path = self.path.display();
            crate::say(format_args!("the trace in {path} ends here: {error}"));
        }
    }
}

impl Agent for Trace {
    fn interests(&self) -> Interests {
        Interests::all() - Interests::CONTEXTS - Interests::KERNELS - Interests::SAMPLERS
    }

    fn notify(&self, notice: &Notice, stamp: Stamp) {
        self.with(|file, timeline| match timeline.describe(notice, stamp) {
            "" => Ok(()),
            events => file.write(events.as_bytes()),
        });
    }

    fn finish(&self) {
        self.with(|file, _| file.trim());
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trace").field(&self.path).finish()
    }
}
