//! The file names of HIP's libraries.

use std::path::Path;

/// The stem of each of AMD's libraries, and that of cargo's output for ours.
const LIBRARIES: [(&str, &str); 2] = [
    ("libamdhip64", "libironwave_hip"),
    ("libhiprtc", "libironwave_hiprtc"),
];

/// A library that a program asks for.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    stems: (&'static str, &'static str),
    pub major: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// Recognises `STEM[-HASH].so[.MAJOR[.MORE]]`. Python's wheels add the hash.
    pub fn parse(path: &'a Path) -> Option<Self> {
        // By this detour Ironwave's HIP backend asks for AMD's own library.
        if path.to_string_lossy().contains("/.//./") {
            return None;
        }
        let (stem, version) = path.file_name()?.to_str()?.split_once(".so")?;
        let stem = match stem.split_once('-') {
            Some((stem, hash)) if hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => stem,
            _ => stem,
        };
        let stems = *LIBRARIES.iter().find(|(theirs, _)| *theirs == stem)?;
        let major = match version {
            "" => None,
            _ => version.strip_prefix('.')?.split('.').next(),
        };
        Some(Self { stems, major })
    }

    /// Our file's name when it is installed, and in cargo's directory.
    pub fn files(self, major: &str) -> [String; 2] {
        let (installed, built) = self.stems;
        [
            format!("{installed}.so.{major}"),
            format!("{built}{major}.so"),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_libraries_are_recognised() {
        for (name, expected) in [
            ("libamdhip64.so", Some(None)),
            ("/opt/rocm/lib/libamdhip64.so.6.2.60200", Some(Some("6"))),
            ("libhiprtc-0a1b2c3d.so.7", Some(Some("7"))),
            ("libhiprtc-builtins.so.6", None),
            ("libamdhip64.socket", None),
            ("/opt/rocm/lib/.//./libamdhip64.so.6", None),
            ("/libamdhip64.so/libc.so.6", None),
        ] {
            assert_eq!(
                Request::parse(name.as_ref()).map(|it| it.major),
                expected,
                "{name}"
            );
        }
    }
}
