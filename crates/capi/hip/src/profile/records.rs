//! The records of `hip_profiler_ext.h`: one for each call, with the commands that it made.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ptr;
use std::sync::{LazyLock, Mutex};

use ironwave_api_hip::DevicePtr;
use ironwave_capi_common::PerProcess;

use super::commands::{Activity, Kind};
use super::{calls, lasting, now};
use crate::entry::Params;
use crate::process::lock;

/// It is given records, how many, the number of the first, and the program's pointer.
pub(super) type Callback = unsafe extern "C" fn(DevicePtr, u32, u32, DevicePtr);

/// The records in a chunk.
pub(super) const CHUNK: usize = 1024;

/// `hipGpuActivityExt`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Command {
    flags: u64,
    times: [u64; 2],
    bytes_or_name: usize,
    count: u64,
    next: usize,
    /// A launch's six dimensions of 32 bits, or a copy's source and destination.
    details: [u64; 3],
    reserved: [u64; 7],
}

/// `hipApiRecordExt`
#[derive(Default)]
#[repr(C)]
struct Record {
    name: usize,
    has_command: u64,
    thread: u64,
    times: [u64; 2],
    stream: u64,
    /// The place in its chunk's `later` of its last command.
    last: usize,
    destination: u64,
    source: u64,
    size: u64,
    number: u64,
    reserved: [u64; 5],
    command: Command,
}

const _: () = assert!(size_of::<Command>() == 128 && size_of::<Record>() == 256);

struct Chunk {
    /// They never move, because it has room for all.
    records: Vec<Record>,
    /// The commands after each record's first.
    #[expect(clippy::vec_box, reason = "records point to them")]
    later: Vec<Box<Command>>,
    /// Its calls and commands that have not ended.
    unfinished: usize,
}

#[derive(Default)]
struct Records {
    /// The calls of `hipProfilerEnableExt` that no `hipProfilerDisableExt` has matched.
    sessions: u64,
    count: usize,
    /// Those that have not been given to the callback.
    chunks: BTreeMap<usize, Chunk>,
    /// The address of each chunk, or 0 once it is gone.
    addresses: Vec<usize>,
    callback: Option<(Callback, DevicePtr)>,
}

static RECORDS: PerProcess<Mutex<Records>> = PerProcess::new();

pub(super) fn register(callback: Option<Callback>, data: DevicePtr) {
    lock(&RECORDS).callback = callback.map(|it| (it, data));
}

/// Begins a session, and gives the number of its first record.
pub(super) fn enable() -> u64 {
    let mut all = lock(&RECORDS);
    all.sessions += 1;
    all.count as u64
}

/// Ends a session. Gives the number after its last record, and whether no other is left.
pub(super) fn disable() -> (u64, bool) {
    let mut all = lock(&RECORDS);
    let was_last = all.sessions == 1;
    all.sessions = all.sessions.saturating_sub(1);
    (all.count as u64, was_last)
}

/// The list of chunks, and the number of records.
pub(super) fn list() -> (DevicePtr, usize) {
    let mut all = lock(&RECORDS);
    (all.addresses.as_mut_ptr().into(), all.count)
}

/// The value of a call's pointer, handle or size.
fn argument(params: Params<'_>, name: &str) -> Option<u64> {
    let &(_, param) = params
        .iter()
        .find(|it| it.0 == name && size_of_val(it.1) == 8)?;
    // SAFETY: the parameters with the names that are asked for are plain words.
    Some(unsafe { ptr::from_ref(param).cast::<u64>().read_unaligned() })
}

/// Starts the record of a call, if there is a session.
pub(super) fn open(name: &str, params: Params<'_>) -> Option<u64> {
    let all = &mut *lock(&RECORDS);
    let call = calls::named(name).filter(|_| all.sessions > 0)?;
    let (number, argument) = (all.count, |name| argument(params, name));
    all.count += 1;
    let chunk = all.chunks.entry(number / CHUNK).or_insert_with(|| Chunk {
        records: Vec::with_capacity(CHUNK),
        later: Vec::new(),
        unfinished: 0,
    });
    if number.is_multiple_of(CHUNK) {
        // The program may keep a list for ever.
        if all.addresses.len() == all.addresses.capacity() {
            let mut longer = Vec::with_capacity(2 * all.addresses.len() + 1);
            longer.extend(&all.addresses);
            std::mem::replace(&mut all.addresses, longer).leak();
        }
        (all.addresses).push(chunk.records.as_ptr().expose_provenance());
    }
    chunk.unfinished += 1;
    let stream = argument("stream");
    let verbs = ["Malloc", "Memcpy", "Memset", "Free", "GraphLaunch"];
    let uses_memory = verbs.iter().any(|verb| name.contains(verb));
    let argument = |name| argument(name).filter(|_| uses_memory);
    let destination = ["dst", "ptr", "exec"].into_iter().find_map(argument);
    chunk.records.push(Record {
        name: lasting(call.name).as_ptr().expose_provenance(),
        // SAFETY: it has no preconditions.
        thread: BuildHasherDefault::<DefaultHasher>::new()
            .hash_one(unsafe { libc::pthread_self() }),
        times: [now(libc::CLOCK_REALTIME); 2],
        stream: stream.unwrap_or(0),
        destination: destination.unwrap_or(0),
        source: argument("src").unwrap_or(0),
        size: argument("size").unwrap_or(0),
        number: number as u64,
        command: Command {
            flags: u64::from(call.name == "hipGraphLaunch") << 3,
            ..Command::default()
        },
        ..Record::default()
    });
    Some(number as u64)
}

