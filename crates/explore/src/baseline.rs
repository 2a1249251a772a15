//! The findings of an earlier check, which no longer fail a later one.

use ironwave_report::Finding;

use crate::likeness::{by_action, by_instruction, by_line, pair};

/// Findings that are known. Each accounts for one in a later report.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// What the report calls it.
    pub name: String,
    /// The findings.
    pub findings: Vec<Finding>,
}

impl Baseline {
    /// What it knows of one target.
    #[must_use]
    pub fn on(mut self, target: &str) -> Self {
        (self.findings)
            .retain(|it| it.targets.is_empty() || it.targets.iter().any(|it| it == target));
        self
    }

    /// Removes the `items` whose findings it knows, and gives their number.
    pub(crate) fn remove_from<T>(&self, items: &mut Vec<T>, finding: fn(&T) -> &Finding) -> usize {
        let mut is_known = self.knows(items.iter().map(finding)).into_iter();
        items
            .extract_if(.., |_| is_known.next() == Some(true))
            .count()
    }

    /// Whether it knows each of `findings`.
    fn knows<'a>(&self, findings: impl Iterator<Item = &'a Finding>) -> Vec<bool> {
        let (old, new) = (Vec::from_iter(&self.findings), Vec::from_iter(findings));
        let partners = pair(&old, &new, &[by_instruction, by_line, by_action]);
        partners.iter().map(Option::is_some).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::tests::races;

    #[test]
    fn a_known_bug_may_move_but_hides_no_second_one() {
        let findings = races(&[10, 20]).findings;
        let baseline = Baseline {
            findings,
            ..Baseline::default()
        };
        let knows = |lines: &[u32]| baseline.knows(races(lines).findings.iter());
        assert_eq!(knows(&[13, 23]), [true, true]);
        assert_eq!(knows(&[5, 10, 20]), [false, true, true]);
        let mut elsewhere = races(&[10]).findings;
        elsewhere[0].sides[0].kernel = Some("other".into());
        assert_eq!(baseline.knows(elsewhere.iter()), [false]);
    }
}
