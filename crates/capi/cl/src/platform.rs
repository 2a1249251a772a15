//! The platform and its devices.

use ironwave::opencl::OpenCl;
use ironwave::{BackendKind, Options, Runtime};
use ironwave_capi_common::{PerProcess, open_unless_inherited};

use crate::agents;
use crate::entry::warn;
use crate::prelude::*;

/// The only platform. The loader and other drivers ask for its name, which must not open a backend.
pub(crate) fn platform() -> &'static Arc<Platform> {
    static PLATFORM: PerProcess<Arc<Platform>> = PerProcess::new();
    PLATFORM.slot().get_or_init(|| {
        let platform = Platform::lazy(|| {
            open_unless_inherited(open)
                .inspect(agents::attach)
                .inspect_err(|error| warn(error))
        });
        expose(platform.clone());
        agents::observe(&platform);
        platform
    })
}

fn open() -> ironwave::Result<Runtime> {
    let options = Options::new().for_driver();
    match options.backend()? {
        BackendKind::OpenCl => {
            let runtime = Runtime::new(OpenCl::new().without_loader())?;
            ironwave::agents::attach_from_env(&runtime).map(|()| runtime)
        }
        _ => options.open_blocking(),
    }
}

/// Null stands for the only platform.
fn named(handle: Handle) -> Result<Arc<Platform>> {
    match handle.is_null() {
        true => Ok(platform().clone()),
        false => get(handle),
    }
}

/// Gives the first `room` of `objects`, and their number.
///
/// # Safety
/// `out` must have that room, and `count` room for one number, unless they are null.
unsafe fn enumerate<T: Object>(
    objects: impl FnOnce() -> Result<Vec<Arc<T>>>,
    room: u32,
    out: *mut Handle,
    count: *mut u32,
) -> Result<()> {
    if (room == 0 && !out.is_null()) || (out.is_null() && count.is_null()) {
        return invalid("there is no room for an answer");
    }
    // SAFETY: the caller's promise.
    unsafe {
        put(count, 0);
        let objects = objects()?;
        put(count, objects.len() as u32);
        let room = if out.is_null() { 0 } else { room as usize };
        for (index, object) in objects.into_iter().take(room).enumerate() {
            put(out.add(index), expose(object));
        }
    }
    Ok(())
}

returns_status!(
    fn clGetPlatformIDs(room: u32, out: *mut Handle, count: *mut u32) -> Result<()> {
        agents::start(platform());
        enumerate(|| Ok(vec![platform().clone()]), room, out, count)
    }

    fn clGetPlatformInfo(
        handle: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        answer(named(handle)?.info(name)?, size, out, needed)
    }

    fn clGetDeviceIDs(
        handle: Handle,
        types: u64,
        room: u32,
        out: *mut Handle,
        count: *mut u32,
    ) -> Result<()> {
        let platform = named(handle)?;
        enumerate(|| platform.devices(types), room, out, count)
    }

    fn clGetDeviceInfo(
        device: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let mut info = get::<Device>(device)?.info(name)?;
        // AMD's driver gives the first of the two numbers to a caller with no room for both.
        if let (CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, Info::Sizes(sizes)) = (name, &mut info)
            && !out.is_null()
            && size < size_of_val(&sizes[..])
        {
            sizes.truncate(1);
        }
        answer(info, size, out, needed)
    }

    fn clRetainDevice(device: Handle) -> Result<()> {
        get::<Device>(device).map(drop)
    }

    fn clReleaseDevice(device: Handle) -> Result<()> {
        get::<Device>(device).map(drop)
    }

    // The compiler is a process of its own, or the driver's, so there is nothing to unload.
    fn clUnloadCompiler() -> Result<()> {
        Ok(())
    }

    fn clUnloadPlatformCompiler(handle: Handle) -> Result<()> {
        get::<Platform>(handle).map(drop)
    }
);
