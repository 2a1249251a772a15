//! Finding Ironwave's C libraries.

#[cfg(all(feature = "embed", target_os = "linux", target_env = "gnu"))]
mod embedded;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// The loader's hook that swaps the HIP libraries. It finds them beside itself.
const REDIRECT: &str = "libironwave_redirect.so";
const ICD: &str = "libironwave_cl.so";
/// glibc skips a longer entry of `LD_AUDIT` without a word.
const MAX_AUDIT_PATH: usize = 254;

/// The directory that holds them.
pub(crate) struct Libraries(PathBuf);

impl Libraries {
    /// Takes those that cargo built with the program, or those inside it, or those installed with it.
    pub fn find() -> anyhow::Result<Self> {
        let program = std::env::current_exe();
        let program = program.context("cannot find the ironwave program's own file")?;
        let beside = program.parent().unwrap_or(&program);
        // Cargo brings the copies beside the program up to date only if it is asked for them.
        let built = [beside.join("deps"), beside.into()];
        let is_in_cargos = beside.join(".cargo-lock").exists();
        let is_built = |directory: &PathBuf| is_in_cargos && directory.join(REDIRECT).is_file();
        if let Some(directory) = built.into_iter().find(is_built) {
            return Self::at(directory, "build it with `cargo build`");
        }
        #[cfg(all(feature = "embed", target_os = "linux", target_env = "gnu"))]
        if let Some(directory) = embedded::unpack()? {
            return Ok(Self(directory));
        }
        Self::at(
            beside.with_file_name("lib/ironwave"),
            "install Ironwave with no `--debug` or `--no-default-features`, or keep `bin` and `lib` together",
        )
    }

    fn at(directory: PathBuf, remedy: &str) -> anyhow::Result<Self> {
        for library in [REDIRECT, ICD].map(|name| directory.join(name)) {
            let name = library.display();
            ensure!(library.is_file(), "{name} is missing; {remedy}");
        }
        let advice = || format!("move Ironwave from {}", directory.display());
        ensure_loadable(&directory).with_context(advice)?;
        Ok(Self(directory))
    }

    pub fn redirect(&self) -> PathBuf {
        self.0.join(REDIRECT)
    }

    pub fn icd(&self) -> PathBuf {
        self.0.join(ICD)
    }
}

/// Fails unless `LD_AUDIT` can name a library in `directory`.
fn ensure_loadable(directory: &Path) -> anyhow::Result<()> {
    let path = directory.join(REDIRECT).into_os_string();
    let refusal = "the dynamic loader cannot take a path that";
    ensure!(path.len() <= MAX_AUDIT_PATH, "{refusal} is so long");
    let has_colon = path.as_encoded_bytes().contains(&b':');
    ensure!(!has_colon, "{refusal} has a colon");
    Ok(())
}
