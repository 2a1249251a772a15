//! Adds to a module's text the tests that only the compiler can make.
//!
//! Private variables are treated before the module is optimised, because that dissolves them. The
//! others are treated after it, so that the tests follow pointers through inlined calls, and leave
//! the optimiser's choices alone.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::ir::{Access, Function, Instruction, Module, Pointer, size_of, used_outright};
use crate::marker::{Flaw, Marker, Usage};

/// A variable with more numbers than this stays in private memory, where it is checked anyway.
const MAX_NUMBERS: u64 = 64;

/// When the tests are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Unoptimised,
    Optimised,
}

/// The function that reads a marker unless its first argument is true. The empty assembly keeps
/// the load in the lanes that have failed.
const TEST: &str = r#"(i1 %passes, ptr addrspace(4) %marker) alwaysinline nounwind {
  br i1 %passes, label %done, label %fail
fail:
  %lanes = call ptr addrspace(1) asm sideeffect "", "=v,0"(ptr addrspace(4) %marker)
  %byte = load volatile i8, ptr addrspace(1) %lanes, align 1
  br label %done
done:
  ret void
}
"#;

struct Rewriter<'a> {
    module: Module<'a>,
    /// What the names of new globals and values start with.
    prefix: &'static str,
    text: String,
    values: usize,
    markers: Vec<Marker>,
    numbers: HashMap<Marker, usize>,
}

pub(super) fn rewrite(text: &str, stage: Stage) -> String {
    let mut rewriter = Rewriter {
        module: Module::parse(text),
        prefix: match stage {
            Stage::Unoptimised => "ironwave.early",
            Stage::Optimised => "ironwave.late",
        },
        text: String::with_capacity(text.len()),
        values: 0,
        markers: Vec::new(),
        numbers: HashMap::new(),
    };
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        rewriter.line(line);
        if line.starts_with("define ") {
            rewriter.function(
                &Vec::from_iter(lines.by_ref().take_while(|it| *it != "}")),
                stage,
            );
            rewriter.line("}");
        }
    }
    rewriter.finish()
}

