//! The findings of one run, each kept once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use ironwave_report::journal::Entry;
use ironwave_report::{Finding, Kind};

use ironwave_programs::signature::demangle;

use crate::context::Context;
use crate::selection::Selected;

type Listener = Box<dyn FnMut(&Finding) + Send>;

pub(crate) struct Findings {
    seed: u64,
    /// In the order that they were first met.
    list: Vec<Finding>,
    /// The position in `list` of each site's finding, unless that is of no selected kernel.
    sites: HashMap<(Kind, u64), Option<usize>>,
    listeners: Vec<Listener>,
    pub journal: Option<Box<dyn Fn(Entry) + Send>>,
    pub context: Context,
    pub selected: Selected,
}

impl Findings {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            list: Vec::new(),
            sites: HashMap::new(),
            listeners: Vec::new(),
            journal: None,
            context: Context::default(),
            selected: Selected::from_env(),
        }
    }

    /// Counts `hits` of the bug at `site`, and has it described if it is new.
    ///
    /// A site tells one bug of a kind from another. It holds what a loop would repeat, such as
    /// instructions and calls, and not the numbers of commands or work-items.
    pub fn report(
        &mut self,
        kind: Kind,
        site: impl Hash,
        hits: u64,
        describe: impl FnOnce() -> Finding,
    ) {
        let next = self.list.len();
        let entry = self.sites.entry((kind, hash(site)));
        let Some(index) = *entry.or_insert_with(|| {
            let mut finding = describe();
            demangle_kernels(&mut finding);
            self.selected.concerns(&finding).then(|| {
                self.context.complete(&mut finding);
                (finding.seed, finding.count) = (self.seed, 0);
                self.list.push(finding);
                next
            })
        }) else {
            return;
        };
        self.list[index].count += hits;
        if index == next {
            (self.listeners.iter_mut()).for_each(|listener| listener(&self.list[index]));
        }
    }

    /// Tells whoever checks the run something that is no finding.
    pub fn record(&self, entry: Entry) {
        self.journal.as_ref().inspect(|journal| journal(entry));
    }

    /// Gives the findings so far. A bug that is met again is then a new finding.
    pub fn take(&mut self) -> Vec<Finding> {
        self.sites.clear();
        std::mem::take(&mut self.list)
    }

    pub fn listen(&mut self, listener: Listener) {
        self.listeners.push(listener);
    }

    pub fn list(&self) -> &[Finding] {
        &self.list
    }
}

/// A number that stands for a site, or for a part of one.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A HIP program asks for its kernels by their mangled names.
pub(super) fn demangle_kernels(finding: &mut Finding) {
    let kernels = finding.sides.iter_mut().filter_map(|it| it.kernel.as_mut());
    let mut kernels: Vec<&mut String> = kernels.collect();
    // The name of one overload can be the start of another's.
    kernels.sort_by_key(|kernel| Reverse(kernel.len()));
    for kernel in kernels {
        if let Some(plain) = demangle(kernel) {
            finding.message = finding.message.replace(&**kernel, &plain);
            *kernel = plain;
        }
    }
}

#[cfg(test)]
mod tests {
    use ironwave_report::Side;

    use super::*;

    #[test]
    fn overloads_are_named_as_in_their_source() {
        let mut finding = Finding::new(Kind::StreamRace, "`_Z3addPf` and `_Z3addPfi`");
        for symbol in ["_Z3addPf", "_Z3addPfi"] {
            let mut side = Side::new("writes");
            side.kernel = Some(symbol.into());
            finding.sides.push(side);
        }
        demangle_kernels(&mut finding);
        assert_eq!(finding.message, "`add` and `add`");
        assert_eq!(finding.sides[1].kernel.as_deref(), Some("add"));
    }
}
