//! The checks of a closure's launch. Each work-item stands alone, as a wave does in machine code.

use std::panic::Location;

use ironwave_amdgpu_isa::Pattern;
use ironwave_report::{Bytes, Finding, Kind, Severity, Side, SourceLine};

use super::edges::Edges;
use super::map::Map;
use super::pieces::{CHUNK, Shape};
use super::shadow::{Conflict, Point, Shadow, Touch};
use super::verdict::Doubt;
use super::wording;
use crate::{Findings, Origin};
use ironwave_core::backend::{Arg, LaunchOp};
use ironwave_observe::Element;
use ironwave_observe::Grid;
use ironwave_observe::Mode;
use ironwave_observe::unflatten;

/// Stands for the code of a work-group outside its phases.
const WHOLE_GROUP: u32 = u16::MAX as u32;
/// Each memory has addresses of its own, this many bits apart.
const MEMORY_BITS: u32 = 48;

type Line = &'static Location<'static>;

/// The memory behind an argument.
#[derive(Clone, Copy, Default)]
struct ArgumentMemory {
    /// Local memory has none.
    allocation: Option<u64>,
    /// The position of the first argument that is part of the same memory.
    first: usize,
    /// Where the argument starts in the memory, and the memory's size.
    offset: usize,
    size: usize,
    /// Whether any argument lets the kernel write the memory.
    is_writable: bool,
}

/// The memory behind each argument, for the checks.
fn memories(args: &[Arg]) -> Vec<ArgumentMemory> {
    let memory = |(position, arg): (usize, &Arg)| match arg {
        Arg::Memory { region, .. } => {
            let id = region.allocation.id();
            let same = args
                .iter()
                .enumerate()
                .filter_map(|(index, arg)| match arg {
                    Arg::Memory { region, writes } if region.allocation.id() == id => {
                        Some((index, *writes))
                    }
                    _ => None,
                });
            ArgumentMemory {
                allocation: Some(id),
                first: same.clone().next().map_or(position, |(index, _)| index),
                offset: region.offset,
                size: region.allocation.size(),
                is_writable: same.clone().any(|(_, writes)| writes),
            }
        }
        Arg::Local(size) => ArgumentMemory {
            first: position,
            size: *size,
            is_writable: true,
            ..ArgumentMemory::default()
        },
        _ => ArgumentMemory::default(),
    };
    args.iter().enumerate().map(memory).collect()
}

pub(crate) struct Items {
    kernel: String,
    grid: Grid,
    memories: Vec<ArgumentMemory>,
    global: Shadow,
    local: Shadow,
    edges: Edges,
    now: Touch,
    conflicts: Vec<Conflict>,
    /// A site is a position in this list.
    lines: Vec<Line>,
    /// The findings without their command, each with its sites and the hits not yet reported.
    found: Vec<(Finding, [Line; 2])>,
    places: Map<(u32, u32, bool), usize>,
}

impl Items {
    pub fn new(op: &LaunchOp) -> Self {
        Self {
            kernel: op.kernel.name().into(),
            grid: Grid::new(op),
            memories: memories(op.args()),
            global: Shadow::new(false),
            local: Shadow::new(true),
            edges: Edges::default(),
            now: Touch {
                point: Point {
                    group: 0,
                    wave: WHOLE_GROUP,
                    time: 0,
                },
                barrier: 0,
                site: 0,
                mode: Mode::Read,
                has_acquired: false,
            },
            conflicts: Vec::new(),
            lines: Vec::new(),
            found: Vec::new(),
            places: Map::default(),
        }
    }

    pub fn start_group(&mut self, id: [usize; 3]) {
        self.local.clear();
        self.now.point.group = self.grid.flatten(id) as u32;
        self.now.has_acquired = false;
        self.run(None);
    }

    /// The work-item with this index runs, or the work-group as a whole.
    pub fn run(&mut self, item: Option<usize>) {
        self.now.point.wave = item.map_or(WHOLE_GROUP, |index| index as u32);
    }

    pub fn barrier(&mut self) {
        self.tick();
        self.local.clear();
        self.now.barrier = self.now.point.time;
        (self.edges).barrier(self.now.point.group, self.now.barrier, true);
    }

    fn tick(&mut self) {
        if self.now.point.time == u32::MAX || self.edges.is_full() || self.global.is_full() {
            self.global.clear();
            self.local.clear();
            self.edges.clear();
            (self.now.point.time, self.now.barrier) = (0, 0);
        }
        self.now.point.time += 1;
    }

