//! Runs the comparisons. Those that need an absent tool are shown as ignored.

use std::process::ExitCode;

use ironwave_differential::host::{self, Settings, Suite};
use ironwave_differential::{Counts, Device, Failure, Gpu, Language, Program, generate};
use libtest_mimic::{Arguments, Failed, Trial};

type Host = (&'static str, fn(Settings) -> Suite);

const OPENCL: &[Host] = &[
    ("conversions", host::conversions),
    ("maths::float", host::float_maths),
    ("maths::double", host::double_maths),
    ("maths::half", host::half_maths),
    ("maths::flushed", host::flushed_maths),
    ("halves", host::halves),
    ("collectives", host::collectives),
];

const HIP: &[Host] = &[
    ("hip::waves", host::hip_waves),
    ("hip::matrices", host::hip_matrices),
    ("hip::arithmetic", host::hip_arithmetic),
    ("hip::memory", host::hip_memory),
];

/// Edits that a suite must notice.
const PLANTED: &[(Host, &str, &str)] = &[
    (
        ("planted::a_few_ulps", host::float_maths),
        "cbrt(x)",
        "cbrt(x) * (1 + 0x1p-21f)",
    ),
    (
        ("planted::sign_of_zero", host::flushed_maths),
        "x * y",
        "x * y + 0.0f",
    ),
    (
        ("planted::lost_nan", host::flushed_maths),
        "x + y",
        "isnan(x) ? 1 : x + y",
    ),
    (
        ("planted::rounding_mode", host::halves),
        "vstore_half_rtp",
        "vstore_half_rte",
    ),
];

fn setting(name: &str, default: u64) -> Result<u64, String> {
    let name = format!("IRONWAVE_DIFFERENTIAL_{name}");
    match std::env::var_os(&name) {
        Some(text) => text
            .to_string_lossy()
            .parse()
            .map_err(|_| format!("{name} must be a whole number, not {text:?}")),
        None => Ok(default),
    }
}

/// A test, which is ignored if it `needs` something.
fn trial(
    name: &str,
    needs: Option<&str>,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    Trial::test(name, test)
        .with_kind(needs.unwrap_or_default())
        .with_ignored_flag(needs.is_some())
}

/// Shows the counts under `--nocapture`.
fn comparison(
    name: &str,
    needs: Option<&str>,
    verbose: bool,
    run: impl FnOnce() -> Result<Counts, Failed> + Send + 'static,
) -> Trial {
    let label = name.to_owned();
    trial(name, needs, move || {
        let counts = run()?;
        if verbose {
            println!("{label}: {counts:?}");
        }
        Ok(())
    })
}

fn pocl() -> Result<Device, Failed> {
    Device::pocl()?.ok_or("PoCL is not installed".into())
}

fn against_pocl(program: Program, gpu: Gpu) -> Result<Counts, Failed> {
    Ok(program.on(gpu).agrees_with(&program, &pocl()?)?)
}

fn assert_caught(outcome: Result<Counts, Failure>, words: &[&str]) {
    let report = outcome
        .expect_err("the planted difference went unnoticed")
        .to_string();
    for word in words {
        assert!(report.contains(word), "no `{word}` in:\n{report}");
    }
}

/// One bit of one work-item's result.
fn planted_against_pocl() -> Result<(), Failed> {
    let original = generate::program(0);
    let planted = original
        .edited("[lid % 29];", "[lid % 29] ^ (id == 70);")
        .ok_or("nothing to edit")?;
    let words = [
        "seed 0, -O0",
        "seed 0, -O3",
        "element 70 ",
        "kernel void k0",
        "(id == 70)",
    ];
    assert_caught(planted.agrees_with(&original, &pocl()?), &words);
    Ok(())
}

fn planted_against_host(suite: Suite, from: &str, to: &str) -> Result<(), Failed> {
    let suite = suite.only(from);
    let planted = suite.program().edited(from, to).ok_or("nothing to edit")?;
    assert_caught(suite.check_program(&planted), &["the simulator gives", to]);
    Ok(())
}

/// The GPUs, each with the comparisons that it gets unless all are asked for: those whose names
/// have one of these parts.
fn gpus() -> [(Gpu, &'static [&'static str]); 10] {
    const MAIN: &[&str] = &[
        "catalogue",
        "generated::seed_0",
        "conversions",
        "maths::double",
        "maths::half",
        "halves",
        "collectives",
        "hip::",
    ];
    const SAMPLE: &[&str] = &["catalogue", "collectives"];
    let wave64 = |target| Gpu {
        lanes: 64,
        ..Gpu::new(target)
    };
    let cu_mode = |target| Gpu {
        is_cu_mode: true,
        ..Gpu::new(target)
    };
    [
        (Gpu::new("gfx90a"), &[""]),
        (Gpu::new("gfx942"), MAIN),
        (Gpu::new("gfx1100"), MAIN),
        (Gpu::new("gfx1201"), MAIN),
        (Gpu::new("gfx950"), SAMPLE),
        (Gpu::new("gfx1030"), SAMPLE),
        (cu_mode("gfx1151"), SAMPLE),
        (wave64("gfx1030"), &["collectives"]),
        (wave64("gfx1100"), SAMPLE),
        (wave64("gfx1201"), &["collectives"]),
    ]
}

