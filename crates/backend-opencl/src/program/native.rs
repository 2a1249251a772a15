//! Building a native program object, and reading it back.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};

use ironwave_core::{Error, Result};
use opencl_sys as cl;

use super::input::Input;
use super::ptx;
use crate::context::Shared;
use crate::device::{ClDevice, Driver};
use crate::sys::{self, Call, Raw, call, create, query};

/// A program object that was built for every device of its context.
pub(super) struct Built {
    program: sys::Program,
    pub log: String,
}

impl Built {
    /// Compiles `input` with `epilogue` after its last line.
    pub fn from_source(context: &Shared, input: &Input, epilogue: &str) -> Result<Self> {
        Self::from_text(context, input, epilogue, build)
    }

    /// Compiles `input` to an object, for [`Built::link`].
    pub fn compile(context: &Shared, input: &Input) -> Result<Self> {
        Self::from_text(context, input, "", compile)
    }

    pub fn link(context: &Shared, objects: &[Self], options: &str) -> Result<Self> {
        let options =
            CString::new(options).map_err(|it| Error::invalid("option", it.to_string()))?;
        let inputs: Vec<cl::cl_program> = objects.iter().map(|it| it.program.raw()).collect();
        let mut code = cl::CL_LINK_PROGRAM_FAILURE;
        // SAFETY: the count is the list's, and with no callback the call blocks.
        let program = unsafe {
            sys::raw!(clLinkProgram(
                context.raw(),
                0,
                null(),
                options.as_ptr(),
                inputs.len() as u32,
                inputs.as_ptr(),
                None,
                null_mut(),
                &raw mut code,
            ))
        }?;
        // SAFETY: a link that fails may still give a program, for its log.
        let program = (!program.is_null()).then(|| unsafe { sys::Program::adopt(program) });
        let log = program.as_ref().map(|it| logs(context, it));
        let log = log.unwrap_or_default();
        match (program, sys::check("clLinkProgram", code)) {
            (Some(program), Ok(())) => Ok(Self { program, log }),
            (_, refused) => {
                let reason = refused.err().map(|it| Error::from(it).to_string());
                let log = format!("{log}\n{}", reason.unwrap_or_default());
                let log = log.trim().to_owned();
                Err(Error::Build { log })
            }
        }
    }

    /// Links `inputs` on NVIDIA where one has a kernel with no parameter. A failed link leaves no
    /// text to mend, so it is made with no descriptions, and each input is built alone for its own.
    pub fn link_mended(context: &Shared, inputs: &[Input], options: &str) -> Option<Result<Self>> {
        let (mut objects, mut units) = (Vec::new(), Vec::new());
        for input in inputs.iter().filter(|_| context.driver == Driver::Nvidia) {
            let [program, unit] = [(); 2].map(|()| create(context, input, "").ok());
            let (program, unit) = (program?, unit?);
            let (compiled, log) = compile(context, &program, input.undescribed_options());
            compiled.ok()?;
            objects.push(Self { program, log });
            // It may well fail, for want of the others' functions.
            let _ = build(context, &unit, &input.options);
            units.push(unit);
        }
        let linked =
            (!objects.is_empty()).then(|| Self::link(context, &objects, options).ok())??;
        let options = CString::new(options).ok()?;
        mended(context, &linked.program, &Vec::from_iter(&units), &options)
    }

    fn from_text(context: &Shared, input: &Input, epilogue: &str, build: Step) -> Result<Self> {
        let program = create(context, input, epilogue)?;
        let (built, log) = build(context, &program, &input.options);
        let log = input.restore_names(&log);
        match built {
            Ok(()) => Ok(Self { program, log }),
            Err(_) if let Some(built) = mended(context, &program, &[&program], &input.options) => {
                let Self { program, log: last } = built?;
                let log = format!("{}\n{last}", ptx::without_complaint(&log));
                let log = log.trim().to_owned();
                Ok(Self { program, log })
            }
            Err(refusal) => Err(match refusal.code {
                cl::CL_BUILD_PROGRAM_FAILURE | cl::CL_COMPILE_PROGRAM_FAILURE
                    if !log.is_empty() =>
                {
                    Error::Build { log }
                }
                cl::CL_BUILD_PROGRAM_FAILURE
                | cl::CL_INVALID_BUILD_OPTIONS
                | cl::CL_COMPILE_PROGRAM_FAILURE
                | cl::CL_INVALID_COMPILER_OPTIONS => {
                    let (error, options) = (Error::from(refusal), input.options.to_string_lossy());
                    let log = format!("{log}\n{error}, given the options {options}");
                    let log = input.restore_names(&log);
                    Error::Build { log }
                }
                _ => refusal.into(),
            }),
        }
    }

