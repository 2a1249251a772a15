//! The interpreter's loop.

use super::block::Block;
use super::context::Context;
use super::fused::Fused;
use super::steps::Step;
use crate::code::Text;
use crate::micro::Exit;
use crate::register::Sreg;
use crate::shadow::ShadowExecutor;
use crate::{Budget, Code, InstructionError, Memory, Run, Stop, Variant, Wave};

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

    /// The same for all of a block that has been compiled.
    #[inline(always)]
    fn execute_fused(&mut self, wave: &mut Wave, block: &Block, _: &Fused) -> Result<(), usize> {
        self.execute(wave, block, 0, block.len())
    }

    /// The wave has run up to the offset `end`, and jumps to `to` or stops there.
    #[inline(always)]
    fn leave(&mut self, _end: u64, _to: u64) {}
}

/// The executor that only runs steps.
struct Plain<'a> {
    context: Context<'a>,
    text: &'a Text,
}

impl Executor for Plain<'_> {
    #[inline(always)]
    fn execute_fused(
        &mut self,
        wave: &mut Wave,
        block: &Block,
        fused: &Fused,
    ) -> Result<(), usize> {
        let mut steps = fused.steps.iter();
        while let Some(step) = steps.next() {
            if step(wave, &mut self.context).is_err() {
                return Err(
                    block.instruction_of(fused.origins[fused.steps.len() - steps.len() - 1])
                );
            }
        }
        Ok(())
    }

    #[inline(never)]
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
    /// Executes instructions until the budget is spent, or something else stops it.
    #[inline]
    pub fn run(&mut self, code: &Code, memory: &mut dyn Memory, budget: impl Into<Budget>) -> Run {
        match memory.shadow() {
            None => self.run_plainly(code, memory, budget.into()),
            Some(_) => self.run_shadowed(code, memory, budget.into()),
        }
    }

    fn run_plainly(&mut self, code: &Code, memory: &mut dyn Memory, budget: Budget) -> Run {
        let (context, text) = (Context::new(memory, code.address(), true), code.text());
        self.run_blocks(code, &mut Plain { context, text }, budget)
    }

    fn run_shadowed(&mut self, code: &Code, memory: &mut dyn Memory, budget: Budget) -> Run {
        let mut executor =
            ShadowExecutor::new(memory, (code.text(), code.address()), self.shadow.take());
        let run = self.run_blocks(code, &mut executor, budget);
        self.shadow = executor.registers;
        run
    }

    #[inline(always)]
    fn run_blocks(&mut self, code: &Code, executor: &mut impl Executor, budget: Budget) -> Run {
        let (text, base) = (code.text(), code.address());
        let (Budget::AtMost(most) | Budget::About(most)) = budget;
        let (mut offset, mut variant) = (self.pc.wrapping_sub(base), self.variant());
        let (mut resumed, mut executed) = (self.resume.take().filter(|it| it.1 != 0), 0);
        let stop = loop {
            // Continuing in the block that was left saves lowering one from every point of pre-emption.
            let (block, first) = match resumed
                .take()
                .and_then(|place| resumption(code, place, offset, variant))
            {
                Some(place) => place,
                None if let Some(block) = text.block(offset, variant) => (block, 0),
                None => {
                    self.pc = base.wrapping_add(offset);
                    break Stop::Error(InstructionError::OutsideCode { pc: self.pc });
                }
            };
            let count = block.len() as u64;
            if let Some(fused) = block
                .fused()
                .filter(|_| first == 0 && executed + count <= most)
            {
                if let Err(failed) = executor.execute_fused(self, block, fused) {
                    executed += failed as u64;
                    self.pause(block, failed, base);
                    break Stop::Fault { pc: self.pc };
                }
                executed += count;
            } else {
                let (next, has_faulted) = self.run_part(executor, (block, first), budget, executed);
                executed += (next - first) as u64;
                if next < block.len() {
                    self.pause(block, next, base);
                    break if has_faulted {
                        Stop::Fault { pc: self.pc }
                    } else {
                        Stop::Budget
                    };
                }
            }
            if !block.keeps_variant {
                variant = self.variant();
            }
            offset = match block.exit {
                Ok(Exit::Branch { test, if_zero, to }) if (self.mask(test) == 0) == if_zero => to,
                Ok(Exit::Branch { .. } | Exit::Next) => block.end,
                Ok(Exit::Jump(to)) => self.scalars.pair(to).wrapping_sub(base),
                _ => {
                    executor.leave(block.end, block.end);
                    break self.stop(block, base);
                }
            };
            if offset != block.end {
                executor.leave(block.end, offset);
            }
        };
        Run { executed, stop }
    }

    /// Runs what the budget allows of a block. Gives the next instruction, and whether that has faulted.
    #[inline(always)]
    fn run_part(
        &mut self,
        executor: &mut impl Executor,
        (block, first): (&Block, usize),
        budget: Budget,
        executed: u64,
    ) -> (usize, bool) {
        let end = match budget {
            Budget::AtMost(most) | Budget::About(most) if executed >= most => {
                return (first, false);
            }
            Budget::AtMost(most) => {
                first + (most - executed).min((block.len() - first) as u64) as usize
            }
            Budget::About(_) => block.len(),
        };
        match executor.execute(self, block, first, end) {
            Ok(()) => (end, false),
            Err(failed) => (failed, true),
        }
    }

    /// Whether it stands at the start of some straight code. Elsewhere, compiled code may have left out
    /// the values of registers that the rest of that code overwrites unread.
    pub fn is_settled(&self) -> bool {
        self.resume.is_none_or(|(_, next)| next == 0)
    }

    #[inline(always)]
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

/// The block that starts at `entry`, if its instruction `next` is the one at `offset`.
#[inline(never)]
fn resumption(
    code: &Code,
    (entry, next): (u64, usize),
    offset: u64,
    variant: Variant,
) -> Option<(&Block, usize)> {
    let block = code
        .text()
        .block(entry.wrapping_sub(code.address()), variant)?;
    (next < block.len() && block.marks[next].pc == offset).then_some((block, next))
}
