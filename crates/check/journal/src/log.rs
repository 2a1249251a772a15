//! The records in the shared memory.
//!
//! A record is a NUL, its journal's number in eight hexadecimal digits, text, and a newline that is
//! written last. What a killed writer leaves has no newline, and ends at the next record's NUL.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::segment::Segment;

/// Only the pages that are written take memory.
const SIZE: usize = 128 << 20;
const DIGITS: usize = 8;
/// The number of the records that say why the run cannot be judged.
const CAUSE: u32 = u32::MAX;

#[repr(C)]
pub(crate) struct Header {
    /// Tells this segment from one that has its number in another namespace, or later. It is secret.
    pub token: AtomicU64,
    /// The bytes that writers have claimed, whether or not those fit.
    end: AtomicU64,
    journals: AtomicU32,
}

/// What the processes of one run have written.
pub struct Log(Segment);

/// A log as it was read.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Each simulator's lines, in the order that the simulators were opened.
    pub journals: Vec<Vec<u8>>,
    /// Why the run cannot be judged.
    pub causes: Vec<String>,
}

impl Log {
    /// An empty log.
    pub fn create() -> io::Result<Self> {
        Self::with_size(SIZE)
    }

    fn with_size(size: usize) -> io::Result<Self> {
        let segment = Segment::create(size)?;
        let token = RandomState::new().hash_one(());
        segment.header().token.store(token, Relaxed);
        Ok(Self(segment))
    }

    /// What another process opens it by. No two logs have the same.
    pub fn name(&self) -> String {
        let token = self.0.header().token.load(Relaxed);
        format!("v2-{}-{token:016x}", self.0.id())
    }

    pub(crate) fn open(name: &str) -> io::Result<Self> {
        let id = name.strip_prefix("v2-").and_then(|it| it.split_once('-'));
        let parse =
            |(id, token): (&str, &str)| id.parse().ok().zip(u64::from_str_radix(token, 16).ok());
        let foreign = || io::Error::other("the check is of another release of Ironwave");
        let (id, token) = id.and_then(parse).ok_or_else(foreign)?;
        let log = Self(crate::grant::open(id, token)?);
        match log.name() == name {
            true => Ok(log),
            false => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// Lets in a process of the run that has become another user, if one is asking.
    pub fn admit(&self) {
        crate::grant::serve(&self.0);
    }

    /// Whether a process that has opened a simulator is still running.
    pub fn has_writers(&self) -> bool {
        self.0.users() > 1
    }

    pub(crate) fn start_journal(&self) -> u32 {
        self.0.header().journals.fetch_add(1, Relaxed)
    }

    pub(crate) fn append(&self, journal: Option<u32>, text: &[u8]) {
        let mut number = [0; DIGITS];
        let _ = write!(&mut number[..], "{:08x}", journal.unwrap_or(CAUSE));
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        let length = 1 + DIGITS + text.len() + 1;
        let start = self.0.header().end.fetch_add(length as u64, Relaxed) as usize;
        let room = self.0.bytes().get(start..).and_then(|it| it.get(..length));
        if let Some([_, body @ .., last]) = room {
            for (cell, byte) in body.iter().zip(number.iter().chain(text)) {
                cell.store(*byte, Relaxed);
            }
            last.store(b'\n', Release);
        }
    }

    /// The records that are whole. A log that ran out of room says so among its causes.
    pub fn read(&self) -> Contents {
        self.read_from(&mut 0)
    }

    /// The same from `position` on, which it moves past the last whole record.
    pub fn read_from(&self, position: &mut usize) -> Contents {
        let (cells, end) = (self.0.bytes(), self.0.header().end.load(Relaxed) as usize);
        let written = &cells[*position..end.clamp(*position, cells.len())];
        let (mut journals, mut causes) = (BTreeMap::<u32, Vec<u8>>::new(), Vec::new());
        let written: Vec<u8> = written.iter().map(|cell| cell.load(Acquire)).collect();
        *position += (written.iter().rposition(|it| *it == b'\n')).map_or(0, |last| last + 1);
        for record in written
            .split(|it| *it == 0)
            .filter(|it| it.ends_with(b"\n"))
        {
            match parse(record) {
                Some((CAUSE, text)) => causes.push(String::from_utf8_lossy(text).trim().into()),
                Some((number, line)) => journals.entry(number).or_default().extend(line),
                None => causes.push("the program overwrote the record of its findings".into()),
            }
        }
        if end > cells.len() {
            let size = SIZE >> 20;
            causes.push(format!("the record of one schedule is over {size} MiB"));
        }
        let journals = journals.into_values().collect();
        Contents { journals, causes }
    }
}

fn parse(record: &[u8]) -> Option<(u32, &[u8])> {
    let (number, line) = record.split_at_checked(DIGITS)?;
    let number = u32::from_str_radix(str::from_utf8(number).ok()?, 16);
    Some((number.ok()?, line))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_killed_writer_spoils_only_its_own_record() {
        let log = Log::create().unwrap();
        let theirs = Log::open(&log.name()).unwrap();
        theirs.append(Some(1), b"first\n");
        let start = log.0.header().end.fetch_add(20, Relaxed) as usize;
        (log.0.bytes()[start + 1..start + 20].iter()).for_each(|it| it.store(b'0', Relaxed));
        theirs.append(Some(0), b"other\n");
        theirs.append(Some(1), b"second\n");
        crate::record(&theirs, "two\nlines");
        assert!(log.has_writers());
        drop(theirs);
        assert!(!log.has_writers());
        let Contents { journals, causes } = log.read();
        assert_eq!(journals, [&b"other\n"[..], b"first\nsecond\n"]);
        assert_eq!(causes, ["two lines"]);
    }

    #[test]
    fn a_reader_gets_each_record_once() {
        let (log, mut position) = (Log::create().unwrap(), 0);
        log.append(Some(0), b"first\n");
        assert_eq!(log.read_from(&mut position).journals, [b"first\n"]);
        assert_eq!(log.read_from(&mut position), Contents::default());
        log.append(Some(0), b"second\n");
        assert_eq!(log.read_from(&mut position).journals, [b"second\n"]);
    }

    #[test]
    fn a_full_log_keeps_what_fits_and_says_so() {
        let log = Log::with_size(4096).unwrap();
        log.append(Some(0), b"kept\n");
        log.append(Some(0), &[b'x'; 5000]);
        let Contents { journals, causes } = log.read();
        assert_eq!(journals, [b"kept\n"]);
        assert!(causes[0].contains("is over"), "{causes:?}");
    }

    #[test]
    fn only_a_live_log_opens() {
        let log = Log::create().unwrap();
        let name = log.name();
        assert!(Log::open(&format!("{name}0")).is_err());
        assert!(Log::open("/a/directory").is_err());
        drop(log);
        assert!(Log::open(&name).is_err());
    }
}
