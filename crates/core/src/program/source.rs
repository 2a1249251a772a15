//! What a program is built from.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::{Error, Result};

/// Source text or a binary, with its build options. Pass it to
/// [`Context::build`](crate::Context::build).
///
/// # Examples
/// ```
/// use ironwave::Source;
///
/// let source = Source::opencl("kernel void fill(global int *p) { p[0] = VALUE; }")
///     .with_name("fill.cl")
///     .with_define("VALUE", 7)
///     .with_option("-cl-std=CL2.0");
/// assert_eq!(source.options(), ["-DVALUE=7", "-cl-std=CL2.0"]);
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    code: Code,
    name: Option<String>,
    options: Vec<String>,
    headers: Vec<(String, Arc<[u8]>)>,
    largest_groups: bool,
}

/// The text or the binary in a [`Source`]. Text is in any ASCII-compatible encoding, with no
/// byte-order mark.
#[derive(Clone)]
#[non_exhaustive]
pub enum Code {
    /// OpenCL C.
    OpenCl(Arc<[u8]>),
    /// HIP C++.
    Hip(Arc<[u8]>),
    /// A code object, an offload bundle or a driver's own binary.
    Binary(Arc<[u8]>),
    /// Objects and libraries to link.
    Objects(Arc<[Arc<[u8]>]>),
    /// Something that one backend defines, such as the simulator's Rust closures.
    Custom {
        /// What it is and where it runs, for the message of a backend that refuses it.
        description: &'static str,
        /// The backend's own type.
        body: Arc<dyn Any + Send + Sync>,
    },
}

impl Source {
    /// OpenCL C text.
    pub fn opencl(text: impl AsRef<[u8]>) -> Self {
        Code::OpenCl(decoded(text.as_ref())).into()
    }

    /// HIP C++ text.
    pub fn hip(text: impl AsRef<[u8]>) -> Self {
        Code::Hip(decoded(text.as_ref())).into()
    }

    /// An AMD code object (bare, bundled or compressed), or the output of
    /// [`Program::binary`](crate::Program::binary).
    pub fn binary(bytes: impl AsRef<[u8]>) -> Self {
        Code::Binary(bytes.as_ref().into()).into()
    }

    /// Objects and libraries from [`Runtime::translate`](crate::Runtime::translate), for it to link.
    pub fn objects(objects: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let objects = objects.into_iter().map(|bytes| bytes.as_ref().into());
        Code::Objects(objects.collect()).into()
    }

    /// Reads a file: `.cl` is OpenCL C; `.hip`, `.cu`, `.cpp`, `.cc` and `.cxx` are HIP; anything
    /// else is a binary. Text can include the headers beside it.
    ///
    /// # Errors
    /// [`Error::File`] if the file cannot be read. Its contents are checked only when it is built.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let unreadable = |error: std::io::Error| Error::File {
            path: name.clone(),
            reason: error.to_string(),
        };
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let text = match extension.to_str() {
            Some("cl") => Self::opencl(bytes),
            Some("hip" | "cu" | "cpp" | "cc" | "cxx") => Self::hip(bytes),
            _ => return Ok(Self::binary(bytes).with_name(name)),
        };
        let absolute = std::path::absolute(path).map_err(unreadable)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        Ok(text.with_include_dir(folder).with_name(name))
    }

    /// Sets the file name that diagnostics show.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Adds one compiler argument, such as `-O0` or `-cl-std=CL2.0`. It is not split at spaces.
    #[must_use]
    pub fn with_option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Defines a macro.
    #[must_use]
    pub fn with_define(self, name: &str, value: impl fmt::Display) -> Self {
        self.with_option(format!("-D{name}={value}"))
    }

    /// Adds a folder to search for headers.
    #[must_use]
    pub fn with_include_dir(self, folder: impl AsRef<Path>) -> Self {
        self.with_option(format!("-I{}", folder.as_ref().display()))
    }

    /// Supplies a header from memory, for `#include "name"`.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.into(), decoded(text.as_ref())));
        self
    }

    /// Compiles OpenCL C kernels for the device's largest work-group, where the compiler would
    /// choose a lower bound to save registers. AMD's chooses 256.
    #[must_use]
    pub fn with_largest_groups(mut self) -> Self {
        self.largest_groups = true;
        self
    }

    /// Whether [`Source::with_largest_groups`] was called.
    pub fn wants_largest_groups(&self) -> bool {
        self.largest_groups
    }

    /// The text or the binary.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// The file name that diagnostics show.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The compiler's arguments, in order.
    pub fn options(&self) -> &[String] {
        &self.options
    }

    /// The headers supplied from memory, as name and text.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.headers.iter().map(|(name, text)| (&**name, &**text))
    }
}

impl From<Code> for Source {
    fn from(code: Code) -> Self {
        Self {
            code,
            name: None,
            options: Vec::new(),
            headers: Vec::new(),
            largest_groups: false,
        }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OpenCl(text) => write!(f, "OpenCL C, {} bytes", text.len()),
            Self::Hip(text) => write!(f, "HIP, {} bytes", text.len()),
            Self::Binary(bytes) => write!(f, "binary, {} bytes", bytes.len()),
            Self::Objects(objects) => write!(f, "{} objects", objects.len()),
            Self::Custom { description, .. } => f.write_str(description),
        }
    }
}

fn decoded(text: &[u8]) -> Arc<[u8]> {
    ironwave_wording::decode_source(text).into_bytes().into()
}
