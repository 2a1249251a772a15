//! The benchmarks. `docs/performance.md` has their methods.

mod gpu;
mod process;
mod sim;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["gpu", ref rest @ ..] => gpu::run(rest),
        ["sim", ref rest @ ..] => sim::run(rest),
        _ => bail!("usage: ironwave-bench gpu [WORD...] | sim [WORD...]"),
    }
}
