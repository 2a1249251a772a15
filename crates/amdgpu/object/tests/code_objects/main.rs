//! Reading committed code objects: bare, in bundles, and damaged.

mod kpack;

use ironwave_amdgpu::{
    Access, AddressSpace, ArgKind, CodeObject, DenormMode, Hidden, KernelKind, LoadError, Target,
};
use rmpv::Value;

const OPENCL: &[u8] = include_bytes!("../../kernels/opencl.hsaco");
const HIP: &[u8] = include_bytes!("../../kernels/hip.hsaco");

fn parse(bytes: &[u8]) -> Result<CodeObject, LoadError> {
    CodeObject::parse(bytes, &Target::gfx90a())
}

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut header = [
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        &(entries.len() as u64).to_le_bytes(),
    ]
    .concat();
    let mut offset = header.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, code) in entries {
        header.extend(
            [offset, code.len(), id.len()]
                .map(|n| (n as u64).to_le_bytes())
                .as_flattened(),
        );
        header.extend(id.as_bytes());
        offset += code.len();
    }
    header.extend(entries.iter().flat_map(|(_, code)| *code));
    header
}

fn compress(plain: &[u8], version: u16, method: u16) -> Vec<u8> {
    let data = match method {
        0 => miniz_oxide::deflate::compress_to_vec_zlib(plain, 6),
        _ => ruzstd::encoding::compress_to_vec(plain, ruzstd::encoding::CompressionLevel::Fastest),
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [data.len() + 24, plain.len()]
            .map(|n| (n as u32).to_le_bytes())
            .concat(),
        _ => [data.len() + 32, plain.len()]
            .map(|n| (n as u64).to_le_bytes())
            .concat(),
    };
    [
        &b"CCOB"[..],
        &version.to_le_bytes(),
        &method.to_le_bytes(),
        &sizes,
        &[0; 8],
        &data,
    ]
    .concat()
}

fn simple_bundle() -> Vec<u8> {
    bundle(&[
        ("host-x86_64-unknown-linux-gnu-", b""),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a", OPENCL),
    ])
}

#[test]
fn arguments_have_their_metadata() {
    let object = parse(OPENCL).unwrap();
    assert_eq!((object.version(), object.target()), (5, &Target::gfx90a()));
    let kernel = object.kernel("arguments").unwrap();
    let args: Vec<_> = kernel.explicit_args().collect();
    let layout: Vec<_> = (args.iter())
        .map(|arg| {
            (
                arg.name.as_deref().unwrap(),
                arg.type_name.as_deref().unwrap(),
                arg.offset,
                arg.size,
            )
        })
        .collect();
    assert_eq!(
        layout,
        [
            ("input", "float*", 0, 8),
            ("output", "int*", 8, 8),
            ("weights", "short*", 16, 8),
            ("scratch", "float4*", 24, 4),
            ("small", "char", 28, 1),
            ("pair", "Pair", 32, 16),
        ]
    );
    assert!(args[0].is_const && args[0].is_restrict && !args[0].is_volatile);
    assert!(args[1].is_volatile && !args[1].is_const);
    assert_eq!(args[2].address_space, Some(AddressSpace::Constant));
    assert_eq!(
        (args[3].kind, args[3].pointee_align),
        (ArgKind::DynamicSharedPointer, Some(16))
    );
    assert_eq!(args[5].kind, ArgKind::ByValue);
    assert_eq!(kernel.required_work_group_size, Some([8, 4, 2]));
    assert_eq!(
        (
            kernel.max_work_group_size,
            kernel.wave_size,
            kernel.group_segment_size
        ),
        (64, 64, 128)
    );
    assert_eq!(kernel.language_version, Some([1, 2]));
    assert_eq!(
        kernel.hidden_arg(Hidden::GlobalOffset(2)).unwrap().offset,
        48 + 56
    );
    assert_eq!(
        kernel.hidden_arg(Hidden::Remainder(1)).unwrap().offset,
        48 + 20
    );
    assert!(kernel.hidden_arg(Hidden::Unknown).is_none());

    let images: Vec<_> = object
        .kernel("images")
        .unwrap()
        .explicit_args()
        .map(|arg| (arg.kind, arg.access))
        .collect();
    assert_eq!(
        images,
        [
            (ArgKind::Image, Some(Access::ReadOnly)),
            (ArgKind::Sampler, None),
            (ArgKind::Image, Some(Access::WriteOnly)),
        ]
    );
}

