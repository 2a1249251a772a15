//! Runs a block's micro-ops beside their rules.

use super::Registers;
use super::access::Logged;
use super::frame::Frame;
use super::rule::{Rule, Rules};
use crate::code::Text;
use crate::interpret::{Block, Context, Executor, Step};
use crate::micro::MicroOp;
use crate::{Access, Clock, Fault, Grant, Memory, Notice, Wave};

/// Stands between a wave and its memory for one call of [`Wave::run`].
pub(crate) struct ShadowExecutor<'a> {
    memory: &'a mut dyn Memory,
    text: &'a Text,
    base: u64,
    /// The wave's, which has none until it first meets an undefined bit.
    pub registers: Option<Box<Registers>>,
    /// Whether the running micro-op may store undefined bits.
    stores_undefined: bool,
    log: Vec<Logged>,
    /// The lanes of the running micro-op that have read inactive ones.
    orphans: u64,
    /// The last jump since an access, and how often it has been taken.
    repeated: ([u64; 2], u8),
}

impl<'a> ShadowExecutor<'a> {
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
            stores_undefined: false,
            log: Vec::new(),
            orphans: 0,
            repeated: Default::default(),
        }
    }

    #[inline(always)]
    fn perform(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let base = self.base;
        step(wave, &mut Context::new(self, base, false))
    }

    #[inline(always)]
    fn is_clean(&self) -> bool {
        self.registers.as_deref().is_none_or(Registers::is_clean)
    }

    /// Runs instructions at full speed, up to the first that loads undefined bits. Returns the next.
    fn run_clean(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        (first, end): (usize, usize),
    ) -> Result<usize, usize> {
        let mut has_faulted = false;
        let stopped = block.run(self.text, first..end, |steps| {
            let stops = |step: &Step| {
                has_faulted = self.perform(wave, step).is_err();
                has_faulted || !self.log.is_empty() || self.orphans != 0
            };
            steps.iter().position(stops).map_or(Ok(()), Err)
        });
        let Err(number) = stopped else {
            return Ok(end);
        };
        let index = block.instruction_of(number);
        if has_faulted {
            return Err(index);
        }
        let rules = &Rules::of(self.text, block)[index];
        let done = (rules.rules).partition_point(|rule| rule.steps.start <= number);
        let pc = block.marks[index].pc;
        self.finish(wave, &rules.rules[done - 1], pc);
        self.run_rules(wave, block, (rules, done), pc)
            .map_err(|Fault| index)?;
        Ok(index + 1)
    }

    /// Runs instructions one by one while any register has undefined bits. Returns the next.
    fn run_tainted(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        (first, end): (usize, usize),
    ) -> Result<usize, usize> {
        for (rules, index) in Rules::of(self.text, block)[first..end].iter().zip(first..) {
            if self.is_clean() {
                return Ok(index);
            }
            self.run_rules(wave, block, (rules, 0), block.marks[index].pc)
                .map_err(|Fault| index)?;
        }
        Ok(end)
    }

    /// Runs an instruction's micro-ops, but for the first `done`.
    #[inline(always)]
    fn run_rules(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        (rules, done): (&Rules, usize),
        pc: u64,
    ) -> Result<(), Fault> {
        for rule in &rules.rules[done..] {
            let registers = self.registers.get_or_insert_with(Registers::new);
            let is_tainted = registers.lanes(&rule.reads) != 0;
            match is_tainted {
                true => self.in_frame(wave, pc, |frame| rule.before(frame)),
                false if !rule.is_access() => rule.define(registers, wave),
                false => {}
            }
            self.stores_undefined = is_tainted;
            for step in &block.steps[rule.steps.clone()] {
                self.perform(wave, step)?;
            }
            self.stores_undefined = false;
            if rule.is_access() || self.orphans != 0 {
                self.finish(wave, rule, pc);
            }
        }
        let registers = self.registers.get_or_insert_with(Registers::new);
        registers.define(&rules.temporaries, u64::MAX);
        Ok(())
    }

    /// Moves the taints of an access that has run, or gives them to a shuffle's result.
    fn finish(&mut self, wave: &Wave, rule: &Rule, pc: u64) {
        if let MicroOp::Shuffle(op) = rule.op {
            let lanes = std::mem::take(&mut self.orphans);
            return self.in_frame(wave, pc, |frame| frame.read_inactive(op.dst, lanes));
        }
        match (std::mem::take(&mut self.log), &mut self.registers) {
            (log, Some(registers)) if log.is_empty() => rule.define(registers, wave),
            (log, _) => self.in_frame(wave, pc, |frame| rule.after(frame, &log)),
        }
    }

    fn in_frame(&mut self, wave: &Wave, pc: u64, work: impl FnOnce(&mut Frame<'_>)) {
        if let Some(memory) = self.memory.shadow() {
            work(&mut Frame {
                wave,
                registers: self.registers.get_or_insert_with(Registers::new),
                memory,
                pc: self.base.wrapping_add(pc),
            });
        }
    }
}

impl Executor for ShadowExecutor<'_> {
    #[inline(always)]
    fn execute(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        mut next: usize,
        end: usize,
    ) -> Result<(), usize> {
        while next < end {
            next = match self.is_clean() {
                true => self.run_clean(wave, block, (next, end))?,
                false => self.run_tainted(wave, block, (next, end))?,
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self, end: u64, to: u64) {
        if self.repeated.0 != [end, to] {
            self.repeated = ([end, to], 0);
        }
        if self.repeated.1 < 2 {
            self.repeated.1 += 1;
            let [end, to] = [end, to].map(|offset| self.base.wrapping_add(offset));
            self.memory.notice(Notice::Flow { end, to });
        }
    }
}

impl Memory for ShadowExecutor<'_> {
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        let undefined = self.memory.show(access);
        self.repeated.1 = 0;
        // A micro-op's first atomic can leave a taint for its second.
        if undefined != 0 || self.stores_undefined || !self.log.is_empty() {
            self.log.push(Logged::new(access, undefined));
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

    fn notice(&mut self, notice: Notice) {
        match notice {
            Notice::InactiveSources(lanes) => self.orphans = lanes,
            _ => self.memory.notice(notice),
        }
    }
}
