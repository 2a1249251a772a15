//! The limits that keep a corrupt file or a runaway source from exhausting memory or time.

/// The most bytes that a compressed bundle may expand to.
pub const MAX_BUNDLE_BYTES: u64 = 8 << 30;

/// How many times its own size a compressed bundle may expand to, beyond
/// [`FREE_EXPANSION_BYTES`].
pub const MAX_EXPANSION: u64 = 1000;

/// What a compressed bundle of any size may expand to.
pub const FREE_EXPANSION_BYTES: u64 = 256 << 20;

/// The most entries in one offload bundle.
pub const MAX_BUNDLE_ENTRIES: u64 = 4096;

/// The most address space that a loaded image may take, zero-initialised variables included.
pub const MAX_IMAGE_BYTES: u64 = 64 << 30;

/// How far the initialised part of an image may exceed the size of its file.
pub const MAX_IMAGE_PADDING_BYTES: u64 = 16 << 20;

/// The most bytes in the metadata notes of one code object.
pub const MAX_METADATA_BYTES: u64 = 64 << 20;

/// The most MessagePack markers, lengths and numbers in them. An argument has about 15.
pub const MAX_METADATA_ITEMS: u64 = 8 << 20;

/// The most bytes of arguments, hidden ones included, that a kernel may take.
pub const MAX_KERNARG_BYTES: u64 = 1 << 20;

/// The most bytes in the name of a symbol.
pub const MAX_NAME_BYTES: u64 = 1 << 20;

/// The largest width or precision of a printf conversion; larger ones are reduced to it.
pub const MAX_PRINTF_FIELD: usize = 1 << 14;

/// The text of one printf buffer ends after this many bytes.
pub const MAX_PRINTF_BYTES: usize = 256 << 20;

/// The most bytes in a source.
pub const MAX_SOURCE_BYTES: u64 = 256 << 20;

/// The most bytes that one run of the compiler or the linker may print.
pub const MAX_LOG_BYTES: u64 = 16 << 20;

/// The seconds that one such run may take, unless `IRONWAVE_COMPILE_TIMEOUT` is set.
pub const COMPILER_SECONDS: u64 = 600;

/// The mebibytes of memory that it may take, unless `IRONWAVE_COMPILE_MIB` is set.
pub const COMPILER_MIB: u64 = 16 << 10;
