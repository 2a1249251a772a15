//! Finds installed compilers, linkers, device libraries and HIP headers by looking at directories.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::environment::Environment;
use super::process::Limits;
use super::toolchain::{FULL_SUPPORT, Hip, Toolchain};
use super::{CompileError, Language};

pub(super) const INSTALL: &str =
    "install ROCm, or on Debian and Ubuntu run `apt install clang-19 lld-19 rocm-device-libs`";

/// The active conda environment.
const CONDA: &str = "CONDA_PREFIX";

/// Older compilers cannot write code object version 4 or read current device libraries.
const OLDEST: u32 = 15;

/// A clang, and the directories that may hold its other parts.
struct Clang {
    path: PathBuf,
    /// The directory of the file itself, links followed.
    home: PathBuf,
    major: u32,
    resources: Option<PathBuf>,
}

/// A search that succeeded.
struct Search {
    env: Environment,
    language: Language,
    at: Instant,
    found: Vec<Toolchain>,
}

/// Every complete toolchain, the most promising first. There is at least one.
///
/// A search lists `/usr/bin` and more, which takes longer than a build from the cache. So a test
/// that builds under each of many schedules reuses the last one.
pub(super) fn toolchains(
    env: &Environment,
    language: Language,
) -> Result<Vec<Toolchain>, CompileError> {
    const FRESH: Duration = Duration::from_secs(2);
    static LAST: Mutex<Option<Search>> = Mutex::new(None);
    // A child of `fork` may find it locked for ever, so nobody waits for it.
    let last = || LAST.try_lock().ok();
    if let Some(Some(search)) = last().as_deref()
        && search.at.elapsed() < FRESH
        && (&search.env, search.language) == (env, language)
        && search.found.iter().all(|it| it.clang.is_file())
    {
        return Ok(search.found.clone());
    }
    let found = search(env, language)?;
    if let Some(mut last) = last() {
        *last = Some(Search {
            env: env.clone(),
            language,
            at: Instant::now(),
            found: found.clone(),
        });
    }
    Ok(found)
}

fn search(env: &Environment, language: Language) -> Result<Vec<Toolchain>, CompileError> {
    let mut roots: Vec<PathBuf> = ["ROCM_PATH", "HIP_PATH"]
        .iter()
        .filter_map(|name| env.path(name))
        .collect();
    roots.push("/opt/rocm".into());
    roots.extend(numbered(Path::new("/opt"), "rocm-"));
    let roots: Vec<PathBuf> = roots.into_iter().flat_map(with_cores).collect();
    let clangs = clangs(env, &roots)?;
    let shared = shared_libraries(env, &roots, &clangs);
    let forced = env.path("IRONWAVE_DEVICE_LIBS");
    let mut found = Vec::new();
    let mut first_error = None;
    for clang in &clangs {
        let own = own_libraries(clang);
        // The closer a clang is in age to the libraries, the likelier they work together.
        let age = (own.is_none(), if own.is_some() { 0 } else { clang.major });
        let parts = || -> Result<_, CompileError> {
            let usable = own.map_or_else(|| shared.clone(), |own| vec![own]);
            let libraries = libraries(forced.clone(), usable)?;
            let linker = linker(env, clang, &clangs)?;
            let hips = match language {
                Language::Hip => hips(env, clang, &roots)?.into_iter().map(Some).collect(),
                Language::OpenCl => vec![None],
            };
            Ok((libraries, linker, hips))
        };
        let (libraries, linker, hips) = match parts() {
            Ok(parts) => parts,
            Err(error) => {
                first_error = first_error.or(Some(error));
                continue;
            }
        };
        // Further libraries and headers serve the targets that the first are too old for.
        for (nth, libraries) in libraries.iter().enumerate() {
            for (mth, hip) in hips.iter().enumerate() {
                let toolchain = Toolchain {
                    clang: clang.path.clone(),
                    home: clang.home.clone(),
                    major: clang.major,
                    linker: linker.clone(),
                    libraries: libraries.clone(),
                    hip: hip.clone(),
                };
                found.push(((nth + mth, clang.major < FULL_SUPPORT, age), toolchain));
            }
        }
    }
    if found.is_empty() {
        return Err(first_error.unwrap_or_else(no_compiler));
    }
    found.sort_by_key(|(rank, _)| *rank);
    Ok(found.into_iter().map(|(_, toolchain)| toolchain).collect())
}

/// From ROCm 7.14 the parts are in `core`, or `core-VERSION`, below the installation's directory.
fn with_cores(root: PathBuf) -> Vec<PathBuf> {
    let (core, versions) = (root.join("core"), numbered(&root, "core-"));
    [root, core].into_iter().chain(versions).collect()
}

pub(super) fn no_compiler() -> CompileError {
    CompileError::missing(
        format!("no compiler for AMD GPUs was found (clang {OLDEST} or later)"),
        format!("{INSTALL}, or set IRONWAVE_CLANG"),
    )
}

