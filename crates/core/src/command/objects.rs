//! Images and samplers as arguments of a launch.

use std::sync::Arc;

use super::arguments::Kind;
use super::{Argument, Given};
use crate::backend::{Arg, LaunchOp};
use crate::{Features, Image, ImageAccess, ImageKind, Param, Sampler};

macro_rules! arguments {
    ($($type:ty => $kind:ident,)*) => {$(
        impl Argument for $type {
            fn given(&self) -> Given<'_> {
                Given::new::<()>(Kind::$kind(self))
            }
        }
    )*};
}

arguments! {
    Image => Image,
    &Image => Image,
    Sampler => Sampler,
    &Sampler => Sampler,
}

/// Passes `image` as the next argument. The error is the end of a sentence that names both sides.
pub(super) fn bind_image(
    op: &mut LaunchOp,
    param: &Param,
    access: ImageAccess,
    image: &Image,
) -> Result<Arg, String> {
    let (region, desc, context) = (&image.bytes().region, image.desc(), op.kernel.context());
    let declared = param.type_name.as_deref().and_then(ImageKind::parse);
    let mut infos = context.devices.iter().map(|device| device.info());
    if declared.is_some_and(|kind| kind != desc.kind) {
        return Err(String::new());
    } else if !Arc::ptr_eq(region.allocation.context(), context) {
        return Err(" of another context".into());
    } else if let Some(info) = infos.find(|info| !info.features.contains(Features::IMAGES)) {
        return Err(format!(", and {} has no images", info.name));
    } else if !(context.native.image_formats(desc.kind, access)).contains(&desc.format) {
        return Err(format!(", whose format allows no {access:?} access"));
    }
    op.images.push((op.args.len(), *desc));
    let (region, writes) = (region.clone(), access != ImageAccess::Read);
    Ok(Arg::Memory { region, writes })
}
