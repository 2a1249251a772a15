//! Instructions that move data between the lanes of a wave.

use crate::host::{Column, Settings, Suite};
use crate::program::Language;
use crate::types::Scalar::{Double, Float, Int, Uint, Ulong};

/// A call, and the lane that a lane reads. A shuffle has an operand too.
type Permute = (&'static str, fn(usize) -> usize);
type Shuffle = (&'static str, fn(usize, usize) -> usize);

/// Shuffles, ballots, DPP, swizzles, permutes and reductions.
pub fn hip_waves(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::Hip, settings);
    shuffles(&mut suite);
    votes(&mut suite);
    data_parallel_primitives(&mut suite);
    permutes(&mut suite);
    suite
}

/// The element that `lane` has in the wave of work-item `i`.
fn of_lane(wave: usize, column: &Column, i: usize, lane: usize) -> u64 {
    column.values[i - i % wave + lane]
}

fn shuffles(suite: &mut Suite) {
    let wave = suite.gpu.lanes;
    for (t, width) in [(Int, wave), (Float, 16), (Double, 32), (Ulong, 4)] {
        let inputs = [
            suite.column(t, 0),
            suite.small(Uint, suite.len, width as i32 - 1),
        ];
        let sources: [Shuffle; 4] = [
            ("__shfl", |_, n| n),
            ("__shfl_up", usize::wrapping_sub),
            ("__shfl_down", |lane, n| lane + n),
            ("__shfl_xor", |lane, n| lane ^ n),
        ];
        for (name, source) in sources {
            suite.across(
                &format!("r[i] = {name}(a[i], b[i], {width});"),
                &inputs,
                t,
                |i| {
                    let lane = source(i % width, inputs[1].values[i] as usize);
                    inputs[0].values[if lane < width {
                        i - i % width + lane
                    } else {
                        i
                    }]
                },
            );
        }
    }
    let inputs = suite.columns(&[Uint]);
    let sum = |i: usize, lanes: usize| {
        (0..lanes)
            .map(|lane| of_lane(wave, &inputs[0], i, lane))
            .sum()
    };
    let butterfly =
        "uint v = a[i]; for (int d = warpSize / 2; d; d /= 2) v += __shfl_xor(v, d); r[i] = v;";
    suite.across(butterfly, &inputs, Uint, |i| sum(i, wave));
    // RDNA has no broadcast between rows.
    if suite.gpu.is_rdna() {
        return;
    }
    let steps = [
        (0x111, 0xf),
        (0x112, 0xf),
        (0x114, 0xf),
        (0x118, 0xf),
        (0x142, 0xa),
        (0x143, 0xc),
    ];
    let steps = steps.map(|(control, rows)| {
        format!("v += __builtin_amdgcn_update_dpp(0u, v, {control:#x}, {rows:#x}, 0xf, false);")
    });
    suite.across(
        &format!("uint v = a[i]; {} r[i] = v;", steps.join(" ")),
        &inputs,
        Uint,
        |i| sum(i, i % wave + 1),
    );
}

/// Each runs in a divergent branch, on the lanes where `b` is odd.
fn votes(suite: &mut Suite) {
    let wave = suite.gpu.lanes;
    let inputs = [
        suite.small(Uint, suite.len, 40),
        suite.small(Uint, suite.len, 3),
    ];
    let ballot = |i: usize, holds: fn(u64) -> bool| -> u64 {
        let voters = (0..wave).filter(|&lane| of_lane(wave, &inputs[1], i, lane) % 2 == 1);
        voters
            .map(|lane| u64::from(holds(of_lane(wave, &inputs[0], i, lane))) << lane)
            .sum()
    };
    let active = |i| ballot(i, |_| true);
    let mut vote = |expression: &str, reference: &dyn Fn(usize) -> u64| {
        let body = format!("r[i] = 99; if (b[i] & 1) r[i] = {expression};");
        suite.across(&body, &inputs, Ulong, |i| {
            if inputs[1].values[i] % 2 == 1 {
                reference(i)
            } else {
                99
            }
        });
    };
    vote("__ballot(1)", &active);
    vote("__ballot(a[i] < 20)", &|i| ballot(i, |a| a < 20));
    vote("__any(a[i] == 7)", &|i| (ballot(i, |a| a == 7) != 0).into());
    vote("__all(a[i] != 7)", &|i| (ballot(i, |a| a == 7) == 0).into());
    vote("__builtin_amdgcn_readfirstlane(a[i])", &|i| {
        of_lane(wave, &inputs[0], i, active(i).trailing_zeros() as usize)
    });
    vote("__popcll(__ballot(1) & ((1ul << __lane_id()) - 1))", &|i| {
        (active(i) & ((1 << (i % wave)) - 1)).count_ones().into()
    });
    vote(
        "__builtin_amdgcn_mbcnt_hi(0x0f0f0f0f, __builtin_amdgcn_mbcnt_lo(0x33333333, a[i]))",
        &|i| {
            inputs[0].values[i]
                + u64::from((0x0f0f_0f0f_3333_3333_u64 & ((1 << (i % wave)) - 1)).count_ones())
        },
    );
    let group = |i: usize| &inputs[0].values[i - i % crate::host::GROUP..][..crate::host::GROUP];
    suite.across(
        "r[i] = __syncthreads_count(a[i] < 9);",
        &inputs,
        Uint,
        |i| group(i).iter().filter(|&&a| a < 9).count() as u64,
    );
}

/// The lane that `lane` reads under a DPP control, if there is one.
fn dpp_source(control: usize, lane: usize) -> Option<usize> {
    let (row, place, n) = (lane & !15, lane % 16, control % 16);
    match control {
        0..=0xff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
        0x101..=0x10f => (place + n < 16).then_some(lane + n),
        0x111..=0x11f => (place >= n).then(|| lane - n),
        0x121..=0x12f => Some(row + (place + 16 - n) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane > 31).then_some(31),
        0x160..=0x16f => Some(lane ^ n),
        _ => Some(row + n),
    }
}

/// A lane that is masked off keeps the old value. So does one whose source is out of range or
/// inactive, unless bound control gives it 0.
fn data_parallel_primitives(suite: &mut Suite) {
    let wave = suite.gpu.lanes;
    let inputs = [
        suite.column(Uint, 0),
        suite.column(Uint, 1),
        suite.small(Uint, suite.len, 5),
    ];
    let common = [
        0x1b, 0xb1, 0x101, 0x107, 0x113, 0x11f, 0x125, 0x140, 0x141, 0x15a,
    ];
    let own: &[usize] = match suite.gpu.is_rdna() {
        true => &[0x165],
        false => &[0x130, 0x134, 0x138, 0x13c, 0x142, 0x143],
    };
    for &control in common.iter().chain(own) {
        for (rows, banks, zero) in [(0xf, 0xf, false), (0xf, 0xf, true), (0xd, 0x6, true)] {
            // Rows that have no source for a row broadcast are masked off, as compilers do.
            let rows = rows
                & match control {
                    0x142 => 0xe,
                    0x143 => 0xc,
                    _ => 0xf,
                };
            let body = format!(
                "r[i] = 99; if (c[i]) r[i] = __builtin_amdgcn_update_dpp(b[i], a[i], {control:#x}, {rows:#x}, {banks:#x}, {zero}) + i;"
            );
            suite.across(&body, &inputs, Uint, |i| {
                let lane = i % wave;
                let active = |&lane: &usize| of_lane(wave, &inputs[2], i, lane) != 0;
                let enabled = rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1;
                let moved = match dpp_source(control, lane).filter(active) {
                    Some(source) if enabled => of_lane(wave, &inputs[0], i, source),
                    None if enabled && zero => 0,
                    _ => inputs[1].values[i],
                };
                if active(&lane) { moved + i as u64 } else { 99 }
            });
        }
    }
}

fn permutes(suite: &mut Suite) {
    let wave = suite.gpu.lanes;
    let inputs = suite.columns(&[Uint]);
    let sources: [Permute; 7] = [
        ("ds_swizzle(a[i], 0x801b)", |lane| lane ^ 3),
        ("ds_swizzle(a[i], 0x401f)", |lane| lane ^ 16),
        ("ds_swizzle(a[i], 0x0478)", |lane| (lane & 0x38 | 3) ^ 1),
        ("ds_bpermute((i * 5 + 3) * 4, a[i])", |lane| {
            (lane * 5 + 3) % 64
        }),
        // 13 is the inverse of 5, modulo 64 and 32.
        ("ds_permute(i * 5 * 4, a[i])", |lane| lane * 13 % 64),
        ("readlane(a[i], 0)", |_| 0),
        ("readlane(a[i], warpSize - 19)", |_| 45),
    ];
    for (call, source) in sources {
        suite.across(
            &format!("r[i] = __builtin_amdgcn_{call};"),
            &inputs,
            Uint,
            |i| of_lane(wave, &inputs[0], i, source(i % wave) % wave),
        );
    }
}