fn clangs(env: &Environment, roots: &[PathBuf]) -> Result<Vec<Clang>, CompileError> {
    let named = env.get("IRONWAVE_CLANG").map(Path::new);
    if let Some((given, path)) = named.zip(env.path("IRONWAVE_CLANG")) {
        let places = match (given.is_dir(), given.components().count()) {
            (true, _) => vec![path.join("clang"), path.join("bin/clang")],
            (false, 1) => env.search_path().map(|dir| dir.join(given)).collect(),
            (false, _) => vec![path],
        };
        let clang = places.into_iter().find_map(|path| Clang::at(path, env));
        return clang
            .filter(|clang| clang.major >= OLDEST)
            .map(|clang| vec![clang])
            .ok_or_else(|| {
                CompileError::missing(
                    format!(
                        "IRONWAVE_CLANG is {}, which is not a clang of version {OLDEST} or later",
                        given.display()
                    ),
                    format!("correct or unset it; to get a compiler, {INSTALL}"),
                )
            });
    }
    let mut places: Vec<PathBuf> = env
        .path("HIP_CLANG_PATH")
        .iter()
        .map(|dir| dir.join("clang"))
        .collect();
    for root in roots {
        places.extend(["llvm/bin/clang", "lib/llvm/bin/clang"].map(|tail| root.join(tail)));
    }
    for dir in env.search_path() {
        places.push(dir.join("clang"));
        places.extend(numbered(&dir, "clang-"));
    }
    for (parent, prefix) in [
        ("/usr/lib", "llvm-"),
        ("/usr/lib", "llvm"),
        ("/usr/lib64", "llvm"),
        ("/usr/lib/llvm", ""),
    ] {
        places.extend(
            numbered(Path::new(parent), prefix)
                .iter()
                .map(|dir| dir.join("bin/clang")),
        );
    }
    places.push("/usr/lib64/rocm/llvm/bin/clang".into());
    let mut clangs: Vec<Clang> = Vec::new();
    for clang in places.into_iter().filter_map(|path| Clang::at(path, env)) {
        if clang.major >= OLDEST
            && !clangs
                .iter()
                .any(|seen| (&seen.home, seen.major) == (&clang.home, clang.major))
        {
            clangs.push(clang);
        }
    }
    Ok(clangs)
}

impl Clang {
    fn at(path: PathBuf, env: &Environment) -> Option<Self> {
        let real = fs::canonicalize(&path).ok().filter(|real| real.is_file())?;
        let home = real.parent()?.to_path_buf();
        let name = real.file_name()?.to_string_lossy();
        let resources: Vec<PathBuf> = (["../lib/clang", "../lib64/clang"].iter())
            .flat_map(|tail| numbered(&home.join(tail), ""))
            .collect();
        let major_of = |dir: &PathBuf| {
            version(&dir.file_name()?.to_string_lossy())?
                .first()
                .copied()
        };
        let mut majors: Vec<u32> = resources.iter().filter_map(major_of).collect();
        majors.dedup();
        // The file's name or its resource directory tells the version, unless it is a wrapper.
        let major = match (name.strip_prefix("clang-").and_then(version), &majors[..]) {
            (Some(version), _) => version[0],
            (None, &[only]) if name == "clang" => only,
            _ => {
                let output = Limits::new(env).run(env.command(&path).arg("--version"));
                let text = String::from_utf8_lossy(&output.ok()?.1).into_owned();
                text.split_once("clang version ")?
                    .1
                    .split('.')
                    .next()?
                    .parse()
                    .ok()?
            }
        };
        let resources = resources
            .into_iter()
            .find(|dir| major_of(dir) == Some(major));
        Some(Self {
            path,
            home,
            major,
            resources,
        })
    }
}

