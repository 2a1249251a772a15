//! One report from many runs, with each bug in it once.

use std::collections::{BTreeSet, HashMap};

use ironwave_report::{Fault, Finding, Kind, Report, Schedule, Side, Suppressed, Suppressions};
use ironwave_wording::counted;

use crate::likeness::by_instruction;
use crate::{Baseline, Ending, Explored, Failure, Outcome, Plan, Subject, zeros};

/// How many reasons a report gives for not judging a run.
const MAX_CAUSES: usize = 8;

/// What stays the same about a bug from one schedule to another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    /// A checker's finding: what names it, and how many findings of its run had that before it.
    Found(String, usize),
    /// A failure of the program: what it does and where, and the faults that it had.
    Failed(String, Vec<Fault>),
}

impl Identity {
    pub fn is_in(&self, outcome: &Outcome) -> bool {
        match self {
            Self::Found(..) => findings(outcome).iter().any(|(it, _)| it == self),
            Self::Failed(..) => Self::of_failure(outcome).as_ref() == Some(self),
        }
    }

    fn of_failure(outcome: &Outcome) -> Option<Self> {
        let Failure { what, source, .. } = outcome.blamed_failure()?;
        let mut faults: Vec<_> = outcome.injected().iter().map(|it| it.0).collect();
        faults.dedup();
        Some(Self::Failed(format!("{what} {source:?}"), faults))
    }
}

/// The findings of all simulators of a run. Those that are alike in every word count as one.
fn findings(outcome: &Outcome) -> Vec<(Identity, Finding)> {
    let programs: BTreeSet<_> = outcome.journals.iter().map(|it| &it.program).collect();
    let mut all: Vec<(Identity, Finding)> = Vec::new();
    let (mut by_text, mut namesakes) = (HashMap::new(), HashMap::new());
    // A program that gives up seldom tidies up. After an injected fault, that is what is tested.
    let has_given_up = outcome.failure.is_some() && outcome.injected().is_empty();
    let matters = |finding: &&Finding| !(has_given_up && finding.kind == Kind::Leak);
    for journal in &outcome.journals {
        let overdue = outcome.overdue(journal, Kind::Deadlock);
        for finding in journal.findings.iter().chain(overdue).filter(matters) {
            let mut finding = finding.clone();
            let count = std::mem::take(&mut finding.count);
            if programs.len() > 1 {
                finding.notes.push(format!("in `{}`", journal.program));
            }
            let index = *by_text.entry(finding.to_string()).or_insert(all.len());
            if index == all.len() {
                let name = by_instruction(&finding);
                let earlier: &mut usize = namesakes.entry(name.clone()).or_default();
                all.push((Identity::Found(name, *earlier), finding));
                *earlier += 1;
            }
            let total = &mut all[index].1.count;
            *total = total.saturating_add(count.max(1));
        }
    }
    all
}

/// The runs that failed in one way.
struct Failed {
    identity: Identity,
    failure: Failure,
    schedule: Schedule,
    has_poisoned: bool,
    /// The faults of each.
    runs: Vec<BTreeSet<(Fault, u64)>>,
}

pub(crate) struct Tally<'a> {
    /// All but the findings.
    pub report: Report,
    suppressions: &'a Suppressions,
    baseline: Option<&'a Baseline>,
    found: Vec<(Identity, Finding)>,
    positions: HashMap<Identity, usize>,
    failed: Vec<Failed>,
    /// The first schedule that passed.
    passed: Option<Schedule>,
    faulty_runs: u64,
    wants_faults: bool,
    has_used_gpu: bool,
    /// The note of a run that missed accesses of the host's, and whether another run missed none.
    lapse: Option<String>,
    has_seen_all: bool,
    has_worked: bool,
    /// The reasons of the first run that cannot be judged.
    causes: Vec<String>,
    exhibit: Option<(Schedule, Vec<u8>)>,
    is_exhibit_a_failure: bool,
}

