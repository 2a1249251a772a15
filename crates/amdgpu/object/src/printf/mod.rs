//! `printf` in OpenCL and HIP: the buffer that kernels write, and the text that it stands for.
//!
//! A kernel that prints takes a [`Hidden::PrintfBuffer`](crate::Hidden::PrintfBuffer). The runtime
//! allocates the buffer, writes [`buffer_header`] at its start, runs the kernel, and hands the
//! buffer to [`Formats::render`]. A call that does not fit writes nothing and returns -1.
//!
//! A record is a format's 32-bit id followed by its arguments, each in the number of bytes that
//! the metadata gives. The text of a `%s` is in the record.
//!
//! HIP sends [messages](render_message) through hostcall, or with `-mprintf-kind=buffered` writes
//! them to this buffer.

mod conversion;
mod float;
mod stream;

use std::collections::BTreeMap;

use conversion::Conversion;
pub use stream::render_message;

use crate::limits::MAX_PRINTF_BYTES;

/// Bytes before the first record: the bytes of records so far, and the buffer's size.
pub const HEADER_SIZE: usize = 8;

/// What an empty printf buffer of `buffer_size` bytes in all starts with.
pub fn buffer_header(buffer_size: u32) -> [u8; HEADER_SIZE] {
    (u64::from(buffer_size) << 32).to_le_bytes()
}

/// The formats of a code object's `printf` calls.
#[derive(Clone, Debug, Default)]
pub struct Formats {
    /// Each linked object numbers its own from 1, so an id can have several and tell nothing.
    by_id: BTreeMap<u32, Option<Format>>,
    /// HIP's, which it has in place of the others.
    by_hash: BTreeMap<u64, Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Format {
    arg_sizes: Vec<usize>,
    text: Vec<u8>,
}

/// A printf buffer that holds something other than records, or stands for too much text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the printf buffer cannot be printed from byte {offset} on: {reason}")]
pub struct BufferError {
    offset: usize,
    reason: &'static str,
}

impl Formats {
    /// Whether the code object has no `printf` call.
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty() && self.by_hash.is_empty()
    }

    /// Appends the text of every record in `buffer`, which starts with its header, to `out`.
    ///
    /// The text is bytes, as a format need not be UTF-8. A conversion that is malformed or has no
    /// argument is printed as it stands. After an error, `out` has the text of the records before
    /// the fault.
    pub fn render(&self, buffer: &[u8], out: &mut Vec<u8>) -> Result<(), BufferError> {
        let word = |bytes: &[u8]| bytes.first_chunk().copied().map(u32::from_le_bytes);
        let mut rest = word(buffer)
            .and_then(|used| buffer.get(HEADER_SIZE..)?.get(..used as usize))
            .ok_or(BufferError {
                offset: 0,
                reason: "its header counts more bytes than it has",
            })?;
        let (end, before) = (HEADER_SIZE + rest.len(), out.len());
        while !rest.is_empty() {
            let offset = end - rest.len();
            if out.len() - before >= MAX_PRINTF_BYTES {
                let reason = "its text has reached the limit of 256 MiB";
                return Err(BufferError { offset, reason });
            }
            if self.by_id.is_empty() {
                let reason = "a record has no known format, or is cut short";
                let size = stream::render_record(rest, &self.by_hash, out);
                rest = &rest[size.ok_or(BufferError { offset, reason })?..];
                continue;
            }
            let format = (word(rest).and_then(|id| self.by_id.get(&id))).ok_or(BufferError {
                offset,
                reason: "a record has no known format",
            })?;
            let format = format.as_ref().ok_or(BufferError {
                offset,
                reason: "objects that were compiled apart share a format's id; link their bitcode",
            })?;
            rest = &rest[4..];
            let args: Option<Vec<&[u8]>> = format
                .arg_sizes
                .iter()
                .map(|&size| rest.split_off(..size))
                .collect();
            format.render(
                &args.ok_or(BufferError {
                    offset,
                    reason: "a record is cut short",
                })?,
                out,
            );
        }
        Ok(())
    }

    /// Adds an entry of the metadata: `id:count:size:...:size:format`. The count includes surplus
    /// arguments, which have no size and are not in the record.
    pub(crate) fn add(&mut self, entry: &[u8]) -> Option<()> {
        let number = |field: &[u8]| str::from_utf8(field).ok()?.parse::<u32>().ok();
        let mut fields = entry.splitn(3, |&byte| byte == b':');
        let (id, count, mut rest) = (
            number(fields.next()?)?,
            number(fields.next()?)?,
            fields.next()?,
        );
        if id == 0 {
            // HIP's entries are `0:0:hash,format`, with no escapes.
            let mut parts = rest.splitn(2, |&byte| byte == b',');
            let hash = u64::from_str_radix(str::from_utf8(parts.next()?).ok()?, 16).ok()?;
            self.by_hash.insert(hash, parts.next()?.into());
            return Some(());
        }
        let mut arg_sizes = Vec::new();
        while arg_sizes.len() < count as usize
            && let Some(colon) = rest.iter().position(|&byte| byte == b':')
        {
            arg_sizes.push(number(&rest[..colon])? as usize);
            rest = &rest[colon + 1..];
        }
        let text = unescape(rest);
        let format = Some(Format { arg_sizes, text });
        let known = self.by_id.entry(id).or_insert_with(|| format.clone());
        if *known != format {
            *known = None;
        }
        Some(())
    }
}

impl Format {
    fn render(&self, mut args: &[&[u8]], out: &mut Vec<u8>) {
        let mut text = &self.text[..];
        while let Some(percent) = memchr::memchr(b'%', text) {
            out.extend_from_slice(&text[..percent]);
            text = &text[percent + 1..];
            if let Some(rest) = text.strip_prefix(b"%") {
                out.push(b'%');
                text = rest;
            } else if let Some((conversion, rest)) = Conversion::parse(text, &mut args)
                && let Some(arg) = args.split_off_first()
            {
                conversion.write(arg, out);
                text = rest;
            } else {
                out.push(b'%');
            }
        }
        out.extend_from_slice(text);
    }
}

/// Undoes the only escapes that the compiler writes; it leaves a real backslash as it is.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [] => return plain,
            [b'\\', b'7', b'2', rest @ ..] => (b':', rest),
            [b'\\', b'a', rest @ ..] => (7, rest),
            [b'\\', b'b', rest @ ..] => (8, rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'v', rest @ ..] => (11, rest),
            [b'\\', b'f', rest @ ..] => (12, rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        plain.push(byte);
        text = rest;
    }
}

#[cfg(test)]
mod tests;
