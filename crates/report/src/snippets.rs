//! A report as rustc would show it: with lines of source, and colour on request.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use ironwave_wording::plain;

use crate::{Finding, Report, SourceLine};

impl Report {
    /// Its text, with the lines of source that can still be read, and with colour if asked for.
    pub fn render(&self, colour: bool) -> String {
        let renderer = match colour {
            true => Renderer::styled(),
            false => Renderer::plain(),
        };
        let shown = |finding| renderer.render(&[group(finding)]) + "\n\n";
        self.findings.iter().map(shown).collect::<String>() + &self.summary()
    }
}

fn group(finding: &Finding) -> Group<'_> {
    let level = match finding.is_error() {
        true => Level::ERROR,
        false => Level::WARNING,
    };
    let title = level.primary_title(finding.title());
    let mut group = Group::with_title(title.id(finding.kind.name()));
    for side in &finding.sides {
        let Some(source) = side.source.as_ref().or(side.caller.as_ref()) else {
            continue;
        };
        let here = std::env::current_dir().unwrap_or_default();
        let (path, line) = (
            plain(&source.path_from(&here).to_string_lossy()),
            source.line as usize,
        );
        group = match text_of(source) {
            Some((text, span)) => {
                let mark = AnnotationKind::Primary.span(span).label(side.summary());
                let snippet = Snippet::source(text).path(path).line_start(line);
                group.element(snippet.annotation(mark))
            }
            None if source.column == 0 => group.element(Origin::path(path).line(line)),
            None => {
                let origin = Origin::path(path).line(line);
                group.element(origin.char_column(source.column as usize))
            }
        };
    }
    let row = |(label, text): (&'static str, String)| Level::NOTE.with_name(label).message(text);
    group.elements(finding.rows(true).into_iter().map(row))
}

/// The line, made safe to print, and the part of it to underline.
fn text_of(source: &SourceLine) -> Option<(String, Range<usize>)> {
    let raw = source.read()?;
    let raw = raw.trim_end();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let at = (source.column as usize).checked_sub(1);
    let span = match at.and_then(|at| Some((at, raw.get(at..)?.chars().next()?))) {
        Some((at, first)) if !is_word(first) => at..at + first.len_utf8(),
        Some((at, _)) => at..raw.len() - raw[at..].trim_start_matches(is_word).len(),
        None => raw.len() - raw.trim_start().len()..raw.len(),
    };
    let safe = |text: &str| text.split('\t').map(plain).collect::<Vec<_>>().join("\t");
    let span = safe(&raw[..span.start]).len()..safe(&raw[..span.end]).len();
    (!span.is_empty()).then(|| (safe(raw), span))
}
