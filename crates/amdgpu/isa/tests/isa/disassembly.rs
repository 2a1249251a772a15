//! The decoder against llvm-objdump.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use ironwave_amdgpu_isa::{Code, Vectors};
use tempfile::{NamedTempFile, TempPath};

use crate::encodings::candidates;
use crate::support::*;

struct Listed {
    address: u64,
    text: String,
    words: Vec<u32>,
}

fn objdump(objects: &[impl AsRef<OsStr>]) -> Vec<Listed> {
    let output = Command::new("llvm-objdump-19")
        .args(["-d", "-z", "--mcpu=gfx90a"])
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
            text: text.trim().to_owned(),
            words,
        })
    };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(parse)
        .collect()
}

/// Lists words, with padding after each group so that a refused one cannot spoil the next.
fn list_each(groups: &[Vec<u8>]) -> Vec<Listed> {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("words.o");
    let line = |bytes: &Vec<u8>| {
        let words = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .chain([0xbf80_0000; 2]);
        format!(
            ".long {}\n",
            words
                .take(3)
                .map(|word| word.to_string())
                .collect::<Vec<_>>()
                .join(",")
        )
    };
    let source: String = groups.iter().map(line).collect();
    assert!(
        llvm_mc(&["-filetype=obj", "-o", object.to_str().unwrap()], &source)
            .status
            .success()
    );
    let valid = |listed: &Listed| {
        listed.address.is_multiple_of(12)
            && !listed.text.starts_with('.')
            && !listed.text.contains("/*")
    };
    objdump(&[object]).into_iter().filter(valid).collect()
}

pub fn mnemonic(text: &str) -> &str {
    let name = text.split(' ').next().unwrap();
    ["_e32", "_e64", "_sdwa", "_dpp"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// Returns the mnemonics that occurred.
fn compare(what: &str, listing: &[Listed], at_least: usize) -> BTreeSet<String> {
    let mut differences = BTreeMap::new();
    for listed in listing {
        let bytes = bytes_of(&listed.words);
        let ours = Code::new(TARGET, &bytes, 0, Vectors::Portable)
            .disassemble(0)
            .map(|ours| (ours.text, ours.size as usize));
        if ours != Ok((listed.text.clone(), bytes.len())) {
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
        .map(|listed| mnemonic(&listed.text).to_owned())
        .collect();
    println!(
        "{what}: {} instructions of {} mnemonics agree",
        listing.len(),
        names.len()
    );
    names
}

/// LLVM reads seeded words, and assembles what it read. That leaves only canonical encodings.
pub fn every_opcode_and_encoding() {
    let words: Vec<_> = candidates(1, 64)
        .iter()
        .map(|words| bytes_of(words))
        .collect();
    let source: BTreeSet<String> = list_each(&words)
        .into_iter()
        .map(|listed| listed.text + "\n")
        .collect();
    let canonical = encodings(&llvm_mc(
        &["-show-encoding"],
        &source.into_iter().collect::<String>(),
    ));
    let seen = compare("the sweep", &list_each(&canonical), 20_000);
    let missed: Vec<_> = TARGET
        .mnemonics()
        .filter(|name| !seen.contains(*name))
        .collect();
    assert!(missed.is_empty(), "the sweep did not reach {missed:?}");
}

fn compile(source: &Path, options: &[&str]) -> Result<TempPath, String> {
    let object = NamedTempFile::new().unwrap().into_temp_path();
    let output = Command::new("clang-19")
        .args([
            "-target",
            "amdgcn-amd-amdhsa",
            "-mcpu=gfx90a",
            "-nogpulib",
            "-w",
            "-c",
        ])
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

pub fn our_kernels() {
    let source = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/isa/kernels.cl");
    let objects = ["-O0", "-O3"].map(|level| compile(&source, &["-cl-std=CL2.0", level]).unwrap());
    compare("our kernels", &objdump(&objects), 5000);
}

/// Left out are functions that have no instructions on this target, and for the sake of time
/// OpenCL's vector overloads and its many conversions and images.
pub fn device_libraries() {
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
        let mut extract = Command::new("llvm-extract-19");
        extract
            .args(["--delete", "--rfunc", left_out, "-o"])
            .args([&part, &libraries.join(name)]);
        assert!(extract.status().unwrap().success());
        // Without the optimiser, functions that nothing calls are kept.
        objects.push(compile(&part, &["-O1", "-Xclang", "-disable-llvm-passes"]).unwrap());
    }
    compare("the device libraries", &objdump(&objects), 50_000);
}

/// Some of piglit's kernels need macros from their test's header, and are left out.
pub fn piglit_kernels() {
    let sources = files_in(
        &library_directory("piglit/tests/cl/program/execute").unwrap(),
        "cl",
    );
    let objects: Vec<_> = sources
        .iter()
        .filter_map(|source| compile(source, &["-O1"]).ok())
        .collect();
    compare("piglit", &objdump(&objects), 10_000);
}
