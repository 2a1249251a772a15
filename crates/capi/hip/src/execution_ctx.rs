//! Execution contexts, and the resources that green ones are made of.

use ironwave_api_hip::{ErrorCode, Event, ExecutionCtx, Result, Stream};

use crate::entry::entry_points;
use crate::param::{CStream, Dev, In, Opt, Out, flags, int, require};
use crate::process::hip;

/// `hipDevResourceTypeSm`
const COMPUTE_UNITS: u32 = 1;

/// `hipDevResource`, of compute units.
#[derive(Clone, Copy)]
#[repr(C)]
struct Resource {
    kind: u32,
    /// The runtime's own.
    device: u32,
    _padding: [u32; 22],
    count: u32,
    least_partition: u32,
    alignment: u32,
    flags: u32,
    _rest: [u32; 6],
    next: usize,
}

/// `hipDevSmResourceGroupParams`
#[derive(Clone, Copy)]
#[repr(C)]
struct Group {
    count: u32,
    _rest: [u32; 15],
}

const _: () = assert!(size_of::<Resource>() == 144 && size_of::<Group>() == 64);

impl Resource {
    /// With no compute unit it is no resource.
    fn new((device, count): (usize, u32)) -> Self {
        Self {
            kind: if count > 0 { COMPUTE_UNITS } else { 0 },
            device: device as u32,
            _padding: [0; 22],
            count,
            least_partition: 1,
            alignment: 1,
            flags: 0,
            _rest: [0; 6],
            next: 0,
        }
    }

    fn checked(self) -> Result<Self> {
        check_kind(self.kind).map(|()| self)
    }

    fn part(&self, count: u32) -> Self {
        Self::new((self.device as usize, count))
    }
}

fn check_kind(kind: u32) -> Result {
    ErrorCode::InvalidResourceType
        .unless(kind == COMPUTE_UNITS, "only compute units are a resource")
}

fn give(found: Out<Resource>, kind: u32, share: Result<(usize, u32)>) -> Result {
    let share = share?;
    check_kind(kind).and_then(|()| found.set(Resource::new(share)))
}

entry_points! {
    "Execution contexts";

    /// Compute units, and no work queues.
    fn hipDeviceGetDevResource(device: Dev, found: Out<Resource>, kind: u32) {
        let ctx = hip()?.device_get_execution_ctx(device.get())?;
        give(found, kind, hip()?.execution_ctx_get_resource(ctx))
    }

    fn hipExecutionCtxGetDevResource(ctx: ExecutionCtx, found: Out<Resource>, kind: u32) {
        give(found, kind, hip()?.execution_ctx_get_resource(ctx))
    }

    fn hipStreamGetDevResource(stream: CStream, found: Out<Resource>, kind: u32) {
        give(found, kind, hip()?.stream_get_resource(stream.get()))
    }

    fn hipDevSmResourceSplitByCount(
        parts: Opt<Resource>, count: Out<u32>, whole: In<Resource>, rest: Opt<Resource>, bits: u32,
        least: u32,
    ) {
        let (whole, each) = (whole.get()?.checked()?, least.max(1));
        require(bits < 4 && each <= whole.count, "the flags are unknown, or a part is too large")?;
        let most = whole.count / each;
        if parts.is_null() {
            return count.set(most);
        }
        let made = count.get()?.min(most);
        parts.set_all((0..made).map(|_| whole.part(each)))?;
        count.set(made).and(rest.set(whole.part(whole.count - made * each)))
    }

    fn hipDevSmResourceSplit(
        parts: Opt<Resource>, count: u32, whole: In<Resource>, rest: Opt<Resource>, bits: u32,
        groups: Out<Group>,
    ) {
        require(bits == 0 && count > 0, "the flags are not zero, or no part is asked for")?;
        let (whole, mut all) = (whole.get()?.checked()?, groups.list(count as usize)?);
        let mut left = whole.count;
        for group in &mut all {
            // A group that asks for no number takes all that is left.
            if group.count == 0 {
                group.count = left;
            }
            let fits = (1..=left).contains(&group.count);
            ErrorCode::InvalidResourceConfiguration.unless(fits, "too few compute units are left")?;
            left -= group.count;
        }
        parts.set_all(all.iter().map(|group| whole.part(group.count)))?;
        groups.set_all(all).and(rest.set(whole.part(left)))
    }

    fn hipDevResourceGenerateDesc(desc: Out<usize>, list: In<Resource>, count: u32) {
        require(count > 0, "no resource is given")?;
        let (device, mut total) = (list.get()?.device, 0u32);
        for resource in list.list(count as usize)? {
            let is_same = resource.checked()?.device == device;
            ErrorCode::InvalidDevice.unless(is_same, "the resources are of different devices")?;
            total = total.saturating_add(resource.count);
        }
        // Nothing frees a descriptor, so it is its own contents.
        desc.set((device as usize + 1) << 32 | total as usize)
    }

    /// Its share of the compute units is kept, and restricts nothing.
    fn hipGreenCtxCreate(ctx: Out<ExecutionCtx>, desc: usize, device: Dev, bits: u32) {
        hip()?.device_total_mem(device.get())?;
        require(bits <= 1, "the flags are unknown")?;
        require(desc >> 32 == device.get() + 1, "the descriptor is not one of that device")?;
        ctx.set(hip()?.green_ctx_create(device.get(), desc as u32)?)
    }

    fn hipDeviceGetExecutionCtx(ctx: Out<ExecutionCtx>, device: Dev) {
        ctx.set(hip()?.device_get_execution_ctx(device.get())?)
    }

    fn hipExecutionCtxDestroy(ctx: ExecutionCtx) {
        hip()?.execution_ctx_destroy(ctx)
    }

    fn hipExecutionCtxGetDevice(device: Out<i32>, ctx: ExecutionCtx) {
        device.set(int(hip()?.execution_ctx_get_resource(ctx)?.0))
    }

    fn hipExecutionCtxGetId(ctx: ExecutionCtx, id: Out<u64>) {
        hip()?.execution_ctx_get_resource(ctx)?;
        id.set(ctx.as_raw() as u64)
    }

    fn hipExecutionCtxStreamCreate(stream: Out<Stream>, ctx: ExecutionCtx, bits: u32, priority: i32) {
        stream.set(hip()?.execution_ctx_stream_create(ctx, flags(bits)?, priority)?)
    }

    fn hipExecutionCtxSynchronize(ctx: ExecutionCtx) {
        hip()?.execution_ctx_synchronize(ctx)
    }

    fn hipExecutionCtxRecordEvent(ctx: ExecutionCtx, event: Event) {
        hip()?.execution_ctx_record_event(ctx, event)
    }

    fn hipExecutionCtxWaitEvent(ctx: ExecutionCtx, event: Event) {
        hip()?.execution_ctx_wait_event(ctx, event)
    }
}
