//! Images and samplers as arguments.

use std::sync::Arc;

use ironwave_core::{ImageAccess, ImageDesc, ImageKind, Param, ParamKind};

use super::{Kernel, Stored};
use crate::consts::*;
use crate::error::ensure;
use crate::{Mem, Result, Sampler};

impl Kernel {
    pub(super) fn store_image(&self, param: &Param, mem: &Arc<Mem>) -> Result<Stored> {
        let is_ours = Arc::ptr_eq(mem.context(), self.program().context());
        ensure!(
            is_ours,
            CL_INVALID_MEM_OBJECT,
            "the image belongs to another context"
        );
        let &ImageDesc { kind, format, .. } = mem.image()?.desc();
        let declared = param.type_name.as_deref().and_then(ImageKind::parse);
        ensure!(
            declared.is_none_or(|it| it == kind),
            CL_INVALID_ARG_VALUE,
            "`{param}` cannot take a {kind:?} image"
        );
        let access = match param.kind {
            ParamKind::Image { access } => access,
            _ => ImageAccess::ReadWrite,
        };
        let barred = match access {
            ImageAccess::Read => CL_MEM_WRITE_ONLY,
            ImageAccess::Write => CL_MEM_READ_ONLY,
            ImageAccess::ReadWrite => CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
        };
        ensure!(
            !mem.has(barred),
            CL_INVALID_ARG_VALUE,
            "the image's flags do not allow the access of `{param}`"
        );
        let formats = mem.context().core()?.image_formats(kind, access);
        ensure!(
            formats.contains(&format),
            CL_INVALID_ARG_VALUE,
            "the image's format does not allow the access of `{param}`"
        );
        Ok(Stored::Mem(Arc::downgrade(mem)))
    }

    pub(super) fn store_sampler(&self, sampler: &Sampler) -> Result<Stored> {
        let is_ours = Arc::ptr_eq(sampler.context(), self.program().context());
        ensure!(
            is_ours,
            CL_INVALID_SAMPLER,
            "the sampler belongs to another context"
        );
        Ok(Stored::Sampler(sampler.core().clone()))
    }
}

/// `CL_KERNEL_ARG_ACCESS_QUALIFIER`.
pub(super) fn access_qualifier(param: &Param) -> u32 {
    match param.kind {
        ParamKind::Image { access } => match access {
            ImageAccess::Read => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            ImageAccess::Write => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            ImageAccess::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
        },
        _ => CL_KERNEL_ARG_ACCESS_NONE,
    }
}
