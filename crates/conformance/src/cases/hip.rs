//! Compiling HIP, which needs more tools than OpenCL C does.

use ironwave_core::{Error, Features, Result, Source};

use super::building::answer;
use crate::fixture::{Fixture, assert_error};

cases! { HipCompiler;
    hip_source_runs_or_is_refused,
}

fn hip_source_runs_or_is_refused(f: &Fixture) -> Result<()> {
    let text = "extern \"C\" __global__ void answer(int *out) { *out = 6; }";
    let answered = answer(f, &Source::hip(text));
    if f.has(Features::HIP_SOURCE) {
        assert_eq!(answered?, 6);
    } else {
        assert_error!(answered, Error::Unsupported(_), "HIP");
    }
    Ok(())
}
