//! libamd_smi, in which a device is a socket with one processor.
//!
//! A structure here is the start of AMD's, as far as it is the same from ROCm 6.4 on.

use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::call::*;
use crate::gpu::{self, DRIVER, FIRMWARE, Gpu, VENDOR};
use crate::usage::used;

const NOT_FOUND: u32 = 31;
const NOT_INIT: u32 = 32;
const NO_DRIVER: u32 = 34;
const TOO_SMALL: u32 = 41;
const AMD_GPU: u32 = 1;
/// What a number is where it is not known.
const UNKNOWN: u32 = u32::MAX;

/// The calls of `amdsmi_init` that no `amdsmi_shut_down` has answered.
static USERS: AtomicUsize = AtomicUsize::new(0);

/// The address of a [`Gpu`], for its socket and for its processor.
type Handle = usize;
type Name = [u8; 256];

fn gpus() -> Result<&'static [Gpu]> {
    (USERS.load(Relaxed) > 0).then(gpu::all).ok_or(NOT_INIT)
}

fn handle(gpu: &Gpu) -> Handle {
    std::ptr::from_ref(gpu).addr()
}

fn of(given: Handle) -> Result<&'static Gpu> {
    gpus()?.iter().find(|it| handle(it) == given).ok_or(INVALID)
}

