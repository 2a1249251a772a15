//! Runs clang from source to bitcode, clang again to machine code, and the linker.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::diagnostics::{option_error, separate, write_error};
use super::environment::Environment;
use super::flags::Flags;
use super::headers::Headers;
use super::process::Limits;
use super::rtc::built_in;
use super::toolchain::{Hip, Plan, Toolchain};
use super::workspace::Workspace;
use super::{CompileError, Source, instrument};

pub(super) struct Built {
    pub code_object: Vec<u8>,
    pub log: String,
    /// What the result depends on, if that is known for certain.
    pub headers: Option<Headers>,
}

pub(super) fn build(
    env: &Environment,
    toolchain: &Toolchain,
    plan: &Plan,
    source: &Source,
    flags: &Flags,
) -> Result<Built, CompileError> {
    let workspace = Workspace::new(env, source, &plan.prelude)?;
    let [bitcode, depfile] = ["code.bc", "code.d"].map(|name| workspace.root().join(name));
    let mut run = Run::new(env, &workspace, source.name.to_string_lossy().into());

    let mut front = env.command(&toolchain.clang);
    front.args(&plan.front).arg("-emit-llvm");
    if let Some(library) = &plan.built_in {
        let header = workspace.includes.join(built_in::NAME);
        fs::write(&header, built_in::header(library)?)
            .map_err(CompileError::io("write", &header))?;
        front.arg("-include").arg(header);
    }
    let beside = Path::new(".").join(&source.directory);
    for (option, dir) in [
        ("-iquote", &workspace.includes),
        ("-I", &workspace.includes),
        ("-iquote", &beside),
    ] {
        front.arg(option).arg(dir);
    }
    for (from, to) in [
        (workspace.includes.join(""), Path::new("")),
        (workspace.main.clone(), &source.name),
    ] {
        let mut map = OsString::from("-ffile-prefix-map=");
        map.extend([from.as_os_str(), "=".as_ref(), to.as_os_str()]);
        front.arg(map);
    }
    // `-v` lists the directories searched for headers, and the dependency file the headers read.
    for arg in ["-v", "-sys-header-deps", "-MT", "code", "-dependency-file"] {
        front.args(["-Xclang", arg]);
    }
    front
        .arg("-Xclang")
        .arg(&depfile)
        .args(&flags.front)
        .arg(&workspace.main)
        .arg("-o")
        .arg(&bitcode);
    if flags.is_instrumented {
        front.args(instrument::AS_TEXT);
    }
    let directories = (run.step(&mut front)).map_err(|error| with_advice(error, &toolchain.hip))?;
    let instrumented = match flags.is_instrumented {
        true => instrument::module(env, toolchain, plan, &mut run),
        false => Ok(()),
    };
    let code_object =
        match instrumented.and_then(|()| finish(env, toolchain, plan, flags, &mut run)) {
            // The tests take registers and private memory, so a kernel may build only without them.
            Err(error @ CompileError::Build { .. }) if flags.is_instrumented => {
                let mut plain = flags.clone();
                plain.is_instrumented = false;
                let built = build(env, toolchain, plan, source, &plain)?;
                tracing::warn!("{} is not instrumented: {error}", source.name.display());
                return Ok(built);
            }
            result => result?,
        };
    let depfile = fs::read(&depfile).ok().filter(|_| !directories.is_empty());
    let headers = depfile.and_then(|depfile| Headers::record(&depfile, &directories, &workspace));
    Ok(Built {
        code_object,
        log: run.log,
        headers,
    })
}

/// Says where to get a header of HIP's that the installed release lacks.
fn with_advice(mut error: CompileError, hip: &Option<Hip>) -> CompileError {
    if let (CompileError::Build { log, .. }, Some(hip)) = (&mut error, hip)
        && (log.lines()).any(|line| line.contains("error: 'hip/") && line.ends_with("not found"))
    {
        log.push_str(&format!(
            "note: the headers in {} are those of HIP {}. If a later release has this one, install \
             it (ROCm's package hip-dev, or libamdhip64-dev of a newer Debian or Ubuntu), or set \
             IRONWAVE_HIP_PATH to the directory above its include/hip\n",
            hip.root.join("include").display(),
            hip.version
        ));
    }
    error
}

