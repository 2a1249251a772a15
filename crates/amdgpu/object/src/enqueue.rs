//! How a kernel asks the simulator to enqueue another.
//!
//! It executes `s_trap` [`TRAP`] with a [`Request`] in `v0` and one word in `v[2:3]` of each active
//! lane, and finds the answer in `v[4:5]`. Further words go before, through [`Request::Send`].
//! Stored code objects depend on these numbers and orders, so a change needs another trap id.

/// The id of the trap.
pub const TRAP: u8 = 0x51;

macro_rules! requests {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// What a work-item asks for. A negative answer is one of OpenCL C's `CLK_` errors.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Request {
            $($(#[$doc])* $variant,)*
        }

        impl Request {
            /// Each with its macro in the library's source, at the position of its number.
            pub(crate) const ALL: &[(Self, &str)] = &[$((Self::$variant, $name),)*];
        }
    };
}

requests! {
    /// Keeps the word for the work-item's next other request.
    Send "SEND",
    /// Enqueues a marker on this queue, and answers with its event or 0. Sent before it: whether
    /// an event is wanted, and the number of events to wait for and each of them.
    Marker "MARKER",
    /// The same for a kernel. There follow the flags, the kernel's handle, the dimensions, for each
    /// of three the offset, size and work-group, the number of local sizes and each, and the block.
    Enqueue "ENQUEUE",
    /// Answers with the default queue, or 0.
    DefaultQueue "DEFAULT_QUEUE",
    /// Answers with a new user event, or all ones.
    CreateEvent "CREATE_EVENT",
    /// Answers 1 for a live event.
    IsEvent "IS_EVENT",
    /// Adds a reference to this event.
    RetainEvent "RETAIN_EVENT",
    /// Takes one away.
    ReleaseEvent "RELEASE_EVENT",
    /// Gives this user event the status that was sent.
    SetEvent "SET_EVENT",
    /// Answers with one of this event's two times if it is complete, and otherwise has it written
    /// later. Sent before it: which of the two, and the address.
    CaptureEvent "CAPTURE_EVENT",
    /// Answers with the largest work-group of the kernel that has this handle.
    LargestGroup "LARGEST_GROUP",
}

impl Request {
    /// The request with this number.
    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).map(|(request, _)| *request)
    }
}
