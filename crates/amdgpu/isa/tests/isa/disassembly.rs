//! The decoder against llvm-objdump.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use ironwave_amdgpu_isa::{Code, InstructionError, Vectors};
use tempfile::{NamedTempFile, TempPath};

use crate::encodings::candidates;
use crate::support::*;

struct Listed {
    address: u64,
    text: String,
    words: Vec<u32>,
}

fn objdump(gpu: Gpu, objects: &[impl AsRef<OsStr>]) -> Vec<Listed> {
    let output = Command::new("llvm-objdump-22")
        .args(["-d", "-z"])
        .arg(format!("--mcpu={}", gpu.target.name()))
        .arg(format!("--mattr={}", gpu.feature()))
        .args(objects)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let parse = |line: &str| {
        let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
        let (address, words) = comment.split_once(": ")?;
        let words = words
            .split(' ')
            .map_while(|word| u32::from_str_radix(word, 16).ok())
            .collect();
        Some(Listed {
            address: u64::from_str_radix(address, 16).ok()?,
            text: text.trim().replace("  ", " "),
            words,
        })
    };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(parse)
        .collect()
}

/// Lists words, with padding after each group so that a refused one cannot spoil the next.
fn list_each(gpu: Gpu, groups: &[Vec<u8>]) -> Vec<Listed> {
    let padding = if gpu.target.generation() == 9 { 1 } else { 4 };
    let stride = groups.iter().map(Vec::len).max().unwrap_or(0) / 4 + padding;
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("words.o");
    let line = |bytes: &Vec<u8>| {
        let words = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .chain(std::iter::repeat(0xbf80_0000));
        format!(
            ".long {}\n",
            words
                .take(stride)
                .map(|word| word.to_string())
                .collect::<Vec<_>>()
                .join(",")
        )
    };
    let source: String = groups.iter().map(line).collect();
    assert!(
        gpu.llvm_mc(&["-filetype=obj", "-o", object.to_str().unwrap()], &source)
            .status
            .success()
    );
    let valid = |listed: &Listed| {
        listed.address.is_multiple_of(4 * stride as u64)
            && !listed.text.starts_with('.')
            && !listed.text.contains("/*")
    };
    objdump(gpu, &[object]).into_iter().filter(valid).collect()
}

