//! Advice for bugs in a kernel whose fix is in the host's code.

use ironwave_observe::LaunchInfo;
use ironwave_report::Bytes;

pub(crate) const COARSE_GRAINED: &str = "use `safeAtomicAdd`, or coarse-grained memory: from hipMalloc, \
    pinned without hipHostMallocCoherent, or managed and advised with hipMemAdviseSetCoarseGrain";

/// How to fix an access beyond local memory, if the launch may have asked for too little.
pub(crate) fn local_size(launch: &LaunchInfo, bytes: &Bytes) -> Option<String> {
    let kernel = launch.entry.kernel();
    let own = u64::from(kernel.group_segment_size);
    let given = (launch.local_size as u64).saturating_sub(own);
    let end = u64::try_from(bytes.range.end).ok();
    let end = end.filter(|end| bytes.memory == "local memory" && *end <= MAX_LOCAL)?;
    let needed = end.checked_sub(own).filter(|it| *it > given)?;
    let mut arguments = kernel.explicit_args();
    if arguments.any(|it| it.address_space == Some(ironwave_amdgpu::AddressSpace::Local)) {
        return Some(format!(
            "give the `local` arguments more bytes with clSetKernelArg, or guard the access: they \
             have {given}, and it needs {needed}"
        ));
    }
    // Only OpenCL C names its arguments' types, and it has no other way to get local memory.
    if kernel.explicit_args().any(|it| it.type_name.is_some()) {
        return None;
    }
    let how = "as the third value in `<<<...>>>`, or as `sharedMemBytes`";
    Some(match (own, given) {
        (0, 0) => format!(
            "the launch passes no dynamic shared memory: pass the size of the `extern __shared__` \
             array {how}. This access needs {needed} bytes"
        ),
        (_, 0) => format!(
            "guard the access by the array's size. If the array is `extern __shared__`, the launch \
             passes no dynamic shared memory for it: pass its size {how}"
        ),
        _ => format!(
            "the launch passes {given} bytes of dynamic shared memory, and this access needs \
             {needed}: pass more {how}, in bytes and not elements, or guard the access"
        ),
    })
}

/// No target has more local memory, so a larger offset is a wrong index.
const MAX_LOCAL: u64 = 160 << 10;