/// The comparisons on one GPU whose names are `wanted`.
fn comparisons(
    settings: Settings,
    has_pocl: bool,
    verbose: bool,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Trial>, Failed> {
    let Settings { seed, gpu, .. } = settings;
    let clang = (!Language::OpenCl.has_compiler(gpu)).then_some("needs clang");
    let hip = || (!Language::Hip.has_compiler(gpu)).then_some("needs clang and HIP's headers");
    let both = clang.or((!has_pocl).then_some("needs PoCL"));
    let label = |name: &str| {
        let words = Vec::from_iter([gpu.target].into_iter().chain(gpu.options()));
        format!("{name} on {}", words.join(" "))
    };
    let mut trials = Vec::new();
    if wanted("catalogue") {
        let run = move || against_pocl(generate::catalogue(seed), gpu);
        trials.push(comparison(&label("catalogue"), both, verbose, run));
    }
    for seed in (0..setting("PROGRAMS", 2)?).map(|n| seed.wrapping_add(n)) {
        let name = format!("generated::seed_{seed}");
        let run = move || against_pocl(generate::program(seed), gpu);
        trials.extend(wanted(&name).then(|| comparison(&label(&name), both, verbose, run)));
    }
    // The matrix built-ins are gfx90a's, and HIP has no waves of 64 on RDNA.
    let applies = |name: &str| match name {
        "hip::matrices" => gpu.target == "gfx90a",
        _ => !name.starts_with("hip::") || gpu.lanes == Gpu::new(gpu.target).lanes,
    };
    for &(name, suite) in OPENCL.iter().chain(HIP) {
        if wanted(name) && applies(name) {
            let needs = if name.starts_with("hip::") {
                hip()
            } else {
                clang
            };
            let run = move || Ok(suite(settings).check()?);
            trials.push(comparison(&label(name), needs, verbose, run));
        }
    }
    Ok(trials)
}

fn trials(verbose: bool) -> Result<Vec<Trial>, Failed> {
    let settings = Settings {
        seed: setting("SEED", 0)?,
        inputs: setting("INPUTS", 2048)? as usize,
        gpu: Gpu::new("gfx90a"),
    };
    let (has_pocl, wants_all) = (Device::pocl()?.is_some(), setting("ALL", 0)? != 0);
    let mut trials = Vec::new();
    for (gpu, parts) in gpus() {
        let wanted = |name: &str| wants_all || parts.iter().any(|part| name.contains(part));
        trials.extend(comparisons(
            Settings { gpu, ..settings },
            has_pocl,
            verbose,
            wanted,
        )?);
    }
    let clang = (!Language::OpenCl.has_compiler(settings.gpu)).then_some("needs clang");
    let both = clang.or((!has_pocl).then_some("needs PoCL"));
    trials.push(trial("planted::one_bit", both, planted_against_pocl));
    for &((name, suite), from, to) in PLANTED {
        trials.push(trial(name, clang, move || {
            planted_against_host(suite(settings), from, to)
        }));
    }
    Ok(trials)
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    match trials(arguments.nocapture) {
        Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
        Err(error) => {
            eprintln!("error: {}", error.message().unwrap_or_default());
            ExitCode::FAILURE
        }
    }
}
