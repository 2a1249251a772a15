//! Tests of the wave interpreter. Those that need an absent tool are shown as ignored.

mod buffers;
mod control;
mod definedness;
mod disassembly;
mod encodings;
mod facts;
mod floats;
mod integers;
mod lanes;
mod matrices;
mod memory;
mod nans;
mod random;
mod support;

use libtest_mimic::{Arguments, Trial};

/// Trials for the functions of a module, which need the given tools or files.
macro_rules! trials {
    ($($module:ident $needs:tt: $($test:ident)*;)*) => {
        [$($(trial(concat!(stringify!($module), "::", stringify!($test)), &$needs, $module::$test),)*)*]
    };
}

fn trial(name: &str, needs: &[&str], test: fn()) -> Trial {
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
        random []: common_instructions_execute only_the_documented_instructions_are_refused
            streams_never_panic;
        definedness []: no_defined_bit_depends_on_an_undefined_one;
        random ["AVX2"]: both_paths_give_the_same_bits;
        disassembly ["llvm-mc-19", "llvm-objdump-19"]: every_opcode_and_encoding;
        disassembly ["clang-19", "llvm-objdump-19"]: our_kernels;
        disassembly ["clang-19", "llvm-objdump-19", "llvm-extract-19", "rocm-device-libs"]: device_libraries;
        disassembly ["clang-19", "llvm-objdump-19", "piglit"]: piglit_kernels;
        integers ["llvm-mc-19"]: arithmetic bits carries compares packed_and_dot sub_dword scalar;
        floats ["llvm-mc-19"]: singles doubles halves conversions compares modifiers division flushed_division
            approximations trig_preop denormal_modes rounding_modes;
        nans ["llvm-mc-19"]: arithmetic extremes others;
        facts ["llvm-mc-19"]: effects waits scopes;
        lanes ["llvm-mc-19"]: waves_of_32 inactive_lanes dpp permutes moves indexing;
        matrices ["llvm-mc-19"]: layouts broadcasts denormals;
        memory ["llvm-mc-19"]: global local private flat half_registers atomics scalar faults;
        buffers ["llvm-mc-19"]: ranges descriptors;
        control ["llvm-mc-19"]: stops any_budget calls refusals spinning;
    };
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}
