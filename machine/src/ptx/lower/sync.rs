//! Barriers and warp operations.

use super::function::Builder;
use super::modifiers::needed;
use super::operands::unsigned;
use super::{Lowered, malformed};
use crate::ptx::alu::{IntOp, Operation};
use crate::ptx::ir::{
    Mbarrier, MbarrierAction, MbarrierLayout, NamedAction, NamedBarrier, Op, Operand, Order, Phase,
    Reg, Scope, Semantics, ShuffleMode, Space, Tally, Warp, WarpAction,
};
use crate::ptx::syntax::{Term, Type};

const UNORDERED: Semantics = Semantics {
    order: Order::Relaxed,
    scope: Scope::Block,
};

impl<'a> Builder<'a, '_> {
    pub(super) fn mbarrier(&mut self) -> Lowered {
        let verbs = [
            "init",
            "inval",
            "expect_tx",
            "complete_tx",
            "arrive",
            "arrive_drop",
            "test_wait",
            "try_wait",
            "pending_count",
            "check_layout",
        ];
        let verb = needed(self.modifiers.one_of(&verbs))?;
        self.modifiers.require(&["b64"])?;
        if verb == "pending_count" {
            self.modifiers.take("layout::v0");
            let [count, state] = self.operands()?;
            let (dst, token) = (self.dst(count)?, self.value(state, Type::U64)?);
            self.emit(Op::PendingCount { dst, token });
            return Ok(());
        }
        let space = self.modifiers.space();
        let semantics = match verb {
            "init" | "inval" | "check_layout" => UNORDERED,
            "expect_tx" | "complete_tx" => {
                self.modifiers.semantics(&[Order::Relaxed], Scope::Block)
            }
            "arrive" | "arrive_drop" => self
                .modifiers
                .semantics(&[Order::Release, Order::Relaxed], Scope::Block),
            _ => self
                .modifiers
                .semantics(&[Order::Acquire, Order::Relaxed], Scope::Block),
        };
        let multicast = match verb {
            "arrive" | "arrive_drop" | "expect_tx" | "complete_tx" => self.multicast()?,
            _ => None,
        };
        let layouts = [
            ("layout::v0", MbarrierLayout::V0),
            ("layout::v1", MbarrierLayout::V1),
        ];
        let mut reports = Vec::new();
        let (barrier, action) = match verb {
            "init" => {
                let layout = self.modifiers.pick(&layouts).unwrap_or(MbarrierLayout::V0);
                let [barrier, count] = self.operands()?;
                let count = self.word(count)?;
                (barrier, MbarrierAction::Init { count, layout })
            }
            "inval" => self
                .operands()
                .map(|[barrier]| (barrier, MbarrierAction::Invalidate))?,
            "check_layout" => {
                let layout = needed(self.modifiers.pick(&layouts))?;
                let [result, barrier] = self.operands()?;
                let dst = self.dst(result)?;
                (barrier, MbarrierAction::CheckLayout { dst, layout })
            }
            "arrive" | "arrive_drop" => self.arrival(verb == "arrive_drop")?,
            "test_wait" | "try_wait" => self.phase_test(verb == "try_wait", &mut reports)?,
            _ => {
                let [barrier, amount] = self.operands()?;
                let action = match (verb, self.word(amount)?) {
                    ("expect_tx", bytes) => MbarrierAction::ExpectTx { bytes },
                    (_, bytes) => MbarrierAction::CompleteTx { bytes },
                };
                (barrier, action)
            }
        };
        self.emit_mbarrier(barrier, space, semantics, action, multicast)?;
        // Every operation that could report something to a barrier is unsupported.
        for report in reports {
            self.assign(report, Operation::Move, &[Operand::Imm(0)]);
        }
        Ok(())
    }

    fn emit_mbarrier(
        &mut self,
        barrier: &'a Term<'a>,
        space: Space,
        semantics: Semantics,
        action: MbarrierAction,
        multicast: Option<Operand>,
    ) -> Lowered {
        let address = self.address(barrier, space)?;
        self.emit(Op::Mbarrier(Box::new(Mbarrier {
            address,
            semantics,
            action,
            multicast,
        })));
        Ok(())
    }

    fn arrival(&mut self, drop: bool) -> Lowered<(&'a Term<'a>, MbarrierAction)> {
        let expects = self.modifiers.take("expect_tx");
        let no_complete = !expects && self.modifiers.take("noComplete");
        let expect_tx = expects.then(|| self.last_operand(Type::U32)).transpose()?;
        let ([state, barrier], count) = self.operands_and(usize::from(!expects))?;
        let count = count
            .first()
            .map_or(Ok(Operand::Imm(1)), |count| self.word(count))?;
        let token = self.optional_dst(state)?;
        Ok((
            barrier,
            MbarrierAction::Arrive {
                token,
                count,
                expect_tx,
                drop,
                no_complete,
            },
        ))
    }

    /// Adds the registers that receive the phase's report to `reports`.
    fn phase_test(
        &mut self,
        may_suspend: bool,
        reports: &mut Vec<Reg>,
    ) -> Lowered<(&'a Term<'a>, MbarrierAction)> {
        let by_parity = self.modifiers.take("parity");
        self.modifiers
            .one_of(&["phase_type::primary", "phase_type::conditional"]);
        let Some((results, rest)) = self.terms.split_first() else {
            return malformed("the operands are missing");
        };
        self.terms = rest;
        if let (Term::Pair(_), [value @ Term::Name(_), rest @ ..]) = (results, rest) {
            reports.push(self.dst(value)?);
            self.terms = rest;
        }
        let ([barrier, phase], time_hint) = self.operands_and(usize::from(may_suspend))?;
        let (done, report) = self.dst_pair(results)?;
        reports.extend(report);
        time_hint.first().map(|hint| self.word(hint)).transpose()?;
        let phase = if by_parity {
            Phase::Parity(self.word(phase)?)
        } else {
            Phase::Token(self.value(phase, Type::U64)?)
        };
        Ok((
            barrier,
            MbarrierAction::Test {
                dst: done.unwrap_or_else(|| self.scratch()),
                phase,
            },
        ))
    }

    /// `cp.async.mbarrier.arrive`.
    pub(super) fn track_copies(&mut self) -> Lowered {
        self.modifiers.require(&["arrive", "b64"])?;
        let (increment, space) = (!self.modifiers.take("noinc"), self.modifiers.space());
        let [barrier] = self.operands()?;
        self.emit_mbarrier(
            barrier,
            space,
            UNORDERED,
            MbarrierAction::TrackCpAsync { increment },
            None,
        )
    }

    pub(super) fn barrier(&mut self, is_bar: bool) -> Lowered {
        if is_bar && self.modifiers.take("warp") {
            return self.warp("bar");
        }
        let aligned = self.modifiers.take("aligned") || is_bar;
        if !is_bar && self.modifiers.take("cluster") {
            return self.cluster_barrier(aligned);
        }
        self.modifiers.take("cta");
        let (action, id, threads) = match needed(self.modifiers.one_of(&["sync", "arrive", "red"]))?
        {
            "sync" => self
                .operands_and(1)
                .map(|([id], threads)| (NamedAction::Sync, id, threads.first()))?,
            "arrive" => self
                .operands()
                .map(|[id, threads]| (NamedAction::Arrive, id, Some(threads)))?,
            _ => {
                let tally = needed(self.modifiers.pick(&[
                    ("popc", Tally::Count),
                    ("and", Tally::All),
                    ("or", Tally::Any),
                ]))?;
                self.modifiers
                    .require(&[if tally == Tally::Count { "u32" } else { "pred" }])?;
                let predicate = self.last_operand(Type::PRED)?;
                let ([result, id], threads) = self.operands_and(1)?;
                (
                    NamedAction::Reduce {
                        tally,
                        dst: self.dst(result)?,
                        predicate,
                    },
                    id,
                    threads.first(),
                )
            }
        };
        let (id, threads) = (
            self.word(id)?,
            threads.map(|threads| self.word(threads)).transpose()?,
        );
        self.emit(Op::NamedBarrier(Box::new(NamedBarrier {
            id,
            threads,
            aligned,
            action,
        })));
        Ok(())
    }

    fn cluster_barrier(&mut self, aligned: bool) -> Lowered {
        if self.modifiers.take("wait") {
            self.modifiers.take("acquire");
            return self.plain(Op::ClusterWait { aligned });
        }
        self.modifiers.require(&["arrive"])?;
        let release =
            self.modifiers.order(&[Order::Release, Order::Relaxed]) != Some(Order::Relaxed);
        self.plain(Op::ClusterArrive { release, aligned })
    }

    pub(super) fn active_mask(&mut self) -> Lowered {
        self.modifiers.require(&["b32"])?;
        let [mask] = self.operands()?;
        let dst = self.dst(mask)?;
        self.emit(Op::ActiveMask { dst });
        Ok(())
    }

    pub(super) fn warp(&mut self, opcode: &str) -> Lowered {
        self.modifiers.require(&["sync"])?;
        let mask = self.last_operand(Type::U32)?;
        let mut selectors = [Operand::Imm(0); 2];
        let (action, result, value) = match opcode {
            "bar" => self
                .operands()
                .map(|[]| (WarpAction::Sync, &Term::Sink, Operand::Imm(0)))?,
            "elect" => self
                .operands()
                .map(|[result]| (WarpAction::Elect, result, Operand::Imm(0)))?,
            _ => {
                let ty = self.modifiers.ty()?;
                let action = self.exchange(opcode, ty)?;
                let drops_sign = opcode == "redux" && self.modifiers.take("abs");
                if let WarpAction::Shuffle(_) = action {
                    let clamp = self.last_operand(Type::U32)?;
                    selectors = [self.last_operand(Type::U32)?, clamp];
                }
                let [result, value] = self.operands()?;
                let ty = if action == WarpAction::Ballot {
                    Type::PRED
                } else {
                    ty
                };
                let mut value = self.value(value, ty)?;
                if drops_sign {
                    value = self.compute(
                        unsigned(IntOp::And, 32),
                        &[value, Operand::Imm(0x7fff_ffff)],
                    );
                }
                (action, result, value)
            }
        };
        let (dst, predicate_dst) = self.dst_pair(result)?;
        self.emit(Op::Warp(Box::new(Warp {
            action,
            mask,
            value,
            selectors,
            dst,
            predicate_dst,
        })));
        Ok(())
    }

    /// What a warp operation that takes a value from each lane does with them.
    fn exchange(&mut self, opcode: &str, ty: Type) -> Lowered<WarpAction> {
        match opcode {
            "vote" => needed(self.modifiers.pick(&[
                ("all", WarpAction::VoteAll),
                ("any", WarpAction::VoteAny),
                ("uni", WarpAction::VoteUniform),
                ("ballot", WarpAction::Ballot),
            ])),
            "match" => needed(self.modifiers.pick(&[
                ("any", WarpAction::MatchAny { bits: ty.bits() }),
                ("all", WarpAction::MatchAll { bits: ty.bits() }),
            ])),
            "redux" => {
                let combine = needed(self.modifiers.combine())?;
                let reduction = self.modifiers.reduction(combine, ty)?;
                Ok(match self.modifiers.take("NaN") {
                    true => WarpAction::ReduceWithNan(reduction),
                    false => WarpAction::Reduce(reduction),
                })
            }
            _ => {
                let mode = needed(self.modifiers.pick(&[
                    ("up", ShuffleMode::Up),
                    ("down", ShuffleMode::Down),
                    ("bfly", ShuffleMode::Butterfly),
                    ("idx", ShuffleMode::Index),
                ]))?;
                Ok(WarpAction::Shuffle(mode))
            }
        }
    }
}