pub fn mnemonic(text: &str) -> &str {
    let name = text.split(' ').next().unwrap();
    ["_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// Returns the mnemonics that occurred.
fn compare(gpu: Gpu, what: &str, listing: &[Listed], at_least: usize) -> BTreeSet<String> {
    let mut differences = BTreeMap::new();
    for listed in listing {
        let bytes = bytes_of(&listed.words);
        let code = Code::new(gpu.target, &bytes, 0, Vectors::Portable);
        let ours = code
            .disassemble_for(0, gpu.wave_size)
            .map(|ours| (ours.text, ours.size as usize));
        // On RDNA, an opcode that is never simulated is printed without operands.
        let is_refused = matches!(
            code.decode(0, gpu.wave_size),
            Err(InstructionError::Unsupported { .. })
        );
        let is_bare = is_refused
            && gpu.target.generation() > 9
            && ours == Ok((mnemonic(&listed.text).into(), bytes.len()));
        if !is_bare && ours != Ok((listed.text.clone(), bytes.len())) {
            differences.insert(
                mnemonic(&listed.text),
                format!(
                    "{:08x?}\n  llvm {}\n  ours {ours:?}",
                    listed.words, listed.text
                ),
            );
        }
    }
    let shown: Vec<&str> = differences
        .values()
        .step_by(differences.len() / 40 + 1)
        .map(String::as_str)
        .collect();
    assert!(
        differences.is_empty(),
        "{} mnemonics differ:\n{}",
        differences.len(),
        shown.join("\n")
    );
    assert!(
        listing.len() >= at_least,
        "only {} instructions in {what}",
        listing.len()
    );
    let names: BTreeSet<String> = listing
        .iter()
        .flat_map(|listed| listed.text.split(" :: "))
        .map(|text| mnemonic(text).to_owned())
        .collect();
    println!(
        "{what}: {} instructions of {} mnemonics agree",
        listing.len(),
        names.len()
    );
    names
}

/// Few random words are valid for some opcodes, so further seeds are drawn for those that are missed.
pub fn every_opcode_and_encoding(gpu: Gpu) {
    let mut missed = BTreeSet::from_iter(gpu.target.mnemonics());
    for seed in 1..12 {
        let mut words = candidates(gpu.target, seed, if seed == 1 { 24 } else { 64 });
        if gpu.target.generation() == 11 {
            // `image_bvh64_intersect_ray`, which fixes nearly all of its fields.
            words.push(vec![0xf068_8f80, 0x0001_0409]);
        }
        words.retain(|words| {
            let code = || Code::new(gpu.target, &bytes_of(words), 0, Vectors::Portable);
            seed == 1
                || code()
                    .disassemble(0)
                    .is_ok_and(|it| missed.contains(mnemonic(&it.text)))
        });
        if !words.is_empty() {
            let seen = sweep(gpu, &words, if seed == 1 { 8000 } else { 0 });
            missed.retain(|name| !seen.contains(*name));
        }
        if missed.is_empty() {
            return;
        }
    }
    panic!("the sweep did not reach {missed:?}");
}

/// LLVM reads the words, and assembles what it read. That leaves only canonical encodings. Returns
/// the mnemonics that occurred.
fn sweep(gpu: Gpu, words: &[Vec<u32>], at_least: usize) -> BTreeSet<String> {
    let words = Vec::from_iter(words.iter().map(|words| bytes_of(words)));
    let read = list_each(gpu, &words);
    let source: BTreeSet<String> = read.iter().map(|it| format!("{}\n", it.text)).collect();
    let canonical = encodings(&gpu.llvm_mc(&["-show-encoding"], &String::from_iter(source)));
    let mut seen = compare(gpu, "the sweep", &list_each(gpu, &canonical), at_least);
    // LLVM reads a few that it refuses to assemble.
    let others = Vec::from_iter(read.iter().filter(|it| !seen.contains(mnemonic(&it.text))));
    for listed in others {
        let code = Code::new(gpu.target, &bytes_of(&listed.words), 0, Vectors::Portable);
        let ours = code
            .disassemble(0)
            .map(|ours| mnemonic(&ours.text).to_owned());
        assert_eq!(
            ours.as_deref(),
            Ok(mnemonic(&listed.text)),
            "{:08x?}",
            listed.words
        );
        seen.extend(ours);
    }
    seen
}

fn compile(gpu: Gpu, source: &Path, options: &[&str]) -> Result<TempPath, String> {
    let object = NamedTempFile::new().unwrap().into_temp_path();
    let output = Command::new("clang-22")
        .args([
            "-target",
            "amdgcn-amd-amdhsa",
            &format!("-mcpu={}", gpu.target.name()),
            "-nogpulib",
            "-w",
            "-c",
        ])
        .args((gpu.lanes() == 64).then_some("-mwavefrontsize64"))
        .args(options)
        .args([source, "-o".as_ref(), &object])
        .output()
        .unwrap();
    if output.status.success() {
        Ok(object)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

pub fn our_kernels(gpu: Gpu) {
    let source = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/isa/kernels.cl");
    let objects =
        ["-O0", "-O3"].map(|level| compile(gpu, &source, &["-cl-std=CL2.0", level]).unwrap());
    compare(gpu, "our kernels", &objdump(gpu, &objects), 5000);
}

/// Left out are functions that have no instructions on this target, and for the sake of time
/// OpenCL's vector overloads and its many conversions and images.
pub fn device_libraries(gpu: Gpu) {
    let (libraries, directory) = (
        library_directory("amdgcn/bitcode").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let mut objects = Vec::new();
    for (name, left_out) in [
        ("ocml.bc", "native_.*f64"),
        ("ockl.bc", "image_gather"),
        ("opencl.bc", "Dv|image|convert_|atomic_|vstore"),
    ] {
        let part = directory.path().join(name);
        let mut extract = Command::new("llvm-extract-22");
        extract
            .args(["--delete", "--rfunc", left_out, "-o"])
            .args([&part, &libraries.join(name)]);
        assert!(extract.status().unwrap().success());
        // Without the optimiser, functions that nothing calls are kept.
        objects.push(compile(gpu, &part, &["-O1", "-Xclang", "-disable-llvm-passes"]).unwrap());
    }
    compare(gpu, "the device libraries", &objdump(gpu, &objects), 50_000);
}

/// Some of piglit's kernels need macros from their test's header, and are left out.
pub fn piglit_kernels(gpu: Gpu) {
    let sources = files_in(
        &library_directory("piglit/tests/cl/program/execute").unwrap(),
        "cl",
    );
    let objects: Vec<_> = sources
        .iter()
        .filter_map(|source| compile(gpu, source, &["-O1"]).ok())
        .collect();
    compare(gpu, "piglit", &objdump(gpu, &objects), 10_000);
}
