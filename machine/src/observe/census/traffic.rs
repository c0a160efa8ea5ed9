//! The bytes that are announced on one mbarrier, against those that are sent to it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Says;
use crate::Agent;
use crate::setup::{Line, Point, Setup};

#[derive(Clone, Copy, Default)]
pub(super) struct Bytes {
    pub sum: u64,
    times: u64,
    pub latest: Option<Point>,
}

impl Bytes {
    fn add(&mut self, bytes: u32, point: Point) {
        self.sum += u64::from(bytes);
        self.times += 1;
        self.latest = Some(point);
    }
}

#[derive(Default)]
pub(super) struct Traffic {
    pub announced: Bytes,
    pub copied: Bytes,
    announcers: FxHashSet<Agent>,
    /// How often each thread has sent from each line.
    laps: FxHashMap<(Agent, Line), u64>,
    /// Whether bytes were sent before any were announced.
    sends_first: bool,
    /// The announcement that the bytes first outgrew.
    first_short: Option<Point>,
}

impl Traffic {
    pub fn announce(&mut self, agent: Agent, bytes: u32, point: Point) {
        self.announced.add(bytes, point);
        self.announcers.insert(agent);
        if self.sends_first {
            self.note_shortfall();
        }
    }

    pub fn copy(&mut self, setup: &Setup, agent: Agent, bytes: u32, point: Point) {
        self.copied.add(bytes, point);
        *self
            .laps
            .entry((agent, point.line(setup.module)))
            .or_default() += 1;
        self.sends_first |= self.announced.times == 0;
        if !self.sends_first {
            self.note_shortfall();
        }
    }

    fn note_shortfall(&mut self) {
        if self.copied.sum > self.announced.sum {
            self.first_short = self.first_short.or(self.announced.latest);
        }
    }

    /// The latest copy, if more bytes have been sent than announced.
    pub fn unannounced(&self) -> Option<(Point, Says)> {
        let copied = self.copied.sum.saturating_sub(self.announced.sum);
        (copied > 0).then_some((self.copied.latest?, Says::Unannounced { copied }))
    }

    /// Where too few bytes are announced, unless a sender has merely run ahead of those who announce.
    pub fn surplus(&self) -> Option<(Point, Says)> {
        let (announced, copied, times) =
            (self.announced.sum, self.copied.sum, self.announced.times);
        let is_ahead = |(sender, &laps): (&(Agent, Line), &u64)| {
            laps > times && !self.announcers.contains(&sender.0)
        };
        match self.first_short.or(self.announced.latest) {
            _ if copied <= announced => None,
            None => self.unannounced(),
            Some(_) if self.laps.iter().any(is_ahead) => None,
            Some(point) => Some((
                point,
                Says::Bytes {
                    announced,
                    copied,
                    times,
                },
            )),
        }
    }
}
