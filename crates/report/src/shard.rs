//! One part of a check that several machines share.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::FormatError;

/// One of several equal parts of a check. It prints and parses as `2/5`, and counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard {
    count: u16,
    number: u16,
}

impl Shard {
    /// Its share of `total` things.
    pub fn of(self, total: u64) -> Range<u64> {
        let edge =
            |number: u16| (u128::from(total) * u128::from(number) / u128::from(self.count)) as u64;
        edge(self.number - 1)..edge(self.number)
    }

    /// All the parts of the same check.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        (1..=self.count).map(move |number| Self { number, ..self })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl FromStr for Shard {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let numbers = text
            .split_once('/')
            .map(|(a, b)| [a, b].map(|it| it.trim().parse()));
        match numbers {
            Some([Ok(number), Ok(count)]) if (1..=count).contains(&number) => {
                Ok(Self { count, number })
            }
            _ => Err(FormatError::new(
                "a shard is I/N, where I counts from 1 to N and N is at most 65535",
            )),
        }
    }
}
