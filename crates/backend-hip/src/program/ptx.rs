//! Reads the kernels and the variables that NVRTC's PTX declares.

use ironwave_core::{Error, Result};

use super::nvidia::{Entry, Slot};

/// The kernels, with no types yet, and the symbols of the variables.
pub(super) fn declarations(ptx: &str) -> Result<(Vec<Entry>, Vec<String>)> {
    let (mut kernels, mut variables) = (Vec::new(), Vec::new());
    let mut rest = ptx;
    while let Some((line, next)) = rest.split_once('\n') {
        let mut words = line.split_whitespace();
        match words.find(|word| ![".visible", ".weak"].contains(word)) {
            Some(".entry") => {
                let unknown = || Error::Binary(format!("cannot read the PTX at `{line}`"));
                kernels.extend(entry(rest).ok_or_else(unknown)?);
            }
            // Those inside a function are indented.
            Some(".global" | ".const") if line.starts_with('.') => {
                let name = words.find(|it| it.starts_with(|c: char| c.is_alphabetic() || c == '_'));
                variables.extend(name.and_then(|it| it.split(['[', ';']).next().map(String::from)));
            }
            _ => {}
        }
        rest = next;
    }
    Ok((kernels, variables))
}

/// The kernel whose declaration `text` begins with, unless its body comes later.
fn entry(text: &str) -> Option<Option<Entry>> {
    let (head, rest) = text.split_once('(')?;
    let (list, rest) = rest.split_once(')')?;
    if rest.trim_start().starts_with(';') {
        return Some(None);
    }
    let body = rest.split("\n}").next()?;
    let (mut slots, mut end) = (Vec::new(), 0_usize);
    for declaration in list.split(',').filter(|it| !it.trim().is_empty()) {
        let words: Vec<&str> = declaration.split_whitespace().collect();
        // After `.ptr`, an alignment is that of what is pointed at.
        let own = words.split(|word| *word == ".ptr").next()?;
        let bits = |word: &&str| word.strip_prefix('.')?.get(1..)?.parse::<usize>().ok();
        let width = own.iter().find_map(bits)? / 8;
        let align = own.windows(2).find(|pair| pair[0] == ".align");
        let align = align.map_or(Some(width), |pair| pair[1].parse().ok())?;
        let (name, count) = match words.last()?.split_once('[') {
            Some((name, count)) => (name, count.strip_suffix(']')?.parse().ok()?),
            None => (*words.last()?, 1),
        };
        let (offset, size) = (
            end.checked_next_multiple_of(align)?,
            width.checked_mul(count)?,
        );
        let is_address = count == 1 && (own.len() < words.len() || is_converted(body, name));
        slots.push(Slot {
            offset,
            size,
            is_address,
        });
        end = offset.checked_add(size)?;
    }
    Some(Some(Entry {
        symbol: head.split_whitespace().last()?.to_owned(),
        slots,
        types: None,
    }))
}

/// Whether `body` loads the parameter `name` and makes a global address of it.
fn is_converted(body: &str, name: &str) -> bool {
    let source = format!(", [{name}];");
    let loads = body.lines().filter_map(|line| line.strip_suffix(&source));
    let mut registers = loads.filter_map(|load| load.split_whitespace().last());
    registers.any(|register| {
        let operand = format!(", {register};");
        (body.lines()).any(|line| line.contains("cvta.to.global") && line.ends_with(&operand))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "\
.global .align 4 .u32 total = 40;
.const .align 4 .b8 table[16] = {1, 0};
.global .align 1 .b8 $str[2] = {65};
.visible .entry later(
\t.param .u64 later_param_0
)
;
.visible .entry k(
\t.param .u64 k_param_0,
\t.param .u8 k_param_1,
\t.param .align 16 .b8 k_param_2[24],
\t.param .u64 .ptr .align 1 k_param_3,
\t.param .f64 k_param_4
)
.maxntid 128, 1, 1
{
\tld.param.u64 \t%rd1, [k_param_0];
\tcvta.to.global.u64 \t%rd2, %rd1;
}
.weak .entry none()
{
}
";

    #[test]
    fn parameters_get_their_places() {
        let (kernels, variables) = declarations(PTX).unwrap();
        assert_eq!(variables, ["total", "table"]);
        let symbols: Vec<_> = kernels.iter().map(|it| &it.symbol).collect();
        assert_eq!(symbols, ["k", "none"]);
        let slots = kernels[0].slots.iter();
        let slots: Vec<_> = slots
            .map(|it| (it.offset, it.size, it.is_address))
            .collect();
        let expected = [
            (0, 8, true),
            (8, 1, false),
            (16, 24, false),
            (40, 8, true),
            (48, 8, false),
        ];
        assert_eq!(slots, expected);
        assert!(declarations(".entry k(.param .odd x)\n{\n").is_err());
    }
}
