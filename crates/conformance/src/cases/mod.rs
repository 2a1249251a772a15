//! The list of cases. Each module is one group.

use ironwave_core::Result;

use crate::fixture::Fixture;

/// What a case cannot run without.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    Device,
    TwoDevices,
    Compiler,
    HipCompiler,
}

pub(crate) struct Case {
    pub name: &'static str,
    pub run: fn(&Fixture) -> Result<()>,
    needs: Needs,
}

impl Case {
    pub fn has(&self, need: Needs) -> bool {
        need == Needs::Device || need == self.needs
    }
}

/// Lists a module's cases. The first word is what they all need.
macro_rules! cases {
    ($needs:ident; $($name:ident),* $(,)?) => {
        pub(super) const CASES: &[super::Case] = &[$(super::Case {
            name: stringify!($name),
            run: $name,
            needs: super::Needs::$needs,
        }),*];
    };
}

mod agents;
mod arguments;
mod boxes;
mod building;
mod device_queues;
mod devices;
mod events;
mod failures;
mod futures;
mod graphs;
mod hip;
mod host;
mod images;
mod launches;
mod lifetimes;
mod memory;
mod ordering;
mod programs;
mod stress;
mod transfers;
mod values;

pub(crate) const GROUPS: &[(&str, &[Case])] = &[
    ("agents", agents::CASES),
    ("arguments", arguments::CASES),
    ("boxes", boxes::CASES),
    ("building", building::CASES),
    ("device_queues", device_queues::CASES),
    ("devices", devices::CASES),
    ("events", events::CASES),
    ("failures", failures::CASES),
    ("futures", futures::CASES),
    ("graphs", graphs::CASES),
    ("hip", hip::CASES),
    ("host", host::CASES),
    ("images", images::CASES),
    ("launches", launches::CASES),
    ("lifetimes", lifetimes::CASES),
    ("memory", memory::CASES),
    ("ordering", ordering::CASES),
    ("programs", programs::CASES),
    ("stress", stress::CASES),
    ("transfers", transfers::CASES),
    ("values", values::CASES),
];
