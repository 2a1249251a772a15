//! Compiled code against the interpreter. Every register must be equal wherever a wave is settled.

use ironwave_amdgpu_isa::inst::Opcode;
use ironwave_amdgpu_isa::*;

use crate::encodings::candidates;
use crate::random::seeded_wave;
use crate::support::*;

/// Seeded instructions that run, each with just its own words.
pub fn instructions(gpu: Gpu, variants: u32, wanted: fn(Opcode) -> bool) -> Vec<Vec<u32>> {
    let variant = Variant::new(gpu.wave_size, FloatMode::default(), 0);
    let exact = |mut words: Vec<u32>| {
        let code = Code::new(gpu.target, &bytes_of(&words), 0, Vectors::Portable);
        let inst = code.decode(0, gpu.wave_size).ok()?;
        words.truncate(inst.size as usize / 4);
        (wanted(inst.opcode) && inst.lower(0, variant).is_ok()).then_some(words)
    };
    candidates(gpu.target, 5, variants)
        .into_iter()
        .filter_map(exact)
        .collect()
}

fn computes(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Vector(_) | Opcode::Scalar(_) | Opcode::Convert(_) | Opcode::Move(_)
    )
}

/// Compiled for the widest vectors or for AVX2, by turns, and interpreted.
pub fn both(gpu: Gpu, bytes: &[u8], turn: usize) -> [Code; 2] {
    let compiled = [Vectors::Compiled, Vectors::CompiledAvx2][turn % 2];
    [compiled, Vectors::Interpreted].map(|vectors| Code::new(gpu.target, bytes, CODE, vectors))
}

pub fn listing(gpu: Gpu, code: &Code) -> String {
    let next = |pc: &mut u64| {
        let line = code.disassemble_for(*pc, gpu.wave_size).ok()?;
        *pc += u64::from(line.size);
        Some(line.text + "\n")
    };
    std::iter::repeat(())
        .scan(CODE, |pc, ()| next(pc))
        .collect()
}

pub fn every_opcode(gpu: Gpu) {
    let mut rng = Random::new(5);
    let waves = Vec::from_iter((0..256).map(|_| seeded_wave(gpu, &mut rng, false)));
    let (mut machine, mut compiled) = (gpu.machine(), 0);
    let all = instructions(gpu, 8, computes);
    for (words, width) in all.iter().flat_map(|words| [(words, 0), (words, 1)]) {
        let codes = both(gpu, &bytes_of(words), width);
        for _ in 0..2 {
            let mut pair = [(); 2].map(|()| gpu.wave());
            pair.fill(waves[rng.below(256) as usize].clone());
            let runs = [0, 1].map(|n| pair[n].run(&codes[n], &mut machine, 1));
            assert!(
                runs[0] == runs[1] && are_equal(gpu, &pair),
                "{}{}",
                listing(gpu, &codes[0]),
                difference(&pair)
            );
        }
        compiled += usize::from(codes[0].compiled() != 0);
        assert_eq!(codes[1].compiled(), 0);
    }
    assert!(
        compiled > all.len(),
        "only {compiled} of {} were compiled",
        2 * all.len()
    );
}

/// Long runs fill the host's registers, and short budgets stop inside compiled pieces.
pub fn generated_programs(gpu: Gpu) {
    let mut rng = Random::new(6);
    let [arithmetic, accesses] =
        [computes, |it| matches!(it, Opcode::Memory(_))].map(|wanted| instructions(gpu, 4, wanted));
    let (mut machines, mut compiled) = ([gpu.machine(), gpu.machine()], 0);
    for round in 0..600 {
        let choose = |_| {
            let from = if round % 4 == 0 && rng.below(16) == 0 {
                &accesses
            } else {
                &arithmetic
            };
            from[rng.below(from.len() as u64) as usize].clone()
        };
        let words = Vec::from_iter((0..64).flat_map(choose));
        let codes = both(gpu, &bytes_of(&words), round / 8);
        for budget in [64, 64, 23, 5] {
            let start = seeded_wave(gpu, &mut rng, round % 8 == 0);
            let mut pair = [start.clone(), start];
            loop {
                let runs = [0, 1].map(|n| pair[n].run(&codes[n], &mut machines[n], budget));
                assert!(
                    runs[0] == runs[1] && (!pair[0].is_settled() || are_equal(gpu, &pair)),
                    "{}{}",
                    listing(gpu, &codes[0]),
                    difference(&pair)
                );
                if runs[0].stop != Stop::Budget {
                    break;
                }
            }
            assert!(machines[0] == machines[1], "{}", listing(gpu, &codes[0]));
            machines.iter_mut().for_each(|machine| machine.log.clear());
        }
        compiled += codes[0].compiled();
    }
    assert!(
        compiled > 10_000,
        "only {compiled} instructions were compiled"
    );
}

pub fn only_hot_code_is_compiled() {
    let source = "s_mov_b32 s0, 0; v_add_u32 v1, v1, v0; v_xor_b32 v1, 5, v1; s_add_u32 s0, s0, 1; s_cmp_lt_u32 s0, s1; s_cbranch_scc1 65531";
    let code = assemble(source);
    for (rounds, compiled) in [(100, 0), (10_000, 5)] {
        let mut wave = wave();
        wave.reset(CODE, WAVE, FloatMode::default());
        wave.set_sgprs(1, &[rounds]);
        wave.set_vgpr(0, &lanes(|lane| lane as u32));
        assert_eq!(
            wave.run(&code, &mut Machine::new(), u64::MAX).stop,
            Stop::End
        );
        assert_eq!(
            *wave.vgpr(1),
            lanes(|lane| (0..rounds).fold(0, |sum, _| (sum + lane as u32) ^ 5))
        );
        assert_eq!(code.compiled(), compiled);
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(" rwx"), "{maps}");
}
