//! Reads as much of LLVM's assembly text as the tests need. What it does not know, it leaves alone.

use std::collections::{HashMap, HashSet};

use crate::marker::Usage;

/// A pointer is followed back through no more values than this.
const MAX_VALUES: usize = 64;

/// The parts of `text` between the `separator`s that are outside all brackets and quotes.
pub(super) fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0i32, false);
    let parts = text.split(move |c| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' | '<' if !is_quoted => depth += 1,
            ')' | ']' | '}' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && !is_quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    split(text, ' ')
}

/// `text` from `part` on, which is a slice of it.
fn from<'a>(text: &'a str, part: &str) -> &'a str {
    &text[part.as_ptr().addr() - text.as_ptr().addr()..]
}

/// `text` without the keywords that it starts with.
fn without<'a>(text: &'a str, keywords: &[&str]) -> &'a str {
    let is_keyword = |word: &&str| keywords.iter().any(|it| word.split('(').next() == Some(it));
    words(text)
        .find(|word| !is_keyword(word))
        .map_or("", |word| from(text, word))
}

/// The type that `text` starts with.
fn leading_type(text: &str) -> &str {
    let mut words = words(text);
    let first = words.next().unwrap_or_default();
    let space = words.next().filter(|it| it.starts_with("addrspace("));
    &text[..first.len() + space.map_or(0, |it| it.len() + 1)]
}

/// The number in the first `addrspace(N)` of a pointer's type, or 0.
fn space_of(kind: &str) -> u32 {
    let number = kind
        .split_once("addrspace(")
        .and_then(|(_, it)| it.split(')').next());
    number.and_then(|it| it.parse().ok()).unwrap_or(0)
}

/// The bytes of a number, or of a vector of numbers.
pub(super) fn size_of(kind: &str) -> Option<u64> {
    if let Some((count, element)) = kind.strip_prefix('<').and_then(|it| it.split_once(" x ")) {
        return Some(count.parse::<u64>().ok()? * size_of(element.strip_suffix('>')?)?);
    }
    match kind {
        "half" | "bfloat" => Some(2),
        "float" => Some(4),
        "double" => Some(8),
        _ => Some(kind.strip_prefix('i')?.parse::<u64>().ok()? / 8).filter(|it| *it > 0),
    }
}

/// An operand that is a pointer.
#[derive(Clone, Copy)]
pub(super) struct Pointer<'a> {
    pub kind: &'a str,
    pub value: &'a str,
}

impl<'a> Pointer<'a> {
    /// Reads `ptr`, any attributes, and a name or a constant expression.
    pub fn parse(text: &'a str) -> Option<Self> {
        let kind = Some(leading_type(text)).filter(|it| it.starts_with("ptr"))?;
        let starts = ["%", "@", "getelementptr", "addrspacecast"];
        let mut rest = words(text).skip_while(|word| !starts.iter().any(|it| word.starts_with(it)));
        let first = rest.next()?;
        let last = match first.starts_with(['%', '@']) {
            true => first,
            false => rest.find(|word| word.starts_with('('))?,
        };
        let value = from(text, first);
        let value = &value[..value.len() - from(text, last).len() + last.len()];
        Some(Self { kind, value })
    }

    pub fn space(&self) -> u32 {
        space_of(self.kind)
    }
}

/// A load, a store, an atomic, or one side of a copy.
pub(super) struct Access<'a> {
    pub pointer: Pointer<'a>,
    /// The type of its value, unless it is a copy's.
    pub kind: &'a str,
    /// Its bytes, or 1 if they are unknown.
    pub width: u64,
    pub alignment: u32,
    pub usage: Usage,
}

/// One line of a function.
#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub result: Option<&'a str>,
    pub opcode: &'a str,
    pub operands: &'a str,
}

impl<'a> Instruction<'a> {
    pub fn parse(line: &'a str) -> Self {
        let line = line.trim();
        let assigned = line.split_once(" = ").filter(|_| line.starts_with('%'));
        let text = without(assigned.map_or(line, |it| it.1), &["tail"]);
        let (opcode, operands) = text.split_once(' ').unwrap_or((text, ""));
        Self {
            result: assigned.map(|it| it.0),
            opcode,
            operands,
        }
    }

    /// Its line's metadata, as it follows an instruction.
    pub fn location(&self) -> String {
        let location = split(self.operands, ',').find(|it| it.starts_with("!dbg "));
        location.map(|it| format!(", {it}")).unwrap_or_default()
    }

