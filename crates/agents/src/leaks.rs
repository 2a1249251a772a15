//! The objects that a program has made and not released.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use ironwave_core::{Agent, Interests, Notice, Stamp};
use ironwave_wording::counted;

use crate::lock;
use crate::text::size;

/// Keeps track of allocations, queues, programs and samplers. It prints those that are alive,
/// grouped by the API call that made them. What a surface makes for itself does not count.
///
/// # Examples
/// ```
/// use std::sync::Arc;
///
/// use ironwave::agents::Leaks;
///
/// let (runtime, leaks) = (ironwave::open()?, Arc::new(Leaks::new()));
/// runtime.attach(leaks.clone());
///
/// let buffer = runtime.context()?.buffer::<u8>(16)?;
/// assert_eq!(leaks.count(), 1);
/// drop(buffer);
/// assert_eq!(leaks.count(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Leaks(Mutex<BTreeMap<(Kind, u64), Object>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Allocation,
    Queue,
    Program,
    Sampler,
}

#[derive(Debug)]
struct Object {
    call: Option<&'static str>,
    bytes: u64,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Allocation => "allocation",
            Self::Queue => "queue",
            Self::Program => "program",
            Self::Sampler => "sampler",
        }
    }

    /// Whether the purpose of `call` is to give the program such an object. Other calls make them
    /// along the way: a null stream, a staging buffer, the block of a pool.
    fn is_product_of(self, call: &str) -> bool {
        let has_any = |parts: &[&str]| parts.iter().any(|part| call.contains(part));
        match self {
            Self::Allocation => {
                has_any(&["alloc", "Alloc", "HostRegister", "ArrayCreate", "clCreate"])
                    && !has_any(&["Async"])
            }
            Self::Queue => has_any(&["StreamCreate", "CreateCommandQueue"]),
            Self::Program => call.starts_with("cl") || has_any(&["ModuleLoad"]),
            Self::Sampler => has_any(&["Create"]),
        }
    }
}

impl Leaks {
    /// An agent to attach to a runtime.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of objects that are alive.
    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }
}

impl Agent for Leaks {
    fn interests(&self) -> Interests {
        Interests::MEMORY | Interests::QUEUES | Interests::PROGRAMS | Interests::SAMPLERS
    }

    fn notify(&self, notice: &Notice, Stamp { call, .. }: Stamp) {
        let (kind, id, born) = match *notice {
            Notice::MemoryCreated { memory, size, .. } => (Kind::Allocation, memory, Some(size)),
            Notice::MemoryFreed { memory, .. } => (Kind::Allocation, memory, None),
            Notice::QueueCreated { queue, .. } => (Kind::Queue, queue, Some(0)),
            Notice::QueueFreed { queue, .. } => (Kind::Queue, queue, None),
            Notice::ProgramCreated { program, .. } => (Kind::Program, program, Some(0)),
            Notice::ProgramFreed { program, .. } => (Kind::Program, program, None),
            Notice::SamplerCreated { sampler, .. } => (Kind::Sampler, sampler, Some(0)),
            Notice::SamplerFreed { sampler, .. } => (Kind::Sampler, sampler, None),
            _ => return,
        };
        let mut alive = lock(&self.0);
        match born.map(|bytes| bytes as u64) {
            Some(bytes) if call.is_none_or(|call| kind.is_product_of(call)) => {
                alive.insert((kind, id), Object { call, bytes })
            }
            _ => alive.remove(&(kind, id)),
        };
    }
}

impl fmt::Display for Leaks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alive = lock(&self.0);
        if alive.is_empty() {
            return writeln!(f, "no object is left alive");
        }
        writeln!(f, "{} left alive", counted(alive.len() as u64, "object"))?;
        let mut groups = BTreeMap::<_, (u64, u64)>::new();
        for ((kind, _), object) in alive.iter() {
            let (count, bytes) = groups.entry((*kind, object.call)).or_default();
            (*count, *bytes) = (*count + 1, *bytes + object.bytes);
        }
        for ((kind, call), (count, bytes)) in groups {
            write!(f, "  {}", counted(count, kind.noun()))?;
            if kind == Kind::Allocation {
                write!(f, " of {}", size(bytes))?;
            }
            call.iter().try_for_each(|call| write!(f, " from {call}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
