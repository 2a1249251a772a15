//! Separate compilation.
//!
//! Not every driver can store a compiled object and load it again. So an object is the request
//! that the driver has compiled without error, and linking compiles it once more. It is stored as
//! a [`Container`](super::container::Container) is, behind `IWCLOBJS`.

use std::sync::Arc;

use ironwave_amdgpu::CodeObject;
use ironwave_core::backend::{Code, Program};
use ironwave_core::{Binary, DeviceInfo, Error, Features, Result, Source, Stage};
use serde::{Deserialize, Serialize};

use super::ClProgram;
use super::container::{self, Container};
use super::input::Input;
use super::native::Built;
use super::signature::Signature;
use crate::context::Shared;

const MAGIC: &[u8] = b"IWCLOBJS";

// These two types are stored: a change to them needs a new container version.

#[derive(Serialize, Deserialize)]
struct Archive {
    is_library: bool,
    units: Vec<Unit>,
}

#[derive(Serialize, Deserialize)]
struct Unit {
    text: Vec<u8>,
    name: Option<String>,
    options: Vec<String>,
    headers: Vec<(String, Vec<u8>)>,
}

impl Archive {
    fn decode(bytes: &[u8]) -> Result<Self> {
        let foreign = || Error::Binary("it is not a compiled object or a library".into());
        container::unseal(bytes.strip_prefix(MAGIC).ok_or_else(foreign)?)
    }
}

impl Unit {
    fn new(source: &Source, text: &[u8]) -> Self {
        let header = |(name, text): (&str, &[u8])| (name.to_owned(), text.to_vec());
        Self {
            text: text.to_vec(),
            name: source.name().map(str::to_owned),
            options: source.options().to_vec(),
            headers: source.headers().map(header).collect(),
        }
    }

    fn input(&self) -> Result<Input> {
        let mut source = Source::opencl("");
        if let Some(name) = &self.name {
            source = source.with_name(name);
        }
        source = self.options.iter().fold(source, Source::with_option);
        for (name, text) in &self.headers {
            source = source.with_header(name, text);
        }
        Input::new(&source, &self.text)
    }
}

pub(crate) fn identify(device: &DeviceInfo, bytes: &[u8]) -> Result<Stage> {
    if bytes.starts_with(MAGIC) {
        return Ok(match Archive::decode(bytes)?.is_library {
            true => Stage::Library,
            false => Stage::Object,
        });
    }
    if !(CodeObject::recognises(bytes) && device.features.contains(Features::CODE_OBJECTS)) {
        Container::decode(bytes)?.find(device)?;
    }
    Ok(Stage::Executable)
}

/// `context` has the one device that the result is for.
pub(crate) fn translate(context: Arc<Shared>, source: &Source, stage: Stage) -> Result<Binary> {
    let store =
        |is_library: bool, units: Vec<Unit>| container::seal(MAGIC, &Archive { is_library, units });
    let units = |objects: &[Arc<[u8]>]| -> Result<Vec<Unit>> {
        let archives = objects.iter().map(|bytes| Archive::decode(bytes));
        let archives = archives.collect::<Result<Vec<_>>>()?;
        Ok(archives.into_iter().flat_map(|it| it.units).collect())
    };
    let program = match (source.code(), stage) {
        (Code::OpenCl(text), Stage::Object) => {
            let unit = Unit::new(source, text);
            let log = Built::compile(&context, &unit.input()?)?.log;
            return Ok(Binary::new(store(false, vec![unit])?, log));
        }
        (Code::Objects(objects), Stage::Library) => {
            return Ok(Binary::new(store(true, units(objects)?)?, String::new()));
        }
        (Code::Objects(objects), Stage::Executable) => link(context, &units(objects)?, source)?,
        (_, Stage::Executable) => ClProgram::new(context, source)?,
        (code, _) => {
            let reason = format!("{code:?} cannot become a binary of the stage {stage:?}");
            return Err(Error::Unsupported(reason));
        }
    };
    Ok(Binary::new(program.binary()?, program.log()))
}

fn link(context: Arc<Shared>, units: &[Unit], source: &Source) -> Result<ClProgram> {
    let inputs: Vec<Input> = units.iter().map(Unit::input).collect::<Result<_>>()?;
    let compiled = inputs.iter().map(|input| Built::compile(&context, input));
    let compiled: Vec<Built> = compiled.collect::<Result<_>>()?;
    // PoCL forgets the parameters unless the link asks for them too, which others may refuse.
    let options = source.options().join(" ");
    let built = Built::link(
        &context,
        &compiled,
        &format!("-cl-kernel-arg-info {options}"),
    )
    .or_else(|_| Built::link(&context, &compiled, &options))
    .or_else(|error| Built::link_mended(&context, &inputs, &options).unwrap_or(Err(error)))?;
    Ok(ClProgram {
        signatures: Signature::read_all(&built)?,
        built,
        partial_groups: inputs.iter().all(|input| input.partial_groups),
        context,
    })
}
