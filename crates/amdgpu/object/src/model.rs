//! The GPUs that are simulated: one product for each processor, and the choice among them.

use crate::Target;

/// A product, with the facts of its data sheet.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Model {
    /// Its processor, such as `gfx942`.
    pub processor: &'static str,
    /// The name that it is sold under.
    pub product: &'static str,
    /// Its PCI device id.
    pub pci_id: u32,
    /// Its compute units as HIP and OpenCL count them. On RDNA those are work-group processors.
    pub compute_units: u32,
    /// Its memory in GiB. An integrated GPU has none of its own, and gets this much of the host's.
    pub memory_gib: u32,
    /// The highest clock of its compute units, in MHz.
    pub clock_mhz: u32,
    /// The clock of its memory in MHz, as the driver gives it.
    pub memory_clock_mhz: u32,
    /// The bits of its memory's bus.
    pub memory_width: u32,
    /// Its second-level cache, in KiB. With several dies, that of one.
    pub cache_kib: u32,
    /// The dies that hold its compute units.
    pub dies: u32,
    /// The local memory of a work-group, in KiB.
    pub local_kib: u32,
    /// Whether it shares the host's memory.
    pub is_integrated: bool,
    /// The first clang, and the first ROCm, that compile for it.
    pub(crate) since: (u32, (u32, u32)),
}

macro_rules! models {
    ($($processor:ident $product:literal $id:literal $units:literal $gib:literal $clock:literal
       $memory_clock:literal $width:literal $cache:literal $dies:literal $local:literal
       $integrated:literal $clang:literal $rocm:tt;)*) => {
        &[$(Model {
            processor: stringify!($processor),
            product: $product,
            pci_id: $id,
            compute_units: $units,
            memory_gib: $gib,
            clock_mhz: $clock,
            memory_clock_mhz: $memory_clock,
            memory_width: $width,
            cache_kib: $cache,
            dies: $dies,
            local_kib: $local,
            is_integrated: $integrated,
            since: ($clang, $rocm),
        }),*]
    };
}

impl Model {
    /// Every model. Of those that a program has code for, the first is chosen.
    pub const ALL: &[Self] = models! {
        //                                      units GiB  MHz  MHz bits  KiB dies KiB
        gfx90a  "Instinct MI210"          0x740f  104  64 1700 1600 4096 8192  1   64 false 15 (5, 0);
        gfx942  "Instinct MI300X"         0x74a1  304 192 2100 1300 8192 4096  8   64 false 17 (5, 7);
        gfx950  "Instinct MI350X"         0x75a0  256 288 2200 2000 8192 4096  8  160 false 20 (6, 4);
        gfx1100 "Radeon RX 7900 XTX"      0x744c   48  24 2500 1250  384 6144  1   64 false 15 (5, 4);
        gfx1151 "Radeon 8060S"            0x1586   20  64 2900 1000  256 2048  1   64 true  17 (6, 0);
        gfx1201 "Radeon RX 9070 XT"       0x7550   32  16 2970 1258  256 8192  1   64 false 19 (6, 2);
        gfx1030 "Radeon RX 6900 XT"       0x73bf   40  16 2250 1000  256 4096  1   64 false 15 (5, 0);
        gfx1031 "Radeon RX 6750 XT"       0x73df   20  12 2600 1125  192 3072  1   64 false 15 (5, 0);
        gfx1032 "Radeon RX 6600 XT"       0x73ff   16   8 2589 1000  128 2048  1   64 false 15 (5, 0);
        gfx1033 "Steam Deck"              0x163f    4   8 1600  687  128 1024  1   64 true  15 (5, 0);
        gfx1034 "Radeon RX 6500 XT"       0x743f    8   4 2815 1125   64 1024  1   64 false 15 (5, 0);
        gfx1035 "Radeon 680M"             0x1681    6  16 2200  800  128 2048  1   64 true  15 (5, 0);
        gfx1036 "Radeon 610M"             0x164e    1  16 2200 2600  128  256  1   64 true  15 (5, 2);
        gfx1101 "Radeon RX 7800 XT"       0x747e   30  16 2430 1219  256 4096  1   64 false 15 (5, 4);
        gfx1102 "Radeon RX 7600"          0x7480   16   8 2655 1125  128 2048  1   64 false 15 (5, 4);
        gfx1103 "Radeon 780M"             0x15bf    6  16 2700  800  128 2048  1   64 true  15 (5, 4);
        gfx1150 "Radeon 890M"             0x150e    8  16 2900 1000  128 2048  1   64 true  17 (6, 0);
        gfx1152 "Radeon 860M"             0x1114    4  16 3000 1000  128 1024  1   64 true  19 (6, 3);
        gfx1153 "Radeon 840M"             0x1902    2  16 2900 1000  128 1024  1   64 true  20 (6, 4);
        gfx1200 "Radeon RX 9060 XT"       0x7590   16  16 3130 1258  128 4096  1   64 false 19 (6, 2);
    };