impl<'a> Tally<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            report: Report::default(),
            suppressions: &plan.suppressions,
            baseline: plan.baseline.as_ref(),
            found: Vec::new(),
            positions: HashMap::new(),
            failed: Vec::new(),
            passed: None,
            faulty_runs: 0,
            wants_faults: false,
            has_used_gpu: false,
            lapse: None,
            has_seen_all: false,
            has_worked: false,
            causes: Vec::new(),
            exhibit: None,
            is_exhibit_a_failure: false,
        }
    }

    pub fn runs(&self) -> u64 {
        self.report.schedules
    }

    /// Takes in a run, and returns whether more should follow.
    pub fn add(&mut self, schedule: &Schedule, outcome: Outcome) -> bool {
        let (schedule, faults) = (outcome.replay(schedule), outcome.injected());
        let is_faulty = !faults.is_empty();
        self.report.schedules += 1;
        self.report.determinism = self.report.determinism.max(outcome.determinism());
        self.has_used_gpu |= !outcome.journals.is_empty();
        self.has_worked |= is_faulty || outcome.journals.iter().any(|it| it.has_worked);
        // Another schedule would mostly name the same instruction in another work-item.
        let is_first = self.causes.is_empty();
        for cause in outcome.causes().filter(|_| is_first) {
            if self.causes.len() < MAX_CAUSES && !self.causes.contains(cause) {
                self.causes.push(cause.clone());
            }
        }
        // What Ironwave lacks would end each further run too.
        let is_blocked = outcome.failure.is_some() && outcome.causes().next().is_some();
        self.faulty_runs += u64::from(is_faulty);
        self.wants_faults |= !schedule.faults.is_empty() || schedule.odds > 0;
        let noted = outcome.journals.iter().flat_map(|it| &it.notes);
        for note in outcome.notes.iter().chain(noted) {
            if !self.report.notes.contains(note) {
                self.report.notes.push(note.clone());
            }
        }
        match outcome.journals.iter().find_map(|it| it.lapse.as_ref()) {
            Some(note) => self.lapse = Some(note.clone()),
            None => self.has_seen_all |= !is_faulty,
        }
        let has_new_error = self.add_findings(&schedule, &outcome);
        let failure = outcome.blamed_failure();
        if let Some((identity, failure)) = Identity::of_failure(&outcome).zip(failure) {
            match self.failed.iter_mut().find(|it| it.identity == identity) {
                Some(failed) => failed.runs.push(faults),
                None => self.failed.push(Failed {
                    identity,
                    failure: outcome.detailed(failure),
                    schedule: schedule.clone(),
                    has_poisoned: outcome.journals.iter().any(|it| it.has_poisoned),
                    runs: vec![faults],
                }),
            }
        } else if outcome.failure.is_none() && outcome.interruption.is_none() {
            self.passed.get_or_insert_with(|| schedule.clone());
        }
        // Each further hang would cost the whole time limit again.
        let is_stuck = failure.is_some_and(|it| it.ending == Ending::Hang) && !is_faulty;
        if is_stuck {
            let note = "no schedule ran after the one that did not end";
            self.report.notes.push(note.into());
        }
        let is_telling = match failure {
            Some(_) => !self.is_exhibit_a_failure,
            None => has_new_error && self.exhibit.is_none(),
        };
        self.is_exhibit_a_failure |= failure.is_some();
        if is_telling && self.runs() > 1 {
            self.exhibit = Some((schedule, outcome.output));
        }
        self.report.error = outcome.interruption;
        self.report.error.is_none() && !is_stuck && !is_blocked
    }

    fn add_findings(&mut self, schedule: &Schedule, outcome: &Outcome) -> bool {
        let mut has_new_error = false;
        for (identity, mut finding) in findings(outcome) {
            if let Some(&index) = self.positions.get(&identity) {
                let count = &mut self.found[index].1.count;
                *count = finding.count.max(*count);
                continue;
            }
            has_new_error |= finding.is_error() && !self.suppressions.hides(&finding);
            (finding.seed, finding.schedule) = (schedule.seed, Some(schedule.clone()));
            finding.notes.extend(fault_note(&outcome.injected()));
            self.positions.insert(identity.clone(), self.found.len());
            self.found.push((identity, finding));
        }
        has_new_error
    }

    /// Whether it would pass, though every run has missed accesses of the host's.
    pub fn passes_blindly(&mut self) -> bool {
        let is_open = self.causes.is_empty() && self.failed.is_empty();
        is_open && !self.has_seen_all && self.errors_mut().next().is_none()
    }

    /// The errors that will be in the report.
    pub fn errors_mut(&mut self) -> impl Iterator<Item = (&Identity, &mut Finding)> {
        let all = self.found.iter_mut().map(|(id, finding)| (&*id, finding));
        let mut shown =
            Vec::from_iter(all.filter(|(_, finding)| !self.suppressions.hides(finding)));
        if let Some(baseline) = self.baseline {
            baseline.remove_from(&mut shown, |it| it.1);
        }
        shown.into_iter().filter(|(_, finding)| finding.is_error())
    }

    /// Turns the program's own failures into findings, once all runs are in.
    pub fn judge_failures(&mut self, subject: &dyn Subject) {
        let is_explained = self.errors_mut().next().is_some();
        for failed in std::mem::take(&mut self.failed) {
            let Failure { what, ending, .. } = &failed.failure;
            let is_constant = self.passed.is_none() && failed.runs[0].is_empty();
            let needs_zeros = failed.has_poisoned
                && self.causes.is_empty()
                && self.report.error.is_none()
                && zeros::passes(subject, &failed.schedule);
            if !self.causes.is_empty() {
                // What Ironwave lacked in one run may have ended this one before it could say so.
                self.report.notes.push(format!("the program {what}"));
            } else if is_constant && !self.has_used_gpu {
                let reason = format!("the program {what}, and never opened a GPU");
                let reason = (failed.failure.detail.iter()).fold(reason, |all, it| all + "; " + it);
                self.report.error.get_or_insert(reason);
            } else if is_constant && is_explained && *ending != Ending::Hang {
                self.report.notes.push(format!("the program {what}"));
                (self.report.notes).extend(needs_zeros.then(|| zeros::CAUSE.into()));
            } else {
                let mut finding = self.describe(&failed);
                if needs_zeros {
                    finding.notes.push(zeros::CAUSE.into());
                    finding.help = Some(zeros::HELP.into());
                }
                self.found.push((failed.identity, finding));
            }
        }
    }

    fn describe(&self, failed: &Failed) -> Finding {
        let (what, times) = (&failed.failure.what, failed.runs.len() as u64);
        let all = counted(self.runs(), "schedule");
        let (when, help) = match (failed.runs[0].is_empty(), &self.passed) {
            (false, _) => (
                "after an injected fault".to_owned(),
                "check that call's result, and use nothing that it should have made",
            ),
            (true, Some(_)) => (
                format!("under {times} of {all}"),
                "it depends on an order that the API does not promise",
            ),
            (true, None) if self.runs() == 1 => (
                "under the one schedule that ran".to_owned(),
                "if it passes on hardware, it may depend on work that starts before a wait",
            ),
            (true, None) => (
                format!("under {times} of {all}, and passes under none"),
                "the cause may have nothing to do with the order of work",
            ),
        };
        let mut finding = Finding::new(Kind::ProgramFailed, format!("the program {what} {when}"));
        if let Some(source) = &failed.failure.source {
            let mut side = Side::new(what.clone());
            side.source = Some(source.clone());
            finding.sides.push(side);
        }
        let detail = failed.failure.detail.iter().flat_map(|text| text.lines());
        finding.notes.extend(detail.take(20).map(String::from));
        finding.notes.extend(fault_note(&failed.runs[0]));
        let later: BTreeSet<_> = failed.runs[1..].iter().flatten().copied().collect();
        let later = list_faults(&later).map(|list| format!("it does the same after: {list}"));
        finding.notes.extend(later);
        if let (true, Some(passed)) = (failed.runs[0].is_empty(), &self.passed) {
            finding.notes.push(format!("it passes under {passed}"));
        }
        (finding.seed, finding.schedule) = (failed.schedule.seed, Some(failed.schedule.clone()));
        finding.help = Some(help.into());
        finding
    }

    pub fn finish(self, needs_work: bool) -> Explored {
        let mut report = self.report;
        report.findings = self.found.into_iter().map(|(_, it)| it).collect();
        self.suppressions.apply(&mut report);
        if let Some(baseline) = self.baseline {
            let known = baseline.remove_from(&mut report.findings, |it| it);
            let mut hidden = Suppressed::default();
            (hidden.rule, hidden.count) = (format!("--baseline {}", baseline.name), known as u64);
            report.suppressed.push(hidden);
        }
        (report.notes).extend(self.lapse.filter(|_| !self.has_seen_all));
        if self.wants_faults || self.faulty_runs > 0 {
            let runs = counted(self.faulty_runs, "schedule");
            report.notes.push(format!("{runs} had an injected fault"));
        }
        if !self.causes.is_empty() {
            let causes = self.causes.join("; ");
            report.notes.extend(report.error.take());
            report.error = Some(format!("the program cannot be judged: {causes}"));
        }
        let idle = match self.has_used_gpu {
            true => "no command reached a device, so no GPU work was checked",
            false => "the program never opened Ironwave's simulator, so no GPU work was checked",
        };
        // A program that has failed may have left commands queued.
        let is_cut_short = self.has_used_gpu && self.is_exhibit_a_failure;
        if !self.has_worked && needs_work && report.is_clean() {
            report.error = Some(format!("{idle}; --allow-idle lets that pass"));
        } else if !self.has_worked && report.error.is_none() && !is_cut_short {
            report.notes.push(idle.into());
        }
        let exhibit = self.exhibit;
        Explored { report, exhibit }
    }
}

fn fault_note(faults: &BTreeSet<(Fault, u64)>) -> Option<String> {
    list_faults(faults).map(|list| format!("injected: {list}"))
}

fn list_faults(faults: &BTreeSet<(Fault, u64)>) -> Option<String> {
    const SHOWN: usize = 8;
    let name = |(fault, nth): &(Fault, u64)| match fault {
        Fault::Device => format!("the device is lost at command {nth}"),
        _ => format!("{fault} {nth} fails"),
    };
    let mut names: Vec<_> = faults.iter().take(SHOWN).map(name).collect();
    if faults.len() > SHOWN {
        names.push(format!("and {} more", faults.len() - SHOWN));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
