//! A report as JSON.

use serde::{Deserialize, Serialize};

use crate::{Fault, FormatError, Kind, Point, Report, Schedule, Shard, Turn};

const VERSION: u64 = 1;

#[derive(Serialize)]
struct Stored<'a> {
    version: u64,
    #[serde(flatten)]
    report: &'a Report,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl Report {
    /// The report as a JSON object, with the format's `version`.
    pub fn to_json(&self) -> String {
        pretty(&Stored {
            version: VERSION,
            report: self,
        })
    }

    /// Reads what [`Report::to_json`] wrote, in this release or an earlier one.
    ///
    /// # Errors
    /// [`FormatError`] if `text` is no such report, or has a newer version of the format.
    pub fn from_json(text: &str) -> Result<Self, FormatError> {
        let text = text.trim_start_matches('\u{feff}');
        let wrong = |error| FormatError::new(format!("this is no report of Ironwave's: {error}"));
        match serde_json::from_str(text).map_err(wrong)? {
            Versioned { version: VERSION } => serde_json::from_str(text).map_err(wrong),
            Versioned { version } => Err(FormatError::version("the report", version)),
        }
    }
}

pub(crate) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string") + "\n"
}

/// Stores these types as the text that they print and parse.
macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

as_text!(Fault, Kind, Point, Schedule, Shard, Turn);
