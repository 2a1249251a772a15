//! Native images and samplers for a launch.
//!
//! Core's image is rows of a buffer, and a driver's is opaque. So a launch copies each image into
//! a native one, and back if the kernel may write it. A queue keeps the native objects of its
//! latest launches: it is in order, so the next launch can use them at once.

use std::collections::HashMap;
use std::ptr::null_mut;

use ironwave_core::backend::{Arg, LaunchOp, Region};
use ironwave_core::{ImageAccess, ImageDesc, ImageKind, ParamKind, Result, SamplerDesc};
use opencl_sys as cl;

use super::copy::{Base, Side, copy, with_scratch};
use super::launch::argument_error;
use super::reach::Direction;
use super::steps::{Steps, enqueue};
use crate::context::Shared;
use crate::device::Driver;
use crate::memory::{buffer, exhausted};
use crate::sys::{self, create, lock};

/// The most bytes, and the most native images, that an idle queue keeps.
const KEPT_BYTES: usize = 256 << 20;
const KEPT_IMAGES: usize = 32;

/// What a queue keeps between launches.
#[derive(Default)]
pub(super) struct Spares {
    /// The latest last.
    images: Vec<Native>,
    samplers: HashMap<SamplerDesc, sys::Sampler>,
}

struct Native {
    image: sys::Mem,
    /// Its shape, with no gaps, and its flags.
    key: (ImageDesc, u64),
    /// The storage of a buffer image.
    storage: Option<sys::Mem>,
    /// The layers of a 1D array as a 2D image. NVIDIA's driver copies such an array only to and
    /// from another image, and a layer at a time.
    rows: Option<Box<Native>>,
}

impl Native {
    fn new(context: &Shared, key @ (desc, flags): (ImageDesc, u64)) -> Result<Self> {
        let is_buffer = desc.kind == ImageKind::D1Buffer;
        // SAFETY: no host memory is involved.
        let storage = is_buffer.then(|| unsafe { buffer(context, 0, desc.span(), null_mut()) });
        let (storage, [width, rows, slices]) = (storage.transpose()?, desc.size);
        let (height, depth, layers) = match desc.kind {
            ImageKind::D1Array => (0, 0, rows),
            ImageKind::D2 => (rows, 0, 0),
            ImageKind::D2Array => (rows, 0, slices),
            ImageKind::D3 => (rows, slices, 0),
            _ => (0, 0, 0),
        };
        let format = cl::cl_image_format {
            image_channel_order: desc.format.order.code(),
            image_channel_data_type: desc.format.channel.code(),
        };
        let shape = cl::cl_image_desc {
            image_type: desc.kind.code(),
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: storage.as_ref().map_or(null_mut(), sys::Mem::raw),
        };
        let (format, shape) = (&raw const format, &raw const shape);
        // SAFETY: the driver reads both structs during the call, and no host memory is involved.
        let image = unsafe {
            create!(clCreateImage(
                context.raw(),
                flags,
                format,
                shape,
                null_mut()
            ))
            .map(|image| sys::Mem::adopt(image))
        };
        let image = image.map_err(|refusal| exhausted(refusal, desc.span()))?;
        let needs_rows = desc.kind == ImageKind::D1Array && context.driver == Driver::Nvidia;
        let flat = ImageDesc::new(ImageKind::D2, desc.format, [width, rows]);
        let rows = needs_rows.then(|| Self::new(context, (flat, flags)).map(Box::new));
        Ok(Self {
            image,
            key,
            storage,
            rows: rows.transpose()?,
        })
    }

    /// Copies between the image and [`Native::rows`], if it has that.
    fn copy_layers(&self, steps: &mut Steps<'_>, direction: Direction) -> sys::Call {
        let Some(rows) = &self.rows else {
            return Ok(());
        };
        let (src, dst) = match direction {
            Direction::In => (rows.image.raw(), self.image.raw()),
            Direction::Out => (self.image.raw(), rows.image.raw()),
        };
        let [width, layers, _] = self.key.0.size;
        (0..layers).try_for_each(|layer| {
            let (origin, size) = ([0, layer, 0], [width, 1, 1]);
            let (origin, size) = (origin.as_ptr(), size.as_ptr());
            // SAFETY: both images have this row, and the driver keeps them until it is copied.
            unsafe { enqueue!(steps, clEnqueueCopyImage(src, dst, origin, origin, size)) }
        })
    }
}

/// One image of a launch, which several parameters may take.
struct Staged<'a> {
    region: &'a Region,
    desc: &'a ImageDesc,
    native: Native,
}

/// The images and samplers of one launch.
#[derive(Default)]
pub(super) struct Objects<'a> {
    staged: Vec<Staged<'a>>,
    /// The handle for each parameter that takes one.
    pub handles: Vec<(usize, usize)>,
}

