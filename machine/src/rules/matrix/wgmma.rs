//! `wgmma.fence` and `wgmma.mma_async` (PTX 9.7.15.5.2 and 9.7.15.7.1).
//!
//! A product is one asynchronous operation with a share for each warp. A share follows the past of
//! its own warp alone. It reads that warp's rows of A, and all of B.
//!
//! Nothing may change the operands, or look at the results, between a share's issue and its wait.
//! So a share is computed at its issue, and its reads are judged when the product lands.

use std::rc::Rc;

use super::product::{self, Operands};
use super::tile::{Descriptor, Tile};
use super::{as_warpgroup, fragments, held, warps_with};
use crate::observe::{Action, Fault, Outcome, Violation};
use crate::ptx::alu::Matrix;
use crate::ptx::ir::{GroupKind, SharedTile, Wgmma};
use crate::rules::{Rules, Taken, asynchronous};
use crate::setup::{ThreadId, WARP, WARPGROUP};
use crate::state::{Actor, AsyncId, AsyncOp, Completion, Factor, Issue, Queue, Status, Work};

pub(in crate::rules) fn wgmma_fence(rules: &mut Rules, lanes: &[ThreadId]) -> Outcome<Taken> {
    for &lane in lanes {
        let fragments = &mut rules.world.thread_mut(lane).context.fragments;
        fragments.fences += 1;
        fragments.is_fenced = true;
    }
    as_warpgroup(rules, lanes).map(|_| Taken::Yields)
}

pub(in crate::rules) fn wgmma(
    rules: &mut Rules,
    lanes: &[ThreadId],
    wgmma: &Wgmma,
) -> Outcome<Taken> {
    let (leader, party) = (lanes[0], rules.party(lanes[0]));
    let id = AsyncId {
        thread: rules.setup.shape.group_of(leader, WARPGROUP).start,
        queue: Queue::Group(GroupKind::Wgmma),
        number: rules
            .world
            .thread_mut(leader)
            .groups(GroupKind::Wgmma)
            .issued
            + 1,
    };
    let descriptors_of = |rules: &Rules, lane| {
        let context = rules.world.context(lane);
        [wgmma.a, Some(wgmma.b)].map(|tile| Some(context.bits(tile?.descriptor)))
    };
    let work = match rules.world.in_flight.contains_key(&id) {
        true => None,
        false => Some(plan(rules, leader, wgmma, descriptors_of(rules, leader))?),
    };
    let planned = (work.as_ref()).unwrap_or_else(|| &rules.world.in_flight[&id].work);
    let Work::Product {
        descriptors: agreed,
        factor,
        ..
    } = planned
    else {
        unreachable!("only products are in this queue")
    };
    let (agreed, factor) = (*agreed, factor.clone());
    let sums = held::take(rules.setup, rules.world, lanes, wgmma);
    let mut violation = None;
    for &lane in lanes {
        let thread = rules.world.thread_mut(lane);
        thread.groups(GroupKind::Wgmma).issued = id.number;
        violation = violation
            .or(fragments::lend(&mut thread.context, wgmma, id.number).map(|it| (it, lane)));
    }
    if let Some((violation, lane)) = violation {
        rules.report(Fault::new(violation, [rules.party(lane)]));
    }
    compute_share(rules, lanes, wgmma, agreed[0], factor.as_deref(), sums)?;

    let own = rules.world.thread(leader).stamp();
    let differs = lanes.iter().any(|&it| descriptors_of(rules, it) != agreed);
    let view = as_warpgroup(rules, lanes)?;
    if rules.world.thread(leader).status == Status::Halted {
        return Ok(Taken::Halts);
    }
    if differs {
        rules.report(Fault::new(Violation::SplitDescriptors, [party]));
    }
    let issue = Issue { own, view };
    if let Some(work) = work {
        let operation = AsyncOp {
            label: rules.world.issued,
            point: party.point,
            issues: [issue].into(),
            shares: warps_with(rules, leader),
            predecessor: None,
            work,
            completion: Completion::Group,
        };
        asynchronous::start(rules, id, operation);
    } else if let Some(operation) = rules.world.in_flight.get_mut(&id) {
        let issues = &mut Rc::make_mut(operation).issues;
        issues.insert(issues.partition_point(|it| it.own < own), issue);
        if rules.world.can_land(id) {
            rules.world.woken.push(Actor::Async(id));
        }
    }
    Ok(Taken::Yields)
}

