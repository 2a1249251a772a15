//! The functions that Ironwave's Python package calls. They are no stable API.

use ironwave::sim::Simulator;

use crate::entry::{LAST_ERROR, LAST_RESULT, call};
use crate::process::{flush_c_output, started};

/// Ends a test: its queued work runs, its findings go to the journal, and its faults are forgotten.
#[unsafe(no_mangle)]
extern "C" fn ironwave_end_test() {
    let _ = call("the end of the test", &[], || {
        Simulator::checked().iter().for_each(Simulator::end_test);
        started().inspect(|process| process.hip.forget_faults());
        ironwave_capi_common::end_test();
        flush_c_output();
        Ok(())
    });
    LAST_RESULT.set(0);
    LAST_ERROR.set(0);
}

/// Adds to the tensor views that launches must keep to, or with null forgets them all.
///
/// # Safety
/// `views` must be null, or `count` pairs of a first address and the address after the last.
#[unsafe(no_mangle)]
unsafe extern "C" fn ironwave_add_views(views: *const [u64; 2], count: usize) {
    // SAFETY: the caller's promise.
    let added = (!views.is_null()).then(|| unsafe { std::slice::from_raw_parts(views, count) });
    let _ = call("ironwave_add_views", &[], || {
        for simulator in Simulator::checked() {
            simulator.change_views(|all| match added {
                Some(added) => all.extend(added.iter().map(|&[start, end]| start..end)),
                None => all.clear(),
            });
        }
        Ok(())
    });
}
