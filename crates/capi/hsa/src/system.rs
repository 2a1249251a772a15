//! The system's attributes, its clock and its extensions.

use std::ffi::{CStr, c_char};

use crate::agent::Agent;
use crate::entry::status;
use crate::pointers::{Info, Out};
use crate::process::Hsa;
use crate::status::{Result, Status, require};
use crate::{image, loader};

/// The ticks of the system's clock in a second.
pub(crate) const FREQUENCY: u64 = 1_000_000_000;
const IMAGES: u16 = 1;
const AMD_PROFILER: u16 = 0x200;
const AMD_LOADER: u16 = 0x201;

/// The system's clock. AMD's runtimes compare it with their own reading of `CLOCK_MONOTONIC`.
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * FREQUENCY + time.tv_nsec as u64
}

fn extension_name(extension: u16) -> Result<&'static CStr> {
    Ok(match extension {
        0 => c"HSA_EXTENSION_FINALIZER",
        IMAGES => c"HSA_EXTENSION_IMAGES",
        2 => c"HSA_EXTENSION_PERFORMANCE_COUNTERS",
        3 => c"HSA_EXTENSION_PROFILING_EVENTS",
        AMD_PROFILER => c"HSA_EXTENSION_AMD_PROFILER",
        AMD_LOADER => c"HSA_EXTENSION_AMD_LOADER",
        0x202 => c"HSA_EXTENSION_AMD_AQLPROFILE",
        0x203 => c"HSA_EXTENSION_AMD_PC_SAMPLING",
        _ => return Err(Status::INVALID_ARGUMENT),
    })
}

impl Hsa {
    /// The latest minor version of an extension, for an agent or else for the system.
    fn minor_version(
        &self,
        extension: u16,
        major: u16,
        agent: Option<Agent>,
    ) -> Result<Option<u16>> {
        extension_name(extension)?;
        Ok(match (extension, major, agent) {
            (_, _, Some(Agent::Cpu)) => None,
            (IMAGES, 1, _) if self.model.has_images() => Some(0),
            (AMD_PROFILER, 1, _) => Some(0),
            (AMD_LOADER, 1, _) => Some(3),
            _ => None,
        })
    }

    /// A bit for each extension.
    pub fn extensions(&self, agent: Option<Agent>) -> [u8; 128] {
        let mut bits = [0; 128];
        for extension in [IMAGES, AMD_PROFILER, AMD_LOADER] {
            let is_there = matches!(self.minor_version(extension, 1, agent), Ok(Some(_)));
            bits[usize::from(extension / 8)] |= u8::from(is_there) << (extension % 8);
        }
        bits
    }

    fn extension_table(&self, extension: u16, major: u16) -> Result<Vec<usize>> {
        require(self.minor_version(extension, major, None)?.is_some())?;
        match extension {
            IMAGES => Ok(image::table()),
            AMD_LOADER => Ok(loader::table()),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }
}

fn give_version(latest: Option<u16>, minor: &Out<u16>, result: &Out<bool>) -> Result {
    minor.set(latest.unwrap_or(0))?;
    result.set(latest.is_some())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_status_string(code: Status, text: Out<*const c_char>) -> Status {
    status("hsa_status_string", || {
        text.set(code.text().ok_or(Status::INVALID_ARGUMENT)?.as_ptr())
    })
}

entry_points! {
    fn hsa_system_get_info(hsa, attribute: u32, value: Info) {
        match attribute {
            // The major and the minor version of HSA, and the major one of AMD's extensions.
            0 | 1 | 0x207 => value.put(1u16),
            2 => value.put(now()),
            3 => value.put(FREQUENCY),
            // The longest wait, the byte order and the machine model.
            4 => value.put(u64::MAX),
            5 => value.put(0u32),
            6 => value.put(1u32),
            7 => value.put(hsa.extensions(None)),
            0x200 => value.put(concat!("Ironwave ", env!("CARGO_PKG_VERSION"), "\0").as_ptr() as usize),
            // Shared virtual memory, access to all of it, `mwaitx` and dma-buf.
            0x201..=0x204 => value.put(false),
            // Virtual memory management.
            0x205 => value.put(true),
            0x206 => value.put(hsa.target.xnack() == Some(true)),
            0x208 => value.put(14u16),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_extension_get_name(_, extension: u16, name: Out<*const c_char>) {
        name.set(extension_name(extension)?.as_ptr())
    }

    fn hsa_system_extension_supported(hsa, extension: u16, major: u16, minor: u16, result: Out<bool>) {
        result.set(hsa.minor_version(extension, major, None)? >= Some(minor))
    }

    fn hsa_agent_extension_supported(
        hsa, extension: u16, agent: u64, major: u16, minor: u16, result: Out<bool>,
    ) {
        result.set(hsa.minor_version(extension, major, Some(hsa.agent(agent)?))? >= Some(minor))
    }

    fn hsa_system_major_extension_supported(
        hsa, extension: u16, major: u16, minor: Out<u16>, result: Out<bool>,
    ) {
        give_version(hsa.minor_version(extension, major, None)?, &minor, &result)
    }

    fn hsa_agent_major_extension_supported(
        hsa, extension: u16, agent: u64, major: u16, minor: Out<u16>, result: Out<bool>,
    ) {
        give_version(hsa.minor_version(extension, major, Some(hsa.agent(agent)?))?, &minor, &result)
    }

    fn hsa_system_get_major_extension_table(hsa, extension: u16, major: u16, size: usize, table: Out<usize>) {
        let functions = hsa.extension_table(extension, major)?;
        table.set_all(&functions[..functions.len().min(size / size_of::<usize>())])
    }

    fn hsa_system_get_extension_table(hsa, extension: u16, major: u16, minor: u16, table: Out<usize>) {
        let functions = hsa.extension_table(extension, major)?;
        let counts: &[usize] = if extension == IMAGES { &[10] } else { &[3, 5, 6, 7] };
        table.set_all(&functions[..*counts.get(usize::from(minor)).ok_or(Status::INVALID_ARGUMENT)?])
    }

    // There is no driver whose work could be logged.
    fn hsa_amd_enable_logging(_, _flags: usize, _file: usize) {
        Ok(())
    }
}
