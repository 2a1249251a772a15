//! The same standard input for every schedule.
//!
//! A file is opened again. A pipe or a terminal is read only as far as some schedule's pipe takes
//! it, and kept in a temporary file, so an input that never ends holds nothing up.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

const CHUNK: usize = 64 << 10;
const OWN: &str = "/proc/self/fd/0";

pub(super) enum Input {
    Empty,
    /// A regular file, from this offset.
    File(u64),
    Stream(Arc<Spool>),
}

pub(super) struct Spool {
    /// It is made for the first byte.
    file: OnceLock<io::Result<File>>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    length: u64,
    has_ended: bool,
    is_wanted: bool,
    /// Why the input has ended early.
    error: Option<String>,
}

/// Feeds one schedule's pipe until it is dropped.
pub(super) struct Feeder(Arc<Spool>, Arc<AtomicBool>);

impl Input {
    pub fn new() -> io::Result<Self> {
        let stdin = io::stdin();
        let Ok(mut source) = stdin.as_fd().try_clone_to_owned().map(File::from) else {
            return Ok(Self::Empty);
        };
        if source.metadata()?.is_file() && File::open(OWN).is_ok() {
            return Ok(Self::File(source.stream_position()?));
        }
        // Reading its terminal would stop a job in the background.
        let foreground = rustix::termios::tcgetpgrp(&stdin);
        if stdin.is_terminal() && foreground.is_ok_and(|it| it != rustix::process::getpgrp()) {
            return Ok(Self::Empty);
        }
        let spool = Arc::new(Spool {
            file: OnceLock::new(),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let theirs = spool.clone();
        thread::Builder::new().spawn(move || theirs.fill(source))?;
        Ok(Self::Stream(spool))
    }

    /// Why the program has not had all of its input.
    pub fn loss(&self) -> Option<String> {
        let Self::Stream(spool) = self else {
            return None;
        };
        let error = spool.wait_until(|_| true).error.clone()?;
        Some(format!("its input does not fit a temporary file: {error}"))
    }

    /// The input from its start.
    pub fn open(&self) -> io::Result<(Stdio, Option<Feeder>)> {
        match self {
            Self::Empty => Ok((Stdio::null(), None)),
            Self::File(offset) => {
                let mut file = File::open(OWN)?;
                file.seek(SeekFrom::Start(*offset))?;
                Ok((file.into(), None))
            }
            Self::Stream(spool) => {
                let (reader, writer) = io::pipe()?;
                let feeder = Feeder(spool.clone(), Arc::default());
                let (spool, is_over) = (spool.clone(), feeder.1.clone());
                thread::Builder::new().spawn(move || spool.feed(writer, &is_over))?;
                Ok((reader.into(), Some(feeder)))
            }
        }
    }
}

impl Spool {
    fn file(&self) -> io::Result<&File> {
        let file = self.file.get_or_init(tempfile::tempfile).as_ref();
        file.map_err(|error| io::Error::other(error.to_string()))
    }

    fn wait_until(&self, is_met: impl Fn(&mut State) -> bool) -> MutexGuard<'_, State> {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let state = self.changed.wait_while(state, |state| !is_met(state));
        state.unwrap_or_else(PoisonError::into_inner)
    }

    fn fill(&self, mut source: File) {
        let mut chunk = vec![0; CHUNK];
        loop {
            drop(self.wait_until(|state| state.is_wanted));
            let count = match source.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => result.unwrap_or(0),
            };
            let stored = match count {
                0 => Ok(()),
                _ => self.file().and_then(|mut it| it.write_all(&chunk[..count])),
            };
            let mut state = self.wait_until(|_| true);
            state.error = stored.as_ref().err().map(io::Error::to_string);
            let count = stored.map_or(0, |()| count);
            state.length += count as u64;
            (state.has_ended, state.is_wanted) = (count == 0, false);
            self.changed.notify_all();
            if state.has_ended {
                return;
            }
        }
    }

    /// An error means that the program has closed its input.
    fn feed(&self, mut pipe: PipeWriter, is_over: &AtomicBool) -> io::Result<()> {
        let (mut chunk, mut offset) = (vec![0; CHUNK], 0);
        loop {
            let state = self.wait_until(|state| {
                let can_go_on = state.length > offset || state.has_ended || is_over.load(Relaxed);
                if !can_go_on && !std::mem::replace(&mut state.is_wanted, true) {
                    self.changed.notify_all();
                }
                can_go_on
            });
            let chunk = &mut chunk[..(state.length - offset).min(CHUNK as u64) as usize];
            drop(state);
            if chunk.is_empty() {
                return Ok(());
            }
            self.file()?.read_exact_at(chunk, offset)?;
            pipe.write_all(chunk)?;
            offset += chunk.len() as u64;
        }
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        let _state = self.0.wait_until(|_| true);
        self.1.store(true, Relaxed);
        self.0.changed.notify_all();
    }
}
