//! Devices.

use std::ffi::c_char;

use ironwave_api_hip::{DeviceAttribute, DevicePtr, Error, ErrorCode, Limit, Result};

use crate::entry::entry_points;
use crate::param::{Dev, In, Opt, Out, int, require};
use crate::process::hip;
use crate::properties::{Prop5, Prop6};

/// `hipDeviceAttributeHdpMemFlushCntl` and `hipDeviceAttributeHdpRegFlushCntl`, which are pointers.
const POINTER_ATTRIBUTES: [u32; 2] = [10005, 10006];
/// `HSA_AMD_LINK_INFO_TYPE_PCIE`
const PCIE: u32 = 2;

fn limit(raw: u32) -> Result<Limit> {
    let unknown = |_| ErrorCode::UnsupportedLimit.because("the limit is unknown");
    raw.try_into().map_err(unknown)
}

/// The first device with the most of: the memory asked for, and the compute capability.
fn choose(memory: usize, capability: (i32, i32)) -> Result<i32> {
    let mut best = (0, 0);
    for device in 0..hip()?.get_device_count() {
        let has = Prop5::of(device)?;
        let score = i32::from(has.totalGlobalMem >= memory)
            + i32::from((has.major, has.minor) >= capability);
        if score > best.0 {
            best = (score, device);
        }
    }
    Ok(int(best.1))
}

entry_points! {
    "Devices";

    fn hipGetDeviceCount(count: Out<i32>) {
        count.set(0)?;
        count.set(int(hip()?.get_device_count()))
    }

    fn hipGetDevice(device: Out<i32>) {
        device.set(int(hip()?.get_device()))
    }

    fn hipSetDevice(device: Dev) {
        hip()?.set_device(device.get())
    }

    fn hipDeviceGet(device: Out<Dev>, ordinal: Dev) {
        hip()?.device_total_mem(ordinal.get())?;
        device.set(ordinal)
    }

    fn hipSetValidDevices(list: Opt<Dev>, count: i32) {
        require(count >= 0, "the count is negative")?;
        let devices = list.list(count as usize)?.into_iter().map(Dev::get);
        hip()?.set_valid_devices(&devices.collect::<Vec<_>>())
    }

    fn hipInitDevice(device: Dev, device_flags: u32, flags: u32) {
        require(flags <= 1, "the flags are unknown")?;
        hip()?.init_device(device.get(), (flags == 1).then_some(device_flags))
    }

    /// Gives `hipErrorNotSupported`, as AMD's runtime does off Windows.
    fn hipDeviceGetLuid() {
        Err(Error::as_on_hardware("only Windows gives a device a LUID"))
    }

    /// Gives `hipErrorNotSupported`: the device's attributes offer no such flush.
    fn hipDeviceFlushGPUDirectRDMAWrites() {
        Err(Error::as_on_hardware("the device has no such flush"))
    }

    fn hipSetDeviceFlags(flags: u32) {
        hip()?.set_device_flags(flags)
    }

    fn hipDeviceSynchronize() {
        hip()?.device_synchronize()
    }

    /// Pinned memory, events, modules and the values of device variables stay.
    fn hipDeviceReset() {
        hip()?.device_reset()
    }

    fn hipGetDeviceProperties | hipGetDevicePropertiesR0000(properties: Out<Prop5>, device: Dev) {
        properties.set(Prop5::of(device.get())?)
    }

    fn hipGetDevicePropertiesR0600(properties: Out<Prop6>, device: Dev) {
        properties.set(Prop6::of(device.get())?.with_image_limits(device.get())?)
    }

    fn hipChooseDevice | hipChooseDeviceR0000(device: Out<i32>, wanted: In<Prop5>) {
        let wanted = wanted.get()?;
        device.set(choose(wanted.totalGlobalMem, (wanted.major, wanted.minor))?)
    }

    fn hipChooseDeviceR0600(device: Out<i32>, wanted: In<Prop6>) {
        let wanted = wanted.get()?;
        device.set(choose(wanted.totalGlobalMem, (wanted.major, wanted.minor))?)
    }

    fn hipDeviceGetAttribute(value: Out<i32>, attribute: u32, device: Dev) {
        hip()?.device_total_mem(device.get())?;
        match POINTER_ATTRIBUTES.contains(&attribute) {
            true => value.cast().set(DevicePtr::NULL),
            false => value.set(hip()?.device_get_attribute(attribute.try_into()?, device.get())?),
        }
    }

    fn hipDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: Dev) {
        let get = |attribute| hip()?.device_get_attribute(attribute, device.get());
        major.set(get(DeviceAttribute::ComputeCapabilityMajor)?)?;
        minor.set(get(DeviceAttribute::ComputeCapabilityMinor)?)
    }

    fn hipDeviceGetName(name: Out<c_char>, room: i32, device: Dev) {
        name.set_text(&hip()?.get_device_properties(device.get())?.name, room)
    }

    fn hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: Dev) {
        uuid.set(hip()?.get_device_properties(device.get())?.uuid)
    }

    fn hipDeviceTotalMem(bytes: Out<usize>, device: Dev) {
        bytes.set(hip()?.device_total_mem(device.get())?)
    }

    /// The address only numbers the devices.
    fn hipDeviceGetPCIBusId(id: Out<c_char>, room: i32, device: Dev) {
        let text = hip()?.device_get_pci_bus_id(device.get())?;
        id.set_text(&text, room)?;
        require(int(text.len()) < room, "the buffer is too small")
    }

    fn hipDeviceGetByPCIBusId(device: Out<i32>, id: In<c_char>) {
        device.set(int(hip()?.device_get_by_pci_bus_id(&id.text()?)?))
    }

    fn hipDeviceGetLimit(value: Out<usize>, which: u32) {
        value.set(hip()?.device_get_limit(limit(which)?)?)
    }

    /// The value is kept; the backend's own limit still applies.
    fn hipDeviceSetLimit(which: u32, value: usize) {
        hip()?.device_set_limit(limit(which)?, value)
    }

    fn hipDeviceCanAccessPeer(can: Out<i32>, device: Dev, peer: Dev) {
        can.set(hip()?.device_can_access_peer(device.get(), peer.get())?.into())
    }

    fn hipDeviceEnablePeerAccess(peer: Dev, flags: u32) {
        require(flags == 0, "the flags are not zero")?;
        hip()?.device_enable_peer_access(peer.get())
    }

    fn hipDeviceDisablePeerAccess(peer: Dev) {
        hip()?.device_disable_peer_access(peer.get())
    }

    fn hipDeviceGetP2PAttribute(value: Out<i32>, attribute: u32, src: Dev, dst: Dev) {
        value.set(hip()?.device_get_p2p_attribute(attribute.try_into()?, src.get(), dst.get())?)
    }

    /// Any two devices are one PCIe hop apart.
    fn hipExtGetLinkTypeAndHopCount(first: Dev, second: Dev, link: Opt<u32>, hops: Opt<u32>) {
        let (first, second) = (first.get(), second.get());
        let are_distinct = first != second && first.max(second) != usize::MAX;
        require(are_distinct && !link.is_null() && !hops.is_null(), "an argument is wrong")?;
        hip()?.device_can_access_peer(first, second)?;
        link.set(PCIE).and(hops.set(1))
    }
}
