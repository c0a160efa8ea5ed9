//! How the lanes of a warp come together for one operation.

use smallvec::SmallVec;

use super::Rules;
use crate::observe::{Fault, Outcome, Party, Violation};
use crate::order::View;
use crate::ptx::ir::{Op, Quorum};
use crate::setup::{ThreadId, WARP};
use crate::state::{Meeting, Status};

pub(crate) type Lanes = SmallVec<[ThreadId; 4]>;

/// Brings a thread to the meeting that its instruction calls for. The last to come gets all the
/// lanes, itself among them, and takes the step for them. Exited lanes are not awaited.
#[inline(always)]
pub(super) fn gather(rules: &mut Rules, id: ThreadId) -> Outcome<Option<Lanes>> {
    match rules.setup.effects(rules.world.context(id).point.pc).quorum {
        Quorum::Alone => Ok(Some(Lanes::from_buf_and_len([id; 4], 1))),
        _ => meet(rules, id),
    }
}

fn meet(rules: &mut Rules, id: ThreadId) -> Outcome<Option<Lanes>> {
    let (setup, thread) = (rules.setup, rules.world.thread(id));
    let point = thread.context.point;
    let meeting = match setup.effects(point.pc).quorum {
        Quorum::Alone => unreachable!("it meets nobody"),
        Quorum::Mask(mask, action) => {
            let (mask, lane) = (thread.context.word(mask), setup.shape.lane_of(id));
            if mask >> lane & 1 == 0 {
                return Err(Violation::WarpMask { mask, lane }.into());
            }
            Meeting::Mask(mask, action)
        }
        Quorum::Named => {
            super::named::operands(setup, &thread.context)?;
            Meeting::Named
        }
        Quorum::ClusterArrive if thread.cluster_phase.is_some() => {
            return Err(Violation::ArrivesTwice.into());
        }
        Quorum::ClusterWait if thread.cluster_phase.is_none() => {
            return Err(Violation::WaitsWithoutArrival.into());
        }
        Quorum::ClusterArrive => Meeting::ClusterArrive,
        Quorum::ClusterWait => Meeting::ClusterWait,
        Quorum::Warp | Quorum::Warpgroup => Meeting::Aligned(point),
    };
    let status = |lane| rules.world.thread(lane).status;
    let expected = invited(rules, id, meeting).filter(|&lane| status(lane) != Status::Exited);
    // Lanes mostly come in rising order, so the last one tells soonest.
    if (expected.clone().rev()).all(|lane| lane == id || status(lane) == Status::Gathering(meeting))
    {
        let mut lanes = Lanes::with_capacity(WARP as usize);
        lanes.extend(expected);
        let awaited = match meeting {
            Meeting::Mask(..) => invited(rules, id, meeting).count(),
            _ => setup.shape.group_of(id, WARP).len(),
        };
        rules.findings.has_awaited_exit |= lanes.len() < awaited;
        return Ok(Some(lanes));
    }
    rules.world.thread_mut(id).status = Status::Gathering(meeting);
    Ok(None)
}

/// The lanes that a thread's meeting is for.
pub(super) fn invited(
    rules: &Rules,
    id: ThreadId,
    meeting: Meeting,
) -> impl DoubleEndedIterator<Item = ThreadId> + Clone + use<> {
    let warp = rules.setup.shape.group_of(id, WARP);
    let (first, mask) = match meeting {
        Meeting::Mask(mask, _) => (warp.start, mask),
        _ => (warp.start, u32::MAX),
    };
    warp.filter(move |lane| mask >> (lane - first) & 1 == 1)
}

/// The past of all the lanes together.
pub(super) fn pool(rules: &mut Rules, lanes: &[ThreadId]) -> View {
    let mut pooled = View::default();
    // Lanes mostly share one view, so it is copied only once they have all been joined.
    (lanes.iter()).for_each(|&lane| pooled.join(&rules.world.thread(lane).view));
    (lanes.iter()).for_each(|&lane| pooled.raise(rules.world.thread_mut(lane).tick()));
    pooled
}

/// Lets lanes go on that have waited for each other, which orders no memory. Gives their past.
pub(super) fn disperse(rules: &mut Rules, lanes: &[ThreadId]) -> View {
    let pooled = pool(rules, lanes);
    let_go(rules, lanes, &pooled);
    pooled
}

/// The same, for lanes whose past has been pooled.
pub(super) fn let_go(rules: &mut Rules, lanes: &[ThreadId], pooled: &View) {
    let mut caused = View::default();
    caused.join_caused(pooled);
    for &lane in lanes {
        rules.world.thread_mut(lane).view.join(&caused);
        rules.world.resume(lane);
    }
}

/// Whether an instruction is a barrier at which the lanes of a warp must all stand.
pub(super) fn is_aligned_barrier(op: &Op) -> bool {
    match op {
        Op::NamedBarrier(barrier) => barrier.aligned,
        Op::ClusterArrive { aligned, .. } | Op::ClusterWait { aligned } => *aligned,
        _ => false,
    }
}

/// Checks that lanes which meet at an aligned barrier stand at one instruction, under the same calls.
pub(super) fn check_alignment(rules: &mut Rules, lanes: &[ThreadId]) {
    let point = |lane: ThreadId| rules.world.context(lane).point;
    let mut lanes = lanes.iter().copied();
    if let Some(aligned) = lanes
        .clone()
        .find(|&it| is_aligned_barrier(rules.setup.op(point(it).pc)))
        && let Some(other) = lanes.find(|&it| point(it) != point(aligned))
    {
        let parties: [Party; 2] = [aligned, other].map(|it| rules.party(it));
        rules.report(Fault::new(Violation::SplitBarrier, parties));
    }
}
