//! `hipLaunchAttribute`, which launches, streams and kernel nodes have.

use ironwave_api_hip::{
    AccessPolicyWindow, DevicePtr, Dim3, ErrorCode, GraphNode, KernelNodeParams, LaunchHints,
    NodeParams, Result,
};

use crate::StructLayout;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::fat_binary::kernel;
use crate::param::{CStream, In, Opt, Out, int, invalid, require};
use crate::process::hip;

c_structs! {
    Attribute = "hipLaunchAttribute" {
        id: u32,
        val: [u64; 8],
    }

    Config = "hipLaunchConfig_t" {
        gridDim: Dim3,
        blockDim: Dim3,
        dynamicSmemBytes: usize,
        stream: CStream,
        attrs: Opt<Attribute>,
        numAttrs: u32,
    }

    DriverConfig = "HIP_LAUNCH_CONFIG" {
        gridDimX: Dim3,
        blockDimX: Dim3,
        sharedMemBytes: u32,
        hStream: CStream,
        attrs: Opt<Attribute>,
        numAttrs: u32,
    }
}

pub(super) const LAYOUTS: &[StructLayout] = &[
    Attribute::LAYOUT,
    Config::LAYOUT,
    DriverConfig::LAYOUT,
    StructLayout {
        name: "hipAccessPolicyWindow",
        size: size_of::<AccessPolicyWindow>(),
        fields: &[
            (
                "hitProp",
                std::mem::offset_of!(AccessPolicyWindow, hit_prop),
            ),
            (
                "hitRatio",
                std::mem::offset_of!(AccessPolicyWindow, hit_ratio),
            ),
            (
                "missProp",
                std::mem::offset_of!(AccessPolicyWindow, miss_prop),
            ),
            (
                "num_bytes",
                std::mem::offset_of!(AccessPolicyWindow, num_bytes),
            ),
        ],
    },
];

/// `hipLaunchAttributeID`
const IGNORE: u32 = 0;
const WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const SYNC_POLICY: u32 = 3;
const CLUSTER: u32 = 4;
const CLUSTER_POLICY: u32 = 5;
const PRIORITY: u32 = 8;
const DOMAIN_MAP: u32 = 9;
const DOMAIN: u32 = 10;

pub(crate) const CONSTANTS: &[(&str, u32)] = &[
    ("hipLaunchAttributeAccessPolicyWindow", WINDOW),
    ("hipLaunchAttributeCooperative", COOPERATIVE),
    ("hipLaunchAttributeSynchronizationPolicy", SYNC_POLICY),
    ("hipLaunchAttributePriority", PRIORITY),
    ("hipLaunchAttributeMemSyncDomainMap", DOMAIN_MAP),
    ("hipLaunchAttributeMemSyncDomain", DOMAIN),
];

fn unknown() -> ironwave_api_hip::Error {
    invalid("the attribute is unknown, or does not apply here")
}

fn set_hint(hints: &mut LaunchHints, id: u32, value: Opt<u32>) -> Result {
    match id {
        WINDOW => hints.window = value.cast().get()?,
        SYNC_POLICY => hints.sync_policy = value.get()?.try_into()?,
        PRIORITY => hints.priority = value.cast().get()?,
        DOMAIN_MAP => hints.domain_map = value.cast().get()?,
        DOMAIN if value.get()? <= 1 => hints.is_remote = value.get()? == 1,
        _ => return Err(unknown()),
    }
    Ok(())
}

fn get_hint(hints: &LaunchHints, id: u32, value: Out<u32>) -> Result {
    match id {
        WINDOW => value.cast().set(hints.window),
        SYNC_POLICY => value.set(hints.sync_policy as u32),
        PRIORITY => value.cast().set(hints.priority),
        DOMAIN_MAP => value.cast().set(hints.domain_map),
        DOMAIN => value.set(hints.is_remote.into()),
        _ => Err(unknown()),
    }
}

fn apply(launch: &mut KernelNodeParams, id: u32, value: Opt<u32>) -> Result {
    match id {
        COOPERATIVE => {
            launch.hints.cooperative = value.cast().get()?;
            launch.cooperative = launch.hints.cooperative != 0;
            Ok(())
        }
        IGNORE | CLUSTER_POLICY => Ok(()),
        CLUSTER => {
            let is_single = value.list(3)?.iter().all(|&blocks| blocks <= 1);
            ErrorCode::InvalidClusterSize.unless(is_single, "the device has no clusters")
        }
        _ => set_hint(&mut launch.hints, id, value),
    }
}

