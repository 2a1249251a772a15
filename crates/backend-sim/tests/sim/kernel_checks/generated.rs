//! Generated programs with every fence and wait, and the same with one of them weakened.
//!
//! What each must give is worked out here from the program's description, not from its code.

use std::collections::BTreeSet;

use ironwave_core::{Grid, Source};
use ironwave_random::Random;
use ironwave_report::Kind;
use libtest_mimic::Trial;

use super::{OPTIMISED, checked, findings, show};
use crate::gpus::gpu;
use crate::support::{Build, for_builds};

/// The programs of each test, and of each target.
const PROGRAMS: usize = 24;

pub fn trials() -> Vec<Trial> {
    Vec::from_iter(for_builds![[OPTIMISED]; a_weaker_fence_is_a_race, a_weaker_wait_is_missing])
}

struct Program {
    body: String,
    grid: Grid,
    expected: Option<Kind>,
}

/// Runs pairs of programs, the correct one first, and compares the kinds of their errors.
fn compare(mut make: impl FnMut(&mut Random) -> [Program; 2]) {
    let mut random = Random::new(20);
    let programs = Vec::from_iter((0..PROGRAMS).flat_map(|_| make(&mut random)));
    let kernel = |(n, it): (usize, &Program)| {
        format!(
            "kernel void k{n}(global int *a, global atomic_int *b) {{\n{}}}\n",
            it.body
        )
    };
    let text = String::from_iter(programs.iter().enumerate().map(kernel));
    let rig = checked(3, Source::opencl(text).with_option("-cl-std=CL2.0"));
    for (n, program) in programs.iter().enumerate() {
        let known = findings(&rig).len();
        let args = (rig.zeros::<i32>(1024), rig.zeros::<i32>(64));
        rig.run(&format!("k{n}"), program.grid, args).unwrap();
        let found = findings(&rig).split_off(known);
        let kinds = BTreeSet::from_iter(found.iter().map(|it| (it.kind, it.is_error())));
        let expected = BTreeSet::from_iter(program.expected.map(|kind| (kind, true)));
        assert_eq!(kinds, expected, "{}{}", program.body, show(&found));
    }
    let found = programs.iter().filter(|it| it.expected.is_some());
    assert!(found.count() >= PROGRAMS / 4);
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Nobody,
    Group,
    Device,
}

/// One party hands its data to the next through a flag.
#[derive(Clone, Copy)]
struct HandOff {
    /// The scopes of its release and its acquire.
    scopes: [Scope; 2],
    /// Whether each is a fence by itself, and not an ordering of the flag's atomic.
    are_apart: [bool; 2],
    raises: &'static str,
}

impl HandOff {
    /// The flag's atomic with its fence. A flag always has the device's scope.
    fn side(self, side: usize, atomic: impl Fn(&str) -> String) -> String {
        let order = ["release", "acquire"][side];
        let scope = match self.scopes[side] {
            Scope::Nobody => return atomic("relaxed"),
            Scope::Device if !self.are_apart[side] => return atomic(order),
            Scope::Device => "device",
            Scope::Group => "work_group",
        };
        let fence = format!(
            "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_{order}, memory_scope_{scope});\n"
        );
        [
            fence.clone() + &atomic("relaxed"),
            atomic("relaxed") + &fence,
        ][side]
            .clone()
    }
}

/// Work-groups, or waves of one, each of which reads what the one before has written.
fn relay(hand_offs: &[HandOff]) -> String {
    let mut body = String::from(
        "if (get_local_id(0) % 64 != 0) return;\nint me = get_global_id(0) / 64, value = 1;\n",
    );
    for party in 0..=hand_offs.len() {
        body += &format!("if (me == {party}) {{\n");
        if let Some(before) = party.checked_sub(1) {
            let poll = |order: &str| {
                format!(
                    "while (!atomic_load_explicit(b + {before}, memory_order_{order}, memory_scope_device)) {{}}\n"
                )
            };
            body += &(hand_offs[before].side(1, poll) + "value += a[64 * me - 64];\n");
        }
        body += "a[64 * me] = value;\n";
        if let Some(it) = hand_offs.get(party) {
            let raise = |order: &str| {
                format!(
                    "atomic_{}_explicit(b + {party}, 1, memory_order_{order}, memory_scope_device);\n",
                    it.raises
                )
            };
            body += &it.side(0, raise);
        }
        // This keeps the compiler from sharing the parties' code.
        body += &format!("__asm__ volatile(\"; party {party}\");\n}}\n");
    }
    body
}

/// Whether the hardware needs more than `scope`, by the tables of LLVM's memory model for AMDGPU.
fn is_too_weak(side: usize, scope: Scope, in_group: bool) -> bool {
    let has_split_groups = gpu().model().is_rdna() && gpu().1 != Some("-mcumode");
    match (scope, in_group) {
        (Scope::Device, _) | (Scope::Group, true) => false,
        (Scope::Nobody, true) => has_split_groups,
        (Scope::Nobody, false) => true,
        // There a work-group's release is the same wait as the device's.
        (Scope::Group, false) => side == 1 || !has_split_groups,
    }
}

