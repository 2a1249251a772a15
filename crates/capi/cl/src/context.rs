//! Contexts.

use std::ffi::CString;

use ironwave::cl::ContextOptions;

use crate::entry::warn;
use crate::platform::platform;
use crate::prelude::*;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
type Intercept = Option<unsafe extern "C" fn(Handle, *mut i32) -> i32>;
pub(crate) type Callback = Option<unsafe extern "C" fn(Handle, *mut c_void)>;

/// # Safety
/// `list` must be a list of properties, and each callback must stay callable.
unsafe fn options(list: *const isize, notify: Notify, data: *mut c_void) -> Result<ContextOptions> {
    check_callback(&notify, data)?;
    let data = UserData::new(data);
    let options = ContextOptions::new().with_notify(move |text| {
        // Most programs have no callback, and an error code does not say what went wrong.
        warn(text);
        if let (Some(notify), Ok(text)) = (notify, CString::new(text)) {
            // SAFETY: the caller's promise.
            unsafe { notify(text.as_ptr(), std::ptr::null(), 0, data.get()) };
        }
    });
    // SAFETY: the caller's promise.
    let Some(list) = (unsafe { properties(list) }) else {
        return Ok(options);
    };
    let given = list
        .iter()
        .find(|it| it.0 == CL_CONTEXT_COMMAND_INTERCEPT_CALLBACK_AMD);
    // SAFETY: the value of this property is such a function, or null.
    let intercept = given.and_then(|it| unsafe { std::mem::transmute::<isize, Intercept>(it.1) });
    // SAFETY: the caller's promise.
    let options = unsafe {
        options
            .with_properties(list)
            .with_share_group_of_properties()
    }?;
    Ok(match intercept {
        Some(intercept) => options.with_intercept(move |event| {
            let mut status = CL_COMPLETE;
            // SAFETY: the caller's promise.
            let handled = unsafe { intercept(expose(event.clone()), &raw mut status) };
            (handled != 0).then_some(status)
        }),
        None => options,
    })
}

/// A closure that calls a destructor callback with the handle that its object had.
///
/// # Safety
/// `callback` must stay callable.
pub(crate) unsafe fn destructor(
    handle: Handle,
    callback: Callback,
    data: *mut c_void,
) -> Result<impl FnOnce() + Send> {
    let (callback, handle, data) = (
        required(callback)?,
        UserData::new(handle),
        UserData::new(data),
    );
    // SAFETY: the caller's promise.
    Ok(move || unsafe { callback(handle.get(), data.get()) })
}

creates!(
    fn clCreateContext(
        list: *const isize,
        count: u32,
        devices: *const Handle,
        notify: Notify,
        data: *mut c_void,
    ) -> Result<Handle> {
        let options = options(list, notify, data)?;
        Context::new(&objects(count, devices)?, options).map(hand_out)
    }

    fn clCreateContextFromType(
        list: *const isize,
        types: u64,
        notify: Notify,
        data: *mut c_void,
    ) -> Result<Handle> {
        Context::from_type(platform(), types, options(list, notify, data)?).map(hand_out)
    }
);

returns_status!(
    fn clSetContextDestructorCallback(
        context: Handle,
        callback: Callback,
        data: *mut c_void,
    ) -> Result<()> {
        get::<Context>(context)?.on_destroy(destructor(context, callback, data)?);
        Ok(())
    }
);
