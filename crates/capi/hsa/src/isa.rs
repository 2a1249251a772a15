//! The one instruction set that all GPUs have, and its wavefronts.

use std::ffi::c_char;

use ironwave_amdgpu::Target;

use crate::pointers::{Data, In, Info, Out, Visitor, visit};
use crate::process::Hsa;
use crate::status::{Result, Status, ensure, require};

pub(crate) const HANDLE: u64 = 0x15a0_0000;
const WAVEFRONT: u64 = HANDLE + 1;
const TRIPLE: &str = "amdgcn-amd-amdhsa--";
/// The most work-items and barriers of a work-group.
pub(crate) const MAX_GROUP: u32 = 1024;
pub(crate) const FBARRIERS: u32 = 32;

fn check(isa: u64) -> Result {
    ensure(isa == HANDLE, Status::INVALID_ISA)
}

fn describe(hsa: &Hsa, attribute: u32, value: &Info) -> Result {
    let name = format!("{TRIPLE}{}\0", hsa.target);
    match attribute {
        0 => value.put(name.len() as u32),
        1 => value.set_all(name.as_bytes()),
        // Its one calling convention: the lanes of a wave, and the waves of a compute unit.
        2 => value.put(1u32),
        3 => value.put(hsa.target.default_wave_size()),
        4 => value.put(32u32),
        // The large model, the base profile, rounding to nearest and fast half precision.
        5 => value.put([0u8, 1]),
        6 => value.put([1u8, 0]),
        7 | 8 => value.put([0u8, 0, 1]),
        9 => value.put(true),
        12 => value.put([MAX_GROUP as u16; 3]),
        13 => value.put(MAX_GROUP),
        14 => value.put([u32::MAX; 3]),
        16 => value.put(u64::MAX),
        17 => value.put(FBARRIERS),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

entry_points! {
    fn hsa_agent_iterate_isas(hsa, agent: u64, visitor: Visitor, data: Data) {
        visit(hsa.agent(agent)?.gpu().map(|_| HANDLE), visitor, data)
    }

    fn hsa_isa_from_name(hsa, name: In<c_char>, isa: Out<u64>) {
        let name = name.text()?;
        let target = name.strip_prefix(TRIPLE).and_then(|it| it.parse::<Target>().ok());
        ensure(target.is_some_and(|it| hsa.target.runs(&it)), Status::INVALID_ISA_NAME)?;
        isa.set(HANDLE)
    }

    fn hsa_isa_get_info_alt(hsa, isa: u64, attribute: u32, value: Info) {
        check(isa).and_then(|()| describe(hsa, attribute, &value))
    }

    fn hsa_isa_get_info(hsa, isa: u64, attribute: u32, index: u32, value: Info) {
        check(isa)?;
        ensure(index == 0, Status::INVALID_INDEX)?;
        describe(hsa, attribute, &value)
    }

    fn hsa_isa_compatible(_, code: u64, agent: u64, result: Out<bool>) {
        check(code).and(check(agent)).and_then(|()| result.set(true))
    }

    fn hsa_isa_get_exception_policies(_, isa: u64, profile: u32, mask: Out<u16>) {
        check(isa).and(require(profile <= 1)).and_then(|()| mask.set(0))
    }

    fn hsa_isa_get_round_method(_, isa: u64, float: u32, flush: u32, method: Out<u32>) {
        const ROUNDS_ONCE: u32 = 1;
        check(isa)?;
        require(matches!((float, flush), (1 | 2 | 4, 1 | 2)))?;
        method.set(ROUNDS_ONCE)
    }

    fn hsa_isa_iterate_wavefronts(_, isa: u64, visitor: Visitor, data: Data) {
        check(isa).and_then(|()| visit([WAVEFRONT], visitor, data))
    }

    fn hsa_wavefront_get_info(hsa, wavefront: u64, attribute: u32, value: Out<u32>) {
        ensure(wavefront == WAVEFRONT, Status::INVALID_WAVEFRONT)?;
        require(attribute == 0)?;
        value.set(hsa.target.default_wave_size())
    }
}
