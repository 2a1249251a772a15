//! The fat binaries that a program's constructors register, and the host addresses that stand for
//! their kernels and variables. Registering starts no runtime: a binary is loaded on first use.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{Arc, Mutex};

use ironwave_api_hip::{DevicePtr, ErrorCode, Function, Hip, Module, Result};

use crate::entry::{entry_points, explain};
use crate::image;
use crate::param::{In, Opt, Out};
use crate::process::{Process, lock, process, started};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Kernel,
    Variable,
    /// The device's variable of this name is a pointer to these bytes.
    Managed(DevicePtr, usize),
}

#[derive(Clone)]
struct Symbol {
    binary: usize,
    name: Arc<str>,
    kind: Kind,
}

/// The address of a wrapper, which stays valid until its library is closed.
#[derive(Clone, Copy)]
struct Wrapper(In<u8>);

// SAFETY: it points to constant data.
unsafe impl Send for Wrapper {}

struct Registry {
    count: usize,
    binaries: BTreeMap<usize, Wrapper>,
    /// Unregistered binaries. The compiler unregisters one before its static objects are destroyed.
    retired: Vec<usize>,
    /// Several binaries can have one template's kernel. The first that is still there serves.
    symbols: BTreeMap<DevicePtr, Vec<Symbol>>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    count: 0,
    binaries: BTreeMap::new(),
    retired: Vec::new(),
    symbols: BTreeMap::new(),
});

/// What a runtime has made of the registry. Lock it first.
#[derive(Default)]
pub(crate) struct Loaded {
    modules: BTreeMap<usize, Result<Module>>,
    kernels: BTreeMap<DevicePtr, Function>,
}

impl Registry {
    /// Each `__managed__` variable once, with its storage.
    fn managed(&self) -> Vec<(Symbol, DevicePtr, usize)> {
        let all = self.symbols.iter();
        let all = all.flat_map(|(key, symbols)| symbols.iter().map(move |symbol| (*key, symbol)));
        let stored = all.filter_map(|(key, symbol)| match symbol.kind {
            Kind::Managed(storage, size) if storage == key => Some((symbol.clone(), storage, size)),
            _ => None,
        });
        stored.collect()
    }
}

impl Loaded {
    fn module(&mut self, hip: &Hip, binary: usize) -> Result<Module> {
        let load = || {
            let registry = lock(&REGISTRY);
            let gone = || ErrorCode::InvalidImage.because("the fat binary's library is closed");
            let wrapper = registry.binaries.get(&binary);
            let wrapper = wrapper.filter(|wrapper| wrapper.0.is_mapped(1));
            let source = image::read(wrapper.ok_or_else(gone)?.0)?;
            let managed = registry.managed();
            drop(registry);
            let module = hip.load_fat_binary(&source)?;
            for (symbol, storage, _) in managed.iter().filter(|m| m.0.binary == binary) {
                match hip.module_init_global(module, &symbol.name, &storage.0.to_le_bytes()) {
                    // The compiler drops a variable that no kernel uses.
                    Err(error) if error.code() == ErrorCode::NotFound => {}
                    result => result?,
                }
            }
            Ok(module)
        };
        self.modules.entry(binary).or_insert_with(load).clone()
    }
}

/// The wrappers of the binaries that are registered, oldest first.
pub(crate) fn wrappers() -> Vec<In<u8>> {
    let registry = lock(&REGISTRY);
    let live = (registry.binaries.iter()).filter(|(binary, _)| !registry.retired.contains(binary));
    live.map(|(_, wrapper)| wrapper.0)
        .filter(|it| it.is_mapped(1))
        .collect()
}

fn symbol(host: DevicePtr) -> Option<Symbol> {
    lock(&REGISTRY).symbols.get(&host)?.first().cloned()
}

/// The kernel that a host function stands for. A `hipFunction_t` stands for itself.
pub(crate) fn kernel(host: DevicePtr) -> Result<Function> {
    let Process { hip, loaded, .. } = process()?;
    let mut loaded = lock(loaded);
    if let Some(&known) = loaded.kernels.get(&host) {
        return Ok(known);
    }
    let unknown = |cause: String| ErrorCode::InvalidDeviceFunction.because(cause);
    let Some(symbol) = symbol(host).filter(|symbol| symbol.kind == Kind::Kernel) else {
        let function = Function::from_raw(host.0 as usize);
        let checked = hip.with_func_info(function, |_| function);
        return checked.map_err(|_| unknown("the pointer is not a `__global__` function".into()));
    };
    let module = loaded.module(hip, symbol.binary)?;
    let function = hip.module_get_function(module, &symbol.name);
    let function = function.map_err(|error| unknown(error.reason().into()))?;
    loaded.kernels.insert(host, function);
    Ok(function)
}

/// The same for a launch. The checks hear of a failure, which few programs look for.
pub(crate) fn kernel_to_launch(host: DevicePtr) -> Result<Function> {
    let hip = &process()?.hip;
    kernel(host).inspect_err(|error| {
        // Machine code fails to build only by an injected fault, and then the launch is correct.
        if error.code() != ErrorCode::InvalidSource {
            let name = symbol(host).map(|symbol| symbol.name);
            hip.note_refused_launch(Function::from_raw(0), name.as_deref(), error);
        }
    })
}

