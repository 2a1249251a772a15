//! One report from several: those of a program's targets, or of a check's shards.

use std::collections::BTreeSet;

use ironwave_report::{Report, Shard};

use crate::likeness::{by_instruction, by_line, pair};

/// Adds the report of `target` to that of the targets so far.
pub fn add_target(all: &mut Report, target: &str, mut report: Report) {
    report.targets = vec![target.into()];
    for finding in &mut report.findings {
        finding.targets = vec![target.into()];
    }
    for text in report.notes.iter_mut().chain(&mut report.error) {
        *text = format!("on {target}, {text}");
    }
    add(all, report, u64::saturating_add);
}

/// Joins reports, with each bug in it once. It has an error unless they are all the shards of a check.
pub fn join(reports: impl IntoIterator<Item = Report>) -> Report {
    let mut all = Report::default();
    for report in reports {
        // Shards mostly hide the same findings.
        add(&mut all, report, u64::max);
    }
    let present = BTreeSet::from_iter(std::mem::take(&mut all.shards));
    let firsts = BTreeSet::from_iter(present.iter().filter_map(|it| it.siblings().next()));
    let mut missing = firsts
        .into_iter()
        .flat_map(Shard::siblings)
        .filter(|it| !present.contains(it));
    if let Some(first) = missing.next() {
        add_error(
            &mut all,
            match missing.count() {
                0 => format!("there is no report of shard {first}"),
                more => format!("there is no report of shard {first}, or of {more} more"),
            },
        );
    }
    all
}

/// `total` adds up what a suppression has hidden.
pub(crate) fn add(all: &mut Report, report: Report, total: fn(u64, u64) -> u64) {
    let (old, new) = (
        Vec::from_iter(&all.findings),
        Vec::from_iter(&report.findings),
    );
    let partners = pair(&old, &new, &[by_instruction, by_line]);
    for (finding, partner) in report.findings.into_iter().zip(partners) {
        match partner {
            Some(index) => unite(&mut all.findings[index].targets, finding.targets),
            None => all.findings.push(finding),
        }
    }
    all.exhausted =
        report.exhausted && (all.exhausted || all.schedules == 0 && all.error.is_none());
    all.schedules = all.schedules.saturating_add(report.schedules);
    all.determinism = all.determinism.max(report.determinism);
    all.shards.extend(report.shards);
    unite(&mut all.targets, report.targets);
    unite(&mut all.notes, report.notes);
    for rule in report.suppressed {
        match all.suppressed.iter_mut().find(|it| it.rule == rule.rule) {
            Some(known) => known.count = total(known.count, rule.count),
            None => all.suppressed.push(rule),
        }
    }
    report
        .error
        .into_iter()
        .for_each(|error| add_error(all, error));
}

fn unite(all: &mut Vec<String>, more: Vec<String>) {
    let known = BTreeSet::from_iter(&*all);
    let new = Vec::from_iter(more.into_iter().filter(|it| !known.contains(it)));
    all.extend(new);
}

fn add_error(all: &mut Report, error: String) {
    all.error = Some(match all.error.take() {
        Some(earlier) if earlier.contains(&error) => earlier,
        Some(earlier) => format!("{earlier}; {error}"),
        None => error,
    });
}

#[cfg(test)]
pub(crate) mod tests {
    use ironwave_report::{Finding, Kind, Side, SourceLine};

    use super::*;

    pub fn races(lines: &[u32]) -> Report {
        let race = |line: &u32| {
            let (mut race, mut side) =
                (Finding::new(Kind::KernelRace, "race"), Side::new("writes"));
            side.source = Some(SourceLine::new("k.cl", *line, 0));
            race.sides.push(side);
            race
        };
        let mut report = Report::default();
        (report.findings, report.schedules) = (lines.iter().map(race).collect(), 2);
        report
    }

    #[test]
    fn a_bug_names_each_target_that_has_it_and_no_error_is_lost() {
        let (mut all, mut broken) = (Report::default(), Report::default());
        broken.error = Some("it cannot run".into());
        add_target(&mut all, "gfx90a", races(&[1]));
        add_target(&mut all, "gfx942", broken);
        add_target(&mut all, "gfx1100", races(&[2, 1, 1]));
        let targets = Vec::from_iter(all.findings.iter().map(|it| it.targets.join(" ")));
        assert_eq!(targets, ["gfx90a gfx1100", "gfx1100", "gfx1100"]);
        assert_eq!((all.schedules, all.targets.len()), (4, 3));
        assert_eq!(all.error.unwrap(), "on gfx942, it cannot run");
    }

    #[test]
    fn shards_join_as_one_check_unless_one_is_missing() {
        let shard = |name: &str, lines: &[u32]| {
            let mut report = races(lines);
            report.shards.push(name.parse().unwrap());
            report
        };
        let whole = join([shard("2/2", &[1, 1]), shard("1/2", &[2, 1])]);
        assert_eq!((whole.findings.len(), whole.schedules), (3, 4));
        assert_eq!((whole.shards, whole.error), (Vec::new(), None));
        let part = join([shard("1/3", &[]), shard("1/3", &[])]);
        assert_eq!(
            part.error.unwrap(),
            "there is no report of shard 2/3, or of 1 more"
        );
    }
}
