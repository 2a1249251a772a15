//! Calls that take a list: of copies, of prefetches, and of values to store and to wait for.

use ironwave_api_hip::{
    DevicePtr, Error, Extent, Memcpy3DParms, MemcpyKind, NodeParams, PitchedPtr, Pos, Result,
    SrcAccessOrder,
};

use super::copy::{Copy3D, check_sides};
use super::pool::MemLocation;
use crate::StructLayout;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::param::{CStream, In, Opt, invalid, require};
use crate::process::hip;
use crate::texture::array::CArray;

c_structs! {
    Attributes = "hipMemcpyAttributes" {
        srcAccessOrder: u32,
        srcLocHint: MemLocation,
        dstLocHint: MemLocation,
        flags: u32,
    }

    Operand = "hipMemcpy3DOperand" {
        type_: u32,
        // A pointer, its row length and its layer height; or an array and an offset.
        op: [usize; 4],
    }

    BoxCopy = "hipMemcpy3DBatchOp" {
        src: Operand,
        dst: Operand,
        extent: Extent,
        srcAccessOrder: u32,
        flags: u32,
    }

    MemOp = "hipStreamBatchMemOpParams::hipStreamMemOpWaitValueParams_t" {
        operation: u32,
        address: DevicePtr,
        value64: u64,
        flags: u32,
        alias: DevicePtr,
    }

    PaddedMemOp = "hipStreamBatchMemOpParams" {
        waitValue: MemOp,
        _rest: u64,
    }
}

/// `hipExtMemcpyAttributes`, which is newer than the headers that layouts are checked against.
#[derive(Clone, Copy)]
#[repr(C)]
struct ExtAttributes {
    std: Attributes,
    reserved: [u32; 8],
}

pub(crate) const LAYOUTS_6: &[StructLayout] = &[MemOp::LAYOUT, PaddedMemOp::LAYOUT];
pub(crate) const LAYOUTS_7: &[StructLayout] =
    &[Attributes::LAYOUT, Operand::LAYOUT, BoxCopy::LAYOUT];

/// `hipStreamBatchMemOpType`
const WAIT_32: u32 = 1;
const WRITE_32: u32 = 2;
const WAIT_64: u32 = 4;
const WRITE_64: u32 = 5;

pub(crate) const CONSTANTS: &[(&str, u32)] = &[
    ("hipStreamMemOpWaitValue32", WAIT_32),
    ("hipStreamMemOpWriteValue32", WRITE_32),
    ("hipStreamMemOpWaitValue64", WAIT_64),
    ("hipStreamMemOpWriteValue64", WRITE_64),
];

impl PaddedMemOp {
    fn decode(self) -> Result<NodeParams> {
        let MemOp {
            operation,
            address: ptr,
            value64,
            flags,
            ..
        } = self.waitValue;
        let (width, mask) = match operation {
            WAIT_32 | WRITE_32 => (4, u32::MAX.into()),
            WAIT_64 | WRITE_64 => (8, u64::MAX),
            _ => {
                return Err(invalid(
                    "an operation neither stores a value nor waits for one",
                ));
            }
        };
        let value = value64 & mask;
        Ok(match operation {
            WRITE_32 | WRITE_64 => NodeParams::WriteValue { ptr, width, value },
            _ => NodeParams::WaitValue {
                ptr,
                width,
                value,
                test: flags.try_into()?,
                mask,
            },
        })
    }

    pub fn decode_all(list: Opt<Self>, count: u32, flags: u32) -> Result<Vec<NodeParams>> {
        require(flags == 0, "the flags are not zero")?;
        list.list(count as usize)?
            .into_iter()
            .map(Self::decode)
            .collect()
    }

    /// `None` for work of another kind.
    pub fn encode(op: &NodeParams) -> Option<Self> {
        let (operations, address, width, value64, flags) = match *op {
            NodeParams::WriteValue { ptr, width, value } => {
                ([WRITE_32, WRITE_64], ptr, width, value, 0)
            }
            NodeParams::WaitValue {
                ptr,
                width,
                value,
                test,
                ..
            } => ([WAIT_32, WAIT_64], ptr, width, value, test as u32),
            _ => return None,
        };
        let (operation, alias) = (operations[usize::from(width == 8)], DevicePtr::NULL);
        let waitValue = MemOp {
            operation,
            address,
            value64,
            flags,
            alias,
        };
        Some(Self {
            waitValue,
            _rest: 0,
        })
    }
}

