//! The interpreter's loop.

use super::block::Block;
use super::steps::Step;
use crate::code::Text;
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

/// The executor that only runs steps.
struct Plain<'a> {
    context: Context<'a>,
    text: &'a Text,
}

impl Executor for Plain<'_> {
    #[inline(always)]
    fn execute(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        first: usize,
        end: usize,
    ) -> Result<(), usize> {
        let run = |steps: &[Step]| match steps
            .iter()
            .position(|step| step(wave, &mut self.context).is_err())
        {
            Some(failed) => Err(failed),
            None => Ok(()),
        };
        block
            .run(self.text, first..end, run)
            .map_err(|step| block.instruction_of(step))
    }
}

impl Wave {
    /// Executes at most `budget` instructions.
    pub fn run(&mut self, code: &Code, memory: &mut dyn Memory, budget: u64) -> Run {
        let mut left = budget;
        let base = code.address();
        let stop = match memory.shadow() {
            None => {
                let (context, text) = (Context { memory, base }, code.text());
                self.run_blocks(code, &mut Plain { context, text }, &mut left)
            }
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
        let (mut offset, mut variant) = (self.pc.wrapping_sub(base), self.variant());
        // Continuing in the block that was left saves lowering one from every point of pre-emption.
        let mut resumed = self.resume.take().and_then(|(entry, first)| {
            let block = text.block(entry.wrapping_sub(base), variant)?;
            (first < block.len() && block.marks[first].pc == offset).then_some((block, first))
        });
        loop {
            let block = match resumed.take() {
                None => {
                    let Some(block) = text.block(offset, variant) else {
                        self.pc = base.wrapping_add(offset);
                        return Stop::Error(InstructionError::OutsideCode { pc: self.pc });
                    };
                    if block.len() as u64 > *left {
                        resumed = Some((block, 0));
                        continue;
                    }
                    if let Err(failed) = executor.execute(self, block, 0, block.len()) {
                        return self.fault(block, (0, failed), base, left);
                    }
                    *left -= block.len() as u64;
                    block
                }
                Some((block, first)) => match self.run_part(block, first, executor, base, left) {
                    Some(stop) => return stop,
                    None => block,
                },
            };
            if !block.keeps_variant {
                variant = self.variant();
            }
            offset = match block.exit {
                Ok(Exit::Branch { test, if_zero, to }) if (self.mask(test) == 0) == if_zero => to,
                Ok(Exit::Branch { .. } | Exit::Next) => block.end,
                Ok(Exit::Jump(to)) => self.scalars.pair(to).wrapping_sub(base),
                _ => return self.stop(block, base),
            };
        }
    }

    /// Runs a block from `first` on, as far as the budget goes. Gives the stop if that is short of
    /// its end.
    #[inline(never)]
    fn run_part(
        &mut self,
        block: &Block,
        first: usize,
        executor: &mut impl Executor,
        base: u64,
        left: &mut u64,
    ) -> Option<Stop> {
        let count = ((block.len() - first) as u64).min(*left);
        let end = first + count as usize;
        if let Err(failed) = executor.execute(self, block, first, end) {
            return Some(self.fault(block, (first, failed), base, left));
        }
        *left -= count;
        (end < block.len()).then(|| {
            self.pause(block, end, base);
            Stop::Budget
        })
    }

    #[cold]
    fn fault(
        &mut self,
        block: &Block,
        (first, failed): (usize, usize),
        base: u64,
        left: &mut u64,
    ) -> Stop {
        *left -= (failed - first) as u64;
        self.pause(block, failed, base);
        Stop::Fault { pc: self.pc }
    }

    fn pause(&mut self, block: &Block, next: usize, base: u64) {
        self.pc = base.wrapping_add(block.marks[next].pc);
        self.resume = Some((base.wrapping_add(block.marks[0].pc), next));
    }

    #[inline(always)]
    fn stop(&mut self, block: &Block, base: u64) -> Stop {
        self.pc = base.wrapping_add(block.end);
        let exit = match &block.exit {
            Ok(exit) => *exit,
            Err(error) => return Stop::Error(error.clone().relocated(base)),
        };
        let pc = base.wrapping_add(block.marks[block.len() - 1].pc);
        match exit {
            Exit::Barrier => Stop::Barrier { pc },
            Exit::Signal => Stop::Signal { pc },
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
