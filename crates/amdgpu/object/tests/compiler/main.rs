//! The compiler driver and its cache, against the installed clang.

mod abuse;
mod cache;
mod discovery;
mod languages;
mod rtc;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use ironwave_amdgpu::{
    CodeObject, CompileError, CompileOptions, Compiled, Compiler, Language, Source, Target,
};
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

const EMPTY: &str = "kernel void k() {}";

/// What a test needs, and whether it is installed.
#[derive(Clone, Copy)]
struct Need(&'static str, bool);

struct Tools {
    nothing: Need,
    clang: Need,
    hip: Need,
    bundler: Need,
}

fn trial(name: &str, Need(reason, present): Need, test: fn(Fixture)) -> Trial {
    let trial = Trial::test(name, move || {
        test(Fixture::new());
        Ok(())
    });
    if present {
        trial
    } else {
        trial.with_kind(reason).with_ignored_flag(true)
    }
}

macro_rules! trials {
    ($need:expr => $($test:ident),+ $(,)?) => {
        [$($crate::trial(stringify!($test), $need, $test)),+]
    };
}
pub(crate) use trials;

fn clang(language: Language) -> Option<PathBuf> {
    Compiler::new().find(language, &Target::gfx90a()).ok()
}

/// A program that was installed with the clang in use.
fn beside_clang(name: &str) -> Option<PathBuf> {
    Some(
        fs::canonicalize(clang(Language::OpenCl)?)
            .ok()?
            .with_file_name(name),
    )
    .filter(|path| path.is_file())
}

fn main() {
    abuse::act_as_child();
    // Older compilers lack printf and code object version 6.
    let version_6 = CompileOptions::new(Target::gfx90a()).code_object_version(6);
    let recent = Compiler::new()
        .compile(&Source::text(Language::OpenCl, EMPTY), &version_6)
        .is_ok();
    let tools = Tools {
        nothing: Need("", true),
        clang: Need("needs clang 19 or later", recent),
        hip: Need(
            "needs clang and HIP's headers",
            clang(Language::Hip).is_some(),
        ),
        bundler: Need(
            "needs clang-offload-bundler 19 or later",
            recent && beside_clang("clang-offload-bundler").is_some(),
        ),
    };
    let trials = [
        languages::trials,
        cache::trials,
        discovery::trials,
        abuse::trials,
        rtc::trials,
    ]
    .iter()
    .flat_map(|list| list(&tools))
    .collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// A directory with an awkward name, and a compiler whose cache is in it.
struct Fixture {
    dir: TempDir,
    variables: Vec<(OsString, OsString)>,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::Builder::new()
            .prefix("caf\u{e9} $x; #")
            .tempdir()
            .unwrap();
        let mut fixture = Self {
            dir,
            variables: std::env::vars_os().collect(),
        };
        fixture.set("IRONWAVE_CACHE_DIR", fixture.path("cache"));
        fixture.set("IRONWAVE_CACHE_MIB", "");
        fixture
    }

    fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.push((name.into(), value.as_ref().into()));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn compiler(&self) -> Compiler {
        Compiler::with_environment(self.variables.clone())
    }

    fn compile(&self, source: &Source, options: &str) -> Result<Compiled, CompileError> {
        self.compiler().compile(
            source,
            &CompileOptions::new(Target::gfx90a()).args(shlex::split(options).unwrap()),
        )
    }

    fn opencl(&self, text: &str, options: &str) -> Result<Compiled, CompileError> {
        self.compile(&Source::text(Language::OpenCl, text), options)
    }

    /// The option that searches a directory of the fixture for headers.
    fn include(&self, name: &str) -> String {
        format!(" -I \"{}\" ", self.path(name).display())
    }
}

fn file(path: &Path) -> Source {
    Source::file(Language::from_path(path).unwrap(), path).unwrap()
}

fn load(compiled: &Compiled) -> CodeObject {
    CodeObject::parse(&compiled.code_object, &Target::gfx90a()).unwrap()
}

/// The first kernel's name, through which tests see what the preprocessor did.
fn name(compiled: &Compiled) -> String {
    load(compiled).kernels()[0].name.clone()
}

#[track_caller]
fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(
        parts.iter().all(|part| text.contains(part)),
        "expected {parts:?} in: {text}"
    );
}
