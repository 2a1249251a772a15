//! Reading what the simulators of one run wrote down.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use anyhow::Context;
use ironwave_explore::Journal;
use ironwave_report::journal::Entry;

/// The journals in `directory`, which are numbered from 0 in the order of their opening.
pub(super) fn read(directory: &Path) -> anyhow::Result<Vec<Journal>> {
    let context = "cannot read what the program's simulator wrote down";
    anyhow::ensure!(directory.is_dir(), "{context}: the directory was removed");
    let mut journals = Vec::new();
    loop {
        match File::open(directory.join(journals.len().to_string())) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(journals),
            file => journals.push(read_one(file.context(context)?).context(context)?),
        }
    }
}

fn read_one(file: File) -> anyhow::Result<Journal> {
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    let mut journal = Journal::default();
    // A process that was killed in the middle of a write leaves a line with no end.
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        journal.add(Entry::from_line(&line)?);
        line.clear();
    }
    Ok(journal)
}
