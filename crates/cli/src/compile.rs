//! `ironwave compile`: source to a code object in a file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{ArgAction, ArgMatches, ValueEnum, value_parser};
use ironwave_amdgpu::{CompileOptions, Compiler, Language, Source, Target};

use crate::output::{diagnostic, is_source};

#[derive(clap::Args)]
#[command(
    after_help = "Options that begin with -cl-, -f, -g, -i, -m, -std= or -W go to clang as they are."
)]
pub(crate) struct Args {
    /// The source file
    source: PathBuf,
    /// Where to write the code object
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The source's language [default: by its extension]
    #[arg(short = 'x', long, ignore_case = true)]
    language: Option<LanguageName>,
    /// The processor to compile for, with any features, as in gfx90a:xnack-
    /// [env: IRONWAVE_TARGET] [default: gfx90a]
    #[arg(long, visible_alias = "offload-arch")]
    #[arg(value_parser = |text: &str| text.parse::<Target>().map(|it| it.to_string()))]
    target: Option<String>,
    /// The code object version: 4, 5 or 6 [default: 5; 4 before clang 17; 6 for a generic target]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(4..=6))]
    code_object_version: Option<u32>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<OsString>,
    /// Undefine a macro
    #[arg(short = 'U', value_name = "NAME")]
    undefine: Vec<OsString>,
    /// Search a directory for headers
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<OsString>,
    /// The optimisation level [default: 3]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3", "s", "z"], overrides_with = "optimise")]
    optimise: Option<String>,
    /// Add debug information
    #[arg(short = 'g', action = ArgAction::Count)]
    debug: u8,
    /// Clang's own options, as `spell_out` rewrites them.
    #[arg(long, hide = true)]
    clang: Vec<OsString>,
    /// Further options for clang
    #[arg(last = true, value_name = "OPTION")]
    rest: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum LanguageName {
    #[value(alias = "cl")]
    Opencl,
    Hip,
}

/// Rewrites clang's long options with one dash, which clap would take for runs of short ones.
pub(crate) fn spell_out(args: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let (mut compiling, mut ended, mut is_value) = (false, false, false);
    args.map(move |arg| {
        let text = arg.to_string_lossy();
        compiling |= text == "compile";
        // The words of a program that is run or checked are its own.
        ended |= text == "--" || (!compiling && matches!(&*text, "run" | "check"));
        let families = ["-cl-", "-f", "-g", "-i", "-m", "-std=", "-W", "-w"];
        let is_option = text != "-g" && families.iter().any(|start| text.starts_with(start));
        let takes_value = [
            "-isystem",
            "-iquote",
            "-idirafter",
            "-include",
            "-imacros",
            "-mllvm",
        ];
        let is_clangs =
            std::mem::replace(&mut is_value, takes_value.contains(&&*text)) || is_option;
        if !compiling || ended || !is_clangs {
            return arg;
        }
        let mut long = OsString::from("--clang=");
        long.push(arg);
        long
    })
}

/// `matches` are those that `args` came from.
pub(crate) fn run(args: Args, matches: &ArgMatches) -> anyhow::Result<()> {
    let language = match args.language {
        Some(LanguageName::Opencl) => Language::OpenCl,
        Some(LanguageName::Hip) => Language::Hip,
        None => Language::from_path(&args.source).with_context(|| {
            format!(
                "cannot tell the language of {} by its extension; add `-x opencl` or `-x hip`",
                args.source.display()
            )
        })?,
    };
    let source = Source::file(language, &args.source)?;
    // Writing through a link replaces the file that it names, and keeps the link.
    let destination = fs::canonicalize(&args.output).unwrap_or_else(|_| args.output.clone());
    if fs::canonicalize(&args.source).is_ok_and(|source| source == destination) {
        bail!(
            "the output {} is the source file; name another",
            args.output.display()
        );
    }
    if destination.is_file() && is_source(&destination) {
        bail!(
            "the output {} looks like a source file; name another, or remove it first",
            args.output.display()
        );
    }

    let mut options = CompileOptions::new(match args.target {
        Some(target) => target.parse()?,
        None => Compiler::new().default_target()?,
    });
    if let Some(version) = args.code_object_version {
        options = options.code_object_version(version);
    }
    // Whether a macro is defined depends on the order of these.
    let mut pairs = BTreeMap::new();
    for (option, id, values) in [
        ("-D", "define", args.define),
        ("-U", "undefine", args.undefine),
        ("-I", "include", args.include),
    ] {
        let placed = matches.indices_of(id).into_iter().flatten().zip(values);
        let placed = placed.filter(|(_, value)| !value.is_empty());
        pairs.extend(placed.map(|(index, value)| (index, [option.into(), value])));
    }
    let options = options
        .args(pairs.into_values().flatten())
        .args(args.optimise.map(|level| format!("-O{level}")))
        .args((args.debug > 0).then_some("-g"))
        .args(args.clang)
        .args(args.rest);
    let compiled = Compiler::new().compile(&source, &options)?;
    diagnostic(&compiled.log);
    crate::output::write(&args.output, &compiled.code_object)
}
