//! The parameters of a kernel, as the driver reports them and as a binary stores them.

use std::fmt::Write;

use ironwave_core::{Error, ImageAccess, Param, ParamKind, Qualifiers, Result};
use opencl_sys as cl;
use serde::{Deserialize, Serialize};

use super::input::Input;
use super::native::Built;
use crate::context::Shared;
use crate::sys::{self, Call, call, query};

/// The largest value whose size is searched for. Drivers allow 1 to 4 KiB for all arguments.
const LARGEST_VALUE: usize = 4096;

// These three types are stored in binaries: a change to them needs a new container version.

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Signature {
    pub name: String,
    params: Vec<Parameter>,
    pub attributes: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Parameter {
    name: String,
    type_name: String,
    takes: Takes,
    /// OpenCL's bits for `const`, `restrict` and `volatile`.
    qualifiers: u8,
    is_constant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Takes {
    Memory { read_only: bool },
    Local,
    Value { size: Option<usize> },
    Opaque,
    Image { reads: bool, writes: bool },
    Sampler,
}

impl Signature {
    pub fn read_all(built: &Built) -> Result<Vec<Self>> {
        let read = |name: String| -> Result<Self> {
            let kernel = built.kernel(&name)?;
            let raw = kernel.raw();
            // SAFETY: the kernel is alive.
            let count = unsafe { query!(clGetKernelInfo(raw, cl::CL_KERNEL_NUM_ARGS)) };
            let params = (0..count.value()?).map(|index| Parameter::read(&kernel, index));
            let params = params.collect::<Call<_>>().map_err(|refusal| {
                Error::Unsupported(format!(
                    "the driver does not describe the parameters of kernel `{name}`, so its \
                     arguments cannot be checked: {}",
                    Error::from(refusal)
                ))
            })?;
            // SAFETY: the kernel is alive.
            let attributes = unsafe { query!(clGetKernelInfo(raw, cl::CL_KERNEL_ATTRIBUTES)) };
            let attributes = attributes.text().unwrap_or_default();
            Ok(Self {
                name,
                params,
                attributes,
            })
        };
        built.kernel_names()?.into_iter().map(read).collect()
    }

    pub fn params(&self) -> Vec<Param> {
        let convert = |ours: &Parameter| {
            let mut param = Param::new(match ours.takes {
                Takes::Memory { read_only } => ParamKind::Memory { read_only },
                Takes::Opaque if ours.type_name == "queue_t" => ParamKind::Queue,
                Takes::Local => ParamKind::Local {
                    align: built_in_size(ours.type_name.trim_end_matches('*')).unwrap_or(1),
                },
                Takes::Value { size } => ParamKind::Value { size },
                Takes::Opaque => ParamKind::Opaque,
                Takes::Image { reads, writes } => ParamKind::Image {
                    access: match (reads, writes) {
                        (_, false) => ImageAccess::Read,
                        (false, true) => ImageAccess::Write,
                        (true, true) => ImageAccess::ReadWrite,
                    },
                },
                Takes::Sampler => ParamKind::Sampler,
            });
            let known = |text: &String| (!text.is_empty()).then(|| text.clone());
            param.name = known(&ours.name);
            param.type_name = known(&ours.type_name);
            // Core's first three bits are OpenCL's.
            param.qualifiers = Qualifiers::from_bits_truncate(ours.qualifiers.into());
            param
                .qualifiers
                .set(Qualifiers::CONSTANT_SPACE, ours.is_constant);
            param
        };
        self.params.iter().map(convert).collect()
    }
}

impl Parameter {
    fn read(kernel: &sys::Kernel, index: u32) -> Call<Self> {
        let raw = kernel.raw();
        // SAFETY: the kernel is alive.
        let fact = |what: u32| unsafe { query!(clGetKernelArgInfo(raw, index, what)) };
        let type_name = fact(cl::CL_KERNEL_ARG_TYPE_NAME).text()?;
        let space: u32 = fact(cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER).value()?;
        let access: u32 = fact(cl::CL_KERNEL_ARG_ACCESS_QUALIFIER).value()?;
        let qualifiers: u64 = fact(cl::CL_KERNEL_ARG_TYPE_QUALIFIER).value()?;
        let opaque =
            qualifiers & u64::from(cl::CL_KERNEL_ARG_TYPE_PIPE) != 0 || type_name == "queue_t";
        let takes = match space {
            _ if opaque => Takes::Opaque,
            _ if type_name == "sampler_t" => Takes::Sampler,
            // Only images and pipes have an access qualifier.
            _ if access != cl::CL_KERNEL_ARG_ACCESS_NONE => Takes::Image {
                reads: access != cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                writes: access != cl::CL_KERNEL_ARG_ACCESS_READ_ONLY,
            },
            cl::CL_KERNEL_ARG_ADDRESS_GLOBAL => Takes::Memory {
                read_only: qualifiers & u64::from(cl::CL_KERNEL_ARG_TYPE_CONST) != 0,
            },
            cl::CL_KERNEL_ARG_ADDRESS_CONSTANT => Takes::Memory { read_only: true },
            cl::CL_KERNEL_ARG_ADDRESS_LOCAL => Takes::Local,
            _ => match built_in_size(&type_name) {
                Some(size) => Takes::Value { size: Some(size) },
                None => probe(kernel, index),
            },
        };
        Ok(Self {
            name: fact(cl::CL_KERNEL_ARG_NAME).text()?,
            type_name,
            takes,
            qualifiers: qualifiers as u8 & 7,
            is_constant: space == cl::CL_KERNEL_ARG_ADDRESS_CONSTANT,
        })
    }
}

/// The size of a scalar or vector type of OpenCL C.
fn built_in_size(type_name: &str) -> Option<usize> {
    let scalar = type_name.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = match &type_name[scalar.len()..] {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    match scalar {
        "char" | "uchar" => Some(lanes),
        "short" | "ushort" | "half" => Some(2 * lanes),
        "int" | "uint" | "float" => Some(4 * lanes),
        "long" | "ulong" | "double" => Some(8 * lanes),
        _ => None,
    }
}

/// Finds the size of a struct or a typedef. OpenCL has no query for it, but most drivers refuse
/// every other size.
fn probe(kernel: &sys::Kernel, index: u32) -> Takes {
    let zeros = [0_u64; LARGEST_VALUE / 8 + 1];
    let (kernel, zeros) = (kernel.raw(), zeros.as_ptr().cast());
    // SAFETY: no other thread has this kernel, and `zeros` is longer than any size tried.
    let set = |size: usize| unsafe { call!(clSetKernelArg(kernel, index, size, zeros)) };
    for size in 1..=LARGEST_VALUE {
        match set(size).map_err(|refusal| refusal.code) {
            Ok(()) => {
                let size = set(size + 1).is_err().then_some(size);
                return Takes::Value { size };
            }
            Err(cl::CL_INVALID_SAMPLER) => return Takes::Sampler,
            Err(cl::CL_INVALID_DEVICE_QUEUE) => return Takes::Opaque,
            Err(_) => {}
        }
    }
    Takes::Value { size: None }
}

/// Asks the compiler for the sizes that the driver does not check, where it would otherwise read
/// past a value that is too short.
///
/// A second build gains an empty kernel for each such type, whose required work-group is the
/// type's size. If that build fails, as it does for a type with no name, the sizes stay unknown.
pub(super) fn measure(context: &Shared, input: &Input, signatures: &mut [Signature]) {
    let params = signatures.iter_mut().flat_map(|it| &mut it.params);
    let unknown = params.filter(|param| param.takes == Takes::Value { size: None });
    let unknown: Vec<&mut Parameter> = unknown.collect();
    if unknown.is_empty() {
        return;
    }
    let mut epilogue = String::new();
    for (index, Parameter { type_name, .. }) in unknown.iter().map(|it| &**it).enumerate() {
        let _ = write!(
            epilogue,
            "\n__attribute__((reqd_work_group_size(sizeof({type_name}), 1, 1))) \
             __kernel void ironwave_size_{index}(void) {{}}\n"
        );
    }
    let Ok(built) = Built::from_source(context, input, &epilogue) else {
        return;
    };
    for (index, param) in unknown.into_iter().enumerate() {
        let Ok(kernel) = built.kernel(&format!("ironwave_size_{index}")) else {
            continue;
        };
        let (kernel, device) = (kernel.raw(), context.devices[0].id.0);
        let what = cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
        // SAFETY: the kernel is alive, and was built for this device.
        let group = unsafe { query!(clGetKernelWorkGroupInfo(kernel, device, what)) };
        let size = group.value::<[usize; 3]>().ok().map(|[size, ..]| size);
        let size = size.filter(|&size| size > 0);
        param.takes = Takes::Value { size };
    }
}
