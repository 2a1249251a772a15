//! What the simulated device says of itself, and the targets that can only be compiled for.

use std::sync::Arc;

use ironwave_amdgpu::{Compiler, Model, Target};
use ironwave_core::{Arithmetic, Board, DeviceDetails, DeviceInfo, DeviceKind, backend};

use crate::Config;
use crate::target::Gpu;

const EXTENSIONS: &[&str] = &[
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroups",
    "cl_amd_media_ops",
    "cl_amd_media_ops2",
];

const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_device_enqueue",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

pub(crate) fn details(gpu: &Gpu, config: &Config) -> DeviceDetails {
    let model = gpu.model;
    let is_offered = |name: &&&str| model.has_images() || !name.contains("image");
    let owned = |names: &[&str]| {
        names
            .iter()
            .filter(is_offered)
            .map(|&it| it.into())
            .collect()
    };
    let ieee = Arithmetic::all() - Arithmetic::SOFTWARE - Arithmetic::EXACT_DIVIDE_SQRT;
    let mut details = DeviceDetails::default();
    details.vendor_id = 0x1002;
    details.clock_mhz = model.clock_mhz;
    details.timer_resolution = 1;
    details.cache_size = u64::from(model.cache_kib) << 10;
    details.cache_line = if model == Model::DEFAULT { 64 } else { 128 };
    details.alignment = 128;
    // Constant memory is device memory, and arguments have no fixed bound: these three are promises.
    details.constant_memory = config.memory().min(1 << 20);
    details.max_constant_arguments = 64;
    details.max_argument_bytes = 4096;
    details.max_variable_size = config.memory().min(1 << 30) as usize;
    details.printf_buffer = 4 << 20;
    details.device_queues = Some(crate::device_queue::limits());
    details.dedicated_local_memory = true;
    details.fine_grained_memory = true;
    details.partial_groups = true;
    details.linker = true;
    details.unified_memory = model.is_integrated;
    if model.has_images() {
        details.images = crate::image::limits();
    }
    details.vector_widths = [4, 2, 1, 1, 1, 1, 2];
    details.arithmetic = [ieee | Arithmetic::EXACT_DIVIDE_SQRT, ieee, ieee];
    details.sub_group_size = Some(gpu.isa.wave_sizes()[0].lanes() as usize);
    details.opencl_c.versions = vec![(1, 0), (1, 1), (1, 2), (3, 0)];
    details.opencl_c.extensions = owned(EXTENSIONS);
    details.opencl_c.features = owned(FEATURES);
    details.board = Some(board(gpu));
    details
}

fn board(gpu: &Gpu) -> Board {
    let (model, mut board) = (gpu.model, Board::default());
    board.pci_id = model.pci_id;
    board.target_id = gpu.target_id();
    board.memory_clock_mhz = model.memory_clock_mhz;
    board.memory_width = model.memory_width;
    board.dies = model.dies;
    (board.simd_width, board.registers) = if model.is_rdna() {
        (32, 256)
    } else {
        (16, 512)
    };
    board
}

/// A processor that the compiler knows and this machine is not.
struct Offline(DeviceInfo);

impl backend::Device for Offline {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }
}

pub(crate) fn offline_devices(gpu: &Gpu, config: &Config) -> Vec<Arc<dyn backend::Device>> {
    let device = |target: Target| {
        let mut info = crate::device::describe(gpu, config);
        info.details.board = None;
        info.name = target.to_string();
        info.target = Some(target.to_string());
        info.kind = DeviceKind::Gpu;
        info.compute_units = 1;
        info.wave_size = Some(target.default_wave_size());
        info.details.sub_group_size = Some(target.default_wave_size() as usize);
        Arc::new(Offline(info)) as _
    };
    let targets = Compiler::new().targets().into_iter();
    let absent = targets.filter(|target| target.processor() != gpu.model.processor);
    absent.map(device).collect()
}
