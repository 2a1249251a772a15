//! The tree in `ROCM_PATH`: links to all of the real installation, and to Ironwave for what it lacks.
//!
//! A real library stays even where Ironwave has one of that name. The loader's hook replaces it at
//! run time, and a program that is built under `ironwave run` links to what it would outside.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use ironwave_redirect::{ICD, NAMES, SMI};

use super::setting;
use crate::libraries::Libraries;
use crate::runtime::Runtime;
use crate::store::{Entry, Layout};

/// What `ROCM_PATH` was outside the outermost `ironwave run`.
const OUTER: &str = "IRONWAVE_ROCM_PATH";
const SYSTEM: &str = "/usr";
/// The directories that gain entries, and so cannot be links.
const MERGED: [&str; 4] = ["bin", "lib", "llvm", "llvm/bin"];
/// A file of ROCm's among the system's has one of these in its name.
const MARKS: [&str; 8] = ["amd", "clang", "hip", "hsa", "lld", "MIOpen", "rccl", "roc"];

/// The ROCm that the machine really has, if any.
pub(super) struct Installation(Option<PathBuf>);

impl Installation {
    pub fn find() -> Self {
        let named = setting(if env::var_os(OUTER).is_some() {
            OUTER
        } else {
            "ROCM_PATH"
        });
        let prefix = |hipcc: PathBuf| Some(hipcc.canonicalize().ok()?.ancestors().nth(2)?.into());
        let usual = (newest("/opt/rocm", "core").chain(["/opt/rocm".into()]))
            .chain(newest("/opt", "rocm-"))
            .chain(setting("HIP_PATH"))
            .chain(search_path().find_map(|it| prefix(it.join("hipcc"))));
        let mut usual = usual.filter(|root: &PathBuf| root.join("lib").is_dir());
        Self(
            named
                .or_else(|| usual.next())
                .or(Some(SYSTEM.into()))
                .filter(|it| it.is_dir()),
        )
    }

    /// AMD's own `rocminfo`, if it is installed.
    pub fn rocminfo(&self) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join("bin/rocminfo")).filter(|it| it.is_file())
    }

    pub fn add(&self, layout: &mut Layout, libraries: &Libraries, runtime: Runtime) {
        // The first entry of a name stays.
        let mut link = |name: PathBuf, target: PathBuf| {
            if !MERGED.iter().any(|it| name == Path::new(it)) {
                let path = Path::new("rocm").join(name);
                layout.entry(path).or_insert(Entry::Link(target));
            }
        };
        if let Some(root) = &self.0 {
            let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
            let own = MERGED.into_iter().chain([""]).map(|it| (it, it));
            let elsewhere = [
                ("lib/llvm", "llvm"),
                ("lib/llvm/bin", "llvm/bin"),
                ("lib64", "lib"),
            ];
            for (from, to) in own.chain(elsewhere).chain([(&*multiarch, "lib")]) {
                let is_crowded = root == Path::new(SYSTEM) && !["", "lib"].contains(&from);
                for name in names(root.join(from)) {
                    if !is_crowded || MARKS.iter().any(|it| name.to_string_lossy().contains(it)) {
                        link(Path::new(to).join(&name), root.join(from).join(name));
                    }
                }
            }
            if let Some(bitcode) = device_libraries(root) {
                link("amdgcn".into(), bitcode);
            }
        }
        let smi = [
            "librocm_smi64.so",
            "librocm_smi64.so.1",
            "librocm_smi64.so.7",
            "libamd_smi.so",
        ];
        let ours = NAMES.iter().map(|(name, _)| (*name, *name));
        for (name, file) in ours.chain(smi.map(|name| (name, SMI))) {
            let is_kept = runtime == Runtime::Rocm && name.contains("hip");
            if ![ICD, SMI].contains(&name) && !is_kept {
                link(Path::new("lib").join(name), libraries.path(file));
            }
        }
        if let Some(linker) = linker() {
            link("llvm/bin/ld.lld".into(), linker);
        }
        for tool in ["amdgpu-arch", "offload-arch"] {
            link(
                Path::new("llvm/bin").join(tool),
                Path::new("../../bin").join(tool),
            );
        }
    }

    /// The variables that lead to `tree`.
    pub fn variables(&self, tree: PathBuf) -> Vec<(&'static str, OsString)> {
        let outer = env::var_os(OUTER).or_else(|| env::var_os("ROCM_PATH"));
        let mut variables = vec![
            ("ROCM_PATH", tree.into()),
            (OUTER, outer.unwrap_or_default()),
        ];
        // The hipcc that is a Perl script would take the new `llvm/bin` for its compiler's.
        if let Some(root) = self
            .0
            .as_ref()
            .filter(|_| setting("HIP_CLANG_PATH").is_none())
            && root.join("bin/hipvars.pm").exists()
            && !root.join("llvm/bin").exists()
        {
            variables.push(("HIP_CLANG_PATH", root.join("bin").into()));
        }
        variables
    }
}

fn names(directory: impl AsRef<Path>) -> impl Iterator<Item = OsString> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name())
}

/// The entries of `directory` that are `prefix` and a version, the newest first.
fn newest(directory: impl AsRef<Path>, prefix: &str) -> std::vec::IntoIter<PathBuf> {
    let directory = directory.as_ref();
    let with_version = |name: OsString| {
        let version = name.to_str()?.strip_prefix(prefix)?;
        let numbers = version.split(['-', '.']).filter(|it| !it.is_empty());
        let numbers: Vec<u32> = numbers.map(|it| it.parse().ok()).collect::<Option<_>>()?;
        // A name with no version is the system's own choice.
        Some((numbers.is_empty(), numbers, directory.join(name)))
    };
    let mut found: Vec<_> = names(directory).filter_map(with_version).collect();
    found.sort();
    Vec::from_iter(found.into_iter().rev().map(|(.., path)| path)).into_iter()
}

fn search_path() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    Vec::from_iter(env::split_paths(&path).filter(|it| it.is_absolute())).into_iter()
}

/// A distribution's clang has them among its own files, and looks there only with no `ROCM_PATH`.
fn device_libraries(root: &Path) -> Option<PathBuf> {
    let others = ["lib/llvm", "lib64/rocm/llvm", ""].map(|it| root.join(it));
    let homes = newest(root.join("lib"), "llvm-").chain(others);
    let resources = homes.flat_map(|home| newest(home.join("lib/clang"), ""));
    let mut places = resources.flat_map(|it| [it.join("amdgcn"), it.join("lib/amdgcn")]);
    places.find(|place| place.is_dir())
}

/// The newest `ld.lld`, which links what any older compiler writes.
fn linker() -> Option<PathBuf> {
    let packaged = newest("/usr/lib", "llvm-").map(|it| it.join("bin"));
    let mut linkers = packaged.chain(search_path()).map(|it| it.join("ld.lld"));
    linkers.find(|linker| linker.is_file())
}