#[test]
fn the_descriptor_is_decoded() {
    let object = parse(OPENCL).unwrap();
    let kernel = object.kernel("arguments").unwrap();
    let descriptor = kernel.descriptor;
    assert_eq!(
        (descriptor.group_segment_fixed_size, descriptor.kernarg_size),
        (128, kernel.kernarg_size)
    );
    assert!(descriptor.enable_sgpr_kernarg_segment_ptr && descriptor.enable_ieee_mode);
    assert!(!descriptor.enable_wavefront_size32 && !descriptor.enable_private_segment);
    assert_eq!(descriptor.float_denorm_mode_32, DenormMode::Keep);
    assert_eq!(
        (
            descriptor.enable_vgpr_workitem_id,
            descriptor.enable_sgpr_workgroup_id[2]
        ),
        (2, true)
    );
    assert_eq!(
        descriptor.allocated_vgprs,
        kernel.vgpr_count.next_multiple_of(8)
    );
    assert_eq!(
        descriptor.accum_offset,
        Some(kernel.vgpr_count.next_multiple_of(4))
    );
    assert_eq!(
        object.function_at(kernel.entry_offset + 8).unwrap().name,
        "arguments"
    );
    assert_eq!(object.function_at(kernel.descriptor_offset), None);
}

#[test]
fn pointers_in_the_image_follow_its_base() {
    let object = parse(OPENCL).unwrap();
    let at = |name| object.variable(name).unwrap().offset as usize;
    for base in [0, 0x7000_0001_0000] {
        let image = object.relocate(base);
        let pointer = u64::from_le_bytes(*image[at("third")..].first_chunk().unwrap());
        assert_eq!(pointer, base + at("table") as u64 + 8);
        assert_eq!(image[(pointer - base) as usize], 30);
    }
}

#[test]
fn hip_has_variables_constructors_and_a_stack() {
    let object = parse(HIP).unwrap();
    let (counter, zeros) = (
        object.variable("counter").unwrap(),
        object.variable("zeros").unwrap(),
    );
    let image = object.relocate(0);
    assert_eq!(
        (
            image[counter.offset as usize],
            counter.size,
            counter.writable
        ),
        (7, 4, true)
    );
    assert!(image.len() as u64 <= zeros.offset && zeros.offset + (1 << 30) <= object.image_size());
    let of_kind = |kind| {
        object
            .kernels()
            .iter()
            .filter(|kernel| kernel.kind == kind)
            .count()
    };
    assert_eq!(
        [KernelKind::Init, KernelKind::Fini, KernelKind::Normal].map(of_kind),
        [1, 1, 1]
    );
    let kernel = object.kernel("recurses").unwrap();
    assert!(kernel.uses_dynamic_stack && kernel.descriptor.enable_private_segment);
    assert_eq!(kernel.max_work_group_size, 128);
    assert!(
        object
            .functions()
            .iter()
            .any(|function| function.name == "fibonacci")
    );
    assert!(
        object
            .segments()
            .iter()
            .all(|segment| !(segment.writable && segment.executable))
    );
}

#[test]
fn printf_formats_come_from_the_metadata() {
    let object = parse(OPENCL).unwrap();
    assert!(
        object
            .kernel("prints")
            .unwrap()
            .hidden_arg(Hidden::PrintfBuffer)
            .is_some()
    );
    let vector = [1.0f32, 2.0, 3.0, 0.0].map(f32::to_le_bytes).concat();
    let buffer = [
        &[32, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0][..],
        b"label\0\0\0",
        &[42, 0, 0, 0],
        &vector,
    ]
    .concat();
    let mut text = Vec::new();
    object.printf_formats().render(&buffer, &mut text).unwrap();
    assert_eq!(text, b"label: 42 1.000000,2.000000,3.000000\n");
    assert!(parse(HIP).unwrap().printf_formats().is_empty());
}

