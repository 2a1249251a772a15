//! What a step can reach besides its wave.

use crate::{Direct, Memory};

pub(crate) struct Context<'a> {
    /// What `memory` has lent since it was last used.
    direct: Option<Direct<'a>>,
    memory: &'a mut dyn Memory,
    /// Whether it may lend anything.
    lends: bool,
    /// The address of the code.
    pub base: u64,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn new(memory: &'a mut dyn Memory, base: u64, lends: bool) -> Self {
        Self {
            direct: None,
            memory,
            lends,
            base,
        }
    }

    #[inline(always)]
    pub fn memory(&mut self) -> &mut dyn Memory {
        self.direct = None;
        self.memory
    }

    /// Asks the memory for what it lends, unless that is still at hand. Returns whether there is any.
    #[inline(always)]
    pub fn borrow(&mut self) -> bool {
        if self.direct.is_none() && self.lends {
            self.ask();
        }
        self.direct.is_some()
    }

    #[inline(never)]
    fn ask(&mut self) {
        // SAFETY: the loan is dropped before `memory` is next used, and is only handed out for less long.
        unsafe { &mut *std::ptr::from_mut(self.memory) }.lend(&mut self.direct);
        self.lends = self.direct.is_some();
    }

    /// What [`Context::borrow`] has got.
    #[inline(always)]
    pub fn direct(&mut self) -> Option<Direct<'_>> {
        let Direct {
            local,
            scratch,
            windows,
            turn,
        } = self.direct.as_mut()?;
        Some(Direct {
            local,
            scratch,
            windows,
            turn,
        })
    }
}
