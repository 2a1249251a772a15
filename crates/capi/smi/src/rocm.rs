//! librocm_smi64, which names a device by its index.

use std::ffi::c_char;

use crate::call::*;
use crate::gpu::{self, DRIVER, FIRMWARE, Gpu, VENDOR};
use crate::usage::used;

const INIT_ERROR: u32 = 8;
const TOO_SMALL: u32 = 11;

fn at(index: u32) -> Result<&'static Gpu> {
    gpu::all().get(index as usize).ok_or(INVALID)
}

entry_points! {
    fn rsmi_init(_flags: u64) {
        gpu::all().first().map(drop).ok_or(INIT_ERROR)
    }

    // Nothing is held open.
    fn rsmi_shut_down() {
        Ok(())
    }

    fn rsmi_status_string(status: u32, text: Out<*const c_char>) {
        text.set(describe(status, &[
            (0, c"RSMI_STATUS_SUCCESS: the call succeeded"),
            (INVALID, c"RSMI_STATUS_INVALID_ARGS: an argument is wrong"),
            (NOT_SUPPORTED, c"RSMI_STATUS_NOT_SUPPORTED: a simulated device does not have this"),
            (INIT_ERROR, c"RSMI_STATUS_INIT_ERROR: the program is not under `ironwave run`"),
            (TOO_SMALL, c"RSMI_STATUS_INSUFFICIENT_SIZE: the result does not fit"),
        ]))
    }

    fn rsmi_version_get(version: Out<Version>) {
        version.set(Version::new(7, 8))
    }

    fn rsmi_version_str_get(_component: u32, text: Out<u8>, room: u32) {
        text.text(room as usize, DRIVER, TOO_SMALL)
    }

    fn rsmi_num_monitor_devices(count: Out<u32>) {
        count.set(gpu::all().len() as u32)
    }

    fn rsmi_dev_id_get(index: u32, id: Out<u16>) {
        id.set(at(index)?.get("device_id") as u16)
    }

    fn rsmi_dev_vendor_id_get(index: u32, id: Out<u16>) {
        id.set(at(index)?.get("vendor_id") as u16)
    }

    fn rsmi_dev_name_get(index: u32, name: Out<u8>, room: usize) {
        name.text(room, &at(index)?.name, TOO_SMALL)
    }

    fn rsmi_dev_brand_get(index: u32, name: Out<u8>, room: u32) {
        name.text(room as usize, &at(index)?.name, TOO_SMALL)
    }

    fn rsmi_dev_market_name_get(index: u32, name: Out<u8>, room: u32) {
        name.text(room as usize, &at(index)?.name, TOO_SMALL)
    }

    fn rsmi_dev_vendor_name_get(index: u32, name: Out<u8>, room: usize) {
        at(index).and_then(|_| name.text(room, VENDOR, TOO_SMALL))
    }

    fn rsmi_dev_unique_id_get(index: u32, id: Out<u64>) {
        id.set(at(index)?.get("unique_id"))
    }

    fn rsmi_dev_guid_get(index: u32, id: Out<u64>) {
        id.set(at(index)?.id)
    }

    fn rsmi_dev_node_id_get(index: u32, node: Out<u32>) {
        node.set(at(index)?.node)
    }

    fn rsmi_dev_partition_id_get(index: u32, partition: Out<u32>) {
        at(index).and_then(|_| partition.set(0))
    }

    fn rsmi_dev_pci_id_get(index: u32, id: Out<u64>) {
        id.set(at(index)?.location())
    }

    fn rsmi_dev_drm_render_minor_get(index: u32, minor: Out<u32>) {
        minor.set(at(index)?.get("drm_render_minor") as u32)
    }

    fn rsmi_dev_target_graphics_version_get(index: u32, version: Out<u64>) {
        version.set(at(index)?.target())
    }

    fn rsmi_dev_firmware_version_get(index: u32, block: u32, version: Out<u64>) {
        const MEC: u32 = 5;
        at(index)?;
        version.set((block == MEC).then_some(FIRMWARE).ok_or(NOT_SUPPORTED)?)
    }

    fn rsmi_dev_metrics_xcd_counter_get(index: u32, count: Out<u16>) {
        count.set(at(index)?.get("num_xcc") as u16)
    }

    fn rsmi_dev_memory_total_get(index: u32, kind: u32, bytes: Out<u64>) {
        bytes.set(with_memory(at(index)?, kind)?.memory())
    }

    fn rsmi_dev_memory_usage_get(index: u32, kind: u32, bytes: Out<u64>) {
        bytes.set(used(with_memory(at(index)?, kind)?))
    }

    fn rsmi_dev_gpu_clk_freq_get(index: u32, clock: u32, levels: Out<Frequencies>) {
        levels.set(frequencies(at(index)?, clock)?)
    }

    fn rsmi_topo_get_numa_node_number(index: u32, node: Out<u32>) {
        node.set(at(index)?.get("node_to") as u32)
    }

    fn rsmi_topo_numa_affinity_get(index: u32, node: Out<i32>) {
        node.set(at(index)?.get("node_to") as i32)
    }

    fn rsmi_topo_get_link_type(from: u32, to: u32, hops: Out<u64>, kind: Out<u32>) {
        const HOST: u32 = u32::MAX;
        at(from)?;
        hops.set(if to == HOST { 1 } else { at(to).map(|_| HOPS)? })?;
        kind.set(PCI_EXPRESS)
    }

    fn rsmi_topo_get_link_weight(from: u32, to: u32, weight: Out<u64>) {
        weight.set(link_weight(at(from)?, at(to)?))
    }

    fn rsmi_is_P2P_accessible(from: u32, to: u32, is_accessible: Out<bool>) {
        at(from).and(at(to)).and_then(|_| is_accessible.set(true))
    }
}