    /// Checks an access in bounds. `is_same` says that it writes what the element already holds.
    pub fn access(&mut self, element: &Element, is_same: bool) {
        let memory = self.memories[element.argument];
        if !memory.is_writable {
            return;
        }
        self.tick();
        (self.now.site, self.now.mode) = (self.site(element.line), element.mode);
        let offset = (memory.offset + element.index * element.width) as u64;
        let start = (memory.first as u64) << MEMORY_BITS | offset;
        let shadow = match memory.allocation {
            Some(_) => &mut self.global,
            None => &mut self.local,
        };
        for done in (0..element.width).step_by(CHUNK as usize) {
            let shape = Shape {
                lanes: 1,
                width: (element.width - done).min(CHUNK as usize) as u32,
                pattern: Pattern::Uniform,
                shift: 0,
            };
            let enter = |piece| shadow.enter(&self.now, piece, &mut self.conflicts);
            shape.cut(|_| start + done as u64, enter);
        }
        let (now, edges) = (&self.now, &mut self.edges);
        self.conflicts.retain(|it| {
            !(now.has_acquired && edges.orders(it.earlier.point(), (now.point, now.barrier)))
        });
        let echoes = |it: &Conflict| is_same && it.earlier.mode == Mode::Write;
        let mut is_echo = false;
        for conflict in self.conflicts.iter().filter(|it| echoes(it)) {
            shadow.mark_echo(conflict);
            is_echo = true;
        }
        while let Some(conflict) = self.conflicts.pop() {
            let is_doubtful = match (conflict.earlier.mode, element.mode) {
                (Mode::Update, _) | (_, Mode::Update) => false,
                (_, Mode::Read) => conflict.earlier.echoes,
                (_, Mode::Write) => is_echo,
            };
            self.race(element, &conflict, is_doubtful);
        }
        if element.mode == Mode::Update {
            // Each work-group's local memory is another.
            let group = u64::from(self.now.point.group) << 16;
            let key = start
                | if memory.allocation.is_none() {
                    group
                } else {
                    0
                };
            if let Some(chain) = self.edges.chain(key, self.now.point) {
                self.now.has_acquired |= self.edges.acquire(&self.now, chain);
            }
            self.edges.release(key, self.now.point);
        }
    }

    fn site(&mut self, line: Line) -> u32 {
        let known = self
            .lines
            .iter()
            .position(|known| std::ptr::eq(*known, line));
        known.unwrap_or_else(|| {
            self.lines.push(line);
            self.lines.len() - 1
        }) as u32
    }

    fn race(&mut self, element: &Element, conflict: &Conflict, is_doubtful: bool) {
        let records = [conflict.earlier, conflict.later];
        let [one, other] = records.map(|record| record.site);
        let key = (one.min(other), one.max(other), is_doubtful);
        if let Some(place) = self.places.get(&key) {
            self.found[*place].0.count += 1;
            return;
        }
        let (bytes, name) = self.describe(element);
        let in_group = records[0].point().group == records[1].point().group;
        let parties = if in_group {
            "work-items"
        } else {
            "work-groups"
        };
        let modes = records.map(|record| record.mode);
        let message = wording::unordered(&self.kernel, parties, modes, &name);
        let mut finding = Finding::new(Kind::KernelRace, message);
        let lines = [one, other].map(|site| self.lines[site as usize]);
        let side = |n: usize| self.side(records[n].point(), modes[n], lines[n]);
        finding.sides.extend([0, 1].map(side));
        finding.bytes = Some(bytes);
        finding.help = Some(match in_group {
            true => "use `update`, other elements, or a `for_each` for each access".into(),
            false => wording::help(modes, false).into(),
        });
        if is_doubtful {
            finding.severity = Severity::Warning;
            finding.notes.push(wording::reason(Doubt::SameValue).into());
        }
        self.places.insert(key, self.found.len());
        self.found.push((finding, lines));
    }

    /// Notes an index beyond an argument of `len` elements.
    pub fn stray(&mut self, element: &Element, len: usize) {
        let (bytes, name) = self.describe(element);
        let (verb, index) = (element.mode.verb(), element.index as isize);
        let kernel = &self.kernel;
        let message =
            format!("kernel `{kernel}` {verb} element {index} of {name}, whose length is {len}");
        let mut finding = Finding::new(Kind::OutOfBounds, message);
        finding
            .sides
            .push(self.side(self.now.point, element.mode, element.line));
        finding.bytes = Some(bytes);
        finding.notes.push("the launch failed here".into());
        finding.help = Some("guard the access by the argument's `len`".into());
        self.found.push((finding, [element.line; 2]));
    }

    fn describe(&self, element: &Element) -> (Bytes, String) {
        let memory = self.memories[element.argument];
        let name = (memory.allocation).map_or("local memory".into(), |id| format!("mem{id}"));
        let offset = (element.index as i64).saturating_mul(element.width as i64);
        let start = offset.saturating_add(memory.offset as i64);
        let range = start..start.saturating_add(element.width as i64);
        let full = format!("{name} (argument {})", element.argument);
        (Bytes::new(name, Some(memory.size as u64), range), full)
    }

    fn side(&self, point: Point, mode: Mode, line: Line) -> Side {
        let group = unflatten(point.group as usize, self.grid.groups());
        let mut side = Side::new(mode.verb());
        side.kernel = Some(self.kernel.clone());
        side.work_item = Some(match point.wave {
            WHOLE_GROUP => self.grid.name_group(group),
            index => self.grid.name_item(group, index as usize),
        });
        side.source = Some(SourceLine::new(line.file(), line.line(), line.column()));
        side
    }

    /// Passes on what has been found since the last call.
    pub fn report(&mut self, origin: &Origin, findings: &mut Findings) {
        for (finding, [one, other]) in self.found.iter_mut().filter(|it| it.0.count != 0) {
            let site = (
                &self.kernel,
                (*one).min(other),
                (*one).max(other),
                finding.severity,
            );
            let hits = std::mem::take(&mut finding.count);
            findings.report(finding.kind, site, hits, || {
                let mut finding = finding.clone();
                for side in &mut finding.sides {
                    let own = std::mem::replace(side, origin.side(side.action.clone()));
                    (side.kernel, side.work_item) = (own.kernel, own.work_item);
                    side.source = own.source;
                }
                finding
            });
        }
    }
}