fn a_weaker_fence_is_a_race(_: Build) {
    compare(|random| {
        let (in_group, count) = (random.one_in(3), 1 + random.below(3usize));
        let mut hand_offs = Vec::from_iter((0..count).map(|_| HandOff {
            scopes: [0, 1].map(|_| {
                if in_group && random.one_in(2) {
                    Scope::Group
                } else {
                    Scope::Device
                }
            }),
            are_apart: [0, 1].map(|_| random.one_in(2)),
            raises: random.pick(&["store", "exchange", "fetch_add", "fetch_or"]),
        }));
        let program = |hand_offs: &[HandOff], is_race: bool| Program {
            body: relay(hand_offs),
            grid: if in_group {
                Grid::groups(1, 64 * count + 64)
            } else {
                Grid::groups(count + 1, 64)
            },
            expected: is_race.then_some(Kind::KernelRace),
        };
        let correct = program(&hand_offs, false);
        let (side, scope) = (
            random.below(2usize),
            random.pick(&[Scope::Nobody, Scope::Group]),
        );
        hand_offs[random.below(count)].scopes[side] = scope;
        [
            correct,
            program(&hand_offs, is_too_weak(side, scope, in_group)),
        ]
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Global,
    Local,
    Scalar,
}

#[derive(Clone, Copy)]
enum Step {
    Load(Memory),
    /// For the counter of this memory, until so many are left.
    Wait(Memory, usize),
    /// Of the load with this number.
    Use(usize),
}

fn is_gfx12() -> bool {
    gpu().0.starts_with("gfx12")
}

/// Whether some order of completion leaves a load in flight at its use. It tries every one.
fn can_go_wrong(steps: &[Step]) -> bool {
    let shares = |one: Memory, other: Memory| {
        one == other || !is_gfx12() && ![one, other].contains(&Memory::Global)
    };
    let mut loads = Vec::new();
    let mut worlds = BTreeSet::from([BTreeSet::new()]);
    for step in steps {
        match *step {
            Step::Load(memory) => {
                let add = |mut world: BTreeSet<usize>| {
                    world.insert(loads.len());
                    world
                };
                worlds = worlds.into_iter().map(add).collect();
                loads.push(memory);
            }
            Step::Wait(memory, left) => {
                let mut work = Vec::from_iter(worlds.iter().cloned());
                while let Some(world) = work.pop() {
                    for &load in &world {
                        let is_next = world.range(..load).all(|it| loads[*it] != loads[load]);
                        let after = &world - &BTreeSet::from([load]);
                        if (is_next || loads[load] == Memory::Scalar)
                            && worlds.insert(after.clone())
                        {
                            work.push(after);
                        }
                    }
                }
                worlds.retain(|it| {
                    it.iter().filter(|it| shares(loads[**it], memory)).count() <= left
                });
            }
            Step::Use(load) if worlds.iter().any(|it| it.contains(&load)) => return true,
            Step::Use(_) => {}
        }
    }
    false
}

fn assembly(steps: &[Step]) -> String {
    let wait = |memory: Memory, left: usize| match (memory, is_gfx12()) {
        (Memory::Global, true) => format!("s_wait_loadcnt {left}"),
        (Memory::Local, true) => format!("s_wait_dscnt {left}"),
        (Memory::Scalar, true) => format!("s_wait_kmcnt {left}"),
        (Memory::Global, false) => format!("s_waitcnt vmcnt({left})"),
        (_, false) => format!("s_waitcnt lgkmcnt({left})"),
    };
    let drain = [Memory::Global, Memory::Local, Memory::Scalar].map(|it| wait(it, 0));
    let (mut lines, mut registers) = (drain.to_vec(), Vec::new());
    for step in steps {
        lines.push(match *step {
            Step::Load(memory) => {
                let file = if memory == Memory::Scalar { 's' } else { 'v' };
                let register = format!("{file}{}", 40 + registers.len());
                registers.push(register.clone());
                match memory {
                    Memory::Global => format!("global_load_dword {register}, %1, off"),
                    Memory::Local => format!("ds_read_b32 {register}, %2"),
                    Memory::Scalar => format!("s_load_dword {register}, %3, 0"),
                }
            }
            Step::Wait(memory, left) => wait(memory, left),
            Step::Use(load) => format!("v_xor_b32 %0, {}, %0", registers[load]),
        });
    }
    format!(
        "local int word; word = 0; int sum = 0;\n__asm__ volatile(\"{}\" : \"+&v\"(sum) : \"v\"(a), \"v\"(&word), \"s\"(a) : \"memory\", \"{}\");\na[1] = sum;\n",
        [&lines[..], &drain].concat().join("\\n"),
        registers.join("\", \""),
    )
}

fn a_weaker_wait_is_missing(_: Build) {
    compare(|random| {
        let (mut steps, mut loads) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            for _ in 0..=random.below(3usize) {
                loads.push(random.pick(&[Memory::Global, Memory::Local, Memory::Scalar]));
                steps.push(Step::Load(loads[loads.len() - 1]));
            }
            // The loosest wait that is enough.
            let load = random.below(loads.len());
            let with = |left| {
                [
                    &steps[..],
                    &[Step::Wait(loads[load], left), Step::Use(load)],
                ]
                .concat()
            };
            steps = (0..=loads.len())
                .rev()
                .map(with)
                .find(|it| !can_go_wrong(it))
                .unwrap();
        }
        let program = |steps: &[Step]| Program {
            body: assembly(steps),
            grid: Grid::groups(1, 1),
            expected: can_go_wrong(steps).then_some(Kind::MissingWait),
        };
        let correct = program(&steps);
        let mut waits = steps.iter_mut().filter_map(|it| match it {
            Step::Wait(_, left) => Some(left),
            _ => None,
        });
        *waits.nth(random.below(3)).unwrap() += 1;
        [correct, program(&steps)]
    });
}