/// For each of `count` items, the value that applies to it: each applies from its start on.
fn spread<T: Copy>(
    values: Opt<T>,
    starts: Opt<usize>,
    given: usize,
    count: usize,
) -> Result<Vec<T>> {
    let (values, starts) = (values.list(given)?, starts.list(given)?);
    let is_valid = starts.first() == Some(&0)
        && starts.is_sorted_by(|a, b| a < b)
        && starts.last().is_some_and(|&last| last < count);
    require(
        is_valid,
        "the indices must rise from 0, and stay below the count",
    )?;
    let applying = |item| values[starts.partition_point(|&start| start <= item) - 1];
    Ok((0..count).map(applying).collect())
}

/// The other flags are hints, and AMD's runtime ignores those that it does not know.
fn order(raw: u32, flags: u32) -> Result<SrcAccessOrder> {
    const SWAP: u32 = 0x200;
    /// The source's address, or the destination's, is read from memory.
    const INDIRECT: u32 = 0xc00;
    match (flags & SWAP != 0, flags & INDIRECT != 0) {
        (false, false) => raw.try_into(),
        (true, true) => Err(invalid("a swap cannot be indirect")),
        _ => Err(Error::as_on_hardware(
            "the copy engine has no swaps and no indirect copies",
        )),
    }
}

type Entry = (Memcpy3DParms, SrcAccessOrder);

/// Enqueues a batch. `failed` gets the position of a copy that is refused, and otherwise `SIZE_MAX`.
fn copy_all(
    copies: impl Iterator<Item = Result<Entry>>,
    failed: Opt<usize>,
    stream: CStream,
) -> Result {
    let mut checked = Vec::new();
    for copy in copies {
        failed.set(checked.len())?;
        let copy = copy?;
        check_sides(&copy.0)?;
        checked.push(copy);
    }
    // SAFETY: HIP's contract is that the pointers are valid for the copies.
    let result = unsafe { hip()?.memcpy_batch_async(&checked, stream.get()) };
    failed.set(
        result
            .as_ref()
            .map_or_else(|error| error.0, |()| usize::MAX),
    )?;
    result.map_err(|error| error.1)
}

/// The same for linear copies. `attributes` has one entry for each, or none at all.
fn copy_linear(
    [dsts, srcs]: [In<DevicePtr>; 2],
    sizes: Vec<usize>,
    attributes: Vec<Attributes>,
    failed: Opt<usize>,
    stream: CStream,
) -> Result {
    require(!sizes.is_empty(), "the batch is empty")?;
    let sides = (dsts.list(sizes.len())?.into_iter()).zip(srcs.list(sizes.len())?);
    let copies = sides.enumerate().map(|(index, (dst, src))| {
        let copy = Memcpy3DParms::linear(dst, src, sizes[index], MemcpyKind::Default);
        match attributes.get(index) {
            Some(how) => Ok((copy, order(how.srcAccessOrder, how.flags)?)),
            None => Ok((copy, SrcAccessOrder::Stream)),
        }
    });
    copy_all(copies, failed, stream)
}

impl BoxCopy {
    fn decode(self) -> Result<Entry> {
        const POINTER: u32 = 1;
        const ARRAY: u32 = 2;
        let Extent {
            width,
            height,
            depth,
        } = self.extent;
        require(![width, height, depth].contains(&0), "a copy is empty")?;
        let array = [self.src, self.dst]
            .into_iter()
            .find(|side| side.type_ == ARRAY);
        let element = array.map_or(Ok(1), |side| {
            CArray(side.op[0]).info().map(|it| it.desc.element_size())
        })?;
        let side = |Operand {
                        type_,
                        op: [first, x, y, z],
                    }| match type_ {
            ARRAY => Ok((CArray(first), Pos { x, y, z }, PitchedPtr::default())),
            POINTER => {
                let or = |given: usize, least: usize| if given == 0 { least } else { given };
                let pitch = or(x, width).saturating_mul(element);
                let memory = PitchedPtr::new(DevicePtr(first as u64), pitch, width, or(y, height));
                Ok((CArray(0), Pos::default(), memory))
            }
            _ => Err(invalid("an operand is neither a pointer nor an array")),
        };
        let ((srcArray, srcPos, srcPtr), (dstArray, dstPos, dstPtr)) =
            (side(self.src)?, side(self.dst)?);
        let (extent, kind) = (self.extent, MemcpyKind::Default as u32);
        let copy = Copy3D {
            srcArray,
            srcPos,
            srcPtr,
            dstArray,
            dstPos,
            dstPtr,
            extent,
            kind,
        };
        Ok((copy.decode()?, order(self.srcAccessOrder, self.flags)?))
    }
}

