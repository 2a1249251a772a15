//! Works round NVIDIA's failure to build a kernel with no parameter.
//!
//! Asked to describe parameters, its compiler writes numbered lists into the PTX, and its assembler
//! rejects an empty one. The failed program still has that text as its binary.

const SECTION: &str = ".metadata_section {";
const LIST: &str = ".metadata ";
const REFERENCE: &str = ".metadata_index ";

/// The code of `program` with the lists of all `units`, less those of kernels with no parameter.
/// `None` if there is no such kernel.
pub(super) fn mend(program: &[u8], units: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut text = [halves(program)?.0, SECTION, "\n"].concat();
    let (mut first, mut is_mended) = (0, false);
    for unit in units {
        let mut end = first;
        for list in halves(unit)?.1.split(&format!("\n{LIST}")).skip(1) {
            let (number, rest) = list.split_once(" {\n")?;
            let items: Vec<&str> = rest
                .split_once("\n}")?
                .0
                .split(",\n")
                .map(str::trim)
                .collect();
            let number = moved_up(number, first)?;
            end = end.max(number + 1);
            let is_empty = match items[..] {
                [key] => key.starts_with("\"cl_kernel_arg_"),
                ["\"cl_kernel_arg_info\"", _, count, ..] => count == ".b32 0",
                _ => false,
            };
            is_mended |= is_empty;
            if !is_empty {
                let moved = |item: &&str| match item.strip_prefix(REFERENCE) {
                    Some(to) => Some(format!("{REFERENCE}{}", moved_up(to, first)?)),
                    None => Some((*item).to_owned()),
                };
                let items: Vec<String> = items.iter().map(moved).collect::<Option<_>>()?;
                text += &format!("{LIST}{number} {{\n\t{}\n}}\n", items.join(",\n\t"));
            }
        }
        first = end;
    }
    // An empty section is left out.
    let code = text.strip_suffix(&format!("{SECTION}\n"));
    let text = code.map_or_else(|| format!("{text}}}\n\0"), |code| format!("{code}\0"));
    is_mended.then(|| text.into_bytes())
}

/// The number of a list, in a unit whose numbers now start at `first`.
fn moved_up(number: &str, first: u64) -> Option<u64> {
    Some(first + u64::from(number.parse::<u32>().ok()?))
}

/// The code and the lists of a binary.
fn halves(binary: &[u8]) -> Option<(&str, &str)> {
    let text = str::from_utf8(binary).ok()?.trim_end_matches('\0');
    Some(text.split_once(SECTION).unwrap_or((text, "")))
}

/// The log of the failed build, less the assembler's lines.
pub(super) fn without_complaint(log: &str) -> String {
    let lines = Vec::from_iter(log.lines().filter(|line| !line.starts_with("ptxas ")));
    lines.join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lists of one kernel, from the number `at`.
    fn lists(at: usize, kernel: &str, types: &[&str]) -> String {
        let (count, next) = (types.len(), at + 1);
        let types: String = types
            .iter()
            .map(|it| [",\n\t\"", it, "\""].concat())
            .collect();
        format!(
            ".metadata {at} {{\n\t\"cl_kernel_arg_type\"{types}\n}}\n\
             .metadata {next} {{\n\t\"cl_kernel_arg_info\",\n\t\"{kernel}\",\n\t.b32 {count},\n\
             \t.metadata_index {at}\n}}\n"
        )
    }

    fn unit(lists: &str) -> Vec<u8> {
        format!("own\n{SECTION}\n\n{lists}\n}} // end of .metadata_section\n\0").into_bytes()
    }

    #[test]
    fn kernels_with_no_parameter_lose_their_lists() {
        let (empty, a) = (lists(0, "n", &[]), lists(2, "a", &["int*"]));
        let b = |at| lists(at, "b", &["float", "int"]);
        let units = [
            unit(&(empty.clone() + &a)),
            b"bare\n\0".to_vec(),
            unit(&b(0)),
        ];
        let expected = format!("code\n{SECTION}\n{a}{}}}\n\0", b(4));
        assert_eq!(mend(b"code\n\0", &units), Some(expected.into_bytes()));
        assert_eq!(mend(&unit(&empty), &[unit(&empty)]).unwrap(), b"own\n\0");
        assert_eq!(mend(b"code\n", &units[1..]), None);
        assert_eq!(mend(b"BC\xc0\xde", &units), None);
    }
}
