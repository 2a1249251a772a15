//! The queries of a kernel, its parameters, its work-groups and its sub-groups.

use std::sync::Arc;

use ironwave_core::{KernelInfo, ParamKind, Qualifiers};

use super::{Kernel, Stored};
use crate::consts::*;
use crate::device::bits;
use crate::error::{bail, ensure};
use crate::object::lock;
use crate::{Device, Error, Info, Result};

impl Kernel {
    pub(super) fn query(&self, name: u32) -> Result<Info> {
        let signature = self.signature();
        Ok(match name {
            CL_KERNEL_FUNCTION_NAME => signature.name.as_str().into(),
            CL_KERNEL_NUM_ARGS => (signature.params.len() as u32).into(),
            CL_KERNEL_CONTEXT => self.program().context().into(),
            CL_KERNEL_PROGRAM => self.program().into(),
            CL_KERNEL_ATTRIBUTES => signature.attributes.as_str().into(),
            _ => return Err(Error::unknown_query(name)),
        })
    }

    /// `clGetKernelArgInfo`.
    ///
    /// # Errors
    /// `CL_INVALID_ARG_INDEX`, `CL_INVALID_VALUE` for an unknown query, and
    /// `CL_KERNEL_ARG_INFO_NOT_AVAILABLE` for a name that the binary does not record.
    pub fn arg_info(&self, index: u32, name: u32) -> Result<Info> {
        let param = self.param(index)?;
        let has = |qualifiers: Qualifiers| param.qualifiers.intersects(qualifiers);
        let recorded = |text: &Option<String>| {
            let absent = || {
                Error::new(
                    CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
                    "the binary does not record it",
                )
            };
            text.as_deref().map(Info::from).ok_or_else(absent)
        };
        Ok(match name {
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => Info::Uint(match param.kind {
                ParamKind::Memory { .. } if has(Qualifiers::CONSTANT_SPACE) => {
                    CL_KERNEL_ARG_ADDRESS_CONSTANT
                }
                ParamKind::Memory { .. } | ParamKind::Image { .. } => CL_KERNEL_ARG_ADDRESS_GLOBAL,
                ParamKind::Local { .. } => CL_KERNEL_ARG_ADDRESS_LOCAL,
                _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            }),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => super::objects::access_qualifier(param).into(),
            CL_KERNEL_ARG_TYPE_QUALIFIER => Info::Ulong(bits([
                (
                    CL_KERNEL_ARG_TYPE_CONST.into(),
                    has(Qualifiers::CONST | Qualifiers::CONSTANT_SPACE),
                ),
                (
                    CL_KERNEL_ARG_TYPE_RESTRICT.into(),
                    has(Qualifiers::RESTRICT),
                ),
                (
                    CL_KERNEL_ARG_TYPE_VOLATILE.into(),
                    has(Qualifiers::VOLATILE),
                ),
            ])),
            CL_KERNEL_ARG_TYPE_NAME => recorded(&param.type_name)?,
            CL_KERNEL_ARG_NAME => recorded(&param.name)?,
            _ => return Err(Error::unknown_query(name)),
        })
    }

    /// `clGetKernelWorkGroupInfo`. The device may be left out if the kernel has only one.
    ///
    /// # Errors
    /// `CL_INVALID_DEVICE` unless it is built for the device, or for just one if none is named, and
    /// `CL_INVALID_VALUE` for an unknown query.
    pub fn work_group_info(&self, device: Option<&Arc<Device>>, name: u32) -> Result<Info> {
        let (device, info) = self.limits(device)?;
        Ok(match name {
            CL_KERNEL_WORK_GROUP_SIZE => info.max_group_size.into(),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
                Info::Sizes(info.required_group.unwrap_or_default().into())
            }
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                info.wave_size.unwrap_or(device.group_multiple()).into()
            }
            CL_KERNEL_PRIVATE_MEM_SIZE => (info.private_memory as u64).into(),
            CL_KERNEL_LOCAL_MEM_SIZE => {
                let add = |sum: usize, arg: &Option<Stored>| match arg {
                    Some(Stored::Local(size)) => sum.saturating_add(*size),
                    _ => sum,
                };
                (lock(&self.args).iter().fold(info.local_memory, add) as u64).into()
            }
            _ => return Err(Error::unknown_query(name)),
        })
    }

    /// `clGetKernelSubGroupInfo`. `input` is a work-group or a count, as the query needs.
    /// `dimensions` is that of the answer of `CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT`.
    ///
    /// # Errors
    /// Those of [`Kernel::work_group_info`], `CL_INVALID_OPERATION` if the device has no
    /// sub-groups, and `CL_INVALID_VALUE` if `input` or `dimensions` does not suit the query.
    pub fn sub_group_info(
        &self,
        device: Option<&Arc<Device>>,
        name: u32,
        input: &[usize],
        dimensions: usize,
    ) -> Result<Info> {
        let (device, info) = self.limits(device)?;
        let Some(size) = device.facts().details.sub_group_size else {
            bail!(
                CL_INVALID_OPERATION,
                "{} has no sub-groups",
                device.facts().name
            );
        };
        let size = info.wave_size.unwrap_or(size);
        let items = || -> Result<usize> {
            ensure!(
                (1..=3).contains(&input.len()),
                CL_INVALID_VALUE,
                "{input:?} is no work-group"
            );
            Ok(input
                .iter()
                .fold(1, |items: usize, &len| items.saturating_mul(len)))
        };
        Ok(match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => items()?.min(size).into(),
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => items()?.div_ceil(size).into(),
            CL_KERNEL_MAX_NUM_SUB_GROUPS => info.max_group_size.div_ceil(size).into(),
            CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0_usize.into(),
            CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let is_valid = input.len() == 1 && (1..=3).contains(&dimensions);
                ensure!(
                    is_valid,
                    CL_INVALID_VALUE,
                    "it takes one count, and gives 1 to 3 sizes"
                );
                let group = info
                    .required_group
                    .unwrap_or([input[0].saturating_mul(size), 1, 1]);
                let items: usize = group[..dimensions].iter().product();
                let exists =
                    (1..=info.max_group_size).contains(&items) && items.div_ceil(size) == input[0];
                Info::Sizes(if exists { group } else { [0; 3] }[..dimensions].into())
            }
            _ => return Err(Error::unknown_query(name)),
        })
    }

    fn limits<'a>(
        &'a self,
        device: Option<&'a Arc<Device>>,
    ) -> Result<(&'a Device, &'a KernelInfo)> {
        let all = self.program().devices().iter();
        let mut built = all.filter(|device| self.on(device).is_some());
        let device = match (device, built.next(), built.next()) {
            (Some(device), ..) | (None, Some(device), None) => device,
            _ => bail!(
                CL_INVALID_DEVICE,
                "the kernel has several devices, so one must be named"
            ),
        };
        match self.on(device) {
            Some(native) => Ok((device, native.info())),
            None => bail!(
                CL_INVALID_DEVICE,
                "the kernel is not built for {}",
                device.facts().name
            ),
        }
    }
}
