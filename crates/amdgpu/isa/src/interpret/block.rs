//! A run of instructions that ends at the first change of control, as steps.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::fused::Fused;
use super::steps::{Step, Steps};
use crate::code::Text;
use crate::micro::{Exit, MicroOp};
use crate::shadow::Rules;
use crate::{InstructionError, Variant};

/// Bounds the work that is repeated when a branch enters the middle of another block.
const MAX_INSTRUCTIONS: usize = 512;

pub(crate) struct Block {
    pub steps: Box<[Step]>,
    /// Where each instruction starts, and then where the block ends.
    pub marks: Box<[Mark]>,
    /// The instruction of each step.
    owners: Box<[u16]>,
    /// The offset after the last instruction.
    pub end: u64,
    /// What follows that, or why the instruction there cannot be executed.
    pub exit: Result<Exit, Box<InstructionError>>,
    pub variant: Variant,
    /// Whether what follows is surely lowered for the same one. A change of mode ends its block.
    pub keeps_variant: bool,
    /// The same instructions, lowered for another variant.
    pub other_variant: OnceLock<Box<Block>>,
    /// One for each instruction, made when a wave first brings undefined bits here.
    pub rules: OnceLock<Box<[Rules]>>,
    /// About how often it has run, until `fused` is set.
    runs: AtomicU32,
    fused: OnceLock<Option<Fused>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub step: usize,
    pub pc: u64,
}

impl Block {
    /// `visit` is shown each micro-op, with the number of its instruction and its steps.
    pub fn new(
        text: &Text,
        mut pc: u64,
        variant: Variant,
        mut visit: impl FnMut(usize, &MicroOp, Range<usize>),
    ) -> Self {
        let mut steps = Steps::new(&text.environment, variant.wave_size());
        let (mut marks, mut owners, mut ops) = (Vec::new(), Vec::new(), Vec::new());
        let exit = loop {
            if text.index(pc).is_none() || marks.len() == MAX_INSTRUCTIONS {
                break Ok(Exit::Next);
            }
            ops.clear();
            let size = match text.lower(pc, variant, &mut ops) {
                Ok(size) => size,
                Err(error) => break Err(Box::new(error)),
            };
            let step = steps.steps.len();
            marks.push(Mark { step, pc });
            steps.pc = pc;
            pc += u64::from(size);
            for op in &ops {
                let first = steps.steps.len();
                steps.add(op);
                visit(marks.len() - 1, op, first..steps.steps.len());
            }
            owners.resize(steps.steps.len(), marks.len() as u16 - 1);
            if let Some(&MicroOp::Exit(exit)) = ops.last() {
                break Ok(exit);
            }
        };
        let step = steps.steps.len();
        marks.push(Mark { step, pc });
        Self {
            steps: steps.steps.into(),
            marks: marks.into(),
            owners: owners.into(),
            end: pc,
            keeps_variant: !variant.is_indexing() && !matches!(exit, Ok(Exit::Next)),
            exit,
            variant,
            other_variant: OnceLock::new(),
            rules: OnceLock::new(),
            runs: AtomicU32::new(0),
            fused: OnceLock::new(),
        }
    }

    /// The number of its instructions.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.marks.len() - 1
    }

    /// Its compiled form, once it has one.
    #[inline(always)]
    pub fn fused(&self) -> Option<&Fused> {
        self.fused.get()?.as_ref()
    }

    /// Hands `run` the steps of `instructions`, in one list or several. It gives the position in its
    /// list of one that ends the work, and this gives that one's number in [`Block::steps`].
    #[inline(always)]
    pub fn run(
        &self,
        text: &Text,
        instructions: Range<usize>,
        mut run: impl FnMut(&[Step]) -> Result<(), usize>,
    ) -> Result<(), usize> {
        match self.fused.get() {
            Some(Some(fused))
                if instructions.end == self.len()
                    && let Some(first) = fused.entry(instructions.start) =>
            {
                fused.run_from(first, run)
            }
            _ => self.run_part(text, instructions, &mut run),
        }
    }

    #[inline(never)]
    fn run_part<R: FnMut(&[Step]) -> Result<(), usize>>(
        &self,
        text: &Text,
        instructions: Range<usize>,
        run: &mut R,
    ) -> Result<(), usize> {
        let plainly = |instructions: Range<usize>, run: &mut R| {
            let (start, end) = (
                self.marks[instructions.start].step,
                self.marks[instructions.end].step,
            );
            run(&self.steps[start..end]).map_err(|step| start + step)
        };
        let fused = self
            .fused
            .get()
            .or_else(|| self.warm(text))
            .and_then(Option::as_ref);
        let Some((middle, steps, origins)) =
            fused.and_then(|fused| fused.within(instructions.clone()))
        else {
            return plainly(instructions, run);
        };
        plainly(instructions.start..middle.start, run)?;
        run(steps).map_err(|step| origins[step])?;
        plainly(middle.end..instructions.end, run)
    }

    /// Counts a run, and compiles the block once it has had enough. A count that threads lose only
    /// delays that.
    #[inline(always)]
    fn warm(&self, text: &Text) -> Option<&Option<Fused>> {
        let (enough, runs) = (text.environment.jit?.warm_up, self.runs.load(Relaxed));
        self.runs.store(runs.saturating_add(1), Relaxed);
        (runs >= enough).then(|| self.fused.get_or_init(|| Fused::new(text, self)))
    }

    /// The instruction that a step belongs to.
    #[inline(always)]
    pub fn instruction_of(&self, step: usize) -> usize {
        self.owners[step].into()
    }
}
