//! What an instruction reads, writes and does, as far as the checks need it, from its assembly text.

use std::ops::Range;

use ironwave_amdgpu_isa::Code;

const VCC: u16 = 106;
/// A number that no scalar register has.
const SCC: u16 = 125;
const EXEC: u16 = 126;
const VECTOR: u16 = 128;
const ACCUMULATOR: u16 = 384;

/// A set of registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Registers([u128; 5]);

impl Registers {
    pub fn of(registers: Range<u16>) -> Self {
        let mut set = Self::default();
        for register in registers.map(usize::from).filter(|n| *n < 640) {
            set.0[register / 128] |= 1 << (register % 128);
        }
        set
    }

    pub fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|n| self.0[n] | other.0[n]))
    }

    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|n| self.0[n] & !other.0[n]))
    }

    pub fn meets(self, other: Self) -> bool {
        self.without(other) != self
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn scalars(self) -> Self {
        Self([self.0[0], 0, 0, 0, 0])
    }
}

/// What an atomic is typically for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in super::super) enum Update {
    /// Sums and counts.
    Count,
    /// Minima and maxima.
    Extreme,
    /// Exchanges and operations on bits, which take locks and flags.
    Flag,
    CompareSwap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Load,
    Store,
    Atomic(Update),
    Compare,
    Select,
    Move,
    /// Arithmetic on floating-point numbers.
    Float,
    /// Invalidates the cache, as a fence of the device's scope does.
    Invalidate,
    Barrier,
    Branch {
        to: u64,
        is_conditional: bool,
    },
    Call,
    /// A return, or another jump through a register.
    Leave,
    End,
    Other,
}

/// What an instruction does to the active lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mask {
    Keeps,
    Widens,
    /// It may switch lanes off.
    Changes,
}

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub next: u64,
    pub class: Class,
    pub mask: Mask,
    pub reads: Registers,
    /// Those of `reads` whose values it needs, and does not merely carry along.
    pub needs: Registers,
    pub writes: Registers,
    /// The first register of its result, and their number.
    pub result: (u16, u16),
    pub is_scalar: bool,
    /// It addresses global memory and no other.
    pub is_global: bool,
    pub glc: bool,
}

impl Instruction {
    pub fn read(code: &Code, pc: u64) -> Option<Self> {
        let assembly = code.disassemble(pc).ok()?;
        let (text, next) = (&*assembly.text, pc + u64::from(assembly.size));
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let starts = |parts: &[&str]| parts.iter().any(|part| name.starts_with(part));
        let (class, glc) = (classify(name, rest, next), rest.contains(" glc"));
        let is_scalar = name.starts_with("s_");
        let has_result = match class {
            Class::Load => !rest.contains(" lds"),
            Class::Atomic(_) => glc || has(&["_rtn", "append", "consume"]),
            Class::Compare => !is_scalar,
            Class::Store | Class::Leave => false,
            _ => !starts(&["s_setreg", "s_set_gpr", "s_setvskip", "ds_gws"]),
        };
        let keeps_result = has(&["mac_", "c_f32_f16", "c_i32_i", "writelane", "_d16", "_mix"])
            || has(&[
                "_dpp", "cmov", "addk", "mulk", "bitset", "v_swap", "pkaccum",
            ])
            || starts(&["buffer_atomic", "s_atomic", "s_buffer_atomic"])
            || rest.contains("UNUSED_PRESERVE");
        let mut this = Self {
            next,
            class,
            mask: Mask::Keeps,
            reads: Registers::default(),
            needs: Registers::default(),
            writes: Registers::default(),
            result: (0, 0),
            is_scalar,
            is_global: name.starts_with("global_"),
            glc,
        };
        for (index, operand) in rest.split(',').enumerate() {
            let Some(range) = registers(operand) else {
                continue;
            };
            let (set, is_result) = (Registers::of(range.clone()), index == 0 && has_result);
            if is_result {
                (this.writes, this.result) = (set, (range.start, range.len() as u16));
            }
            if !is_result || keeps_result {
                this.reads = this.reads.with(set);
            }
            if !is_result && !has(&["writelane"]) && (range.len() == 1 || has(&["_f64"])) {
                this.needs = this.needs.with(set);
            }
        }
        // The registers of a texel's channels are not the dwords of its memory.
        if starts(&["image_"]) || has(&["_format"]) {
            this.result.1 = 0;
        }
        let scc = Registers::of(SCC..SCC + 1);
        if starts(&["s_cbranch_scc", "s_cselect", "s_cmov", "s_addc", "s_subb"]) {
            this.reads = this.reads.with(scc);
        } else if starts(&["s_cbranch_vcc"]) {
            this.reads = Registers::of(VCC..VCC + 2);
        }
        let sets_scc = [
            "s_cmp", "s_bitcmp", "s_and", "s_or", "s_xor", "s_add", "s_sub",
        ];
        if starts(&sets_scc) || starts(&["s_lsh", "s_ashr", "s_bfe", "s_not", "s_bcnt"]) {
            this.writes = this.writes.with(scc);
        }
        if has(&["saveexec", "wrexec", "v_cmpx"]) || this.result.0 & !1 == EXEC {
            let widens = starts(&["s_or_"]);
            this.mask = if widens { Mask::Widens } else { Mask::Changes };
        }
        Some(this)
    }

