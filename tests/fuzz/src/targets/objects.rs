//! Code objects, and what is in them.

use ironwave_amdgpu::{fuzzing, printf};
use ironwave_amdgpu_isa::{Code, Target, Vectors};
use ironwave_programs::signature;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::refusal;
use crate::corpus::{self, parse};
use crate::mutate::code;
use crate::{Outcome, Random};

/// An object that loads keeps the promises of its documentation.
pub fn code_object(bytes: &[u8]) -> Outcome {
    let object = parse(bytes).map_err(refusal)?;
    let (image, size) = (object.relocate(u64::MAX - 4095), object.image_size());
    assert!(image.len() as u64 <= size && image.len() <= bytes.len().max(1 << 20) + (16 << 20));
    for (index, kernel) in object.kernels().iter().enumerate() {
        assert!(kernel.descriptor_offset + 64 <= image.len() as u64);
        assert!(kernel.entry_offset <= size && kernel.entry_offset.is_multiple_of(4));
        assert!(
            kernel
                .args
                .iter()
                .all(|it| it.offset + it.size <= kernel.kernarg_size)
        );
        let info = signature::describe(&object, index, &kernel.name, false);
        assert_eq!(info.params.len(), kernel.explicit_args().count());
    }
    assert!(
        object
            .variables()
            .iter()
            .all(|it| it.offset + it.size <= size)
    );
    assert!(
        object
            .functions()
            .iter()
            .all(|it| it.offset + it.size <= size)
    );
    let stored = parse(object.elf()).expect("a program's binary loads again");
    assert!(stored.kernels() == object.kernels());
    Ok(())
}

pub fn bundle(bytes: &[u8]) -> Outcome {
    code_object(bytes)
}

pub fn bundles() -> Vec<Vec<u8>> {
    let object = corpus::committed()
        .into_iter()
        .filter(|object| parse(object).is_ok())
        .min_by_key(Vec::len)
        .unwrap();
    let mut plain = [b"__CLANG_OFFLOAD_BUNDLE__", &2u64.to_le_bytes()[..]].concat();
    for id in [
        "host-x86_64-unknown-linux-gnu---",
        "hipv4-amdgcn-amd-amdhsa--gfx90a",
    ] {
        plain.extend(
            [256, object.len(), id.len()]
                .iter()
                .flat_map(|n| (*n as u64).to_le_bytes()),
        );
        plain.extend(id.bytes());
    }
    plain.resize(256, 0);
    plain.extend(object);
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(&plain, 6);
    let zstd = compress_to_vec(&plain[..], CompressionLevel::Fastest);
    let mut all = Vec::new();
    for (method, data) in [(0, zlib), (1, zstd)] {
        let sizes = |header: usize| [header + data.len(), plain.len()];
        for (version, sizes) in [
            (1, (plain.len() as u32).to_le_bytes().to_vec()),
            (2, sizes(24).map(|n| (n as u32).to_le_bytes()).concat()),
            (3, sizes(32).map(|n| (n as u64).to_le_bytes()).concat()),
        ] {
            all.push(
                [
                    &b"CCOB"[..],
                    &[version, 0, method, 0],
                    &sizes,
                    &[0; 8],
                    &data,
                ]
                .concat(),
            );
        }
    }
    all.push(plain);
    all
}

pub fn line_tables(bytes: &[u8]) -> Outcome {
    let object = parse(bytes).map_err(refusal)?;
    let offsets = object.functions().iter().map(|it| it.offset + it.size / 2);
    let places = offsets.take(4).filter_map(|at| object.source_place(at));
    match places.map(|it| it.text.is_some()).collect::<Vec<_>>() {
        found if found.contains(&true) => Ok(()),
        found => Err(format!("no text for {found:?}")),
    }
}

