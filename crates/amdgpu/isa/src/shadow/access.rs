//! The rule of an access: taints move with the bytes.

use super::definedness::Definedness;
use super::frame::Frame;
use super::value::Value;
use crate::meaning::Var;
use crate::meaning::atomic::Atomic;
use crate::memory::active;
use crate::micro::{ScalarAccess, VectorAccess};
use crate::register::Register;
use crate::{Access, AccessKind, AtomicOp};

/// An access that has to do with undefined bits, kept until its micro-op has run.
pub(super) struct Logged {
    /// Without its addresses.
    access: Access<'static>,
    addresses: Box<[[u32; 64]; 2]>,
    /// The lanes that read undefined bits.
    pub undefined: u64,
}

impl Logged {
    #[cold]
    pub fn new(access: &Access<'_>, undefined: u64) -> Self {
        Self {
            access: access.with_addresses(&[0; 64], &[0; 64]),
            addresses: Box::new([*access.low, *access.high]),
            undefined,
        }
    }

    pub fn access(&self) -> Access<'_> {
        let [low, high] = &*self.addresses;
        self.access.with_addresses(low, high)
    }
}

/// Where the dwords of an access come from and go to.
pub(super) struct Ports {
    data: [Option<Register>; 2],
    dst: Option<Register>,
    /// The registers of one value.
    dwords: u16,
}

impl From<&VectorAccess> for Ports {
    fn from(op: &VectorAccess) -> Self {
        Self {
            data: op.data.map(|it| it.map(Register::from)),
            dst: op.dst.map(Register::from),
            dwords: op.dwords(),
        }
    }
}

impl From<&ScalarAccess> for Ports {
    fn from(op: &ScalarAccess) -> Self {
        Self {
            data: op.data.map(|it| it.map(Register::from)),
            dst: op.dst.map(Register::from),
            dwords: op.dwords(),
        }
    }
}

impl Ports {
    /// The register of the `n`th dword of data. Those of the second value follow the first's.
    fn data(&self, n: u16) -> Option<Register> {
        Some((*self.data.get(usize::from(n / self.dwords))?)?.plus(n % self.dwords))
    }
}

impl Frame<'_> {
    /// Moves the taints of a micro-op that has run, and whose results count as defined so far.
    pub fn moved(&mut self, ports: &Ports, log: &[Logged]) {
        for logged in log {
            let access = logged.access();
            let dwords = (0..access.width.div_ceil(4)).zip(u16::from(access.first_dword)..);
            match (access.kind, ports.dst) {
                (AccessKind::Atomic(operation), Some(dst)) => {
                    // A lane can pass its taint to a later one through memory.
                    active(access.lanes)
                        .for_each(|lane| self.update(ports, &access, operation, (dst, lane)));
                }
                (_, Some(dst)) => {
                    for lane in active(logged.undefined) {
                        for (n, index) in dwords.clone() {
                            let taint = self.memory.load(&access, lane as u32, n);
                            self.registers.set(dst.plus(index), lane, taint);
                        }
                    }
                }
                (_, None) => self.stored(ports, &access),
            }
        }
    }

    fn stored(&mut self, ports: &Ports, access: &Access<'_>) {
        let first = u16::from(access.first_dword);
        let data = Vec::from_iter(
            (first..first + access.width.div_ceil(4) as u16).filter_map(|n| ports.data(n)),
        );
        for lane in active(self.registers.lanes(&data) & access.lanes) {
            for (n, &register) in (0..).zip(&data) {
                let value = self.dword(register, lane).low(8 * access.width.min(4));
                if !value.is_defined() {
                    self.memory.store(access, lane as u32, n, value.taint());
                }
            }
        }
    }

    /// One lane's atomic. Its operands are still in their registers, and the old bits in `dst`.
    fn update(
        &mut self,
        ports: &Ports,
        access: &Access<'_>,
        operation: AtomicOp,
        (dst, lane): (Register, usize),
    ) {
        let (first, dwords) = (u16::from(access.first_dword), ports.dwords);
        let dst = dst.plus(first);
        for n in 0..dwords {
            let taint = self.memory.load(access, lane as u32, n.into());
            self.registers.set(dst.plus(n), lane, taint);
        }
        let operands = [Some(dst), ports.data(first), ports.data(first + dwords)];
        let operands = operands
            .map(|it| Var(it.map_or_else(Value::default, |it| self.read(it, dwords, lane))));
        // Flushing changes no taint.
        let atomic = Atomic::new(operation, access.width, false);
        let Var(mut new) = atomic.evaluate::<Definedness>(operands);
        if !matches!(
            operation,
            AtomicOp::Swap | AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap
        ) {
            new = new.derived();
        }
        for n in 0..dwords.into() {
            self.memory
                .store(access, lane as u32, n, new.field(32 * n, 32).taint());
        }
    }
}
