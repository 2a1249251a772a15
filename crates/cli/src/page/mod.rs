//! One self-contained HTML page of a run or a check: its timeline, and its findings drawn on that.

mod timeline;

use std::path::Path;

use ironwave_report::Report;
use serde::Serialize;

pub use self::timeline::Timeline;

/// All that the page's script is given.
#[derive(Default, Serialize)]
pub struct Page<'a> {
    /// The program's command line.
    pub program: String,
    /// How a run ended. A check has a report instead.
    pub ending: Option<String>,
    /// What a check found.
    pub report: Option<&'a Report>,
    /// One for a run, and for a check one for each schedule that is shown.
    pub timelines: Vec<Timeline>,
    /// For each finding, the timeline of the schedule that met it.
    pub shown_in: Vec<Option<usize>>,
}

impl Page<'_> {
    /// An empty page about a program and its arguments.
    pub fn new(words: &[std::ffi::OsString]) -> Self {
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        Self {
            program: words.join(" "),
            ..Self::default()
        }
    }

    /// Replaces `path` with the page.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        // In JSON a `<` can only be inside a string, and without one no text can end the element.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let script = [include_str!("chart.js"), include_str!("page.js")].concat();
        let html = include_str!("page.html")
            .replacen("/*STYLE*/", include_str!("page.css"), 1)
            .replacen("/*SCRIPT*/", &script, 1)
            .replacen("/*DATA*/", &data, 1);
        crate::output::write(path, &html)
    }
}
