//! Asynchronous copies and stores.

use super::function::Builder;
use super::memory::expect_elements;
use super::modifiers::needed;
use super::scope::{Binding, Register};
use super::{Lowered, malformed, unsupported};
use crate::ptx::ir::{
    AsyncStore, BulkCopy, Completion, CpAsync, GroupKind, Op, Operand, Order, Part, Scope, Space,
    TensorCopy,
};
use crate::ptx::syntax::{Term, Type};

const COMPLETE_TX: &str = "mbarrier::complete_tx::bytes";

impl<'a> Builder<'a, '_> {
    /// Every instruction that starts with `cp`.
    pub(super) fn copy(&mut self) -> Lowered {
        self.modifiers.require(&["async"])?;
        let kind = if self.modifiers.take("bulk") {
            GroupKind::Bulk
        } else {
            GroupKind::CpAsync
        };
        if let Some(lowered) = self.group(kind) {
            return lowered;
        }
        match kind {
            GroupKind::Bulk if self.modifiers.take("prefetch") => {
                match self.modifiers.take("tensor") {
                    true => self.tensor_hint(),
                    false => self.range_hint(16),
                }
            }
            GroupKind::Bulk if self.modifiers.take("tensor") => self.tensor_copy(),
            GroupKind::Bulk => self.bulk_copy(),
            _ if self.modifiers.take("wait_all") => {
                self.emit(Op::CommitGroup(kind));
                self.plain(Op::WaitGroup {
                    kind,
                    pending: 0,
                    reads_only: false,
                })
            }
            _ if self.modifiers.take("mbarrier") => self.track_copies(),
            _ => self.cp_async(),
        }
    }

    /// Lowers the instruction if it is a `commit_group` or a `wait_group`.
    pub(super) fn group(&mut self, kind: GroupKind) -> Option<Lowered> {
        if self.modifiers.take("commit_group") {
            return Some(self.plain(Op::CommitGroup(kind)));
        }
        self.modifiers.take("wait_group").then(|| {
            let reads_only = kind == GroupKind::Bulk && self.modifiers.take("read");
            let [pending] = self.operands()?;
            let pending = Self::immediate(pending)?.try_into().unwrap_or(u32::MAX);
            self.emit(Op::WaitGroup {
                kind,
                pending,
                reads_only,
            });
            Ok(())
        })
    }

    fn cp_async(&mut self) -> Lowered {
        self.skip_cache_hints()?;
        needed(
            (self.modifiers.space() == Space::Shared && self.modifiers.take("global"))
                .then_some(()),
        )?;
        let ([to, from, size], limit) = self.operands_and(1)?;
        let bytes @ (4 | 8 | 16) = Self::immediate(size)? else {
            return malformed("the size must be 4, 8 or 16");
        };
        let src_bytes = match limit.first() {
            Some(ignore) if self.is_predicate(ignore) => {
                let condition = self.value(ignore, Type::PRED)?;
                self.hoist(|dst| Op::Select {
                    dst,
                    condition,
                    if_true: Operand::Imm(0),
                    if_false: Operand::Imm(bytes),
                })
            }
            Some(size) => self.word(size)?,
            None => Operand::Imm(bytes),
        };
        let (dst, src) = (
            self.address(to, Space::Shared)?,
            self.address(from, Space::Global)?,
        );
        self.emit(Op::CpAsync(Box::new(CpAsync {
            dst,
            src,
            bytes: bytes as u8,
            src_bytes,
        })));
        Ok(())
    }

    fn is_predicate(&mut self, term: &'a Term<'a>) -> bool {
        match *term {
            Term::Name(name) | Term::Not(name) => matches!(
                self.scopes.resolve(name),
                Some(Binding::Register(Register { bits: 1, .. }))
            ),
            _ => false,
        }
    }

    /// Takes a multicast's modifier and its mask of ranks, if the instruction has them.
    pub(super) fn multicast(&mut self) -> Lowered<Option<Operand>> {
        let bits = self.modifiers.pick(&[
            ("multicast::cluster", 16),
            ("multicast::cluster::16b", 16),
            ("multicast::cluster::32b", 32),
        ]);
        bits.map(|bits| self.last_operand(Type::unsigned(bits)))
            .transpose()
    }

    /// Takes the modifiers and the last operands that say how a bulk copy completes. Gives the
    /// spaces of its destination and its source too.
    fn completion(&mut self) -> Lowered<(Space, Space, Completion)> {
        self.skip_cache_hints()?;
        self.modifiers
            .one_of(&["weak", "mbarrier::report::disabled"]);
        let (to, from) = (self.modifiers.space(), self.modifiers.space());
        let completion = match (to, from) {
            (Space::Global, Space::Shared) => {
                self.modifiers.require(&["bulk_group"])?;
                Completion::BulkGroup
            }
            (Space::Shared | Space::SharedCluster, Space::Global)
            | (Space::SharedCluster, Space::Shared) => {
                self.modifiers.require(&[COMPLETE_TX])?;
                let multicast = self.multicast()?;
                let Some((barrier @ Term::Brackets(_), rest)) = self.terms.split_last() else {
                    return self
                        .modifiers
                        .finish()
                        .and_then(|()| malformed("the barrier is missing"));
                };
                self.terms = rest;
                Completion::Mbarrier {
                    barrier: self.address(barrier, to)?,
                    multicast,
                    is_paired: self.cta_group() == Some(true),
                }
            }
            _ => return unsupported("it copies between other state spaces"),
        };
        Ok((to, from, completion))
    }

    fn bulk_copy(&mut self) -> Lowered {
        let (reduction, scope) = if self.modifiers.take("reduce") {
            let (combine, ty) = (needed(self.modifiers.combine())?, self.modifiers.ty()?);
            let semantics = self.modifiers.semantics(&[Order::Relaxed], Scope::System);
            (
                Some(self.modifiers.reduction(combine, ty)?),
                semantics.scope,
            )
        } else {
            (None, Scope::System)
        };
        let mut part = Part::All;
        if self.modifiers.take("cp_mask") {
            part = Part::Masked(self.last_operand(Type::unsigned(16))?);
        }
        let (to, from, completion) = self.completion()?;
        if self.modifiers.take("ignore_oob") {
            let right = self.last_operand(Type::U32)?;
            part = Part::Inner([self.last_operand(Type::U32)?, right]);
        }
        let [destination, source, size] = self.operands()?;
        let (dst, src, bytes) = (
            self.address(destination, to)?,
            self.address(source, from)?,
            self.word(size)?,
        );
        self.emit(Op::BulkCopy(Box::new(BulkCopy {
            dst,
            src,
            bytes,
            completion,
            reduction,
            scope,
            part,
        })));
        Ok(())
    }

    /// A bulk prefetch or an `applypriority`. What follows its address and size changes only speed.
    pub(super) fn range_hint(&mut self, unit: u8) -> Lowered {
        self.modifiers.discard(|_| true);
        let ([source, size], _) = self.operands_and(1)?;
        let (address, bytes) = (self.address(source, Space::Global)?, self.word(size)?);
        self.emit(Op::RangeHint {
            address,
            bytes,
            unit,
        });
        Ok(())
    }

    fn tensor_hint(&mut self) -> Lowered {
        let rank = self.tensor_rank()? as u8;
        self.modifiers.discard(|_| true);
        let ([tensor], _) = self.operands_and(2)?;
        let map = self.address(tensor, Space::Generic)?;
        self.emit(Op::TensorHint { map, rank });
        Ok(())
    }

    fn tensor_rank(&mut self) -> Lowered<usize> {
        needed(
            self.modifiers
                .pick(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]),
        )
    }

    fn tensor_copy(&mut self) -> Lowered {
        let rank = self.tensor_rank()?;
        self.modifiers.take("tile");
        let reduces = self.modifiers.take("reduce");
        let combine = (reduces.then(|| needed(self.modifiers.combine()))).transpose()?;
        let (to, from, completion) = self.completion()?;
        let [destination, source] = self.operands()?;
        let (shared, space, tensor) = match (to, from) {
            (_, Space::Global) if !reduces => (destination, to, source),
            (Space::Global, _) => (source, from, destination),
            _ => {
                return malformed(
                    "a tensor is loaded from global memory, and stored or reduced to it",
                );
            }
        };
        let coordinates = match tensor {
            Term::Brackets(terms) if terms.len() == 2 => self.values(&terms[1], Type::U32)?,
            _ => return malformed("expected `[map, {coordinates}]`"),
        };
        expect_elements(rank, coordinates.len())?;
        let (shared, map) = (
            self.address(shared, space)?,
            self.address(tensor, Space::Generic)?,
        );
        let coordinates = coordinates.into_iter().collect();
        self.emit(Op::TensorCopy(Box::new(TensorCopy {
            shared,
            map,
            coordinates,
            completion,
            combine,
        })));
        Ok(())
    }

    /// `st.async` and `red.async`.
    pub(super) fn async_store(&mut self, reduces: bool) -> Lowered {
        self.modifiers.require(&[COMPLETE_TX])?;
        self.modifiers
            .take(if reduces { "relaxed" } else { "weak" });
        self.modifiers.take("cluster");
        let (space, lanes, ty) = (
            self.modifiers.space(),
            self.modifiers.lanes(),
            self.modifiers.ty()?,
        );
        let reduction = if reduces {
            let combine = needed(self.modifiers.combine())?;
            Some(self.modifiers.reduction(combine, ty)?)
        } else {
            None
        };
        let element_bytes = needed(Some(ty.bytes()).filter(|bytes| matches!(bytes, 4 | 8)))?;
        let [destination, source, barrier] = self.operands()?;
        let values = self.values(source, ty)?;
        expect_elements(lanes, values.len())?;
        let (address, barrier) = (
            self.address(destination, space)?,
            self.address(barrier, space)?,
        );
        self.emit(Op::AsyncStore(Box::new(AsyncStore {
            address,
            barrier,
            element_bytes,
            values,
            reduction,
        })));
        Ok(())
    }
}
