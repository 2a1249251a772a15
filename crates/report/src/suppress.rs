//! Findings that a user has chosen not to hear of.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;

use crate::names::fits;
use crate::{Finding, FormatError, Kind, Report, Suppressed};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Rules that hide findings by their kind and the name of a kernel.
///
/// ```text
/// version 1
/// # Every work-item stores the same flag.
/// kernel-race  mark_found
/// *            vendor::*
/// leak
/// ```
///
/// # Examples
/// ```
/// # use ironwave_report::{Finding, Kind, Suppressions};
/// let rules: Suppressions = "version 1\nleak".parse()?;
/// assert!(rules.hides(&Finding::new(Kind::Leak, "1 buffer is alive at exit")));
/// assert!(!rules.hides(&Finding::new(Kind::Deadlock, "nothing can end the wait")));
/// # Ok::<(), ironwave_report::FormatError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Suppressions(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rule {
    kind: Option<Kind>,
    kernel: String,
}

impl Suppressions {
    /// No rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file of rules, in UTF-8 or UTF-16. Its comments may be in any encoding.
    ///
    /// # Errors
    /// [`FormatError`] if the file cannot be read, exceeds 16 MiB, does not begin with `version 1`,
    /// or has a malformed rule. It names the file, and the line of a rule.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FormatError> {
        let path = path.as_ref();
        let parsed = match read_text(path) {
            Ok(text) => text.parse(),
            Err(error) => Err(FormatError::new(error.to_string())),
        };
        let path = path.display();
        parsed.map_err(|e| FormatError::new(format!("cannot read the suppressions in {path}: {e}")))
    }

    /// Also hides findings of `kind` in which a kernel of this name takes part. In the name, `*`
    /// stands for any text; `*` alone also covers findings with no kernel.
    #[must_use]
    pub fn with(mut self, kind: Kind, kernel: impl Into<String>) -> Self {
        let (kind, kernel) = (Some(kind), kernel.into());
        self.0.push(Rule { kind, kernel });
        self
    }

    /// Also hides what `others` hide.
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    /// Whether a rule hides `finding`.
    pub fn hides(&self, finding: &Finding) -> bool {
        self.0.iter().any(|rule| rule.hides(finding))
    }

    /// Takes the hidden findings out of `report`, and counts each for the first rule that hides it.
    pub fn apply(&self, report: &mut Report) {
        for rule in &self.0 {
            let hidden = report.findings.extract_if(.., |it| rule.hides(it)).count();
            let (rule, count) = (rule.to_string(), hidden as u64);
            report.suppressed.push(Suppressed { rule, count });
        }
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_FILE_BYTES + 1);
    if file.read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        let mib = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it has more than {mib} MiB")));
    }
    Ok(ironwave_wording::decode(&bytes).into_owned())
}

impl FromStr for Suppressions {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let lines = lines.map(|line| line.trim_start_matches('\u{feff}').trim());
        let lines = (1..).zip(lines);
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let mut lines = lines.map(|(number, line)| {
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, "*"));
            (number, word, rest.trim_start())
        });
        let is_version = |word: &str| word.eq_ignore_ascii_case("version");
        match lines.next().filter(|(_, word, _)| is_version(word)) {
            Some((_, _, "1")) => {}
            Some((_, _, other)) if other.parse::<u32>().is_ok() => {
                return Err(FormatError::version("the file", other));
            }
            _ => return Err(FormatError::new("the first line must be `version 1`")),
        }
        let rule = |(number, kind, kernel): (u64, &str, &str)| {
            let wrong = |reason: String| FormatError::new(format!("line {number}: {reason}"));
            if kernel.contains('#') {
                return Err(wrong("a comment needs a line of its own".into()));
            }
            if kernel.contains(char::REPLACEMENT_CHARACTER) {
                return Err(wrong("the kernel's name is not UTF-8".into()));
            }
            let kind = (kind != "*").then(|| kind.parse::<Kind>()).transpose();
            let kind = kind.map_err(|error| wrong(error.to_string()))?;
            let kernel = kernel.to_owned();
            Ok(Rule { kind, kernel })
        };
        lines.map(rule).collect::<Result<_, _>>().map(Self)
    }
}

impl Rule {
    fn hides(&self, finding: &Finding) -> bool {
        let mut kernels = finding.sides.iter().filter_map(|it| it.kernel.as_deref());
        let is_named = |kernel| fits(&self.kernel, kernel);
        self.kind.is_none_or(|kind| kind == finding.kind)
            && (self.kernel == "*" || kernels.any(is_named))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.map_or("*", Kind::name), self.kernel)
    }
}
