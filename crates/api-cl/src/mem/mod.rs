//! Memory objects: buffers, sub-buffers and images, and the host's views of them.

mod colour;
mod create;
mod emit;
mod flags;
mod image;

use std::ptr::NonNull;
use std::sync::{Arc, Mutex, OnceLock};

use ironwave_core::backend::HostPtr;
use ironwave_core::surface::HostBlock;
use ironwave_core::{self as core, Buffer, BusAddress};

pub(crate) use self::colour::pixel;
pub(crate) use self::create::zeroed;
pub(crate) use self::flags::KERNEL_ACCESS;
pub use self::image::ImageShape;
use crate::consts::*;
use crate::error::ensure;
use crate::object::{Destructors, lock, object};
use crate::{Context, Error, Header, Info, Result};

const PAGE: usize = 4096;

/// An OpenCL memory object: a buffer, a sub-buffer or an image. The [crate's example](crate) makes
/// one.
pub struct Mem {
    header: Header,
    flags: u64,
    /// Taken only on drop.
    buffer: Option<Buffer<u8>>,
    /// The same bytes as pixels, if it is an image.
    image: Option<core::Image>,
    /// The command that writes its first contents, which every use must follow.
    ready: Option<core::Event>,
    /// What `CL_MEM_USE_HOST_PTR` gave.
    host_ptr: Option<HostPtr>,
    uses_svm: bool,
    /// The host's address of the very memory that kernels use.
    in_place: Option<HostPtr>,
    /// Where maps put a copy of device memory, in a buffer that has no `host_ptr`.
    shadow: OnceLock<HostBlock>,
    maps: Mutex<Vec<Map>>,
    /// Whether `clCreateBufferWithProperties` was given a list.
    has_properties: OnceLock<()>,
    pub(crate) gl: OnceLock<crate::gl::Origin>,
    destructors: Destructors,
    parent: Option<(Arc<Mem>, usize)>,
    context: Arc<Context>,
}

/// A map that has not ended.
#[derive(Clone, Copy)]
pub(crate) struct Map {
    pub(crate) start: HostPtr,
    pub(crate) offset: usize,
    pub(crate) size: usize,
    pub(crate) writes: bool,
    /// In an image, the origin and the region.
    pub(crate) pixels: Option<([usize; 3], [usize; 3])>,
}

object!(Mem);

impl Mem {
    fn over(context: &Arc<Context>, flags: u64, buffer: Buffer<u8>) -> Self {
        use core::MemoryKind::{Managed, Pinned, Registered};
        let is_visible = matches!(buffer.kind(), Pinned | Managed | Registered);
        Self {
            header: Header::default(),
            flags,
            in_place: is_visible
                .then(|| buffer.host_ptr())
                .flatten()
                .map(HostPtr::new),
            buffer: Some(buffer),
            image: None,
            ready: None,
            host_ptr: None,
            uses_svm: false,
            shadow: OnceLock::new(),
            maps: Mutex::default(),
            has_properties: OnceLock::new(),
            gl: OnceLock::new(),
            destructors: Destructors::default(),
            parent: None,
            context: context.clone(),
        }
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.buffer().len()
    }

    /// Where a bus-addressable buffer lies on the bus, once it has been made resident.
    pub fn bus_address(&self) -> Option<BusAddress> {
        self.buffer().bus_address()
    }

    /// Records that it was made with an empty list of properties, for `CL_MEM_PROPERTIES`.
    /// OpenCL 3.0 defines no property of a buffer.
    #[doc(hidden)]
    pub fn note_empty_properties(&self) {
        self.has_properties.get_or_init(|| ());
    }

    /// `clSetMemObjectDestructorCallback`: calls `callback` once it is dropped and its commands
    /// have finished.
    pub fn on_destroy(&self, callback: impl FnOnce() + Send + 'static) {
        self.destructors.add(callback);
    }

    pub(crate) fn buffer(&self) -> &Buffer<u8> {
        self.buffer.as_ref().expect("only `drop` takes the buffer")
    }

    pub(crate) fn ready(&self) -> Option<&core::Event> {
        self.ready.as_ref()
    }

    pub(crate) fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    /// The bytes that a command asks for. The checks are told if it has no such bytes.
    pub(crate) fn range(&self, offset: usize, size: usize) -> Result<Buffer<u8>> {
        self.check_buffer()?;
        (self.part(offset, size))
            .inspect_err(|error| self.buffer().note_overrun(offset, size, error.reason()))
    }

    fn part(&self, offset: usize, size: usize) -> Result<Buffer<u8>> {
        let whole = self.size();
        let fits = offset.checked_add(size).is_some_and(|end| end <= whole);
        ensure!(
            fits,
            CL_INVALID_VALUE,
            "{size} bytes at offset {offset} do not fit a buffer of {whole}"
        );
        Ok(self.buffer().slice(offset..offset + size)?)
    }

