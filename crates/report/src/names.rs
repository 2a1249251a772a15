//! Kernels' names: the patterns that users give for them, and their short forms.

use std::borrow::Cow;

/// A longer name is shortened in a report's text.
const MAX_CHARS: usize = 100;

/// The kernels that a user has chosen to check. With no pattern that is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<String>);

impl Selection {
    /// The variable that has the patterns, one on each line.
    pub const VARIABLE: &str = "IRONWAVE_KERNELS";

    /// The one that the environment names.
    pub fn from_env() -> Self {
        let text = std::env::var_os(Self::VARIABLE).unwrap_or_default();
        Self::new(text.to_string_lossy().lines())
    }

    /// The kernels that fit one of `patterns`.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        let patterns = patterns.into_iter().map(str::trim);
        Self((patterns.filter(|it| !it.is_empty()).map(String::from)).collect())
    }

    /// Its patterns.
    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    /// Those that a demangled name fits.
    pub fn fitting<'a>(&'a self, kernel: &'a str) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(move |pattern| fits(pattern, kernel))
    }

    /// Whether the kernel is checked.
    pub fn has(&self, kernel: &str) -> bool {
        self.0.is_empty() || self.fitting(kernel).next().is_some()
    }
}

/// Whether a kernel fits `pattern`: by its short name, or with or without its result, its parameters
/// and its template arguments.
pub(crate) fn fits(pattern: &str, kernel: &str) -> bool {
    let bare = kernel.strip_prefix("void ").unwrap_or(kernel);
    let cuts = bare.match_indices(['(', '<']).map(|(at, _)| &bare[..at]);
    let short = shorten(kernel);
    ([kernel, bare, &short].into_iter().chain(cuts)).any(|name| matches(pattern, name))
}

/// Whether `text` is `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let rest = text.strip_prefix(head).and_then(|it| it.strip_suffix(tail));
    let mut parts = middle.split('*');
    rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// A name that fits on a line. It loses its inner template arguments first, and then its middle.
pub(crate) fn shorten(name: &str) -> Cow<'_, str> {
    let is_short = |name: &str| name.chars().count() <= MAX_CHARS;
    if is_short(name) {
        return name.into();
    }
    let mut forms = (0..3).rev().map(|depth| to_depth(name, depth));
    let short = forms.find(|it| is_short(it)).unwrap_or_else(|| {
        let chars = Vec::from_iter(to_depth(name, 0).chars());
        let (head, tail) = (MAX_CHARS * 2 / 3, chars.len() - MAX_CHARS / 4);
        let parts = [&chars[..head], &['.'; 3], &chars[tail..]];
        parts.into_iter().flatten().collect()
    });
    short.into()
}

/// `name` with `...` for the template arguments that are nested deeper than `most`.
fn to_depth(name: &str, most: usize) -> String {
    let (mut short, mut depth) = (String::new(), 0usize);
    for c in name.chars() {
        depth = depth.saturating_sub(usize::from(c == '>'));
        short.extend((depth <= most).then_some(c));
        if c == '<' {
            short += if depth == most { "..." } else { "" };
            depth += 1;
        }
    }
    short
}

/// `text` with each long name of `kernels` shortened.
pub(crate) fn shorten_in<'a>(text: &str, kernels: impl Iterator<Item = &'a str>) -> String {
    let mut kernels = Vec::from_iter(kernels);
    // One name can be a part of another.
    kernels.sort_by_key(|it| std::cmp::Reverse(it.len()));
    (kernels.iter()).fold(text.into(), |text, it| text.replace(it, &shorten(it)))
}
