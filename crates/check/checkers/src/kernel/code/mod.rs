//! What a kernel's code says about the intent of its accesses.
//!
//! Each answer is worked out when it is first needed, which for most accesses is never.

mod flow;
mod idioms;
mod instruction;

use std::ops::Range;
use std::sync::Arc;

use ironwave_amdgpu::SourcePlace;
use ironwave_amdgpu::limits::MAX_SOURCE_BYTES;
use ironwave_amdgpu_isa::inst::Scope;
use ironwave_amdgpu_isa::register::Register;

use self::flow::Listing;
pub(super) use self::flow::{Fate, Polling};
pub(super) use self::instruction::{Class, Instruction, Update};
use super::map::Map;
use super::pipeline::Pipeline;
use crate::findings::hash;
use ironwave_observe::Entry;

/// Parts of the names of functions that load or store atomically.
const ATOMIC_NAMES: [&str; 3] = ["atomic_load", "atomic_store", "atomic_flag_clear"];

/// What is known of one kernel.
pub(super) struct Facts {
    listing: Listing,
    pub pipeline: Pipeline,
    /// The loads that have read zeros from beyond local memory on purpose.
    pub masked: Map<u64, ()>,
    /// The addresses of the kernel's own function.
    pub body: Range<u64>,
    survey: Option<Survey>,
    sites: Map<u64, Site>,
    roles: Map<u64, Role>,
    rewritten: Map<u64, u16>,
}

/// What a kernel may hold, with the functions that it calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    /// A load that bypasses the cache, an atomic on global memory that returns a value, or a fence
    /// of the device's scope, with which a plain load can poll.
    pub polls: bool,
    /// A fence of the device's scope.
    pub fences: bool,
}

/// What a load or an atomic is for.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    pub update: Option<Update>,
    /// Its result may decide what happens next.
    pub decides: bool,
    /// Its result goes into a compare-and-swap.
    pub seeds: bool,
    /// That happens through floating-point arithmetic, as in an atomic sum.
    pub sums: bool,
}

/// What is known of an instruction that takes part in a finding.
#[derive(Clone, Copy)]
pub(super) struct Site {
    /// Stands for its line of source, if that is known.
    pub line: Option<u64>,
    pub update: Option<Update>,
    pub is_scalar: bool,
    /// It is a store or an atomic that other work-groups need not see.
    pub is_narrow: bool,
    /// Whether the source makes it an atomic load or store, if that is known.
    pub is_atomic: Option<bool>,
    /// It is a store whose code shows that it is `volatile`.
    pub is_volatile: bool,
    /// It is a load that bypasses the cache.
    pub is_coherent: bool,
    pub polling: Polling,
    /// It is a plain load that polls, with a fence in its loop.
    pub polls_with_fence: bool,
    /// It is a load whose value decides nothing but whether the store at this address is made.
    pub guards: Option<u64>,
    /// Its result is used only behind a condition.
    pub is_guarded: bool,
    /// For each dword of a load's result, and how many there are.
    fates: ([Fate; 16], usize),
}

impl Site {
    /// What becomes of the most used of `dwords`, in an access of `width` bytes.
    pub fn fate(&self, dwords: u16, width: u32) -> Fate {
        // An instruction that makes several accesses does not say which one this is.
        let (fates, each) = (&self.fates.0[..self.fates.1], width.div_ceil(4) as usize);
        let chosen = |(index, _): &(usize, &Fate)| dwords >> (index % each) & 1 == 1;
        let fates = fates.iter().enumerate().filter(chosen);
        fates.map(|(_, fate)| *fate).max().unwrap_or(Fate::Used)
    }
}

impl Facts {
    pub fn new(entry: &Entry) -> Self {
        let function = entry.object.function_at(entry.kernel().entry_offset);
        let body = function.map(|it| entry.base + it.offset..entry.base + it.offset + it.size);
        Self {
            listing: Listing::new(Arc::downgrade(&entry.module), entry.wave_size),
            body: body.unwrap_or_default(),
            survey: None,
            sites: Map::default(),
            roles: Map::default(),
            rewritten: Map::default(),
            pipeline: Pipeline::new(entry),
            masked: Map::default(),
        }
    }

    pub fn is_unloaded(&self) -> bool {
        self.listing.is_unloaded()
    }

    pub fn survey(&mut self, entry: &Entry) -> Survey {
        *self.survey.get_or_insert_with(|| {
            let anything = Survey {
                polls: true,
                fences: true,
            };
            let (mut survey, mut pc) = (Survey::default(), self.body.start);
            while pc < self.body.end || self.body.is_empty() {
                let Some(instruction) = Instruction::read(&entry.code, pc, entry.wave_size) else {
                    return anything;
                };
                match instruction.class {
                    Class::Call | Class::Leave => return anything,
                    Class::Invalidate => return anything,
                    Class::Load | Class::Atomic(_) => survey.polls |= instruction.can_poll,
                    _ => {}
                }
                pc = instruction.next;
            }
            survey
        })
    }

    pub fn role(&mut self, pc: u64) -> Role {
        *self.roles.entry(pc).or_insert_with(|| {
            let access = self.listing.at(pc);
            let unknown = Role {
                decides: true,
                seeds: true,
                ..Role::default()
            };
            Role {
                update: access.as_ref().and_then(update),
                ..access.map_or(unknown, |it| self.listing.purpose(&it))
            }
        })
    }

