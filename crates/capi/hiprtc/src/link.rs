//! The functions of a `hiprtcLinkState`. It has no log, so the cause of an error goes to stderr.

use std::ffi::{c_char, c_uint, c_void};
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use ironwave_amdgpu::rtc::Linker;

use crate::handles::{Handle, Table};
use crate::pointers::{MAX_BYTES, Out, array, bytes, os_string, strings};
use crate::status::{Error, Result};

/// The two options that AMD's linker reads: clang's arguments, and how many there are.
const IR_TO_ISA_OPT: c_uint = 10000;
const IR_TO_ISA_OPT_COUNT: c_uint = 10001;
const LLVM_BITCODE: c_uint = 100;
const LLVM_BUNDLED_BITCODE: c_uint = 101;

static LINKS: Table<Link> = Table::new(Error::InvalidInput);

#[derive(Default)]
struct Link {
    linker: Linker,
    /// The code objects that were handed out, which live as long as the link state.
    results: Vec<Vec<u8>>,
}

fn explain(error: Error, cause: impl Display) -> Error {
    drop(writeln!(std::io::stderr(), "ironwave: hiprtc: {cause}"));
    error
}

/// `hiprtcLinkCreate`.
pub unsafe fn create(
    count: c_uint,
    options: *const c_uint,
    values: *const *mut c_void,
    out: *mut Handle,
) -> Result {
    // SAFETY: the caller's contract.
    let (options, values, out) = unsafe {
        (
            array(options, count)?,
            array(values, count)?,
            Out::new(out)?,
        )
    };
    let value = |option| Some(values[options.iter().position(|given| *given == option)?]);
    let mut link = Link::default();
    if let (Some(args), Some(count)) = (value(IR_TO_ISA_OPT), value(IR_TO_ISA_OPT_COUNT)) {
        // SAFETY: the caller's contract; the count is passed in place of a pointer.
        let args = unsafe { strings(args.cast(), count.addr()) }?;
        for pair in args.chunks(2) {
            let [b"-mllvm", option] = pair else {
                let arg = String::from_utf8_lossy(pair[0]);
                let cause = format!("`{arg}`: the linker takes only `-mllvm OPTION`");
                return Err(explain(Error::InvalidOption, cause));
            };
            link.linker.llvm_option(os_string(option));
        }
    }
    out.set(LINKS.insert(link));
    Ok(())
}

fn refuse(input: impl Display, cause: impl Display) -> Error {
    explain(Error::InvalidInput, format!("cannot link {input}: {cause}"))
}

fn check_kind(kind: c_uint) -> Result {
    match kind {
        LLVM_BITCODE | LLVM_BUNDLED_BITCODE => Ok(()),
        _ => Err(refuse(
            format!("input type {kind}"),
            "only LLVM bitcode, bare or bundled, is supported",
        )),
    }
}

fn add(handle: Handle, name: impl Display, input: &[u8]) -> Result {
    LINKS.with(handle, |link| {
        link.linker.add(input).map_err(|error| refuse(name, error))
    })
}

/// `hiprtcLinkAddFile`. No option applies to one input.
pub unsafe fn add_file(
    handle: Handle,
    kind: c_uint,
    path: *const c_char,
    _count: c_uint,
    _options: *const c_uint,
    _values: *const *mut c_void,
) -> Result {
    // SAFETY: the caller's contract.
    let path = PathBuf::from(os_string(unsafe { bytes(path) }?));
    check_kind(kind)?;
    // A device or a pipe may never end.
    if (path.metadata()).is_ok_and(|it| !it.is_file() || it.len() > MAX_BYTES as u64) {
        return Err(refuse(
            path.display(),
            "it is no regular file of up to 1 GiB",
        ));
    }
    let input = std::fs::read(&path).map_err(|error| refuse(path.display(), error))?;
    add(handle, path.display(), &input)
}

/// `hiprtcLinkAddData`. No option applies to one input.
#[expect(clippy::too_many_arguments, reason = "hiprtc's signature")]
pub unsafe fn add_data(
    handle: Handle,
    kind: c_uint,
    image: *const c_void,
    size: usize,
    name: *const c_char,
    _count: c_uint,
    _options: *const c_uint,
    _values: *const *mut c_void,
) -> Result {
    check_kind(kind)?;
    // SAFETY: the caller's contract.
    let (input, name) = unsafe { (array(image.cast(), size)?, bytes(name)) };
    add(
        handle,
        String::from_utf8_lossy(name.unwrap_or(b"the data")),
        input,
    )
}

/// `hiprtcLinkComplete`.
pub unsafe fn complete(handle: Handle, code: *mut *const c_void, size: *mut usize) -> Result {
    // SAFETY: the caller's contract.
    let (code, size) = unsafe { (Out::new(code)?, Out::new(size)?) };
    LINKS.with(handle, |link| {
        let linked = link
            .linker
            .link()
            .map_err(|error| explain(Error::Linking, error))?;
        code.set(linked.as_ptr().cast());
        size.set(linked.len());
        link.results.push(linked);
        Ok(())
    })
}

/// `hiprtcLinkDestroy`.
pub fn destroy(handle: Handle) -> Result {
    LINKS.remove(handle)
}
