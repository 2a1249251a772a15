//! `cl_khr_gl_sharing`: memory objects that are copies of OpenGL's, between acquire and release.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use ironwave_core as core;
use ironwave_core::command::Marker;
use ironwave_core::gl::{Object, ShareGroup};
use ironwave_core::surface::QueueSet;

use crate::consts::*;
use crate::error::{bail, ensure};
use crate::{
    Context, ContextOptions, Error, Event, ImageShape, Info, Mem, Queue, Result, WaitList,
};

/// The names of the properties that say which OpenGL context to share with.
pub(crate) const PROPERTIES: [isize; 5] = [
    CL_GL_CONTEXT_KHR,
    CL_EGL_DISPLAY_KHR,
    CL_GLX_DISPLAY_KHR,
    CL_WGL_HDC_KHR,
    CL_CGL_SHAREGROUP_KHR,
];

/// Where a memory object comes from.
pub(crate) struct Origin {
    object: Object,
    name: u32,
    /// The target and the level of a texture.
    texture: Option<(u32, i32)>,
}

impl ContextOptions {
    /// Shares with the OpenGL context that its properties name, if they name one.
    ///
    /// # Errors
    /// `CL_INVALID_OPERATION` for GLX, WGL or CGL or with no libEGL, and
    /// `CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR` if the context cannot be shared.
    ///
    /// # Safety
    /// As for [`ShareGroup::from_egl`], with `CL_EGL_DISPLAY_KHR` and `CL_GL_CONTEXT_KHR`.
    pub unsafe fn with_share_group_of_properties(self) -> Result<Self> {
        let [context, display, others @ ..] = PROPERTIES.map(|name| self.property(name));
        ensure!(
            others == [0; 3],
            CL_INVALID_OPERATION,
            "OpenGL is shared through EGL only"
        );
        if context == 0 && display == 0 {
            return Ok(self);
        }
        let pointer = |value: isize| with_exposed_provenance_mut::<c_void>(value.cast_unsigned());
        // SAFETY: the caller's promise.
        let group = unsafe { ShareGroup::from_egl(pointer(display), pointer(context)) };
        Ok(self.with_share_group(group?))
    }
}

impl crate::Platform {
    /// `clGetGLContextInfoKHR`: the devices that can share with the OpenGL context of `options`.
    ///
    /// # Errors
    /// `CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR` with no share group, and those of [`Context::new`]
    /// for the properties.
    pub fn gl_devices(
        self: &Arc<Self>,
        options: &ContextOptions,
    ) -> Result<Vec<Arc<crate::Device>>> {
        options.check(self)?;
        ensure!(
            options.share_group.is_some(),
            CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "the properties name no OpenGL context"
        );
        self.devices(CL_DEVICE_TYPE_ALL)
    }
}

impl Context {
    fn share_group(&self) -> Result<&ShareGroup> {
        let reason = "the context was not made from an OpenGL context";
        let group = self.options().share_group.as_ref();
        group.ok_or_else(|| Error::new(CL_INVALID_CONTEXT, reason))
    }

    /// Waits for the calling thread's OpenGL commands, unless there are none or the program has
    /// taken that on itself. Returns whether it did.
    fn synchronise_gl(&self) -> Result<bool> {
        let group = self.share_group()?;
        Ok(self.options().property(CL_CONTEXT_INTEROP_USER_SYNC) == 0 && group.finish_current())
    }
}

impl Mem {
    /// `clCreateFromGLBuffer`.
    ///
    /// # Errors
    /// `CL_INVALID_CONTEXT` with no share group, `CL_INVALID_VALUE` for wrong flags,
    /// `CL_INVALID_GL_OBJECT` if there is no such buffer or it is empty, and those of [`Mem::new`].
    pub fn from_gl_buffer(context: &Arc<Context>, flags: u64, name: u32) -> Result<Arc<Self>> {
        let object = find(context, flags, |group| group.buffer(name))?;
        Self::new(context, flags, object.size()).map(|mem| mem.sharing(object, name, None))
    }

    /// `clCreateFromGLTexture`, of a 2D texture, a rectangle or a face of a cube map.
    ///
    /// # Errors
    /// As for [`Mem::from_gl_buffer`], and `CL_INVALID_VALUE`, `CL_INVALID_MIP_LEVEL` or
    /// `CL_INVALID_IMAGE_FORMAT_DESCRIPTOR` for a wrong target, level or format.
    pub fn from_gl_texture(
        context: &Arc<Context>,
        flags: u64,
        target: u32,
        level: i32,
        name: u32,
    ) -> Result<Arc<Self>> {
        let object = find(context, flags, |group| group.texture(target, level, name))?;
        let Some(desc) = object.image() else {
            bail!(CL_INVALID_GL_OBJECT, "{name} is no texture");
        };
        let format = (desc.format.order.code(), desc.format.channel.code());
        let shape = ImageShape::new(desc.kind.code(), format, desc.size);
        let image = Self::new_image(context, flags, shape).map_err(|error| match error.code() {
            CL_IMAGE_FORMAT_NOT_SUPPORTED => {
                Error::new(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, error.reason())
            }
            _ => error,
        })?;
        Ok(image.sharing(object, name, Some((target, level))))
    }

