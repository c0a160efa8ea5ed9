//! Which barriers the code can arrive on and wait for, whether it ran or not.

use crate::ptx::flow::{Offset, Pointee};
use crate::ptx::ir::{Address, MbarrierAction, Op, TensorAction};
use crate::setup::{Point, Setup, shared_address};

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

/// The first of some barriers with an arrival in the kernel, if no wait there can be on its variable.
pub(super) fn unawaited(
    setup: &Setup,
    barriers: impl Iterator<Item = u64>,
) -> Option<(u64, Point)> {
    let waits = setup
        .reach
        .instructions()
        .filter_map(|pc| match setup.op(pc) {
            Op::Mbarrier(it) if matches!(it.action, MbarrierAction::Test { .. }) => {
                Some(setup.module.pointee(pc, &it.address))
            }
            _ => None,
        });
    let waits: Vec<_> = waits.collect::<Option<_>>()?;
    let is_awaited = |barrier| {
        let offset = Offset::Unknown;
        waits
            .iter()
            .any(|&it| may_name(setup, Pointee { offset, ..it }, barrier))
    };
    let arrival_on = |barrier| {
        let pointee = |pc| setup.module.pointee(pc, arrival_at(setup.op(pc))?);
        let mut code = setup.module.function(setup.kernel).code.clone();
        let pc = code.find(|&pc| pointee(pc).is_some_and(|it| may_name(setup, it, barrier)))?;
        Some((barrier, Point { pc, context: 0 }))
    };
    barriers.filter(|&it| !is_awaited(it)).find_map(arrival_on)
}
