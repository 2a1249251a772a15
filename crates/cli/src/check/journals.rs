//! Reading what the simulators of one run wrote down.

use anyhow::Context;
use ironwave_explore::{Journal, Outcome};
use ironwave_journal::Log;
use ironwave_report::journal::Entry;

/// Adds what `log` holds to `outcome`.
pub(super) fn read(log: &Log, outcome: &mut Outcome) -> anyhow::Result<()> {
    let contents = log.read();
    outcome.inconclusive.extend(contents.causes);
    for lines in contents.journals {
        let mut journal = Journal::default();
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            let entry = Entry::from_line(line);
            journal.add(entry.context("cannot read what the program's simulator wrote down")?);
        }
        outcome.journals.push(journal);
    }
    Ok(())
}
