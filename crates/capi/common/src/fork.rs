//! What a forked child may keep. It has none of its parent's threads, and all of their locks.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

use ironwave_core::{DeviceKind, Error, Result, Runtime};

/// One more than the forks that lie between this process and the one that loaded the library.
static GENERATION: AtomicUsize = AtomicUsize::new(1);

/// The generation, which is counted from the first call on.
fn generation() -> usize {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, SeqCst);
    }
    static IS_COUNTED: AtomicBool = AtomicBool::new(false);
    if !IS_COUNTED.swap(true, SeqCst) {
        // SAFETY: the C library forgets the function if this library is unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    GENERATION.load(SeqCst)
}

/// A static that a forked child makes afresh. No value is ever dropped, so static destructors can
/// use it in any order.
pub struct PerProcess<T>(AtomicPtr<(usize, OnceLock<T>)>, PhantomData<OnceLock<T>>);

impl<T: 'static> PerProcess<T> {
    /// One with no value yet.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    /// The place of this process's value.
    pub fn slot(&self) -> &'static OnceLock<T> {
        loop {
            let known = self.0.load(SeqCst);
            // SAFETY: it is null, or a leaked box.
            if let Some((owner, slot)) = unsafe { known.as_ref() }
                && *owner == GENERATION.load(SeqCst)
            {
                return slot;
            }
            let fresh = Box::into_raw(Box::new((generation(), OnceLock::new())));
            let _ = self.0.compare_exchange(known, fresh, SeqCst, SeqCst);
        }
    }
}

impl<T: Default + 'static> Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.slot().get_or_init(T::default)
    }
}

/// Calls `open`, unless this process has inherited an open driver, in which it would hang.
pub fn open_unless_inherited(open: impl FnOnce() -> Result<Runtime>) -> Result<Runtime> {
    static OPENER: AtomicUsize = AtomicUsize::new(0);
    if ![0, generation()].contains(&OPENER.load(SeqCst)) {
        return Err(Error::Unavailable {
            backend: "parent's".into(),
            reason: "its driver does not survive a fork: fork before the first call, or exec"
                .into(),
        });
    }
    let runtime = open()?;
    if (runtime.devices().iter()).any(|it| it.info().kind != DeviceKind::Simulated) {
        OPENER.store(generation(), SeqCst);
    }
    Ok(runtime)
}
