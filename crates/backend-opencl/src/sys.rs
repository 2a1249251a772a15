//! Calls into the driver: error codes, owned handles and queries.
//!
//! Calls go through the function table that `cl3` loads, not through its wrappers. Those ask for
//! an event on every enqueue, panic on a query of an unexpected type, and take source as UTF-8.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cl3::error_codes::{DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED, error_text};
use ironwave_core::Error;
pub(crate) use ironwave_core::surface::lock;
use opencl_sys as cl;

/// A call that the driver refused.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    pub call: &'static str,
    pub code: i32,
}

pub(crate) type Call<T = ()> = Result<T, Refusal>;

impl From<Refusal> for Error {
    fn from(Refusal { call, code }: Refusal) -> Self {
        let name = error_text(code).to_owned();
        Self::Driver { call, code, name }
    }
}

static ONE_AT_A_TIME: AtomicBool = AtomicBool::new(false);
static TURN: Mutex<()> = Mutex::new(());

/// From now on makes one call at a time in this process, for a driver that is not thread-safe.
pub(crate) fn serialize_calls() {
    ONE_AT_A_TIME.store(true, Ordering::SeqCst);
}

/// Where the driver's functions are.
pub(crate) enum Table<'a> {
    Loader(&'a cl3::OpenCl),
    /// See [`crate::direct`]. An entry exists only if the driver's version of OpenCL has it.
    Direct(*const cl::cl_icd::cl_icd_dispatch),
}

/// Runs `function` on the table, whose entries `cl3` declares as safe.
///
/// # Safety
/// The arguments that `function` passes must be valid, as the OpenCL specification defines it.
#[inline(always)]
pub(crate) unsafe fn invoke<T>(
    call: &'static str,
    function: impl FnOnce(Table<'_>) -> Option<T>,
) -> Call<T> {
    let refusal = |code: i32| Refusal { call, code };
    let loader = || {
        cl3::load_library()
            .as_ref()
            .ok()
            .map(|it| Table::Loader(it))
    };
    let table = crate::direct::table().map(Table::Direct).or_else(loader);
    let table = table.ok_or(refusal(DLOPEN_RUNTIME_LOAD_FAILED))?;
    let _turn = ONE_AT_A_TIME.load(Ordering::Relaxed).then(|| lock(&TURN));
    function(table).ok_or(refusal(DLOPEN_FUNCTION_NOT_AVAILABLE))
}

#[inline]
pub(crate) fn check(call: &'static str, code: i32) -> Call {
    match code {
        cl::CL_SUCCESS => Ok(()),
        code => Err(Refusal { call, code }),
    }
}

/// Calls a function and gives whatever it returns. The arguments must not call the driver.
macro_rules! raw {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::sys::invoke(stringify!($name), |table| match table {
            $crate::sys::Table::Loader(table) => table.$name($($arg),*),
            $crate::sys::Table::Direct(table) => (*table).$name.map(|entry| entry($($arg),*)),
        })
    };
}

/// Calls a function that returns a status.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::sys::raw!($name($($arg),*))
            .and_then(|code| $crate::sys::check(stringify!($name), code))
    };
}

/// Calls a function that returns a pointer, and its status through a last parameter.
macro_rules! create {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut code: i32 = opencl_sys::CL_INVALID_VALUE;
        $crate::sys::raw!($name($($arg,)* &raw mut code))
            .and_then(|object| $crate::sys::check(stringify!($name), code).map(|()| object))
    }};
}

/// Makes a [`Query`] of a `clGet*Info` function and its leading arguments.
macro_rules! query {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::sys::Query::new(move |size, value, written| {
            $crate::sys::call!($name($($arg,)* size, value, written))
        })
    };
}

pub(crate) use {call, create, query, raw};

/// One question to the driver, whose answer can be read in several shapes.
pub(crate) struct Query<F>(F);

/// A type for which every bit pattern is a value.
pub(crate) trait Plain: Copy + Default {}
impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for [usize; 3] {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Call> Query<F> {
    pub fn new(ask: F) -> Self {
        Self(ask)
    }

    pub fn value<T: Plain>(&self) -> Call<T> {
        let mut value = T::default();
        self.0(size_of::<T>(), (&raw mut value).cast(), null_mut())?;
        Ok(value)
    }

    pub fn list<T: Plain>(&self) -> Call<Vec<T>> {
        let mut size = 0;
        self.0(0, null_mut(), &raw mut size)?;
        let mut list = vec![T::default(); size.div_ceil(size_of::<T>())];
        if size > 0 {
            self.0(size, list.as_mut_ptr().cast(), null_mut())?;
        }
        Ok(list)
    }

    pub fn text(&self) -> Call<String> {
        let bytes = self.list::<u8>()?;
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(text).trim().to_owned())
    }
}

/// A pointer that this crate only hands back to the driver, or to core as an address.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Raw(pub *mut c_void);

// SAFETY: OpenCL's objects belong to no thread. Kernels, the one kind whose calls must not
// overlap, are kept behind a lock.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

/// A kind of reference-counted object.
pub(crate) trait Kind {
    /// # Safety
    /// The caller must own a reference to `object`, which is of this kind.
    unsafe fn release(object: *mut c_void) -> Call;
}

/// One reference to an object of the driver.
pub(crate) struct Owned<K: Kind>(Raw, PhantomData<K>);

impl<K: Kind> Owned<K> {
    /// # Safety
    /// The caller must own a reference to `object`, which is of kind `K`, and gives it up.
    pub unsafe fn adopt(object: *mut c_void) -> Self {
        Self(Raw(object), PhantomData)
    }

    pub fn raw(&self) -> *mut c_void {
        self.0.0
    }
}

impl<K: Kind> Drop for Owned<K> {
    fn drop(&mut self) {
        // SAFETY: `adopt` took this reference.
        if let Err(refusal) = unsafe { K::release(self.raw()) } {
            tracing::debug!(?refusal, "the driver did not release an object");
        }
    }
}

macro_rules! kinds {
    ($($alias:ident: $kind:ident, $release:ident;)*) => {$(
        pub(crate) enum $kind {}
        pub(crate) type $alias = Owned<$kind>;
        impl Kind for $kind {
            unsafe fn release(object: *mut c_void) -> Call {
                // SAFETY: the caller's promise.
                unsafe { call!($release(object)) }
            }
        }
    )*};
}

kinds! {
    Context: ContextKind, clReleaseContext;
    Queue: QueueKind, clReleaseCommandQueue;
    Mem: MemKind, clReleaseMemObject;
    Program: ProgramKind, clReleaseProgram;
    Kernel: KernelKind, clReleaseKernel;
    Event: EventKind, clReleaseEvent;
    Sampler: SamplerKind, clReleaseSampler;
}
