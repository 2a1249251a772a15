//! AMD's loader extension, by which runtimes and tools learn where code lies.

use crate::agent::Agent;
use crate::executable::read_file;
use crate::pointers::{Data, Info, Out, Visitor, visit};
use crate::status::{Status, ensure, require};

/// The functions of `hsa_ven_amd_loader_1_03_pfn_t`.
pub(crate) fn table() -> Vec<usize> {
    let functions = [
        hsa_ven_amd_loader_query_host_address as *const (),
        hsa_ven_amd_loader_query_segment_descriptors as _,
        hsa_ven_amd_loader_query_executable as _,
        hsa_ven_amd_loader_executable_iterate_loaded_code_objects as _,
        hsa_ven_amd_loader_loaded_code_object_get_info as _,
        hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size as _,
        hsa_ven_amd_loader_iterate_executables as _,
    ];
    functions.map(|it| it.expose_provenance()).into()
}

/// Each code object is kept in memory, wherever it was read from.
const IN_MEMORY: u32 = 2;

entry_points! {
    fn hsa_ven_amd_loader_query_host_address(hsa, address: u64, host: Out<*const u8>) {
        let loaded = hsa.loader().at(address).ok_or(Status::INVALID_ARGUMENT)?;
        let image = loaded.image.get_or_init(|| loaded.object.relocate(loaded.base));
        host.set(image.get((address - loaded.base) as usize).ok_or(Status::INVALID_ARGUMENT)?)
    }

    fn hsa_ven_amd_loader_query_segment_descriptors(hsa, descriptors: Out<[u64; 8]>, count: Out<usize>) {
        let loader = hsa.loader();
        let all = Vec::from_iter(loader.loaded.values().map(|it| {
            let (agent, file) = (Agent::Gpu(it.gpu).handle(), it.object.elf());
            let (start, size) = (file.as_ptr().expose_provenance() as u64, file.len() as u64);
            [agent, it.executable, IN_MEMORY.into(), start, size, 0, it.base, it.object.image_size()]
        }));
        require((count.get()? == 0) == descriptors.is_null())?;
        if descriptors.is_null() {
            return count.set(all.len());
        }
        ensure(count.get()? == all.len(), Status::INCOMPATIBLE_ARGUMENTS)?;
        descriptors.set_all(&all)
    }

    fn hsa_ven_amd_loader_query_executable(hsa, address: u64, executable: Out<u64>) {
        executable.set(hsa.loader().at(address).ok_or(Status::INVALID_ARGUMENT)?.executable)
    }

    fn hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
        hsa, executable: u64, visitor: Option<extern "C" fn(u64, u64, Data) -> Status>, data: Data,
    ) {
        let objects = hsa.loader().executable(executable)?.objects.clone();
        let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
        objects.iter().try_for_each(|it| visitor(executable, it.base, data).into_result())
    }

    fn hsa_ven_amd_loader_loaded_code_object_get_info(hsa, handle: u64, attribute: u32, value: Info) {
        const FOR_AN_AGENT: u32 = 2;
        let loaded = hsa.loader().loaded.get(&handle).cloned().ok_or(Status::INVALID_CODE_OBJECT)?;
        let (start, size) = (loaded.object.elf().as_ptr().expose_provenance(), loaded.object.elf().len());
        let uri = format!("memory://{}#offset={start:#x}&size={size}", std::process::id());
        match attribute {
            1 => value.put(loaded.executable),
            2 => value.put(FOR_AN_AGENT),
            3 => value.put(Agent::Gpu(loaded.gpu).handle()),
            4 => value.put(IN_MEMORY),
            5 => value.put(start),
            6 => value.put(size),
            // An image starts at offset 0, so its base is also how far it has been moved.
            8 | 9 => value.put(loaded.base),
            10 => value.put(loaded.object.image_size()),
            11 => value.put(uri.len() as u32),
            12 => value.set_all(uri.as_bytes()),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
        hsa, file: i32, offset: u64, size: u64, reader: Out<u64>,
    ) {
        reader.make(|| read_file(hsa, file, Some((offset, size))))
    }

    fn hsa_ven_amd_loader_iterate_executables(hsa, visitor: Visitor, data: Data) {
        let handles = Vec::from_iter(hsa.loader().executables.keys().copied());
        visit(handles, visitor, data)
    }
}
