//! When two findings are the same bug.

use std::collections::{HashMap, VecDeque};

use ironwave_report::{Finding, Kind, Side};

/// What two findings have in common if they are the same.
pub(crate) type Key = fn(&Finding) -> String;

/// Leaves out which command, work-item and bytes came first, for a schedule changes that.
fn key(finding: &Finding, side: impl Fn(&Side) -> String) -> String {
    let mut parts: Vec<_> = finding.sides.iter().map(side).collect();
    parts.sort();
    // A leak has a side for each line that makes such objects.
    if finding.kind == Kind::Leak {
        parts.dedup();
    }
    if parts.is_empty() {
        let words = finding.message.replace(|c: char| c.is_ascii_digit(), "");
        // What libraries hold is one finding, whichever they are.
        parts.extend((finding.kind != Kind::Leak).then_some(words));
    }
    format!("{} {} {parts:?}", finding.severity, finding.kind)
}

/// For one build on one target.
pub(crate) fn by_instruction(finding: &Finding) -> String {
    key(finding, |side| {
        let line = side.source.as_ref().map(|it| (&it.file, it.line));
        format!("{:?}", (&side.call, &side.kernel, &side.instruction, line))
    })
}

/// For any target, and any directory. Without their lines, two bugs of a kernel look alike.
pub(crate) fn by_line(finding: &Finding) -> String {
    key(finding, |side| {
        let line = (side.source.as_ref()).map(|it| (it.file.rsplit('/').next(), it.line));
        let instruction = side.instruction.as_ref().filter(|_| line.is_none());
        format!("{:?}", (&side.call, &side.kernel, instruction, line))
    })
}

/// For a program that has been edited.
pub(crate) fn by_action(finding: &Finding) -> String {
    key(finding, |side| {
        let action = side.action.replace(|c: char| c.is_ascii_digit(), "");
        format!("{:?}", (&side.call, &side.kernel, action))
    })
}

/// For each of `new`, the one of `old` that it is. None is taken twice, and earlier `keys` choose first.
pub(crate) fn pair(old: &[&Finding], new: &[&Finding], keys: &[Key]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    for key in keys.iter().filter(|_| !old.is_empty()) {
        let mut free: HashMap<String, VecDeque<usize>> = HashMap::new();
        for (index, finding) in old
            .iter()
            .enumerate()
            .filter(|(index, _)| !is_taken[*index])
        {
            free.entry(key(finding)).or_default().push_back(index);
        }
        for (partner, finding) in partners.iter_mut().zip(new).filter(|(it, _)| it.is_none()) {
            *partner = free.get_mut(&key(finding)).and_then(VecDeque::pop_front);
            partner.inspect(|index| is_taken[*index] = true);
        }
    }
    partners
}
