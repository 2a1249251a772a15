//! The size of the simulated machine, as flags and variables spell it.

use std::ops::RangeInclusive;

use ironwave_core::{Error, Result};

use crate::select::setting;
use crate::sim::Config;

/// One number of the machine's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// How many devices it has.
    Devices,
    /// The bytes of each.
    Memory,
    /// The compute units of each.
    ComputeUnits,
}

impl Dimension {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Devices, Self::Memory, Self::ComputeUnits];

    /// The variable that sets it.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Devices => "IRONWAVE_DEVICES",
            Self::Memory => "IRONWAVE_MEMORY",
            Self::ComputeUnits => "IRONWAVE_COMPUTE_UNITS",
        }
    }

    /// Reads a value.
    ///
    /// # Errors
    /// A sentence on what is expected, if `text` is malformed or out of range.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let count = |range: RangeInclusive<usize>| {
            let (first, last) = (range.start(), range.end());
            let count = text.trim().parse().ok().filter(|it| range.contains(it));
            let expected = || format!("`{text}` is not a whole number from {first} to {last}");
            count.map(|count| count as u64).ok_or_else(expected)
        };
        match self {
            Self::Devices => count(Config::DEVICES),
            Self::ComputeUnits => count(Config::COMPUTE_UNITS),
            Self::Memory => {
                let units = parse_size::Config::new().with_binary();
                let bytes = units.parse_size(text.trim()).ok();
                let bytes = bytes.filter(|bytes| (1 << 10..=1 << 42).contains(bytes));
                bytes.ok_or_else(|| format!("`{text}` is not a size from 1KiB to 4TiB, as in 8GiB"))
            }
        }
    }

    /// Its value in the environment.
    ///
    /// # Errors
    /// [`Error::Invalid`] if its variable is malformed or out of range.
    pub fn from_env(self) -> Result<Option<u64>> {
        let text = setting(std::env::var_os(self.variable()));
        let value = text.map(|text| self.parse(&text)).transpose();
        value.map_err(|reason| Error::invalid(self.variable(), reason))
    }

    pub(crate) fn apply(self, config: Config, value: u64) -> Config {
        match self {
            Self::Devices => config.with_devices(value as usize),
            Self::Memory => config.with_memory(value),
            Self::ComputeUnits => config.with_compute_units(value as usize),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them() {
        for text in ["1536M", "1536 MiB", "1.5g", " 1.5GB\r", "1610612736"] {
            assert_eq!(Dimension::Memory.parse(text), Ok(3 << 29), "{text}");
        }
        for text in ["", "8", "-1G", "lots", "5T", "1e99"] {
            assert!(Dimension::Memory.parse(text).is_err(), "{text}");
        }
        assert_eq!(Dimension::Devices.parse(" 64"), Ok(64));
        assert!(Dimension::Devices.parse("65").is_err());
        assert!(Dimension::ComputeUnits.parse("0").is_err());
    }
}
