//! Parsers that only a driver or a signal reaches. Their files are compiled into this crate too.

#![allow(dead_code, reason = "the targets do not read all that is parsed")]

#[path = "../../../../crates/check/trap/src/linux/decode.rs"]
mod decode;
#[path = "../../../../crates/backend-hip/src/program/early.rs"]
mod early;
#[path = "../../../../crates/backend-opencl/src/program/input.rs"]
mod input;
#[path = "../../../../crates/backend-opencl/src/program/ptx.rs"]
mod lists;
#[path = "../../../../crates/backend-hip/src/program/ptx.rs"]
mod ptx;

use ironwave_core::Source;

use super::refusal;
use crate::{Outcome, corpus};

/// What `ptx` fills in.
mod nvidia {
    pub struct Entry {
        pub symbol: String,
        pub slots: Vec<Slot>,
        pub types: Option<Vec<String>>,
    }

    pub struct Slot {
        pub offset: usize,
        pub size: usize,
        pub is_address: bool,
    }
}

/// A kernel's parameters never overlap.
pub fn ptx_declarations(bytes: &[u8]) -> Outcome {
    let (kernels, _) = ptx::declarations(&String::from_utf8_lossy(bytes)).map_err(refusal)?;
    for pair in kernels.iter().flat_map(|it| it.slots.windows(2)) {
        assert!(pair[0].offset + pair[0].size <= pair[1].offset);
    }
    Ok(())
}

/// The text gains a wait for each kernel that is named, and nothing else.
pub fn ptx_waits(bytes: &[u8]) -> Outcome {
    let (text, wait) = (String::from_utf8_lossy(bytes), "\tgriddepcontrol.wait;\n");
    let early = early::Early::of(&text, 90, &[]).ok_or("no kernel gains")?;
    assert_eq!(
        early.ptx.len(),
        text.len() + early.kernels.len() * wait.len()
    );
    assert_eq!(early.ptx.replace(wait, ""), text.replace(wait, ""));
    Ok(())
}

/// The lists of parameters in NVIDIA's OpenCL binaries, here of two units.
pub fn ptx_lists(bytes: &[u8]) -> Outcome {
    let units = [bytes.to_vec(), bytes.to_vec()];
    let mended = lists::mend(b"code\n", &units).ok_or("nothing to mend")?;
    assert!(mended.starts_with(b"code\n") && mended.ends_with(b"\0"));
    Ok(())
}

pub fn ptx_sections() -> Vec<Vec<u8>> {
    corpus::of(&[
        ".metadata_section {\n\n.metadata 0 {\n\t\"cl_kernel_arg_type\"\n}\n\
        .metadata 1 {\n\t\"cl_kernel_arg_info\",\n\t\"k\",\n\t.b32 1,\n\t.metadata_index 0\n}\n}\n",
    ])
}

pub fn ptx_texts() -> Vec<Vec<u8>> {
    corpus::of(&[
        ".const .align 4 .b8 table[16] = {1, 0};\n.visible .entry k(\n\
        \t.param .u64 p0,\n\t.param .align 16 .b8 p1[24],\n\t.param .u64 .ptr .align 1 p2\n)\n{\n\
        \tld.param.u64 \t%rd1, [p0];\n\tcvta.to.global.u64 \t%rd2, %rd1;\n}\n",
    ])
}

/// The options for an OpenCL driver, and the same bytes as its log.
pub fn driver_options(bytes: &[u8]) -> Outcome {
    let line = String::from_utf8_lossy(bytes);
    let source = line
        .split(' ')
        .fold(Source::opencl(""), Source::with_option);
    let input = input::Input::new(&source, b"text").map_err(refusal)?;
    assert!(input.text.ends_with(b"\"\ntext\n"));
    input.restore_names(&format!("<kernel>:{line}"));
    Ok(())
}

/// The x86-64 instruction of a trapped access. One whose address is unknown counts as refused.
pub fn host_instruction(bytes: &[u8]) -> Outcome {
    let byte = |at: u64| bytes.get(at as usize).copied().unwrap_or(0);
    let decoded = decode::decode(byte, |register| u64::MAX << (register & 15));
    assert!(decoded.width <= 128, "{decoded:?}");
    decoded.address.map(drop).ok_or("no address".into())
}

pub fn host_instructions() -> Vec<Vec<u8>> {
    corpus::of(&[
        &b"\xf0\x48\x0f\xb1\x4c\x88\x10"[..],
        b"\xc4\xe2\x7d\x18\x84\x24\x00\x01\x00\x00",
        b"\x62\xf1\x7c\x49\x11\x47\x01",
        b"\x66\x0f\x3a\x16\x07\x01",
        b"\xf3\x48\xa5",
    ])
}
