//! One OpenGL buffer or texture level: its size, and reading and writing its bytes.

use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use super::egl::Gl;
use super::formats::{self, Pixels};
use super::{ShareGroup, Subject};
use crate::sync::Mutex;
use crate::{Error, Event, ImageDesc, ImageKind, Result};

const TEXTURE_2D: u32 = 0x0DE1;
const TEXTURE_RECTANGLE: u32 = 0x84F5;
const TEXTURE_CUBE_MAP: u32 = 0x8513;
const CUBE_MAP_FACES: std::ops::RangeInclusive<u32> = 0x8515..=0x851A;
const TEXTURE_WIDTH: u32 = 0x1000;
const TEXTURE_HEIGHT: u32 = 0x1001;
const TEXTURE_INTERNAL_FORMAT: u32 = 0x1003;
const TEXTURE_BASE_LEVEL: u32 = 0x813C;
const TEXTURE_MAX_LEVEL: u32 = 0x813D;
const UNPACK_ALIGNMENT: u32 = 0x0CF5;
const PACK_ALIGNMENT: u32 = 0x0D05;
const BUFFER_SIZE: u32 = 0x8764;
const COPY_READ_BUFFER: u32 = 0x8F36;
const COPY_WRITE_BUFFER: u32 = 0x8F37;
const PIXEL_PACK_BUFFER: u32 = 0x88EB;
const STREAM_COPY: u32 = 0x88E2;
const MAP_READ_BIT: u32 = 1;
const READ_FRAMEBUFFER: u32 = 0x8CA8;
const COLOR_ATTACHMENT0: u32 = 0x8CE0;

/// An OpenGL buffer, or one level of a texture. The program must not delete or resize it while a
/// command uses it. That fails the command, or gives it other contents.
#[derive(Clone, Debug)]
pub struct Object {
    group: ShareGroup,
    name: u32,
    shape: Shape,
    /// The last acquire or release on a queue with automatic order.
    pub(super) last: Arc<Mutex<Option<Event>>>,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Buffer(usize),
    Texture(Level),
}

#[derive(Clone, Copy, Debug)]
struct Level {
    target: u32,
    level: i32,
    size: [i32; 2],
    pixels: Pixels,
}

impl ShareGroup {
    /// The buffer `name`, which has a data store.
    ///
    /// # Errors
    /// [`Error::Gl`] if there is no such buffer, it has no data store, or OpenGL reports an error.
    pub fn buffer(&self, name: u32) -> Result<Object> {
        let size = self.0.with(|gl| Bound::buffer(gl, name)?.buffer_size())?;
        Ok(self.object(name, Shape::Buffer(size)))
    }

    /// One level of the texture `name`. `target` is `GL_TEXTURE_2D`, `GL_TEXTURE_RECTANGLE` or a
    /// face of a cube map.
    ///
    /// # Errors
    /// [`Error::Invalid`] for another `target`. [`Error::Gl`] if there is no such texture or level,
    /// no image format matches its own, or OpenGL reports an error.
    pub fn texture(&self, target: u32, level: i32, name: u32) -> Result<Object> {
        let measure = |gl: &Gl| Bound::texture(gl, target, name)?.level(target, level);
        Ok(self.object(name, Shape::Texture(self.0.with(measure)?)))
    }

    fn object(&self, name: u32, shape: Shape) -> Object {
        Object {
            group: self.clone(),
            name,
            shape,
            last: Arc::default(),
        }
    }
}

impl Object {
    /// Its size in bytes.
    pub fn size(&self) -> usize {
        match self.shape {
            Shape::Buffer(size) => size,
            Shape::Texture(level) => level.image().span(),
        }
    }

    /// For a texture, the image that holds the same pixels.
    pub fn image(&self) -> Option<ImageDesc> {
        match self.shape {
            Shape::Buffer(_) => None,
            Shape::Texture(level) => Some(level.image()),
        }
    }

