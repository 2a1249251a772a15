//! A trace's file, which is valid JSON after every write, and which several runtimes may share.
//!
//! A writer locks the file and moves its closing brackets back, leaving a stretch of spaces. It then
//! fills that stretch with events, with no lock and no buffer. So there is nothing to do at exit,
//! and a crash loses nothing.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

/// The count of runtimes follows, in `COUNT_WIDTH` bytes.
const HEAD: &str = r#"{"displayTimeUnit":"ns","otherData":{"ironwave":1,"runtimes":"#;
const COUNT_WIDTH: usize = 10;
/// Every later event begins with a comma, so there must be a first.
const OPENING: &str = r#"},"traceEvents":[
{"ph":"M","pid":0,"name":"process_labels","args":{"labels":"Ironwave"}}"#;
const CLOSING: &str = "\n]}\n";
const STRETCH: Range<u64> = 1 << 10..1 << 16;

pub(super) struct TraceFile {
    file: File,
    /// The spaces that are this writer's to fill.
    room: Range<u64>,
    stretch: u64,
    /// A forked child has this writer's room too, and must keep out.
    process: u32,
}

fn open(path: &Path) -> io::Result<File> {
    // Opening a pipe could block, and a trace needs to seek anyway.
    if std::fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        return Err(io::Error::other("a trace needs a regular file"));
    }
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).open(path)
}

fn begin(file: &File) -> io::Result<()> {
    let text = format!("{HEAD}{:<COUNT_WIDTH$}{OPENING}{CLOSING}", 0);
    file.set_len(0)?;
    write_at(file, 0, text.as_bytes())
}

/// Replaces `path` with a trace that has no runtime yet.
pub(super) fn clear(path: &Path) -> io::Result<()> {
    let file = open(path)?;
    file.lock()?;
    begin(&file)
}

fn read_at(mut file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(unix)]
fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(not(unix))]
fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Where the closing brackets begin.
fn end(file: &File) -> io::Result<u64> {
    let end = file.metadata()?.len().saturating_sub(CLOSING.len() as u64);
    match read_at(file, end, CLOSING.len())? == CLOSING.as_bytes() {
        true => Ok(end),
        false => Err(foreign()),
    }
}

fn foreign() -> io::Error {
    io::Error::other("it holds something other than a trace of Ironwave's")
}

/// The error for a file that begins with `head`, if that is a trace in another format.
fn other_version(head: &str) -> Option<io::Error> {
    fn version(head: &str) -> Option<&str> {
        Some(head.split_once(r#""ironwave":"#)?.1.split_once(',')?.0)
    }
    let (found, known) = (version(head)?, version(HEAD)?);
    let reason = format!("its format is version {found}, and this Ironwave writes version {known}");
    (found != known).then(|| io::Error::other(reason))
}

impl TraceFile {
    /// Joins the trace in `path`, and returns the new runtime's number in it.
    pub(super) fn join(path: &Path) -> io::Result<(Self, u64)> {
        let mut writer = Self {
            file: open(path)?,
            room: 0..0,
            stretch: STRETCH.start,
            process: std::process::id(),
        };
        let number = writer.locked(|Self { file, .. }| {
            if file.metadata()?.len() == 0 {
                begin(file)?;
            }
            let head = read_at(file, 0, HEAD.len() + COUNT_WIDTH)?;
            let head = String::from_utf8_lossy(&head);
            let count = head
                .strip_prefix(HEAD)
                .and_then(|it| it.trim().parse().ok());
            let number = count.map(|it: u32| u64::from(it) + 1);
            let number = number.ok_or_else(|| other_version(&head).unwrap_or_else(foreign))?;
            end(file)?;
            file.seek(SeekFrom::Start(HEAD.len() as u64))?;
            file.write_all(format!("{number:<COUNT_WIDTH$}").as_bytes())?;
            Ok(number)
        })?;
        Ok((writer, number))
    }

    fn locked<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        self.file.lock()?;
        let result = work(self);
        self.file.unlock().and(result)
    }

    /// Adds events, each of which begins with a comma.
    pub(super) fn write(&mut self, events: &[u8]) -> io::Result<()> {
        if self.process != std::process::id() {
            return Ok(());
        }
        let len = events.len() as u64;
        if self.room.end - self.room.start < len {
            self.locked(|this| this.extend(len))?;
        }
        write_at(&self.file, self.room.start, events)?;
        self.room.start += len;
        Ok(())
    }

    fn extend(&mut self, least: u64) -> io::Result<()> {
        let (end, len) = (end(&self.file)?, self.stretch.max(least));
        let filler = " ".repeat(len as usize) + CLOSING;
        if let Err(error) = write_at(&self.file, end, filler.as_bytes()) {
            // The disk is full, and what is there should stay readable.
            let _ = self.close_at(end);
            return Err(error);
        }
        let is_last = self.room.end == end;
        self.room = (if is_last { self.room.start } else { end })..end + len;
        self.stretch = (self.stretch * 2).min(STRETCH.end);
        Ok(())
    }

    fn close_at(&self, end: u64) -> io::Result<()> {
        write_at(&self.file, end, CLOSING.as_bytes())?;
        self.file.set_len(end + CLOSING.len() as u64)
    }

    /// Gives back the unused room, unless another writer's comes after it.
    pub(super) fn trim(&mut self) -> io::Result<()> {
        if self.process != std::process::id() {
            return Ok(());
        }
        self.locked(|this| {
            if this.room.end == end(&this.file)? {
                this.close_at(this.room.start)?;
                this.room.end = this.room.start;
            }
            Ok(())
        })
    }
}
