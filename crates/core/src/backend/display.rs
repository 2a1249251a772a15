//! Operations as one line of text, for traces and logs.

use std::fmt;

use super::{Arg, BusOp, LaunchOp, Op, Place, Region, Storage};

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Marker => f.write_str("marker"),
            Self::Copy(op) => {
                let (src, dst) = (Boxed(&op.src, op.extent), Boxed(&op.dst, op.extent));
                write!(f, "copy {src} -> {dst}")
            }
            Self::Fill(op) => {
                let dst = Boxed(&op.dst, op.extent);
                write!(f, "fill {dst} with {}", Bytes(op.pattern()))
            }
            Self::Launch(op) => op.fmt(f),
            Self::WriteValue(op) => write!(f, "write {} to {}", op.value, op.dst),
            Self::WaitValue(op) => {
                write!(f, "wait until {}", op.src)?;
                if op.mask.count_ones() as usize != op.src.len * 8 {
                    write!(f, " & {:#x}", op.mask)?;
                }
                write!(f, " {} {}", op.compare, op.value)
            }
            Self::Bus(on, BusOp::MakeResident) => write!(f, "make {on:?} resident"),
            Self::Bus(on, BusOp::WaitSignal { value }) => {
                write!(f, "wait for signal {value} of {on:?}")
            }
            Self::Bus(on, BusOp::WriteSignal { value, offset }) => {
                write!(f, "signal {value} to {on:?} at {offset}")
            }
            Self::Native(op) => fmt::Debug::fmt(op, f),
            Self::HostFn => f.write_str("host function"),
            Self::Map(region) => write!(f, "map {region}"),
            Self::Unmap(region) => write!(f, "unmap {region}"),
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}[{:?}]", self.allocation, self.range())
    }
}

impl fmt::Display for LaunchOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "launch {}(", self.kernel.name())?;
        for (index, arg) in self.args().iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            match arg {
                Arg::Memory { region, .. } => region.fmt(f)?,
                Arg::Address(_) => f.write_str("address")?,
                Arg::Queue(queue) => write!(f, "{queue:?}")?,
                Arg::Sampler(_) => f.write_str("sampler")?,
                Arg::Null => f.write_str("null")?,
                Arg::Local(size) => write!(f, "local {size}")?,
                Arg::Value(range) => Bytes(&self.values()[range.clone()]).fmt(f)?,
            }
        }
        let used = ..self.dimensions;
        let (size, group) = (&self.size[used], &self.group[used]);
        write!(f, ") grid {size:?} group {group:?}")?;
        if self.offset != [0; 3] {
            write!(f, " offset {:?}", &self.offset[used])?;
        }
        if self.dynamic_local != 0 {
            write!(f, " local {}", self.dynamic_local)?;
        }
        Ok(())
    }
}

struct Boxed<'a>(&'a Place, [usize; 3]);

impl fmt::Display for Boxed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(place, extent @ [width, height, depth]) = *self;
        match &place.storage {
            Storage::Allocation(allocation) => write!(f, "{allocation:?}")?,
            Storage::Host(host) => write!(f, "{host:?}")?,
        }
        if (height, depth) == (1, 1) {
            return write!(f, "[{:?}]", place.span(extent));
        }
        let (offset, row, slice) = (place.offset, place.row_pitch, place.slice_pitch);
        write!(
            f,
            "[{width}x{height}x{depth} at {offset}, pitch {row}/{slice}]"
        )
    }
}

/// Bytes as one little-endian number.
struct Bytes<'a>(&'a [u8]);

impl fmt::Display for Bytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.len() > 16 {
            return write!(f, "{} bytes", self.0.len());
        }
        f.write_str("0x")?;
        self.0.iter().rev().try_for_each(|b| write!(f, "{b:02x}"))
    }
}
