//! A report as rustc would show it: with lines of source, and colour on request.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::text::plain;
use crate::{Finding, Report, SourceLine};

/// No more of a file is searched for a line.
const MAX_SOURCE: u64 = 64 << 20;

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
    let title = level.primary_title(plain(&finding.message));
    let mut group = Group::with_title(title.id(finding.kind.name()));
    for side in &finding.sides {
        let Some(source) = &side.source else {
            continue;
        };
        let (path, line) = (plain(&source.file), source.line as usize);
        group = match text_of(source) {
            Some((text, span)) => {
                let mark = AnnotationKind::Primary.span(span).label(side.deed());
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
    group.elements(finding.rows().into_iter().map(row))
}

/// The line, made safe to print, and the part of it to underline.
fn text_of(source: &SourceLine) -> Option<(String, Range<usize>)> {
    let raw = source.text.clone().or_else(|| read_line(source))?;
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

fn read_line(source: &SourceLine) -> Option<String> {
    // Opening a pipe or a terminal could block.
    fs::metadata(&source.file).ok().filter(|it| it.is_file())?;
    let (mut file, mut bytes) = (File::open(&source.file).ok()?.take(MAX_SOURCE), Vec::new());
    file.read_to_end(&mut bytes).ok()?;
    let text = ironwave_text::decode(&bytes);
    let index = source.line.checked_sub(1)? as usize;
    let line = text.split(|&byte| byte == b'\n').nth(index)?;
    Some(String::from_utf8_lossy(line).into_owned())
}
