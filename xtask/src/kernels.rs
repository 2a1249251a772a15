//! The committed code objects, which let the tests and the demo run with no compiler.
//!
//! Each `kernels/NAME.cl` or `NAME.hip` of a crate has its `NAME.hsaco` beside it, compiled for
//! gfx90a with default options. A file `NAME.TARGET.hsaco` is the same for another target; to add
//! one, make it empty and rebuild.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ironwave_amdgpu::{CompileOptions, Compiler, Language, Source, Target};

/// A source file, and a target that it has a committed code object for.
pub struct Kernel {
    /// Its path from the workspace's directory.
    pub path: PathBuf,
    /// Its language.
    pub language: Language,
    /// What it is compiled for.
    pub target: Target,
}

fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Every such source, for each of its targets. It is an error if a code object has none, or two.
pub fn all() -> Result<Vec<Kernel>> {
    let root = crate::root();
    let mut kernels = Vec::new();
    for dir in (crate::packages()?.iter())
        .filter_map(|package| package["manifest_path"].as_str())
        .map(|manifest| Path::new(manifest).with_file_name("kernels"))
        .filter(|dir| dir.is_dir())
    {
        for path in children(&dir)? {
            let kernel = |path: &Path, target| -> Result<Option<Kernel>> {
                let language = match path.extension().and_then(|it| it.to_str()) {
                    Some("cl") => Language::OpenCl,
                    Some("hip") => Language::Hip,
                    _ => return Ok(None),
                };
                let path = path.strip_prefix(&root)?.into();
                Ok(Some(Kernel {
                    path,
                    language,
                    target,
                }))
            };
            kernels.extend(kernel(&path, Target::gfx90a())?);
            if path.extension().is_some_and(|it| it == "hsaco") {
                let stem = path.with_extension("");
                let sources = ["cl", "hip"].map(|it| stem.with_extension(it));
                let sources = Vec::from_iter(sources.iter().filter(|it| it.exists()));
                ensure!(
                    sources.len() == 1,
                    "{} needs exactly one source",
                    path.display()
                );
                if let Some(target) = stem.extension() {
                    kernels.extend(kernel(sources[0], target.to_string_lossy().parse()?)?);
                }
            }
        }
    }
    Ok(kernels)
}

impl Kernel {
    /// The path of its code object, from the workspace's directory.
    pub fn object(&self) -> PathBuf {
        match self.target == Target::gfx90a() {
            true => self.path.with_extension("hsaco"),
            false => self.path.with_extension(format!("{}.hsaco", self.target)),
        }
    }

    fn object_path(&self) -> PathBuf {
        crate::root().join(self.object())
    }

    /// The committed code object, if there is one.
    pub fn committed(&self) -> Option<Vec<u8>> {
        fs::read(self.object_path()).ok()
    }

    fn compile(&self) -> Result<Vec<u8>> {
        // `assert` records the file's name, which must not depend on where the checkout is.
        let name = self.path.file_name().unwrap_or_default();
        let source = Source::file(self.language, crate::root().join(&self.path))?.named(name);
        let compiled =
            Compiler::new().compile(&source, &CompileOptions::new(self.target.clone()))?;
        Ok(compiled.code_object)
    }

    /// Fails unless the committed code object is what its source compiles to.
    pub fn check(&self) -> Result<()> {
        let path = self.object();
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
            println!("rebuilt {}", kernel.object().display());
        }
        Ok(())
    })
}

/// Fails unless every code object is current.
pub fn check() -> Result<()> {
    for_each(Kernel::check)
}