fn name(text: &str) -> Name {
    let mut bytes = text.bytes().take(255);
    std::array::from_fn(|_| bytes.next().unwrap_or(0))
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Asic {
    market_name: Name,
    vendor_id: u32,
    vendor_name: Name,
    subvendor_id: u32,
    device_id: u64,
    revision: u32,
    serial: Name,
    module: u32,
    compute_units: u32,
    target: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Enumeration {
    render_minor: u32,
    card: u32,
    node: u32,
    hip_ordinal: u32,
    hip_uuid: Name,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Kfd {
    id: u64,
    node: u32,
    partition: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Vram {
    kind: u32,
    vendor: Name,
    mebibytes: u64,
    bus_width: u32,
}

/// A list of one.
#[derive(Clone, Copy)]
#[repr(C)]
struct Firmware {
    count: u8,
    /// The entries are aligned to 8 bytes.
    padding: u32,
    block: u32,
    version: u64,
}

entry_points! {
    fn amdsmi_init(_flags: u64) {
        gpu::all().first().ok_or(NO_DRIVER)?;
        USERS.fetch_add(1, Relaxed);
        Ok(())
    }

    fn amdsmi_shut_down() {
        let _ = USERS.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1));
        Ok(())
    }

    fn amdsmi_status_code_to_string(status: u32, text: Out<*const c_char>) {
        text.set(describe(status, &[
            (0, c"AMDSMI_STATUS_SUCCESS: the call succeeded"),
            (INVALID, c"AMDSMI_STATUS_INVAL: an argument is wrong"),
            (NOT_SUPPORTED, c"AMDSMI_STATUS_NOT_SUPPORTED: a simulated device does not have this"),
            (NOT_FOUND, c"AMDSMI_STATUS_NOT_FOUND: there is no such device"),
            (NOT_INIT, c"AMDSMI_STATUS_NOT_INIT: `amdsmi_init` has not been called"),
            (NO_DRIVER, c"AMDSMI_STATUS_DRIVER_NOT_LOADED: the program is not under `ironwave run`"),
            (TOO_SMALL, c"AMDSMI_STATUS_INSUFFICIENT_SIZE: the result does not fit"),
        ]))
    }

    fn amdsmi_get_lib_version(version: Out<Version>) {
        version.set(Version::new(27, 1))
    }

    fn amdsmi_get_socket_handles(count: Out<u32>, sockets: Out<Handle>) {
        sockets.list(&count, &Vec::from_iter(gpus()?.iter().map(handle)))
    }

    fn amdsmi_get_socket_info(socket: Handle, room: usize, text: Out<u8>) {
        text.text(room, of(socket)?.pci_address().trim_end_matches(".0"), TOO_SMALL)
    }

    fn amdsmi_get_processor_handles(socket: Handle, count: Out<u32>, processors: Out<Handle>) {
        processors.list(&count, &[handle(of(socket)?)])
    }

    fn amdsmi_get_processor_handles_by_type(socket: Handle, kind: u32, processors: Out<Handle>, count: Out<u32>) {
        let processor = Some(handle(of(socket)?)).filter(|_| kind == AMD_GPU);
        processors.list(&count, processor.as_slice())
    }

    fn amdsmi_get_processor_type(processor: Handle, kind: Out<u32>) {
        of(processor).and_then(|_| kind.set(AMD_GPU))
    }

    fn amdsmi_get_processor_handle_from_bdf(location: u64, processor: Out<Handle>) {
        let found = gpus()?.iter().find(|gpu| gpu.location() == location);
        processor.set(handle(found.ok_or(NOT_FOUND)?))
    }

    fn amdsmi_get_gpu_device_bdf(processor: Handle, location: Out<u64>) {
        location.set(of(processor)?.location())
    }

    fn amdsmi_get_gpu_bdf_id(processor: Handle, location: Out<u64>) {
        location.set(of(processor)?.location())
    }

    fn amdsmi_get_gpu_device_uuid(processor: Handle, room: Out<u32>, text: Out<u8>) {
        let (model, id) = of(processor).map(|it| (it.get("device_id"), it.get("unique_id")))?;
        let (high, next, low) = (id >> 56, id >> 48 & 0xff, id & 0xffff_ffff_ffff);
        let uuid = format!("{high:02x}ff{model:04x}-0000-1000-80{next:02x}-{low:012x}");
        text.counted_text(&room, &uuid, TOO_SMALL)
    }

    fn amdsmi_get_gpu_id(processor: Handle, id: Out<u16>) {
        id.set(of(processor)?.get("device_id") as u16)
    }

    fn amdsmi_get_gpu_vendor_name(processor: Handle, text: Out<u8>, room: usize) {
        of(processor).and_then(|_| text.text(room, VENDOR, TOO_SMALL))
    }

    fn amdsmi_get_gpu_asic_info(processor: Handle, info: Out<Asic>) {
        let gpu = of(processor)?;
        info.set(Asic {
            market_name: name(&gpu.name),
            vendor_id: gpu.get("vendor_id") as u32,
            vendor_name: name(VENDOR),
            subvendor_id: gpu.get("vendor_id") as u32,
            device_id: gpu.get("device_id"),
            revision: 0,
            serial: name(&format!("{:016X}", gpu.get("unique_id"))),
            module: UNKNOWN,
            compute_units: gpu.compute_units() as u32,
            target: gpu.target(),
        })
    }

    // The model, the serial number, the replaceable unit, the product and the manufacturer.
    fn amdsmi_get_gpu_board_info(processor: Handle, info: Out<[Name; 5]>) {
        info.set(["", "", "", &of(processor)?.name, VENDOR].map(name))
    }

    // The version, the date and the name.
    fn amdsmi_get_gpu_driver_info(processor: Handle, info: Out<[Name; 3]>) {
        of(processor).and_then(|_| info.set([DRIVER, "", "amdgpu"].map(name)))
    }

    fn amdsmi_get_fw_info(processor: Handle, info: Out<Firmware>) {
        const MEC: u32 = 7;
        of(processor)?;
        info.set(Firmware { count: 1, padding: 0, block: MEC, version: FIRMWARE })
    }

    fn amdsmi_get_gpu_enumeration_info(processor: Handle, info: Out<Enumeration>) {
        let gpu = of(processor)?;
        info.set(Enumeration {
            render_minor: gpu.get("drm_render_minor") as u32,
            card: gpu.index as u32,
            node: gpu.node,
            hip_ordinal: gpu.index as u32,
            hip_uuid: name(&format!("GPU-{:016x}", gpu.get("unique_id"))),
        })
    }

    fn amdsmi_get_gpu_kfd_info(processor: Handle, info: Out<Kfd>) {
        let &Gpu { id, node, .. } = of(processor)?;
        info.set(Kfd { id, node, partition: 0 })
    }

    fn amdsmi_get_gpu_xcd_counter(processor: Handle, count: Out<u16>) {
        count.set(of(processor)?.get("num_xcc") as u16)
    }

    fn amdsmi_get_gpu_memory_total(processor: Handle, kind: u32, bytes: Out<u64>) {
        bytes.set(with_memory(of(processor)?, kind)?.memory())
    }

    fn amdsmi_get_gpu_memory_usage(processor: Handle, kind: u32, bytes: Out<u64>) {
        bytes.set(used(with_memory(of(processor)?, kind)?))
    }

    fn amdsmi_get_gpu_vram_usage(processor: Handle, mebibytes: Out<[u32; 2]>) {
        let gpu = of(processor)?;
        mebibytes.set([gpu.memory(), used(gpu)].map(|bytes| (bytes >> 20) as u32))
    }

    fn amdsmi_get_gpu_vram_info(processor: Handle, info: Out<Vram>) {
        let gpu = of(processor)?;
        info.set(Vram {
            kind: 0,
            vendor: name("Ironwave"),
            mebibytes: gpu.memory() >> 20,
            bus_width: gpu.get("width") as u32,
        })
    }

    fn amdsmi_get_clk_freq(processor: Handle, clock: u32, levels: Out<Frequencies>) {
        levels.set(frequencies(of(processor)?, clock)?)
    }

    // The present, the least and the most, and whether it is locked or asleep.
    fn amdsmi_get_clock_info(processor: Handle, clock: u32, info: Out<[u32; 4]>) {
        let megahertz = of(processor)?.clock(clock).ok_or(NOT_SUPPORTED)? as u32;
        info.set([megahertz, megahertz, megahertz, 0])
    }

    fn amdsmi_topo_get_numa_node_number(processor: Handle, node: Out<u32>) {
        node.set(of(processor)?.get("node_to") as u32)
    }

    fn amdsmi_get_gpu_topo_numa_affinity(processor: Handle, node: Out<i32>) {
        node.set(of(processor)?.get("node_to") as i32)
    }

    fn amdsmi_topo_get_link_type(from: Handle, to: Handle, hops: Out<u64>, kind: Out<u32>) {
        of(from).and(of(to))?;
        hops.set(HOPS).and(kind.set(PCI_EXPRESS))
    }

    fn amdsmi_topo_get_link_weight(from: Handle, to: Handle, weight: Out<u64>) {
        weight.set(link_weight(of(from)?, of(to)?))
    }

    fn amdsmi_is_P2P_accessible(from: Handle, to: Handle, is_accessible: Out<bool>) {
        of(from).and(of(to)).and_then(|_| is_accessible.set(true))
    }
}
