//! The facts about a device, read once when its backend opens.

/// A device's name, limits and features.
///
/// A backend starts from [`DeviceInfo::default`] and sets every field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// The name of its platform. A context holds devices of one platform.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// The instruction set, such as `gfx90a`, where it is known.
    pub target: Option<String>,
    /// The kind of hardware.
    pub kind: DeviceKind,
    /// The number of compute units.
    pub compute_units: u32,
    /// The number of work-items that run in lockstep, where it is known.
    pub wave_size: Option<u32>,
    /// The most work-items in one work-group.
    pub max_group_size: usize,
    /// The largest work-group in x, y and z.
    pub max_group_dims: [usize; 3],
    /// The largest grid in x, y and z, in work-items.
    pub max_grid_dims: [u64; 3],
    /// Local memory of one work-group, in bytes.
    pub local_memory: usize,
    /// Device memory, in bytes.
    pub global_memory: u64,
    /// The largest single allocation, in bytes.
    pub max_allocation: u64,
    /// What it supports beyond the basics.
    pub features: Features,
    /// The facts that only programs ask for.
    pub details: crate::DeviceDetails,
}

/// The kind of hardware behind a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A real GPU.
    Gpu,
    /// The host's processor.
    Cpu,
    /// A simulated GPU.
    Simulated,
    /// Anything else.
    #[default]
    Other,
}

bitflags::bitflags! {
    /// The optional capabilities of a device.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u64 {
        /// Kernels can use `double`.
        const DOUBLE = 1 << 0;
        /// Kernels can compute with `half`.
        const HALF = 1 << 1;
        /// It can allocate [`MemoryKind::Managed`](crate::MemoryKind::Managed) memory.
        const MANAGED_MEMORY = 1 << 2;
        /// The host sees a running kernel's writes to host-visible memory, and the reverse.
        const COHERENT_HOST_MEMORY = 1 << 3;
        /// It builds OpenCL C, given a compiler.
        const OPENCL_SOURCE = 1 << 4;
        /// It builds HIP source, given a compiler.
        const HIP_SOURCE = 1 << 5;
        /// It loads AMD code objects.
        const CODE_OBJECTS = 1 << 6;
        /// The host can reach a program's variables by name.
        const PROGRAM_VARIABLES = 1 << 7;
        /// Its queues wait on a value by themselves, and doing so blocks no other queue.
        /// Without this, core polls the value.
        const NATIVE_VALUE_WAIT = 1 << 8;
        /// It runs [cooperative](crate::Grid::with_cooperative) grids.
        const COOPERATIVE_LAUNCH = 1 << 9;
        /// Addresses can be [reserved](crate::surface::Reservation), and given memory later.
        const VIRTUAL_MEMORY = 1 << 10;
        /// It has [images](crate::Image) and samplers.
        const IMAGES = 1 << 16;
        /// It has [bus buffers](crate::Context::bus_buffer), and writes other devices'.
        const BUS_ADDRESSABLE = 1 << 20;
    }
}
