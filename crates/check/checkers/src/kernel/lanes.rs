//! Finds lanes of one store that write different values to the same bytes.

use ironwave_amdgpu_isa::{Access, Pattern, Space};
use ironwave_observe::WaveId;

use ironwave_observe::mask::bits;

/// Two lanes that disagree, and how many lanes do in all.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub lanes: [u32; 2],
    pub count: u64,
}

/// A store with such lanes.
#[derive(Clone, Copy)]
pub(super) struct Clash {
    pub pair: Pair,
    pub wave: WaveId,
    pub pc: u64,
    pub space: Space,
    /// Those of the two lanes.
    pub addresses: [u64; 2],
    pub width: u32,
}

/// Looks among `lanes`, which are some of the active ones.
#[inline]
pub(super) fn clash(access: &Access<'_>, lanes: u64) -> Option<Pair> {
    if access.pattern == Pattern::Contiguous || lanes.count_ones() < 2 {
        return None;
    }
    let width = u64::from(access.width);
    let rises = |lane: u32| access.address(lane) >= access.address(lane - 1).wrapping_add(width);
    if access.is_in_eights() && access.lanes == u64::MAX && (8..64).step_by(8).all(rises) {
        return None;
    }
    let (mut next, mut ascends, mut spread) = (0, true, 0);
    for (_, address) in access.addresses() {
        ascends &= address >= next;
        spread |= address.wrapping_sub(access.start);
        next = address.wrapping_add(width);
    }
    match width.is_power_of_two() && spread % width == 0 {
        _ if ascends => None,
        true => among_equals(access, lanes),
        false => among_overlaps(access, lanes, |lane| access.address(lane)),
    }
}

fn note(clash: &mut Option<Pair>, lanes: [u32; 2]) {
    clash.get_or_insert(Pair { lanes, count: 0 }).count += 1;
}

/// For lanes that overlap wholly or not at all.
fn among_equals(access: &Access<'_>, lanes: u64) -> Option<Pair> {
    let (mut table, mut clash) = ([u8::MAX; 256], None);
    for lane in bits(lanes) {
        let address = access.address(lane);
        let mut slot = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        loop {
            let other = u32::from(table[usize::from(slot)]);
            if other >= 64 {
                table[usize::from(slot)] = lane as u8;
            } else if access.address(other) != address {
                slot = slot.wrapping_add(1);
                continue;
            } else if access.written(other, 0) != access.written(lane, 0) {
                note(&mut clash, [other, lane]);
            }
            break;
        }
    }
    clash
}

pub(super) fn among_overlaps(
    access: &Access<'_>,
    lanes: u64,
    address: impl Fn(u32) -> u64,
) -> Option<Pair> {
    let mut lanes: smallvec::SmallVec<[u32; 64]> = bits(lanes).collect();
    lanes.sort_by_key(|lane| address(*lane));
    let mut clash = None;
    // If each lane agrees with the next, then all agree where they overlap.
    for &[low, high] in lanes.array_windows() {
        let apart = address(high) - address(low);
        if apart < access.width.into() {
            let common = u128::MAX >> (128 - 8 * (u64::from(access.width) - apart));
            if access.written(low, 0)? >> (8 * apart) != access.written(high, 0)? & common {
                note(&mut clash, [low, high]);
            }
        }
    }
    clash
}