pub(super) fn apply_all(launch: &mut KernelNodeParams, list: Opt<Attribute>, count: u32) -> Result {
    let mut all = list.list(count as usize)?.into_iter();
    all.try_for_each(|mut it| apply(launch, it.id, Opt::to(&mut it.val).cast()))
}

fn kernel_node(node: GraphNode) -> Result<KernelNodeParams> {
    match hip()?.graph_node_get_params(node)? {
        NodeParams::Kernel(launch) => Ok(launch),
        _ => Err(invalid("the node is of another kind")),
    }
}

/// Gives `launch` the attributes of a kernel node, which its parameters do not include.
pub(crate) fn inherit(launch: &mut KernelNodeParams, node: GraphNode) -> Result {
    kernel_node(node)
        .map(|from| (launch.cooperative, launch.hints) = (from.cooperative, from.hints))
}

fn change_node(node: GraphNode, change: impl FnOnce(&mut KernelNodeParams) -> Result) -> Result {
    let mut launch = kernel_node(node)?;
    change(&mut launch)?;
    // SAFETY: the kernel and its arguments are those that the node had.
    unsafe { hip()?.graph_node_set_params(node, NodeParams::Kernel(launch)) }
}

/// How many blocks of a launch the device holds at once.
fn resident_blocks(function: DevicePtr, config: In<Config>) -> Result<usize> {
    let (hip, function, it) = (hip()?, kernel(function)?, config.get()?);
    let mut launch = KernelNodeParams::new(function, it.gridDim, it.blockDim, &[]);
    apply_all(&mut launch, it.attrs, it.numAttrs)?;
    let Dim3 { x, y, z } = it.blockDim;
    let threads = x.saturating_mul(y).saturating_mul(z) as usize;
    let each =
        hip.occupancy_max_active_blocks_per_multiprocessor(function, threads, it.dynamicSmemBytes)?;
    Ok(each
        * hip
            .get_device_properties(hip.get_device())?
            .multi_processor_count)
}

entry_points! {
    "Attributes of launches, streams and kernel nodes";

    /// All but the cooperative attribute are kept, and change nothing.
    fn hipGraphKernelNodeSetAttribute(node: GraphNode, id: u32, value: Opt<u32>) {
        require(id != IGNORE && id != SYNC_POLICY, "the attribute does not apply to a node")?;
        change_node(node, |launch| apply(launch, id, value))
    }

    fn hipGraphKernelNodeGetAttribute(node: GraphNode, id: u32, value: Out<u32>) {
        let launch = kernel_node(node)?;
        match id {
            COOPERATIVE if launch.hints.cooperative != 0 => value.cast().set(launch.hints.cooperative),
            COOPERATIVE => value.set(launch.cooperative.into()),
            SYNC_POLICY => Err(unknown()),
            _ => get_hint(&launch.hints, id, value),
        }
    }

    fn hipGraphKernelNodeCopyAttributes(src: GraphNode, dst: GraphNode) {
        change_node(dst, |launch| inherit(launch, src))
    }

    /// The attributes are kept, and change nothing.
    fn hipStreamSetAttribute(stream: CStream, id: u32, value: Opt<u32>) {
        let mut hints = hip()?.stream_get_attributes(stream.get())?;
        set_hint(&mut hints, id, value)?;
        hip()?.stream_set_attributes(stream.get(), hints)
    }

    fn hipStreamGetAttribute(stream: CStream, id: u32, value: Out<u32>) {
        get_hint(&hip()?.stream_get_attributes(stream.get())?, id, value)
    }

    fn hipStreamCopyAttributes(dst: CStream, src: CStream) {
        hip()?.stream_set_attributes(dst.get(), hip()?.stream_get_attributes(src.get())?)
    }

    /// A cluster has one block.
    fn hipOccupancyMaxActiveClusters(clusters: Out<i32>, function: DevicePtr, config: In<Config>) {
        clusters.set(int(resident_blocks(function, config)?))
    }

    /// A cluster has one block.
    fn hipOccupancyMaxPotentialClusterSize(size: Out<i32>, function: DevicePtr, config: In<Config>) {
        size.set(int(resident_blocks(function, config)?.min(1)))
    }
}
