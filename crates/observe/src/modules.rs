//! The code objects that are loaded in a context, by address. A kernel can call a function of any of
//! them through a pointer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use ironwave_amdgpu::CodeObject;
use ironwave_amdgpu_isa::Code;
use parking_lot::Mutex;

/// The modules of one context.
#[derive(Clone, Default)]
pub struct Modules(Arc<Mutex<BTreeMap<u64, Weak<Module>>>>);

/// A code object at an address.
pub struct Module {
    /// The file.
    pub object: Arc<CodeObject>,
    /// Its instructions.
    pub code: Code,
    /// Where it is loaded.
    pub base: u64,
    size: u64,
    modules: Modules,
}

impl Modules {
    /// Lists a module for as long as the result lives.
    pub fn add(&self, object: Arc<CodeObject>, code: Code, base: u64) -> Arc<Module> {
        let module = Arc::new(Module {
            size: object.image_size(),
            object,
            code,
            base,
            modules: self.clone(),
        });
        self.0.lock().insert(base, Arc::downgrade(&module));
        module
    }
}

impl Module {
    #[inline]
    pub(crate) fn range(&self) -> Range<u64> {
        self.base..self.base + self.size
    }

    /// The module that holds `address`, if that is another one of this context.
    #[inline]
    pub fn other_at(&self, address: u64) -> Option<Arc<Self>> {
        match self.range().contains(&address) {
            true => None,
            false => self.search(address),
        }
    }

    #[cold]
    fn search(&self, address: u64) -> Option<Arc<Self>> {
        let below = self
            .modules
            .0
            .lock()
            .range(..=address)
            .next_back()?
            .1
            .upgrade();
        below.filter(|module| module.range().contains(&address))
    }

    /// The module that holds `address`, or else this one.
    pub fn at(self: &Arc<Self>, address: u64) -> Arc<Self> {
        self.other_at(address).unwrap_or_else(|| self.clone())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // Its addresses can be given out again while a launch still holds it.
        let mut modules = self.modules.0.lock();
        if modules
            .get(&self.base)
            .is_some_and(|it| it.strong_count() == 0)
        {
            modules.remove(&self.base);
        }
    }
}
