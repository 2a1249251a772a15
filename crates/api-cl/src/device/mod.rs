//! A device, and what of it reaches a program through this surface.

mod amd;
mod images;
mod info;

use std::sync::Arc;

use ironwave_core::{self as core, DeviceInfo, DeviceKind, Features};

use crate::consts::*;
use crate::object::object;
use crate::{Header, Platform};

/// Extensions of the kernel language alone, which work wherever the backend's compiler has them.
const LANGUAGE_EXTENSIONS: &[&str] = &[
    "cl_khr_byte_addressable_store",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_amd_media_ops",
    "cl_amd_media_ops2",
    "cl_nv_pragma_unroll",
];

/// The same for the optional features of OpenCL C 3.0.
const LANGUAGE_FEATURES: &[&str] = &[
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_work_group_collective_functions",
];

/// An OpenCL device.
pub struct Device {
    header: Header,
    platform: Arc<Platform>,
    core: core::Device,
    is_online: bool,
}

object!(Device);

impl Device {
    pub(crate) fn new(platform: Arc<Platform>, core: core::Device, is_online: bool) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            platform,
            core,
            is_online,
        })
    }

    /// Its platform.
    pub fn platform(&self) -> &Arc<Platform> {
        &self.platform
    }

    /// The runtime's device.
    pub fn core(&self) -> &core::Device {
        &self.core
    }

    /// Whether it can run commands. Programs can be built for an offline device, and no more.
    pub fn is_online(&self) -> bool {
        self.is_online
    }

    pub(crate) fn facts(&self) -> &DeviceInfo {
        self.core.info()
    }

    pub(crate) fn has(&self, features: Features) -> bool {
        self.facts().features.contains(features)
    }

    pub(crate) fn kind(&self) -> u64 {
        match self.facts().kind {
            DeviceKind::Gpu | DeviceKind::Simulated => CL_DEVICE_TYPE_GPU,
            DeviceKind::Cpu => CL_DEVICE_TYPE_CPU,
            _ => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    pub(crate) fn svm_capabilities(&self) -> u64 {
        let coarse = self.has(Features::MANAGED_MEMORY);
        let fine = coarse && self.facts().details.fine_grained_memory;
        let atomics = fine && self.has(Features::COHERENT_HOST_MEMORY);
        bits([
            (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, coarse),
            (CL_DEVICE_SVM_FINE_GRAIN_BUFFER, fine),
            (CL_DEVICE_SVM_ATOMICS, atomics),
        ])
    }

    /// The bytes at a multiple of which a sub-buffer starts: at least the size of a `long16`.
    pub(crate) fn alignment(&self) -> usize {
        self.facts().details.alignment.max(128)
    }

    /// The multiple of work-items that a work-group should have.
    pub(crate) fn group_multiple(&self) -> usize {
        self.facts().wave_size.unwrap_or(1) as usize
    }

    fn features(&self) -> Vec<&'static str> {
        let details = &self.facts().details;
        let mut features = known(LANGUAGE_FEATURES, &details.opencl_c.features);
        features.extend(details.device_queues.map(|_| "__opencl_c_device_enqueue"));
        features.extend(images::features(self.facts()));
        features.extend(details.sub_group_size.map(|_| "__opencl_c_subgroups"));
        features
    }
}

pub(crate) fn extensions(info: &DeviceInfo) -> Vec<&'static str> {
    let offered = &info.details.opencl_c.extensions;
    let mut extensions = vec![
        "cl_khr_icd",
        "cl_khr_create_command_queue",
        "cl_khr_gl_sharing",
    ];
    extensions.extend(known(LANGUAGE_EXTENSIONS, offered));
    extensions.extend(images::extensions(info));
    if info.details.sub_group_size.is_some() {
        extensions.extend(known(&["cl_khr_subgroups"], offered));
    }
    extensions.extend(amd::is_offered(info).then_some("cl_amd_device_attribute_query"));
    if info.features.contains(Features::BUS_ADDRESSABLE) {
        extensions.push("cl_amd_bus_addressable_memory");
    }
    extensions
}

fn known(ours: &[&'static str], offered: &[String]) -> Vec<&'static str> {
    let is_offered = |name: &&str| offered.iter().any(|it| it == name);
    ours.iter().copied().filter(is_offered).collect()
}

/// The union of the bits whose condition holds.
pub(crate) fn bits(choices: impl IntoIterator<Item = (u64, bool)>) -> u64 {
    let chosen = choices.into_iter().filter(|(_, holds)| *holds);
    chosen.fold(0, |all, (bit, _)| all | bit)
}