#[test]
fn every_container_gives_the_same_object() {
    let mut files = vec![OPENCL.to_vec(), simple_bundle()];
    for (version, method) in [(1, 0), (1, 1), (2, 0), (2, 1), (3, 0), (3, 1)] {
        files.push(compress(&simple_bundle(), version, method));
    }
    for mut file in files {
        assert!(CodeObject::recognises(&file));
        file.extend([0xaa; 100]);
        assert_eq!(parse(&file).unwrap().elf(), OPENCL);
    }
}

#[test]
fn the_best_entry_is_chosen_and_absence_is_explained() {
    let file = bundle(&[
        ("hipv4-amdgcn-amd-amdhsa--gfx908", b"other"),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+", HIP),
        ("hip-amdgcn-amd-amdhsa-gfx90a:xnack-", OPENCL),
    ]);
    let select = |device: &str| CodeObject::parse(&file, &device.parse().unwrap());
    assert_eq!(select("gfx90a:sramecc+:xnack+").unwrap().elf(), HIP);
    assert_eq!(select("gfx90a:xnack-").unwrap().elf(), OPENCL);
    assert_eq!(select("gfx90a").unwrap().elf(), OPENCL);
    let message = select("gfx1100").unwrap_err().to_string();
    assert!(
        message.contains("gfx908, gfx90a:xnack+, gfx90a:xnack-"),
        "{message}"
    );
    assert!(message.contains("--offload-arch=gfx1100"), "{message}");
    let bare = CodeObject::parse(OPENCL, &"gfx942".parse().unwrap()).unwrap_err();
    assert!(matches!(bare, LoadError::NoCodeForTarget { found, .. } if found == ["gfx90a"]));
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let patched = |file: &[u8], at: usize, bytes: &[u8]| {
        let mut file = file.to_vec();
        file[at..][..bytes.len()].copy_from_slice(bytes);
        file
    };
    let compressed = compress(&simple_bundle(), 3, 0);
    for (file, expected) in [
        (Vec::new(), "it is empty"),
        (b"kernel void k() {}".to_vec(), "begins with \"kernel void"),
        (b"BC\xc0\xde....".to_vec(), "LLVM bitcode"),
        (patched(OPENCL, 18, &[62, 0]), "x86-64"),
        (patched(OPENCL, 16, &[1]), "relocatable"),
        (patched(OPENCL, 8, &[0]), "version 2"),
        (patched(OPENCL, 8, &[5]), "version 7"),
        (patched(OPENCL, 7, &[65]), "OS ABI 65"),
        (
            patched(&simple_bundle(), 24, &[0xff; 8]),
            "the limit is 4096",
        ),
        (patched(&compressed, 4, &[9]), "version 9"),
        (patched(&compressed, 16, &[0xff; 8]), "too large"),
        (patched(&compressed, 16, &[1, 0, 0, 1]), "stated"),
        (patched(&compressed, 16, &[9, 0]), "does not decompress"),
    ] {
        let message = parse(&file).unwrap_err().to_string();
        assert!(message.contains(expected), "{expected}: {message}");
    }
}

#[test]
fn every_truncation_is_an_error() {
    for file in [
        OPENCL.to_vec(),
        simple_bundle(),
        compress(&simple_bundle(), 2, 0),
        compress(&simple_bundle(), 3, 1),
    ] {
        for length in 0..file.len() {
            assert!(
                parse(&file[..length]).is_err(),
                "{length} of {}",
                file.len()
            );
        }
    }
}

/// A zstd frame with a window of 2 GiB, whose every four bytes stand for 128 KiB of zeros.
fn zstd_bomb(stated: u64, blocks: usize) -> Vec<u8> {
    let frame = [
        b"\x28\xb5\x2f\xfd\x00\xa8",
        &[2, 0, 16, 0].repeat(blocks)[..],
    ]
    .concat();
    let sizes = [frame.len() as u64 + 32, stated, 0].map(u64::to_le_bytes);
    [b"CCOB\x03\0\x01\0", sizes.as_flattened(), &frame].concat()
}

