//! The taints of a wave's registers.

use super::Taint;
use crate::operand::{Operand, VGPR};

/// A power of two, so that indexing needs no check.
const OPERANDS: usize = 1024;

#[derive(Clone)]
pub(crate) struct Registers {
    /// By operand, the lanes with an undefined bit. A scalar register has all lanes or none.
    lanes: [u64; OPERANDS],
    /// How many of those are not zero.
    tainted: usize,
    /// By operand. Only what `lanes` names is valid, and a scalar register uses its first lane.
    taints: Vec<Option<Box<[Taint; 64]>>>,
}

#[inline(always)]
fn index(operand: Operand) -> usize {
    usize::from(operand) % OPERANDS
}

impl Registers {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            lanes: [0; _],
            tainted: 0,
            taints: vec![None; OPERANDS],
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

    /// The lanes in which any of `operands` has an undefined bit.
    #[inline(always)]
    pub(super) fn lanes(&self, operands: &[Operand]) -> u64 {
        let each = operands.iter().map(|&operand| self.lanes[index(operand)]);
        each.fold(0, |all, lanes| all | lanes)
    }

    #[inline]
    pub(super) fn get(&self, operand: Operand, lane: usize) -> Taint {
        let lane = if operand < VGPR { 0 } else { lane % 64 };
        if self.lanes[index(operand)] >> lane & 1 == 0 {
            return Taint::default();
        }
        let taints = self.taints[index(operand)].as_deref();
        taints.map_or_else(Taint::default, |taints| taints[lane])
    }

    #[inline]
    pub(super) fn set(&mut self, operand: Operand, lane: usize, taint: Taint) {
        if taint.undefined == 0 {
            return self.define(&[operand], 1 << lane);
        }
        let (lane, lanes) = match operand {
            ..VGPR => (0, u64::MAX),
            _ => (lane % 64, 1 << lane),
        };
        self.tainted += usize::from(self.lanes[index(operand)] == 0);
        self.lanes[index(operand)] |= lanes;
        self.taints[index(operand)].get_or_insert_with(blank)[lane] = taint;
    }

    /// Defines scalar registers, and these lanes of vector ones.
    #[inline(always)]
    pub(super) fn define(&mut self, operands: &[Operand], lanes: u64) {
        for &operand in operands {
            let undefined = &mut self.lanes[index(operand)];
            if *undefined != 0 {
                *undefined &= if operand < VGPR { 0 } else { !lanes };
                self.tainted -= usize::from(*undefined == 0);
            }
        }
    }

    /// Defines the scalar registers that come from `origin`.
    pub(super) fn forgive(&mut self, origin: u64) {
        for operand in 0..VGPR {
            if self.get(operand, 0).origin == origin {
                self.define(&[operand], 0);
            }
        }
    }
}

#[cold]
fn blank() -> Box<[Taint; 64]> {
    Box::new([Taint::default(); 64])
}
