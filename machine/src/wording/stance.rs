//! What agents are doing between two steps.

use super::Words;
use crate::Party;
use crate::observe::{Crowd, Stance, Step};
use crate::setup::Point;

impl Words<'_> {
    /// `next` is what would happen if the crowd took a step.
    pub fn party(
        self,
        crowd: &Crowd,
        stance: Stance,
        point: Option<Point>,
        next: &[Step],
    ) -> Party {
        let (s, has) = match crowd.count() {
            1 => ("s", "has"),
            _ => ("", "have"),
        };
        let action = match stance {
            Stance::Ready => match self.common_step(crowd, next) {
                Some(step) => self.step(&step).action,
                None => format!("execute{s} this line"),
            },
            Stance::AtMbarrier(address) => format!("wait{s} on {}", self.name(address)),
            Stance::Polls(address) => format!("wait{s} for {} to change", self.name(address)),
            Stance::AtNamed(id) => format!("wait{s} at named barrier {id}"),
            Stance::AtCluster => format!("wait{s} at the cluster barrier"),
            Stance::AwaitsLanes => format!("wait{s} for other lanes"),
            Stance::AwaitsGroup => format!("wait{s} for an async-group"),
            Stance::AwaitsRegisters => format!("wait{s} for registers"),
            Stance::AwaitsTensorMemory => format!("wait{s} to allocate or free tensor memory"),
            Stance::Loops => format!("repeat{s} a loop"),
            Stance::Exited => format!("{has} exited"),
            Stance::Halted => format!("{has} stopped at a fault"),
        };
        Party {
            agents: crowd.agents().collect(),
            subject: self.crowd(crowd),
            action,
            place: point.map(|it| self.place(it)),
            can_move: stance == Stance::Ready,
        }
    }

    /// The first step of a crowd, if one sentence tells what each of its agents does.
    fn common_step(self, crowd: &Crowd, steps: &[Step]) -> Option<Step> {
        let mut own = (steps.iter()).filter(|step| crowd.agents().any(|it| step.crowd.holds(it)));
        let mut common = own.next()?.clone();
        for step in own {
            if common.is_like(self.0, step) && !common.crowd.covers(&step.crowd) {
                common.absorb(step);
            }
        }
        common.crowd.covers(crowd).then(|| Step {
            crowd: crowd.clone(),
            ..common
        })
    }
}