pub fn disassembly(bytes: &[u8]) -> Outcome {
    let code = Code::new(Target::Gfx90a, bytes, 0, Vectors::Detect);
    let mut outcome = Ok(());
    for pc in (0..=bytes.len() as u64 / 4).rev().map(|word| 4 * word) {
        outcome = code.disassemble(pc).map_err(refusal).map(|found| {
            assert!(!found.text.is_empty() && matches!(found.size, 4 | 8));
            assert!(pc + u64::from(found.size) <= bytes.len() as u64);
        });
    }
    outcome
}

pub fn instructions() -> Vec<Vec<u8>> {
    vec![code::stream(&mut Random::new(0), 4)]
}

pub fn mutate_instructions(random: &mut Random, input: &mut Vec<u8>, _: &[u8]) {
    *input = code::stream(random, 2);
    for byte in input.iter_mut() {
        *byte ^= (random.bits() & random.bits() & random.bits()) as u8;
    }
    input.extend(&random.bits().to_le_bytes()[..random.below(9)]);
}

/// An entry of the metadata, a line end, and records.
pub fn printf_buffer(bytes: &[u8]) -> Outcome {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let formats = fuzzing::printf_formats(parts.next().into_iter()).ok_or("a malformed entry")?;
    let records = parts.next().unwrap_or_default();
    let buffer = [&(records.len() as u64).to_le_bytes(), records].concat();
    formats.render(&buffer, &mut Vec::new()).map_err(refusal)
}

pub fn printf_buffers() -> Vec<Vec<u8>> {
    corpus::of(&[
        &b"1:3:4:8:8:%-+5.2d\\72 %#.3a %.4s\\n\n\x01\0\0\0abcd\0\0\0\0\0\0\xf8\x3flabel\0\0\0"[..],
        b"1:2:8:16:%v4hg %010.1v3hlf\n\x01\0\0\0\0\x3c\0\x7c\x01\0\xff\xff0123456789abcdef",
        b"1:4:4:4:8:4:%*.*g %hhx%%\n\x01\0\0\0\x09\0\0\0\x02\0\0\0\xff\xff\xff\xff\xff\xff\xef\x7fabcd",
        b"0:0:1,%lu %e\n\x72\0\0\0\x01\0\0\0\0\0\0\0abcdefgh\x01\0\0\0\0\0\0\0",
    ])
}

/// Every message prints, so one whose conversions stay as they stand counts as refused.
pub fn printf_message(bytes: &[u8]) -> Outcome {
    let mut text = Vec::new();
    printf::render_message(bytes, &mut text);
    let format = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    assert!(format.contains(&b'%') || text == format);
    match memchr::memchr(b'%', &text) {
        Some(_) => Err("a conversion is left".into()),
        None => Ok(()),
    }
}

pub fn printf_messages() -> Vec<Vec<u8>> {
    corpus::of(&[
        &b"%5s|%p|%#.3llo\0\0text\0\0\0\0\0\0\0\0\0\0\0\0abcdefgh"[..],
        b"%*.*f %.0A %G\0\0\0\x09\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0abcdefghijklmnopqrstuvwx",
    ])
}

/// Each symbol is found again by the name that it is given.
pub fn symbol(bytes: &[u8]) -> Outcome {
    let symbol = &*String::from_utf8_lossy(bytes);
    let name = signature::shortest_names([symbol].into_iter()).remove(0);
    assert_eq!(
        signature::find([(0, symbol)].into_iter(), &name),
        Ok(Some(0))
    );
    let types = signature::parameter_types(symbol).ok_or("it has no parameters")?;
    types
        .iter()
        .for_each(|it| drop(signature::opencl_spelling(it)));
    Ok(())
}

pub fn symbols() -> Vec<Vec<u8>> {
    corpus::of(&[
        "_ZN2ns1kIfEEvPKT_P15HIP_vector_typeIjLj4EEyPPVi4PairIicES4_IfLj3EE",
        "_Z5applyIZ4mainEUlvE_JiA4_fEEvT_DpT0_",
        "_ZN12_GLOBAL__N_11kILi3EEEvPFviEDTplLi1ELi2EE",
        "_Z1k1PIiiES_IS0_S0_ES_IS1_S1_E",
    ])
}