/// The work of a product, as the first warp to issue it finds it.
fn plan(
    rules: &mut Rules,
    leader: ThreadId,
    wgmma: &Wgmma,
    descriptors: [Option<u64>; 2],
) -> Outcome<Work> {
    let (setup, context) = (rules.setup, rules.world.context(leader));
    let locate = |tile: SharedTile, rows| {
        Tile::locate(
            setup,
            context.block,
            tile.form,
            Descriptor::of_wgmma(context.bits(tile.descriptor)),
            rows,
        )
    };
    let a = (wgmma.a.iter())
        .flat_map(|&a| (0..WARPGROUP / WARP).map(move |warp| (a, Wgmma::rows_of(warp))))
        .map(|(a, rows)| Ok(locate(a, rows)?.ranges()))
        .collect::<Outcome<Vec<_>>>()?;
    let b = locate(wgmma.b, 0..wgmma.shape.0.into())?;
    let factor = (wgmma.product.as_ref()).map(|_| Rc::new(b.read(setup, &rules.world.memory)));
    let b = b.ranges();
    let starts = [a.first().map(|it| it[0].start), Some(b[0].start)];
    rules.emit_thread(leader, Action::IssueProduct(starts));
    Ok(Work::Product {
        descriptors,
        a,
        b,
        factor,
    })
}

fn compute_share(
    rules: &mut Rules,
    lanes: &[ThreadId],
    wgmma: &Wgmma,
    a_descriptor: Option<u64>,
    b: Option<&Factor>,
    held_sums: Option<Matrix<f32>>,
) -> Outcome<()> {
    let (setup, context) = (rules.setup, rules.world.context(lanes[0]));
    let is_whole = lanes.len() == WARP as usize;
    let Some((product, b)) = wgmma.product.as_ref().zip(b).filter(|_| is_whole) else {
        product::leave_uncomputed(rules.world, lanes, &wgmma.accumulators);
        return Ok(());
    };
    let (mut a, a_source) = match wgmma.a.zip(a_descriptor) {
        Some((tile, descriptor)) => {
            let rows = Wgmma::rows_of(setup.shape.index_of(lanes[0]) % WARPGROUP / WARP);
            let tile = Tile::locate(
                setup,
                context.block,
                tile.form,
                Descriptor::of_wgmma(descriptor),
                rows,
            )?;
            let Factor { matrix, unwritten } = tile.read(setup, &rules.world.memory);
            (matrix, unwritten)
        }
        None => {
            let matrix = product::factor(rules.world, lanes, &product.a, &wgmma.a_fragments);
            (matrix, None)
        }
    };
    if wgmma.negates {
        a.negate();
    }
    let unwritten_read = match a_source.or(b.unwritten) {
        Some(address) => Some((context.point, Some(address))),
        None => product::unwritten_read(rules.world, lanes, &wgmma.a_fragments),
    };
    let operands = Operands {
        lanes,
        product,
        c: (context.bits(wgmma.adds) != 0).then_some(&*wgmma.accumulators),
        d: &wgmma.accumulators,
        unwritten_read,
    };
    rules.observers.work += product::work(product);
    if !held::can_hold(rules.world, lanes, wgmma) {
        operands.add_product(rules.world, &a, &b.matrix);
        return Ok(());
    }
    let held_sums = held_sums.filter(|_| operands.c.is_some());
    let mut sums = held_sums.unwrap_or_else(|| operands.gather_singles(rules.world));
    sums.add_product(&a, &b.matrix);
    match sums.has_doubts() {
        true => operands.scatter_singles(rules.world, &sums),
        false => held::hold(rules.world, lanes, wgmma, sums),
    }
    Ok(())
}
