//! The kernels that the user has chosen to check.

use ironwave_programs::signature::demangle;
use ironwave_report::journal::Entry;
use ironwave_report::{Finding, Selection};
use rustc_hash::FxHashMap;

use crate::Findings;

pub(crate) struct Selected {
    selection: Selection,
    /// Whether each symbol that has been launched is among them.
    known: FxHashMap<String, bool>,
}

impl Selected {
    pub fn from_env() -> Self {
        let (selection, known) = (Selection::from_env(), FxHashMap::default());
        Self { selection, known }
    }

    /// Whether one of them takes part in a finding, or else no kernel does.
    pub fn concerns(&self, finding: &Finding) -> bool {
        let mut kernels = finding.sides.iter().filter_map(|it| it.kernel.as_deref());
        kernels.clone().next().is_none() || kernels.any(|it| self.selection.has(it))
    }
}

impl Findings {
    /// Whether a kernel that is being launched is checked.
    #[inline]
    pub fn selects(&mut self, symbol: &str) -> bool {
        let Selected { selection, known } = &self.selected;
        if selection.patterns().is_empty() {
            return true;
        }
        if let Some(is_selected) = known.get(symbol) {
            return *is_selected;
        }
        let name = demangle(symbol).unwrap_or_else(|| symbol.into());
        (selection.fitting(&name)).for_each(|it| self.record(Entry::Selected(it.clone())));
        let is_selected = selection.has(&name);
        self.selected.known.insert(symbol.into(), is_selected);
        is_selected
    }
}
