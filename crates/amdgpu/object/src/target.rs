//! Target ids, such as `gfx90a:xnack-`, and which code runs on which processor.

use std::fmt;
use std::str::FromStr;

/// A processor with the settings of its target features.
///
/// A feature that is `None` means "either" for code, and "accepts both" for a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

/// A text that is not a target id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{id}` is not an AMD GPU target such as gfx90a or gfx90a:xnack-: {reason}")]
pub struct TargetError {
    id: String,
    reason: &'static str,
}

/// The generic targets and the processors that run their code.
const GENERIC: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["900", "902", "904", "906", "909", "90c"]),
    ("gfx9-4-generic", &["940", "941", "942", "950"]),
    ("gfx10-1-generic", &["1010", "1011", "1012", "1013"]),
    (
        "gfx10-3-generic",
        &["1030", "1031", "1032", "1033", "1034", "1035", "1036"],
    ),
    (
        "gfx11-generic",
        &[
            "1100", "1101", "1102", "1103", "1150", "1151", "1152", "1153",
        ],
    ),
    ("gfx12-generic", &["1200", "1201"]),
    ("gfx12-5-generic", &["1250", "1251"]),
];

/// The processors from gfx9 on, by the `EF_AMDGPU_MACH` field of an ELF header's flags.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x2c, "900"), (0x2d, "902"), (0x2e, "904"), (0x2f, "906"), (0x30, "908"), (0x31, "909"),
    (0x3f, "90a"), (0x32, "90c"), (0x40, "940"), (0x4b, "941"), (0x4c, "942"), (0x4f, "950"),
    (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"), (0x36, "1030"), (0x37, "1031"),
    (0x38, "1032"), (0x39, "1033"), (0x3e, "1034"), (0x3d, "1035"), (0x45, "1036"),
    (0x41, "1100"), (0x46, "1101"), (0x47, "1102"), (0x44, "1103"), (0x43, "1150"), (0x4a, "1151"),
    (0x55, "1152"), (0x58, "1153"), (0x48, "1200"), (0x4e, "1201"), (0x49, "1250"), (0x5a, "1251"),
    (0x51, "9-generic"), (0x5f, "9-4-generic"), (0x52, "10-1-generic"), (0x53, "10-3-generic"),
    (0x54, "11-generic"), (0x59, "12-generic"),
];

impl Target {
    /// The variable that chooses the simulated device, and so what source is compiled for.
    pub const VARIABLE: &str = "IRONWAVE_TARGET";

    /// `gfx90a`, with both features unspecified.
    pub fn gfx90a() -> Self {
        Self::bare("gfx90a")
    }

    pub(crate) fn bare(processor: &str) -> Self {
        Self {
            processor: processor.into(),
            sramecc: None,
            xnack: None,
        }
    }

    /// The same features on another processor.
    pub(crate) fn with_processor(self, processor: &str) -> Self {
        let processor = processor.into();
        Self { processor, ..self }
    }

    /// Whether it stands for a family of processors.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The setting of the `xnack` feature.
    pub fn xnack(&self) -> Option<bool> {
        self.xnack
    }

    /// The processor's name, such as `gfx90a` or `gfx11-generic`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// The setting of the `sramecc` feature.
    pub fn sramecc(&self) -> Option<bool> {
        self.sramecc
    }

    /// The lanes in a wave unless a kernel asks otherwise: 64 up to gfx9, 32 from gfx10.
    pub fn default_wave_size(&self) -> u32 {
        if self.isa().starts_with('1') { 32 } else { 64 }
    }

    /// Whether a device with this target runs code that was compiled for `code`.
    pub fn runs(&self, code: &Target) -> bool {
        self.fit(code).is_some()
    }

    /// What the flags of an ELF header say, for a code object of `version`, if the processor is known.
    pub(crate) fn from_elf_flags(flags: u32, version: u32) -> Option<Self> {
        let (_, isa) = MACHINES.iter().find(|(id, _)| *id == flags as u8)?;
        let setting = |field: u32| (field & 2 != 0).then_some(field & 1 != 0);
        // Version 3 has one bit for each, which is also clear where the processor lacks the feature.
        let bit = |at: u32| (flags >> at & 1 != 0).then_some(true);
        let (xnack, sramecc) = match version {
            3 => (bit(8), bit(9)),
            _ => (setting(flags >> 8), setting(flags >> 10)),
        };
        Some(Self {
            processor: format!("gfx{isa}"),
            sramecc,
            xnack,
        })
    }

