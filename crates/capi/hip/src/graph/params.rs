//! The C structs that describe a node.

use ironwave_api_hip::{
    Ctx, DevicePtr, Dim3, ErrorCode, GraphNode, KernelNodeParams, Location, MemAccess,
    Memcpy3DParms, MemsetParams, NodeParams, Result,
};

use crate::abi::c_structs;
use crate::fat_binary::{host_function, kernel};
use crate::launch::{Pointers, describe};
use crate::memory::batch::PaddedMemOp;
use crate::memory::copy::Copy3D;
use crate::memory::pool::{AccessDesc, MemLocation, PINNED, PoolProps};
use crate::param::{In, Opt, invalid, require};
use crate::process::{hip, lock, process};
use crate::stream::{CHostFn, host_fn};
use crate::{Abi, StructLayout};

c_structs! {
    Kernel = "hipKernelNodeParams" {
        blockDim: Dim3,
        extra: Pointers,
        func: DevicePtr,
        gridDim: Dim3,
        kernelParams: Pointers,
        sharedMemBytes: u32,
    }

    Memset = "hipMemsetParams" {
        dst: DevicePtr,
        elementSize: u32,
        height: usize,
        pitch: usize,
        value: u32,
        width: usize,
    }

    Host = "hipHostNodeParams" {
        fn_: CHostFn,
        userData: DevicePtr,
    }

    DriverMemset = "HIP_MEMSET_NODE_PARAMS" {
        dst: DevicePtr,
        pitch: usize,
        value: u32,
        elementSize: u32,
        width: usize,
        height: usize,
    }

    Alloc = "hipMemAllocNodeParams" {
        poolProps: PoolProps,
        accessDescs: Opt<AccessDesc>,
        accessDescCount: usize,
        bytesize: usize,
        dptr: DevicePtr,
    }

    Batch = "hipBatchMemOpNodeParams" {
        ctx: Ctx,
        count: u32,
        paramArray: Opt<PaddedMemOp>,
        flags: u32,
    }

    Any = "hipGraphNodeParams" {
        type_: u32,
        reserved0: [u32; 3],
        reserved1: [u64; 29],
        reserved2: u64,
    }
}

pub(crate) fn layouts(abi: Abi) -> Vec<StructLayout> {
    let mut layouts = vec![Kernel::LAYOUT, Memset::LAYOUT, Host::LAYOUT];
    if abi > Abi::V5 {
        layouts.extend([Alloc::LAYOUT, Batch::LAYOUT, Any::LAYOUT]);
    }
    layouts.extend((abi == Abi::V6).then_some(DriverMemset::LAYOUT));
    layouts
}

impl Kernel {
    pub fn decode(self) -> Result<NodeParams> {
        require(!self.func.is_null(), "the function is null")?;
        let shape = (self.gridDim, self.blockDim, self.sharedMemBytes as usize);
        describe(kernel(self.func)?, shape, self.kernelParams, self.extra).map(NodeParams::Kernel)
    }

    pub fn encode(node: GraphNode, launch: &KernelNodeParams) -> Result<Self> {
        let func = host_function(launch.func)?;
        let aligned = |bytes: &[u8]| -> Vec<u128> {
            let word = |chunk: &[u8]| {
                let mut word = [0; 16];
                word[..chunk.len()].copy_from_slice(chunk);
                u128::from_ne_bytes(word)
            };
            bytes.chunks(16).map(word).collect()
        };
        let values: Vec<Vec<u128>> = launch.args.iter().map(aligned).collect();
        let mut lent = lock(&process()?.lent);
        let (kept, addresses) = lent.arguments.entry(node).or_default();
        // Pointers from an earlier call stay good while the node has not changed.
        if *kept != values {
            *kept = values;
        }
        addresses.clear();
        addresses.extend(
            kept.iter_mut()
                .map(|value| DevicePtr::from(value.as_mut_ptr())),
        );
        Ok(Self {
            blockDim: launch.block_dim,
            extra: Opt::null(),
            func,
            gridDim: launch.grid_dim,
            kernelParams: Opt::to(addresses).cast(),
            sharedMemBytes: launch.shared_mem_bytes as u32,
        })
    }
}

impl Memset {
    pub fn decode(self) -> Result<NodeParams> {
        require(self.width > 0 && self.height > 0, "the fill is empty")?;
        let mut fill =
            MemsetParams::linear(self.dst, self.value, self.elementSize as usize, self.width);
        (fill.dst.pitch, fill.dst.ysize, fill.extent.height) =
            (self.pitch, self.height, self.height);
        Ok(NodeParams::Memset(fill))
    }

    pub fn encode(fill: &MemsetParams) -> Self {
        Self {
            dst: fill.dst.ptr,
            elementSize: fill.element_size as u32,
            height: fill.extent.height,
            pitch: fill.dst.pitch,
            value: fill.value,
            width: fill.extent.width,
        }
    }
}

