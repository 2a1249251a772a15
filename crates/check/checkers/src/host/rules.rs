//! Whether an access of the host's and one of a device's, to the same bytes, are a race.
//!
//! On x86-64 an atomic load or store is a plain one. So a poll is known by its shape: a word that
//! the host loads many times, or both before and after a device stores to it.

use ironwave_report::Severity::{self, Error, Warning};
use ironwave_trap::{Access, Action};

use super::flight::{Flight, Job, Manner};

/// A word that is loaded this often is being polled.
const POLLS: u64 = 64;

pub(super) enum Verdict {
    Silent,
    Race(Severity),
    /// A race, unless the host loads the word again after the store.
    Suspect(Severity),
    /// The host has seen a flag, and so knows of all that came before its store. Where the load
    /// might as well be that of a result, there is a warning too.
    Flag {
        is_doubtful: bool,
    },
}

/// The circumstances of two accesses.
pub(super) struct Meeting<'a> {
    pub host: &'a Access,
    pub flight: &'a Flight,
    pub manner: Manner,
    /// Whether the device's came first.
    pub is_late: bool,
    /// Whether the host's thread is in a blocking call by now, and so polls no longer.
    pub is_blocked: bool,
    /// Whether the command runs without this thread's asking, so that a poll can succeed at its first
    /// load: the schedule runs commands early, or another thread's call has run this one.
    pub is_eager: bool,
}

/// Whether the first of some accesses could be an atomic one.
pub(super) fn starts_with_word(access: &Access) -> bool {
    access.width <= 8 && access.bytes.start.is_multiple_of(access.width)
}

/// Whether they are loads of a word that the host may be waiting on.
pub(super) fn is_poll(access: &Access) -> bool {
    access.action == Action::Load && starts_with_word(access) && access.repeats > 0
}

pub(super) fn is_sure_poll(access: &Access) -> bool {
    access.action != Action::Store && is_word(access) && access.repeats >= POLLS
}

fn is_word(access: &Access) -> bool {
    starts_with_word(access) && access.bytes.end - access.bytes.start == access.width
}

impl Meeting<'_> {
    pub fn verdict(&self) -> Verdict {
        use Manner::{Exchange, Fetch, Poll, Read, Update, Write};
        let may_be_flag = is_word(self.host) && self.flight.can_signal();
        match (self.host.action, self.manner) {
            (Action::Load, Read | Poll) => Verdict::Silent,
            // A changed byte does not tell whether the instruction was an atomic one.
            (_, Update | Fetch | Exchange | Poll) if self.host.is_lapse() => Verdict::Silent,
            (Action::Load, _) if may_be_flag => self.load_of_word(),
            (Action::Update, Poll) | (Action::Store, Poll | Exchange) => Verdict::Silent,
            (Action::Update, Update | Fetch | Exchange | Write) if may_be_flag => {
                match self.is_late || self.host.repeats >= POLLS {
                    true => Verdict::Flag { is_doubtful: false },
                    false => Verdict::Silent,
                }
            }
            (Action::Store, Fetch) if may_be_flag => Verdict::Race(Warning),
            _ => Verdict::Race(Error),
        }
    }

    fn load_of_word(&self) -> Verdict {
        let job = &self.flight.job;
        let is_plain = self.manner == Manner::Write && *job != Job::Signal;
        if self.host.repeats >= POLLS {
            let is_doubtful = is_plain && self.is_blocked && !self.is_late;
            return Verdict::Flag { is_doubtful };
        }
        match (job, self.is_late) {
            (Job::Copy | Job::Fill, true) => Verdict::Race(Error),
            (_, true) if self.flight.results.first_in(&self.host.bytes).is_some() => {
                Verdict::Race(Error)
            }
            (_, true) => Verdict::Flag {
                is_doubtful: is_plain && !self.is_eager && !self.flight.has_polled,
            },
            (Job::Signal, false) => Verdict::Silent,
            _ if is_plain => Verdict::Suspect(Error),
            _ => Verdict::Suspect(Warning),
        }
    }
}
