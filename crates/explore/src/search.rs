//! Which schedule runs next.

use std::collections::{BTreeMap, HashSet, VecDeque};

use ironwave_report::{Determinism, Fault, Report, Schedule};
use ironwave_wording::counted;

use crate::{Outcome, Plan, Search};

/// Three of each of the simulator's four ways to schedule.
pub(crate) const SEEDS: u64 = 12;
/// The default limit of a search that ends by itself.
const MANY: u64 = 1000;

pub(crate) struct Frontier {
    search: Search,
    limit: u64,
    taken: u64,
    waiting: VecDeque<Schedule>,
    /// The last schedule of a search by seeds.
    last: Option<Schedule>,
    seen: HashSet<Schedule>,
    /// Why some schedule that the search should cover is not going to run.
    gap: Option<String>,
}

impl Frontier {
    pub fn new(plan: &Plan) -> Self {
        let mut start = plan.start.clone();
        if plan.search == Search::Exhaustive {
            start.order = Some(BTreeMap::new());
        }
        let default = match plan.search {
            Search::Seeds => SEEDS,
            _ => MANY,
        };
        Self {
            search: plan.search,
            limit: plan.limit.unwrap_or(default).max(1),
            taken: 0,
            waiting: [start].into(),
            last: None,
            seen: HashSet::new(),
            gap: None,
        }
    }

    /// At most `count` schedules that can run side by side. The first comes alone.
    pub fn take(&mut self, count: usize) -> Vec<Schedule> {
        let next = || {
            self.waiting.pop_front().or_else(|| {
                let last = self.last.as_mut()?;
                last.seed = last.seed.wrapping_add(1);
                Some(last.clone())
            })
        };
        let room = (self.limit - self.taken).min(count as u64) as usize;
        let batch: Vec<_> = std::iter::from_fn(next).take(room).collect();
        self.taken += batch.len() as u64;
        batch
    }

    pub fn needs_detail(&self, is_first: bool) -> bool {
        self.search == Search::Exhaustive || (self.search == Search::EachFault && is_first)
    }

    pub fn total(&self) -> Option<u64> {
        match self.search {
            Search::Seeds => Some(self.limit),
            Search::Exhaustive => None,
            Search::EachFault => Some(self.taken + self.waiting.len() as u64),
        }
    }

    /// Adds the schedules that a run shows to exist.
    pub fn learn(&mut self, schedule: &Schedule, outcome: &Outcome) {
        match self.search {
            Search::Seeds if self.taken == 1 => self.last = Some(schedule.clone()),
            Search::EachFault if self.taken == 1 => self.add_faults(schedule, outcome),
            Search::Exhaustive => self.add_reorderings(schedule, outcome),
            _ => {}
        }
    }

    /// Says how much of its space the search covered.
    pub fn conclude(&self, report: &mut Report) {
        let note = |gap: &String| format!("the search is not complete: {gap}");
        report.notes.extend(self.gap.iter().map(note));
        report.exhausted = self.search == Search::Exhaustive && self.gap.is_none();
    }

    fn add_faults(&mut self, schedule: &Schedule, outcome: &Outcome) {
        if outcome.failure.is_some() {
            self.gap = Some("no fault was injected, because the run fails without one".into());
            return;
        }
        let calls = |fault| {
            let counts = outcome.journals.iter().map(|it| it.fallible.get(&fault));
            counts.flatten().max().copied().unwrap_or(0)
        };
        let most = Fault::ALL.iter().map(|fault| calls(*fault)).max();
        // By number and not by kind, so that a limit leaves some of each kind.
        for nth in 1..=most.unwrap_or(0) {
            for fault in Fault::ALL.iter().filter(|fault| nth <= calls(**fault)) {
                if !self.offer(schedule.clone().with_fault(*fault, nth)) {
                    return;
                }
            }
        }
    }

    fn add_reorderings(&mut self, schedule: &Schedule, outcome: &Outcome) {
        let deciding = outcome.journals.iter().filter(|j| !j.decisions.is_empty());
        let gap = if outcome.determinism() != Determinism::Exact {
            Some("host threads or wall-clock time have a say in the order")
        } else if outcome.journals.iter().any(|it| it.has_overflowed) {
            Some("the program makes too many choices")
        } else if deciding.count() > 1 {
            Some("the program opens several runtimes, and they are reordered alike")
        } else {
            None
        };
        self.gap = self.gap.take().or(gap.map(String::from));
        for child in children(schedule, outcome) {
            if !self.offer(child) {
                return;
            }
        }
    }

    /// Returns whether there is room for more.
    fn offer(&mut self, schedule: Schedule) -> bool {
        if self.seen.contains(&schedule) {
            return true;
        }
        let has_room = (self.seen.len() as u64) < self.limit - 1;
        if has_room {
            self.seen.insert(schedule.clone());
            self.waiting.push_back(schedule);
        } else {
            let limit = counted(self.limit, "schedule");
            self.gap.get_or_insert(format!("it is limited to {limit}"));
        }
        has_room
    }
}

/// The schedules with one more reordering of whole commands, after the last that this run had.
/// Every order is reached from the plain one by exactly one chain of these.
pub(crate) fn children<'a>(
    schedule: &'a Schedule,
    outcome: &'a Outcome,
) -> impl Iterator<Item = Schedule> + 'a {
    let open = outcome.journals.iter().flat_map(|journal| {
        let last = journal.decisions.iter().rposition(|it| it.taken != 0);
        &journal.decisions[last.map_or(0, |last| last + 1)..]
    });
    open.filter(|it| !it.is_minor).flat_map(move |decision| {
        (1..decision.options).map(move |option| {
            let mut child = schedule.clone();
            let order = child.order.get_or_insert_default();
            order.insert(decision.point, option);
            child
        })
    })
}