    /// The instructions that can follow it in its function.
    pub fn successors(&self) -> impl Iterator<Item = u64> + use<> {
        let pair = match self.class {
            Class::Branch { to, is_conditional } => [is_conditional.then_some(self.next), Some(to)],
            Class::End | Class::Leave => [None; 2],
            _ => [Some(self.next), None],
        };
        pair.into_iter().flatten()
    }

    pub fn is_access(&self) -> bool {
        matches!(self.class, Class::Load | Class::Store | Class::Atomic(_))
    }

    /// Whether the next instruction is sure to follow it.
    pub fn is_straight(&self) -> bool {
        use Class::{Branch, Call, End, Leave};
        !matches!(self.class, Branch { .. } | Call | Leave | End)
    }
}

fn classify(name: &str, operands: &str, next: u64) -> Class {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let starts = |parts: &[&str]| parts.iter().any(|part| name.starts_with(part));
    let is_local = name.starts_with("ds_") && !has(&["permute", "swizzle", "gws", "nop"]);
    match name {
        "s_barrier" => Class::Barrier,
        "s_swappc_b64" | "s_call_b64" => Class::Call,
        "s_setpc_b64" => Class::Leave,
        _ if starts(&["s_endpgm"]) => Class::End,
        _ if starts(&["s_branch", "s_cbranch"]) => match operands.parse::<i32>() {
            Ok(words) => Class::Branch {
                to: next.wrapping_add_signed(i64::from(words as i16) * 4),
                is_conditional: name != "s_branch",
            },
            Err(_) => Class::Leave,
        },
        _ if starts(&["buffer_wbinv", "buffer_inv"]) => Class::Invalidate,
        _ if has(&["_load", "ds_read", "image_sample"]) => Class::Load,
        _ if has(&["_store", "ds_write"]) => Class::Store,
        _ if is_local || has(&["_atomic"]) => Class::Atomic(match () {
            () if has(&["cmpswap", "cmpst"]) => Update::CompareSwap,
            () if has(&["swap", "xchg", "or", "_and"]) => Update::Flag,
            () if has(&["min", "max"]) => Update::Extreme,
            () => Update::Count,
        }),
        _ if starts(&["v_cmp", "s_cmp", "s_bitcmp"]) => Class::Compare,
        _ if starts(&["v_cndmask", "s_cselect"]) => Class::Select,
        _ if starts(&["v_mov_b32_e", "s_mov"]) => Class::Move,
        _ if has(&["_f16", "_f32", "_f64"]) && !has(&["cvt", "rcp_iflag"]) => Class::Float,
        _ => Class::Other,
    }
}

/// The registers that an operand names, such as `-|v3|`, `s[4:7]` or `vcc`.
fn registers(operand: &str) -> Option<Range<u16>> {
    let word = operand.split_whitespace().next()?;
    let word = word.rsplit('(').next()?.trim_matches(['-', '|', ')']);
    let first = match word {
        "vcc" => return Some(VCC..VCC + 2),
        "vcc_lo" => return Some(VCC..VCC + 1),
        "vcc_hi" => return Some(VCC + 1..VCC + 2),
        "exec" | "exec_lo" | "exec_hi" => return Some(EXEC..EXEC + 2),
        _ if word.starts_with('s') => 0,
        _ if word.starts_with('v') => VECTOR,
        _ if word.starts_with('a') => ACCUMULATOR,
        _ => return None,
    };
    let numbers = word[1..].trim_matches(['[', ']']);
    let (low, high) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let number = |text: &str| Some(first + u16::from(text.parse::<u8>().ok()?));
    Some(number(low)?..number(high)? + 1)
}
