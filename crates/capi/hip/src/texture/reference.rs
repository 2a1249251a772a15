//! Texture references. One is a struct on the host and a variable on the device, and binding it
//! puts a texture object in both. As in AMD's runtime, a setting takes effect at the next binding.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::mem::offset_of;
use std::sync::Mutex;

use ironwave_api_hip::{AddressMode, DevicePtr, ErrorCode, FilterMode, Module, Result};
use ironwave_capi_common::PerProcess;

use super::array::{CArray, Flat};
use super::format::from_driver;
use super::object::{self, ARRAY, LINEAR, PITCHED, Resource, Texture};
use crate::Abi;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::fat_binary::variable;
use crate::memory::copy::ChannelDesc;
use crate::param::{In, Opt, Out, invalid, require};
use crate::process::{hip, lock};

c_structs! {
    Reference = "textureReference" {
        normalized: i32,
        readMode: u32,
        filterMode: u32,
        addressMode: [u32; 3],
        channelDesc: ChannelDesc,
        sRGB: i32,
        maxAnisotropy: u32,
        mipmapFilterMode: u32,
        mipmapLevelBias: f32,
        minMipmapLevelClamp: f32,
        maxMipmapLevelClamp: f32,
        textureObject: DevicePtr,
        numChannels: i32,
        format: u32,
    }
}

/// The host's struct for each device variable that `hipModuleGetTexRef` has been asked for.
static OF_MODULES: PerProcess<Mutex<BTreeMap<DevicePtr, DevicePtr>>> = PerProcess::new();

fn on_device(host: DevicePtr) -> Result<DevicePtr> {
    let of_module = lock(&OF_MODULES)
        .iter()
        .find(|it| *it.1 == host)
        .map(|it| *it.0);
    of_module.map_or_else(|| Ok(variable(host)?.0), Ok)
}

fn change(reference: In<Reference>, change: impl FnOnce(&mut Reference)) -> Result {
    let mut value = reference.get()?;
    change(&mut value);
    reference.set(value)
}

/// Gives the reference a new object of `resource`, or none, in the order of the null stream.
fn bind(reference: In<Reference>, resource: Option<Resource>) -> Result {
    let (now, variable) = (reference.get()?, on_device(reference.address())?);
    let how = Texture {
        addressMode: now.addressMode,
        filterMode: now.filterMode,
        readMode: now.readMode,
        sRGB: now.sRGB,
        normalizedCoords: now.normalized,
        ..Texture::default()
    };
    let new = resource.map_or(Ok(DevicePtr::NULL), |it| object::create(it, how, None))?;
    let slot = variable.byte_add(offset_of!(Reference, textureObject));
    if let Err(error) = hip()?.memcpy_htod(slot, &[new]) {
        return object::destroy(new).and(Err(error));
    }
    // A reset of the device has destroyed the former object already.
    let _ = object::destroy(now.textureObject);
    change(reference, |it| it.textureObject = new)
}

/// Binds linear memory. A size that reaches past the allocation stands for the rest of it.
fn bind_linear(reference: In<Reference>, ptr: DevicePtr, desc: ChannelDesc, size: usize) -> Result {
    let block = hip()?.pointer_get_attributes(ptr)?;
    let rest = block.range_size - (ptr.0 - block.range_start.0) as usize;
    bind(
        reference,
        Some(Resource {
            kind: LINEAR,
            ptr,
            desc,
            sizes: [size.min(rest), 0, 0],
        }),
    )
}

fn bind_array(reference: In<Reference>, array: CArray) -> Result {
    let ptr = DevicePtr(array.0 as u64);
    bind(
        reference,
        Some(Resource {
            kind: ARRAY,
            ptr,
            ..Resource::default()
        }),
    )
}

/// What the reference is bound to, if that is of one of these kinds.
fn bound(reference: In<Reference>, kinds: &[u32]) -> Result<DevicePtr> {
    let resource = object::origin(reference.get()?.textureObject)?.0;
    require(
        kinds.contains(&resource.kind),
        "the texture is bound to another kind of memory",
    )?;
    Ok(resource.ptr)
}

/// A pointer that must not be null, where ROCm 7 has a `code` of its own for that.
fn given<T>(pointer: Opt<T>, code: ErrorCode) -> Result<In<T>> {
    let code = if Abi::is_7() {
        code
    } else {
        ErrorCode::InvalidValue
    };
    pointer
        .required()
        .ok_or_else(|| code.because("a pointer is null"))
}

/// The border colour of each reference that was given one. The border that kernels read is zero.
static BORDERS: PerProcess<Mutex<BTreeMap<DevicePtr, [f32; 4]>>> = PerProcess::new();

fn axis(dimension: i32) -> Result<usize> {
    let axis = usize::try_from(dimension).ok().filter(|&axis| axis < 3);
    axis.ok_or_else(|| invalid("the dimension is not 0, 1 or 2"))
}