    /// Whether it is a store or an atomic whose code shows the scope of a work-group.
    pub fn is_narrow(&mut self, pc: u64) -> bool {
        self.listing
            .at(pc)
            .is_some_and(|it| it.scope == Some(Scope::WorkGroup))
    }

    pub fn site(&mut self, entry: &Entry, pc: u64) -> Site {
        if let Some(site) = self.sites.get(&pc) {
            return *site;
        }
        let module = entry.module.at(pc);
        let (instruction, offset) = (self.listing.at(pc), pc.wrapping_sub(module.base));
        let place = module.object.source_place(offset);
        let function = module.object.function_at(offset);
        let function = function.filter(|_| !self.body.contains(&pc));
        let is_atomic = match &place {
            _ if function.is_some_and(|function| names_atomic(&function.name)) => Some(true),
            Some(place) => text(place).and_then(|text| says_atomic(&text, place.column)),
            None => None,
        };
        let scope = instruction
            .filter(|it| it.class == Class::Store)
            .and_then(|it| it.scope);
        // A volatile store has the system's scope, so only an atomic one has the device's.
        let is_atomic = is_atomic.or((scope == Some(Scope::Agent)).then_some(true));
        let mut site = Site {
            is_narrow: self.is_narrow(pc),
            line: place.map(|place| hash((place.file, place.line))),
            update: instruction.as_ref().and_then(update),
            is_scalar: instruction.is_some_and(|it| it.is_scalar),
            is_atomic,
            // Compilers wait for a volatile store at once.
            is_volatile: instruction.is_some_and(|it| {
                (scope, it.is_buffer) == (Some(Scope::System), false)
                    && self
                        .listing
                        .at(it.next)
                        .is_some_and(|next| next.class == Class::Drain)
            }),
            is_coherent: instruction.is_some_and(|it| it.class == Class::Load && it.can_poll),
            polling: Polling::No,
            polls_with_fence: false,
            guards: None,
            is_guarded: false,
            fates: ([Fate::Used; 16], 0),
        };
        if let Some(load) = instruction.filter(|it| it.class == Class::Load) {
            site.fates.1 = load.result.registers().count().min(16);
            for (fate, register) in site.fates.0.iter_mut().zip(load.result.registers()) {
                *fate = self.listing.fate(&load, register);
            }
            site.is_guarded = self.listing.is_guarded(&load);
            let poll = self.listing.poll_of(pc, &load);
            site.polls_with_fence =
                !load.can_poll && poll.is_some_and(|it| self.listing.is_fenced(it));
            site.guards = self.listing.guarded_store(&load);
            if !load.is_scalar {
                site.polling = match poll {
                    Some(_) => Polling::Yes,
                    None => self.listing.polling(pc, &load),
                };
            }
        }
        self.sites.insert(pc, site);
        site
    }

    /// What becomes of a register that the instruction at `pc` writes.
    pub fn fate(&mut self, pc: u64, register: Register) -> Fate {
        let writer = self.listing.at(pc);
        writer.map_or(Fate::Used, |it| self.listing.fate(&it, register))
    }

    /// The dwords of the store at `pc` that are unchanged from a load of the same width.
    pub fn rewritten_dwords(&mut self, pc: u64) -> u16 {
        let find = || self.listing.rewritten_dwords(self.body.start, pc);
        *self.rewritten.entry(pc).or_insert_with(find)
    }

    /// The call that a wave is in, whose last access in the kernel's own function was at `pc`.
    pub fn call_after(&mut self, pc: u64) -> Option<u64> {
        self.listing.call_after(pc)
    }

    /// The call that returns to `address`, if there is one.
    pub fn call_before(&mut self, address: u64) -> Option<u64> {
        let pc = address.checked_sub(4)?;
        (self.listing.at(pc)?.class == Class::Call).then_some(pc)
    }
}

fn update(instruction: &Instruction) -> Option<Update> {
    match instruction.class {
        Class::Atomic(update) => Some(update),
        _ => None,
    }
}

/// The line's text, from the code object or else from its file.
fn text(place: &SourcePlace) -> Option<String> {
    place.text.clone().or_else(|| {
        let file = std::fs::metadata(&place.file).ok();
        file.filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
        let bytes = std::fs::read(&place.file).ok()?;
        let index = (place.line as usize).checked_sub(1)?;
        let line = bytes.split(|byte| *byte == b'\n').nth(index)?;
        Some(String::from_utf8_lossy(line).into_owned())
    })
}

fn names_atomic(name: &str) -> bool {
    ATOMIC_NAMES.iter().any(|part| name.contains(part))
}

/// Whether the expression at `column` of a line is an atomic load or store. Another call may be a
/// macro for one.
fn says_atomic(line: &str, column: u32) -> Option<bool> {
    let rest = line.get((column as usize).checked_sub(1)?..)?;
    let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
    let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
    match after.trim_start().starts_with('(') && !word.is_empty() {
        true if names_atomic(word) => Some(true),
        true => None,
        false => Some(false),
    }
}