    pub(crate) fn check_buffer(&self) -> Result<()> {
        let is_buffer = self.image.is_none();
        ensure!(
            is_buffer,
            CL_INVALID_MEM_OBJECT,
            "it is an image, and not a buffer"
        );
        Ok(())
    }

    /// Checks that a command may read it.
    pub(crate) fn check_readable(&self) -> Result<()> {
        let is_external = self.has(CL_MEM_EXTERNAL_PHYSICAL_AMD);
        ensure!(
            !is_external,
            CL_INVALID_OPERATION,
            "an external buffer can only be written"
        );
        Ok(())
    }

    pub(crate) fn check_host_reads(&self) -> Result<()> {
        let is_barred = self.has(CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS);
        ensure!(
            !is_barred,
            CL_INVALID_OPERATION,
            "the buffer's flags do not let the host read it"
        );
        self.check_readable()
    }

    pub(crate) fn check_host_writes(&self) -> Result<()> {
        let is_barred = self.has(CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS);
        ensure!(
            !is_barred,
            CL_INVALID_OPERATION,
            "the buffer's flags do not let the host write it"
        );
        Ok(())
    }

    /// The host's address of the byte at `offset`, if kernels use that very byte.
    pub(crate) fn in_place(&self, offset: usize) -> Option<HostPtr> {
        self.in_place.map(|start| advanced(start, offset))
    }

    /// Where a map shows the byte at `offset`. All maps of one allocation agree on that.
    pub(crate) fn map_address(&self, offset: usize) -> Result<HostPtr> {
        if let Some(start) = self.host_ptr.or(self.in_place) {
            return Ok(advanced(start, offset));
        }
        if let Some((parent, origin)) = &self.parent {
            return parent.map_address(origin + offset);
        }
        let shadow = match self.shadow.get() {
            Some(shadow) => shadow,
            None => {
                let made = match self.has(CL_MEM_ALLOC_HOST_PTR) {
                    true => self.context.host_alloc(self.size(), PAGE, false),
                    false => HostBlock::pageable(self.size(), PAGE).map_err(Error::from),
                };
                let made = made.map_err(|error| Error::new(CL_MAP_FAILURE, error.to_string()))?;
                self.shadow.get_or_init(|| made)
            }
        };
        Ok(advanced(HostPtr::new(shadow.bytes().cast()), offset))
    }

    /// Forgets the newest map that gave `pointer`, without an unmap: for one whose command failed.
    #[doc(hidden)]
    pub fn forget_map(&self, pointer: *const u8) {
        let _unknown = self.take_map(pointer);
    }

    pub(crate) fn add_map(&self, map: Map) {
        lock(&self.maps).push(map);
    }

    /// Forgets the newest map that gave `pointer`.
    pub(crate) fn take_map(&self, pointer: *const u8) -> Result<Map> {
        let mut maps = lock(&self.maps);
        let index = maps
            .iter()
            .rposition(|it| it.start.get().as_ptr().cast_const() == pointer);
        let unknown = || {
            Error::new(
                CL_INVALID_VALUE,
                format!("{pointer:?} is no map of this buffer"),
            )
        };
        Ok(maps.remove(index.ok_or_else(unknown)?))
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_MEM_TYPE => self.type_and_size().0.into(),
            CL_MEM_FLAGS => self.flags.into(),
            CL_MEM_SIZE => self.type_and_size().1.into(),
            CL_MEM_HOST_PTR => self
                .host_ptr
                .map_or(0, |it| it.get().expose_provenance().get())
                .into(),
            CL_MEM_MAP_COUNT => (lock(&self.maps).len() as u32).into(),
            CL_MEM_CONTEXT => self.context().into(),
            CL_MEM_ASSOCIATED_MEMOBJECT => match &self.parent {
                Some((parent, _)) => parent.into(),
                None => Info::Object(None),
            },
            CL_MEM_OFFSET => self.parent.as_ref().map_or(0, |it| it.1).into(),
            CL_MEM_USES_SVM_POINTER => self.uses_svm.into(),
            CL_MEM_PROPERTIES => {
                Info::Properties(Vec::from_iter(self.has_properties.get().map(|()| 0)))
            }
            _ => return Err(Error::unknown_query(name)),
        })
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        self.note_release();
        let (destructors, shadow) = (std::mem::take(&mut self.destructors), self.shadow.take());
        self.image = None;
        let is_awaited = !destructors.is_empty();
        if let Some(buffer) = self
            .buffer
            .take()
            .filter(|_| is_awaited || shadow.is_some())
        {
            buffer.drop_before((shadow, destructors), is_awaited);
        }
    }
}

fn advanced(start: HostPtr, offset: usize) -> HostPtr {
    NonNull::new(start.get().as_ptr().wrapping_add(offset)).map_or(start, HostPtr::new)
}
