//! A sample of piglit on the simulator. `cargo xtask piglit` runs all of it.

use libtest_mimic::{Arguments, Trial};
use xtask::piglit::{self, Test};

/// One in this many of the tests that run kernels.
const STRIDE: usize = 32;

fn main() {
    let test = std::env::current_exe().unwrap();
    let icd = test.ancestors().nth(2).unwrap().join("libironwave_cl.so");
    let skipped = |need: &str| {
        vec![
            Trial::test("sample", || Err("it cannot run".into()))
                .with_kind(need)
                .with_ignored_flag(true),
        ]
    };
    let is_sampled = |(index, test): &(usize, Test)| {
        let is_listed = piglit::expectation(&test.name).0 == "fail";
        is_listed || !test.name.starts_with("program@") || index % STRIDE == 0
    };
    let trial = |(_, test): (usize, Test)| {
        let icd = icd.clone();
        Trial::test(test.name.clone(), move || Ok(test.check(&icd).map(drop)?))
    };
    let compiler = ironwave_amdgpu::Compiler::new();
    let clang = compiler.find(
        ironwave_amdgpu::Language::OpenCl,
        &ironwave_amdgpu::Target::gfx90a(),
    );
    let trials = match piglit::installation() {
        None => skipped("needs piglit"),
        Some(_) if clang.is_err() => skipped("needs clang"),
        Some(_) if !icd.exists() => skipped("needs `cargo build`"),
        Some(root) => {
            let tests = piglit::tests(&root).unwrap().into_iter().enumerate();
            tests.filter(is_sampled).map(trial).collect()
        }
    };
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