#[test]
fn decompression_stops_at_the_stated_size_which_must_be_plausible() {
    // The frame has no last block, so a decoder that went on would complain of that.
    let message = parse(&zstd_bomb(100, 4096)).unwrap_err().to_string();
    assert!(message.ends_with("its stated 100 bytes"), "{message}");
    let message = parse(&zstd_bomb(512 << 20, 4096)).unwrap_err().to_string();
    assert!(message.ends_with("the limit is 284825456"), "{message}");
    let message = parse(&zstd_bomb(9 << 30, 3 << 20)).unwrap_err().to_string();
    assert!(message.ends_with("the limit is 8589934592"), "{message}");
}

fn number(file: &[u8], at: usize) -> usize {
    u64::from_le_bytes(*file[at..].first_chunk().unwrap()) as usize
}

fn put(file: &mut [u8], at: usize, value: usize) {
    file[at..][..8].copy_from_slice(&(value as u64).to_le_bytes());
}

/// The offsets of the program headers of one type.
fn program_headers(file: &[u8], kind: u32) -> Vec<usize> {
    let all = (0..usize::from(file[56])).map(|index| number(file, 32) + 56 * index);
    all.filter(|&at| file[at..].starts_with(&kind.to_le_bytes()))
        .collect()
}

/// The file with its note replaced by one at its end.
fn with_metadata(metadata: &[u8]) -> Vec<u8> {
    let words = [7, metadata.len() as u32, 32].map(u32::to_le_bytes);
    let mut file = [
        OPENCL,
        words.as_flattened(),
        b"AMDGPU\0\0",
        metadata,
        &[0; 3],
    ]
    .concat();
    let header = program_headers(&file, 4)[0];
    put(&mut file, header + 8, OPENCL.len());
    put(
        &mut file,
        header + 32,
        20 + metadata.len().next_multiple_of(4),
    );
    file
}

/// The file with its metadata changed.
fn with_edited_metadata(edit: impl FnOnce(&mut Vec<(Value, Value)>)) -> Vec<u8> {
    let mut note = &OPENCL[number(OPENCL, program_headers(OPENCL, 4)[0] + 8) + 20..];
    let mut metadata = rmpv::decode::read_value(&mut note).unwrap();
    edit(entries(&mut metadata));
    with_metadata(&encoded(&metadata))
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

fn entries(map: &mut Value) -> &mut Vec<(Value, Value)> {
    match map {
        Value::Map(entries) => entries,
        _ => panic!("not a map"),
    }
}

fn list<'a>(entries: &'a mut [(Value, Value)], key: &str) -> &'a mut [Value] {
    match entries.iter_mut().find(|it| it.0.as_str() == Some(key)) {
        Some((_, Value::Array(items))) => items,
        _ => &mut [],
    }
}

#[test]
fn the_header_and_the_descriptor_stand_in_for_absent_metadata() {
    let file = with_edited_metadata(|top| {
        top.retain(|(key, _)| key.as_str() == Some("amdhsa.kernels"));
        for kernel in list(top, "amdhsa.kernels").iter_mut().map(entries) {
            kernel.retain(|(key, _)| matches!(key.as_str(), Some(".symbol" | ".args")));
            kernel.push((".kernarg_segment_size".into(), 0.into()));
            for arg in list(kernel, ".args").iter_mut().map(entries) {
                arg.insert(0, (".name".into(), false.into()));
            }
        }
    });
    let (whole, bare) = (parse(OPENCL).unwrap(), parse(&file).unwrap());
    assert_eq!(bare.target(), &Target::gfx90a());
    let kernel = bare.kernel("arguments").unwrap();
    assert_eq!((kernel.group_segment_size, kernel.wave_size), (128, 64));
    assert_eq!(kernel.max_work_group_size, 1024);
    let last = whole.kernel("arguments").unwrap().args.last().unwrap();
    assert_eq!(kernel.kernarg_size, last.offset + last.size);
}

