//! Sharing with OpenGL.

use ironwave::cl::ContextOptions;

use crate::platform::platform;
use crate::prelude::*;

type Copy = fn(&Arc<Queue>, &[&Mem], &[Arc<Event>]) -> Result<Arc<Event>>;

/// # Safety
/// The lists must be as the specification says.
unsafe fn enqueue(
    copy: Copy,
    queue: Handle,
    count: u32,
    mems: *const Handle,
    events: Events,
) -> Result<()> {
    let queue = get::<Queue>(queue)?;
    // SAFETY: the caller's promise.
    unsafe {
        let mems = objects::<Mem>(count, mems)?;
        events.enqueue(CL_FALSE, |wait| copy(&queue, &borrowed(&mems), wait))
    }
}

creates!(
    fn clCreateFromGLBuffer(context: Handle, flags: u64, name: u32) -> Result<Handle> {
        Mem::from_gl_buffer(&get(context)?, flags, name).map(hand_out)
    }

    fn clCreateFromGLTexture(
        context: Handle,
        flags: u64,
        target: u32,
        level: i32,
        name: u32,
    ) -> Result<Handle> {
        Mem::from_gl_texture(&get(context)?, flags, target, level, name).map(hand_out)
    }
);

returns_status!(
    fn clGetGLObjectInfo(mem: Handle, kind: *mut u32, name: *mut u32) -> Result<()> {
        let object = get::<Mem>(mem)?.gl_object()?;
        put(kind, object.0);
        put(name, object.1);
        Ok(())
    }

    fn clGetGLTextureInfo(
        mem: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        answer(get::<Mem>(mem)?.gl_texture_info(name)?, size, out, needed)
    }

    fn clEnqueueAcquireGLObjects(
        queue: Handle,
        mem_count: u32,
        mems: *const Handle,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        enqueue(
            Queue::enqueue_acquire_gl,
            queue,
            mem_count,
            mems,
            Events(count, wait, event),
        )
    }

    fn clEnqueueReleaseGLObjects(
        queue: Handle,
        mem_count: u32,
        mems: *const Handle,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        enqueue(
            Queue::enqueue_release_gl,
            queue,
            mem_count,
            mems,
            Events(count, wait, event),
        )
    }

    fn clGetGLContextInfoKHR(
        list: *const isize,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let options = ContextOptions::new().with_properties(properties(list).unwrap_or_default());
        let mut devices = platform().gl_devices(&options.with_share_group_of_properties()?)?;
        match name {
            CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => devices.truncate(1),
            CL_DEVICES_FOR_GL_CONTEXT_KHR => {}
            _ => return invalid(&format!("{name:#x} is no query of an OpenGL context")),
        }
        let devices = devices.into_iter().map(|device| device as _).collect();
        answer(Info::Objects(devices), size, out, needed)
    }
);
