//! The interpreter's loop.

use super::block::Block;
use crate::micro::Exit;
use crate::register::Sreg;
use crate::shadow::ShadowExecutor;
use crate::{Code, InstructionError, Memory, Run, Stop, Wave};

/// What a step can reach besides its wave.
pub(crate) struct Context<'a> {
    pub memory: &'a mut dyn Memory,
    /// The address of the code.
    pub base: u64,
}

/// A way to run the instructions of a block.
pub(crate) trait Executor {
    /// Runs those from `first` up to `end`. The error is the one that faulted.
    fn execute(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        first: usize,
        end: usize,
    ) -> Result<(), usize>;
}

impl Executor for Context<'_> {
    #[inline(always)]
    fn execute(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        first: usize,
        end: usize,
    ) -> Result<(), usize> {
        let start = if first == 0 {
            0
        } else {
            block.marks[first].step
        };
        let stop = match end == block.len() {
            true => block.steps.len(),
            false => block.marks[end].step,
        };
        let mut steps = block.steps[start..stop].iter();
        while let Some(step) = steps.next() {
            if step(wave, self).is_err() {
                return Err(block.instruction_of(stop - steps.len() - 1));
            }
        }
        Ok(())
    }
}

impl Wave {
    /// Executes at most `budget` instructions.
    pub fn run(&mut self, code: &Code, memory: &mut dyn Memory, budget: u64) -> Run {
        let mut left = budget;
        let base = code.address();
        let stop = match memory.shadow() {
            None => self.run_blocks(code, &mut Context { memory, base }, &mut left),
            Some(_) => self.run_shadowed(code, memory, &mut left),
        };
        Run {
            executed: budget - left,
            stop,
        }
    }

    #[inline(never)]
    fn run_shadowed(&mut self, code: &Code, memory: &mut dyn Memory, left: &mut u64) -> Stop {
        let mut executor =
            ShadowExecutor::new(memory, (code.text(), code.address()), self.shadow.take());
        let stop = self.run_blocks(code, &mut executor, left);
        self.shadow = executor.registers;
        stop
    }

    #[inline(always)]
    fn run_blocks(&mut self, code: &Code, executor: &mut impl Executor, left: &mut u64) -> Stop {
        let (text, base) = (code.text(), code.address());
        let mut offset = self.pc.wrapping_sub(base);
        // Continuing in the block that was left saves lowering one from every point of pre-emption.
        let mut resumed = self.resume.take().and_then(|(entry, first)| {
            let block = text.block(entry.wrapping_sub(base), self.variant())?;
            (first < block.len() && block.marks[first].pc == offset).then_some((block, first))
        });
        loop {
            let (block, first) = match resumed.take() {
                Some(resumed) => resumed,
                None => match text.block(offset, self.variant()) {
                    Some(block) => (block, 0),
                    None => {
                        self.pc = base.wrapping_add(offset);
                        return Stop::Error(InstructionError::OutsideCode { pc: self.pc });
                    }
                },
            };
            let count = (block.len() - first) as u64;
            let pause = (count > *left).then(|| first + *left as usize);
            let end = pause.unwrap_or(block.len());
            if let Err(failed) = executor.execute(self, block, first, end) {
                *left -= (failed - first) as u64;
                self.pause(block, failed, base);
                return Stop::Fault { pc: self.pc };
            }
            if let Some(next) = pause {
                *left = 0;
                self.pause(block, next, base);
                return Stop::Budget;
            }
            *left -= count;
            offset = match block.exit {
                Ok(Exit::Branch { test, if_zero, to }) if (self.mask(test) == 0) == if_zero => to,
                Ok(Exit::Branch { .. } | Exit::Next) => block.end,
                Ok(Exit::Jump(to)) => self.scalars.pair(to).wrapping_sub(base),
                _ => return self.stop(block, base),
            };
        }
    }

    fn pause(&mut self, block: &Block, next: usize, base: u64) {
        self.pc = base.wrapping_add(block.marks[next].pc);
        self.resume = Some((base.wrapping_add(block.marks[0].pc), next));
    }

    fn stop(&mut self, block: &Block, base: u64) -> Stop {
        self.pc = base.wrapping_add(block.end);
        let exit = match &block.exit {
            Ok(exit) => *exit,
            Err(error) => return Stop::Error(error.clone().relocated(base)),
        };
        let pc = base.wrapping_add(block.marks[block.len() - 1].pc);
        match exit {
            Exit::Barrier => Stop::Barrier { pc },
            Exit::GridBarrier(others) => Stop::GridBarrier {
                pc,
                others: self.rows.get(others).0[self.first_lane()],
            },
            Exit::End => {
                self.pc = pc;
                Stop::End
            }
            Exit::Sleep(cycles) => Stop::Sleep { cycles },
            Exit::Message { message, halt } => Stop::Message {
                pc,
                message,
                payload: self.scalars.get(Sreg::M0),
                halt,
            },
            Exit::Trap(id) => Stop::Trap { pc, id },
            Exit::Next | Exit::Branch { .. } | Exit::Jump(_) => Stop::Budget,
        }
    }
}
