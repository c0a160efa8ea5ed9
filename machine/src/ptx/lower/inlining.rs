//! Which inlined call an instruction lies in.
//!
//! An `inlined_at` names only a point of the source, which many calls may pass through. nvcc writes
//! a call's outer `.loc`s just once, so later laps of an unrolled loop leave open which is meant.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sources::Sources;
use crate::ptx::Module;
use crate::ptx::flow::Stretches;
use crate::ptx::ir::{Pc, SourceId};
use crate::ptx::syntax::{Loc, Point};

/// The most calls that are remembered for one point.
const CALLS: usize = 16;

/// What a `.loc` has meant by its point.
#[derive(Clone)]
struct Meaning {
    source: Option<SourceId>,
    inlined_at: Option<Point>,
    /// Where it was first given.
    pc: Pc,
    /// The other calls that it may lie in.
    rivals: Option<Arc<[SourceId]>>,
}

/// Gives each instruction of a function its source.
pub(super) fn attribute<'a>(
    module: &mut Module,
    sources: &mut Sources<'a>,
    code: Range<Pc>,
    locs: &[(Pc, &'a Loc<'a>)],
) {
    let mut stretches = None;
    // The latest comes last.
    let mut meanings = FxHashMap::<Point, Vec<Meaning>>::default();
    let mut given = FxHashSet::default();
    let mut previous = None;
    for (index, &(pc, loc)) in locs.iter().enumerate() {
        let (caller, rivals) = match loc.inlined_at {
            None => (sources.callers_in_comment(loc.comment), None),
            Some(point) => match meanings.get(&point).map_or(&[][..], |it| it) {
                [] => (sources.at_point(point, "", None), None),
                [only] => (only.source, only.rivals.clone()),
                all @ [.., latest] => {
                    let stretches =
                        stretches.get_or_insert_with(|| Stretches::of(module, code.clone()));
                    let (own, (before, last)) = (stretches.around(pc), locs[index - 1]);
                    let is_spelled_out = before == pc && last.point == point;
                    // A call that is not yet left goes on to a point that it has not had.
                    let goes_on = own.contains(&before)
                        && !given.contains(&(loc.point, latest.source))
                        && sources.lies_in(previous, latest.source);
                    if is_spelled_out || goes_on {
                        (latest.source, latest.rivals.clone())
                    } else {
                        let later = &locs[index..];
                        let rest = &later[..later.partition_point(|it| it.0 < own.end)];
                        let follows = |it: &Meaning| sources.way_from(previous, it.source);
                        choose(all, point, pc, rest, stretches, follows)
                    }
                }
            },
        };
        let source = sources.at_point(loc.point, loc.function, caller);
        given.insert((loc.point, caller));
        previous = source;

        let end = locs.get(index + 1).map_or(code.end, |it| it.0);
        for instruction in &mut module.code[pc as usize..end as usize] {
            instruction.source = source;
        }
        let doubted = rivals.clone().filter(|_| pc < end);
        module.rivals.extend(doubted.map(|it| (pc..end, it)));

        let known = meanings.entry(loc.point).or_default();
        let same = known.iter().position(|it| it.source == source);
        let pc = same.map_or(pc, |it| known.remove(it).pc);
        if known.len() == CALLS {
            known.remove(0);
        }
        let inlined_at = loc.inlined_at;
        known.push(Meaning {
            source,
            inlined_at,
            pc,
            rivals,
        });
    }
}

/// The likeliest of a point's meanings at an instruction, and the others that are possible. `rest`
/// is the `.loc`s from there to the next branch, and `way` says how far the source has to go on from
/// the last `.loc` to a meaning.
fn choose(
    all: &[Meaning],
    point: Point,
    pc: Pc,
    rest: &[(Pc, &Loc)],
    stretches: &mut Stretches,
    way: impl Fn(&Meaning) -> Option<Vec<u32>>,
) -> (Option<SourceId>, Option<Arc<[SourceId]>>) {
    let mut possible = Vec::from_iter(all);
    // The branch of a helper's loop names that helper's caller.
    if let Some((_, branch)) = rest.last().filter(|it| it.1.point == point) {
        narrow(&mut possible, |it| it.inlined_at == branch.inlined_at);
    }
    // The laps of a loop lie on one path, and the calls of another role do not.
    narrow(&mut possible, |it| stretches.are_on_one_path(pc, it.pc));
    // A lap makes its calls in the order of the source.
    let ways =
        (possible.iter().enumerate().rev()).filter_map(|(index, it)| Some((way(it)?, index)));
    let next = ways.min_by(|a, b| a.0.cmp(&b.0)).map(|it| it.1);
    let chosen = possible.remove(next.unwrap_or(possible.len() - 1));
    let others = possible.iter().filter_map(|it| it.source);
    let inherited = chosen.rivals.iter().flat_map(|it| it.iter().copied());
    let rivals = Vec::from_iter(others.chain(inherited).take(CALLS));
    (chosen.source, (!rivals.is_empty()).then(|| rivals.into()))
}

/// Keeps those that fit, if any do.
fn narrow(possible: &mut Vec<&Meaning>, mut fits: impl FnMut(&Meaning) -> bool) {
    if possible.len() > 1 && possible.iter().any(|it| fits(it)) {
        possible.retain(|it| fits(it));
    }
}
