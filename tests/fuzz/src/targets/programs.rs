//! Sources, build options, and what a build stores.

use std::sync::Arc;

use ironwave_amdgpu::{CompileOptions, Object, Target, fuzzing};
use ironwave_api_cl::consts::CL_DEVICE_TYPE_ALL;
use ironwave_api_cl::{Context, ContextOptions, Platform, Program};
use ironwave_backend_opencl::OpenCl;
use ironwave_backend_sim::Simulator;
use ironwave_core::backend::{Backend, Device};
use ironwave_core::{DeviceInfo, Runtime};
use twox_hash::XxHash3_128;

use super::refusal;
use crate::{Outcome, corpus};

/// Text reads the same in each encoding. What is neither counts as refused.
pub fn source_text(bytes: &[u8]) -> Outcome {
    let text = ironwave_wording::decode_source(bytes);
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(refusal("it is neither UTF-8 nor UTF-16"));
    }
    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    let wide: Vec<u8> = units.flat_map(u16::to_be_bytes).collect();
    assert_eq!(ironwave_wording::decode(&wide), text);
    Ok(())
}

pub fn source_texts() -> Vec<Vec<u8>> {
    corpus::of(&[
        &b"\xef\xbb\xbfkernel void\r\nk() {}\0"[..],
        b"\xff\xfek\0\n\0\x3d\xd8\0\xde",
    ])
}

pub fn target_id(bytes: &[u8]) -> Outcome {
    let target: Target = String::from_utf8_lossy(bytes).parse().map_err(refusal)?;
    assert!(target.runs(&target));
    assert_eq!(target.to_string().parse(), Ok(target));
    Ok(())
}

pub fn target_ids() -> Vec<Vec<u8>> {
    corpus::of(&[
        "amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+",
        "gfx9-4-generic",
    ])
}

/// No argument reaches clang as a file of further arguments.
pub fn clang_options(bytes: &[u8]) -> Outcome {
    let line = String::from_utf8_lossy(bytes);
    let options = CompileOptions::new(Target::gfx90a()).args(line.split(' '));
    for arg in fuzzing::arguments(&options).map_err(refusal)? {
        let arg = arg.as_encoded_bytes();
        assert!(!arg.starts_with(b"@") && !arg.contains(&0));
    }
    Ok(())
}

/// `clBuildProgram` and `clLinkProgram` on a binary, so that no compiler runs.
pub fn opencl_options(bytes: &[u8]) -> Outcome {
    let platform = Platform::new(Runtime::new(Simulator::default()).unwrap());
    let devices = &platform.devices(CL_DEVICE_TYPE_ALL).unwrap()[..1];
    let context = Context::new(devices, ContextOptions::default()).unwrap();
    let binaries = [(devices[0].clone(), super::machine::STREAM)];
    let program = Program::with_binaries(&context, &binaries).unwrap();
    let line = String::from_utf8_lossy(bytes);
    assert!(Program::link(&context, &[], &line, &[&program]).is_err());
    program.build(&[], &line).map_err(refusal)
}

pub fn option_lines() -> Vec<Vec<u8>> {
    corpus::of(&[
        "-cl-std=CL2.0 -D N=4 -DS=\\\"x\\\" -Iinc -UA -w -cl-fast-relaxed-math -O2",
        "-mcpu=gfx90a:xnack- -mcode-object-version=5 -include a.h -mllvm -x=1 -Xclang -v -g",
        "-I \"a b\" -isystem@c -ferror-limit=3 -fno-fast-math",
        "-create-library -enable-link-options -cl-denorms-are-zero",
    ])
}

pub fn compiler_output(bytes: &[u8]) -> Outcome {
    fuzzing::compiler_output(bytes)
}

pub fn compiler_outputs() -> Vec<Vec<u8>> {
    corpus::of(&[
        "clang -cc1 version 19\nignoring nonexistent directory \"a\"\n /b\nEnd of search list.\n\
         k.cl:1:2: error: no\n",
        "clang: error: unknown argument: '-x'\nfatal error: No space left on device\n",
        "code: a.h my\\ dir/b\\#.h \\\n $$c.h\n#if __has_include(<a.h>) || __has_include_next(\"b\")",
    ])
}

pub fn cache_entry(bytes: &[u8]) -> Outcome {
    fuzzing::cache_entry(bytes)
        .then_some(())
        .ok_or("a miss".into())
}

pub fn cache_entries() -> Vec<Vec<u8>> {
    corpus::of(&[
        b"\x95\xc4\x04code\xc4\x03log\x91\xc4\x03a.h\xc4\x100123456789abcdef\x91\xc4\x01b",
    ])
}

struct Described(DeviceInfo);

impl Device for Described {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }
}

/// A magic number, a version and a body. The checksum is added here, so that it is right.
pub fn stored_binary(bytes: &[u8]) -> Outcome {
    let (head, body) = bytes.split_at(bytes.len().min(12));
    let file = [head, &XxHash3_128::oneshot(body).to_le_bytes(), body].concat();
    if Object::recognises(&file) {
        let object = Object::parse(&file, &Target::gfx90a())?;
        assert_eq!(
            Object::parse(&object.to_bytes(), &Target::gfx90a()),
            Ok(object)
        );
        return Ok(());
    }
    let mut info = DeviceInfo::default();
    (info.platform, info.name) = ("P".into(), "D".into());
    let device: Arc<dyn Device> = Arc::new(Described(info));
    OpenCl::new()
        .identify(&device, &file)
        .map(drop)
        .map_err(refusal)
}

pub fn stored_binaries() -> Vec<Vec<u8>> {
    corpus::of(&[
        &b"IWAMDOBJ\x01\0\0\0\x01\x09gfx90a\0BC\xc0\xde"[..],
        b"IWOPENCL\x01\0\0\0\x01\x01P\x01D\x02\xab\xcd\x01\x01k\x02\
          \x01a\x04int*\0\x01\x01\x01\x01c\x01T\x02\x01\x18\0\0\0\x01",
        b"IWCLOBJS\x01\0\0\0\0\x01\x04text\x01\x04k.cl\x01\x02-w\x01\x03a.h\x01;",
    ])
}