/// Changes a record, unless its chunk is gone, and then delivers the chunks that are complete.
fn change(number: u64, change: impl FnOnce(&mut Chunk, usize)) {
    let (number, mut all) = (number as usize, lock(&RECORDS));
    if let Some(chunk) = all.chunks.get_mut(&(number / CHUNK)) {
        change(chunk, number % CHUNK);
    }
    drop(all);
    deliver(|chunk| chunk.records.len() == CHUNK && chunk.unfinished == 0);
}

pub(super) fn close(number: u64, name: &str, params: Params<'_>) {
    let place = argument(params, "ptr").filter(|it| *it != 0 && name.contains("Malloc"));
    // SAFETY: an allocating call's `ptr` is where it has put the address.
    let allocated = place.map(|it| unsafe { DevicePtr(it).as_ptr::<u64>().read_unaligned() });
    change(number, |chunk, index| {
        let record = &mut chunk.records[index];
        record.times[1] = now(libc::CLOCK_REALTIME);
        record.destination = allocated.unwrap_or(record.destination);
        chunk.unfinished -= 1;
    });
}

pub(super) fn begin_command(number: u64) {
    change(number, |chunk, _| chunk.unfinished += 1);
}

/// `activity` is `None` for a command that failed.
pub(super) fn end_command(number: u64, activity: Option<&Activity>) {
    change(number, |chunk, index| {
        chunk.unfinished -= 1;
        activity.inspect(|activity| chunk.add(index, activity));
    });
}

impl Chunk {
    fn add(&mut self, index: usize, activity: &Activity) {
        let record = &mut self.records[index];
        let [[x, y, z], [a, b, c]] = activity.shape.map(|it| it.map(|n| n as u64));
        let copy = |kind: u64| (kind, [record.source, record.destination, 0]);
        let is_graph = record.command.flags & 1 << 3;
        let (copy_kind, details) = match activity.kind {
            Kind::Launch | Kind::Marker => (0, [x | y << 32, z | a << 32, b | c << 32]),
            Kind::Upload => copy(1),
            Kind::Download => copy(4),
            Kind::Copy => copy(7),
            Kind::Fill => copy(12),
        };
        let is_known = is_graph == 0 || copy_kind == 0;
        let place = (activity.device as u64) << 16 | (activity.queue & 0xffff) << 32;
        let command = Command {
            flags: u64::from(activity.kind.operation()) | is_graph | copy_kind << 4 | place,
            times: activity.times.map(|time| time + *EPOCH),
            bytes_or_name: activity.bytes_or_name,
            details: if is_known { details } else { [0; 3] },
            ..Command::default()
        };
        if record.command.count == 0 {
            (record.command, record.has_command) = (command, 1);
        } else {
            let command = Box::new(command);
            let previous = match record.command.count {
                1 => &mut record.command,
                _ => &mut *self.later[record.last],
            };
            previous.next = (&raw const *command).expose_provenance();
            record.last = self.later.len();
            self.later.push(command);
        }
        record.command.count += 1;
    }
}

/// What to add to the monotonic clock to get the time since 1970. It errs towards the future, so
/// that no command starts before its call.
static EPOCH: LazyLock<u64> = LazyLock::new(|| {
    let monotonic = now(libc::CLOCK_MONOTONIC);
    now(libc::CLOCK_REALTIME).saturating_sub(monotonic)
});

/// Gives the callback the oldest chunks for as long as they are `is_due`, and frees them.
fn deliver(is_due: impl Fn(&Chunk) -> bool) {
    loop {
        let mut all = lock(&RECORDS);
        let Some((callback, data)) = all.callback else {
            return;
        };
        let oldest = all.chunks.first_entry().filter(|it| is_due(it.get()));
        let Some((index, mut chunk)) = oldest.map(|it| it.remove_entry()) else {
            return;
        };
        all.addresses[index] = 0;
        drop(all);
        let (count, first) = (chunk.records.len() as u32, (index * CHUNK) as u32);
        // SAFETY: the program gave this function for such records.
        unsafe { callback(chunk.records.as_mut_ptr().into(), count, first, data) };
    }
}

/// Ends all sessions at exit, and delivers what is left.
pub(crate) fn finish() {
    if super::is_wanted() {
        lock(&RECORDS).sessions = 0;
        deliver(|_| true);
    }
}
