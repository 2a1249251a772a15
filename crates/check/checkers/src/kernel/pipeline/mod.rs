//! What a wave has in flight: accesses that no counter has covered, and results that are not ready.
//!
//! That depends only on the path that the wave has taken, so it is an automaton over the kernel's
//! code, built as waves walk it. After the first wave, a step is a search of a few transitions.

mod scoreboard;
mod timing;

use smallvec::SmallVec;

use self::scoreboard::{Events, Scoreboard};
pub(super) use self::scoreboard::{Hazard, Misuse};
use self::timing::Timings;
use super::fences::Fence;
use super::map::Map;
use ironwave_observe::Entry;

/// With more states than this, those that no wave is in are dropped.
const MAX_STATES: usize = 1 << 15;

/// A state of the automaton.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct StateId(u32);

/// A wave that is about to run the instruction at `pc`.
pub(super) struct State {
    pub pc: u64,
    board: Scoreboard,
    /// That instruction is an access that a barrier, or a use of local memory, may overtake.
    pub may_be_overtaken: bool,
    /// A load into local memory is in flight.
    pub fills_local: bool,
    transitions: SmallVec<[Transition; 2]>,
}

impl State {
    /// Whether the access at `pc` is not complete. Only those that may be overtaken are known.
    pub fn is_pending(&self, pc: u64) -> bool {
        self.board.is_pending(pc)
    }
}

/// Straight code up to `end`, and a jump from there to `to`.
#[derive(Clone, Copy)]
pub(super) struct Transition {
    end: u64,
    to: u64,
    pub next: StateId,
    pub fences: Fence,
    /// Its place in the list of hazards, whose first entry is empty.
    hazards: u32,
}

pub(super) struct Pipeline {
    timings: Timings,
    /// The first is that of a new wave.
    states: Vec<State>,
    numbers: Map<(u64, Scoreboard), StateId>,
    hazards: Vec<Vec<Hazard>>,
}

impl Pipeline {
    pub fn new(entry: &Entry) -> Self {
        let mut this = Self {
            timings: Timings::new(entry),
            states: Vec::new(),
            numbers: Map::default(),
            hazards: vec![Vec::new()],
        };
        this.intern(entry.first_pc(), Scoreboard::default());
        this
    }

    #[inline]
    pub fn state(&self, id: StateId) -> &State {
        &self.states[id.0 as usize]
    }

    #[inline]
    pub fn hazards(&self, transition: Transition) -> &[Hazard] {
        &self.hazards[transition.hazards as usize]
    }

    /// What happens to a wave in state `from` that runs up to `end`, and goes on at `to`.
    #[inline]
    pub fn transition(&mut self, from: StateId, end: u64, to: u64) -> Transition {
        let mut known = self.state(from).transitions.iter();
        match known.find(|it| (it.end, it.to) == (end, to)) {
            Some(transition) => *transition,
            None => self.add(from, end, to),
        }
    }

    #[cold]
    fn add(&mut self, from: StateId, end: u64, to: u64) -> Transition {
        let (mut pc, mut board) = (self.state(from).pc, self.state(from).board.clone());
        let mut events = Events::default();
        while pc < end
            && let Some(next) = board.issue(&mut self.timings, pc, &mut events)
        {
            pc = next;
        }
        if pc != end {
            board = Scoreboard::default();
        } else if to != end {
            board.jump();
        }
        let mut hazards = 0;
        if !events.hazards.is_empty() {
            hazards = self.hazards.len() as u32;
            self.hazards.push(events.hazards);
        }
        let transition = Transition {
            end,
            to,
            next: self.intern(to, board),
            fences: events.fences,
            hazards,
        };
        self.states[from.0 as usize].transitions.push(transition);
        transition
    }

    fn intern(&mut self, pc: u64, board: Scoreboard) -> StateId {
        *(self.numbers.entry((pc, board))).or_insert_with_key(|(_, board)| {
            self.states.push(State {
                pc,
                board: board.clone(),
                may_be_overtaken: self.timings.may_be_overtaken(pc),
                fills_local: board.fills_local(&self.timings),
                transitions: SmallVec::new(),
            });
            StateId(self.states.len() as u32 - 1)
        })
    }

    /// Whether the access at `pc` loads into local memory.
    pub fn is_direct(&self, pc: u64) -> bool {
        self.timings.known(pc).is_some_and(|it| it.is_direct)
    }

    /// The wait that covers the instruction at `pc`, as its target's assembler writes it.
    pub fn wait_for(&self, pc: u64) -> &'static str {
        self.timings.wait_for(pc)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.states.len() > MAX_STATES
    }

    /// Drops every state but those in `kept`, which get new numbers.
    #[cold]
    pub fn compact<'a>(&mut self, kept: impl Iterator<Item = &'a mut StateId>) {
        let old = std::mem::take(&mut self.states);
        self.numbers.clear();
        self.hazards.truncate(1);
        self.intern(old[0].pc, Scoreboard::default());
        for id in kept {
            let state = &old[id.0 as usize];
            *id = self.intern(state.pc, state.board.clone());
        }
    }
}
