//! A model of a matrix product, from its mnemonic and the layouts that AMD documents.

use ironwave_amdgpu_isa::Wave;

use crate::formats::*;
use crate::summation::{self, Term};
use crate::support::*;

/// The first registers of A and B, of the indices, of the two scales, and of C and D.
pub const FACTORS: [u8; 2] = [0, 8];
const INDICES: u8 = 16;
const SCALES: u8 = 18;
pub const SUMS: u8 = 32;

#[derive(Clone)]
pub struct Product {
    gpu: Gpu,
    name: &'static str,
    size: usize,
    depth: usize,
    blocks: usize,
    is_sparse: bool,
    sum: Format,
    pub factors: [Format; 2],
    /// The modifiers as text, and below what they mean.
    pub modifiers: String,
    /// The block of A that a block takes.
    pub a_block: fn(usize) -> usize,
    /// The sixteen lanes that stand in for each sixteen of B.
    pub b_lanes: [usize; 4],
    /// Whether the even and the odd products are negated.
    pub negates: [bool; 2],
    pub addend: fn(f64) -> f64,
    pub index_set: usize,
    pub scale_bytes: [usize; 2],
    /// Which half of its register a sum of 16 bits takes, on gfx11.
    pub half: usize,
    /// After how many products a sum of integers saturates.
    pub clamps_after: Option<usize>,
}

impl Product {
    pub fn all(gpu: Gpu) -> Vec<Self> {
        let is_product = |name: &&str| {
            let families = ["v_mfma_", "v_smfmac_", "v_wmma_", "v_swmmac_"];
            families.iter().any(|it| name.starts_with(it)) && !name.contains("ld_scale")
        };
        let names = gpu.target.mnemonics().filter(is_product);
        names.map(|name| Self::named(gpu, name)).collect()
    }

    pub fn named(gpu: Gpu, name: &'static str) -> Self {
        let shape = name
            .split('_')
            .find(|it| it.matches('x').count() == 2)
            .unwrap();
        let (shape, suffix) = shape.split_at(shape.find(['f', 'b', 'i']).unwrap_or(shape.len()));
        let numbers: Vec<usize> = shape.split('x').map(|n| n.parse().unwrap()).collect();
        let words = name.split('_').chain([suffix]);
        let formats: Vec<_> = words.filter_map(|it| Format::named(it, gpu)).collect();
        let (size, depth, bits) = (numbers[0], numbers[2], formats[1].bits);
        let least_per_lane = match bits {
            32.. => 1,
            _ if suffix == "bf16" && !name.ends_with("_1k") => 2,
            _ => 4,
        };
        let blocks = match gpu.target.generation() {
            9 => (64 * least_per_lane / (size * depth)).max(1),
            _ => 1,
        };
        Self {
            gpu,
            name,
            size,
            depth,
            blocks,
            is_sparse: name.starts_with("v_s"),
            sum: formats[0],
            factors: [formats[1], formats[formats.len() - 1]],
            modifiers: String::new(),
            a_block: |block| block,
            b_lanes: [0, 1, 2, 3],
            negates: [false; 2],
            addend: |c| c,
            index_set: 0,
            scale_bytes: [0; 2],
            half: 0,
            clamps_after: None,
        }
    }

    /// Checks it with modifiers, whose meaning `edit` gives.
    pub fn with(&self, modifiers: &str, edit: impl FnOnce(&mut Self)) {
        let mut product = self.clone();
        product.modifiers = modifiers.into();
        edit(&mut product);
        product.check();
    }

    fn length(&self, factor: usize) -> usize {
        self.depth / if self.is_sparse && factor == 0 { 2 } else { 1 }
    }

    fn per_lane(&self, factor: usize) -> usize {
        let share = match self.gpu.target.generation() {
            11 => self.depth,
            _ => self.length(factor) * self.size * self.blocks / self.gpu.lanes(),
        };
        share.max(32 / self.factors[factor].bits)
    }

    fn items(&self) -> usize {
        self.blocks * self.size * self.size / self.gpu.lanes()
    }

    /// The fields that each sum takes.
    fn spacing(&self) -> usize {
        match self.gpu.target.generation() {
            11 => 32 / self.sum.bits,
            _ => 1,
        }
    }

