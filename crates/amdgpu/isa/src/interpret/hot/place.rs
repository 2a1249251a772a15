//! Finds the bytes that the lanes of an access lie in, and proves that they all do.

use super::super::access::Descriptor;
use super::super::registers::{Row, ScalarOperand, Scalars};
use super::wide::Wide;
use crate::inst::DescriptorLayout;
use crate::register::Sreg;
use crate::{Direct, Rights, Space};

/// Some bytes of one space. A lane is at the low dword of its address less `origin`, which wraps.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub space: Space,
    pub bytes: *mut u8,
    /// In private memory, those of one lane. It is at most 2³².
    pub len: u64,
    pub origin: u32,
    /// The address of the first byte.
    pub address: u64,
    pub is_constant: bool,
}

/// What is added to the lanes' part of an address. Mark `span` `#[inline(always)]`.
pub(super) trait Place: Send + Sync + 'static {
    /// Whether the lanes' part can have 64 bits, whether an instruction can have two addresses here, and
    /// whether it can be in private memory.
    const MAY_BE_WIDE: bool = false;
    const MAY_BE_PAIRED: bool = false;
    const MAY_BE_PRIVATE: bool = false;

    /// The bytes around the lane whose part is `first`, for an access that needs `rights`.
    fn span<const LANES: usize>(
        &self,
        scalars: &Scalars,
        direct: &mut Direct<'_>,
        first: u64,
        rights: Rights,
    ) -> Option<Span>;
}

pub(super) struct Global {
    pub base: Sreg,
    pub offset: u64,
}

/// The window of the lane at `base + first`, as far as lanes with the same high dword reach.
#[inline(always)]
fn window(direct: &Direct<'_>, base: u64, first: u64, rights: Rights) -> Option<Span> {
    let (window, at) = direct.windows.find(base.wrapping_add(first))?;
    let skipped = at.saturating_sub((first as u32).into());
    let origin = first as u32 - (at - skipped) as u32;
    (window.rights >= rights).then_some(Span {
        space: Space::Global,
        bytes: window.bytes.wrapping_add(skipped as usize),
        len: (window.len - skipped).min((1 << 32) - u64::from(origin)),
        origin,
        address: window.start + skipped,
        is_constant: window.rights == Rights::Constant,
    })
}

impl Place for Global {
    const MAY_BE_WIDE: bool = true;

    #[inline(always)]
    fn span<const LANES: usize>(
        &self,
        scalars: &Scalars,
        direct: &mut Direct<'_>,
        first: u64,
        rights: Rights,
    ) -> Option<Span> {
        window(
            direct,
            scalars.pair(self.base).wrapping_add(self.offset),
            first,
            rights,
        )
    }
}

/// Local and private addresses are sums of 32 bits.
#[inline(always)]
fn own(space: Space, bytes: &mut [u8], len: usize, offset: u32) -> Span {
    Span {
        space,
        bytes: bytes.as_mut_ptr(),
        len: (len as u32).into(),
        origin: offset.wrapping_neg(),
        address: 0,
        is_constant: false,
    }
}

pub(super) struct Local {
    pub offset: u32,
}

impl Place for Local {
    const MAY_BE_PAIRED: bool = true;

    #[inline(always)]
    fn span<const LANES: usize>(
        &self,
        _: &Scalars,
        direct: &mut Direct<'_>,
        _: u64,
        _: Rights,
    ) -> Option<Span> {
        let len = direct.local.len();
        Some(own(Space::Local, direct.local, len, self.offset))
    }
}

/// The lane's own memory, or whatever a descriptor stands for.
pub(super) struct Described {
    pub descriptor: Option<(Sreg, DescriptorLayout)>,
    pub scalar_offset: ScalarOperand,
    pub offset: u32,
}

impl Place for Described {
    const MAY_BE_PRIVATE: bool = true;