    /// Binds it, and checks that it still has its size.
    fn bind<'a>(&self, gl: &'a Gl) -> Result<Bound<'a>> {
        let (bound, is_same);
        match self.shape {
            Shape::Buffer(size) => {
                bound = Bound::buffer(gl, self.name)?;
                is_same = bound.buffer_size()? == size;
            }
            Shape::Texture(old) => {
                bound = Bound::texture(gl, old.target, self.name)?;
                is_same = bound.level(old.target, old.level)?.image() == old.image();
            }
        }
        let changed = || Subject::Object.refused("its size or format has changed");
        is_same.then_some(bound).ok_or_else(changed)
    }

    /// # Safety
    /// `host` must be valid for writes of [`Object::size`] bytes.
    pub(super) unsafe fn read(&self, host: NonNull<u8>) -> Result<()> {
        let size = self.size();
        // SAFETY: the caller's promise, and OpenGL keeps to the scratch buffer.
        self.group.0.with(|gl| unsafe {
            let _bound = self.bind(gl)?;
            // Immutable storage may refuse a map, and a texture may grow at any moment.
            through_scratch(gl, size, null(), |scratch| {
                match self.shape {
                    Shape::Buffer(_) => copy(gl, COPY_READ_BUFFER, COPY_WRITE_BUFFER, size),
                    Shape::Texture(level) => self.pack(gl, level, scratch),
                }
                let map = (gl.glMapBufferRange)(COPY_WRITE_BUFFER, 0, size as _, MAP_READ_BIT);
                if let Some(map) = NonNull::new(map) {
                    host.copy_from(map.cast(), size);
                    (gl.glUnmapBuffer)(COPY_WRITE_BUFFER);
                }
            });
            Ok(())
        })
    }

    /// Copies the pixels of the bound texture into the buffer `to`, with no gap between rows.
    fn pack(&self, gl: &Gl, from: Level, to: u32) {
        let (target, level, [width, height]) = (from.target, from.level, from.size);
        let (layout, channel) = (from.pixels.layout, from.pixels.channel);
        // SAFETY: the context is current, and with a pack buffer bound the pointer is an offset.
        unsafe {
            (gl.glPixelStorei)(PACK_ALIGNMENT, 1);
            (gl.glBindBuffer)(PIXEL_PACK_BUFFER, to);
            if let Some(desktop) = &self.group.0.desktop {
                return (desktop.glGetTexImage)(target, level, layout, channel, null_mut());
            }
            let (mut frame, point) = (0, COLOR_ATTACHMENT0);
            (gl.glGenFramebuffers)(1, &raw mut frame);
            (gl.glBindFramebuffer)(READ_FRAMEBUFFER, frame);
            (gl.glFramebufferTexture2D)(READ_FRAMEBUFFER, point, target, self.name, level);
            (gl.glReadPixels)(0, 0, width, height, layout, channel, null_mut());
            (gl.glDeleteFramebuffers)(1, &raw const frame);
        }
    }

    /// # Safety
    /// `host` must be valid for reads of [`Object::size`] bytes.
    pub(super) unsafe fn write(&self, host: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller's promise; the object has that size, and rows are packed.
        self.group.0.with(|gl| unsafe {
            let _bound = self.bind(gl)?;
            (gl.glPixelStorei)(UNPACK_ALIGNMENT, 1);
            let from = host.as_ptr().cast_const().cast();
            match self.shape {
                Shape::Buffer(size) => through_scratch(gl, size, from, |_| {
                    copy(gl, COPY_WRITE_BUFFER, COPY_READ_BUFFER, size);
                }),
                Shape::Texture(Level {
                    target,
                    level,
                    size: [width, height],
                    pixels,
                }) => {
                    let Pixels {
                        layout, channel, ..
                    } = pixels;
                    (gl.glTexSubImage2D)(target, level, 0, 0, width, height, layout, channel, from);
                }
            }
            Ok(())
        })
    }
}

fn copy(gl: &Gl, from: u32, to: u32, size: usize) {
    // SAFETY: a `Gl` is lent only while its context is current, and this takes only numbers.
    unsafe { (gl.glCopyBufferSubData)(from, to, 0, 0, size.cast_signed()) };
}

/// Runs `work` with a new buffer of `size` bytes as `GL_COPY_WRITE_BUFFER`.
///
/// # Safety
/// `data` must be null, or valid for reads of `size` bytes.
unsafe fn through_scratch(
    gl: &Gl,
    size: usize,
    data: *const std::ffi::c_void,
    work: impl FnOnce(u32),
) {
    let mut scratch = 0;
    // SAFETY: the caller's promise, and a `Gl` is lent only while its context is current.
    unsafe {
        (gl.glGenBuffers)(1, &raw mut scratch);
        (gl.glBindBuffer)(COPY_WRITE_BUFFER, scratch);
        (gl.glBufferData)(COPY_WRITE_BUFFER, size.cast_signed(), data, STREAM_COPY);
        work(scratch);
        (gl.glDeleteBuffers)(1, &raw const scratch);
    }
}

