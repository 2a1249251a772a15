//! The files by which AMD's kernel driver describes its devices. Node 0 is the host.

use std::path::Path;

use anyhow::Context;

use super::Gpu;
use crate::store::{Entry, Layout};

const TOPOLOGY: &str = "sys/class/kfd/kfd/topology";
/// Those of what HIP counts as a compute unit.
const SIMDS_PER_UNIT: u64 = 4;
const AMD: u64 = 0x1002;
/// The driver's cost of one link over PCI Express.
const WEIGHT: u64 = 20;

/// The files of one node.
struct Node<'a>(&'a mut Layout, u64);

impl Node<'_> {
    fn text(&mut self, file: &str, text: String) {
        let path = format!("{TOPOLOGY}/nodes/{}/{file}", self.1);
        self.0.insert(path.into(), Entry::text(text));
    }

    fn properties(&mut self, directory: &str, all: &[(&str, u64)]) {
        let lines = all.iter().map(|(name, value)| format!("{name} {value}\n"));
        self.text(&format!("{directory}properties"), lines.collect());
    }

    fn links(&mut self, directory: &str, nodes: impl Iterator<Item = u64>, weight: u64) {
        const PCI_EXPRESS: u64 = 2;
        const ENABLED: u64 = 1;
        for (index, to) in nodes.enumerate() {
            let link = [
                ("type", PCI_EXPRESS),
                ("version_major", 0),
                ("version_minor", 0),
                ("node_from", self.1),
                ("node_to", to),
                ("weight", weight),
                ("min_latency", 0),
                ("max_latency", 0),
                ("min_bandwidth", 0),
                ("max_bandwidth", 0),
                ("flags", ENABLED),
            ];
            self.properties(&format!("{directory}/{index}/"), &link);
        }
    }
}

pub(super) fn add(layout: &mut Layout, gpus: &[Gpu]) -> anyhow::Result<()> {
    let system = "platform_oem 0\nplatform_id 0\nplatform_rev 0\n";
    for (path, entry) in [
        // Tools open it to see that they may, and only the HSA runtime would use it.
        ("dev/kfd".into(), Entry::Link("/dev/null".into())),
        ("sys/module/amdgpu/initstate".into(), Entry::text("live\n")),
        (format!("{TOPOLOGY}/generation_id"), Entry::text("1\n")),
        (format!("{TOPOLOGY}/system_properties"), Entry::text(system)),
    ] {
        layout.insert(path.into(), entry);
    }
    add_cards(layout, gpus);
    let count = gpus.len() as u64;
    add_host(Node(layout, 0), count);
    (gpus.iter().zip(1..)).try_for_each(|(gpu, node)| add_gpu(Node(layout, node), gpu, count))
}

/// A machine that has cards of its own keeps its list, by which its display works.
fn add_cards(layout: &mut Layout, gpus: &[Gpu]) {
    const CARDS: &str = "sys/class/drm";
    // Under an outer `ironwave run` only this spelling reaches the real one.
    let real = Path::new("/.").join(CARDS);
    if std::fs::read_dir(&real).is_ok_and(|mut cards| cards.next().is_some()) {
        layout.insert(CARDS.into(), Entry::Link(real));
        return;
    }
    for (index, gpu) in gpus.iter().enumerate() {
        for (file, value) in [
            ("vendor", format!("{AMD:#x}")),
            ("device", format!("{:#x}", gpu.model.pci_id)),
            (
                "mem_info_vram_total",
                gpu.properties.total_global_mem.to_string(),
            ),
            ("power/runtime_status", "active".into()),
        ] {
            let path = format!("{CARDS}/card{index}/device/{file}");
            layout.insert(path.into(), Entry::text(value + "\n"));
        }
    }
}

fn add_host(mut node: Node<'_>, gpus: u64) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    node.text("name", "\n".into());
    node.text("gpu_id", "0\n".into());
    let host = [
        ("cpu_cores_count", cores as u64),
        ("simd_count", 0),
        ("mem_banks_count", 0),
        ("caches_count", 0),
        ("io_links_count", gpus),
        ("p2p_links_count", 0),
        ("gfx_target_version", 0),
        ("vendor_id", 0),
        ("device_id", 0),
        ("location_id", 0),
        ("domain", 0),
        ("drm_render_minor", 0),
        ("hive_id", 0),
    ];
    node.properties("", &host);
    node.links("io_links", 1..=gpus, WEIGHT);
}

fn add_gpu(mut node: Node<'_>, gpu: &Gpu, gpus: u64) -> anyhow::Result<()> {
    const VISIBLE_TO_HOST: u64 = 1;
    let (facts, number) = (&gpu.properties, node.1);
    let (units, lanes) = (gpu.compute_units(), facts.warp_size as u64);
    let simds = SIMDS_PER_UNIT / gpu.pairing();
    // Its units are shared evenly among its dies.
    let dies = Some(u64::from(gpu.model.dies))
        .filter(|dies| units % dies == 0)
        .unwrap_or(1);
    let version = version(&gpu.target).with_context(|| format!("{} is no target", gpu.target))?;
    node.text("name", format!("{}\n", facts.name));
    node.text("gpu_id", format!("{}\n", 1000 + number));
    let device = [
        ("cpu_cores_count", 0),
        ("simd_count", units * simds),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", 1),
        ("p2p_links_count", gpus - 1),
        (
            "max_waves_per_simd",
            gpu.resident_threads / lanes / SIMDS_PER_UNIT,
        ),
        ("lds_size_in_kb", facts.shared_mem_per_block as u64 >> 10),
        ("gds_size_in_kb", 0),
        ("wave_front_size", lanes),
        ("array_count", dies),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", units / dies),
        ("simd_per_cu", simds),
        ("gfx_target_version", version),
        ("vendor_id", AMD),
        ("device_id", gpu.model.pci_id.into()),
        ("location_id", gpu.bus << 8),
        ("domain", 0),
        ("drm_render_minor", 127 + number),
        ("hive_id", 0),
        ("max_engine_clk_fcompute", gpu.clock_mhz),
        ("local_mem_size", 0),
        ("unique_id", u64::from_str_radix(&gpu.uuid(), 16)?),
        ("num_xcc", dies),
    ];
    node.properties("", &device);
    let memory = [
        ("heap_type", VISIBLE_TO_HOST),
        ("size_in_bytes", facts.total_global_mem as u64),
        ("flags", 0),
        ("width", gpu.memory_width),
        ("mem_clk_max", gpu.memory_clock_mhz),
    ];
    node.properties("mem_banks/0/", &memory);
    node.links("io_links", 0..1, WEIGHT);
    node.links(
        "p2p_links",
        (1..=gpus).filter(|it| *it != number),
        2 * WEIGHT,
    );
    Ok(())
}

/// The major, the minor and the stepping of a target, in two decimal digits each: 90010 for gfx90a.
fn version(target: &str) -> Option<u64> {
    let digits = u64::from_str_radix(target.strip_prefix("gfx")?, 16).ok()?;
    let [tens, ones, minor, stepping] = [12, 8, 4, 0].map(|shift| digits >> shift & 15);
    Some((tens * 10 + ones) * 10_000 + minor * 100 + stepping)
}
