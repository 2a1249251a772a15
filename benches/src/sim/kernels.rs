//! The kernels' sizes, their inputs, and their results as the host computes them.

use anyhow::{Result, bail};
use half::f16;

pub const SOURCE: &str = include_str!("kernels.cl");

/// The work-items of a work-group.
const GROUP: usize = 256;
/// The width of a two-dimensional grid.
pub const WIDTH: usize = 128;

pub struct Kernel {
    pub name: &'static str,
    /// The words of its input at scale 1.
    items: usize,
    is_flat: bool,
    /// How many of them one work-item takes.
    each: usize,
    /// Whether its input is an image of floats, as wide as the grid.
    pub reads_image: bool,
    reference: Reference,
}

/// Word `i` of the output, which starts as zeros, from the input.
enum Reference {
    Words(fn(&[u32], usize) -> u32),
    Floats(fn(&[f32], usize) -> f64),
}

use Reference::{Floats, Words};

const fn flat(name: &'static str, items: usize, reference: Reference) -> Kernel {
    Kernel {
        name,
        items,
        is_flat: true,
        each: 1,
        reads_image: false,
        reference,
    }
}

const fn tiled(name: &'static str, items: usize, reference: Reference) -> Kernel {
    Kernel {
        is_flat: false,
        ..flat(name, items, reference)
    }
}

pub const KERNELS: &[Kernel] = &[
    flat("stream", 1 << 19, Floats(|x, i| 2.5 * f64::from(x[i]))),
    tiled("stencil", 1 << 17, Floats(stencil)),
    tiled("matmul", 1 << 14, Floats(matmul)),
    tiled("transpose", 1 << 18, Words(transpose)),
    flat("reduce", 1 << 16, Words(reduce)),
    flat("scan", 1 << 15, Words(|x, i| sum(&x[i - i % GROUP..=i]))),
    flat("atomics", 1 << 17, Words(atomics)),
    flat("hash", 1 << 15, Words(hash)),
    flat("maths", 1 << 16, Floats(maths)),
    flat("doubles", 1 << 14, Floats(doubles)),
    flat("gather", 1 << 15, Words(gather)),
    flat("scratch", 1 << 13, Words(scratch)),
    flat("quantised", 1 << 14, Words(quantised)),
    Kernel {
        each: 4,
        ..flat("softmax", 1 << 17, Floats(softmax))
    },
    flat("sort", 1 << 14, Words(sort)),
    flat("halves", 1 << 17, Words(halves)),
    flat("bf16", 1 << 15, Words(bf16)),
    Kernel {
        reads_image: true,
        ..tiled("images", 1 << 14, Floats(images))
    },
    flat("contended", 1 << 17, Words(contended)),
];

impl Kernel {
    pub fn items(&self, scale: usize) -> usize {
        self.items * scale
    }

    /// The size of the grid and of a work-group.
    pub fn grid(&self, scale: usize) -> [Vec<usize>; 2] {
        match self.is_flat {
            true => [self.items(scale), GROUP].map(|size| vec![size / self.each]),
            false => [vec![WIDTH, self.items(scale) / WIDTH], vec![16, 16]],
        }
    }

