//! The devices, as the driver's topology describes them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub(crate) const VENDOR: &str = "Advanced Micro Devices, Inc. [AMD/ATI]";
pub(crate) const DRIVER: &str = concat!("Ironwave ", env!("CARGO_PKG_VERSION"));
/// The version of the compute queues' firmware (MEC), the only firmware that is reported. RCCL does
/// not start on gfx942 with an older one, nor on gfx950 with none.
pub(crate) const FIRMWARE: u64 = 177;

pub(crate) struct Gpu {
    pub index: usize,
    /// Its number in the topology.
    pub node: u32,
    pub name: String,
    /// The driver's number for it.
    pub id: u64,
    /// Those of the node, of its memory and of its link to the host.
    properties: HashMap<String, u64>,
}

/// There are none outside `ironwave run`.
pub(crate) fn all() -> &'static [Gpu] {
    static ALL: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
        let Some(machine) = std::env::var_os("IRONWAVE_MACHINE").map(PathBuf::from) else {
            return Vec::new();
        };
        let nodes = machine.join("sys/class/kfd/kfd/topology/nodes");
        (0..).map_while(|index| Gpu::read(&nodes, index)).collect()
    });
    &ALL
}

impl Gpu {
    fn read(nodes: &Path, index: usize) -> Option<Self> {
        // The first node is the host.
        let node = index as u32 + 1;
        let text = |file: &str| fs::read_to_string(nodes.join(format!("{node}/{file}"))).ok();
        let property = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        let files = ["", "mem_banks/0/", "io_links/0/"].map(|it| text(&format!("{it}properties")));
        let lines = files.into_iter().collect::<Option<String>>()?;
        Some(Self {
            index,
            node,
            name: text("name")?.trim().into(),
            id: text("gpu_id")?.trim().parse().ok()?,
            properties: lines.lines().filter_map(property).collect(),
        })
    }

    pub fn get(&self, property: &str) -> u64 {
        self.properties.get(property).copied().unwrap_or(0)
    }

    /// The bus, the device and the function, in 8, 5 and 3 bits. The domain is 0.
    pub fn location(&self) -> u64 {
        self.get("location_id")
    }

    pub fn pci_address(&self) -> String {
        format!("0000:{:02x}:00.0", self.location() >> 8)
    }

    pub fn memory(&self) -> u64 {
        self.get("size_in_bytes")
    }

    pub fn compute_units(&self) -> u64 {
        self.get("simd_count") / self.get("simd_per_cu").max(1)
    }

    /// The digits of the target's name, read as hexadecimal: 0x90a for gfx90a.
    pub fn target(&self) -> u64 {
        let version = self.get("gfx_target_version");
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        (major / 10) << 12 | (major % 10) << 8 | minor << 4 | stepping
    }

    /// The MHz of a clock. Both interfaces number the engine's 0, and the memory's 4.
    pub fn clock(&self, kind: u32) -> Option<u64> {
        match kind {
            0 => Some(self.get("max_engine_clk_fcompute")),
            4 => Some(self.get("mem_clk_max")),
            _ => None,
        }
    }
}
