//! What a device answers about images.

use ironwave_core::{DeviceInfo, Features};

use super::{Device, known};
use crate::Info;
use crate::consts::*;

impl Device {
    /// A device with no images has limits of zero.
    pub(super) fn image_limit(&self, name: u32) -> Option<Info> {
        let (limits, has_images) = (&self.facts().details.images, self.has(Features::IMAGES));
        Some(match name {
            CL_DEVICE_IMAGE_SUPPORT => has_images.into(),
            CL_DEVICE_MAX_READ_IMAGE_ARGS => limits.arguments[0].into(),
            CL_DEVICE_MAX_WRITE_IMAGE_ARGS => limits.arguments[1].into(),
            CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => limits.arguments[2].into(),
            CL_DEVICE_MAX_SAMPLERS => limits.samplers.into(),
            CL_DEVICE_IMAGE2D_MAX_WIDTH => limits.size_2d[0].into(),
            CL_DEVICE_IMAGE2D_MAX_HEIGHT => limits.size_2d[1].into(),
            CL_DEVICE_IMAGE3D_MAX_WIDTH => limits.size_3d[0].into(),
            CL_DEVICE_IMAGE3D_MAX_HEIGHT => limits.size_3d[1].into(),
            CL_DEVICE_IMAGE3D_MAX_DEPTH => limits.size_3d[2].into(),
            CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => limits.buffer_pixels.into(),
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => limits.layers.into(),
            // Both count pixels, and any rows of a buffer can be an image.
            CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
                u32::from(has_images).into()
            }
            _ => return None,
        })
    }
}

pub(super) fn extensions(info: &DeviceInfo) -> Vec<&'static str> {
    if !info.features.contains(Features::IMAGES) {
        return Vec::new();
    }
    let ours = ["cl_khr_3d_image_writes", "cl_khr_depth_images"];
    let mut extensions = known(&ours, &info.details.opencl_c.extensions);
    extensions.push("cl_khr_image2d_from_buffer");
    extensions
}

pub(super) fn features(info: &DeviceInfo) -> Vec<&'static str> {
    let ours = [
        "__opencl_c_images",
        "__opencl_c_3d_image_writes",
        "__opencl_c_read_write_images",
    ];
    match info.features.contains(Features::IMAGES) {
        true => known(&ours, &info.details.opencl_c.features),
        false => Vec::new(),
    }
}
