//! The shadow's promise, for every opcode: undefined bits change no bit that it calls defined.
//!
//! Two waves load their registers from memories that differ only in undefined bits, run one
//! instruction, and store their registers. Unless the first reports a decision, the memories must
//! then differ only where its shadow says so.

use std::collections::BTreeSet;

use ironwave_amdgpu_isa::*;

use crate::disassembly::mnemonic;
use crate::encodings::candidates;
use crate::random::{executable, is_memory, seeded_wave, with_index};
use crate::support::*;

/// The scalar and vector registers that seeded instructions name, and the accumulation registers.
const SCALARS: u32 = 24;
const VECTORS: u32 = 48;
/// Where registers are loaded from and stored to: the vector ones, and then the scalar ones.
const HOME: u64 = GLOBAL + 0x9000;
const SCALAR_HOME: u32 = 2 * VECTORS * 256;
/// Registers that no seeded instruction names: `HOME`, and each lane's offset from it.
const BASE: u32 = 96;
const OFFSET: u32 = 60;

/// A memory with a mask of undefined bits for each byte.
#[derive(Clone)]
struct Shadowed {
    machine: Machine,
    undefined: [Vec<u8>; 3],
    decisions: usize,
}

impl Shadowed {
    /// The masks of `len` bytes of a lane's, from `skip` on.
    fn masks(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        skip: u32,
        len: u32,
        mut visit: impl FnMut(u32, &mut u8),
    ) {
        for n in 0..len {
            let address = access.address(lane).wrapping_add((skip + n).into());
            let index = self.machine.index(access.space, lane, address);
            if let Some(mask) = self.undefined[access.space as usize].get_mut(index) {
                visit(n, mask);
            }
        }
    }
}

impl Memory for Shadowed {
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        self.machine.access(access)
    }

    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.machine.read(access, lane, bytes)
    }

    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.machine.write(access, lane, bytes)
    }

    fn clock(&mut self, _: Clock) -> u64 {
        1
    }

    fn shadow(&mut self) -> Option<&mut dyn ShadowMemory> {
        Some(self)
    }

    fn show(&mut self, access: &Access<'_>) -> u64 {
        let mut lanes = 0;
        for (lane, _) in access.addresses() {
            self.masks(access, lane, 0, access.width, |_, mask| match access.kind {
                ironwave_amdgpu_isa::AccessKind::Store => *mask = 0,
                _ => lanes |= u64::from(*mask != 0) << lane,
            });
        }
        lanes
    }
}

impl ShadowMemory for Shadowed {
    fn load(&mut self, access: &Access<'_>, lane: u32, dword: u32) -> Taint {
        let (mut taint, len) = (Taint::default(), (access.width - 4 * dword).min(4));
        self.masks(access, lane, 4 * dword, len, |n, mask| {
            taint.undefined |= u32::from(*mask) << (8 * n)
        });
        taint
    }

    fn store(&mut self, access: &Access<'_>, lane: u32, dword: u32, taint: Taint) {
        let len = (access.width - 4 * dword).min(4);
        self.masks(access, lane, 4 * dword, len, |n, mask| {
            *mask = (taint.undefined >> (8 * n)) as u8
        });
    }

    fn decide(&mut self, _: Decision, _: u64, _: u64, _: u64) {
        self.decisions += 1;
    }
}

/// Code that moves the registers between the wave and their home. SCC goes through s24. It is
/// gfx90a's, which any wave can run.
fn mover(stores: bool, registers: impl Iterator<Item = u32>) -> Code {
    let mut words = Vec::new();
    let scalar = |words: &mut Vec<u32>, register: u32| {
        let opcode = if stores { 16 } else { 0 };
        words.extend([
            0xc002_0000 | opcode << 18 | register << 6 | (BASE / 2),
            SCALAR_HOME + 4 * register,
        ]);
    };
    // s_cselect_b32 s24, 1, 0
    words.extend(stores.then_some(0x8518_8081));
    (0..=SCALARS)
        .chain([106, 107])
        .for_each(|register| scalar(&mut words, register));
    // s_bitcmp1_b32 s24, 0
    words.extend((!stores).then_some(0xbf0d_8018));
    for n in registers {
        let (register, accumulates) = (n % VECTORS, n / VECTORS);
        let (opcode, data) = if stores {
            (28, register << 8)
        } else {
            (20, register << 24)
        };
        // v_add_u32 v61, 256 * n, v60; and then a global access with that offset.
        words.extend([0x6800_00ff | (OFFSET + 1) << 17 | OFFSET << 9, 256 * n]);
        words.extend([
            0xdc00_8000 | opcode << 18,
            data | accumulates << 23 | BASE << 16 | (OFFSET + 1),
        ]);
    }
    words.push(0xbf81_0000);
    Code::new(TARGET, &bytes_of(&words), CODE, Vectors::Detect)
}

