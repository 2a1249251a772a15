//! One report from the checks of one program on several targets.

use ironwave_report::{Finding, Report, Side};

/// Adds the report of `target` to that of the targets so far.
pub fn add_target(all: &mut Report, target: &str, report: Report) {
    let known = all.findings.len();
    for mut finding in report.findings {
        let is_same = |it: &&mut Finding| {
            it.targets.iter().all(|it| it != target) && is_same_bug(it, &finding)
        };
        match all.findings[..known].iter_mut().find(is_same) {
            Some(same) => same.targets.push(target.into()),
            None => {
                finding.targets = vec![target.into()];
                all.findings.push(finding);
            }
        }
    }
    all.exhausted = report.exhausted && (all.exhausted || all.targets.is_empty());
    all.targets.push(target.into());
    all.schedules += report.schedules;
    all.determinism = all.determinism.max(report.determinism);
    for rule in report.suppressed {
        match all.suppressed.iter_mut().find(|it| it.rule == rule.rule) {
            Some(known) => known.count += rule.count,
            None => all.suppressed.push(rule),
        }
    }
    let on_target = |text: String| format!("on {target}, {text}");
    all.notes.extend(report.notes.into_iter().map(on_target));
    let errors = all
        .error
        .take()
        .into_iter()
        .chain(report.error.map(on_target));
    all.error = errors.reduce(|all, next| format!("{all}; {next}"));
}

/// Instructions differ between targets. Without their lines, two bugs of a kernel look alike.
fn is_same_bug(one: &Finding, other: &Finding) -> bool {
    let is_same_place = |(one, other): (&Side, &Side)| {
        let line = |side: &Side| side.source.clone().map(|it| (it.file, it.line));
        let is_placed = one.source.is_some() || one.instruction == other.instruction;
        is_placed
            && (&one.call, &one.kernel, line(one)) == (&other.call, &other.kernel, line(other))
    };
    let sides = || one.sides.iter();
    (one.kind, one.severity, &one.message) == (other.kind, other.severity, &other.message)
        && one.sides.len() == other.sides.len()
        && (sides().zip(&other.sides).all(is_same_place)
            || sides().rev().zip(&other.sides).all(is_same_place))
}

#[cfg(test)]
mod tests {
    use ironwave_report::{Kind, SourceLine};

    use super::*;

    fn races(lines: &[u32]) -> Report {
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
}
