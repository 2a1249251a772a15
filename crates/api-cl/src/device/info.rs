//! `clGetDeviceInfo`.

use ironwave_core::Features;

use super::{Device, bits, extensions};
use crate::consts::*;
use crate::object::version;
use crate::platform::{VERSION, versioned};
use crate::{Error, Info, Result};

impl Device {
    pub(super) fn query(&self, name: u32) -> Result<Info> {
        let answer = (self.identity(name))
            .or_else(|| self.limit(name))
            .or_else(|| self.device_queue_info(name))
            .or_else(|| self.capability(name))
            .or_else(|| self.language(name))
            .or_else(|| self.image_limit(name))
            .or_else(|| self.amd_attribute(name))
            .or_else(|| absent(name));
        answer.ok_or_else(|| Error::unknown_query(name))
    }

    fn identity(&self, name: u32) -> Option<Info> {
        let facts = self.facts();
        Some(match name {
            CL_DEVICE_TYPE => self.kind().into(),
            CL_DEVICE_NAME => facts.name.as_str().into(),
            CL_DEVICE_VENDOR => facts.vendor.as_str().into(),
            CL_DEVICE_VENDOR_ID => facts.details.vendor_id.into(),
            CL_DRIVER_VERSION => facts.driver.as_str().into(),
            CL_DEVICE_PROFILE => "FULL_PROFILE".into(),
            CL_DEVICE_VERSION => VERSION.into(),
            CL_DEVICE_NUMERIC_VERSION => version(3, 0).into(),
            // The specification's format, with a date that says that none has been passed.
            CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => "v0000-01-01-00".into(),
            CL_DEVICE_PLATFORM => self.platform().into(),
            CL_DEVICE_AVAILABLE => self.is_online.into(),
            CL_DEVICE_EXTENSIONS => extensions(facts).join(" ").into(),
            CL_DEVICE_EXTENSIONS_WITH_VERSION => versioned(extensions(facts), version(1, 0)),
            CL_DEVICE_REFERENCE_COUNT => 1_u32.into(),
            _ => return None,
        })
    }

