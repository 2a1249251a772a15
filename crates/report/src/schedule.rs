//! All that decides one run of the simulator, and the line that stores it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use crate::FormatError;

/// The seed of one run of the simulator, with its injected faults and any order that is fixed.
///
/// It prints as one word that needs no quoting in a shell, such as `v1/seed=7`, and parses back.
///
/// # Examples
/// ```
/// # use ironwave_report::{Fault, Schedule};
/// let schedule = Schedule::new(7).with_fault(Fault::Allocation, 2);
/// assert_eq!(schedule.to_string(), "v1/seed=7/fail=allocation:2");
/// assert_eq!("v1/seed=7/fail=allocation:2".parse::<Schedule>()?, schedule);
/// # Ok::<(), ironwave_report::FormatError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Schedule {
    /// Chooses every order that nothing else here fixes.
    pub seed: u64,
    /// If present, commands run late and oldest first, except for these options at these points.
    #[doc(hidden)]
    pub order: Option<BTreeMap<Point, u32>>,
    /// The calls that fail, each by its number among those of its kind.
    #[doc(hidden)]
    pub faults: BTreeSet<(Fault, u64)>,
    /// One in this many calls fails, as the seed chooses. With 0, none does.
    #[doc(hidden)]
    pub odds: u32,
    /// The order of the host threads' calls, each turn with its number of repeats.
    #[doc(hidden)]
    pub turns: Vec<(Turn, u64)>,
}

impl Schedule {
    /// The schedule of this seed.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// Makes the `nth` call of a kind fail. The first is number 1.
    #[must_use]
    pub fn with_fault(mut self, fault: Fault, nth: u64) -> Self {
        self.faults.insert((fault, nth));
        self
    }

    /// Makes about one in `one_in` allocations, builds and launches fail, as the seed chooses.
    /// A device is lost at one in ten times as many commands. With 0, nothing fails.
    #[must_use]
    pub fn with_seeded_faults(mut self, one_in: u32) -> Self {
        self.odds = one_in;
        self
    }

    /// How often it departs from running commands late and oldest first. A schedule that leaves
    /// that order to its seed has no such number.
    pub fn reorderings(&self) -> Option<usize> {
        self.order.as_ref().map(BTreeMap::len)
    }
}

/// A failure that the simulator can be told to have. It prints as, and parses from, `allocation`,
/// `build`, `launch` or `device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// An allocation finds no memory.
    Allocation,
    /// A program does not build or load.
    Build,
    /// A launch is refused.
    Launch,
    /// A device is lost as it receives a command. All its work fails from then on.
    Device,
}

impl Fault {
    /// Every fault.
    pub const ALL: &[Self] = &[Self::Allocation, Self::Build, Self::Launch, Self::Device];

    fn name(self) -> &'static str {
        match self {
            Self::Allocation => "allocation",
            Self::Build => "build",
            Self::Launch => "launch",
            Self::Device => "device",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Fault {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let is_named = |fault: &&Self| fault.name().eq_ignore_ascii_case(text);
        let known = Self::ALL.iter().find(is_named);
        known.copied().ok_or_else(|| {
            FormatError::new(format!(
                "`{text}` is not one of allocation, build, launch and device"
            ))
        })
    }
}

/// A place where the order of commands is open. It is named by a command and not by its position
/// in the run, so that it keeps its meaning when an earlier choice changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    /// Whether the choice is between the host and the devices, and not among queues.
    pub is_host: bool,
    /// The command that was just enqueued, or the one that would run. They count from 1.
    pub command: u64,
    /// How many such choices that command has had.
    pub visit: u32,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = if self.is_host { 'h' } else { 'q' };
        write!(f, "{letter}{}.{}", self.command, self.visit)
    }
}

impl FromStr for Point {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let (letter, rest) = text.split_at_checked(1).unwrap_or_default();
        let (command, visit) = rest.split_once('.').unwrap_or_default();
        match (letter, command.parse(), visit.parse()) {
            ("h" | "q", Ok(command), Ok(visit)) => Ok(Self {
                is_host: letter == "h",
                command,
                visit,
            }),
            _ => Err(FormatError::new(format!("`{text}` is no point of a run"))),
        }
    }
}

/// Who acts next in a program with several host threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    /// The devices take a step.
    Step,
    /// A thread enqueues a command. The main thread is 0, and the others follow, oldest first.
    Thread(u32),
}

impl fmt::Display for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step => f.write_str("s"),
            Self::Thread(thread) => write!(f, "{thread}"),
        }
    }
}

impl FromStr for Turn {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        match text {
            "s" => Ok(Self::Step),
            _ => number(text).map(Self::Thread),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(",");
        write!(f, "v1/seed={}", self.seed)?;
        if let Some(order) = &self.order {
            let mut items = order.iter().map(|(at, option)| format!("{at}:{option}"));
            write!(f, "/order={}", list(&mut items))?;
        }
        if !self.faults.is_empty() {
            let mut items = self.faults.iter().map(|(what, n)| format!("{what}:{n}"));
            write!(f, "/fail={}", list(&mut items))?;
        }
        if self.odds != 0 {
            write!(f, "/odds={}", self.odds)?;
        }
        if !self.turns.is_empty() {
            let mut items = self.turns.iter().map(|(turn, n)| format!("{turn}:{n}"));
            write!(f, "/turns={}", list(&mut items))?;
        }
        Ok(())
    }
}

impl FromStr for Schedule {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let mut fields = text.split('/');
        let version = fields.next().and_then(|first| first.strip_prefix('v'));
        match version.and_then(|version| version.parse::<u32>().ok()) {
            Some(1) => {}
            Some(other) => return Err(FormatError::version("the schedule", other)),
            None => {
                return Err(FormatError::new(format!(
                    "`{text}` is no schedule; one looks like `v1/seed=7`"
                )));
            }
        }
        let (mut schedule, mut seen) = (Self::default(), BTreeSet::new());
        for field in fields {
            let (name, value) = field.split_once('=').unwrap_or_default();
            match name {
                _ if !seen.insert(name) => {
                    return Err(FormatError::new(format!("`{name}` is given twice")));
                }
                "seed" => schedule.seed = number(value)?,
                "order" => schedule.order = Some(pairs(value)?),
                "fail" => schedule.faults = pairs(value)?,
                "odds" => schedule.odds = number(value)?,
                "turns" => schedule.turns = pairs(value)?,
                _ => {
                    let reason = format!("`{field}` is no part of a schedule");
                    return Err(FormatError::new(reason));
                }
            }
        }
        match seen.contains("seed") {
            true => Ok(schedule),
            false => Err(FormatError::new("the schedule has no seed")),
        }
    }
}

fn number<T: FromStr>(text: &str) -> Result<T, FormatError> {
    let wrong = |_| FormatError::new(format!("`{text}` is not a whole number in range"));
    text.parse().map_err(wrong)
}

/// Parses `key:number,key:number`.
fn pairs<K, V, C>(text: &str) -> Result<C, FormatError>
where
    K: FromStr<Err = FormatError>,
    V: FromStr,
    C: FromIterator<(K, V)>,
{
    let pair = |item: &str| {
        let missing = || FormatError::new(format!("`{item}` lacks its `:NUMBER`"));
        let (key, value) = item.split_once(':').ok_or_else(missing)?;
        Ok((key.parse()?, number(value)?))
    };
    text.split_terminator(',').map(pair).collect()
}
