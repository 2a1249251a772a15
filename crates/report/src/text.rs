//! The words of a report, and its form as plain text.

use std::fmt;

use ironwave_wording::{counted, plain};

use crate::names::{shorten, shorten_in};
use crate::{Bytes, Finding, Kind, Report, Side, SourceLine};

impl Side {
    /// Who does what, as in ``kernel `scale` writes``.
    pub(crate) fn summary(&self) -> String {
        let kernel = self.kernel.as_deref().map(shorten);
        let subject = match (&self.work_item, kernel, &self.call) {
            (Some(item), Some(kernel), _) => format!("{item} in kernel `{kernel}`"),
            (Some(item), None, _) => item.clone(),
            (None, Some(kernel), _) => format!("kernel `{kernel}`"),
            (None, None, Some(call)) => call.clone(),
            (None, None, None) if self.queue.is_some() => "a command".into(),
            (None, None, None) => "the host".into(),
        };
        plain(&format!("{subject} {}", self.action))
    }
}

/// It prints as one line: who does what, in which command, and at which instruction. `{:#}` adds
/// the host's line, which a snapshot would have to follow.
impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_subject = self.kernel.is_none() && self.work_item.is_none();
        let caller = self.caller.as_ref().filter(|_| f.alternate());
        let details = [
            self.call.clone().filter(|_| !is_subject),
            caller.map(|it| format!("called at {}", it.brief())),
            self.device.map(|device| format!("device {device}")),
            self.queue
                .map(|queue| format!("queue {queue}{}", quoted(&self.queue_label))),
            self.sequence.map(|sequence| format!("command {sequence}")),
        ];
        let details: Vec<_> = details.into_iter().flatten().collect();
        f.write_str(&self.summary())?;
        if let Some(instruction) = &self.instruction {
            let instruction = shorten_in(instruction, self.kernel.as_deref().into_iter());
            write!(f, ", with {}", plain(&instruction))?;
        }
        match details.is_empty() {
            true => Ok(()),
            false => write!(f, " ({})", plain(&details.join(", "))),
        }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", plain(&self.file), self.line)?;
        match self.column {
            0 => Ok(()),
            column => write!(f, ":{column}"),
        }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{:?} of {}{}", self.range, self.memory, quoted(&self.label));
        text.extend((self.size).map(|size| format!(", which has {}", counted(size, "byte"))));
        let place = self.allocated_at.as_ref().filter(|_| f.alternate());
        text.extend(place.map(|it| format!(", allocated at {}", it.brief())));
        f.write_str(&plain(&text))
    }
}

/// `value` as `{:#}` prints it if `has_host_lines`, and otherwise as `{}` does.
fn shown(value: &impl fmt::Display, has_host_lines: bool) -> String {
    match has_host_lines {
        true => format!("{value:#}"),
        false => value.to_string(),
    }
}

fn quoted(label: &Option<String>) -> String {
    label.iter().map(|label| format!(" `{label}`")).collect()
}

impl Finding {
    /// Its message, safe to print and with long names of kernels shortened.
    pub(crate) fn title(&self) -> String {
        let kernels = self.sides.iter().filter_map(|it| it.kernel.as_deref());
        plain(&shorten_in(&self.message, kernels))
    }

    /// The lines under the title, each with its label.
    pub(crate) fn rows(&self, has_host_lines: bool) -> Vec<(&'static str, String)> {
        let side = |(index, side): (usize, String)| match (index, self.sides.len()) {
            _ if self.kind == Kind::Leak => ("where", side),
            (0, 1) => ("where", side),
            (0, _) => ("first", side),
            (_, 2) => ("second", side),
            _ => ("then", side),
        };
        let mut sides = Vec::from_iter(self.sides.iter().map(|it| shown(it, has_host_lines)));
        // A leak's sides differ only in their lines.
        sides.dedup_by(|a, b| self.kind == Kind::Leak && a == b);
        let mut rows: Vec<_> = sides.into_iter().enumerate().map(side).collect();
        rows.extend((self.bytes.iter()).map(|it| ("bytes", shown(it, has_host_lines))));
        if !self.targets.is_empty() {
            rows.push(("target", plain(&self.targets.join(", "))));
        }
        rows.extend(self.notes.iter().map(|note| ("note", plain(note))));
        if self.count > 1 {
            rows.push(("note", format!("met {} times", self.count)));
        }
        rows.extend(self.help.iter().map(|help| ("help", plain(help))));
        rows.extend(self.replay.iter().map(|line| ("replay", plain(line))));
        rows
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.title();
        write!(f, "{}[{}]: {message}", self.severity, self.kind)?;
        for source in self.sides.iter().filter_map(|side| side.source.as_ref()) {
            write!(f, "\n --> {source}")?;
        }
        let mut rows = self.rows(f.alternate()).into_iter();
        rows.try_for_each(|(label, text)| write!(f, "\n  = {label}: {text}"))
    }
}

impl Report {
    /// The lines after the findings.
    pub(crate) fn summary(&self) -> String {
        let note = |note: &String| format!("note: {}", plain(note));
        let mut lines: Vec<_> = self.notes.iter().map(note).collect();
        lines.extend(
            self.shards
                .iter()
                .map(|it| format!("note: this is shard {it}")),
        );
        for rule in &self.suppressed {
            let (hidden, rule) = (counted(rule.count, "finding"), plain(&rule.rule));
            lines.push(format!("note: `{rule}` suppressed {hidden}"));
        }
        if self.schedules > 0 {
            let errors = self.errors().count();
            lines.push(format!(
                "checked {}{}{} ({}): {}, {}",
                counted(self.schedules, "schedule"),
                match self.targets.is_empty() {
                    true => String::new(),
                    false => format!(" on {}", plain(&self.targets.join(", "))),
                },
                match self.exhausted {
                    true => ", which is every order of whole commands",
                    false => "",
                },
                self.determinism,
                counted(errors as u64, "error"),
                counted((self.findings.len() - errors) as u64, "warning"),
            ));
        }
        lines.extend(self.error.iter().map(|it| format!("error: {}", plain(it))));
        lines.join("\n")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            writeln!(f, "{}\n", shown(finding, f.alternate()))?;
        }
        f.write_str(&self.summary())
    }
}
