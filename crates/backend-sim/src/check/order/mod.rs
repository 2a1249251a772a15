//! The checks between commands. They judge by the order that the API promises.

mod clock;
mod history;
mod leaks;
mod witness;

use ironwave_core::backend::witness::{CommandId, Driver, Fact};

use self::history::History;
use self::leaks::Leaks;
use super::{Findings, Origin};

#[derive(Default)]
pub(crate) struct Order {
    pub history: History,
    leaks: Leaks,
    drivers: Vec<Driver>,
}

impl Order {
    pub(super) fn hear(&mut self, fact: &Fact<'_>) {
        match *fact {
            Fact::Opened(ref driver) => self.drivers.push(driver.clone()),
            Fact::Enqueued(ref command) => self.history.enqueue(command),
            Fact::Learnt(cause) => self.history.learn(cause),
            Fact::Set(user) => self.history.set(user),
            Fact::JobBegan(Some(id)) => self.history.begin_host_fn(id),
            Fact::JobEnded(Some(id)) => self.history.hear_host(id),
            Fact::UnrecordedWait(queue) => self.history.note_missed_record(queue),
            Fact::Made { noun, call, bytes } => self.leaks.add(call, noun, bytes),
            Fact::Released { noun, call, bytes } => self.leaks.remove(call, noun, bytes),
            _ => {}
        }
    }

    /// Notes that a slice of a command is about to run.
    pub fn begin_slice(&mut self, id: CommandId) -> Option<Origin> {
        self.history.start(id);
        self.history.node(id).map(|node| node.origin)
    }

    pub fn end(&mut self, id: CommandId) {
        self.history.end(id);
    }

    fn close(&mut self, findings: &mut Findings) {
        self.leaks.report(findings);
    }
}
