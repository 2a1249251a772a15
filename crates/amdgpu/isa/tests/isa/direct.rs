//! Accesses and lane moves of hot code, which reach memory directly, against the interpreter's.

use ironwave_amdgpu_isa::inst::Opcode;
use ironwave_amdgpu_isa::*;

use crate::compiled::{both, instructions, listing};
use crate::random::seeded_wave;
use crate::support::*;

/// A machine that lends all its memory, and accounts for its other accesses as hot code does.
struct Lender {
    machine: Machine,
    windows: Windows,
    turn: Turn,
}

impl Memory for Lender {
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        self.turn.admit(access)?;
        self.turn.charge(access.kind, access.lanes);
        self.machine.access(access)
    }

    #[expect(unsafe_code, reason = "opening a window")]
    fn lend<'a>(&'a mut self, loan: &mut Option<Direct<'a>>) {
        let [global, local, scratch] = &mut self.machine.spaces;
        let range = GLOBAL..GLOBAL + global.len() as u64;
        self.windows.clear();
        // SAFETY: the window is opened anew for each loan.
        unsafe { (self.windows).open(range, global.as_mut_ptr(), Rights::Update) };
        *loan = Some(Direct {
            local,
            scratch,
            windows: &self.windows,
            turn: &mut self.turn,
        });
    }

    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.machine.read(access, lane, bytes)
    }

    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.machine.write(access, lane, bytes)
    }

    fn clock(&mut self, clock: Clock) -> u64 {
        self.machine.clock(clock)
    }
}

fn lenders(gpu: Gpu) -> [Lender; 2] {
    [(); 2].map(|()| Lender {
        machine: gpu.machine(),
        windows: Windows::default(),
        turn: Turn::default(),
    })
}

/// Runs one instruction both ways. Returns whether only the interpreter had to ask for its memory.
fn compare(gpu: Gpu, codes: &[Code; 2], start: Wave, lenders: &mut [Lender; 2]) -> bool {
    let mut pair = [start.clone(), start];
    let [hot, plain] = [0, 1].map(|n| {
        let lender = &mut lenders[n];
        lender.machine.log.clear();
        lender.turn.begin(true);
        (pair[n].run(&codes[n], lender, 1), lender.turn.steps)
    });
    let [ours, theirs] = lenders.each_ref().map(|it| &it.machine);
    assert!(
        hot == plain && are_equal(gpu, &pair) && ours.spaces == theirs.spaces,
        "{}{hot:?} {plain:?} {}",
        listing(gpu, &codes[0]),
        difference(&pair)
    );
    ours.log.len() < theirs.log.len()
}

pub fn every_opcode(gpu: Gpu) {
    let (mut rng, mut lenders, mut direct) = (Random::new(8), lenders(gpu), 0);
    let all = instructions(gpu, 16, |it| matches!(it, Opcode::Memory(_)));
    for (turn, words) in all.iter().enumerate() {
        let codes = both(gpu, &bytes_of(words), turn);
        for _ in 0..4 {
            let start = seeded_wave(gpu, &mut rng, true);
            direct += usize::from(compare(gpu, &codes, start, &mut lenders));
        }
    }
    assert!(direct > 100, "only {direct} accesses were direct");
}

/// The lanes' offsets in a memory of `size` bytes. Some lie at its end, and some past it.
fn offsets(rng: &mut Random, size: u32) -> [u32; 64] {
    let (unit, row) = (rng.pick(&[1, 2, 4, 4, 4, 8, 16]), rng.pick(&[4, 8, 16, 32]));
    let (shape, pitch, stray) = (rng.below(7), unit * rng.below(40u32), rng.below(256usize));
    let (anywhere, gap) = (unit * rng.below(size / 2 / unit), unit * rng.below(80u32));
    let first = rng.pick(&[0, anywhere, anywhere, size.saturating_sub(gap)]);
    lanes(|lane| {
        let n = lane as u32;
        first
            + match shape {
                _ if lane == stray => 4 * rng.below(size / 2),
                0 => 0,
                1 | 2 => n * unit,
                3 => n / row * pitch + n % row * unit,
                4 => n / row * pitch,
                5 => (n.max(1) - 1).min(40) * unit,
                _ => unit * rng.below(size / 4 / unit),
            }
    })
}

