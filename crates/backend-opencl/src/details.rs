//! Reads the facts about a device that only programs ask for.

use ironwave_core::{Arithmetic, DeviceDetails};
use opencl_sys as cl;

use crate::device::fact;
use crate::sys::Raw;

/// `CL_DEVICE_DOUBLE_FP_CONFIG` and `CL_DEVICE_HALF_FP_CONFIG` follow `float`'s.
const ARITHMETIC: [u32; 3] = [cl::CL_DEVICE_SINGLE_FP_CONFIG, 0x1032, 0x1033];
const VECTOR_WIDTHS: [u32; 7] = [
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR,
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT,
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT,
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
    cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
];

/// A driver that is too old for a query leaves its field at zero.
pub(crate) fn read(id: Raw, extensions: &str, wave_size: Option<u32>) -> DeviceDetails {
    let word = |what: u32| fact(id, what).value::<u32>().unwrap_or(0);
    let long = |what: u32| fact(id, what).value::<u64>().unwrap_or(0);
    let size = |what: u32| fact(id, what).value::<usize>().unwrap_or(0);
    let mut details = DeviceDetails::default();
    details.vendor_id = word(cl::CL_DEVICE_VENDOR_ID);
    details.clock_mhz = word(cl::CL_DEVICE_MAX_CLOCK_FREQUENCY);
    details.timer_resolution = size(cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION);
    details.cache_size = long(cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    details.cache_line = word(cl::CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE);
    details.alignment = word(cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN) as usize / 8;
    details.constant_memory = long(cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE);
    details.max_constant_arguments = word(cl::CL_DEVICE_MAX_CONSTANT_ARGS);
    details.max_argument_bytes = size(cl::CL_DEVICE_MAX_PARAMETER_SIZE);
    details.max_variable_size = size(cl::CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE);
    details.printf_buffer = size(cl::CL_DEVICE_PRINTF_BUFFER_SIZE);
    details.device_queues = crate::device_queue::limits(id);
    details.dedicated_local_memory = word(cl::CL_DEVICE_LOCAL_MEM_TYPE) == cl::CL_LOCAL;
    details.error_correction = word(cl::CL_DEVICE_ERROR_CORRECTION_SUPPORT) != 0;
    details.unified_memory = word(cl::CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
    details.linker = word(cl::CL_DEVICE_LINKER_AVAILABLE) != 0;
    details.vector_widths = VECTOR_WIDTHS.map(word);
    // Core's bits are OpenCL's.
    details.arithmetic = ARITHMETIC.map(|what| Arithmetic::from_bits_truncate(long(what)));
    let has_sub_groups = word(cl::CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0;
    details.sub_group_size = wave_size.filter(|_| has_sub_groups).map(|it| it as usize);

    let dialect = &mut details.opencl_c;
    dialect.extensions = extensions.split_whitespace().map(str::to_owned).collect();
    let features = named_versions(id, cl::CL_DEVICE_OPENCL_C_FEATURES).into_iter();
    dialect.features = features.map(|(name, _)| name).collect();
    let versions = named_versions(id, cl::CL_DEVICE_OPENCL_C_ALL_VERSIONS).into_iter();
    dialect.versions = versions
        .map(|(_, it)| (it >> 22, it >> 12 & 0x3ff))
        .collect();
    if dialect.versions.is_empty() {
        dialect.versions = vec![(1, 0), (1, 1), (1, 2)];
        let newest = fact(id, cl::CL_DEVICE_OPENCL_C_VERSION).text();
        let has_2 = newest.is_ok_and(|text| text.starts_with("OpenCL C 2."));
        dialect.versions.extend(has_2.then_some((2, 0)));
    }
    dialect.versions.sort_unstable();
    details
}

/// A list of `cl_name_version`.
fn named_versions(id: Raw, what: u32) -> Vec<(String, u32)> {
    let bytes = fact(id, what).list::<u8>().unwrap_or_default();
    let entry = |&[a, b, c, d, ref name @ ..]: &[u8; 68]| {
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        let name = String::from_utf8_lossy(name).into_owned();
        (name, u32::from_ne_bytes([a, b, c, d]))
    };
    bytes.as_chunks().0.iter().map(entry).collect()
}
