//! Turns a source into a checked code object.

use ironwave_amdgpu::{CodeObject, CompileError, CompileOptions, Compiler, Language, Target};
use ironwave_core::backend::Code;
use ironwave_core::{Error, Result, Source};

/// The code object, and the compiler's warnings.
pub(super) fn code_object(source: &Source) -> Result<(CodeObject, String)> {
    let target = Target::gfx90a();
    let parse = |bytes: &[u8]| {
        CodeObject::parse(bytes, &target).map_err(|error| match source.name() {
            Some(name) => Error::Binary(format!("{name}: {error}")),
            None => Error::Binary(error.to_string()),
        })
    };
    let (language, text) = match source.code() {
        Code::Binary(bytes) => return Ok((parse(bytes)?, String::new())),
        Code::OpenCl(text) => (Language::OpenCl, text),
        Code::Hip(text) => (Language::Hip, text),
        code => {
            return Err(Error::Unsupported(format!(
                "the simulator cannot build {code:?}"
            )));
        }
    };
    let mut input = ironwave_amdgpu::Source::text(language, &**text);
    if let Some(name) = source.name() {
        input = input.named(name);
    }
    for (name, text) in source.headers() {
        input = input.header(name, text);
    }
    let options = CompileOptions::new(target.clone()).args(source.options());
    let compiled = Compiler::new().compile(&input, &options);
    let compiled = compiled.map_err(|error| match error {
        CompileError::Build { log, .. } => Error::Build { log },
        CompileError::MissingTool { .. } => Error::NoCompiler(error.to_string()),
        _ => Error::Build {
            log: error.to_string(),
        },
    })?;
    Ok((parse(&compiled.code_object)?, compiled.log))
}
