//! `griddepcontrol` and `clusterlaunchcontrol` (PTX 9.7.13.13, 9.7.13.17 and 9.7.13.18).

use super::Lowered;
use super::function::Builder;
use super::memory::expect_elements;
use super::modifiers::needed;
use super::operands::unsigned;
use crate::ptx::alu::IntOp;
use crate::ptx::ir::{Op, Operand, TryCancel};
use crate::ptx::syntax::Type;

impl Builder<'_, '_> {
    pub(super) fn grid_dependency(&mut self) -> Lowered {
        let actions = [("wait", true), ("launch_dependents", false)];
        let waits = needed(self.modifiers.pick(&actions))?;
        self.plain(Op::GridDependency { waits })
    }

    pub(super) fn launch_control(&mut self) -> Lowered {
        self.modifiers.require(&["b128"])?;
        if self.modifiers.take("query_cancel") {
            return self.query_cancel();
        }
        (self.modifiers).require(&["try_cancel", "async", "mbarrier::complete_tx::bytes"])?;
        let is_multicast = self.modifiers.take("multicast::cluster::all");
        let space = self.modifiers.space();
        let [reply, barrier] = self.operands()?;
        let (reply, barrier) = (self.address(reply, space)?, self.address(barrier, space)?);
        self.emit(Op::TryCancel(Box::new(TryCancel {
            reply,
            barrier,
            is_multicast,
        })));
        Ok(())
    }

    /// Picks from the four words of a [reply](TryCancel).
    fn query_cancel(&mut self) -> Lowered {
        let words: &[usize] = needed(self.modifiers.pick(&[
            ("is_canceled", &[3][..]),
            ("get_first_ctaid", &[0, 1, 2, 3]),
            ("get_first_ctaid::x", &[0]),
            ("get_first_ctaid::y", &[1]),
            ("get_first_ctaid::z", &[2]),
        ]))?;
        self.modifiers.take("v4");
        let bits = self.modifiers.ty()?.bits();
        let [results, reply] = self.operands()?;
        let reply = self.values(reply, Type::U64)?;
        expect_elements(2, reply.len())?;
        let dsts = self.dsts(results)?;
        expect_elements(words.len(), dsts.len())?;
        for (&word, (dst, _)) in words.iter().zip(dsts) {
            let shift = Operand::Imm(word as u64 % 2 * 32);
            let shifted = self.compute(unsigned(IntOp::Shr, 64), &[reply[word / 2], shift]);
            let mask = Operand::Imm(u64::MAX >> (64 - bits.min(32)));
            self.assign(dst, unsigned(IntOp::And, 64), &[shifted, mask]);
        }
        Ok(())
    }
}
