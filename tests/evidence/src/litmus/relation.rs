//! Binary relations on the events of one execution.

use std::ops::{BitAnd, BitOr};

/// Bit `b` of row `a` says that `a` is related to `b`.
#[derive(Clone, Copy)]
pub struct Relation {
    events: usize,
    rows: [u32; 32],
}

fn members(mut row: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (row != 0).then(|| row.trailing_zeros() as usize);
        row &= row.wrapping_sub(1);
        lowest
    })
}

impl Relation {
    pub fn new(events: usize, holds: impl Fn(usize, usize) -> bool) -> Self {
        let rows = [0; 32];
        let row = |a| (0..events).fold(0, |row, b| row | u32::from(holds(a, b)) << b);
        Self { events, rows }.map_rows(|a, _| row(a))
    }

    fn map_rows(mut self, new: impl Fn(usize, u32) -> u32) -> Self {
        for a in 0..self.events {
            self.rows[a] = new(a, self.rows[a]);
        }
        self
    }

    pub fn has(&self, a: usize, b: usize) -> bool {
        self.rows[a] >> b & 1 == 1
    }

    pub fn leads_from(&self, a: usize) -> bool {
        self.rows[a] != 0
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.events).flat_map(|a| members(self.rows[a]).map(move |b| (a, b)))
    }

    pub fn is_empty(&self) -> bool {
        self.rows == [0; 32]
    }

    pub fn inverse(self) -> Self {
        Self::new(self.events, |a, b| self.has(b, a))
    }

    pub fn without(self, other: Self) -> Self {
        self.map_rows(|a, row| row & !other.rows[a])
    }

    /// A step of this, and then one of `next`.
    pub fn then(self, next: Self) -> Self {
        self.map_rows(|_, row| members(row).fold(0, |all, b| all | next.rows[b]))
    }

    /// One step or more.
    pub fn closure(mut self) -> Self {
        for via in 0..self.events {
            let onward = self.rows[via];
            self = self.map_rows(|_, row| row | (onward * (row >> via & 1)));
        }
        self
    }

    pub fn is_irreflexive(&self) -> bool {
        (0..self.events).all(|a| !self.has(a, a))
    }

    pub fn is_acyclic(self) -> bool {
        self.closure().is_irreflexive()
    }

    /// Every least partial order that contains this, and relates each of `pairs` one way or the other.
    pub fn orders_relating(self, pairs: &Self) -> Vec<Self> {
        let order = self.closure();
        if !order.is_irreflexive() {
            return Vec::new();
        }
        let is_open = |&(a, b): &(usize, usize)| !order.has(a, b) && !order.has(b, a);
        let Some((a, b)) = pairs.pairs().find(is_open) else {
            return vec![order];
        };
        let with = |(from, to): (usize, usize)| {
            let mut extended = order;
            extended.rows[from] |= 1 << to;
            extended.orders_relating(pairs)
        };
        [(a, b), (b, a)].into_iter().flat_map(with).collect()
    }
}

impl BitOr for Relation {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.map_rows(|a, row| row | other.rows[a])
    }
}

impl BitAnd for Relation {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.map_rows(|a, row| row & other.rows[a])
    }
}
