//! The bus between devices: windows onto bus-addressable memory, and writes through them.
//!
//! A window is the marker's page followed by the surface. Bus addresses are never reused, so a
//! write to a freed buffer is a fault.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ironwave_core::backend::{Allocation, Arg, BusOp, MemoryDesc, Op, Storage};
use ironwave_core::{BusAddress, Error, Result};

use crate::context::{Backing, Context, Lease};
use crate::machine::{Wait, Work};
use crate::simulator::Shared;
use ironwave_amdgpu_memory::{Key, Label, Mapping, Pages, Site, Zone};

const PAGE: u64 = BusAddress::PAGE;
const FIRST_WINDOW: u64 = 0x40_0000_0000;
/// The unclaimed addresses between two windows.
const GAP: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Fabric {
    /// By the marker's address.
    windows: BTreeMap<u64, Window>,
    next: u64,
}

struct Window {
    site: Site,
    len: u64,
    /// The mappings through which other contexts' kernels write it.
    views: Vec<Key>,
}

/// An allocation's part on the bus.
pub(crate) enum Role {
    /// It is mapped at reserved addresses, and is not on the bus.
    Alias(crate::reserved::Alias),
    Window(Claim),
    /// `reach` is how many bytes of a window lay at the address when the allocation was made.
    External {
        address: BusAddress,
        reach: usize,
    },
}

/// Keeps a window open. Dropping it locks the machine.
pub(crate) struct Claim {
    shared: Arc<Shared>,
    pub address: BusAddress,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut machine = self.shared.machine.lock();
        let window = machine.fabric.windows.remove(&self.address.marker);
        for key in window.into_iter().flat_map(|window| window.views) {
            machine.world.space.unmap(key);
        }
    }
}

impl Fabric {
    /// The window that holds `address`, and the address's offset in it.
    fn find(&mut self, address: u64) -> Option<(&mut Window, u64)> {
        let (base, window) = self.windows.range_mut(..=address).next_back()?;
        (address - base < window.len).then_some((window, address - base))
    }

    /// Where a write of `len` bytes to `address` lands.
    pub fn resolve(&mut self, address: u64, len: usize) -> Result<Site> {
        let found = self.find(address);
        let found = found.filter(|(window, at)| len as u64 <= window.len - at);
        let site = found.map(|(window, at)| window.site.clone().advanced(at as usize));
        site.ok_or_else(|| stray(address, len))
    }
}

fn stray(address: u64, len: usize) -> Error {
    Error::BusFault(format!(
        "a write of {len} bytes to {address:#x} is not within one resident buffer and its marker page"
    ))
}

/// Allocates bus-addressable memory.
pub(crate) fn open_window(context: &Context, desc: &MemoryDesc) -> Option<Backing> {
    let len = desc.size as u64 + PAGE;
    let site = Site::new(Arc::new(Pages::private(len as usize)?));
    let mut memory = context.map(site.clone().advanced(PAGE as usize), None, desc)?;
    let fabric = &mut context.shared.machine.lock().fabric;
    let marker = fabric.next.max(FIRST_WINDOW);
    fabric.next = (marker + len + GAP).next_multiple_of(GAP);
    let views = Vec::new();
    fabric.windows.insert(marker, Window { site, len, views });
    let (shared, surface) = (context.shared.clone(), marker + PAGE);
    let address = BusAddress { surface, marker };
    memory.role = Some(Role::Window(Claim { shared, address }));
    Some(memory)
}

/// Makes a view of whatever lies at `address`. A wrong address faults only when it is written.
pub(crate) fn view(context: &Context, desc: &MemoryDesc, address: BusAddress) -> Option<Backing> {
    let mut site = Site::new(Arc::new(Pages::private(0)?));
    let (mut keys, mut reach) = (Vec::new(), 0);
    let machine = &mut *context.shared.machine.lock();
    let space = &mut machine.world.space;
    let start = space.reserve(Zone::Buffers, desc.size as u64, 1)?;
    if let Some((window, at)) = machine.fabric.find(address.surface) {
        site = window.site.clone().advanced(at as usize);
        reach = desc.size.min((window.len - at) as usize);
        keys.push(space.map(Mapping {
            range: start..start + reach as u64,
            site: site.clone(),
            writable: true,
            context: context.id,
            label: Label::Allocation(desc.id),
        }));
        window.views.extend(&keys);
    }
    let (shared, charge) = (context.shared.clone(), None);
    Some(Backing {
        site,
        address: start,
        host_visible: false,
        role: Some(Role::External { address, reach }),
        _announced: None,
        _lease: Arc::new(Lease {
            shared,
            keys,
            charge,
        }),
    })
}

fn role(allocation: &Allocation) -> Option<&Role> {
    allocation.native::<Backing>()?.role.as_ref()
}

/// Checks the writes of `op` to external memory that do not pass through the address space.
pub(crate) fn check_writes(shared: &Shared, op: &Op) -> Result<()> {
    let check = |allocation: &Allocation, range: Range<usize>| {
        let Some(&Role::External { address, reach }) = role(allocation) else {
            return Ok(());
        };
        let start = address.surface.wrapping_add(range.start as u64);
        if range.end > reach {
            return Err(stray(start, range.len()));
        }
        let resolved = shared.machine.lock().fabric.resolve(start, range.len());
        resolved.map(drop)
    };
    let (place, extent) = match op {
        Op::Copy(copy) => (&copy.dst, copy.extent),
        Op::Fill(fill) => (&fill.dst, fill.extent),
        Op::WriteValue(write) => return check(&write.dst.allocation, write.dst.range()),
        Op::Launch(launch) if launch.kernel.native::<crate::closure::Kernel>().is_some() => {
            return launch.args().iter().try_for_each(|arg| match arg {
                Arg::Memory { region, .. } => check(&region.allocation, region.range()),
                _ => Ok(()),
            });
        }
        _ => return Ok(()),
    };
    match &place.storage {
        Storage::Allocation(allocation) => check(allocation, place.span(extent)),
        Storage::Host(_) => Ok(()),
    }
}

/// The work of a bus operation.
pub(crate) fn work(shared: &Shared, on: &Allocation, op: BusOp) -> Result<Work> {
    let resolve = |address: u64| shared.machine.lock().fabric.resolve(address, 4);
    match (op, role(on)) {
        (BusOp::MakeResident, Some(Role::Window(_))) => Ok(Work::Nothing),
        (BusOp::WaitSignal { value }, Some(Role::Window(claim))) => {
            let site = resolve(claim.address.marker)?;
            Ok(Work::Wait(Wait::for_signal(site, value)))
        }
        (BusOp::WriteSignal { value, offset }, Some(Role::External { address, .. })) => {
            let (width, value) = (4, value.into());
            let site = resolve(address.marker.wrapping_add(offset));
            Ok(site.map_or_else(Work::fault, |site| Work::Write { site, width, value }))
        }
        _ => Err(Error::Unsupported(format!("{op:?} of {on:?}"))),
    }
}