    /// Loads one binary for each device. Drivers trust these bytes, and may crash on bad ones.
    pub fn from_binaries(context: &Shared, binaries: &[&[u8]]) -> Result<Self> {
        let rejected = |refusal: sys::Refusal, log: &str| {
            let error = Error::from(refusal);
            let reason = format!("the driver rejects it ({error}); build it from source\n{log}");
            Error::Binary(reason.trim_end().to_owned())
        };
        let program = load(context, binaries).map_err(|refusal| rejected(refusal, ""))?;
        let (built, log) = build(context, &program, c"");
        built.map_err(|refusal| rejected(refusal, &log))?;
        let log = String::new();
        Ok(Self { program, log })
    }

    pub fn variable_bytes(&self, Raw(device): Raw) -> usize {
        let what = cl::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        // SAFETY: the program is alive, and the device is one of its context's.
        let bytes = unsafe { query!(clGetProgramBuildInfo(self.program.raw(), device, what)) };
        bytes.value().unwrap_or(0)
    }

    pub fn kernel_names(&self) -> Call<Vec<String>> {
        let program = self.program.raw();
        // SAFETY: the program is alive.
        let fact = |what: u32| unsafe { query!(clGetProgramInfo(program, what)) };
        if fact(cl::CL_PROGRAM_NUM_KERNELS).value::<usize>()? == 0 {
            return Ok(Vec::new());
        }
        let names = fact(cl::CL_PROGRAM_KERNEL_NAMES).text()?;
        Ok(names.split_terminator(';').map(str::to_owned).collect())
    }

    pub fn kernel(&self, name: &str) -> Result<sys::Kernel> {
        let name =
            CString::new(name).map_err(|it| Error::invalid("kernel name", it.to_string()))?;
        // SAFETY: the program is alive, and the name is terminated.
        unsafe {
            let kernel = create!(clCreateKernel(self.program.raw(), name.as_ptr()))?;
            Ok(sys::Kernel::adopt(kernel))
        }
    }

    /// The driver's binary for each device that it has one for.
    pub fn binaries(&self) -> Call<Vec<(Raw, Vec<u8>)>> {
        binaries(&self.program)
    }
}

fn binaries(program: &sys::Program) -> Call<Vec<(Raw, Vec<u8>)>> {
    let program = program.raw();
    // SAFETY: the program is alive.
    let fact = |what: u32| unsafe { query!(clGetProgramInfo(program, what)) };
    let devices: Vec<usize> = fact(cl::CL_PROGRAM_DEVICES).list()?;
    let sizes: Vec<usize> = fact(cl::CL_PROGRAM_BINARY_SIZES).list()?;
    let mut binaries: Vec<Vec<u8>> = sizes.into_iter().map(|size| vec![0; size]).collect();
    let mut starts: Vec<*mut u8> = binaries.iter_mut().map(|it| it.as_mut_ptr()).collect();
    let (what, size) = (cl::CL_PROGRAM_BINARIES, size_of_val(&starts[..]));
    let starts = starts.as_mut_ptr().cast();
    // SAFETY: each pointer has room for the size that the driver gave.
    unsafe { call!(clGetProgramInfo(program, what, size, starts, null_mut())) }?;
    let devices = devices.into_iter().map(|id| Raw(id as *mut c_void));
    let all = devices.zip(binaries);
    Ok(all.filter(|(_, bytes)| !bytes.is_empty()).collect())
}

