//! The flag that chooses the simulated GPU, and the choice where there is no flag.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use ironwave::{BackendKind, Options};
use ironwave_amdgpu::{CodeObject, Model, Target};

/// Accepts one target, or for a check a list of them.
pub(crate) fn parse(text: &str) -> Result<String, String> {
    match Model::devices(text)?.is_empty() {
        true => Err("name a target, such as gfx1100".into()),
        false => Ok(text.trim().into()),
    }
}

pub(crate) fn apply(options: Options, target: Option<String>) -> anyhow::Result<Options> {
    let Some(target) = target else {
        return Ok(options);
    };
    let backend = options.backend()?;
    ensure!(
        backend == BackendKind::Sim,
        "--target chooses the simulated GPU, and the backend is `{backend}`"
    );
    Ok(options.with_target(target))
}

/// Refuses a list, for a command that runs on one target.
pub(crate) fn ensure_one(options: &Options) -> anyhow::Result<()> {
    let list = options.target().unwrap_or_default();
    ensure!(
        !Model::devices(&list).is_ok_and(|all| all.len() > 1),
        "`{list}` is several targets, and only `ironwave check` takes more than one"
    );
    Ok(())
}

/// `options`, with the target that the files of a command line ask for unless one is chosen.
///
/// The runtime finds the code of libraries and of children by itself. But only a choice that is made
/// here reaches the driver's files, the tools and hiprtc.
pub(crate) fn for_command(options: &Options, words: &[OsString]) -> Options {
    let is_open = options.target().is_none() && options.backend() == Ok(BackendKind::Sim);
    let files = || {
        let own = Some(of_program(words)).filter(|it| !it.is_empty());
        own.map_or_else(
            || words.iter().skip(1).filter_map(|it| of_file(it)).collect(),
            |it| vec![it],
        )
    };
    match is_open.then(files).and_then(Model::for_program) {
        Some(model) if model != Model::DEFAULT => options.clone().with_target(model.processor),
        _ => options.clone(),
    }
}

/// The targets that the executable of a command line has code for.
pub(crate) fn of_program(words: &[OsString]) -> Vec<Target> {
    let find = |name: &OsString| match name.as_encoded_bytes().contains(&b'/') {
        true => open(&PathBuf::from(name)),
        false => {
            std::env::split_paths(&std::env::var_os("PATH")?).find_map(|it| open(&it.join(name)))
        }
    };
    let file = words.first().and_then(find);
    file.map(CodeObject::targets_of_program).unwrap_or_default()
}

/// Those of an argument that names a code object or a bundle.
fn of_file(word: &OsStr) -> Option<Vec<Target>> {
    let (mut file, mut bytes) = (open(Path::new(word))?, Vec::new());
    (&file).take(64).read_to_end(&mut bytes).ok()?;
    CodeObject::recognises(&bytes)
        .then(|| file.read_to_end(&mut bytes))?
        .ok()?;
    CodeObject::targets(&bytes).ok()
}

/// A pipe or a device is left to the program.
fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path))?.ok()
}
