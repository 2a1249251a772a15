//! Turns a source into a checked code object, or into an object to link.

use std::sync::Arc;

use ironwave_amdgpu::{
    CodeObject, CompileError, CompileOptions, Compiled, Compiler, Language, LoadError, Object,
    Target,
};
use ironwave_core::backend::{Code, Device};
use ironwave_core::{Binary, Error, Result, Source, Stage};

/// The instruction set of an AMD device.
pub fn target(device: &dyn Device) -> Result<Target> {
    let target = device.info().target.as_ref().and_then(|it| it.parse().ok());
    target.ok_or_else(|| Error::invalid("device", "it is no AMD GPU"))
}

/// Core's error for a code object that does not load. `name` is that of its source.
pub fn refusal(error: &LoadError, name: Option<&str>) -> Error {
    let text = name.map_or_else(|| error.to_string(), |name| format!("{name}: {error}"));
    match error {
        LoadError::NoCodeForTarget { .. } => Error::WrongTarget(text),
        _ => Error::Binary(text),
    }
}

/// What kind of binary `bytes` are.
pub fn identify(bytes: &[u8], target: &Target) -> Result<Stage> {
    if !Object::recognises(bytes) {
        let parsed = CodeObject::parse(bytes, target);
        parsed.map_err(|error| refusal(&error, None))?;
        return Ok(Stage::Executable);
    }
    let object = Object::parse(bytes, target).map_err(Error::Binary)?;
    Ok(match object.is_library() {
        true => Stage::Library,
        false => Stage::Object,
    })
}

/// Takes `source` to `stage`. `lines` asks for line tables and instrumentation.
pub fn translate(source: &Source, target: &Target, stage: Stage, lines: bool) -> Result<Binary> {
    let options = options(source, target, lines);
    let made = match (source.code(), stage) {
        (_, Stage::Executable) => {
            let (object, log) = executable(source, target, lines)?;
            return Ok(Binary::new(object.elf().to_vec(), log));
        }
        (Code::OpenCl(text), Stage::Object) => {
            Compiler::new().compile_object(&input(source, Language::OpenCl, text), &options)
        }
        (Code::Objects(files), Stage::Library) => {
            Compiler::new().make_library(&objects(files, target)?, &options)
        }
        (code, _) => {
            let reason = format!("{code:?} cannot become a binary of the stage {stage:?}");
            return Err(Error::Unsupported(reason));
        }
    };
    let (object, log) = made.map_err(convert)?;
    Ok(Binary::new(object.to_bytes(), log))
}

/// The code object for `target`, and the compiler's warnings. `lines` is as for [`translate`].
pub fn executable(source: &Source, target: &Target, lines: bool) -> Result<(CodeObject, String)> {
    let parse = |bytes: &[u8]| {
        CodeObject::parse(bytes, target).map_err(|error| refusal(&error, source.name()))
    };
    let options = options(source, target, lines);
    let compile = |language: Language, text: &[u8]| {
        Compiler::new().compile(&input(source, language, text), &options)
    };
    let compiled = match source.code() {
        Code::Binary(bytes) => return Ok((parse(bytes)?, String::new())),
        Code::OpenCl(text) => compile(Language::OpenCl, text),
        Code::Hip(text) => compile(Language::Hip, text),
        Code::Objects(files) => Compiler::new().link_objects(&objects(files, target)?, &options),
        code => {
            return Err(Error::Unsupported(format!(
                "an AMD GPU cannot run {code:?}"
            )));
        }
    };
    let compiled = compiled.map_err(convert)?;
    Ok((parse(&compiled.code_object)?, compiled.log))
}

/// `object` as the checks run it: instrumented, if it was built for that.
pub fn for_checks(object: CodeObject, target: &Target) -> CodeObject {
    let parse =
        |it: Compiled| CodeObject::parse(&it.code_object, target).map_err(|it| it.to_string());
    let compiled = Compiler::new().instrument(&object);
    match compiled.map(|it| it.map_err(|it| it.to_string()).and_then(parse)) {
        Some(Ok(instrumented)) => instrumented,
        Some(Err(reason)) => {
            ironwave_journal::inconclusive(format_args!(
                "code with embedded bitcode cannot be instrumented; IRONWAVE_INSTRUMENT=off checks it as it is: {reason}"
            ));
            object
        }
        None => object,
    }
}

fn input(source: &Source, language: Language, text: &[u8]) -> ironwave_amdgpu::Source {
    let mut input = ironwave_amdgpu::Source::text(language, text);
    if let Some(name) = source.name() {
        input = input.named(name);
    }
    for (name, text) in source.headers() {
        input = input.header(name, text);
    }
    input
}

fn options(source: &Source, target: &Target, lines: bool) -> CompileOptions {
    let mut options = CompileOptions::new(target.clone()).args(source.options());
    if lines {
        options = options.line_tables().instrumented();
    }
    match source.wants_largest_groups() {
        true => options.largest_groups(),
        false => options,
    }
}

fn objects(files: &[Arc<[u8]>], target: &Target) -> Result<Vec<Object>> {
    let parse = |bytes: &Arc<[u8]>| Object::parse(bytes, target).map_err(Error::Binary);
    files.iter().map(parse).collect()
}

fn convert(error: CompileError) -> Error {
    if error.is_environmental() {
        ironwave_journal::inconclusive(&error);
    }
    match error {
        CompileError::Build { log, .. } => Error::Build { log },
        CompileError::MissingTool { .. } => Error::NoCompiler(error.to_string()),
        _ => Error::Build {
            log: error.to_string(),
        },
    }
}