#[test]
fn the_target_is_the_headers_or_else_the_metadatas() {
    let target = |flags: u32, version: u8, device: &str| {
        let mut file = with_edited_metadata(|top| {
            let triple = "amdgpu9.0a-amd-amdhsa-unknown-gfx90a:xnack-";
            top.insert(0, ("amdhsa.target".into(), triple.into()));
        });
        file[48..52].copy_from_slice(&flags.to_le_bytes());
        file[8] = version - 2;
        let object = CodeObject::parse(&file, &device.parse().unwrap());
        object.unwrap().target().to_string()
    };
    assert_eq!(target(0xe3f, 5, "gfx90a"), "gfx90a:sramecc+:xnack-");
    assert_eq!(target(0x23f, 3, "gfx90a"), "gfx90a:sramecc+");
    assert_eq!(target(0x100_055f, 6, "gfx942"), "gfx9-4-generic");
    assert_eq!(target(0x0f0, 5, "gfx90a"), "gfx90a:xnack-");
    let file = bundle(&[("hip-amdgpu9.0a-amd-amdhsa-unknown-gfx90a", OPENCL)]);
    assert_eq!(parse(&file).unwrap().elf(), OPENCL);
}

#[test]
fn a_kernel_of_two_linked_objects_is_listed_once() {
    let header = program_headers(OPENCL, 4)[0];
    let notes = &OPENCL[number(OPENCL, header + 8)..][..number(OPENCL, header + 32)];
    let mut file = [OPENCL, notes, notes].concat();
    put(&mut file, header + 8, OPENCL.len());
    put(&mut file, header + 32, 2 * notes.len());
    let (once, twice) = (parse(OPENCL).unwrap(), parse(&file).unwrap());
    assert_eq!(twice.kernels().len(), once.kernels().len());
}

#[test]
fn each_limit_of_a_code_object_is_named() {
    let last_segment = |field: usize, value: usize| {
        let mut file = OPENCL.to_vec();
        put(
            &mut file,
            program_headers(OPENCL, 1).last().unwrap() + field,
            value,
        );
        file
    };
    let note = &OPENCL[number(OPENCL, program_headers(OPENCL, 4)[0] + 8) + 20..];
    let key = b".kernarg_segment_size";
    let value = memchr::memmem::find(note, key).unwrap() + key.len();
    assert_eq!(note[value], 0xcd);
    let arguments = [&note[..value], &[0xce, 0, 0x10, 0, 1], &note[value + 3..]].concat();

    // The first function of the last symbol table gets a name at the end of the file.
    let sections = (0..usize::from(OPENCL[60])).map(|index| number(OPENCL, 40) + 64 * index);
    let table = sections.clone().find(|at| OPENCL[at + 4] == 2).unwrap();
    let strings = sections.clone().nth(OPENCL[table + 40].into()).unwrap();
    let mut symbols = (number(OPENCL, table + 24)..).step_by(24);
    let function = symbols.find(|at| OPENCL[at + 4] & 15 == 2).unwrap();
    let mut named = [OPENCL, &vec![b'x'; (1 << 20) + 1], &[0]].concat();
    let (start, end) = (number(OPENCL, strings + 24), named.len());
    put(&mut named, strings + 32, end - start);
    named[function..][..4].copy_from_slice(&((OPENCL.len() - start) as u32).to_le_bytes());

    let zeros = [&[0xdd, 0, 0x90, 0, 0], &vec![0; 9 << 20][..]].concat();

    assert!(parse(&with_metadata(note)).is_ok());
    for (file, expected) in [
        (last_segment(40, 64 << 30), "the image's size is"),
        (
            last_segment(16, 17 << 20),
            "the image's initialised size is",
        ),
        (last_segment(48, 1 << 25), "a segment's alignment is"),
        (
            with_metadata(&vec![0; (64 << 20) + 1]),
            "the limit is 67108864",
        ),
        (with_metadata(&zeros), "the limit is 8388608"),
        (with_metadata(&[0x91; 100_000]), "depth limit exceeded"),
        (with_metadata(&arguments), "arguments is 1048577"),
        (named, "a symbol's length is 1048577"),
    ] {
        let message = parse(&file).unwrap_err().to_string();
        assert!(message.contains(expected), "{expected}: {message}");
    }
}
