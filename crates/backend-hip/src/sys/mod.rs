//! Calls into the runtime, through one table that is filled in one of three ways.

#![allow(non_upper_case_globals, reason = "the constants have HIP's names")]

pub(crate) mod cuda;
mod library;
#[cfg(feature = "hip-link")]
pub(crate) mod linked;
mod locate;
pub(crate) mod table;

use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::OnceLock;

use ironwave_core::Error;
pub(crate) use ironwave_core::surface::lock;

use self::cuda::Cuda;
use self::library::Library;
use self::table::{RtcTable, Table, hipErrorNotReady, hipSuccess};

/// ROCm 5 exports this function under its C++ name alone.
const EXT_LAUNCH: &str = "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_t\
    PPvS4_P11ihipEvent_tS6_j";

/// Where the functions come from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Search,
    File(PathBuf),
    /// Their names and addresses.
    #[cfg(feature = "hip-link")]
    Linked(Vec<(&'static str, usize)>),
}

/// One loaded runtime.
pub(crate) struct Api {
    pub table: Table,
    /// Present if the runtime is NVIDIA's driver.
    pub cuda: Option<&'static Cuda>,
    pub file: PathBuf,
    /// The major and the minor version of ROCm, or of CUDA.
    pub version: (u32, u32),
    library: Library,
    rtc: OnceLock<Option<RtcTable>>,
}

/// A call that the runtime refused.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    pub call: &'static str,
    pub code: i32,
    pub name: &'static str,
}

pub(crate) type Call<T = ()> = Result<T, Refusal>;

impl From<Refusal> for Error {
    fn from(Refusal { call, code, name }: Refusal) -> Self {
        let name = name.to_owned();
        Self::Driver { call, code, name }
    }
}

/// A handle or an address of the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Raw(pub *mut c_void);

// SAFETY: HIP's and CUDA's objects may be used from any thread.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

/// Calls a function of the table. With `?` it is an optional one, and may be refused as absent.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $api.check(stringify!($name), ($api.table.$name)($($arg),*))
    };
    ($api:expr, $name:ident?($($arg:expr),* $(,)?)) => {
        match $api.table.$name {
            Some(function) => $api.check(stringify!($name), function($($arg),*)),
            None => Err($crate::sys::Refusal::absent(stringify!($name))),
        }
    };
}

pub(crate) use call;

impl Refusal {
    pub fn absent(call: &'static str) -> Self {
        let name = "no such function in this runtime";
        let code = -1;
        Self { call, code, name }
    }
}

impl Origin {
    /// Loads ROCm's library, if this is the main thread. ROCm 6.4 crashes at exit if that thread
    /// has called it and another has loaded it. A failure is reported when the runtime is opened.
    pub fn load_on_main_thread(&self) {
        if std::thread::current().name() == Some("main") {
            let _ = match self {
                Self::File(path) => Library::open(path),
                Self::Search => locate::rocm(),
                #[cfg(feature = "hip-link")]
                Self::Linked(_) => return,
            };
        }
    }

    /// Each runtime to try in turn, or why it cannot be loaded. None is loaded before its turn.
    pub fn candidates(&self) -> impl Iterator<Item = Result<Api, String>> {
        let first = std::iter::once_with(|| match self {
            Self::Search => Api::rocm(locate::rocm()?, &[]),
            Self::File(path) => {
                let failed = |error| format!("cannot load {} ({error})", path.display());
                Api::named(Library::open(path).map_err(failed)?)
            }
            #[cfg(feature = "hip-link")]
            Self::Linked(addresses) => {
                let first = addresses.first().map_or(0, |(_, address)| *address);
                let file = library::file_of(std::ptr::with_exposed_provenance(first));
                let library = file.and_then(|file| Library::open(&file).ok());
                let library = library.ok_or("the linked ROCm is no shared library")?;
                Api::rocm(library, addresses)
            }
        });
        let second = std::iter::once_with(|| Api::nvidia(locate::cuda()?));
        first.chain(second.take(usize::from(matches!(self, Self::Search))))
    }
}

impl Api {
    fn named(library: Library) -> Result<Self, String> {
        match library.symbol("cuInit") {
            Some(_) => Self::nvidia(library),
            None => Self::rocm(library, &[]),
        }
    }

