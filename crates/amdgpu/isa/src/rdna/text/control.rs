//! The text of control instructions.

use crate::entry::Entry;
use crate::gfx9::Encoding;
use crate::gfx9::fields::ScalarFields;
use crate::gfx9::text::Line;
use crate::inst::{Control, Opcode, Wait};
use crate::meaning::Type;

/// Prints the operands, unless they are as on gfx9. Says whether it has.
pub(crate) fn print(
    line: &mut Line,
    entry: &Entry,
    encoding: Encoding,
    fields: &ScalarFields,
) -> bool {
    let (bits, generation) = (fields.immediate, line.target.generation());
    let Opcode::Control(control) = entry.opcode else {
        return false;
    };
    let text = match (entry.name, control) {
        ("s_wait_idle", _) => return true,
        ("s_delay_alu", _) => delays(bits),
        ("s_waitcnt_depctr" | "s_wait_alu", _) => dependencies(bits),
        ("s_version", _) => version(bits),
        ("s_denorm_mode" | "s_barrier_wait", _) if bits > 64 => format!("{bits:#x}"),
        ("s_denorm_mode" | "s_barrier_wait", _) => bits.to_string(),
        (_, Control::Wait(Wait::NONE)) => return false,
        (_, Control::Wait(_)) if encoding == Encoding::Sopk => {
            line.registers(fields.dst, 1);
            format!("{bits:#x}")
        }
        (_, Control::Wait(_))
        | ("s_inst_prefetch" | "s_set_inst_prefetch_distance" | "s_clause", _)
        | ("s_round_mode" | "s_ttracedata_imm" | "s_wait_event" | "s_wait_bvhcnt", _) => {
            format!("{bits:#x}")
        }
        (_, Control::Signal | Control::Sleep) if encoding == Encoding::Sop1 => {
            line.source(fields.src[0], Type::U32);
            return true;
        }
        (_, Control::Query { dwords }) => {
            line.registers(fields.dst, dwords);
            message(fields.src[0], generation)
        }
        (_, Control::Message { .. }) if (bits, generation) == (3, 10) => {
            "sendmsg(MSG_GS_DONE, GS_OP_NOP)".into()
        }
        (_, Control::Message { .. }) if generation > 10 => message(bits, generation),
        _ => return false,
    };
    line.operand(text);
    true
}

/// The name of a hardware register, without its `HW_REG_`.
pub(crate) fn register_name(id: u16, generation: u8) -> Option<&'static str> {
    Some(match (id, generation) {
        (1, 12) => "WAVE_MODE",
        (2, 12) => "WAVE_STATUS",
        (4, 12) => "WAVE_STATE_PRIV",
        (5, 12) => "WAVE_GPR_ALLOC",
        (6, 12) => "WAVE_LDS_ALLOC",
        (17, 12) => "WAVE_EXCP_FLAG_PRIV",
        (18, 12) => "WAVE_EXCP_FLAG_USER",
        (19, 12) => "WAVE_TRAP_CTRL",
        (20, 12) => "WAVE_SCRATCH_BASE_LO",
        (21, 12) => "WAVE_SCRATCH_BASE_HI",
        (23, 12) => "WAVE_HW_ID1",
        (24, 12) => "WAVE_HW_ID2",
        (26, 12) => "WAVE_SCHED_MODE",
        (29, 12) => "SHADER_CYCLES_LO",
        (30, 12) => "SHADER_CYCLES_HI",
        (7, _) => "IB_STS",
        (_, 12) => return None,
        (1, _) => "MODE",
        (2, _) => "STATUS",
        (3, _) => "TRAPSTS",
        (5, _) => "GPR_ALLOC",
        (6, _) => "LDS_ALLOC",
        (15, _) => "SH_MEM_BASES",
        (20, _) => "FLAT_SCR_LO",
        (21, _) => "FLAT_SCR_HI",
        (23, _) => "HW_ID1",
        (24, _) => "HW_ID2",
        (29, _) => "SHADER_CYCLES",
        _ => return None,
    })
}

