//! The file names of AMD's libraries.

/// A library that Ironwave replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    Hip,
    Hiprtc,
    Hsa,
    /// librocm_smi64, libamd_smi, or one of the profilers' libraries.
    Smi,
}

/// Recognises `STEM[-HASH].so[.MAJOR[.MORE]]`, and gives the major. Python's wheels add the hash.
pub(crate) fn parse(path: &[u8]) -> Option<(Library, Option<&[u8]>)> {
    // By this detour Ironwave's HIP backend asks for AMD's own library.
    if path.windows(6).any(|part| part == b"/.//./") {
        return None;
    }
    let mut parts = path
        .rsplit(|it| *it == b'/')
        .next()?
        .split(|it| *it == b'.');
    let (mut stem, extension, major) = (
        parts.next()?.split(|it| *it == b'-'),
        parts.next()?,
        parts.next(),
    );
    let library = match stem.next()? {
        b"libamdhip64" => Library::Hip,
        b"libhiprtc" => Library::Hiprtc,
        b"libhsa" if stem.next()? == b"runtime64" => Library::Hsa,
        b"librocm_smi64" | b"libamd_smi" | b"libamd_smi_python" => Library::Smi,
        b"libroctracer64" => Library::Smi,
        b"librocprofiler" if stem.next()? == b"sdk" => Library::Smi,
        _ => return None,
    };
    let is_plain = stem.flatten().all(u8::is_ascii_hexdigit);
    (is_plain && extension == b"so").then_some((library, major))
}

#[cfg(test)]
mod tests {
    use super::Library::*;
    use super::*;

    #[test]
    fn only_amds_libraries_are_recognised() {
        for (name, expected) in [
            ("libamdhip64.so", Some((Hip, None))),
            (
                "/opt/rocm-6.2/libamdhip64.so.6.2.60200",
                Some((Hip, Some("6"))),
            ),
            ("libhiprtc-0a1b2c3d.so.7", Some((Hiprtc, Some("7")))),
            ("libhsa-runtime64-5e6f7a8b.so.1", Some((Hsa, Some("1")))),
            ("libhsa-amd-aqlprofile64.so", None),
            ("libamd_smi.so.26", Some((Smi, Some("26")))),
            ("amdsmi/libamd_smi_python.so", Some((Smi, None))),
            ("librocprofiler-sdk.so.1", Some((Smi, Some("1")))),
            ("librocprofiler-sdk-roctx.so.1", None),
            ("librocprofiler-register.so.0", None),
            ("libhiprtc-builtins.so.6", None),
            ("libamdhip64.socket", None),
            ("/opt/rocm/lib/.//./libamdhip64.so.6", None),
            ("/libamdhip64.so/libc.so.6", None),
        ] {
            let expected = expected.map(|(library, major)| (library, major.map(str::as_bytes)));
            assert_eq!(parse(name.as_bytes()), expected, "{name}");
        }
    }
}