/// A wave, and two memories that hold its registers and differ only in undefined bits.
fn fixture(gpu: Gpu, rng: &mut Random, addresses: bool, store: &Code) -> [(Wave, Shadowed); 2] {
    let (mut wave, mut machine) = (seeded_wave(gpu, rng, addresses), gpu.machine());
    if addresses && rng.below(2) == 0 {
        // An image of 16 x 16 texels of four bytes in s[8:15], and a sampler in s[16:19].
        let (base, format) = (GLOBAL >> 8, 10 << 20 | rng.pick(&[0, 4]) << 26);
        wave.set_sgprs(
            8,
            &[
                base as u32,
                format,
                15 << 14 | 15,
                9 << 28 | 0xfac,
                0,
                64,
                0,
                16,
                0,
                0,
                0,
                0,
            ],
        );
    } else if addresses && rng.below(2) == 0 {
        wave.set_sgprs(
            9,
            &[
                (GLOBAL >> 32) as u32 | 16 << 16,
                200,
                10 << 15 | 4 << 12 | 0xfac,
            ],
        );
    }
    set_scalar_pair(&mut wave, BASE as u8, HOME);
    wave.set_vgpr(OFFSET as u8, &lanes(|lane| 4 * lane as u32));
    let exec = wave.exec();
    wave.set_exec(u64::MAX);
    machine.finish(store, &mut wave);
    let (home, density) = ((HOME - GLOBAL) as usize, rng.pick(&[1, 4, 30]));
    let mut undefined = machine.spaces.each_ref().map(|bytes| vec![0; bytes.len()]);
    for (space, masks) in undefined.iter_mut().enumerate() {
        for (n, masks) in masks.as_chunks_mut().0.iter_mut().enumerate() {
            // The registers that hold addresses stay defined, or little else would be tried.
            let register = (4 * n)
                .checked_sub(home)
                .filter(|_| space == 0 && addresses);
            let is_address = register
                .is_some_and(|at| at >= SCALAR_HOME as usize || [0, 1, 4, 5].contains(&(at / 256)));
            if !is_address && rng.below(density) == 0 {
                let (any, one) = (rng.bits(), 1 << rng.below(32));
                let few = any & rng.bits() & rng.bits();
                *masks = (rng.pick(&[one, one, few, any, 0xff, 0xffff_0000, u64::MAX]) as u32)
                    .to_le_bytes();
            }
        }
    }
    let first = Shadowed {
        machine,
        undefined,
        decisions: 0,
    };
    let mut second = first.clone();
    for (bytes, masks) in second.machine.spaces.iter_mut().zip(&first.undefined) {
        (bytes.iter_mut().zip(masks)).for_each(|(byte, mask)| *byte ^= mask & rng.bits() as u8);
    }
    let load = mover(false, 0..2 * VECTORS);
    [first, second].map(|mut memory| {
        let mut wave = wave.clone();
        wave.set_pc(CODE);
        assert_eq!(wave.run(&load, &mut memory, 1000).stop, Stop::End);
        wave.set_exec(exec);
        memory.machine.log.clear();
        (wave, memory)
    })
}

/// The vector registers that an instruction writes, numbered as in their home.
fn results(gpu: Gpu, code: &Code) -> std::ops::Range<u32> {
    let dst = code
        .decode(CODE, gpu.wave_size)
        .map(|inst| inst.dst)
        .unwrap_or_default();
    let first = match dst.first {
        inst::Operand::Vgpr(n) => u32::from(n),
        inst::Operand::Agpr(n) => u32::from(n) + VECTORS,
        _ => return 0..0,
    };
    first..first + u32::from(dst.dwords)
}

pub fn no_defined_bit_depends_on_an_undefined_one(gpu: Gpu) {
    let (mut rng, store) = (Random::new(5), mover(true, 0..2 * VECTORS));
    let fixtures = Vec::from_iter((0..48).map(|n| fixture(gpu, &mut rng, n % 2 == 1, &store)));
    let (mut untried, mut changed) = (executable(gpu), BTreeSet::new());
    for words in candidates(gpu.target, 5, 24) {
        let words = with_index(gpu, words);
        let code = Code::new(gpu.target, &bytes_of(&words), CODE, Vectors::Detect);
        let Ok(Disassembly { text, .. }) = code.disassemble(CODE) else {
            continue;
        };
        let is_memory = is_memory(gpu, &code);
        // A swap also writes its source.
        let store = mover(
            true,
            results(gpu, &code).chain(if text.contains("_swap_b") {
                0..VECTORS
            } else {
                0..0
            }),
        );
        let fixture = fixtures[2 * rng.below(24) as usize + usize::from(is_memory)].clone();
        let [first, second] = fixture.map(|(mut wave, mut memory)| {
            wave.set_pc(CODE);
            let run = wave.run(&code, &mut memory, 1);
            let control = (run, wave.pc(), wave.exec());
            wave.set_exec(u64::MAX);
            wave.set_pc(CODE);
            // The instruction may have changed the mode, and so what the stores do.
            wave.run(&store, &mut memory, 1000);
            (control, memory)
        });
        let ((control, memory), (other_control, other)) = (first, second);
        if control.0.executed == 1 || matches!(control.0.stop, Stop::Fault { .. }) {
            for half in text.split(" :: ") {
                untried.remove(mnemonic(half));
            }
        }
        if memory.decisions != 0 || matches!(control.0.stop, Stop::Fault { .. }) {
            continue;
        }
        // What a wave sends to the host is no register of its own.
        if !matches!(control.0.stop, Stop::GridBarrier { .. }) {
            assert_eq!(control, other_control, "{text}");
        }
        for (space, masks) in memory.undefined.iter().enumerate() {
            let dwords = |bytes| -> &[[u8; 8]] { <[u8]>::as_chunks(bytes).0 };
            let [ours, theirs, masks] = [
                &memory.machine.spaces[space],
                &other.machine.spaces[space],
                masks,
            ]
            .map(|it| dwords(it));
            let mut n = 0;
            while n < masks.len() {
                let (ours, theirs) = (u64::from_le_bytes(ours[n]), u64::from_le_bytes(theirs[n]));
                let wrong = (ours ^ theirs) & !u64::from_le_bytes(masks[n]);
                assert!(
                    wrong == 0,
                    "{text}: bits {wrong:#x} at {:#x} of space {space} changed",
                    8 * n
                );
                n += 1;
            }
        }
        changed.insert(mnemonic(&text).to_owned());
    }
    assert_eq!(untried, BTreeSet::new());
    assert!(
        changed.len() > 950,
        "only {} mnemonics ran with no decision",
        changed.len()
    );
}
