//! The functions of a `hiprtcProgram`.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int};

use ironwave_amdgpu::rtc::{self, CompileError, Output};

use crate::handles::{Handle, Table};
use crate::pointers::{Out, bytes, os_string, strings};
use crate::status::{Error, Result};

static PROGRAMS: Table<Program> = Table::new(Error::InvalidProgram);

struct Program {
    source: rtc::Program,
    /// Of the last compilation, if it succeeded.
    output: Option<Output>,
    /// Empty, or ending in a NUL: callers print it if its size is not 0.
    log: String,
    /// The lowered names that were handed out, which live as long as the program.
    names: BTreeSet<CString>,
}

impl Program {
    fn log(&self) -> Result<&[u8]> {
        Ok(self.log.as_bytes())
    }

    /// As in AMD's library, a program without a code object has an empty one.
    fn code(&self) -> Result<&[u8]> {
        let output = self.output.as_ref().filter(|output| !output.relocatable);
        Ok(output.map_or(&[], |output| &output.code))
    }

    fn bitcode(&self) -> Result<&[u8]> {
        let output = self.output.as_ref().filter(|output| output.relocatable);
        Ok(&output.ok_or(Error::InvalidProgram)?.code)
    }
}

/// `hiprtcCreateProgram`.
pub unsafe fn create(
    out: *mut Handle,
    text: *const c_char,
    name: *const c_char,
    count: c_int,
    headers: *const *const c_char,
    names: *const *const c_char,
) -> Result {
    // SAFETY: the caller's contract.
    let (out, text, name, headers, names) = unsafe {
        let out = Out::new(out).or(Err(Error::InvalidProgram))?;
        (
            out,
            bytes(text)?,
            bytes(name),
            strings(headers, count)?,
            strings(names, count)?,
        )
    };
    let mut source = rtc::Program::new(text);
    if let Ok(name @ [_, ..]) = name {
        source = source.named(&String::from_utf8_lossy(name));
    }
    for (name, text) in names.into_iter().zip(headers) {
        source = source.header(String::from_utf8_lossy(name), text);
    }
    out.set(PROGRAMS.insert(Program {
        source,
        output: None,
        log: String::new(),
        names: BTreeSet::new(),
    }));
    Ok(())
}

/// `hiprtcDestroyProgram`.
pub unsafe fn destroy(handle: *mut Handle) -> Result {
    // SAFETY: the caller's contract.
    PROGRAMS.remove(*unsafe { handle.as_ref() }.ok_or(Error::InvalidInput)?)
}

/// `hiprtcAddNameExpression`.
pub unsafe fn add_name(handle: Handle, text: *const c_char) -> Result {
    // SAFETY: the caller's contract.
    let text = String::from_utf8_lossy(unsafe { bytes(text) }?);
    PROGRAMS.with(handle, |program| {
        if program.output.is_some() {
            return Err(Error::NoNameExpressionsAfterCompilation);
        }
        if text.trim().is_empty() {
            return Err(Error::InvalidInput);
        }
        program.source = program.source.clone().name_expression(text);
        Ok(())
    })
}

/// `hiprtcCompileProgram`.
pub unsafe fn compile(handle: Handle, count: c_int, options: *const *const c_char) -> Result {
    // SAFETY: the caller's contract.
    let options = unsafe { strings(options, count) }?;
    PROGRAMS.with(handle, |program| {
        let (log, output) = match program.source.compile(options.into_iter().map(os_string)) {
            Ok(output) => (output.log.clone(), Ok(output)),
            Err(CompileError::Build { log, .. }) => (log, Err(Error::Compilation)),
            Err(error @ CompileError::InvalidOptions { .. }) => {
                (format!("error: {error}\n"), Err(Error::InvalidOption))
            }
            Err(error) => {
                if error.is_environmental() {
                    ironwave_journal::inconclusive(format_args!("hiprtc: {error}"));
                }
                (format!("error: {error}\n"), Err(Error::Compilation))
            }
        };
        program.log = if log.is_empty() { log } else { log + "\0" };
        program.output = None;
        program.output = Some(output?);
        Ok(())
    })
}

/// `hiprtcGetLoweredName`.
pub unsafe fn lowered_name(handle: Handle, text: *const c_char, out: *mut *const c_char) -> Result {
    // SAFETY: the caller's contract.
    let (text, out) = unsafe { (String::from_utf8_lossy(bytes(text)?), Out::new(out)?) };
    PROGRAMS.with(handle, |program| {
        let output = program.output.as_ref();
        let output = output.ok_or(Error::NoLoweredNamesBeforeCompilation)?;
        let name = output
            .lowered_name(&text)
            .and_then(|name| CString::new(name).ok());
        let name = name.ok_or(Error::NameExpressionNotValid)?;
        program.names.insert(name.clone());
        out.set(program.names.get(&name).ok_or(Error::Internal)?.as_ptr());
        Ok(())
    })
}

/// Defines the functions that copy a part of a program out, and that give its size.
macro_rules! parts {
    ($($part:ident, $size:ident: $symbol:literal;)*) => {$(
        #[doc = concat!("`", $symbol, "`.")]
        pub unsafe fn $part(handle: Handle, out: *mut c_char) -> Result {
            // SAFETY: the caller has made room for the size that it was told.
            let out = unsafe { Out::new(out) }?;
            PROGRAMS.with(handle, |program| program.$part().map(|bytes| out.fill(bytes)))
        }

        #[doc = concat!("`", $symbol, "Size`.")]
        pub unsafe fn $size(handle: Handle, out: *mut usize) -> Result {
            // SAFETY: the caller's contract.
            let out = unsafe { Out::new(out) }?;
            PROGRAMS.with(handle, |program| program.$part().map(|bytes| out.set(bytes.len())))
        }
    )*};
}

parts! {
    log, log_size: "hiprtcGetProgramLog";
    code, code_size: "hiprtcGetCode";
    bitcode, bitcode_size: "hiprtcGetBitcode";
}
