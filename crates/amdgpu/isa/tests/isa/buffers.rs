//! Buffer descriptors: their addressing and range rules.

use ironwave_amdgpu_isa::Space::Global;

use crate::memory::seeded_wave;
use crate::support::*;

pub fn ranges() {
    let (mut wave, mut machine, initial) = (seeded_wave(u64::MAX), Machine::new(), Machine::new());
    wave.set_vgpr(0, &lanes(|lane| lane as u32 * 8));
    wave.set_vgpr(1, &lanes(|lane| lane as u32));
    wave.set_sgprs(
        8,
        &[
            GLOBAL as u32,
            5,
            100,
            BOUND,
            GLOBAL as u32,
            5 | 24 << 16,
            10,
            BOUND,
        ],
    );
    let source = "buffer_load_dwordx2 v[8:9], v0, s[8:11], 0 offen; buffer_load_dword v10, v1, s[12:15], 0 idxen offset:4;
                  buffer_store_dwordx2 v[4:5], v0, s[8:11], 0 offen";
    machine.finish(&assemble(source), &mut wave);
    for lane in 0..64 {
        let (address, inside) = (
            GLOBAL + 8 * lane as u64,
            100u64.saturating_sub(8 * lane as u64).min(8),
        );
        assert_eq!(
            tuple(&wave, 8, 2, lane),
            initial.get(Global, 0, address, inside)
        );
        assert_eq!(
            machine.get(Global, 0, address, inside),
            tuple(&wave, 4, inside as u8 / 4, lane)
        );
        assert_eq!(
            tuple(&wave, 10, 1, lane),
            if lane < 10 {
                initial.get(Global, 0, GLOBAL + 24 * lane as u64 + 4, 4)
            } else {
                0
            }
        );
    }
    assert!(machine.spaces[0][100..] == initial.spaces[0][100..]);
    assert_eq!(machine.log[2].3, 0x3ff, "masked lanes are not announced");
}

/// Loads a dword through the rest of a descriptor, with each lane's number in v0. `place` gives the
/// byte that a lane must read, unless it is out of range.
fn reads(
    operands: &str,
    [high, records, flags]: [u32; 3],
    lanes_on: u64,
    place: fn(u64) -> Option<u64>,
) {
    let (mut wave, mut machine) = (seeded_wave(lanes_on), Machine::new());
    wave.set_vgpr(0, &lanes(|lane| lane as u32));
    wave.set_sgprs(8, &[GLOBAL as u32, 5 | high, records, flags]);
    machine.finish(
        &assemble(&format!("buffer_load_dword v8, {operands}")),
        &mut wave,
    );
    for lane in 0..lanes_on.count_ones() {
        let expected =
            place(lane.into()).map_or(0, |byte| machine.get(Global, 0, GLOBAL + byte, 4));
        assert_eq!(
            tuple(&wave, 8, 1, lane as usize),
            expected,
            "{operands}, lane {lane}"
        );
    }
}

pub fn descriptors() {
    const ALL: u64 = u64::MAX;
    const SWIZZLE: u32 = 1 << 31;
    const ADD_LANE: u32 = 1 << 23;
    const SIXTEEN_INDICES: u32 = 1 << 21;
    let (plain, indexed) = ("off, s[8:11], 0 offset:8", "v0, s[8:11], 0 idxen offset:8");

    reads(plain, [0, 12, BOUND], ALL, |_| Some(8));
    // The scalar offset counts toward the range.
    reads("off, s[8:11], 4 offset:8", [0, 12, BOUND], ALL, |_| None);
    // With the invalid data format, nothing is bound.
    reads(plain, [0, 4096, 0], ALL, |_| None);
    reads(indexed, [16 << 16, 64, 0], ALL, |_| None);
    // A buffer that only the lane indexes has no range, and its format field extends the stride.
    reads(plain, [12 << 16, 0, ADD_LANE], ALL, |lane| {
        Some(12 * lane + 8)
    });
    reads(plain, [4 << 16, 0, ADD_LANE | 1 << 15], 7, |lane| {
        Some(0x4004 * lane + 8)
    });
    // Swizzled like scratch, but in global memory.
    reads(
        plain,
        [SWIZZLE | 12 << 16, 0, ADD_LANE | SIXTEEN_INDICES],
        ALL,
        |lane| Some(lane / 16 * 192 + 128 + lane % 16 * 4),
    );
    // Only the index of a structured buffer is checked.
    reads(
        indexed,
        [SWIZZLE | 8 << 16, 40, BOUND | SIXTEEN_INDICES],
        ALL,
        |lane| (lane < 40).then_some(lane / 16 * 128 + 128 + lane % 16 * 4),
    );
}
