//! The agents: the host, and each simulated GPU.

use crate::pointers::{Data, In, Info, Out, Visitor, visit};
use crate::process::Hsa;
use crate::status::{Result, Status, require};
use crate::{image, isa, queue, system};

/// The host's handle. Those of an agent's pools and caches lie between its own and the next agent's.
const FIRST: u64 = 0xa6e0_0000;
const STRIDE: u64 = 0x100;
const CACHES: u64 = 0x80;
/// What the clock that kernels read counts in a second.
const GPU_FREQUENCY: u64 = 100_000_000;
/// The copy engines of a GPU.
pub(crate) const ENGINES: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agent {
    Cpu,
    /// With its position in the context.
    Gpu(usize),
}

impl Agent {
    pub fn handle(self) -> u64 {
        FIRST + STRIDE * self.gpu().map_or(0, |position| position as u64 + 1)
    }

    pub fn gpu(self) -> Option<usize> {
        match self {
            Self::Cpu => None,
            Self::Gpu(position) => Some(position),
        }
    }
}

impl Hsa {
    pub fn agents(&self) -> impl Iterator<Item = Agent> + use<> {
        std::iter::once(Agent::Cpu).chain((0..self.context.devices().len()).map(Agent::Gpu))
    }

    /// The agent that a handle belongs to, and the handle's distance from that one's own.
    pub fn owner(&self, handle: u64) -> Option<(Agent, u64)> {
        let node = usize::try_from(handle.checked_sub(FIRST)? / STRIDE).ok()?;
        Some((self.agents().nth(node)?, handle % STRIDE))
    }

    pub fn agent(&self, handle: u64) -> Result<Agent> {
        match self.owner(handle) {
            Some((agent, 0)) => Ok(agent),
            _ => Err(Status::INVALID_AGENT),
        }
    }

    /// The position of an agent that must be a GPU.
    pub fn gpu(&self, handle: u64) -> Result<usize> {
        self.agent(handle)?.gpu().ok_or(Status::INVALID_AGENT)
    }

    pub fn agent_list(&self, count: u32, handles: In<u64>) -> Result<Vec<Agent>> {
        (handles.list(count as usize)?.iter())
            .map(|it| self.agent(*it))
            .collect()
    }

    /// The bit of an agent in the masks that the checks take. The host has none.
    pub fn bit(&self, agent: Agent) -> u64 {
        (agent.gpu()).map_or(0, |position| 1 << self.context.devices()[position].index())
    }

    /// A GPU's compute units as the driver counts them. On RDNA, HIP counts pairs.
    pub fn compute_units(&self) -> u32 {
        self.context.devices()[0].info().compute_units << u32::from(self.model.is_rdna())
    }

    /// The bytes of each level of a GPU's caches.
    fn caches(&self) -> [u32; 2] {
        [
            (16 << 10) << u32::from(self.model.is_rdna()),
            self.model.cache_kib << 10,
        ]
    }

    fn describe_gpu(&self, position: usize, attribute: u32, value: &Info) -> Result {
        let (device, model) = (&self.context.devices()[position], self.model);
        let (info, node) = (device.info(), device.index() as u32 + 1);
        let lanes = self.target.default_wave_size();
        match attribute {
            0 => value.put_text(model.processor, 64),
            1 => value.put_text("AMD", 64),
            // It dispatches kernels, has the base profile, and is a GPU.
            2 | 17 => value.put(1u32),
            4 => value.put(0u32),
            6 => value.put(lanes),
            7 => value.put([isa::MAX_GROUP as u16; 3]),
            8 => value.put(isa::MAX_GROUP),
            9 => value.put([u32::MAX; 3]),
            10 => value.put(u32::MAX),
            11 => value.put(isa::FBARRIERS),
            12 => value.put(queue::MOST),
            13 => value.put(*queue::SIZES.start()),
            14 => value.put(*queue::SIZES.end()),
            16 | 0xA004 | 0xA112 => value.put(node),
            18 => value.put([self.caches(), [0; 2]]),
            19 => value.put(isa::HANDLE),
            // Fast half precision, and cooperative queues.
            24 | 0xA010 => value.put(true),
            0x3000..=0x300C => image::describe(&info.details.images, attribute, value),
            0xA000 => value.put(model.pci_id),
            0xA001 => value.put(info.details.cache_line),
            0xA002 | 0xA014 => value.put(self.compute_units()),
            0xA003 => value.put(model.clock_mhz),
            // The bus address.
            0xA006 => value.put(node << 8),
            0xA007 => value.put(model.memory_width),
            0xA008 => value.put(model.memory_clock_mhz),
            0xA009 => value.put_text(&info.name, 64),
            // The waves and the SIMD units of a compute unit, and the engines and their arrays.
            0xA00A => value.put(32u32),
            0xA00B => value.put(lanes / 16),
            0xA00C | 0xA00D => value.put(1u32),
            0xA011 => value.put_text(
                &format!("GPU-{}", ironwave_api_hip::uuid(device.index())),
                21,
            ),
            0xA015 => value.put(device.free_memory().unwrap_or(info.global_memory)),
            0xA016 => value.put(GPU_FREQUENCY),
            0xA10A => value.put(ENGINES),
            0xA111 => value.put(model.dies),
            // The most scratch memory that a queue can have, and may have now.
            0xA116 | 0xA117 => value.put(info.global_memory),
            _ => describe_any(attribute, value),
        }
    }
}

