//! The committed code objects, which let the tests and the demo run with no compiler.
//!
//! Each `kernels/NAME.cl` or `NAME.hip` of a crate has its `NAME.hsaco` beside it, compiled for
//! gfx90a with default options.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ironwave_amdgpu::{CompileOptions, Compiler, Language, Source, Target};

/// A source file that has a committed code object.
pub struct Kernel {
    /// Its path from the workspace's directory.
    pub path: PathBuf,
    /// Its language.
    pub language: Language,
}

fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Every such source. It is an error if a code object has none, or two.
pub fn all() -> Result<Vec<Kernel>> {
    let root = crate::root();
    let mut kernels = Vec::new();
    for dir in (crate::packages()?.iter())
        .filter_map(|package| package["manifest_path"].as_str())
        .map(|manifest| Path::new(manifest).with_file_name("kernels"))
        .filter(|dir| dir.is_dir())
    {
        for path in children(&dir)? {
            let language = match path.extension().and_then(|extension| extension.to_str()) {
                Some("cl") => Language::OpenCl,
                Some("hip") => Language::Hip,
                Some("hsaco") => {
                    let sources = ["cl", "hip"]
                        .iter()
                        .filter(|extension| path.with_extension(extension).exists());
                    ensure!(
                        sources.count() == 1,
                        "{} needs exactly one source",
                        path.display()
                    );
                    continue;
                }
                _ => continue,
            };
            kernels.push(Kernel {
                path: path.strip_prefix(&root)?.into(),
                language,
            });
        }
    }
    Ok(kernels)
}

impl Kernel {
    fn object_path(&self) -> PathBuf {
        crate::root().join(self.path.with_extension("hsaco"))
    }

    /// The committed code object, if there is one.
    pub fn committed(&self) -> Option<Vec<u8>> {
        fs::read(self.object_path()).ok()
    }

    fn compile(&self) -> Result<Vec<u8>> {
        // `assert` records the file's name, which must not depend on where the checkout is.
        let name = self.path.file_name().unwrap_or_default();
        let source = Source::file(self.language, crate::root().join(&self.path))?.named(name);
        let compiled = Compiler::new().compile(&source, &CompileOptions::new(Target::gfx90a()))?;
        Ok(compiled.code_object)
    }

    /// Fails unless the committed code object is what its source compiles to.
    pub fn check(&self) -> Result<()> {
        let path = self.path.with_extension("hsaco");
        ensure!(
            self.committed() == Some(self.compile()?),
            "{} is out of date; run `cargo xtask kernels`",
            path.display()
        );
        Ok(())
    }
}

/// Does `work` for every kernel, so that one failure does not hide the others.
fn for_each(work: impl Fn(&Kernel) -> Result<()>) -> Result<()> {
    let kernels = all()?;
    let errors = kernels.iter().filter_map(|kernel| work(kernel).err());
    let failed = errors.inspect(|error| eprintln!("{error:#}")).count();
    ensure!(
        failed == 0,
        "{failed} of {} code objects are not current",
        kernels.len()
    );
    println!("{} code objects are current", kernels.len());
    Ok(())
}

/// Rewrites the code objects that differ from what their sources compile to.
pub fn rebuild() -> Result<()> {
    for_each(|kernel| {
        let (code, path) = (kernel.compile()?, kernel.object_path());
        if kernel.committed().as_ref() != Some(&code) {
            fs::write(&path, code).with_context(|| format!("cannot write {}", path.display()))?;
            println!("rebuilt {}", kernel.path.with_extension("hsaco").display());
        }
        Ok(())
    })
}

/// Fails unless every code object is current.
pub fn check() -> Result<()> {
    for_each(Kernel::check)
}
