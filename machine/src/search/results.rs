//! What the schedules that end well leave in memory.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Route;
use crate::setup::Setup;
use crate::state::{Overlay, Runtime, TouchedWords, World};
use crate::value::Byte;
use crate::{Options, Trail, limits, rules};

/// What the first schedule that ran to its end has left.
#[derive(Default)]
pub(crate) struct Aftermath {
    pub memory: Overlay,
    pub runtime: Rc<Runtime>,
    /// If the launch is a part of a grid.
    pub touched: Vec<TouchedWords>,
    /// If a dependent may follow.
    pub trail: Trail,
}

pub(crate) struct Results {
    /// The contents of the buffer arguments, if they are wanted.
    pub outcomes: Option<BTreeSet<Vec<Vec<u8>>>>,
    /// The first word of global memory that two schedules left different, with each one's value.
    pub difference: Option<(u64, [(u64, Route); 2])>,
    /// That of the first schedule that ran to its end, or else of the first of all.
    pub runtime: Option<Rc<Runtime>>,
    /// The global memory that the last such schedule has touched, if that is wanted.
    pub touched: Option<Vec<TouchedWords>>,
    /// What the first schedule that ran to its end leaves for a dependent, if that is wanted.
    pub trail: Option<Trail>,
    leaves_trail: bool,
    has_ended: bool,
    first: Option<(Overlay, Route)>,
    /// That of the running schedule, until it is filed.
    latest: Option<Overlay>,
}

impl Results {
    pub fn new(options: &Options) -> Self {
        Self {
            outcomes: options.outcomes.then(BTreeSet::new),
            difference: None,
            runtime: None,
            touched: options.part.map(|_| Vec::new()),
            trail: None,
            leaves_trail: options.leaves_trail,
            has_ended: false,
            first: None,
            latest: None,
        }
    }

    /// The memory of the first schedule that ended.
    pub fn take_first(&mut self) -> Option<Overlay> {
        self.first.take().map(|it| it.0)
    }

    /// Is told of every schedule that is over, for whatever reason.
    pub(super) fn note_runtime(&mut self, runtime: &Rc<Runtime>, has_ended: bool) {
        if self.runtime.is_none() || has_ended && !self.has_ended {
            (self.runtime, self.has_ended) = (Some(runtime.clone()), has_ended);
        }
    }

    pub(super) fn note(&mut self, setup: &Setup, world: &mut World) {
        if self.leaves_trail && self.trail.is_none() {
            self.trail = Some(rules::trail(setup, world));
        }
        let memory = std::mem::take(&mut world.memory);
        if let Some(touched) = &mut self.touched {
            *touched = memory.touched_words();
        }
        let memory = memory.overlay;
        let layout = &setup.layout;
        if let Some(outcomes) = &mut self.outcomes {
            let contents = layout.buffers.iter().map(|&(address, len)| {
                let mut bytes = vec![Byte::ZERO; len.min(limits::TOUCHED_BYTES) as usize];
                memory.read_into(layout, address, &mut bytes);
                bytes
                    .into_iter()
                    .map(|it| it.computed().unwrap_or(0))
                    .collect()
            });
            outcomes.insert(contents.collect());
        }
        self.latest = self.difference.is_none().then_some(memory);
    }

    pub(super) fn file(&mut self, setup: &Setup, route: impl Fn() -> Route) {
        let Some(latest) = self.latest.take() else {
            return;
        };
        let Some((first, first_route)) = &self.first else {
            self.first = Some((latest, route()));
            return;
        };
        if let Some(address) = first.first_difference(&latest, &setup.layout) {
            let word = |it: &Overlay| it.read(&setup.layout, address, 4).computed().unwrap_or(0);
            let both = [(word(first), first_route.clone()), (word(&latest), route())];
            self.difference = Some((address, both));
        }
    }
}
