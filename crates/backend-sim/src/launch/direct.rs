//! Opens global memory to hot code, which then uses it with no call to the machine.
#![expect(unsafe_code)]

use ironwave_amdgpu_isa::{Rights, Turn, Windows};
use ironwave_amdgpu_memory::{Mapping, is_host};
use ironwave_observe::launch::SEGMENT;

use super::{Dispatch, zeros};

/// What the turns of one slice share. It must not outlive the slice, which has the memory token, and
/// must be [cleared](Windows::clear) whenever a mapping may have gone.
#[derive(Default)]
pub(super) struct Reach {
    pub windows: Windows,
    pub turn: Turn,
}

/// Opens a launch's packet and arguments.
#[inline]
pub(super) fn open_segment(windows: &mut Windows, dispatch: &Dispatch) {
    let range = SEGMENT..SEGMENT + dispatch.segment.len() as u64;
    // SAFETY: a slice borrows its dispatch, and nothing is written through a constant window.
    unsafe {
        windows.open(
            range,
            dispatch.segment.as_ptr().cast_mut(),
            Rights::Constant,
        )
    }
}

/// Opens a mapping, for writes too if the slice may make them at once.
#[inline]
pub(super) fn open(windows: &mut Windows, mapping: &Mapping, may_write: bool) {
    let rights = match is_host(mapping.range.start) {
        _ if !(may_write && mapping.writable) || zeros::follows(mapping) => Rights::Read,
        true => Rights::Write,
        false => Rights::Update,
    };
    // SAFETY: the mapping keeps its bytes for as long as a `Reach` holds them. A slice that may write has
    // the token, and any other has its snapshot.
    unsafe { windows.open(mapping.range.clone(), mapping.pointer(), rights) }
}
