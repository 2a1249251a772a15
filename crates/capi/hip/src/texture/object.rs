//! Texture and surface objects, in the runtime's structs and in the driver's.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ironwave_api_hip::{
    DeviceAttribute, DevicePtr, ErrorCode, ReadMode, ResourceDesc, Result, TextureDesc,
};
use ironwave_capi_common::PerProcess;

use super::array::CArray;
use super::format::{from_driver, to_driver};
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::memory::copy::ChannelDesc;
use crate::param::{Dev, In, Opt, Out, invalid, require};
use crate::process::{hip, lock};

/// The values of `hipResourceType`.
pub(super) const ARRAY: u32 = 0;
const MIPMAPPED: u32 = 1;
pub(super) const LINEAR: u32 = 2;
pub(super) const PITCHED: u32 = 3;

/// The flags `HIP_TRSF_*`.
const AS_INTEGER: u32 = 1;
const NORMALIZED: u32 = 2;
const SRGB: u32 = 0x10;

/// `hipResourceDesc`, with its union flattened.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Resource {
    pub kind: u32,
    /// An array, or the first element.
    pub ptr: DevicePtr,
    pub desc: ChannelDesc,
    /// The bytes of linear memory, or the width, the height and the pitch.
    pub sizes: [usize; 3],
}

/// `HIP_RESOURCE_DESC`, likewise.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct DriverResource {
    kind: u32,
    ptr: DevicePtr,
    format: u32,
    channels: u32,
    sizes: [usize; 3],
    _reserved: [u64; 11],
    _flags: u32,
}

const _: () = assert!(size_of::<Resource>() == 64 && size_of::<DriverResource>() == 144);

c_structs! {
    Texture = "hipTextureDesc" {
        addressMode: [u32; 3],
        filterMode: u32,
        readMode: u32,
        sRGB: i32,
        borderColor: [f32; 4],
        normalizedCoords: i32,
        maxAnisotropy: u32,
        mipmapFilterMode: u32,
        mipmapLevelBias: f32,
        minMipmapLevelClamp: f32,
        maxMipmapLevelClamp: f32,
    }

    DriverTexture = "HIP_TEXTURE_DESC" {
        addressMode: [u32; 3],
        filterMode: u32,
        flags: u32,
        maxAnisotropy: u32,
        mipmapFilterMode: u32,
        mipmapLevelBias: f32,
        minMipmapLevelClamp: f32,
        maxMipmapLevelClamp: f32,
        borderColor: [f32; 4],
        reserved: [i32; 12],
    }

    View = "hipResourceViewDesc" {
        format: u32,
        width: usize,
        height: usize,
        depth: usize,
        firstMipmapLevel: u32,
        lastMipmapLevel: u32,
        firstLayer: u32,
        lastLayer: u32,
    }
}

/// What each object was made with.
static OBJECTS: PerProcess<Mutex<BTreeMap<DevicePtr, Origin>>> = PerProcess::new();

type Origin = (Resource, Texture, View);

impl Resource {
    fn decode(self) -> Result<ResourceDesc> {
        let (ptr, [width, height, pitch]) = (self.ptr, self.sizes);
        Ok(match self.kind {
            ARRAY => ResourceDesc::Array(CArray(ptr.0 as usize).get()),
            LINEAR => ResourceDesc::Linear {
                ptr,
                desc: self.desc.decode()?,
                size: width,
            },
            PITCHED => ResourceDesc::Pitch2D {
                ptr,
                desc: self.desc.decode()?,
                size: [width, height],
                pitch,
            },
            MIPMAPPED => return Err(ErrorCode::NotSupported.because("mipmapped arrays")),
            _ => return Err(invalid("the type of resource is unknown")),
        })
    }
}

/// The read mode, and whether coordinates are normalised and colours sRGB, for the driver's flags.
pub(super) fn from_flags(flags: u32) -> (u32, i32, i32) {
    let has = |flag: u32| flags & flag != 0;
    (
        (!has(AS_INTEGER)).into(),
        has(NORMALIZED).into(),
        has(SRGB).into(),
    )
}

/// The inverse of [`from_flags`].
pub(super) fn to_flags(read_mode: u32, normalized: i32, srgb: i32) -> u32 {
    let flag = |flag: u32, is_set: bool| flag * u32::from(is_set);
    let is_integer = read_mode == ReadMode::ElementType as u32;
    flag(AS_INTEGER, is_integer) | flag(NORMALIZED, normalized != 0) | flag(SRGB, srgb != 0)
}

/// Makes a `$to` of the fields that both descriptions of a texture have, and of those listed.
macro_rules! convert {
    ($from:ident as $to:ident { $($field:ident: $value:expr),* }) => {
        $to {
            addressMode: $from.addressMode,
            filterMode: $from.filterMode,
            borderColor: $from.borderColor,
            maxAnisotropy: $from.maxAnisotropy,
            mipmapFilterMode: $from.mipmapFilterMode,
            mipmapLevelBias: $from.mipmapLevelBias,
            minMipmapLevelClamp: $from.minMipmapLevelClamp,
            maxMipmapLevelClamp: $from.maxMipmapLevelClamp,
            $($field: $value,)*
        }
    };
}