/// Instructions whose address is in v[2:3], with the size of their memory and its first address.
fn samples(gpu: Gpu) -> Vec<(String, u32, u64)> {
    let mut all = Vec::new();
    let is_old = gpu.target.generation() == 9;
    let loads = ["ubyte", "sshort", "dword", "dwordx2", "dwordx3", "dwordx4"];
    let stores = ["byte", "short", "dword", "dwordx2", "dwordx3", "dwordx4"];
    let private = 0x4000 / gpu.lanes() as u32;
    for (n, (load, store)) in loads.into_iter().zip(stores).enumerate() {
        let data = format!("v[2:{}]", 2 + n.saturating_sub(2));
        let (signed, bits) = [
            ("u", 8),
            ("i", 16),
            ("b", 32),
            ("b", 64),
            ("b", 96),
            ("b", 128),
        ][n];
        all.extend([
            (
                format!("global_load_{load} {data}, v2, s[4:5] offset:-4"),
                0x10000,
                0,
            ),
            (
                format!("global_load_{load} {data}, v[2:3], off"),
                0x10000,
                GLOBAL,
            ),
            (
                format!("global_store_{store} v2, {data}, s[4:5]"),
                0x10000,
                0,
            ),
            (
                format!("flat_store_{store} v[2:3], {data} offset:8"),
                0x10000,
                GLOBAL,
            ),
            (
                format!("buffer_load_{load} {data}, v2, s[8:11], 4 offen"),
                200,
                0,
            ),
            (
                format!("buffer_store_{store} {data}, v2, s[8:11], 0 offen offset:4"),
                200,
                0,
            ),
            (
                format!("scratch_load_{load} {data}, v2, off offset:4"),
                private,
                0,
            ),
            (format!("scratch_store_{store} v2, {data}, off"), private, 0),
            (
                format!("scratch_store_{store} off, {data}, s12 offset:8"),
                private,
                0,
            ),
            (format!("scratch_load_{load} {data}, off, s12"), private, 0),
            (
                format!("ds_read_{signed}{bits} {data}, v2 offset:16"),
                0x2000,
                0,
            ),
            (format!("ds_write_b{bits} v2, {data}"), 0x2000, 0),
        ]);
    }
    let local = [
        "ds_read2_b32 v[2:3], v2 offset0:16 offset1:3",
        "ds_read2st64_b64 v[6:9], v2 offset1:2",
        "ds_write2_b32 v2, v6, v8 offset1:1",
        "ds_write2_b64 v2, v[6:7], v[8:9] offset0:9",
        "ds_add_u32 v2, v6",
        "ds_max_rtn_i32 v2, v2, v6",
        "ds_add_rtn_u64 v[6:7], v2, v[6:7]",
        "ds_bpermute_b32 v6, v2, v6 offset:4",
        "ds_swizzle_b32 v6, v6 offset:0x401f",
        "v_mov_b32_dpp v6, v6 row_shr:3",
        "v_add_u32_dpp v6, v7, v6 quad_perm:[1,0,3,3]",
    ];
    let named = |text: &str| {
        text.replace(
            "v_add_u32",
            if is_old { "v_add_u32" } else { "v_add_nc_u32" },
        )
    };
    all.extend(local.map(|text| (named(text), 0x2000, 0)));
    let global = [
        "global_atomic_add v2, v6, s[4:5]",
        "global_atomic_add_f32 v2, v6, s[4:5]",
        "s_load_dwordx4 s[4:7], s[4:5], s12",
    ];
    all.extend(global.map(|text| (text.to_owned(), 0x10000, 0)));
    all
}

pub fn every_shape_of_addresses(gpu: Gpu) {
    let (mut rng, mut lenders) = (Random::new(9), lenders(gpu));
    let waves = Vec::from_iter((0..16).map(|_| seeded_wave(gpu, &mut rng, true)));
    for (source, size, base) in samples(gpu) {
        let (bytes, mut direct) = (gpu.machine_code(&source), 0);
        for codes in [0, 1].map(|turn| both(gpu, &bytes, turn)) {
            for _ in 0..200 {
                let mut start = waves[rng.below(waves.len())].clone();
                let offsets = offsets(&mut rng, size);
                set_pair(&mut start, 2, |lane| base + u64::from(offsets[lane]));
                start.set_sgprs(
                    8,
                    &[GLOBAL as u32, (GLOBAL >> 32) as u32, 400, BOUND | 3 << 28],
                );
                start.set_sgprs(12, &[offsets[0]]);
                let (some, few) = (rng.bits(), u64::MAX >> rng.below(64));
                start.set_exec(rng.pick(&[u64::MAX, u64::MAX, some, few, !few]));
                direct += usize::from(compare(gpu, &codes, start, &mut lenders));
            }
        }
        let moves = ["permute", "swizzle", "dpp"]
            .iter()
            .any(|it| source.contains(it));
        assert!(moves || direct > 20, "`{source}` was direct {direct} times");
    }
}
