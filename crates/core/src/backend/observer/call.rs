//! The API call that a thread is in, which names the commands and the objects that it makes.

use std::cell::Cell;
use std::marker::PhantomData;

// These have no destructor, so they still work while a program's static objects are destroyed.
thread_local! {
    static IS_RETRY: Cell<bool> = const { Cell::new(false) };
    static NAME: Cell<Option<&'static str>> = const { Cell::new(None) };
    static TAG: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
    static MANNER: Cell<Manner> = const { Cell::new(Manner::PLAIN) };
    static ROLE: Cell<Option<GraphRole>> = const { Cell::new(None) };
}

/// What a command has to do with a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphRole {
    /// Its thread is in the middle of a capture, and its queue is not.
    Beside {
        /// The capture's number.
        capture: u64,
        /// Whether the queue is the one that a call uses if it names none.
        is_default_queue: bool,
    },
    /// It is a launch of the [node](super::RuntimeEvent::NodeMade) with this number.
    Node(u64),
}

/// What holds for the thread's next command, beyond what its request says.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    pub(crate) is_in_order: bool,
    pub(crate) owns_host_memory: bool,
}

impl Manner {
    const PLAIN: Self = Self {
        is_in_order: true,
        owns_host_memory: false,
    };

    pub(crate) fn take() -> Self {
        MANNER.replace(Self::PLAIN)
    }

    /// Has `enqueue` add a command that is promised only the order of its events.
    pub(crate) fn out_of_order<R>(enqueue: impl FnOnce() -> R) -> R {
        let is_in_order = false;
        let manner = Self {
            is_in_order,
            ..MANNER.get()
        };
        manner.apply(enqueue)
    }

    fn apply<R>(self, enqueue: impl FnOnce() -> R) -> R {
        MANNER.set(self);
        let result = enqueue();
        MANNER.set(Self::PLAIN);
        result
    }
}

/// Names the API call that this thread is in, until it is dropped. The outermost name counts.
#[derive(Debug)]
#[must_use = "the name lasts only as long as this does"]
pub struct Call {
    outer: Option<&'static str>,
    _thread: PhantomData<*const ()>,
}

impl Call {
    /// Begins the call `name`.
    #[inline]
    pub fn enter(name: &'static str) -> Self {
        let (outer, _thread) = (NAME.get(), PhantomData);
        NAME.set(outer.or(Some(name)));
        Self { outer, _thread }
    }

    /// Has `work` count as the call `name`, whichever call this thread does it in.
    pub fn instead<R>(name: &'static str, work: impl FnOnce() -> R) -> R {
        let (outer, _thread) = (NAME.replace(Some(name)), PhantomData);
        let _call = Self { outer, _thread };
        work()
    }

    /// The call that this thread is in, if a surface has named one.
    pub fn current() -> Option<&'static str> {
        NAME.get()
    }

    /// Gives the notices that `call` causes a [`Stamp::tag`](crate::Stamp::tag).
    pub fn tagged<R>(tag: [u64; 2], call: impl FnOnce() -> R) -> R {
        let outer = TAG.replace(tag);
        let result = call();
        TAG.set(outer);
        result
    }

    pub(crate) fn tag() -> [u64; 2] {
        TAG.get()
    }

    /// Gives the commands that `enqueue` adds a role, if there is one.
    #[inline]
    pub fn in_role<R>(role: Option<GraphRole>, enqueue: impl FnOnce() -> R) -> R {
        let outer = role.map(|role| ROLE.replace(Some(role)));
        let result = enqueue();
        outer.inspect(|outer| ROLE.set(*outer));
        result
    }

    /// The role of the command that this thread is adding.
    pub fn role() -> Option<GraphRole> {
        ROLE.get()
    }

    /// Has `allocate` ask again for what was just refused, so that an injected fault stays one.
    pub fn retry<R>(allocate: impl FnOnce() -> R) -> R {
        IS_RETRY.set(true);
        let result = allocate();
        IS_RETRY.set(false);
        result
    }

    /// Whether this thread is in [`Call::retry`].
    pub fn is_retry() -> bool {
        IS_RETRY.get()
    }

    /// Has `enqueue` add a copy whose host side is the surface's own business, as that of a map is,
    /// or the unmap of bytes that the host could write.
    pub fn with_own_host_memory<R>(enqueue: impl FnOnce() -> R) -> R {
        let owns_host_memory = true;
        let manner = Manner {
            owns_host_memory,
            ..MANNER.get()
        };
        manner.apply(enqueue)
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        NAME.set(self.outer);
    }
}