/// The inverse of [`kernel`].
pub(crate) fn host_function(function: Function) -> Result<DevicePtr> {
    let loaded = lock(&process()?.loaded);
    let found = loaded.kernels.iter().find(|(_, known)| **known == function);
    Ok(found.map_or(DevicePtr(function.as_raw() as u64), |(host, _)| *host))
}

/// The address and the size, on the current device, of the variable that `host` stands for.
pub(crate) fn variable(host: DevicePtr) -> Result<(DevicePtr, usize)> {
    let Process { hip, loaded, .. } = process()?;
    let unknown = |cause: String| ErrorCode::InvalidSymbol.because(cause);
    match symbol(host) {
        Some(Symbol {
            kind: Kind::Managed(storage, size),
            ..
        }) => Ok((storage, size)),
        Some(Symbol {
            kind: Kind::Variable,
            binary,
            name,
        }) => {
            let module = lock(loaded).module(hip, binary)?;
            let found = hip.module_get_global(module, &name);
            found.map_err(|error| unknown(error.reason().into()))
        }
        _ => Err(unknown("the pointer is not a device variable".into())),
    }
}

fn share(hip: &Hip, storage: DevicePtr, size: usize) {
    // SAFETY: the storage is never freed, and only C refers to it.
    if let Err(error) = unsafe { hip.register_managed_var(storage.as_ptr(), size) } {
        explain("__hipRegisterManagedVar", &error);
    }
}

/// Tells a new runtime about the `__managed__` variables so far.
pub(crate) fn share_managed_variables(hip: &Hip) {
    let managed = lock(&REGISTRY).managed();
    managed
        .into_iter()
        .for_each(|(_, at, size)| share(hip, at, size));
}

fn register(binary: usize, host: DevicePtr, name: In<c_char>, kind: Kind) -> Result {
    let name = name.text()?.into();
    let mut registry = lock(&REGISTRY);
    registry
        .symbols
        .entry(host)
        .or_default()
        .push(Symbol { binary, name, kind });
    Ok(())
}

/// Forgets the unregistered binaries, whose addresses a new library may have taken.
fn forget_retired() {
    if lock(&REGISTRY).retired.is_empty() {
        return;
    }
    let mut loaded = started().map(|process| (&process.hip, lock(&process.loaded)));
    let mut registry = lock(&REGISTRY);
    let retired = std::mem::take(&mut registry.retired);
    registry
        .binaries
        .retain(|binary, _| !retired.contains(binary));
    registry.symbols.retain(|_, symbols| {
        symbols.retain(|symbol| !retired.contains(&symbol.binary));
        !symbols.is_empty()
    });
    if let Some((hip, loaded)) = &mut loaded {
        loaded.kernels.clear();
        for module in retired
            .iter()
            .filter_map(|b| loaded.modules.remove(b)?.ok())
        {
            let _ = hip.module_unload(module);
        }
    }
}

fn new_storage(initial: &[u8], align: usize) -> Result<DevicePtr> {
    let layout = Layout::from_size_align(initial.len().max(1), align.max(256));
    // SAFETY: the size is not zero.
    let storage = layout.map_or(std::ptr::null_mut(), |layout| unsafe {
        alloc::alloc_zeroed(layout)
    });
    ErrorCode::OutOfMemory.unless(!storage.is_null(), "a managed variable does not fit")?;
    // SAFETY: the storage is new, and large enough.
    unsafe { storage.copy_from_nonoverlapping(initial.as_ptr(), initial.len()) };
    Ok(storage.into())
}

entry_points! {
    "Fat binaries";

    fn __hipRegisterFatBinary(wrapper: In<u8>) -> usize {
        forget_retired();
        let mut registry = lock(&REGISTRY);
        registry.count += 1;
        let binary = registry.count;
        registry.binaries.insert(binary, Wrapper(wrapper));
        Ok(binary)
    }

    fn __hipRegisterFunction(binary: usize, host: DevicePtr, _stub: usize, name: In<c_char>) -> () {
        register(binary, host, name, Kind::Kernel)
    }

    fn __hipRegisterVar | __hipRegisterTexture | __hipRegisterSurface(
        binary: usize, host: DevicePtr, _host_name: usize, name: In<c_char>,
    ) -> () {
        register(binary, host, name, Kind::Variable)
    }

    fn __hipRegisterManagedVar(
        binary: usize, pointer: Out<DevicePtr>, initial: Opt<u8>, name: In<c_char>, size: usize,
        align: u32,
    ) -> () {
        // An inline variable is registered by each binary that has it.
        let kind = match symbol(pointer.address()) {
            Some(known) => known.kind,
            None => {
                let storage = new_storage(initial.bytes(size)?, align as usize)?;
                pointer.set(storage)?;
                started().inspect(|process| share(&process.hip, storage, size));
                Kind::Managed(storage, size)
            }
        };
        register(binary, pointer.address(), name, kind)?;
        register(binary, pointer.get()?, name, kind)
    }

    /// Waits for outstanding work. The binary's static destructors can still launch its kernels.
    fn __hipUnregisterFatBinary(binary: usize) -> () {
        // The work may call into the library that is going.
        started().map(Process::drain);
        let mut registry = lock(&REGISTRY);
        registry.retired.push(binary);
        for symbols in registry.symbols.values_mut() {
            symbols.sort_by_key(|symbol| symbol.binary == binary);
        }
        Ok(())
    }
}