fn version(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// The entries of `dir` whose names are `prefix` and a version, the newest first.
fn numbered(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut found: Vec<(Vec<u32>, PathBuf)> = (fs::read_dir(dir).into_iter().flatten().flatten())
        .filter_map(|entry| {
            Some((
                version(entry.file_name().to_str()?.strip_prefix(prefix)?)?,
                entry.path(),
            ))
        })
        .collect();
    found.sort();
    found.into_iter().rev().map(|(_, path)| path).collect()
}

fn multiarch() -> String {
    format!("lib/{}-linux-gnu", std::env::consts::ARCH)
}

fn has_libraries(dir: &Path) -> bool {
    dir.join("ocml.bc").is_file()
}

/// The device libraries that were installed as part of this clang.
fn own_libraries(clang: &Clang) -> Option<PathBuf> {
    let prefixes = clang
        .resources
        .iter()
        .map(PathBuf::as_path)
        .chain(clang.home.ancestors().skip(1).take(2));
    prefixes
        .flat_map(|prefix| {
            [
                prefix.join("lib/amdgcn/bitcode"),
                prefix.join("amdgcn/bitcode"),
            ]
        })
        .find(|dir| has_libraries(dir))
}

/// `paths` without those that are another name of an earlier one.
fn distinct(paths: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    let mut seen = HashSet::new();
    paths.filter(move |path| fs::canonicalize(path).is_ok_and(|real| seen.insert(real)))
}

fn shared_libraries(env: &Environment, roots: &[PathBuf], clangs: &[Clang]) -> Vec<PathBuf> {
    let system = [
        &format!("/usr/{}", multiarch()),
        "/usr/lib64",
        "/usr/lib",
        "/usr/local",
        "/usr/local/lib",
    ]
    .map(PathBuf::from);
    let llvm = numbered(Path::new("/usr/lib"), "llvm-");
    let resources: Vec<PathBuf> = llvm
        .iter()
        .flat_map(|dir| numbered(&dir.join("lib/clang"), ""))
        .collect();
    let conda = env.path(CONDA).map(|it| it.join("lib/amdgcn/bitcode"));
    let places = (roots.iter().chain(&system).chain(&resources))
        .map(|prefix| prefix.join("amdgcn/bitcode"))
        .chain(clangs.iter().filter_map(own_libraries))
        .chain(conda);
    distinct(places.filter(|dir| has_libraries(dir))).collect()
}

fn libraries(forced: Option<PathBuf>, found: Vec<PathBuf>) -> Result<Vec<PathBuf>, CompileError> {
    let remedy = "install ROCm or the package rocm-device-libs, or set IRONWAVE_DEVICE_LIBS to the directory of ocml.bc";
    match forced {
        Some(dir) if has_libraries(&dir) => Ok(vec![dir]),
        Some(dir) => Err(CompileError::missing(
            format!(
                "IRONWAVE_DEVICE_LIBS is {}, which has no ocml.bc",
                dir.display()
            ),
            remedy,
        )),
        None => Some(found).filter(|it| !it.is_empty()).ok_or_else(|| {
            CompileError::missing("the ROCm device libraries were not found", remedy)
        }),
    }
}

/// This clang's own lld, or else any other: all of them link its objects.
fn linker(env: &Environment, clang: &Clang, clangs: &[Clang]) -> Result<PathBuf, CompileError> {
    let versioned = format!("ld.lld-{}", clang.major);
    std::iter::once(clang.home.join("ld.lld"))
        .chain(env.search_path().map(|dir| dir.join(&versioned)))
        .chain(clangs.iter().map(|other| other.home.join("ld.lld")))
        .chain(env.search_path().flat_map(|dir| {
            numbered(&dir, "ld.lld-")
                .into_iter()
                .chain([dir.join("ld.lld")])
        }))
        .find(|path| path.is_file())
        .ok_or_else(|| {
            CompileError::missing(
                format!(
                    "the linker ld.lld was not found beside {} or on PATH",
                    clang.path.display()
                ),
                format!("install the package lld-{} or lld", clang.major),
            )
        })
}

fn hips(env: &Environment, clang: &Clang, roots: &[PathBuf]) -> Result<Vec<Hip>, CompileError> {
    let remedy = "install ROCm or the package libamdhip64-dev, or set IRONWAVE_HIP_PATH to the directory above include/hip";
    if let Some(root) = env.path("IRONWAVE_HIP_PATH") {
        let problem = format!(
            "IRONWAVE_HIP_PATH is {}, which has no HIP headers",
            root.display()
        );
        let hip = hip_at(&root).ok_or_else(|| CompileError::missing(problem, remedy));
        return Ok(vec![hip?]);
    }
    let named = env.path("HIP_PATH").map(with_cores).unwrap_or_default();
    let conda = env.path(CONDA);
    let places = (named.iter().map(PathBuf::as_path))
        .chain(clang.home.ancestors().skip(1).take(3))
        .chain(roots.iter().map(PathBuf::as_path))
        .chain(["/usr", "/usr/local"].map(Path::new))
        .chain(conda.as_deref());
    let headers = distinct(places.map(|root| root.join("include/hip")));
    let hips = Vec::from_iter(headers.filter_map(|it| hip_at(it.ancestors().nth(2)?)));
    Some(hips).filter(|it| !it.is_empty()).ok_or_else(|| {
        CompileError::missing("HIP's headers (hip/hip_runtime.h) were not found", remedy)
    })
}

fn hip_at(root: &Path) -> Option<Hip> {
    let header = fs::read_to_string(root.join("include/hip/hip_version.h")).ok()?;
    let part = |name: &str| {
        let rest = header.split_once(&format!("#define HIP_VERSION_{name}"))?.1;
        rest.split_whitespace().next()?.parse::<u32>().ok()
    };
    let release = (part("MAJOR")?, part("MINOR")?);
    let version = format!("{}.{}.{}", release.0, release.1, part("PATCH")?);
    root.join("include/hip/hip_runtime.h")
        .is_file()
        .then(|| Hip {
            root: root.into(),
            version,
            release,
            built_in: part("MAJOR").and_then(|major| built_in_library(root, major)),
        })
}

/// The library with hiprtc's built-in header. ROCm 5's lacks much of what today's programs expect.
fn built_in_library(root: &Path, major: u32) -> Option<PathBuf> {
    let headers = fs::canonicalize(root.join("include/hip"))
        .ok()
        .filter(|_| major >= 6)?;
    let name = format!("libhiprtc-builtins.so.{major}");
    [root, headers.ancestors().nth(2)?]
        .iter()
        .flat_map(|root| ["lib", "lib64", &multiarch()].map(|dir| root.join(dir).join(&name)))
        .find(|path| path.is_file())
}
