//! The line of Python that the calling thread is at, in CPython 3.9 to 3.14.
//!
//! A binding releases the interpreter's lock before it calls us, and taking that back could deadlock
//! with a framework's own locks. But only a thread itself changes its frames, and they keep their
//! code alive. So this reads them as they are, and calls nothing that counts references.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::{objects, system};

/// No more frames are searched for the program's own.
const MAX_FRAMES: usize = 128;
/// The offsets of an object's type, and of a string's length and flags.
const TYPE: usize = 8;
const LENGTH: usize = 16;
const FLAGS: usize = 32;
/// The flags of a string that is stored behind its header, and of one that is ASCII too.
const COMPACT: usize = 1 << 5;
const ASCII: usize = 1 << 6;

/// The offsets in a release's structures, from its headers.
struct Layout {
    /// What leads from a thread's state to its innermost frame.
    frame: &'static [usize],
    /// A frame's caller and its code.
    previous: usize,
    code: usize,
    /// The start of a code object's instructions, if a frame points to the one that it is at.
    instructions: Option<usize>,
    file: usize,
    /// The sizes of the header of an ASCII string, and of any other.
    headers: [usize; 2],
}

/// The offset in a frame of its pointer to an instruction.
const INSTRUCTION: usize = 56;

fn layout(minor: &str) -> Option<Layout> {
    let (frame, previous, code, instructions, file, headers): (&[usize], _, _, _, _, _) =
        match minor {
            "9" | "10" => (&[24], 24, 32, None, 104, [48, 72]),
            "11" => (&[56, 8], 48, 32, Some(184), 112, [48, 72]),
            "12" => (&[56, 0], 8, 0, Some(192), 112, [40, 56]),
            "13" => (&[72], 8, 0, Some(200), 112, [40, 56]),
            "14" => (&[72], 8, 0, Some(208), 112, [40, 56]),
            _ => return None,
        };
    Some(Layout {
        frame,
        previous,
        code,
        instructions,
        file,
        headers,
    })
}

struct Interpreter {
    /// The path of its executable or library.
    file: String,
    layout: Layout,
    code_type: usize,
    thread_state: unsafe extern "C" fn() -> usize,
    is_initialized: unsafe extern "C" fn() -> c_int,
    line_of_frame: unsafe extern "C" fn(usize) -> c_int,
    line_of_offset: unsafe extern "C" fn(usize, c_int) -> c_int,
}

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();

pub(crate) fn prepare() {
    if INTERPRETER.get().is_none()
        && let Some(found) = find()
    {
        let _ = INTERPRETER.set(found);
    }
}

/// # Safety
/// `F` must be a pointer to a function of the symbol's type.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy::<*mut c_void, Option<F>>(&system::symbol(name)) }
}

fn find() -> Option<Interpreter> {
    // SAFETY: these are the functions' types in CPython's headers, and the version is a C string.
    unsafe {
        let version = function::<unsafe extern "C" fn() -> *const c_char>(c"Py_GetVersion")?;
        let text = CStr::from_ptr(version()).to_string_lossy();
        // Such builds have other layouts.
        let is_usual = !text.contains("free-threading")
            && system::symbol(c"_Py_RefTotal").is_null()
            && size_of::<usize>() == 8;
        let minor = text.strip_prefix("3.")?.split('.').next();
        Some(Interpreter {
            file: system::file_at(version as usize)?,
            layout: layout(minor.filter(|_| is_usual)?)?,
            code_type: system::symbol(c"PyCode_Type").addr(),
            thread_state: function(c"PyGILState_GetThisThreadState")?,
            is_initialized: function(c"Py_IsInitialized")?,
            line_of_frame: function(c"PyFrame_GetLineNumber")?,
            line_of_offset: function(c"PyCode_Addr2Line")?,
        })
    }
}

/// The path of the interpreter's executable or library.
pub(crate) fn file() -> Option<&'static String> {
    INTERPRETER.get().map(|it| &it.file)
}