    fn limit(&self, name: u32) -> Option<Info> {
        let (facts, details) = (self.facts(), &self.facts().details);
        Some(match name {
            CL_DEVICE_MAX_COMPUTE_UNITS => facts.compute_units.into(),
            CL_DEVICE_MAX_CLOCK_FREQUENCY => details.clock_mhz.into(),
            CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3_u32.into(),
            CL_DEVICE_MAX_WORK_GROUP_SIZE => facts.max_group_size.into(),
            CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::Sizes(facts.max_group_dims.into()),
            CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => self.group_multiple().into(),
            CL_DEVICE_MAX_NUM_SUB_GROUPS => {
                let count = details
                    .sub_group_size
                    .map(|it| facts.max_group_size.div_ceil(it));
                (count.unwrap_or(0) as u32).into()
            }
            CL_DEVICE_ADDRESS_BITS => 64_u32.into(),
            CL_DEVICE_GLOBAL_MEM_SIZE => facts.global_memory.into(),
            CL_DEVICE_MAX_MEM_ALLOC_SIZE => facts.max_allocation.into(),
            CL_DEVICE_GLOBAL_MEM_CACHE_TYPE if details.cache_size == 0 => CL_NONE.into(),
            CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_READ_WRITE_CACHE.into(),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => details.cache_size.into(),
            CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => details.cache_line.into(),
            CL_DEVICE_LOCAL_MEM_TYPE if details.dedicated_local_memory => CL_LOCAL.into(),
            CL_DEVICE_LOCAL_MEM_TYPE => CL_GLOBAL.into(),
            CL_DEVICE_LOCAL_MEM_SIZE => (facts.local_memory as u64).into(),
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => details.constant_memory.into(),
            CL_DEVICE_MAX_CONSTANT_ARGS => details.max_constant_arguments.into(),
            CL_DEVICE_MAX_PARAMETER_SIZE => details.max_argument_bytes.into(),
            CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
                details.max_variable_size.into()
            }
            CL_DEVICE_MEM_BASE_ADDR_ALIGN => (8 * self.alignment() as u32).into(),
            CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => 128_u32.into(),
            CL_DEVICE_PRINTF_BUFFER_SIZE => details.printf_buffer.into(),
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => details.timer_resolution.into(),
            // Zero stands for each type's own alignment.
            CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
            | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
            | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => 0_u32.into(),
            _ => return None,
        })
    }

    fn capability(&self, name: u32) -> Option<Info> {
        let details = &self.facts().details;
        Some(match name {
            CL_DEVICE_ENDIAN_LITTLE | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => true.into(),
            CL_DEVICE_ERROR_CORRECTION_SUPPORT => details.error_correction.into(),
            CL_DEVICE_HOST_UNIFIED_MEMORY => details.unified_memory.into(),
            CL_DEVICE_COMPILER_AVAILABLE => self.has(Features::OPENCL_SOURCE).into(),
            CL_DEVICE_LINKER_AVAILABLE => details.linker.into(),
            CL_DEVICE_EXECUTION_CAPABILITIES => CL_EXEC_KERNEL.into(),
            CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => {
                (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE).into()
            }
            CL_DEVICE_SVM_CAPABILITIES => self.svm_capabilities().into(),
            CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => details.partial_groups.into(),
            // That promise is what the extension adds to OpenCL 3.0's sub-groups.
            CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => extensions(self.facts())
                .contains(&"cl_khr_subgroups")
                .into(),
            _ => return None,
        })
    }

    fn language(&self, name: u32) -> Option<Info> {
        let details = &self.facts().details;
        let has = |feature: &str| self.features().contains(&feature);
        let atomics = || {
            bits([
                (
                    CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP,
                    true,
                ),
                (
                    CL_DEVICE_ATOMIC_ORDER_ACQ_REL,
                    has("__opencl_c_atomic_order_acq_rel"),
                ),
                (
                    CL_DEVICE_ATOMIC_ORDER_SEQ_CST,
                    has("__opencl_c_atomic_order_seq_cst"),
                ),
                (
                    CL_DEVICE_ATOMIC_SCOPE_DEVICE,
                    has("__opencl_c_atomic_scope_device"),
                ),
                (
                    CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
                    has("__opencl_c_atomic_scope_all_devices"),
                ),
            ])
        };
        let width = |index: usize| Info::from(details.vector_widths[index]);
        let versions = details.opencl_c.versions.iter();
        Some(match name {
            CL_DEVICE_OPENCL_C_VERSION => {
                // It names the newest version that is a superset of all before it, which 3.0 is not.
                let newest = versions.filter(|(major, _)| *major < 2).max();
                let (major, minor) = newest.unwrap_or(&(1, 2));
                format!("OpenCL C {major}.{minor} Ironwave").into()
            }
            CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
                // OpenCL C 2.0 cannot be without pipes.
                let versions = versions.filter(|(major, _)| *major != 2);
                let named = |&(major, minor)| ("OpenCL C".to_owned(), version(major, minor));
                Info::Versions(versions.map(named).collect())
            }
            CL_DEVICE_OPENCL_C_FEATURES => versioned(self.features(), version(3, 0)),
            CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => atomics().into(),
            CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
                (atomics() | CL_DEVICE_ATOMIC_ORDER_ACQ_REL).into()
            }
            CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => {
                has("__opencl_c_generic_address_space").into()
            }
            CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
                has("__opencl_c_work_group_collective_functions").into()
            }
            // Core's bits are OpenCL's.
            CL_DEVICE_SINGLE_FP_CONFIG => details.arithmetic[0].bits().into(),
            CL_DEVICE_DOUBLE_FP_CONFIG => details.arithmetic[1].bits().into(),
            CL_DEVICE_HALF_FP_CONFIG => details.arithmetic[2].bits().into(),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => width(0),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => {
                width(1)
            }
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT => width(2),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG => width(3),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => {
                width(4)
            }
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
                width(5)
            }
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => width(6),
            _ => return None,
        })
    }
}

/// What OpenCL 3.0 has a device answer for the optional parts that it lacks.
fn absent(name: u32) -> Option<Info> {
    Some(match name {
        CL_DEVICE_PIPE_SUPPORT
        | CL_DEVICE_MAX_PIPE_ARGS
        | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | CL_DEVICE_PIPE_MAX_PACKET_SIZE
        | CL_DEVICE_PARTITION_MAX_SUB_DEVICES => Info::Uint(0),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => Info::Ulong(0),
        CL_DEVICE_IL_VERSION | CL_DEVICE_BUILT_IN_KERNELS => "".into(),
        CL_DEVICE_ILS_WITH_VERSION | CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => {
            Info::Versions(Vec::new())
        }
        CL_DEVICE_PARENT_DEVICE => Info::Object(None),
        CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_TYPE => Info::Sizes(vec![0]),
        _ => return None,
    })
}
