//! A context, and the allocations made in it.

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::{self, MemoryDesc, QueueDesc, Workers, async_trait};
use ironwave_core::{BusAddress, Error, MemoryKind, Result, Source};
use ironwave_core::{ImageAccess, ImageDesc, ImageFormat, ImageKind, SamplerDesc};

use crate::device_queue::{Defaults, DeviceQueue};
use crate::fabric::{self, Role};
use crate::observers::Announced;
use crate::queue::Queue;
use crate::simulator::Shared;
use crate::{heap, image, program};
use ironwave_amdgpu_memory::{Key, Label, Mapping, Pages, Site, Zone};
use ironwave_observe::Modules;

#[derive(Clone)]
pub(crate) struct Context {
    pub shared: Arc<Shared>,
    pub id: u64,
    /// The machine's index of each device.
    pub devices: Vec<usize>,
    pub default_queues: Defaults,
    pub modules: Modules,
    _heap: Arc<heap::Owner>,
}

impl Context {
    pub fn new(shared: Arc<Shared>, devices: Vec<usize>) -> Self {
        let id = shared.machine.lock().next_id();
        Self {
            _heap: Arc::new(heap::Owner {
                shared: shared.clone(),
                context: id,
            }),
            shared,
            id,
            devices,
            default_queues: Defaults::default(),
            modules: Modules::default(),
        }
    }

    /// Gives `site` an address: `host`, unless it is device memory.
    pub fn map(&self, site: Site, host: Option<u64>, desc: &MemoryDesc) -> Option<Backing> {
        let size = desc.size as u64;
        let mut machine = self.shared.machine.lock();
        let device = self.devices[desc.device];
        let charge = if host.is_none() { size } else { 0 };
        let used = machine.used[device].checked_add(charge);
        let used = used.filter(|used| *used <= self.shared.config.memory())?;
        let address = match host {
            Some(address) => address,
            None if self.shared.config.has_low_addresses => {
                machine.world.space.reserve(Zone::Programs, size, 1)?
            }
            None => machine.world.space.reserve(Zone::Buffers, size, 1)?,
        };
        machine.used[device] = used;
        let mapping = Mapping {
            range: address..address + size,
            site: site.clone(),
            writable: true,
            context: self.id,
            label: Label::Allocation(desc.id),
        };
        let key = machine.world.space.map(mapping.clone());
        if let Some(observer) = &mut machine.world.observer {
            observer.on_map(key, &mapping, desc);
        }
        let lease = Lease {
            shared: self.shared.clone(),
            keys: vec![key],
            charge: Some((device, charge)),
        };
        Some(Backing {
            site,
            address,
            host_visible: host.is_some(),
            role: None,
            _announced: None,
            _lease: Arc::new(lease),
        })
    }
}

#[async_trait]
impl backend::Context for Context {
    #[expect(unsafe_code, reason = "the caller vouches for the host's memory")]
    unsafe fn allocate(&self, desc: &MemoryDesc) -> Result<Box<dyn backend::Memory>> {
        (self.shared).admit_allocation(self.devices[desc.device], desc)?;
        let own = |pages: Option<Pages>| {
            if pages.is_none() {
                (self.shared).on_host_out_of_memory(self.devices[desc.device], desc);
            }
            let pages = pages?;
            let host = (desc.kind != MemoryKind::Device).then(|| pages.address());
            self.map(Site::new(Arc::new(pages)), host, desc)
        };
        let memory = match (desc.kind, desc.host, desc.external) {
            // SAFETY: the caller keeps the bytes valid until the `Backing` is dropped. That unmaps
            // them, and by then every command that holds them has finished.
            (_, Some(host), _) => own(Some(unsafe { Pages::borrowed(host.get(), desc.size) })),
            (_, _, Some(address)) => fabric::view(self, desc, address),
            (MemoryKind::BusAddressable, ..) => fabric::open_window(self, desc),
            (MemoryKind::Device, ..) => own(Pages::private(desc.size)),
            _ => own(self.shared.host_pages(desc.size)),
        };
        let requested = desc.size;
        let mut memory = memory.ok_or(Error::OutOfMemory { requested })?;
        memory._announced = self
            .shared
            .announce(desc, &memory, self.devices[desc.device]);
        Ok(Box::new(memory))
    }

    fn reserve_addresses(
        &self,
        len: usize,
        align: u64,
        hint: u64,
    ) -> Result<Box<dyn backend::Memory>> {
        self.reserve(len, align, hint)
    }

    fn map_memory(
        &self,
        desc: &MemoryDesc,
        address: u64,
        source: &backend::Region,
    ) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(self.alias(desc, address, source)?))
    }

    fn image_formats(&self, kind: ImageKind, access: ImageAccess) -> Vec<ImageFormat> {
        match self.shared.selection.gpu().model.has_images() {
            true => image::formats(kind, access),
            false => Vec::new(),
        }
    }

    fn texture_object(&self, at: u64, desc: &ImageDesc, how: SamplerDesc) -> Result<Vec<u32>> {
        Ok(image::texture_object(
            self.shared.selection.gpu().isa,
            at,
            desc,
            how,
        ))
    }

    fn create_queue(&self, desc: &QueueDesc) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(self, desc)))
    }

    fn create_device_queue(
        &self,
        desc: &backend::DeviceQueueDesc,
    ) -> Result<Box<dyn backend::DeviceQueue>> {
        Ok(Box::new(DeviceQueue::new(desc, &self.default_queues)?))
    }

    async fn build(&self, source: &Source, workers: &Workers) -> Result<Box<dyn backend::Program>> {
        self.shared
            .build(program::build(self, source, workers))
            .await
    }
}

/// An allocation, or a view of a program's variable.
pub(crate) struct Backing {
    pub site: Site,
    pub address: u64,
    pub host_visible: bool,
    pub role: Option<Role>,
    pub _announced: Option<Announced>,
    pub _lease: Arc<Lease>,
}

impl backend::Memory for Backing {
    fn device_address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn set_fine_grained(&self) {
        self.site.pages.fine_grained.set();
    }

    fn set_coarse_grained(&self, bytes: Vec<std::ops::Range<usize>>) {
        self.site.pages.fine_grained.except(bytes);
    }

    fn set_access(&self, reads: bool, writes: bool) {
        self.alias()
            .inspect(|it| it.set_access(self, reads, writes));
    }

    fn unmap(&self) {
        self.alias().inspect(|it| it.unmap(self));
    }

    fn bus_address(&self) -> Option<BusAddress> {
        match self.role.as_ref()? {
            Role::Alias(_) => None,
            Role::Window(claim) => Some(claim.address),
            Role::External { address, .. } => Some(*address),
        }
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        self.host_visible.then(|| self.site.pages.pointer())
    }
}

/// Keeps addresses mapped. Dropping it locks the machine, so the machine never holds one.
pub(crate) struct Lease {
    pub shared: Arc<Shared>,
    pub keys: Vec<Key>,
    /// A device, and the bytes of its memory to give back.
    pub charge: Option<(usize, u64)>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut machine = self.shared.machine.lock();
        for key in &self.keys {
            if let Some(observer) = &mut machine.world.observer {
                observer.on_unmap(*key);
            }
            machine.world.space.unmap(*key);
        }
        if let Some((device, bytes)) = self.charge {
            machine.used[device] -= bytes;
        }
    }
}