impl Host {
    pub fn decode(self) -> Result<NodeParams> {
        host_fn(self.fn_, self.userData).map(NodeParams::Host)
    }
}

impl Alloc {
    pub fn decode(self) -> Result<NodeParams> {
        for access in self.accessDescs.list(self.accessDescCount)? {
            let is_device = access.location.device()? < hip()?.get_device_count();
            require(is_device, "access is given to no device")?;
            MemAccess::try_from(access.flags)?;
        }
        Ok(NodeParams::MemAlloc {
            device: self.poolProps.device()?,
            size: self.bytesize,
            ptr: DevicePtr::NULL,
        })
    }

    /// Gives other devices their access, and keeps what `NodeParams` has no place for.
    pub fn note_added(self, node: GraphNode) -> Result {
        let mut devices = Vec::new();
        for access in self.accessDescs.list(self.accessDescCount)? {
            if MemAccess::try_from(access.flags)? != MemAccess::None {
                devices.push(access.location.device()?);
            }
        }
        hip()?.graph_mem_set_access(node, &devices)?;
        let given = (
            self.poolProps,
            self.accessDescs.address(),
            self.accessDescCount,
        );
        lock(&process()?.lent).allocations.insert(node, given);
        Ok(())
    }

    pub fn encode(
        node: GraphNode,
        device: usize,
        bytesize: usize,
        dptr: DevicePtr,
    ) -> Result<Self> {
        let plain = PoolProps {
            allocType: PINNED,
            location: MemLocation::new(Location::Device(device)),
            ..PoolProps::default()
        };
        let given = lock(&process()?.lent).allocations.get(&node).copied();
        let (poolProps, list, accessDescCount) = given.unwrap_or((plain, DevicePtr::NULL, 0));
        Ok(Self {
            poolProps,
            accessDescs: list.into(),
            accessDescCount,
            bytesize,
            dptr,
        })
    }
}

impl Batch {
    pub fn decode(self) -> Result<NodeParams> {
        PaddedMemOp::decode_all(self.paramArray, self.count, self.flags).map(NodeParams::BatchMemOp)
    }

    pub fn encode(node: GraphNode, ops: &[NodeParams]) -> Result<Self> {
        let ops: Option<Vec<_>> = ops.iter().map(PaddedMemOp::encode).collect();
        let ops = ops.ok_or_else(|| invalid("the node is of another kind"))?;
        let ctx = hip()?.ctx_get_current();
        let mut lent = lock(&process()?.lent);
        let kept = lent.batches.entry(node).or_default();
        // This keeps the address that an earlier call gave, while the length is the same.
        kept.clone_from(&ops);
        Ok(Self {
            ctx,
            count: ops.len() as u32,
            paramArray: Opt::to(kept),
            flags: 0,
        })
    }
}

/// The fill of a driver's call, which has a struct of its own before ROCm 7.
pub(crate) fn decode_driver_memset(params: In<Memset>) -> Result<NodeParams> {
    if Abi::is_7() {
        return params.get()?.decode();
    }
    let DriverMemset {
        dst,
        pitch,
        value,
        elementSize,
        width,
        height,
    } = params.cast().get()?;
    Memset {
        dst,
        elementSize,
        height,
        pitch,
        value,
        width,
    }
    .decode()
}

/// A copy as a node, which must not be empty.
pub(crate) fn copy_node(copy: Result<Memcpy3DParms>) -> Result<NodeParams> {
    let copy = copy?;
    require(copy.extent.width > 0, "the copy is empty")?;
    Ok(NodeParams::Memcpy(copy))
}

/// The union in a `hipGraphNodeParams`.
pub(crate) fn variant(params: In<u32>) -> In<u8> {
    params.cast::<u8>().at(std::mem::offset_of!(Any, reserved1))
}

/// Reads a `hipGraphNodeParams`, which only ROCm 6 and later have.
pub(crate) fn decode_any(params: In<u32>) -> Result<NodeParams> {
    let body = variant(params);
    match params.get()? {
        0 => body.cast::<Kernel>().get()?.decode(),
        1 => copy_node(body.at(16).cast::<Copy3D>().get()?.decode()),
        2 => body.cast::<Memset>().get()?.decode(),
        3 => body.cast::<Host>().get()?.decode(),
        4 => body.cast().get().map(NodeParams::Graph),
        5 => Ok(NodeParams::Empty),
        6 => body.cast().get().map(NodeParams::WaitEvent),
        7 => body.cast().get().map(NodeParams::EventRecord),
        10 => body.cast::<Alloc>().get()?.decode(),
        11 => body.cast().get().map(NodeParams::MemFree),
        14 => body.cast::<Batch>().get()?.decode(),
        8 | 9 => Err(ErrorCode::NotSupported.because("a node of external semaphores")),
        _ => Err(invalid("the kind of node is unknown")),
    }
}