/// The innermost line outside installed packages, or else the innermost.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Frame<Text> {
    pub file: Text,
    pub line: u32,
    /// The installed package that the very innermost frame is in.
    pub package: Option<String>,
}

impl Frame<std::borrow::Cow<'_, str>> {
    pub fn to_owned(&self) -> Frame<String> {
        Frame {
            file: self.file.to_string(),
            line: self.line,
            package: self.package.clone(),
        }
    }
}

/// # Safety
/// A word must lie at `offset` in the object.
unsafe fn word(object: usize, offset: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { *std::ptr::with_exposed_provenance(object + offset) }
}

impl Interpreter {
    /// # Safety
    /// `string` must be a string that outlives the result.
    unsafe fn text<'a>(&self, string: usize) -> Option<std::borrow::Cow<'a, str>> {
        // SAFETY: a compact string's characters follow its header, each as wide as its flags say.
        unsafe {
            let (flags, length) = (word(string, FLAGS), word(string, LENGTH));
            let header = self.layout.headers[usize::from(flags & ASCII == 0)];
            let width = Some(flags >> 2 & 7).filter(|it| *it > 0 && flags & COMPACT != 0)?;
            let start = std::ptr::with_exposed_provenance::<u8>(string + header);
            let bytes = std::slice::from_raw_parts(start, length * width);
            if flags & ASCII != 0 {
                return str::from_utf8(bytes).ok().map(Into::into);
            }
            let number = |bytes: &[u8]| bytes.iter().rfold(0, |all, it| all << 8 | u32::from(*it));
            bytes
                .chunks(width)
                .map(number)
                .map(char::from_u32)
                .collect()
        }
    }

    /// # Safety
    /// `frame` must be one of this thread's, and `code` its code.
    unsafe fn line(&self, frame: usize, code: usize) -> u32 {
        // SAFETY: the caller's promise. Both functions only read the code's table of lines.
        let line = unsafe {
            match self.layout.instructions {
                Some(start) => {
                    let offset = word(frame, INSTRUCTION).wrapping_sub(code + start);
                    (self.line_of_offset)(code, offset as c_int)
                }
                None => (self.line_of_frame)(frame),
            }
        };
        line.try_into().unwrap_or(0)
    }
}

/// Where the calling thread is. The result must not outlive the call from Python.
pub(crate) fn frame<'a>() -> Option<Frame<std::borrow::Cow<'a, str>>> {
    let python = INTERPRETER.get()?;
    let layout = &python.layout;
    let non_null = |address: usize| (address != 0).then_some(address);
    // SAFETY: the layout is this release's, and the frames are those of this thread.
    unsafe {
        non_null((python.is_initialized)() as usize)?;
        let state = non_null((python.thread_state)())?;
        let top = (layout.frame.iter()).try_fold(state, |at, offset| non_null(word(at, *offset)));
        let frames = std::iter::successors(top, |it| non_null(word(*it, layout.previous)));
        let mut frames = frames.take(MAX_FRAMES).filter_map(|frame| {
            // The low bits are a tag, and the frames that C enters through have no code.
            let code = non_null(word(frame, layout.code) & !3)?;
            (word(code, TYPE) == python.code_type).then_some(())?;
            let file = python.text(word(code, layout.file))?;
            (file != "<shim>").then_some((frame, code, file))
        });
        let innermost = frames.next()?;
        let package = objects::package(&innermost.2).map(String::from);
        // A package's generated code has a name in angle brackets.
        let is_own = |file: &str| objects::package(file).is_none() && !file.starts_with('<');
        let own = (!is_own(&innermost.2)).then(|| frames.find(|it| is_own(&it.2)));
        let (frame, code, file) = own.flatten().unwrap_or(innermost);
        Some(Frame {
            file,
            line: python.line(frame, code),
            package,
        })
    }
}
