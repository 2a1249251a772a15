//! The built-in scalar and vector types, as a kernel's metadata and as Rust name them.

use std::any::TypeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Signed,
    Unsigned,
    Float,
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub(super) class: Class,
    /// The size of one scalar, in bytes.
    pub(super) width: usize,
    pub(super) lanes: usize,
}

impl Element {
    /// The element of a type such as `uint`, `float4*` or `const unsigned long*`.
    /// Typedefs, structs and pointers to pointers have none.
    pub(crate) fn parse(type_name: &str) -> Option<Self> {
        use Class::{Float, Signed, Unsigned};
        let pointee = type_name.trim_end().strip_suffix('*').unwrap_or(type_name);
        let words = pointee.split_whitespace();
        let words: Vec<&str> = words
            .filter(|w| !matches!(*w, "const" | "volatile"))
            .collect();
        let name = words.join(" ");
        let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = match &name[scalar.len()..] {
            "" => 1,
            digits => digits
                .parse()
                .ok()
                .filter(|n| [1, 2, 3, 4, 8, 16].contains(n))?,
        };
        let (class, width) = match scalar {
            "char" | "signed char" => (Signed, 1),
            "uchar" | "unsigned char" => (Unsigned, 1),
            "short" => (Signed, 2),
            "ushort" | "unsigned short" => (Unsigned, 2),
            "int" => (Signed, 4),
            "uint" | "unsigned" | "unsigned int" => (Unsigned, 4),
            "long" | "long long" => (Signed, 8),
            "ulong" | "unsigned long" | "unsigned long long" => (Unsigned, 8),
            // `float16` and `int8` are vectors in OpenCL C, and no typedef can take those names.
            "half" => (Float, 2),
            "float" => (Float, 4),
            "double" => (Float, 8),
            _ => return None,
        };
        Some(Self {
            class,
            width,
            lanes,
        })
    }

    /// The element of a Rust number, or of an array that is as long as some vector.
    #[inline]
    pub(super) fn of<T: 'static>() -> Option<Self> {
        #[inline]
        fn lanes<T: 'static, S: 'static>(class: Class) -> Option<Element> {
            let forms = [
                TypeId::of::<S>(),
                TypeId::of::<[S; 2]>(),
                TypeId::of::<[S; 3]>(),
                TypeId::of::<[S; 4]>(),
                TypeId::of::<[S; 8]>(),
                TypeId::of::<[S; 16]>(),
            ];
            forms.contains(&TypeId::of::<T>()).then_some(Element {
                class,
                width: size_of::<S>(),
                lanes: size_of::<T>() / size_of::<S>(),
            })
        }
        macro_rules! first_of {
            ($($class:ident: $($scalar:ty)*;)*) => {
                None$($(.or_else(|| lanes::<T, $scalar>(Class::$class)))*)*
            };
        }
        first_of! {
            Float: f32 f64;
            Unsigned: u32 u64 u8 u16 usize;
            Signed: i32 i64 i8 i16 isize;
        }
    }

    /// The size in a kernel, where a vector of three takes the room of four.
    pub(super) fn size(self) -> usize {
        self.width * self.lanes.next_power_of_two()
    }

    /// Whether the scalars of `given` can stand for this one's. The sign is not compared, and
    /// `u16` stands for `half`, which Rust lacks.
    pub(super) fn accepts(self, given: Self) -> bool {
        let is_float = |element: Self| element.class == Class::Float;
        let is_half_bits = self.width == 2 && given.class == Class::Unsigned;
        self.width == given.width && (is_float(self) == is_float(given) || is_half_bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_names_match_rust_types() {
        for (name, element) in [
            ("float*", Element::of::<f32>()),
            ("const unsigned long long *", Element::of::<u64>()),
            ("uchar16", Element::of::<[u8; 16]>()),
            ("double3*", Element::of::<[f64; 3]>()),
            ("int", Element::of::<i32>()),
        ] {
            assert!(element.is_some(), "{name}");
            assert_eq!(Element::parse(name), element, "{name}");
        }
    }

    #[test]
    fn other_types_have_no_element() {
        for name in [
            "void*",
            "float**",
            "struct point",
            "uint32",
            "real4",
            "",
            "*",
        ] {
            assert_eq!(Element::parse(name), None, "{name}");
        }
        assert_eq!(Element::of::<[f32; 5]>(), None);
    }
}
