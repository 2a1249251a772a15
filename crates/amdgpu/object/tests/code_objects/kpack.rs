//! Finding a library's code objects in kpack archives.

use ironwave_amdgpu::kpack::{Archives, Reference};
use rmpv::Value;

use crate::{OPENCL, compress, encoded};

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}

/// An archive with one target's code for the fat binaries of `lib/libx.so`, in their order.
fn kpack(target: &str, objects: &[&[u8]], compressed: bool) -> Vec<u8> {
    let (mut body, mut blobs, mut toc) = (Vec::new(), Vec::new(), Vec::new());
    body.extend((objects.len() as u32).to_le_bytes());
    for (index, object) in objects.iter().enumerate() {
        let mut stored = object.to_vec();
        if compressed {
            stored = compress(object, 3, 1).split_off(32);
            body.extend((stored.len() as u32).to_le_bytes());
        }
        let offset = 16 + body.len();
        blobs.push(map([
            ("offset", offset.into()),
            ("size", stored.len().into()),
        ]));
        body.extend(stored);
        let entry = map([(target, map([("ordinal", index.into())]))]);
        toc.push((format!("lib/libx.so#{index}").into(), entry));
    }
    let (scheme, places) = match compressed {
        true => ("zstd-per-kernel", ("zstd_offset", 16.into())),
        false => ("none", ("blobs", Value::Array(blobs))),
    };
    let table = map([
        ("compression_scheme", scheme.into()),
        places,
        ("toc", Value::Map(toc)),
    ]);
    let start = (16 + body.len() as u64).to_le_bytes();
    [&b"KPAK\x01\0\0\0"[..], &start, &body, &encoded(&table)].concat()
}

#[test]
fn kpack_archives_are_searched_from_the_most_specific_target() {
    let dir = tempfile::tempdir().unwrap();
    let store = |target: &str, bytes: &[u8]| {
        std::fs::write(dir.path().join(format!("x_{target}.kpack")), bytes).unwrap();
    };
    let reference = encoded(&map([
        ("kernel_name", "lib/libx.so".into()),
        (
            "kpack_search_paths",
            Value::Array(vec!["x_@GFXARCH@.kpack".into()]),
        ),
    ]));
    let reference = Reference::parse(&[&reference[..], b"more"].concat()).unwrap();
    let find = |index: u64, device: &str| {
        let (library, device) = (dir.path().join("libx.so"), device.parse().unwrap());
        let found = Archives::default().code_object(&reference, &library, index, &device);
        found.map_err(|error| error.to_string())
    };
    let base = kpack("gfx90a", &[b"any 0", OPENCL], true);
    store("gfx90a", &base);
    store("gfx90a:xnack-", &kpack("gfx90a:xnack-", &[b"off 0"], false));
    store(
        "gfx11-generic",
        &kpack("gfx11-generic", &[b"generic"], true),
    );
    assert_eq!(find(0, "gfx90a:sramecc+:xnack-").unwrap(), b"off 0");
    assert_eq!(find(1, "gfx90a:sramecc+:xnack-").unwrap(), OPENCL);
    assert_eq!(find(0, "gfx90a:xnack+").unwrap(), b"any 0");
    assert_eq!(find(0, "gfx1100").unwrap(), b"generic");
    assert!(
        find(2, "gfx90a")
            .unwrap_err()
            .contains("none has `lib/libx.so#2`")
    );
    assert!(
        find(0, "gfx942")
            .unwrap_err()
            .contains("device package for gfx942")
    );
    for length in (0..base.len()).step_by(97) {
        store("gfx90a", &base[..length]);
        assert!(find(1, "gfx90a").unwrap_err().contains("x_gfx90a.kpack: "));
    }
}
