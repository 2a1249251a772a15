//! Arrays, textures and surfaces.

pub(crate) mod array;
pub(crate) mod copy;
mod format;
pub(crate) mod object;
pub(crate) mod reference;

use crate::{Abi, StructLayout};

pub(crate) fn layouts(abi: Abi) -> Vec<StructLayout> {
    let mut layouts = vec![
        array::Flat::LAYOUT,
        array::Solid::LAYOUT,
        object::Texture::LAYOUT,
        object::DriverTexture::LAYOUT,
        object::View::LAYOUT,
        reference::Reference::LAYOUT,
    ];
    // Later versions hide it.
    layouts.extend((abi == Abi::V5).then_some(array::Visible::LAYOUT));
    layouts
}
