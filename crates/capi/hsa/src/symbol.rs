//! The symbols of executables: the descriptors of kernels, and variables.

use std::ffi::c_char;
use std::sync::Arc;

use ironwave_amdgpu::{Kernel, Variable};

use crate::agent::Agent;
use crate::executable::Loaded;
use crate::pointers::{Data, In, Info, Out};
use crate::process::Hsa;
use crate::status::{Result, Status};

/// A symbol's handle is its image's address plus its position there. An image has more bytes than
/// symbols, so the handle lies in it.
fn handles(loaded: &Loaded) -> std::ops::Range<u64> {
    let count = loaded.object.kernels().len() + loaded.object.variables().len();
    loaded.base..loaded.base + count as u64
}

/// The code objects of an executable, for one GPU or for all.
fn objects(hsa: &Hsa, executable: u64, gpu: Option<usize>) -> Result<Vec<Arc<Loaded>>> {
    let mut objects = hsa.loader().executable(executable)?.objects.clone();
    objects.retain(|it| gpu.is_none_or(|gpu| gpu == it.gpu));
    Ok(objects)
}

fn find(hsa: &Hsa, executable: u64, name: &str, agent: Option<u64>) -> Result<u64> {
    let gpu = agent.map(|it| hsa.gpu(it)).transpose()?;
    let objects = objects(hsa, executable, gpu)?;
    // With no agent only a symbol of the whole program is meant, and there is none.
    let mut objects = objects.iter().filter(|_| gpu.is_some());
    let found = objects.find_map(|it| Some(it.base + *it.names.get(name)? as u64));
    found.ok_or(Status::INVALID_SYMBOL_NAME)
}

fn describe_kernel(kernel: &Kernel, base: Option<u64>, attribute: u32, value: &Info) -> Result {
    match attribute {
        0 => value.put(1u32),
        11 => value.put(kernel.kernarg_size),
        12 => value.put(16u32),
        13 => value.put(kernel.group_segment_size),
        14 => value.put(kernel.private_segment_size),
        15 => value.put(kernel.uses_dynamic_stack),
        18 => value.put(0u32),
        22 => value.put(base.map_or(0, |base| base + kernel.descriptor_offset)),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

fn describe_variable(variable: &Variable, attribute: u32, value: &Info) -> Result {
    match attribute {
        // It is a variable, and each agent has its own.
        0 | 6 => value.put(0u32),
        7 => value.put(u32::from(!variable.writable)),
        8 => value.put(1u32 << variable.offset.trailing_zeros().min(8)),
        9 => value.put(variable.size as u32),
        10 => value.put(!variable.writable),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

/// The address of a variable, which copies can name from now on.
fn expose(hsa: &Hsa, loaded: &Loaded, variable: &Variable) -> Result<u64> {
    let address = loaded.base + variable.offset;
    if variable.size > 0 && hsa.memory().find(address).is_none() {
        let buffer = loaded.program.variable(&variable.name, loaded.gpu)?;
        hsa.memory().add_variable(address, buffer, loaded.gpu);
    }
    Ok(address)
}

entry_points! {
    fn hsa_executable_get_symbol_by_name(hsa, executable: u64, name: In<c_char>, agent: In<u64>, symbol: Out<u64>) {
        symbol.set(find(hsa, executable, &name.text()?, agent.get().ok())?)
    }

    fn hsa_executable_get_symbol(
        hsa, executable: u64, _module: In<c_char>, name: In<c_char>, agent: u64, _convention: i32, symbol: Out<u64>,
    ) {
        symbol.set(find(hsa, executable, &name.text()?, Some(agent))?)
    }

    fn hsa_executable_symbol_get_info(hsa, symbol: u64, attribute: u32, value: Info) {
        let loaded = hsa.loader().at(symbol).filter(|it| handles(it).contains(&symbol));
        let loaded = loaded.ok_or(Status::INVALID_EXECUTABLE_SYMBOL)?;
        // Addresses are 0 until the executable is frozen.
        let base = hsa.loader().executable(loaded.executable)?.is_frozen.then_some(loaded.base);
        let (index, kernels) = ((symbol - loaded.base) as usize, loaded.object.kernels());
        let variable = || &loaded.object.variables()[index - kernels.len()];
        let name = || (kernels.get(index)).map_or_else(|| variable().name.clone(), |it| format!("{}.kd", it.name));
        match (attribute, kernels.get(index)) {
            (1, _) => value.put(name().len() as u32),
            (2, _) => value.set_all(name().as_bytes()),
            // It is in no module, has the program's linkage, and is a definition.
            (3, _) => value.put(0u32),
            (4, _) => Ok(()),
            (5, _) => value.put(1u32),
            (17, _) => value.put(true),
            (20, _) => value.put(Agent::Gpu(loaded.gpu).handle()),
            (_, Some(kernel)) => describe_kernel(kernel, base, attribute, &value),
            (21, None) => value.put(base.map_or(Ok(0), |_| expose(hsa, &loaded, variable()))?),
            (_, None) => describe_variable(variable(), attribute, &value),
        }
    }

    fn hsa_executable_iterate_symbols(
        hsa, executable: u64, visitor: Option<extern "C" fn(u64, u64, Data) -> Status>, data: Data,
    ) {
        let (objects, visitor) = (objects(hsa, executable, None)?, visitor.ok_or(Status::INVALID_ARGUMENT)?);
        (objects.iter().flat_map(|it| handles(it))).try_for_each(|it| visitor(executable, it, data).into_result())
    }

    fn hsa_executable_iterate_agent_symbols(
        hsa, executable: u64, agent: u64, visitor: Option<extern "C" fn(u64, u64, u64, Data) -> Status>, data: Data,
    ) {
        let objects = objects(hsa, executable, Some(hsa.gpu(agent)?))?;
        let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
        (objects.iter().flat_map(|it| handles(it))).try_for_each(|it| visitor(executable, agent, it, data).into_result())
    }

    // Every symbol belongs to an agent.
    fn hsa_executable_iterate_program_symbols(hsa, executable: u64, visitor: usize, _data: Data) {
        objects(hsa, executable, None).and(crate::status::require(visitor != 0))
    }
}
