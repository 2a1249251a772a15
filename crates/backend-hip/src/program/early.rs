//! Lets a kernel start while the one before it is still ending, on NVIDIA from Hopper on.
//!
//! Between two kernels of a stream or a graph, the GPU otherwise stands still until the first one's
//! writes are visible. A kernel may be launched sooner if it waits for that itself, with
//! `griddepcontrol.wait`. As its first instruction, that keeps the order exact, and in an ordinary
//! launch it does nothing.

use std::mem::replace;

use serde::{Deserialize, Serialize};

const FIRST_CAPABILITY: i32 = 90;
/// The first CUDA that keeps such launches in a graph.
pub(super) const FIRST_VERSION: (u32, u32) = (12, 3);
const WAIT: &str = "\tgriddepcontrol.wait;\n";

/// A program's PTX with the waits in it, for the driver to compile.
#[derive(Serialize, Deserialize)]
pub(super) struct Early {
    pub ptx: String,
    /// The symbols of the kernels that wait.
    pub kernels: Vec<String>,
}

impl Early {
    /// `None` if no kernel gains, or `options` may hold one for the assembler, which PTX would lose.
    pub fn of(ptx: &str, capability: i32, options: &[String]) -> Option<Self> {
        let is_kept = |option: &String| {
            let known = ["-D", "-U", "-I", "-O", "-std", "--std", "-ffast-math"];
            !option.starts_with('-') || known.iter().any(|it| option.starts_with(it))
        };
        if capability < FIRST_CAPABILITY || !options.iter().all(is_kept) {
            return None;
        }
        let starts: Vec<usize> = kernel_starts(ptx).chain([ptx.len()]).collect();
        let parts = starts.windows(2).map(|pair| &ptx[pair[0]..pair[1]]);
        let (mut ptx, mut kernels) = (ptx[..starts[0]].to_owned(), Vec::new());
        for part in parts {
            let symbol = (part.split_once('(')).and_then(|it| it.0.split_whitespace().last());
            // A declaration ends at a semicolon, with no body.
            let halves = part
                .split_once("\n{\n")
                .filter(|(head, _)| !head.contains(';'));
            match symbol.zip(halves) {
                Some((symbol, (head, body))) if !may_read_ahead(body) => {
                    ptx.extend([head, "\n{\n", WAIT, body]);
                    kernels.push(symbol.to_owned());
                }
                _ => ptx += part,
            }
        }
        (!kernels.is_empty()).then_some(Self { ptx, kernels })
    }
}

/// The offset of each line that declares a kernel. Inline assembly is indented, whatever it says.
fn kernel_starts(ptx: &str) -> impl Iterator<Item = usize> {
    let lines = ptx.split_inclusive('\n');
    let placed = lines.scan(0, |at, line| Some((replace(at, *at + line.len()), line)));
    let declares = |line: &str| {
        let heads = [".entry ", ".visible .entry ", ".weak .entry "];
        heads.iter().any(|head| line.starts_with(head))
    };
    placed.filter_map(move |(at, line)| declares(line).then_some(at))
}

/// Whether `code` may read through a cache that takes memory to be constant, for the assembler is
/// free to move such a read above the wait. A kernel that controls its own start is left alone too.
fn may_read_ahead(code: &str) -> bool {
    const SUSPECT: [&str; 8] = [
        "nc",
        "ldu",
        "const",
        "tex",
        "tld4",
        "suld",
        "call",
        "griddepcontrol",
    ];
    let mut words = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| SUSPECT.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(name: &str, body: &str) -> String {
        format!(".visible .entry {name}(\n\t.param .u64 p\n)\n.maxntid 32, 1, 1\n{{\n{body}\n}}\n")
    }

    #[test]
    fn only_kernels_with_coherent_reads_wait() {
        let load = "\tld.global.u32 %r1, [%rd1];";
        let others = [
            "\tld.global.nc.u32 %r1, [%rd1];",
            "\t{ .reg .b32 t;\n}\n\tld.const.u32 %r1, [table];",
            "\ttex.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%rd1, {%f5, %f6}];",
            "\t// .entry point\n\tld.global.nc.u32 %r1, [%rd1];",
            "\tcall.uni (r), helper, (a);",
            "\tgriddepcontrol.launch_dependents;",
        ];
        let before = ".version 8.0\n.entry last()\n;\n.func helper()\n{\n\tret;\n}\n";
        let others = others.map(|body| kernel("other", body)).concat();
        let program =
            |body: &str| [before, &kernel("a", body), &others, &kernel("last", body)].concat();
        let early = Early::of(&program(load), 90, &["-DN=1".into()]).unwrap();
        assert_eq!(early.kernels, ["a", "last"]);
        assert_eq!(early.ptx, program(&format!("{WAIT}{load}")));

        assert!(Early::of(&program(load), 89, &[]).is_none());
        assert!(Early::of(&program(load), 90, &["--maxrregcount=32".into()]).is_none());
        assert!(Early::of(&others, 90, &[]).is_none());
    }
}
