//! The longest rehearsal, which comes before a deadlock is reported, and is not run twice alike.

use std::hash::Hasher as _;

use super::{Bound, Rehearsal, Termination};
use crate::order::{Digest, Hasher};
use crate::ptx::ir::{Op, Reg, Special};
use crate::search::polls::look;
use crate::setup::Point;

/// A loop that has outlasted the longest bound, and all that its run depended on.
pub(in crate::search) struct Endless {
    point: Point,
    /// The registers that it read, sorted.
    registers: Vec<Reg>,
    inputs: u64,
}

impl Rehearsal<'_> {
    /// How the loop ends if nothing will ever change. `endless` spares the long runs that would
    /// go exactly as an earlier one did.
    pub fn final_termination(&mut self, endless: &mut Vec<Endless>) -> Termination {
        const WORTH_KEEPING: u64 = 1 << 16;
        let (setup, start) = (self.setup, self.context.clone());
        let mut seen = Hasher::default();
        self.polled
            .iter()
            .for_each(|&it| seen.put(look(setup, self.world, it)));
        let inputs = |registers: &[Reg]| {
            let mut hasher = Hasher::default();
            let own = start.hash_of(setup, |it| registers.binary_search(&it).is_ok());
            hasher.put((own, start.time.now, seen.finish()));
            hasher.finish()
        };
        if (endless.iter()).any(|it| it.point == start.point && it.inputs == inputs(&it.registers))
        {
            return Termination::Outlasts;
        }
        self.has_faults = true;
        setup.reach.clear(self.executed);
        let termination = self.termination(Bound::LONG);
        if termination != Termination::Outlasts || self.work < WORTH_KEEPING {
            return termination;
        }
        let ran = setup.reach.marked(self.executed);
        let is_about_thread = |pc| match setup.op(pc) {
            Op::Special { register, .. } => {
                !matches!(register, Special::Clock | Special::GlobalTimer)
            }
            Op::Load(load) => load.semantics.is_none(),
            op => matches!(op, Op::Translate { .. } | Op::Return),
        };
        if !ran.clone().any(is_about_thread) || setup.shape.threads() == 1 {
            // A skipped instruction has read its guard.
            let code = setup.reach.instructions();
            let guards =
                code.filter_map(|pc| Some(setup.module.code[pc as usize].guard?.predicate));
            let reads = ran.flat_map(|pc| setup.effects(pc).reads.iter().map(|it| it.0));
            let mut registers: Vec<_> = reads.chain(guards).collect();
            registers.sort_unstable();
            endless.push(Endless {
                point: start.point,
                inputs: inputs(&registers),
                registers,
            });
        }
        termination
    }
}