/// Takes the workspace's `code.bc` to a code object, unless bitcode is what was asked for.
pub(super) fn finish(
    env: &Environment,
    toolchain: &Toolchain,
    plan: &Plan,
    flags: &Flags,
    run: &mut Run<'_>,
) -> Result<Vec<u8>, CompileError> {
    let [bitcode, object, linked] =
        ["code.bc", "code.o", "code.hsaco"].map(|name| run.workspace.root().join(name));
    let read = |path: &Path| fs::read(path).map_err(CompileError::io("read", path));
    if flags.relocatable {
        return read(&bitcode);
    }
    super::adapt::module(env, toolchain, &bitcode, run)?;
    if flags.largest_groups {
        // Clang has no option for this bound in OpenCL C, so the module was written as text.
        let bound = |most: u32| format!(r#""amdgpu-flat-work-group-size"="1,{most}""#);
        let text = String::from_utf8_lossy(&read(&bitcode)?).replace(&bound(256), &bound(1024));
        fs::write(&bitcode, text).map_err(CompileError::io("write", &bitcode))?;
    }
    // The libraries bring code that an optimising pass must remove: an unused `printf`, on which
    // clang 19 crashes, and branches for gfx9, with instructions that RDNA lacks. The program's
    // own functions are marked `optnone`, so stay as they are.
    let is_rdna = flags.target.default_wave_size() == 32;
    let prints = |code: Vec<u8>| memchr::memmem::find(&code, b"__printf_alloc").is_some();
    let tidy = flags.optimisation == "-O0" && (is_rdna || fs::read(&bitcode).is_ok_and(prints));
    let own_library = super::enqueue::library(env, toolchain, flags, &read(&bitcode)?, run)?;
    run.step(
        env.command(&toolchain.clang)
            .args(own_library)
            .args(&plan.back)
            .args(tidy.then_some("-O1"))
            .arg(&bitcode)
            .arg("-o")
            .arg(&object),
    )?;
    run.step(
        env.command(&toolchain.linker)
            .args(["-shared", "--no-undefined"])
            .arg(&object)
            .arg("-o")
            .arg(&linked),
    )?;
    read(&linked)
}

/// The steps so far.
pub(super) struct Run<'a> {
    workspace: &'a Workspace,
    limits: Limits,
    name: String,
    pub log: String,
}

impl<'a> Run<'a> {
    pub fn new(env: &Environment, workspace: &'a Workspace, name: String) -> Self {
        let log = String::new();
        Self {
            workspace,
            limits: Limits::new(env),
            name,
            log,
        }
    }

    /// A file in the workspace.
    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.root().join(name)
    }

    /// Runs one program, and gives the header directories that it listed.
    pub fn step(&mut self, command: &mut Command) -> Result<Vec<PathBuf>, CompileError> {
        let program = PathBuf::from(command.get_program());
        tracing::debug!(?program, args = ?command.get_args().collect::<Vec<_>>(), "running");
        let root = self.workspace.root();
        let (status, output) = match self.limits.run(command.env("TMPDIR", root)) {
            Err(CompileError::Limit { reason }) => {
                let reason = self.workspace.scrub(&reason, &self.name);
                return Err(CompileError::Limit { reason });
            }
            ended => ended?,
        };
        let (diagnostics, directories) = separate(&output);
        let diagnostics = self.workspace.scrub(&diagnostics, &self.name);
        self.log.push_str(&diagnostics);
        if status.success() {
            return Ok(directories);
        }
        if let Some(reason) = option_error(&diagnostics) {
            return Err(CompileError::options(reason));
        }
        if let Some(error) = write_error(&diagnostics) {
            let parent = root.parent().unwrap_or(root);
            return Err(CompileError::io("write in", parent)(error));
        }
        if !diagnostics.contains("error") {
            self.log
                .push_str(&format!("error: {} failed ({status})\n", program.display()));
        }
        Err(CompileError::Build {
            name: self.name.clone(),
            log: std::mem::take(&mut self.log),
        })
    }
}
