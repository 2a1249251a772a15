//! Seeded instructions on seeded registers. These need no tool.

use std::collections::BTreeSet;

use ironwave_amdgpu_isa::*;

use crate::encodings::candidates;
use crate::support::*;

/// A wave whose low registers hold any values, or (`addresses`) ones that point into memory.
pub fn seeded_wave(gpu: Gpu, rng: &mut Random, addresses: bool) -> Wave {
    let mut wave = gpu.wave();
    let any = rng.bits() as u32;
    wave.reset(
        CODE,
        gpu.wave_size,
        if rng.below(3) == 0 {
            FloatMode::from_rsrc1(any)
        } else {
            FloatMode::default()
        },
    );
    for first in (0..24).step_by(2) {
        set_pair(&mut wave, first, |_| rng.operand());
        set_scalar_pair(&mut wave, first, rng.operand());
    }
    if addresses {
        for first in [0, 4, 8, 16] {
            let (step, high) = (
                rng.pick(&[0, 1, 2, 4, 8, 16]),
                rng.pick(&[0, GLOBAL, abi::SHARED_APERTURE, abi::PRIVATE_APERTURE]),
            );
            set_pair(&mut wave, first, |lane| {
                high + lane as u64 * step % if first == 8 { 100 } else { 4096 }
            });
        }
        wave.set_sgprs(0, &abi::scratch_descriptor(gpu.wave_size));
        set_scalar_pair(&mut wave, 4, GLOBAL);
        wave.set_sgprs(
            8,
            &[
                GLOBAL as u32,
                (GLOBAL >> 32) as u32 | rng.pick(&[0, 16 << 16, 1 << 31 | 16 << 16]),
                200,
                rng.pick(&[BOUND, BOUND, 1 << 23]),
            ],
        );
    }
    set_scalar_pair(&mut wave, VCC, rng.bits());
    wave.set_sgprs(124, &[rng.below(20)]);
    let some = rng.bits();
    wave.set_exec(rng.pick(&[u64::MAX, u64::MAX, some]));
    wave
}

/// A formatted access to a buffer needs `idxen`, and no `lds`.
pub fn with_index(gpu: Gpu, mut words: Vec<u32>) -> Vec<u32> {
    if gpu.target.generation() == 9 && words[0] >> 26 == 0x38 && words[0] >> 18 & 0x7f < 16 {
        words[0] = words[0] & !(1 << 12 | 1 << 16) | 1 << 13;
    }
    words
}

/// Whether the instruction at [`CODE`] is one of a memory unit's.
pub fn is_memory(gpu: Gpu, code: &Code) -> bool {
    let inst = code.decode(CODE, gpu.wave_size);
    inst.is_ok_and(|inst| matches!(inst.opcode, inst::Opcode::Memory(_)))
}

/// The mnemonics that were seen to execute.
pub fn executable(gpu: Gpu) -> BTreeSet<String> {
    let (mut names, mut machine) = (BTreeSet::new(), gpu.machine());
    for words in candidates(gpu.target, 2, 64) {
        let words = with_index(gpu, words);
        let code = Code::new(gpu.target, &bytes_of(&words), 0, Vectors::Detect);
        let Ok(inst) = code.decode(0, gpu.wave_size) else {
            continue;
        };
        let halves = Vec::from_iter(
            [Some(&inst), inst.dual.as_deref()]
                .into_iter()
                .flatten()
                .map(|it| it.mnemonic),
        );
        if halves.iter().any(|&name| !names.contains(name)) {
            let run = gpu.wave().run(&code, &mut machine, 1);
            if run.executed == 1 || matches!(run.stop, Stop::Fault { .. }) {
                names.extend(halves.into_iter().map(str::to_owned));
            }
        }
    }
    names
}

pub fn common_instructions_execute(gpu: Gpu) {
    let executable = executable(gpu);
    let common = include_str!("common_mnemonics.txt")
        .lines()
        .skip(1)
        .flat_map(str::split_whitespace);
    let refused: Vec<_> = common.filter(|name| !executable.contains(*name)).collect();
    assert_eq!(refused, [""; 0]);
}