    /// `clGetGLObjectInfo`: the type and the name of its OpenGL object.
    ///
    /// # Errors
    /// `CL_INVALID_GL_OBJECT` if it was not made from one.
    pub fn gl_object(&self) -> Result<(u32, u32)> {
        let origin = self.gl_origin()?;
        let kind = match origin.texture {
            Some(_) => CL_GL_OBJECT_TEXTURE2D,
            None => CL_GL_OBJECT_BUFFER,
        };
        Ok((kind, origin.name))
    }

    /// `clGetGLTextureInfo`.
    ///
    /// # Errors
    /// `CL_INVALID_GL_OBJECT` if it is of no texture, and `CL_INVALID_VALUE` for an unknown query.
    pub fn gl_texture_info(&self, name: u32) -> Result<Info> {
        let Some((target, level)) = self.gl_origin()?.texture else {
            bail!(CL_INVALID_GL_OBJECT, "it was not made from a texture");
        };
        match name {
            CL_GL_TEXTURE_TARGET => Ok(target.into()),
            CL_GL_MIPMAP_LEVEL => Ok(level.into()),
            _ => Err(Error::unknown_query(name)),
        }
    }

    fn sharing(
        self: Arc<Self>,
        object: Object,
        name: u32,
        texture: Option<(u32, i32)>,
    ) -> Arc<Self> {
        self.gl.get_or_init(|| Origin {
            object,
            name,
            texture,
        });
        self
    }

    fn gl_origin(&self) -> Result<&Origin> {
        let reason = "it was not made from an OpenGL object";
        let origin = self.gl.get();
        origin.ok_or_else(|| Error::new(CL_INVALID_GL_OBJECT, reason))
    }
}

impl Queue {
    /// `clEnqueueAcquireGLObjects`. Without `CL_CONTEXT_INTEROP_USER_SYNC` it first waits for the
    /// OpenGL commands of the calling thread.
    ///
    /// # Errors
    /// `CL_INVALID_CONTEXT` with no share group, `CL_INVALID_GL_OBJECT` if an object is not
    /// OpenGL's, and [those of every enqueue](Self#errors).
    pub fn enqueue_acquire_gl(
        self: &Arc<Self>,
        mems: &[&Mem],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.context().synchronise_gl()?;
        self.copy_gl(
            CL_COMMAND_ACQUIRE_GL_OBJECTS,
            mems,
            wait,
            QueueSet::acquire_gl,
        )
    }

    /// `clEnqueueReleaseGLObjects`. Without `CL_CONTEXT_INTEROP_USER_SYNC`, on a thread that has an
    /// OpenGL context, it returns once the objects are OpenGL's again.
    ///
    /// # Errors
    /// Those of [`Queue::enqueue_acquire_gl`], and of [`Event::wait_as_blocking_call`] if it waits.
    pub fn enqueue_release_gl(
        self: &Arc<Self>,
        mems: &[&Mem],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let waits = self.context().synchronise_gl()?;
        let event = self.copy_gl(
            CL_COMMAND_RELEASE_GL_OBJECTS,
            mems,
            wait,
            QueueSet::release_gl,
        )?;
        if waits {
            event.wait_as_blocking_call()?;
        }
        Ok(event)
    }

    fn copy_gl(
        self: &Arc<Self>,
        kind: u32,
        mems: &[&Mem],
        wait: WaitList<'_>,
        copy: fn(
            &QueueSet,
            &[core::Event],
            &Object,
            &core::Buffer<u8>,
        ) -> core::Result<core::Event>,
    ) -> Result<Arc<Event>> {
        let origins: Vec<&Origin> = mems
            .iter()
            .map(|it| it.gl_origin())
            .collect::<Result<_>>()?;
        self.issue(kind, wait, mems, |set, after| {
            let mut done = after.to_vec();
            for (mem, origin) in mems.iter().zip(origins) {
                done.push(copy(set, after, &origin.object, mem.buffer())?);
            }
            set.enqueue_after(&done, Marker)
        })
    }
}

fn find(
    context: &Context,
    flags: u64,
    look: impl FnOnce(&ShareGroup) -> core::Result<Object>,
) -> Result<Object> {
    let group = context.share_group()?;
    ensure!(
        [0, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE].contains(&flags),
        CL_INVALID_VALUE,
        "{flags:#x} is not one of the three flags for a kernel's access"
    );
    // Another context sees a new object only once the commands that made it have finished.
    group.finish_current();
    Ok(look(group)?)
}
