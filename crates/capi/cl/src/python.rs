//! The function that Ironwave's Python package calls. It is no stable API.

use ironwave::sim::Simulator;

use crate::prelude::Queue;

/// Ends a test: its queued work runs, its findings go to the journal, and its faults are forgotten.
#[unsafe(no_mangle)]
extern "C" fn ironwave_end_test() {
    let _ = crate::entry::guard("the end of the test", || {
        Simulator::checked().iter().for_each(Simulator::end_test);
        crate::handle::all::<Queue>().for_each(|queue| queue.forget_failures());
        ironwave_capi_common::end_test();
        Ok(())
    });
}
