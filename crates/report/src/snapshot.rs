//! A report with only what the source decides, so that it stays the same under a new compiler.

use std::collections::BTreeSet;

use ironwave_wording::plain;

use crate::{Finding, Report, Side};

impl Report {
    /// Its findings as text for a snapshot test: the kind of each, who takes part, and at which lines.
    ///
    /// The text is the same for any compiler, optimisation level, target and directory that give the
    /// same bugs. So it has no instructions, work-items, widths, columns or counts. It is sorted, and
    /// findings that read alike, as those of an unrolled loop do, stand once.
    ///
    /// # Examples
    /// ```
    /// # use ironwave_report::{Finding, Kind, Report, Side, SourceLine};
    /// let mut side = Side::new("writes");
    /// side.kernel = Some("fill".into());
    /// side.instruction = Some("`global_store_dword v0, v1, s[0:1]` at fill+0x14".into());
    /// side.source = Some(SourceLine::new("/home/me/fill.hip", 14, 53));
    /// let mut finding = Finding::new(Kind::OutOfBounds, "kernel `fill` writes 4 bytes too far");
    /// finding.sides.push(side);
    /// let mut report = Report::default();
    /// report.findings.push(finding);
    /// assert_eq!(report.snapshot(), "error[out-of-bounds]\n  kernel `fill` writes at fill.hip:14");
    /// ```
    pub fn snapshot(&self) -> String {
        let findings = BTreeSet::from_iter(self.findings.iter().map(finding));
        let error = self.error.iter().map(|it| format!("error: {}", plain(it)));
        match Vec::from_iter(findings.into_iter().chain(error)) {
            parts if parts.is_empty() => "no findings".into(),
            parts => parts.join("\n"),
        }
    }
}

fn finding(finding: &Finding) -> String {
    let mut text = format!("{}[{}]", finding.severity, finding.kind);
    // Only the words for a kernel's instructions depend on the compiler.
    let is_compiled = |side: &Side| side.instruction.is_some() || side.work_item.is_some();
    if !finding.sides.iter().any(is_compiled) {
        text += &format!(": {}", plain(&finding.message));
    } else if let Some(bytes) = &finding.bytes {
        text += &format!(" in {}", plain(&bytes.memory));
    }
    // Which side of a race comes first depends on how many instructions each has run.
    let mut sides = Vec::from_iter(finding.sides.iter().map(side));
    sides.sort();
    sides.iter().fold(text, |text, side| text + "\n  " + side)
}

fn side(side: &Side) -> String {
    let mut anyone = side.clone();
    anyone.work_item = None;
    match &side.source {
        Some(source) => {
            let file = source.file.rsplit('/').next().unwrap_or_default();
            format!("{} at {}:{}", anyone.summary(), plain(file), source.line)
        }
        None => anyone.summary(),
    }
}
