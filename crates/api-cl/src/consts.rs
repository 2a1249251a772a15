//! The constants of OpenCL's headers, and those of AMD's extensions that they lack.
#![expect(missing_docs, reason = "the specification defines each name")]

pub use opencl_sys::*;

pub const CL_DEVICE_DOUBLE_FP_CONFIG: u32 = 0x1032;
pub const CL_DEVICE_HALF_FP_CONFIG: u32 = 0x1033;

pub const CL_CONTEXT_COMMAND_INTERCEPT_CALLBACK_AMD: isize = 0x403D;
pub const CL_CONTEXT_OFFLINE_DEVICES_AMD: isize = 0x403F;
pub const CL_QUEUE_COMMAND_INTERCEPT_ENABLE_AMD: u64 = 1 << 63;

pub const CL_MEM_BUS_ADDRESSABLE_AMD: u64 = 1 << 30;
pub const CL_MEM_EXTERNAL_PHYSICAL_AMD: u64 = 1 << 31;
pub const CL_COMMAND_WAIT_SIGNAL_AMD: u32 = 0x4080;
pub const CL_COMMAND_WRITE_SIGNAL_AMD: u32 = 0x4081;
pub const CL_COMMAND_MAKE_BUFFERS_RESIDENT_AMD: u32 = 0x4082;

pub const CL_CONTEXT_D3D10_DEVICE_KHR: isize = 0x4014;
pub const CL_CONTEXT_D3D11_DEVICE_KHR: isize = 0x401D;
pub const CL_CONTEXT_ADAPTER_D3D9_KHR: isize = 0x2025;
pub const CL_CONTEXT_ADAPTER_D3D9EX_KHR: isize = 0x2026;
pub const CL_CONTEXT_ADAPTER_DXVA_KHR: isize = 0x2027;
pub const CL_INVALID_D3D10_DEVICE_KHR: i32 = -1002;
pub const CL_INVALID_D3D11_DEVICE_KHR: i32 = -1006;
pub const CL_INVALID_DX9_MEDIA_ADAPTER_KHR: i32 = -1010;
