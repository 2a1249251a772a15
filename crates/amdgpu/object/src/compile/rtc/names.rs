//! Name expressions. Each initialises a pointer after the source, and its symbol is what that
//! pointer turns out to point at.

use std::collections::BTreeMap;

use super::CompileError;
use crate::{CodeObject, Target};

/// An expression without the white space that separates no two words.
pub(super) fn key(expression: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut key = String::new();
    for part in expression.split_whitespace() {
        if key.ends_with(is_word) && part.starts_with(is_word) {
            key.push(' ');
        }
        key.push_str(part);
    }
    key
}

/// Each expression with the name of its pointer.
pub(super) struct Anchors<'a>(Vec<(&'a str, String)>);

impl<'a> Anchors<'a> {
    pub fn new(unique: u128, expressions: &'a [String]) -> Self {
        let anchor = |(index, expression): (usize, &'a String)| {
            (expression.trim(), format!("__name_{unique:x}_{index}"))
        };
        Self(expressions.iter().enumerate().map(anchor).collect())
    }

    /// The definitions to append to the source.
    pub fn source(&self) -> String {
        let define = |(expression, anchor): &(&str, String)| {
            let is_pointer = expression.starts_with(['&', '(']);
            let address_of = if is_pointer { "" } else { "&" };
            format!(
                "\n\n#line 1 \"name expression\"\n\
                 extern \"C\" {{ __device__ auto {anchor} = {address_of}{expression}; }}\n"
            )
        };
        self.0.iter().map(define).collect()
    }

    fn resolve<'b>(&self, symbol: impl Fn(&str) -> Option<&'b str>) -> BTreeMap<String, String> {
        let pair = |(expression, anchor): &(&str, String)| {
            Some((key(expression), symbol(anchor)?.to_owned()))
        };
        self.0.iter().filter_map(pair).collect()
    }

    pub fn in_code_object(
        &self,
        code: &[u8],
        target: &Target,
    ) -> Result<BTreeMap<String, String>, CompileError> {
        let object = CodeObject::parse(code, target).map_err(|error| CompileError::Build {
            name: "a name expression".into(),
            log: format!("error: {error}\n"),
        })?;
        let image = object.relocate(0);
        Ok(self.resolve(|anchor| {
            let offset = usize::try_from(object.variable(anchor)?.offset).ok()?;
            let address = u64::from_le_bytes(*image.get(offset..)?.first_chunk()?);
            let functions = object.functions().iter().map(|f| (f.offset, &f.name));
            let variables = object.variables().iter().map(|v| (v.offset, &v.name));
            let (_, name) = functions.chain(variables).find(|(at, _)| *at == address)?;
            Some(name)
        }))
    }

    /// The same from LLVM's text, where the definition reads `@anchor = ... ptr @symbol, ...`.
    pub fn in_ir(&self, ir: &str) -> BTreeMap<String, String> {
        self.resolve(|anchor| {
            let (_, rest) = ir.split_once(&format!("\n@{anchor} = "))?;
            let (_, symbol) = rest.lines().next()?.split_once('@')?;
            Some(symbol.split([',', ' ', ')']).next()?.trim_matches('"'))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::key;

    #[test]
    fn only_space_between_words_counts() {
        assert_eq!(key(" f< unsigned\t int , A<b> > "), "f<unsigned int,A<b>>");
    }
}
