//! Reaching a driver without the ICD loader.
//!
//! The loader asks each driver for its devices while it starts up, and makes every other thread
//! wait until it is done. So Ironwave's own ICD cannot answer by calling the loader. It reads the
//! same `.icd` files, and calls one driver through that driver's own table.

use std::ffi::{OsString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::OnceLock;

use opencl_sys as cl;
use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::device::OWN_PLATFORM;
use crate::sys::{Query, Raw, check};

const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// The one platform that this process calls directly.
static CHOSEN: OnceLock<Platform> = OnceLock::new();

struct Platform {
    id: Raw,
    name: String,
    /// Its driver's dispatch table, which is as long as the driver's version of OpenCL has it.
    table: Raw,
    gpus: u32,
    devices: u32,
}

/// The table that every call goes through, once [`choose`] has found one.
#[inline]
pub(crate) fn table() -> Option<*const cl_icd_dispatch> {
    CHOSEN.get().map(|it| it.table.0.cast_const().cast())
}

/// The first platform with a GPU, or else with any device, whose name contains `part`.
pub(crate) fn choose(part: &str) -> Option<(Raw, String)> {
    if CHOSEN.get().is_none() {
        let search = |libraries: Vec<OsString>| {
            let all = libraries.iter().flat_map(platforms);
            let fits = |it: &Platform| it.name.to_lowercase().contains(&part.to_lowercase());
            let usable = all.filter(|it| it.devices > 0 && fits(it));
            usable.min_by_key(|it| it.gpus == 0)
        };
        // The environment may name Ironwave's ICD alone.
        let system = || search(libraries(Path::new(SYSTEM_VENDORS)));
        let found = search(named_by_environment()).or_else(system)?;
        CHOSEN.get_or_init(|| found);
    }
    CHOSEN.get().map(|it| (it.id, it.name.clone()))
}

fn named_by_environment() -> Vec<OsString> {
    // `ironwave run` points the loader at Ironwave alone, and keeps the old values under a prefix.
    let set = |name: &str| {
        let value = std::env::var_os(format!("IRONWAVE_{name}")).or_else(|| std::env::var_os(name));
        value.filter(|value| !value.is_empty())
    };
    let listed = set("OCL_ICD_FILENAMES").unwrap_or_default();
    let mut found: Vec<OsString> = std::env::split_paths(&listed).map(OsString::from).collect();
    let folder = PathBuf::from(set("OPENCL_VENDOR_PATH").unwrap_or(SYSTEM_VENDORS.into()));
    match set("OCL_ICD_VENDORS").map(PathBuf::from) {
        None => found.extend(libraries(&folder)),
        Some(path) if path.is_dir() => found.extend(libraries(&path)),
        Some(path) if is_icd(&path) => {
            found.extend(read_icd(&folder.join(&path)).or_else(|| read_icd(&path)));
        }
        Some(library) => found.push(library.into()),
    }
    found.retain(|library| !library.is_empty());
    found
}

fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

fn read_icd(file: &Path) -> Option<OsString> {
    let text = std::fs::read_to_string(file).ok()?;
    Some(text.lines().next()?.trim().into())
}

fn libraries(folder: &Path) -> Vec<OsString> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| is_icd(file));
    files.sort();
    files.iter().filter_map(|file| read_icd(file)).collect()
}

/// The platforms of one driver, which stays loaded.
fn platforms(library: &OsString) -> Vec<Platform> {
    type Lookup = unsafe extern "C" fn(*const c_char) -> Option<List>;
    type List = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;

    let mut ids = [null_mut(); 16];
    let mut count = 0;
    // SAFETY: the file is installed as an OpenCL driver, and cl_khr_icd defines both functions.
    unsafe {
        let Ok(library) = libloading::Library::new(library) else {
            return Vec::new();
        };
        let library = std::mem::ManuallyDrop::new(library);
        let lookup = library.get::<Lookup>(b"clGetExtensionFunctionAddress\0");
        let list = lookup
            .ok()
            .and_then(|it| it(c"clIcdGetPlatformIDsKHR".as_ptr()));
        if list.is_none_or(|list| list(ids.len() as u32, ids.as_mut_ptr(), &raw mut count) != 0) {
            return Vec::new();
        }
    }
    let ids = ids.into_iter().take(count as usize);
    // SAFETY: the driver has just listed these platforms.
    ids.filter_map(|id| unsafe { describe(id) }).collect()
}

/// # Safety
/// `id` must be a platform of an installable driver.
unsafe fn describe(id: *mut c_void) -> Option<Platform> {
    // SAFETY: every object of such a driver begins with its table, which has OpenCL 1.0's entries.
    let (table, info, list) = unsafe {
        let table = *id.cast::<*const cl_icd_dispatch>();
        (table, (*table).clGetPlatformInfo?, (*table).clGetDeviceIDs?)
    };
    let name = Query::new(|size, value, written| {
        // SAFETY: `Query` passes room for `size` bytes.
        let code = unsafe { info(id, cl::CL_PLATFORM_NAME, size, value, written) };
        check("clGetPlatformInfo", code)
    });
    let name = name.text().ok().filter(|name| name != OWN_PLATFORM)?;
    let count = |kind: u64| {
        let mut count = 0;
        // SAFETY: it only writes the count.
        let code = unsafe { list(id, kind, 0, null_mut(), &raw mut count) };
        if code == cl::CL_SUCCESS { count } else { 0 }
    };
    Some(Platform {
        id: Raw(id),
        name,
        table: Raw(table.cast_mut().cast()),
        gpus: count(cl::CL_DEVICE_TYPE_GPU),
        devices: count(cl::CL_DEVICE_TYPE_ALL),
    })
}
