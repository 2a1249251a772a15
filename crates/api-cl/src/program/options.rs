//! Splitting and checking the option string of a build, a compilation or a link.

use crate::Result;
use crate::error::{bail, ensure};

/// The options that a link takes too.
const MATH: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-unsafe-math-optimizations",
];
const COMPILER: &[&str] = &[
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-w",
];
const STANDARDS: &[&str] = &[
    "CL1.0",
    "CL1.1",
    "CL1.2",
    "CL2.0",
    "CL3.0",
    "CLC++",
    "CLC++1.0",
    "CLC++2021",
];
/// Options whose value may be the next word.
const WITH_VALUE: &[&str] = &[
    "-D", "-U", "-I", "-include", "-isystem", "-Xclang", "-mllvm",
];
/// The families of compilers' and vendors' own options, which the backend judges.
const PASSED_ON: &[&str] = &["-W", "-O", "-g", "-f", "-m", "-cl-nv-", "-cl-intel-"];

/// The words of a compiler's options. A fault has the error `code`.
pub(super) fn for_compiler(line: &str, code: i32) -> Result<Vec<String>> {
    let words = split(line, code)?;
    // C's bytes that are no UTF-8 arrive as this. A folder that is so named is only not found, but
    // a macro would get another value.
    for (before, word) in [""]
        .into_iter()
        .chain(words.iter().map(String::as_str))
        .zip(&words)
    {
        let is_macro = before == "-D" || word.starts_with("-D");
        let is_garbled = is_macro && word.contains(char::REPLACEMENT_CHARACTER);
        ensure!(!is_garbled, code, "the macro in `{word}` is not UTF-8");
    }
    let mut rest = words.iter().map(String::as_str);
    while let Some(word) = rest.next() {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
        let is_valid = match word.strip_prefix("-cl-std=") {
            Some(standard) => STANDARDS.iter().any(|it| it.eq_ignore_ascii_case(standard)),
            None if WITH_VALUE.contains(&word) => rest.next().is_some(),
            None => {
                MATH.contains(&word)
                    || COMPILER.contains(&word)
                    || starts(WITH_VALUE)
                    || starts(PASSED_ON)
            }
        };
        ensure!(
            is_valid,
            code,
            "`{word}` is not a complete option of the compiler"
        );
    }
    Ok(words)
}

/// The words of a linker's options, and whether they ask for a library.
pub(super) fn for_linker(line: &str, code: i32) -> Result<(Vec<String>, bool)> {
    let words = for_link_words(line, code)?;
    let has = |option: &str| words.iter().any(|word| word == option);
    let is_library = has("-create-library");
    ensure!(
        is_library || !has("-enable-link-options"),
        code,
        "-enable-link-options needs -create-library"
    );
    Ok((words, is_library))
}

/// Whether the backend's linker is to be given this option.
pub(super) fn is_for_linker(word: &str) -> bool {
    MATH.contains(&word)
}

/// Programs pass the compiler's options to the link as well, and drivers ignore them there.
fn for_link_words(line: &str, code: i32) -> Result<Vec<String>> {
    let words = split(line, code)?;
    for word in words.iter().map(String::as_str) {
        let is_valid = matches!(word, "-create-library" | "-enable-link-options" | "-g")
            || MATH.contains(&word)
            || COMPILER.contains(&word)
            || word.starts_with("-cl-std=");
        ensure!(is_valid, code, "`{word}` is not an option of the linker");
    }
    Ok(words)
}

/// Splits at white space outside double quotes, as drivers do. Single quotes belong to the
/// macro that they stand in (`-DC='a'`), and a backslash escapes only a double quote or a space.
fn split(line: &str, code: i32) -> Result<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut is_quoted = false;
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.push(
                letters
                    .next_if(|next| matches!(next, '"' | ' '))
                    .unwrap_or('\\'),
            ),
            '"' => is_quoted = !is_quoted,
            _ if letter.is_whitespace() && !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(letter),
        }
    }
    if is_quoted {
        bail!(code, "a quote is not closed in `{line}`");
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_split_as_programs_write_them() {
        let line =
            " -I \"a b\"\n-DS=\\\"x\\\"  -DC='a' -Ic\\ d -D N=\"1 + 2\" -DNL='\\n' -cl-std=cl1.2";
        let words = [
            "-I",
            "a b",
            "-DS=\"x\"",
            "-DC='a'",
            "-Ic d",
            "-D",
            "N=1 + 2",
            "-DNL='\\n'",
            "-cl-std=cl1.2",
        ];
        assert_eq!(for_compiler(line, -1).unwrap(), words);
    }

    #[test]
    fn a_bad_option_is_named() {
        for bad in [
            "-cl-none",
            "-D",
            "word",
            "-cl-std=CL9.9",
            "-create-library",
            "-I\"open",
        ] {
            let error = for_compiler(&format!("-w {bad}"), -43).unwrap_err();
            assert!(
                error.code() == -43 && error.to_string().contains(bad),
                "{error}"
            );
        }
        assert!(for_linker("-enable-link-options", -1).is_err());
        assert!(for_linker("-DA", -1).is_err());
        assert!(for_linker("-create-library -g", -1).unwrap().1);
    }
}
