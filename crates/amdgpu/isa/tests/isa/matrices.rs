//! Matrix products. Small integers make every one exact.

use half::{bf16, f16};

use crate::support::*;

/// The block, row and column of an item of D in a lane, as AMD documents them.
fn position(output: &str, size: usize, item: usize, lane: usize) -> (usize, usize, usize) {
    match (output, size) {
        ("f64", 16) => (0, item * 4 + lane / 16, lane % 16),
        ("f64", _) => (lane / 4 % 4, lane / 16, lane % 4),
        (_, 32) => (
            item / 16,
            item % 16 / 4 * 8 + lane / 32 * 4 + item % 4,
            lane % 32,
        ),
        (_, 16) => (item / 4, lane / 16 * 4 + item % 4, lane % 16),
        _ => (lane / 4, item, lane % 4),
    }
}

/// The bits of `x` in a type, and how many there are.
fn encode(ty: &str, x: i32) -> (u64, usize) {
    match ty {
        "f64" => (f64::from(x).to_bits(), 64),
        "f32" => ((x as f32).bits(), 32),
        "i32" => (x.bits(), 32),
        "f16" => (f16::from_f32(x as f32).bits(), 16),
        "bf16" | "bf16_1k" => (bf16::from_f32(x as f32).to_bits().into(), 16),
        _ => (u64::from(x as u8), 8),
    }
}

/// Runs `name` twice onto ones. `a_block` and `b_lane` say what `modifiers` do to the factors.
fn multiplies(
    name: &str,
    modifiers: &str,
    a_block: fn(usize) -> usize,
    b_lane: &dyn Fn(usize) -> usize,
) {
    let (output, shape) = name["v_mfma_".len()..].split_once('_').unwrap();
    let (numbers, input) = shape.split_at(shape.find(['f', 'b', 'i']).unwrap());
    let numbers: Vec<usize> = numbers.split('x').map(|n| n.parse().unwrap()).collect();
    let (size, depth) = (numbers[0], numbers[2]);
    let per_lane = match input {
        "f32" | "f64" => 1,
        "bf16" => 2,
        _ => 4,
    };
    let (blocks, width) = (64 * per_lane / (size * depth), encode(output, 0).1 / 32);
    let (items, mut wave, mut rng) = (blocks * size * size / 64, wave(), Random::new(9));
    let [a, b] = [0, 2].map(|first| {
        let factor = [[(); 4]; 64].map(|lane| lane.map(|()| rng.below(19) - 9));
        set_pair(&mut wave, first, |lane| {
            let elements = factor[lane][..per_lane].iter().map(|&x| encode(input, x));
            elements
                .enumerate()
                .map(|(n, (bits, count))| bits << (n * count))
                .sum()
        });
        factor
    });
    let factors = match per_lane * encode(input, 0).1 {
        64 => "v[0:1], v[2:3]",
        _ => "v0, v2",
    };
    let sum = format!("v[8:{}]", 7 + items * width);
    let one = if output == "i32" { "1" } else { "1.0" };
    let twice = [one, &sum].map(|addend| format!("{name} {sum}, {factors}, {addend} {modifiers}"));
    Machine::new().finish(&assemble(&twice.join(";")), &mut wave);
    let holder =
        |block: usize, line: usize, k: usize| (k / per_lane * blocks + block) * size + line;
    for (item, lane) in (0..items * 64).map(|n| (n / 64, n % 64)) {
        let (block, row, column) = position(output, size, item, lane);
        let term = |k: usize| {
            a[holder(a_block(block), row, k)][k % per_lane]
                * b[b_lane(holder(block, column, k))][k % per_lane]
        };
        assert_eq!(
            tuple(&wave, (8 + item * width) as u8, width as u8, lane) as u64,
            encode(output, 1 + 2 * (0..depth).map(term).sum::<i32>()).0,
            "{name} {modifiers}"
        );
    }
}

pub fn layouts() {
    let names: Vec<_> = TARGET
        .mnemonics()
        .filter(|name| name.starts_with("v_mfma_"))
        .collect();
    assert_eq!(names.len(), 27);
    for name in names {
        multiplies(name, "", |block| block, &|lane| lane);
    }
}

pub fn broadcasts() {
    multiplies("v_mfma_f32_32x32x1f32", "cbsz:1 abid:1", |_| 1, &|lane| {
        lane
    });
    multiplies(
        "v_mfma_i32_4x4x4i8",
        "cbsz:2 abid:2",
        |block| block & !3 | 2,
        &|lane| lane,
    );
    // The sixteen lanes that stand in for each sixteen of B.
    let patterns = [
        [0, 1, 0, 1],
        [2, 3, 2, 3],
        [1, 2, 3, 0],
        [0; 4],
        [1; 4],
        [2; 4],
        [3; 4],
    ];
    for (blgp, groups) in (1..).zip(patterns) {
        multiplies(
            "v_mfma_f32_16x16x4f16",
            &format!("cbsz:1 blgp:{blgp}"),
            |block| block & !1,
            &|lane| groups[lane / 16] * 16 + lane % 16,
        );
    }
}

/// Products of singles follow the mode: bit 0 allows denormal sources, bit 1 denormal results.
pub fn denormals() {
    let (least_normal, denormal) = (f32::MIN_POSITIVE, f32::MIN_POSITIVE / 2.0);
    for mode in 0..4 {
        let mut wave = wave();
        for (index, x) in (0..).zip([denormal, 2.0, least_normal, 0.5]) {
            wave.set_vgpr(index, &[x.to_bits(); 64]);
        }
        let source = format!(
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), {mode};
             v_mfma_f32_4x4x1f32 v[4:7], v0, v1, 0; v_mfma_f32_4x4x1f32 v[8:11], v2, v3, 0"
        );
        Machine::new().finish(&assemble(&source), &mut wave);
        assert_eq!(wave.vgpr(4), &[least_normal.to_bits() * (mode & 1); 64]);
        assert_eq!(wave.vgpr(8), &[denormal.to_bits() * (mode >> 1); 64]);
    }
}