    /// One model for each instruction set.
    pub const DISTINCT: &[Self] = Self::ALL.split_at(7).0;

    /// The one that is simulated unless a program or its user asks for another.
    pub const DEFAULT: &Self = &Self::ALL[0];

    /// Its processor, with no feature set.
    pub fn target(&self) -> Target {
        Target::bare(self.processor)
    }

    /// The first model that runs code for `target`.
    pub fn of(target: &Target) -> Option<&'static Self> {
        Self::ALL.iter().find(|it| it.target().runs(target))
    }

    /// Whether it is a Radeon, whose waves have 32 lanes unless a kernel asks for 64.
    pub fn is_rdna(&self) -> bool {
        self.processor.starts_with("gfx1")
    }

    /// Whether it has image instructions. From gfx942 on, Instinct has none.
    pub fn has_images(&self) -> bool {
        self.is_rdna() || self == Self::DEFAULT
    }

    /// The local memory of a work-group, in bytes.
    #[inline]
    pub fn local_memory(&self) -> usize {
        self.local_kib as usize * 1024
    }

    /// The device that `text` asks for. A generic target stands for its first model.
    ///
    /// # Errors
    /// A sentence that says why no such device is simulated.
    pub fn device(text: &str) -> Result<Target, String> {
        let unknown = || {
            let names = Vec::from_iter(Self::ALL.iter().map(|it| it.processor));
            let (text, names) = (text.trim(), names.join(", "));
            format!("`{text}` is not simulated; the targets are {names}, and the generic ones")
        };
        let asked = match text.parse::<Target>() {
            Err(error) if text.contains(':') => return Err(error.to_string()),
            parsed => parsed.map_err(|_| unknown())?,
        };
        let model = Self::of(&asked).ok_or_else(unknown)?;
        let device = asked.with_processor(model.processor);
        match model.is_rdna() && device != model.target() {
            true => Err(format!("{} has neither xnack nor sramecc", model.processor)),
            false => Ok(device),
        }
    }

    /// The devices of a list with commas, each once. `all` stands for one of each instruction set.
    ///
    /// # Errors
    /// As for [`Model::device`].
    pub fn devices(list: &str) -> Result<Vec<Target>, String> {
        let mut devices = Vec::new();
        for text in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let named = match text.eq_ignore_ascii_case("all") {
                true => Self::DISTINCT.iter().map(Self::target).collect(),
                false => vec![Self::device(text)?],
            };
            for device in named {
                if !devices.contains(&device) {
                    devices.push(device);
                }
            }
        }
        Ok(devices)
    }

    /// The model for a program that has several files of code, each for some targets. It runs the
    /// first file, and as many of the next as it can.
    pub fn for_program(files: impl IntoIterator<Item = Vec<Target>>) -> Option<&'static Self> {
        let (mut models, mut has_code) = (Vec::from_iter(Self::ALL), false);
        for targets in files {
            let runs = |model: &&Self| targets.iter().any(|it| model.target().runs(it));
            if models.iter().any(runs) {
                models.retain(runs);
                has_code = true;
            }
        }
        has_code.then(|| models[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_named_as_people_type_it() {
        let device = |text| Model::device(text).map(|it| it.to_string());
        assert_eq!(device(" GFX1102\r").unwrap(), "gfx1102");
        assert_eq!(device("gfx11-generic").unwrap(), "gfx1100");
        assert_eq!(device("gfx9-4-generic:xnack+").unwrap(), "gfx942:xnack+");
        for (text, cause) in [
            ("gfx908", "the targets are gfx90a, gfx942"),
            ("gfx9-generic", "is not simulated"),
            ("mi300", "`mi300` is not simulated"),
            ("gfx942:xnack", "each with + or -"),
            ("gfx1100:xnack+", "gfx1100 has neither"),
        ] {
            assert!(device(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_program_gets_a_model_that_its_libraries_run_on_too() {
        let chosen = |files: &[&str]| {
            let targets = |file: &&str| file.split(' ').map(|it| it.parse().unwrap()).collect();
            Model::for_program(files.iter().map(targets)).map(|it| it.processor)
        };
        assert_eq!(chosen(&["gfx1100 gfx90a:xnack+"]), Some("gfx90a"));
        assert_eq!(
            chosen(&["gfx942 gfx1102", "gfx11-generic"]),
            Some("gfx1102")
        );
        assert_eq!(chosen(&["gfx908", "gfx1201", "gfx90a"]), Some("gfx1201"));
        assert_eq!(chosen(&["gfx908"]), None);
    }
}