    /// The lane and the field of the `k`th element in a row of A or a column of B.
    fn place(&self, factor: usize, block: usize, line: usize, k: usize) -> (usize, usize) {
        let (bits, per_lane) = (self.factors[factor].bits, self.per_lane(factor));
        let (group, n) = match self.gpu.target.generation() {
            // Eight registers are two factors of half the depth.
            9 if per_lane * bits == 256 => {
                let (half, run) = (self.depth / 2, per_lane / 2);
                (k % half / run, k / half * run + k % run)
            }
            9 => (k / per_lane, k % per_lane),
            11 => (0, k),
            _ => {
                let run = if bits == 16 { 4 } else { self.length(0) / 2 };
                let run = run * self.length(factor) / self.length(0);
                let n = k / run / 2 * run + k % run;
                (k / run % 2 + n / per_lane * 2, n % per_lane)
            }
        };
        ((group * self.blocks + block) * self.size + line, n)
    }

    /// The block, row and column of an item of D in a lane.
    fn position(&self, item: usize, lane: usize) -> (usize, usize, usize) {
        match (self.gpu.target.generation(), self.sum.bits, self.size) {
            (11, ..) => (0, item * self.gpu.lanes() / 16 + lane / 16, lane % 16),
            (12, ..) => (0, [0, 8, 4, 12][lane / 16] + item, lane % 16),
            (_, 64, 16) => (0, item * 4 + lane / 16, lane % 16),
            (_, 64, _) => (lane / 4 % 4, lane / 16, lane % 4),
            (.., 32) => (
                item / 16,
                item % 16 / 4 * 8 + lane / 32 * 4 + item % 4,
                lane % 32,
            ),
            (.., 16) => (item / 4, lane / 16 * 4 + item % 4, lane % 16),
            _ => (lane / 4, item, lane % 4),
        }
    }

    pub fn source(&self) -> String {
        let [a, b] = [0, 1].map(|i| registers(FACTORS[i], self.per_lane(i) * self.factors[i].bits));
        let sums = registers(SUMS, self.items() * self.spacing() * self.sum.bits);
        let rest = match self.name.contains("scale") {
            true => format!("{sums}, v{SCALES}, v{}", SCALES + 1),
            false if self.is_sparse => format!("v{INDICES}"),
            false => sums.clone(),
        };
        format!("{} {sums}, {a}, {b}, {rest} {}", self.name, self.modifiers)
    }

    fn element(&self, wave: &Wave, factor: usize, block: usize, line: usize, k: usize) -> Term {
        let (format, (mut lane, n)) = (self.factors[factor], self.place(factor, block, line, k));
        if factor == 1 {
            lane = self.b_lanes[lane / 16] * 16 + lane % 16;
        }
        let mut code = field(wave, FACTORS[factor], lane, n, format.bits);
        let is_denormal = (code % format.sign()) >> format.fraction == 0;
        match self.gpu.target.generation() {
            _ if self.name.ends_with("xf32") => code &= !0x1fff,
            9 if self.gpu == GFX90A && format.bits == 16 && is_denormal => code = 0,
            11 if format == BFLOAT && is_denormal => code &= format.sign(),
            _ => {}
        }
        let mut scale = 0;
        if self.name.contains("scale") {
            let (first, lane) = (SCALES + factor as u8, k / 32 * self.size + line);
            scale = field(wave, first, lane, self.scale_bytes[factor], 8) as i32 - 127;
        }
        Term {
            value: format.value(code) * two_to(scale),
            exponent: format.exponent(code) + scale,
        }
    }

    /// The two factors of each product of an item of D.
    fn pairs(&self, wave: &Wave, item: usize, lane: usize) -> Vec<[Term; 2]> {
        let (block, row, column) = self.position(item, lane);
        let pair = |k: usize| {
            let (mut a, mut k_of_b) = (self.element(wave, 0, (self.a_block)(block), row, k), k);
            a.value *= if self.negates[k % 2] { -1.0 } else { 1.0 };
            if self.is_sparse {
                let (lane, n) = self.place(0, 0, row, k);
                let index = field(
                    wave,
                    INDICES,
                    lane,
                    self.index_set * self.per_lane(0) + n,
                    2,
                );
                k_of_b = k / 2 * 4 + index as usize;
            }
            [a, self.element(wave, 1, block, column, k_of_b)]
        };
        (0..self.length(0)).map(pair).collect()
    }

