//! The modifiers of one instruction. Each must be taken, or the instruction is unsupported.

use smallvec::SmallVec;

use super::{Lowered, Problem, malformed, unsupported};
use crate::ptx::alu::{Combine, Element, Float, Int, Reduction};
use crate::ptx::ir::{Order, Scope, Semantics, Space};
use crate::ptx::syntax::{Instruction, Type};

#[derive(Clone, Default)]
pub(super) struct Modifiers<'a>(SmallVec<[&'a str; 8]>);

impl<'a> Modifiers<'a> {
    pub fn of(instruction: &Instruction<'a>) -> Self {
        Self(SmallVec::from_slice(&instruction.modifiers))
    }

    /// Takes the first modifier that has a meaning.
    pub fn find<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self
            .0
            .iter()
            .enumerate()
            .find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn pick<T: Copy>(&mut self, meanings: &[(&str, T)]) -> Option<T> {
        self.find(|name| {
            meanings
                .iter()
                .find(|(known, _)| *known == name)
                .map(|&(_, value)| value)
        })
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.find(|name| names.contains(&name).then_some(name))
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    /// Whether one of these is there. It stays.
    pub fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|name| names.contains(name))
    }

    /// Takes modifiers without which the instruction is some other one.
    pub fn require(&mut self, names: &[&str]) -> Lowered {
        needed(names.iter().all(|name| self.take(name)).then_some(()))
    }

    /// Takes every modifier that cannot matter.
    pub fn discard(&mut self, is_irrelevant: impl Fn(&str) -> bool) {
        self.0.retain(|name| !is_irrelevant(name));
    }

    pub fn finish(&self) -> Lowered {
        match self.0.first() {
            Some(name) => unsupported(format!("it does not know `.{name}` there")),
            None => Ok(()),
        }
    }

    pub fn ty(&mut self) -> Lowered<Type> {
        match self.find(Type::named) {
            Some(ty) => Ok(ty),
            None => self
                .finish()
                .and_then(|()| malformed("the type is missing")),
        }
    }

    pub fn int(&mut self) -> Lowered<Int> {
        match self.ty()? {
            Type::Int(int) if int.bits >= 8 => Ok(int),
            _ => Err(Problem::Unsupported(None)),
        }
    }

    pub fn lanes(&mut self) -> usize {
        self.pick(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    pub fn space(&mut self) -> Space {
        let space = self.pick(&[
            ("global", Space::Global),
            ("shared", Space::Shared),
            ("shared::cta", Space::Shared),
            ("shared::cluster", Space::SharedCluster),
            ("local", Space::Local),
            ("const", Space::Const),
            ("param", Space::Param),
            ("param::entry", Space::Param),
            ("param::func", Space::Param),
        ]);
        space.unwrap_or(Space::Generic)
    }

    pub fn order(&mut self, allowed: &[Order]) -> Option<Order> {
        self.find(|name| {
            let order = match name {
                "relaxed" => Order::Relaxed,
                "acquire" => Order::Acquire,
                "release" => Order::Release,
                "acq_rel" => Order::AcqRel,
                "sc" => Order::SeqCst,
                _ => return None,
            };
            allowed.contains(&order).then_some(order)
        })
    }

    pub fn scope(&mut self) -> Option<Scope> {
        self.pick(&[
            ("cta", Scope::Block),
            ("cluster", Scope::Cluster),
            ("gpu", Scope::Device),
            ("sys", Scope::System),
        ])
    }

    /// The first of `orders` is the default.
    pub fn semantics(&mut self, orders: &[Order], default_scope: Scope) -> Semantics {
        Semantics {
            order: self.order(orders).unwrap_or(orders[0]),
            scope: self.scope().unwrap_or(default_scope),
        }
    }

    /// Takes the hints to the caches, and tells whether one of them has an operand.
    pub fn cache_hints(&mut self) -> bool {
        self.discard(|name| {
            let level = name.strip_prefix("L1::").or(name.strip_prefix("L2::"));
            matches!(name, "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt")
                || matches!(
                    level,
                    Some(
                        "evict_normal"
                            | "evict_unchanged"
                            | "evict_first"
                            | "evict_last"
                            | "no_allocate"
                            | "64B"
                            | "128B"
                            | "256B"
                    )
                )
        });
        self.take("L2::cache_hint")
    }

    pub fn combine(&mut self) -> Option<Combine> {
        self.pick(&[
            ("add", Combine::Add),
            ("min", Combine::Min),
            ("max", Combine::Max),
            ("and", Combine::And),
            ("or", Combine::Or),
            ("xor", Combine::Xor),
            ("inc", Combine::Increment),
            ("dec", Combine::Decrement),
        ])
    }

    pub fn reduction(&mut self, combine: Combine, ty: Type) -> Lowered<Reduction> {
        // A sum of singles that flushing would change is not computed, with this or without.
        let keeps_subnormals = self.take("noftz");
        let element = match ty {
            Type::Int(int) if int.bits >= 16 => Element::Int(int),
            Type::Float(format @ (Float::F32 | Float::F64)) => Element::Float(format),
            _ if !keeps_subnormals && combine == Combine::Add => {
                return Err(Problem::Unsupported(None));
            }
            Type::Float(format @ (Float::F16 | Float::Bf16)) => Element::Float(format),
            Type::FloatPair(format @ (Float::F16 | Float::Bf16)) => Element::FloatPair(format),
            _ => return Err(Problem::Unsupported(None)),
        };
        Ok(Reduction { combine, element })
    }
}

/// A choice that every modelled form of the instruction makes.
pub(super) fn needed<T>(choice: Option<T>) -> Lowered<T> {
    choice.ok_or(Problem::Unsupported(None))
}
