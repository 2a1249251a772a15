//! Keeps the state of a calling thread apart from Ironwave's work. It is not a stable API.
//!
//! The simulator runs on the program's threads. A GPU sees neither their floating-point mode nor
//! the size of their stacks, and sets neither their exception flags nor their `errno`.

#[cfg(target_arch = "aarch64")]
#[path = "aarch64.rs"]
mod float;
#[cfg(target_arch = "x86_64")]
#[path = "x86_64.rs"]
mod float;
#[cfg(all(target_os = "linux", not(miri)))]
mod tsan;

/// The stack that any call may need, unoptimised too, and what it gets if it has less.
const ENOUGH_STACK: usize = 256 << 10;
const NEW_STACK: usize = 2 << 20;

/// More room than the thread's stack has means that this is a coroutine's, of an unknown size.
#[inline]
fn has_enough_stack() -> bool {
    thread_local!(static MOST: usize = own_stack_size().map_or(usize::MAX, |it| it.max(NEW_STACK)));
    stacker::remaining_stack().is_some_and(|it| (ENOUGH_STACK..=MOST.with(|it| *it)).contains(&it))
}

#[cfg(target_os = "linux")]
fn own_stack_size() -> Option<usize> {
    let (mut attributes, mut size) = (std::mem::MaybeUninit::uninit(), 0);
    // SAFETY: the first call fills the attributes, which the others use only if it has.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0)
            .then_some(())?;
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(size)
}

#[cfg(not(target_os = "linux"))]
fn own_stack_size() -> Option<usize> {
    None
}

/// Runs `work` with enough stack, unseen by TSan, and leaves `errno` as it was.
#[inline]
pub fn call<T>(work: impl FnOnce() -> T) -> T {
    let before = errno::errno();
    #[cfg(all(target_os = "linux", not(miri)))]
    let _ignored = tsan::Ignored::begin();
    let result = match cfg!(miri) {
        true => work(),
        false if has_enough_stack() => work(),
        false => stacker::grow(NEW_STACK, work),
    };
    errno::set_errno(before);
    result
}

/// Runs `work` in IEEE 754's default mode: rounding to nearest, with denormals and no traps.
/// Afterwards the thread has its own mode and exception flags again.
#[inline]
pub fn with_default_floats<T>(work: impl FnOnce() -> T) -> T {
    /// The compiler does not know that arithmetic depends on the mode, and could move it out.
    #[inline(never)]
    fn apart<T>(work: impl FnOnce() -> T) -> T {
        std::hint::black_box(std::hint::black_box(work)())
    }
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    let _saved = float::Saved::reset();
    apart(work)
}

/// Runs a device's `work`, as both [`call`] and [`with_default_floats`] do.
#[inline]
pub fn as_device<T>(work: impl FnOnce() -> T) -> T {
    call(|| with_default_floats(work))
}