/// The ranges of a batch of hints, which are all managed memory.
fn managed_ranges(
    ptrs: In<DevicePtr>,
    sizes: In<usize>,
    count: usize,
    flags: u64,
) -> Result<Vec<(DevicePtr, usize)>> {
    require(
        count > 0 && flags == 0,
        "the batch is empty, or the flags are not zero",
    )?;
    let ranges: Vec<_> = ptrs
        .list(count)?
        .into_iter()
        .zip(sizes.list(count)?)
        .collect();
    for &(ptr, size) in &ranges {
        require(
            hip()?.mem_range_get_attributes(ptr, size)?.is_managed,
            "the memory is not managed",
        )?;
    }
    Ok(ranges)
}

entry_points! {
    "Batches";

    /// Swaps and indirect copies give `hipErrorNotSupported`, as on a gfx90a.
    fn hipMemcpyBatchAsync(
        dsts: In<DevicePtr>, srcs: In<DevicePtr>, sizes: In<usize>, count: usize,
        attributes: Opt<Attributes>, starts: Opt<usize>, given: usize, failed: Opt<usize>,
        stream: CStream,
    ) {
        failed.set(usize::MAX)?;
        let attributes = if given == 0 { Vec::new() } else { spread(attributes, starts, given, count)? };
        copy_linear([dsts, srcs], sizes.list(count)?, attributes, failed, stream)
    }

    /// As `hipMemcpyBatchAsync`. The lists of waits and signals are reserved, and must be null.
    fn hipExtMemcpyBatchAsync(
        dsts: In<DevicePtr>, srcs: In<DevicePtr>, sizes: In<usize>, _swap_sizes: Opt<usize>,
        waits: Opt<u8>, signals: Opt<u8>, count: usize, attributes: Opt<ExtAttributes>,
        starts: Opt<usize>, given: usize, stream: CStream,
    ) {
        if !waits.is_null() || !signals.is_null() {
            return Err(Error::as_on_hardware("a copy cannot have a wait or a signal of its own"));
        }
        let attributes = if given == 0 { Vec::new() } else { spread(attributes, starts, given, count)? };
        require(attributes.iter().all(|it| it.reserved == [0; 8]), "a reserved field is not zero")?;
        let attributes = attributes.iter().map(|it| it.std).collect();
        copy_linear([dsts, srcs], sizes.list(count)?, attributes, Opt::null(), stream)
    }

    fn hipMemcpy3DBatchAsync(
        count: usize, list: In<BoxCopy>, failed: Opt<usize>, flags: u64, stream: CStream,
    ) {
        failed.set(usize::MAX)?;
        require(count > 0 && flags == 0, "the batch is empty, or the flags are not zero")?;
        copy_all(list.list(count)?.into_iter().map(BoxCopy::decode), failed, stream)
    }

    fn hipStreamBatchMemOp(stream: CStream, count: u32, list: Opt<PaddedMemOp>, flags: u32) {
        hip()?.stream_batch_mem_op(stream.get(), PaddedMemOp::decode_all(list, count, flags)?)
    }

    /// The locations are kept, nothing moves, and a discarded range keeps its contents.
    fn hipMemPrefetchBatchAsync
        | hipMemDiscardAndPrefetchBatchAsync
        | hipDrvMemDiscardAndPrefetchBatchAsync(
        ptrs: In<DevicePtr>, sizes: In<usize>, count: usize, locations: Opt<MemLocation>,
        starts: Opt<usize>, given: usize, flags: u64, stream: CStream,
    ) {
        let ranges = managed_ranges(ptrs, sizes, count, flags)?.into_iter();
        ranges.zip(spread(locations, starts, given, count)?).try_for_each(|((ptr, size), to)| {
            hip()?.mem_prefetch_async(ptr, size, to.decode()?, stream.get())
        })
    }

    /// Checked; the ranges keep their contents.
    fn hipMemDiscardBatchAsync | hipDrvMemDiscardBatchAsync(
        ptrs: In<DevicePtr>, sizes: In<usize>, count: usize, flags: u64, stream: CStream,
    ) {
        managed_ranges(ptrs, sizes, count, flags)?;
        hip()?.stream_get_device(stream.get()).map(drop)
    }
}