fn describe_host(attribute: u32, value: &Info) -> Result {
    match attribute {
        0 | 0xA009 => value.put_text("Host", 64),
        1 => value.put_text("CPU", 64),
        // It has the full profile.
        4 => value.put(1u32),
        7 => value.put([0u16; 3]),
        9 => value.put([0u32; 3]),
        18 => value.put([0u32; 4]),
        19 | 0xA015 | 0xA116 | 0xA117 => value.put(0u64),
        24 | 0xA010 => value.put(false),
        0xA002 => value.put(std::thread::available_parallelism().map_or(1, |it| it.get() as u32)),
        0xA011 => value.put_text("CPU-XX", 7),
        0xA016 => value.put(system::FREQUENCY),
        2 | 6 | 8 | 10..=14 | 16 | 17 | 0xA000..=0xA00D | 0xA014 | 0xA10A | 0xA111 | 0xA112 => {
            value.put(0u32)
        }
        _ => describe_any(attribute, value),
    }
}

fn describe_any(attribute: u32, value: &Info) -> Result {
    match attribute {
        // The large machine model, rounding to nearest, and version 1.1.
        3 => value.put(1u32),
        5 | 23 => value.put(2u32),
        21 | 22 => value.put(1u16),
        // Its queues take several producers. It has no watch points, PCI domain, revision, family,
        // firmware, engines for XGMI or IOMMU.
        15 | 0xA005 | 0xA00F | 0xA012 | 0xA107..=0xA109 | 0xA10B | 0xA110 => value.put(0u32),
        // The host cannot reach a GPU's memory, so there are no registers to flush its writes.
        0xA00E => value.put([0u64; 2]),
        0xA013 => value.put(false),
        0xA113 => value.put(Agent::Cpu.handle()),
        0xA114 | 0xA115 => value.put(0u64),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

entry_points! {
    fn hsa_iterate_agents(hsa, visitor: Visitor, data: Data) {
        visit(hsa.agents().map(Agent::handle), visitor, data)
    }

    fn hsa_agent_get_info | hsa_amd_image_get_info_max_dim(hsa, agent: u64, attribute: u32, value: Info) {
        match (hsa.agent(agent)?, attribute) {
            (agent, 20) => value.put(hsa.extensions(Some(agent))),
            (Agent::Cpu, _) => describe_host(attribute, &value),
            (Agent::Gpu(position), _) => hsa.describe_gpu(position, attribute, &value),
        }
    }

    fn hsa_agent_get_exception_policies(hsa, agent: u64, profile: u32, mask: Out<u16>) {
        hsa.agent(agent)?;
        require(profile <= 1)?;
        mask.set(0)
    }

    fn hsa_agent_iterate_caches(hsa, agent: u64, visitor: Visitor, data: Data) {
        let levels = hsa.agent(agent)?.gpu().map_or(0, |_| hsa.caches().len() as u64);
        visit((0..levels).map(|level| agent + CACHES + level), visitor, data)
    }

    fn hsa_cache_get_info(hsa, cache: u64, attribute: u32, value: Info) {
        let owner = hsa.owner(cache).filter(|(agent, _)| *agent != Agent::Cpu);
        let index = owner.and_then(|(_, at)| at.checked_sub(CACHES)).ok_or(Status::INVALID_CACHE)?;
        let size = *hsa.caches().get(index as usize).ok_or(Status::INVALID_CACHE)?;
        let name = format!("{} L{}", hsa.model.processor, index + 1);
        match attribute {
            0 => value.put(name.len() as u32),
            1 => value.set_all(name.as_bytes()),
            2 => value.put(index as u8 + 1),
            3 => value.put(size),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    // With no caches, memory is coherent whatever is asked for.
    fn hsa_amd_coherency_get_type(hsa, agent: u64, kind: Out<u32>) {
        hsa.gpu(agent).and_then(|_| kind.set(0))
    }

    fn hsa_amd_coherency_set_type(hsa, agent: u64, kind: u32) {
        hsa.gpu(agent).and_then(|_| require(kind <= 1))
    }

    // Scratch memory is made for each wave, so none is held that could be reclaimed.
    fn hsa_amd_agent_set_async_scratch_limit(hsa, agent: u64, _threshold: usize) {
        hsa.gpu(agent).map(drop)
    }
}
