//! Each thread's stack of launches that are configured and not yet made.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use ironwave_api_hip::{Dim3, ErrorCode, Result, Stream};

/// What `<<<>>>` says, on its way to the kernel's host stub.
pub(super) struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: usize,
    pub stream: Stream,
    /// The arguments that `hipSetupArgument` has placed.
    pub buffer: Vec<u8>,
}

// It has no destructor, since static destructors launch too. So it holds no memory while empty.
thread_local! {
    static STACK: RefCell<ManuallyDrop<Vec<Configuration>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub(super) fn push(configuration: Configuration) {
    STACK.with_borrow_mut(|stack| stack.push(configuration));
}

pub(super) fn pop() -> Result<Configuration> {
    let popped = STACK.with_borrow_mut(|stack| {
        let top = stack.pop();
        stack.shrink_to_fit();
        top
    });
    popped.ok_or_else(|| ErrorCode::MissingConfiguration.because("no launch is configured"))
}
