//! Finding the stores that no trap saw, by the bytes that they changed.

use std::ops::Range;

use ironwave_core::backend::observer::CommandId;
use ironwave_trap::Watcher;

use super::flight::Manner;
use super::ranges::common;

/// The leading bytes of a copy that are compared, and how many copies are at one time.
const MAX_BYTES: u64 = 1 << 20;
const MAX_SNAPSHOTS: usize = 32;

struct Snapshot {
    command: CommandId,
    manner: Manner,
    bytes: Range<u64>,
    contents: Vec<u8>,
}

/// Bytes that nobody may change for now.
#[derive(Default)]
pub(super) struct Snapshots(Vec<Snapshot>);

impl Snapshots {
    pub fn take(
        &mut self,
        command: CommandId,
        manner: Manner,
        bytes: &Range<u64>,
        watcher: &Watcher,
    ) {
        let bytes = bytes.start..bytes.end.min(bytes.start + MAX_BYTES);
        if self.0.len() < MAX_SNAPSHOTS
            && let Some(contents) = watcher.peek(&bytes)
        {
            self.0.push(Snapshot {
                command,
                manner,
                bytes,
                contents,
            });
        }
    }

    /// From the first changed byte of the command's snapshots to the last.
    pub fn changes(&self, command: CommandId, watcher: &Watcher) -> Option<(Manner, Range<u64>)> {
        let mut own = self.0.iter().filter(|it| it.command == command);
        own.find_map(|old| {
            let new = watcher
                .peek(&old.bytes)
                .filter(|new| *new != old.contents)?;
            let pairs = || new.iter().zip(&old.contents);
            let first = pairs().position(|(a, b)| a != b)? as u64;
            let last = pairs().rposition(|(a, b)| a != b)? as u64;
            let start = old.bytes.start;
            Some((old.manner, start + first..start + last + 1))
        })
    }

    /// Drops those that a device is about to write.
    pub fn spoil(&mut self, bytes: &Range<u64>) {
        self.0.retain(|it| common(&it.bytes, bytes).is_none());
    }

    pub fn retain(&mut self, keep: impl Fn(CommandId) -> bool) {
        self.0.retain(|it| keep(it.command));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