    fn total(&self, pairs: &[[Term; 2]], c: f64) -> f64 {
        let (bits, is_xf32) = (self.factors[0].bits, self.name.ends_with("xf32"));
        let steps = |size: usize, step: &dyn Fn(&[Term], f64) -> f64| {
            let terms: Vec<_> = pairs.iter().map(summation::product).collect();
            let step = |c: f64, terms| if c.is_finite() { step(terms, c) } else { c };
            terms.chunks(size).fold(c, step)
        };
        if self.sum.is_integer() {
            let exact = |terms: &[Term], c| c + terms.iter().map(|it| it.value).sum::<f64>();
            let (least, most) = (i32::MIN.into(), i32::MAX.into());
            return match self.clamps_after {
                Some(period) => steps(period, &|terms, c| exact(terms, c).clamp(least, most)),
                None => (steps(1, &exact) as i64 as i32).into(),
            };
        }
        let fused = |c: f64, [a, b]: &[Term; 2]| match bits {
            64 => a.value.mul_add(b.value, c),
            _ => (a.value as f32).mul_add(b.value as f32, c as f32).into(),
        };
        match self.gpu.target.generation() {
            11 => steps(2, &|terms, c| summation::rdna3(terms, c, self.sum)),
            12 => steps(64 / bits, &|terms, c| summation::rdna4(terms, c, self.sum)),
            _ if bits >= 32 && !is_xf32 => pairs.iter().fold(c, fused),
            _ if self.gpu == GFX90A => steps(self.per_lane(0), &summation::cdna2),
            _ => steps(128 / bits.max(8), &summation::cdna3),
        }
    }

    /// Registers whose factors have exponents within `spread` of `middle`.
    fn wave(&self, rng: &mut Random, middle: i32, spread: i32) -> Wave {
        let mut wave = self.gpu.wave();
        wave.reset(CODE, self.gpu.wave_size, Default::default());
        for (i, format) in self.factors.into_iter().enumerate() {
            let fields = (self.per_lane(i), format.bits);
            fill(&mut wave, FACTORS[i], fields, || {
                format.random(rng, middle, spread)
            });
        }
        for register in (0..16).filter(|_| self.gpu.target.generation() == 11) {
            let row = wave.vgpr(register).to_vec();
            wave.set_vgpr(register, &lanes(|lane| row[lane % 16]));
        }
        fill(&mut wave, INDICES, (8, 4), || {
            rng.pick(&[4, 8, 12, 9, 13, 14])
        });
        fill(&mut wave, SCALES, (8, 8), || 120 + rng.below(15u64));
        let (sum, fields) = (self.sum, (self.items() * self.spacing(), self.sum.bits));
        fill(&mut wave, SUMS, fields, || match sum.is_integer() {
            true => rng.pick(&[0x7fff_f000, 0x7fff_ff00, 0]) + rng.below(0x2000u64),
            false => sum.random(rng, 2 * middle, 2 * spread + 2),
        });
        wave
    }

    /// Runs it on terms that are alike, that lie far apart, and that are denormal.
    pub fn check(&self) {
        let (source, mut rng) = (self.source(), Random::new(9));
        let code = self.gpu.assemble(&source);
        let (bias, spacing) = (self.factors[0].bias.min(127), self.spacing());
        for (middle, spread) in [(0, 1), (-2, 9), (-bias.min(66), 4), (0, bias / 3)] {
            let before = self.wave(&mut rng, middle, spread);
            let mut after = before.clone();
            self.gpu.machine().finish(&code, &mut after);
            for (n, lane) in (0..self.items() * spacing * self.gpu.lanes())
                .map(|n| (n / self.gpu.lanes(), n % self.gpu.lanes()))
            {
                let value = |wave| self.sum.value(field(wave, SUMS, lane, n, self.sum.bits));
                let mut expected = value(&before);
                if n % spacing == self.half {
                    let pairs = self.pairs(&before, n / spacing, lane);
                    expected = self.total(&pairs, (self.addend)(expected));
                }
                let found = value(&after);
                assert!(
                    found == expected,
                    "{source}: field {n} of lane {lane} is {found:e}, not {expected:e}"
                );
            }
        }
    }
}
