//! Naming the program's code that made an access.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use ironwave_callers::Place;

use crate::Callers;

impl Callers {
    /// The innermost place outside the standard libraries. The first call reads debug information.
    pub fn place(&self) -> Place {
        static KNOWN: Mutex<BTreeMap<[usize; 16], Place>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry(self.0)
            .or_insert_with(|| self.look_up())
            .clone()
    }

    fn look_up(&self) -> Place {
        let mut through = None;
        for &address in self.0.iter().take_while(|address| **address != 0) {
            let is_system = crate::platform::is_system_code(address);
            for place in Place::at(address) {
                if !is_system && !place.is_library() {
                    return Place { through, ..place };
                }
                through = place.function.filter(|name| !name.starts_with('_'));
            }
        }
        Place::default()
    }
}
