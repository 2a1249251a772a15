//! What `objdump` makes of a file's code, for tests.

use std::path::Path;
use std::process::Command;

pub(super) struct Line {
    pub pc: u64,
    pub bytes: Vec<u8>,
    pub text: String,
}

pub(super) struct Function {
    pub name: String,
    pub lines: Vec<Line>,
}

pub(super) fn functions(file: &Path) -> Vec<Function> {
    let mut objdump = Command::new("objdump");
    objdump.args(["-d", "-Mintel", "--insn-width=15", "--section=.text"]);
    let output = objdump.arg(file).output().unwrap();
    let line = |line: &str| {
        let (pc, rest) = line.split_once(":\t")?;
        let (bytes, text) = rest.split_once('\t')?;
        let bytes = bytes.split_whitespace();
        Some(Line {
            pc: u64::from_str_radix(pc.trim(), 16).ok()?,
            bytes: Vec::from_iter(bytes.map(|it| u8::from_str_radix(it, 16).unwrap())),
            text: text.to_owned(),
        })
    };
    let function = |text: &str| {
        let (heading, rest) = text.split_once(">:\n")?;
        Some(Function {
            name: heading.split_once('<')?.1.to_owned(),
            lines: Vec::from_iter(rest.lines().filter_map(line)),
        })
    };
    let listing = String::from_utf8(output.stdout).unwrap();
    Vec::from_iter(listing.split("\n\n").filter_map(function))
}