    /// Every target whose code runs on this device, the most suitable first.
    pub(crate) fn compatible(&self) -> Vec<Self> {
        const SETTINGS: [Option<bool>; 3] = [None, Some(false), Some(true)];
        let mut targets = Vec::new();
        for processor in GENERIC.iter().map(|it| it.0).chain([self.processor()]) {
            for sramecc in SETTINGS {
                targets.extend(SETTINGS.map(|xnack| Self {
                    processor: processor.into(),
                    sramecc,
                    xnack,
                }));
            }
        }
        targets.retain(|target| self.runs(target));
        targets.sort_by_key(|target| std::cmp::Reverse(self.fit(target)));
        targets
    }

    /// The processor's name without `gfx`.
    pub(crate) fn isa(&self) -> &str {
        &self.processor["gfx".len()..]
    }

    /// How well `code` suits this device, higher being better, if it runs here at all.
    pub(crate) fn fit(&self, code: &Target) -> Option<u32> {
        let covers = |(name, members): &(&str, &[&str])| {
            *name == code.processor && members.contains(&self.isa())
        };
        let mut score = match self.processor == code.processor {
            true => 8,
            false => GENERIC.iter().any(covers).then_some(0)?,
        };
        for setting in [(self.xnack, code.xnack), (self.sramecc, code.sramecc)] {
            score += match setting {
                (Some(device), Some(code)) if device != code => return None,
                (Some(_), Some(_)) => 3,
                (_, None) => 2,
                (None, Some(false)) => 1,
                (None, Some(true)) => 0,
            };
        }
        Some(score)
    }
}

impl FromStr for Target {
    type Err = TargetError;

    /// Parses a target id, with or without a leading triple, old (`amdgcn-amd-amdhsa--gfx90a`) or
    /// new (`amdgpu9.0a-amd-amdhsa-unknown-gfx90a`).
    fn from_str(id: &str) -> Result<Self, TargetError> {
        let fail = |reason| TargetError {
            id: id.into(),
            reason,
        };
        let lower = id.trim().to_ascii_lowercase();
        let has_triple = lower.starts_with("amdgcn-") || lower.starts_with("amdgpu");
        let bare = match lower.find("-gfx") {
            Some(at) if has_triple => &lower[at + 1..],
            _ => &lower,
        };
        let mut parts = bare.split(':');
        let processor = parts.next().unwrap_or_default();
        let well_formed = processor.strip_prefix("gfx").is_some_and(|isa| {
            isa.starts_with(|c: char| c.is_ascii_digit())
                && isa.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        });
        if !well_formed {
            return Err(fail("a processor's name is `gfx` and a number"));
        }
        let mut target = Self {
            processor: processor.into(),
            sramecc: None,
            xnack: None,
        };
        for feature in parts {
            let slot = match feature {
                "xnack+" | "xnack-" => &mut target.xnack,
                "sramecc+" | "sramecc-" => &mut target.sramecc,
                _ => return Err(fail("the features are xnack and sramecc, each with + or -")),
            };
            if slot.replace(feature.ends_with('+')).is_some() {
                return Err(fail("a feature is given twice"));
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(id: &str) -> Target {
        id.parse().unwrap()
    }

    #[test]
    fn ids_are_printed_in_canonical_form() {
        let id = target("amdgcn-amd-amdhsa--GFX90a:xnack-:sramecc+");
        assert_eq!(id.to_string(), "gfx90a:sramecc+:xnack-");
        let new = target("amdgpu9.0a-amd-amdhsa-unknown-gfx90a:xnack-");
        assert_eq!(new.to_string(), "gfx90a:xnack-");
        let generic = target("amdgpu9.4-amd-amdhsa--gfx9-4-generic");
        assert_eq!(generic.processor(), "gfx9-4-generic");
        assert_eq!(target("gfx1100").default_wave_size(), 32);
        assert_eq!(target("gfx9-4-generic").default_wave_size(), 64);
    }

    #[test]
    fn malformed_ids_are_refused() {
        for id in [
            "",
            "gfx",
            "sm_80",
            "gfx90a:",
            "gfx90a:xnack",
            "gfx90a:xnack+:xnack-",
            "gfx9/..",
        ] {
            assert!(id.parse::<Target>().is_err(), "{id}");
        }
    }

    #[test]
    fn features_and_generic_targets_decide_what_runs() {
        let device = target("gfx90a:sramecc+:xnack-");
        assert!(device.runs(&target("gfx90a")));
        assert!(device.runs(&target("gfx90a:xnack-")));
        assert!(!device.runs(&target("gfx90a:xnack+")));
        assert!(!device.runs(&target("gfx908")));
        assert!(!device.runs(&target("gfx9-generic")));
        assert!(target("gfx90a").runs(&target("gfx90a:xnack+")));
        let device = target("gfx942");
        assert!(device.fit(&target("gfx942:xnack+")) > device.fit(&target("gfx9-4-generic")));
        assert!(device.runs(&target("gfx9-4-generic")));
    }
}