impl<'a> Objects<'a> {
    pub fn of(steps: &Steps<'_>, op: &'a LaunchOp) -> Result<Self> {
        let mut this = Self::default();
        let pixels = |(index, desc): &'a (usize, ImageDesc)| match &op.args()[*index] {
            Arg::Memory { region, .. } => Some((*index, region, desc)),
            _ => None,
        };
        let images = || op.images().iter().filter_map(pixels);
        for (index, region, desc) in images() {
            let is_same = |other: &Region, shape: &ImageDesc| {
                (&other.allocation, other.offset, shape)
                    == (&region.allocation, region.offset, desc)
            };
            let known = this
                .staged
                .iter()
                .position(|it| is_same(it.region, it.desc));
            let position = known.unwrap_or(this.staged.len());
            if known.is_none() {
                let uses = images().filter(|it| is_same(it.1, it.2));
                let flags = uses.map(|(index, ..)| match op.kernel.info().params[index].kind {
                    ParamKind::Image {
                        access: ImageAccess::Read,
                    } => cl::CL_MEM_READ_ONLY,
                    ParamKind::Image {
                        access: ImageAccess::Write,
                    } => cl::CL_MEM_WRITE_ONLY,
                    _ => cl::CL_MEM_READ_WRITE,
                });
                let flags = flags.reduce(|a, b| if a == b { a } else { cl::CL_MEM_READ_WRITE });
                let key = (desc.with_pitches(0, 0), flags.unwrap_or_default());
                let spares = &mut lock(steps.spares()).images;
                let native = match spares.iter().rposition(|it| it.key == key) {
                    Some(spare) => spares.remove(spare),
                    None => Native::new(steps.context(), key)?,
                };
                this.staged.push(Staged {
                    region,
                    desc,
                    native,
                });
            }
            this.handles
                .push((index, this.staged[position].native.image.raw() as usize));
        }
        for (index, arg) in op.args().iter().enumerate() {
            if let Arg::Sampler(desc) = arg {
                if desc.addressing != [desc.addressing[0]; 3] {
                    let reason = "an OpenCL sampler has one addressing mode for all dimensions";
                    return Err(argument_error(op, index, reason.into()));
                }
                this.handles.push((index, sampler(steps, *desc)?));
            }
        }
        Ok(this)
    }

    /// Copies the images into their native ones, or what the kernel may have written back.
    ///
    /// # Safety
    /// Their memory must stay valid until the steps have finished.
    pub unsafe fn stage(&self, steps: &mut Steps<'_>, direction: Direction) -> Result<()> {
        for Staged {
            region,
            desc,
            native,
        } in &self.staged
        {
            if matches!(direction, Direction::Out) && native.key.1 == cl::CL_MEM_READ_ONLY {
                continue;
            }
            let (row, slice, extent) = (desc.row_pitch, desc.slice_pitch, desc.extent());
            let home = Side {
                row,
                slice,
                ..Side::of_region(region)?
            };
            // PoCL crashes in a copy from a buffer image, so the copy names its buffer.
            if let Some(storage) = &native.storage {
                let storage = Side::packed(Base::Buffer(storage.raw()), extent);
                let (src, dst) = match direction {
                    Direction::In => (home, storage),
                    Direction::Out => (storage, home),
                };
                // SAFETY: the caller's promise, and each side holds the whole image.
                unsafe { copy(steps, src, dst, extent) }?;
                continue;
            }
            let reachable = native.rows.as_deref().unwrap_or(native);
            let (image, corner) = (reachable.image.raw(), [0_usize; 3]);
            let (corner, size) = (corner.as_ptr(), desc.size.as_ptr());
            // SAFETY: the caller's promise, and each side holds the whole image.
            let direct = |steps: &mut Steps<'_>, side: Side| unsafe {
                let (Base::Buffer(packed), at) = (side.base, side.offset) else {
                    return Ok(());
                };
                match direction {
                    Direction::In => {
                        enqueue!(
                            steps,
                            clEnqueueCopyBufferToImage(packed, image, at, corner, size)
                        )?;
                        native.copy_layers(steps, direction)
                    }
                    Direction::Out => {
                        native.copy_layers(steps, direction)?;
                        enqueue!(
                            steps,
                            clEnqueueCopyImageToBuffer(image, packed, corner, size, at)
                        )
                    }
                }
            };
            if matches!(home.base, Base::Buffer(_)) && home.is_contiguous(extent) {
                direct(steps, home)?;
                continue;
            }
            // SAFETY: as above.
            with_scratch(steps, extent, |steps, scratch| unsafe {
                if matches!(direction, Direction::In) {
                    copy(steps, home, scratch, extent)?;
                    return Ok(direct(steps, scratch)?);
                }
                direct(steps, scratch)?;
                copy(steps, scratch, home, extent)
            })?;
        }
        Ok(())
    }

    /// Leaves the native images to the queue. The driver frees the others after their commands.
    pub fn leave(self, steps: &Steps<'_>) {
        if self.staged.is_empty() {
            return;
        }
        let kept = &mut lock(steps.spares()).images;
        kept.extend(self.staged.into_iter().map(|it| it.native));
        let bytes = |kept: &[Native]| kept.iter().map(|it| it.key.0.span()).sum::<usize>();
        while kept.len() > KEPT_IMAGES || bytes(kept) > KEPT_BYTES {
            kept.remove(0);
        }
    }
}

fn sampler(steps: &Steps<'_>, desc: SamplerDesc) -> Result<usize> {
    let samplers = &mut lock(steps.spares()).samplers;
    if let Some(known) = samplers.get(&desc) {
        return Ok(known.raw() as usize);
    }
    let (context, normalized) = (steps.context().raw(), desc.normalized.into());
    let (addressing, filter) = (desc.addressing[0].code(), desc.filter.code());
    // SAFETY: the context is alive.
    let made = unsafe {
        sys::Sampler::adopt(create!(clCreateSampler(
            context, normalized, addressing, filter
        ))?)
    };
    Ok(samplers.entry(desc).or_insert(made).raw() as usize)
}
