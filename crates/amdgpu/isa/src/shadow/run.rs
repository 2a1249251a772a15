//! Runs a block's instructions beside their rules.

use super::rule::{Rule, Step};
use super::transfer::Logged;
use super::{Registers, ShadowMemory};
use crate::block::Block;
use crate::builder::Op;
use crate::code::Text;
use crate::run::{Context, Executor};
use crate::{Access, AccessKind, Clock, Fault, Grant, Memory, Wave};

/// Stands between a wave and its memory for one call of [`Wave::run`].
pub(crate) struct Follower<'a> {
    memory: &'a mut dyn Memory,
    text: &'a Text,
    base: u64,
    /// The wave's, which has none until it first meets an undefined bit.
    pub registers: Option<Box<Registers>>,
    /// The instruction that made the last access in this block, and how many it had made before.
    last: (u64, usize),
    /// Whether the running instruction stores undefined bits.
    stores_undefined: bool,
    log: Vec<Logged>,
}

impl<'a> Follower<'a> {
    pub fn new(
        memory: &'a mut dyn Memory,
        (text, base): (&'a Text, u64),
        registers: Option<Box<Registers>>,
    ) -> Self {
        Self {
            memory,
            text,
            base,
            registers,
            last: (0, 0),
            stores_undefined: false,
            log: Vec::new(),
        }
    }

    #[inline(always)]
    fn perform(&mut self, wave: &mut Wave, op: &Op) -> Result<(), Fault> {
        let base = self.base;
        op(wave, &mut Context { memory: self, base })
    }

    /// Runs instructions at full speed, up to the first that loads undefined bits. Returns the next.
    fn run_clean(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        (first, end): (usize, usize),
    ) -> Result<usize, usize> {
        let ops = block.marks[first].op..block.marks[end].op;
        for (op, number) in block.ops[ops.clone()].iter().zip(ops) {
            let result = self.perform(wave, op);
            if result.is_err() || !self.log.is_empty() {
                let index = block.instruction_of(number);
                let mut rest = block.ops[number + 1..block.marks[index + 1].op].iter();
                let result = result.and_then(|()| rest.try_for_each(|op| self.perform(wave, op)));
                result.map_err(|Fault| index)?;
                self.finish(wave, block, index);
                return Ok(index + 1);
            }
        }
        Ok(end)
    }

    /// Runs instructions one by one while any register has undefined bits. Returns the next.
    fn run_tainted(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        (first, end): (usize, usize),
    ) -> Result<usize, usize> {
        let rules = self.text.rules(block);
        for (rule, index) in rules[first..end].iter().zip(first..) {
            let registers = self.registers.get_or_insert_with(Registers::new);
            if registers.is_clean() {
                return Ok(index);
            }
            if let Some(transfer) = &rule.transfer {
                self.stores_undefined = registers.lanes(&transfer.operands) != 0;
            }
            match &rule.propagate {
                Some(propagate) if registers.lanes(&rule.reads) != 0 => {
                    self.step(wave, block.marks[index].offset, propagate);
                }
                _ if rule.transfer.is_some() => {}
                _ => registers.define(&rule.writes, wave.exec()),
            }
            for op in &block.ops[block.marks[index].op..block.marks[index + 1].op] {
                self.perform(wave, op).map_err(|Fault| index)?;
            }
            if rule.transfer.is_some() || !self.log.is_empty() {
                self.finish(wave, block, index);
            }
        }
        Ok(end)
    }

    /// Moves the taints of a memory instruction that has run.
    fn finish(&mut self, wave: &Wave, block: &Block, index: usize) {
        let Rule {
            transfer, writes, ..
        } = &self.text.rules(block)[index];
        self.stores_undefined = false;
        let log = std::mem::take(&mut self.log);
        match (transfer, &mut self.registers) {
            (Some(transfer), _) if !log.is_empty() => {
                let finish = |step: &mut Step<'_>| transfer.finish(step, &log, writes);
                self.step(wave, block.marks[index].offset, &finish);
            }
            (_, Some(registers)) => registers.define(writes, wave.exec()),
            _ => {}
        }
    }

    fn step(&mut self, wave: &Wave, offset: u64, work: &dyn Fn(&mut Step<'_>)) {
        if let Some(memory) = self.memory.shadow() {
            work(&mut Step {
                wave,
                registers: self.registers.get_or_insert_with(Registers::new),
                memory,
                pc: self.base.wrapping_add(offset),
            });
        }
    }
}

impl Executor for Follower<'_> {
    #[inline(always)]
    fn execute(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        mut next: usize,
        end: usize,
    ) -> Result<(), usize> {
        self.last = (u64::MAX, 0);
        while next < end {
            next = match self.registers.as_deref().is_none_or(Registers::is_clean) {
                true => self.run_clean(wave, block, (next, end))?,
                false => self.run_tainted(wave, block, (next, end))?,
            };
        }
        Ok(())
    }
}

impl Memory for Follower<'_> {
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        let position = usize::from(access.pc == self.last.0) * (self.last.1 + 1);
        self.last = (access.pc, position);
        let undefined = self
            .memory
            .shadow()
            .map_or(0, |shadow| announce(shadow, access));
        if undefined != 0 || self.stores_undefined {
            self.log.push(Logged::new(access, position, undefined));
        }
        self.memory.access(access)
    }

    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.memory.read(access, lane, bytes)
    }

    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.memory.write(access, lane, bytes)
    }

    fn update(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        self.memory.update(access, lane, update)
    }

    fn clock(&mut self, clock: Clock) -> u64 {
        self.memory.clock(clock)
    }
}

/// Returns the lanes that read undefined bits.
#[inline(always)]
fn announce(shadow: &mut dyn ShadowMemory, access: &Access<'_>) -> u64 {
    if access.kind != AccessKind::Store {
        return shadow.undefined_lanes(access);
    }
    shadow.define(access);
    0
}
