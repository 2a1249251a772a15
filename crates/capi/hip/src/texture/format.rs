//! The two ways in which C names the elements of an array.

use ironwave_api_hip::ChannelFormatKind::{self, Float, Signed, Unsigned};
use ironwave_api_hip::{ChannelFormatDesc, Result};

use crate::memory::copy::ChannelDesc;
use crate::param::{invalid, require};

/// Each `hipArray_Format`, with its kind and its bits.
const FORMATS: [(u32, ChannelFormatKind, u32); 8] = [
    (0x01, Unsigned, 8),
    (0x02, Unsigned, 16),
    (0x03, Unsigned, 32),
    (0x08, Signed, 8),
    (0x09, Signed, 16),
    (0x0a, Signed, 32),
    (0x10, Float, 16),
    (0x20, Float, 32),
];

pub(super) fn from_driver(format: u32, channels: u32) -> Result<ChannelFormatDesc> {
    let found = FORMATS.into_iter().find(|it| it.0 == format);
    let (_, kind, bits) = found.ok_or_else(|| invalid("the array format is unknown"))?;
    require(
        matches!(channels, 1 | 2 | 4),
        "an element has 1, 2 or 4 channels",
    )?;
    Ok(ChannelFormatDesc::new(kind, bits, channels))
}

pub(super) fn to_driver(desc: ChannelFormatDesc) -> u32 {
    let found = FORMATS
        .into_iter()
        .find(|it| (it.1, it.2) == (desc.kind, desc.bits));
    found.map_or(0, |it| it.0)
}

impl ChannelDesc {
    pub(super) fn decode(self) -> Result<ChannelFormatDesc> {
        let bits = [self.x, self.y, self.z, self.w];
        let channels = bits.iter().take_while(|&&it| it == self.x).count();
        require(
            bits[channels..].iter().all(|&it| it == 0),
            "the channels differ in size",
        )?;
        Ok(ChannelFormatDesc::new(
            (self.f as u32).try_into()?,
            self.x as u32,
            channels as u32,
        ))
    }

    pub(super) fn encode(desc: ChannelFormatDesc) -> Self {
        let [x, y, z, w] = [0, 1, 2, 3].map(|n| {
            if n < desc.channels {
                desc.bits as i32
            } else {
                0
            }
        });
        Self {
            x,
            y,
            z,
            w,
            f: desc.kind as i32,
        }
    }
}
