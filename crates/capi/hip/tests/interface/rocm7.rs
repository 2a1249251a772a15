//! What ROCm 7.0 changed in the results of calls.

use std::ffi::c_void;

use crate::{at, call};

const INVALID_VALUE: i32 = 1;
const NOT_READY: i32 = 600;
const CAPTURE_UNSUPPORTED: i32 = 900;
const INVALID_TEXTURE: i32 = 912;

pub fn changes_apply_from_7(open: *mut c_void, is_7: bool) {
    let ok = |name: &str, args: [usize; 5]| assert_eq!(call(open, name, args), 0, "{name}");
    let [mut stream, mut event, mut graph, mut memory, mut flag] = [0usize; 5];
    ok("hipStreamCreateWithFlags", [at(&mut stream), 1, 0, 0, 0]);
    ok("hipEventCreate", [at(&mut event), 0, 0, 0, 0]);
    ok("hipMalloc", [at(&mut memory), 8, 0, 0, 0]);

    for (name, args) in [
        ("hipMemcpyWithStream", [memory, memory + 4, 4, 3, stream]),
        ("hipEventQuery", [event, 0, 0, 0, 0]),
        ("hipDeviceSetCacheConfig", [0; 5]),
        ("hipMemAdvise", [memory, 8, 1, 0, 0]),
    ] {
        ok("hipStreamBeginCapture", [stream, 0, 0, 0, 0]);
        let expected = if is_7 { CAPTURE_UNSUPPORTED } else { 0 };
        assert_eq!(call(open, name, args), expected, "{name}");
        let ended = call(open, "hipStreamEndCapture", [stream, at(&mut graph)]);
        assert_eq!(ended != 0, is_7, "{name}");
    }

    let code = call(open, "hipGetTextureAlignmentOffset", [at(&mut graph), 0]);
    assert_eq!(code, if is_7 { INVALID_TEXTURE } else { INVALID_VALUE });

    // An older `hipFree` would wait for ever for the held stream.
    if is_7 {
        ok("hipMallocAsync", [at(&mut memory), 8, stream, 0, 0]);
        ok("hipMalloc", [at(&mut flag), 4, 0, 0, 0]);
        ok("hipMemsetAsync", [flag, 0, 4, stream, 0]);
        ok("hipStreamSynchronize", [stream, 0, 0, 0, 0]);
        ok(
            "hipStreamWaitValue32",
            [stream, flag, 1, 1, u32::MAX as usize],
        );
        ok("hipFree", [memory, 0, 0, 0, 0]);
        assert_eq!(call(open, "hipStreamQuery", [stream]), NOT_READY);
        ok("hipStreamWriteValue32", [0, flag, 1, 0, 0]);
        ok("hipStreamSynchronize", [stream, 0, 0, 0, 0]);
    }
}
