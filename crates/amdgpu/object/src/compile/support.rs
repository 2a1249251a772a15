//! Which of the installed toolchains can compile for a target, and what to install if none can.

use super::environment::Environment;
use super::toolchain::Toolchain;
use super::{CompileError, Language, discover};
use crate::{Model, Target};

/// What compiles for every simulated target.
const CLANG: &str = "on Debian run `apt install clang-22 lld-22`";
const LIBRARIES: &str = "run `conda install -c conda-forge rocm-device-libs=6.4.3` in the active \
    environment, or set IRONWAVE_DEVICE_LIBS to the directory of such an ocml.bc";
const HEADERS: &str = "run `conda install -c conda-forge hip-runtime-amd` in the active \
    environment, or set IRONWAVE_HIP_PATH to the directory above such an include/hip";

/// The toolchains that are new enough for `target`, the most promising first. There is at least one.
pub(super) fn toolchains(
    env: &Environment,
    language: Language,
    target: &Target,
) -> Result<Vec<Toolchain>, CompileError> {
    let mut all = discover::toolchains(env, language)?;
    let Some((clang, (major, minor))) = oldest(target) else {
        return Ok(all);
    };
    let lacks = |toolchain: &Toolchain| lacks(toolchain, target, (clang, (major, minor)));
    let fewest = all.iter().map(lacks).min_by_key(Vec::len);
    let (problems, remedies): (Vec<_>, Vec<_>) = fewest.into_iter().flatten().unzip();
    if !problems.is_empty() {
        let (problems, remedies) = (problems.join(", and "), remedies.join("; and "));
        return Err(CompileError::missing(
            format!("cannot compile for {}: {problems}", target.processor()),
            format!("{remedies}. ROCm {major}.{minor} or later has all of it"),
        ));
    }
    all.retain(|toolchain| lacks(toolchain).is_empty());
    Ok(all)
}

/// The first clang and the first ROCm that know a target.
fn oldest(target: &Target) -> Option<(u32, (u32, u32))> {
    let model = Model::of(target)?;
    Some(match target.is_generic() {
        true => (if model.is_rdna() { 19 } else { 20 }, (6, 4)),
        false => model.since,
    })
}

/// Each part that is too old, and how to get a newer one.
fn lacks(
    toolchain: &Toolchain,
    target: &Target,
    (clang, rocm): (u32, (u32, u32)),
) -> Vec<(String, String)> {
    let mut lacks = Vec::new();
    if toolchain.major < clang {
        let (path, major) = (toolchain.clang.display(), toolchain.major);
        let remedy = format!("for clang {clang} or later, {CLANG}");
        lacks.push((format!("{path} is clang {major}"), remedy));
    }
    let file = format!("oclc_isa_version_{}.bc", target.isa());
    if !toolchain.libraries.join(&file).is_file() {
        let path = toolchain.libraries.display();
        let problem = format!("the device libraries in {path} lack {file}");
        lacks.push((problem, format!("for newer libraries, {LIBRARIES}")));
    }
    // From ROCm 6 on, the headers work with the libraries of later releases.
    let (major, minor) = rocm.min((6, 0));
    if let Some(hip) = toolchain.hip.as_ref()
        && hip.release < (major, minor)
    {
        let (path, version) = (hip.root.display(), &hip.version);
        let remedy = format!("for HIP {major}.{minor} or later, {HEADERS}");
        lacks.push((format!("the headers in {path} are HIP {version}"), remedy));
    }
    lacks
}
