//! The format in a buffer's descriptor. CDNA has a data format and a number format there. RDNA has
//! one number, which counts the pairs that it supports.

use crate::inst::DescriptorLayout;

/// Number formats: normalised, scaled and plain integers, each unsigned and signed, and floats.
const INTEGERS: &[u32] = &[0, 1, 2, 3, 4, 5];
const ALL: &[u32] = &[0, 1, 2, 3, 4, 5, 7];
const WIDE: &[u32] = &[4, 5, 7];

/// RDNA's pairs, in the order of their numbers from 1.
fn pairs(layout: DescriptorLayout) -> impl Iterator<Item = (u32, u32)> {
    let numbers = move |data| match data {
        6 | 7 if layout >= DescriptorLayout::Gfx11 => &[7],
        8 if layout >= DescriptorLayout::Gfx11 => &[0, 1, 4, 5][..],
        1 | 3 | 8..=10 => INTEGERS,
        2 | 5..=7 | 12 => ALL,
        _ => WIDE,
    };
    (1..=14).flat_map(move |data| numbers(data).iter().map(move |number| (data, *number)))
}

/// The data format and the number format in the last word of a buffer's descriptor.
pub(super) fn read(layout: DescriptorLayout, flags: u32) -> Option<(u32, u32)> {
    let mask = match layout {
        DescriptorLayout::Gfx9 => return Some((flags >> 15 & 15, flags >> 12 & 7)),
        DescriptorLayout::Gfx10 => 127,
        _ => 63,
    };
    pairs(layout).nth(((flags >> 12 & mask) as usize).checked_sub(1)?)
}

/// The bits of that word for a data format and a number format, or those of no format.
pub fn buffer_format(layout: DescriptorLayout, data: u32, number: u32) -> u32 {
    if layout == DescriptorLayout::Gfx9 {
        return number << 12 | data << 15;
    }
    let place = pairs(layout).position(|pair| pair == (data, number));
    place.map_or(0, |place| (place as u32 + 1) << 12)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are those that LLVM's assembler gives the formats' names.
    #[test]
    fn formats_have_their_numbers() {
        use DescriptorLayout::{Gfx10, Gfx11};
        for (pair, numbers) in [
            ((4, 7), [22, 22]),
            ((9, 0), [50, 36]),
            ((10, 0), [56, 42]),
            ((14, 7), [77, 63]),
        ] {
            for (layout, number) in [Gfx10, Gfx11].into_iter().zip(numbers) {
                assert_eq!(buffer_format(layout, pair.0, pair.1), number << 12);
                assert_eq!(read(layout, number << 12), Some(pair));
            }
        }
    }
}
