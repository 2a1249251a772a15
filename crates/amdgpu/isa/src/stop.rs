//! Why a wave stopped running.

/// How many instructions a call of [`Wave::run`](crate::Wave::run) may execute. A number is `AtMost`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// No more than these.
    AtMost(u64),
    /// These, and the rest of the straight code that they end in. Compiled code is then never left halfway.
    About(u64),
}

impl From<u64> for Budget {
    fn from(instructions: u64) -> Self {
        Self::AtMost(instructions)
    }
}

/// What one call of [`Wave::run`](crate::Wave::run) did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// The instructions that completed.
    pub executed: u64,
    /// Why no more did.
    pub stop: Stop,
}

/// Why a wave stopped. Each `pc` is the address of the instruction that stopped it.
///
/// After `End`, `Fault` and `Error` the wave stays at that instruction. After the others it stands
/// at the next one, and running it again continues.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The budget is spent.
    Budget,
    /// `s_barrier`: run the wave again when its group has arrived.
    Barrier {
        /// Which barrier.
        pc: u64,
    },
    /// `s_barrier_signal`: the wave has arrived at its group's barrier, and goes on. Its
    /// `s_barrier_wait` then gives [`Stop::Barrier`].
    Signal {
        /// Where.
        pc: u64,
    },
    /// `ds_gws_barrier`: run the wave again when waves of other work-groups have arrived.
    GridBarrier {
        /// Where.
        pc: u64,
        /// How many it waits for.
        others: u32,
    },
    /// `s_endpgm`.
    End,
    /// `s_sleep`: the wave offers its turn.
    Sleep {
        /// About how long it asks to sleep.
        cycles: u32,
    },
    /// `s_sendmsg` or `s_sendmsghalt`.
    Message {
        /// Where.
        pc: u64,
        /// The instruction's immediate; 1 is an interrupt for the host.
        message: u16,
        /// The payload, from M0.
        payload: u32,
        /// Whether the wave asks to halt afterwards.
        halt: bool,
    },
    /// `s_trap`.
    Trap {
        /// Where.
        pc: u64,
        /// 2 is `llvm.trap` (an abort), 3 is `llvm.debugtrap`.
        id: u8,
    },
    /// The [`Memory`](crate::Memory) refused an access.
    Fault {
        /// Where.
        pc: u64,
    },
    /// The next instruction cannot be executed.
    Error(InstructionError),
}

/// Why an instruction has no micro-ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Its operands are not allowed. The text completes "the instruction with ...".
    Illegal(&'static str),
    /// It is not simulated, for this reason.
    Unsupported(&'static str),
}

impl Refusal {
    /// The error for the instruction `name` at `pc`, which starts with `word`.
    pub(crate) fn at(self, pc: u64, word: u32, name: &'static str) -> InstructionError {
        match self {
            Self::Illegal(what) => {
                let what = format!("{name} with {what}");
                InstructionError::Illegal { pc, word, what }
            }
            Self::Unsupported(reason) => InstructionError::Unsupported { pc, name, reason },
        }
    }
}

/// An instruction that cannot be executed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InstructionError {
    /// The bytes are no instruction of the target.
    #[error("illegal instruction {word:#010x} ({what})")]
    Illegal {
        /// Where.
        pc: u64,
        /// The first four bytes.
        word: u32,
        /// The encoding and opcode, or the name and what is wrong with the operands.
        what: String,
    },
    /// The instruction exists, but is not simulated.
    #[error("the instruction {name} is not supported: {reason}")]
    Unsupported {
        /// Where.
        pc: u64,
        /// Its mnemonic.
        name: &'static str,
        /// What is missing.
        reason: &'static str,
    },
    /// Control reached an address that is misaligned or not in the code.
    #[error("execution left the code, through a bad function pointer or past its end")]
    OutsideCode {
        /// The address reached.
        pc: u64,
    },
}

impl InstructionError {
    /// The same error in code that starts at `base`, not at zero.
    pub(crate) fn relocated(mut self, base: u64) -> Self {
        let (Self::Illegal { pc, .. } | Self::Unsupported { pc, .. } | Self::OutsideCode { pc }) =
            &mut self;
        *pc = pc.wrapping_add(base);
        self
    }

    /// The address of the instruction.
    pub fn pc(&self) -> u64 {
        match *self {
            Self::Illegal { pc, .. } | Self::Unsupported { pc, .. } | Self::OutsideCode { pc } => {
                pc
            }
        }
    }
}
