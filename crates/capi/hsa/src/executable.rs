//! Reading code objects, and loading them into executables.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_char;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use ironwave::{Kernel, Program, sim};
use ironwave_amdgpu::{CodeObject, LoadError};

use crate::pointers::{In, Info, Out};
use crate::process::Hsa;
use crate::status::{Result, Status, ensure, require};

#[derive(Default)]
pub(crate) struct Loader {
    last_handle: u64,
    readers: BTreeMap<u64, Arc<Reader>>,
    pub executables: BTreeMap<u64, Executable>,
    /// By the address of the image, which is also the handle.
    pub loaded: BTreeMap<u64, Arc<Loaded>>,
}

struct Reader {
    bytes: Vec<u8>,
    /// Its code, once some agent has loaded it.
    object: OnceLock<Arc<CodeObject>>,
}

pub(crate) struct Executable {
    profile: u32,
    rounding: u32,
    pub is_frozen: bool,
    pub objects: Vec<Arc<Loaded>>,
}

/// A code object on one GPU.
pub(crate) struct Loaded {
    pub executable: u64,
    pub gpu: usize,
    pub base: u64,
    pub object: Arc<CodeObject>,
    pub program: Program,
    /// The position of each symbol among the kernels and then the variables.
    pub names: HashMap<String, usize>,
    /// By the offsets of their descriptors: their positions, and themselves once they have run.
    kernels: HashMap<u64, (usize, OnceLock<Kernel>)>,
    /// The host's copy of the image, once it has asked for one.
    pub image: OnceLock<Vec<u8>>,
}

impl Loader {
    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        0xe8ec_0000_0000 + self.last_handle
    }

    pub fn executable(&mut self, handle: u64) -> Result<&mut Executable> {
        self.executables
            .get_mut(&handle)
            .ok_or(Status::INVALID_EXECUTABLE)
    }

    /// The code object whose image holds `address`.
    pub fn at(&self, address: u64) -> Option<Arc<Loaded>> {
        let (base, loaded) = self.loaded.range(..=address).next_back()?;
        (address - base < loaded.object.image_size()).then(|| loaded.clone())
    }

    fn add_reader(&mut self, bytes: Vec<u8>) -> u64 {
        let (handle, object) = (self.new_handle(), OnceLock::new());
        self.readers
            .insert(handle, Arc::new(Reader { bytes, object }));
        handle
    }

    fn add_executable(&mut self, profile: u32, rounding: u32, is_frozen: bool) -> Result<u64> {
        require(profile <= 1 && rounding <= 2)?;
        let (handle, objects) = (self.new_handle(), Vec::new());
        self.executables.insert(
            handle,
            Executable {
                profile,
                rounding,
                is_frozen,
                objects,
            },
        );
        Ok(handle)
    }
}

impl Loaded {
    /// The kernel whose descriptor is at `address`, with its metadata.
    pub fn kernel(
        &self,
        address: u64,
    ) -> Option<ironwave::Result<(&Kernel, &ironwave_amdgpu::Kernel)>> {
        let (index, slot) = self.kernels.get(&(address - self.base))?;
        let metadata = &self.object.kernels()[*index];
        let look_up = || {
            self.program
                .kernel(&metadata.name)
                .map(|it| slot.get_or_init(|| it))
        };
        Some(
            slot.get()
                .map_or_else(look_up, Ok)
                .map(|kernel| (kernel, metadata)),
        )
    }
}

impl Reader {
    fn object(&self, hsa: &Hsa) -> Result<Arc<CodeObject>> {
        if let Some(object) = self.object.get() {
            return Ok(object.clone());
        }
        let object = CodeObject::parse(&self.bytes, &hsa.target).map_err(|error| {
            let status = match error {
                LoadError::NoCodeForTarget { .. } => Status::INCOMPATIBLE_ARGUMENTS,
                LoadError::UndefinedSymbol { .. } => Status::VARIABLE_UNDEFINED,
                _ => Status::INVALID_CODE_OBJECT,
            };
            status.because(format_args!("cannot load a code object: {error}"))
        })?;
        Ok(self.object.get_or_init(|| Arc::new(object)).clone())
    }
}

