//! Telling the program's own files from those of installed libraries, by their paths.

use crate::{python, system};

/// The starts of the names of libraries that only pass a call on.
const PLUMBING: [&str; 7] = [
    "libironwave_",
    "libamdhip64",
    "libOpenCL",
    "libc.so",
    "libffi",
    "_ctypes",
    "_cffi_backend",
];
/// The starts of the names of GPU libraries, wherever they are installed.
const LIBRARIES: [&str; 6] = [
    "libroc",
    "libhip",
    "libMIOpen",
    "librccl",
    "libtorch",
    "libggml",
];
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/lib", "/usr/local/lib", "/lib", "/opt/rocm"];
/// Python's frameworks, which may be installed in any folder.
const PACKAGES: [&str; 10] = [
    "cupy",
    "cupyx",
    "cupy_backends",
    "jax",
    "jaxlib",
    "jax_plugins",
    "pyopencl",
    "tinygrad",
    "torch",
    "triton",
];

/// Whose code something is.
#[derive(PartialEq, Eq)]
pub(crate) enum Owner {
    Program,
    Library(String),
    Interpreter,
    Plumbing,
}

pub(crate) fn owner(address: usize) -> Owner {
    let Some(path) = system::file_at(address) else {
        return Owner::Plumbing;
    };
    let name = path.rsplit('/').next().unwrap_or_default();
    let starts = |text: &str, starts: &[&str]| starts.iter().any(|it| text.starts_with(it));
    if starts(name, &PLUMBING) {
        Owner::Plumbing
    } else if python::file() == Some(&path) {
        Owner::Interpreter
    } else if let Some(package) = package(&path) {
        Owner::Library(package.into())
    } else if starts(name, &LIBRARIES) || starts(&path, &SYSTEM_FOLDERS) {
        Owner::Library(name.split('.').next().unwrap_or(name).into())
    } else {
        Owner::Program
    }
}

/// The installed Python package that a file belongs to. The standard library is `python`.
pub(crate) fn package(path: &str) -> Option<&str> {
    if let Some((_, rest)) = path.rsplit_once("-packages/") {
        return rest.split(['/', '.']).next();
    }
    if path.contains("/lib/python3")
        || path.starts_with("<frozen ")
        || path.ends_with("/sitecustomize.py")
    {
        return Some("python");
    }
    let (folders, _) = path.rsplit_once('/')?;
    folders.split('/').find(|it| PACKAGES.contains(it))
}

#[cfg(test)]
mod tests {
    use super::package;

    #[test]
    fn packages_are_known_by_their_folder() {
        for (path, expected) in [
            ("/v/lib/python3.12/site-packages/numba/a.py", Some("numba")),
            ("/usr/lib/python3/dist-packages/six.py", Some("six")),
            ("/usr/lib/python3.11/ctypes/__init__.py", Some("python")),
            ("/wheels/cupy/cuda/memory.so", Some("cupy")),
            ("/home/me/cupy_demo/torch.py", None),
            ("train.py", None),
        ] {
            assert_eq!(package(path), expected, "{path}");
        }
    }
}