impl Level {
    fn image(&self) -> ImageDesc {
        let size = self.size.map(|len| len as usize);
        ImageDesc::new(ImageKind::D2, self.pixels.format, size)
    }
}

/// A binding, which ends on drop so that it keeps no deleted object alive.
struct Bound<'a> {
    gl: &'a Gl,
    point: u32,
    bind: unsafe extern "system" fn(u32, u32),
}

impl<'a> Bound<'a> {
    fn buffer(gl: &'a Gl, name: u32) -> Result<Self> {
        Self::new(gl, gl.glIsBuffer, gl.glBindBuffer, COPY_READ_BUFFER, name)
    }

    fn texture(gl: &'a Gl, target: u32, name: u32) -> Result<Self> {
        let point = match target {
            TEXTURE_2D | TEXTURE_RECTANGLE => target,
            _ if CUBE_MAP_FACES.contains(&target) => TEXTURE_CUBE_MAP,
            _ => {
                let reason = format!("{target:#x} is no 2D texture, rectangle or face of a cube");
                return Err(Error::invalid("texture target", reason));
            }
        };
        Self::new(gl, gl.glIsTexture, gl.glBindTexture, point, name)
    }

    fn new(
        gl: &'a Gl,
        exists: unsafe extern "system" fn(u32) -> u8,
        bind: unsafe extern "system" fn(u32, u32),
        point: u32,
        name: u32,
    ) -> Result<Self> {
        // SAFETY: a `Gl` is lent only while its context is current, and these take only numbers.
        let is_bound = unsafe {
            exists(name) != 0 && {
                bind(point, name);
                (gl.glGetError)() == 0
            }
        };
        let absent = || Subject::Object.refused(format!("there is none of that kind named {name}"));
        is_bound
            .then(|| Self { gl, point, bind })
            .ok_or_else(absent)
    }

    fn buffer_size(&self) -> Result<usize> {
        let mut size = 0;
        // SAFETY: the context is current, and the answer is one number.
        unsafe { (self.gl.glGetBufferParameteri64v)(self.point, BUFFER_SIZE, &raw mut size) };
        let size = usize::try_from(size).ok().filter(|size| *size > 0);
        size.ok_or_else(|| Subject::Object.refused("the buffer has no data store"))
    }

    fn level(&self, target: u32, level: i32) -> Result<Level> {
        let [first, last] = [TEXTURE_BASE_LEVEL, TEXTURE_MAX_LEVEL].map(|name| {
            let mut value = 0;
            // SAFETY: the context is current, and the answer is one number.
            unsafe { (self.gl.glGetTexParameteriv)(self.point, name, &raw mut value) };
            value
        });
        let ask = |level: i32, name: u32| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { (self.gl.glGetTexLevelParameteriv)(target, level, name, &raw mut value) };
            value
        };
        let longest = ask(first, TEXTURE_WIDTH).max(ask(first, TEXTURE_HEIGHT));
        let last = last.min(first + longest.max(1).ilog2().cast_signed());
        if !(first..=last).contains(&level) {
            let reason = format!("the texture has the levels {first} to {last}, and not {level}");
            return Err(Subject::MipLevel.refused(reason));
        }
        let size = [TEXTURE_WIDTH, TEXTURE_HEIGHT].map(|name| ask(level, name));
        if size.iter().any(|len| *len <= 0) {
            return Err(Subject::Object.refused(format!("level {level} has no pixels")));
        }
        let internal = ask(level, TEXTURE_INTERNAL_FORMAT).cast_unsigned();
        let unknown = || format!("no image has OpenGL's internal format {internal:#x}");
        let pixels = formats::pixels(internal);
        Ok(Level {
            pixels: pixels.ok_or_else(|| Subject::Format.refused(unknown()))?,
            target,
            level,
            size,
        })
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is still current.
        unsafe { (self.bind)(self.point, 0) };
    }
}
