//! OpenCL `printf`: the buffer that kernels write, and the text that it stands for.
//!
//! A kernel that prints takes a [`Hidden::PrintfBuffer`](crate::Hidden::PrintfBuffer). The runtime
//! allocates the buffer, writes [`buffer_header`] at its start, runs the kernel, and hands the
//! buffer to [`Formats::render`].

/// Bytes before the first record: the bytes used so far, and the room for records.
pub const HEADER_SIZE: usize = 8;

/// What an empty printf buffer of `buffer_size` bytes in all starts with.
pub fn buffer_header(buffer_size: u32) -> [u8; HEADER_SIZE] {
    (u64::from(buffer_size.saturating_sub(HEADER_SIZE as u32)) << 32).to_le_bytes()
}

/// The formats of a code object's `printf` calls.
#[derive(Clone, Debug, Default)]
pub struct Formats {}

/// A printf buffer that holds something other than records.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the printf buffer is corrupt at byte {offset}: {reason}")]
pub struct BufferError {
    offset: usize,
    reason: &'static str,
}

impl Formats {
    /// Whether the code object has no `printf` call.
    pub fn is_empty(&self) -> bool {
        true
    }

    /// Appends the text of every record in `buffer`, which starts with its header, to `out`.
    ///
    /// The text is bytes, as a format need not be UTF-8. After an error, `out` has the text of the
    /// records before the fault.
    pub fn render(&self, _buffer: &[u8], _out: &mut Vec<u8>) -> Result<(), BufferError> {
        Err(BufferError {
            offset: 0,
            reason: "printf is not supported",
        })
    }

    pub(crate) fn add(&mut self, _entry: &[u8]) -> Option<()> {
        Some(())
    }
}
