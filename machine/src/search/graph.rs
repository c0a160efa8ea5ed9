//! The states of one pass of the exhaustive search, and the moves between them.

use rustc_hash::FxHashMap;

use super::commuting::Reach;
use crate::schedule::Move;

/// A move, and the node that it is made from.
#[derive(Clone, Copy)]
pub(super) struct Departure<'a> {
    pub node: u32,
    pub taken: Move,
    pub reach: Option<&'a Reach>,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: FxHashMap<u64, u32>,
    /// For each node, the node and the move that first led to it.
    parents: Vec<Option<(u32, Move)>>,
    /// Each move's target, then its source.
    edges: Vec<(u32, u32)>,
    /// The nodes with a move that ends the schedule.
    ends: Vec<u32>,
    /// Where each move with a reach leads from each node.
    targets: FxHashMap<(u32, Move), u32>,
}

impl Graph {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Gives the node of a state, if the state is new.
    pub fn add(&mut self, hash: u64, from: Option<Departure>) -> Option<u32> {
        let fresh = self.parents.len() as u32;
        let node = *self.nodes.entry(hash).or_insert(fresh);
        if let Some(from) = from {
            self.link(from, node);
        }
        (node == fresh).then(|| {
            self.parents.push(from.map(|it| (it.node, it.taken)));
            node
        })
    }

    pub fn add_end(&mut self, from: Option<Departure>) {
        self.ends.extend(from.map(|it| it.node));
    }

    /// Adds the second of two moves in a row, if they commute and have been made in the other order.
    /// Gives the node that both orders lead to.
    pub fn add_swapped(&mut self, first: Departure, second: Departure) -> Option<u32> {
        first.reach?.commutes_with(second.reach?).then_some(())?;
        let between = *self.targets.get(&(first.node, second.taken))?;
        let target = *self.targets.get(&(between, first.taken))?;
        self.link(second, target);
        Some(target)
    }

    fn link(&mut self, from: Departure, target: u32) {
        self.edges.push((target, from.node));
        (self.targets).extend(from.reach.map(|_| ((from.node, from.taken), target)));
    }

    /// One node of each strongly connected component that no move leaves, and in which none ends.
    pub fn traps(&mut self) -> Vec<u32> {
        self.edges.sort_unstable();
        let mut can_end = vec![false; self.parents.len()];
        for &end in &self.ends {
            self.mark_leading_to(end, &mut can_end);
        }
        // None of these leads to an earlier one, so one that leads to no later one is in a trap.
        let mut marked = can_end.clone();
        let mut traps: Vec<u32> = (0..self.parents.len() as u32)
            .filter(|&node| self.mark_leading_to(node, &mut marked))
            .collect();
        traps.reverse();
        traps.retain(|&node| self.mark_leading_to(node, &mut can_end));
        traps.reverse();
        traps
    }

    /// Marks a node and all from which it can be reached. Says whether it was unmarked.
    fn mark_leading_to(&self, node: u32, marked: &mut [bool]) -> bool {
        if marked[node as usize] {
            return false;
        }
        let mut open = vec![node];
        while let Some(node) = open.pop() {
            if !std::mem::replace(&mut marked[node as usize], true) {
                let edges = &self.edges[self.edges.partition_point(|it| it.0 < node)..];
                open.extend(edges.iter().take_while(|it| it.0 == node).map(|it| it.1));
            }
        }
        true
    }

    pub fn path_to(&self, node: u32) -> Vec<Move> {
        let parent = |node: u32| self.parents[node as usize];
        let steps = std::iter::successors(parent(node), |&(node, _)| parent(node));
        let mut moves: Vec<_> = steps.map(|(_, taken)| taken).collect();
        moves.reverse();
        moves
    }
}