/// Checks that a view shows all of an array, as it is.
fn check_view(view: View, resource: ResourceDesc) -> Result {
    let ResourceDesc::Array(array) = resource else {
        return Err(invalid("only an array has views"));
    };
    let info = hip()?.array_get_info(array)?;
    // The formats of views run through the kinds of channel, with 1, 2 and 4 channels each.
    let kind = [0x01, 0x08, 0x02, 0x09, 0x03, 0x0a, 0x10, 0x20]
        .iter()
        .position(|&it| it == to_driver(info.desc));
    let own = kind.unwrap_or(0) as u32 * 3 + info.desc.channels / 2 + 1;
    let is_whole = [0, own].contains(&view.format)
        && [view.width, view.height, view.depth]
            == [info.extent.width, info.extent.height, info.extent.depth]
        && [view.lastMipmapLevel, view.firstLayer] == [0; 2]
        && [0, info.extent.depth.saturating_sub(1)].contains(&(view.lastLayer as usize));
    ErrorCode::NotSupported.unless(
        is_whole,
        "a view of a part of an array, or in another format",
    )
}

pub(super) fn create(
    resource: Resource,
    texture: Texture,
    view: Option<View>,
) -> Result<DevicePtr> {
    let (mut how, [x, y, z]) = (TextureDesc::default(), texture.addressMode);
    how.address_mode = [x.try_into()?, y.try_into()?, z.try_into()?];
    (how.filter_mode, how.read_mode) =
        (texture.filterMode.try_into()?, texture.readMode.try_into()?);
    (how.srgb, how.normalized_coords) = (texture.sRGB != 0, texture.normalizedCoords != 0);
    let decoded = resource.decode()?;
    view.map_or(Ok(()), |view| check_view(view, decoded))?;
    let object = hip()?.create_texture_object(&decoded, &how)?;
    lock(&OBJECTS).insert(object, (resource, texture, view.unwrap_or_default()));
    Ok(object)
}

pub(super) fn destroy(object: DevicePtr) -> Result {
    lock(&OBJECTS).remove(&object);
    hip()?.destroy_texture_object(object)
}

pub(super) fn origin(object: DevicePtr) -> Result<Origin> {
    let found = lock(&OBJECTS).get(&object).copied();
    found.ok_or_else(|| invalid("the texture object is null or destroyed"))
}

entry_points! {
    "Texture and surface objects";

    /// No mipmaps, and a view must show the whole array in its own format.
    fn hipCreateTextureObject(
        object: Out<DevicePtr>, resource: In<Resource>, texture: In<Texture>, view: Opt<View>,
    ) {
        object.set(create(resource.get()?, texture.get()?, view.get().ok())?)
    }

    /// As `hipCreateTextureObject`.
    fn hipTexObjectCreate(
        object: Out<DevicePtr>, resource: In<DriverResource>, texture: In<DriverTexture>,
        view: Opt<View>,
    ) {
        let (DriverResource { kind, ptr, format, channels, sizes, .. }, given) =
            (resource.get()?, texture.get()?);
        let desc = match kind {
            LINEAR | PITCHED => ChannelDesc::encode(from_driver(format, channels)?),
            _ => ChannelDesc::default(),
        };
        let (read, normalized, srgb) = from_flags(given.flags);
        let how = convert!(given as Texture { readMode: read, normalizedCoords: normalized, sRGB: srgb });
        object.set(create(Resource { kind, ptr, desc, sizes }, how, view.get().ok())?)
    }

    fn hipCreateSurfaceObject | _Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc(
        object: Out<DevicePtr>, resource: In<Resource>,
    ) {
        match resource.get()?.decode()? {
            ResourceDesc::Array(array) => object.set(hip()?.create_surface_object(array)?),
            _ => Err(invalid("only an array can be a surface")),
        }
    }

    fn hipDestroyTextureObject | hipTexObjectDestroy | hipDestroySurfaceObject
        | _Z23hipDestroySurfaceObjectP13__hip_surface(object: DevicePtr) {
        destroy(object)
    }

    fn hipGetTextureObjectResourceDesc(found: Out<Resource>, object: DevicePtr) {
        found.set(origin(object)?.0)
    }

    fn hipGetTextureObjectTextureDesc(found: Out<Texture>, object: DevicePtr) {
        found.set(origin(object)?.1)
    }

    fn hipGetTextureObjectResourceViewDesc | hipTexObjectGetResourceViewDesc(
        found: Out<View>, object: DevicePtr,
    ) {
        found.set(origin(object)?.2)
    }

    fn hipTexObjectGetResourceDesc(found: Out<DriverResource>, object: DevicePtr) {
        let Resource { kind, ptr, desc, sizes } = origin(object)?.0;
        let desc = desc.decode().ok().filter(|_| kind != ARRAY);
        let (format, channels) = desc.map_or((0, 0), |desc| (to_driver(desc), desc.channels));
        found.set(DriverResource { kind, ptr, format, channels, sizes, ..Default::default() })
    }

    fn hipTexObjectGetTextureDesc(found: Out<DriverTexture>, object: DevicePtr) {
        let how = origin(object)?.1;
        let bits = to_flags(how.readMode, how.normalizedCoords, how.sRGB);
        found.set(convert!(how as DriverTexture { flags: bits, reserved: [0; 12] }))
    }

    fn hipDeviceGetTexture1DLinearMaxWidth(width: Out<usize>, desc: In<ChannelDesc>, device: Dev) {
        require(desc.get()?.decode()?.element_size() > 0, "the elements have no size")?;
        let most = hip()?.device_get_attribute(DeviceAttribute::MaxTexture1DLinear, device.get())?;
        width.set(most as usize)
    }
}
