//! Every committed code object is what its source compiles to.

use std::collections::BTreeSet;

use ironwave_amdgpu::{CompileOptions, Compiler, Language, Source, Target};
use libtest_mimic::{Arguments, Trial};

/// The versions of clang and lld that left their names in a code object.
fn makers(code: &[u8]) -> BTreeSet<String> {
    let text = String::from_utf8_lossy(code);
    let versions = |tool| {
        text.split(tool)
            .skip(1)
            .filter_map(|rest| rest.split('\0').next())
    };
    versions("clang version ")
        .chain(versions("LLD "))
        .map(String::from)
        .collect()
}

/// The makers of a kernel that uses the device libraries, if one can be compiled.
fn installed(language: Language, target: &Target) -> Option<BTreeSet<String>> {
    let text = match language {
        Language::Hip => "__global__ void k(float *p) { *p = sinf(*p); }",
        _ => "kernel void k(global float *p) { *p = sin(*p); }",
    };
    let compiled = Compiler::new().compile(
        &Source::text(language, text),
        &CompileOptions::new(target.clone()),
    );
    Some(makers(&compiled.ok()?.code_object))
}

fn main() -> anyhow::Result<()> {
    let mut trials = Vec::new();
    for kernel in xtask::kernels::all()? {
        // Another toolchain writes other bytes, which says nothing about the source.
        let wanted = makers(&kernel.committed().unwrap_or_default());
        let skip = match (kernel.language, installed(kernel.language, &kernel.target)) {
            (Language::Hip, None) => "needs clang and HIP's headers",
            (_, None) => "needs clang, and device libraries for its target",
            (_, Some(found)) if wanted.is_subset(&found) => "",
            _ => "needs the toolchain that built it",
        };
        let trial = Trial::test(
            format!("{} is compiled", kernel.object().display()),
            move || Ok(kernel.check()?),
        );
        trials.push(trial.with_kind(skip).with_ignored_flag(!skip.is_empty()));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
