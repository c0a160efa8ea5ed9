//! Which barriers the code can arrive on and wait for, whether it ran or not.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Step};
use crate::Agent;
use crate::ptx::flow::{Offset, Pointee};
use crate::ptx::ir::{Address, MbarrierAction, Op, TensorAction};
use crate::setup::{Line, Point, Setup, shared_address};

/// The barrier on which an instruction arrives.
pub(super) fn arrival_at(op: &Op) -> Option<&Address> {
    match op {
        Op::Mbarrier(it) => {
            matches!(it.action, MbarrierAction::Arrive { .. }).then_some(&it.address)
        }
        Op::Tcgen05(it) if let TensorAction::Commit { barrier, .. } = &it.action => Some(barrier),
        _ => None,
    }
}

pub(super) fn may_name(setup: &Setup, Pointee { variable, offset }: Pointee, barrier: u64) -> bool {
    /// The most bytes that an array of barriers is taken to have.
    const ARRAY: u32 = 256;
    let own = setup.layout.offset_in_object(barrier);
    let start = shared_address(0, barrier) - own;
    shared_address(0, setup.layout.variable(variable)) == start
        && match offset {
            Offset::Exact(at) => at == own as u32,
            Offset::Indexed(at) => (own as u32).wrapping_sub(at) < ARRAY,
            Offset::Unknown => true,
        }
}

/// Who arrives on and waits for which mbarriers, line by line.
#[derive(Default)]
pub(crate) struct Uses {
    /// One instruction of each line, in order of first use, and its barriers.
    arrivals: Vec<(Line, Point, BTreeSet<u64>)>,
    inits: FxHashMap<Line, BTreeSet<u64>>,
    waits: FxHashSet<Line>,
    pub awaited: FxHashSet<u64>,
    unawaited: OnceCell<Option<(u64, Point)>>,
}

impl Uses {
    pub fn add(&mut self, barrier: u64, step: &Step) {
        match (step.action, step.crowd.first) {
            (Action::Test { .. } | Action::BeginWait, _) => {
                self.waits.insert(step.line);
                self.awaited.insert(barrier);
            }
            (Action::Init { .. }, _) => {
                _ = self.inits.entry(step.line).or_default().insert(barrier)
            }
            (Action::Update { update, .. }, Agent::Thread { .. }) if update.arrives() => {
                match self.arrivals.iter_mut().find(|it| it.0 == step.line) {
                    Some((.., barriers)) => _ = barriers.insert(barrier),
                    None => self
                        .arrivals
                        .push((step.line, step.point, [barrier].into())),
                }
            }
            _ => {}
        }
    }

    /// An arrival on barriers that no thread has waited for, and that no wait which has not run can name.
    pub fn unawaited(&self, setup: &Setup) -> Option<(u64, Point)> {
        *self.unawaited.get_or_init(|| {
            let has_run = |pc| {
                self.waits
                    .contains(&Point { pc, context: 0 }.line(setup.module))
            };
            let others = setup
                .reach
                .instructions()
                .filter_map(|pc| match setup.op(pc) {
                    Op::Mbarrier(it)
                        if matches!(it.action, MbarrierAction::Test { .. }) && !has_run(pc) =>
                    {
                        Some(setup.module.pointee(pc, &it.address))
                    }
                    _ => None,
                });
            let others: Vec<_> = others.collect::<Option<_>>()?;
            // A wait on one stage may yet come to the others, which share its init or an arrival.
            let rings = (self.inits.values()).chain(self.arrivals.iter().map(|it| &it.2));
            let rings = rings.filter(|it| it.iter().any(|it| self.awaited.contains(it)));
            let stages = FxHashSet::from_iter(rings.flatten());
            let is_awaited = |barrier: &u64| {
                stages.contains(barrier) || others.iter().any(|&it| may_name(setup, it, *barrier))
            };
            let (_, point, barriers) = self
                .arrivals
                .iter()
                .find(|it| !it.2.iter().any(is_awaited))?;
            Some((*barriers.first()?, *point))
        })
    }
}