entry_points! {
    "Texture references";

    /// The pointer must be aligned, so the offset is 0.
    fn hipBindTexture(
        offset: Opt<usize>, texture: In<Reference>, ptr: DevicePtr, desc: In<ChannelDesc>,
        size: usize,
    ) {
        bind_linear(texture, ptr, desc.get()?, size).and_then(|()| offset.set(0))
    }

    /// The pointer must be aligned, so the offset is 0.
    fn hipBindTexture2D(
        offset: Opt<usize>, texture: Opt<Reference>, ptr: DevicePtr, desc: In<ChannelDesc>,
        width: usize, height: usize, pitch: usize,
    ) {
        let texture = given(texture, ErrorCode::NotFound)?;
        ErrorCode::NotFound.unless(!ptr.is_null() || !Abi::is_7(), "the pointer is null")?;
        let (desc, sizes) = (desc.get()?, [width, height, pitch]);
        bind(texture, Some(Resource { kind: PITCHED, ptr, desc, sizes }))?;
        offset.set(0)
    }

    /// The array's own format is used.
    fn hipBindTextureToArray(texture: Opt<Reference>, array: CArray, desc: Opt<ChannelDesc>) {
        given(desc, ErrorCode::InvalidChannelDescriptor)?;
        bind_array(given(texture, ErrorCode::InvalidChannelDescriptor)?, array)
    }

    fn hipUnbindTexture(texture: In<Reference>) {
        bind(texture, None)
    }

    fn hipGetTextureAlignmentOffset(offset: Out<usize>, texture: Opt<Reference>) {
        given(texture, ErrorCode::InvalidTexture).and_then(|_| offset.set(0))
    }

    fn hipGetTextureReference(found: Out<DevicePtr>, symbol: DevicePtr) {
        variable(symbol).and_then(|_| found.set(symbol))
    }

    fn hipModuleGetTexRef(found: Out<DevicePtr>, module: Module, name: In<c_char>) {
        let (variable, size) = hip()?.module_get_global(module, &name.text()?)?;
        require(size == size_of::<Reference>(), "the variable is no texture reference")?;
        let new = || Box::into_raw(Box::<Reference>::default()).into();
        found.set(*lock(&OF_MODULES).entry(variable).or_insert_with(new))
    }

    /// The array's own format is used.
    fn hipTexRefSetArray(texture: In<Reference>, array: CArray, flags: u32) {
        require(flags == 1, "the flags are not HIP_TRSA_OVERRIDE_FORMAT")?;
        bind_array(texture, array)
    }

    fn hipTexRefSetAddress(offset: Opt<usize>, texture: In<Reference>, ptr: DevicePtr, size: usize) {
        let now = texture.get()?;
        let desc = ChannelDesc::encode(from_driver(now.format, now.numChannels as u32)?);
        bind_linear(texture, ptr, desc, size).and_then(|()| offset.set(0))
    }

    fn hipTexRefSetAddress2D(texture: In<Reference>, shape: In<Flat>, ptr: DevicePtr, pitch: usize) {
        let Flat { Width, Height, Format, NumChannels } = shape.get()?;
        let desc = ChannelDesc::encode(from_driver(Format, NumChannels)?);
        bind(texture, Some(Resource { kind: PITCHED, ptr, desc, sizes: [Width, Height, pitch] }))
    }

    fn hipTexRefGetAddress(found: Out<DevicePtr>, texture: In<Reference>) {
        found.set(bound(texture, &[LINEAR, PITCHED])?)
    }

    fn hipTexRefGetArray(found: Out<DevicePtr>, texture: In<Reference>) {
        found.set(bound(texture, &[ARRAY])?)
    }

    fn hipTexRefSetAddressMode(texture: In<Reference>, dimension: i32, mode: u32) {
        let (axis, mode) = (axis(dimension)?, AddressMode::try_from(mode)?);
        change(texture, |it| it.addressMode[axis] = mode as u32)
    }

    fn hipTexRefGetAddressMode(mode: Out<u32>, texture: In<Reference>, dimension: i32) {
        mode.set(texture.get()?.addressMode[axis(dimension)?])
    }

    fn hipTexRefSetFilterMode(texture: In<Reference>, mode: u32) {
        let mode = FilterMode::try_from(mode)?;
        change(texture, |it| it.filterMode = mode as u32)
    }

    fn hipTexRefGetFilterMode(mode: Out<u32>, texture: In<Reference>) {
        mode.set(texture.get()?.filterMode)
    }

    /// Kept and read back. The border is zero, as on AMD's GPUs.
    fn hipTexRefSetBorderColor(texture: In<Reference>, color: In<[f32; 4]>) {
        lock(&BORDERS).insert(texture.address(), color.get()?);
        Ok(())
    }

    fn hipTexRefGetBorderColor(color: Out<[f32; 4]>, texture: In<Reference>) {
        color.set(lock(&BORDERS).get(&texture.address()).copied().unwrap_or_default())
    }

    /// Kept and read back. It matters only to mipmaps.
    fn hipTexRefSetMaxAnisotropy(texture: In<Reference>, most: u32) {
        change(texture, |it| it.maxAnisotropy = most)
    }

    fn hipTexRefGetMaxAnisotropy(most: Out<u32>, texture: In<Reference>) {
        most.set(texture.get()?.maxAnisotropy)
    }

    fn hipTexRefSetFlags(texture: In<Reference>, flags: u32) {
        change(texture, |it| (it.readMode, it.normalized, it.sRGB) = object::from_flags(flags))
    }

    fn hipTexRefGetFlags(flags: Out<u32>, texture: In<Reference>) {
        let now = texture.get()?;
        flags.set(object::to_flags(now.readMode, now.normalized, now.sRGB))
    }

    fn hipTexRefSetFormat(texture: In<Reference>, format: u32, channels: i32) {
        from_driver(format, channels as u32)?;
        change(texture, |it| (it.format, it.numChannels) = (format, channels))
    }

    fn hipTexRefGetFormat(format: Opt<u32>, channels: Opt<i32>, texture: In<Reference>) {
        let now = texture.get()?;
        format.set(now.format).and(channels.set(now.numChannels))
    }
}
