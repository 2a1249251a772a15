//! `ironwave completions`: a script that teaches a shell the commands and flags.

use clap_complete::Shell;

use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(args: &Args, mut cli: clap::Command, out: &mut Output) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "ironwave", &mut script);
    out.line(String::from_utf8_lossy(&script).trim_end())
}
