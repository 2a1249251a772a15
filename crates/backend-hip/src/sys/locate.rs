//! Finding ROCm's and NVIDIA's libraries.

use std::path::{Path, PathBuf};

use super::library::{Library, is_redirected};

const MAJORS: [u32; 3] = [7, 6, 5];

fn variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// Where ROCm may be, most specific first.
fn rocm_folders() -> Vec<PathBuf> {
    let roots = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(variable);
    let mut folders: Vec<PathBuf> = roots.map(|root| root.join("lib")).collect();
    let search = variable("LD_LIBRARY_PATH").unwrap_or_default();
    folders.extend(std::env::split_paths(&search).filter(|it| it.is_absolute()));
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let usual = ["/opt/rocm/lib", &debian, "/usr/lib64", "/usr/lib"];
    folders.extend(usual.map(PathBuf::from));
    folders
}

/// AMD's libamdhip64, and never Ironwave's. One that the process has loaded comes first, since
/// streams and pointers can be shared only within one runtime.
pub(super) fn rocm() -> Result<Library, String> {
    let names = MAJORS.map(|major| PathBuf::from(format!("libamdhip64.so.{major}")));
    let bare = if is_redirected() { &[][..] } else { &names };
    let mut loaded = bare.iter().filter_map(|name| Library::loaded(name));
    if let Some(library) = loaded.find(|library| !library.is_ours()) {
        return Ok(library);
    }
    let in_folder = |folder: PathBuf| names.clone().map(|name| folder.join(name));
    let files = rocm_folders().into_iter().flat_map(in_folder);
    let mut problem = None;
    for path in files.filter(|file| file.is_file()).chain(bare.to_vec()) {
        match Library::open(&path) {
            Ok(library) if !library.is_ours() => return Ok(library),
            Err(error) if path.is_absolute() => problem = problem.or(Some(error)),
            _ => {}
        }
    }
    Err(problem.map_or_else(
        || "ROCm 5, 6 or 7 is not installed (set ROCM_PATH if it is)".into(),
        |error| format!("ROCm cannot be loaded ({error})"),
    ))
}

/// The hiprtc that belongs to the runtime in the file `runtime`, if it is a library of its own.
pub(super) fn hiprtc(runtime: &Path, major: u32) -> Option<Library> {
    let file = runtime.with_file_name(format!("libhiprtc.so.{major}"));
    file.is_file().then(|| Library::open(&file).ok())?
}

pub(super) fn cuda() -> Result<Library, String> {
    let absent = |_| "NVIDIA's driver is not installed (there is no libcuda.so.1)".to_owned();
    Library::open(Path::new("libcuda.so.1")).map_err(absent)
}

/// The newest NVRTC whose output a driver of CUDA `major` loads.
pub(super) fn nvrtc(major: u32) -> Option<Library> {
    let roots = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(variable);
    let mut folders: Vec<PathBuf> = roots.map(|root| root.join("lib64")).collect();
    folders.extend(["", "/usr/local/cuda/lib64"].map(PathBuf::from));
    (11..=major).rev().find_map(|major| {
        let name = match major {
            11 => "libnvrtc.so.11.2".into(),
            _ => format!("libnvrtc.so.{major}"),
        };
        (folders.iter()).find_map(|folder| Library::open(&folder.join(&name)).ok())
    })
}
