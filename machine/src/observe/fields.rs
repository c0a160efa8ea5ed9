//! The addresses that have turned out to be [named fields](crate::Options::field_names).

use std::collections::BTreeMap;

use super::{Action, BarrierId, Step};
use crate::setup::Setup;

pub(crate) struct Field {
    pub name: String,
    pub is_mbarrier: bool,
}

#[derive(Default)]
pub(crate) struct Fields(pub BTreeMap<u64, Field>);

impl Fields {
    /// The latest use counts, since the compiler may have merged the stores that initialise two.
    pub fn add(&mut self, setup: &Setup, step: &Step) {
        let (address, is_mbarrier) = match (step.action, step.barrier_id()) {
            (Action::Init { .. }, Some(BarrierId::Mbarrier(address))) => (address, true),
            (
                Action::Access {
                    address,
                    bytes: ..=8,
                    ..
                },
                _,
            ) => (address, false),
            _ => return,
        };
        if let Some(name) = setup.field_names.get(&setup.line(step.point)).cloned() {
            self.0.insert(address, Field { name, is_mbarrier });
        }
    }
}