    #[inline(always)]
    fn span<const LANES: usize>(
        &self,
        scalars: &Scalars,
        direct: &mut Direct<'_>,
        first: u64,
        rights: Rights,
    ) -> Option<Span> {
        let mut frame = self.scalar_offset.get(scalars);
        if let Some((registers, layout)) = self.descriptor {
            let descriptor = Descriptor::read(scalars, registers, layout, false);
            if !descriptor.is_scratch() {
                let (frame, offset) = (u64::from(frame), u64::from(self.offset));
                descriptor.is_linear().then_some(())?;
                let span = window(direct, descriptor.base + frame + offset, first, rights)?;
                let end = descriptor.limit(frame).min(u32::MAX.into());
                let len = span
                    .len
                    .min(end.checked_sub(offset + u64::from(span.origin))?);
                return Some(Span { len, ..span });
            }
            // The scalar offset counts the bytes of the whole wave.
            frame /= LANES as u32;
        }
        let len = (direct.scratch.len() / LANES) & !3;
        (rights != Rights::Update).then_some(own(
            Space::Private,
            direct.scratch,
            len,
            frame.wrapping_add(self.offset),
        ))
    }
}

/// The lanes' part of an address.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub low: &'a Row,
    pub high: Option<&'a Row>,
}

impl Parts<'_> {
    #[inline(always)]
    pub fn of(self, lane: usize) -> u64 {
        let high = self.high.map_or(0, |high| high.0[lane]);
        u64::from(high) << 32 | u64::from(self.low.0[lane])
    }

    /// Whether `lanes` have the same high dword.
    #[inline(always)]
    pub fn share_high<W: Wide, const LANES: usize>(self, w: W, lanes: u64) -> bool {
        let Some(high) = self.high else {
            return true;
        };
        let (first, mut strays) = (
            w.splat(high.0[lanes.trailing_zeros() as usize % LANES]),
            w.splat(0),
        );
        for part in 0..LANES / W::LANES {
            let other = w.xor(w.get(high, part), first);
            strays = w.select(W::bits(lanes, part), w.or(strays, other), strays);
        }
        w.is_zero(strays)
    }

    /// Puts each lane's offset in `span` into `offsets`, if each has `room` bytes there. Idle lanes get
    /// the first active one's.
    #[inline(always)]
    pub fn locate<W: Wide, const LANES: usize>(
        self,
        w: W,
        (span, room): (Span, u32),
        lanes: u64,
        offsets: &mut Row,
    ) -> Option<()> {
        let first = w.splat(self.low.0[lanes.trailing_zeros() as usize % LANES]);
        let last = w.splat(span.len.checked_sub(room.into())? as u32);
        let mut most = last;
        for part in 0..LANES / W::LANES {
            let low = w.select(W::bits(lanes, part), w.get(self.low, part), first);
            let offset = w.sub(low, w.splat(span.origin));
            most = w.max(most, offset);
            w.set(offsets, part, offset);
        }
        (w.is_zero(w.xor(most, last)) && self.share_high::<W, LANES>(w, lanes)).then_some(())
    }
}

/// Turns offsets in each lane's memory into offsets in the scratch, if they are multiples of `unit`.
#[inline(always)]
pub(super) fn interleave<W: Wide, const LANES: usize>(
    w: W,
    offsets: &mut Row,
    unit: u32,
) -> Option<()> {
    let mut bits = w.splat(0);
    for part in 0..LANES / W::LANES {
        let offset = w.get(offsets, part);
        let (dword, byte) = (w.and(offset, w.splat(!3)), w.and(offset, w.splat(3)));
        let row = w.left(dword, w.splat(LANES.trailing_zeros()));
        w.set(offsets, part, w.or(w.or(row, w.dwords(part)), byte));
        bits = w.or(bits, offset);
    }
    w.is_zero(w.and(bits, w.splat(unit - 1))).then_some(())
}

/// Bytes, and where each lane of a wave is in them.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub bytes: *mut u8,
    pub len: usize,
    pub offsets: &'a Row,
    /// The lanes that are active.
    pub lanes: u64,
}

impl Located<'_> {
    #[inline(always)]
    pub fn at(self, lane: usize) -> *mut u8 {
        self.bytes.wrapping_add(self.offsets.0[lane] as usize)
    }

    /// The same lanes, `bytes` further on.
    #[inline(always)]
    pub fn advanced(self, bytes: usize) -> Self {
        Self {
            bytes: self.bytes.wrapping_add(bytes),
            len: self.len - bytes,
            ..self
        }
    }
}
