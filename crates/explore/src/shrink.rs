//! Reducing a failing schedule to the fewest reorderings that still fail.
//!
//! A seed's run is first restated as its departures from the plain order. Halves, quarters and so
//! on of those are dropped while the bug stays. Then all schedules with fewer are tried.

use std::collections::{BTreeMap, VecDeque};

use ironwave_report::{Determinism, Finding, Point, Schedule};
use ironwave_wording::counted;

use crate::merge::Identity;
use crate::search::children;
use crate::{Ending, Outcome, Request, Subject};

/// The runs that each of the two phases may take for one finding.
const BUDGET: u32 = 48;
/// A schedule with more reorderings tells a reader no more than its seed does.
const MAX_REORDERINGS: usize = 16;

type Order = BTreeMap<Point, u32>;

struct Shrinker<'a> {
    subject: &'a dyn Subject,
    identity: &'a Identity,
    schedule: Schedule,
    budget: u32,
}

/// Gives `finding` a simpler schedule, and notes that say what its reorderings do.
pub(crate) fn shrink(subject: &dyn Subject, identity: &Identity, finding: &mut Finding) {
    let Some(schedule) = finding.schedule.clone() else {
        return;
    };
    let mut shrinker = Shrinker {
        subject,
        identity,
        schedule,
        budget: BUDGET,
    };
    let (best, is_fewest) = match shrinker.reduce() {
        Ok(shrunk) => shrunk,
        Err(reason) => return finding.notes.push(format!("not shrunk: {reason}")),
    };
    let order = departures(&best);
    finding.notes.push(match (order.len() as u64, is_fewest) {
        (0, _) => "it needs no reordering: commands may run late and oldest first".into(),
        (n, true) => format!("it needs {}, and no fewer", counted(n, "reordering")),
        (n, false) => format!("it needs at most {}", counted(n, "reordering")),
    });
    let effects = best.decisions().filter_map(|it| it.effect.as_ref());
    let effects = effects.map(|effect| format!("reordered: {effect}"));
    finding.notes.extend(effects);
    finding.schedule = Some(shrinker.with(order));
}

fn departures(outcome: &Outcome) -> Order {
    let taken = outcome.decisions().filter(|it| it.taken != 0);
    taken.map(|it| (it.point, it.taken)).collect()
}

impl Shrinker<'_> {
    fn with(&self, order: Order) -> Schedule {
        let mut schedule = self.schedule.clone();
        schedule.order = Some(order);
        schedule
    }

    /// Gives nothing once the budget is spent, or the subject can run no more.
    fn run(&mut self, schedule: &Schedule) -> Option<Outcome> {
        self.budget = self.budget.checked_sub(1)?;
        let request = Request {
            leaves_zeros: false,
            is_first: false,
            is_detailed: true,
        };
        let outcome = self.subject.run(schedule, request).ok()?;
        if matches!(&outcome.failure, Some(it) if it.ending == Ending::Hang) {
            self.budget = 0;
        }
        outcome.interruption.is_none().then_some(outcome)
    }

    /// The simplest failing run, and whether every simpler one was tried.
    fn reduce(&mut self) -> Result<(Outcome, bool), &'static str> {
        let plain_schedule = self.with(Order::new());
        let plain = self.run(&plain_schedule).ok_or("the check was cut short")?;
        if plain.determinism() != Determinism::Exact {
            return Err("host threads or wall-clock time have a say in the order");
        } else if self.identity.is_in(&plain) {
            return Ok((plain, true));
        }
        let original = self.run(&self.schedule.clone());
        let restated = original.and_then(|it| self.run(&self.with(departures(&it))));
        let restated = restated.filter(|outcome| self.identity.is_in(outcome));
        let dropped = restated.map(|outcome| self.drop_parts(outcome));
        let count = dropped.as_ref().map(|outcome| departures(outcome).len());

        self.budget = BUDGET;
        let (fewer, is_complete) = self.search(plain_schedule, plain, count.unwrap_or(usize::MAX));
        let dropped = dropped.filter(|_| count <= Some(MAX_REORDERINGS));
        let best = fewer.or(dropped);
        let best = best.ok_or("no schedule with few reorderings was found to fail")?;
        Ok((best, is_complete))
    }

    fn drop_parts(&mut self, mut best: Outcome) -> Outcome {
        let mut order = departures(&best);
        let mut size = order.len() / 2;
        while size > 0 {
            let mut start = 0;
            while start < order.len() && order.len() > 1 {
                let kept = order.iter().enumerate();
                let kept = kept.filter(|(index, _)| !(start..start + size).contains(index));
                let trial = self.with(kept.map(|(_, (at, option))| (*at, *option)).collect());
                match self.run(&trial) {
                    None => return best,
                    Some(outcome) if self.identity.is_in(&outcome) => {
                        (order, best) = (departures(&outcome), outcome);
                    }
                    Some(_) => start += size,
                }
            }
            size = (size / 2).max(usize::from(size > 1));
        }
        best
    }

    /// Tries the orders of whole commands with fewer than `bound` reorderings, fewest first. It
    /// also says whether none that it should have tried was left out.
    fn search(&mut self, root: Schedule, run: Outcome, bound: usize) -> (Option<Outcome>, bool) {
        let mut parents = VecDeque::from([(root, run)]);
        while let Some((parent, outcome)) = parents.pop_front() {
            if parent.reorderings().unwrap_or(0) + 1 >= bound {
                break;
            }
            for child in children(&parent, &outcome) {
                match self.run(&child) {
                    None => return (None, false),
                    Some(run) if self.identity.is_in(&run) => return (Some(run), true),
                    Some(run) => parents.push_back((child, run)),
                }
            }
        }
        (None, true)
    }
}
