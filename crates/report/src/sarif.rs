//! A report as SARIF 2.1.0, for code review.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::{Finding, Kind, Report, SourceLine, json};

impl Report {
    /// The report as a SARIF 2.1.0 log. Files under `root` get paths relative to it.
    ///
    /// Code scanning refuses a result with no location, so a finding that knows no line of source
    /// is placed on the first line of `program`.
    pub fn to_sarif(&self, root: &Path, program: &str) -> String {
        let kinds: BTreeSet<Kind> = self.findings.iter().map(|it| it.kind).collect();
        let fallback = SourceLine::new(program, 1, 0);
        let result = |finding| result(finding, root, &fallback);
        let notice = |error: &String| json!({ "level": "error", "message": message(error) });
        json::pretty(&json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "Ironwave",
                    "semanticVersion": env!("CARGO_PKG_VERSION"),
                    "rules": kinds.into_iter().map(rule).collect::<Vec<_>>(),
                }},
                "columnKind": "unicodeCodePoints",
                "invocations": [{
                    "executionSuccessful": self.error.is_none(),
                    "toolExecutionNotifications": self.error.iter().map(notice).collect::<Vec<_>>(),
                }],
                "results": self.findings.iter().map(result).collect::<Vec<_>>(),
            }],
        }))
    }
}

fn rule(kind: Kind) -> Value {
    let text = json!({ "text": kind.meaning() });
    json!({
        "id": kind.name(),
        "shortDescription": text,
        "fullDescription": text,
        "help": text,
        "properties": { "tags": ["correctness"] },
    })
}

fn result(finding: &Finding, root: &Path, fallback: &SourceLine) -> Value {
    let sides = finding.sides.iter();
    let own = sides.clone().map(|side| (side, &side.source));
    let places = own.chain(sides.map(|side| (side, &side.caller)));
    let placed = places.filter_map(|(side, source)| Some((side, source.as_ref()?)));
    let related = placed.clone().enumerate().map(|(id, (side, source))| {
        let mut location = location(source, root);
        location["id"] = id.into();
        location["message"] = message(&format!("{side:#}"));
        location
    });
    let first = placed.clone().next().map_or(fallback, |(_, source)| source);
    let mut text = finding.title();
    for (label, row) in finding.rows(true) {
        text += &format!("\n{label}: {row}");
    }
    json!({
        "ruleId": finding.kind.name(),
        "level": finding.severity.to_string(),
        "message": message(&text),
        "locations": [location(first, root)],
        "relatedLocations": related.collect::<Vec<_>>(),
        "occurrenceCount": finding.count.max(1),
        "properties": { "seed": finding.seed.to_string() },
    })
}

/// In SARIF's plain text, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let text = text.replace('[', "\\[").replace(']', "\\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn location(source: &SourceLine, root: &Path) -> Value {
    let path = source.path_from(root);
    // A compiler counts bytes.
    let before = source.column.saturating_sub(1) as usize;
    let before = (source.read())
        .and_then(|text| Some(text.get(..before)?.chars().count()))
        .unwrap_or(before);
    let mut uri = String::from(if path.has_root() { "file://" } else { "" });
    for byte in path.to_string_lossy().bytes() {
        match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            true => uri.push(byte.into()),
            false => uri += &format!("%{byte:02X}"),
        }
    }
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri },
        "region": { "startLine": source.line.max(1), "startColumn": before + 1 },
    }})
}