fn message(bits: u16, generation: u8) -> String {
    let name = match (bits, generation) {
        (1, _) => "INTERRUPT",
        (2, _) => "HS_TESSFACTOR",
        (3, _) => "DEALLOC_VGPRS",
        (5, 11) => "STALL_WAVE_GEN",
        (6, 11) => "HALT_WAVES",
        (9, _) => "GS_ALLOC_REQ",
        (128, _) => "RTN_GET_DOORBELL",
        (129, _) => "RTN_GET_DDID",
        (130, _) => "RTN_GET_TMA",
        (131, _) => "RTN_GET_REALTIME",
        (132, _) => "RTN_SAVE_WAVE",
        (133, _) => "RTN_GET_TBA",
        (134, _) => "RTN_GET_TBA_TO_PC",
        (135, 12) => "RTN_GET_SE_AID_ID",
        (..256, _) => return format!("sendmsg({bits}, 0, 0)"),
        _ => return bits.to_string(),
    };
    format!("sendmsg(MSG_{name})")
}

/// What the next instructions depend on.
fn delays(bits: u16) -> String {
    let cause = |id: u16| match id {
        1..=4 => format!("VALU_DEP_{id}"),
        5..=7 => format!("TRANS32_DEP_{}", id - 4),
        8 => "FMA_ACCUM_CYCLE_1".into(),
        _ => format!("SALU_CYCLE_{}", id - 8),
    };
    let parts = [
        ("instid0", bits & 15),
        ("instskip", bits >> 4 & 7),
        ("instid1", bits >> 7 & 15),
    ];
    let parts = parts
        .into_iter()
        .filter(|&(_, value)| value != 0)
        .map(|part| match part {
            ("instskip", 1) => "instskip(NEXT)".into(),
            ("instskip", skip) => format!("instskip(SKIP_{})", skip - 1),
            (name, id) => format!("{name}({})", cause(id)),
        });
    Some(parts.collect::<Vec<_>>().join(" | "))
        .filter(|text| !text.is_empty())
        .unwrap_or("0".into())
}

/// The counters of the ALUs that are waited for, or all if none is.
fn dependencies(bits: u16) -> String {
    const FIELDS: [(&str, u16, u16); 7] = [
        ("hold_cnt", 7, 1),
        ("sa_sdst", 0, 1),
        ("va_vdst", 12, 15),
        ("va_sdst", 9, 7),
        ("va_ssrc", 8, 1),
        ("va_vcc", 1, 1),
        ("vm_vsrc", 2, 7),
    ];
    const USED: u16 = 0xff9f;
    if bits & !USED != 0 {
        return format!("{bits:#x}");
    }
    let waited = FIELDS
        .into_iter()
        .filter(|&(_, first, most)| bits == USED || bits >> first & most != most);
    let names =
        waited.map(|(name, first, most)| format!("depctr_{name}({})", bits >> first & most));
    names.collect::<Vec<_>>().join(" ")
}

fn version(bits: u16) -> String {
    let name = match bits & 0xff {
        _ if bits & 0x1f00 != 0 => return format!("{bits:#x}"),
        0 => "UC_VERSION_GFX7".into(),
        4 => "UC_VERSION_GFX10".into(),
        6 => "UC_VERSION_GFX11".into(),
        9 => "UC_VERSION_GFX12".into(),
        other => other.to_string(),
    };
    let flags = [(13, "W64"), (14, "W32"), (15, "MDP")]
        .into_iter()
        .filter(|&(bit, _)| bits >> bit & 1 == 1);
    flags.fold(name, |text, (_, flag)| match text.contains('|') {
        true => format!("({text})|UC_VERSION_{flag}_BIT"),
        false => format!("{text}|UC_VERSION_{flag}_BIT"),
    })
}
