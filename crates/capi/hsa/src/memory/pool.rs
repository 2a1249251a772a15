//! Memory pools. HSA's regions are the same objects.

use crate::agent::Agent;
use crate::pointers::{Data, Info, Out, Visitor, visit};
use crate::process::Hsa;
use crate::status::{Result, Status};

/// Allocations start at a multiple of this, and mappings have a whole number of them.
pub(super) const GRANULE: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Fine = 1,
    Kernarg,
    Coarse,
    ExtendedFine,
    /// A work-group's local memory.
    Group,
}

#[derive(Clone, Copy)]
pub(super) struct Pool {
    pub owner: Agent,
    pub kind: Kind,
}

impl Pool {
    pub const HOST: Self = Self {
        owner: Agent::Cpu,
        kind: Kind::Coarse,
    };

    pub fn coarse(position: usize) -> Self {
        Self {
            owner: Agent::Gpu(position),
            kind: Kind::Coarse,
        }
    }

    fn all(owner: Agent) -> impl Iterator<Item = Self> {
        let kinds: &[Kind] = match owner {
            // ROCm 5 aborts on a pool of the host's that is neither fine-grained nor coarse.
            Agent::Cpu => &[Kind::Fine, Kind::Kernarg, Kind::Coarse],
            Agent::Gpu(_) => &[Kind::Coarse, Kind::Fine, Kind::ExtendedFine, Kind::Group],
        };
        kinds.iter().map(move |&kind| Self { owner, kind })
    }

    pub fn find(hsa: &Hsa, handle: u64) -> Result<Self> {
        let mut pools = hsa
            .owner(handle)
            .into_iter()
            .flat_map(|(owner, _)| Self::all(owner));
        pools
            .find(|it| it.handle() == handle)
            .ok_or(Status::INVALID_MEMORY_POOL)
    }

    pub fn handle(self) -> u64 {
        self.owner.handle() + self.kind as u64
    }

    /// Its `hsa_amd_memory_pool_global_flag_t`.
    pub fn flags(self) -> u32 {
        match self.kind {
            Kind::Fine => 2,
            Kind::Kernarg => 3,
            Kind::Coarse => 4,
            Kind::ExtendedFine => 8,
            Kind::Group => 0,
        }
    }

    pub fn size(self, hsa: &Hsa) -> usize {
        match (self.owner, self.kind) {
            (_, Kind::Group) => hsa.model.local_memory(),
            (Agent::Gpu(position), _) => {
                hsa.context.devices()[position].info().global_memory as usize
            }
            // SAFETY: it only reads settings.
            (Agent::Cpu, _) => unsafe {
                (libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE)) as usize
            },
        }
    }

    /// The attributes that pools and regions share.
    fn describe(self, hsa: &Hsa, attribute: u32, value: &Info) -> Result {
        let is_global = self.kind != Kind::Group;
        match attribute {
            0 => value.put(if is_global { 0u32 } else { 3 }),
            1 => value.put(self.flags()),
            2 => value.put(self.size(hsa)),
            5 => value.put(is_global),
            // The granule, the alignment and the recommended granule; then the largest allocation.
            6 | 7 | 18 => value.put(if is_global { GRANULE } else { 0 }),
            4 | 16 => value.put(if is_global { self.size(hsa) } else { 0 }),
            // Whether all agents can reach it, and whether the host can.
            15 | 0xA000 => value.put(self.owner == Agent::Cpu),
            17 => value.put(u32::from(self.owner != Agent::Cpu)),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }
}

entry_points! {
    fn hsa_amd_agent_iterate_memory_pools(hsa, agent: u64, visitor: Visitor, data: Data) {
        visit(Pool::all(hsa.agent(agent)?).map(Pool::handle), visitor, data)
    }

    fn hsa_agent_iterate_regions(hsa, agent: u64, visitor: Visitor, data: Data) {
        let agent = hsa.agent(agent)?;
        let own = agent.gpu().into_iter().flat_map(|_| Pool::all(agent));
        visit(own.chain(Pool::all(Agent::Cpu)).map(Pool::handle), visitor, data)
    }

    fn hsa_amd_memory_pool_get_info(hsa, pool: u64, attribute: u32, value: Info) {
        Pool::find(hsa, pool)?.describe(hsa, attribute, &value)
    }

    fn hsa_region_get_info(hsa, region: u64, attribute: u32, value: Info) {
        Pool::find(hsa, region).or(Err(Status::INVALID_REGION))?.describe(hsa, attribute, &value)
    }

    fn hsa_amd_agent_memory_pool_get_info(hsa, agent: u64, pool: u64, attribute: u32, value: Info) {
        const NEVER: u32 = 0;
        const ALWAYS: u32 = 1;
        const ON_REQUEST: u32 = 2;
        const PCI_EXPRESS: u32 = 2;
        let (agent, pool) = (hsa.agent(agent)?, Pool::find(hsa, pool)?);
        let access = match agent {
            _ if agent == pool.owner => ALWAYS,
            Agent::Gpu(_) if pool.kind != Kind::Group => ON_REQUEST,
            _ => NEVER,
        };
        let distance = if pool.owner == Agent::Cpu { 20 } else { 40 };
        match attribute {
            0 => value.put(access),
            1 => value.put(u32::from(access == ON_REQUEST)),
            // No latency or bandwidth is known. The link has atomics of both widths, and is coherent.
            2 if access == ON_REQUEST => value.put([0, 0, 0, 0, 0x01_01_01, PCI_EXPRESS, distance]),
            2 => Ok(()),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_amd_memory_pool_can_migrate(hsa, from: u64, to: u64, result: Out<bool>) {
        Pool::find(hsa, from).and(Pool::find(hsa, to)).and_then(|_| result.set(false))
    }
}
