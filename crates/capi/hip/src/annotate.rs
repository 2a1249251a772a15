//! The functions behind `ironwave/ironwave.h`. They leave HIP's last error alone.

use std::ffi::c_char;

use ironwave_api_hip::DevicePtr;

use crate::entry::entry_points;
use crate::param::{CStream, In};
use crate::process::hip;

entry_points! {
    "Ironwave's own, for the checks";

    /// See [checks-pools.md](checks-pools.md).
    fn ironwaveDeclareBlock(ptr: DevicePtr, size: usize) -> () {
        hip()?.declare_block(ptr, size)
    }

    fn ironwaveFreeBlock(ptr: DevicePtr) -> () {
        hip()?.free_block(ptr)
    }

    /// See [checking.md](checking.md#labels).
    fn ironwaveLabelMemory(ptr: DevicePtr, label: In<c_char>) -> () {
        hip()?.set_memory_label(ptr, &label.text()?)
    }

    fn ironwaveLabelStream(stream: CStream, label: In<c_char>) -> () {
        hip()?.set_stream_label(stream.get(), &label.text()?)
    }
}