    /// Its arguments, if it calls an intrinsic whose name starts so.
    pub fn arguments_of(&self, intrinsic: &str) -> Option<Vec<&'a str>> {
        let call = self
            .operands
            .strip_prefix("void @llvm.")
            .filter(|_| self.opcode == "call")?;
        let (_, list) = words(call.strip_prefix(intrinsic)?)
            .next()?
            .split_once('(')?;
        Some(split(list.trim_end_matches(',').strip_suffix(')')?, ',').collect())
    }

    pub fn accesses(&self) -> Vec<Access<'a>> {
        if let Some([to, from, size, ..]) = self.arguments_of("memcpy.").as_deref() {
            let width = size.rsplit(' ').next().and_then(|it| it.parse().ok());
            let side = |(text, usage): (&'a str, Usage)| {
                let alignment = words(text).skip_while(|it| *it != "align").nth(1);
                Some(Access {
                    pointer: Pointer::parse(text)?,
                    kind: "",
                    width: width.filter(|it| *it > 0)?,
                    alignment: alignment.and_then(|it| it.parse().ok()).unwrap_or(1),
                    usage,
                })
            };
            let sides = [(*from, Usage::Read), (*to, Usage::Write)];
            return sides.into_iter().filter_map(side).collect();
        }
        self.access().into_iter().collect()
    }

    fn access(&self) -> Option<Access<'a>> {
        let usage = match self.opcode {
            "load" => Usage::Read,
            "store" | "atomicrmw" => Usage::Write,
            _ => return None,
        };
        let parts = Vec::from_iter(split(without(self.operands, &["atomic", "volatile"]), ','));
        let (value, pointer) = match (self.opcode, &parts[..]) {
            ("atomicrmw", [pointer, value, ..]) => (*value, pointer.split_once(' ')?.1),
            (_, [value, pointer, ..]) => (*value, *pointer),
            _ => return None,
        };
        let kind = leading_type(value);
        Some(Access {
            pointer: Pointer::parse(pointer)?,
            kind,
            width: size_of(kind).unwrap_or(1),
            alignment: parts
                .iter()
                .find_map(|it| it.strip_prefix("align ")?.parse().ok())?,
            usage,
        })
    }

    /// The type that a `getelementptr` steps through, its base, and its indices.
    pub fn step(&self) -> Option<(&'a str, Pointer<'a>, Vec<&'a str>)> {
        let flags = ["inbounds", "nuw", "nusw", "inrange"];
        let operands = (self.opcode == "getelementptr").then(|| without(self.operands, &flags))?;
        let mut parts = split(operands, ',').take_while(|it| !it.starts_with('!'));
        Some((
            parts.next()?,
            Pointer::parse(parts.next()?)?,
            parts.collect(),
        ))
    }

    /// The type of an `alloca` of one object.
    pub fn allocated(&self) -> Option<&'a str> {
        let mut parts = split(self.operands, ',');
        let kind = (self.opcode == "alloca").then(|| parts.next())??;
        parts.next()?.starts_with("align ").then_some(kind)
    }

    /// The pointers that its result is one of, or an offset from.
    fn sources(&self) -> Option<Vec<&'a str>> {
        let value = |text| Pointer::parse(text).map(|it| it.value);
        let mut parts = split(self.operands, ',').take_while(|it| !it.starts_with('!'));
        match self.opcode {
            "getelementptr" => Some(vec![self.step()?.1.value]),
            "addrspacecast" => Some(vec![value(parts.next()?)?]),
            "select" => parts.skip(1).map(value).collect(),
            "phi" => {
                let pair = |it| words(it).last()?.strip_prefix('[');
                parts.map(|it| split(pair(it)?, ',').next()).collect()
            }
            _ => None,
        }
    }
}

/// A variable that the module defines.
#[derive(Clone, Copy)]
pub(super) struct Global<'a> {
    pub kind: &'a str,
    pub space: u32,
}

/// What is declared outside the functions.
#[derive(Default)]
pub(super) struct Module<'a> {
    pub globals: HashMap<&'a str, Global<'a>>,
    /// The bodies of the named types.
    types: HashMap<&'a str, &'a str>,
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut module = Self::default();
        let lines = text.lines().filter(|line| line.starts_with(['%', '@']));
        for (name, rest) in lines.filter_map(|line| line.split_once(" = ")) {
            let keyword = words(rest).find(|it| ["global", "constant", "external"].contains(it));
            match (rest.strip_prefix("type "), keyword) {
                (Some(body), _) => _ = module.types.insert(name, body),
                (_, Some(keyword @ ("global" | "constant"))) => {
                    let tail = from(rest, keyword);
                    let kind = leading_type(tail[keyword.len()..].trim_start());
                    let space = space_of(&rest[..rest.len() - tail.len()]);
                    module.globals.insert(name, Global { kind, space });
                }
                _ => {}
            }
        }
        module
    }

    /// Whether a type has at most `room` numbers, which it takes from there.
    pub fn fits(&self, kind: &str, room: &mut u64) -> Option<()> {
        if let Some((count, element)) = kind.strip_prefix('[').and_then(|it| it.split_once(" x ")) {
            let count = count.parse::<u64>().ok().filter(|it| it <= room)?;
            return (0..count).try_for_each(|_| self.fits(element.strip_suffix(']')?, room));
        }
        let body = self.types.get(kind).unwrap_or(&kind);
        match body.trim_start_matches('<').strip_prefix('{') {
            Some(fields) => {
                let fields = fields.trim_end_matches('>').strip_suffix('}')?;
                split(fields, ',').try_for_each(|field| self.fits(field, room))
            }
            None => room.checked_sub(1).map(|left| *room = left),
        }
    }
}

/// The instructions of one function, by their results.
pub(super) struct Function<'a>(pub HashMap<&'a str, Instruction<'a>>);

impl<'a> Function<'a> {
    /// The one global or `alloca` that a pointer is derived from, if that is certain.
    pub fn root(&self, pointer: &'a str) -> Option<&'a str> {
        let (mut open, mut seen, mut root) = (vec![pointer], HashSet::new(), None);
        while let Some(value) = open.pop() {
            if !seen.insert(value) {
                continue;
            }
            let found = match self.0.get(value) {
                _ if seen.len() > MAX_VALUES => return None,
                Some(it) if it.opcode == "alloca" => value,
                Some(it) => {
                    open.extend(it.sources()?);
                    continue;
                }
                None if value.matches('@').count() != 1 => return None,
                None => value[value.find('@')?..].split([' ', ',', ')']).next()?,
            };
            (*root.get_or_insert(found) == found).then_some(())?;
        }
        root
    }
}

/// The values that an instruction other than a `select` uses.
pub(super) fn used_outright<'a>(body: &[Instruction<'a>]) -> HashSet<&'a str> {
    let others = body.iter().filter(|it| it.opcode != "select");
    let tokens = others.flat_map(|it| it.operands.split([' ', ',', '(', ')']));
    tokens.filter(|it| it.starts_with('%')).collect()
}
