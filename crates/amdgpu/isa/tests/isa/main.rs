//! Tests of the wave interpreter. Those that need an absent tool are shown as ignored.

mod buffers;
mod compiled;
mod control;
mod conversions;
mod definedness;
mod direct;
mod disassembly;
mod encodings;
mod facts;
mod floats;
mod formats;
mod integers;
mod lanes;
mod later_cdna;
mod matrices;
mod memory;
mod nans;
mod products;
mod random;
mod rdna;
mod rdna_encodings;
mod summation;
mod support;

use libtest_mimic::{Arguments, Trial};
use support::{GFX90A, GFX942, GFX950, GFX1030, GFX1100, GFX1151, GFX1201, Gpu};

/// Those that the tests of every opcode run on.
const GPUS: &[Gpu] = &[GFX90A, GFX942, GFX950, GFX1030, GFX1100, GFX1151, GFX1201];

/// Each of RDNA's layouts of matrices.
const WMMA: &[Gpu] = &[
    GFX1100,
    GFX1201,
    Gpu::wave64(GFX1100.target),
    Gpu::wave64(GFX1201.target),
];

/// Trials for the functions of a module, which need the given tools or files. After `on gpus`,
/// each is run with each of those.
macro_rules! trials {
    ($($module:ident $needs:tt $(on $gpus:tt)?: $($test:ident)*;)*) => {{
        let mut all = Vec::new();
        $(trials!(@add all, $module $needs $($gpus)?: $($test)*);)*
        all
    }};
    (@add $all:ident, $module:ident $needs:tt: $($test:ident)*) => {
        $($all.push(trial(concat!(stringify!($module), "::", stringify!($test)), &$needs, $module::$test));)*
    };
    (@add $all:ident, $module:ident $needs:tt $gpus:tt: $($test:ident)*) => {
        $(for &gpu in $gpus.iter() {
            let name = format!("{}::{}::{gpu}", stringify!($module), stringify!($test));
            $all.push(trial(&name, &$needs, move || $module::$test(gpu)));
        })*
    };
}

fn trial(name: &str, needs: &[&str], test: impl FnOnce() + Send + 'static) -> Trial {
    let trial = Trial::test(name, move || {
        test();
        Ok(())
    });
    match needs.iter().find(|need| !support::is_present(need)) {
        Some(need) => trial
            .with_kind(format!("needs {need}"))
            .with_ignored_flag(true),
        None => trial,
    }
}

fn main() {
    let trials = trials! {
        random [] on [GFX90A]: common_instructions_execute;
        random [] on GPUS: only_the_documented_instructions_are_refused streams_never_panic;
        definedness [] on GPUS: no_defined_bit_depends_on_an_undefined_one;
        compiled ["AVX2"] on [GFX90A, GFX950, GFX1030, GFX1201, Gpu::wave64(GFX1100.target)]: every_opcode generated_programs;
        direct ["AVX2"] on [GFX90A, GFX950, GFX1030, GFX1201, Gpu::wave64(GFX1100.target)]: every_opcode;
        direct ["AVX2", "llvm-mc-22"] on [GFX90A, GFX1100]: every_shape_of_addresses;
        compiled ["AVX2", "llvm-mc-22"]: only_hot_code_is_compiled;
        random ["AVX2"] on GPUS: both_paths_give_the_same_bits;
        disassembly ["llvm-mc-22", "llvm-objdump-22"] on GPUS: every_opcode_and_encoding;
        disassembly ["clang-22", "llvm-objdump-22"] on GPUS: our_kernels;
        disassembly ["clang-22", "llvm-objdump-22", "llvm-extract-22", "rocm-device-libs"] on [GFX90A]: device_libraries;
        disassembly ["clang-22", "llvm-objdump-22", "piglit"] on [GFX90A]: piglit_kernels;
        integers ["llvm-mc-22"]: arithmetic bits carries compares packed_and_dot sub_dword scalar;
        floats ["llvm-mc-22"]: singles doubles halves conversions compares modifiers division flushed_division
            approximations trig_preop denormal_modes rounding_modes;
        nans ["llvm-mc-22"]: arithmetic extremes others;
        facts ["llvm-mc-22"]: effects waits scopes;
        lanes ["llvm-mc-22"]: waves_of_32 inactive_lanes dpp permutes moves indexing;
        matrices ["llvm-mc-22"]: broadcasts cdna_modifiers special_values dot_products denormals;
        matrices ["llvm-mc-22"] on [GFX90A, GFX942, GFX950]: every_product;
        matrices ["llvm-mc-22"] on WMMA: every_product rdna_modifiers;
        conversions ["llvm-mc-22"]: parts half_overflow;
        conversions ["llvm-mc-22"] on [GFX942, GFX950, GFX1201]: every_conversion;
        later_cdna ["llvm-mc-22"]: arithmetic truth_tables swaps scopes scratch loads_into_local
            transposing_loads float_atomics;
        rdna ["llvm-mc-22"] on [GFX1100, GFX1201]: dual_issue halves_of_registers words_of_libraries;
        rdna ["llvm-mc-22"] on [GFX1151, GFX1201]: scalar_floats;
        rdna ["llvm-mc-22"] on [GFX1030, GFX1100, GFX1201, Gpu::wave64(GFX1100.target)]: permutes indexing buffers;
        rdna ["llvm-mc-22"]: gfx12_scalars;
        memory ["llvm-mc-22"]: global local private flat half_registers atomics scalar faults;
        buffers ["llvm-mc-22"]: ranges descriptors;
        control ["llvm-mc-22"]: stops any_budget calls refusals spinning;
    };
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
