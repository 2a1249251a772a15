//! The C structs that describe a node.

use ironwave_api_hip::{
    DevicePtr, Dim3, ErrorCode, GraphNode, KernelNodeParams, Memcpy3DParms, MemsetParams,
    NodeParams, Result,
};

use crate::StructLayout;
use crate::abi::c_structs;
use crate::fat_binary::{host_function, kernel};
use crate::launch::{Pointers, describe};
use crate::memory::copy::Copy3D;
use crate::memory::pool::PoolProps;
use crate::param::{In, Opt, invalid, require};
use crate::process::{lock, process};
use crate::stream::{CHostFn, host_fn};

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
}

pub(crate) const LAYOUTS: &[StructLayout] = &[Kernel::LAYOUT, Memset::LAYOUT, Host::LAYOUT];

/// `hipMemAllocNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Alloc {
    pub pool: PoolProps,
    pub access: [usize; 2],
    pub size: usize,
    pub ptr: DevicePtr,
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
        Ok(NodeParams::MemAlloc {
            device: self.pool.device()?,
            size: self.size,
            ptr: DevicePtr::NULL,
        })
    }
}

/// A copy as a node, which must not be empty.
pub(crate) fn copy_node(copy: Result<Memcpy3DParms>) -> Result<NodeParams> {
    let copy = copy?;
    require(copy.extent.width > 0, "the copy is empty")?;
    Ok(NodeParams::Memcpy(copy))
}

/// The union in a `hipGraphNodeParams`.
pub(crate) fn variant(params: In<u32>) -> In<u8> {
    params.cast::<u8>().at(16)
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
        8 | 9 | 14 => Err(ErrorCode::NotSupported.because("this kind of node")),
        _ => Err(invalid("the kind of node is unknown")),
    }
}
