//! One compilation by hiprtc or NVRTC.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};

use ironwave_core::{Error, Result, Source};

use crate::sys::table::RtcTable;
use crate::sys::text;

type Size = unsafe extern "C" fn(*mut c_void, *mut usize) -> i32;
type Get = unsafe extern "C" fn(*mut c_void, *mut c_char) -> i32;

pub(super) struct Job<'a> {
    table: &'a RtcTable,
    raw: *mut c_void,
}

fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::Build {
        log: "the source, a header or an option has a zero byte".into(),
    })
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|it| it.as_ptr()).collect()
}

impl<'a> Job<'a> {
    /// A job for `code`, with the name and the headers of `source`, and one header unless `source`
    /// has its own of that name.
    pub fn new(
        table: &'a RtcTable,
        source: &Source,
        code: &[u8],
        (name, header): (&str, &str),
    ) -> Result<Self> {
        let is_given = source.headers().any(|(it, _)| it == name);
        let own = (!is_given).then_some((name, header.as_bytes()));
        let (mut names, mut headers) = (Vec::new(), Vec::new());
        for (name, header) in source.headers().chain(own) {
            names.push(c_string(name)?);
            headers.push(c_string(header)?);
        }
        let (code, name) = (c_string(code)?, source.name().unwrap_or("source.hip"));
        let (name, count) = (c_string(name)?, names.len() as i32);
        let (mut names, mut headers, mut raw) = (pointers(&names), pointers(&headers), null_mut());
        // SAFETY: both lists hold `count` C strings, which the compiler copies.
        let status = unsafe {
            let (headers, names) = (headers.as_mut_ptr(), names.as_mut_ptr());
            let (code, name) = (code.as_ptr(), name.as_ptr());
            (table.hiprtcCreateProgram)(&raw mut raw, code, name, count, headers, names)
        };
        let job = Self { table, raw };
        job.check("hiprtcCreateProgram", status)?;
        Ok(job)
    }

    fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: it gives a string that lives as long as the library.
        let name = unsafe { text((self.table.hiprtcGetErrorString)(code)) }.to_owned();
        Err(Error::Driver { call, code, name })
    }

    /// Asks for the symbol of `expression`, which [`Job::symbol`] gives after the compilation.
    pub fn ask(&self, expression: &str) -> Result<()> {
        let expression = c_string(expression)?;
        // SAFETY: the program is alive, and the compiler copies the string.
        let status = unsafe { (self.table.hiprtcAddNameExpression)(self.raw, expression.as_ptr()) };
        self.check("hiprtcAddNameExpression", status)
    }

    pub fn symbol(&self, expression: &str) -> Option<String> {
        let (expression, mut symbol) = (c_string(expression).ok()?, null());
        // SAFETY: the symbol lives as long as the program.
        unsafe {
            (self.table.hiprtcGetLoweredName)(self.raw, expression.as_ptr(), &raw mut symbol);
            (!symbol.is_null()).then(|| CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }

    /// Compiles, and gives the warnings.
    pub fn compile<'o>(&self, options: impl Iterator<Item = &'o str>) -> Result<String> {
        let options: Vec<CString> = options.map(c_string).collect::<Result<_>>()?;
        let (mut list, table) = (pointers(&options), self.table);
        // SAFETY: the list holds that many C strings.
        let status =
            unsafe { (table.hiprtcCompileProgram)(self.raw, list.len() as i32, list.as_mut_ptr()) };
        let log = self.fetch(table.hiprtcGetProgramLogSize, table.hiprtcGetProgramLog);
        let log = String::from_utf8_lossy(&log.unwrap_or_default()).replace('\0', "");
        match self.check("hiprtcCompileProgram", status) {
            Ok(()) => Ok(log),
            Err(error) if log.trim().is_empty() => Err(Error::Build {
                log: error.to_string(),
            }),
            Err(_) => Err(Error::Build { log }),
        }
    }

    /// The code object, or NVIDIA's cubin.
    pub fn code(&self) -> Result<Vec<u8>> {
        self.fetch(self.table.hiprtcGetCodeSize, self.table.hiprtcGetCode)
    }

    /// NVRTC's PTX, with its terminator.
    pub fn ptx(&self) -> Result<Vec<u8>> {
        let functions = self.table.nvrtcGetPTXSize.zip(self.table.nvrtcGetPTX);
        let absent = || Error::NoCompiler("this NVRTC gives no PTX".into());
        let (size, get) = functions.ok_or_else(absent)?;
        self.fetch(size, get)
    }

    fn fetch(&self, size: Size, get: Get) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: it only writes the size.
        self.check("hiprtcGetCodeSize", unsafe { size(self.raw, &raw mut len) })?;
        // Some versions write a terminator that they do not count.
        let mut bytes = vec![0_u8; len + 1];
        if len > 0 {
            // SAFETY: there is room for that size.
            self.check("hiprtcGetCode", unsafe {
                get(self.raw, bytes.as_mut_ptr().cast())
            })?;
        }
        bytes.truncate(len);
        Ok(bytes)
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: the program is ours.
            unsafe { (self.table.hiprtcDestroyProgram)(&raw mut self.raw) };
        }
    }
}
