//! Tells the checks of each `free`, once they ask, so that they see a graph's host memory go.

use core::ffi::c_void;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::{Next, forward_unchanged};

/// Takes the address and the size of a block that is about to be freed.
type Listener = extern "C" fn(usize, usize);

static LISTENER: AtomicUsize = AtomicUsize::new(0);
static FREE: Next = Next::new("free\0");
static USABLE_SIZE: Next = Next::new("malloc_usable_size\0");

#[unsafe(no_mangle)]
extern "C" fn ironwave_on_free(listener: Listener) {
    LISTENER.store(listener as usize, Relaxed);
}

/// Finds the allocator's functions. The search may itself free, and that one block is then leaked.
#[cold]
fn find() -> bool {
    static IS_SEARCHING: AtomicBool = AtomicBool::new(false);
    !IS_SEARCHING.swap(true, Relaxed) && !USABLE_SIZE.get().is_null() & !FREE.get().is_null()
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        find();
    }
    start
};

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    if FREE.1.load(Relaxed).is_null() && !find() {
        return;
    }
    let arguments = [block as usize, 0, 0, 0, 0, 0];
    // SAFETY: the listener is null or a `Listener`, and the C caller gives a block of the allocator's.
    unsafe {
        if let Some(listener) =
            core::mem::transmute::<usize, Option<Listener>>(LISTENER.load(Relaxed))
        {
            listener(block as usize, forward_unchanged(&USABLE_SIZE, arguments));
        }
        forward_unchanged(&FREE, arguments);
    }
}