pub fn only_the_documented_instructions_are_refused(gpu: Gpu) {
    const REFUSED: &str = "_mip _pck image_get image_atomic tbuffer_ format_d16_hi ds_gws_init ds_gws_sema ds_condxchg32 buffer_store_lds s_scratch_ _fork s_cbranch_join \
                           s_rfe_ s_setkill s_sethalt v_screen_partition v_mfma_ld_scale";
    const ON_RDNA: &str = "s_subvector s_movrelsd_2 v_swaprel s_code_end v_illegal v_interp _param_load _direct_load ds_ordered _gs_reg \
                           bvh_ _block ordered_add s_barrier_signal_ _barrier_state s_barrier_init s_barrier_join s_barrier_leave \
                           s_alloc_vgpr d16_hi_format";
    const IMAGES: &str =
        "image_load image_store image_sample image_sample_l image_sample_lz image_sample_d";
    let executable = executable(gpu);
    let has = |list: &str, name: &str| list.split(' ').any(|part| name.contains(part));
    let is_refused = |name: &str| match name {
        "exp" | "export" => true,
        _ if name.starts_with("image_") => !IMAGES.split(' ').any(|it| it == name),
        _ => has(REFUSED, name) || has(ON_RDNA, name),
    };
    let wrong = gpu
        .target
        .mnemonics()
        .filter(|name| executable.contains(*name) == is_refused(name));
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
    println!(
        "{} of {} mnemonics execute",
        executable.len(),
        gpu.target.mnemonics().count()
    );
}

/// The portable path also takes its memory lane by lane, so the fast copies have a reference too.
pub fn both_paths_give_the_same_bits(gpu: Gpu) {
    let mut rng = Random::new(3);
    let waves: Vec<Wave> = (0..512)
        .map(|n| seeded_wave(gpu, &mut rng, n % 2 == 1))
        .collect();
    let mut machines = [gpu.machine(), gpu.machine()];
    let mut executed = 0;
    for words in candidates(gpu.target, 3, 32) {
        let codes = [Vectors::Detect, Vectors::Portable]
            .map(|vectors| Code::new(gpu.target, &bytes_of(&words), CODE, vectors));
        let Ok(instruction) = codes[0].disassemble(CODE) else {
            continue;
        };
        let is_memory = is_memory(gpu, &codes[0]);
        let start = &waves[2 * rng.below(256) as usize + usize::from(is_memory)];
        machines[1].per_lane = rng.below(2) == 0;
        let mut pair = [start.clone(), start.clone()];
        let [fast, portable] = [0, 1].map(|path| {
            let run = pair[path].run(&codes[path], &mut machines[path], 1);
            (run, std::mem::take(&mut machines[path].log))
        });
        assert!(
            fast == portable && are_equal(gpu, &pair),
            "{}: {}",
            instruction.text,
            difference(&pair)
        );
        assert!(
            !is_memory || machines[0].spaces == machines[1].spaces,
            "{}",
            instruction.text
        );
        executed += fast.0.executed;
    }
    assert!(executed > 40_000, "only {executed} executed");
}

pub fn streams_never_panic(gpu: Gpu) {
    let (mut rng, mut machine, mut executed) = (Random::new(4), gpu.machine(), 0);
    let plausible = candidates(gpu.target, 4, 8);
    for round in 0..3000 {
        let mut words = Vec::new();
        while words.len() < 64 {
            let noise = match round % 3 {
                0 => rng.bits(),
                1 => rng.bits() & rng.bits() & !0xfc00_0000,
                _ => 0,
            };
            let group = &plausible[rng.below(plausible.len() as u64) as usize];
            let noise = [noise as u32, (noise >> 32) as u32].into_iter().cycle();
            words.extend(group.iter().zip(noise).map(|(word, noise)| word ^ noise));
        }
        let bytes = bytes_of(&words);
        let address = rng.pick(&[CODE, CODE, u64::MAX - 63]);
        let code = Code::new(
            gpu.target,
            &bytes[..bytes.len() - rng.below(8) as usize],
            address,
            Vectors::Detect,
        );
        // One wave goes through all entries, so it keeps whatever modes the stream sets.
        let mut wave = seeded_wave(gpu, &mut rng, round % 2 == 0);
        for offset in (0..=bytes.len() as u64).step_by(8) {
            let pc = address.wrapping_add(offset);
            wave.set_pc(pc);
            let run = wave.run(&code, &mut machine, 20);
            assert!(run.executed <= 20);
            if let Err(error) = code.disassemble(pc) {
                assert_eq!((run.executed, run.stop), (0, Stop::Error(error)));
            }
            executed += run.executed;
        }
        machine.log.clear();
    }
    assert!(executed > 20_000, "only {executed} executed");
}
