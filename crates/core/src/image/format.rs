//! How the bytes of a pixel stand for a colour.

/// Defines an enumeration whose numbers are OpenCL's.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* $variant = $code,)*
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The value of OpenCL's constant for it.
            pub fn code(self) -> u32 {
                self as u32
            }

            /// The value for one of OpenCL's constants.
            pub fn from_code(code: u32) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| it.code() == code)
            }
        }
    };
}

pub(super) use coded;

coded! {
    /// The channels of a pixel, in the order of their bytes. A kernel reads a missing colour as 0,
    /// and a missing alpha as 1.
    ChannelOrder {
        /// Red.
        R = 0x10B0,
        /// Alpha.
        A = 0x10B1,
        /// Red and green.
        Rg = 0x10B2,
        /// Red and alpha.
        Ra = 0x10B3,
        /// Red, green and blue, packed in one word with red on top.
        Rgb = 0x10B4,
        /// Red, green, blue and alpha.
        Rgba = 0x10B5,
        /// Blue, green, red and alpha, a byte each.
        Bgra = 0x10B6,
        /// Alpha, red, green and blue, a byte each.
        Argb = 0x10B7,
        /// One value for all four channels.
        Intensity = 0x10B8,
        /// One value for the three colours.
        Luminance = 0x10B9,
        /// One value, for OpenCL C's depth images.
        Depth = 0x10BD,
        /// Like `Rgba`, with the colours in sRGB's curve. A kernel reads them as linear.
        Srgba = 0x10C1,
    }
}

coded! {
    /// How a channel is stored. A kernel sees a normalised integer as a float from 0, or -1, to 1.
    ChannelType {
        /// An `i8`, normalised.
        Snorm8 = 0x10D0,
        /// An `i16`, normalised.
        Snorm16 = 0x10D1,
        /// A `u8`, normalised.
        Unorm8 = 0x10D2,
        /// A `u16`, normalised.
        Unorm16 = 0x10D3,
        /// Normalised fields of 5, 6 and 5 bits in a `u16`.
        Unorm565 = 0x10D4,
        /// Three normalised fields of 5 bits in a `u16`.
        Unorm555 = 0x10D5,
        /// Three normalised fields of 10 bits in a `u32`.
        Unorm101010 = 0x10D6,
        /// An `i8`.
        I8 = 0x10D7,
        /// An `i16`.
        I16 = 0x10D8,
        /// An `i32`.
        I32 = 0x10D9,
        /// A `u8`.
        U8 = 0x10DA,
        /// A `u16`.
        U16 = 0x10DB,
        /// A `u32`.
        U32 = 0x10DC,
        /// A half.
        F16 = 0x10DD,
        /// An `f32`.
        F32 = 0x10DE,
    }
}

/// The format of an image's pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageFormat {
    /// Its channels.
    pub order: ChannelOrder,
    /// How each is stored.
    pub channel: ChannelType,
}

impl ImageFormat {
    /// A format. Not every pair is one: see [`ImageFormat::pixel_size`].
    pub const fn new(order: ChannelOrder, channel: ChannelType) -> Self {
        Self { order, channel }
    }

    /// The bytes of a pixel, or `None` if OpenCL's rules do not let the order have this type.
    pub fn pixel_size(self) -> Option<usize> {
        use {ChannelOrder::*, ChannelType::*};
        let bytes = match self.channel {
            Snorm8 | Unorm8 | I8 | U8 => 1,
            Snorm16 | Unorm16 | I16 | U16 | F16 | Unorm565 | Unorm555 => 2,
            I32 | U32 | F32 | Unorm101010 => 4,
        };
        let channels = match (self.order, self.channel) {
            (Rgb, Unorm565 | Unorm555 | Unorm101010) => 1,
            (_, Unorm565 | Unorm555 | Unorm101010) => return None,
            (R | A, _) | (Depth, Unorm16 | F32) => 1,
            (Intensity | Luminance, Snorm8 | Snorm16 | Unorm8 | Unorm16 | F16 | F32) => 1,
            (Rg | Ra, _) => 2,
            (Rgba, _) | (Bgra | Argb, Snorm8 | Unorm8 | I8 | U8) | (Srgba, Unorm8) => 4,
            _ => return None,
        };
        Some(channels * bytes)
    }
}
