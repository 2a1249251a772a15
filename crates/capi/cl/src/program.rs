//! Programs.

use std::ffi::CStr;

use crate::context::Callback;
use crate::entry::guard;
use crate::prelude::*;

/// Calls the callback of a build that could begin, whatever its result.
///
/// # Safety
/// `notify` must be callable.
unsafe fn conclude(
    result: Result<()>,
    program: Handle,
    notify: Callback,
    data: *mut c_void,
) -> Result<()> {
    let began = |error: &Error| {
        matches!(
            error.code(),
            CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE | CL_LINK_PROGRAM_FAILURE
        )
    };
    let has_run = result.as_ref().err().is_none_or(began);
    if has_run {
        crate::agents::built(program);
    }
    if let Some(notify) = notify.filter(|_| has_run) {
        // SAFETY: the caller's promise.
        unsafe { notify(program, data) };
    }
    result
}

creates!(
    fn clCreateProgramWithSource(
        context: Handle,
        count: u32,
        strings: *mut *const c_char,
        lens: *const usize,
    ) -> Result<Handle> {
        let context = get(context)?;
        pointer(strings.cast())?;
        let lens = list(if lens.is_null() { 0 } else { count }, lens)?;
        let mut source = Vec::new();
        for (index, &start) in list(count, strings)?.iter().enumerate() {
            pointer(start.cast())?;
            let part = match lens.get(index) {
                Some(&len @ 1..) => list(len, start.cast())?,
                _ => CStr::from_ptr(start).to_bytes(),
            };
            source.extend(ironwave_wording::decode_source(part).as_bytes());
        }
        Ok(hand_out(Program::with_source(&context, source)))
    }

    fn clCreateProgramWithBinary(
        context: Handle,
        count: u32,
        devices: *const Handle,
        lens: *const usize,
        starts: *mut *const u8,
        statuses: *mut i32,
    ) -> Result<Handle> {
        let (context, devices) = (get::<Context>(context)?, objects::<Device>(count, devices)?);
        let files = list(count, lens)?.iter().zip(list(count, starts)?);
        let files = files.map(|(&len, &start)| list(len, start).unwrap_or_default());
        let binaries: Vec<_> = devices.into_iter().zip(files).collect();
        let program = Program::with_binaries(&context, &binaries);
        for (index, (device, bytes)) in binaries.iter().enumerate().filter(|_| !statuses.is_null())
        {
            let checked = program
                .is_err()
                .then(|| Program::check_binary(&context, device, bytes));
            let error = checked.and_then(Result::err);
            put(
                statuses.add(index),
                error.map_or(CL_SUCCESS, |error| error.code()),
            );
        }
        program.map(hand_out)
    }
);

/// A link that fails still gives a program, which holds the log.
pub(crate) unsafe extern "C" fn clLinkProgram(
    context: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    len: u32,
    inputs: *const Handle,
    notify: Callback,
    data: *mut c_void,
    status: *mut i32,
) -> Handle {
    let mut handle: Handle = std::ptr::null_mut();
    // SAFETY: the C caller's promise.
    let result = guard("clLinkProgram", || unsafe {
        let (context, devices) = (get(context)?, objects(count, devices)?);
        let (options, inputs) = (text(options).unwrap_or_default(), objects(len, inputs)?);
        check_callback(&notify, data)?;
        let (program, result) =
            match Program::link(&context, &devices, &options, &borrowed(&inputs)) {
                Ok(program) => (Some(program), Ok(())),
                Err(failed) => (failed.program, Err(failed.error)),
            };
        handle = program.map_or(handle, hand_out);
        conclude(result, handle, notify, data)
    });
    // SAFETY: the C caller's promise.
    unsafe { put(status, result.err().unwrap_or(CL_SUCCESS)) };
    handle
}

returns_status!(
    fn clBuildProgram(
        handle: Handle,
        count: u32,
        devices: *const Handle,
        options: *const c_char,
        notify: Callback,
        data: *mut c_void,
    ) -> Result<()> {
        let (program, devices) = (get::<Program>(handle)?, objects(count, devices)?);
        check_callback(&notify, data)?;
        let result = program.build(&devices, &text(options).unwrap_or_default());
        conclude(result, handle, notify, data)
    }

    fn clCompileProgram(
        handle: Handle,
        count: u32,
        devices: *const Handle,
        options: *const c_char,
        len: u32,
        headers: *const Handle,
        names: *mut *const c_char,
        notify: Callback,
        data: *mut c_void,
    ) -> Result<()> {
        let (program, devices) = (get::<Program>(handle)?, objects(count, devices)?);
        check_callback(&notify, data)?;
        let names = list(len, names)?.iter().map(|&name| text(name));
        let Some(names) = names.collect::<Option<Vec<_>>>() else {
            return invalid("the name of a header is null");
        };
        let headers = objects::<Program>(len, headers)?;
        let headers: Vec<_> = names
            .iter()
            .map(|it| &**it)
            .zip(borrowed(&headers))
            .collect();
        let result = program.compile(&devices, &text(options).unwrap_or_default(), &headers);
        conclude(result, handle, notify, data)
    }

    fn clGetProgramInfo(
        handle: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        if name != CL_PROGRAM_BINARIES {
            let info = info::<Program>(handle, name, CL_PROGRAM_REFERENCE_COUNT)?;
            return answer(info, size, out, needed);
        }
        // Here the caller's array is an input: it says where each binary goes.
        let binaries = get::<Program>(handle)?.binaries()?;
        let room = binaries.len() * size_of::<*mut u8>();
        if !out.is_null() {
            if size < room {
                return invalid("there is no pointer for each device");
            }
            let places = list(binaries.len(), out.cast::<*mut u8>())?;
            for (place, bytes) in places.iter().zip(&binaries).filter(|it| !it.0.is_null()) {
                place.copy_from(bytes.as_ptr(), bytes.len());
            }
        }
        put(needed, room);
        Ok(())
    }

    fn clGetProgramBuildInfo(
        program: Handle,
        device: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let info = get::<Program>(program)?.build_info(&get(device)?, name)?;
        answer(info, size, out, needed)
    }
);
