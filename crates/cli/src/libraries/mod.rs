//! Finding Ironwave's C libraries.

#[cfg(all(feature = "embed", target_os = "linux", target_env = "gnu"))]
mod embedded;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ironwave_redirect::{AUDIT, HOOKS, ICD, NAMES, PRELOAD};

use crate::store::{self, Entry, Layout};

/// glibc skips a longer entry of `LD_AUDIT` without a word.
const MAX_AUDIT_PATH: usize = 254;

/// A directory with the hooks, and with the libraries under their installed names.
pub(crate) struct Libraries(PathBuf);

impl Libraries {
    /// Takes those that cargo built with the program, or those inside it, or those installed with it.
    pub fn find() -> anyhow::Result<Self> {
        let has_hooks = HOOKS.iter().all(|(_, bytes)| !bytes.is_empty());
        ensure!(
            has_hooks,
            "this needs Linux with glibc, on x86-64 or AArch64"
        );
        let program = std::env::current_exe();
        let program = program.context("cannot find the ironwave program's own file")?;
        let beside = program.parent().unwrap_or(&program);
        // Cargo brings the copies beside the program up to date only if it is asked for them.
        let built = [beside.join("deps"), beside.into()];
        let is_in_cargos = beside.join(".cargo-lock").exists();
        let is_built = |directory: &PathBuf| is_in_cargos && directory.join(ICD).is_file();
        if let Some(directory) = built.into_iter().find(is_built) {
            let layout = layout(directory);
            return store::provide(store::hash(&layout), &layout).map(Self);
        }
        #[cfg(all(feature = "embed", target_os = "linux", target_env = "gnu"))]
        if let Some(directory) = embedded::unpack()? {
            return Ok(Self(directory));
        }
        let directory = beside.with_file_name("lib/ironwave");
        for library in [AUDIT, PRELOAD, ICD].map(|name| directory.join(name)) {
            ensure!(
                library.is_file(),
                "{} is missing; install Ironwave with no `--debug` or `--no-default-features`, or \
                 keep `bin` and `lib` together",
                library.display()
            );
        }
        let advice = || format!("move Ironwave from {}", directory.display());
        ensure_loadable(&directory).with_context(advice)?;
        Ok(Self(directory))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

/// The hooks, and a link under each installed name to the file that cargo has built in `built`.
fn layout(built: PathBuf) -> Layout {
    let hooks = HOOKS.map(|(name, bytes)| (name.into(), Entry::File(bytes.into())));
    let links = NAMES.map(|(name, file)| (name.into(), Entry::Link(built.join(file))));
    hooks.into_iter().chain(links).collect()
}

/// Fails unless `LD_AUDIT` can name a library in `directory`.
pub(crate) fn ensure_loadable(directory: &Path) -> anyhow::Result<()> {
    let path = directory.join(AUDIT).into_os_string();
    let refusal = "the dynamic loader cannot take a path that";
    ensure!(path.len() <= MAX_AUDIT_PATH, "{refusal} is so long");
    let has_colon = path.as_encoded_bytes().contains(&b':');
    ensure!(!has_colon, "{refusal} has a colon");
    Ok(())
}
