//! The command line of `cargo xtask`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};

const USAGE: &str = "\
usage: cargo xtask TASK

  test [--no-skip] [FILTER]   run every test and name those skipped; --no-skip fails if one lacks a tool
  test --backend B [FILTER]   run the tests of sim, hip or opencl on this machine's device
  bench                       run `bench gpu`, and then `bench sim`
  bench gpu [WORD...]         time Ironwave against the raw driver, on each backend with a GPU
  bench sim [WORD...]         time the simulator beside Oclgrind and PoCL
  bench agents                count what agents cost a launch, with valgrind
  install --prefix DIR        build DIR/bin/ironwave, and the C libraries in DIR/lib/ironwave
  dist                        pack the same into an archive under target/dist
  trials [--release]          try each way to install; --release builds as users do, for many minutes
  features                    check that each feature of the crate `ironwave` builds alone
  piglit [FILTER]             run piglit's OpenCL tests on the simulator
  outside [NAME...]           install ROCm 7's test programs and other clients, and run samples of them;
                              docs/clients.md has its flags
  miri                        run the tests of core's unsafe code under Miri, or else under valgrind
  kernels [--check]           rebuild the committed code objects, or check that they are current";

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Whether the task succeeded; one that did not has said why.
fn run() -> Result<bool> {
    let args: Vec<String> = (std::env::args_os().skip(1))
        .map(|arg| {
            arg.into_string()
                .map_err(|arg| anyhow!("{arg:?} is not UTF-8"))
        })
        .collect::<Result<_>>()?;
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match args[..] {
        ["help"] | [.., "-h" | "--help"] => println!("{USAGE}"),
        ["test", ref rest @ ..] => {
            let mut rest = rest.to_vec();
            let backend = match rest.iter().position(|arg| *arg == "--backend") {
                Some(at) if at + 1 < rest.len() => rest.drain(at..at + 2).nth(1),
                _ => None,
            };
            let (flags, filters): (Vec<&str>, Vec<&str>) =
                rest.iter().partition(|arg| arg.starts_with('-'));
            if flags.iter().any(|flag| *flag != "--no-skip") || filters.len() > 1 {
                bail!("test takes --backend B, --no-skip and one filter\n\n{USAGE}");
            }
            return xtask::test::run(backend, filters.first().copied(), flags.is_empty());
        }
        ["bench", "agents"] => xtask::overhead::run()?,
        ["bench"] => xtask::bench_gpu(&[]).and(xtask::bench_sim(&[]))?,
        ["bench", "gpu", ref rest @ ..] => xtask::bench_gpu(rest)?,
        ["bench", "sim", ref rest @ ..] => xtask::bench_sim(rest)?,
        ["install", "--prefix", prefix] => xtask::install::run(prefix.as_ref())?,
        ["install", arg] if let Some(prefix) = arg.strip_prefix("--prefix=") => {
            xtask::install::run(prefix.as_ref())?
        }
        ["dist"] => println!("packed {}", xtask::dist::run()?.display()),
        ["trials"] => xtask::trials::run(false)?,
        ["trials", "--release"] => xtask::trials::run(true)?,
        ["features"] => xtask::features::check()?,
        ["piglit"] => return xtask::piglit::run(""),
        ["piglit", filter] => return xtask::piglit::run(filter),
        ["outside", ref rest @ ..] => return xtask::outside::run(rest),
        ["miri"] => xtask::miri::run()?,
        ["kernels"] => xtask::kernels::rebuild()?,
        ["kernels", "--check"] => xtask::kernels::check()?,
        [] => bail!("name a task\n\n{USAGE}"),
        _ => bail!("cannot understand `{}`\n\n{USAGE}", args.join(" ")),
    }
    Ok(true)
}
