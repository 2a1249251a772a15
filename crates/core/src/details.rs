//! The facts about a device that programs ask for, and that core itself does not act on.

/// Further facts about a device: its caches, its arithmetic and its kernel language.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceDetails {
    /// The PCI id of its maker, or 0.
    pub vendor_id: u32,
    /// Its highest clock rate, in MHz.
    pub clock_mhz: u32,
    /// The resolution of [`Timestamps`](crate::Timestamps), in nanoseconds.
    pub timer_resolution: usize,
    /// The cache before device memory, in bytes.
    pub cache_size: u64,
    /// One line of that cache, in bytes.
    pub cache_line: u32,
    /// The multiple of bytes at which every allocation starts.
    pub alignment: usize,
    /// The largest buffer that a kernel can take as constant memory, in bytes.
    pub constant_memory: u64,
    /// The most such buffers that a kernel can take.
    pub max_constant_arguments: u32,
    /// The most bytes that a kernel's arguments can have together.
    pub max_argument_bytes: usize,
    /// The largest writable program-scope variable in bytes, or 0 if there can be none.
    pub max_variable_size: usize,
    /// What one launch can print, in bytes.
    pub printf_buffer: usize,
    /// What it offers for kernels that enqueue kernels, if anything.
    pub device_queues: Option<crate::DeviceQueueLimits>,
    /// Whether local memory is hardware of its own, and not a part of device memory.
    pub dedicated_local_memory: bool,
    /// Whether its memory corrects errors.
    pub error_correction: bool,
    /// Whether device memory is the host's memory.
    pub unified_memory: bool,
    /// Whether pinned memory has one address for the host and for kernels, and needs no map.
    pub fine_grained_memory: bool,
    /// Whether it can run work-groups that do not divide the grid.
    pub partial_groups: bool,
    /// Whether [`Runtime::translate`](crate::Runtime::translate) makes and links objects for it.
    pub linker: bool,
    /// The best number of lanes in a vector of 8-, 16-, 32- and 64-bit integers, and of `float`,
    /// `double` and `half`. It is 0 for a type that the device lacks.
    pub vector_widths: [u32; 7],
    /// How it computes with `float`, `double` and `half`.
    pub arithmetic: [Arithmetic; 3],
    /// The work-items of a whole sub-group, where kernels can use sub-groups and all have one size.
    pub sub_group_size: Option<usize>,
    /// What it allows of images.
    pub images: crate::ImageLimits,
    /// The OpenCL C that it builds.
    pub opencl_c: Dialect,
    /// What only the data sheet of an AMD GPU says. The simulator knows it.
    pub board: Option<Board>,
}

/// The facts about an AMD GPU that its own runtimes and tools report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Board {
    /// Its PCI device id.
    pub pci_id: u32,
    /// Its target with its features, such as `gfx90a:sramecc+:xnack-`.
    pub target_id: String,
    /// The clock of its memory, in MHz.
    pub memory_clock_mhz: u32,
    /// The bits of its memory's bus.
    pub memory_width: u32,
    /// The dies that hold its compute units.
    pub dies: u32,
    /// The lanes of each of a compute unit's four SIMD units.
    pub simd_width: u32,
    /// The most vector registers of a work-item, with those for accumulation.
    pub registers: u32,
}

/// The versions, extensions and optional features of a kernel language that a compiler accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialect {
    /// The major and minor versions, ascending.
    pub versions: Vec<(u32, u32)>,
    /// The extensions, such as `cl_khr_fp64`.
    pub extensions: Vec<String>,
    /// The macros of the optional features, such as `__opencl_c_subgroups`.
    pub features: Vec<String>,
}

bitflags::bitflags! {
    /// The parts of IEEE 754 that a device has for one floating-point type.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Arithmetic: u64 {
        /// Subnormal numbers.
        const DENORMALS = 1 << 0;
        /// Infinities and NaNs.
        const INF_NAN = 1 << 1;
        /// Rounding to the nearest even number.
        const ROUND_TO_NEAREST = 1 << 2;
        /// Rounding towards zero.
        const ROUND_TO_ZERO = 1 << 3;
        /// Rounding towards either infinity.
        const ROUND_TO_INF = 1 << 4;
        /// A fused multiply-add.
        const FMA = 1 << 5;
        /// Even the basic operations are done in software.
        const SOFTWARE = 1 << 6;
        /// Division and square root can be rounded correctly.
        const EXACT_DIVIDE_SQRT = 1 << 7;
    }
}