    fn rocm(library: Library, linked: &[(&str, usize)]) -> Result<Self, String> {
        let backend = std::env::var("IRONWAVE_BACKEND").unwrap_or_default();
        if library.is_ours() && backend.trim().eq_ignore_ascii_case(crate::NAME) {
            return Err("the library is Ironwave's own, which would call itself".into());
        }
        let resolve = |name: &str| match linked.iter().find(|(it, _)| *it == name) {
            Some(&(_, address)) => NonNull::new(std::ptr::with_exposed_provenance_mut(address)),
            None if name == "hipExtModuleLaunchKernel" => {
                library.symbol(name).or_else(|| library.symbol(EXT_LAUNCH))
            }
            None => library.symbol(name),
        };
        // SAFETY: these names have the table's signatures in every ROCm, and the library stays.
        let table = unsafe { Table::fill(&resolve) };
        let api = Self::new(library, table, None)?;
        match api.version.0 {
            5..=7 => Ok(api),
            major => Err(format!(
                "{} is of ROCm {major}, and only 5, 6 and 7 are known",
                api.file.display()
            )),
        }
    }

    fn nvidia(library: Library) -> Result<Self, String> {
        let cuda = cuda::load(library).map_err(|name| format!("NVIDIA's driver lacks {name}"))?;
        // SAFETY: each twin or adapter has the signature of HIP's function, and the library stays.
        let table = unsafe { Table::fill(&|name| cuda::resolve(library, name)) };
        Self::new(library, table, Some(cuda))
    }

    fn new(
        library: Library,
        table: Result<Table, &str>,
        cuda: Option<&'static Cuda>,
    ) -> Result<Self, String> {
        let table = table.map_err(|name| format!("the library has no function for {name}"))?;
        let file = library::file_of(table.hipInit as *const c_void).unwrap_or_default();
        let mut number = 0;
        // SAFETY: it only writes the number.
        unsafe { (table.hipRuntimeGetVersion)(&raw mut number) };
        let number = number.unsigned_abs();
        // With no device ROCm refuses even that call.
        let in_name = || {
            let name = file.canonicalize().ok()?.file_name()?.to_str()?.to_owned();
            let mut parts = name.split_once(".so.")?.1.split('.').map(str::parse);
            Some((parts.next()?.ok()?, parts.next()?.ok()?))
        };
        let version = match cuda {
            Some(_) => (number / 1000, number / 10 % 100),
            None if number > 0 => (number / 10_000_000, number / 100_000 % 100),
            None if table.hipGetDevicePropertiesR0600.is_some() => in_name().unwrap_or((6, 0)),
            None => in_name().unwrap_or((5, 0)),
        };
        Ok(Self {
            table,
            cuda,
            file,
            version,
            library,
            rtc: OnceLock::new(),
        })
    }

    /// Such as `ROCm 6.3`.
    pub fn title(&self) -> String {
        let name = if self.cuda.is_some() { "CUDA" } else { "ROCm" };
        format!("{name} {}.{}", self.version.0, self.version.1)
    }

    /// The run-time compiler, which is loaded on first use.
    pub fn rtc(&self) -> Option<&RtcTable> {
        // SAFETY: NVRTC's and hiprtc's functions have the table's signatures, and stay loaded.
        let load = || unsafe {
            if self.cuda.is_some() {
                let library = locate::nvrtc(self.version.0)?;
                return RtcTable::fill(&|name| cuda::resolve_rtc(library, name)).ok();
            }
            // Before ROCm 7 the runtime has the compiler in it too.
            let library = locate::hiprtc(&self.file, self.version.0).unwrap_or(self.library);
            RtcTable::fill(&|name| library.symbol(name)).ok()
        };
        self.rtc.get_or_init(load).as_ref()
    }

    #[inline]
    pub fn check(&self, call: &'static str, code: i32) -> Call {
        match code {
            hipSuccess => Ok(()),
            code => Err(self.refusal(call, code)),
        }
    }

    #[cold]
    pub fn refusal(&self, call: &'static str, code: i32) -> Refusal {
        // An embedding program shares the thread's last error, and this one is not its own. From
        // ROCm 7 "not ready" leaves that alone.
        if let Some(forget) = self.table.hipGetLastError
            && (code != hipErrorNotReady || self.version.0 < 7)
        {
            // SAFETY: it takes no argument.
            unsafe { forget() };
        }
        let name = match code {
            hipErrorNotReady => "not ready",
            // SAFETY: it gives null, or a string that lives as long as the library.
            _ => unsafe { text((self.table.hipGetErrorName)(code)) },
        };
        Refusal { call, code, name }
    }
}

/// # Safety
/// `name` must be null, or a C string that is never freed.
pub(crate) unsafe fn text(name: *const c_char) -> &'static str {
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    (name.and_then(|name| name.to_str().ok())).unwrap_or("an unknown error")
}