    /// Random words, or random floats from 0 to 1.
    pub fn input(&self, scale: usize) -> Vec<u32> {
        let random = |i: usize| {
            let x = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((x ^ x >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
        };
        let value = |i: usize| match self.reference {
            Words(_) => random(i),
            Floats(_) => ((random(i) >> 8) as f32 / (1 << 24) as f32).to_bits(),
        };
        (0..self.items(scale)).map(value).collect()
    }

    pub fn check(&self, input: &[u32], output: &[u32]) -> Result<()> {
        for (i, &got) in output.iter().enumerate() {
            let (got, expected, tolerance) = match self.reference {
                Words(word) => (got.into(), word(input, i).into(), 0.0),
                Floats(float) => {
                    let expected = float(bytemuck::cast_slice(input), i);
                    (f32::from_bits(got).into(), expected, 1e-5 * expected.abs())
                }
            };
            if !(expected - tolerance..=expected + tolerance).contains::<f64>(&got) {
                bail!("`{}` gave {got} at {i}, and the host {expected}", self.name);
            }
        }
        Ok(())
    }
}

fn sum(words: &[u32]) -> u32 {
    words.iter().copied().fold(0, u32::wrapping_add)
}

fn stencil(input: &[f32], i: usize) -> f64 {
    let (x, y, height) = (i % WIDTH, i / WIDTH, input.len() / WIDTH);
    let at = |x: usize, y: usize| f64::from(input[y.min(height - 1) * WIDTH + x.min(WIDTH - 1)]);
    let (left, up) = (x.saturating_sub(1), y.saturating_sub(1));
    0.5 * at(x, y) + 0.125 * (at(left, y) + at(x + 1, y) + at(x, up) + at(x, y + 1))
}

fn matmul(input: &[f32], i: usize) -> f64 {
    let (column, row) = (i % WIDTH, i / WIDTH);
    let product = |k: usize| input[row * WIDTH + k] * input[k * WIDTH + column];
    (0..WIDTH).map(product).map(f64::from).sum()
}

fn transpose(input: &[u32], i: usize) -> u32 {
    let height = input.len() / WIDTH;
    input[i % height * WIDTH + i / height]
}

fn reduce(input: &[u32], i: usize) -> u32 {
    input.chunks(GROUP).nth(i).map_or(0, sum)
}

fn atomics(input: &[u32], i: usize) -> u32 {
    let bytes: &[u8] = bytemuck::cast_slice(input);
    let count = |bin: u8| bytes.iter().filter(|byte| **byte == bin).count() as u32;
    u8::try_from(i).map_or(0, count)
}

fn hash(input: &[u32], i: usize) -> u32 {
    (0..32).fold(input[i], |h, round| {
        let h = h.wrapping_mul(0xcc9e_2d51).rotate_left(15);
        let h = h.wrapping_add(round);
        let h = h ^ h >> 13;
        h.wrapping_add(((u64::from(h) * 0x85eb_ca6b) >> 32) as u32)
    })
}

fn maths(input: &[f32], i: usize) -> f64 {
    let x = f64::from(input[i]) * 8.0 + 0.5;
    x.sin() * (-x).exp() + (x + 2.0).ln() + x.powf(1.5) + x.atan() * x.sqrt()
}

fn doubles(input: &[f32], i: usize) -> f64 {
    let pull = |body: &f32| ((f64::from(input[i]) - f64::from(*body)).powi(2) + 0.01).powf(-1.5);
    input[..16].iter().map(pull).sum()
}

fn gather(input: &[u32], i: usize) -> u32 {
    let (mut word, mut sum) = (input[i], 0u32);
    for _ in 0..word >> 28 {
        word = input[word.wrapping_add(sum) as usize % 16384];
        sum = sum.wrapping_add(if word & 1 == 1 { word >> 3 } else { 7 });
    }
    sum
}

fn scratch(input: &[u32], i: usize) -> u32 {
    let mut word = input[i];
    let mut table: [u32; 128] = std::array::from_fn(|i| word.wrapping_mul(i as u32));
    for i in 0..32 {
        let cell = &mut table[word as usize >> 25];
        word = word.wrapping_mul(1_664_525).wrapping_add(*cell);
        *cell ^= i;
    }
    word
}

fn quantised(input: &[u32], i: usize) -> u32 {
    let bytes = |at: usize| input[at].to_le_bytes().map(|byte| i32::from(byte as i8));
    let term = |k: usize| {
        let (weights, values) = (bytes(i - i % 16384 + (i + 256 * k) % 16384), bytes(k));
        (0..4).map(|n| weights[n] * values[n]).sum::<i32>() * bytes(k / 8)[0]
    };
    (0..64).map(term).sum::<i32>() as u32
}

fn softmax(input: &[f32], i: usize) -> f64 {
    let power = |x: &f32| f64::from(*x).exp();
    power(&input[i])
        / input[i - i % GROUP..][..GROUP]
            .iter()
            .map(power)
            .sum::<f64>()
}

fn sort(input: &[u32], i: usize) -> u32 {
    *input[i - i % GROUP..][..GROUP]
        .to_vec()
        .select_nth_unstable(i % GROUP)
        .1
}

fn halves(input: &[u32], i: usize) -> u32 {
    let [x, y] = [0, 16].map(|bit| f16::from_bits((input[i] >> bit) as u16 & 0xbfff).to_f32());
    let [low, high] = [x * y, x + y].map(|it| u32::from(f16::from_f32(it).to_bits()));
    high << 16 | low
}

fn bf16(input: &[u32], i: usize) -> u32 {
    let shorts: &[u16] = bytemuck::cast_slice(input);
    let value = |at: usize| half::bf16::from_bits(shorts[at] & 0x80ff | 0x3f00).to_f32();
    let term = |k: usize| value(2 * (i - i % 16384) + (i + 2048 * k) % 32768) * value(k);
    let sum = (0..16).map(term).fold(0.0, |sum, term| sum + term);
    half::bf16::from_f32(sum).to_bits().into()
}

fn images(input: &[f32], i: usize) -> f64 {
    let [xs, ys] = [i % WIDTH, i / WIDTH].map(|at| [at.saturating_sub(1), at]);
    let texels = ys.iter().flat_map(|y| xs.map(|x| input[y * WIDTH + x]));
    texels.map(f64::from).sum::<f64>() / 4.0
}

fn contended(input: &[u32], i: usize) -> u32 {
    let words = input.iter().take_while(|_| i < 4).copied();
    words
        .filter(|word| *word as usize % 4 == i)
        .fold(0, u32::wrapping_add)
}