fn load(hsa: &Hsa, executable: u64, gpu: usize, reader: u64) -> Result<u64> {
    ensure(
        !hsa.loader().executable(executable)?.is_frozen,
        Status::FROZEN_EXECUTABLE,
    )?;
    let reader = hsa.loader().readers.get(&reader).cloned();
    let reader = reader.ok_or(Status::INVALID_CODE_OBJECT_READER)?;
    let object = reader.object(hsa)?;
    let code = sim::Executable::new(object.clone());
    let program = hsa.context.build_blocking(&code.source())?;
    let base = code.base().ok_or(Status::ERROR)?;
    let kernels = object.kernels().iter();
    let names = kernels.clone().map(|it| format!("{}.kd", it.name));
    let names = names.chain(object.variables().iter().map(|it| it.name.clone()));
    let by_offset = |(index, it): (usize, &ironwave_amdgpu::Kernel)| {
        (it.descriptor_offset, (index, OnceLock::new()))
    };
    let loaded = Arc::new(Loaded {
        executable,
        gpu,
        base,
        program,
        names: names.zip(0..).collect(),
        kernels: kernels.enumerate().map(by_offset).collect(),
        image: OnceLock::new(),
        object,
    });
    let mut loader = hsa.loader();
    loader.executable(executable)?.objects.push(loaded.clone());
    loader.loaded.insert(base, loaded);
    Ok(base)
}

/// Reads `size` bytes of an open file from `offset` on, or else all of it.
pub(crate) fn read_file(hsa: &Hsa, descriptor: i32, part: Option<(u64, u64)>) -> Result<u64> {
    ensure(descriptor >= 0, Status::INVALID_FILE)?;
    let read = || {
        // SAFETY: it is only duplicated, which fails if it is not open.
        let file = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
        let len = file.metadata()?.len();
        let (offset, size) = part.unwrap_or((0, len));
        if size == 0 || offset.saturating_add(size) > len {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    };
    let bytes = read().or(Err(Status::INVALID_FILE))?;
    Ok(hsa.loader().add_reader(bytes))
}

entry_points! {
    fn hsa_code_object_reader_create_from_memory(hsa, bytes: In<u8>, size: usize, reader: Out<u64>) {
        require(size > 0)?;
        let copy = bytes.list(size)?.to_vec();
        reader.make(|| Ok(hsa.loader().add_reader(copy)))
    }

    fn hsa_code_object_reader_create_from_file(hsa, file: i32, reader: Out<u64>) {
        reader.make(|| read_file(hsa, file, None))
    }

    fn hsa_code_object_reader_destroy(hsa, reader: u64) {
        hsa.loader().readers.remove(&reader).map(drop).ok_or(Status::INVALID_CODE_OBJECT_READER)
    }

    fn hsa_executable_create_alt(hsa, profile: u32, rounding: u32, _options: In<c_char>, executable: Out<u64>) {
        executable.make(|| hsa.loader().add_executable(profile, rounding, false))
    }

    fn hsa_executable_create(hsa, profile: u32, state: u32, _options: In<c_char>, executable: Out<u64>) {
        require(state <= 1)?;
        executable.make(|| hsa.loader().add_executable(profile, 0, state == 1))
    }

    fn hsa_executable_destroy(hsa, executable: u64) {
        let mut loader = hsa.loader();
        let executable = loader.executables.remove(&executable).ok_or(Status::INVALID_EXECUTABLE)?;
        for loaded in &executable.objects {
            loader.loaded.remove(&loaded.base);
            for variable in loaded.object.variables() {
                hsa.memory().remove_variable(loaded.base + variable.offset);
            }
        }
        drop(loader);
        Ok(())
    }

    fn hsa_executable_load_agent_code_object(
        hsa, executable: u64, agent: u64, reader: u64, _options: In<c_char>, loaded: Out<u64>,
    ) {
        let handle = load(hsa, executable, hsa.gpu(agent)?, reader)?;
        if loaded.is_null() { Ok(()) } else { loaded.set(handle) }
    }

    fn hsa_executable_freeze(hsa, executable: u64, _options: In<c_char>) {
        let was_frozen = std::mem::replace(&mut hsa.loader().executable(executable)?.is_frozen, true);
        ensure(!was_frozen, Status::FROZEN_EXECUTABLE)
    }

    fn hsa_executable_get_info(hsa, executable: u64, attribute: u32, value: Info) {
        let mut loader = hsa.loader();
        let executable = loader.executable(executable)?;
        match attribute {
            1 => value.put(executable.profile),
            2 => value.put(u32::from(executable.is_frozen)),
            3 => value.put(executable.rounding),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    // Loading has refused whatever would not be valid.
    fn hsa_executable_validate(hsa, executable: u64, problems: Out<u32>) {
        hsa.loader().executable(executable).and_then(|_| problems.set(0))
    }

    fn hsa_executable_validate_alt(hsa, executable: u64, _options: In<c_char>, problems: Out<u32>) {
        hsa.loader().executable(executable).and_then(|_| problems.set(0))
    }
}
