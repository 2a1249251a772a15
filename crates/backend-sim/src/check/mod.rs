//! The checkers. They watch what commands and waves do, and change no result and no choice.

mod findings;

use ironwave_report::Side;

pub(crate) use self::findings::Findings;

/// All that the checkers know. A simulator has one only while its checks are on.
pub(crate) struct Checker {
    pub findings: Findings,
    /// The command whose slice is running.
    pub running: Origin,
}

impl Checker {
    pub fn new(seed: u64) -> Self {
        Self {
            findings: Findings::new(seed),
            running: Origin::default(),
        }
    }
}

/// Which command something belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub device: usize,
    /// The queue's number in its runtime.
    pub queue: u64,
    pub sequence: u64,
}

impl Origin {
    /// The command as a party to a finding.
    pub fn side(&self, action: impl Into<String>) -> Side {
        let mut side = Side::new(action);
        side.device = Some(self.device);
        side.queue = Some(self.queue);
        side.sequence = Some(self.sequence);
        side
    }
}