/// `program` with the parameters that `units` describe, if [`ptx::mend`] finds NVIDIA's fault there.
fn mended(
    context: &Shared,
    program: &sys::Program,
    units: &[&sys::Program],
    options: &CStr,
) -> Option<Result<Built>> {
    let text = |program: &sys::Program, id: Raw| {
        let all = (context.driver == Driver::Nvidia).then(|| binaries(program).ok())??;
        all.into_iter().find(|it| it.0 == id).map(|it| it.1)
    };
    let mend = |device: &ClDevice| {
        let units = units.iter().filter_map(|unit| text(unit, device.id));
        ptx::mend(&text(program, device.id)?, &Vec::from_iter(units))
    };
    let texts: Vec<Vec<u8>> = context.devices.iter().map(mend).collect::<Option<_>>()?;
    let program = load(context, &Vec::from_iter(texts.iter().map(Vec::as_slice))).ok()?;
    // The assembler gave up at the lists, so only now does it say what else is wrong.
    match build(context, &program, options) {
        (Ok(()), log) => Some(Ok(Built { program, log })),
        (Err(_), log) => (!log.is_empty()).then_some(Err(Error::Build { log })),
    }
}

fn load(context: &Shared, binaries: &[&[u8]]) -> Call<sys::Program> {
    let ids: Vec<*mut c_void> = context.devices.iter().map(|it| it.id.0).collect();
    let lens: Vec<usize> = binaries.iter().map(|bytes| bytes.len()).collect();
    let starts: Vec<*const u8> = binaries.iter().map(|bytes| bytes.as_ptr()).collect();
    // SAFETY: no list is shorter than the count, and the driver copies the bytes.
    unsafe {
        let program = create!(clCreateProgramWithBinary(
            context.raw(),
            ids.len().min(binaries.len()) as u32,
            ids.as_ptr(),
            lens.as_ptr(),
            starts.as_ptr().cast_mut(),
            null_mut(),
        ))?;
        Ok(sys::Program::adopt(program))
    }
}

fn create(context: &Shared, input: &Input, epilogue: &str) -> Call<sys::Program> {
    let text = [&input.text[..], epilogue.as_bytes(), b"\0"].concat();
    let (start, len) = (text.as_ptr().cast::<std::ffi::c_char>(), text.len() - 1);
    // SAFETY: each list has one element, and the driver copies the text.
    unsafe {
        let (starts, lens) = ((&raw const start).cast_mut(), &raw const len);
        let program = create!(clCreateProgramWithSource(context.raw(), 1, starts, lens))?;
        Ok(sys::Program::adopt(program))
    }
}

/// Runs the driver's compiler for every device, and gathers the logs.
type Step = fn(&Shared, &sys::Program, &CStr) -> (Call, String);

fn build(context: &Shared, program: &sys::Program, options: &CStr) -> (Call, String) {
    let (raw, options, user_data) = (program.raw(), options.as_ptr(), null_mut());
    // SAFETY: the options are terminated, and with no callback the call blocks.
    let built = unsafe { call!(clBuildProgram(raw, 0, null(), options, None, user_data)) };
    (built, logs(context, program))
}

fn compile(context: &Shared, program: &sys::Program, options: &CStr) -> (Call, String) {
    let (raw, options, data) = (program.raw(), options.as_ptr(), null_mut());
    // SAFETY: the options are terminated, every list is empty, and with no callback the call blocks.
    let built = unsafe {
        call!(clCompileProgram(
            raw,
            0,
            null(),
            options,
            0,
            null(),
            null_mut(),
            None,
            data
        ))
    };
    (built, logs(context, program))
}

/// The distinct logs of the devices.
fn logs(context: &Shared, program: &sys::Program) -> String {
    let program = program.raw();
    let mut logs: Vec<String> = Vec::new();
    for device in &context.devices {
        let (id, what) = (device.id.0, cl::CL_PROGRAM_BUILD_LOG);
        // SAFETY: the program is alive, and the device is one of its context's.
        let log = unsafe { query!(clGetProgramBuildInfo(program, id, what)) }.text();
        logs.extend(log.ok().filter(|log| !logs.contains(log)));
    }
    logs.join("\n")
}