impl<'a> Rewriter<'a> {
    fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "{line}");
    }

    /// Adds an instruction, and gives its result.
    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        let name = format!("%{}.{}", self.prefix, self.values);
        self.line(format_args!("  {name} = {instruction}"));
        name
    }

    fn test(&mut self, passes: &str, marker: Marker, location: &str) {
        let number = *self.numbers.entry(marker).or_insert_with_key(|marker| {
            self.markers.push(marker.clone());
            self.markers.len()
        });
        let prefix = self.prefix;
        self.line(format_args!(
            "  call void @{prefix}.test(i1 {passes}, ptr addrspace(4) @{prefix}.marker.{number}){location}"
        ));
    }

    fn finish(mut self) -> String {
        let (prefix, markers) = (self.prefix, std::mem::take(&mut self.markers));
        for (marker, number) in markers.iter().zip(1..) {
            let text = marker.to_string() + "\0";
            let bytes = String::from_iter(text.bytes().map(|byte| format!("\\{byte:02X}")));
            self.line(format_args!(
                "@{prefix}.marker.{number} = private addrspace(4) constant [{} x i8] c\"{bytes}\"",
                text.len()
            ));
        }
        if !markers.is_empty() {
            self.line(format_args!("define internal void @{prefix}.test{TEST}"));
        }
        self.text
    }

    fn function(&mut self, lines: &[&'a str], stage: Stage) {
        let body = Vec::from_iter(lines.iter().map(|line| Instruction::parse(line)));
        let function = Function(
            body.iter()
                .filter_map(|it| Some((it.result?, *it)))
                .collect(),
        );
        let used = used_outright(&body);
        let declared = |it: &Instruction<'a>| {
            let variable = Pointer::parse(it.arguments_of("lifetime.start")?.last()?)?;
            function
                .root(variable.value)
                .filter(|_| stage == Stage::Unoptimised)
        };
        let variables = HashSet::<_>::from_iter(body.iter().filter_map(declared));
        let mut twins = HashMap::new();
        for (line, instruction) in lines.iter().zip(&body) {
            for mut access in instruction.accesses() {
                if instruction.opcode == "load"
                    && instruction.result.is_some_and(|it| !used.contains(it))
                {
                    access.usage = Usage::Speculative;
                }
                let location = instruction.location();
                match stage {
                    Stage::Unoptimised => _ = self.test_private(&function, &access, &location),
                    Stage::Optimised => {
                        self.test_alignment(&function, &access, &location);
                        self.test_global(&function, &access, &location);
                    }
                }
            }
            self.line(line);
            if let Some((kind, name)) = instruction.allocated().zip(instruction.result)
                && variables.contains(name)
                && self.module.fits(kind, &mut { MAX_NUMBERS }).is_some()
            {
                twins.insert(
                    name,
                    (kind, self.value(format!("alloca {kind}, addrspace(5)"))),
                );
            }
            if let Some((name, (kind, twin))) =
                declared(instruction).and_then(|it| twins.get_key_value(it))
            {
                self.unassign(name, kind, twin, &instruction.location());
            }
        }
    }

    /// Has a variable start with the bytes of a twin in private memory, which nobody writes. The
    /// optimiser removes the twin unless one of those bytes can be used.
    fn unassign(&mut self, variable: &str, kind: &str, twin: &str, location: &str) {
        let private = "ptr addrspace(5)";
        let hidden = self.value(format!(
            r#"call {private} asm "", "=v,0"({private} {twin}) nounwind readnone willreturn{location}"#
        ));
        let value = self.value(format!("load {kind}, {private} {hidden}{location}"));
        self.line(format_args!(
            "  store {kind} {value}, {private} {variable}, align 1{location}"
        ));
    }

    /// Tests that `access`, at `offset`, lies in a variable of the type `kind`.
    fn test_bounds(
        &mut self,
        access: &Access<'_>,
        offset: &str,
        kind: &str,
        flaw: Flaw,
        location: &str,
    ) {
        let size = format!("ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i32)");
        let room = self.value(format!("sub i32 {size}, {}", access.width.min(1 << 30) - 1));
        let passes = self.value(format!("icmp ult i32 {offset}, {room}{location}"));
        let usage = access.usage;
        self.test(&passes, Marker { usage, flaw }, location);
    }

    /// The offset is computed apart from the variable's address, or that could not be dissolved.
    fn test_private(
        &mut self,
        function: &Function<'a>,
        access: &Access<'a>,
        location: &str,
    ) -> Option<()> {
        let (mut steps, mut definition) = (Vec::new(), function.0.get(access.pointer.value)?);
        while definition.opcode != "alloca" {
            let base = match definition.step() {
                Some((kind, base, indices)) => {
                    steps.push(format!(
                        "getelementptr {kind}, ptr null, {}",
                        indices.join(", ")
                    ));
                    base
                }
                None if definition.opcode == "addrspacecast" => {
                    Pointer::parse(definition.operands)?
                }
                None => return None,
            };
            definition = function.0.get(base.value)?;
        }
        let kind = definition.allocated()?;
        let is_variable = |step: &String| {
            step.split_once("ptr null")
                .is_some_and(|it| it.1.contains('%'))
        };
        steps.iter().any(is_variable).then_some(())?;
        let mut offset = String::from("0");
        for step in steps {
            let pointer = self.value(step);
            let part = self.value(format!("ptrtoint ptr {pointer} to i32"));
            offset = self.value(format!("add i32 {offset}, {part}"));
        }
        self.test_bounds(access, &offset, kind, Flaw::OutsidePrivate, location);
        Some(())
    }

    fn test_global(
        &mut self,
        function: &Function<'a>,
        access: &Access<'a>,
        location: &str,
    ) -> Option<()> {
        let Pointer { kind, value } = access.pointer;
        let name = function.root(value).filter(|it| *it != value)?;
        let global = *self.module.globals.get(name)?;
        let symbol = name[1..].trim_matches('"').to_owned();
        let flaw = match global.space {
            // The libraries' tables, and the compiler's own.
            _ if symbol.starts_with("__")
                || symbol.starts_with(['.'])
                || global.kind.starts_with("[0 ") =>
            {
                return None;
            }
            3 => Flaw::OutsideLocal(symbol),
            1 | 4 => Flaw::OutsideGlobal(symbol),
            _ => return None,
        };
        let own = format!("ptr addrspace({})", global.space);
        let pointer = match access.pointer.space() == global.space {
            true => value.into(),
            false => self.value(format!("addrspacecast {kind} {value} to {own}")),
        };
        let address = self.value(format!("ptrtoint {own} {pointer} to i32"));
        let start = self.value(format!("ptrtoint {own} {name} to i32"));
        let offset = self.value(format!("sub i32 {address}, {start}"));
        self.test_bounds(access, &offset, global.kind, flaw, location);
        Some(())
    }

    /// Tests the accesses whose pointer may have been cast from one to something smaller.
    fn test_alignment(&mut self, function: &Function<'a>, access: &Access<'a>, location: &str) {
        let (Pointer { kind, value }, alignment) = (access.pointer, access.alignment);
        let step = function.0.get(value).and_then(Instruction::step);
        let step = step.filter(|(.., indices)| indices.iter().any(|it| it.contains('%')));
        let is_finer = step
            .and_then(|it| size_of(it.0))
            .is_some_and(|it| it < alignment.into());
        let is_aggregate = alignment >= 8
            && !(access.kind.starts_with("ptr") || ["i64", "double"].contains(&access.kind));
        let is_private = function.root(value).is_some_and(|it| it.starts_with('%'));
        if (is_finer || is_aggregate || alignment >= 16)
            && !is_private
            && [0, 1, 3].contains(&access.pointer.space())
        {
            let address = self.value(format!("ptrtoint {kind} {value} to i32"));
            let rest = self.value(format!("and i32 {address}, {}", alignment - 1));
            let passes = self.value(format!("icmp eq i32 {rest}, 0{location}"));
            let (usage, flaw) = (access.usage, Flaw::Misaligned(alignment));
            self.test(&passes, Marker { usage, flaw }, location);
        }
    }
}
