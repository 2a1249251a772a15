//! A block's steps once it has run often, with compiled pieces in place of most.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::block::Block;
use super::steps::{Step, Steps};
use crate::code::Text;
use crate::compile::{self, Piece};

pub(crate) struct Fused {
    pub steps: Box<[Step]>,
    /// For each of them, the number of the block's own step that it stands for, or starts with.
    pub origins: Box<[usize]>,
    /// For each instruction, and then for the end: its first step, unless it is inside a piece.
    entries: Box<[Option<usize>]>,
}

impl Fused {
    /// `None` if the system runs no compiled code.
    pub fn new(text: &Text, block: &Block) -> Option<Self> {
        let width = text.environment.jit?.widest.available()?;
        let lower = |pc: u64| {
            let mut ops = Vec::new();
            text.lower(pc, block.variant, &mut ops).ok().map(|_| ops)
        };
        let marks = &block.marks[..block.len()];
        let instructions: Vec<_> = marks
            .iter()
            .map(|mark| lower(mark.pc))
            .collect::<Option<_>>()?;
        let mut pieces = compile::pieces(&instructions, block.variant.wave_size(), width)
            .into_iter()
            .peekable();

        let mut steps = Steps::new(&text.environment, block.variant.wave_size());
        steps.width = width;
        let (mut origins, mut entries) = (Vec::new(), Vec::new());
        while let Some(mark) = marks.get(entries.len()) {
            let (index, first) = (entries.len(), steps.steps.len());
            entries.push(Some(first));
            if let Some(piece) = pieces.next_if(|piece| piece.instructions.start == index) {
                entries.resize(piece.instructions.end, None);
                text.environment
                    .compiled
                    .fetch_add(piece.instructions.len(), Relaxed);
                steps.piece(piece);
            } else {
                steps.pc = mark.pc;
                instructions[index].iter().for_each(|op| steps.add_hot(op));
            }
            origins.extend((mark.step..).take(steps.steps.len() - first));
        }
        entries.push(Some(steps.steps.len()));
        Some(Self {
            steps: steps.steps.into(),
            origins: origins.into(),
            entries: entries.into(),
        })
    }

    /// The first step of an instruction, unless it is inside a piece.
    #[inline(always)]
    pub fn entry(&self, instruction: usize) -> Option<usize> {
        self.entries[instruction]
    }

    /// As [`Block::run`], for the steps from `first` on.
    #[inline(always)]
    pub fn run_from(
        &self,
        first: usize,
        run: impl FnOnce(&[Step]) -> Result<(), usize>,
    ) -> Result<(), usize> {
        run(&self.steps[first..]).map_err(|step| self.origins[first + step])
    }

    /// The most of `instructions` that it can run, and the steps that do.
    #[inline]
    pub fn within(&self, instructions: Range<usize>) -> Option<(Range<usize>, &[Step], &[usize])> {
        let entry = |index: usize| Some((index, self.entries[index]?));
        let (first, start) = instructions.clone().find_map(entry)?;
        let (end, stop) = (first..=instructions.end).rev().find_map(entry)?;
        Some((
            first..end,
            &self.steps[start..stop],
            &self.origins[start..stop],
        ))
    }
}

impl Steps<'_> {
    fn piece(&mut self, Piece { routines, .. }: Piece) {
        self.plain(move |wave| {
            let lanes = wave.exec();
            let routine = &routines[usize::from(lanes != wave.all_lanes)];
            routine.run(wave.scalars.file(), wave.rows.file(routine.rows()), lanes);
        });
    }
}
