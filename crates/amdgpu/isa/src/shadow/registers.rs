//! The taints of a wave's registers.

use super::Taint;
use crate::register::{Register, Sreg};

#[derive(Clone)]
pub(crate) struct Registers {
    /// By register, the lanes with an undefined bit. A scalar register has all lanes or none.
    lanes: [u64; Register::COUNT],
    /// How many of those are not zero.
    tainted: usize,
    /// By register. Only what `lanes` names is valid, and a scalar register uses its first lane.
    taints: Vec<Option<Box<[Taint; 64]>>>,
}

impl Registers {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            lanes: [0; _],
            tainted: 0,
            taints: vec![None; Register::COUNT],
        })
    }

    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.tainted == 0
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.tainted) != 0 {
            self.lanes.fill(0);
        }
    }

    /// The lanes in which any of `registers` has an undefined bit.
    #[inline(always)]
    pub(super) fn lanes(&self, registers: &[Register]) -> u64 {
        let each = registers
            .iter()
            .map(|&register| self.lanes[register.index()]);
        each.fold(0, |all, lanes| all | lanes)
    }

    #[inline]
    pub(super) fn get(&self, register: Register, lane: usize) -> Taint {
        let lane = if register.kind().is_err() {
            0
        } else {
            lane % 64
        };
        if self.lanes[register.index()] >> lane & 1 == 0 {
            return Taint::default();
        }
        let taints = self.taints[register.index()].as_deref();
        taints.map_or_else(Taint::default, |taints| taints[lane])
    }

    #[inline]
    pub(super) fn set(&mut self, register: Register, lane: usize, taint: Taint) {
        if taint.undefined == 0 {
            return self.define(&[register], 1 << lane);
        }
        let (lane, lanes) = match register.kind() {
            Err(_) => (0, u64::MAX),
            Ok(_) => (lane % 64, 1 << lane),
        };
        self.tainted += usize::from(self.lanes[register.index()] == 0);
        self.lanes[register.index()] |= lanes;
        self.taints[register.index()].get_or_insert_with(blank)[lane] = taint;
    }

    /// Defines scalar registers, and these lanes of vector ones.
    #[inline(always)]
    pub(super) fn define(&mut self, registers: &[Register], lanes: u64) {
        for &register in registers {
            let undefined = &mut self.lanes[register.index()];
            if *undefined != 0 {
                *undefined &= if register.kind().is_err() { 0 } else { !lanes };
                self.tainted -= usize::from(*undefined == 0);
            }
        }
    }

    /// Defines the scalar registers that come from `origin`.
    pub(super) fn forgive(&mut self, origin: u64) {
        for register in (0..=u8::MAX).map(|n| Register::from(Sreg(n))) {
            if self.get(register, 0).origin == origin {
                self.define(&[register], 0);
            }
        }
    }
}

#[cold]
fn blank() -> Box<[Taint; 64]> {
    Box::new([Taint::default(); 64])
}
