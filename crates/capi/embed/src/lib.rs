//! Puts the shared libraries of a crate's dependencies inside that crate.
//!
//! `cargo install` keeps only programs. But cargo builds every crate type of a dependency, so the
//! `cdylib` of one lies beside the `rlib` that the compiler's `--extern` names. A build script that
//! ran a second cargo would compile the runtime twice, would not know of `--offline` or `--locked`,
//! and could not work from a registry.

#![forbid(unsafe_code)]

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use proc_macro::{Literal, TokenStream, TokenTree};

/// Takes names of dependencies that are both `cdylib` and `rlib`, and gives
/// `(u64, &[(&str, &[u8])])`: a hash of the libraries, and the file name and bytes of each.
///
/// The list is empty in a type check, and in an unoptimised build of a checkout.
#[proc_macro]
pub fn cdylibs(input: TokenStream) -> TokenStream {
    let arguments = compiler_arguments();
    let is_wanted = !is_everyday(&arguments);
    let names = input.into_iter().filter_map(|token| match token {
        TokenTree::Ident(name) if is_wanted => Some(name.to_string()),
        _ => None,
    });
    let code = expand(names, &arguments)
        .unwrap_or_else(|reason| format!("compile_error!({})", Literal::string(&reason)));
    code.parse().expect("the code is made of valid literals")
}

/// Whether this build is for work on the code, which should not wait for the copying.
fn is_everyday(arguments: &[String]) -> bool {
    let directory = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // Cargo leaves this file in the sources that it has fetched.
    let is_fetched = directory
        .ancestors()
        .any(|it| it.join(".cargo-ok").exists());
    !is_fetched && !arguments.iter().any(|it| it.starts_with("opt-level="))
}

fn expand(names: impl Iterator<Item = String>, arguments: &[String]) -> Result<String, String> {
    let (mut hasher, mut files) = (DefaultHasher::new(), String::new());
    for name in names {
        let (option, file) = (format!("{name}="), format!("lib{name}.so"));
        let rlib = arguments.iter().find_map(|it| it.strip_prefix(&option));
        let Some(stem) = rlib.and_then(|rlib| rlib.strip_suffix(".rlib")) else {
            continue;
        };
        let path = format!("{stem}.so");
        let bytes = fs::read(&path).map_err(|error| format!("cannot embed {path}: {error}"))?;
        bytes.hash(&mut hasher);
        let (file, path) = (Literal::string(&file), Literal::string(&path));
        files += &format!("({file}, include_bytes!({path})),");
    }
    Ok(format!("({}u64, &[{files}])", hasher.finish()))
}

/// A macro runs inside the compiler. Cargo moves a command line that is too long into an `@FILE`.
fn compiler_arguments() -> Vec<String> {
    let spell_out = |argument: String| match argument.strip_prefix('@').map(fs::read_to_string) {
        Some(Ok(text)) => text.lines().map(String::from).collect(),
        _ => vec![argument],
    };
    let arguments = std::env::args_os().filter_map(|it| it.into_string().ok());
    arguments.flat_map(spell_out).collect()
}
