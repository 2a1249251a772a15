//! The names of C++ symbols.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// A symbol can repeat its own parts, so a few hundred bytes can stand for terabytes.
const MAX_NAME_BYTES: usize = 256 << 10;

/// A C++ symbol's name with no parameters, such as `math::scale<float>`.
pub fn demangle(symbol: &str) -> Option<String> {
    spell(symbol, DemangleOptions::new().no_params())
}

/// The same with its parameters, as in `math::scale<float>(float*, int)`.
pub fn demangle_with_parameters(symbol: &str) -> Option<String> {
    spell(symbol, DemangleOptions::new())
}

fn spell(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a kernel called `f` would read as the type `float`. The demangler adds
    // one to an index, which overflows for the largest.
    if !symbol.starts_with("_Z") || symbol.contains("9223372036854775807_") {
        return None;
    }
    let symbol = Symbol::new(symbol).ok()?;
    let mut name = Bounded(String::new());
    let spelled = symbol.structured_demangle(&mut name, &options.no_return_type());
    spelled.ok().map(|()| name.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each parameter is a pair of two of the one before it.
    fn doubling(levels: usize) -> String {
        let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().take(levels);
        let pairs: String = digits.map(|n| format!("S_IS{n}_S{n}_E")).collect();
        format!("_Z1k1PIiiE{pairs}")
    }

    #[test]
    fn a_name_that_would_fill_the_memory_stays_mangled() {
        assert_eq!(
            demangle_with_parameters(&doubling(1)).unwrap(),
            "k(P<int, int>, P<P<int, int>, P<int, int> >)"
        );
        assert!(demangle_with_parameters(&doubling(10)).is_some());
        assert_eq!(demangle_with_parameters(&doubling(36)), None);
        assert_eq!(demangle(&doubling(36)).unwrap(), "k");
    }

    #[test]
    fn the_largest_index_is_no_name_but_the_largest_value_is() {
        assert_eq!(demangle("_Z1kIiEvT9223372036854775807_"), None);
        assert!(demangle("_Z1kILl9223372036854775807EEvv").is_some());
    }

    #[test]
    fn a_c_name_is_no_type() {
        assert_eq!(demangle("f"), None);
    }
}
